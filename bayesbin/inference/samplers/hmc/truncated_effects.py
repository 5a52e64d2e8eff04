"""Varying intercepts that cannot leave the valid risks.

Given the other parameters, a group's valid intercepts form an interval. Its residual is taken to
the same quantile of a normal distribution that is cut off to that interval. So a path meets no
wall, however many groups press on the boundary. Arrays have a column for each point.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.valid_groups import log_mass, truncated_quantile, truncated_residual
from bayesbin.inference.grouped_likelihood import RowBlock
from bayesbin.inference.samplers.hmc.conditional_effects import ConditionalEffects

_FAR = 1e4  # in SDs, for an end that nothing limits
_WIDEST_SWING = 5  # of an end, in the effect's SDs. A wider one is as hard as a wall
_SIGNS = np.array([-1, 1])[:, None, None]  # of the low end and the high one


class _Interval(NamedTuple):
    ends: Array  # low and high, as residuals
    is_binding: Array  # for each end, whether a row sets it
    sd: Array  # of an effect given the other parameters
    offset: Array  # its mean, in those SDs
    shrinkage: Array  # its variance, as a share of the prior's


class Cut(NamedTuple):
    """The steps from free residuals to valid ones."""

    interval: _Interval
    free: Array
    valid: Array
    log_mass: Array

    @property
    def log_slopes(self) -> Array:
        return self.log_mass + (self.valid**2 - self.free**2) / 2


@dataclass(frozen=True, eq=False)
class Truncation:
    """Of the last term's effects, in those groups that have rows near the boundary."""

    effects: ConditionalEffects
    places: Array
    rows: RowBlock  # group by group, and without this term
    sizes: Array  # how many of them each group has
    limits: Array  # of a valid linear predictor

    @classmethod
    def of(
        cls, effects: ConditionalEffects, rows: DesignMatrix, limits: Array, points: Array
    ) -> "Truncation | None":
        """For parameters that are spread as `points` are.

        None unless the term is an intercept, and wide enough to give way to the boundary.
        """
        own = [pair for pair in rows.groups if pair[0][0] in effects.term.effects]
        if len(own) != 1 or (own[0][1] != 1).any():
            return None
        others = replace(rows, groups=tuple(pair for pair in rows.groups if pair is not own[0]))

        def of_rows(some: Array) -> Truncation:
            places, sizes = np.unique(own[0][0][some], return_counts=True)
            block = RowBlock.of(others[some], np.float64)
            return cls(effects, places, block, sizes, limits[:, None, None])

        # Few rows ever bind, even at points twice as far out. The density still checks them all.
        order = np.argsort(own[0][0], kind="stable")
        wider = 2 * points - points.mean(axis=1, keepdims=True)
        is_binding = of_rows(order)._extremes(wider)[1][np.isfinite(limits)]
        found = of_rows(order[is_binding.any(axis=(0, 2))])
        interval = found._interval(points)
        distances = (interval.ends * interval.sd)[np.isfinite(limits)]
        swings = distances.std(axis=2) / np.median(interval.sd, axis=1)
        return found if np.median(swings) < _WIDEST_SWING else None

    @property
    def _groups(self) -> Array:
        return self.places - self.effects.term.effects[0, 0]

    def _extremes(self, theta: Array) -> tuple[Array, Array]:
        """Each group's lowest and highest linear predictor, and which rows have them."""
        eta, starts = self.rows.eta(theta), self.sizes.cumsum() - self.sizes
        extremes = np.array([np.minimum.reduceat(eta, starts), np.maximum.reduceat(eta, starts)])
        return extremes, extremes.repeat(self.sizes, axis=1) == eta

    def _interval(self, theta: Array) -> _Interval:
        (scale, root, _), (extremes, is_binding) = (
            self.effects.factors(theta),
            self._extremes(theta),
        )
        ratio = 1 / root.rows[0][0][self._groups]
        sd = scale.rows[0][0] * ratio
        offset = sd * self.effects.score_at(theta)[0][self._groups]
        ends = np.clip((self.limits - extremes) / sd - offset, -_FAR, _FAR)
        return _Interval(ends, is_binding, sd, offset, ratio**2)

    def cut(self, theta: Array) -> Cut:
        """Turn the residuals in `theta` into valid ones. The earlier terms must be placed."""
        interval, free = self._interval(theta), theta[self.places].astype(float)
        low, high = interval.ends
        theta[self.places] = valid = truncated_quantile(low, high, free)
        return Cut(interval, free, valid, log_mass(low, high))

    def uncut(self, theta: Array, position: Array) -> None:
        """The inverse of `cut`, for the residuals in `position`."""
        low, high = self._interval(theta).ends
        position[self.places] = truncated_residual(low, high, position[self.places])

    def carry_back(self, cut: Cut, gradient: Array) -> None:
        """Take `gradient` back through `cut`, and add that of its log Jacobian."""
        ends, is_binding, sd, offset, shrinkage = cut.interval
        by_valid = gradient[self.places] + cut.valid
        gradient[self.places] = by_valid * np.exp(cut.log_slopes) - cut.free
        follows = special.ndtr(_SIGNS * cut.free) * np.exp((cut.valid**2 - ends**2) / 2)
        heights = np.exp(-(ends**2) / 2 - cut.log_mass) / np.sqrt(2 * np.pi)
        by_ends, effects = by_valid * follows + _SIGNS * heights, self.effects
        gradient[effects.term.log_sd] -= (by_ends * (ends + 2 * offset) * shrinkage).sum((0, 1))
        gradient[effects.earlier] += effects.coupling[self._groups].T @ (sd * by_ends.sum(axis=0))
        by_eta = -(is_binding * (by_ends / sd).repeat(self.sizes, axis=1)).sum(axis=0)
        self.rows.add_gradient(by_eta, gradient)
