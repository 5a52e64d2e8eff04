"""Rows that add up other rows. Fitting one would count its people twice."""

import re
from collections.abc import Iterator

import numpy as np

from bayesbin.arrays import Array
from bayesbin.design.cells import Cells

_TOTAL = r"(?:\w+ )?(?:sub[- ]?)?totals?(?: ?\(.*\))?:?|sum:?|summe|gesamt|insgesamt|totaal|totale"
_MAYBE_TOTAL = r".*total.*|all\b.*|overall.*|both.*|combined|pooled"
_MANY_ROWS = 10


def totals_rows(numbers: list[Array], text: list[Cells], length: int) -> Array:
    """Which rows look like totals, by their sums and their labels."""
    if length >= 3:
        for rows, clues in _candidates(numbers, text, length):
            if 2 * rows.sum() < length or (clues and not rows.all()):
                sums = sum(_adds_up(column, rows, bool(clues)) for column in numbers)
                if sums + clues >= 2:
                    return rows
    return np.zeros(length, dtype=bool)


def _candidates(
    numbers: list[Array], text: list[Cells], length: int
) -> Iterator[tuple[Array, int]]:
    """Sets of rows that could be totals, each with how many clues it has besides its sums."""
    for cells in text:
        named = cells.by_row(cells.labels.str.fullmatch(_TOTAL, flags=re.IGNORECASE))
        # "Total" is also a kind of operation, so the label alone condemns only a lone, large row.
        if named.sum() == 1 and any(_is_largest(column, named) for column in numbers):
            yield named, 2
        hinted = named | cells.by_row(cells.labels.str.fullmatch(_MAYBE_TOTAL, case=False))
        if hinted.any():
            yield hinted, 1
    gaps = [np.isnan(column) for column in numbers] + [c.text.isna().to_numpy() for c in text]
    yield from ((gap, 1) for gap in gaps if 0 < 2 * gap.sum() < length)
    largest = {int(np.nanargmax(column)) for column in numbers if np.nansum(column) > 0}
    for position in sorted(largest | {0, length - 1}):
        alone = np.zeros(length, dtype=bool)
        alone[position] = True
        yield alone, 0


def _is_largest(column: Array, rows: Array) -> bool:
    return bool(np.fmax.reduce(column[rows]) > np.fmax.reduce(column[~rows]))


def _adds_up(column: Array, rows: Array, suspected: bool) -> float:
    """The weight of one column's evidence that these rows hold the sum of the others."""
    if not 1 < np.fmax.reduce(column[rows]) == np.fmax.reduce(column) < 1e100:
        return 0
    own = np.nansum(column[rows])
    others = np.nan_to_num(column[~rows])
    # Subtotals with a grand total count everyone twice over.
    times = (1, 2, 3) if rows.sum() > 1 else (1,)
    if not any(abs(own - k * others.sum()) <= 1e-7 * own for k in times):
        return 0
    parts = np.count_nonzero(others)
    if parts > 1 and not _is_largest(column, rows):
        return 0
    # Doses 0, 1, 2, 3 add up by chance, but a sum of many values does not.
    is_sequence = own == 3 and len(column) <= 4 and not suspected
    return 2 if parts >= _MANY_ROWS and rows.sum() == 1 else 0.5 if is_sequence else 1
