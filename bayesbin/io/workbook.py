"""A workbook's sheet written out as CSV, so that one set of rules reads it and text files."""

import csv
import io
from typing import Any
from zipfile import ZipFile, is_zipfile

from bayesbin.errors import BayesbinError, listing, unknown
from bayesbin.io.files import damaged
from bayesbin.io.grid import Grid

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


class Worksheet(Grid):
    """The named sheet, or else the one that holds most of the `names`."""

    def __init__(
        self, content: bytes, suffix: str, sheet: str | None, names: list[str], decimal: str
    ) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown("sheet", sheet, book.sheet_names)
            titles = book.sheet_names if sheet is None else [sheet]
            # OpenDocument files do not say which of their cells are merged.
            sheets = {
                t: _cells(book.get_sheet_by_name(t, load_merged_cells=suffix != ".ods"))
                for t in titles
            }
        except CalamineError:
            raise damaged("workbook") from None
        grids = {title: Grid(_as_csv(rows, decimal), ",") for title, rows in sheets.items() if rows}
        held = {title: grid.holds(names) for title, grid in grids.items()}
        if len(best := [title for title in held if held[title] == max(held.values())]) != 1:
            several = (
                f"The table could be on any of the sheets {listing(best)}. Name one with sheet="
            )
            raise BayesbinError(f"{several} (--sheet)." if best else "It is empty.")
        super().__init__(grids[best[0]].content, ",")
        self._title, self._values = best[0], sheets[best[0]]
        self._book = io.BytesIO(content) if suffix in (".xlsx", ".xlsm") else None

    def checked_numbers(self, last: int, columns: dict[int, str]) -> set[str]:
        """The `columns` that hold true numbers, once their formulas prove to have values."""
        if self._book is not None and is_zipfile(self._book) and _may_have_formulas(self._book):
            self._refuse_uncalculated(last, columns)
        cells = (pair for row in self._values[last:] for pair in enumerate(row))
        return {columns[p] for p, c in cells if p in columns and isinstance(c, float) and c % 1}

    def _refuse_uncalculated(self, last: int, columns: dict[int, str]) -> None:
        """calamine gives values alone, and takes a formula that has none for a blank or a zero."""
        import openpyxl

        book = openpyxl.load_workbook(self._book, read_only=True)
        (sheet := book[self._title]).reset_dimensions()
        pending = []
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            row = self._values[cell.row - 1] if cell.row <= len(self._values) else []
            value = row[cell.column - 1] if cell.column <= len(row) else None
            if cell.row > last and cell.column - 1 in columns and value in (None, 0):
                pending.append((value, cell))
            elif value not in (None, 0):
                book.calculation.fullCalcOnLoad = False
        # XlsxWriter stores 0 for every formula, and asks whoever opens the file to work them out.
        for value, cell in pending:
            if value is None or book.calculation.fullCalcOnLoad:
                raise BayesbinError(
                    f"Cell {cell.coordinate}, under '{columns[cell.column - 1]}', holds a formula "
                    "whose value was never stored, as when a script writes a workbook. Open the "
                    "workbook in Excel or LibreOffice, recalculate it and save it."
                )


def _may_have_formulas(book: io.BytesIO) -> bool:
    """This spares most workbooks a second reading, which takes many times as long as the first."""
    with ZipFile(book) as parts:
        return any(b"f>" in parts.read(name) for name in parts.namelist() if "sheets/" in name)


def _cells(sheet: Any) -> list[list[Any]]:
    rows = sheet.to_python(skip_empty_area=False, empty_as_none=True, preserve_errors=True)
    # A cell that is merged downward holds its value for every row that it spans, unless it heads.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if (
            left == right
            and top < len(rows)
            and any(any(row[left : left + 1]) for row in rows[:top])
        ):
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _as_csv(rows: list[list[Any]], decimal: str) -> bytes:
    def written(cell: Any) -> Any:
        if isinstance(cell, float):
            return int(cell) if cell.is_integer() else repr(cell).replace(".", decimal)
        return None if type(cell).__name__ == "CellError" else cell

    csv.writer(text := io.StringIO()).writerows(map(written, row) for row in rows)
    return text.getvalue().encode()
