"""Directions in which the data do not limit the coefficients: separation and empty cells."""

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.newton import solve
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.likelihood import Likelihood

_ZERO = 1e-7  # the design is standardised, so one threshold serves


def null_space(matrix: Array) -> Array:
    """An orthonormal basis, in columns, of the directions that move none of the rows."""
    size = matrix.shape[1]
    if len(matrix) == 0 or size == 0:
        return np.eye(size)
    squares = np.linalg.eigvalsh(matrix.T @ matrix)
    if squares[0] > 1e-8 * max(squares[-1], 1):
        return np.empty((size, 0))
    _, values, axes = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    return axes[(values > 1e-9 * max(values[0], 1)).sum() :].T


def separation_directions(
    likelihood: Likelihood, region: ValidRegion | None = None, among: Array | None = None
) -> Array:
    """A basis of the directions along which the likelihood never falls, within the region.

    `among` limits the search to the directions that its columns span.
    """
    likelihood = likelihood.limiting
    matrix, events, people = likelihood.rows.matrix, likelihood.events, likelihood.people
    # Rows that block every direction among themselves do so for all, and a few often suffice.
    if (few := slice(None, None, len(matrix) // (100 * matrix.shape[1]))).step > 1:
        some = Likelihood(likelihood.family, likelihood.rows[few], events[few], people[few])
        if not (directions := separation_directions(some, None, among)).size:
            return directions
    may_fall, may_rise = likelihood.family.open_ends(events, people)
    one_way = (may_fall != may_rise) & (people > 0)
    pinned = [matrix[~may_fall & ~may_rise & (people > 0)]]
    rising = [matrix[one_way] * np.where(may_rise, 1, -1)[one_way, None]]
    if region is not None:
        (pinned if region.two_sided else rising).append(-region.rows.matrix)
    basis = np.eye(matrix.shape[1]) if among is None else np.linalg.qr(among)[0]
    basis = basis @ null_space(np.vstack(pinned) @ basis)
    if not basis.size:
        return basis
    signed = np.vstack(rising) @ basis
    signed = signed[np.abs(signed).max(axis=1) > _ZERO]
    return basis @ null_space(signed[~_separated(signed)])


def moves(rows: Array, directions: Array) -> Array:
    """Whether each row's linear predictor changes along any of the directions."""
    return (np.abs(rows @ directions) > _ZERO * (1 + np.abs(rows).max(axis=1))[:, None]).any(axis=1)


def _separated(signed: Array) -> Array:
    """The rows that some direction raises while it lowers none."""
    found = np.zeros(len(signed), dtype=bool)
    while not found.all():
        rest = signed[~found]
        if (direction := _by_newton(rest)) is None:
            from scipy.optimize import linprog

            direction = linprog(-rest.sum(axis=0), -rest, np.zeros(len(rest)), bounds=(-1, 1)).x
        if direction is None or not (raised := rest @ direction > 10 * _ZERO).any():
            break
        found[~found] = raised
    return found


def _by_newton(signed: Array) -> Array | None:
    """A direction that raises every row, zero if none raises any, or None if in doubt.

    Positive weights under which the rows sum to zero rule out separation, by Stiemke's lemma.
    Newton's method mostly finds those or the direction, which spares a linear program.
    """
    direction = np.zeros(signed.shape[1])
    for _ in range(12):
        if (heights := signed @ direction).min() > 10 * _ZERO * np.abs(direction).max():
            return direction / np.abs(direction).max()
        weights = 1 / (1 + np.exp(heights))
        step = solve(gram(signed, weights * (1 - weights)), weights @ signed)
        if not np.isfinite(step).all():
            break
        balancing = weights * (1 - (1 - weights) * (signed @ step))
        if (balancing > 0.5 * weights).all():
            # Weights lost in the rounding of the sum prove nothing about their own rows.
            weighty = weights > 1e-8
            spans_all = weighty.all() or null_space(signed[weighty]).size == null_space(signed).size
            is_balanced = np.abs(balancing @ signed).max() < 1e-10 * len(signed)
            return 0 * direction if is_balanced and spans_all else None
        direction = direction + step
    return None
