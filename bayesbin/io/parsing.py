"""The rows of separated text, parsed by Arrow, and refused if their cells do not line up."""

from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from bayesbin.errors import BayesbinError, listing
from bayesbin.io.body import STARTS_A_NOTE
from bayesbin.io.grid import Grid


def text_rows(grid: Grid, last: int, header: list[str]) -> tuple[pd.DataFrame, list[int]]:
    """The rows below row `last` as text, by their numbers, and those that are a cell alone."""
    first = next((row for row in grid.top[last:] if any(row[1:])), header)
    unnamed = int(grid.has_row_names and len(first) == len(header) + 1)
    width = len(header) + unnamed
    table, uneven = _parsed(grid, last, max(width, len(first)))
    if grid.has_quotes:
        _refuse_open_quotes(table, uneven, grid.separator)
        table = table.iloc[: -2 if grid.content[-1:] == b"\n" else -1]  # the rows that were added
    for place in table.columns[width:]:
        for number in table.index[table[place].str.strip() != ""][:1]:
            uneven[number] = list(table.loc[number])
    named = max((place + 1 for place, name in enumerate(header) if name), default=0) + unnamed
    for number in [n for n, row in uneven.items() if row and STARTS_A_NOTE.match(row[0])]:
        # Below a blank row, as in "Source: our survey, 1992", a separator is only punctuation.
        if not table.loc[number - 1 :].to_numpy().any():
            uneven[number] = [f"{grid.separator} ".join(uneven[number])]
    for number, row in sorted(uneven.items()):
        if any(row[width:]) or (len(row) < named and any(row[1:])):
            from_r = " If its first cell is a row name from R's write.table, use row.names=FALSE."
            raise BayesbinError(
                f"Row {number} has {len(row)} cells ({listing(row, 6)}), but {len(header)} columns "
                "are named. Give every row a cell for each, and put quotes around a cell that "
                f"holds {grid.separator!r}.{from_r * (number == last + 1 and len(row) > width)}"
            )
    if uneven:
        padded = [(row + [""] * width)[:width] for row in uneven.values()]
        table = pd.concat([table, pd.DataFrame(padded, list(uneven), dtype="str")]).sort_index()
    return table.iloc[:, unnamed:width], [number for number, row in uneven.items() if len(row) == 1]


def _parsed(grid: Grid, last: int, width: int) -> tuple[pd.DataFrame, dict[int, list[str]]]:
    """The rows of `width` cells, and apart from them the others."""
    names, uneven = list(map(str, range(width))), {}

    def set_aside(row: Any) -> str:
        uneven[row.number] = next(grid.rows_of(row.text), [])
        return "skip"

    table = csv.read_csv(
        # The added row is blank, unless a quote is still open.
        pa.BufferReader(grid.content[:] + b"\n\n" if grid.has_quotes else grid.content),
        # With threads, a row that was set aside would have no number.
        csv.ReadOptions(column_names=names, skip_rows_after_names=last, use_threads=False),
        csv.ParseOptions(
            delimiter=grid.separator,
            newlines_in_values=grid.has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    ).to_pandas()
    rows = pd.RangeIndex(last + 1, last + 1 + len(table) + len(uneven))
    table.index, table.columns = rows.drop(list(uneven)) if uneven else rows, range(width)
    return table, uneven


def _refuse_open_quotes(table: pd.DataFrame, uneven: dict[int, list[str]], separator: str) -> None:
    """A cell may hold line breaks, but not lines that are evidently rows of the table."""
    end, gaps = max([*table.index[-1:], *uneven], default=0), table.shape[1] - 1
    if end in uneven or table.iloc[-1:].to_numpy().any():
        raise BayesbinError(f"Row {end} has a quote that is never closed. Close or delete it.")
    firsts = pd.Series({number: row[0] for number, row in uneven.items() if row}, dtype="str")
    for place, cells in [*table.items(), (0, firsts)]:
        for number, cell in cells[cells.str.contains("\n", regex=False)].items():
            own, *later = (line.count(separator) for line in cell.split("\n"))
            if gaps and own == gaps - place and {gaps, place} & {*later}:
                raise BayesbinError(f"A quote in row {number} runs on into later rows. Close it.")
