"""Draws of a regression's parameters given completed data, for several chains at once.

Designs have the axes chain, feature and row. A draw is from the normal approximation at the mode.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import numpy as np

from bayesbin._numerics.arrays import Array

type Derivatives = Callable[[Array], tuple[Array, Array]]  # each row's score and weight, at eta

_MOST_STEPS = 40
_LONGEST_STEP = 3.0  # in any linear predictor, if the step is not checked
_ARRIVED = 0.5  # the squared length of a step, in standard errors, that is not worth checking
_MOST_LOG_ODDS = 700.0  # whose exponential is still finite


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
    curvature: Array = field(init=False)  # of the log posterior, at the last draw

    def draw(
        self,
        design: Array,
        offset: Array | float,
        derivatives: Derivatives,
        height: Callable[[Array], Array],
        rng: np.random.Generator,
    ) -> Array:
        """`height` gives each chain's log-likelihood at the linear predictors."""
        return self._climb(design, offset, derivatives, height, rng) + self.mode

    def _predictor(self, coefficients: Array, design: Array) -> Array:
        return predictor(coefficients, design)

    def _sums(self, design: Array, score: Array, weight: Array) -> tuple[Array, Array]:
        """The log-likelihood's gradient and curvature."""
        return moment(design, score), gram(design, weight)

    def _log_prior(self, coefficients: Array) -> Array:
        return np.vecdot(self.pull - moment(self.precision, coefficients) / 2, coefficients)

    def _climb(
        self,
        design: Array,
        offset: Array | float,
        derivatives: Derivatives,
        height: Callable[[Array], Array],
        rng: np.random.Generator,
    ) -> Array:
        """Move to the mode, and draw a deviation from it."""

        def log_posterior(coefficients: Array) -> Array:
            eta = self._predictor(coefficients, design) + offset
            return height(eta) + self._log_prior(coefficients)

        # New imputations move the mode by about a standard error in each direction.
        usual = 10 + 4 * self.mode.shape[1] if self.is_smooth else _ARRIVED
        for _ in range(_MOST_STEPS):
            eta = self._predictor(self.mode, design) + offset
            gradient, curvature = self._sums(design, *derivatives(eta))
            gradient += self.pull - moment(self.precision, self.mode)
            self.curvature = curvature + self.precision
            step, deviation = normal_draw(self.curvature, gradient, rng)
            is_near = np.vecdot(step, gradient).max() < usual
            if is_near and not self.is_smooth:
                break
            length = np.ones((len(step), 1))
            if not is_near or np.abs(self._predictor(step, design)).max() > _LONGEST_STEP:
                before = height(eta) + self._log_prior(self.mode)
                for _ in range(_MOST_STEPS):
                    is_better = log_posterior(self.mode + length * step) >= before - 1e-6
                    if is_better.all():
                        break
                    length[~is_better] /= 2
            self.mode += length * step
            if is_near:
                break
        return deviation


class Multinomial(Glm):
    """Several levels' coefficients, end to end. Linear predictors are by level, chain and row."""

    def draw_levels(
        self,
        design: Array,
        offset: Array,
        is_own: Array,
        weights: Array,
        rng: np.random.Generator,
    ) -> Array:
        """By level, chain and feature. `is_own` says whether each row has each level."""
        events = weights * is_own

        def derivatives(eta: Array) -> tuple[Array, Array]:
            risks = level_risks(eta)
            return events - weights * risks, risks

        def height(eta: Array) -> Array:
            return np.vecdot(events, eta).sum(axis=0) - log_total_odds(eta) @ weights

        self._weights = weights
        deviation = self._climb(design, offset, derivatives, height, rng)
        change, length = self._predictor(deviation, design), np.ones((len(deviation), 1))
        if np.abs(change).max() > _LONGEST_STEP:
            # Beside an empty cell the likelihood is a cliff, which a normal draw can fall over. It
            # is drawn in until it is about as likely as the approximation took it to be.
            eta = self._predictor(self.mode, design) + offset
            fall = np.vecdot(deviation, moment(self.curvature, deviation)) / 2
            floor = height(eta) + self._log_prior(self.mode) - 1.2 * fall - 1
            for _ in range(_MOST_STEPS):
                prior = self._log_prior(self.mode + length * deviation)
                if (is_likely := height(eta + length * change) + prior >= floor).all():
                    break
                length[~is_likely] *= 0.8
        drawn = self.mode + length * deviation
        return drawn.reshape(len(design), len(events), -1).swapaxes(0, 1)

    def _predictor(self, coefficients: Array, design: Array) -> Array:
        return (coefficients.reshape(len(design), -1, design.shape[1]) @ design).swapaxes(0, 1)

    def _sums(self, design: Array, score: Array, weight: Array) -> tuple[Array, Array]:
        """Here `weight` holds the levels' risks, from which each pair's weight follows."""
        (chains, size, _), count = design.shape, len(score)
        curvature = np.empty((chains, count, size, count, size))
        for j, k in combinations_with_replacement(range(count), 2):
            block = gram(design, self._weights * weight[j] * ((j == k) - weight[k]))
            curvature[:, j, :, k] = curvature[:, k, :, j] = block
        gradient = score.swapaxes(0, 1) @ design.mT
        return gradient.reshape(chains, -1), curvature.reshape(chains, count * size, -1)


def level_risks(eta: Array) -> Array:
    """From log odds against a reference level, which run along the first axis."""
    odds = np.exp(np.minimum(eta, _MOST_LOG_ODDS))
    return odds / (1 + odds.sum(axis=0))


def log_total_odds(eta: Array) -> Array:
    """Of the same levels and their reference."""
    top = eta.max(axis=0, initial=0)
    return top + np.log(np.exp(-top) + np.exp(eta - top).sum(axis=0))


def logistic_derivatives(events: Array, people: Array) -> Derivatives:
    def derivatives(eta: Array) -> tuple[Array, Array]:
        risk = 1 / (1 + np.exp(-eta))
        expected = people * risk
        return events - expected, expected * (1 - risk)

    return derivatives
