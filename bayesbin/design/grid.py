"""A file as rows of cells, and which of those rows is the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbin.design import workbook
from bayesbin.design.cells import MISSING, NUMBER
from bayesbin.design.labels import trimmed
from bayesbin.errors import BayesbinError, listing

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOP_ROWS = 100
_TOP_CHARACTERS = 1_000_000
_is_number = re.compile("|".join(NUMBER.values())).fullmatch


@dataclass
class Grid:
    """Separated text. Rows are numbered from 1, as a spreadsheet shows them."""

    text: str
    separator: str
    uncalculated: Sequence[str] = ()  # a workbook's cells that hold a formula and no value

    def _rows(self, text: str) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    @cached_property
    def top(self) -> list[list[str]]:
        rows = islice(self._rows(self.text[:_TOP_CHARACTERS]), _TOP_ROWS)
        return [list(map(trimmed, row)) for row in rows]

    def holds(self, names: list[str]) -> int:
        """The most of these names that any one row near the top holds."""
        return max((_matches(row, names) for row in self.top), default=0)

    def find_header(self, names: list[str]) -> int:
        """The row with most of `names`, or failing that the first that reads most like names."""
        distinct = dict.fromkeys(map(tuple, self.top))
        seen = Counter(cell for row in distinct for cell in enumerate(row))

        def likeness(number: int) -> tuple[int, int, bool, bool]:
            row = self.top[number - 1]
            words = [(i, c) for i, c in enumerate(row) if c and not (c in MISSING or _is_number(c))]
            # R and pandas leave the name of their row labels blank.
            width = len(words) + (len(words) > 1 and not row[0])
            leads_on = any(map(any, self.top[number : number + 1]))
            return _matches(row, names), width, all(seen[word] == 1 for word in words), leads_on

        header = max(range(1, len(self.top) + 1), key=likeness)
        if not any(likeness(header)[:2]):
            raise BayesbinError("It has no header. Add a first row that names the columns.")
        return header

    def refuse_uncalculated(self, header: int, columns: set[int]) -> None:
        for cell in self.uncalculated:
            row, column = workbook.place_of(cell)
            if row >= header and column in columns:
                raise BayesbinError(
                    f"Cell {cell}, under '{self.top[header - 1][column]}', holds a formula whose "
                    "value was never stored, as when a script writes a workbook. Open the workbook "
                    "in Excel or LibreOffice, recalculate it and save it."
                )

    def below(self, header: int, missing: list[str], as_text: list[int]) -> pd.DataFrame:
        """The rows below the header, indexed by row number. Columns are numbered from 0."""
        width = len(self.top[header - 1])
        data = self.text.encode()
        rows = _count("\n", data) + (not data.endswith(b"\n"))
        # pandas pads short rows and cuts long ones, so any unevenness is looked into first.
        is_even = _count(self.separator, data) == rows * (width - 1)
        if not is_even or any(len(row) != width for row in self.top):
            width = self._widest_row(header, width)
        table = pd.read_csv(
            io.BytesIO(data),
            sep=self.separator,
            skiprows=header,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(as_text, "str"),
            keep_default_na=False,
            na_values=["", *missing],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
        table.index += header + 1
        if is_even and width > 1 and header + len(table) < rows:
            # Every line has all its cells, so a quote that spans lines has swallowed rows.
            spans = table.astype("str").apply(lambda cells: cells.str.contains("\n")).any(axis=1)
            if spans.any():
                raise BayesbinError(
                    f"A quote in row {spans.idxmax()} runs on into later rows. Close or delete it."
                )
        return table.iloc[:, : len(self.top[header - 1])]

    def _widest_row(self, header: int, width: int) -> int:
        named = max((i + 1 for i, name in enumerate(self.top[header - 1]) if name), default=0)
        widest = width
        for number, row in enumerate(islice(self._rows(self.text), header, None), header + 1):
            if len(row) == width:
                continue
            widest = max(widest, len(row))
            if any(map(trimmed, row[width:])) or (len(row) < named and any(map(trimmed, row[1:]))):
                row_names = (
                    " If its first cell is a row name from R's write.table, write the file with "
                    "row.names=FALSE."
                )
                raise BayesbinError(
                    f"Row {number} has {len(row)} cells ({listing(row, 6)}), but the header in row "
                    f"{header} has {width}. Give every row a cell for each column, and put quotes "
                    f"around a cell that holds {self.separator!r}."
                    + row_names
                    * (number == header + 1 and len(row) == width + 1)
                )
        return widest


def _count(character: str, data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _matches(row: list[str], names: list[str]) -> int:
    return len({cell.casefold() for cell in row} & {name.casefold() for name in names})


def open_grid(
    path: Path, names: list[str], sheet: str | None, sep: str | None, decimal: str | None
) -> Grid:
    if path.suffix.lower() in workbook.SUFFIXES:
        return _worksheet(path, names, sheet, decimal or ".")
    if sheet is not None:
        raise BayesbinError("It is not a workbook, so it has no sheets. Drop sheet= (--sheet).")
    import charset_normalizer

    # A table is not prose, so the library is told not to judge encodings by how the text reads.
    decoded = charset_normalizer.from_path(
        path, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=1000
    ).best()
    if decoded is None:
        raise BayesbinError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    text = str(decoded).replace("\0", "")  # padding, from fixed-width exports
    return _without_row_names(Grid(text, sep or _separator(text)))


def _separator(text: str) -> str:
    import clevercsv

    # R's write.table puts spaces between cells, which only its quoted names tell from prose.
    if quoted_names := re.match(r'"[^"\n]*"(?:([ ,;\t|])"[^"\n]*")+\r?\n', text):
        return quoted_names[1]
    sample = "\n".join(text[:50_000].splitlines()[:_TOP_ROWS])
    dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
    return (dialect and dialect.delimiter) or ","


def _without_row_names(grid: Grid) -> Grid:
    """R's write.table starts each row with its number in quotes, which the header does not name."""
    row_name = rf'\n"\d+"{re.escape(grid.separator)}'
    if re.match(rf'".*{row_name}', grid.text) and len(grid.top) > 1:
        header, first = grid.top[:2]
        if len(first) == len(header) + 1 and first[-1]:
            return Grid(re.sub(row_name, "\n", grid.text), grid.separator)
    return grid


def _worksheet(path: Path, names: list[str], sheet: str | None, decimal: str) -> Grid:
    texts = workbook.sheets_as_text(path, sheet, decimal)
    held = {title: Grid(text, ",").holds(names) for title, text in texts.items()}
    best = [title for title in held if held[title] == max(held.values())]
    if not best:
        return Grid("", ",")
    if len(best) > 1:
        raise BayesbinError(
            f"The table could be on any of the sheets {listing(best)}. Name one with sheet= "
            "(--sheet)."
        )
    return Grid(texts[best[0]], ",", workbook.uncalculated_cells(path, best[0]))
