"""The rows below a file's header that are no part of its table."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbin._numerics.arrays import Array
from bayesbin.design.labels import BLANKS
from bayesbin.errors import BayesbinError, listing
from bayesbin.io.cells import DASHES, is_number

STARTS_A_NOTE = re.compile(r"[*†‡§#©¹²³`]|-{3}|\(?[a-z0-9]\) |[^\W\d][\w ]*: ")


def rows_of_data(
    raw: pd.DataFrame, header: list[str], lone: list[int]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Those rows, and a count of the others. `lone` are the rows of one cell and no separator."""
    start = pa.array(raw.iloc[:, 0])  # which rules out most rows quickly
    may_be_either = pc.or_(pc.less(start, "!"), pc.starts_with(start, header[0] or " "))
    rows = np.flatnonzero(may_be_either)
    is_blank = _only(raw, rows, [""] * len(header))
    is_header = _only(raw, rows, header) & ~is_blank
    if is_header.any():  # a name by itself may be an answer
        is_header[is_header] = (raw[is_header] != "").sum(axis="columns") > 1
    is_note = _footnotes(raw, header, lone, is_blank)
    if (is_skipped := is_blank | is_header | is_note).all():
        raise BayesbinError("It has a header, but no rows of data.")
    raw = raw[~is_skipped] if is_skipped.any() else raw
    unnamed = (name for name, cell in zip(raw, header, strict=True) if not cell)
    raw = raw.drop(columns=[name for name in unnamed if raw[name].isin(["", " "]).all()])
    kinds = {"blank": is_blank, "repeated headers": is_header, "footnotes": is_note}
    return raw, {kind: int(rows.sum()) for kind, rows in kinds.items()}


def _only(raw: pd.DataFrame, rows: Array, cells: list[str]) -> Array:
    """Those of the `rows` that have nothing but these cells, or blanks in their place."""
    for place, cell in enumerate(cells):
        if len(rows):
            rows = rows[raw.iloc[rows, place].str.strip(BLANKS).isin(["", cell])]
    found = np.zeros(len(raw), dtype=bool)
    found[rows] = True
    return found


def _footnotes(raw: pd.DataFrame, header: list[str], lone: list[int], is_blank: Array) -> Array:
    """A last row with one cell may be a person who answered nothing, so a note must show itself."""
    place = next((place for place, name in enumerate(header) if name), 0)
    is_note = np.zeros(len(raw), dtype=bool)
    end = len(raw) - int(is_blank[::-1].argmin()) if len(raw) else 0
    if is_blank.all() or len(header) == 1 or raw.iloc[end - 1 : end, place + 1 :].to_numpy().any():
        return is_note
    is_data = (raw.iloc[:, place + 1 :] != "").any(axis="columns").to_numpy() & ~is_blank
    start = np.flatnonzero(is_data).max(initial=-1) + 1
    above = [cell.strip() for cell in raw.iloc[max(start - 1000, 0) : start, place] if cell]
    are_numbers, are_marked = all(map(is_number, above)), any(map(STARTS_A_NOTE.match, above))
    for row in np.flatnonzero(~is_blank[start:]) + start:
        cell = "".join(raw.iloc[row]).strip()
        is_marked = STARTS_A_NOTE.match(cell) and not are_marked
        is_apart = raw.index[row] in lone or (row > 0 and is_blank[row - 1])
        is_prose = above and are_numbers and len(cell.split()) > 2
        if (is_marked or is_apart or is_prose) and not is_number(cell) and cell not in above:
            is_note[row:] = ~is_blank[row:]
            break
    return is_note


def refuse_second_header(raw: pd.DataFrame, header: int, missing: list[str]) -> None:
    """Units, or a survey's questions, under the names."""
    top = np.char.strip(raw.iloc[:50].to_numpy("U80"))
    is_filled = ~np.isin(top, ["", "missing", *DASHES, *missing])
    is_word = is_filled & ~np.vectorize(lambda cell: bool(is_number(cell)))(top)
    count = int((is_filled & ~is_word).any(axis=1).argmax())  # the rows before the first number
    are_numbers = is_filled[count:].any(axis=0) & ~is_word[count:].any(axis=0)
    if count and np.count_nonzero(is_word[0] & are_numbers & (top[0] != top[1])) > 1:
        rows = ", ".join(str(row) for row in [header, *raw.index[:count]] if row)
        raise BayesbinError(
            f"Row {raw.index[0]} holds words where the other rows hold numbers: "
            f"{listing(top[0][is_word[0]], 6)}. If it gives units or questions, name all the "
            f"header's rows: header=[{rows}] (--header {rows.replace(' ', '')})."
        )
