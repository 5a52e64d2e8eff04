"""The exact posterior of two independent risks under Beta priors, by quadrature."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.effects.uncertainty import Draws
from bayesbin.links import LINKS, Link
from bayesbin.results.estimates import Estimates

# Evenly spaced normal scores reach far into both tails with few nodes.
_SCORES = np.linspace(-7, 7, 1401)
# With every shape this large, no density meets 0 or 1 at an angle, and a tenth of the nodes do.
_SMOOTH = 20


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of link(risk1) - link(risk0), or of one link(risk). `scale` leads back to the measure."""

    link: Link
    scale: Link
    subtracted: Array | None  # the two shapes of a Beta distribution
    added: Array

    def _quantiles(self, shapes: Array, probabilities: Any) -> Array:
        risks = special.betaincinv(*shapes, probabilities)
        return self.link.apply(np.clip(risks, 1e-300, 1 - 1e-16))

    def _below(self, shapes: Array, eta: Array) -> Array:
        return special.betainc(*shapes, np.clip(self.link.inverse(eta, NUMPY), 0, 1))

    @cached_property
    def _cdf(self) -> Callable[[Any], Any]:
        added, subtracted = self.added, self.subtracted
        if subtracted is None:
            return partial(self._below, added)
        scores = _SCORES[:: 10 if min(*added, *subtracted) >= _SMOOTH else 1]
        weights = special.softmax(-(scores**2) / 2)
        first, second = (self._quantiles(one, special.ndtr(scores)) for one in (subtracted, added))
        # Over the narrower of the two, the other's distribution function varies smoothly.
        if np.cov(first, aweights=weights, ddof=0) < np.cov(second, aweights=weights, ddof=0):
            return lambda gap: weights @ self._below(added, first + gap)
        return lambda gap: 1 - weights @ self._below(subtracted, second - gap)

    def cdf(self, value: float) -> float:
        with np.errstate(all="ignore"):
            gap = self.scale.apply(np.float64(value))
            return 0.0 if np.isnan(gap) else float(self._cdf(gap))

    def quantile(self, probability: float) -> float:
        if self.subtracted is None:
            gap = float(self._quantiles(self.added, probability))
        else:
            # The gap passes either end only if one of the two risks passes its own quantile.
            tails = np.array([probability, 1 + probability]) / 2
            ends = self._quantiles(self.added, tails) - self._quantiles(self.subtracted, 1 - tails)
            gap = _root(lambda gap: self._cdf(np.float64(gap)) - probability, *ends)
        return float(self.scale.inverse(gap, NUMPY))

    def summary(self, ci_prob: float) -> list[float]:
        median, first, third = map(self.quantile, (0.5, 0.25, 0.75))

        def excess(distance: float) -> float:
            return self.cdf(median + distance) - self.cdf(median - distance) - 0.5

        deviation = _root(excess, *sorted([median - first, third - median]))
        limits = [self.quantile((1 + sign * ci_prob) / 2) for sign in (-1, 1)]
        return [median, deviation / special.ndtri(0.75), *limits]


def _root(rising: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    if rising(low) >= 0:
        return low
    return (
        high if rising(high) <= 0 else brentq(rising, low, high, xtol=1e-30, rtol=1e-9, disp=False)
    )


@dataclass(frozen=True, eq=False)
class ExactDraws(Draws):
    """Draws to look at, which are summarised from their known distributions instead."""

    distributions: tuple[Distribution, ...] = ()

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        with np.errstate(all="ignore"):
            return np.array([one.summary(ci_prob) for one in self.distributions])


# For each measure: its link, and which of the two risks it subtracts and adds.
_FORMS = {
    "risk0": ("identity", None, 0),
    "risk1": ("identity", None, 1),
    "odds0": ("logit", None, 0),
    "odds1": ("logit", None, 1),
    "RD": ("identity", 0, 1),
    "RR": ("log", 0, 1),
    "OR": ("logit", 0, 1),
}


@dataclass(frozen=True, eq=False, repr=False)
class BetaPosterior(Estimates):
    """The exact posterior of a 2x2 table, as `TwoByTwo.posterior` holds it.

    `summary` and `probability` have no Monte Carlo error. `draws` are independent draws.

    Attributes
    ----------
    shapes : numpy.ndarray
        By contrast and risk, the two shapes of the Beta posterior.

    Examples
    --------
    >>> import bayesbin as bb
    >>> table = bb.classical.two_by_two("outcome ~ rx", bb.load_data("indo_rct"))
    >>> table.posterior.shapes.tolist()
    [[[53.0, 256.0], [28.0, 269.0]]]
    """

    shapes: Array  # by contrast and risk, the two shapes

    def measure(self, name: str) -> ExactDraws:
        """Return a measure's draws, with its exact distributions.

        :meta private:
        """
        points = super().measure(name).points
        link, subtracted, added = _FORMS[name]
        form = partial(Distribution, LINKS[link], self.measures[name].scale)
        exact = (form(None if subtracted is None else s[subtracted], s[added]) for s in self.shapes)
        return ExactDraws(points, 1, tuple(exact))

    def probability(
        self, measure: str, *, below: float | None = None, above: float | None = None
    ) -> Any:
        """Find the exact probability that a measure is below a value, above one, or between two.

        Parameters
        ----------
        measure : str
            The measure, such as "RD", "RR" or "OR".
        below, above : float, optional
            The upper and the lower bound. Give one or both.

        Returns
        -------
        float or pandas.Series
            The posterior probability, or a Series of them if there are several contrasts.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = bb.classical.two_by_two("outcome ~ rx", bb.load_data("indo_rct"))
        >>> round(table.posterior.probability("RR", below=1), 3)
        0.998
        """
        rough = super().probability(measure, below=below, above=above)
        exact = [
            (1.0 if below is None else one.cdf(below)) - (0.0 if above is None else one.cdf(above))
            for one in self.measure(measure).distributions
        ]
        return exact[0] if len(exact) == 1 else pd.Series(exact, rough.index, name=rough.name)
