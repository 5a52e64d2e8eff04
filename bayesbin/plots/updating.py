"""The picture of a prior, a likelihood and a posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY
from bayesbin.errors import BayesbinError
from bayesbin.io.rounding import number
from bayesbin.model import Fit
from bayesbin.plots.marks import PRIOR_STYLE, axis_named
from bayesbin.plots.style import (
    colour,
    footnote,
    legend,
    measure_axis,
    panel_grid,
    panels,
    returned,
    text,
)
from bayesbin.sensitivity.updating import Subject, Updating

_MOST_PANELS = 12


def plot_updating(
    fit: Fit, ax: Any, measure: str, exposure: str | None, values: Any, shift: float | None
) -> Any:
    """One panel for each of the exposure's contrasts."""
    if isinstance(ax, str):
        raise BayesbinError(f"The first argument is the axes. Write measure='{ax}'.")
    subjects = Subject.each(fit.spec, measure, exposure, values, shift)
    limits.enforce(len(subjects), _MOST_PANELS, "Contrasts", "Choose some with values=.")
    found = [Updating.of(fit, subject) for subject in subjects]
    across = len(found) if len(found) < 4 else 2 + (len(found) > 4)
    axes = panel_grid(ax, len(found), across, (5.9, 3.3) if across == 1 else (3.8, 2.9))
    for one, updating in zip(axes, found, strict=True):
        lines = draw_updating(one, updating)
        one.set_title(text(heading(updating, "\n")), size="medium")
    add_key(axes[0], lines)
    return footnote(returned(axes), [note for updating in found for note in updating.notes])


def plot_by_size(by_size: dict[int, Updating], truth: float, ax: Any) -> Any:
    """The course's slope, which is its log odds ratio, in one panel for each size."""
    axes = panels(ax, len(by_size), (max(3.4 * len(by_size), 5), 3.2))
    reached = [updating.posterior.quantile([0.005, 0.995]) for updating in by_size.values()]
    view = min(-2, np.min(reached)), max(4, np.max(reached))
    for one, (n, updating) in zip(axes, by_size.items(), strict=True):
        on_slope = replace(updating.subject, measure=axis_named("Slope"))
        lines = draw_updating(one, replace(updating, subject=on_slope), view, truth)
        one.set_title(f"n = {n:,}")
        one.locator_params("x", integer=True, nbins=7)
    legend(axes[-1], lines, loc="upper right")
    return returned(axes)


def heading(updating: Updating, separator: str) -> str:
    subject = updating.subject
    figures = np.nanquantile(updating.draws, [0.5, 0.025, 0.975])
    median, low, high = map(number, subject.measure.scale.inverse(figures, NUMPY))
    result = f"{subject.name.replace('_', ' ')} {median} (95% interval {low} to {high})"
    contrast = f"{subject.exposure}: {subject.label}" if subject.shift is None else subject.label
    return f"{contrast}{separator}{result}"


def add_key(ax: Axes, lines: dict[str, Any]) -> None:
    legend(ax, lines, loc="upper center", ncols=len(lines), columnspacing=1, borderaxespad=0)


def draw_updating(
    ax: Axes, updating: Updating, view: Any = None, truth: float | None = None
) -> dict[str, Any]:
    """Returns the lines by name. `view` and `truth` are on the curves' scale: a ratio's log."""
    measure, posterior = updating.subject.measure, updating.posterior
    low, high = _view(updating) if view is None else view
    curves = {
        "prior": (updating.prior, PRIOR_STYLE),
        "likelihood": (updating.likelihood, {"color": colour(2), "linestyle": "--"}),
        "posterior": (posterior, {"color": colour(0), "linewidth": 2}),
    }
    lines, tops = {}, {}
    for name, (density, style) in curves.items():
        own = density.points[(density.points > low) & (density.points < high)]
        points = np.union1d(own, np.linspace(low, high, 200))
        heights = density.at(points)
        if name == "likelihood":  # a flat one has most of its area out of sight
            heights = heights / max(np.trapezoid(heights, points), 0.25)
        # Beyond a curve's own points nothing is known, and a fall to zero would be invented.
        heights[(points < density.points[0]) | (points > density.points[-1])] = np.nan
        shown = measure.scale.inverse(points, NUMPY)
        (lines[name],) = ax.plot(shown, heights, label=name, **style)
        tops[name] = np.nanmax(heights, initial=0)
    lower, upper = np.nanquantile(updating.draws, [0.025, 0.975])
    inside = (points >= lower) & (points <= upper)
    ax.fill_between(shown[inside], heights[inside], color=colour(0), alpha=0.15, linewidth=0)

    measure_axis(ax, measure)
    ax.set_xlim(*measure.scale.inverse(np.array([low, high]), NUMPY))
    if truth is not None:
        at = measure.scale.inverse(np.float64(truth), NUMPY)
        lines["truth"] = ax.axvline(at, color="black", linestyle=":", linewidth=1, label="truth")
    for line in ax.lines[len(curves) :]:  # these stop short of the key
        line.set_ydata([0, 0.88])
    tops["prior"] = min(tops["prior"], 3 * tops["posterior"])  # a spike may run off the top
    ax.set(ylim=(0, 1.2 * max(tops.values()) or 1), yticks=[])
    ax.spines["left"].set_visible(False)
    return lines


def _view(updating: Updating) -> tuple[float, float]:
    """The posterior, with as much of the other two, and of no effect, as leaves it readable."""
    low, high = updating.posterior.quantile([0.001, 0.999])
    width = high - low
    for density in (updating.prior, updating.likelihood):
        least, most = density.quantile([0.005, 0.995])
        levels_off = density.heights[[0, -1]].max() > density.heights.max() / 2
        is_wide = levels_off or most - least > 2 * width
        room = width / 3 if is_wide and least < high and most > low else np.inf
        low, high = np.clip(least, low - room, low), np.clip(most, high, high + room)
    if low - (high - low) < 0 < high + (high - low):
        low, high = min(low, -0.12 * high), max(high, -0.12 * low)
    margin = 0.04 * (high - low)
    return low - margin, high + margin
