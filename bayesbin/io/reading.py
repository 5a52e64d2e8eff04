"""Read a user's file into a table, or say what in it is ambiguous and where."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design import origin
from bayesbin.errors import BayesbinError, listing, require_option, whole_number
from bayesbin.io import typed_files, workbook
from bayesbin.io.body import refuse_second_header, rows_of_data
from bayesbin.io.cells import MISSING, Cells
from bayesbin.io.column_types import typed_table
from bayesbin.io.files import as_utf8, content_of
from bayesbin.io.grid import Grid
from bayesbin.io.parsing import text_rows
from bayesbin.io.totals import totals_rows
from bayesbin.io.wanted import Wanted, texts


def read_data(
    path: str | os.PathLike[str],
    *,
    formula: str | None = None,
    columns: Iterable[str] = (),
    sheet: str | None = None,
    header: int | Sequence[int] | None = None,
    names: Sequence[str] | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    na_values: Iterable[object] | Mapping[str, object] = (),
    keep_default_na: bool = True,
    categorical: Iterable[str] = (),
    totals: str = "refuse",
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a table from a local file. What is ambiguous is refused, never guessed.

    Parameters
    ----------
    path : str or path
        Separated text, or an Excel, Stata, SPSS, SAS or Parquet file, compressed or not.
    formula : str, optional
        The header is the row that holds its columns, and only they must be unambiguous.
    columns : list of str
        Other columns that you will use, such as trials, weights and subgroups.
    sheet : str, optional
        The workbook's sheet.
    header : int or list of int, optional
        The header's row, from 1. Of several rows, the first holds the names.
    names : list of str, optional
        The columns' names, for a file with no header. With `header`, they replace the file's.
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or Windows-1252, as in "cp1251".
    sep, decimal : str, optional
        The separator and the decimal mark.
    na_values : list or dict
        What else means missing: in every column, or by column, as in ``{"age": [999]}``.
    keep_default_na : bool
        Whether the usual spellings, such as "NA", mean missing.
    categorical : list of str
        Columns whose labels are meant exactly as they are written.
    totals : {"refuse", "drop", "keep"}
        What to do with rows that say that they are totals, and add up.
    row_numbers : bool
        Whether to index the table by the file's own rows, which later messages then cite.

    Returns
    -------
    pandas.DataFrame
        Its `attrs` hold the count of rows that were skipped, and any variable labels.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trial.csv")
    ...     _ = file.write_text("Our trial\\n\\ndied;dose\\nyes;2,5\\nno;1,25\\nNo;n/a\\nno;1\\n")
    ...     read_data(file).to_dict("list")
    {'died': ['yes', 'no', 'no', 'no'], 'dose': [2.5, 1.25, nan, 1.0]}
    """
    require_option("choice for totals", totals, ["refuse", "drop", "keep"])
    require_option("decimal mark", decimal or ".", [".", ","])
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii()):
        raise BayesbinError(f"sep must be one character, such as ';' or a tab, not {sep!r}.")
    try:
        "".encode(encoding or "ascii")
    except (LookupError, TypeError):
        raise BayesbinError(f"Unknown encoding {encoding!r}. Name one such as 'cp1251'.") from None
    wanted = Wanted(formula, columns, categorical, na_values)
    try:
        content, suffix = content_of(path)
        if sheet is not None and suffix not in workbook.SUFFIXES:
            raise BayesbinError("It is not a workbook, so it has no sheets. Drop sheet= (--sheet).")
        if suffix in typed_files.SUFFIXES:
            if (header, names, sep, decimal) != (None,) * 4:
                raise BayesbinError(
                    "Its columns are named and typed. Drop header=, names=, sep= and decimal=."
                )
            table = typed_files.read_typed(content[:], suffix, encoding, wanted)
            if cells := typed_files.as_cells(table):
                is_total = _totals(cells, wanted, totals)
                table = _counted(table[~is_total], {"totals": is_total.sum()})
        else:
            grid = (
                workbook.Worksheet(content[:], suffix, sheet, wanted.names, decimal or ".")
                if suffix in workbook.SUFFIXES
                else Grid(as_utf8(content, encoding), sep)
            )
            last, header_cells = _header(grid, wanted, header, names)
            table = _table(grid, wanted, last, header_cells, decimal, keep_default_na, totals)
    except (OSError, ValueError, csv.Error) as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else str(error).strip()
        reason = "".join(letter if letter.isprintable() else " " for letter in reason)
        if isinstance(error, UnicodeError) or "invalid utf8" in reason.lower():
            reason = (
                f"It does not read as text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name "
                "its encoding with encoding= (--encoding), such as 'cp1251', 'gbk' or 'cp1252', or "
                "save it as CSV UTF-8."
            )
        raise BayesbinError(f"Cannot read '{path}'. {reason}") from None
    return table if row_numbers else table.reset_index(drop=True)


