"""The unbounded, roughly whitened coordinates in which NUTS moves."""

from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import Mode
from bayesbin.inference.transforms import Gentle, Soft


@dataclass(frozen=True, eq=False)
class Coordinates:
    transform: Soft
    centres: list[Array]  # one for each mode of the model without its groups, as are the roots
    roots: list[Array]

    @classmethod
    def of(
        cls, posterior: LogPosterior, modes: list[Mode], rng: np.random.Generator
    ) -> "Coordinates":
        steepness = np.sqrt(max(posterior.likelihood.people.sum(), 1))
        region = posterior.without_groups().region
        if region is None:
            return cls(Soft(steepness), [m.theta for m in modes], [m.root for m in modes])
        clouds = [mode.cloud(rng) for mode in modes]
        is_clear = posterior.layout.shapes or region.contains(clouds[0]).mean() > 0.95
        transform = (Gentle if is_clear else Soft)(steepness)
        centres, roots = zip(*(moments(region.position(c, transform)) for c in clouds), strict=True)
        return cls(transform, list(centres), list(roots))


def moments(points: Array) -> tuple[Array, Array]:
    """The mean, and a root of the covariance."""
    return points.mean(axis=0), covariance_root(np.atleast_2d(np.cov(points.T)))
