"""Priors stated on the RR, OR or RD, which each model converts for its own link."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from bayesbin.effects.measures import MEASURES
from bayesbin.errors import BayesbinError, finite_number, proportion
from bayesbin.model import Model
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.model.priors.choice import Placed, Statement, checked, parameters_of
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
        values, shift = self.contrast
        about = f", for values {values}" if values is not None else f", for a shift of {shift}"
        return self.words + about * (values is not None or shift is not None)

    def resolve(self, model: Model, key: str) -> list[Placed]:
        if self.conditional and self.measure != model.family.link.ratio:
            raise BayesbinError(
                f"Coefficients of the {model.link} link are not conditional log {self.measure}s. "
                "Drop conditional=True, and the prior is converted from the marginal effect."
            )
        has_risks = not model.case_control or model.prevalence is not None
        if not (has_risks or self.conditional):
            raise BayesbinError("Without a prevalence, state an OR with conditional=True.")
        return [self._placed(found, has_risks) for found in _meant(model, key, *self.contrast)]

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

    def resolve(self, model: Model, key: str) -> list[Placed]:
        effects = average_effects(model, key, *self.contrast)
        checked(model.design, effects[0].coefficient, self.prior)
        return [Placed(effect, self.prior.affine(1 / effect.step), None) for effect in effects]


def _meant(model: Model, key: str, values: Any, shift: Any) -> list[Translation]:
    """The contrasts that a prior is about, when it is given for a variable, a term or a column."""
    design = model.design
    named = np.isin(design.names, parameters_of(design, key))
    exposures = [v for v in design.formula.contrastable if (named & model.columns_of(v)[0]).any()]
    if key not in design.formula.contrastable and not exposures:
        raise BayesbinError(
            f"A prior stated on an effect is about one variable, and '{key}' is not one. Give it "
            "for the exposure, where it sits on the average effect, or give this a bb.Normal."
        )
    exposure = exposures[0] if exposures else key
    found = translations(model, exposure, values, shift)
    if key not in design.names or (len(found) == 1 and model.columns_of(exposure)[0].sum() == 1):
        return found
    if not (
        own := [one for one in found if one.effect.coefficient == key and design.levels(exposure)]
    ):
        raise BayesbinError(
            f"'{key}' does not govern that contrast by itself. Give the prior for '{exposure}'."
        )
    return own


class Interval(_Quantiles):
    """The belief that the marginal `measure` lies between two values, with probability `prob`.

    With `conditional=True` it is about the link's own ratio, exp(coefficient), instead.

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
    """Centred on no effect, with only a small `chance` of an effect as large as `target`.

    >>> sceptical("RR", 0.7)
    Sceptical: a 5% chance that the RR reaches 0.7
    """
    tails = 0.5, _chance(chance)
    target = finite_number("target", target)
    words = f"Sceptical: a {percent(chance)} chance that the {measure} reaches {target:g}"
    return _Quantiles(measure, (None, target), tails, words, conditional)


def enthusiastic(
    measure: str, target: float, *, chance: float = 0.05, conditional: bool = False
) -> Statement:
    """Centred on the effect `target`, with only a small `chance` of none or the opposite.

    >>> enthusiastic("RR", 0.7)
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
    """What an earlier study found, from the limits of its interval.

    `weight` discounts its information. With probability `robust` the default prior applies in its
    place, so data that contradict the study can overrule it.

    >>> earlier_study("RR", 0.4, 0.9)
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
