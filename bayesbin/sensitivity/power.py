"""Power-scaling: how far the posterior moves when the prior, or the likelihood, counts for more."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.arrays import Array
from bayesbin.blocks import numerical_work
from bayesbin.errors import BayesbinError, finite_number, listing
from bayesbin.inference.modes import find_modes
from bayesbin.inference.proposal import normalised
from bayesbin.results.display import Sheet, Shown
from bayesbin.results.effects import Effects
from bayesbin.results.posterior import Posterior
from bayesbin.sensitivity.reweighting import (
    effects_under,
    log_likelihood,
    log_prior,
    require_posterior,
)

THRESHOLD = 0.05  # of sensitivity, as Kallioinen and others (2023) suggest
CONFLICT_BELOW = 0.05
_NUDGE = 1.01
_DATA, _PRIOR = "the data decide", "the prior decides"
_CONFLICT, _BOTH = "prior-data conflict", "prior and data both matter"


@dataclass(frozen=True, eq=False, repr=False)
class PowerScaling(Shown):
    """`conflict` is, for each coefficient, the chance under its prior of data as surprising."""

    table: pd.DataFrame
    conflict: pd.Series
    effects: Effects | None
    options: dict[str, Any]
    log_prior: Array
    log_likelihood: Array

    def summary(self) -> pd.DataFrame:
        """Each quantity's sensitivity to the `prior` and to the `likelihood`, and a `verdict`."""
        return self.table.copy()

    @property
    def _surprising(self) -> list[str]:
        return list(self.conflict.index[self.conflict < CONFLICT_BELOW])

    @property
    def _swayed(self) -> pd.DataFrame:
        """The effects that are sensitive to the prior or, without effects, the parameters."""
        judged = self.table if self.effects is None else self.table[self.table.kind == "effect"]
        return judged[judged.prior >= THRESHOLD]

    @property
    def passed(self) -> bool:
        """Whether the data decide, and no prior conflicts with them."""
        return self._swayed.empty and not self._surprising

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        surprising, swayed = self._surprising, self._swayed.quantity
        if surprising:
            pull = f"It sways {listing(swayed, 5)}. " if len(swayed) else ""
            return (
                f"The prior on {listing(surprising)} conflicts with the data. {pull}Check where it "
                "came from, and report the result under a weaker or a robust prior beside it."
            )
        if (decided := swayed[self._swayed.verdict == _PRIOR]).size:
            return f"The prior decides {listing(decided, 5)}: the data add little to it."
        if swayed.size:
            return (
                f"The prior sways {listing(swayed, 5)}, though it does not conflict with the data. "
                "Report the result under other priors too."
            )
        what = "coefficient" if self.effects is None else "marginal effect"
        verdict = f"The data decide: no {what} is sensitive to the priors."
        if self.effects is not None and (names := self.effects.fit.undetermined_coefficients):
            verdict += (
                f" But the data set no limit to {listing(names, 5)}, and this tests only small "
                "changes of a prior. Try other priors on those with compare_priors()."
            )
        return verdict

    def scaled(self, *, prior: float = 1.0, likelihood: float = 1.0) -> Effects:
        """The effects with the prior and the likelihood raised to these powers."""
        if self.effects is None:
            raise BayesbinError("Name an exposure= in power_scale() to see its effects scaled.")
        prior = finite_number("prior", prior, positive=True)
        likelihood = finite_number("likelihood", likelihood, positive=True)
        fit, exposure = self.effects.fit, self.effects.exposure
        log_weights = (prior - 1) * self.log_prior + (likelihood - 1) * self.log_likelihood
        several_modes = any(p.rivals() for p in fit.model.given_priors.values())
        effects, method = effects_under(
            self.effects,
            fit.model.tempered(prior, likelihood),
            None if several_modes and (prior, likelihood) != (1, 1) else log_weights,
            lambda refit: refit.effects(exposure, **self.options),
        )
        powers = f"prior to the power {prior:g}, likelihood to the power {likelihood:g}; {method}"
        return replace(effects, facts=effects.facts | {"Scaled": powers})

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """The effects as the prior's or the likelihood's power runs from 0.5 to 2."""
        from bayesbin.plots.sensitivity import plot_power_scaling

        return plot_power_scaling(self, ax, ci_prob)

    def sheet(self) -> Sheet:
        facts = {"Reading": f"a sensitivity of {THRESHOLD} or more matters"}
        return Sheet("Power-scaling sensitivity", facts, self.table.round(3), [self.verdict])


