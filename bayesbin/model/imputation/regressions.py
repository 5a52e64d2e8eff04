"""Draws of a regression's parameters given completed data, for several chains at once.

Designs have the axes chain, feature and row. A draw is from the normal approximation at the mode.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array

type Derivatives = Callable[[Array], tuple[Array, Array]]  # each row's score and weight, at eta

_MOST_STEPS = 40
_LONGEST_STEP = 3.0  # in any linear predictor, if the step is not checked


def predictor(coefficients: Array, design: Array) -> Array:
    return (coefficients[:, None] @ design)[:, 0]


def moment(design: Array, values: Array) -> Array:
    return (design @ values[..., None])[..., 0]


def gram(design: Array, weights: Array) -> Array:
    return (design * weights[..., None, :]) @ design.mT


def normal_draw(precision: Array, score: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """The step to the mode of a normal distribution, and a draw of the deviation from it."""
    noise = moment(np.linalg.cholesky(precision), rng.standard_normal(score.shape))
    both = np.linalg.solve(precision, np.stack([score, noise], axis=-1))
    return both[..., 0], both[..., 1]


class GroupEffects:
    """Normal effects of one grouping, whose variance is learnt."""

    def __init__(self, groups: Array, chains: int, unit: float = 1.0) -> None:
        """`unit` is the size of a large effect."""
        levels, self.codes = np.unique(groups, return_inverse=True)
        self.values, self._unit = np.zeros((chains, len(levels))), unit
        self._variance = np.full((chains, 1), unit**2 / 4)
        self._places = (self.codes + len(levels) * np.arange(chains)[:, None]).ravel()

    def update(self, score: Array, weight: Array, rng: np.random.Generator) -> None:
        """From each row's derivatives by its group's effect."""
        shape = self.values.shape
        total, information = (
            np.bincount(self._places, np.broadcast_to(by_row, score.shape).ravel()).reshape(shape)
            for by_row in (score, weight)
        )
        precision = information + 1 / self._variance
        step = (total - self.values / self._variance) / precision
        step = np.clip(step, -2 * self._unit, 2 * self._unit)
        self.values += step + rng.standard_normal(shape) / np.sqrt(precision)
        squares = (self.values**2).sum(axis=1, keepdims=True) + (self._unit / 5) ** 2
        self._variance = squares / rng.chisquare(shape[1] + 1, (shape[0], 1))

    def at(self, rows: Array | slice = slice(None)) -> Array:
        return self.values[:, self.codes[rows]]


@dataclass(eq=False)
class Glm:
    """A concave likelihood under a normal prior. Its mode moves little from sweep to sweep."""

    mode: Array  # by chain and coefficient
    precision: Array  # of the prior
    pull: Array | float = 0.0  # the prior's gradient at zero
    is_smooth: bool = True  # False where a boundary makes every step worth checking

    def draw(
        self,
        design: Array,
        offset: Array | float,
        derivatives: Derivatives,
        height: Callable[[Array], Array],
        rng: np.random.Generator,
    ) -> Array:
        """`height` gives each chain's log-likelihood at the linear predictors."""

        def log_posterior(coefficients: Array, eta: Array) -> Array:
            prior = np.vecdot(self.pull - coefficients @ self.precision / 2, coefficients)
            return height(eta) + prior

        eta = predictor(self.mode, design) + offset
        # New imputations move the mode by about a standard error in each direction.
        usual = 10 + 4 * self.mode.shape[1] if self.is_smooth else 0.5
        for _ in range(_MOST_STEPS):
            score, weight = derivatives(eta)
            gradient = moment(design, score) + self.pull - self.mode @ self.precision
            step, deviation = normal_draw(gram(design, weight) + self.precision, gradient, rng)
            change = predictor(step, design)
            if np.vecdot(step, gradient).max() < usual:
                longest = np.abs(change).max(axis=1, keepdims=True)
                self.mode += self.is_smooth * step / np.maximum(longest / _LONGEST_STEP, 1)
                break
            before, length = log_posterior(self.mode, eta), np.ones((len(step), 1))
            for _ in range(_MOST_STEPS):
                after = log_posterior(self.mode + length * step, eta + length * change)
                if (is_better := after >= before - 1e-6).all():
                    break
                length[~is_better] /= 2
            self.mode += length * step
            eta += length * change
        return self.mode + deviation


def logistic_derivatives(events: Array, people: Array) -> Derivatives:
    def derivatives(eta: Array) -> tuple[Array, Array]:
        risk = 1 / (1 + np.exp(-eta))
        expected = people * risk
        return events - expected, expected * (1 - risk)

    return derivatives
