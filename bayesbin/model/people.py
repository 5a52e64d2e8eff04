"""A model's data as people, so that grouped rows and person rows agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.model.spec import ModelSpec


@dataclass(frozen=True, eq=False)
class People:
    """One entry for each outcome seen in each row used, with the `count` of those who had it."""

    row: Array
    outcome: Array
    count: Array

    @classmethod
    def of(cls, spec: ModelSpec) -> "People":
        advice = (
            "It takes people to be independent, and to count alike. To judge the formula, add a "
            "term such as I(age^2), and test it with bb.checks.wald_test."
        )
        spec.sampling.require_independent_people("This check", advice)
        frame = spec.frame
        if not frame.is_binary:
            return cls(np.arange(len(frame.people)), frame.events / frame.people, frame.people)
        counts = np.column_stack([frame.people - frame.events, frame.events])
        row, outcome = np.nonzero(counts)
        return cls(row, outcome.astype(float), counts[row, outcome].astype(float))

    @property
    def total(self) -> float:
        return float(self.count.sum())

    def mean(self, values: Array) -> float:
        return float(self.count @ values / self.total)

    def table(self, spec: ModelSpec, **figures: Array) -> pd.DataFrame:
        """Figures for each entry, under the index of the user's own table."""
        is_whole = spec.family.outcome != "continuous"
        outcome = np.rint(self.outcome).astype(int) if is_whole else self.outcome
        columns = {"outcome": outcome, "people": self.count.astype(int), **figures}
        index = spec.frame.index.to_flat_index()[self.row]
        return pd.DataFrame(columns, index.rename("row"))
