"""Risks and effects along a variable, as lines with bands."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesbin.checks.smoothing import equal_bins, lowess, means, observed_means
from bayesbin.design.columns import label
from bayesbin.design.origin import variable_label
from bayesbin.errors import BayesbinError, require_option, whole_number
from bayesbin.plots.effects import chosen_measures
from bayesbin.plots.marks import OBSERVED_STYLE, points_with_limits
from bayesbin.plots.style import (
    GREY,
    colour,
    dashes,
    footnote,
    legend_beside,
    measure_axis,
    panels,
    returned,
    text,
)
from bayesbin.results.curve import Curve
from bayesbin.results.labels import GivenLabels, Labels

_MOST_LINES = 28
_MOST_IN_RUG = 400


def plot_curve(
    curve: Curve,
    ax: Any = None,
    ci_prob: float = 0.95,
    *,
    data: str | None = "bins",
    bins: int = 10,
    measure: str | list[str] | None = None,
    labels: GivenLabels | None = None,
) -> Any:
    """One panel for each measure, and one line for each subgroup and contrast.

    Beneath a risk curve, `data` draws the outcome in `"bins"`, as a `"lowess"` line, or not at all.
    """
    require_option("way to show the data", data or "none", ["bins", "lowess", "none"])
    whole_number("bins", bins, 1)
    measures, table = chosen_measures(curve.measures, measure), curve.summary(ci_prob)
    named = Labels.of(labels)
    along = named.variables.get(curve.variable, variable_label(curve.observed, curve.variable))
    lines = _lines(curve, table)
    levels = _levels(curve, table)
    size = (7.4, 4.0) if len(measures) == 1 else (3.5 * len(measures) + 1, 3.5)
    axes = panels(ax, len(measures), size)
    entries: dict[str, Any] = {}
    for one, (name, shown) in zip(axes, measures.items(), strict=True):
        for index, (keys, rows) in enumerate(lines):
            rows = rows[rows.measure == name]
            x = _positions(rows[curve.variable], levels)
            if levels is None:
                x, rows = _through_reference(x, rows, curve.reference, shown.null)
                mark = _band(one, x, rows, index)
            else:
                mark = points_with_limits(
                    one, x + _dodge(index, len(lines)), rows.estimate, rows, color=colour(index)
                )
            entries[_name(keys, named) or "Model"] = mark
        if levels is not None:
            one.set_xticks(
                range(len(levels)), [text(named.level(curve.variable, level)) for level in levels]
            )
            one.set_xlim(-0.5, len(levels) - 0.5)
        one.set_xlabel(text(along))
        measure_axis(one, shown, "y")
        if curve.reference is not None and levels is None:
            _mark_reference(one, curve, shown.null, has_rug=data not in (None, False, "none"))
    if len(curve.measures) == 1 and curve.reference is None and data not in (None, False, "none"):
        entries |= _draw_data(axes[0], curve, lines, levels, data == "lowess", bins, ci_prob)
    if len(entries) > 1:
        legend_beside(axes[-1], entries)
    if ax is None:
        about = f"{curve.title}, {next(iter(entries))}" if "contrast" in table else curve.title
        title = about if len(lines) == 1 else curve.title
        if curve.reference is not None:
            title = f"Effects against {along} = {named.level(curve.variable, curve.reference)}"
        axes[0].figure.suptitle(text(f"{title}, with {100 * ci_prob:g}% intervals"))
    return footnote(returned(axes), curve.picture_notes)


def _band(ax: Axes, x: Any, rows: pd.DataFrame, index: int) -> Any:
    """The estimates of a summary table as a line, within their limits. Returns the line."""
    order = np.argsort(x)
    x, rows = np.asarray(x)[order], rows.iloc[order]
    ax.fill_between(x, rows.ci_lower, rows.ci_upper, color=colour(index), alpha=0.18, linewidth=0)
    style = {"color": colour(index), "linestyle": dashes(index)}
    return ax.plot(x, rows.estimate.to_numpy(), marker="o" * (len(x) == 1), **style)[0]


def _through_reference(
    x: Any, rows: pd.DataFrame, reference: Any, null: float | None
) -> tuple[Any, pd.DataFrame]:
    """The band closes at the reference, which a line between two points would miss."""
    if reference is None or null is None or not x.min() < reference < x.max():
        return x, rows
    point = pd.DataFrame(dict.fromkeys(["estimate", "ci_lower", "ci_upper"], (null,)))
    return np.append(x, reference), pd.concat([rows, point])


def _mark_reference(ax: Axes, curve: Curve, null: float | None, has_rug: bool) -> None:
    if null is not None:
        ax.plot(curve.reference, null, "o", color="black", markersize=4.5, zorder=3)
    if has_rug and len(seen := curve.observed.dropna(subset="value")):
        values, (low, high) = seen.value.to_numpy(float), ax.get_xlim()
        if len(values) > _MOST_IN_RUG:  # quantiles show the density where every value would blot
            shares = np.linspace(0, 1, _MOST_IN_RUG)
            values = np.quantile(values, shares, method="inverted_cdf", weights=seen.people)
        values = values[(values >= low) & (values <= high)]
        style: dict[str, Any] = {"color": GREY, "alpha": 0.5, "linewidth": 0.5}
        ax.vlines(values, 0, 0.03, transform=ax.get_xaxis_transform(), **style)
        ax.set(xlim=(low, high), ymargin=0.08)


def _lines(curve: Curve, table: pd.DataFrame) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    keys = [name for name in curve.labels if name != curve.variable]
    if not keys:
        return [({}, table)]
    groups = table.groupby(keys, sort=False, observed=True)
    if groups.ngroups > _MOST_LINES:
        raise BayesbinError(
            f"{groups.ngroups} lines cannot be told apart in one picture. Ask for at most "
            f"{_MOST_LINES} subgroups and contrasts, or use summary()."
        )
    return [(dict(zip(keys, values, strict=True)), rows) for values, rows in groups]


def _name(keys: dict[str, Any], labels: Labels) -> str:
    return ", ".join(v if k == "contrast" else labels.group(k, v) for k, v in keys.items())


def _levels(curve: Curve, table: pd.DataFrame) -> list[str] | None:
    """The points' names, if there is nothing between them to draw a line through."""
    values, seen = table[curve.variable], curve.observed.value
    is_number = all(pd.api.types.is_numeric_dtype(column) for column in (values, seen))
    if is_number and values.nunique() > 2:
        return None
    return list(dict.fromkeys(map(label, values)))


