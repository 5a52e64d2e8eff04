"""A table as plain arrays and JSON, with nothing in it but the values of the chosen columns."""

from datetime import datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesbin._numerics.arrays import Array
from bayesbin.design import origin
from bayesbin.design.columns import as_factor, as_table, is_text, label, pick
from bayesbin.errors import BayesbinError

_SAME_DATA = "Pass the table that the model was fitted to, with its rows in the same order."


def to_json(value: Any) -> Any:
    """One label. A kind that JSON lacks is tagged, and an unforeseen one becomes its text."""
    match value:
        case None:
            return None
        case bool() | np.bool_():
            return bool(value)
        case Integral():
            return int(value)
        case Real():
            return float(value) if np.isfinite(float(value)) else {"float": str(value)}
        case Decimal():
            return {"decimal": str(value)}
        case datetime():
            return {"time": value.isoformat()}
        case pd.Interval():
            return {"interval": [to_json(value.left), to_json(value.right), value.closed]}
    return str(value)


def from_json(value: Any) -> Any:
    match value:
        case {"float": str(text)}:
            return float(text)
        case {"decimal": str(text)}:
            return Decimal(text)
        case {"time": str(text)}:
            return pd.Timestamp(text)
        case {"interval": [left, right, closed]}:
            return pd.Interval(from_json(left), from_json(right), closed)
        case None | bool() | int() | float() | str():
            return value
    raise ValueError(f"{value!r:.60} is not a label")


def pack(table: pd.DataFrame, spoken: set[str]) -> tuple[list[dict[str, Any]], xr.Dataset]:
    """A category that no row has is left out, unless it is `spoken` of in the model itself."""
    columns, arrays = [], {"row": _row_numbers(table.index)}
    for number, name in enumerate(table.columns):
        series, entry = pick(table, name), {"name": name} | _origin_of(table, name, spoken)
        if isinstance(series.dtype, pd.CategoricalDtype):
            seen = set(series.cat.codes.unique())
            kept = [j in seen or label(c) in spoken for j, c in enumerate(series.cat.categories)]
            factor = series.array.set_categories(series.cat.categories[np.array(kept, dtype=bool)])
            values, labels = factor.codes, factor.categories
            entry |= {"kind": "ordered" if factor.ordered else "categories"}
            entry["labels"] = [to_json(value) for value in labels]
        elif series.dtype.kind in "biuf":
            is_plain = isinstance(series.dtype, np.dtype)
            entry["kind"] = "numbers" if is_plain else "nullable"
            if not is_plain:
                arrays[f"missing{number}"] = series.isna().to_numpy(dtype=bool)
                series = series.fillna(False if series.dtype.kind == "b" else 0)
            values = series.to_numpy(dtype=float if series.dtype.kind == "f" else None)
        else:
            values, labels = pd.factorize(series)
            entry |= {"kind": "labels", "labels": [to_json(value) for value in labels]}
        columns.append(entry)
        arrays[f"column{number}"] = values
    packed = xr.Dataset({name: ("position", values) for name, values in arrays.items()})
    if skipped := table.attrs.get(origin.SKIPPED):
        packed["skipped"] = xr.DataArray(list(skipped.values()), {"reason": list(skipped)})
    return columns, packed


def _origin_of(table: pd.DataFrame, name: str, spoken: set[str]) -> dict[str, Any]:
    """What the table's `attrs` say of one column, as far as a model or its results use that."""
    entry: dict[str, Any] = {"format": 1} if table.attrs.get(origin.FORMAT_1) else {}
    if (description := origin.variable_label(table, name)) != name:
        entry["description"] = description
    if codes := table.attrs.get(origin.VALUE_LABELS, {}).get(name):
        known = spoken | {*map(str, table[name].dropna().unique())}
        entry["codes"] = {
            level: to_json(code) for level, code in codes.items() if level in known or code == 1
        }
    return entry


def _row_numbers(index: pd.Index) -> Array:
    """The index if it only numbers the rows, as after a filter, and otherwise 0, 1, 2 and so on."""
    is_plain = index.name is None and isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu"
    if is_plain and index.min() >= 0 and index.max() < 10_000 + 10 * len(index):
        return index.to_numpy(dtype=np.int64)
    return np.arange(len(index))


def unpack(columns: list[dict[str, Any]], arrays: xr.Dataset) -> pd.DataFrame:
    def column(number: int, entry: dict[str, Any]) -> Any:
        values, kind = arrays[f"column{number}"].values, entry["kind"]
        if kind == "numbers":
            return values
        if kind == "nullable":
            return pd.Series(pd.array(values)).mask(arrays[f"missing{number}"].values).array
        labels = pd.Index([from_json(value) for value in entry["labels"]])
        if kind == "labels":
            return labels.array.take(values, allow_fill=True)
        return pd.Categorical.from_codes(
            values, labels, {"categories": False, "ordered": True}[kind]
        )

    table = pd.DataFrame({entry["name"]: column(j, entry) for j, entry in enumerate(columns)})
    rows = arrays["row"].values
    if any(entry.get("format") == 1 for entry in columns):
        table.attrs[origin.FORMAT_1] = True
    for key, field in [(origin.VARIABLE_LABELS, "description"), (origin.VALUE_LABELS, "codes")]:
        if found := {entry["name"]: entry[field] for entry in columns if field in entry}:
            table.attrs[key] = found
    if "skipped" in arrays:
        table.attrs[origin.SKIPPED] = dict(
            zip(*(arrays[name].values.tolist() for name in ("reason", "skipped")), strict=True)
        )
    return table if np.array_equal(rows, table.index) else table.set_axis(rows)


def reunited(stored: pd.DataFrame, data: Any) -> pd.DataFrame:
    """The user's table, once its values prove to be the stored ones, which keep their coding."""
    table = as_table(data)
    if len(table) != len(stored):
        raise BayesbinError(
            f"The data have {len(table):,} rows, and the fitted data had {len(stored):,}, counting "
            f"any with missing values. {_SAME_DATA}"
        )
    for name, fitted in stored.items():
        given = pick(table, name, _SAME_DATA)
        if fitted.dtype.kind in "iuf" and is_text(given):  # codes that were once read as numbers
            given = (
                numbers
                if (numbers := pd.to_numeric(given, errors="coerce")).count() == given.count()
                else given
            )
        if not (same := _agree(fitted, given)).all():
            row = same.argmin()
            raise BayesbinError(
                f"The data are not the fitted ones: '{name}' is {given.iloc[row]} in row "
                f"{table.index[row]}, where it was {fitted.iloc[row]}. {_SAME_DATA}"
            )
        table[name] = fitted.set_axis(table.index)
    labels = table.attrs.get(origin.VARIABLE_LABELS, {}) | stored.attrs.get(
        origin.VARIABLE_LABELS, {}
    )
    table.attrs = stored.attrs | {origin.VARIABLE_LABELS: labels}
    return table


def _agree(*pair: pd.Series) -> Array:
    if all(series.dtype.kind in "biuf" for series in pair):
        first, second = (series.to_numpy(dtype=float, na_value=np.nan) for series in pair)
        # A trip through a CSV file can change a number's last digit.
        return np.isclose(first, second, rtol=1e-12, atol=0, equal_nan=True)
    first, second = (as_factor(series) for series in pair)
    recoded = np.append(first.categories.get_indexer(second.categories), -1)[second.codes]
    return (first.codes == recoded) & ((first.codes < 0) == (second.codes < 0))
