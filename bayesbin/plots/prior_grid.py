"""A contour map of a conclusion over the priors' means and SDs."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D
from scipy import special

from bayesbin._numerics.arrays import NUMPY
from bayesbin.errors import BayesbinError
from bayesbin.plots.marks import axis_named
from bayesbin.plots.style import colour, footnote, legend, measure_axis, panels, text
from bayesbin.sensitivity.grid import PriorGrid
from bayesbin.sensitivity.influence import null_in_words

_LEVELS = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99]


def plot_prior_grid(grid: PriorGrid, ax: Any, ci_prob: float) -> Any:
    means, rows = np.unique(grid.means, return_index=True)
    sds, columns = np.unique(grid.sds, return_index=True)
    if min(len(means), len(sds)) < 2:
        raise BayesbinError("A map needs at least two means and two SDs. Use summary().")
    (one,), measure = panels(ax, size=(6.8, 4.6)), grid.effects.measures[grid.measure]
    # Normal scores change evenly between priors, where probabilities jump from 0 to 1.
    scores = np.ma.masked_invalid(grid.scores[np.ix_(rows, columns)].T)
    x, levels = measure.scale.inverse(means, NUMPY), special.ndtri(_LEVELS)
    blend = LinearSegmentedColormap.from_list("", [colour(1), "white", colour(0)])
    shades = blend(np.linspace(0.15, 0.85, len(levels) + 1))
    bands = one.contourf(x, sds, scores, levels, colors=shades, extend="both")
    bar = one.figure.colorbar(bands, ax=one, label=text(f"Posterior {grid.event}"))
    bar.set_ticks(levels, labels=[f"{level:g}" for level in _LEVELS])
    z, marks = special.ndtri((1 + ci_prob) / 2), {}
    edges: list[tuple[float, str, Any]] = [(z, "below", "-"), (-z, "above", ":")]
    for edge, side, style in edges:
        if scores.min() < edge < scores.max():
            one.contour(x, sds, scores, [edge], colors="black", linewidths=1.8, linestyles=style)
            null = null_in_words(grid.effects.margin)
            words = f"{100 * ci_prob:g}% interval just {side} {null}"
            marks[words] = Line2D([], [], color="black", linewidth=1.8, linestyle=style)
    if marks:
        legend(one, marks, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)
    centre = "median" if measure.log_scale else "mean"
    title = f"Prior {centre} of the {measure.title.lower()}"
    measure_axis(one, replace(measure, title=title, null=grid.event.below))
    is_geometric = len(sds) > 2 and np.ptp(np.diff(np.log(sds))) < np.ptp(np.diff(sds)) / sds.mean()
    measure_axis(one, axis_named(f"Prior SD of the {grid.subject}", log_scale=is_geometric), "y")
    one.set(xlim=x[[0, -1]], ylim=sds[[0, -1]])
    if ax is None:
        one.figure.suptitle(text(f"{grid.effects.title}, {grid.effects.cell_names[0]}, by prior"))
    return footnote(one, grid.notes)
