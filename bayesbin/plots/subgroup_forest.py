"""The subgroup forest plot, as journals print it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from bayesbin import limits
from bayesbin.classical.participants import (
    Participants,
    counts_notes,
    different_people,
    interval_kind,
)
from bayesbin.effects.heterogeneity import heterogeneity
from bayesbin.effects.interventions import choose_exposure
from bayesbin.effects.measures import Measure, name_for_role
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, proportion, require_option
from bayesbin.io.rounding import IN_PERCENT, for_a_paper
from bayesbin.model import Fit
from bayesbin.plots.marks import diamond, intervals
from bayesbin.plots.style import GREY, colour, footnote, panels, text
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import notes_by_name
from bayesbin.results.labels import GivenLabels, Labels

_MOST_ROWS = 100
_TYPE, _GAP = 9, 12  # points: the letters' size, and the room between columns
_MOST_VALUES = 12
_TAIL = (
    "The tail probability is the posterior's share beyond the point at which a variable's "
    "subgroups all have one effect. A small one suggests that they differ."
)


@dataclass(frozen=True, eq=False)
class _Line:
    """A subgroup with its figures, or the heading above a variable's subgroups."""

    name: str
    counts: list[str] = field(default_factory=list)
    figures: pd.Series | None = None
    interaction: str = ""


def subgroups(
    fit: Fit,
    by: str | list[str] | Mapping[str, Fit],
    ax: Any = None,
    *,
    exposure: str | None = None,
    measure: str | None = None,
    values: Any = None,
    shift: float | None = None,
    margin: tuple[str, float] | None = None,
    labels: GivenLabels | None = None,
    ci_prob: float = 0.95,
    check_link: bool = True,
) -> Any:
    """Draw an effect in each subgroup and overall, with the counts and figures beside it.

    Each variable gets one measure of heterogeneity, on the scale that is drawn: the p-value for
    interaction after maximum likelihood, or a posterior's tail probability.

    Parameters
    ----------
    fit : Fit
        It gives the overall row, and the subgroups' rows unless `by` has fits of its own.
    by : str, list of str or dict of str to Fit
        The variables that form subgroups, each taken by itself. The model must have each one's
        interaction with the exposure. A dict gives each variable its own fit.
    ax : matplotlib.axes.Axes, optional
        Where to draw the intervals. The text stands on both sides, so its figure needs
        ``layout="constrained"``. By default a new figure is made.
    exposure : str, optional
        The variable to contrast: by default the model's exposure, or its only variable.
    measure : str, optional
        The measure to draw, such as "RD". By default that of the `margin`, or else the RR, or the
        ratio that these data have in its place.
    values, shift, margin : optional
        As for `Fit.effects`. They must make one contrast.
    labels : dict, optional
        Maps a column to its label, to a dict of its levels' labels, or to a pair of both, as in
        ``{"male": ("Sex", {0: "Women", 1: "Men"})}``.
    ci_prob : float, default 0.95
        The probability of the intervals.
    check_link : bool, default True
        As for `Fit.effects`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx * male", bb.load_data("indo_rct"), exposure="rx").fit_ml()
    >>> ax = bb.plots.subgroups(fit, "male", labels={"male": ("Sex", {0: "Women", 1: "Men"})})
    >>> [name.get_text().strip() for name in ax.get_yticklabels()]
    ['Sex', 'Women', 'Men', 'Overall']
    """
    proportion("ci_prob", ci_prob)
    fits, exposure = _fits_by_variable(fit, by, exposure)
    named = Labels.of(labels, *(one.spec.frame.table for one in (fit, *fits.values())))
    asked = {"values": values, "shift": shift, "margin": margin, "check_link": check_link}
    overall = fit.reported_effects(exposure, **asked)
    if len(overall.labels) > 1:
        raise BayesbinError(
            f"A subgroup forest shows one contrast, and '{exposure}' has {len(overall.labels)}. "
            "Choose two levels with values=(a, b)."
        )
    parts = {name: one.reported_effects(exposure, by=name, **asked) for name, one in fits.items()}
    count = sum(len(part.labels) for part in parts.values())
    limits.enforce(
        count, _MOST_ROWS, "Subgroups in a forest", "Cut a continuous column into bands."
    )
    for name, part in parts.items():
        if set(part.labels.contrast) != set(overall.labels.contrast):
            raise BayesbinError(
                f"The fit for '{name}' has other levels of '{exposure}'. Name two with values=."
            )
    measure = _one_measure(overall, measure)
    results = {"Overall": overall} | {named.variable(name): part for name, part in parts.items()}
    if len({(interval_kind(r), *r.measures) for r in (overall, *parts.values())}) > 1:
        raise BayesbinError("These fits are of different kinds. Fit them all in the same way.")
    lines = []
    for name, part in parts.items():
        chance = heterogeneity(part.measure(measure), part.measures[measure].scale)
        lines.append(_Line(named.variable(name), interaction=_probability(chance, part)))
        lines.extend(_lines(part, measure, ci_prob, named, name))
    lines.extend(_lines(overall, measure, ci_prob, named))
    is_drawn, people = isinstance(overall.averages, Draws), Participants.fitted(overall)
    title = overall.measures[measure].title + ", % points" * (measure in IN_PERCENT)
    shown = replace(overall.measures[measure], title=title, null=overall.threshold(measure))
    if overall.margin is not None and overall.margin.measure == measure:
        value = overall.margin.value * (100 if measure in IN_PERCENT else 1)
        shown = replace(shown, title=f"{title} (dashed: margin, {value:g})")
    axes = _draw(
        ax,
        lines,
        measure,
        shown,
        _count_headings(people, named)[: max(len(line.counts) for line in lines)],
        [
            f"{title}\n({100 * ci_prob:g}% {interval_kind(overall)})",
            "Interaction, tail\nprobability" if is_drawn else "P for\ninteraction",
        ],
    )
    axes.set_xlabel(f"{axes.get_xlabel()}\n{text(_contrast(people, named))}", size=_TYPE)
    notes = [*different_people(results), *counts_notes(results), *notes_by_name(results)]
    notes += [note for note in overall.picture_notes if note not in overall.notes]
    return footnote(axes, [_TAIL] * is_drawn + notes)


