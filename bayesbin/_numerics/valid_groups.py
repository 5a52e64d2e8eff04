"""The normal distribution of a group's effects, cut off to those that keep every risk valid.

The effects are a triangular factor times standard normal entries. Given the later entries, the
valid values of the first form an interval, so that one is drawn or integrated in closed form.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import VaryingTerm

_FAR = 1e7  # in SDs, for an end that nothing limits


def held(rows: DesignMatrix, free: Sequence[bool]) -> DesignMatrix:
    """The rows without the varying columns that are `free`."""
    return replace(rows, groups=tuple(compress(rows.groups, np.logical_not(free))))


def covariance_factor(terms: Sequence[VaryingTerm], theta: Array) -> Array:
    """By draw, column and standard entry, for the terms' columns in turn."""
    width, start = sum(len(term.log_sd) for term in terms), 0
    factor = np.zeros((len(theta), width, width))
    for term in terms:
        own = slice(start, start := start + len(term.log_sd))
        for entry, unit in enumerate(np.eye(len(term.log_sd)), own.start):
            factor[:, own, entry] = np.hstack(term.scaled(theta, list(unit)))
    return factor


@dataclass(frozen=True, eq=False)
class Room:
    """How far the free columns may move the linear predictor, for each pattern of their values."""

    patterns: Array  # by pattern and column
    codes: list[Array]  # of each design's rows
    below: Array  # by pattern and draw, as is the next
    above: Array

    @classmethod
    def of(
        cls, designs: list[DesignMatrix], free: Sequence[bool], theta: Array, two_sided: bool
    ) -> "Room":
        values = [np.column_stack([x for _, x in compress(d.groups, free)]) for d in designs]
        patterns, codes = np.unique(np.vstack(values), axis=0, return_inverse=True)
        rows = DesignMatrix.stack([held(design, free) for design in designs])
        alike = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        above = two_sided - np.array([NUMPY.highest(rows[some], theta) for some in alike])
        below = np.full((len(patterns), 1), -np.inf)
        if two_sided:
            below = np.array([NUMPY.highest(rows[some].affine(-1), theta) for some in alike])
        return cls(patterns, np.split(codes, np.cumsum(list(map(len, designs)))[:-1]), below, above)

    def interval(self, factor: Array, later: Array) -> tuple[Array, Array]:
        """The first entry's ends, by draw and try. `later` is by entry and try, or by draw too."""
        low, high = np.full((2, len(factor), later.shape[-1]), [[[-_FAR]], [[_FAR]]])
        for pattern, below, above in zip(self.patterns, self.below, self.above, strict=True):
            first, rest = moves(pattern, factor, later)
            first = np.where(np.abs(first) < 1e-100, 1e-100, first)
            ends = (below[:, None] - rest) / first, (above[:, None] - rest) / first
            np.maximum(low, np.minimum(*ends), out=low)
            np.minimum(high, np.maximum(*ends), out=high)
        return np.minimum(low, _FAR), np.maximum(high, -_FAR)


def moves(pattern: Array, factor: Array, later: Array) -> tuple[Array, Array]:
    """What a unit of the first entry adds to the linear predictor, and what the later ones add."""
    loadings = pattern @ factor
    return loadings[:, :1], (loadings[:, None, 1:] @ later)[:, 0]


def _in_lower_tail(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """A sign, and the ends times it, as that tail keeps its digits. SciPy's truncnorm loops."""
    sign = np.where(low + high > 0, -1, 1)
    return sign, np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)


def log_mass(low: Array, high: Array) -> Array:
    """Of a standard normal variable, as in the next two. Minus infinity if the ends are crossed."""
    _, start, end = _in_lower_tail(low, high)
    whole = special.log_ndtr(end)
    with np.errstate(divide="ignore"):
        inside = whole + np.log(-np.expm1(special.log_ndtr(start) - whole))
    return np.where(low < high, inside, -np.inf)


def truncated_mean(low: Array, high: Array) -> Array:
    sign, *ends = _in_lower_tail(low, high)
    with np.errstate(over="ignore", invalid="ignore"):
        heights = np.exp(-np.square(ends) / 2 - log_mass(*ends)) / np.sqrt(2 * np.pi)
        return sign * np.clip(np.nan_to_num(heights[0] - heights[1]), *ends)


def _below(low: Array, high: Array, log_share: Array) -> Array:
    """The value with that share of the mass below it, for ends that lie in the lower tail."""
    inside = log_mass(low, high) + log_share
    return np.clip(special.ndtri_exp(np.logaddexp(special.log_ndtr(low), inside)), low, high)


def truncated_draw(low: Array, high: Array, rng: np.random.Generator) -> Array:
    sign, start, end = _in_lower_tail(low, high)
    return sign * _below(start, end, -rng.standard_exponential(low.shape))


def truncated_quantile(low: Array, high: Array, residual: Array) -> Array:
    """The value at the same quantile as a standard normal `residual`."""
    sign, start, end = _in_lower_tail(low, high)
    return sign * _below(start, end, special.log_ndtr(sign * residual))


def truncated_residual(low: Array, high: Array, value: Array) -> Array:
    """The inverse of `truncated_quantile`."""
    below, above = log_mass(low, value), log_mass(value, high)
    lesser = special.ndtri_exp(np.minimum(below, above) - log_mass(low, high))
    return np.where(below < above, lesser, -lesser)
