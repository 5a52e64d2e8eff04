"""Several results in one picture: a forest of named results, and the links side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesbin.classical.participants import different_people, named_effects
from bayesbin.effects.measures import CONDITIONAL, MEASURES
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.plots.curves import plot_curve
from bayesbin.plots.effects import chosen_measures, plot_forest
from bayesbin.plots.style import colour, footnote, panels, returned, text
from bayesbin.results.estimates import Estimates, notes_by_name
from bayesbin.sensitivity.links import under_link


def forest(
    results: Mapping[str, Estimates | Fit],
    ax: Any = None,
    *,
    measure: str | list[str] | None = None,
    ci_prob: float = 0.95,
) -> Any:
    """Draw several named results in one forest plot, with a panel for each measure.

    Parameters
    ----------
    results : dict of str to Estimates or Fit
        The results, by the names to show. A fit stands for its `effects()`. A note says if they
        rest on different people.
    ax : matplotlib.axes.Axes or sequence of Axes, optional
        Where to draw, with one for each panel. By default a new figure is made.
    measure : str or list of str, optional
        The measures to draw, such as "RR". By default the contrasts that all the results have.
    ci_prob : float, default 0.95
        The probability of the intervals.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray
        The axes that were drawn on, as an array if there are several.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
    >>> bb.plots.forest({"Unadjusted": fit.effects()}, measure="RR").get_xscale()
    'log'
    """
    found = named_effects(results)
    first = next(iter(found.values())).measures
    shared = {k: m for k, m in first.items() if all(k in r.measures for r in found.values())}
    if not shared:
        raise BayesbinError("These results have no measure in common. Draw them apart.")
    all_alike = len({cell for result in found.values() for cell in result.cell_names}) == 1
    names = [
        str(name) if all_alike or not cell else f"{name}: {cell}"
        for name, result in found.items()
        for cell in result.cell_names
    ]
    shades = [colour(i) for i, result in enumerate(found.values()) for _ in result.cell_names]
    table = pd.concat([result.summary(ci_prob) for result in found.values()])
    margins, notes = {r.margin for r in found.values()} - {None}, different_people(found)
    if len(margins) > 1:
        notes.append("These results have different margins, so the dashed line marks no effect.")
    if "OR" in shared and any("RR" in result.measures for result in found.values()):
        shared["OR"] = MEASURES["OR"]
        if alone := [name for name, r in found.items() if r.measures["OR"] is CONDITIONAL["OR"]]:
            notes.append(
                f"{', '.join(alone)}: a conditional OR, which differs from a marginal one."
            )
    measures = chosen_measures(shared, measure, margins.pop() if len(margins) == 1 else None)
    axes = plot_forest(table, names, measures, ax, shades=shades)
    return footnote(axes, [*notes, *notes_by_name(found)])


def links(
    fit: Fit | Mapping[str, Fit] | Sequence[Fit],
    variable: str,
    ax: Any = None,
    *,
    data: str | None = "bins",
    ci_prob: float = 0.95,
    grid: Any = 50,
    by: str | list[str] | None = None,
    at: Any = None,
    population: Any = None,
    weights: str | None = None,
    covariates: str = "sampled",
    new_group: bool = False,
) -> Any:
    """Draw the risk along a variable under the logit, log and identity links, side by side.

    Parameters
    ----------
    fit : Fit, list of Fit or dict of str to Fit
        One fit is repeated under the other two links, with their default priors, since a prior on
        one scale means something else on another. A list or dict of fits is drawn as it is.
    variable : str
        The variable on the horizontal axis.
    ax : matplotlib.axes.Axes or sequence of Axes, optional
        Where to draw, with one for each panel. By default a new figure is made.
    data : {"bins", "lowess", None}, default "bins"
        How to show the data under each curve: in bins, as a smooth line, or not at all.
    ci_prob : float, default 0.95
        The probability of the bands.
    grid : int or list, default 50
        The number of points across the variable's range, or the points themselves.
    by, at, population, weights, covariates, new_group : optional
        As for `Fit.curve`.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray
        The axes that were drawn on, as an array if there are several.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ dist", bb.load_data("wells")).fit_ml()
    >>> [ax.get_title() for ax in bb.plots.links(fit, "dist", grid=5)]
    ['logit link', 'log link', 'identity link']
    """
    given: Any = fit
    if isinstance(fit, Fit):
        given = [under_link(fit, link) for link in ("logit", "log", "identity")]
    fits = list(given.values()) if isinstance(given, Mapping) else given
    if not isinstance(fits, Sequence) or not fits or not all(isinstance(f, Fit) for f in fits):
        raise BayesbinError("Give a fit, or a list or dict of fits, as from model.fit().")
    names = list(given) if isinstance(given, Mapping) else [f"{f.spec.link} link" for f in fits]
    whom = {"by": by, "at": at, "population": population, "weights": weights}
    curves = [
        one.curve(variable, grid=grid, covariates=covariates, new_group=new_group, **whom)
        for one in fits
    ]
    axes = panels(ax, len(fits), (3.5 * len(fits) + 1.5, 3.6), sharey=True)
    for one, name, curve, shown in zip(axes, names, curves, fits, strict=True):
        plot_curve(replace(curve, notes=()), one, ci_prob, data=data)
        doubts = link_doubts(shown.solution)
        one.set_title(text(name) + "\n(cannot describe these data)" * bool(doubts), size="medium")
        if one is not axes[0]:
            one.set_ylabel("")
        if one is not axes[-1] and (key := one.get_legend()):
            key.remove()
    return footnote(returned(axes), notes_by_name(dict(zip(names, curves, strict=True))))
