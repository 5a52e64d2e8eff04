"""How sure we are, kept apart from what is estimated.

An estimand is a plain function of a matrix with one set of coefficients in each row. The classes
here choose those rows, and turn the function's values into an estimate, an error and an interval.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import BLOCK_CELLS
from bayesbin.errors import BayesbinError, finite_number
from bayesbin.links import LINKS, Link

COLUMNS = ["estimate", "std_error", "ci_lower", "ci_upper"]
LEAST_VALID_SHARE = 0.1
MAD_OF_NORMAL = special.ndtri(0.75)
_STEP = 1e-3  # of a standard error, for central differences


@dataclass(frozen=True, eq=False)
class Uncertain(ABC):
    """Quantities evaluated at several sets of coefficients, which run along the first axis."""

    points: Array

    def map(self, function: Callable[[Array], Array]) -> Self:
        """The same uncertainty about a function of these quantities."""
        with np.errstate(all="ignore"):
            return replace(self, points=function(self.points))

    @property
    @abstractmethod
    def held(self) -> Array:
        """The points that the fit holds to be possible, and whose risks must be valid."""

    @abstractmethod
    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        """The four `COLUMNS`, along a new last axis. A Wald interval is symmetric on `scale`."""

    def p_value(self, null: float, scale: Link = LINKS["identity"]) -> Array:
        """Of the two-sided Wald test."""
        raise BayesbinError("A posterior has no p-values. Use probability(), or fit_ml().")


@dataclass(frozen=True, eq=False)
class Draws(Uncertain):
    """Posterior or prior draws, chain after chain. NaN marks a draw that is left out."""

    chains: int = 1
    # For risks, where some round to 0 or 1. Whatever picks or masks the risks does so to these.
    log_odds: Array | None = field(default=None, kw_only=True)

    def map(self, function: Callable[[Array], Array]) -> Self:
        with np.errstate(all="ignore"):
            log_odds = None if self.log_odds is None else function(self.log_odds)
            return replace(self, points=function(self.points), log_odds=log_odds)

    @property
    def held(self) -> Array:
        return self.points

    @property
    def _weights(self) -> Array:
        return np.ones(len(self.points))

    def within(self, low: float, high: float) -> Array:
        """Whether each draw lies between the limits of a `span`."""
        return (self.points > low) & ((self.points < high) | (high == np.inf))

    def probability(self, low: float, high: float) -> Array:
        """Of lying between them, among the draws that are not left out."""
        with np.errstate(invalid="ignore"):
            return self._weights @ self.within(low, high) / (self._weights @ ~np.isnan(self.points))

    @property
    def by_chain(self) -> Array:
        return self.points.reshape(self.chains, -1, *self.points.shape[1:])

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        if self.points.size > 4 * BLOCK_CELLS and self.points.ndim > 1 and self.points.shape[1] > 1:
            # Sorting copies its input several times over, so a long curve goes in pieces.
            pieces = np.array_split(self.points, 2, axis=1)
            return np.concatenate([Draws(piece).summary(ci_prob) for piece in pieces])
        ordered = np.moveaxis(self.points, 0, -1).copy()
        ordered.sort()
        return sorted_summary(ordered, ci_prob)


@dataclass(frozen=True, eq=False)
class WeightedDraws(Draws):
    """Draws that each count by a weight."""

    weights: Array = field(kw_only=True)

    @property
    def _weights(self) -> Array:
        return self.weights

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        columns = self.points.reshape(len(self.points), -1).T
        figures = [self._figures(values, ci_prob) for values in columns]
        return np.array(figures).reshape(*self.points.shape[1:], len(COLUMNS))

    def _figures(self, values: Array, ci_prob: float) -> list[float]:
        order = values.argsort()[: len(values) - np.count_nonzero(np.isnan(values))]
        if not len(order):
            return [np.nan] * len(COLUMNS)
        ordered, weights = values[order], self.weights[order]
        reached = weights.cumsum()
        below = (reached - weights / 2) / reached[-1]
        median, lower, upper = np.interp(
            [0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2], below, ordered
        )
        # The distribution function gives the median deviation too, which spares a second sort.
        upper_half = slice(max(ordered.searchsorted(median) - 1, 0), None)
        reach = ordered[upper_half] - median
        within = below[upper_half] - np.interp(median - reach, ordered, below)
        deviation = np.interp(0.5, within, reach)
        return [median, deviation / MAD_OF_NORMAL, lower, upper]


def span(below: float | None, above: float | None) -> tuple[float, float]:
    """The limits of the event that a quantity lies below a value, above one, or between two."""
    if below is None and above is None:
        raise BayesbinError("Give below=, above= or both, as in ('RR', below=1).")
    low = -np.inf if above is None else finite_number("above", above)
    high = np.inf if below is None else finite_number("below", below)
    if low >= high:
        raise BayesbinError(f"No value lies above {low:g} and below {high:g}. Swap them.")
    return low, high


def sorted_summary(ordered: Array, ci_prob: float) -> Array:
    """The `COLUMNS` of draws that are sorted along the last axis."""
    probabilities = np.array([0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2])
    is_whole = np.isfinite(ordered[..., [0, -1]]).all()
    valid = np.full((*ordered.shape[:-1], 1), ordered.shape[-1])
    if not is_whole:
        valid -= np.isnan(ordered).sum(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        quantiles = _quantiles(ordered, valid, probabilities)
        median = quantiles[..., :1]
        if is_whole:
            deviation = _median_deviation(ordered, median.astype(ordered.dtype, copy=False))
        else:
            deviation = _quantiles(np.sort(np.abs(ordered - median)), valid, probabilities[:1])
    table = np.concatenate([median, deviation / MAD_OF_NORMAL, quantiles[..., 1:]], axis=-1)
    return np.where(valid < LEAST_VALID_SHARE * ordered.shape[-1], np.nan, table)


def _median_deviation(ordered: Array, median: Array) -> Array:
    """The values nearest the median lie side by side, which spares a second sort."""
    count = ordered.shape[-1]
    below = median - ordered[..., : count // 2 + 1]
    above = ordered[..., (count - 1) // 2 :] - median
    narrowest = [
        np.maximum(below[..., : below.shape[-1] - skip], above[..., skip:]).min(-1, keepdims=True)
        for skip in (0, 1 - count % 2)
    ]
    return (narrowest[0] + narrowest[1]) / 2


def _quantiles(ordered: Array, valid: Array, probabilities: Array) -> Array:
    """NumPy's default quantiles of the first `valid` values; nanquantile loops over rows."""
    position = probabilities * np.maximum(valid - 1, 0)
    low = np.take_along_axis(ordered, np.floor(position).astype(int), axis=-1)
    high = np.take_along_axis(ordered, np.ceil(position).astype(int), axis=-1)
    return np.where(low == high, low, low + (high - low) * (position % 1))


