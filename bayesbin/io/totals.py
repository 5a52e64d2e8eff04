"""Rows that add up other rows. Fitting one would count its people twice.

A row is a total only when a cell says so and its counts are the sums of other rows' counts.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.io.cells import Cells

says_total = re.compile(
    r"tota+l|\b(?:all|sum|both|overall|combined|pooled|everyone|alle|summe|summa|i alt|tous"
    r"|ensemble|todos|toplam|razem|celkem|ukupno)\b"
    r"|gesamt|yhteensä|összesen|итого|всего|合计|总计|合計|합계",
    re.IGNORECASE,
).search


def totals_rows(table: dict[str, Cells], outcomes: list[str], counts: list[str]) -> Array:
    """`counts` are the columns known to count people, the `outcomes` among them, if any are."""
    marks = [
        (cells.text == word).to_numpy()
        for cells in table.values()
        if cells.plain is None and not cells.is_number.all()
        for word in _saying_total(cells)
    ]
    found = np.zeros(len(next(iter(table.values())).text), dtype=bool)
    numbers = {name: _as_counts(cells) for name, cells in table.items()} if marks else {}
    numbers = {name: values for name, values in numbers.items() if not np.isnan(values).all()}
    if not numbers:
        return found
    values, names = np.column_stack(list(numbers.values())), pd.Index(list(numbers))
    # An outcome of 0 or 1 beside frequencies labels its row, and counts nobody.
    must_add_up = names.isin(outcomes) & (np.nanmax(values, axis=0) > 1)
    may_count = names.isin(counts if outcomes else names)
    is_marked = np.any(marks, axis=0)
    # The last turn is for subtotals that each have their own label, as "Total, north" does.
    for label in [*marks, None]:
        if not (rows := is_marked & ~found if label is None else label).any():
            continue
        # Other rows with such a word may be totals themselves, or real, as "both" drugs are.
        for is_part in (~is_marked, ~rows):
            for parts in _ways_to_add(table, names[must_add_up], values, rows, is_part):
                if _add_up(values[rows], values, parts, must_add_up, may_count):
                    found |= rows
    return found


def _saying_total(cells: Cells) -> list[str]:
    # Among identifiers, a total stands at one end of the table.
    last = cells.text.iloc[-100:].dropna().tolist() if cells.is_sampled else []
    return list(filter(says_total, dict.fromkeys([*last, *cells.labels.tolist()])))[:100]


def _as_counts(cells: Cells) -> Array:
    # Where nothing shows otherwise, 2,500 and 2.500 are counts.
    has_comma = cells.labels.str.contains(",", regex=False).any()
    mark = next(iter(cells.evidence), "." if has_comma else ",")
    return cells.values(mark).to_numpy(float, na_value=np.nan)


def _ways_to_add(
    table: dict[str, Cells], outcomes: pd.Index, values: Array, rows: Array, is_part: Array
) -> Iterator[Iterator[Array]]:
    """For each of the `rows`, those that it might add up."""
    places, parts = np.flatnonzero(rows), np.flatnonzero(is_part)
    yield (parts for _ in places)
    block = np.cumsum(rows)
    yield (parts[block[parts] == block[place] - 1] for place in places)  # those just above it
    yield (parts[block[parts] == block[place]] for place in places)  # or just below
    # Or those that share its labels, in the columns where it has a label that others have too.
    shared = [
        cells.text
        for name, cells in table.items()
        if name not in outcomes
        and cells.text[rows].isin(cells.text[is_part].dropna().unique()).all()
    ]
    for keys in [shared, *([key] for key in shared)] if shared else ():
        group = pd.concat(keys, axis="columns").groupby([k.name for k in keys]).ngroup().to_numpy()
        yield (parts[group[parts] == group[place]] for place in places)


def _add_up(
    totals: Array, values: Array, parts: Iterator[Array], must_add_up: Array, may_count: Array
) -> bool:
    is_sum, is_constant = np.ones((2, totals.shape[1]), dtype=bool)
    is_telling, most = ~is_sum, np.zeros(len(is_sum))
    added = 0
    for total, rows in zip(totals, parts, strict=True):
        own = values[rows]
        is_sum &= np.isnan(total) | np.isclose(total, np.nansum(own, axis=0), rtol=1e-9, atol=0)
        if not len(rows) or not is_sum[must_add_up].all() or not is_sum[may_count].any():
            return False
        added += len(rows)
        is_constant &= (own == total).all(axis=0)
        # A sum of 0 or 1, or of a few answers among blanks, is met by chance in a table of people.
        is_full = (np.isnan(own).mean(axis=0) < 0.25) & (len(rows) > 1)
        is_telling = is_telling | ((total > 1) & is_full)
        most = np.maximum(most, np.count_nonzero(own > 0, axis=0))
    # A year or a group's code is carried down to its total. Equal sizes of arms are not.
    is_key = is_constant & ((np.ptp(totals, axis=0) > 0) | (np.abs(totals[0] - 2000) < 100))
    is_numbering = (np.diff(values, axis=0) == 1).all(axis=0)  # as 0, 1 and 2 add up to 3
    is_telling &= ~np.isnan(totals).any(axis=0) & ~is_numbering
    sums, others = is_sum & is_telling, np.count_nonzero(~is_sum & ~is_key)
    # Means, rates and doses do not add up, but nor do most of a real row's numbers.
    is_known = must_add_up.any()
    enough = 2 if is_known else max(2, others / 3)
    is_borne_out = (
        not others
        or sums.sum() >= enough
        or (most[sums & may_count] >= (4 if is_known else 10)).any()
    )
    # Some few rows of a long table will always add up to another.
    return bool((sums & may_count).any() and is_borne_out and 3 * added >= len(values))
