"""The tipping point: how sceptical a prior has to be for the conclusion to go."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.margin import Margin
from bayesbin.errors import BayesbinError, proportion
from bayesbin.inference.samplers.independence.proposal import normalised
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.priors.table import marginal_prior
from bayesbin.priors.distributions import Normal
from bayesbin.results.display import Printable, Summary
from bayesbin.sensitivity.implied import implied, implied_in_words, percent, worth, worth_in_words
from bayesbin.sensitivity.influence import null_in_words
from bayesbin.sensitivity.reweighting import (
    balanced,
    prior_change,
    refitted_under,
    trusted,
)
from bayesbin.sensitivity.target import NormalOnEffect, PriorTarget
from bayesbin.sensitivity.translation import Translation

_FEW_COEFFICIENTS = 10
_MOST_REFITS = 12
_DRAWS = 64_000  # a tail probability needs many
_PRECISE = 0.05  # a relative Monte Carlo error that needs no longer run


@dataclass(frozen=True, eq=False, repr=False)
class TippingPoint(Printable):
    """How sceptical a prior must be to undo a result, as `tipping_point` returns it.

    Attributes
    ----------
    prior : Normal or None
        The sceptical prior at which the interval reaches no effect, or the margin. It is None if
        the interval does so under a weak prior too. It is on the exposure's average effect, for
        each unit of a numeric exposure, and stays there in `priors=` and in `compare_priors`.
    margin : Margin or None
        What took the place of "no effect", if anything did.
    ci_prob : float
        The probability of that interval.
    path : pandas.DataFrame
        For each prior `sigma` tried, the `probability` of the effect's direction.
    people_mcse : float
        The Monte Carlo error of `people`.
    refits : int
        How many times the search refitted the model.
    notes : tuple of str
        Everything about the effects that needs care.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> 0.15 < fit.tipping_point().prior.sigma < 0.35
    True
    """

    translation: Translation
    ci_prob: float
    prior: NormalOnEffect | None
    path: pd.DataFrame  # for each prior `sigma` tried, the `probability` of the effect's direction
    refits: int
    notes: tuple[str, ...]  # those of the effects
    margin: Margin | None
    people_mcse: float = 0.0  # the Monte Carlo error of `people`

    @property
    def people(self) -> float:
        """The worth of that prior: the size of a study that found no effect, or just the margin."""
        return 0.0 if self.prior is None else worth(self.translation, self.prior.plain)

    def summary(self) -> pd.DataFrame:
        """Tabulate what the tipping prior believes about each measure.

        Returns
        -------
        pandas.DataFrame
            For each `measure`, that prior's central interval: `ci_lower` and `ci_upper`. It is
            empty if nothing tips.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> fit.tipping_point().summary().measure.tolist()
        ['RD', 'RR', 'OR']
        """
        if self.prior is None:
            return pd.DataFrame(columns=["measure", "ci_lower", "ci_upper"])
        table = implied(self.translation, self.prior.plain, self.ci_prob)
        return table.drop(columns="estimate").reset_index()

    @property
    def verdict(self) -> str:
        """The finding, in plain words."""
        found, level = self.translation, percent(self.ci_prob)
        null = null_in_words(self.margin)
        if self.prior is None:
            return f"Nothing tips: the {level} interval includes {null} under a weak prior too."
        ratios = [name for name, measure in found.measures.items() if measure.log_scale]
        name = self.margin.measure if self.margin else [*ratios, *found.measures][0]
        seen = "an effect just at the margin" if self.margin else "no effect at all"
        _, low, high = implied_in_words(found, self.prior, name, self.ci_prob)
        return (
            f"The {level} interval reaches {null} for someone who was {level} sure beforehand "
            f"that the {name} lies between {low} and {high}. That is like having seen about "
            f"{worth_in_words(found, self.prior)}, with {seen}."
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the probability of the effect's direction against the prior's worth in people.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> ax = fit.tipping_point().plot()
        """
        from bayesbin.plots.sensitivity import plot_tipping_point

        return plot_tipping_point(self, ax)

    def _printed(self) -> Summary:
        found, notes = self.translation, [*self.notes, self.verdict]
        if self.prior is None:
            widest = self.path[:1].rename(columns={"probability": "probability_of_direction"})
            figures = "the weak prior's SD, and the probability of the effect's direction under it"
            facts = {"Contrast": found.contrast, "Figures": figures}
            return Summary("Tipping point", facts, widest, notes)
        facts = {"Contrast": found.contrast, f"Prior on {found.subject}": str(self.prior.plain)}
        facts["Figures"] = (
            f"that prior's own {percent(self.ci_prob)} intervals, not the posterior's"
        )
        facts["Monte Carlo error"] = f"{self.people_mcse / self.people:.0%} of its worth in people"
        return Summary("Tipping point", facts, self.summary(), notes)


