"""A density that is known at many points."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesbin._numerics.arrays import Array

_BINS = 1024


@dataclass(frozen=True, eq=False)
class TabulatedDensity:
    points: Array  # rising
    heights: Array  # with an area of 1

    @classmethod
    def of(cls, points: Array, heights: Array) -> Self:
        """From points in any order, and heights on any scale."""
        points, places = np.unique(points, return_index=True)
        return cls(points, heights[places] / np.trapezoid(heights[places], points))

    @classmethod
    def of_draws(cls, draws: Array) -> Self:
        """A kernel estimate, drawn in so that smoothing leaves the spread as it was."""
        from scipy.ndimage import gaussian_filter1d

        draws = draws[np.isfinite(draws)]
        least, low, centre, high, most = np.quantile(draws, [0.0002, 0.16, 0.5, 0.84, 0.9998])
        spread = min((high - low) / 2, draws.std()) or 1e-9
        share = 1.4 * len(np.unique(draws)) ** -0.2
        width = share * spread
        ends = np.clip(
            [least - 3 * width, most + 3 * width], *centre + np.array([-40, 40]) * spread
        )
        counts, edges = np.histogram(draws, _BINS, tuple(ends))
        heights = gaussian_filter1d(1.0 * counts, width / (edges[1] - edges[0]), mode="constant")
        middles = (edges[1:] + edges[:-1]) / 2
        return cls.of(centre + (middles - centre) / np.hypot(1, share), heights)

    def at(self, points: Array) -> Array:
        return np.interp(points, self.points, self.heights, left=0, right=0)

    @property
    def _below(self) -> Array:
        areas = np.diff(self.points) * (self.heights[1:] + self.heights[:-1]) / 2
        return np.append(0, areas.cumsum())

    def quantile(self, probabilities: Any) -> Array:
        return np.interp(probabilities, self._below, self.points)

    def times(self, factors: Array, bounds: tuple[float, float]) -> Self:
        """That of the variable times any one of some positive factors, within bounds."""
        reach = np.clip(self.points[[0, -1]] * factors.max(), *bounds)
        edges = np.linspace(reach[0], reach[1], 300)
        edges = np.union1d(edges[edges < self.points[0]], edges[edges > self.points[-1]])
        edges = np.union1d(edges, np.linspace(self.points[0], self.points[-1], 150))
        below = np.interp(edges / factors[:, None], self.points, self._below).mean(axis=0)
        return self.of(edges, np.gradient(below, edges))
