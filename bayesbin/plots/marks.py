"""The marks that pictures are made of: densities, and rows of intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesbin._numerics.arrays import Array
from bayesbin.effects.measures import Measure
from bayesbin.plots.style import GREY, around_one, colour, measure_axis, text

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


def intervals(
    ax: Axes, table: pd.DataFrame, names: list[str], measure: Measure, shades: Any = None
) -> None:
    """A forest of a summary table. Its rows go from the top down, or to a column `place`."""
    places = table["place"] if "place" in table else range(len(table))
    shades = [colour(0)] * len(table) if shades is None else shades
    values = table[["estimate", "ci_lower", "ci_upper"]].to_numpy(float)
    with np.errstate(all="ignore"):
        is_far = np.abs(measure.scale.apply(values)) > (100 if measure.log_scale else 1e300)
    left, right = -np.inf, np.inf
    if is_far.any():
        left, right = _span(values[~is_far], measure)
    for place, figures, shade in zip(places, values, shades, strict=True):
        if np.isnan(estimate := figures[0]):
            where = ax.get_yaxis_transform()
            ax.text(
                0.02, place, "no estimate", transform=where, va="center", color=GREY, size="small"
            )
            continue
        ax.plot(np.clip(figures[1:], left, right), [place, place], color=shade, linewidth=1.8)
        if left < estimate < right:
            ax.plot(estimate, place, "o", color=shade, markersize=5)
        for edge, arrow, beyond in ((left, "<", figures < left), (right, ">", figures > right)):
            if beyond.any():
                ax.plot(edge, place, arrow, color=shade, markersize=6, clip_on=False)
    measure_axis(ax, measure)
    if is_far.any():
        ax.set_xlim(left, right)
    ax.set_yticks(range(len(names)), [text(name) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def diamond(ax: Axes, row: pd.Series, place: float) -> None:
    """A pooled estimate, as wide as its interval."""
    corners = row[["ci_lower", "estimate", "ci_upper", "estimate"]].to_numpy(float)
    ax.fill(corners, place + np.array([0, -0.3, 0, 0.3]), color=colour(1))


def _span(values: Array, measure: Measure) -> Array:
    """The ends of an axis that holds these figures, so that unbounded ones can run to its edge."""
    null = float(measure.log_scale) if measure.null is None else measure.null
    values = measure.scale.apply(np.append(values[~np.isnan(values)], null))
    margin = 0.08 * np.ptp(values) or 1
    ends = np.array([values.min() - margin, values.max() + margin])
    return np.array(around_one(*np.exp(ends))) if measure.log_scale else ends


def axis_named(title: str, null: float | None = None, *, log_scale: bool = False) -> Measure:
    """For an axis whose values are no measure of effect."""
    return Measure(title, np.positive, null, log_scale)
