"""Read a user's file into a table, or say what in it is ambiguous and where."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.design.cells import DASHES, MISSING, NUMBER, Cells, whole_if_possible
from bayesbin.design.formula import parse_formula
from bayesbin.design.grid import Grid, open_grid
from bayesbin.design.labels import first_cell
from bayesbin.design.totals import totals_rows
from bayesbin.errors import BayesbinError, listing, require_option, unknown, whole_number

type _Columns = dict[str, Any]  # a Series where pandas found only numbers, and otherwise Cells


def read_data(
    path: str | os.PathLike[str],
    *,
    formula: str | None = None,
    columns: Iterable[str] = (),
    sheet: str | None = None,
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    na_values: Iterable[object] = (),
    keep_default_na: bool = True,
    categorical: Iterable[str] = (),
    totals: str = "refuse",
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a local CSV, TSV or Excel file. What is ambiguous is refused, never guessed.

    With `formula`, or further `columns`, the header is the row that holds those columns, and only
    they must be unambiguous. The other options answer a refusal: the workbook's `sheet`, the
    `header`'s row (from 1), the separator `sep`, the `decimal` mark, `na_values` beside or instead
    of the usual spellings, `categorical` columns whose labels are meant as they are, and whether
    to "drop" or "keep" rows that look like `totals`. `row_numbers=True` indexes the table by the
    file's own rows, which later messages then cite.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trial.csv")
    ...     _ = file.write_text("Our trial\\n\\ndied;dose\\nyes;2,5\\nno;1,25\\nNo;n/a\\nno;1\\n")
    ...     read_data(file).to_dict("list")
    {'died': ['yes', 'no', 'no', 'no'], 'dose': [2.5, 1.25, nan, 1.0]}
    """
    require_option("choice for totals", totals, ["refuse", "drop", "keep"])
    if decimal is not None:
        require_option("decimal mark", decimal, [".", ","])
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii()):
        raise BayesbinError(f"sep must be one character, such as ';' or a tab, not {sep!r}.")
    parsed = None if formula is None else parse_formula(formula, ("\0",))
    as_labels = _texts(categorical)
    needed = _texts(columns) + ([*parsed.outcome_columns, *parsed.predictors] if parsed else [])
    checks_all = not needed or "\0" in needed  # the stand-in for whatever a dot stands for
    needed = [name for name in needed if name != "\0"] + as_labels
    na_values = _texts(na_values)
    missing = na_values + (MISSING if keep_default_na else [])
    try:
        grid = open_grid(_local(path), needed, sheet, sep, decimal)
        if not any(map(any, grid.top)):
            raise BayesbinError("It is empty.")
        header = grid.find_header(needed) if header is None else header
        row = grid.top[whole_number("header", header, 1, len(grid.top)) - 1]
        names = _column_names(row, header, needed, checks_all)
        continental = decimal == "," or _may_have_decimal_commas(grid)
        as_text = [i for i, name in enumerate(names) if continental or name in as_labels]
        raw = grid.below(header, missing, as_text).set_axis(names, axis="columns")
        table = _without_blanks_and_notes(raw, row, missing, keep_default_na)
        table = _without_totals(table, totals, decimal)
        for name in parsed.outcome_columns if parsed else ():
            _refuse_doubtful_counts(table[name], raw[name], missing)
        groups = set(parsed.predictors) - set(parsed.variables) if parsed else set()
        checked = [name for name in (table if checks_all else needed) if name not in groups]
        result = _typed(table, checked, as_labels, decimal, grid.separator)
    except (pd.errors.ParserError, csv.Error) as error:
        raise BayesbinError(
            f"Cannot read '{path}'. Look for a quote that is never closed, or a row with too many "
            f"cells ({str(error).strip()})."
        ) from None
    except (OSError, ValueError) as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else str(error).strip()
        raise BayesbinError(f"Cannot read '{path}'. {reason}") from None
    # A code for missing is also missing when written as -99,0 or with spaces around it.
    if codes := pd.to_numeric(pd.Series(na_values), errors="coerce").dropna().tolist():
        for name, numbers in result.select_dtypes("number").items():
            result[name] = numbers.mask(numbers.isin(codes))
    unnamed = [name for name, cell in zip(names, row, strict=True) if not cell]
    result = result.drop(columns=[name for name in unnamed if result[name].isna().all()])
    return result if row_numbers else result.reset_index(drop=True)


def _texts(given: Any) -> list[str]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(item) for item in ([given] if is_one else given) if item is not None]


