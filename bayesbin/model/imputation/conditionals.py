"""The model of one variable given others: normal on its scale, or multinomial for its levels."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.model.imputation.regressions import (
    Glm,
    GroupEffects,
    logistic_derivatives,
    moment,
    normal_draw,
    predictor,
)
from bayesbin.model.imputation.variables import Variable

_SLOPE_SD, _INTERCEPT_SD = 2.5, 10.0  # of priors that only steady a sparse or collinear fit


class Conditional(ABC):
    """It holds the variable's present values, and its parameters, in every chain."""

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
        self.places = self.target[:, self.gaps]  # of the imputed values, on the normal scale

    def update(
        self, features: Array, products: Array, weights: Array, rng: np.random.Generator
    ) -> None:
        self.target = features[:, self.own.start]
        if self.variable.is_heaped:
            self.target = self._latent(self.eta(features)[0], rng)
            self.places = self.target[:, self.gaps]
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
    """Given the other levels' coefficients, each level's are those of a logistic regression."""

    def _start(self) -> None:
        features, shape = self.variable.features, (len(self.codes), len(self.reads))
        self.levels = features.argmax(axis=1)  # all but the commonest, which is the reference
        self._fits = [Glm(np.zeros(shape), self.prior) for _ in self.levels]

    def update(
        self, features: Array, products: Array, weights: Array, rng: np.random.Generator
    ) -> None:
        design = features[:, self.reads]
        odds = np.exp(self.eta(features)) if len(self.levels) > 1 else None
        for number, (fit, groups) in enumerate(zip(self._fits, self.groups, strict=True)):
            events = weights * (self.codes == self.levels[number])
            derivatives = logistic_derivatives(events, weights)
            rivals: Array | float = 0.0
            if odds is not None:
                odds[number] = 0
                rivals = np.log1p(odds.sum(axis=0))

            def height(eta: Array, events: Array = events) -> Array:
                return np.vecdot(events, eta) - np.logaddexp(0, eta) @ weights

            offset = sum(group.at() for group in groups) - rivals
            drawn = fit.draw(design, offset, derivatives, height, rng)
            self.coefficients[number][:, self.reads] = drawn
            if odds is None and not groups:
                continue
            eta = predictor(drawn, design) + offset
            for group in groups:
                before = group.at()
                group.update(*derivatives(eta), rng)
                eta += group.at() - before
            if odds is not None:
                odds[number] = np.exp(eta + rivals)

    def log_odds(self, eta: Array) -> Array:
        """Of every level, against the reference."""
        every = np.zeros((len(self.levels) + 1, *eta.shape[1:]))
        every[self.levels] = eta
        return every

    def log_density(self, eta: Array, rows: Array) -> Array:
        is_own = self.codes[:, rows] == self.levels[:, None, None, None]
        return (eta * is_own).sum(axis=0) - np.log1p(np.exp(eta).sum(axis=0))
