"""Rows that add up other rows. Fitting one would count its people twice.

A column that adds up is one clue, and so is a label such as "All" or a blank where the other rows
have a value. Two clues make a totals row, since either alone happens by chance.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from bayesbin.arrays import Array
from bayesbin.design.cells import Cells

_TOTAL = r"(?:\w+ )?(?:sub[- ]?)?totals?(?: ?\(.*\))?:?|sum:?|summe|gesamt|insgesamt|totaal|totale"
_MAYBE_TOTAL = r".*total.*|all\b.*|overall.*|both.*|combined|pooled"
_SUMMARY = rf"{_TOTAL}|mean|average|median|sd|overall"
_ENOUGH_CLUES = 2
_MANY_ROWS = 10
_LONGEST_TABLE_OF_COUNTS = 2_000


class _Numbers:
    def __init__(self, values: Array) -> None:
        self.is_gap = ~np.isfinite(values)
        self.values = np.where(self.is_gap, 0, values) if self.is_gap.any() else values
        self.peak = int(self.values.argmax())
        self.sum = self.values.sum()

    def stand_out(self, rows: Array) -> bool:
        """Whether these rows hold a value larger than any other row's."""
        return bool(self.values[rows].max() > np.delete(self.values, rows).max())

    def clues(self, rows: Array) -> float:
        """How strongly this column says that these rows hold the sum of the others."""
        own = self.values[rows].sum()
        # Subtotals with a grand total count everyone twice over.
        times = (1, 2, 3) if len(rows) > 1 else (1,)
        if not 1 < self.values[rows].max() == self.values[self.peak] or not any(
            abs(own - k * (self.sum - own)) <= 1e-7 * own for k in times
        ):
            return 0
        parts = np.count_nonzero(np.delete(self.values, rows))
        is_code = len(rows) > 1 and np.ptp(self.values[rows]) == 0  # such as the top dose
        if is_code or (parts > 1 and not self.stand_out(rows)):
            return 0
        # A sum of many values is no accident, but doses of 0, 1, 2 and 3 add up all the time.
        if parts >= _MANY_ROWS and len(rows) == 1:
            return _ENOUGH_CLUES
        return 0.5 if own <= 3 else 1


def totals_rows(numbers: list[Array], text: list[Cells], length: int) -> Array:
    """The positions of rows that look like totals."""
    with np.errstate(all="ignore"):
        columns = list(map(_Numbers, numbers))
        for rows, clues in _candidates(columns, text, length) if length >= 3 else ():
            if clues + sum(column.clues(rows) for column in columns) >= _ENOUGH_CLUES:
                return rows
    return np.array([], dtype=int)


def _candidates(
    columns: list[_Numbers], text: list[Cells], length: int
) -> Iterator[tuple[Array, int]]:
    """Sets of rows that could be totals, each with its clues other than sums."""
    for cells in text:
        named = cells.labels.str.fullmatch(_TOTAL, case=False)
        hinted = named | cells.labels.str.fullmatch(_MAYBE_TOTAL, case=False)
        if hinted.any() and not (marked := cells.by_row(hinted)).all():
            yield np.flatnonzero(marked), 1
        # "Total" is also a kind of operation, so the label alone condemns only a lone, large row.
        rows = np.flatnonzero(cells.by_row(named) if named.any() else [])
        if len(rows) == 1 and any(column.stand_out(rows) for column in columns):
            yield rows, _ENOUGH_CLUES
        summary = cells.labels.str.fullmatch(_SUMMARY, case=False) & cells.is_lone
        if summary.any() and cells.is_number.any() and (summary | cells.is_number).all():
            yield np.flatnonzero(cells.by_row(summary)), _ENOUGH_CLUES
    for is_gap in [c.is_gap for c in columns] + [c.text.isna().to_numpy() for c in text]:
        if 0 < 2 * np.count_nonzero(is_gap) < length:
            yield np.flatnonzero(is_gap), 1
    for position in sorted({0, length - 1, *(column.peak for column in columns)}):
        yield np.array([position]), 0
    if length <= _LONGEST_TABLE_OF_COUNTS:
        # Subtotals under any name share a label or a code with the largest row.
        peaks = dict(Counter(column.peak for column in columns).most_common(5))
        for values in [c.values for c in columns] + [c.text.to_numpy() for c in text]:
            for peak in peaks:
                if 1 < len(rows := np.flatnonzero(values == values[peak])) < length / 2:
                    yield rows, 0
