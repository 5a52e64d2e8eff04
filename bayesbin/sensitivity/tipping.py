"""The tipping point: how sceptical a prior has to be for the conclusion to go."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.interventions import choose_exposure
from bayesbin.errors import BayesbinError, proportion
from bayesbin.inference.samplers.independence.proposal import normalised
from bayesbin.model import Model
from bayesbin.model.priors.average_effect import AverageEffect
from bayesbin.model.priors.table import marginal_prior
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.priors.distributions import Normal
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.implied import implied, implied_in_words, percent, worth, worth_in_words
from bayesbin.sensitivity.reweighting import prior_change, require_posterior, trusted
from bayesbin.sensitivity.translation import Translation, translations

_FEW_COEFFICIENTS = 10
_MOST_REFITS = 12
_DRAWS = 64_000  # a tail probability needs many
_PRECISE = 0.05  # a relative Monte Carlo error that needs no longer run


@dataclass(frozen=True, eq=False, repr=False)
class TippingPoint(Printable):
    """`prior` is the sceptical prior at which the interval reaches the null, or None.

    It is on the exposure's average effect, where `compare_priors` puts a bare prior too.
    """

    translation: Translation
    ci_prob: float
    prior: Normal | None
    path: pd.DataFrame  # for each prior `sigma` tried, the `probability` of the effect's direction
    refits: int
    notes: tuple[str, ...]  # those of the effects
    people_mcse: float = 0.0  # the Monte Carlo error of `people`

    @property
    def people(self) -> float:
        """The worth of that prior: the size of a study that found no effect at all."""
        return 0.0 if self.prior is None else worth(self.translation, self.prior)

    def summary(self) -> pd.DataFrame:
        """That prior's central interval for each marginal measure."""
        if self.prior is None:
            return pd.DataFrame(columns=["measure", "ci_lower", "ci_upper"])
        table = implied(self.translation, self.prior, self.ci_prob)
        return table.drop(columns="estimate").reset_index()

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        found, level = self.translation, percent(self.ci_prob)
        if self.prior is None:
            return f"Nothing tips: the {level} interval includes no effect under a weak prior too."
        ratios = (name for name, measure in found.measures.items() if measure.log_scale)
        name = next(ratios, next(iter(found.measures)))
        _, low, high = implied_in_words(found, self.prior, name, self.ci_prob)
        return (
            f"The {level} interval reaches no effect for someone who was {level} sure beforehand "
            f"that the {name} lies between {low} and {high}. That is like having seen about "
            f"{worth_in_words(found, self.prior)}, with no effect at all."
        )

    def plot(self, ax: Any = None) -> Any:
        """The probability of the effect's direction, by the prior's worth. Returns the axes."""
        from bayesbin.plots.sensitivity import plot_tipping_point

        return plot_tipping_point(self, ax)

    def sheet(self) -> Summary:
        found, notes = self.translation, [*self.notes, self.verdict]
        if self.prior is None:
            widest = self.path[:1].rename(columns={"probability": "probability_of_direction"})
            return Summary("Tipping point", {"Contrast": found.contrast}, widest, notes)
        facts = {"Contrast": found.contrast, f"Prior on {found.subject}": str(self.prior)}
        facts["Monte Carlo error"] = f"{self.people_mcse / self.people:.0%} of its worth"
        return Summary("Tipping point", facts, self.summary(), notes)


