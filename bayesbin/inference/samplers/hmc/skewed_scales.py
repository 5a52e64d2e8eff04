"""Coordinates in which the log of a group SD is nearly normal.

Where the data allow an SD of zero, its log has a long left tail and a steep right one. A path then
lingers in the first, and overshoots in the second. So the log SD is made a function of u whose
slope is `spread * exp(-asinh(skew * u))`. That is a parabola far to the left, which turns an
exponential tail into a normal one, and a logarithm far to the right.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array

_SKEWS = np.linspace(0.001, 0.4, 21)


def _bent(u: Array, skew: Array) -> Array:
    angle = np.arcsinh(skew * u)
    return (angle - np.expm1(-2 * angle) / 2) / (2 * skew)


@dataclass(frozen=True, eq=False)
class SkewedScales:
    """Every array has a row for each SD."""

    median: Array
    spread: Array
    skew: Array

    @classmethod
    def symmetric(cls, median: Array, spread: Array) -> Self:
        return cls(median[:, None], spread[:, None], np.full((len(median), 1), _SKEWS[0]))

    @classmethod
    def fitted(cls, log_sds: Array) -> Self:
        """With the skew that makes the draws' normal quantile plot straightest."""
        count, ordered = log_sds.shape[1], np.sort(log_sds)
        shapes = _bent(special.ndtri((np.arange(count) + 0.5) / count), _SKEWS[:, None])
        means, sds = shapes.mean(axis=1, keepdims=True), shapes.std(axis=1, keepdims=True)
        covariances = ordered @ ((shapes - means) / sds).T / count
        # A well-known SD is hardly skewed, whatever a few draws may suggest.
        covariances[:, 1:][_SKEWS[1:] > 0.6 * ordered.std(axis=1, keepdims=True)] = 0
        best = covariances.argmax(axis=1)
        spread = np.maximum(covariances.max(axis=1, keepdims=True) / sds[best], 1e-12)
        median = ordered.mean(axis=1, keepdims=True) - spread * means[best]
        return cls(median, spread, _SKEWS[best, None])

    def log_sds(self, u: Array) -> Array:
        return self.median + self.spread * _bent(u, self.skew)

    def inverse(self, log_sds: Array) -> Array:
        squared_slope = special.wrightomega(
            1 - 4 * self.skew * (log_sds - self.median) / self.spread
        )
        return np.sinh(-np.log(squared_slope) / 2) / self.skew

    def log_jacobian(self, u: Array) -> Array:
        return -np.arcsinh(self.skew * u).sum(axis=0)

    def carried_back(self, u: Array, by_log_sds: Array, weight: Array | float) -> Array:
        """The gradient by u, with `weight` times that of the log Jacobian."""
        length = np.hypot(1, self.skew * u)
        return by_log_sds * self.spread * (length - self.skew * u) - weight * self.skew / length
