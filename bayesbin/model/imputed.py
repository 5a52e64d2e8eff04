"""The record of a multiple imputation: only the cells in which its completed tables differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design.formula import Formula
from bayesbin.design.frame import ModelFrame
from bayesbin.design.sampling import SamplingDesign
from bayesbin.errors import plural

MOST_TABLES = 1000


@dataclass(frozen=True, eq=False)
class ImputedCells:
    """One column's imputed cells. Table m has `values[picks[m]]` in the `rows`."""

    rows: Array  # positions in the table
    values: pd.Series
    picks: Array

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some table leaves one of them missing."""
        return self.values.hasnans

    def put_in(self, column: pd.Series, table: int) -> Any:
        filled = column.array.copy()
        filled[self.rows] = self.values.array.take(self.picks[table])
        return filled


@dataclass(frozen=True, eq=False)
class Imputations:
    """A specification that has these holds the first completed table as its own data."""

    count: int
    cells: Mapping[str, ImputedCells]
    column: str | None = None  # that numbered the tables, if they were made elsewhere
    auxiliary: tuple[str, ...] = ()
    # The people of the population, if it has any who lack the outcome and so are not fitted.
    everyone: SamplingDesign | None = None
    drawn_under: str = ""  # the link and the priors that the values are compatible with
    cautions: tuple[str, ...] = ()

    @property
    def is_supplied(self) -> bool:
        return self.column is not None

    @cached_property
    def converted(self) -> dict[str, Any]:
        """By column, its cells' values as the design reads them, once they have been needed."""
        return {}

    def completed(self, table: pd.DataFrame, number: int) -> pd.DataFrame:
        """One completed table, from any other or from the original."""
        table = table.copy(deep=False)
        for name, cells in self.cells.items():
            table[name] = cells.put_in(table[name], number)
        return table

    def original(self, table: pd.DataFrame) -> pd.DataFrame:
        """A completed table with its imputed cells blank again."""
        table = table.copy(deep=False)
        for name, cells in self.cells.items():
            table[name] = table[name].mask(np.isin(np.arange(len(table)), cells.rows))
        return table

    def used(self, frame: ModelFrame) -> Array:
        """The rows of the table that are fitted, or only averaged over."""
        return frame.used if self.everyone is None else self.everyone.frame.used

    def counts(self, frame: ModelFrame) -> dict[str, int]:
        """By variable of the model, the values that were imputed for the people it uses."""
        used = self.used(frame)
        found = {name: int(np.isin(c.rows, used).sum()) for name, c in self.cells.items()}
        return {name: count for name, count in found.items() if count}

    def without_outcome(self, frame: ModelFrame) -> int:
        return len(self.used(frame)) - len(frame.used)

    def facts(self, frame: ModelFrame, formula: Formula) -> dict[str, str]:
        fact = self._values(frame, formula)
        if self.is_supplied:
            fact += f", in the {plural(self.count, 'table')} that '{self.column}' numbers"
        elif self.count > 1:
            fact += f", in each of {self.count:,} tables"
            fact += f", with the help of {', '.join(self.auxiliary)}" * bool(self.auxiliary)
        if lacking := self.without_outcome(frame):
            fact += f"; effects also average over {plural(lacking, 'row')} without an outcome"
        return {"Imputed": fact}

    def _values(self, frame: ModelFrame, formula: Formula) -> str:
        variables = {*formula.outcome_columns, *formula.predictors}
        counts = {name: count for name, count in self.counts(frame).items() if name in variables}
        listed = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        return plural(sum(counts.values()), "value") + f" ({listed})" * bool(listed)