def _fits_by_variable(fit: Any, by: Any, exposure: str | None) -> tuple[dict[str, Fit], str]:
    names = list(by) if pd.api.types.is_list_like(by) else [by]
    fits = dict(by) if isinstance(by, Mapping) else dict.fromkeys(map(str, names), fit)
    if not isinstance(fit, Fit) or not fits or not all(isinstance(f, Fit) for f in fits.values()):
        raise BayesbinError(
            "Give a fit, and the variables that form subgroups: subgroups(fit, ['sex', 'site'])."
        )
    exposure = choose_exposure(fit.spec.design, exposure, fit.spec.exposure)
    for name, one in fits.items():
        require_option("column", name, one.spec.frame.table.columns)
        if name == exposure:
            raise BayesbinError(f"'{name}' is the exposure, and forms no subgroups. Leave it out.")
        is_number = name in one.spec.design.formula.variables and one.spec.design.is_numeric(name)
        if is_number and one.spec.frame.table[name].nunique() > _MOST_VALUES:
            raise BayesbinError(
                f"'{name}' is continuous, so each of its values would be a subgroup. Cut it into "
                f"bands, or trace the effect along it with curve('{name}', exposure='{exposure}')."
            )
        if not one.spec.design.formula.crosses(exposure, name):
            raise BayesbinError(
                f"The model has no interaction of '{exposure}' with '{name}', so it gives those "
                f"subgroups one effect whatever the data. Add {exposure} * {name} to the formula, "
                f"or give such a fit as by={{'{name}': fit}}."
            )
    return fits, exposure


def _one_measure(effects: Effects, wanted: str | None) -> str:
    contrasts = [name for name, one in effects.measures.items() if one.null is not None]
    if wanted is not None:
        require_option("measure", wanted, contrasts)
        return wanted
    if effects.margin is not None:
        return effects.margin.measure
    return name_for_role(effects.measures, "ratio")


