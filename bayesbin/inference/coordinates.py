"""The unbounded, roughly whitened coordinates in which NUTS moves."""

from dataclasses import dataclass

import numpy as np

from bayesbin.arrays import Array, Namespace, Tensor, covariance_root
from bayesbin.inference.modes import Mode
from bayesbin.inference.problem import Problem
from bayesbin.inference.region import Region
from bayesbin.inference.stretches import Gentle, Soft
from bayesbin.layout import Layout


@dataclass(frozen=True, eq=False)
class Coordinates:
    stretch: Soft
    centres: list[Array]  # one for each mode of the model without its groups, as are the roots
    roots: list[Array]

    @classmethod
    def of(cls, problem: Problem, modes: list[Mode], rng: np.random.Generator) -> "Coordinates":
        steepness = np.sqrt(max(problem.likelihood.people.sum(), 1))
        region = problem.without_groups().region
        if region is None:
            return cls(Soft(steepness), [m.theta for m in modes], [m.root for m in modes])
        clouds = [mode.cloud(rng) for mode in modes]
        is_clear = problem.layout.shapes or region.contains(clouds[0]).mean() > 0.95
        stretch = (Gentle if is_clear else Soft)(steepness)
        centres, roots = zip(*(moments(region.position(c, stretch)) for c in clouds), strict=True)
        return cls(stretch, list(centres), list(roots))


def moments(points: Array) -> tuple[Array, Array]:
    """The mean, and a root of the covariance."""
    return points.mean(axis=0), covariance_root(np.atleast_2d(np.cov(points.T)))


def parameters(
    position: Tensor, layout: Layout, region: Region | None, stretch: Soft, xp: Namespace
) -> tuple[Tensor, Tensor]:
    """The parameters at a position, and the log Jacobian of keeping their risks valid."""
    theta = layout.with_effects(position, xp)
    return (theta, 0.0) if region is None else region.theta(theta, stretch, xp)
