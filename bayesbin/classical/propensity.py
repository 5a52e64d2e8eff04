"""Propensities, their inverse weights, and the weighted risks with their influence, on arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.newton import Optimum, maximise, solve
from bayesbin.design.transforms import weighted_quantile
from bayesbin.errors import BayesbinError

_NO_CHANCE = 1e-9  # where the search leaves a propensity whose true maximum is at 0


@dataclass(frozen=True, eq=False)
class Weighting:
    """A multinomial logit model of who gets each level, which for two levels is a logistic one."""

    basis: Array  # spans the covariates and a constant
    codes: Array
    events: Array
    people: Array
    target: Array  # for each level, 1 if its people belong to the population
    truncate: float
    start: Array | float = 0  # for the search; a resample sets out from the data's coefficients

    @cached_property
    def received(self) -> Array:
        return (self.codes == np.arange(len(self.target))[:, None]).T.astype(float)

    def _logs(self, theta: Array) -> Array:
        # Each level's values lie together in memory, which makes sums over a few levels quick.
        eta = np.zeros((len(self.target), len(self.codes)))
        eta[1:] = theta.reshape(-1, self.basis.shape[1]) @ self.basis.T
        eta -= eta.max(axis=0)
        return (eta - np.log(np.exp(eta).sum(axis=0))).T

    def _information(self, chances: Array) -> Array:
        def block(j: int, k: int) -> Array:
            curvature = self.people * chances[:, j] * ((j == k) - chances[:, k])
            return self.basis.T @ (self.basis * curvature[:, None])

        others = range(1, len(self.target))
        return np.block([[block(j, k) for k in others] for j in others])

    @cached_property
    def optimum(self) -> Optimum:
        observed = self.received * self.people[:, None]

        def height(theta: Array) -> float:
            return float((observed * self._logs(theta)).sum())

        def derivatives(theta: Array) -> tuple[Array, Array]:
            chances = np.exp(self._logs(theta))
            residuals = observed[:, 1:] - chances[:, 1:] * self.people[:, None]
            return (residuals.T @ self.basis).ravel(), self._information(chances)

        start = self.start + np.zeros(self.basis.shape[1] * (len(self.target) - 1))
        return maximise(height, derivatives, start, None, 1e-12)

    @cached_property
    def propensity(self) -> Array:
        """Each row's chance of the level that it has."""
        return (self.chances * self.received).sum(axis=1)

    @cached_property
    def chances(self) -> Array:
        """Each row's chance of each level."""
        chances = np.exp(self._logs(self.optimum.theta))
        belongs = (chances @ self.target > 1e3 * _NO_CHANCE) | (self.target[self.codes] > 0)
        if (belongs & (chances.min(axis=1) < _NO_CHANCE)).any() or not self.optimum.converged:
            raise BayesbinError(
                "The covariates leave some people no chance of one of the exposure's levels, so "
                "nobody can be weighted to stand in for them. Merge or drop rare covariate levels, "
                "or keep to the people who could have had each exposure."
            )
        return chances

    @cached_property
    def _untruncated(self) -> Array:
        """Stabilised: scaled so that each level's weights average about 1."""
        shares = self.people @ self.received / self.people.sum()
        weights = self.chances @ self.target / self.propensity
        return weights * shares[self.codes] / (shares @ self.target)

    @cached_property
    def weights(self) -> Array:
        if not self.truncate:
            return self._untruncated
        tails = [self.truncate, 1 - self.truncate]
        return np.clip(self._untruncated, *weighted_quantile(self._untruncated, self.people, tails))

    @cached_property
    def totals(self) -> Array:
        return (self.weights * self.people) @ self.received

    @cached_property
    def risks(self) -> Array:
        return (self.weights * self.events) @ self.received / self.totals

    def influence(self) -> Array:
        """How far one of a row's people moves each level's risk by moving the propensities."""
        chances, received = self.chances, self.received
        residuals = (received - chances)[:, 1:]
        belonging = np.maximum(chances @ self.target, 1e-300)[:, None]
        # The derivative of a log weight by each linear predictor. Truncated weights stay put.
        slopes = (chances * (self.target / belonging - 1))[:, 1:] - residuals
        score = self.weights * (self.events - self.people * self.risks[self.codes])
        score *= self.weights == self._untruncated
        by_level = received * score[:, None] / self.totals
        gradient = np.vstack([self.basis.T @ (by_level * slope[:, None]) for slope in slopes.T])
        steps = np.split(solve(self._information(chances), gradient), residuals.shape[1])
        parts = (self.basis @ step * r[:, None] for step, r in zip(steps, residuals.T, strict=True))
        return sum(parts, np.zeros(1))
