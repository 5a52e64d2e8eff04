"""The picture of each model check. Every figure in them was computed by the check."""

from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from bayesbin.checks.collinearity import MOST_INFLATION, Inflation
from bayesbin.checks.comparison import ModelComparison
from bayesbin.checks.dispersion import Overdispersion
from bayesbin.checks.influential import Influence
from bayesbin.checks.linearity import Linearity
from bayesbin.checks.positivity import Overlap
from bayesbin.checks.predictive import Predictive
from bayesbin.checks.residuals import BinnedResiduals, Calibration
from bayesbin.checks.review import Review
from bayesbin.checks.scoring import Roc
from bayesbin.plots.marks import OBSERVED_STYLE, axis_named, intervals, points_with_limits
from bayesbin.plots.style import (
    GREY,
    GUIDE,
    colour,
    legend,
    panel_grid,
    panels,
    returned,
    text,
)

_PANEL = (4.4, 3.4)
_MOST_DOTS = 5000


def draw(check: Any, ax: Any = None) -> Any:
    """Draw a check on as many axes as it has panels."""
    count = panel_count(check)
    if isinstance(check, Predictive | Inflation | ModelComparison) and ax is None:
        names = check.table.group if isinstance(check, Predictive) else check.table.index
        width, rows = 4.5 * count + 0.08 * max(map(len, names)), len(names) / count
        axes = panels(None, count, (width, float(np.clip(1.6 + 0.3 * rows, 2.6, 60))))
    else:
        axes = panel_grid(ax, count, min(count, 3), _PANEL)
    _draw(check, axes)
    return returned(axes)


def _pictured(review: Review) -> list[Any]:
    return [check for check in review.checks.values() if hasattr(check, "plot")]


def panel_count(check: Any) -> int:
    match check:
        case Review():
            return sum(map(panel_count, _pictured(check)))
        case Predictive():
            return check.table.statistic.nunique()
        case Linearity() | Overlap():
            return len(check.table)
        case Influence():
            return len(check.table.columns.intersection(["cooks_distance", "pareto_k"]))
    return 1


def _name(ax: Axes, title: str, x: str, y: str = "") -> None:
    ax.set_title(text(title), size="medium")
    ax.set(xlabel=text(x), ylabel=text(y))


@singledispatch
def _draw(check: Any, axes: list[Axes]) -> None:
    """A review is the pictures of its checks, which are each registered below."""
    left = iter(axes)
    for part in _pictured(check):
        _draw(part, [next(left) for _ in range(panel_count(part))])


@_draw.register
def _predictive(check: Predictive, axes: list[Axes]) -> None:
    for ax, (name, rows) in zip(axes, check.table.groupby("statistic", sort=False), strict=True):
        if len(rows) == 1:
            values = check.replicates[:, rows.index[0]]
            edges = _edges(values, None if name == "mean" else 1 / rows.people.iloc[0])
            bars = ax.hist(values, edges, color=colour(0), alpha=0.5)[2]
            seen = ax.axvline(rows.observed.iloc[0], color=colour(1))
            entries = {"Simulated": bars, "Observed": seen}
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        else:
            intervals(ax, rows, list(rows.group), axis_named(name))
            (seen,) = ax.plot(rows.observed, range(len(rows)), "x", color=colour(1), mew=2)
            entries = {f"Simulated, {100 * check.ci_prob:g}%": ax.lines[0], "Observed": seen}
            ax.set_ylim(top=-1.3)
        legend(ax, entries, ncols=1 + (len(rows) > 1), loc="upper right")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
        _name(ax, check.title, name.capitalize())


