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
_LESSER_SIDE = 0.22  # of the other side of 1, on a ratio's axis
# A decade's ticks, on an axis whose ends differ by less than each factor.
_IN_A_DECADE: dict[int, list[float]] = {
    6: [1, 1.5, 2, 3, 5, 7],
    12: [1, 2, 3, 5],
    100: [1, 2, 5],
    500: [1, 3],
}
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


def around_one(low: float, high: float) -> tuple[float, float]:
    """The view of a ratio, with room for a tick on each side of 1."""
    below, above = max(-np.log(low), 0), max(np.log(high), 0)
    return np.exp(-max(below, _LESSER_SIDE * above)), np.exp(max(above, _LESSER_SIDE * below))


class _RatioTicks(ticker.Locator):
    """Round ratios, however narrow or wide the axis. Those of an effect lie on both sides of 1."""

    def __init__(self, is_effect: bool) -> None:
        self.is_effect = is_effect

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return (v0 / 1.1, v1 * 1.1) if 0 < v0 == v1 else super().nonsingular(v0, v1)

    def view_limits(self, vmin: float, vmax: float) -> tuple[float, float]:
        return around_one(vmin, vmax) if self.is_effect and vmin > 0 else (vmin, vmax)

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        ticks = [tick for tick in _round_ratios(low, high) if low <= tick <= high]
        if not (self.is_effect and low < 1 < high):
            return ticks
        sides = [t for t in ticks if t < 1 - 1e-9], [t for t in ticks if t > 1 + 1e-9]
        return [*(sides[0] or [_near_end(low)]), 1, *(sides[1] or [_near_end(high)])]


def _round_ratios(low: float, high: float) -> Any:
    decades = np.log10([low, high])
    if high / low < 3:
        return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    if high / low < max(_IN_A_DECADE):
        subs = next(subs for span, subs in _IN_A_DECADE.items() if high / low < span)
        return ticker.LogLocator(subs=subs).tick_values(low, high)
    stride = ceil(np.ptp(decades) / 5)
    return 10.0 ** (stride * np.arange(ceil(decades[0] / stride), decades[1] // stride + 1))


def _near_end(end: float) -> float:
    """The roundest ratio in the outer part of the way from 1 to the end of an axis."""
    inward = np.ceil if end < 1 else np.floor
    for digits in range(15):
        for step in np.array([1, 0.5, 0.2]) * 10.0 ** (np.floor(np.log10(end)) - digits):
            if np.log(tick := inward(end / step) * step) / np.log(end) > 0.55:
                return tick
    return end


def measure_axis(ax: Axes, measure: Measure, which: str = "x") -> None:
    """Name an axis for a measure, put ratios on a log scale, and mark the null."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_label_text(text(measure.title))
    if measure.log_scale:
        ax.set(**{f"{which}scale": "log"})
        axis.set_major_locator(_RatioTicks(is_effect=measure.null is not None))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if measure.null is not None:
        line = ax.axvline if which == "x" else ax.axhline
        line(measure.null, **GUIDE)
        if measure.log_scale:  # a change of scale fixes the view, before the ticks have their say
            ax.autoscale_view(scalex=which == "x", scaley=which == "y")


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
