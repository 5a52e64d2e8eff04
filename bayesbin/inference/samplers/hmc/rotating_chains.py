"""HMC for a posterior that is nearly normal in the chains' coordinates.

A standard normal distribution's paths are circles, which are followed exactly. The gradient only
kicks the velocity by what the posterior adds to that distribution. So a few steps make a path,
even in thousands of dimensions, where leapfrog steps would have to shrink. This is split HMC.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import cos, sin
from typing import Self

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.samplers.hmc.chains import Chains
from bayesbin.inference.samplers.independence.proposal import matched

_DURATION = 1.8  # a quarter turn, which takes pi / 2, forgets where it began
_MOST_STEPS = 100


@dataclass(frozen=True, eq=False, kw_only=True)
class RotatingChains(Chains):
    """`centre` and `root` are for the first coordinates. The others are standard already."""

    log_density: Callable[[Array], Array]
    # For a column of each point: the gradient or, at those marked as beyond a wall, its normal.
    steering: Callable[[Array], tuple[Array, Array]]
    precision: type = np.float64  # of the paths

    longest_step, tuning_paths = _DURATION, 8

    def _acceptance(self, step: float) -> float:
        # A rejection is worth avoiding while a path's gradients cost less than the rest of a draw.
        return float(np.interp(step, (0.05, 0.4), (0.7, 0.87)))

    def _log_density(self, theta: Array) -> Array:
        return self.log_density(theta)

    def with_tuned_step(self, rng: np.random.Generator) -> Self:
        # Acceptance drops with each step fewer in a path, so a few lucky paths would overshoot.
        tuned = super().with_tuned_step(rng)
        return replace(tuned, step=min(tuned.step, (tuned.step * self.step) ** 0.5))

    def refitted(self, visited: Array) -> Self:
        points = visited[..., : len(self.root)].reshape(-1, len(self.root))
        root = matched(self.centre, self.root, points, np.ones(len(points)), len(points) / 2)[1]
        return replace(self, centre=points.mean(axis=0), root=root)

    def _positions(self, z: Array) -> Array:
        positions, first = z.copy(), slice(len(self.root))
        positions[first] = self.centre[:, None] + self.root @ z[first]
        return positions

    def _kick(self, z: Array, velocity: Array, step: float) -> None:
        """Beyond a wall, the velocity is reflected instead. Either keeps the chain exact."""
        force, beyond = self.steering(self._positions(z))
        force[: len(self.root)] = self.root.T @ force[: len(self.root)]
        normal = force[:, beyond]
        force += z
        force *= step
        if beyond.any():
            along = (velocity[:, beyond] * normal).sum(axis=0) / (normal**2).sum(axis=0)
            force[:, beyond] = -2 * along * normal
        velocity += force

    def _path(self, theta: Array, step: float, rng: np.random.Generator) -> tuple[Array, Array]:
        # Varied steps and durations get a chain out of a stiff corner, or an orbit.
        duration, step = _DURATION * rng.uniform(0.85, 1.15), step * rng.uniform(0.6, 1.4)
        count = min(max(round(duration / step), 1), _MOST_STEPS)
        step, first = min(duration / count, 2 * step), slice(len(self.root))
        z: Array = theta.T.astype(self.precision, order="C")
        z[first] = np.linalg.solve(self.root, (theta[:, first] - self.centre).T)
        velocity = rng.standard_normal(z.shape, self.precision)  # type: ignore[call-overload]
        energy = _kinetic(velocity)
        # A kick in the middle of each step needs one gradient fewer than a kick at each end.
        z, velocity = _rotated(z, velocity, step / 2)
        for left in reversed(range(count)):
            self._kick(z, velocity, step)
            z, velocity = _rotated(z, velocity, step if left else step / 2)
        return self._positions(z.astype(float)).T, energy - _kinetic(velocity)


def _rotated(z: Array, velocity: Array, angle: float) -> tuple[Array, Array]:
    return cos(angle) * z + sin(angle) * velocity, cos(angle) * velocity - sin(angle) * z


def _kinetic(velocity: Array) -> Array:
    return np.ones(len(velocity)) @ np.square(velocity) / 2
