"""The measures that contrast two standardised risks."""

from collections.abc import Callable
from dataclasses import dataclass

from bayesbin.arrays import Array
from bayesbin.links import LINKS, Link


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[Array, Array], Array]
    null: float | None = None
    log_scale: bool = False
    bounds: tuple[float, float] = (-float("inf"), float("inf"))

    @property
    def scale(self) -> Link:
        return LINKS["log" if self.log_scale else "identity"]


def first_risk(risk0: Array, risk1: Array) -> Array:
    return risk0


def second_risk(risk0: Array, risk1: Array) -> Array:
    return risk1


def risk_difference(risk0: Array, risk1: Array) -> Array:
    return risk1 - risk0


def risk_ratio(risk0: Array, risk1: Array) -> Array:
    return risk1 / risk0


def odds_ratio(risk0: Array, risk1: Array) -> Array:
    return risk1 * (1 - risk0) / (risk0 * (1 - risk1))


MEASURES = {
    "risk0": Measure("Reference risk", first_risk, bounds=(0, 1)),
    "risk1": Measure("Comparison risk", second_risk, bounds=(0, 1)),
    "RD": Measure("Risk difference", risk_difference, null=0, bounds=(-1, 1)),
    "RR": Measure("Risk ratio", risk_ratio, null=1, log_scale=True),
    "OR": Measure("Odds ratio", odds_ratio, null=1, log_scale=True),
}
