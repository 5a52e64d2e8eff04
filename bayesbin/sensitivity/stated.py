"""Priors stated on the RR, OR or RD, which each model converts for its own link."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesbin.effects.measures import MEASURES
from bayesbin.errors import BayesbinError, finite_number, proportion
from bayesbin.model import ModelSpec
from bayesbin.model.priors.arm_risk import RISKS
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.model.priors.choice import OnRisk, Placed, Statement, checked, parameters_of
from bayesbin.priors.beta import beta_between
from bayesbin.priors.distributions import Mixture, Normal, Prior
from bayesbin.sensitivity.implied import percent, sentence
from bayesbin.sensitivity.translation import Translation, translations


@dataclass(frozen=True, repr=False)
class _Quantiles(Statement):
    """A normal prior on the link's scale, through two quantiles of the effect. None is the null."""

    measure: str
    effects: tuple[float | None, float | None]
    probabilities: tuple[float, float]
    words: str
    conditional: bool = False
    weight: float = 1.0
    robust: float = 0.0

    def __post_init__(self) -> None:
        is_ratio = str(self.measure).endswith("ratio") or self.measure in ("RR", "OR")
        for effect in self.effects:
            if effect is not None:
                finite_number(f"A stated {self.measure}", effect, positive=is_ratio)
                if self.measure == "RD" and not abs(effect) < MEASURES["RD"].bounds[1]:
                    raise BayesbinError(
                        f"An RD is a proportion: write 5 points as 0.05, not {effect}."
                    )
        if len({float(is_ratio) if effect is None else effect for effect in self.effects}) < 2:
            raise BayesbinError(f"'{self.words}' leaves the prior no width. State a real effect.")

    def __repr__(self) -> str:
        return self.words

    def resolve(
        self, spec: ModelSpec, key: str, values: Any = None, shift: Any = None
    ) -> list[Placed]:
        """Return the priors that this belief comes to in a model.

        :meta private:
        """
        if self.conditional and self.measure != spec.family.link.ratio:
            raise BayesbinError(
                f"Coefficients of the {spec.link} link are not conditional log {self.measure}s. "
                "Drop conditional=True, and the prior is converted from the marginal effect."
            )
        has_risks = spec.sampling.has_risks
        if not (has_risks or self.conditional):
            raise BayesbinError("Without a prevalence, state an OR with conditional=True.")
        return [self._placed(found, has_risks) for found in _meant(spec, key, values, shift)]

    def _placed(self, found: Translation, has_risks: bool) -> Placed:
        values = [self._coefficient(found, effect) for effect in self.effects]
        low, high = special.ndtri(self.probabilities)
        slope = (values[1] - values[0]) / (high - low)
        centre = values[0] - slope * low
        prior: Prior = Normal(
            centre * (abs(centre) > 1e-7 * abs(slope)), abs(slope) / self.weight**0.5
        )
        if self.robust:
            prior = Mixture([1 - self.robust, self.robust], [prior, found.default_prior])
        implication = sentence(found, prior, self.measure) if has_risks else str(prior)
        return Placed(found.effect, prior, f"{self.words}. {implication}")

    def _coefficient(self, found: Translation, effect: float | None) -> float:
        if effect is None:
            return 0.0
        if self.conditional:
            return np.log(effect) / found.effect.step
        return found.value_for(self.measure, effect)


@dataclass(frozen=True, repr=False)
class OnAverageEffect(Statement):
    """A plain distribution on the link-scale contrast, averaged over the fitted people."""

    prior: Prior

    def resolve(
        self, spec: ModelSpec, key: str, values: Any = None, shift: Any = None
    ) -> list[Placed]:
        effects = average_effects(spec.data, key, values, shift)
        checked(spec.design, effects[0].coefficient, self.prior)
        return [Placed(effect, self.prior.affine(1 / effect.step), None) for effect in effects]


def _meant(spec: ModelSpec, key: str, values: Any, shift: Any) -> list[Translation]:
    """The contrasts that a prior is about, when it is given for a variable, a term or a column."""
    design = spec.design
    named = np.isin(design.names, parameters_of(design, key))
    exposures = [
        v for v in design.formula.contrastable if (named & spec.data.columns_of(v)[0]).any()
    ]
    if key not in design.formula.contrastable and not exposures:
        raise BayesbinError(
            f"A prior stated on an effect is about one variable, and '{key}' is not one. Give it "
            "for the exposure, where it sits on the average effect, or give this a bb.Normal."
        )
    exposure = exposures[0] if exposures else key
    found = translations(spec, exposure, values, shift)
    if key not in design.names or (
        len(found) == 1 and spec.data.columns_of(exposure)[0].sum() == 1
    ):
        return found
    if not (
        own := [one for one in found if one.effect.coefficient == key and design.levels(exposure)]
    ):
        raise BayesbinError(
            f"'{key}' does not govern that contrast by itself. Give the prior for '{exposure}'."
        )
    return own


