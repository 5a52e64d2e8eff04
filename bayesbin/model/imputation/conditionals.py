"""The model of one variable given others: normal on its scale, or multinomial for its levels."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.model.imputation.regressions import (
    GroupEffects,
    Multinomial,
    log_total_odds,
    logistic_derivatives,
    moment,
    normal_draw,
)
from bayesbin.model.imputation.variables import Variable

_SLOPE_SD, _INTERCEPT_SD = 2.5, 10.0  # of priors that only steady a sparse or collinear fit
_MOST_LEVELS_AT_ONCE, _MOST_COEFFICIENTS_AT_ONCE = 8, 120


class Conditional(ABC):
    """It holds the variable's present values, and its parameters, in every chain.

    A gap's *state* is a level's code, or a place on a continuous variable's normal scale.
    """

    states: Array  # by chain and gap

    def __init__(
        self,
        variable: Variable,
        own: slice,
        reads: Array,
        groupings: list[Array],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        """`own` and `reads` are places among all the features, of which the first is constant."""
        self.variable, self.own, self.reads, self.gaps = variable, own, reads, variable.gaps
        self.codes = np.tile(variable.codes, (chains, 1))
        seen = variable.codes[variable.codes >= 0]
        self.codes[:, self.gaps] = rng.choice(seen, (chains, len(self.gaps)))
        count = len(variable.features)
        # By linear predictor, chain and feature, up to the last one that is read.
        self.coefficients = np.zeros((count, chains, max(reads.max() + 1, own.stop)))
        self.groups = [[GroupEffects(by, chains) for by in groupings] for _ in range(count)]
        self.prior = np.diag(np.where(reads == 0, _INTERCEPT_SD, _SLOPE_SD) ** -2.0)
        self._start()

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def update(
        self, features: Array, products: Array, weights: Array, rng: np.random.Generator
    ) -> None:
        """Draw the parameters. `products` are the features' weighted cross-products."""

    @abstractmethod
    def log_density(self, eta: Array, rows: Array) -> Array:
        """Of the present values in these rows. The first axis of `eta` is the linear predictor."""

    @abstractmethod
    def drawn(self, eta: Array, rng: np.random.Generator) -> Array:
        """States from this model alone."""

    def codes_at(self, states: Array) -> Array:
        return states

    def features_at(self, states: Array) -> Array:
        """With a new first axis, for the feature."""
        return self.variable.features[:, self.codes_at(states)]

    def move_to(self, states: Array, features: Array) -> None:
        """Take new states, and write them among all the `features`."""
        self.states, self.codes[:, self.gaps] = states, self.codes_at(states)
        features[:, self.own, self.gaps] = self.features_at(states).swapaxes(0, 1)

    def eta(self, features: Array, rows: Array | slice = slice(None)) -> Array:
        """By linear predictor, chain and row, from the `features` of those rows."""
        eta = self.coefficients.swapaxes(0, 1) @ features[:, : self.coefficients.shape[2]]
        for number, groups in enumerate(self.groups):
            for group in groups:
                eta[:, number] += group.at(rows)
        return eta.swapaxes(0, 1)


