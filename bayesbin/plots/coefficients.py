"""A fit's parameters: each posterior with its prior, or a forest."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesbin._numerics.arrays import Array
from bayesbin.design.matrix import INTERCEPT
from bayesbin.errors import BayesbinError, proportion, require_option
from bayesbin.model import Fit, Posterior
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.model.priors.table import LOG_ODDS_RATIO
from bayesbin.plots.marks import PRIOR_STYLE, axis_named, density, intervals, widened
from bayesbin.plots.style import (
    colour,
    footnote,
    legend,
    measure_axis,
    panel_grid,
    panels,
    returned,
    text,
)
from bayesbin.priors.distributions import Prior

_MOST_DENSITIES = 12


def plot_coefficients(
    fit: Fit,
    ax: Any,
    terms: str | list[str] | None,
    kind: str,
    prior: bool,
    ratios: bool,
    ci_prob: float,
) -> Any:
    require_option("kind of plot", kind, ["auto", "density", "forest"])
    proportion("ci_prob", ci_prob)
    notes = [*fit.notes, *link_doubts(fit.solution)] if ax is None else []
    if not isinstance(fit, Posterior) or ratios:
        if kind == "density":
            raise BayesbinError("Densities are of a posterior's coefficients. Use kind='forest'.")
    elif kind == "density" or (kind == "auto" and _have_priors(fit, terms)):
        names = _chosen(fit, terms, list(fit.spec.marginal_priors))
        if kind == "density" or len(names) <= (1 if isinstance(ax, Axes) else _MOST_DENSITIES):
            return footnote(_densities(fit, ax, names, prior, ci_prob), notes)
    return footnote(_forest(fit, ax, terms, ratios, ci_prob), notes)


def _have_priors(fit: Fit, terms: Any) -> bool:
    known = [*fit.spec.marginal_priors, *fit.spec.design.terms]
    return terms is None or all(name in known for name in np.atleast_1d(terms))


def _chosen(fit: Fit, terms: Any, names: list[str]) -> list[str]:
    """The names that `terms` picks, where a term stands for all its coefficients."""
    if terms is None:
        return names
    whole = {t: found for t, found in fit.spec.design.terms.items() if set(found) <= set(names)}
    meanings = {name: [name] for name in names} | whole
    wanted = [str(name) for name in np.atleast_1d(terms)]
    if not wanted:
        raise BayesbinError("terms= is empty. Name a term, or leave it out.")
    for name in wanted:
        require_option("term", name, meanings)
    return list(dict.fromkeys(found for name in wanted for found in meanings[name]))


def _forest(fit: Fit, ax: Any, terms: Any, ratios: bool, ci_prob: float) -> Any:
    if ratios:
        table = fit.conditional_effects(ci_prob)
        if table.empty:
            raise BayesbinError("This model has no slopes, and so no ratios to draw.")
        title = table.measure.iloc[0]
        measure = axis_named(title[0].upper() + title[1:], null=1, log_scale=True)
        names = _chosen(fit, terms, list(table.index))
    else:
        table = fit.summary(ci_prob)
        measure = axis_named(f"Coefficient, {fit.spec.link} scale", null=0)
        names = fit.spec.design.names if terms is None else _chosen(fit, terms, list(table.index))
    size = (4.5 + 0.08 * max(map(len, names)), min(1.4 + 0.3 * len(names), 60))
    (one,) = panels(ax, 1, size)
    intervals(one, table.loc[names], names, measure)
    if ax is None:
        one.set_title(f"Estimates and {100 * ci_prob:g}% intervals", size="medium")
    return one


def _densities(fit: Posterior, ax: Any, names: list[str], prior: bool, ci_prob: float) -> Any:
    spec, held = fit.spec, fit.solution.coefficients.points
    across = ceil(len(names) / ceil(len(names) / 4))
    axes = panel_grid(ax, len(names), across, (3.0, 2.4))
    entries = {}
    for one, name in zip(axes, names, strict=True):
        place, title = list(spec.marginal_priors).index(name), name
        is_positive = place >= len(spec.design.names)
        draws = np.exp(held[:, place]) if is_positive else held[:, place]
        if name == INTERCEPT and len(spec.design.names) + len(spec.design.formula.offsets) > 1:
            # The prior is on this, not on the intercept that summary() reports.
            draws, title = spec.scaling.theta(held)[:, 0], "Intercept, at the columns' means"
        mark = density(one, draws, False, ci_prob, color=colour(0))
        entries["Prior draws" if fit.prior_only else "Posterior"] = mark
        own = spec.marginal_priors[name]
        if prior and spec.prior_entries[name].on == LOG_ODDS_RATIO:
            title += " (prior on the odds ratio)"
        elif prior and not isinstance(own, Prior):
            title += " (learnt scale)"
        elif prior and isinstance(own, Prior) and own.proper:
            cut = spec.family.link.bounded and not is_positive
            mark = _prior_density(one, own, draws, is_positive)
            entries.setdefault("Prior, before the cut-off" if cut else "Prior", mark)
        elif prior:
            title += " (flat prior)"
        view = one.get_xlim()
        is_slope = not is_positive and name not in spec.design.baselines
        measure_axis(one, axis_named(title, null=0 if is_slope else None))
        one.set(xlim=view, ylim=(0, 1.25 * one.get_ylim()[1]))
    if len(entries) > 1:
        legend(axes[0], entries, loc="upper left", ncols=2, columnspacing=0.8, handlelength=1.2)
    if ax is None:
        axes[0].figure.suptitle(text(f"Medians and {100 * ci_prob:g}% intervals"))
    return returned(axes)


def _prior_density(ax: Axes, prior: Prior, draws: Array, is_positive: bool) -> Any:
    sample = prior.draw(np.random.default_rng(0), 4000)
    low, high = widened(draws, sample)
    grid = np.linspace(max(low, high / 1e6) if is_positive else low, high, 400)
    kept = max((sample > 0).mean(), 1e-3) if is_positive else 1
    ax.set_xlim(grid[0], grid[-1])
    return ax.plot(grid, np.exp(prior.log_density(grid)) / kept, **PRIOR_STYLE)[0]
