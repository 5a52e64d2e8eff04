"""Verdicts on the priors, and how the posterior moves when they or the data count for more."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.errors import BayesbinError, finite_number, listing
from bayesbin.inference.modes import find_modes
from bayesbin.inference.samplers.independence.proposal import normalised
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.estimation.scope import effect_options
from bayesbin.model.priors.arm_risk import ArmRisk
from bayesbin.priors.distributions import Prior
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.influence import (
    SMALL_SHARE,
    SMALL_SHIFT,
    Quantities,
    influence,
    is_small,
    null_in_words,
    widened,
)
from bayesbin.sensitivity.reweighting import (
    effects_under,
    log_likelihood,
    log_prior,
    require_posterior,
)

_MOST_OF_IT = 0.75  # of the precision
CONFLICT_BELOW = 0.05
_NUDGE = 1.01
_DATA, _PRIOR = "the data decide", "the prior decides"
_CONFLICT, _BOTH = "prior-data conflict", "prior and data both matter"
_DEFAULT, _WIDER = "the default prior", "a much wider prior"


@dataclass(frozen=True, eq=False, repr=False)
class PowerScaling(Printable):
    """How much the priors matter, as `power_scale` returns it.

    Attributes
    ----------
    conflict : pandas.Series
        For each coefficient, the chance under its prior of data as surprising. Below 0.05 is a
        conflict.
    effects : Effects or None
        The effects that were judged, or None if only the coefficients were.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.power_scale().passed
    True
    """

    table: pd.DataFrame
    conflict: pd.Series
    effects: Effects | None
    options: dict[str, Any]
    log_prior: Array
    log_likelihood: Array

    def summary(self) -> pd.DataFrame:
        """Tabulate what the priors did to each effect and parameter.

        Returns
        -------
        pandas.DataFrame
            A row for each `quantity`, whose `kind` is "effect" or "parameter". `prior` and
            `likelihood` are its sensitivities to a power of each. `prior_share` is the priors'
            share of its precision, `shift` how far they moved it, in posterior SDs, and
            `conclusion_changed` whether they decide if its 95% interval includes no effect, or the
            margin. These three are `against` the default priors, or much wider ones. `verdict` is
            what they come to.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> fit.power_scale().summary().query("kind == 'effect'").verdict.unique().tolist()
        ['the data decide']
        """
        return self.table.drop(columns="subject")

    @property
    def _surprising(self) -> list[str]:
        return list(self.conflict.index[self.conflict < CONFLICT_BELOW])

    @property
    def _swayed(self) -> pd.DataFrame:
        """The effects that are sensitive to the prior or, without effects, the parameters."""
        judged = self.table if self.effects is None else self.table[self.table.kind == "effect"]
        return judged[judged.verdict != _DATA]

    @property
    def passed(self) -> bool:
        """Whether the data decide, and no prior conflicts with them."""
        return self._swayed.empty and not self._surprising

    @property
    def _did(self) -> str:
        """What the priors did to the contrast, or the parameter, that they did most to."""
        if (swayed := self._swayed).empty:
            return ""
        rows = swayed[swayed.subject == swayed.subject[swayed.prior_share.idxmax()]]
        share = min(max(rows.prior_share.max(), 0), 0.99)
        whose = "the given prior" if rows.against.iloc[0] == _DEFAULT else "the default prior"
        which = f" for '{rows.subject.iloc[0]}'" * (swayed.subject.nunique() > 1)
        interventions = "changes" if rows.conclusion_changed.any() else "does not change"
        return (
            f"Against {rows.against.iloc[0]}, {whose} holds about {share:.0%} of the posterior's "
            f"precision{which} and the data {1 - share:.0%}. It moves the estimate by "
            f"{rows['shift'].abs().max():.1f} posterior SDs, and {interventions} whether the 95% "
            f"interval includes {null_in_words(getattr(self.effects, 'margin', None))}. "
        )

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        surprising, swayed = self._surprising, self._swayed
        if surprising:
            return (
                f"The prior on {listing(surprising)} conflicts with the data. {self._did}Check "
                "where it came from, and report the result under a weaker or a robust prior too."
            )
        if (decided := swayed.subject[swayed.verdict == _PRIOR]).size:
            return (
                f"The prior decides {listing(decided.unique(), 5)}. {self._did}Report what the "
                "data say under a weaker prior too."
            )
        if len(swayed):
            return (
                f"The prior and the data both matter for {listing(swayed.subject.unique(), 5)}. "
                f"They do not conflict. {self._did}Report the result under other priors too."
            )
        what = "coefficient"
        if self.effects is not None:
            has_risks = self.effects.fit.spec.sampling.has_risks
            what = "marginal effect" if has_risks else "conditional odds ratio"
        verdict = f"The data decide: no {what} is sensitive to the priors."
        if self.effects is not None and (
            names := self.effects.fit.solution.undetermined_coefficients
        ):
            verdict += (
                f" But the data set no limit to {listing(names, 5)}. Try other priors on those "
                "with compare_priors()."
            )
        return verdict

    def scaled(self, *, prior: float = 1.0, likelihood: float = 1.0) -> Effects:
        """Find the effects with the prior and the likelihood raised to powers.

        Parameters
        ----------
        prior : float, default 1.0
            The prior's power, above 0. A power of 2 counts it twice.
        likelihood : float, default 1.0
            The likelihood's power, above 0. A power of 0.5 is like having half the data.

        Returns
        -------
        Effects
            The effects under that posterior.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> fit.power_scale().scaled(prior=2).probability("RR", below=1) > 0.99
        True
        """
        if self.effects is None:
            raise BayesbinError("Name an exposure= in power_scale() to see its effects scaled.")
        prior = finite_number("prior", prior, positive=True)
        likelihood = finite_number("likelihood", likelihood, positive=True)
        fit, exposure = self.effects.fit, self.effects.exposure
        log_weights = (prior - 1) * self.log_prior + (likelihood - 1) * self.log_likelihood
        several_modes = any(p.rivals() for p in fit.spec.priors.given.values())
        is_imputed = fit.spec.imputations is not None
        effects, method = effects_under(
            self.effects,
            fit.spec.tempered(prior, likelihood),
            None
            if (several_modes or is_imputed) and (prior, likelihood) != (1, 1)
            else log_weights,
            lambda refit: refit.reported_effects(exposure, **self.options),
        )
        powers = f"prior to the power {prior:g}, likelihood to the power {likelihood:g}; {method}"
        powers += "; the learnt scales' priors take no power" * bool(fit.spec.combinations.shrunken)
        powers += "; the power acts within each completed table" * (is_imputed and likelihood != 1)
        return replace(effects, facts=effects.facts | {"Scaled": powers})

    def by_power(self, component: str, powers: Sequence[float], ci_prob: float) -> pd.DataFrame:
        """The effects' summaries, as the power of the "prior" or the "likelihood" runs on.

        :meta private:
        """
        return pd.concat([self.scaled(**{component: power}).summary(ci_prob) for power in powers])

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """Draw one contrast's effects as the prior's or the likelihood's power runs from 0.5 to 2.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.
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
        >>> rd, rr, odds_ratio = fit.power_scale().plot()
        """
        from bayesbin.plots.sensitivity import plot_power_scaling

        return plot_power_scaling(self, ax, ci_prob)

    def _printed(self) -> Summary:
        reading = (
            f"the data decide where the prior holds under {SMALL_SHARE:.0%} of the precision, "
            f"shifts the estimate by under {SMALL_SHIFT} SDs, and leaves the conclusion as it is"
        )
        table = self.summary().drop(columns=["prior", "likelihood"]).round(2)
        table["conclusion_changed"] = np.where(table.conclusion_changed, "yes", "no")
        notes = [*getattr(self.effects, "notes", ()), self.verdict]
        facts = {"Reading": reading}
        if self.effects is not None and self.effects.margin:
            facts["Conclusion"] = (
                f"whether the interval includes {null_in_words(self.effects.margin)}"
            )
        return Summary("How much the priors matter", facts, table, notes)


def power_scale(
    fit: Fit,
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
) -> PowerScaling:
    """Judge how sensitive the effects and coefficients are to the priors, and any conflict.

    Priors that you gave are set against the default ones, and the default ones against priors four
    times as wide. Power-scaling raises the prior or the likelihood to a power near 1, and measures
    how fast the posterior moves.

    Parameters
    ----------
    fit : Fit
        A posterior, from `model.fit()`.
    exposure : str, optional
        The variable whose effects are judged. By default the model's exposure, or its only
        variable. If there is neither, only the coefficients are judged.
    values, shift, by, at, population, weights, covariates, pairs, new_group, check_link : optional
        As for `Fit.effects`.
    margin : (str, float), optional
        A non-inferiority margin such as ``("RD", 0.05)``. The conclusion is then whether that
        measure's interval includes the margin.

    Returns
    -------
    PowerScaling
        Its `verdict` is the finding in plain words, and its `summary()` has the figures.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> bb.sensitivity.power_scale(fit).verdict
    'The data decide: no marginal effect is sensitive to the priors.'
    """
    contrast, whom = (values, shift), (by, at, population, weights, covariates)
    options = effect_options(*contrast, *whom, pairs, new_group, check_link, margin)
    spec = (fit := require_posterior(fit)).spec
    has_exposure = spec.exposure or len(spec.design.formula.contrastable) == 1
    is_asked = exposure is not None or options.keys() - {"check_link"} or has_exposure
    effects = fit.reported_effects(exposure, **options) if is_asked else None
    return power_scale_of(fit, effects, options)


def power_scale_of(
    fit: Posterior, effects: Effects | None, options: dict[str, Any]
) -> PowerScaling:
    """The same for effects that were already found with these `options`, or for none."""
    fit = require_posterior(fit if effects is None else effects.fit)
    spec = fit.spec

    def against(name: str, reference: ModelSpec) -> pd.DataFrame:
        exposure = None if effects is None else effects.exposure
        found = influence(
            fit, effects, reference, lambda other: other.reported_effects(exposure, **options)
        )
        return found.assign(against=name)

    table = against(_WIDER, widened(spec))
    if spec.combinations.given:
        given = against(_DEFAULT, spec.replace(priors=spec.priors.without_given()))
        # The default priors' own doing is what is left to tell where the given ones did little.
        table = given.where(~is_small(given) | is_small(table), table)
    components, draws = (log_prior(fit), log_likelihood(fit)), Quantities.of(fit, effects).draws
    for place, (name, component) in enumerate(
        zip(["prior", "likelihood"], components, strict=True)
    ):
        table.insert(2 + place, name, [_sensitivity(x, component) for x in draws])
    conflict = _conflict(fit)
    cases = {
        _DATA: is_small(table),
        _CONFLICT: (conflict < CONFLICT_BELOW).any(),
        _PRIOR: table.groupby(["kind", "subject"]).prior_share.transform("max") > _MOST_OF_IT,
    }
    table["verdict"] = np.select(list(cases.values()), list(cases), _BOTH)
    return PowerScaling(table, conflict, effects, options, *components)


def _sensitivity(draws: Array, component: Array) -> float:
    from arviz_stats.base import array_stats

    kept = np.isfinite(draws)
    if not kept.any() or np.ptp(component[kept]) == 0 or np.ptp(draws[kept]) == 0:
        return 0.0
    powers = [1 / _NUDGE, _NUDGE]
    weights = [normalised((power - 1) * component[kept])[None] for power in powers]
    with np.errstate(all="ignore"):
        return float(array_stats.power_scale_sense(draws[kept][None], *weights, *powers))


def _conflict(fit: Posterior) -> pd.Series:
    """Box's prior predictive check, on a normal approximation to what the data alone say."""
    spec, rng = fit.spec, np.random.default_rng(0)
    plain = replace(spec.priors.without_given(), learnt_for=None, widening=10)
    with numerical_work():
        posterior = (
            spec.replace(priors=plain).log_posterior(fit.solution.extra_rows).without_groups()
        )
        mode = find_modes(posterior)[0]
    size, chances = len(spec.design.names), {}
    theta = spec.scaling.theta(fit.solution.coefficients.points)[:, :size]
    for name, unit in zip(spec.design.names, np.eye(size), strict=True):
        effect = spec.priors.averaged.get(name)
        row = (unit if effect is None else effect.row) / spec.scaling.spread
        # Groups are left out of that mode, and the posterior's own spread makes up for them.
        error = max(np.linalg.norm(row @ mode.root[:size]), (theta @ row).std())
        prior = spec.priors.given.get(name, spec.marginal_priors[name])
        if isinstance(prior, Prior) and prior.proper:  # a learnt scale gives way to the data
            estimates = prior.draw(rng, 20_000) + error * rng.standard_normal(20_000)
            above = (estimates > row @ mode.theta[:size]).mean()
            if isinstance(effect, ArmRisk):
                name = effect.contrast
            elif not (effect is None or effect.is_coefficient):
                name = f"the average effect of {name}"
            chances[name] = 2 * min(above, 1 - above)
    return pd.Series(chances, dtype=float, name="chance")