def _edges(values: Any, step: float | None) -> Any:
    """Bins that each hold as many of a share's possible values, so that no false comb appears."""
    low, high = np.quantile(values, [0.001, 0.999])
    if step is None:
        return np.histogram_bin_edges(values, 30, (low, high))
    width = step * max(np.ceil((high - low) / step / 30), 1)
    return np.arange(low // step * step - step / 2, high + width, width)


@_draw.register
def _binned(check: BinnedResiduals, axes: list[Axes]) -> None:
    (ax,), table = axes, check.table
    x = table.iloc[:, 1]
    band = ax.fill_between(x, -table.two_se, table.two_se, color=GREY, alpha=0.15, linewidth=0)
    ax.axhline(0, **GUIDE)
    for outside, marker in enumerate("oD"):
        rows = table.outside == bool(outside)
        ax.plot(x[rows], table.mean_residual[rows], marker, color=colour(outside), markersize=4)
    ax.margins(y=0.15)
    legend(ax, {"Within 2 standard errors": band}, loc="upper right")
    along = check.along.capitalize() if x.name == "mean_fitted" else check.along
    _name(ax, "Binned residuals", along, "Mean residual")


@_draw.register
def _calibration(check: Calibration, axes: list[Axes]) -> None:
    (ax,), table = axes, check.table
    entries = {
        "Binned": points_with_limits(ax, table.predicted, table.observed, table, **OBSERVED_STYLE),
        "LOWESS": ax.plot(check.smooth.predicted, check.smooth.observed, color=colour(0))[0],
        "Perfect": ax.axline((table.predicted.mean(),) * 2, slope=1, **GUIDE),
    }
    legend(ax, entries, loc="upper left")
    _name(ax, check.title, f"Predicted {check.noun}", f"Observed {check.noun}")


@_draw.register
def _linearity(check: Linearity, axes: list[Axes]) -> None:
    for ax, (name, lines) in zip(axes, check.smooths.items(), strict=True):
        points = check.points[name]
        entries = {
            "Observed, binned": ax.plot(points.value, points.observed, "o", **OBSERVED_STYLE)[0],
            "Observed, LOWESS": ax.plot(lines.value, lines.observed, color=colour(1))[0],
            "Model, LOWESS": ax.plot(lines.value, lines.model, "--", color=colour(0))[0],
        }
        if ax is axes[0]:
            legend(ax, entries)
        _name(ax, "Linearity", name, f"Outcome, {check.link} scale")


@_draw.register
def _roc(check: Roc, axes: list[Axes]) -> None:
    (ax,) = axes
    ax.plot(1 - check.table.specificity, check.table.sensitivity, color=colour(0))
    ax.plot([0, 1], [0, 1], **GUIDE)
    _name(ax, f"ROC curve, AUC {check.auc:.3f}", "1 - specificity", "Sensitivity")


@_draw.register
def _influence(check: Influence, axes: list[Axes]) -> None:
    table = check.table.reset_index()
    titles = {"cooks_distance": "Cook's distance", "pareto_k": "Pareto k"}
    for ax, name in zip(axes, [name for name in titles if name in table], strict=True):
        rows = table.nlargest(_MOST_DOTS, name).dropna(subset=name)
        ax.plot(rows.fitted, rows[name], ".", color=colour(0), alpha=0.5, rasterized=True)
        # Labels that are not numbers may be names, which a picture should not carry.
        for row in rows.head(int(table.row.dtype.kind in "iu")).to_dict("records"):
            place = row["fitted"], row[name]
            ax.annotate(text(row["row"]), place, (3, 2), textcoords="offset points", size="small")
        if name == "pareto_k":
            ax.axhline(check.good_k, **GUIDE)
        whom = ", the most influential" * (len(rows) < 0.9 * len(table))
        _name(ax, f"Influence{whom}", "Fitted value", titles[name])


@_draw.register
def _inflation(check: Inflation, axes: list[Axes]) -> None:
    (ax,), values = axes, check.table.vif
    figures = pd.DataFrame({"estimate": values, "ci_lower": 1.0, "ci_upper": values})
    intervals(ax, figures, list(values.index), axis_named("VIF", MOST_INFLATION, log_scale=True))
    _name(ax, check.title, "Variance inflation factor")


@_draw.register
def _overlap(check: Overlap, axes: list[Axes]) -> None:
    for ax, (contrast, shares) in zip(axes, check.histograms.items(), strict=True):
        edges, entries = [*shares.index.left, 1], {}
        for index, (name, sign) in enumerate(zip(shares, (-1, 1), strict=True)):
            entries[name] = ax.stairs(sign * shares[name], edges, fill=True, color=colour(index))
        ax.yaxis.set_major_formatter(lambda share, _: f"{abs(round(100 * share, 6)):g}%")
        ax.axhline(0, color=GREY, linewidth=0.8)
        legend(ax, dict(reversed(entries.items())))
        _name(ax, f"Overlap of {check.exposure}, {contrast}", "Propensity score", "Share of group")


@_draw.register
def _overdispersion(check: Overdispersion, axes: list[Axes]) -> None:
    (ax,), bins = axes, check.variances
    entries = {
        "Observed": ax.plot(bins.fitted, bins.observed, "o", color=colour(1))[0],
        "Model": ax.plot(bins.fitted, bins.model, ".-", color=colour(0))[0],
    }
    ax.set_ylim(bottom=0)
    legend(ax, entries)
    _name(ax, f"Dispersion {check.dispersion:.2f}", "Fitted count", "Variance")


@_draw.register
def _comparison(check: ModelComparison, axes: list[Axes]) -> None:
    (ax,), gap, margin = axes, check.table.elpd_diff, 2 * check.table.dse
    figures = pd.DataFrame({"estimate": gap, "ci_lower": gap - margin, "ci_upper": gap + margin})
    intervals(ax, figures, list(gap.index), axis_named("elpd", null=0))
    _name(ax, check.title, "elpd less the best model's, with 2 standard errors")
