"""Files whose columns have types already: Stata, SPSS, SAS and Parquet."""

import io
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.design import origin
from bayesbin.design.columns import as_factor, as_table, is_text, label, pick
from bayesbin.design.expressions import Role
from bayesbin.errors import BayesbinError
from bayesbin.io.cells import Cells
from bayesbin.io.files import damaged
from bayesbin.io.totals import says_total
from bayesbin.io.wanted import Wanted

_SPSS, _TRANSPORT = ("SPSS file", "read_sav"), ("SAS transport file", "read_xport")
_READERS = {
    ".dta": ("Stata file", "read_dta"),
    ".sav": _SPSS,
    ".zsav": _SPSS,
    ".por": ("SPSS portable file", "read_por"),
    ".sas7bdat": ("SAS file", "read_sas7bdat"),
    ".xpt": _TRANSPORT,
    ".xport": _TRANSPORT,
}
SUFFIXES = {*_READERS, ".parquet", ".pq"}
_CARD = 80  # a transport file is made of records of this length

type ValueLabels = dict[Any, str]


def read_typed(content: bytes, suffix: str, encoding: str | None, wanted: Wanted) -> pd.DataFrame:
    """The table, by row number, with declared missing values missing and labels for codes."""
    if suffix in _READERS:
        table, descriptions, value_labels = _statistical(content, suffix, encoding)
    else:
        table, descriptions, value_labels = _parquet(content), {}, {}
    own = list(table.columns)
    table.columns = wanted.column_names(own, "")
    table.index = pd.RangeIndex(1, len(table) + 1)
    attrs: dict[str, dict] = {origin.VARIABLE_LABELS: {}, origin.VALUE_LABELS: {}}
    for stored, name in zip(own, table.columns, strict=True):
        if descriptions.get(stored):
            attrs[origin.VARIABLE_LABELS][name] = descriptions[stored]
        labels, missing = value_labels.get(stored, {}), wanted.missing(name)
        column = pick(table, name) if missing or labels or suffix in _READERS else table[name]
        if missing and column.dtype.kind in "iuf":
            column = wanted.without_codes(name, column)
        if missing:
            column = column.mask(
                column.isin([*missing, *(c for c in labels if labels[c] in missing)])
            )
        roles = wanted.roles(name) - {Role.PRESENCE}
        is_computed = roles == {Role.NUMBER} and name not in wanted.outcomes
        wants_codes = roles & {Role.TERM, Role.AS_IT_IS} == {Role.AS_IT_IS}
        # A labelled code for missing must still be asked about.
        is_scale = is_computed and labels.keys() >= set(column.dropna().unique())
        if labels and not (wants_codes or is_scale):
            column, codes = _labelled(column, labels, wanted.as_levels(name))
            attrs[origin.VALUE_LABELS] |= {name: codes} if codes else {}
        if name in wanted.categorical and not isinstance(column.dtype, pd.CategoricalDtype):
            column = pd.Series(as_factor(column), column.index)
        table[name] = column
    table.attrs = {key: found for key, found in attrs.items() if found}
    return table


def as_cells(table: pd.DataFrame) -> dict[str, Cells]:
    """The columns as a text file's would be, if any row says that it is a total."""
    labels = {
        name: column.astype("str")
        for name, column in table.items()
        if is_text(column) or isinstance(column.dtype, pd.CategoricalDtype)
    }
    if not any(says_total(word) for text in labels.values() for word in text.dropna().unique()):
        return {}
    texts = {n: labels.get(n, c) for n, c in table.items() if n in labels or c.dtype.kind in "iuf"}
    return {
        name: Cells.of(text.astype("str").fillna(""), [], usual=False)
        for name, text in texts.items()
    }


def _statistical(
    content: bytes, suffix: str, encoding: str | None
) -> tuple[pd.DataFrame, dict[str, str], dict[str, ValueLabels]]:
    import pyreadstat

    kind, reader = _READERS[suffix]
    options = {"encoding": encoding} if encoding else {}
    try:
        table, about = getattr(pyreadstat, reader)(io.BytesIO(content), **options)
    except Exception as error:  # its C parser fails in every way on a damaged file
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            raise BayesbinError(
                "Its text is not in the encoding that was assumed, or it is damaged. Name the "
                "encoding with encoding= (--encoding), such as 'cp1252'."
            ) from None
        raise damaged(kind) from None
    is_cut = reader == "read_xport" and len(content) % _CARD
    if is_cut or not table.shape[1] or (about.number_rows or 0) > len(table):
        raise damaged(kind)
    for name, stored in about.readstat_variable_types.items():
        if table[name].dtype.kind == "f" and stored == "float":
            table[name] = table[name].astype("float32")  # for `pick` to make 5.7 of 5.6999998
    return as_table(table), about.column_names_to_labels, about.variable_value_labels


def _parquet(content: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        arrow = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError, ValueError):
        raise damaged("Parquet file") from None
    table = as_table(arrow)
    table.attrs = {}
    return table.reset_index(drop=not any(table.index.names))


def _labelled(
    column: pd.Series, labels: ValueLabels, as_levels: bool
) -> tuple[pd.Series, dict[str, Any]]:
    """Labels in place of codes, as levels in the codes' order, and each label's code."""
    seen = sorted(column.dropna().unique())
    bare = [code for code in seen if code not in labels]
    has_levels = as_levels or 2 * len(bare) < len(seen) or column.dtype.kind not in "iuf"
    if len(bare) == len(seen) or not (has_levels or _holds_codes(bare, seen)):
        return column, {}
    repeats = Counter(labels[code].strip() for code in seen if code in labels)
    words = {code: text.strip() or label(code) for code, text in labels.items()}
    words |= {
        code: f"{words[code]} ({label(code)})" for code in seen if repeats[words.get(code, "")] > 1
    }
    words |= {code: label(code) for code in bare}
    if not has_levels:  # a measurement with a labelled code, which a model then asks about
        return column.map(words).astype("str"), {}
    levels = pd.CategoricalDtype([words[code] for code in seen], ordered=True)
    codes = {word: code if isinstance(code, str) else float(code) for code, word in words.items()}
    return column.map(words).astype(levels), codes


def _holds_codes(bare: list[float], seen: list[float]) -> bool:
    """Whether a labelled value stands apart, as 9 for "refused" does from 1 to 5."""
    step = max(np.diff(bare), default=1)
    return any(code and not bare[0] - step <= code <= bare[-1] + step for code in seen)
