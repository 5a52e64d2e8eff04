"""The user's columns as the two kinds that a formula works on: numbers and factors."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.arrays import Array, distinct_rows
from bayesbin.design.labels import (
    ANSWERS,
    refuse_lookalikes,
    refuse_numbers_in_text,
    tidy_labels,
    trimmed,
)
from bayesbin.errors import BayesbinError, listing, unknown

type Column = Any  # float64 values, or a pandas Categorical whose levels are text
type Columns = dict[str, Column]
type Coded = tuple[Array, pd.Index]  # as from pd.factorize

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_KEEP_LABELS = "To keep the labels as they are, make the column a pandas Categorical."
_TEXT = {"string", "mixed", "mixed-integer", "interval"}


def as_table(data: object, role: str = "data") -> pd.DataFrame:
    """A pandas table with tidy labels, which later changes to the user's own cannot reach."""
    return coded_table(data, role)[0]


def coded_table(data: object, role: str = "data") -> tuple[pd.DataFrame, dict[str, Coded]]:
    """`as_table`, and the codes of text columns, which cost too much to work out twice."""
    try:
        if isinstance(data, Mapping):
            data = pd.DataFrame(dict(data))
        elif not isinstance(data, pd.DataFrame) and hasattr(data, "__arrow_c_stream__"):
            data = _from_arrow(data)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise BayesbinError(
            f"The {role} do not make a table: {error}. Keep to columns of numbers and text."
        ) from None
    if not isinstance(data, pd.DataFrame):
        advice = {"str": " Read a file with read_data.", "LazyFrame": " Call its .collect() first."}
        kind = type(data).__name__
        raise BayesbinError(
            f"The {role} must be a pandas DataFrame, or a polars or Arrow table, not {kind}."
            + advice.get(kind, "")
        )
    if len(data) == 0:
        raise BayesbinError(f"The {role} table is empty: it has no rows.")
    table, codes = data.copy(), {}
    if table.columns.dtype != "str":
        table.columns = [str(name) for name in data.columns]
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "f" and dtype.itemsize < 8:
            table.isetitem(position, _as_typed(table.iloc[:, position]))
        elif isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
            decoded = _from_arrow({"labels": table.iloc[:, position].array.__arrow_array__()})
            table.isetitem(position, decoded["labels"].array)
        elif dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype):
            series = table.iloc[:, position]
            if pd.api.types.infer_dtype(series, skipna=True) == "string":
                coded = pd.factorize(series)
                if (tidy := tidy_labels(series, coded)) is series:
                    codes[series.name] = coded
                else:
                    table.isetitem(position, tidy)
    return table, codes


def _as_typed(series: pd.Series) -> Array:
    """The decimals that short floats stand for. Widened as it is, 5.7 would fall below 5.7."""
    short = series.to_numpy(f"f{series.dtype.itemsize}", na_value=np.nan)
    values = short.astype(float)
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(values)))
        for digits in np.finfo(short.dtype).precision + np.array([1, 0]):
            scale = 10 ** np.maximum(digits - 1 - magnitude, 0)
            rounded = np.rint(short * scale) / scale
            values = np.where((rounded.astype(short.dtype) == short) & (scale > 1), rounded, values)
    return values


def _from_arrow(data: object) -> pd.DataFrame:
    import pyarrow as pa

    arrow = pa.table(data)
    table = arrow.to_pandas()
    if arrow.schema.pandas_metadata is None:
        # An unordered dictionary lists its labels as it met them, which chooses no reference.
        for position, dtype in enumerate(table.dtypes):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                column = table.iloc[:, position]
                table.isetitem(position, column.cat.set_categories(dtype.categories.sort_values()))
    return table


def pick(table: pd.DataFrame, name: object, advice: str = "") -> pd.Series:
    if not isinstance(name, str):
        raise BayesbinError(f"Expected a column's name, not {type(name).__name__}.")
    if name not in table.columns:
        advice = table.attrs.get("absent_column_advice", advice)  # a loaded fit's table has it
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
    try:
        coded = pd.Categorical(values)
    except (TypeError, OverflowError):
        name = getattr(values, "name", None)
        raise BayesbinError(f"Column '{name}' holds lists or objects. Make them text.") from None
    if coded.categories.dtype == "str":
        return coded.as_unordered()
    merged, names = pd.factorize(np.array([label(v) for v in coded.categories], dtype=object))
    return pd.Categorical.from_codes(np.append(merged, -1)[coded.codes], names)


