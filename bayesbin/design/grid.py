"""A file as rows of cells, and which of those rows is the header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bayesbin.design.cells import MISSING, NUMBER
from bayesbin.design.labels import trimmed
from bayesbin.errors import BayesbinError, listing, unknown

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TOP_ROWS = 100
_TOP_CHARACTERS = 1_000_000
_is_number = re.compile("|".join(NUMBER.values())).fullmatch


@dataclass
class Grid:
    """Separated text. Rows are numbered from 1, as a spreadsheet shows them."""

    text: str
    separator: str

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
                raise BayesbinError(
                    f"Row {number} has {len(row)} cells ({listing(row, 6)}), but the header in row "
                    f"{header} has {width}. Give every row a cell for each column, and put quotes "
                    f"around a cell that holds {self.separator!r}."
                )
        return widest


def _count(character: str, data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _matches(row: list[str], names: list[str]) -> int:
    return len({cell.casefold() for cell in row} & {name.casefold() for name in names})


def open_grid(
    path: Path, names: list[str], sheet: str | None, sep: str | None, decimal: str | None
) -> Grid:
    if path.suffix.lower() in _WORKBOOKS:
        return _worksheet(path, names, sheet, decimal or ".")
    if sheet is not None:
        raise BayesbinError("It is not a workbook, so it has no sheets. Drop sheet= (--sheet).")
    import charset_normalizer
    import clevercsv

    # A table is not prose, so the library is told not to judge encodings by how the text reads.
    decoded = charset_normalizer.from_path(
        path, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=1000
    ).best()
    if decoded is None:
        raise BayesbinError(
            "It is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    text = str(decoded).replace("\0", "")  # padding, from fixed-width exports
    if sep is None:
        sample = "\n".join(text[:50_000].splitlines()[:_TOP_ROWS])
        dialect = clevercsv.Detector().detect(sample, delimiters=",;\t|")
        sep = (dialect and dialect.delimiter) or ","
    return Grid(text, sep)


def _worksheet(path: Path, names: list[str], sheet: str | None, decimal: str) -> Grid:
    """A sheet written out as text, so that one set of rules reads every kind of file."""
    from python_calamine import CalamineError

    def written(cell: object) -> object:
        return repr(cell).replace(".", decimal) if isinstance(cell, float) else cell

    try:
        with path.open("rb") as file, pd.ExcelFile(file, engine="calamine") as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown("sheet", sheet, book.sheet_names)
            titles = book.sheet_names if sheet is None else [sheet]
            frames = pd.read_excel(book, titles, header=None, dtype=object, na_filter=False)
            for title, frame in frames.items():
                # OpenDocument files do not say which of their cells are merged.
                merges = path.suffix.lower() != ".ods"
                found = book.book.get_sheet_by_name(title, load_merged_cells=merges)
                _fill_merged(frame, found.merged_cell_ranges or [])
    except CalamineError as error:
        raise BayesbinError(f"It is not a workbook that can be opened ({error}).") from None
    grids = {
        title: Grid(frame.map(written).to_csv(header=False, index=False), ",")
        for title, frame in frames.items()
        if frame.size
    }
    most = max((grid.holds(names) for grid in grids.values()), default=0)
    best = [title for title, grid in grids.items() if grid.holds(names) == most]
    if len(best) > 1:
        raise BayesbinError(
            f"The table could be on any of the sheets {listing(best)}. Name one with sheet= "
            "(--sheet)."
        )
    return grids[best[0]] if best else Grid("", ",")


def _fill_merged(
    frame: pd.DataFrame, ranges: list[tuple[tuple[int, int], tuple[int, int]]]
) -> None:
    """A cell that is merged downward holds its value for every row that it spans."""
    for (top, left), (bottom, right) in ranges:
        is_header = top == 0 or (frame.iloc[:top, left : left + 1] == "").all(axis=None)
        if left == right and top < len(frame) and left < frame.shape[1] and not is_header:
            frame.iloc[top : bottom + 1, left] = frame.iloc[top, left]
