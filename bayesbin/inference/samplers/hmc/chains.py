"""Hamiltonian Monte Carlo that bounces off linear walls, with many chains moving at once.

It serves where no one proposal resembles the posterior: with many coefficients, above all where
many of them press on the boundary. It knows a density and its walls, and nothing about models.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import ClassVar, Self

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import progress
from bayesbin.inference.samplers.independence.proposal import matched

# Points to proposals, and the log of their Metropolis-Hastings correction.
type Leap = Callable[[Array, np.random.Generator], tuple[Array, Array]]

_DURATION = 1.8  # of a path; a quarter turn of a standard normal distribution takes pi / 2
_ACCEPTANCE = 0.7
_MOST_STEPS = 100
_MOST_BOUNCES = 40  # in one step
_WARM_UP = (8, 8, 12, 16, 30)  # paths between one estimate of the covariance and the next
_UNWATCHED = 0.02  # how often a path may be lost through walls that are too far off to bounce on


@dataclass(frozen=True, eq=False)
class Target:
    """A density that is zero unless `normals @ theta < bounds`. Functions take rows of points."""

    log_density: Callable[[Array], Array]
    gradient: Callable[[Array], Array]  # only steers, so its errors cost speed and not exactness
    normals: Array
    bounds: Array
    leaps: list[Leap]  # to where paths would take too long to reach
    drawn_in: Callable[[Array], Array]  # tames long tails, which would swamp a covariance
    # For a funnel: each point's own speed along the axes, which a path must leave unchanged,
    # and the root of a covariance whose columns are those axes.
    pace: Callable[[Array], Array] = np.ones_like
    aligned: Callable[[Array], Array] = np.asarray


@dataclass(frozen=True, eq=False)
class Chains(ABC):
    """Paths that the Metropolis rule accepts or rejects, and the tuning of their step."""

    theta: Array  # by chain
    centre: Array
    root: Array  # they move in the coordinates z of centre + root @ z
    step: float = 0.2

    longest_step: ClassVar[float]
    tuning_paths: ClassVar[int]

    @abstractmethod
    def _log_density(self, theta: Array) -> Array: ...

    @abstractmethod
    def _path(self, theta: Array, step: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Where each chain ends, and the kinetic energy that it lost."""

    @abstractmethod
    def refitted(self, visited: Array) -> Self:
        """The same chains, in coordinates that whiten the points visited."""

    @property
    def _leaps(self) -> list[Leap]:
        return []

    def _acceptance(self, step: float) -> float:
        """What the step is tuned for."""
        return _ACCEPTANCE

    def with_tuned_step(self, rng: np.random.Generator) -> Self:
        return self.run(rng, self.tuning_paths, adapt=True)[0]

    def run(self, rng: np.random.Generator, draws: int, adapt: bool = False) -> tuple[Self, Array]:
        """The chains afterwards, and their draws (chain, draw, parameter).

        With `adapt` the step size changes on the way, and the draws are not exact.
        """
        theta, step = self.theta.copy(), self.step
        height = self._log_density(theta)
        kept = np.empty((len(theta), draws, theta.shape[1]))

        def offer(proposed: Array, log_factor: Array) -> float:
            """Move by the Metropolis rule, and return the mean chance of moving."""
            new_height = self._log_density(proposed)
            log_ratio = np.fmax(new_height - height + log_factor, -np.inf)
            moves = log_ratio > -rng.standard_exponential(len(theta))
            theta[moves], height[moves] = proposed[moves], new_height[moves]
            return np.exp(np.minimum(log_ratio, 0)).mean()

        with progress("Sampling", draws) as advance:
            for path in range(draws):
                chance = offer(*self._path(theta, step, rng))
                if adapt:
                    aim = self._acceptance(step)
                    excess = max(0.6 * (chance - aim) / (1 - aim), -1.5)
                    step = min(step * np.exp(excess / (1 + path) ** 0.5), self.longest_step)
                for leap in self._leaps:
                    offer(*leap(theta, rng))
                kept[:, path] = theta
                advance(1)
        return replace(self, theta=theta, step=step), kept


