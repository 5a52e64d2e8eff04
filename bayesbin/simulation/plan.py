"""A study that has been checked, and the work on one batch of its replicates."""

import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayesbin import __version__
from bayesbin._numerics.blocks import numerical_work, slices, without_progress
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS
from bayesbin.errors import BayesbinWarning
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.simulation.analysis import FAILURES, Finding, Findings, MethodRunner, measure_of
from bayesbin.simulation.data_set import DataSet
from bayesbin.simulation.methods import Method, Rule
from bayesbin.simulation.simple_regression import SimpleRegression
from bayesbin.simulation.truth import Drawn, Scenario, Truth, digest, tabled

LABELS = ["n", "replicate", "method", "quantity"]
_DATA, _NATURE, _FIT, _TABLE = range(4)
# Raise this whenever a seed comes to give other figures, so that no folder holds a mixture.
_ALGORITHM = 2
type Key = tuple[int, ...]  # of a data set's stream of random numbers
type Tables = dict[Key, tuple[Findings, ...]]  # each method's findings


class Batch(NamedTuple):
    n: int
    start: int
    stop: int


@contextmanager
def quietly() -> Iterator[None]:
    """What one fit would warn of is counted in the results instead."""
    with warnings.catch_warnings(), numerical_work(), unchecked():
        warnings.simplefilter("ignore", BayesbinWarning)
        yield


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
    tables: Tables  # trials repeat the same few, and each is fitted once

    def measure(self, quantity: str) -> Measure:
        return measure_of(self.quantities[quantity])

    def batches(self) -> list[Batch]:
        """The sizes take turns, which keeps the progress bar's forecast honest."""
        most = min(max(self.replicates // 5, 20), 200)
        batches = [
            Batch(n, span.start, span.stop)
            for n in self.sizes
            for span in slices(self.replicates, min(max(100_000 // n, 2), most))
        ]
        return sorted(batches, key=lambda batch: batch.start)

    def _stream(self, *key: int) -> np.random.Generator:
        # A replicate's numbers depend on nothing else in the study, nor on who runs it.
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))

    def _realise(self, n: int, replicate: int) -> tuple[pd.DataFrame | Drawn, Truth]:
        nature = partial(self._stream, _NATURE, replicate)
        return self.scenario.realise(n, self._stream(_DATA, n, replicate), nature)

    def table(self, n: int, replicate: int) -> pd.DataFrame:
        return tabled(self._realise(n, replicate)[0])

    def data_digest(self, batch: Batch) -> str:
        """Differs if anything that feeds the batch's data sets does, however indirectly."""
        with numerical_work():
            tables = (self.table(batch.n, r) for r in range(batch.start, batch.stop))
            return sha256("".join(map(digest, tables)).encode()).hexdigest()

    def identity(self) -> dict[str, Any]:
        """Everything that decides the results, as JSON."""
        scenario = self.scenario
        record = {
            "version": __version__,
            "algorithm": _ALGORITHM,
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
        n, replicates = batch.n, range(batch.start, batch.stop)
        found = self.tables if self.scenario.has_fixed_arms else {}
        asked, new = [], {}
        with quietly(), without_progress():
            for replicate in replicates:
                drawn, truth = self._realise(n, replicate)
                asked.append((key := self._key(n, replicate, drawn), truth))
                if key not in found and key not in new:
                    new[key] = self._data_set(key, drawn)
            by_method = [analysis.of_each(list(new.values())) for analysis in self._analyses(n)]
        found.update(zip(new, zip(*by_method, strict=True), strict=True))
        rows = [
            (n, replicate, name, quantity, truth[self.quantities[quantity]], *figures, *rest)
            for replicate, (key, truth) in zip(replicates, asked, strict=True)
            for name, findings in zip(self.methods, found[key], strict=True)
            for quantity, (figures, *rest) in findings.items()
        ]
        table = pd.DataFrame(rows, columns=[*LABELS, "truth", *COLUMNS, *Finding._fields[1:]])
        return table if self.rule else table.drop(columns="probability")

    def _key(self, n: int, replicate: int, drawn: pd.DataFrame | Drawn) -> Key:
        if not (self.scenario.has_fixed_arms and isinstance(drawn, Drawn)):
            return _FIT, n, replicate
        arms_of_events = drawn.covariates.columns[self.scenario.exposure][drawn.outcome]
        return _TABLE, n, len(arms_of_events), int(arms_of_events.sum())

    def _data_set(self, key: Key, drawn: pd.DataFrame | Drawn) -> DataSet:
        if key[0] == _TABLE and isinstance(drawn, Drawn):
            # In one order, so that not even rounding depends on which replicate came first.
            arms = drawn.covariates.columns[self.scenario.exposure]
            drawn = replace(drawn, outcome=drawn.outcome[np.lexsort([drawn.outcome, arms])])
        seed = np.random.SeedSequence(self.seed, spawn_key=key).generate_state(1, np.uint64)[0]
        return DataSet(self.scenario, drawn, int(seed) // 2)

    @cached_property
    def _by_size(self) -> dict[int, list[MethodRunner]]:
        return {}

    def _analyses(self, n: int) -> list[MethodRunner]:
        if n not in self._by_size:
            first, analyses = DataSet(self.scenario, self._realise(n, 0)[0]), []
            known: WeakKeyDictionary = WeakKeyDictionary()
            for name, method in self.methods.items():
                try:
                    simple = SimpleRegression.of(method, first, known)
                except FAILURES:
                    simple = None
                alone = method.for_repeated_tables() if self.scenario.has_fixed_arms else method
                asked = self.terms[name], self.quantities, self.ci_prob, self.rule
                # `simple` keeps the draws asked for, as its evenly spread points err far less.
                analyses.append(MethodRunner(alone, *asked, simple))
            self._by_size[n] = analyses
        return self._by_size[n]


def _in_full(value: Any) -> Any:
    """For JSON. A prior's repr is rounded, so two different ones could look the same."""
    if is_dataclass(value):
        return [type(value).__name__, {f.name: getattr(value, f.name) for f in fields(value)}]
    if isinstance(value, np.generic):
        return value.item()
    return dict(value) if isinstance(value, Mapping) else repr(value)
