"""Verdicts on the priors, and how the posterior moves when they or the data count for more."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.errors import BayesbinError, finite_number, listing
from bayesbin.inference.modes import find_modes
from bayesbin.inference.samplers.independence.proposal import normalised
from bayesbin.model import Model
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.influence import (
    SMALL_SHARE,
    SMALL_SHIFT,
    Quantities,
    influence,
    is_small,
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
    """`conflict` is, for each coefficient, the chance under its prior of data as surprising."""

    table: pd.DataFrame
    conflict: pd.Series
    effects: Effects | None
    options: dict[str, Any]
    log_prior: Array
    log_likelihood: Array

    def summary(self) -> pd.DataFrame:
        """For each quantity, what the priors did to it, and the `verdict` that this comes to.

        `prior` and `likelihood` are its sensitivities to a power of each. `prior_share` is the
        priors' share of its precision, and `shift` how far they moved it, in posterior SDs.
        These and `conclusion_changed` are `against` the default priors, or much wider ones.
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
            "interval includes no effect. "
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
        what = "coefficient" if self.effects is None else "marginal effect"
        verdict = f"The data decide: no {what} is sensitive to the priors."
        if self.effects is not None and (names := self.effects.fit.undetermined_coefficients):
            verdict += (
                f" But the data set no limit to {listing(names, 5)}. Try other priors on those "
                "with compare_priors()."
            )
        return verdict

    def scaled(self, *, prior: float = 1.0, likelihood: float = 1.0) -> Effects:
        """The effects with the prior and the likelihood raised to these powers."""
        if self.effects is None:
            raise BayesbinError("Name an exposure= in power_scale() to see its effects scaled.")
        prior = finite_number("prior", prior, positive=True)
        likelihood = finite_number("likelihood", likelihood, positive=True)
        fit, exposure = self.effects.fit, self.effects.exposure
        log_weights = (prior - 1) * self.log_prior + (likelihood - 1) * self.log_likelihood
        several_modes = any(p.rivals() for p in fit.model.given_priors.values())
        effects, method = effects_under(
            self.effects,
            fit.model.tempered(prior, likelihood),
            None if several_modes and (prior, likelihood) != (1, 1) else log_weights,
            lambda refit: refit.effects(exposure, **self.options),
        )
        powers = f"prior to the power {prior:g}, likelihood to the power {likelihood:g}; {method}"
        return replace(effects, facts=effects.facts | {"Scaled": powers})

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """The effects as the prior's or the likelihood's power runs from 0.5 to 2."""
        from bayesbin.plots.sensitivity import plot_power_scaling

        return plot_power_scaling(self, ax, ci_prob)

    def sheet(self) -> Summary:
        reading = (
            f"the data decide where the prior holds under {SMALL_SHARE:.0%} of the precision, "
            f"shifts the estimate by under {SMALL_SHIFT} SDs, and leaves the conclusion as it is"
        )
        table = self.summary().drop(columns=["prior", "likelihood"]).round(2)
        table["conclusion_changed"] = np.where(table.conclusion_changed, "yes", "no")
        notes = [*getattr(self.effects, "notes", ()), self.verdict]
        return Summary("How much the priors matter", {"Reading": reading}, table, notes)


def power_scale(fit: Posterior, exposure: str | None = None, **options: Any) -> PowerScaling:
    """How sensitive the effects and coefficients are to the priors, and whether these conflict.

    `options` are those of `fit.effects`.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.power_scale().verdict
    'The data decide: no marginal effect is sensitive to the priors.'
    """
    model = require_posterior(fit).model
    has_risks = not model.case_control or model.prevalence is not None
    has_exposure = model.exposure or len(model.design.formula.contrastable) == 1
    is_asked = (
        exposure is not None or options.keys() - {"check_link"} or (has_exposure and has_risks)
    )
    return power_scale_of(fit, fit.effects(exposure, **options) if is_asked else None, options)


def power_scale_of(
    fit: Posterior, effects: Effects | None, options: dict[str, Any]
) -> PowerScaling:
    """The same for effects that were already found with these `options`, or for none."""
    fit = require_posterior(fit if effects is None else effects.fit)
    model = fit.model

    def against(name: str, reference: Model) -> pd.DataFrame:
        exposure = None if effects is None else effects.exposure
        found = influence(fit, effects, reference, lambda other: other.effects(exposure, **options))
        return found.assign(against=name)

    table = against(_WIDER, widened(model))
    if model.given_priors:
        given = against(_DEFAULT, model.with_spec(model.prior_spec.without_given()))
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
    model, rng = fit.model, np.random.default_rng(0)
    plain = replace(model.prior_spec.without_given(), learnt_for=None, widening=10)
    with numerical_work():
        posterior = model.with_spec(plain).log_posterior(fit.extra_rows).without_groups()
        mode = find_modes(posterior)[0]
    size, chances = len(model.design.names), {}
    theta = model.scaling.theta(fit.coefficients.points)[:, :size]
    for name, unit in zip(model.design.names, np.eye(size), strict=True):
        effect = model.prior_spec.averaged.get(name)
        row = (unit if effect is None else effect.row) / model.scaling.spread
        # Groups are left out of that mode, and the posterior's own spread makes up for them.
        error = max(np.linalg.norm(row @ mode.root[:size]), (theta @ row).std())
        if (prior := model.given_priors.get(name, model.priors[name])).proper:
            estimates = prior.draw(rng, 20_000) + error * rng.standard_normal(20_000)
            above = (estimates > row @ mode.theta[:size]).mean()
            is_own = effect is None or effect.is_coefficient
            chances[name if is_own else f"the average effect of {name}"] = 2 * min(above, 1 - above)
    return pd.Series(chances, dtype=float, name="chance")