def _lines(
    effects: Effects, measure: str, ci_prob: float, labels: Labels, by: str | None = None
) -> Iterator[_Line]:
    people, table = Participants.fitted(effects), effects.summary(ci_prob)
    arms = [step.value for step in people.contrasts.interventions[::-1]]
    for _, row in table[table.measure == measure].iterrows():
        subgroup = {} if by is None else {by: row[by]}
        tallies = [people.tally(subgroup, arm) for arm in (arms if people.has_levels else [None])]
        name = "Overall" if by is None else f"   {labels.level(by, row[by])}"
        yield _Line(name, [people.counted(tally) for tally in tallies if tally is not None], row)


def _count_headings(people: Participants, labels: Labels) -> list[str]:
    arms = ["Everyone"]
    if people.has_levels:
        arms = [labels.group(people.exposure, people.value_name(place)) for place in (1, 0)]
    return [f"{arm}\n{people.count_heading.lower()}" for arm in arms]


def _contrast(people: Participants, labels: Labels) -> str:
    if people.is_shift:
        return f"{labels.variable(people.exposure)}, {people.value_name(1).lower()}"
    return " vs ".join(labels.group(people.exposure, people.value_name(j)) for j in (1, 0))


def _probability(chance: float, effects: Effects) -> str:
    if np.isnan(chance):
        return "not estimable"
    # A few thousand draws cannot tell smaller probabilities apart.
    least = 0.01 if isinstance(effects.averages, Draws) else 0.001
    return f"<{least:g}" if chance < least else f"{chance:.{2 if chance >= 0.01 else 3}f}"


def _draw(
    ax: Any, lines: list[_Line], name: str, measure: Measure, left: list[str], right: list[str]
) -> Axes:
    """`left` are the headings of the counts, and `right` those of the figures."""
    names = [line.name for line in lines]
    counts = [
        [heading, *(line.counts[j] if line.counts else "" for line in lines)]
        for j, heading in enumerate(left)
    ]
    written = ["" if line.figures is None else for_a_paper(line.figures, name) for line in lines]
    figures = [[right[0], *written], [right[1], *(line.interaction for line in lines)]]
    beside = sum(_width(cells) for cells in (["Subgroup", *names], *counts, *figures))
    (axes,) = panels(ax, 1, (3 + beside / 72, 1.3 + 0.25 * len(lines)))
    rows = pd.DataFrame(
        [{**line.figures, "place": j} for j, line in enumerate(lines) if line.figures is not None]
    )
    intervals(axes, rows, names, measure, [colour(0)] * (len(rows) - 1) + [colour(1)])
    if np.isfinite((last := rows.iloc[-1])[["ci_lower", "ci_upper"]].astype(float)).all():
        diamond(axes, last, last.place)
        axes.axvline(last.estimate, color=colour(1), linestyle=":", linewidth=1, zorder=1)
    if name in IN_PERCENT:
        axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:zg}")
    reach = 0.0
    for cells in counts[::-1]:
        _column(axes, cells, 0, -reach - _width(cells) / 2, "center")
        reach += _width(cells)
    reach += _width(["Subgroup", *names])
    _column(axes, ["Subgroup"], 0, -reach, "left")
    axes.tick_params(labelsize=_TYPE)
    axes.tick_params(axis="y", pad=reach)
    for tick, line in zip(axes.get_yticklabels(), lines, strict=True):
        tick.set(ha="left", weight="normal" if line.name.startswith(" ") else "bold")
    reach = 0.0
    for cells in figures:
        _column(axes, cells, 1, reach + _width(cells) / 2, "center")
        reach += _width(cells)
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    return axes


def _width(cells: list[str]) -> float:
    """Of a column, in points."""
    font = FontProperties(size=_TYPE, weight="bold")
    lines = {line for cell in cells for line in cell.splitlines()}
    sizes = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    return _GAP + max(sizes, default=0)


def _column(ax: Axes, cells: list[str], side: int, offset: float, align: str) -> None:
    """A heading and a cell for each row, `offset` points from one side of the axes."""
    style: dict[str, Any] = {"textcoords": "offset points", "ha": align, "size": _TYPE}
    above: dict[str, Any] = {"xycoords": "axes fraction", "va": "bottom", "weight": "bold"}
    ax.annotate(text(cells[0]), (side, 1), (offset, 3), **above, **style)
    for place, cell in enumerate(cells[1:]):
        if cell:
            where = ax.get_yaxis_transform()
            ax.annotate(text(cell), (side, place), (offset, 0), where, va="center", **style)
