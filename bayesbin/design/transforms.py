"""The functions that a formula may call, with R's names, arguments and results.

Those that learn from the data weight rows by people, and keep what they learnt for new rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import (
    Column,
    as_factor,
    is_factor,
    is_missing,
    label,
    used_levels,
    with_levels,
)
from bayesbin.errors import BayesbinError, finite_number, unknown, whole_number


@dataclass
class TransformState:
    """What one call in a formula learnt when it first ran, on the fitted rows."""

    name: str
    people: Array | None
    learnt: Any = None
    estimand: str | None = None  # to put to the user, where R would read the call otherwise

    def once[T](self, learn: Callable[[Array], T]) -> T:
        if self.people is not None:
            self.learnt, self.people = learn(self.people), None
        return self.learnt


def on_known_rows(
    call: Callable[[Column], Any], state: TransformState, x: Column, gaps: Array
) -> Any:
    """A function learns from the rows that have a value, and leaves the others missing."""
    if gaps.all():
        return np.full(len(x), np.nan)
    if state.people is not None:
        state.people = state.people[~gaps]
    known = call(x[~gaps])
    places = np.where(gaps, -1, np.cumsum(~gaps) - 1)
    return pd.api.extensions.take(known, places, allow_fill=True)


def weighted_quantile(x: Array, people: Array, probabilities: Any) -> Array:
    """R's default quantile of the values, each repeated for its people."""
    order = np.argsort(x)
    ordered, reached = x[order], np.cumsum(people[order])
    position = np.asarray(probabilities) * (reached[-1] - 1)
    low = ordered[np.searchsorted(reached, np.floor(position), side="right")]
    high = ordered[np.searchsorted(reached, np.ceil(position), side="right")]
    return low + (high - low) * (position % 1)


def scale(state: TransformState, x: Array, center: Any = True, scale: Any = True) -> Array:
    def learn(people: Array) -> tuple[float, float]:
        middle = (
            np.average(x, weights=people) if center is True else finite_number("center", center)
        )
        if scale is not True:
            return middle, finite_number("scale", scale or 1.0, positive=True)
        if np.ptp(x) == 0:
            raise BayesbinError("its values are constant. Remove it from the formula.")
        return middle, np.sqrt(people @ (x - middle) ** 2 / (people.sum() - 1))

    middle, spread = state.once(learn)
    return (x - middle) / spread


def center(state: TransformState, x: Array) -> Array:
    return scale(state, x, scale=False)


def poly(state: TransformState, x: Array, degree: Any = 1, raw: Any = False) -> Array:
    degree = whole_number("the degree", degree, 1, limits.BASIS_COLUMNS)
    if raw not in (True, False):
        raise BayesbinError(f"raw must be TRUE or FALSE, not {raw!r}.")
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)

    def recurrence(steps: list[tuple[float, float]], people: Array | None) -> Array:
        """Orthonormal polynomials by the three-term recurrence, whose steps `people` teach."""
        previous, current, columns = np.zeros_like(x), np.ones_like(x), []
        for order in range(degree):
            back = steps[order - 1][1] if order else 0.0
            if people is not None:
                middle = np.average(x, weights=people * current**2)
                following = (x - middle) * current - back * previous
                steps.append((middle, np.sqrt(np.average(following**2, weights=people))))
            middle, norm = steps[order]
            previous, current = current, ((x - middle) * current - back * previous) / norm
            columns.append(current)
        return np.column_stack(columns)

    def learn(people: Array) -> tuple[list[tuple[float, float]], float]:
        if degree >= (count := len(np.unique(x))):
            raise BayesbinError(f"the degree must be below the {count} distinct values. Lower it.")
        steps: list[tuple[float, float]] = []
        recurrence(steps, people)
        return steps, np.sqrt(people.sum())

    steps, length = state.once(learn)
    return recurrence(steps, None) / length


def _off_the_boundary(knots: Array, low: float, high: float) -> Array:
    """Where many people share the lowest or highest value, R moves that knot a little way in."""
    for end in (low, high):
        if len(others := knots[knots != end]):
            nearest = others[np.abs(others - end).argmin()]
            knots = np.where(knots == end, end + (nearest - end) / 8, knots)
    return knots


def _b_splines(x: Array, people: Array, count: int, knots: Any, ends: Any, degree: int) -> Any:
    """The whole B-spline basis, with `count` inner knots at quantiles unless they are given."""
    from scipy.interpolate import BSpline

    if ends is not None and np.shape(ends) != (2,):
        raise BayesbinError("Boundary.knots takes two numbers, as in c(0, 10).")
    low, high = (x.min(), x.max()) if ends is None else sorted(ends)
    if knots is None:
        inside = (x >= low) & (x <= high)
        if not inside.any():
            raise BayesbinError("no value lies between its Boundary.knots. Widen them.")
        knots = weighted_quantile(x[inside], people[inside], np.linspace(0, 1, count + 2)[1:-1])
        if np.isin(knots, [low, high]).any() and len(np.unique(x)) > count + 2:
            knots = _off_the_boundary(knots, low, high)
    inner = np.sort(np.atleast_1d(knots).astype(float))
    limits.enforce(len(inner), limits.BASIS_COLUMNS, "knots", "Use fewer.")
    ties = np.unique(inner, return_counts=True)[1].max(initial=0)
    if not low < inner.min(initial=high) or not inner.max(initial=low) < high or ties > degree:
        raise BayesbinError(
            f"its knots ({', '.join(map(label, inner))}) must lie strictly between {label(low)} "
            f"and {label(high)}, with at most {degree} in one place. Change df, or place them with "
            "knots=c(...)."
        )
    padded = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    return BSpline(padded, np.eye(len(padded) - degree - 1), degree)