def _header(grid: Grid, wanted: Wanted, header: Any, names: Any) -> tuple[int, list[str]]:
    """The header's last row, or 0 if there is none, and its cells."""
    if not any(map(any, grid.top)):
        raise BayesbinError("It is empty.")
    if header is None:
        rows = [grid.find_header(wanted.names)] if names is None else []
    else:
        listed = header if isinstance(header, Sequence) and header else [header]
        rows = [whole_number("header", row, 1, len(grid.top)) for row in listed]
    return max(rows, default=0), grid.top[rows[0] - 1] if names is None else texts(names) or [""]


def _table(
    grid: Grid,
    wanted: Wanted,
    last: int,
    header: list[str],
    decimal: str | None,
    usual: bool,
    totals: str,
) -> pd.DataFrame:
    advice = "header= (--header) names the header's row, and names= (--names) stands in for one."
    names = wanted.column_names(
        header, advice + " sep= (--sep) names the separator." * (len(header) == 1)
    )
    used = {place: name for place, name in enumerate(names) if name in wanted}
    unmarked = grid.checked_numbers(last, used) if isinstance(grid, workbook.Worksheet) else set()
    raw, lone = text_rows(grid, last, header)
    raw, skipped = rows_of_data(raw.set_axis(names, axis="columns"), header, lone)
    missing = {name: wanted.missing(name) + MISSING * usual for name in raw}
    refuse_second_header(raw, last, list({*chain(*missing.values())}))

    def cells_of(raw: pd.DataFrame) -> dict[str, Cells]:
        return {
            name: Cells.of(raw[name], missing[name], usual and name not in wanted.categorical)
            for name in raw
        }

    cells = cells_of(raw)
    if (is_total := _totals(cells, wanted, totals)).any():
        cells = cells_of(raw := raw[~is_total])
    table = typed_table(cells, raw, wanted, decimal, grid.separator, unmarked)
    return _counted(table, {"above the table": last - 1, **skipped, "totals": is_total.sum()})


def _counted(table: pd.DataFrame, skipped: dict[str, Any]) -> pd.DataFrame:
    if found := {kind: int(count) for kind, count in skipped.items() if count > 0}:
        table.attrs[origin.SKIPPED] = found
    return table


def _totals(cells: dict[str, Cells], wanted: Wanted, totals: str) -> Array:
    """The rows to drop as totals."""
    found = totals_rows(cells, wanted.outcomes, wanted.outcomes + wanted.others)
    if found.any() and totals == "refuse":
        row = pd.DataFrame({name: column.text[found][:1] for name, column in cells.items()}).iloc[0]
        others = f" (the first of {found.sum()})" if found.sum() > 1 else ""
        raise BayesbinError(
            f"Row {row.name} ({listing(row.dropna(), 6)}) is a totals row{others}: it says so, and "
            "its counts are the sums of other rows'. It would count people twice. Pass "
            "totals='drop' (--totals drop) or, if it is real data, totals='keep'."
        )
    return found & (totals == "drop")
