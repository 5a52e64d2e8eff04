"""The same effects under several named priors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import tracked
from bayesbin.errors import BayesbinError, require_option
from bayesbin.model import Fit, ModelSpec
from bayesbin.model.estimation.scope import effect_options
from bayesbin.model.priors.choice import Statement, aimed
from bayesbin.priors.distributions import Prior
from bayesbin.priors.hierarchical import HierarchicalPrior
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import notes_by_name
from bayesbin.results.probability import remedy_for
from bayesbin.results.thresholds import ProbabilitiesByPrior
from bayesbin.sensitivity.reweighting import effects_under, prior_change, require_posterior
from bayesbin.sensitivity.stated import OnAverageEffect


@dataclass(frozen=True, eq=False, repr=False)
class PriorComparison(Printable):
    """The same effects under several named priors, as `compare_priors` returns them.

    Attributes
    ----------
    effects : dict of str to Effects
        The full result under each prior, by name.
    methods : dict of str to str
        By name, whether the posterior was "reweighted" or "refitted".

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> compared = fit.compare_priors({"default": None, "sceptical": bb.sceptical("RR", 0.7)})
    >>> list(compared.effects)
    ['default', 'sceptical']
    """

    effects: dict[str, Effects]
    methods: dict[str, str]
    options: dict[str, Any]  # of the effects, where they are not the defaults

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the effects under each prior.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The table of `Effects.summary` for each `prior`. `below_null` is the posterior
            probability that a difference is below 0, or a ratio below 1, and `mcse` is its Monte
            Carlo error. A margin takes the place of its measure's null, and the column `null` then
            gives each row's. `method` says whether the posterior was reweighted or refitted.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> compared = fit.compare_priors({"default": None, "sceptical": bb.sceptical("RR", 0.7)})
        >>> ratios = compared.summary().query("measure == 'RR'").set_index("prior").estimate
        >>> bool(ratios["default"] < ratios["sceptical"] < 1)
        True
        """
        tables = []
        for name, effects in self.effects.items():
            nulls = {key: effects.threshold(key) for key in effects.measures}
            below = [
                np.full((2, len(effects.labels)), np.nan)
                if null is None
                else effects.shares_within(key, null)
                for key, null in nulls.items()
            ]
            shares, errors = np.transpose(below, (1, 2, 0)).reshape(2, -1)
            table = effects.summary(ci_prob)
            table.insert(0, "prior", name)
            if effects.margin:
                table["null"] = table.measure.map(nulls).astype(float)
            tables.append(table.assign(below_null=shares, mcse=errors, method=self.methods[name]))
        return pd.concat(tables, ignore_index=True)

    def probabilities(
        self, *, rope: tuple[str, float, float] | None = None, **thresholds: Any
    ) -> pd.DataFrame:
        """Tabulate the posterior probabilities that measures are below thresholds, by prior.

        Parameters
        ----------
        rope : (str, float, float), optional
            A region of practical equivalence: a measure and two limits, such as
            ``("OR", 1 / 1.1, 1.1)``.
        **thresholds : float or list of float
            By a measure's name, the values that it may be below, such as ``RR=[1, 0.9]``.

        Returns
        -------
        pandas.DataFrame
            The table of `Effects.probabilities` for each `prior`. It prints with a row for each
            prior and a column for each threshold.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> compared = fit.compare_priors({"default": None, "sceptical": bb.sceptical("RR", 0.7)})
        >>> compared.probabilities(RR=[0.5]).probability.round(1).tolist()
        [0.4, 0.0]
        """
        tables = {n: e.probabilities(rope=rope, **thresholds) for n, e in self.effects.items()}
        table = pd.concat(tables, names=["prior", None]).reset_index("prior")
        return ProbabilitiesByPrior(table.reset_index(drop=True))

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "forest",
        measure: str | list[str] | None = None,
        threshold: float | None = None,
        ci_prob: float = 0.95,
    ) -> Any:
        """Draw the effects under each prior, as a forest plot or as densities.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.
        kind : {"forest", "density"}, default "forest"
            A forest has a row for each prior and a panel for each measure. "density" has a panel
            for each prior, with the prior and its posterior over the likelihood, for one contrast.
        measure : str or list of str, optional
            The measures of a forest, by default the RD, RR and OR. Densities show one, by default
            the margin's or else the ratio.
        threshold : float, optional
            For densities, the value below which each posterior is shaded. By default it is no
            effect, or the margin.
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> compared = fit.compare_priors({"default": None, "sceptical": bb.sceptical("RR", 0.7)})
        >>> rd, rr, odds_ratio = compared.plot()
        >>> default, sceptical = compared.plot(kind="density", threshold=0.8)
        """
        from bayesbin.plots.sensitivity import plot_comparison, plot_densities

        require_option("kind of plot", kind, ["forest", "density"])
        if kind == "density":
            return plot_densities(self, ax, ci_prob, measure, threshold)
        if threshold is not None:
            raise BayesbinError("threshold= is for kind='density'. A forest marks any margin=.")
        return plot_comparison(self, ax, ci_prob, measure)

    def _printed(self) -> Summary:
        first, table = next(iter(self.effects.values())), self.summary()
        notes = [
            f"{name}: {note}"
            for name, effects in self.effects.items()
            for note in effects.fit.spec.priors.stated.values()
        ]
        notes += notes_by_name(self.effects)
        facts = {name: fact for name, fact in first.stated_facts.items() if name != "Priors"}
        facts |= {"mcse": f"the Monte Carlo error of below_null; {remedy_for(first.facts)}"}
        return Summary(f"{first.title}, by prior", facts, table[table.below_null.notna()], notes)


