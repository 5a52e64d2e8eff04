"""How figures are rounded wherever they are shown."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbin.effects.uncertainty import COLUMNS

IN_PERCENT = ("RD", "risk0", "risk1")
_MOST_DECIMALS = 8


def number(value: float, digits: int = 3) -> str:
    """A figure to `digits` significant digits, with an exponent only if it is extreme."""
    if np.isnan(value):
        return "-"
    if value == 0 or np.isinf(value):
        return f"{value + 0.0:g}"
    if not 1e-5 <= abs(value) < 1e7:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"


def for_a_paper(row: Any, measure: str) -> str:
    """A summary's row as "0.96 (0.78 to 1.14)", with risks and their differences in percent.

    Ratios have two decimals and percentages one, unless that would hide the interval, or its side.
    """
    values = np.array([row.estimate, row.ci_lower, row.ci_upper], dtype=float)
    if np.isnan(values[0]):
        return "not estimable"
    values, decimals = (100 * values, 1) if measure in IN_PERCENT else (values, 2)
    is_ratio = measure.endswith(("RR", "OR", "ratio"))
    # Rates and means come in any units, so their intervals alone say how many decimals matter.
    steps = 2 if is_ratio or measure in IN_PERCENT else 20
    while 0 < (values[2] - values[1]) * 10**decimals < steps and decimals < _MOST_DECIMALS:
        decimals += 1
    # An interval that stops short of no effect must not seem to touch it.
    null, most = float(is_ratio), decimals + 2
    if (values[1] - null) * (values[2] - null) > 0 and measure not in ("risk0", "risk1"):
        while decimals < most and null in values[1:].round(decimals):
            decimals += 1

    def written(value: float) -> str:
        if np.isinf(value):
            return "infinity" if value > 0 else "-infinity"
        # A ratio of 0.004 is not 0, and one of a million has no use for decimals.
        is_lost = is_ratio and 0 < value < 10**-decimals
        return number(value, 2) if is_lost or abs(value) >= 1000 else f"{value:z.{decimals}f}"

    estimate, lower, upper = map(written, values)
    return f"{estimate} ({'no interval' if np.isnan(values).any() else f'{lower} to {upper}'})"


def shown_labels(values: pd.Series) -> list[str]:
    """Numbers as they were typed. Those of a grid are cut short, while they stay apart."""
    if values.dtype.kind != "f":
        return [str(value) for value in values]
    is_typed = all(float(f"{value:.9g}") == value for value in values)
    for digits in range(9 if is_typed else 4, 18):
        if len(set(texts := [f"{value:.{digits}g}" for value in values])) == values.nunique():
            break
    return texts


def is_figure(dtype: Any) -> bool:
    return dtype.kind in "fiu"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its figures as text, each row's precise enough to show its interval."""
    floats = {
        place: table.iloc[:, place].to_numpy(float, na_value=np.nan)
        for place, dtype in enumerate(table.dtypes)
        if dtype.kind == "f"
    }
    named = {table.columns[place]: values for place, values in floats.items()}
    shown, digits = table.astype(object), np.full(len(table), 3)
    if set(COLUMNS) <= set(named):
        with np.errstate(all="ignore"):
            narrowness = np.log10(abs(named["estimate"]) / (named["ci_upper"] - named["ci_lower"]))
        digits = np.clip(np.nan_to_num(np.ceil(narrowness) + 2, posinf=3), 3, 8)
    # In a tidy table, whatever stands before the measure is a label.
    first_figure = list(table.columns).index("measure") if "measure" in table.columns else 0
    for place, values in floats.items():
        if place < first_figure:
            shown.isetitem(place, shown_labels(pd.Series(values)))
        elif (name := table.columns[place]) == "r_hat":
            shown.isetitem(place, [f"{value:.3f}" for value in values])
        else:
            wanted = digits if name in COLUMNS and name != "std_error" else [3] * len(table)
            shown.isetitem(place, [number(v, int(d)) for v, d in zip(values, wanted, strict=True)])
    return shown