def with_levels(values: Any, levels: Iterable[str], name: str) -> pd.Categorical:
    """Recode to the levels that the model was fitted with."""
    factor, known = values if is_factor(values) else as_factor(values), list(levels)
    if list(factor.categories) == known:
        return factor
    if not set(factor.categories) <= set(known):
        factor = _respelt(factor, known)
    unseen = [level for level in used_levels(factor).categories if level not in set(known)]
    if unseen:
        raise BayesbinError(
            f"'{name}' has the level {listing(unseen)}, which none of the fitted rows had. "
            f"Use one of {listing(known)}."
        )
    return factor.set_categories(known)


def _respelt(factor: pd.Categorical, known: list[str]) -> pd.Categorical:
    """Spaces around a label, and the case of yes or no, make no new level."""

    def essence(level: str) -> str:
        level = trimmed(level)
        return level.lower() if level.lower() in ANSWERS else level

    spelling = {essence(level): level for level in known}
    if len(spelling) < len(known):
        return factor
    return as_factor(factor.map(lambda v: spelling.get(essence(v), v), na_action="ignore"))


def used_levels(factor: pd.Categorical) -> pd.Categorical:
    used = np.zeros(len(factor.categories) + 1, dtype=bool)  # the last is for missing values
    # The first rows mostly hold every level, which spares a look at the rest.
    used[factor.codes[:1000]] = True
    if not used[:-1].all():
        used[factor.codes] = True
    return factor if used[:-1].all() else factor.set_categories(factor.categories[used[:-1]])


def convert(series: pd.Series, coded: Coded | None = None) -> Column:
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
    if kind != "string":
        if not series.map(lambda v: pd.api.types.is_scalar(v) or isinstance(v, pd.Interval)).all():
            raise BayesbinError(f"Column '{series.name}' holds lists or objects. Unpack them.")
        if kind == "interval":
            return as_factor(series)
        series = tidy_labels(series.map(label, na_action="ignore"))
    codes, labels = coded or pd.factorize(series)
    labels = labels.astype("str")
    refuse_numbers_in_text(series, labels, _KEEP_LABELS)
    refuse_lookalikes(series, labels, _KEEP_LABELS)
    # So many labels can only identify rows, and sorting them would hold up the refusal.
    if len(labels) > 10 * limits.GROUPS:
        return pd.Categorical.from_codes(codes, labels, validate=False)
    order = labels.argsort()
    rank = np.append(order.argsort(), -1).astype(np.min_scalar_type(-len(labels) - 1))
    return pd.Categorical.from_codes(rank[codes], labels[order], validate=False)


def as_groups(series: pd.Series) -> pd.Categorical:
    """A column that only names groups, where codes such as 12 and 12b may stand side by side."""
    factor = as_factor(series)
    if pd.api.types.infer_dtype(series, skipna=True) == "string":
        refuse_lookalikes(series, factor.categories, _KEEP_LABELS)
    return factor


def _finite_numbers(series: pd.Series) -> Array:
    try:
        is_plain = isinstance(series.dtype, np.dtype) and series.dtype.kind != "O"
        values = series.to_numpy(float) if is_plain else series.to_numpy(float, na_value=np.nan)
    except OverflowError:
        raise BayesbinError(f"Column '{series.name}' has a number too large. Rescale it.") from None
    if np.isinf(values).any():
        row = series.index[np.isinf(values).argmax()]
        raise BayesbinError(
            f"Column '{series.name}' has an infinite value in row {row}. Correct it, or make it "
            "missing to drop the row."
        )
    return values


def take(columns: Columns, rows: Array | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def distinct(columns: Iterable[Column], length: int) -> tuple[Array, Array]:
    """`distinct_rows` for columns of either kind."""
    return distinct_rows([c.codes if is_factor(c) else c for c in columns], length)
