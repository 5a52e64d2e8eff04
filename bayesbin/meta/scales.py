"""Estimates that are not on the scale that `measure` says, where that can be told."""

import re

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.errors import BayesbinError

_TYPICAL_RATIO = 0.4  # most ratios are above it, and most log ratios are not
_LARGEST_RATIO = 0.75  # the same, of the largest in a table
_TYPICAL_DIFFERENCE = 0.15, 0.05  # the largest estimate, and the largest standard error


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name.casefold()))


def doubts_about_scale(
    name: str, estimate: Array, error_name: str, std_error: Array, measure: str
) -> tuple[str, ...]:
    """Refuse what is surely on another scale, and return a warning for what may be."""
    words = _words(name)
    if _words(error_name) & {"vi", "var", "variance"} and not _words(error_name) & {"se", "sqrt"}:
        raise BayesbinError(
            f"By its name, '{error_name}' holds variances. Give their square roots or, if it does "
            "hold standard errors, rename it."
        )
    is_logged = any(word.startswith(("log", "ln")) or word in ("lor", "lrr") for word in words)
    names_ratio = bool(words & {"or", "rr", "hr", "aor", "ratio"})
    names_difference = bool(words & {"rd", "difference"})
    if names_difference != (is_logged or names_ratio) and names_difference != (measure == "RD"):
        raise BayesbinError(
            f"By its name, '{name}' does not hold the {measure}. Set measure= to 'OR', 'RR' or "
            "'RD' to match it, or rename it."
        )
    if re.match(r"(np\.)?log(10|2)(?!\d)", name.casefold()):
        raise BayesbinError(f"Ratios are pooled as natural logs. Write log() in place of '{name}'.")
    if measure == "RD":
        if max(np.abs(estimate).max(), std_error.max()) > 1:
            raise BayesbinError(
                f"A risk difference lies between -1 and 1, but '{name}' or '{error_name}' goes "
                "beyond. If they are percentage points, divide both by 100."
            )
        return ()
    named = {re.sub("^(log|ln)", "", word).upper() for word in words} & {"OR", "RR"}
    doubts: tuple[str, ...] = ()
    if named and measure not in named:
        other = named.pop()
        doubts = (f"'{name}' is reported as the {measure}. If it is not, set measure='{other}'.",)
    are_small = (np.array([np.abs(estimate).max(), std_error.max()]) < _TYPICAL_DIFFERENCE).all()
    if are_small and not (is_logged or names_ratio):
        return (
            f"'{name}' was read as log {measure}s, but its values are small enough to be risk "
            "differences. If they are, set measure='RD'. If not, start its name with 'log_'.",
        )
    if is_logged or estimate.min() < 0:
        return doubts
    way_out = (
        f"For ratios, write log({name}) on the left of the formula, and give the standard error "
        "of the log: (log(upper) - log(lower)) / 3.92 from 95% limits. If they are logs already, "
        "start the column's name with 'log_'."
    )
    if names_ratio:
        raise BayesbinError(f"'{name}' seems to hold ratios, not their logs. {way_out}")
    if np.median(estimate) > _TYPICAL_RATIO or estimate.max() > _LARGEST_RATIO:
        return (f"'{name}' was read as log ratios, but none of them is negative. {way_out}",)
    return ()
