"""The user's columns as the two kinds that a formula works on: numbers and factors."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array, distinct_rows
from bayesbin.design.labels import (
    ANSWERS,
    level_order,
    refuse_lookalikes,
    refuse_numbers_in_text,
    tidy_labels,
    trimmed,
)
from bayesbin.errors import BayesbinError, listing, unknown

type Column = Any  # float64 values, or a pandas Categorical whose levels are text
type Columns = dict[str, Column]
type Coded = tuple[Array, pd.Index]  # as from pd.factorize
type Coder = Callable[[str], tuple[pd.Series, Coded | None]]

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
_KEEP_LABELS = "To keep the labels as they are, make the column a pandas Categorical."
_AS_LEVELS = (
    "If these are labels, write factor() around the column's name, or make it a Categorical."
)
_LONG = 10**15  # from here on, a number has more digits than a float's label shows
_TEXT = {"string", "mixed", "mixed-integer", "interval"}


def as_table(data: object, role: str = "data") -> pd.DataFrame:
    """A pandas table that later changes to the user's own cannot reach.

    No column is looked into until `pick` asks for it, so an unused one may hold anything.
    """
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
    table = data.copy()
    if table.columns.dtype != "str":
        table.columns = [str(name) for name in data.columns]
    return table


def coded_table(data: object, role: str = "data") -> tuple[pd.DataFrame, Coder]:
    """`as_table`, and a `pick` that also gives text's codes, which are costly to work out twice."""
    table = as_table(data, role)
    return table, partial(pick_coded, table)


def pick(table: pd.DataFrame, name: object, advice: str = "") -> pd.Series:
    """A column in a plain type, with tidy labels."""
    return pick_coded(table, name, advice)[0]


def pick_coded(
    table: pd.DataFrame, name: object, advice: str = ""
) -> tuple[pd.Series, Coded | None]:
    if not isinstance(name, str):
        raise BayesbinError(f"Expected a column's name, not {type(name).__name__}.")
    if name not in table.columns:
        advice = table.attrs.get("absent_column_advice", advice)  # a loaded fit's table has it
        if name in ("T", "F"):
            advice = "For R's T and F, write TRUE and FALSE here."
        raise unknown("column", name, table.columns, advice)
    series = table[name]
    if series.ndim > 1:
        raise BayesbinError(f"Several columns are named '{name}'. Rename all but one.")
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(series.dtype, pd.ArrowDtype):
        series = _decoded(series)
    if series.dtype.kind == "f" and series.dtype.itemsize < 8:
        return pd.Series(_as_typed(series), series.index, name=name), None
    if not is_text(series):
        return series, None
    coded = pd.factorize(series)
    tidy = tidy_labels(series, coded)
    return tidy, coded if tidy is series else None


def is_text(series: pd.Series) -> bool:
    return series.dtype.kind in "OU" and pd.api.types.infer_dtype(series, skipna=True) == "string"


def _decoded(series: pd.Series) -> pd.Series:
    """Arrow's packed layouts, on which pandas cannot compute, as plain columns."""
    import pyarrow as pa

    kind = series.dtype.pyarrow_dtype
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return series
    plain = _from_arrow({series.name: series.array.__arrow_array__()})[series.name]
    return plain.set_axis(series.index)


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

    def left_as_it_is(kind: pa.DataType) -> pd.ArrowDtype | None:
        is_packed = pa.types.is_nested(kind) and not pa.types.is_run_end_encoded(kind)
        return pd.ArrowDtype(kind) if is_packed else None

    table = arrow.to_pandas(types_mapper=left_as_it_is)
    for name, column in zip(arrow.column_names, arrow.columns, strict=True):
        # pandas would make floats of these, which cannot hold a long identifier.
        if column.null_count and column.type in (pa.int64(), pa.uint64()) and name in table:
            nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
            if has_long_numbers(exact := column.to_pandas(types_mapper=nullable.get)):
                table[name] = exact.array
    if arrow.schema.pandas_metadata is None:
        # An unordered dictionary lists its labels as it met them, which chooses no reference.
        for position, dtype in enumerate(table.dtypes):
            if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered:
                column = table.iloc[:, position]
                table.isetitem(position, column.cat.set_categories(_sorted(dtype.categories)))
    return table


def _sorted(labels: pd.Index) -> pd.Index:
    return labels[level_order(labels)] if labels.dtype == "str" else labels.sort_values()


def label(value: object) -> str:
    """A level's name, the same for 2 and 2.0."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return str(int(value)) if isinstance(value, Integral) else f"{float(value) + 0.0:.15g}"


def _is_long(value: Any) -> bool:
    size: Any = abs(value) if isinstance(value, Real) else 0
    return bool(_LONG <= size < 1e300)


def has_long_numbers(series: pd.Series) -> bool:
    if series.dtype.kind in "iuf":
        return bool(((series >= _LONG) | (series <= -_LONG)).any())
    if series.dtype != object and not isinstance(series.dtype, pd.CategoricalDtype):
        return False
    values = series if series.dtype == object else series.cat.categories
    return not is_text(series) and any(_is_long(v) for v in values)


def identifiers(series: pd.Series, *, rounded: bool = False) -> pd.Series:
    """Long numbers as levels, with every digit or, as in format 1, `rounded` to fifteen."""

    def named(value: Any) -> Any:
        if not _is_long(value):
            return label(value)
        if rounded:
            return label(float(value))
        if not isinstance(value, Integral) and abs(float(value)) >= 2**53:
            raise BayesbinError(
                f"Column '{series.name}' holds identifiers as floats, such as {value:.0f}, which "
                "have lost their last digits. Read it again as text."
            )
        return str(int(value))  # type: ignore[call-overload]

    coded = pd.Categorical(series)
    merged, names = pd.factorize(np.array([named(v) for v in coded.categories], dtype=object))
    levels = pd.Categorical.from_codes(np.append(merged, -1)[coded.codes], names)
    return pd.Series(levels, series.index, name=series.name)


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
        is_declared = isinstance(getattr(values, "dtype", None), pd.CategoricalDtype)
        coded = coded if is_declared else coded.reorder_categories(_sorted(coded.categories))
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


def convert(series: pd.Series, coded: Coded | None = None, *, as_levels: bool = False) -> Column:
    """Numbers and booleans become float64. Text and categories become a factor.

    `as_levels` says that the formula asks for a factor, so that dates and codes are labels too.
    """
    if isinstance(series.dtype, pd.CategoricalDtype):
        return as_factor(series)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in _NUMERIC:
        return _finite_numbers(series)
    if kind in _DATES and as_levels:
        return as_factor(series)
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
    if not as_levels:
        refuse_numbers_in_text(series, labels, _AS_LEVELS)
    refuse_lookalikes(series, labels, _KEEP_LABELS)
    # So many labels can only identify rows, and sorting them would hold up the refusal.
    if len(labels) > 10 * limits.GROUPS:
        return pd.Categorical.from_codes(codes, labels, validate=False)
    order = level_order(labels)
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
    return distinct_rows(list(map(_sortable, columns)), length)


def _sortable(column: Column) -> Array:
    if is_factor(column):
        return column.codes
    # A value that the formula can do without, as in ifelse(), stays missing in the rows used.
    is_gap = np.isnan(column)
    return np.where(is_gap, np.finfo(float).max, column) if is_gap.any() else column
