"""Newton's method for a concave function, within linear inequalities if there are any."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.design_matrix import take_rows

_MOST_STEPS = 300
_MANY = 1000  # inequalities


@dataclass(frozen=True, eq=False)
class Optimum:
    theta: Array
    height: float
    curvature: Array  # the function's, plus that of the inequalities that it presses on
    converged: bool


def solve(matrix: Array, right: Array) -> Array:
    """Solve with a positive semi-definite matrix, however differently its columns are scaled."""
    root = np.sqrt(matrix.diagonal()) + 1e-100
    scaled = matrix / root / root[:, None]
    scaled.flat[:: len(root) + 1] += 1e-14
    return (np.linalg.solve(scaled, (right.T / root).T).T / root).T


def maximise(
    value: Callable[[Array], float],
    derivatives: Callable[[Array], tuple[Array, Array]],
    start: Array,
    inequalities: tuple[Array, Array] | None,
    tolerance: float,
) -> Optimum:
    """A primal-dual interior-point method. `start` and every later point are strictly valid."""
    every, limits = inequalities or (np.empty((0, len(start))), np.empty(0))
    # Of very many inequalities few ever bind, so each is taken on only when a step would break it.
    is_unwatched = np.full(len(limits), len(limits) > 10 * _MANY)
    normals, bounds = take_rows(every, ~is_unwatched), limits[~is_unwatched]
    theta, height, slack = start, value(start), bounds - normals @ start
    pressure = 1 / (slack * len(slack))
    centring, converged = 1.0, False
    gradient, curvature = derivatives(theta)
    for _ in range(_MOST_STEPS):
        count, gap = max(len(slack), 1), pressure @ slack
        # A weaker barrier than 1e-10 would leave the active slacks lost in rounding.
        weakest = max(tolerance / 10 / count, 1e-10) if len(slack) else 0.0
        barrier = max(centring * gap / count, weakest)
        rise = gradient - (barrier / slack) @ normals
        step = _step(curvature, normals, pressure / slack, rise)
        gain = rise @ step
        if converged := bool(gain < max(tolerance, weakest) and gap <= 2 * weakest * count):
            break
        closing = normals @ step
        length = _longest(slack, -closing)
        if is_unwatched.any() and len(
            new := _in_the_way(every, limits, is_unwatched, theta, length * step)
        ):
            is_unwatched[new] = False
            room = limits[new] - every[new] @ theta
            normals, slack = np.vstack([normals, every[new]]), np.append(slack, room)
            pressure = np.append(pressure, max(barrier, 1 / len(slack)) / room)
            continue
        # A gain below the rounding error of the height cannot be checked, and need not be.
        allowance = 1e-13 * (1 + abs(height))
        for _ in range(60):
            trial = value(theta + length * step)
            change = trial - height + barrier * np.log1p(-length * closing / slack).sum()
            if change >= 1e-4 * length * gain - allowance:
                break
            length /= 2
        else:
            break
        pressing = (barrier + pressure * closing) / slack - pressure
        pressure = pressure + _longest(pressure, pressing) * pressing
        theta, height, slack = theta + length * step, trial, slack - length * closing
        centring = 0.05 if length > 0.9 else 0.3 if length > 0.3 else 1.0
        gradient, curvature = derivatives(theta)
    # Rounding can stop the search within a thousandth of a standard error, which is near enough.
    converged = converged or bool(gain < 1e-6 and gap <= 100 * weakest * count)
    # Against a boundary the density falls exponentially, with variance 1 / pressure^2.
    return Optimum(theta, height, curvature + gram(normals, pressure**2), converged)


def _in_the_way(normals: Array, bounds: Array, among: Array, theta: Array, step: Array) -> Array:
    """The first few of the inequalities that a step would break, or all but break."""
    found = np.flatnonzero((normals @ (theta + 1.1 * step) >= bounds) & among)
    ahead = take_rows(normals, found)
    return found[np.argsort((bounds[found] - ahead @ theta) / (ahead @ step))[:_MANY]]


def _step(curvature: Array, normals: Array, stiffness: Array, rise: Array) -> Array:
    """Newton's step, with a barrier of this stiffness on each inequality."""
    if not len(normals):
        return solve(curvature, rise)
    whole = curvature + gram(normals, stiffness)
    if not (np.diag(whole) > 1e9 * np.diag(curvature)).any():
        return solve(whole, rise)
    # Adding so stiff a barrier would round the function's own curvature away. Roots keep it.
    values, axes = np.linalg.eigh(curvature)
    own = (axes * np.sqrt(np.maximum(values, 1e-14 * max(values[-1], 1e-6)))).T
    root = np.linalg.qr(np.vstack([normals * np.sqrt(stiffness)[:, None], own]), mode="r")
    return np.linalg.solve(root, np.linalg.solve(root.T, rise))


def _longest(positive: Array, change: Array) -> float:
    """The longest step, up to 1, that leaves a hundredth of each positive value."""
    return 1 / max(1, (-change / positive).max(initial=0) / 0.99)