class Interval(_Quantiles):
    """The belief that a marginal effect lies between two values.

    Give it for the exposure in `priors=`. The model turns it into a normal prior on its link's
    scale.

    Parameters
    ----------
    measure : str
        The marginal measure: "RR", "OR" or "RD". An RD is a proportion, so 5 points are 0.05.
    lower, upper : float
        The limits of the belief.
    prob : float, default 0.95
        The probability that the effect lies between them.
    conditional : bool, default False
        Make the statement about the link's own ratio, exp(coefficient), and not the marginal
        effect. Use it for an adjusted OR from a paper.

    Examples
    --------
    >>> import bayesbin as bb
    >>> priors = {"rx": bb.Interval("RR", 0.5, 2)}
    >>> bb.log_binomial("outcome ~ rx", bb.load_data("indo_rct"), priors=priors).priors["rx"]
    Normal(mu=0, sigma=0.3537)
    """

    def __init__(
        self,
        measure: str,
        lower: float,
        upper: float,
        *,
        prob: float = 0.95,
        conditional: bool = False,
    ) -> None:
        tails = _tails(lower, upper, prob)
        words = f"{percent(prob)} sure that the {measure} is between {lower:g} and {upper:g}"
        super().__init__(measure, (lower, upper), tails, words, conditional)
        if measure in RISKS and not 0 < lower < upper < 1:
            raise BayesbinError(
                f"A risk lies between 0 and 1, and {lower:g} to {upper:g} does not. Write 20% as 0.2."
            )

    def on_risk(self) -> OnRisk | None:
        """Return the Beta with these limits, if they are a risk's.

        :meta private:
        """
        if self.measure not in RISKS:
            return None
        lower, upper = map(float, np.array(self.effects))
        return OnRisk(self.measure, beta_between(lower, upper, self.probabilities[0]), self.words)


def _tails(lower: float, upper: float, prob: float) -> tuple[float, float]:
    if not finite_number("lower", lower) < finite_number("upper", upper):
        raise BayesbinError(f"The lower limit, {lower}, must be below the upper one, {upper}.")
    return (1 - proportion("prob", prob)) / 2, (1 + prob) / 2


def _chance(chance: float) -> float:
    if proportion("chance", chance) >= 0.5:
        raise BayesbinError(f"chance is a small tail probability, below 0.5, not {chance}.")
    return chance


def sceptical(
    measure: str, target: float, *, chance: float = 0.05, conditional: bool = False
) -> Statement:
    """State a prior that is centred on no effect, and doubts one as large as a target.

    Parameters
    ----------
    measure : str
        The marginal measure: "RR", "OR" or "RD". An RD is a proportion, so 5 points are 0.05.
    target : float
        The effect that is doubted, such as the one that a trial was designed to find.
    chance : float, default 0.05
        The probability, below 0.5, of an effect as large as `target` in its direction.
    conditional : bool, default False
        Make the statement about the link's own ratio, exp(coefficient), and not the marginal
        effect. Use it for an adjusted OR from a paper.

    Returns
    -------
    Statement
        A belief to give for the exposure in `priors=`, or to `compare_priors`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.sceptical("RR", 0.7)
    Sceptical: a 5% chance that the RR reaches 0.7
    """
    tails = 0.5, _chance(chance)
    target = finite_number("target", target)
    words = f"Sceptical: a {percent(chance)} chance that the {measure} reaches {target:g}"
    return _Quantiles(measure, (None, target), tails, words, conditional)


def enthusiastic(
    measure: str, target: float, *, chance: float = 0.05, conditional: bool = False
) -> Statement:
    """State a prior that is centred on a target effect, and doubts that there is none.

    Parameters
    ----------
    measure : str
        The marginal measure: "RR", "OR" or "RD". An RD is a proportion, so 5 points are 0.05.
    target : float
        The effect that is expected.
    chance : float, default 0.05
        The probability, below 0.5, of no effect or the opposite one.
    conditional : bool, default False
        Make the statement about the link's own ratio, exp(coefficient), and not the marginal
        effect. Use it for an adjusted OR from a paper.

    Returns
    -------
    Statement
        A belief to give for the exposure in `priors=`, or to `compare_priors`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.enthusiastic("RR", 0.7)
    Enthusiastic: the RR is about 0.7, with a 5% chance of no such effect
    """
    tails = _chance(chance), 0.5
    words = (
        f"Enthusiastic: the {measure} is about {finite_number('target', target):g}, with a "
        f"{percent(chance)} chance of no such effect"
    )
    return _Quantiles(measure, (None, target), tails, words, conditional)


def earlier_study(
    measure: str,
    lower: float,
    upper: float,
    *,
    prob: float = 0.95,
    weight: float = 1.0,
    robust: float = 0.2,
    conditional: bool = False,
) -> Statement:
    """State a prior from the interval that an earlier study found.

    Parameters
    ----------
    measure : str
        The marginal measure: "RR", "OR" or "RD". An RD is a proportion, so 5 points are 0.05.
    lower, upper : float
        The limits of the study's interval.
    prob : float, default 0.95
        The probability, or confidence level, of that interval.
    weight : float, default 1.0
        Discounts the study's information. It is above 0 and at most 1, and 0.5 is like halving the
        study's size.
    robust : float, default 0.2
        The probability that the default prior applies in the study's place, so that data which
        contradict the study can overrule it.
    conditional : bool, default False
        Make the statement about the link's own ratio, exp(coefficient), and not the marginal
        effect. Use it for an adjusted OR from a paper.

    Returns
    -------
    Statement
        A belief to give for the exposure in `priors=`, or to `compare_priors`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.earlier_study("RR", 0.4, 0.9)
    An earlier study's RR of 0.4 to 0.9, at weight 1, with a 20% chance that it does not apply
    """
    tails = _tails(lower, upper, prob)
    if (
        finite_number("weight", weight, positive=True) > 1
        or not 0 <= finite_number("robust", robust) < 1
    ):
        raise BayesbinError("weight must be above 0 and at most 1, and robust from 0 to below 1.")
    words = f"An earlier study's {measure} of {lower:g} to {upper:g}, at weight {weight:g}"
    words += f", with a {percent(robust)} chance that it does not apply" * bool(robust)
    return _Quantiles(measure, (lower, upper), tails, words, conditional, weight, robust)
