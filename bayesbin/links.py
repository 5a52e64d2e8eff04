"""Links: how a linear predictor `eta` becomes a risk. Each is written once, for any namespace."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log, pi, sqrt
from typing import Any

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array, Namespace, Tensor

type OfEta = Callable[[Tensor, Namespace], Tensor]


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Any], Any]  # risk to eta
    inverse: OfEta  # eta to risk
    log_p: OfEta
    log_q: OfEta  # log(1 - risk)
    score_p: Callable[[Array], Array]  # the derivative of log_p
    score_q: Callable[[Array], Array]  # the derivative of log_q
    log_slope: Callable[[Array], Array]  # log of the risk's derivative
    curvature: Callable[[Array], Array]  # the risk's second derivative over its first
    ratio: str | None = None  # what exp(coefficient) is, where it has a name
    gives_risk: bool = True  # False for a mean or a rate, which has no ceiling to keep under

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name, self.gives_risk)

    @cached_property
    def unit_interval(self) -> tuple[float, float]:
        """The linear predictors that give risks of 0 and of 1."""
        if not self.gives_risk:
            return -inf, inf
        with np.errstate(divide="ignore"):
            return float(self.apply(np.float64(0))), float(self.apply(np.float64(1)))

    @property
    def is_linear(self) -> bool:
        return self.apply is np.positive

    @property
    def bounded(self) -> bool:
        return self.unit_interval != (-inf, inf)


def _named(name: str, gives_risk: bool) -> Link:
    return replace(LINKS[name], gives_risk=gives_risk)


def _cloglog_log_p(eta: Tensor, xp: Namespace) -> Tensor:
    # Below -30, log p equals eta to rounding, and exp(eta) would in the end underflow.
    floor = xp.maximum(eta, -30)
    return xp.log(-xp.expm1(-xp.exp(floor))) + (eta - floor)


def _normal_hazard(x: Array) -> Array:
    return sqrt(2 / pi) / special.erfcx(x / sqrt(2))


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            apply=special.logit,
            inverse=lambda eta, xp: xp.sigmoid(eta),
            log_p=lambda eta, xp: -xp.softplus(-eta),
            log_q=lambda eta, xp: -xp.softplus(eta),
            score_p=lambda eta: 1 / (1 + np.exp(eta)),
            score_q=lambda eta: -1 / (1 + np.exp(-eta)),
            log_slope=lambda eta: -np.abs(eta) - 2 * np.log(1 + np.exp(-np.abs(eta))),
            curvature=lambda eta: 2 / (1 + np.exp(eta)) - 1,
            ratio="OR",
        ),
        Link(
            "log",
            apply=np.log,
            inverse=lambda eta, xp: xp.exp(eta),
            log_p=lambda eta, xp: eta,
            log_q=lambda eta, xp: xp.log(1 - xp.exp(eta)),
            score_p=np.ones_like,
            score_q=lambda eta: 1 / (1 - np.exp(-eta)),
            log_slope=lambda eta: eta,
            curvature=np.ones_like,
            ratio="RR",
        ),
        Link(
            "identity",
            apply=np.positive,
            inverse=lambda eta, xp: eta,
            log_p=lambda eta, xp: xp.log(eta),
            log_q=lambda eta, xp: xp.log(1 - eta),
            score_p=lambda eta: 1 / eta,
            score_q=lambda eta: 1 / (eta - 1),
            log_slope=np.zeros_like,
            curvature=np.zeros_like,
        ),
        Link(
            "probit",
            apply=special.ndtri,
            inverse=lambda eta, xp: xp.ndtr(eta),
            log_p=lambda eta, xp: xp.log_ndtr(eta),
            log_q=lambda eta, xp: xp.log_ndtr(-eta),
            score_p=lambda eta: _normal_hazard(-eta),
            score_q=lambda eta: -_normal_hazard(eta),
            log_slope=lambda eta: -(eta**2 + log(2 * pi)) / 2,
            curvature=np.negative,
        ),
        Link(
            "cloglog",
            apply=lambda risk: np.log(-np.log1p(-risk)),
            inverse=lambda eta, xp: -xp.expm1(-xp.exp(eta)),
            log_p=_cloglog_log_p,
            log_q=lambda eta, xp: -xp.exp(eta),
            score_p=lambda eta: 1 / special.exprel(np.exp(eta)),
            score_q=lambda eta: -np.exp(eta),
            log_slope=lambda eta: eta - np.exp(eta),
            curvature=lambda eta: 1 - np.exp(eta),
        ),
    )
}
