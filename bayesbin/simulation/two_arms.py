"""Data sets that come to a two-by-two table, whose posteriors are integrated and not sampled."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayesbin.model import Model
from bayesbin.model.priors.choice import Statement
from bayesbin.simulation.data_set import FAILURES, DataSet
from bayesbin.simulation.methods import Bayes, Method
from bayesbin.simulation.quadrature import Asked, Integrated, Pair, Quadrature, TwoArms
from bayesbin.simulation.truth import Drawn, Scenario

type Table = tuple[Pair, Pair]  # the people in each arm, and their events


@dataclass(frozen=True, eq=False)
class TwoArmTables:
    scenario: Scenario
    method: Bayes
    example: Model
    arms: pd.DataFrame  # the exposure's two values, of the type that the data sets give them
    quadrature: Quadrature
    _priors: dict[tuple[Pair, int], TwoArms | None] = field(default_factory=dict)

    @classmethod
    def of(cls, scenario: Scenario, method: Method, asked: Asked) -> "TwoArmTables | None":
        """None unless the method is a posterior of the exposure alone, which has two values."""
        if not isinstance(method, Bayes) or (values := scenario.contrast["values"]) is None:
            return None
        example = DataSet(scenario, scenario.example())
        plain, column = example.model(method), example.table[scenario.exposure]
        spec = plain.spec
        is_alone = spec.design.formula.predictors == (scenario.exposure,)
        if not is_alone or set(column.dropna().unique()) != set(values):
            return None
        arms = column.iloc[[(column == value).argmax() for value in values]].to_frame()
        found = cls(scenario, method, plain, arms, Quadrature(asked))
        try:
            spec = found._model((100, 100), 60).spec
        except FAILURES:
            return None
        # A term such as scale() would give this short table other rows than a data set's.
        is_same = spec.design.names == plain.spec.design.names and np.array_equal(
            spec.data.distinct_rows.matrix, plain.spec.data.distinct_rows.matrix
        )
        return found if is_same and TwoArms.can_integrate(spec) else None

    @property
    def fallback(self) -> Bayes:
        """For the rare table that no grid settles, with draws enough to be nearly as precise."""
        return replace(self.method, effective_draws=max(self.method.effective_draws, 100_000))

    def posterior(self, data: DataSet) -> dict[str, Integrated] | None:
        """None for a data set that needs a model of its own, if only to be refused."""
        try:
            people, events = self._table(data)
        except FAILURES:
            return None
        # A prior that is stated on an effect is converted at the overall risk.
        follows_risk = any(
            isinstance(prior, Statement) and prior.on_risk() is None
            for prior in self.method.priors.values()
        )
        key = people, sum(events) if follows_risk else sum(people) // 2
        if key not in self._priors:
            self._priors[key] = self._arms(*key)
        return (
            None if (arms := self._priors[key]) is None else self.quadrature.posterior(arms, events)
        )

    def _table(self, data: DataSet) -> Table:
        drawn, formula = data.source, self.example.spec.design.formula
        if isinstance(drawn, Drawn) and [part.label for part in formula.outcome] == [drawn.name]:
            exposure = drawn.covariates.values_of(self.scenario.exposure)
            people, events = np.ones(len(exposure)), drawn.outcome
        else:
            frame = data.model(self.method).spec.frame
            exposure = data.table[self.scenario.exposure].to_numpy()[frame.used]
            people, events = frame.people, frame.events
        first, second = (exposure == value for value in self.scenario.contrast["values"])
        if not (first | second).all():
            return (0, 0), (0, 0)
        sizes = int(people @ first), int(people @ second)
        return sizes, (int(events[first].sum()), int(events[second].sum()))

    def _model(self, people: Pair, events: int) -> Model:
        first, name = round(events * people[0] / sum(people)), self.scenario.exposure
        labels = [f"{word}{'_' * (name == word)}" for word in ("events", "people")]
        table = self.arms.assign(**{labels[0]: [first, events - first], labels[1]: people})
        formula = f"{labels[0]} ~ {self.example.formula.partition('~')[2]}"
        model = Model(formula, table, link=self.example.link, exposure=name, trials=labels[1])
        return self.method.specified(model, self.scenario.contrast)

    def _arms(self, people: Pair, events: int) -> TwoArms | None:
        try:
            spec = self._model(people, events).spec if min(people) else None
        except FAILURES:
            return None
        return None if spec is None else TwoArms.of(spec, spec.data.rows.matrix, people)
