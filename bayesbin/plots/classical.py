"""Pictures of the classical methods: a forest that compares them, and a look at IPTW's weights."""

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesbin.effects.measures import Measure
from bayesbin.plots.marks import intervals
from bayesbin.plots.style import GUIDE, colour, footnote, legend, panels, returned, text

if TYPE_CHECKING:
    from bayesbin.classical.weighting import WeightedEffects

_IMBALANCE = 0.1  # the usual rule of thumb for a standardised difference
_MOST_TERMS = 20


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
    footnotes = "\n".join(fill(note, 100) for note in notes)
    height = 1.4 + 0.27 * len(rows) + 0.19 * len(footnotes.splitlines())
    axes = panels(
        ax, len(measures), (max(2.7 * len(measures), 4) + 1 + 0.07 * max(map(len, names)), height)
    )
    placed = pd.concat([figures.assign(place=place) for place, figures in enumerate(rows)])
    for one, (name, measure) in zip(axes, measures.items(), strict=True):
        shown = placed[placed.measure == name]
        intervals(one, shown, names, measure, [shades[key] for key in shown[colour_by]])
        one.tick_params(labelleft=one is axes[0])
        one.grid(axis="y", color="#eeeeee")
        one.set_axisbelow(True)
    if ax is None:
        axes[0].figure.suptitle(text(title))
        if notes:
            axes[0].figure.supxlabel(text(footnotes), x=0.01, ha="left", size="medium")
    return returned(axes) if ax is None else footnote(returned(axes), notes)


def plot_weights(result: "WeightedEffects", ax: Any) -> Any:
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
    ax.axvline(_IMBALANCE, **GUIDE)
    ax.set_yticks(range(len(worst)), map(text, worst.index))
    ax.set(xlabel="Absolute standardised difference", ylim=(-1, max(len(worst), 1) - 0.5))
    ax.set_xlim(0, 1.1 * ax.get_xlim()[1])
    legend(ax, entries, loc="lower right")
