"""What one method makes of a batch of data sets: all at once where it can, and else one by one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from bayesbin._numerics.blocks import slices
from bayesbin.effects.measures import MEASURES, Measure, first_risk
from bayesbin.effects.uncertainty import COLUMNS, Draws, Uncertain
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, Model, Posterior
from bayesbin.simulation.data_set import FAILURES, DataSet
from bayesbin.simulation.methods import NO_ESTIMATE, Bayes, Method
from bayesbin.simulation.own_method import Answer, OwnMethod, UnusableAnswerError
from bayesbin.simulation.rule import Rule
from bayesbin.simulation.simple_regression import SimpleRegression
from bayesbin.simulation.two_arms import TwoArmTables

_COEFFICIENT = Measure("Coefficient", first_risk, null=0)
_MOST_DRAWS_HELD = 2**20
_NOT_FINITE = "The estimate or a limit is infinite, or too extreme to compute."


class Finding(NamedTuple):
    """What one method made of one quantity in one data set."""

    figures: Any = (np.nan,) * len(COLUMNS)
    sampler: str = ""
    failure: str = ""
    probabilities: tuple[float, ...] = ()  # for each rule; NaN for another quantity's

    @property
    def row(self) -> tuple[Any, ...]:
        """The `COLUMNS`, the first rule's probability, the sampler and the failure."""
        return *self.figures, self.probability(0), self.sampler, self.failure

    def probability(self, rule: int) -> float:
        return self.probabilities[rule] if self.probabilities else np.nan


type Findings = dict[str, Finding]


def measure_of(target: str) -> Measure:
    return MEASURES.get(target, _COEFFICIENT)


