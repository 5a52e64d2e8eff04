"""Tables as text that other programs open safely."""

import re
from numbers import Number
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbin.errors import BayesbinError
from bayesbin.io.atomic import as_path, protect_other_kinds, write_whole
from bayesbin.io.rounding import formatted, is_figure
from bayesbin.io.typesetting import depth

_STARTS_A_FORMULA = ("=", "+", "-", "@")
# An underscore within a word is no emphasis, and column names read better without a backslash.
_MARKUP = re.compile(r"[\\`*\[\]|~^$@]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def to_csv(table: pd.DataFrame, path: str | Path | None = None) -> str | None:
    """Export a table as CSV, not rounded.

    A label that a spreadsheet would run as a formula gets a leading quote. An index other than 0,
    1, 2 and so on, such as the terms of `fit.summary()`, becomes the first column.

    Parameters
    ----------
    table : pandas.DataFrame or pandas.Series
        Any table, such as `fit.summary()`.
    path : str or pathlib.Path, optional
        The file to write, in UTF-8.

    Returns
    -------
    str or None
        The text, or None if it was written to `path`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> import pandas as pd
    >>> print(bb.report.to_csv(pd.DataFrame({"arm": ["=1+1"], "RD": [-0.123456]})), end="")
    arm,RD
    '=1+1,-0.123456
    """
    cells = _flat(table).astype(object).map(_inert).rename(columns=_inert)
    return delivered(cells.to_csv(index=False, lineterminator="\n"), path, "table.csv")


def to_markdown(table: pd.DataFrame, path: str | Path | None = None) -> str | None:
    """Export a table as Markdown, rounded as results print.

    Labels are escaped, so that they stay text.

    Parameters
    ----------
    table : pandas.DataFrame or pandas.Series
        Any table, such as `fit.summary()`.
    path : str or pathlib.Path, optional
        The file to write, in UTF-8.

    Returns
    -------
    str or None
        The text, or None if it was written to `path`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> import pandas as pd
    >>> print(bb.report.to_markdown(pd.DataFrame({"arm": ["a|b"], "RD": [-0.123456]})), end="")
    | arm | RD |
    | --- | ---: |
    | a\\|b | -0.123 |
    """
    return delivered(markdown_table(table), path, "table.md")


def markdown_table(table: pd.DataFrame) -> str:
    table = _flat(table)
    rule = ["---:" if is_figure(kind) else "---" for kind in table.dtypes]
    body = [map(markdown_text, row) for row in formatted(table).fillna("").to_numpy()]
    rows = [map(markdown_text, table.columns), rule, *body]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def markdown_text(text: object) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split())).translate(_ENTITIES)
    return "&emsp;" * depth(text) + escaped


def delivered(text: str, path: str | Path | None, example: str) -> str | None:
    """The text itself, or nothing once it is written to `path`."""
    if path is None:
        return text
    protect_other_kinds(path := as_path(path, example), (Path(example).suffix, ".txt"))
    write_whole(path, text.encode(errors="replace"))
    return None


def _flat(table: Any) -> pd.DataFrame:
    """With one row of column names, and any labels of the index as columns."""
    if isinstance(table, pd.Series):
        table = table.to_frame()
    if not isinstance(table, pd.DataFrame):
        raise BayesbinError(
            f"Expected a table such as fit.summary(), from pandas, not {type(table).__name__}. "
            "A result has its own .to_csv() and .to_markdown()."
        )
    if table.columns.nlevels > 1:
        table = table.set_axis([" ".join(map(str, name)) for name in table.columns], axis=1)
    counts_rows = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    return table.reset_index(drop=counts_rows, allow_duplicates=True)


def _inert(cell: object) -> object:
    text = "" if isinstance(cell, Number) else str(cell)
    is_risky = text.startswith(("\t", "\r")) or text.lstrip().startswith(_STARTS_A_FORMULA)
    # Python 3.12 leaves a carriage return unquoted, where it would start a row of its own.
    return ("'" * is_risky + text).replace("\r", "\n") if is_risky or "\r" in text else cell
