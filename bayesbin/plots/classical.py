"""Pictures of the classical methods: a forest that compares them, and a look at IPTW's weights."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesbin.effects.measures import Measure
from bayesbin.plots.effects import contrasting
from bayesbin.plots.style import GREY, colour, legend, measure_axis, panels, returned, text
from bayesbin.results.estimates import Estimates
from bayesbin.uncertainty import COLUMNS

if TYPE_CHECKING:
    from bayesbin.classical.weighting import Weighted

_IMBALANCE = 0.1  # the usual rule of thumb for a standardised difference
_MOST_TERMS = 20


def plot_estimates(result: Estimates, ax: Any, ci_prob: float) -> Any:
    names = np.repeat(result.cell_names, len(result.measures))
    table = result.summary(ci_prob)[["measure", *COLUMNS]].assign(contrast="", method=names)
    return plot_methods(table, contrasting(result.measures), result.title, ax, "contrast")


def plot_methods(
    table: pd.DataFrame,
    measures: dict[str, Measure],
    title: str,
    ax: Any,
    colour_by: str,
    notes: Sequence[str] = (),
) -> Any:
    """A forest with a row for each method and contrast, which is blank where it has no measure."""
    keys = [name for name in ("method", "kind") if name in table]
    by_contrast = table.groupby("contrast", sort=False)
    rows = [r for _, same in by_contrast for _, r in same.groupby(keys, sort=False)]
    shades = {name: colour(index) for index, name in enumerate(table[colour_by].unique())}
    names = []
    for first in (figures.iloc[0] for figures in rows):
        contrast = f"{first.contrast}: " if len(by_contrast) > 1 else ""
        names.append(contrast + ", ".join(first[keys]))
    footnotes = "\n".join(fill(note, 170) for note in notes)
    height = 1.4 + 0.27 * len(rows) + 0.16 * len(footnotes.splitlines())
    axes = panels(
        ax, len(measures), (2.7 * len(measures) + 1 + 0.07 * max(map(len, names)), height)
    )
    for one, (name, measure) in zip(axes, measures.items(), strict=True):
        measure_axis(one, measure)
        _span(one, table[table.measure == name], measure)
        for place, figures in enumerate(rows):
            for row in figures[figures.measure == name].itertuples():
                _interval(one, place, row, shades[getattr(row, colour_by)])
        one.set_yticks(range(len(rows)), map(text, names))
        one.set_ylim(len(rows) - 0.5, -0.5)
        one.tick_params(axis="y", length=0, labelleft=one is axes[0])
        one.grid(axis="y", color="#eeeeee")
        one.set_axisbelow(True)
    if ax is None:
        axes[0].figure.suptitle(text(title))
        if notes:
            axes[0].figure.supxlabel(text(footnotes), x=0.01, ha="left", size="small", color=GREY)
    return returned(axes)


def _span(ax: Axes, table: pd.DataFrame, measure: Measure) -> None:
    """Fix the axis on the finite figures, so that the others can be drawn to its edge."""
    values = np.append(
        table[["estimate", "ci_lower", "ci_upper"]].to_numpy(float), measure.null or 0
    )
    with np.errstate(all="ignore"):
        values = measure.scale.apply(values)
    values = values[np.abs(values) < 100]
    margin = 0.08 * np.ptp(values) or 1
    ends = np.array([values.min() - margin, values.max() + margin])
    ax.set_xlim(*(np.exp(ends) if measure.log_scale else ends))


def _interval(ax: Axes, place: int, row: Any, shade: str) -> None:
    if np.isnan(row.estimate):
        where = ax.get_yaxis_transform()
        ax.text(0.02, place, "no estimate", transform=where, va="center", color=GREY, size="small")
        return
    left, right = ax.get_xlim()
    limits = np.array([row.ci_lower, row.ci_upper])
    ax.plot(np.clip(limits, left, right), [place, place], color=shade, linewidth=1.8)
    if left < row.estimate < right:
        ax.plot(row.estimate, place, "o", color=shade, markersize=5)
    figures = np.append(limits, row.estimate)
    for edge, arrow, beyond in ((left, "<", figures < left), (right, ">", figures > right)):
        if beyond.any():
            ax.plot(edge, place, arrow, color=shade, markersize=6, clip_on=False)


def plot_weights(result: "Weighted", ax: Any) -> Any:
    """Whether the levels overlap, whether a few weights dominate, and whether they balance."""
    overlap, spread, balance = axes = panels(ax, 3, (12, 3.8))
    found, arms = result.weighting, result.arms
    reference = arms.pairs[0, 0]
    chance = 1 - found.chances[:, reference]
    entries = {}
    for one, values in ((overlap, chance), (spread, found.weights)):
        # Rounding noise in equal values would otherwise ask for bins too narrow to draw.
        edges = np.histogram_bin_edges(values.round(9), 30) + np.linspace(-1e-9, 1e-9, 31)
        for code, level in enumerate(arms.names):
            heights, _ = np.histogram(values, edges, weights=found.people * (found.codes == code))
            steps = one.stairs(heights, edges, color=colour(code), linewidth=1.5)
            entries[f"{arms.exposure} = {level}"] = steps
        one.set_ylabel("People")
    other = (
        f"= {arms.names[1 - reference]}" if len(arms.names) == 2 else f"≠ {arms.names[reference]}"
    )
    overlap.set_xlabel(text(f"Propensity for {arms.exposure} {other}"))
    spread.set(xlabel="Stabilised weight", yscale="log")
    legend(overlap, entries)
    _balance(balance, result.balance())
    if ax is None:
        overlap.figure.suptitle(text(f"Inverse probability weights for {arms.exposure}"))
    return returned(axes)


def _balance(ax: Axes, table: pd.DataFrame) -> None:
    sizes = table[["before", "after"]].astype(float).abs().groupby(table.term).max()
    worst = sizes.loc[sizes.max(axis=1).sort_values().index[-_MOST_TERMS:]]
    entries: dict[str, Line2D] = {}
    for when, face in (("before", "none"), ("after", "black")):
        (entries[f"{when} weighting"],) = ax.plot(
            worst[when],
            range(len(worst)),
            "o",
            color="black",
            markerfacecolor=face,
            clip_on=worst.empty,
        )
    ax.axvline(_IMBALANCE, color=GREY, linestyle="--", linewidth=1)
    ax.set_yticks(range(len(worst)), map(text, worst.index))
    ax.set(xlabel="Absolute standardised difference", ylim=(-1, max(len(worst), 1) - 0.5))
    ax.set_xlim(0, 1.1 * ax.get_xlim()[1])
    legend(ax, entries, loc="lower right")