def compare_priors(
    fit: Fit,
    priors: Mapping[str, Any],
    exposure: str | None = None,
    *,
    values: Any = None,
    shift: float | None = None,
    by: str | list[str] | None = None,
    at: Any = None,
    population: Any = None,
    weights: str | None = None,
    covariates: str = "sampled",
    pairs: bool = False,
    new_group: bool = False,
    check_link: bool = True,
    margin: tuple[str, float] | None = None,
) -> PriorComparison:
    """Find the effects under each of several named priors.

    The fit's draws are reweighted where that is accurate, and otherwise the model is refitted. A
    prior for the exposure is on its average effect: the contrast that `values` or `shift` ask for,
    on the link's scale, averaged over the fitted people. Matched sets, and case-control data
    without a prevalence, give the conditional odds ratio alone.

    Parameters
    ----------
    fit : Fit
        A posterior, from `model.fit()`.
    priors : dict
        Maps each name to a prior for the exposure, a dict like a model's `priors=`, or None for the
        fit's own priors.
    exposure : str, optional
        The variable whose effect is wanted. By default the model's exposure, or its only variable.
    values, shift, by, at, population, weights, covariates, pairs, new_group, check_link : optional
        As for `Fit.effects`.
    margin : (str, float), optional
        A non-inferiority margin such as ``("RD", 0.05)``, which takes the place of "no effect".

    Returns
    -------
    PriorComparison
        Print it, or use its `summary()` and `plot()`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> priors = {"default": None, "sceptical": bb.sceptical("RR", 0.7)}
    >>> bb.sensitivity.compare_priors(fit, priors).methods
    {'default': 'reweighted', 'sceptical': 'refitted'}
    """
    if not isinstance(priors, Mapping) or not priors:
        raise BayesbinError("Give the priors by name, as {'sceptical': bb.sceptical('RR', 0.7)}.")
    contrast, whom = (values, shift), (by, at, population, weights, covariates)
    options = effect_options(*contrast, *whom, pairs, new_group, check_link, margin)
    base = require_posterior(fit).reported_effects(exposure, **options)
    if "prior" in base.labels:
        raise BayesbinError("The results would have two columns named 'prior'. Rename yours.")
    source = require_posterior(base.fit)
    specs = [_with(source.spec, base.exposure, entry, options) for entry in priors.values()]
    found = (
        effects_under(
            base, m, prior_change(source, m), lambda f: f.reported_effects(exposure, **options)
        )
        for m in specs
    )
    effects, methods = zip(*tracked(found, "Priors", len(specs)), strict=True)
    names = list(map(str, priors))
    return PriorComparison(
        dict(zip(names, effects, strict=True)), dict(zip(names, methods, strict=True)), options
    )


def _with(spec: ModelSpec, exposure: str, entry: Any, options: dict[str, Any]) -> ModelSpec:
    if isinstance(entry, Prior | Statement):
        entry = {exposure: entry if isinstance(entry, Statement) else OnAverageEffect(entry)}
    if isinstance(entry, HierarchicalPrior):
        raise BayesbinError(f"{entry} is for terms. Name them, as {{'a:site': bb.{entry}}}.")
    if entry is None:
        return spec
    return spec.with_priors(aimed(spec.design, entry, exposure, options))
