"""The outcome's distribution given the linear predictor.

A row is `people` who share a linear predictor, and `events` is the sum of their outcomes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import log, pi
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.errors import BayesbinError, choose, listing
from bayesbin.links import LINKS, Link
from bayesbin.priors.distributions import Flat, Normal, Prior, StudentT


@dataclass(frozen=True)
class Part:
    """One summand of the log-likelihood: a count for each row, times a function of eta and mean."""

    count: Callable[[Tensor, Tensor], Tensor]  # of the row's events and people
    value: Callable[[Tensor, Tensor, Namespace], Tensor]
    score: Callable[[Array, Array], Array]  # the derivative by eta
    second: Callable[[Array, Array, Array], Array]  # the second derivative, given the score too


@dataclass(frozen=True)
class Observed:
    """What default priors may know of the outcome, so that its units change no conclusion."""

    events: Array
    people: Array
    offset: Array

    @property
    def mean(self) -> float:
        return self.events.sum() / self.people.sum()

    @property
    def sd(self) -> float:
        return np.sqrt(
            np.average((self.events / self.people - self.mean) ** 2, weights=self.people)
        )


@dataclass(frozen=True)
class Family(ABC):
    link: Link
    auxiliary: Tensor = None  # the value of the second parameter, for a family that has one

    name: ClassVar[str]
    title: ClassVar[str]
    has_likelihood: ClassVar[bool] = True  # False for a working one, which only has the right mean
    links: ClassVar[tuple[str, ...]]  # the default first
    outcome: ClassVar[str]  # "binary", "count" or "continuous"
    auxiliary_name: ClassVar[str | None] = None  # as it is reported
    auxiliary_key: ClassVar[str] = ""  # what its prior is on

    def given(self, parameters: Tensor, coefficients: int, xp: Namespace = NUMPY) -> Self:
        """The family at some parameters, whose auxiliary one's log follows the coefficients."""
        if self.auxiliary_name is None:
            return self
        log_auxiliary = parameters[..., coefficients]
        return replace(
            self, auxiliary=xp.exp(log_auxiliary[:, None] if log_auxiliary.ndim else log_auxiliary)
        )

    def reported_auxiliary(self, auxiliary: Tensor) -> Tensor:
        return auxiliary

    def auxiliary_from(self, reported: Array) -> Array:
        """The inverse of `reported_auxiliary`."""
        return reported

    @property
    @abstractmethod
    def parts(self) -> tuple[Part, ...]: ...

    def remainder(self, mean: Tensor, xp: Namespace) -> Tensor:
        """One person's log-likelihood that does not depend on eta, if it is costly."""
        return 0

    def kernel(self, eta: Tensor, events: Tensor, people: Tensor, xp: Namespace) -> Tensor:
        """Each row's log-likelihood, without its `constant`."""
        mean = events / xp.maximum(people, 1e-300)
        total = people * self.remainder(mean, xp)
        for part in self.parts:
            count = part.count(events, people)
            # A part that nobody had is evaluated at a harmless eta, so that 0 * inf never arises.
            harmless = xp.where(count > 0, eta, self.link.apply(0.5))
            total = total + count * part.value(harmless, mean, xp)
        return total

    @abstractmethod
    def constant(self, events: Tensor, people: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """The rest of each row's log-likelihood."""

    @abstractmethod
    def variance(self, mean: Array) -> Array:
        """Of one person's outcome."""

    def information(self, eta: Array) -> Array:
        """One person's expected information about eta."""
        return np.exp(2 * self.link.log_slope(eta)) / self.variance(self.link.inverse(eta, NUMPY))

    def deviance(self, eta: Array, events: Array, people: Array) -> Array:
        """Twice each row's fall in log-likelihood from a mean of its own."""
        best = self.link.apply(np.maximum(events / people, 1e-300))
        return 2 * (
            self.kernel(best, events, people, NUMPY) - self.kernel(eta, events, people, NUMPY)
        )

    @abstractmethod
    def open_ends(self, events: Array, people: Array) -> tuple[Array, Array]:
        """For each row, whether eta could fall, or rise, for ever with no loss of likelihood."""

    @abstractmethod
    def central_eta(self, data: Observed) -> float:
        """A valid linear predictor that fits the outcome as a whole."""

    @abstractmethod
    def intercept_prior(self, data: Observed) -> Prior: ...

    def unit(self, data: Observed) -> float:
        """The size of a large change in eta, by which default priors are scaled."""
        return 1.0

    def group_scale(self, data: Observed) -> float:
        """The mean of a group SD's default prior."""
        return self.unit(data)

    @abstractmethod
    def distribution(self, mean: Tensor, people: Tensor) -> tuple[str, dict[str, Tensor]]:
        """PyMC's name and arguments for a row's observation."""

    def people_per_observation(self, people: Tensor) -> Tensor:
        """What a row's `events` are divided by to give its observation."""
        return people

    def observations(self, events: Array, people: Array) -> Array:
        values = events / self.people_per_observation(people)
        return values if self.outcome == "continuous" else np.rint(values).astype(np.int64)


@dataclass(frozen=True)
class Binomial(Family):
    name, title, links, outcome = "binomial", "binomial", tuple(LINKS), "binary"

    @property
    def parts(self) -> tuple[Part, ...]:
        link = self.link

        def second(eta: Array, mean: Array, score: Array) -> Array:
            return np.where(score == 0, 0, score * (link.curvature(eta) - score))

        return (
            Part(
                lambda events, people: events,
                lambda eta, mean, xp: link.log_p(eta, xp),
                lambda eta, mean: link.score_p(eta),
                second,
            ),
            Part(
                lambda events, people: people - events,
                lambda eta, mean, xp: link.log_q(eta, xp),
                lambda eta, mean: link.score_q(eta),
                second,
            ),
        )

    def constant(self, events: Tensor, people: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return -xp.betaln(events + 1, people - events + 1) - xp.log(people + 1)

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def information(self, eta: Array) -> Array:
        # Far out, the cloglog link gives zero times infinity.
        return np.fmax(-self.link.score_p(eta) * self.link.score_q(eta), 0)

    def deviance(self, eta: Array, events: Array, people: Array) -> Array:
        best = sum(special.xlogy(count, count / people) for count in (events, people - events))
        return 2 * (best - self.kernel(eta, events, people, NUMPY))

    def open_ends(self, events: Array, people: Array) -> tuple[Array, Array]:
        floor, ceiling = np.isfinite(self.link.unit_interval)
        return (events == 0) & ~floor, (events == people) & ~ceiling

    def _risk(self, data: Observed) -> float:
        return (data.events.sum() + 0.5) / (data.people.sum() + 1)

    def central_eta(self, data: Observed) -> float:
        return self.link.apply(self._risk(data))

    @property
    def _eta_is_risk(self) -> bool:
        return bool(np.isfinite(self.link.unit_interval).all())

    def intercept_prior(self, data: Observed) -> Prior:
        # A normal prior would drag the risk of a rare outcome upward.
        return Flat() if self._eta_is_risk else StudentT(3, 0, 2.5)

    def group_scale(self, data: Observed) -> float:
        risk = data.mean if 0 < data.mean < 1 else self._risk(data)
        return risk * (1 - risk) if self._eta_is_risk else 1.0

    def distribution(self, mean: Tensor, people: Tensor) -> tuple[str, dict[str, Tensor]]:
        return "Binomial", {"n": people, "p": mean}

    def people_per_observation(self, people: Tensor) -> Tensor:
        return 1


def _everyone(events: Tensor, people: Tensor) -> Tensor:
    return people


@dataclass(frozen=True)
class Poisson(Family):
    name, title, links, outcome = "poisson", "Poisson", ("log",), "count"

    @property
    def parts(self) -> tuple[Part, ...]:
        return (
            Part(
                _everyone,
                lambda eta, mean, xp: mean * eta - xp.exp(eta),
                lambda eta, mean: mean - np.exp(eta),
                lambda eta, mean, score: -np.exp(eta),
            ),
        )

    def constant(self, events: Tensor, people: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return -people * xp.gammaln(events / people + 1)

    def variance(self, mean: Array) -> Array:
        return mean

    def open_ends(self, events: Array, people: Array) -> tuple[Array, Array]:
        return events == 0, np.zeros(len(events), dtype=bool)

    def central_eta(self, data: Observed) -> float:
        if not data.people.any():
            return 0.0
        # The crude rate, at the mean offset.
        centred = data.offset - np.average(data.offset, weights=data.people)
        return log(max(data.events.sum(), 0.5)) - special.logsumexp(centred, b=data.people)

    def intercept_prior(self, data: Observed) -> Prior:
        return StudentT(3, self.central_eta(data), 2.5)

    def distribution(self, mean: Tensor, people: Tensor) -> tuple[str, dict[str, Tensor]]:
        return "Poisson", {"mu": mean}


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The variance is mean + mean^2 / dispersion. It is sampled as 1 / sqrt(dispersion)."""

    name, title = "negative_binomial", "negative binomial"
    auxiliary_name, auxiliary_key = "dispersion", "1/sqrt(dispersion)"

    def reported_auxiliary(self, auxiliary: Tensor) -> Tensor:
        # Beyond this the distribution is Poisson's, and its gamma functions lose their digits.
        return 1 / (auxiliary**2 + 1e-8)

    def auxiliary_from(self, reported: Array) -> Array:
        return np.sqrt(np.where(reported > 0, np.maximum(1 / reported - 1e-8, 1e-24), np.nan))

    @property
    def _size(self) -> Tensor:
        return self.reported_auxiliary(self.auxiliary)

    @property
    def parts(self) -> tuple[Part, ...]:
        def value(eta: Tensor, mean: Tensor, xp: Namespace) -> Tensor:
            return mean * eta - (mean + self._size) * xp.log1p(xp.exp(eta) / self._size)

        def score(eta: Array, mean: Array) -> Array:
            return mean - (mean + self._size) * special.expit(eta - np.log(self._size))

        def second(eta: Array, mean: Array, score: Array) -> Array:
            share = special.expit(eta - np.log(self._size))
            return -(mean + self._size) * share * (1 - share)

        return (Part(_everyone, value, score, second),)

    def remainder(self, mean: Tensor, xp: Namespace) -> Tensor:
        size, some = self._size, xp.maximum(mean, 1)
        return xp.where(mean > 0, xp.gammaln(some) - xp.betaln(some, size) - some * xp.log(size), 0)

    def variance(self, mean: Array) -> Array:
        return mean + mean**2 / self._size

    def distribution(self, mean: Tensor, people: Tensor) -> tuple[str, dict[str, Tensor]]:
        return "NegativeBinomial", {"mu": mean, "alpha": self._size}


@dataclass(frozen=True)
class Gaussian(Family):
    name, title, links, outcome = "gaussian", "Gaussian", ("identity",), "continuous"
    auxiliary_name = auxiliary_key = "sigma"

    @property
    def parts(self) -> tuple[Part, ...]:
        sigma = self.auxiliary
        return (
            Part(
                _everyone,
                lambda eta, mean, xp: -(((mean - eta) / sigma) ** 2) / 2 - xp.log(sigma),
                lambda eta, mean: (mean - eta) / sigma**2,
                lambda eta, mean, score: np.full_like(eta, -(sigma**-2)),
            ),
        )

    def constant(self, events: Tensor, people: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return -people * log(2 * pi) / 2

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean) * self.auxiliary**2

    def deviance(self, eta: Array, events: Array, people: Array) -> Array:
        return people * (events / people - eta) ** 2

    def open_ends(self, events: Array, people: Array) -> tuple[Array, Array]:
        return (np.zeros(len(events), dtype=bool),) * 2

    def central_eta(self, data: Observed) -> float:
        return data.mean if data.people.any() else 0.0

    def unit(self, data: Observed) -> float:
        return data.sd if data.people.any() else 1.0

    def intercept_prior(self, data: Observed) -> Prior:
        return Normal(data.mean, 2.5 * data.sd)

    def distribution(self, mean: Tensor, people: Tensor) -> tuple[str, dict[str, Tensor]]:
        return "Normal", {"mu": mean, "sigma": self.auxiliary}


FAMILIES: dict[str, Any] = {f.name: f for f in (Binomial, Poisson, NegativeBinomial, Gaussian)}
LOGISTIC = Binomial(LINKS["logit"])


def make_family(name: str, link: str | None) -> Family:
    kind = choose("family", name, FAMILIES)
    chosen = choose("link", kind.links[0] if link is None else link, LINKS)
    if chosen.name not in kind.links:
        raise BayesbinError(
            f"The {name} family takes the link {listing(kind.links)}, not '{link}'."
        )
    return kind(replace(chosen, gives_risk=kind.outcome == "binary"))
