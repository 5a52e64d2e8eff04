"""The user's columns as the two kinds that a formula works on: numbers and factors."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.arrays import Array, distinct_rows
from bayesbin.errors import BayesbinError, listing, unknown

type Column = Any  # float64 values, or a pandas Categorical whose levels are text
type Columns = dict[str, Column]

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEXT = {"string", "mixed", "mixed-integer", "interval"}
MOST_NUMBERS_IN_TEXT = 10


def as_table(data: object, role: str = "data") -> pd.DataFrame:
    """A table that later changes to the user's own cannot reach."""
    if isinstance(data, Mapping):
        try:
            data = pd.DataFrame(dict(data))
        except ValueError as error:
            raise BayesbinError(f"The {role} do not make a table: {error}.") from None
    if not isinstance(data, pd.DataFrame):
        raise BayesbinError(f"The {role} must be a pandas DataFrame, not {type(data).__name__}.")
    if len(data) == 0:
        raise BayesbinError(f"The {role} table is empty: it has no rows.")
    return data.copy().rename(columns=str)


def pick(table: pd.DataFrame, name: object, advice: str = "") -> pd.Series:
    if not isinstance(name, str):
        raise BayesbinError(f"Expected a column's name, not {type(name).__name__}.")
    if name not in table.columns:
        raise unknown("column", name, table.columns, advice)
    found = table[name]
    if found.ndim > 1:
        raise BayesbinError(f"Several columns are named '{name}'. Rename all but one.")
    return found


def label(value: object) -> str:
    """A level's name, the same for 2 and 2.0."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{float(value) + 0.0:.15g}"
    return str(value)


def is_factor(column: Column) -> bool:
    return isinstance(column, pd.Categorical)


def is_missing(column: Column) -> Array:
    return column.codes < 0 if is_factor(column) else np.isnan(column)


def as_factor(values: Any) -> pd.Categorical:
    """Levels keep a Categorical's own order, and are otherwise sorted."""
    coded = pd.Categorical(values)
    merged, names = pd.factorize(np.array([label(v) for v in coded.categories], dtype=object))
    return pd.Categorical.from_codes(np.append(merged, -1)[coded.codes], names)


def with_levels(values: Any, levels: Iterable[str], name: str) -> pd.Categorical:
    """Recode to the levels that the model was fitted with."""
    factor, known = values if is_factor(values) else as_factor(values), list(levels)
    if list(factor.categories) == known:
        return factor
    unseen = [level for level in used_levels(factor).categories if level not in set(known)]
    if unseen:
        raise BayesbinError(
            f"'{name}' has the level {listing(unseen)}, which none of the fitted rows had. "
            f"Use one of {listing(known)}."
        )
    return factor.set_categories(known)


def used_levels(factor: pd.Categorical) -> pd.Categorical:
    used = np.bincount(factor.codes.astype(int) + 1, minlength=len(factor.categories) + 1)[1:] > 0
    return factor if used.all() else factor.set_categories(factor.categories[used])


def convert(series: pd.Series) -> Column:
    """Numbers and booleans become float64. Text and categories become a factor."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return as_factor(series)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in _NUMERIC:
        return _finite_numbers(series)
    if kind not in _TEXT:
        raise BayesbinError(
            f"Column '{series.name}' holds {kind} values. Turn it into numbers (such as days "
            "since a start date) or into text."
        )
    factor = as_factor(
        series.map(label, na_action="ignore") if kind.startswith("mixed") else series
    )
    _refuse_damaged_numbers(factor, series)
    return factor


def _finite_numbers(series: pd.Series) -> Array:
    values = series.to_numpy(dtype=float, na_value=np.nan)
    if np.isinf(values).any():
        row = series.index[np.isinf(values).argmax()]
        raise BayesbinError(
            f"Column '{series.name}' has an infinite value in row {row}. Correct it, or make it "
            "missing to drop the row."
        )
    return values


def _refuse_damaged_numbers(factor: pd.Categorical, series: pd.Series) -> None:
    is_number = pd.to_numeric(factor.categories, errors="coerce").notna()
    if is_number.sum() > MOST_NUMBERS_IN_TEXT and not is_number.all():
        first = np.append(~is_number, False)[factor.codes].argmax()
        raise BayesbinError(
            f"Column '{series.name}' is numeric except for '{factor[first]}' in row "
            f"{series.index[first]}. Correct or blank that cell."
        )


def take(columns: Columns, rows: Array | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def distinct(columns: Iterable[Column], length: int) -> tuple[Array, Array]:
    """`distinct_rows` for columns of either kind."""
    return distinct_rows([c.codes.astype(int) if is_factor(c) else c for c in columns], length)
