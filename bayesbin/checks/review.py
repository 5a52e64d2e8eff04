"""Every check that applies to a fit, in one call."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.blocks import without_progress
from bayesbin.checks.collinearity import vif
from bayesbin.checks.dispersion import Overdispersion, overdispersion
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.influential import measure_influence
from bayesbin.checks.linearity import Linearity, linearity
from bayesbin.checks.people import require_fit
from bayesbin.checks.positivity import overlap
from bayesbin.checks.predictive import posterior_predictive
from bayesbin.checks.priors import default_priors
from bayesbin.checks.residuals import binned_residuals, calibration
from bayesbin.checks.result import ALARM, Check, Pictured
from bayesbin.checks.scoring import roc, scores
from bayesbin.effects.interventions import require_predictor
from bayesbin.errors import BayesbinError, choose, plural
from bayesbin.model import Fit, MaximumLikelihood, Seed
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.results.display import Summary

_DESCRIPTIVE = ("roc", "scores")
# These take the family's variance on trust, so overdispersion alone would set them all off.
_NEED_THE_VARIANCE = ("predictive", "binned_residuals", "calibration", "linearity", "influence")


@dataclass(frozen=True, eq=False, repr=False)
class Review(Pictured):
    """Every check that applies to a fit, as `fit.check()` returns them.

    Read one check by its name, as in `review["linearity"]`. `plot()` draws them all.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `check`, with its `result` and the `detail` of any problem.
    problems : tuple of str
        What all the checks found wrong, and what to try.
    checks : dict of str to Check
        Each check's own result, by name.
    skipped : dict of str to str
        Why each of the other checks did not run.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> review = fit.check()
    >>> review["linearity"].passed
    False
    >>> "overdispersion" in review.skipped
    True
    """

    checks: dict[str, Check]
    skipped: dict[str, str]

    def __getitem__(self, name: str) -> Any:
        if name in self.skipped:
            raise BayesbinError(f"The check '{name}' did not apply. {self.skipped[name]}")
        return choose("check", name, self.checks)

    def _printed(self) -> Summary:
        return Summary(self.title, self.facts, self.table[["check", "result"]], self.problems)


@on_one_table
def review(fit: Fit, exposure: str | None, by: Any = None, random_seed: Seed = None) -> Review:
    (spec := require_fit(fit).spec).require_likelihood()
    exposure = spec.exposure if exposure is None else require_predictor(spec.design, exposure)
    if by is None and exposure is not None and spec.design.levels(exposure):
        by = exposure
    optional: dict[str, Callable[[Fit], Check]] = {
        "binned_residuals": binned_residuals,
        "calibration": calibration,
        "linearity": linearity,
        "overdispersion": overdispersion,
        "influence": lambda fit: measure_influence(fit, smoothed=50),
        "vif": vif,
        "overlap": lambda fit: overlap(fit, exposure),
        "priors": lambda fit: default_priors(fit, exposure),
        "roc": roc,
        "scores": scores,
    }
    skipped = {}
    with without_progress():
        checks: dict[str, Check] = {}
        if spec.sampling.are_independent_people:  # then only a fault in `by` stops it
            checks["predictive"] = posterior_predictive(fit, by, random_seed=random_seed)
        else:
            optional = {"predictive": posterior_predictive} | optional
        for name, check in optional.items():
            try:
                checks[name] = check(fit)
            except BayesbinError as reason:
                skipped[name] = str(reason)
    results = dict.fromkeys(_DESCRIPTIVE, "for information")
    results |= dict.fromkeys(
        _powerless(fit, checks, by is None or by is exposure), "could not be tested"
    )
    for name in _explained_by_overdispersion(checks) if not spec.frame.is_binary else ():
        checks[name] = replace(checks[name], problems=())
        results[name] = "not judged until the overdispersion is dealt with"
    is_regular = isinstance(fit, MaximumLikelihood) and not (fit.on_boundary or fit.separated)
    doubts = *fit.solution.misfit, *link_doubts(fit.solution, exposure)
    found = {"estimation": doubts if is_regular else (*fit.solution.alerts, *doubts)}
    found |= {name: check.problems for name, check in checks.items()}
    rows = [(n, "problem" if p else results.get(n, "fine"), " ".join(p)) for n, p in found.items()]
    rows += [(name, "does not apply", reason) for name, reason in skipped.items()]
    problems = tuple(problem for some in found.values() for problem in some)
    verdict = f"{plural(len(problems), 'problem')} found" if problems else "no problem found"
    if not spec.sampling.are_independent_people:
        verdict += ", but the checks of the model's fit have no valid form for this design"
    facts = {"Model": f"{spec.formula} ({spec.title})", "Verdict": verdict}
    table = pd.DataFrame(rows, columns=["check", "result", "detail"])
    return Review("Model checks", facts, table, problems, checks, skipped)


def _powerless(fit: Fit, checks: dict[str, Check], is_by_exposure: bool) -> list[str]:
    """The checks that had no way to fail, which must not read as reassurance."""
    spec = fit.spec
    if np.isnan(fit.solution.reported.held[0, : len(spec.design.names)]).all():
        return [name for name in checks if name not in _DESCRIPTIVE]
    untested = [name for name, check in checks.items() if np.isnan(getattr(check, "p_value", 0.0))]
    is_alone = len(spec.design.formula.contrastable) < 2
    # Unless a prior objects, such a fit reproduces the share of events at each exposure.
    is_reproduced = spec.frame.is_binary and (is_alone or spec.link == "logit")
    untested += ["predictive"] * (is_by_exposure and is_reproduced and not spec.priors.given)
    return untested + ["vif", "overlap"] * is_alone


def _explained_by_overdispersion(checks: dict[str, Check]) -> list[str]:
    """The failed checks, apart from a curve that stands out even from the extra variance."""
    spread = checks.get("overdispersion")
    if not isinstance(spread, Overdispersion) or spread.passed:
        return []
    surviving = special.chdtrc(1, spread.dispersion * special.chdtri(1, ALARM / 4))
    failed = [name for name in _NEED_THE_VARIANCE if name in checks and not checks[name].passed]
    linear = checks.get("linearity")
    is_curved = isinstance(linear, Linearity) and linear.p_value < surviving
    return [name for name in failed if not (name == "linearity" and is_curved)]