def power_scale(fit: Posterior, exposure: str | None = None, **options: Any) -> PowerScaling:
    """How sensitive the effects and coefficients are to the priors, and whether these conflict.

    `options` are those of `fit.effects`.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.power_scale().verdict
    'The data decide: no marginal effect is sensitive to the priors.'
    """
    model = require_posterior(fit).model
    has_risks = not model.case_control or model.prevalence is not None
    has_exposure = model.exposure or len(model.design.formula.contrastable) == 1
    is_asked = exposure is not None or options or (has_exposure and has_risks)
    return power_scale_of(fit, fit.effects(exposure, **options) if is_asked else None, options)


def power_scale_of(
    fit: Posterior, effects: Effects | None, options: dict[str, Any]
) -> PowerScaling:
    """The same for effects that were already found with these `options`, or for none."""
    model = require_posterior(fit).model
    quantities: list[tuple[str, str, Array]] = []
    if effects is not None:
        fit = require_posterior(effects.fit)
        for name, measure in effects.measures.items():
            if measure.null is not None:
                values = effects.measure(name).map(measure.scale.apply).points.T
                cells = zip(effects.cell_names, values, strict=True)
                quantities += [("effect", f"{name} ({cell})", draws) for cell, draws in cells]
    parameters = zip(model.parameter_names, fit.reported.points.T, strict=True)
    quantities += [("parameter", name, draws) for name, draws in parameters]
    components = log_prior(fit, model.priors), log_likelihood(fit)
    table = pd.DataFrame(
        [(kind, name, *(_sensitivity(x, c) for c in components)) for kind, name, x in quantities],
        columns=["kind", "quantity", "prior", "likelihood"],
    )
    conflict = _conflict(fit)
    # The data reach a group SD only through the groups' effects, which this scaling holds still.
    is_of_groups = table.quantity.isin(model.parameter_names[model.design.layout.ungrouped :])
    cases = {
        _DATA: table.prior < THRESHOLD,
        _CONFLICT: (conflict < CONFLICT_BELOW).any(),
        _PRIOR: (table.likelihood < THRESHOLD) & ~is_of_groups,
    }
    table["verdict"] = np.select(list(cases.values()), list(cases), _BOTH)
    return PowerScaling(table, conflict, effects, options, *components)


def _sensitivity(draws: Array, component: Array) -> float:
    from arviz_stats.base import array_stats

    kept = np.isfinite(draws)
    if not kept.any() or np.ptp(component[kept]) == 0 or np.ptp(draws[kept]) == 0:
        return 0.0
    powers = [1 / _NUDGE, _NUDGE]
    weights = [normalised((power - 1) * component[kept])[None] for power in powers]
    with np.errstate(all="ignore"):
        return float(array_stats.power_scale_sense(draws[kept][None], *weights, *powers))


def _conflict(fit: Posterior) -> pd.Series:
    """Box's prior predictive check, on a normal approximation to what the data alone say."""
    model, rng = fit.model, np.random.default_rng(0)
    problem = model.with_priors(model.default_priors).problem(fit.extra_rows).without_groups()
    widened = np.where(np.arange(problem.size) < len(model.design.names), 10, 1)
    with numerical_work():
        prior = replace(problem.prior, scale=problem.prior.scale * widened)
        mode = find_modes(replace(problem, prior=prior))[0]
    # Groups are left out of that mode, and the posterior's own spread makes up for them.
    posterior_sd = model.scaling.theta(fit.coefficients.points).std(axis=0)[: problem.size]
    errors = np.maximum(np.linalg.norm(mode.root, axis=1), posterior_sd)
    chances = {}
    for j, name in enumerate(model.design.names):
        if (prior_j := model.priors[name]).proper:
            truth = prior_j.draw(rng, 20_000) * model.scaling.spread[j]
            above = (truth + errors[j] * rng.standard_normal(len(truth)) > mode.theta[j]).mean()
            chances[name] = 2 * min(above, 1 - above)
    return pd.Series(chances, dtype=float, name="chance")
