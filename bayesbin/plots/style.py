"""The one style of every picture. It is applied to each axes, never to matplotlib's settings."""

from collections.abc import Iterable
from math import ceil
from textwrap import wrap
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bayesbin.effects.measures import Measure
from bayesbin.errors import BayesbinError

# Okabe and Ito's palette, which readers with any common colour-vision deficiency can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#666666"
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1, "zorder": 1}
_LETTERS, _LINE_INCHES = 17, 0.12  # of a footnote: to an inch, and for a line


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def dashes(index: int) -> Any:
    """Tells lines apart once the colours start again."""
    return ["-", "--", "-.", ":"][index // len(COLOURS) % 4]


def text(label: object) -> str:
    """Users' text, which matplotlib must not read as mathematics."""
    return str(label).replace("$", r"\$")


def _figure(size: tuple[float, float]) -> Figure:
    import matplotlib.pyplot as plt  # a report brings its own figures, and needs no backend

    return plt.figure(figsize=size, layout="constrained")


def panels(
    ax: Any, count: int = 1, size: tuple[float, float] = (6.4, 4.0), **options: Any
) -> list[Axes]:
    """The user's `count` axes, or those of a new figure of the given size, side by side."""
    if ax is None:
        ax = _figure(size).subplots(1, count, **options)
    axes = list(np.ravel(ax))
    if len(axes) != count or not all(isinstance(one, Axes) for one in axes):
        raise BayesbinError(
            f"This picture needs {count} axes in ax=, as from plt.subplots(1, {count})."
        )
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
    return axes


def panel_grid(ax: Any, count: int, across: int, each: tuple[float, float]) -> list[Axes]:
    """Like `panels`, but a new figure wraps after `across` panels, each of the given size."""
    if ax is None:
        down = ceil(count / across)
        figure = _figure((each[0] * across + 0.5, each[1] * down + 0.5))
        ax = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    return panels(ax, count)


def returned(axes: list[Axes]) -> Any:
    """One axes as it is, and several as an array, like plt.subplots."""
    return axes[0] if len(axes) == 1 else np.array(axes)


class _RatioTicks(ticker.Locator):
    """Round ratios, however narrow or wide the axis."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if high / low < 4:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)[1:-1]
        if high / low < 10:
            return ticker.LogLocator(subs=(1, 2, 3, 5, 7)).tick_values(low, high)
        if high / low < 100:
            return ticker.LogLocator(subs=(1, 2, 5)).tick_values(low, high)
        return ticker.LogLocator(numticks=6).tick_values(low, high)


def measure_axis(ax: Axes, measure: Measure, which: str = "x") -> None:
    """Name an axis for a measure, put ratios on a log scale, and mark the null."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_label_text(text(measure.title))
    if measure.log_scale:
        ax.set(**{f"{which}scale": "log"})
        axis.set_major_locator(_RatioTicks())
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator(5))
    if measure.null is not None:
        line = ax.axvline if which == "x" else ax.axhline
        line(measure.null, **GUIDE)


def footnote(axes: Any, notes: Iterable[str]) -> Any:
    """Write a result's caveats under its picture, so that they travel with it. Returns `axes`."""
    if not (notes := list(dict.fromkeys(notes))):
        return axes
    panels = list(np.ravel(axes))
    figure = panels[0].get_figure(root=True)
    is_whole = panels[0].figure is figure and set(figure.axes) == set(panels)
    inches = figure.get_figwidth() * (
        1 if is_whole else sum(a.get_position().width for a in panels)
    )
    lines = [line for note in notes for line in wrap(f"Note: {note}", int(_LETTERS * inches))]
    words, style = text("\n".join(lines)), {"size": "x-small", "color": GREY, "ha": "left"}
    if is_whole and isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine):
        figure.set_figheight(figure.get_figheight() + _LINE_INCHES * len(lines))
        figure.supxlabel(words, x=0.01, **style)
    else:
        below = panels[0].transAxes, panels[0].xaxis.label
        panels[0].annotate(
            words, (0, 0), (0, -4), xycoords=below, textcoords="offset points", va="top", **style
        )
    return axes


def legend(ax: Axes, entries: dict[str, Any], **options: Any) -> None:
    # The leading space keeps matplotlib from hiding a label that starts with an underscore.
    labels = [f" {text(name)}" for name in entries]
    ax.legend(list(entries.values()), labels, frameon=False, fontsize="small", **options)


def legend_beside(ax: Axes, entries: dict[str, Any]) -> None:
    """Outside the axes, where it covers nothing, if the figure's layout will make room there."""
    figure = ax.get_figure(root=True)
    if figure is not None and figure.get_layout_engine() is not None:
        legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        legend(ax, entries)
