"""Matched sets, from `strata(set)`, and factors that look like them."""

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import distinct
from bayesbin.design.formula import Formula
from bayesbin.design.frame import ModelFrame
from bayesbin.errors import BayesbinError, listing

MANY_LEVELS, _FEW_PEOPLE, _MOST_LEVELS = 20, 6, 0.9


def matched_sets(formula: Formula, frame: ModelFrame) -> Array | None:
    """Each row's set, or -1 in one that has only cases or only controls, and so says nothing."""
    if not formula.matched_by:
        return None
    place = distinct([frame.columns[name] for name in formula.matched_by], len(frame.people))[1]
    cases, people = np.bincount(place, frame.events), np.bincount(place, frame.people)
    if not (is_mixed := (cases > 0) & (cases < people)).any():
        raise BayesbinError(
            f"No set of {listing(formula.matched_by)} has both a case and a control. strata() "
            "takes the column that says which people were matched with each other."
        )
    return np.where(is_mixed, is_mixed.cumsum() - 1, -1)[place]


def within_sets(matrix: Array, sets: Array) -> Array:
    """The rows of the sets that count, less one row of their own set. Rounding is taken for 0."""
    (rows,) = np.nonzero(sets >= 0)
    one_of = np.empty(sets.max() + 1, dtype=int)
    one_of[sets[rows]] = rows
    gaps = matrix[rows] - matrix[one_of[sets[rows]]]
    return gaps * (np.abs(gaps) > 1e-13 * np.abs(matrix).max(axis=0))


def follows_from_earlier(matrix: Array) -> Array:
    """For each column, whether it is a combination of those before it."""
    products, found = matrix.T @ matrix, np.zeros(matrix.shape[1], dtype=bool)
    for j, square in enumerate(products.diagonal().copy()):
        found[j] = products[j, j] <= 1e-11 * square
        if not found[j]:
            products -= np.outer(products[j], products[j] / products[j, j])
    return found


def looks_matched(codes: Array, people: Array) -> bool:
    """Whether a factor has so many small levels that fitting each would inflate odds ratios."""
    sizes = np.bincount(codes, people)
    return len(sizes) >= MANY_LEVELS and bool((sizes <= _FEW_PEOPLE).mean() >= _MOST_LEVELS)
