"""Pictures of marginal effects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayesbin._numerics.arrays import Array
from bayesbin.effects.margin import Margin
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, choose
from bayesbin.io.rounding import number
from bayesbin.model import Posterior
from bayesbin.plots.marks import PRIOR_STYLE, density, intervals, widened
from bayesbin.plots.style import (
    COLOURS,
    colour,
    footnote,
    legend,
    measure_axis,
    panels,
    returned,
    text,
)
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import Estimates
from bayesbin.sensitivity.prior_effects import prior_effects


def contrasting(measures: dict[str, Measure]) -> dict[str, Measure]:
    """The measures that have a null to mark, or all of them where none has."""
    return {name: m for name, m in measures.items() if m.null is not None} or measures


def chosen_measures(
    measures: dict[str, Measure], wanted: Any, margin: Margin | None = None
) -> dict[str, Measure]:
    """The measures that `wanted` names, and by default the contrasting ones.

    A margin takes the place of its measure's null.
    """
    if margin is not None and (own := measures.get(margin.measure)) is not None:
        title = f"{own.title} (dashed: margin, {margin.value:g})"
        measures = measures | {margin.measure: replace(own, title=title, null=margin.value)}
    if wanted is None or not np.size(wanted):
        return contrasting(measures)
    return {str(name): choose("measure", str(name), measures) for name in np.ravel(wanted)}


def plot_effects(
    effects: Estimates,
    ax: Any,
    ci_prob: float,
    prior: bool | Estimates = False,
    measure: str | list[str] | None = None,
) -> Any:
    """Densities for a few contrasts of a posterior, and a forest for anything else.

    `prior` overlays what the priors imply: True, or the same estimates from `sample_prior()`.
    """
    measures, names = chosen_measures(effects.measures, measure, effects.margin), effects.cell_names
    table, implied = effects.summary(ci_prob), _implied(effects, prior)
    if (
        not isinstance(effects.averages, Draws)
        or len(names) > len(COLOURS)
        or "group" in effects.labels
    ):
        drawn = plot_forest(table, names, measures, ax, title=effects.title)
        if implied is not None:
            _prior_intervals(list(np.ravel(drawn)), implied.summary(ci_prob), list(measures))
        return footnote(drawn, effects.notes)
    axes = panels(ax, len(measures), (3.3 * len(measures) + 0.5, 3.2))
    for one, (name, shown) in zip(axes, measures.items(), strict=True):
        rows = table[table.measure == name]
        # Too few valid draws for a number are too few for a density.
        draws = np.where(rows.estimate.isna(), np.nan, effects.measure(name).points)
        curves = {
            cell or "Posterior": density(one, column, shown.log_scale, ci_prob, color=colour(index))
            for index, (cell, column) in enumerate(zip(names, draws.T, strict=True))
        }
        measure_axis(one, shown)
        if implied is not None:
            curves["Prior"] = _prior_densities(one, draws, implied.measure(name).points, shown)
        one.set_ylim(0, one.get_ylim()[1] * (1 + 0.12 * len(curves) * (len(curves) > 1)))
        if len(names) == 1:
            row = rows.iloc[0]
            limits = f"{number(row.ci_lower)} to {number(row.ci_upper)}"
            one.set_title(f"{name} {number(row.estimate)} ({limits})", size="medium")
    if len(curves) > 1:
        legend(axes[0], curves, loc="upper left")
    if ax is None:
        about = f"{effects.title}, {names[0]}" if len(names) == 1 and names[0] else effects.title
        axes[0].figure.suptitle(text(f"{about}: median and {100 * ci_prob:g}% interval"))
    return footnote(returned(axes), effects.notes)


def _implied(effects: Estimates, prior: bool | Estimates) -> Estimates | None:
    """The same estimates from the priors alone."""
    if isinstance(prior, Estimates):
        same = (prior.cell_names, [*prior.measures]) == (effects.cell_names, [*effects.measures])
        if not same or not isinstance(prior.averages, Draws):
            raise BayesbinError("prior= needs the same estimates, made from model.sample_prior().")
        return prior
    if not prior:
        return None
    if not isinstance(effects, Effects) or not isinstance(effects.fit, Posterior):
        raise BayesbinError(
            "prior=True is for the effects() of a posterior. For other estimates, make them from "
            "model.sample_prior() too, and pass those as prior=."
        )
    return prior_effects(effects)


def _prior_densities(ax: Axes, posterior: Array, prior: Array, measure: Measure) -> Any:
    """Smoothed within the view alone, as a vague prior's far tails would flatten a whole KDE."""
    with np.errstate(all="ignore"):
        posterior, prior = measure.scale.apply(posterior), measure.scale.apply(prior)
    if not (np.isfinite(posterior).any() and np.isfinite(prior).any()):
        return ax.plot([], [], **PRIOR_STYLE)[0]
    null = [] if measure.null is None else [measure.scale.apply(measure.null)]
    ends = [*widened(posterior.ravel(), prior.ravel()), *null]
    grid = np.linspace(min(ends), max(ends), 200)
    x = np.exp(grid) if measure.log_scale else grid
    for index, column in enumerate(prior.T):
        finite = column[np.isfinite(column)]
        spread = np.ptp(np.quantile(finite, [0.25, 0.75])) if len(finite) else 0
        width = max(0.7 * spread / max(len(finite), 1) ** 0.2, grid[1] - grid[0])
        height = np.exp(-(((grid[:, None] - finite) / width) ** 2) / 2).sum(axis=1)
        style: dict[str, Any] = PRIOR_STYLE | (
            {"color": colour(index)} if prior.shape[1] > 1 else {}
        )
        (line,) = ax.plot(x, height / (len(column) * width * np.sqrt(2 * np.pi)), **style)
    return line


def _prior_intervals(axes: list[Axes], table: pd.DataFrame, names: list[str]) -> None:
    for one, name in zip(axes, names, strict=True):
        rows, view = table[table.measure == name], one.get_xlim()
        mark = one.hlines(np.arange(len(rows)) + 0.25, rows.ci_lower, rows.ci_upper, **PRIOR_STYLE)
        one.set_xlim(view)
    legend(axes[-1], {"Prior": mark}, loc="lower right", bbox_to_anchor=(1, 1))


def plot_forest(
    table: pd.DataFrame,
    names: list[str],
    measures: dict[str, Measure],
    ax: Any = None,
    *,
    title: str = "",
    shades: Any = None,
) -> Any:
    """One panel for each measure, of a tidy table that has one row of it for each name."""
    size = (2.7 * len(measures) + 0.08 * max(map(len, names)) + 1, 1.3 + 0.3 * len(names))
    axes = panels(ax, len(measures), size)
    for one, (name, measure) in zip(axes, measures.items(), strict=True):
        intervals(one, table[table.measure == name], names, measure, shades)
        one.tick_params(labelleft=one is axes[0])
    if ax is None and title:
        axes[0].figure.suptitle(text(title))
    return returned(axes)
