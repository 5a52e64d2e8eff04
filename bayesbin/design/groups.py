"""Varying terms such as `(1 + rx | site)`: their groups and the names of their parameters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Columns, as_factor, distinct
from bayesbin.errors import BayesbinError


@dataclass(frozen=True, eq=False)
class Grouping:
    variables: tuple[str, ...]
    levels: pd.Index
    columns: list[str]  # of the term's left side: the intercept, and any slopes
    spans: Array  # a large change in each of those columns

    @property
    def name(self) -> str:
        return ":".join(self.variables)

    @property
    def sd_names(self) -> list[str]:
        return [
            f"sd({self.name})" if c == "Intercept" else f"sd({c}|{self.name})" for c in self.columns
        ]

    @property
    def correlation_names(self) -> list[str]:
        return [
            f"cor({a}, {b}|{self.name})"
            for j, b in enumerate(self.columns)
            for a in self.columns[:j]
        ]

    def codes(self, columns: Columns, length: int) -> Array:
        """Each row's group, or -1 for one that the model has not seen."""
        first, place = distinct([columns[name] for name in self.variables], length)
        return self.levels.get_indexer(_labels(columns, self.variables, first))[place]


def _labels(columns: Columns, variables: tuple[str, ...], rows: Array) -> list[str]:
    parts = (np.asarray(as_factor(columns[name][rows])) for name in variables)
    return [":".join(map(str, values)) for values in zip(*parts, strict=True)]


def group_levels(columns: Columns, variables: tuple[str, ...], length: int) -> pd.Index:
    first, _ = distinct([columns[name] for name in variables], length)
    name = ":".join(variables)
    if len(first) < 2:
        raise BayesbinError(
            f"The grouping factor '{name}' has one level, so nothing can vary between its groups. "
            "Remove that term."
        )
    limits.enforce(len(first), limits.GROUPS, f"Groups of '{name}'", "Is it a row's identifier?")
    return pd.Index(_labels(columns, variables, first), dtype=object).unique()
