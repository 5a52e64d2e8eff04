"""A study that has been checked, and the work on one batch of its replicates."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping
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
from bayesbin.links import Link
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.simulation.analysis import Findings, MethodRunner, measure_of
from bayesbin.simulation.data_set import FAILURES, DataSet
from bayesbin.simulation.methods import Method
from bayesbin.simulation.own_method import OwnMethod
from bayesbin.simulation.rule import Rule
from bayesbin.simulation.simple_regression import SimpleRegression
from bayesbin.simulation.truth import Drawn, Scenario, Truth, digest, tabled
from bayesbin.simulation.two_arms import TwoArmTables

LABELS = ["n", "replicate", "method", "quantity"]
_DATA, _NATURE, _FIT, _TABLE = range(4)
# Raise this whenever a seed comes to give other figures, so that no folder holds a mixture.
_ALGORITHM = 3
type Key = tuple[int, ...]  # of a data set's stream of random numbers
type Tables = dict[str, dict[Key, Findings]]  # by method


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
    rules: tuple[Rule, ...]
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

    def _streams(
        self, n: int, replicate: int
    ) -> tuple[np.random.Generator, Callable[[], np.random.Generator]]:
        """For a replicate's data, and for its truth."""
        return self._stream(_DATA, n, replicate), partial(self._stream, _NATURE, replicate)

    def _realise(self, n: int, replicate: int) -> tuple[pd.DataFrame | Drawn, Truth]:
        return self.scenario.realise(n, *self._streams(n, replicate))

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
            "design_prior": getattr(scenario, "design_prior", ()),
            "data": [self.data_digest(Batch(n, 0, 1)) for n in self.sizes],
            "methods": [(name, self._fingerprint(one)) for name, one in self.methods.items()],
            "quantities": list(self.quantities.items()),
            "sizes": self.sizes,
            "replicates": self.replicates,
            "ci_prob": self.ci_prob,
            "random_seed": self.seed,
            "rule": self.rules,
        }
        return json.loads(json.dumps(record, default=_in_full))

    def _fingerprint(self, method: Method) -> Any:
        if not isinstance(method, OwnMethod):
            return method
        return method.fingerprint(self.scenario, max(self.sizes), list(self.quantities.values()))

    def run(self, batch: Batch) -> pd.DataFrame:
        """One row for each replicate, method and quantity."""
        n, replicates = batch.n, range(batch.start, batch.stop)
        with quietly(), without_progress():
            drawn, truths = zip(*(self._realise(n, r) for r in replicates), strict=True)
            found = self._findings(n, dict(zip(replicates, drawn, strict=True)))
        rows = [
            (n, replicate, name, quantity, truth[self.quantities[quantity]], *one.row)
            for replicate, truth in zip(replicates, truths, strict=True)
            for name in self.methods
            for quantity, one in found[name][replicate].items()
        ]
        columns = [*LABELS, "truth", *COLUMNS, "probability", "sampler", "failure"]
        table = pd.DataFrame(rows, columns=columns)
        return table if self.rules else table.drop(columns="probability")

    def _findings(
        self, n: int, drawn: Mapping[int, pd.DataFrame | Drawn]
    ) -> dict[str, dict[int, Findings]]:
        """What each method makes of each replicate's data."""
        shared = {replicate: self._key(n, replicate, one) for replicate, one in drawn.items()}
        data_sets: dict[Key, DataSet] = {}
        found = {}
        for name, analysis in zip(self.methods, self._analyses(n), strict=True):
            # A user's function may read more of a trial than its table, or draw random numbers.
            is_shared = self.scenario.has_fixed_arms and not isinstance(analysis.method, OwnMethod)
            keys = shared if is_shared else {replicate: (_FIT, n, replicate) for replicate in drawn}
            known = self.tables.setdefault(name, {}) if is_shared else {}
            new = {key: replicate for replicate, key in keys.items() if key not in known}
            for key in new.keys() - data_sets.keys():
                data_sets[key] = self._data_set(key, drawn[new[key]])
            known.update(zip(new, analysis.of_each([data_sets[key] for key in new]), strict=True))
            found[name] = {replicate: known[key] for replicate, key in keys.items()}
        return found

    def _key(self, n: int, replicate: int, drawn: pd.DataFrame | Drawn) -> Key:
        if not (self.scenario.has_fixed_arms and isinstance(drawn, Drawn)):
            return _FIT, n, replicate
        arms_of_events = drawn.covariates.columns[self.scenario.exposure][drawn.outcome]
        return _TABLE, n, len(arms_of_events), int(np.count_nonzero(arms_of_events))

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
                asked = self.terms[name], self.quantities, self.ci_prob, self.rules
                if (two_arms := self._two_arms.get(name)) and self.scenario.has_fixed_arms:
                    alone, simple = two_arms.fallback, None
                # `simple` keeps the draws asked for, as its evenly spread points err far less.
                analyses.append(MethodRunner(alone, *asked, simple, two_arms))
            self._by_size[n] = analyses
        return self._by_size[n]

    @cached_property
    def _two_arms(self) -> dict[str, TwoArmTables | None]:
        """A rule turns on the third decimal of a probability, which sampling would blur."""
        asked = {
            target: [rule.span for rule in self.rules if rule.quantity == quantity]
            for quantity, target in self.quantities.items()
        }
        methods = self.methods if self.rules else {}
        return {name: TwoArmTables.of(self.scenario, one, asked) for name, one in methods.items()}


def _in_full(value: Any) -> Any:
    """For JSON. A prior's repr is rounded, so two different ones could look the same."""
    if is_dataclass(value) and not isinstance(value, Link):
        return [type(value).__name__, {f.name: getattr(value, f.name) for f in fields(value)}]
    if isinstance(value, np.ndarray):
        return sha256(value.tobytes()).hexdigest()
    if isinstance(value, Link):
        return value.name
    if isinstance(value, np.generic):
        return value.item()
    return dict(value) if isinstance(value, Mapping) else repr(value)
