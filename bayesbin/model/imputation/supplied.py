"""A stack of completed tables that another program made, as mice, Stata and SAS write them."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import as_table, label, pick
from bayesbin.design.stacked import is_bookkeeping, row_numbers
from bayesbin.errors import BayesbinError, plural
from bayesbin.model.imputation.tables import with_imputations
from bayesbin.model.imputed import MOST_TABLES, Imputations, ImputedCells
from bayesbin.model.spec import ModelSpec

_FEW_TABLES = 20


def read_stack(read: Callable[[pd.DataFrame], ModelSpec], data: object, column: str) -> ModelSpec:
    """`read` makes the model of one table."""
    first, count, cells = unstacked(data, column)
    return with_imputations(
        read(first), Imputations(count, cells, column, cautions=_cautions(count))
    )


def unstacked(data: object, column: str) -> tuple[pd.DataFrame, int, dict[str, ImputedCells]]:
    """The first completed table, the number of tables, and the cells that were imputed."""
    stack = as_table(data)
    rows, original = _rows_of_tables(stack, column)
    names = [name for name in stack.columns if name != column and not is_bookkeeping(name)]
    stack = stack.loc[:, stack.columns.isin(names)]
    found = {name: _cells(stack, name, rows, original) for name in _comparable(stack, names)}
    cells = {name: some for name, some in found.items() if len(some.rows)}
    first = stack.iloc[rows[0]].copy()
    for name in cells:
        first[name] = pick(stack, name).array.take(rows[0])  # with the labels that the cells have
    return first, len(rows), cells


def _cautions(count: int) -> tuple[str, ...]:
    note = (
        f"With only {count} completed tables, the estimates would change with another run of the "
        "imputation, and a posterior's intervals are somewhat too narrow. Make 50 or more."
    )
    return (note,) * (count < _FEW_TABLES)


def _rows_of_tables(stack: pd.DataFrame, column: str) -> tuple[Array, Array | None]:
    """By completed table and person, the row of the stack. Then the same for any original."""
    numbers = pick(stack, column)
    if numbers.hasnans:
        raise BayesbinError(
            f"'{column}' is missing in row {stack.index[numbers.isna().argmax()]}. Every row needs "
            "its table's number, which is 0 for the original data."
        )
    codes, labels = pd.factorize(numbers, sort=True)
    advice = f"imputations= names the column that numbers the tables. Is that '{column}'?"
    limits.enforce(len(labels), MOST_TABLES + 1, "Completed tables", advice)
    members = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    tables = dict(zip(map(label, labels), members, strict=True))
    original = tables.pop("0", None)
    if len(tables) < 2:
        raise BayesbinError(
            f"'{column}' numbers {plural(len(tables), 'completed table')}, apart from any original "
            "that is numbered 0, and pooling needs at least 2. Stack them all, as mice's "
            "complete(imputed, 'long') does."
        )
    first = next(iter(tables.values())) if original is None else original
    if (identifier := row_numbers(stack)) is not None:
        people = pd.factorize(pick(stack, identifier))[0]
        if len(np.unique(people[first])) == len(first):
            has_rest = original is not None and identifier != ".id"
            tables = {n: _aligned(people, first, rows, has_rest) for n, rows in tables.items()}
    for name, rows in tables.items():
        if len(rows) != len(first) or (rows < 0).any():
            raise BayesbinError(
                f"The tables that '{column}' numbers do not hold the same people: table {name} has "
                f"{(rows >= 0).sum():,} rows where another has {len(first):,}. Keep everyone in "
                "every table, and study a subgroup with by=. From Stata, keep _mi_id or use mi "
                "convert flong."
            )
    return np.array(list(tables.values())), original


def _aligned(people: Array, first: Array, rows: Array, has_rest: bool) -> Array:
    """A table's rows in the order of the `first`. Stata's mlong leaves complete rows to table 0."""
    places = pd.Index(people[first]).get_indexer(people[rows])
    if (places < 0).any() or len(np.unique(places)) < len(places):
        return rows  # the column numbers rows of the stack, and not people
    aligned = first.copy() if has_rest else np.full(len(first), -1)
    aligned[places] = rows
    return aligned


def _comparable(stack: pd.DataFrame, names: list[str]) -> Iterable[str]:
    """A column that no model could use is left as the first table has it."""
    for name in names:
        try:
            pd.factorize(pick(stack, name))
        except (TypeError, ValueError, NotImplementedError):
            continue
        yield name


def _cells(stack: pd.DataFrame, name: str, rows: Array, original: Array | None) -> ImputedCells:
    series = pick(stack, name)
    codes = pd.factorize(series)[0]
    differs = (codes[rows] != codes[rows[0]]).any(axis=0)
    if original is not None:
        differs |= (codes[original] < 0) & (codes[rows[0]] >= 0)
    sources = rows[:, differs]
    _, first, picks = np.unique(codes[sources], return_index=True, return_inverse=True)
    values = series.iloc[sources.ravel()[first]].reset_index(drop=True)
    return ImputedCells(
        np.flatnonzero(differs), values, picks.reshape(sources.shape).astype(np.int32)
    )
