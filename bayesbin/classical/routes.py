"""Every route from one formula to the RD, RR and OR, for `compare_methods` to set side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.classical.counts import Arms, Counts, formula_strata, require_no_survey
from bayesbin.classical.mantel_haenszel import pool
from bayesbin.classical.regression import LEAST_SQUARES, POISSON, fit_working
from bayesbin.classical.resampling import bootstrap
from bayesbin.classical.results import CONTRASTS, ByMeasure
from bayesbin.classical.standardisation import standardise
from bayesbin.classical.two_by_two import crude
from bayesbin.classical.weighting import weigh
from bayesbin.design.columns import Columns, is_factor
from bayesbin.effects.interventions import Contrasts
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, Model, ModelSpec
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.results.estimates import Estimates

_MOST_VALUES = 12  # of a numeric covariate that still makes strata
_WORKING = {"linear probability": LEAST_SQUARES, "modified Poisson": POISSON}
BAYESIAN = {"logistic": "logit", "log-binomial": "log", "identity-binomial": "identity"}
_BINOMIAL = BAYESIAN | {"probit": "probit"}
_SLOPES = {
    "logistic": "OR",
    "log-binomial": "RR",
    "modified Poisson": "RR",
    "identity-binomial": "RD",
    "linear probability": "RD",
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """One question, with the fits that its routes share."""

    specs: dict[str, ModelSpec]  # by link, each built when a route first needs it
    exposure: str
    contrasts: Contrasts
    asked: dict[str, Any]  # the values or the shift
    strata: Columns
    cluster: str | None
    priors: Mapping[str, Any]
    seed: int
    resampling: dict[str, Any]
    fits: dict[str, Fit] = field(default_factory=dict)

    @property
    def spec(self) -> ModelSpec:
        return self.specs["logit"]

    def _under(self, link: str) -> ModelSpec:
        if link not in self.specs:
            self.specs[link] = self.spec.with_link(link)
        return self.specs[link]

    @cached_property
    def arms(self) -> Arms:
        if self.asked["shift"] is not None:
            raise BayesbinError("This method compares groups, and cannot shift an exposure.")
        return Arms.of(self.spec, self.exposure, self.asked["values"])

    def _require_independence(self) -> None:
        if self.cluster is not None:
            raise BayesbinError("This method takes people to be independent, and has no clusters.")

    def crude(self) -> Estimates:
        self._require_independence()
        return crude(self.spec, self.arms)

    def stratified(self, method: Callable[[Counts, Arms], Estimates]) -> Estimates:
        self._require_independence()
        require_no_survey(self.spec, "This method")
        arms, strata = self.arms, self.strata or formula_strata(self.spec, self.exposure)
        for name, column in strata.items():
            if not self.strata and not is_factor(column) and len(np.unique(column)) > _MOST_VALUES:
                raise BayesbinError(
                    f"This method needs strata, and '{name}' is continuous. Cut it into bands, "
                    "and name them with strata=."
                )
        return method(Counts.of(self.spec, arms, strata), arms)

    def weighted(self) -> Estimates:
        return weigh(self.spec, self.arms, self.cluster)

    def _fit(self, name: str) -> Fit:
        if name not in self.fits:
            self.fits[name] = (
                fit_working(self.spec, _WORKING[name], "HC0", self.cluster)
                if name in _WORKING
                else Model.from_spec(self._under(_BINOMIAL[name])).fit_ml(cluster=self.cluster)
            )
        return self.fits[name]

    def standardised(self, name: str) -> Estimates:
        return self._contrasted(self._fit(name))

    def _contrasted(self, fit: Fit) -> Estimates:
        """Without the risks, whose profile limits take time, or everyone's counterfactual rows."""
        if not self.spec.sampling.has_risks:
            return fit.odds_ratios(**self.asked)
        found = fit.effects(**self.asked, check_link=False)
        return Estimates(
            found.title, found.facts, found.labels, CONTRASTS, found.averages, found.notes
        )

    def resampled(self) -> Estimates:
        fit = self._fit("logistic")
        return bootstrap(fit, random_seed=self.seed, **self.resampling, **self.asked)

    def bayesian(self, name: str) -> Estimates:
        self._require_independence()
        link = BAYESIAN[name]
        spec = self._under(link).with_priors(self.priors.get(link, {}))
        self.fits[f"Bayesian {name}"] = fit = Model.from_spec(spec).fit(random_seed=self.seed)
        return self._contrasted(fit)

    @cached_property
    def _steps(self) -> Array:
        """How far each contrast moves each design column, and last the offset."""
        design, frame = self.spec.design, self.spec.frame
        columns, length, steps = frame.columns, len(frame.people), []
        for pair in self.contrasts.pairs:
            interventions = (self.contrasts.interventions[j] for j in pair)
            before, after = (
                design.rows(c.apply(design, columns, length), length) for c in interventions
            )
            step = np.column_stack([after.matrix - before.matrix, after.offset - before.offset])
            if (np.ptp(step, axis=0) > 1e-7 * np.abs(step).max(axis=0)).any():
                raise BayesbinError(
                    "The formula lets the effect differ between people, so there is no one "
                    "conditional effect. Use effects(at=...) for chosen people."
                )
            steps.append(step[0])
        return np.transpose(steps)

    def slope(self, name: str) -> Estimates:
        """The contrast of linear predictors, where that is the same for everyone."""
        fit, measure = self._fit(name), CONTRASTS[_SLOPES[name]]
        slopes, offsets = self._steps[:-1], self._steps[-1]
        unknown = np.isin(self.spec.design.names, fit.solution.undetermined_coefficients) @ (
            slopes != 0
        )

        def contrast(coef: Any) -> Any:
            gap = np.where(unknown, np.nan, coef @ slopes + offsets)
            return measure.scale.inverse(gap, NUMPY)[..., None]

        facts = fit.spec.facts | {"Figures": fit.solution.figures}
        labels = pd.DataFrame({"contrast": self.contrasts.labels})
        values, title = (
            fit.solution.coefficients.map(contrast),
            f"Conditional effect of {self.exposure}",
        )
        notes = *fit.notes, *link_doubts(fit.solution, self.exposure)
        return ByMeasure(title, facts, labels, {_SLOPES[name]: measure}, values, notes)


