"""The marks that pictures are made of: densities, and rows of intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesbin.arrays import Array
from bayesbin.plots.style import GREY, colour, text

PRIOR_STYLE: dict[str, Any] = {"color": colour(4), "linestyle": "-.", "linewidth": 1.4}
OBSERVED_STYLE: dict[str, Any] = {"color": GREY, "markerfacecolor": "white", "linewidth": 0.7}


def widened(posterior: Array, prior: Array) -> tuple[float, float]:
    """A view that shows as much of the prior as leaves the posterior's shape readable."""
    low, high = np.quantile(posterior[np.isfinite(posterior)], [0.001, 0.999])
    least, most = np.quantile(prior[np.isfinite(prior)], [0.005, 0.995])
    width = high - low or 1.0
    # A prior that is about as narrow as the posterior is shown wherever it lies.
    room = np.inf if most - least < 4 * width else width
    return float(np.clip(least, low - room, low)), float(np.clip(most, high, high + room))


def points_with_limits(ax: Axes, x: Any, y: Any, limits: pd.DataFrame, **style: Any) -> Any:
    """Points, each on a vertical line from `ci_lower` to `ci_upper`. Returns the points."""
    width = style.pop("linewidth", 1.8)
    ax.vlines(x, limits.ci_lower, limits.ci_upper, color=style["color"], linewidth=width)
    return ax.plot(x, np.asarray(y), "o", markersize=4.5, **style)[0]


def density(ax: Axes, draws: Array, log_scale: bool, ci_prob: float | None, **style: Any) -> Any:
    """A density curve, with its median and central interval marked. Returns the curve."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        values = np.log(draws) if log_scale else draws
    back = np.exp if log_scale else np.asarray
    values = values[np.isfinite(values)]
    if len(values) == 0:
        return ax.plot([], [], **style)[0]
    low, high = np.quantile(values, [0.001, 0.999])
    if high - low <= 1e-9 * (abs(high) + 1e-3):
        return ax.axvline(float(back(low)), **style)
    grid, height, _ = array_stats.kde(values[(values >= low) & (values <= high)])
    (curve,) = ax.plot(back(grid), height, **style)
    if ci_prob is not None:
        lower, median, upper = np.quantile(values, [(1 - ci_prob) / 2, 0.5, (1 + ci_prob) / 2])
        inside, shade = (grid >= lower) & (grid <= upper), curve.get_color()
        ax.fill_between(back(grid[inside]), height[inside], color=shade, alpha=0.25, linewidth=0)
        ax.vlines(back(median), 0, np.interp(median, grid, height), color=shade, linewidth=1)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    return curve


def intervals(ax: Axes, table: pd.DataFrame, names: list[str], shades: Any = None) -> None:
    """A forest: one row for each row of a summary table, from the top down."""
    shades = [colour(0)] * len(table) if shades is None else list(shades)
    for row, (figures, shade) in enumerate(zip(table.itertuples(), shades, strict=True)):
        if np.isnan(figures.estimate):
            where = ax.get_yaxis_transform()
            ax.text(
                0.02, row, "no estimate", transform=where, va="center", color=GREY, size="small"
            )
        else:
            ax.plot([figures.ci_lower, figures.ci_upper], [row, row], color=shade, linewidth=1.8)
            ax.plot(figures.estimate, row, "o", color=shade, markersize=5)
    ax.set_yticks(range(len(table)), [text(name) for name in names])
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
