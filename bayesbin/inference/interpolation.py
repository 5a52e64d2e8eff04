"""A polynomial that stands in for the log-likelihood of many rows near the posterior's mode.

With few coefficients the log-likelihood is so smooth there that some hundred evaluations fix it as
closely as single precision computes it. Farther out, or if the fit is not that close, it is exact.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

import numpy as np

from bayesbin.arrays import Array
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.modes import Mode
from bayesbin.inference.problem import Problem

_DEGREE = 6
_RADIUS = 4.5  # in posterior standard deviations
_NODES_PER_TERM = 3
_TOLERANCE = 1e-3
_MOST_PARAMETERS = 3
_LEAST_ROWS = 400


@dataclass(frozen=True, eq=False)
class _Interpolated(Likelihood):
    centre: Array = field(kw_only=True)
    to_ball: Array = field(kw_only=True)
    polynomial: Array = field(kw_only=True)

    def at_each(self, theta: Array) -> Array:
        points = (theta - self.centre) @ self.to_ball.T
        values = self.polynomial @ _monomials(points)
        if (far := np.vecdot(points, points) > 1).any():
            values[far] = super().at_each(theta[far])
        return values


def interpolated(problem: Problem, mode: Mode) -> Problem:
    """The same problem, with a quicker likelihood where one can be had."""
    exact = problem.likelihood
    is_smooth = problem.region is None  # a boundary brings a logarithm's pole
    if not is_smooth or problem.size > _MOST_PARAMETERS or len(exact.rows) < _LEAST_ROWS:
        return problem
    nodes, basis, least_squares = _nodes(problem.size)
    root = _RADIUS * mode.root
    values = exact.at_each(mode.theta + nodes @ root.T)
    polynomial = least_squares @ values
    if not np.abs(polynomial @ basis - values).max() < _TOLERANCE:
        return problem
    data = exact.family, exact.rows, exact.events, exact.people
    quick = _Interpolated(
        *data, centre=mode.theta, to_ball=np.linalg.inv(root), polynomial=polynomial
    )
    return replace(problem, likelihood=quick)


@cache
def _exponents(size: int) -> Array:
    return np.array([e for e in product(range(_DEGREE + 1), repeat=size) if sum(e) <= _DEGREE]).T


def _monomials(points: Array) -> Array:
    """By term and point."""
    powers = np.ones((_DEGREE + 1, *points.T.shape))
    for degree in range(_DEGREE):
        np.multiply(powers[degree], points.T, out=powers[degree + 1])
    first, *others = _exponents(points.shape[1])
    terms = powers[first, 0]
    for axis, exponents in enumerate(others, 1):
        terms *= powers[exponents, axis]
    return terms


@cache
def _nodes(size: int) -> tuple[Array, Array, Array]:
    """Points of the unit ball, their monomials, and the matrix that fits values at them."""
    # Projecting a sphere crowds the points towards the rim, where a polynomial would stray.
    sphere = np.random.default_rng(0).standard_normal((4000, size + 1))
    candidates = (sphere / np.linalg.norm(sphere, axis=1, keepdims=True))[:, :size]
    basis, terms = _monomials(candidates), _exponents(size).shape[1]
    # Each node goes where those before it leave the fit least certain.
    uncertainty, chosen = 1e6 * basis, []
    for _ in range(_NODES_PER_TERM * terms):
        chosen.append(best := np.einsum("ij,ij->j", basis, uncertainty).argmax())
        column = uncertainty[:, best]
        uncertainty -= np.outer(column, column @ basis) / (1 + column @ basis[:, best])
    return candidates[chosen], basis[:, chosen], np.linalg.pinv(basis[:, chosen].T)
