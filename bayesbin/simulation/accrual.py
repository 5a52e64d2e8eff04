"""The people of one simulated trial, as they are seen at each look."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.simulation.sources import FixedArms, Function
from bayesbin.simulation.truth import Covariates, Drawn, Scenario, Truth, tabled

type Seen = Callable[[int], pd.DataFrame | Drawn]  # the data once there are so many people


@dataclass(frozen=True, eq=False)
class Accrual:
    scenario: Scenario
    looks: tuple[int, ...]
    _subsets: WeakKeyDictionary[Covariates, dict[int, tuple[Array, Covariates]]] = field(
        default_factory=WeakKeyDictionary
    )

    def trial(
        self, rng: np.random.Generator, nature: Callable[[], np.random.Generator]
    ) -> tuple[Seen, Truth]:
        whole, truth = self.scenario.realise(self.looks[-1], rng, nature)
        if isinstance(whole, Drawn):
            return partial(self._of_drawn, whole), truth
        if len(whole) == self.looks[-1] and not self._has_counts:
            order = self._arrivals(whole)
            return lambda n: whole.iloc[np.sort(order[:n])].reset_index(drop=True), truth
        # Rows that are not people cannot be split, so each look's newcomers are drawn apart.
        sizes = np.diff(self.looks, prepend=0).tolist()
        parts = [tabled(self.scenario.realise(n, rng, nature)[0]) for n in sizes]
        return lambda n: pd.concat(parts[: self.looks.index(n) + 1], ignore_index=True), truth

    @property
    def _has_counts(self) -> bool:
        return any(self.scenario.options.get(name) for name in ("trials", "weights"))

    def _arrivals(self, table: pd.DataFrame) -> Array:
        """People arrive row by row. Arms that a function lists one after another take turns."""
        arms = pd.factorize(table[self.scenario.exposure], use_na_sentinel=False)[0]
        if not isinstance(self.scenario.source, Function) or (np.diff(arms) < 0).any():
            return np.arange(len(table))
        within = np.arange(len(arms)) - arms.searchsorted(arms)
        return np.argsort((within + 0.5) / np.bincount(arms)[arms], kind="stable")

    def _of_drawn(self, whole: Drawn, n: int) -> Drawn:
        if n == self.looks[-1]:
            return whole
        known = self._subsets.setdefault(whole.covariates, {})
        if n not in known:
            if isinstance(source := self.scenario.source, FixedArms):
                total, treated = self.looks[-1], source.treated(n)
                rows = np.append(np.arange(n - treated), total - 1 - np.arange(treated)[::-1])
            else:
                rows = np.sort(self._arrivals(whole.covariates.table)[:n])
            known[n] = rows, whole.covariates[rows]
        rows, covariates = known[n]
        return Drawn(covariates, whole.name, whole.outcome[rows])