@dataclass(frozen=True, eq=False, kw_only=True)
class HamiltonianChains(Chains):
    """Their paths are leapfrog steps, which are straight between walls."""

    target: Target
    usual_pace: Array | float = 1.0

    longest_step, tuning_paths = 1.0, 12

    def _log_density(self, theta: Array) -> Array:
        return self.target.log_density(theta)

    @property
    def _leaps(self) -> list[Leap]:
        return self.target.leaps

    def warmed_up(self, rng: np.random.Generator) -> Self:
        chains = self._in_coordinates(self.centre, self.root, self.theta)
        for paths in _WARM_UP:
            chains, visited = chains.run(rng, paths, adapt=True)
            chains = chains.refitted(visited[:, paths // 4 :])
        return chains.with_tuned_step(rng)

    def refitted(self, visited: Array) -> Self:
        points = self.target.drawn_in(visited.reshape(-1, len(self.centre)))
        # A path leaves its chain only partly independent of where it was.
        root = matched(self.centre, self.root, points, np.ones(len(points)), len(points) / 3)[1]
        return self._in_coordinates(points.mean(axis=0), root, points)

    def _in_coordinates(self, centre: Array, root: Array, points: Array) -> Self:
        usual = np.sqrt((self.target.pace(points) ** 2).mean(axis=0)) + 1e-300
        return replace(self, centre=centre, root=self.target.aligned(root), usual_pace=usual)

    def _gradient(self, z: Array) -> Array:
        return self.target.gradient(self.centre + z @ self.root.T) @ self.root

    def _path(self, theta: Array, step: float, rng: np.random.Generator) -> tuple[Array, Array]:
        # Varied steps and durations get a chain out of a stiff corner, or an orbit.
        steps = step * rng.uniform(0.6, 1.4, (len(theta), 1))
        count = min(ceil(rng.uniform(0.7, 1.3) * _DURATION / step), _MOST_STEPS)
        z, velocity = (theta - self.centre) @ self._whiten, rng.standard_normal(theta.shape)
        pace = self.target.pace(theta) / self.usual_pace
        energy, kick = np.vecdot(velocity, velocity) / 2, steps / 2 * pace
        gradient = self._gradient(z)
        for _ in range(count):
            velocity += kick * gradient
            self._drift(z, velocity, pace, steps[:, 0].copy())
            gradient = self._gradient(z)
            velocity += kick * gradient
        return self.centre + z @ self.root.T, energy - np.vecdot(velocity, velocity) / 2

    @cached_property
    def _whiten(self) -> Array:
        return np.linalg.inv(self.root).T

    @cached_property
    def _walls(self) -> tuple[Array, Array]:
        """The unit normals and the distances of the walls that are near enough to matter."""
        normals = self.target.normals @ self.root
        lengths = np.linalg.norm(normals, axis=1)
        distances = (self.target.bounds - self.target.normals @ self.centre) / lengths
        order = np.argsort(-distances)
        near = order[np.cumsum(special.ndtr(-distances[order])) > _UNWATCHED]
        return _single(normals[near] / lengths[near, None]), _single(distances[near])

    def _drift(self, z: Array, velocity: Array, pace: Array, left: Array) -> None:
        """Move each chain for the time it has `left`, reflected at every wall. Works in place."""
        normals, distances = self._walls
        moving = np.arange(len(z) if len(normals) else 0)
        gaps = distances - _single(z[moving]) @ normals.T
        for _ in range(_MOST_BOUNCES):
            if not len(moving):
                break
            before, own = velocity[moving], pace[moving]
            closing = _single(before * own) @ normals.T
            # Rounding can leave the wall that was just met at no distance, or a little behind.
            urgency = closing / np.maximum(gaps, 1e-30)
            wall = urgency.argmax(axis=1)
            soonest = urgency[np.arange(len(moving)), wall]
            hits = soonest * left[moving] > 1
            moving, time, normal = moving[hits], 1 / soonest[hits, None], normals[wall[hits]]
            gaps = gaps[hits] - time * closing[hits]
            before, own = before[hits], own[hits]
            z[moving] += time * before * own
            left[moving] -= time[:, 0]
            normal = normal * own
            along = np.vecdot(before, normal) / np.vecdot(normal, normal)
            velocity[moving] = before - 2 * along[:, None] * normal
        # The reverse path would bounce as often, so giving up on both keeps the chain exact.
        velocity[moving] = np.nan
        z += left[:, None] * velocity * pace


def _single(values: Array) -> Array:
    # It is twice as quick, and the density has the last word on what lies inside the walls.
    return values.astype(np.float32)
