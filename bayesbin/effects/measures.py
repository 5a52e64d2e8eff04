"""The measures that contrast two standardised risks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.effects.uncertainty import Draws, Uncertain
from bayesbin.links import LINKS, Link


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[..., Array]
    null: float | None = None
    log_scale: bool = False
    bounds: tuple[float, float] = (-float("inf"), float("inf"))
    log_of_log_odds: Callable[..., Array] | None = None  # a ratio's log, where risks lose digits
    role: str = ""  # "reference", "comparison", "difference" or "ratio", whatever the outcome

    @property
    def scale(self) -> Link:
        return LINKS["log" if self.log_scale else "identity"]

    def across(self, averages: Uncertain) -> Uncertain:
        """This measure of the averages along the last axis."""
        if not isinstance(averages, Draws) or averages.log_odds is None:
            return averages.map(lambda values: self.of(*np.moveaxis(values, -1, 0)))
        if self.log_of_log_odds is None:
            return self.across(replace(averages, log_odds=None))
        logs = self.log_of_log_odds(*np.moveaxis(averages.log_odds, -1, 0))
        return replace(averages, points=np.exp(np.clip(logs, -700, 700)), log_odds=None)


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


def _log_risk_ratio(log_odds0: Array, log_odds1: Array) -> Array:
    return special.log_expit(log_odds1) - special.log_expit(log_odds0)


def _log_odds_ratio(log_odds0: Array, log_odds1: Array) -> Array:
    return log_odds1 - log_odds0


MEASURES = {
    "risk0": Measure("Reference risk", first_risk, bounds=(0, 1), role="reference"),
    "risk1": Measure("Comparison risk", second_risk, bounds=(0, 1), role="comparison"),
    "RD": Measure("Risk difference", risk_difference, null=0, bounds=(-1, 1), role="difference"),
    "RR": Measure("Risk ratio", risk_ratio, 1, True, log_of_log_odds=_log_risk_ratio, role="ratio"),
    "OR": Measure("Odds ratio", odds_ratio, 1, True, log_of_log_odds=_log_odds_ratio),
}


def _ratio_of_exponentials(log0: Array, log1: Array) -> Array:
    return np.exp(log1 - log0)


# Of two mean log odds, which may both be off by the same constant.
CONDITIONAL = {
    "OR": Measure("Conditional odds ratio", _ratio_of_exponentials, 1, True, role="ratio")
}


def measures_for(outcome: str, are_rates: bool, can_be_negative: bool) -> dict[str, Measure]:
    """Risks have an odds ratio. Rates and means have a difference and a ratio, named as such."""
    if outcome == "binary":
        return MEASURES
    noun = "rate" if are_rates else "mean"
    bounds = (0 if outcome == "count" else -np.inf, np.inf)
    like, title = MEASURES, noun.capitalize()
    return {
        f"{noun}0": replace(like["risk0"], title=f"Reference {noun}", bounds=bounds),
        f"{noun}1": replace(like["risk1"], title=f"Comparison {noun}", bounds=bounds),
        f"{noun}_difference": Measure(f"{title} difference", risk_difference, 0, role="difference"),
        f"{noun}_ratio": Measure(
            f"{title} ratio", risk_ratio, 1, not can_be_negative, role="ratio"
        ),
    }


def with_roles(measures: dict[str, Measure], *roles: str) -> dict[str, Measure]:
    return {name: measure for name, measure in measures.items() if measure.role in roles}


def name_for_role(measures: dict[str, Measure], role: str) -> str:
    (name,) = with_roles(measures, role)
    return name


def outcome_noun(measures: dict[str, Measure]) -> str:
    """One of "risk", "rate" and "mean"."""
    return name_for_role(measures, "reference").removesuffix("0")


def outcome_measure(measures: dict[str, Measure]) -> Measure:
    """That of a single risk, rate or mean."""
    return measures[name_for_role(measures, "reference")]


def risk_slope(below: Array, above: Array, step: float) -> Array:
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
            logs = measure.log_of_log_odds and partial(
                _compare, measure.log_of_log_odds, np.subtract
            )
            contrasted[f"{name}_{word}"] = Measure(
                title, function, measure.null, measure.log_scale, log_of_log_odds=logs
            )
    if not with_roles(measures, "reference"):
        return contrasted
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
