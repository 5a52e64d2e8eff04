"""A sum over many rows of a smooth function of eta, as one polynomial in the parameters.

Within a concentrated posterior each row's eta moves only a little, so a short polynomial in that
move matches the row's function. Summed over rows these make one polynomial in the parameters,
whose cost for each draw no longer depends on the number of rows. Callers check it against the
direct sum before they rely on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from math import comb, factorial, prod

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, each, slices
from bayesbin._numerics.design_matrix import DesignMatrix

_SPAN = 3.5  # each row's polynomial is fitted over this many of its standard deviations
_MOST_LEFT_OUT = 0.1


def affordable_degree(rows: int, size: int, draws: int = 5000) -> int | None:
    """The degree to use for a job of this shape, or None where the direct sum is as quick."""
    budget = rows * draws / (rows + draws)
    costs = {degree: comb(size + degree // 2 - 1, degree // 2) ** 2 for degree in (4, 6, 8)}
    if rows < 256 or costs[4] > 12 * budget:
        return None
    needed = 4 if rows > 4000 * size else 6 if rows > 400 * size else 8
    return max([4, *(d for d, cost in costs.items() if cost < 3 * budget and d <= needed)])


@cache
def _recipe(size: int, degree: int) -> tuple[Array, Array, Array]:
    """Each monomial's parent one degree down, its last factor and its multiplicity."""
    lower = {
        term: j for j, term in enumerate(combinations_with_replacement(range(size), degree - 1))
    }
    terms = list(combinations_with_replacement(range(size), degree))
    ways = [factorial(degree) / prod(factorial(t.count(j)) for j in set(t)) for t in terms]
    return (
        np.array([lower[t[:-1]] for t in terms]),
        np.array([t[-1] for t in terms]),
        np.array(ways),
    )


def _monomials(points: Array, highest: int) -> list[Array]:
    """For each degree from 0, an array by monomial and point, of points in columns."""
    found = [np.ones((1, points.shape[1]))]
    for degree in range(1, highest + 1):
        parent, last, _ = _recipe(len(points), degree)
        found.append(found[-1][parent] * points[last])
    return found


@cache
def _interpolation(degree: int) -> tuple[Array, Array]:
    """Chebyshev nodes, and the map from values there to a polynomial and then to its error."""
    nodes = np.polynomial.chebyshev.chebpts1(degree + 2)
    series = np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, degree + 1))
    powers = np.linalg.pinv(np.vander(nodes, degree + 1, increasing=True))
    return nodes, np.vstack([powers, series[-1]])


@dataclass(frozen=True, eq=False)
class RowPolynomials:
    """Each row's function as a polynomial in `directions[row] @ z`, at centre + root @ z."""

    directions: Array
    coefficients: Array  # by power and row
    errors: Array

    @classmethod
    def of(
        cls,
        function: Callable[[Array, slice], Array],
        rows: DesignMatrix,
        centre: Array,
        root: Array,
        degree: int,
    ) -> "RowPolynomials":
        """`function` takes linear predictors, by node and row, and the slice of rows."""
        nodes, to_polynomial = _interpolation(degree)
        directions, fitted = np.empty((len(root), len(rows))), np.empty((len(nodes), len(rows)))

        def fit(block: slice) -> None:
            moves = root.T @ rows.matrix[block].T
            reach = _SPAN * np.sqrt(np.einsum("ij,ij->j", moves, moves)) + 1e-300
            directions[:, block] = moves / reach
            eta = rows[block].eta(centre) + nodes[:, None] * reach
            fitted[:, block] = to_polynomial @ function(eta, block)

        blocks = slices(len(rows), BLOCK_CELLS // len(nodes))
        list(each(fit, blocks, cells=len(rows) * 40, label="Expanding"))
        return cls(directions.T, fitted[:-1], np.fmin(np.abs(fitted[-1]), np.inf))

    def summed(self, weights: Array) -> "Polynomial":
        """A row of weight 0 is left out, whatever its polynomial."""
        degree = len(self.coefficients) - 1

        def moments(block: slice) -> list[Array]:
            monomials = _monomials(self.directions[block].T, degree // 2)
            scaled = np.where(weights[block] != 0, self.coefficients[:, block] * weights[block], 0)
            return [(monomials[k // 2] * c) @ monomials[k - k // 2].T for k, c in enumerate(scaled)]

        size = self.directions.shape[1]
        width = len(_recipe(size, degree // 2)[0])
        blocks = slices(len(weights), max(BLOCK_CELLS // width, 256))
        totals: list[Array] = []
        for part in each(moments, blocks, cells=len(weights) * width, label="Expanding"):
            totals = [a + b for a, b in zip(totals, part, strict=True)] if totals else part
        ways = [np.ones(1), *(_recipe(size, k)[2] for k in range(1, degree // 2 + 1))]
        return Polynomial(
            [np.outer(ways[k // 2], ways[k - k // 2]) * m for k, m in enumerate(totals)]
        )


def rough_rows(errors: Array, allowed: float) -> Array | None:
    """The rows to sum directly: those of high leverage or by a boundary. None if there are many."""
    # Errors of smooth rows have either sign and mostly cancel, so they add in squares.
    ordered = np.sort(errors)
    smooth = np.cumsum(ordered**2).searchsorted(allowed**2)
    rough = errors >= np.append(ordered, np.inf)[smooth]
    return rough if rough.mean() <= _MOST_LEFT_OUT else None


@dataclass(frozen=True, eq=False)
class Polynomial:
    forms: list[Array]  # for each power, a bilinear form in the monomials of half that degree

    def __call__(self, z: Array) -> Array:
        values = np.zeros(len(z))
        for block in slices(len(z), max(BLOCK_CELLS // len(self.forms[-1]), 256)):
            monomials = _monomials(np.ascontiguousarray(z[block].T), len(self.forms) // 2)
            for k, form in enumerate(self.forms):
                values[block] += np.einsum(
                    "ij,ij->j", monomials[k // 2], form @ monomials[k - k // 2]
                )
        return values
