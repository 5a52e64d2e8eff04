"""Profile-likelihood limits: how far a function goes within the likelihood region."""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.linalg import null_space
from scipy.optimize import minimize

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.newton import maximise, solve
from bayesbin.inference.mle import Maximum

_STEP = 1e-5


def profile_limit(maximum: Maximum, function: Callable[[Array], Array], ci_prob: float) -> float:
    """The upper limit, or NaN if it is not found. `function` maps rows of parameters to numbers."""
    drop = special.chdtri(1, 1 - ci_prob) / 2
    size = len(maximum.theta)
    floor = maximum.height(maximum.theta) - drop
    centre, root = _inside(maximum, drop)
    steps = _STEP * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])

    def value_and_gradient(z: Array) -> tuple[float, Array]:
        values = np.nan_to_num(function(centre + (z + steps) @ root.T), posinf=1e3, neginf=-1e3)
        return values[0], (values[1 : size + 1] - values[size + 1 :]) / (2 * _STEP)

    first, slope = value_and_gradient(np.zeros(size))
    if (unit := np.linalg.norm(slope)) <= 1e-9 * abs(first):
        return float(first)

    def objective(z: Array) -> tuple[float, Array]:
        value, gradient = value_and_gradient(z)
        return (first - value) / unit, -gradient / unit

    def room(z: Array) -> float:
        return np.nan_to_num(maximum.height(centre + root @ z) - floor, nan=-1e6, neginf=-1e6)

    constraints = [
        {
            "type": "ineq",
            "fun": room,
            "jac": lambda z: np.nan_to_num(maximum.derivatives(centre + root @ z)[0]) @ root,
        }
    ]
    normals, bounds = maximum.posterior.inequalities
    lengths = np.linalg.norm(normals @ root, axis=1)
    walls, distances = normals @ root / lengths[:, None], (bounds - normals @ centre) / lengths
    # Stopping just short of the boundary keeps the logs of the risks finite.
    distances *= 1 - 1e-7
    # Few of the rows ever bind, so start with the nearest and add any that a solution crosses.
    active = np.argsort(distances)[: 10 * size]
    start = np.zeros(size)
    for attempt in range(12):
        linear = {
            "type": "ineq",
            "fun": lambda z, rows=active: distances[rows] - walls[rows] @ z,
            "jac": lambda z, rows=active: -walls[rows],
        }
        found = minimize(
            objective,
            start,
            jac=True,
            method="SLSQP",
            constraints=[*constraints, linear][: 1 + bool(len(active))],
            options={"ftol": 1e-9, "maxiter": 200},
        )
        excess = walls @ found.x - distances
        crossed = np.setdiff1d(np.flatnonzero(excess > -1e-3), active)
        settled = found.success or (attempt > 2 and found.status == 8)
        if settled and room(found.x) > -1e-5 and not (excess > 1e-7).any():
            return float(function((centre + root @ found.x)[None])[0])
        active = np.union1d(active, crossed[np.argsort(-excess[crossed])[: 10 * size]])
        start = found.x * (
            0.7 if room(found.x) > -1 and not (excess > 1e-7).any() else 0.1**attempt / 9
        )
    return np.nan


def profile_p_value(maximum: Maximum, normal: Array) -> float:
    """The likelihood-ratio test that `normal @ theta` is 0, where no boundary limits theta."""
    others = null_space(normal[None])
    optimum = maximum.height(maximum.theta)

    def derivatives(z: Array) -> tuple[Array, Array]:
        gradient, curvature = maximum.derivatives(others @ z)
        return gradient @ others, others.T @ curvature @ others

    z = np.zeros(others.shape[1])
    if len(z):
        z = maximise(lambda z: maximum.height(others @ z), derivatives, z, None, 1e-12).theta
    return float(special.chdtrc(1, max(2 * (optimum - maximum.height(others @ z)), 0)))


def _inside(maximum: Maximum, drop: float) -> tuple[Array, Array]:
    """A point of the likelihood region that is clear of the boundary, and the region's shape."""
    theta = maximum.theta
    if maximum.on_boundary:
        # Concavity keeps this step towards a valid point within a fifth of the drop.
        start = maximum.posterior.start()
        fall = maximum.height(theta) - maximum.height(start)
        theta = theta + min(0.1, 0.2 * drop / max(fall, 1e-9)) * (start - theta)
    free = maximum.separation @ maximum.separation.T
    curvature = maximum.curvature + free
    if maximum.on_boundary:
        curvature = curvature + np.eye(len(theta))  # where the likelihood is linear, it has none
    return theta, covariance_root(solve(curvature, np.eye(len(theta))))
