"""Whether the default priors, meant to say little, supply much of an effect's precision."""

import warnings

from bayesbin.checks.result import Check
from bayesbin.errors import BayesbinError, BayesbinWarning, listing
from bayesbin.model import Fit
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.sensitivity.influence import MUCH_WIDER, influence, widened
from bayesbin.sensitivity.reweighting import require_posterior

_MUCH = 0.25  # of the precision


def default_priors(fit: Fit, exposure: str | None) -> Check:
    """Of the exposure's effects or, without an exposure or without risks, of the slopes."""
    fit, effects = require_posterior(fit), None
    spec = fit.spec
    if not spec.design.formula.contrastable:
        raise BayesbinError("The model has no variable, and so no effect.")
    try:
        with unchecked(), warnings.catch_warnings(action="ignore", category=BayesbinWarning):
            effects = fit.effects(exposure)
        fit = require_posterior(effects.fit)
    except BayesbinError:
        pass
    table = influence(fit, effects, widened(fit.spec), lambda other: other.effects(exposure))
    slopes = set(spec.design.names) - set(spec.design.baselines)
    table = table[table.quantity.isin(slopes) if effects is None else table.kind == "effect"]
    shares = table.groupby("subject", sort=False).prior_share.max()
    problems: tuple[str, ...] = ()
    if len(much := shares[shares >= _MUCH]):
        of = "" if effects is None else f"the effect of {effects.exposure}, "
        problems = (
            f"The default priors supply {'up to ' * (len(much) > 1)}{much.max():.0%} of the "
            f"precision of {of}{listing(much.index, 5)}: the data say little about it. Say so, and "
            "report it under other priors too, with compare_priors().",
        )
    facts = {"Against": f"default priors {MUCH_WIDER:g} times as wide"}
    shown = table[["quantity", "prior_share", "shift"]].reset_index(drop=True)
    return Check("What the default priors supply", facts, shown, problems)