@dataclass(frozen=True, eq=False)
class DeltaMethod(Uncertain):
    """The delta method: an estimate, then a small step either way along each source of error."""

    df: float = field(default=np.inf, kw_only=True)  # finite for Student's t

    @classmethod
    def around(cls, estimate: Array, loadings: Array) -> "DeltaMethod":
        """`loadings` has a row for each independent source of error, of unit variance."""
        steps = _STEP * loadings
        return DeltaMethod(np.concatenate([estimate[None], estimate + steps, estimate - steps]))

    @property
    def held(self) -> Array:
        return self.points[:1]

    @property
    def loadings(self) -> Array:
        forward, back = self.points[1:].reshape(2, len(self.points) // 2, *self.points.shape[1:])
        with np.errstate(invalid="ignore"):
            return (forward - back) / (2 * _STEP)

    @cached_property
    def std_error(self) -> Array:
        return np.where(np.isnan(self.points[0]), np.nan, np.linalg.norm(self.loadings, axis=0))

    def _on(self, scale: Link) -> tuple[Array, Array]:
        centre = scale.apply(self.points[0])
        error = self.std_error
        return centre, np.where(error == 0, 0, error / np.exp(scale.log_slope(centre)))

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        with np.errstate(all="ignore"):
            centre, error = self._on(scale)
            margin = special.stdtrit(self.df, (1 + ci_prob) / 2) * error
            limits = [scale.inverse(centre + sign * margin, NUMPY) for sign in (-1, 1)]
        return np.stack([self.points[0], self.std_error, *limits], axis=-1)

    def p_value(self, null: float, scale: Link = LINKS["identity"]) -> Array:
        with np.errstate(all="ignore"):
            centre, error = self._on(scale)
            return 2 * special.stdtr(self.df, -np.abs(centre - scale.apply(null)) / error)


type Search = Callable[[Callable[[Array], Array], float], float]


@dataclass(frozen=True, eq=False)
class Profiled(DeltaMethod):
    """Profile-likelihood limits. Any steps in `points` are the error from sampling covariates."""

    function: Callable[[Array], Array]  # of the coefficients
    highest: Search  # value of a scalar function, in the likelihood region of a given probability

    def map(self, function: Callable[[Array], Array]) -> Self:
        return replace(super().map(function), function=lambda coef: function(self.function(coef)))

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        estimate = self.points[0]
        limits = np.full((*estimate.shape, 2), np.nan)
        with np.errstate(all="ignore"):
            centre, error = self._on(scale)
            for index in np.ndindex(estimate.shape):
                for side, sign in enumerate((-1, 1)):
                    if np.isnan(centre[index]) or sign * centre[index] == np.inf:
                        limits[index][side] = centre[index]
                    else:
                        component = self._component(index, scale, sign)
                        limits[index][side] = sign * self.highest(component, ci_prob)
            # Independent errors add in squares, on each side by itself (the MOVER method).
            margin = special.ndtri((1 + ci_prob) / 2) * error
            widened = centre[..., None] + [-1, 1] * np.hypot(
                limits - centre[..., None], margin[..., None]
            )
            limits = scale.inverse(np.where(np.isfinite(widened), widened, limits), NUMPY)
        low, high = np.minimum(limits[..., 0], estimate), np.maximum(limits[..., 1], estimate)
        return np.stack([estimate, np.full(estimate.shape, np.nan), low, high], axis=-1)

    def _component(
        self, index: tuple[int, ...], scale: Link, sign: int
    ) -> Callable[[Array], Array]:
        return lambda coef: sign * scale.apply(np.moveaxis(self.function(coef), 0, -1)[index])

    def p_value(self, null: float, scale: Link = LINKS["identity"]) -> Array:
        return np.full(self.points.shape[1:], np.nan)


@dataclass(frozen=True, eq=False)
class Joined(Uncertain):
    """Quantities whose errors were worked out apart, side by side along the second axis.

    Only functions that treat each place on that axis by itself may be mapped over them.
    """

    parts: tuple[Uncertain, ...]

    def map(self, function: Callable[[Array], Array]) -> Self:
        parts = tuple(part.map(function) for part in self.parts)
        return replace(super().map(function), parts=parts)

    @property
    def held(self) -> Array:
        return self.points

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        return np.concatenate([part.summary(ci_prob, scale) for part in self.parts])

    def p_value(self, null: float, scale: Link = LINKS["identity"]) -> Array:
        return np.concatenate([part.p_value(null, scale) for part in self.parts])


def join(parts: list[Uncertain]) -> Uncertain:
    held = np.concatenate([part.held for part in parts], axis=1)
    if not isinstance(first := parts[0], Draws):
        return Joined(held, (*parts,))
    own = [getattr(part, "log_odds", None) for part in parts]
    if all(log_odds is None for log_odds in own):
        return replace(first, points=held)
    log_odds = [special.logit(p.held) if x is None else x for p, x in zip(parts, own, strict=True)]
    return replace(first, points=held, log_odds=np.concatenate(log_odds, axis=1))
