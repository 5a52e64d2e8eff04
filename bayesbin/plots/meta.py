"""The forest plot of a meta-analysis."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from bayesbin.design.columns import label
from bayesbin.effects.measures import Measure
from bayesbin.io.rounding import number
from bayesbin.plots.marks import diamond, intervals
from bayesbin.plots.style import GREY, colour, footnote, legend, panels, text

_OWN = {"own": "estimate", "own_lower": "ci_lower", "own_upper": "ci_upper"}
_APART = 0.19  # of a row, above it for a study's own estimate and below for its shrunken one
_TALLEST = 100  # inches


def plot_meta_analysis(
    studies: pd.DataFrame,
    summary: pd.DataFrame,
    measure: Measure,
    ci_prob: float,
    notes: Iterable[str],
    ax: Any,
    contrast: str = "",
) -> Any:
    count = len(studies)
    names, places = [*map(label, studies.index), "Pooled", "New study"], np.arange(count)
    rows = pd.concat(
        [
            studies[list(_OWN)].rename(columns=_OWN).assign(place=places - _APART, shade=GREY),
            studies.assign(place=places + _APART, shade=colour(0)),
            summary.loc[["pooled", "new_study"]].assign(place=[count, count + 1], shade=colour(1)),
        ]
    )
    size = 6.2 + 0.08 * max(map(len, names)), min(1.4 + 0.4 * len(names), _TALLEST)
    (axes,) = panels(ax, 1, size)
    intervals(axes, rows, names, measure, rows.shade)
    diamond(axes, summary.loc["pooled"], count)
    axes.axhline(count - 0.5, color=GREY, linewidth=0.5)
    beside: dict[str, Any] = {
        "transform": axes.get_yaxis_transform(),
        "va": "center",
        "size": "small",
    }
    for row in rows[rows.estimate.notna()].itertuples():
        figures = f"{number(row.estimate)} ({number(row.ci_lower)} to {number(row.ci_upper)})"
        axes.text(1.02, row.place, figures, color=row.shade, **beside)
    shades = {"Own estimate": GREY, "Shrunken": colour(0)}
    keys = {name: Line2D([], [], color=c, marker="o", markersize=5) for name, c in shades.items()}
    legend(axes, keys, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    about, tau = f", {contrast}" * bool(contrast), summary.loc["tau"]
    spread = f"{number(tau.estimate)} ({number(tau.ci_lower)} to {number(tau.ci_upper)})"
    between = f"Between-study SD{' of its log' * measure.log_scale}, tau: {spread}"
    axes.set_xlabel(text(f"{measure.title}{about}, with {100 * ci_prob:g}% intervals\n{between}"))
    return footnote(axes, notes)