def _local(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BayesbinError(f"Give the path of a file, not a {type(path).__name__}.")
    if re.match(r"\w\w+://", str(path)):
        raise BayesbinError("Only local files are read. Download it first.")
    return Path(os.path.expanduser(path))


def _column_names(row: list[str], header: int, needed: list[str], checks_all: bool) -> list[str]:
    names = [cell or f"Unnamed: {position}" for position, cell in enumerate(row)]
    for name in needed:
        alike = [other for other in names if other.casefold() == name.casefold()]
        if name not in names and (len(set(alike)) != 1 or alike[0] in needed):
            advice = f"The header was taken from row {header}: header= (--header) names another."
            raise unknown("column", name, filter(None, row), advice)
        if name not in names:
            names = [name if other in alike else other for other in names]
    for name, count in Counter(names).items():
        places = [position for position, other in enumerate(names) if other == name]
        if count > 1 and (checks_all or name in needed):
            raise BayesbinError(
                f"The name '{name}' is a duplicate: in row {header} it heads columns "
                f"{' and '.join(str(place + 1) for place in places)}. Rename all but one."
            )
        for place in places if count > 1 else ():
            names[place] = f"{name} (column {place + 1})"
    return names


def _may_have_decimal_commas(grid: Grid) -> bool:
    """If so, pandas must not take "2.500" for two and a half."""
    cells = (cell for row in grid.top for cell in row if "," in cell)
    return grid.separator == ";" or any(re.fullmatch(NUMBER[","], cell) for cell in cells)


def _values(column: Any) -> pd.Series:
    return column.text if isinstance(column, Cells) else column


def _keep(table: _Columns, rows: Any) -> _Columns:
    if rows.all():
        return table
    if not rows.any():
        raise BayesbinError("It has a header, but no rows of data.")
    return {
        name: Cells(column.text[rows])
        if isinstance(column, Cells)
        else whole_if_possible(column[rows])
        for name, column in table.items()
    }


def _without_blanks_and_notes(
    raw: pd.DataFrame, header: list[str], missing: list[str], usual: bool
) -> _Columns:
    if raw.empty:
        raise BayesbinError("It has a header, but no rows of data.")
    table = {
        name: series if series.dtype.kind in "iufb" else Cells.of(series, missing, usual=usual)
        for name, series in raw.items()
    }
    filled = np.sum([_values(c).notna().to_numpy() for c in table.values()], axis=0, dtype=np.int32)
    titles, words, misplaced = np.zeros((3, len(raw)), dtype=np.int32)
    for title, cells in zip(header, table.values(), strict=True):
        if not isinstance(cells, Cells):
            continue
        if title in cells.labels:
            titles += cells.by_row(cells.labels == title)
        if (is_lone_word := ~cells.is_number & cells.is_lone).any():
            lone_word = cells.by_row(is_lone_word)
            words += lone_word
            if cells.by_row(cells.is_number).mean() > 0.5:
                misplaced += lone_word
    is_data = (filled > 0) & ((titles < filled) | (filled == 1))
    only_words = is_data & (words == filled) & (len(table) > 1)
    # Footnotes follow the last row of data. Anywhere else, words where numbers belong are a fault.
    at_foot = np.logical_and.accumulate((~is_data | (only_words & (filled == 1)))[::-1])[::-1]
    if (stray := only_words & (misplaced > 0) & ~at_foot).any():
        raise BayesbinError(
            f"Row {raw.index[stray][0]} holds words where the other rows hold numbers: "
            f"{listing(raw[stray].iloc[0].dropna(), 6)}. If it gives units or a heading, delete it."
        )
    return _keep(table, is_data & ~at_foot)


def _without_totals(table: _Columns, totals: str, decimal: str | None) -> _Columns:
    while totals != "keep":
        text = [column for column in table.values() if isinstance(column, Cells)]
        numbers = [c.to_numpy(float) for c in table.values() if not isinstance(c, Cells)]
        numbers += [c.numbers(decimal or c.mark_of_counts) for c in text if c.is_number.any()]
        index = _values(next(iter(table.values()))).index
        found = np.zeros(len(index), dtype=bool)
        found[totals_rows(numbers, text, len(index))] = True
        if not found.any():
            break
        if totals == "refuse":
            cells = [_values(column)[found].iloc[0] for column in table.values()]
            others = f" (the first of {found.sum()})" if found.sum() > 1 else ""
            raise BayesbinError(
                f"Row {index[found][0]} ({listing(filter(pd.notna, cells), 6)}) looks like a "
                f"totals row{others}, which would count people twice. Delete it, or pass "
                "totals='drop' (--totals drop). If it is real data, pass totals='keep'."
            )
        table = _keep(table, ~found)
    return table


def _refuse_doubtful_counts(outcome: Any, raw: pd.Series, missing: list[str]) -> None:
    if not isinstance(outcome, Cells):
        return
    if len(percentages := outcome.labels[outcome.labels.str.fullmatch(r"[\d.,]+\s?%")]):
        raise BayesbinError(
            f"Column '{raw.name}' has the percentage {first_cell(outcome.text, percentages)}. "
            "Give the number of events, and the number of trials in another column."
        )
    cells = raw.astype("str").str.strip()
    dashes = [dash for dash in DASHES if dash not in missing]
    if cells.isin(dashes).any() and (outcome.numbers(".") > 2).any():
        raise BayesbinError(
            f"Column '{raw.name}' has {first_cell(cells, dashes)}, which could mean zero or "
            "missing. Write 0, or name the dash in na_values= (--na-values)."
        )


def _typed(
    table: _Columns, checked: list[str], as_labels: list[str], decimal: str | None, separator: str
) -> pd.DataFrame:
    numeric = [c for c in table.values() if isinstance(c, Cells) and c.is_number.all()]
    evident = {mark for cells in numeric if len(cells.marks) == 1 for mark in cells.marks}
    if not evident and separator != ";":
        evident = {"."}
    likely = evident.pop() if len(evident) == 1 else None
    result = {}
    for name, column in table.items():
        result[name] = _values(column)
        if name in as_labels:
            result[name] = column.text.astype("category")
        elif isinstance(column, Cells):
            try:
                result[name] = column.read(decimal, likely)
            except BayesbinError as error:
                if name in checked:
                    unless = " With formula=, only a model's own columns are checked."
                    raise BayesbinError(f"{error}{unless * (checked == list(table))}") from None
    return pd.DataFrame(result, copy=False)