class Continuous(Conditional):
    def _start(self) -> None:
        self.variance = np.ones((len(self.codes), 1))
        self.target = self.variable.features[0][self.codes]
        self.states = self.target[:, self.gaps]

    def drawn(self, eta: Array, rng: np.random.Generator) -> Array:
        return eta[0] + np.sqrt(self.variance) * rng.standard_normal(eta[0].shape)

    def codes_at(self, states: Array) -> Array:
        assert self.variable.edges is not None
        return self.variable.edges.searchsorted(states)

    def features_at(self, states: Array) -> Array:
        # The nearest value would flatten the slopes wherever they lead beyond the observed range.
        return super().features_at(states) if self.variable.is_heaped else states[None]

    def update(
        self, features: Array, products: Array, weights: Array, rng: np.random.Generator
    ) -> None:
        self.target = features[:, self.own.start]
        if self.variable.is_heaped:
            self.target = self._latent(self.eta(features)[0], rng)
            self.states = self.target[:, self.gaps]
        (groups,) = self.groups
        within = self.target - sum(group.at() for group in groups)
        precision = products[:, self.reads[:, None], self.reads] / self.variance[..., None]
        score = moment(features, weights * within)[:, self.reads] / self.variance
        self.coefficients[0][:, self.reads] = sum(normal_draw(precision + self.prior, score, rng))
        residual = self.target - self.eta(features)[0]
        for group in groups:
            residual += group.at()
            group.update(
                weights * (residual - group.at()) / self.variance, weights / self.variance, rng
            )
            residual -= group.at()
        # The floor keeps a column that another determines from freezing the chain's arithmetic.
        squares = residual**2 @ weights + 1e-3
        self.variance = (squares / rng.chisquare(weights.sum() + 1, len(squares)))[:, None]

    def _latent(self, mean: Array, rng: np.random.Generator) -> Array:
        """A place on the normal scale within each value's stretch, as in an ordered probit."""
        edges, sd = np.r_[-np.inf, self.variable.edges, np.inf], np.sqrt(self.variance)
        low, high = edges[self.codes], edges[self.codes + 1]
        start, end = special.ndtr((low - mean) / sd), special.ndtr((high - mean) / sd)
        share = np.clip(start + (end - start) * rng.random(mean.shape), 1e-15, 1 - 1e-15)
        return np.clip(mean + sd * special.ndtri(share), low, high)

    def log_density(self, eta: Array, rows: Array) -> Array:
        return -((self.target[:, rows] - eta[0]) ** 2) / (2 * self.variance)


class Levels(Conditional):
    """Levels' coefficients are drawn in blocks, since those of neighbours are closely tied."""

    def _start(self) -> None:
        self.levels = self.variable.features.argmax(axis=1)  # all but the commonest, the reference
        self.states = self.codes[:, self.gaps]
        size = np.clip(_MOST_COEFFICIENTS_AT_ONCE // len(self.reads), 1, _MOST_LEVELS_AT_ONCE)
        places = np.arange(len(self.levels))
        self._blocks = [places[first : first + size] for first in places[::size]]
        self._fits = [
            Multinomial(np.zeros((len(self.codes), len(block) * len(self.reads))), self.prior)
            for block in self._blocks
        ]

    def update(
        self, features: Array, products: Array, weights: Array, rng: np.random.Generator
    ) -> None:
        design, is_own = features[:, self.reads], self.codes == self.levels[:, None, None]
        eta = self.eta(features)
        for block, fit in zip(self._blocks, self._fits, strict=True):
            # The prior widens with the coefficient, as a Cauchy's does, since one variable can all
            # but determine another.
            variance = np.tile(1 / self.prior.diagonal(), len(block)) + fit.mode**2 / 2
            fit.precision = np.eye(variance.shape[1]) / variance[:, None]
            offset = np.zeros((len(block), *self.codes.shape))
            if len(self._blocks) > 1:
                offset -= log_total_odds(np.delete(eta, block, axis=0))
            for place, number in enumerate(block):
                offset[place] += sum(group.at() for group in self.groups[number])
            drawn = fit.draw_levels(design, offset, is_own[block], weights, rng)
            change = drawn - self.coefficients[block][..., self.reads]
            eta[block] += (change.swapaxes(0, 1) @ design).swapaxes(0, 1)
            self.coefficients[np.ix_(block, np.arange(len(design)), self.reads)] = drawn
        for number, groups in enumerate(self.groups):
            rivals = log_total_odds(np.delete(eta, number, axis=0)) if groups else 0.0
            for group in groups:
                derivatives = logistic_derivatives(weights * is_own[number], weights)
                before = group.at()
                group.update(*derivatives(eta[number] - rivals), rng)
                eta[number] += group.at() - before

    def drawn(self, eta: Array, rng: np.random.Generator) -> Array:
        return drawn_level(self.log_odds(eta), rng)

    def log_odds(self, eta: Array) -> Array:
        """Of every level, against the reference."""
        every = np.zeros((len(self.levels) + 1, *eta.shape[1:]))
        every[self.levels] = eta
        return every

    def log_density(self, eta: Array, rows: Array) -> Array:
        is_own = self.codes[:, rows] == self.levels[:, None, None, None]
        return (eta * is_own).sum(axis=0) - log_total_odds(eta)


def drawn_level(log_weights: Array, rng: np.random.Generator) -> Array:
    """A level in proportion to its weight, which runs along the first axis."""
    reached = np.exp(log_weights - log_weights.max(axis=0)).cumsum(axis=0)
    return (reached[:-1] < reached[-1] * rng.random(reached.shape[1:])).sum(axis=0)