def tipping_point(
    fit: Posterior,
    exposure: str | None = None,
    *,
    values: Any = None,
    shift: float | None = None,
    ci_prob: float = 0.95,
    check_link: bool = True,
) -> TippingPoint:
    """The widest normal prior, centred on no effect, under which the interval reaches no effect.

    The prior is on the exposure's average effect. `values`, `shift` and `check_link` are as for
    `effects`.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> 400 < fit.tipping_point().people < 900
    True
    """
    model, needed = require_posterior(fit).model, (1 + proportion("ci_prob", ci_prob)) / 2
    model.require_risks()
    exposure = choose_exposure(model.design, exposure, model.exposure)
    found, *others = translations(model, exposure, values, shift)
    if others:
        raise BayesbinError(f"'{exposure}' has several contrasts. Choose one with values=(a, b).")
    # The conclusion is that of the effects, which may come from a refit with more risks kept valid.
    effects = fit.effects(exposure, values=values, shift=shift, check_link=check_link)
    fit, effect = require_posterior(effects.fit), found.effect
    sigma = widest = found.default_prior.sigma
    anchor, tried = fit, list[tuple[float, float]]()
    for refits in range(_MOST_REFITS):
        if refits:
            anchor = _longer_run(fit, _sceptical(fit.model, effect, sigma))
        if not (stretch := _reweighted(anchor, effects, effect, sigma)):
            continue
        tried = [point for point in tried if point[0] > sigma] + stretch
        widths, probabilities = np.transpose(stretch)
        crossed = probabilities < needed
        if crossed[0] and sigma == widest:
            return TippingPoint(found, ci_prob, None, _path(tried), refits, effects.notes)
        if crossed[0]:
            sigma = min(1.5 * sigma, widest)
        elif crossed.any():
            around = [crossed.argmax(), crossed.argmax() - 1]
            tipping = np.interp(needed, probabilities[around], widths[around])
            error = _precision_error(anchor, effect, needed)
            if refits or error * tipping**2 < _PRECISE:
                result = Normal(0, tipping), _path(tried), refits, effects.notes
                return TippingPoint(found, ci_prob, *result, error * found.variance)
            sigma = min(1.2 * tipping, widest)
        else:
            # Reweighting to a narrower prior is the safe direction, so aim a little wide.
            sigma = min(1.2 * _normal_guess(anchor, effect, needed), widths[-1])
    raise BayesbinError("The tipping point was not found. Refit with more draws=, and try again.")


def _sceptical(model: Model, effect: AverageEffect, sigma: float) -> Model:
    spec, name = model.prior_spec, effect.coefficient
    given, averaged = {**spec.given, name: Normal(0, sigma)}, {**spec.averaged, name: effect}
    return model.with_spec(replace(spec, given=given, averaged=averaged))


def _longer_run(fit: Posterior, model: Model) -> Posterior:
    settings = fit.run.settings
    are_cheap = fit.sampler == "independence" and len(model.design.names) <= _FEW_COEFFICIENTS
    return fit.refitted(
        model, settings.draws * (max(_DRAWS // settings.total, 1) if are_cheap else 2)
    )


def _values(fit: Posterior, effect: AverageEffect) -> Array:
    return fit.coefficients.points[:, : len(effect.row)] @ effect.row


@numerical_work()
def _reweighted(
    fit: Posterior, effects: Effects, effect: AverageEffect, sigma: float
) -> list[tuple[float, float]]:
    """Ever narrower priors from `sigma`, and the probability under each, while weights are safe."""
    values, found = _values(fit, effect), []
    if (first := prior_change(fit, _sceptical(fit.model, effect, sigma))) is None:
        return []
    is_above = values > 0
    # Where the effect differs between people, the marginal one need not have the average's sign.
    if not effect.is_coefficient or fit.model.design.groups:
        risks = fit.paired(effects.estimand, effects.contrasts).points[:, 0]
        is_above = risks[:, 1] > risks[:, 0]
    for width in sigma * 0.93 ** np.arange(200):
        if not trusted(log_weights := first + (sigma**-2 - width**-2) * values**2 / 2):
            break
        above = normalised(log_weights) @ is_above
        found.append((width, float(np.maximum(above, 1 - above))))
    return found


def _precision_error(fit: Posterior, effect: AverageEffect, needed: float) -> float:
    """The Monte Carlo error of the tipping prior's precision, if the posterior were normal."""
    z = special.ndtri(needed)
    error = np.sqrt(needed * (1 - needed) / fit.diagnostics.least_ess) * np.exp(z**2 / 2)
    draws = _values(fit, effect)
    return float(2 * error * np.sqrt(2 * np.pi) / z * (draws.mean() / draws.var() / z) ** 2)


def _normal_guess(fit: Posterior, effect: AverageEffect, needed: float) -> float:
    """The tipping point if the likelihood were normal."""
    draws = _values(fit, effect)
    gradient, curvature = marginal_prior(fit.model.combinations, effect.row).derivatives(
        np.zeros(1)
    )
    precision = max(1 / draws.var() - curvature[0], 0)
    score = draws.mean() / draws.var() - gradient[0]
    return max((score / special.ndtri(needed)) ** 2 - precision, 1e-300) ** -0.5


def _path(tried: list[tuple[float, float]]) -> pd.DataFrame:
    table = pd.DataFrame(tried, columns=["sigma", "probability"])
    return table.sort_values("sigma", ascending=False, ignore_index=True)
