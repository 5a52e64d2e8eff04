"""Coordinates in which a multilevel posterior is nearly spherical, whatever the groups' SDs.

With the likelihood's quadratic approximation held fixed, a group's effects are normal given the
other parameters, and the chains move their standardised residuals. That is non-centred for small
groups and centred for large ones. The coefficients are scaled by their spread at those SDs too.
The approximation only shapes the coordinates, so the draws are exact.

`mapped` and `gradient` have a column for each point, which is quickest. The others have rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.blocks import BLOCK_CELLS, slices
from bayesbin._numerics.newton import solve
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.grouped_likelihood import Quadratic
from bayesbin.inference.samplers.hmc.conditional_effects import (
    ConditionalEffects,
    PlacedEffects,
    integrated,
)
from bayesbin.inference.samplers.hmc.skewed_scales import SkewedScales
from bayesbin.inference.samplers.hmc.truncated_effects import Cut, Truncation
from bayesbin.inference.samplers.learnt_scale import Funnel

_STEP = 1e-6  # of a learnt scale's position, for its derivative


class Mapped(NamedTuple):
    position: Array
    theta: Array
    spread: Array  # of the whitened coefficients
    terms: list[PlacedEffects]
    cut: Cut | None


@dataclass(frozen=True, eq=False)
class GroupCoordinates:
    """A position has the parameters' own layout, and keeps correlations and any auxiliary one.

    Any learnt scales of the coefficients come last, here and in `theta`.
    """

    posterior: LogPosterior
    terms: list[ConditionalEffects]  # the term with the fewest groups first
    anchor: Array  # the parameters at which they were made, with the coefficients' approximate mean
    root: Array  # of the coefficients' covariance there
    shares: Array  # of the variance along each column of `root`, that each group SD causes
    skewed: SkewedScales
    funnel: Funnel | None
    truncation: Truncation | None = None

    @classmethod
    def of(
        cls, posterior: LogPosterior, quadratic: Quadratic, draws: Array | None = None
    ) -> "GroupCoordinates":
        """`draws` of the parameters, if there are any yet, shape the coordinates of the SDs."""
        layout, anchor = posterior.layout, quadratic.centre.copy()
        size, hessian, score = layout.coefficients, quadratic.information, quadratic.score
        terms: list[ConditionalEffects] = []
        responses, ordered = [], sorted(layout.terms, key=lambda term: term.effects.shape[1])
        for number, term in reversed(list(enumerate(ordered))):
            earlier = np.concatenate(
                [np.arange(size), *(t.effects.ravel() for t in ordered[:number])]
            )
            effects, hessian, score, response = integrated(term, earlier, hessian, score, anchor)
            terms.insert(0, effects)
            responses.append((term, response[:size].toarray()))
        gradient, curvature = (part[:size] for part in posterior.prior_derivatives(anchor))
        information = hessian[:size, :size].toarray() + curvature[:, :size]
        root = covariance_root(solve(information, np.eye(size)))
        anchor[:size] = solve(
            information, score[:size] + gradient + curvature[:, :size] @ anchor[:size]
        )
        caused = {}
        for term, response in responses:
            for place, part in zip(
                term.log_sd, np.hsplit(root.T @ response, len(term.log_sd)), strict=True
            ):
                caused[place] = np.exp(2 * anchor[place]) * part @ part.T
        # Unequal weights keep apart the directions that belong to different SDs.
        together = sum(weight * part for weight, part in enumerate(caused.values(), 5))
        axes = np.linalg.eigh(together)[1]
        shares = np.column_stack([np.vecdot(axes.T @ caused[p], axes.T) for p in sorted(caused)])
        shares /= np.maximum(shares.sum(axis=1, keepdims=True) / 0.999, 1)
        prior = posterior.prior
        funnel = Funnel.of(prior, anchor[:size], root) if prior.blocks else None
        if draws is None:
            spreads = scale_spreads(terms, anchor)
            skewed = SkewedScales.symmetric(anchor[layout.log_sds], spreads[layout.log_sds])
        else:
            skewed = SkewedScales.fitted(draws[:, layout.log_sds].T)
        return cls(posterior, terms, anchor, root @ axes, shares, skewed, funnel)

    @property
    def width(self) -> int:
        return self.posterior.size + (0 if self.funnel is None else len(self.funnel.anchor))

    @cached_property
    def _learnt(self) -> tuple[Array, Array]:
        """The learnt log scales at a position of 0, and their change for each unit."""
        assert self.funnel is not None
        mean, sd = self.funnel.scale_moments(self.posterior.prior.hyperprior, 1 / 3)
        shared = np.exp(self.funnel.anchor[len(mean) :] / 3)  # a horseshoe's global scale
        mean, sd = np.append(mean, shared), np.append(sd, shared)
        return 3 * np.log(mean)[:, None], np.minimum(3 * sd / mean, 1)[:, None]

    @cached_property
    def _sds(self) -> slice:
        return self.posterior.layout.log_sds

    def astype(self, precision: type) -> "GroupCoordinates":
        return replace(self, terms=[effects.astype(precision) for effects in self.terms])

    def _variance_ratios(self, theta: Array) -> Array:
        return np.exp(2 * (theta[self._sds] - self.anchor[self._sds, None]))

    def _spread(self, theta: Array) -> Array:
        return np.sqrt(1 + self.shares @ (self._variance_ratios(theta) - 1))

    def _unlearnt(self, position: Array, spread: Array) -> Array:
        """The coefficients, were any learnt scales at their anchor."""
        size = len(self.root)
        return self.anchor[:size, None] + self.root @ (spread * position[:size])

    def _learning(self, unlearnt: Array, of_scales: Array) -> tuple[Array, Array, Array]:
        """The coefficients, their learnt log scales, and what those add to the log density."""
        assert self.funnel is not None
        log_scales, prior = self._learnt[0] + self._learnt[1] * of_scales, self.posterior.prior
        moved, log_jacobian = self.funnel.moved(unlearnt.T, self.funnel.anchor, log_scales.T)
        padded = np.pad(moved, [(0, 0), (0, len(prior.shapes) - len(unlearnt))])
        return moved.T, log_scales, log_jacobian + prior.learning(padded, log_scales.T)

    def mapped(self, position: Array) -> Mapped:
        theta, learnt = position.copy(), self.posterior.size
        theta[self._sds] = self.skewed.log_sds(position[self._sds])
        spread = self._spread(theta)
        coefficients = self._unlearnt(position, spread)
        if self.funnel is not None:
            coefficients, theta[learnt:], _ = self._learning(coefficients, position[learnt:])
        theta[: len(self.root)] = coefficients
        terms = [effects.place(theta) for effects in self.terms[:-1]]
        cut = None if self.truncation is None else self.truncation.cut(theta)
        return Mapped(position, theta, spread, [*terms, self.terms[-1].place(theta)], cut)

    def theta(self, positions: Array) -> Array:
        spans = slices(len(positions), max(BLOCK_CELLS // positions.shape[1], 8))
        theta = np.empty(positions.shape)
        for span in spans:
            theta[span] = self.mapped(np.ascontiguousarray(positions[span].T)).theta.T
        return theta

    def positions(self, theta: Array) -> Array:
        """The inverse of `theta`."""
        theta, size = np.ascontiguousarray(theta.T), len(self.root)
        position = theta.copy()
        position[self._sds] = self.skewed.inverse(theta[self._sds])
        if self.funnel is not None:
            log_scales = theta[self.posterior.size :]
            position[self.posterior.size :] = (log_scales - self._learnt[0]) / self._learnt[1]
            position[:size] = self.funnel.moved(theta[:size].T, log_scales.T, self.funnel.anchor)[
                0
            ].T
        position[:size] = np.linalg.solve(self.root, position[:size] - self.anchor[:size, None])
        position[:size] /= self._spread(theta)
        for effects in self.terms:
            effects.by_column(position)[:] = effects.residuals(theta)
        if self.truncation is not None:
            self.truncation.uncut(theta, position)
        return position.T.copy()

    def log_density(self, positions: Array) -> Array:
        position, theta, spread, terms, cut = self.mapped(np.ascontiguousarray(positions.T))
        size = self.posterior.size
        total = np.log(spread).sum(axis=0) + sum(placed.log_density for placed in terms)
        total += self.skewed.log_jacobian(position[self._sds])
        if cut is not None:
            total += cut.log_slopes.sum(axis=0)
        if self.funnel is not None:
            total += self._learning(self._unlearnt(position, spread), position[size:])[2]
        return total + self.posterior.log_density_within(theta[:size].T)

    def gradient(self, mapped: Mapped, by_theta: Array, weight: Array | float = 1.0) -> Array:
        """By the position, of a function of the parameters plus `weight` times the effects' prior.

        That prior comes with the log Jacobian. `by_theta` is the function's own gradient.
        """
        (position, theta, spread, terms, cut), size = mapped, len(self.root)
        gradient = np.zeros_like(position)
        gradient[: len(by_theta)] = by_theta
        self.terms[-1].carry_back(terms[-1], gradient, weight)
        if self.truncation and cut:
            self.truncation.carry_back(cut, gradient)
        for effects, placed in zip(self.terms[-2::-1], terms[-2::-1], strict=True):
            effects.carry_back(placed, gradient, weight)
        if self.funnel is not None:
            self._carry_back_learning(mapped, gradient, weight)
        whitened = self.root.T @ gradient[:size]
        gradient[:size] = spread * whitened
        by_spread = whitened * position[:size] + weight / spread
        by_sds = self._variance_ratios(theta) * (self.shares.T @ (by_spread / spread))
        by_sds += gradient[self._sds]
        gradient[self._sds] = self.skewed.carried_back(position[self._sds], by_sds, weight)
        return gradient

    def _carry_back_learning(self, mapped: Mapped, gradient: Array, weight: Array | float) -> None:
        """The learnt scales take differences of the coefficients' small map, all in one call."""
        assert self.funnel is not None
        size, learnt = len(self.root), slice(self.posterior.size, None)
        count, points = gradient[learnt].shape
        nudged = mapped.position[learnt, None] + _STEP * np.eye(count, count + 1, 1)[..., None]
        unlearnt = np.tile(self._unlearnt(mapped.position, mapped.spread), count + 1)
        moved, _, added = self._learning(unlearnt, nudged.reshape(count, -1))
        values = (gradient[:size, None] * moved.reshape(size, -1, points)).sum(axis=0)
        values += weight * added.reshape(-1, points)
        gradient[learnt] = (values[1:] - values[0]) / _STEP
        log_scales = mapped.theta[learnt].T
        pull = weight * self.funnel.pull(mapped.theta[:size].T, log_scales).T
        gradient[:size] = self.funnel.carried_back((gradient[:size] + pull).T, log_scales).T


def scale_spreads(terms: list[ConditionalEffects], theta: Array) -> Array:
    """Among the parameters, roughly the posterior SD of each log SD and correlation."""
    spreads = np.ones(len(theta))
    for effects in terms:
        term, reliability = effects.term, (effects.reliabilities(theta) ** 2).sum(axis=1)
        spreads[term.log_sd] = (2 * reliability + 2) ** -0.5
        spreads[term.correlation] = (reliability.min() + 4) ** -0.5
    return spreads