@dataclass(frozen=True)
class Route:
    method: str
    kind: str  # "crude", "marginal" or "conditional"
    follow: Callable[[Analysis], Estimates]
    measures: tuple[str, ...] = tuple(CONTRASTS)


BOOTSTRAP = "logistic, bootstrap"
ROUTES = [
    Route("2x2 table", "crude", Analysis.crude),
    *(Route(f"Bayesian {m}", "marginal", partial(Analysis.bayesian, name=m)) for m in BAYESIAN),
    *(Route(m, "marginal", partial(Analysis.standardised, name=m)) for m in _BINOMIAL | _WORKING),
    Route(BOOTSTRAP, "marginal", Analysis.resampled),
    Route("IPTW", "marginal", Analysis.weighted),
    Route("direct standardisation", "marginal", partial(Analysis.stratified, method=standardise)),
    Route("Mantel-Haenszel", "conditional", partial(Analysis.stratified, method=pool)),
    *(Route(m, "conditional", partial(Analysis.slope, name=m), (s,)) for m, s in _SLOPES.items()),
]
# Sampling by outcome leaves only crude and conditional odds ratios as they are.
CASE_CONTROL_ROUTES = [
    Route("2x2 table", "crude", Analysis.crude, ("OR",)),
    Route("Bayesian logistic", "conditional", partial(Analysis.bayesian, name="logistic"), ("OR",)),
    Route("logistic", "conditional", partial(Analysis.standardised, name="logistic"), ("OR",)),
    Route("Mantel-Haenszel", "conditional", partial(Analysis.stratified, method=pool), ("OR",)),
]