def bs(
    state: TransformState,
    x: Array,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    Boundary_knots: Any = None,
) -> Array:
    degree = whole_number("the degree", degree, 1, 10)
    count = 0 if df is None else whole_number("df", df, degree, limits.BASIS_COLUMNS) - degree
    basis = state.once(lambda people: _b_splines(x, people, count, knots, Boundary_knots, degree))
    return basis(x)[:, 1:]


def ns(
    state: TransformState, x: Array, df: Any = None, knots: Any = None, Boundary_knots: Any = None
) -> Array:
    count = 0 if df is None else whole_number("df", df, 1, limits.BASIS_COLUMNS) - 1
    basis = state.once(lambda people: _b_splines(x, people, count, knots, Boundary_knots, 3))
    ends = basis.t[[0, -1]]
    within = np.clip(x, *ends)
    straight_beyond = basis(within) + (x - within)[:, None] * basis(within, nu=1)
    without_end_curvature = np.linalg.qr(basis(ends, nu=2)[:, 1:].T, mode="complete").Q[:, 2:]
    return straight_beyond[:, 1:] @ without_end_curvature


def _coded(state: TransformState, x: Column) -> pd.Categorical:
    if is_factor(x):
        return x
    if state.people is not None:  # naming a million levels would take seconds
        advice = (
            "Is it an identifier, or a continuous column? Remove it, or leave it a number. For "
            "matched sets, use strata(set), and for clusters, (1 | set)."
        )
        limits.enforce(len(np.unique(x)), limits.FACTOR_LEVELS, "Levels", advice)
    return as_factor(x)


def factor(state: TransformState, x: Column, levels: Any = None) -> pd.Categorical:
    coded = _coded(state, x)

    def learn(people: Array) -> list[str]:
        found = list(used_levels(coded).categories)
        if levels is None:
            return found
        wanted = list(dict.fromkeys(map(label, levels if isinstance(levels, list) else [levels])))
        if left_out := [level for level in found if level not in wanted]:
            raise BayesbinError(f"levels= leaves out '{left_out[0]}'. List every level.")
        return [level for level in wanted if level in found]

    return with_levels(coded, state.once(learn), state.name)


def relevel(state: TransformState, x: Column, ref: Any) -> pd.Categorical:
    def order() -> list[str]:
        coded = _coded(state, x)
        found, every = list(used_levels(coded).categories), list(coded.categories)
        is_position = not isinstance(ref, str | bool) and ref in range(1, len(every) + 1)
        if is_position and (placed := every[int(ref) - 1]) != label(ref):
            named = f", or ref='{label(ref)}' for the level of that name" * (label(ref) in found)
            state.estimand = (
                f"In {state.name}, R takes ref={label(ref)} for a position, which is the level "
                f"'{placed}'. Write ref='{placed}' for that{named}."
            )
        if label(ref) not in found:
            raise BayesbinError(state.estimand or unknown("level", label(ref), found))
        return [label(ref), *found]

    return factor(state, x, order() if state.people is not None else None)


def cut(
    state: TransformState,
    x: Array,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
) -> pd.Categorical:
    if not isinstance(breaks, list) or len(breaks) < 2:
        raise BayesbinError(
            "a number of bands depends on the range of the other rows, so it would change its "
            "meaning on new data. Give the limits, as in breaks=c(0, 40, 60, Inf)."
        )
    edges = np.sort(np.array(breaks, dtype=float))
    if not (np.diff(edges) > 0).all() or {include_lowest, right} - {True, False}:
        raise BayesbinError(
            "its breaks must differ, and right and include.lowest be TRUE or FALSE."
        )
    names = _band_names(edges, include_lowest, right)
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(names) - 1
    if (outside := (codes < 0) | (codes == len(names))).any():
        raise BayesbinError(
            f"{label(x[outside][0])} lies in none of the bands from {names[0]} to {names[-1]}, and "
            "R would drop its row. Widen the breaks, as with -Inf and Inf, or add "
            "include.lowest=TRUE."
        )
    if labels is not None:
        if not isinstance(labels, list) or not len({*map(label, labels)}) == len(labels) == len(
            names
        ):
            raise BayesbinError(f"labels= takes {len(names)} different labels, one for each band.")
        names = list(map(label, labels))
    return pd.Categorical.from_codes(codes, names)


def _band_names(edges: Array, include_lowest: bool, right: bool) -> list[str]:
    written = [label(edge).replace("inf", "Inf") for edge in edges]
    bands = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(written)]
    if include_lowest:
        end = 0 if right else -1
        bands[end] = f"[{bands[end][1:-1]}]"
    return bands


def _concatenate(*values: Any) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _ifelse(test: Any, yes: Any, no: Any) -> Array:
    if isinstance(yes, str) or isinstance(no, str):
        raise BayesbinError("ifelse takes numbers here. Make the labels a column of the table.")
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


STATEFUL: dict[str, Callable[..., Any]] = {
    "scale": scale,
    "center": center,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "factor": factor,
    "as.factor": factor,
    "C": factor,
    "relevel": relevel,
    "cut": cut,
}
MAKES_BASIS = {"poly", "bs", "ns"}
MAKES_FACTOR = {"factor", "as.factor", "C", "relevel"}

PLAIN: dict[str, Any] = {
    "I": lambda x: x,
    "c": _concatenate,
    "log": lambda x, base=math.e: np.log(x) / np.log(base),
    # Lambdas, because a ufunc would take a second argument as the array to overwrite.
    "log2": lambda x: np.log2(x),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
    "abs": lambda x: np.abs(x),
    "pmin": lambda *values: reduce(np.minimum, values),
    "pmax": lambda *values: reduce(np.maximum, values),
    "ifelse": _ifelse,
    "is.na": lambda x: 1.0 * is_missing(x),
}