@dataclass(frozen=True, eq=False)
class MethodRunner:
    method: Method
    terms: list[str]  # its coefficients when no level is absent
    quantities: dict[str, str]  # each label's measure or coefficient
    ci_prob: float
    rules: tuple[Rule, ...]
    simple: SimpleRegression | None = None
    two_arms: TwoArmTables | None = None

    def of_each(self, data_sets: list[DataSet]) -> list[Findings]:
        if isinstance(self.method, OwnMethod):
            return [self._of_function(self.method, data) for data in data_sets]
        found = dict(self._integrated(data_sets))
        rest = [data for data in data_sets if data not in found]
        draws = self.method.effective_draws if isinstance(self.method, Bayes) else 1
        for block in slices(len(rest), _MOST_DRAWS_HELD // draws):
            found.update(zip(rest[block], self._together(rest[block]), strict=True))
        return [found[data] for data in data_sets]

    def _of_function(self, method: OwnMethod, data: DataSet) -> Findings:
        try:
            answers = method.answers(data, list(self.quantities.values()), self.ci_prob)
        except UnusableAnswerError:
            raise
        except FAILURES as error:
            return self._failed(error)
        return self._findings(answers, "")

    def _integrated(self, data_sets: list[DataSet]) -> Iterator[tuple[DataSet, Findings]]:
        for data in data_sets:
            if self.two_arms and (posterior := self.two_arms.posterior(data)):
                yield data, self._findings(posterior, "quadrature")

    def _findings(self, answers: Mapping[str, Answer], sampler: str) -> Findings:
        return {q: self._finding(q, answers[name], sampler) for q, name in self.quantities.items()}

    def _together(self, data_sets: list[DataSet]) -> list[Findings]:
        found: dict[DataSet, Findings] = {}
        if self.simple is not None:
            for data, fitted in zip(data_sets, self.simple.fit(data_sets), strict=True):
                if fitted is not None:
                    found[data] = self._of_simple(fitted)
        found.update(self._through_models([data for data in data_sets if data not in found]))
        return [found[data] for data in data_sets]

    def _of_simple(self, fitted: Uncertain) -> Findings:
        points, targets = fitted.points.T, self.quantities.values()
        columns = [
            MEASURES[name].of(*points[-2:]) if name in MEASURES else points[self.terms.index(name)]
            for name in targets
        ]
        sampler = "weighted" if isinstance(fitted, Draws) else ""
        return {
            quantity: self._finding(quantity, replace(fitted, points=values[:, None]), sampler)
            for quantity, values in zip(self.quantities, columns, strict=True)
        }

    def _through_models(self, data_sets: list[DataSet]) -> Iterator[tuple[DataSet, Findings]]:
        models: dict[DataSet, Model] = {}
        for data in data_sets:
            try:
                models[data] = self.method.specified(
                    data.model(self.method), data.scenario.contrast
                )
            except FAILURES as error:
                yield data, self._failed(error)
        fits = self.method.for_summaries(list(models.values()), [data.seed for data in models])
        for data, fit in zip(models, fits, strict=True):
            try:
                yield data, self._of_fit(data, fit())
            except FAILURES as error:
                yield data, self._failed(error)

    def _failed(self, error: Exception) -> Findings:
        return dict.fromkeys(self.quantities, Finding(failure=str(error)))

    def _of_fit(self, data: DataSet, fit: Fit) -> Findings:
        found, answered = {}, None
        for quantity, target in self.quantities.items():
            try:
                if target in MEASURES:
                    answered = source, risks = answered or data.risks(fit, self.method.covariates)
                    found[quantity] = self._vetted(quantity, source, MEASURES[target].across(risks))
                else:
                    found[quantity] = self._vetted(quantity, fit, self._coefficient(fit, target))
            except FAILURES as error:
                found[quantity] = Finding(failure=str(error))
        return found

    def _coefficient(self, fit: Fit, name: str) -> Uncertain:
        if fit.spec.design.names != self.terms:
            raise BayesbinError("A level is absent, which changes what the coefficients mean.")
        if not isinstance(fit, Posterior) and name in fit.solution.undetermined_coefficients:
            raise BayesbinError(NO_ESTIMATE)
        return fit.solution.coefficients.map(lambda coef: coef[:, [self.terms.index(name)]])

    def _vetted(self, quantity: str, fit: Fit, values: Uncertain) -> Finding:
        sampler = fit.sampler if isinstance(fit, Posterior) else ""
        if isinstance(fit, Posterior) and not fit.solution.run.passed:
            return Finding(sampler=sampler, failure="Sampling failed its diagnostics.")
        return self._finding(quantity, values, sampler, fit)

    def _finding(
        self, quantity: str, values: Answer, sampler: str, fit: Fit | None = None
    ) -> Finding:
        measure = measure_of(self.quantities[quantity])
        if isinstance(figures := values, Uncertain):
            figures = figures.summary(self.ci_prob, measure.scale)[0]
        estimate, error, *ends = figures.tolist()
        (least, most), floor = measure.bounds, 0 if measure.log_scale else -np.inf
        lower, upper = (min(max(end, least), most) for end in ends)
        if not all(floor < figure < np.inf for figure in (estimate, lower, upper)):
            absent = fit and np.isnan(estimate) and fit.spec.data.separation_directions.size
            return Finding(sampler=sampler, failure=NO_ESTIMATE if absent else _NOT_FINITE)

        def probability(rule: Rule) -> float:
            if isinstance(values, Draws):
                return values.probability(*rule.span)[0]
            low, high = (_confidence(x, estimate, ends, measure, self.ci_prob) for x in rule.span)
            return high - low

        judged = tuple(probability(r) if r.quantity == quantity else np.nan for r in self.rules)
        return Finding((estimate, error, lower, upper), sampler, "", judged)


def _confidence(
    limit: float, estimate: float, ends: list[float], measure: Measure, ci_prob: float
) -> float:
    """One less the one-sided p-value that an interval implies for lying below a limit."""
    if np.isinf(limit):
        return float(limit > 0)
    place, centre, *reach = measure.scale.apply(np.array([limit, estimate, *ends]))
    z = (place - centre) / abs(reach[int(place > centre)] - centre)
    return float(special.ndtr(z * special.ndtri((1 + ci_prob) / 2)))
