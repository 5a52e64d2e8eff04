"""Beta priors on a risk: as a linear predictor sees them, and their worth in people."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import log

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.links import Link
from bayesbin.priors.distributions import Beta, Prior, mixture_of, parts_of

_WALL = 1e12  # the slope of the log density beyond the valid risks
_NODES = 400


@dataclass(frozen=True, repr=False)
class LinkedBeta(Prior):
    """The distribution of `times * eta + plus`, where the risk at `eta` has a Beta distribution.

    Its kernel is the likelihood of alpha events and beta non-events, which is concave under every
    link. The rest is the Jacobian of the log odds, which can have a spike at a risk of 0 or 1.
    """

    risk: Beta
    link: Link
    name: str = field(default="risk", compare=False)
    times: float = 1.0
    plus: float = 0.0

    def __repr__(self) -> str:
        return f"{self.risk} on {self.name}"

    @cached_property
    def _placement(self) -> tuple[float, float]:
        """The mean and the SD of eta, nearly."""
        eta = self.eta_at(log_odds_nodes(self.risk))
        return float(eta.mean()), float(eta.std())

    def eta_at(self, log_odds: Array) -> Array:
        if self.link.apply is special.logit:
            return log_odds
        # Nearer to a boundary, rounding in the coefficients would take a risk across it.
        least = 1e-14 if self.link.is_linear else 1e-300
        return self.link.apply(np.clip(special.expit(log_odds), least, 1 - 1e-14))

    def standard(self) -> tuple[Prior, float, float]:
        centre, sd = self._placement
        shape = replace(self, times=1 / sd, plus=-centre / sd)
        return shape, self.times * centre + self.plus, self.times * sd

    def affine(self, times: float, plus: float = 0.0) -> Prior:
        return replace(self, times=times * self.times, plus=times * self.plus + plus)

    def _eta(self, x: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        """The nearest linear predictor with a valid risk, and how far away that is."""
        eta = valid = (x - self.plus) / self.times
        low, high = self.link.unit_interval
        if np.isfinite(low):
            valid = xp.maximum(valid, low + 1e-100)
        if np.isfinite(high):
            valid = -xp.maximum(-valid, 2e-16 - high)
        return valid, xp.abs(eta - valid) if self.link.bounded else 0

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        (eta, excess), a, b = self._eta(x, xp), self.risk.alpha, self.risk.beta
        kernel = a * self.link.log_p(eta, xp) + b * self.link.log_q(eta, xp) - _WALL * excess
        constant = float(special.betaln(a, b)) + log(abs(self.times))
        return kernel + self.log_jacobian(x, xp) - constant

    def log_jacobian(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        if (link := self.link).apply is special.logit:
            return 0
        eta = self._eta(x, xp)[0]
        log_slope = 0 if link.is_linear else link.log_slope(eta)
        return log_slope - link.log_p(eta, xp) - link.log_q(eta, xp)

    def jacobian_gradient(self, x: Array) -> Array:
        eta, link = self._eta(x, NUMPY)[0], self.link
        return (link.curvature(eta) - link.score_p(eta) - link.score_q(eta)) / self.times

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        eta, link = self._eta(x, NUMPY)[0], self.link
        a, b, of_p, of_q = self.risk.alpha, self.risk.beta, link.score_p(eta), link.score_q(eta)
        gradient = a * of_p + b * of_q
        curvature = a * of_p**2 + b * of_q**2 - gradient * link.curvature(eta)
        return gradient / self.times, np.maximum(curvature, 0) / self.times**2

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        # Small shapes give gamma variables that underflow, so their logs are drawn.
        first, second = (
            np.log(rng.gamma(shape + 1, size=size)) - rng.exponential(size=size) / shape
            for shape in (self.risk.alpha, self.risk.beta)
        )
        return self.times * self.eta_at(first - second) + self.plus


def on_link(prior: Prior, link: Link, name: str) -> Prior:
    """From a Beta, or a mixture of them, to the distribution of the linear predictor."""
    return mixture_of([(w, LinkedBeta(part, link, name)) for w, part in parts_of(prior)])


def on_risk(prior: Prior) -> Prior:
    """The inverse of `on_link`."""
    return mixture_of([(w, part.risk) for w, part in parts_of(prior)])


def log_odds_nodes(risk: Beta) -> Array:
    """Equally likely values of the log odds."""
    tails, a, b = (np.arange(_NODES) + 0.5) / _NODES, risk.alpha, risk.beta
    risks = special.betaincinv(a, b, tails), special.betaincinv(b, a, 1 - tails)
    return np.subtract(*np.log(np.maximum(risks, 1e-300)))


def risk_quantiles(prior: Prior, tails: list[float]) -> Array:
    """Of a Beta, or of a mixture of them."""
    low, high = np.full(len(tails), -700.0), np.full(len(tails), 40.0)
    for _ in range(60):
        risk = special.expit(middle := (low + high) / 2)
        below = sum(w * special.betainc(p.alpha, p.beta, risk) for w, p in parts_of(prior))
        low, high = np.where(np.less(below, tails), (middle, high), (low, middle))
    return risk


def beta_between(lower: float, upper: float, tail: float) -> Beta:
    """The one that leaves `tail` below one risk, and as much above another."""
    from scipy.optimize import brentq

    def with_lower_limit(log_beta: float) -> tuple[float, float]:
        beta = np.exp(log_beta)
        return np.exp(
            brentq(lambda x: special.betainc(np.exp(x), beta, lower) - tail, -40, 60)
        ), beta

    log_beta = brentq(lambda x: special.betaincc(*with_lower_limit(x), upper) - tail, -12, 30)
    return Beta(*with_lower_limit(log_beta))


def people_worth(prior: Prior) -> float:
    """The prior's information over one person's, averaged over the prior: alpha + beta for a Beta.

    This is the expected local information ratio. For a mixture it is the components' mean worth,
    less what is lost by not knowing which of them applies.
    """
    weights, parts = map(np.array, zip(*parts_of(prior), strict=True))
    a, b = (
        np.array([getattr(p, name) for p in parts])[:, None, None] for name in ("alpha", "beta")
    )
    log_odds = np.array([log_odds_nodes(part) for part in parts])
    log_p, log_q = special.log_expit(log_odds), special.log_expit(-log_odds)
    heights = a * log_p + b * log_q - special.betaln(a, b) + np.log(weights)[:, None, None]
    shares, scores = special.softmax(heights, axis=0), a * np.exp(log_q) - b * np.exp(log_p)
    doubt = (shares * (scores - (shares * scores).sum(axis=0)) ** 2).sum(axis=0)
    lost = weights @ (doubt / np.exp(log_p + log_q)).mean(axis=1)
    # Shapes below 1 can make that loss infinite. The Beta with the same mean and SD is a floor.
    sizes, means = (a + b).ravel(), (a / (a + b)).ravel()
    mean = weights @ means
    variance = weights @ (means * (1 - means) / (sizes + 1) + (means - mean) ** 2)
    return float(max(weights @ sizes - lost, mean * (1 - mean) / variance - 1))
