"""Several results in one picture: a forest of named results, and the links side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesbin.errors import BayesbinError
from bayesbin.model.estimation.g_computation import link_doubts
from bayesbin.model.solutions.likelihood_maximum import MaximumLikelihood
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.model.solutions.solution import Fit
from bayesbin.plots.curves import plot_curve
from bayesbin.plots.effects import chosen_measures, plot_forest
from bayesbin.plots.style import colour, footnote, panels, returned, text
from bayesbin.results.estimates import Estimates, notes_by_name


def forest(
    results: Mapping[str, Estimates | Fit],
    ax: Any = None,
    *,
    measure: str | list[str] | None = None,
    ci_prob: float = 0.95,
) -> Any:
    """A forest of named effects, one panel for each measure. A fit stands for its `effects()`.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
    >>> bb.plots.forest({"Unadjusted": fit.effects()}, measure="RR").get_xscale()
    'log'
    """
    if not isinstance(results, Mapping) or not results:
        raise BayesbinError("Give a dict of named results, such as {'crude': fit.effects()}.")
    found = {name: r.effects() if isinstance(r, Fit) else r for name, r in results.items()}
    for name, result in found.items():
        if not isinstance(result, Estimates):
            raise BayesbinError(f"'{name}' is a {type(result).__name__}. Give a fit or effects.")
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
    axes = plot_forest(table, names, chosen_measures(shared, measure), ax, shades=shades)
    return footnote(axes, notes_by_name(found))


def links(
    fit: Fit | Mapping[str, Fit] | Sequence[Fit],
    variable: str,
    ax: Any = None,
    *,
    data: str | None = "bins",
    ci_prob: float = 0.95,
    **curve_options: Any,
) -> Any:
    """The risk along a variable under the logit, log and identity links, side by side.

    One fit is repeated under the other two links, with their default priors, since a prior on one
    scale means something else on another. A list or dict of fits is drawn as it is. Other
    arguments go to `fit.curve`.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ dist", bb.load_data("wells")).fit_ml()
    >>> [ax.get_title() for ax in bb.plots.links(fit, "dist", grid=5)]
    ['logit link', 'log link', 'identity link']
    """
    given: Any = fit
    if isinstance(fit, Fit):
        given = [_under(fit, link) for link in ("logit", "log", "identity")]
    fits = list(given.values()) if isinstance(given, Mapping) else given
    if not isinstance(fits, Sequence) or not fits or not all(isinstance(f, Fit) for f in fits):
        raise BayesbinError("Give a fit, or a list or dict of fits, as from model.fit().")
    names = list(given) if isinstance(given, Mapping) else [f"{f.model.link} link" for f in fits]
    curves = [one.curve(variable, **curve_options) for one in fits]
    if len(curves[0].measures) > 1:
        raise BayesbinError("This picture is of risks. For effects under each link, use forest().")
    axes = panels(ax, len(fits), (3.5 * len(fits) + 1.5, 3.6), sharey=True)
    for one, name, curve, shown in zip(axes, names, curves, fits, strict=True):
        plot_curve(replace(curve, notes=()), one, ci_prob, data=data)
        doubts = link_doubts(shown, curve_options.get("exposure"))
        one.set_title(text(name) + "\n(cannot describe these data)" * bool(doubts), size="medium")
        if one is not axes[0]:
            one.set_ylabel("")
        if one is not axes[-1] and (key := one.get_legend()):
            key.remove()
    return footnote(returned(axes), notes_by_name(dict(zip(names, curves, strict=True))))


def _under(fit: Fit, link: str) -> Fit:
    model = fit.model
    if link == model.link:
        return fit
    if not model.frame.is_binary or model.case_control:
        raise BayesbinError("The three links are for a yes/no outcome that was not sampled on.")
    other = model.with_link(link)
    if isinstance(fit, MaximumLikelihood):
        return other.fit_ml(covariance=fit.options.covariance, cluster=fit.options.cluster)
    assert isinstance(fit, Posterior)
    return (other.sample_prior if fit.prior_only else other.fit)(random_seed=fit.random_seed)
