"""A workbook's sheets written out as CSV, so that one set of rules reads every kind of file."""

from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import pandas as pd

from bayesbin.errors import BayesbinError, unknown

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

type Place = tuple[int, int]  # a cell's row and column, from 0


def sheets_as_text(path: Path, sheet: str | None, decimal: str) -> dict[str, str]:
    """The named sheet, or else every sheet that is not empty, by title."""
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
        raise BayesbinError(
            f"It is not a workbook that can be opened ({error}). Open it in a spreadsheet, and "
            "save it as .xlsx or CSV."
        ) from None
    return {
        title: frame.map(written).to_csv(header=False, index=False)
        for title, frame in frames.items()
        if frame.size
    }


def _fill_merged(frame: pd.DataFrame, ranges: list[tuple[Place, Place]]) -> None:
    """A cell that is merged downward holds its value for every row that it spans."""
    for (top, left), (bottom, right) in ranges:
        is_header = top == 0 or (frame.iloc[:top, left : left + 1] == "").all(axis=None)
        if left == right and top < len(frame) and left < frame.shape[1] and not is_header:
            frame.iloc[top : bottom + 1, left] = frame.iloc[top, left]


def uncalculated_cells(path: Path, title: str) -> list[str]:
    """The cells, such as "B2", whose formula a script wrote and no spreadsheet has worked out.

    calamine gives values alone, and so cannot tell these from blanks and zeros.
    """
    if not is_zipfile(path):
        return []
    with ZipFile(path) as files:
        if "xl/workbook.xml" not in files.namelist():
            return []
        book = ElementTree.XML(files.read("xl/workbook.xml"))
        links = ElementTree.XML(files.read("xl/_rels/workbook.xml.rels"))
        sheet = next(s for s in book.iterfind(".//{*}sheet") if s.get("name") == title)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(one.attrib["Target"] for one in links if one.get("Id") == link)
        content = files.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    formulas = ElementTree.XML(content).findall(".//{*}c[{*}f]") if b"f>" in content else []
    stored = [(cell, cell.findtext("{*}v")) for cell in formulas if "r" in cell.attrib]
    # XlsxWriter stores 0 for every formula, and asks whoever opens the file to work them out.
    is_pending = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    are_stand_ins = is_pending and all(value == "0" for _, value in stored)
    return [
        cell.attrib["r"]
        for cell, value in stored
        if are_stand_ins or value is None or (value == "" and cell.get("t") != "str")
    ]


def place_of(cell: str) -> Place:
    letters, column = cell.rstrip("0123456789"), 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(cell.removeprefix(letters)) - 1, column - 1
