"""Pictures of prior sensitivity."""

from typing import Any

from bayesbin.checks.people import unit
from bayesbin.errors import BayesbinError
from bayesbin.plots.effects import contrasting, plot_forest
from bayesbin.plots.marks import axis_named
from bayesbin.plots.style import GUIDE, colour, footnote, legend, measure_axis, panels, returned
from bayesbin.results.estimates import notes_by_name
from bayesbin.sensitivity.comparison import PriorComparison
from bayesbin.sensitivity.implied import worth_in_words
from bayesbin.sensitivity.power import PowerScaling
from bayesbin.sensitivity.tipping import TippingPoint

_POWERS = [0.5, 0.8, 1.0, 1.25, 2.0]


def plot_comparison(comparison: PriorComparison, ax: Any, ci_prob: float) -> Any:
    first = next(iter(comparison.effects.values()))
    cells = first.cell_names
    names = [f"{p}: {cell}" if len(cells) > 1 else p for p in comparison.effects for cell in cells]
    shades = [colour(index) for _ in comparison.effects for index in range(len(cells))]
    table, measures = comparison.summary(ci_prob), contrasting(first.measures)
    axes = plot_forest(table, names, measures, ax, title=f"{first.title}, by prior", shades=shades)
    return footnote(axes, notes_by_name(comparison.effects))


def plot_power_scaling(scaling: PowerScaling, ax: Any, ci_prob: float) -> Any:
    if scaling.effects is None or len(scaling.effects.labels) > 1:
        raise BayesbinError(
            "This picture is of one contrast. Give power_scale() an exposure= and values=."
        )
    measures = contrasting(scaling.effects.measures)
    axes = panels(ax, len(measures), (3.3 * len(measures) + 0.5, 3.3))
    marks = {}
    for index, component in enumerate(["prior", "likelihood"]):
        table = scaling.by_power(component, _POWERS, ci_prob)
        for one, name in zip(axes, measures, strict=True):
            rows = table[table.measure == name]
            one.fill_between(
                _POWERS, rows.ci_lower, rows.ci_upper, color=colour(index), alpha=0.18, linewidth=0
            )
            (marks[f"{component} scaled"],) = one.plot(
                _POWERS, rows.estimate, "o-", color=colour(index), markersize=3
            )
    for one, measure in zip(axes, measures.values(), strict=True):
        measure_axis(one, axis_named("Power", log_scale=True))
        measure_axis(one, measure, "y")
    legend(axes[0], marks, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return footnote(returned(axes), scaling.effects.notes)


def plot_tipping_point(tipping: TippingPoint, ax: Any) -> Any:
    (one,), found, needed = panels(ax), tipping.translation, (1 + tipping.ci_prob) / 2
    one.plot(found.variance / tipping.path.sigma**2, tipping.path.probability, color=colour(0))
    one.axhline(needed, **GUIDE)
    if tipping.prior is not None:
        one.plot(tipping.people, needed, "o", color=colour(1))
        title = f"The conclusion tips at about {worth_in_words(found, tipping.prior)}"
        one.set_title(title, size="medium")
    along = f"Worth of the sceptical prior, in {unit(found.spec)}"
    measure_axis(one, axis_named(along, log_scale=True))
    side = "side of the margin" if tipping.margin else "direction"
    one.set_ylabel(f"Posterior probability of the effect's {side}")
    return footnote(one, tipping.notes)
