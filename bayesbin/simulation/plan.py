"""A study that has been checked, and the work on one batch of its replicates."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from hashlib import sha256
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from bayesbin import __version__
from bayesbin._numerics.blocks import numerical_work, slices, without_progress
from bayesbin.design.origin import SIMULATED
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.measures import MEASURES, Measure, first_risk
from bayesbin.effects.uncertainty import COLUMNS, Draws, Uncertain, span
from bayesbin.errors import BayesbinError, BayesbinWarning
from bayesbin.model import Fit, Model, Posterior
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.simulation.methods import NO_ESTIMATE, Method, Rule
from bayesbin.simulation.truth import Scenario, Truth, digest

LABELS = ["n", "replicate", "method", "quantity"]
_COEFFICIENT = Measure("Coefficient", first_risk, null=0)
_NOT_FINITE = "The estimate or a limit is infinite, or too extreme to compute."
_DATA, _NATURE, _FIT = range(3)


class Batch(NamedTuple):
    n: int
    start: int
    stop: int


class Finding(NamedTuple):
    """What one method made of one quantity in one data set."""

    figures: Any = (np.nan,) * len(COLUMNS)
    probability: float = np.nan
    sampler: str = ""
    failure: str = ""


@contextmanager
def quietly() -> Iterator[None]:
    """What one fit would warn of is counted in the results instead."""
    with warnings.catch_warnings(), numerical_work(), unchecked():
        warnings.simplefilter("ignore", BayesbinWarning)
        yield


class DataSet:
    """One data set, with the work that its methods can share."""

    def __init__(self, scenario: Scenario, table: pd.DataFrame) -> None:
        self.scenario, self.table = scenario, table
        table.attrs[SIMULATED] = True
        self._models: dict[tuple[str, str], Model] = {}
        self._estimands: dict[tuple[str, str, str], Estimand] = {}

    def model(self, method: Method) -> Model:
        scenario = self.scenario
        key = formula, link = method.formula or scenario.formula, method.link or scenario.link
        if key not in self._models:
            self._models[key] = Model(
                formula, self.table, link=link, exposure=scenario.exposure, **scenario.options
            )
        return self._models[key]

    def risks(self, fit: Fit, covariates: str) -> tuple[Fit, Uncertain]:
        """The two standardised risks, and the fit that gave them, which may be a refit."""
        key = fit.spec.formula, fit.spec.link, covariates
        # Where no risk can be invalid there is never a refit, so the estimand can be used again.
        if key in self._estimands and not fit.spec.family.link.bounded:
            return fit, fit.solution.answer(self._estimands[key])
        effects = fit.effects(covariates=covariates, **self.scenario.contrast)
        self._estimands[key] = effects.estimand
        return effects.fit, effects.averages


@dataclass(frozen=True, eq=False)
class Plan:
    scenario: Scenario
    methods: dict[str, Method]
    quantities: dict[str, str]  # each label's measure or coefficient
    sizes: tuple[int, ...]
    replicates: int
    ci_prob: float
    seed: int
    rule: Rule | None
    terms: dict[str, list[str]]  # each method's coefficients when no level is absent

    def measure(self, quantity: str) -> Measure:
        return MEASURES.get(self.quantities[quantity], _COEFFICIENT)

    def batches(self) -> list[Batch]:
        """The sizes take turns, which keeps the progress bar's forecast honest."""
        batches = [
            Batch(n, span.start, span.stop)
            for n in self.sizes
            for span in slices(self.replicates, min(max(100_000 // n, 2), 20))
        ]
        return sorted(batches, key=lambda batch: batch.start)

    def _stream(self, *key: int) -> np.random.Generator:
        # A replicate's numbers depend on nothing else in the study, nor on who runs it.
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def realise(self, n: int, replicate: int) -> tuple[pd.DataFrame, Truth]:
        streams = self._stream(_DATA, n, replicate), self._stream(_NATURE, replicate)
        return self.scenario.realise(n, *streams)

    def data_digest(self, batch: Batch) -> str:
        """Differs if anything that feeds the batch's data sets does, however indirectly."""
        with numerical_work():
            tables = (self.realise(batch.n, r)[0] for r in range(batch.start, batch.stop))
            return sha256("".join(map(digest, tables)).encode()).hexdigest()

    def identity(self) -> dict[str, Any]:
        """Everything that decides the results, as JSON."""
        scenario = self.scenario
        record = {
            "version": __version__,
            "scenario": [scenario.facts, scenario.formula, scenario.link, scenario.options],
            "truth": {name: f"{value:.12g}" for name, value in scenario.truth.items()},
            "design_prior": getattr(scenario, "design_prior", {}),
            "data": [self.data_digest(Batch(n, 0, 1)) for n in self.sizes],
            "methods": list(self.methods.items()),
            "quantities": list(self.quantities.items()),
            "sizes": self.sizes,
            "replicates": self.replicates,
            "ci_prob": self.ci_prob,
            "random_seed": self.seed,
            "rule": self.rule,
        }
        return json.loads(json.dumps(record, default=_in_full))

    def run(self, batch: Batch) -> pd.DataFrame:
        """One row for each replicate, method and quantity."""
        rows = []
        with quietly(), without_progress():
            for replicate in range(batch.start, batch.stop):
                drawn, truth = self.realise(batch.n, replicate)
                data = DataSet(self.scenario, drawn)
                seed = int(self._stream(_FIT, batch.n, replicate).integers(2**63))
                for name in self.methods:
                    for quantity, (figures, *rest) in self._analyse(name, data, seed).items():
                        true = truth[self.quantities[quantity]]
                        rows.append((batch.n, replicate, name, quantity, true, *figures, *rest))
        table = pd.DataFrame(rows, columns=[*LABELS, "truth", *COLUMNS, *Finding._fields[1:]])
        return table if self.rule else table.drop(columns="probability")

    def _analyse(self, name: str, data: DataSet, seed: int) -> dict[str, Finding]:
        method, answered = self.methods[name], None
        try:
            model = data.model(method)
            fit = method.aimed(model, data.scenario.contrast).for_summaries(model, seed)
        except (BayesbinError, np.linalg.LinAlgError) as error:
            return dict.fromkeys(self.quantities, Finding(failure=str(error)))
        found = {}
        for quantity, target in self.quantities.items():
            try:
                if target in MEASURES:
                    answered = source, risks = answered or data.risks(fit, method.covariates)
                    found[quantity] = self._finding(
                        quantity, source, MEASURES[target].across(risks)
                    )
                else:
                    values = _coefficient(fit, target, self.terms[name])
                    found[quantity] = self._finding(quantity, fit, values)
            except (BayesbinError, np.linalg.LinAlgError) as error:
                found[quantity] = Finding(failure=str(error))
        return found

    def _finding(self, quantity: str, fit: Fit, values: Uncertain) -> Finding:
        measure, sampler, probability = self.measure(quantity), "", np.nan
        if isinstance(fit, Posterior):
            sampler = fit.sampler
            if not fit.solution.run.passed:
                return Finding(sampler=sampler, failure="Sampling failed its diagnostics.")
            if self.rule and self.rule.quantity == quantity:
                probability = cast(Draws, values).probability(
                    *span(self.rule.below, self.rule.above)
                )[0]
        figures = values.summary(self.ci_prob, measure.scale)[0]
        figures[2:] = figures[2:].clip(*measure.bounds)
        if not np.isfinite(measure.scale.apply(figures[[0, 2, 3]])).all():
            absent = np.isnan(figures[0]) and fit.spec.data.separation_directions.size
            return Finding(sampler=sampler, failure=NO_ESTIMATE if absent else _NOT_FINITE)
        return Finding(figures, probability, sampler)


def _coefficient(fit: Fit, name: str, expected: list[str]) -> Uncertain:
    if fit.spec.design.names != expected:
        raise BayesbinError("A level is absent, which changes what the coefficients mean.")
    if not isinstance(fit, Posterior) and name in fit.solution.undetermined_coefficients:
        raise BayesbinError(NO_ESTIMATE)
    index = expected.index(name)
    return fit.solution.coefficients.map(lambda coef: coef[:, index : index + 1])


def _in_full(value: Any) -> Any:
    """For JSON. A prior's repr is rounded, so two different ones could look the same."""
    if is_dataclass(value):
        return [type(value).__name__, {f.name: getattr(value, f.name) for f in fields(value)}]
    if isinstance(value, np.generic):
        return value.item()
    return dict(value) if isinstance(value, Mapping) else repr(value)
