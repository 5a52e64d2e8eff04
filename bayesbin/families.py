"""The outcome's distribution given the linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbin.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.links import Link, OfEta


@dataclass(frozen=True)
class Part:
    """One summand of the log-likelihood: a count for each row times a function of its eta."""

    count: Callable[[Tensor, Tensor], Tensor]  # of the row's events and people
    value: OfEta
    derivatives: Callable[[Array], tuple[Array, Array]]  # first and second


@dataclass(frozen=True)
class Binomial:
    link: Link

    @property
    def parts(self) -> tuple[Part, Part]:
        return (
            Part(lambda events, people: events, self.link.log_p, self._event_derivatives),
            Part(lambda events, people: people - events, self.link.log_q, self._rest_derivatives),
        )

    def _event_derivatives(self, eta: Array) -> tuple[Array, Array]:
        first = np.exp(self.link.log_slope(eta) - self.link.log_p(eta, NUMPY))
        return first, np.where(first == 0, 0, first * (self.link.bend(eta) - first))

    def _rest_derivatives(self, eta: Array) -> tuple[Array, Array]:
        first = -np.exp(self.link.log_slope(eta) - self.link.log_q(eta, NUMPY))
        return first, first * (self.link.bend(eta) - first)

    def information(self, eta: Array) -> Array:
        """One person's expected information about eta."""
        link = self.link
        return np.exp(2 * link.log_slope(eta) - link.log_p(eta, NUMPY) - link.log_q(eta, NUMPY))

    def kernel(self, eta: Tensor, events: Tensor, people: Tensor, xp: Namespace) -> Tensor:
        """Each row's log-likelihood, without the binomial coefficient."""
        total = 0
        for part in self.parts:
            count = part.count(events, people)
            # A part that nobody had is evaluated at a harmless eta, so that 0 * inf never arises.
            harmless = xp.where(count > 0, eta, self.link.apply(0.5))
            total = total + count * part.value(harmless, xp)
        return total

    def constant(self, events: Array, people: Array) -> Array:
        """The log binomial coefficient."""
        return -special.betaln(events + 1, people - events + 1) - np.log(people + 1)

    def saturated(self, events: Array, people: Array) -> float:
        """The log-likelihood when each row has its own risk."""
        parts = (special.xlogy(count, count / people) for count in (events, people - events))
        return float((sum(parts) + self.constant(events, people)).sum())


FAMILIES = {"binomial": Binomial}
