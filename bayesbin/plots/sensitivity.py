"""Pictures of prior sensitivity."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY
from bayesbin.checks.people import unit
from bayesbin.effects.measures import Measure, name_for_role
from bayesbin.errors import BayesbinError, listing
from bayesbin.io.rounding import number
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.plots.effects import chosen_measures, contrasting, plot_forest
from bayesbin.plots.marks import PRIOR_STYLE, axis_named
from bayesbin.plots.style import (
    GREY,
    GUIDE,
    colour,
    footnote,
    legend,
    measure_axis,
    panel_grid,
    panels,
    returned,
    text,
)
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import notes_by_name
from bayesbin.results.thresholds import Event, shown_probability
from bayesbin.sensitivity.comparison import PriorComparison
from bayesbin.sensitivity.implied import worth_in_words
from bayesbin.sensitivity.power import PowerScaling
from bayesbin.sensitivity.tipping import TippingPoint
from bayesbin.sensitivity.updating import Subject, Updating

_POWERS = [0.5, 0.8, 1.0, 1.25, 2.0]
_MOST_PANELS = 12


def _judged(effects: Effects, measures: dict[str, Measure]) -> dict[str, Measure]:
    """With any margin as its measure's null, so that the axis marks it."""
    if (margin := effects.margin) is None or margin.measure not in measures:
        return measures
    own = measures[margin.measure]
    title = f"{own.title} (margin {margin.value:g})"
    return measures | {margin.measure: replace(own, title=title, null=margin.value)}


def plot_comparison(comparison: PriorComparison, ax: Any, ci_prob: float, measure: Any) -> Any:
    first = next(iter(comparison.effects.values()))
    cells = first.cell_names
    names = [f"{p}: {cell}" if len(cells) > 1 else p for p in comparison.effects for cell in cells]
    shades = [colour(index) for _ in comparison.effects for index in range(len(cells))]
    table, measures = (
        comparison.summary(ci_prob),
        _judged(first, chosen_measures(first.measures, measure)),
    )
    axes = plot_forest(table, names, measures, ax, title=f"{first.title}, by prior", shades=shades)
    return footnote(axes, notes_by_name(comparison.effects))


def plot_densities(
    comparison: PriorComparison, ax: Any, ci_prob: float, name: Any, threshold: float | None
) -> Any:
    first, count = next(iter(comparison.effects.values())), len(comparison.effects)
    subject = _subject(comparison, first, name)
    event = Event(
        subject.name, None, first.threshold(subject.name) if threshold is None else threshold
    )
    measure, edge = subject.measure, subject.measure.scale.apply(event.limits(first.measures)[1])
    limits.enforce(count, _MOST_PANELS, "Priors", "Draw a forest, or compare fewer at a time.")
    with unchecked():
        found = [
            replace(Updating.of(effects.fit, subject), draws=subject.draws(effects.fit, effects))
            for effects in comparison.effects.values()
        ]
    points = np.linspace(*_view(found, edge), 600)
    x, likelihood = measure.scale.inverse(points, NUMPY), found[0].likelihood.at(points)
    likelihood /= max(np.trapezoid(likelihood, points), 0.25)  # a flat one's area is out of sight
    across = count if count < 4 else 2 + (count > 4)
    axes = panel_grid(ax, count, across, (5.9, 3.2) if count == 1 else (3.7, 2.7))
    for one, (prior, effects), curves in zip(axes, comparison.effects.items(), found, strict=True):
        posterior, row = (
            curves.posterior.at(points),
            effects.summary(ci_prob).set_index("measure").loc[subject.name],
        )
        marks = {
            "likelihood": one.fill_between(x, likelihood, color=GREY, alpha=0.22, linewidth=0),
            "prior": one.plot(x, curves.prior.at(points), label="prior", **PRIOR_STYLE)[0],
            "posterior": one.plot(x, posterior, label="posterior", color=colour(0), linewidth=2)[0],
            str(event)[2:-1]: one.fill_between(
                x, posterior, where=points <= edge, color=colour(0), alpha=0.3, linewidth=0
            ),
        }
        measure_axis(one, replace(measure, null=event.below))
        chance = shown_probability(effects.probability(subject.name, below=event.below))
        estimate = f"{number(row.estimate)} ({number(row.ci_lower)} to {number(row.ci_upper)})"
        said = f"{event} {'=' if chance[0].isdigit() else chance[0]} {chance.lstrip('<>')}"
        one.set_title(text(f"{prior}\n{estimate}; {said}"), size="medium")
        one.spines["left"].set_visible(False)
    # One height for all shows the likelihood as the same curve, unless that would flatten a panel.
    tops = np.array([one.get_ylim()[1] for one in axes])
    for one, top in zip(axes, np.minimum(tops.max(), 3 * tops), strict=True):
        one.set(xlim=x[[0, -1]], ylim=(0, 1.05 * top), yticks=[])
    legend(axes[0], marks, loc="best")
    if ax is None:
        about = f"{first.title}, {subject.label}: median and {100 * ci_prob:g}% interval"
        axes[0].figure.suptitle(text(about))
    by_prior = {
        prior: replace(effects, notes=(*effects.notes, *curves.notes))
        for (prior, effects), curves in zip(comparison.effects.items(), found, strict=True)
    }
    return footnote(returned(axes), notes_by_name(by_prior))


def _subject(comparison: PriorComparison, first: Effects, name: Any) -> Subject:
    options = comparison.options
    if others := [o for o in ("by", "at", "population", "weights", "new_group") if o in options]:
        raise BayesbinError(
            f"The priors and the likelihood are those of the effect in everyone. Leave out "
            f"{listing(others)}, or draw a forest."
        )
    if len(first.labels) > 1 or np.size(name) > 1:
        raise BayesbinError(
            "Densities are of one contrast on one measure. Give compare_priors() values=(a, b), "
            "and plot() one measure=."
        )
    usual = first.margin.measure if first.margin else "RR"
    usual = usual if first.fit.spec.sampling.has_risks else name_for_role(first.measures, "ratio")
    contrast = options.get("values"), options.get("shift")
    name = usual if name is None else str(np.ravel(name)[0])
    return Subject.each(first.fit.spec, name, first.exposure, *contrast)[0]


def _view(found: list[Updating], edge: float) -> tuple[float, float]:
    """One for all: the posteriors and the threshold, with as much else as leaves them readable."""
    reached = [edge, *(end for one in found for end in one.posterior.quantile([0.001, 0.999]))]
    low, high = min(reached), max(reached)
    others = [d.quantile([0.01, 0.99]) for one in found for d in (one.prior, one.likelihood)]
    room = high - low
    near = np.clip(
        [ends for ends in others if np.ptp(ends) < 2 * room] or low, low - room, high + room
    )
    return min(low, near.min()) - 0.05 * room, max(high, near.max()) + 0.05 * room


def plot_power_scaling(scaling: PowerScaling, ax: Any, ci_prob: float) -> Any:
    if scaling.effects is None or len(scaling.effects.labels) > 1:
        raise BayesbinError(
            "This picture is of one contrast. Give power_scale() an exposure= and values=."
        )
    measures = _judged(scaling.effects, contrasting(scaling.effects.measures))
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