def _positions(values: pd.Series, levels: list[str] | None) -> Any:
    if levels is None:
        return values.to_numpy(float)
    codes, distinct = pd.factorize(values)
    places = pd.Index(levels).get_indexer([label(value) for value in distinct])
    return np.where(places < 0, np.nan, places)[codes]


def _dodge(index: int, count: int) -> float:
    return 0.5 * (index - (count - 1) / 2) / count


def _draw_data(
    ax: Axes,
    curve: Curve,
    lines: list[tuple[dict[str, Any], pd.DataFrame]],
    levels: list[str] | None,
    smooth: bool,
    bins: int,
    ci_prob: float,
) -> dict[str, Any]:
    observed, (noun,) = curve.observed, curve.measures
    size = "person_time" if noun == "rate" else "people"
    if size not in observed:
        return {}
    keys = list(lines[0][0])
    if keys and set(keys) <= set(observed.columns[3:]):
        subgroups = [
            (observed[(observed[keys] == pd.Series(labels)).all(axis=1)], colour(i), i)
            for i, (labels, _) in enumerate(lines)
        ]
    else:
        subgroups = [(observed, GREY, 0)]
    low, high = ax.get_xlim()
    entries: dict[str, Any] = {}
    for rows, shade, index in subgroups:
        x = _positions(rows.value, levels)
        inside = (x >= low) & (x <= high)
        if not inside.any():
            continue
        x, people = x[inside], rows[size].to_numpy()[inside]
        y = rows.events.to_numpy()[inside] / people
        if smooth and levels is None:
            grid, line = lowess(x, y, people)
            line = np.clip(line, *curve.measures[noun].bounds)
            mark, kind = ax.plot(grid, line, color=shade, linestyle=":")[0], "LOWESS"
        else:
            place = equal_bins(x, people, bins if levels is None else len(levels))
            middle, kind = means(place, x, people), "binned"
            if levels is not None:
                middle += _dodge(index, len(subgroups)) + 0.15 / len(subgroups)
            style: dict[str, Any] = OBSERVED_STYLE | {"color": shade}
            if noun == "rate":
                mark = ax.plot(middle, means(place, y, people), "o", **style)[0]
            else:
                table = observed_means(place, y, people, noun == "risk", ci_prob)
                mark = points_with_limits(ax, middle, table.observed, table, **style)
        whom = ", everyone" * (len(lines) > len(subgroups))
        entries.setdefault(f"Observed, {kind}{whom}", mark)
    return entries
