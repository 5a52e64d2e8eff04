"""The measures that contrast two standardised risks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesbin.arrays import Array
from bayesbin.links import LINKS, Link


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[..., Array]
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


def measures_for(outcome: str, are_rates: bool, can_be_negative: bool) -> dict[str, Measure]:
    """Risks have an odds ratio. Rates and means have a difference and a ratio, named as such."""
    if outcome == "binary":
        return MEASURES
    noun = "rate" if are_rates else "mean"
    bounds = (0 if outcome == "count" else -np.inf, np.inf)
    return {
        f"{noun}0": Measure(f"Reference {noun}", first_risk, bounds=bounds),
        f"{noun}1": Measure(f"Comparison {noun}", second_risk, bounds=bounds),
        f"{noun}_difference": Measure(f"{noun.capitalize()} difference", risk_difference, null=0),
        f"{noun}_ratio": Measure(f"{noun.capitalize()} ratio", risk_ratio, 1, not can_be_negative),
    }


def slope(below: Array, above: Array, step: float) -> Array:
    return (above - below) / (2 * step)


def attributable_fraction(unexposed: Array, observed: Array) -> Array:
    return 1 - unexposed / observed


ATTRIBUTABLE = {
    "PAF": Measure("Attributable fraction", attributable_fraction, 0, bounds=(-np.inf, 1))
}


def between_subgroups(measures: dict[str, Measure]) -> dict[str, Measure]:
    """Contrasts of two subgroups' effects, from the first's two risks and the second's."""
    contrasted = {}
    for name, measure in measures.items():
        if measure.null is not None:
            word, compare = ("ratio", np.divide) if measure.null else ("difference", np.subtract)
            function = partial(_compare, measure.of, compare)
            title = f"{word.capitalize()} of {measure.title.lower()}s"
            contrasted[f"{name}_{word}"] = Measure(title, function, measure.null, measure.log_scale)
    return contrasted | {"RERI": Measure("Relative excess risk due to interaction", _reri, null=0)}


def _compare(effect: Callable[..., Array], compare: np.ufunc, *risks: Array) -> Array:
    return compare(effect(*risks[2:]), effect(*risks[:2]))


def _reri(neither: Array, exposed: Array, modified: Array, both: Array) -> Array:
    return (both - exposed - modified + neither) / neither


def e_value(ratio: Array) -> Array:
    """The least RR, with both exposure and outcome, of a confounder that explains `ratio`."""
    with np.errstate(divide="ignore"):
        away = np.maximum(ratio, 1 / ratio)
    return away + np.sqrt(away * (away - 1))