def tipping_point(
    fit: Fit,
    exposure: str | None = None,
    *,
    values: Any = None,
    shift: float | None = None,
    ci_prob: float = 0.95,
    check_link: bool = True,
    margin: tuple[str, float] | None = None,
) -> TippingPoint:
    """Find how sceptical a prior must be for the credible interval to reach no effect.

    The tipping point is the widest normal prior, centred on no effect, under which it does. The
    prior is on the exposure's average effect, for one contrast. For data without risks, that is the
    conditional log odds ratio.

    Parameters
    ----------
    fit : Fit
        A posterior, from `model.fit()`.
    exposure : str, optional
        The variable whose effect is wanted. By default the model's exposure, or its only variable.
    values : tuple, optional
        Two values `(a, b)` of the exposure, to compare everyone at b with everyone at a.
    shift : float, optional
        An amount to add to everyone's exposure instead. By default levels are compared with the
        reference, and a continuous exposure is shifted by 1.
    ci_prob : float, default 0.95
        The probability of the credible interval.
    check_link : bool, default True
        Whether to refuse a log or identity link that cannot describe the data. See `Fit.effects`.
    margin : (str, float), optional
        A non-inferiority margin such as ``("RD", 0.05)``. The priors are then centred on it, and
        the conclusion tips when that measure's interval reaches it.

    Returns
    -------
    TippingPoint
        It has the `prior`, its worth in `people`, and a `verdict` in plain words.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> 400 < bb.sensitivity.tipping_point(fit).people < 900
    True
    """
    needed = (1 + proportion("ci_prob", ci_prob)) / 2
    # The conclusion is that of the effects, which may come from a refit with more risks kept valid.
    target = PriorTarget.of(fit, exposure, values, shift, check_link, margin)
    found, effects = target.translation, target.effects
    against = effects.margin
    centre = 0.0 if against is None else _at_margin(found, against)
    sigma = widest = target.default_prior.sigma
    anchor, tried = target.fit, list[tuple[float, float]]()
    for refits in range(_MOST_REFITS):
        if refits:
            anchor = _longer_run(target.fit, target.spec_under(Normal(centre, sigma)))
        if not (stretch := _reweighted(target, anchor, Normal(centre, sigma))):
            continue
        tried = [point for point in tried if point[0] > sigma] + stretch
        widths, probabilities = np.transpose(stretch)
        crossed, searched = probabilities < needed, (_path(tried), refits, effects.notes, against)
        if crossed[0] and sigma == widest:
            return TippingPoint(found, ci_prob, None, *searched)
        if crossed[0]:
            sigma = min(1.5 * sigma, widest)
        elif crossed.any():
            around = [crossed.argmax(), crossed.argmax() - 1]
            tipping = np.interp(needed, probabilities[around], widths[around])
            error = _precision_error(anchor, target.values(anchor) - centre, needed)
            if refits or error * tipping**2 < _PRECISE:
                prior = target.placed(Normal(centre, tipping))
                return TippingPoint(found, ci_prob, prior, *searched, error * found.variance)
            sigma = min(1.2 * tipping, widest)
        else:
            # Reweighting to a narrower prior is the safe direction, so aim a little wide.
            sigma = min(1.2 * _normal_guess(target, anchor, centre, needed), widths[-1])
    raise BayesbinError("The tipping point was not found. Refit with more draws=, and try again.")


def _at_margin(found: Translation, margin: Margin) -> float:
    if found.spec.family.link.is_linear or margin.measure != "RD" or "RD" not in found.measures:
        return found.value_for_margin(margin.measure, margin.value)
    try:
        return found.value_for("RD", margin.value)
    except BayesbinError:
        raise BayesbinError(
            f"Under the {found.spec.link} link, no effect reaches an RD of {margin.value:g} "
            f"{found.where}, so no prior on it can tip the conclusion. Use the identity link, "
            "whose priors are on the RD itself."
        ) from None


def _longer_run(fit: Posterior, spec: ModelSpec) -> Posterior:
    settings = fit.solution.run.settings
    are_cheap = fit.sampler == "independence" and len(spec.design.names) <= _FEW_COEFFICIENTS
    return refitted_under(
        fit, spec, settings.draws * (max(_DRAWS // settings.total, 1) if are_cheap else 2)
    )


@numerical_work()
def _reweighted(target: PriorTarget, fit: Posterior, prior: Normal) -> list[tuple[float, float]]:
    """Ever narrower priors from this one, each with its probability, while weights are safe."""
    values, effects, found = target.values(fit) - prior.mu, target.effects, []
    if (first := prior_change(fit, target.spec_under(prior))) is None:
        return []
    is_above, event = values > 0, effects.headline
    # Otherwise the average effect alone does not decide which side the marginal one is on.
    if effects.margin or not target.vanishes_at_zero:
        averages = fit.solution.paired(effects.estimand, effects.contrasts)
        is_above = effects.measures[event.measure].across(averages).points[:, 0] > event.below
    for width in prior.sigma * 0.93 ** np.arange(200):
        log_weights = balanced(fit, first + (prior.sigma**-2 - width**-2) * values**2 / 2)
        if not trusted(log_weights):
            break
        above = normalised(log_weights) @ is_above
        found.append((width, float(np.maximum(above, 1 - above))))
    return found


def _precision_error(fit: Posterior, draws: Array, needed: float) -> float:
    """The Monte Carlo error of the tipping prior's precision, if the posterior were normal."""
    z = special.ndtri(needed)
    error = np.sqrt(needed * (1 - needed) / fit.diagnostics.least_ess) * np.exp(z**2 / 2)
    return float(2 * error * np.sqrt(2 * np.pi) / z * (draws.mean() / draws.var() / z) ** 2)


def _normal_guess(target: PriorTarget, fit: Posterior, centre: float, needed: float) -> float:
    """The tipping point if the likelihood were normal."""
    draws, prior = (
        target.values(fit) - centre,
        marginal_prior(fit.spec.combinations, target.effect.row),
    )
    gradient, curvature = prior.derivatives(np.array([centre]))
    precision = max(1 / draws.var() - curvature[0], 0)
    score = draws.mean() / draws.var() - gradient[0]
    return max((score / special.ndtri(needed)) ** 2 - precision, 1e-300) ** -0.5


def _path(tried: list[tuple[float, float]]) -> pd.DataFrame:
    table = pd.DataFrame(tried, columns=["sigma", "probability"])
    return table.sort_values("sigma", ascending=False, ignore_index=True)
