"""The rows of the user's table that a model uses."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from bayesbin.arrays import Array
from bayesbin.design.columns import Coded, Columns, as_groups, convert, is_missing, pick, take
from bayesbin.design.formula import Formula
from bayesbin.design.outcome import counts, read_outcome
from bayesbin.errors import BayesbinError, listing, plural


@dataclass(frozen=True, eq=False)
class Sample:
    table: pd.DataFrame  # every row and column that the user gave
    used: Array  # the positions in `table` that the arrays below describe
    columns: Columns  # the predictors
    events: Array
    people: Array
    event: str
    is_binary: bool
    missing: dict[str, int]  # for each column that has any, the number of missing values
    incomplete: int  # rows dropped for missing values

    @property
    def index(self) -> pd.Index:
        return self.table.index[self.used if len(self.used) < len(self.table) else slice(None)]

    @property
    def facts(self) -> dict[str, str]:
        rows = f"{plural(len(self.used), 'row')} used, {plural(self.incomplete, 'row')} dropped"
        gaps = ", ".join(f"{name}: {count:,}" for name, count in self.missing.items())
        rows += " for missing values" + (f" ({gaps})" if gaps else "")
        if empty := len(self.table) - len(self.used) - self.incomplete:
            rows += f", {plural(empty, 'row')} without people"
        if not self.is_binary:
            mean = self.events.sum() / self.people.sum()
            return {"Outcome": f"{self.event} (mean {mean:.4g})", "Data": rows}
        share = f"{self.events.sum():,.0f} of {self.people.sum():,.0f} people"
        return {"Event": f"{self.event} ({share})", "Data": rows}


def read_sample(
    formula: Formula,
    table: pd.DataFrame,
    trials: str | None,
    weights: str | None,
    event: object,
    kind: str,
    codes: dict[str, Coded] | None = None,
) -> Sample:
    sizes = [name for name in (trials, weights) if name is not None]
    names = [*formula.outcome_columns, *formula.predictors, *sizes]
    labels = set(formula.predictors) - {
        *formula.variables,
        *formula.outcome_columns,
        *map(str, sizes),
    }
    columns = {}
    for name in names:
        series = pick(table, name)
        columns[name] = (
            as_groups(series) if name in labels else convert(series, (codes or {}).get(name))
        )
    gaps = {name: is_missing(column) for name, column in columns.items()}
    missing = {name: int(gap.sum()) for name, gap in gaps.items() if gap.any()}
    complete = np.flatnonzero(~reduce(np.logical_or, gaps.values()))
    if not len(complete):
        raise BayesbinError(
            f"No row is complete: every one has a missing value in {listing(missing)}. Remove "
            "the emptiest column from the model, or fill it in."
        )
    if missing:
        columns = take(columns, complete)
    rows = table.index[complete] if missing else table.index
    outcome = read_outcome(formula, columns, rows, trials, event, kind)
    advice = "weights= takes frequencies, not survey or inverse-probability weights."
    frequency = 1 if weights is None else counts(columns[weights], weights, rows, advice)
    people = outcome.trials * frequency
    if not people.any():
        raise BayesbinError("The table holds no people: every count of trials or weight is 0.")
    kept = slice(None) if people.all() else people > 0
    return Sample(
        table,
        complete[kept],
        take({name: columns[name] for name in formula.predictors}, kept),
        (outcome.events * frequency)[kept],
        people[kept],
        outcome.description,
        kind == "binary",
        missing,
        len(table) - len(complete),
    )


def people_in(table: pd.DataFrame, *sizes: str | None) -> Array:
    """Each row's people, from its columns of trials or weights. NaN where one is missing."""
    people, advice = np.ones(len(table)), "In a population, name a column of shares with weights=."
    for name in (name for name in sizes if name is not None):
        column = convert(pick(table, name))
        known = ~is_missing(column)
        people[known] *= counts(column[known], name, table.index[known], advice)
        people[~known] = np.nan
    return people
