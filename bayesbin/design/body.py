"""Which rows below a file's header are data: not blanks, footnotes, repeated headers or totals."""

from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd

from bayesbin.design.cells import Cells, whole_if_possible
from bayesbin.design.totals import totals_rows
from bayesbin.errors import BayesbinError, listing

type Body = dict[str, Any]  # a Series where pandas found only numbers, and otherwise Cells


def values_of(column: Any) -> pd.Series:
    return column.text if isinstance(column, Cells) else column


def _keep(table: Body, rows: Any) -> Body:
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


def without_blanks_and_notes(
    raw: pd.DataFrame, header: list[str], missing: list[str], usual: Container[str]
) -> Body:
    if raw.empty:
        raise BayesbinError("It has a header, but no rows of data.")
    table = {
        name: series
        if series.dtype.kind in "iufb"
        else Cells.of(series, missing, usual=name in usual)
        for name, series in raw.items()
    }
    filled = np.sum(
        [values_of(c).notna().to_numpy() for c in table.values()], axis=0, dtype=np.int32
    )
    # For each row, its cells that repeat the header, that are words found nowhere else in their
    # column, and that are such words in a column of numbers.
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


def without_totals(table: Body, totals: str, decimal: str | None) -> Body:
    while totals != "keep":
        text = [column for column in table.values() if isinstance(column, Cells)]
        numbers = [c.to_numpy(float) for c in table.values() if not isinstance(c, Cells)]
        numbers += [c.numbers(decimal or c.mark_of_counts) for c in text if c.is_number.any()]
        index = values_of(next(iter(table.values()))).index
        found = np.zeros(len(index), dtype=bool)
        found[totals_rows(numbers, text, len(index))] = True
        if not found.any():
            break
        if totals == "refuse":
            cells = [values_of(column)[found].iloc[0] for column in table.values()]
            others = f" (the first of {found.sum()})" if found.sum() > 1 else ""
            raise BayesbinError(
                f"Row {index[found][0]} ({listing(filter(pd.notna, cells), 6)}) looks like a "
                f"totals row{others}, which would count people twice. Delete it, or pass "
                "totals='drop' (--totals drop). If it is real data, pass totals='keep'."
            )
        table = _keep(table, ~found)
    return table
