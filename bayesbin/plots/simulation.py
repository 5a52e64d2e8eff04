"""Pictures of simulation studies."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from bayesbin.errors import BayesbinError, choose, require_option
from bayesbin.plots.style import (
    GREY,
    GUIDE,
    colour,
    footnote,
    legend_beside,
    panels,
    returned,
    text,
)
from bayesbin.simulation.performance import Study
from bayesbin.simulation.planning import Chances, SampleSize
from bayesbin.simulation.stopping import SequentialTrial

_TITLES = {
    "bias": "Bias",
    "rmse": "RMSE",
    "coverage": "Coverage",
    "width": "Interval width",
    "power": "Power",
}
_SHARES = (-0.03, 1.03)
_MOST_LABELS = 8


def plot_study(study: Study, quantity: str | None, metrics: Any, ax: Any) -> Any:
    """One panel for each metric, and one line for each method."""
    plan, summary = study.plan, study.summary()
    quantity = next(iter(plan.quantities)) if quantity is None else quantity
    require_option("quantity", quantity, plan.quantities)
    metrics = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
    if not (titles := [choose("metric", metric, _TITLES) for metric in metrics]):
        raise BayesbinError("Give at least one metric, such as metrics=['rmse'].")
    table = summary[summary.quantity == quantity].sort_values("n")
    room = 0.08 * max(map(len, plan.methods)) + 1
    axes = panels(ax, len(metrics), (max(2.6 * len(metrics), 5) + room, 3.4))
    for one, metric, title in zip(axes, metrics, titles, strict=True):
        lines = {}
        for index, method in enumerate(plan.methods):
            rows = table[table.method == method]
            lines[method] = _against_n(one, rows, metric, colour(index))
            hollow = rows[rows.conditional]
            one.plot(hollow.n, hollow[metric], "o", color=colour(index), mfc="white", zorder=3)
        _size_axis(one, table.n)
        is_share = metric in ("coverage", "power")
        one.set_title(title + " (log scale)" * (plan.measure(quantity).log_scale and not is_share))
        one.title.set_fontsize("medium")
        if is_share:
            one.set_ylim(*_SHARES)
        elif metric != "bias" and table[metric].max() > 10 * table[metric].min():
            one.set_yscale("log")
            one.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            one.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
            one.yaxis.set_minor_locator(ticker.NullLocator())
        if metric in ("bias", "coverage"):
            one.axhline(plan.ci_prob if is_share else 0, **GUIDE)
    legend_beside(axes[-1], lines)
    key = "Bars: two Monte Carlo errors."
    key += " Hollow: conditional on an estimate existing." * bool(table.conditional.any())
    if ax is None:
        figure = axes[0].figure
        figure.suptitle(text(f"{quantity}: {plan.replicates:,} data sets of each size"))
        figure.supxlabel(key, size="small", color=GREY)
    return returned(axes)


def plot_chances(chances: Chances, ax: Any) -> Any:
    (one,) = panels(ax)
    table = chances.summary()
    _against_n(one, table, "chance", colour(0))
    _size_axis(one, table.n)
    one.set(ylim=_SHARES, ylabel=text(f"Chance that {chances.rule}"))
    if isinstance(chances, SampleSize):
        one.axhline(chances.target, **GUIDE)
        if chances.n is not None:
            one.axvline(chances.n, **GUIDE)
            one.set_title(f"Smallest n: {chances.n:,}", size="medium")
    return one


def plot_stopping(trials: SequentialTrial, ax: Any) -> Any:
    """At each look, a bar of the trials that have stopped by then, and of those that have not."""
    (one,) = panels(ax, size=(7.2, 4.0))
    table, places = trials.summary(), np.arange(len(trials.looks))
    success, futility = table.success.cumsum().round(12), table.futility.cumsum()
    rest, is_last = 1 - success - futility, places == places[-1]
    parts = [
        ("Stopped for success", success, 0, colour(0)),
        ("Still running", rest * ~is_last, success, "#E3E3E3"),
        ("Ended without success", rest * is_last, success, "#A6A6A6"),
        ("Stopped for futility", futility, 1 - futility, colour(1)),
    ]
    bars = {
        name: one.bar(places, share, 0.7, bottom, color=shade)
        for name, share, bottom, shade in parts
        if share.max() > 1e-9
    }
    shown = places[::-1][:: ceil(len(places) / _MOST_LABELS)][::-1]
    for place in shown:
        height = min(success[place], 0.93)
        style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": "small"}
        shade = "white" if height < success[place] else "black"
        one.text(place, height + 0.005, f"{success[place]:.3f}", color=shade, **style)
    one.set_xticks(shown, [f"{trials.looks[place]:,}" for place in shown])
    one.set(xlabel="People at the look", ylabel="Share of trials, by this look", ylim=(0, 1))
    found = f"{trials.chance_name} {trials.chance:.3f}, expected size {trials.expected_n:,.0f}"
    one.set_title(text(f"Success: {trials.success}\n{found}"), size="medium")
    legend_beside(one, dict(reversed(bars.items())))
    return footnote(one, trials.notes)


def _against_n(ax: Axes, rows: pd.DataFrame, name: str, shade: str) -> Any:
    margin = 2 * rows[f"{name}_mcse"]
    ax.vlines(rows.n, rows[name] - margin, rows[name] + margin, color=shade, linewidth=1)
    return ax.plot(rows.n, rows[name], "o-", color=shade, markersize=4)[0]


def _size_axis(ax: Axes, sizes: pd.Series) -> None:
    """A log axis, marked at the sizes that were run, less any whose labels would collide."""
    places = np.unique(sizes)
    ticks, gap = [places[0]], (places[-1] / places[0]) ** (1 / 7)
    for n in places[1:]:
        if n > gap * ticks[-1]:
            ticks.append(n)
    ax.set(xscale="log", xlabel="Sample size", xlim=(places[0] / 1.2, places[-1] * 1.2))
    ax.set_xticks(ticks, [f"{n:,}" for n in ticks])
    ax.xaxis.set_minor_locator(ticker.NullLocator())
