"""Pictures of marginal effects."""

from typing import Any

import pandas as pd

from bayesbin.effects.measures import Measure
from bayesbin.plots.marks import density, intervals
from bayesbin.plots.style import COLOURS, colour, legend, measure_axis, panels, returned, text
from bayesbin.results.display import number
from bayesbin.results.estimates import Estimates
from bayesbin.uncertainty import Draws


def contrasting(measures: dict[str, Measure]) -> dict[str, Measure]:
    """The measures that have a null to mark, or all of them where none has."""
    return {name: m for name, m in measures.items() if m.null is not None} or measures


def plot_effects(effects: Estimates, ax: Any, ci_prob: float) -> Any:
    """Densities for a few contrasts of a posterior, and a forest for anything else."""
    measures, names, table = (
        contrasting(effects.measures),
        effects.cell_names,
        effects.summary(ci_prob),
    )
    if not isinstance(effects.averages, Draws) or len(names) > len(COLOURS):
        return plot_forest(table, names, measures, ax, title=effects.title)
    axes = panels(ax, len(measures), (3.3 * len(measures) + 0.5, 3.2))
    for one, (name, measure) in zip(axes, measures.items(), strict=True):
        curves = {
            cell: density(one, draws, measure.log_scale, ci_prob, color=colour(index))
            for index, (cell, draws) in enumerate(
                zip(names, effects.measure(name).points.T, strict=True)
            )
        }
        measure_axis(one, measure)
        one.set_ylim(0, one.get_ylim()[1] * (1 + 0.12 * len(names) * (len(names) > 1)))
        if len(names) == 1:
            row = table[table.measure == name].iloc[0]
            limits = f"{number(row.ci_lower)} to {number(row.ci_upper)}"
            one.set_title(f"{name} {number(row.estimate)} ({limits})", size="medium")
    if len(names) > 1:
        legend(axes[0], curves, loc="upper left")
    if ax is None:
        about = f"{effects.title}, {names[0]}" if len(names) == 1 and names[0] else effects.title
        axes[0].figure.suptitle(text(f"{about}: median and {ci_prob:.0%} interval"))
    return returned(axes)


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
        intervals(one, table[table.measure == name], names, shades)
        measure_axis(one, measure)
        one.tick_params(labelleft=one is axes[0])
    if ax is None and title:
        axes[0].figure.suptitle(text(title))
    return returned(axes)
