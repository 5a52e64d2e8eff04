"""Priors stated on the RR, OR or RD, which each model converts for its own link."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from bayesbin.effects.margin import Margin
from bayesbin.effects.measures import MEASURES, name_for_role
from bayesbin.errors import BayesbinError, finite_number, proportion
from bayesbin.model import ModelSpec
from bayesbin.model.priors.arm_risk import RISKS
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.model.priors.choice import OnRisk, Placed, Statement, checked, parameters_of
from bayesbin.priors.beta import beta_between
from bayesbin.priors.distributions import Mixture, Normal, Prior
from bayesbin.sensitivity.implied import percent, sentence
from bayesbin.sensitivity.translation import Translation, translations

# What each stance says, without a margin and with one.
_STANCES = {
    "Sceptical": (
        "a {chance} chance that the {measure} reaches {target:g}",
        "centred on the margin of {margin}, with a {chance} chance that the {measure} reaches "
        "{target:g}",
    ),
    "Enthusiastic": (
        "the {measure} is about {target:g}, with a {chance} chance of no such effect",
        "the {measure} is about {target:g}, with a {chance} chance of passing the margin of "
        "{margin}",
    ),
}
_STANCES["Pessimistic"] = (
    "the {measure} is about {target:g}, with a {chance} chance of no such harm",
    _STANCES["Enthusiastic"][1],
)


@dataclass(frozen=True, repr=False)
class _Quantiles(Statement):
    """A normal prior on the link's scale, through two quantiles of the effect.

    None among the `effects` is the margin or, without one, no effect.
    """

    measure: str
    effects: tuple[float | None, float | None]
    probabilities: tuple[float, float]
    words: str
    conditional: bool = False
    weight: float = 1.0
    robust: float = 0.0
    margin: Margin | None = None

    def __post_init__(self) -> None:
        points = [self._point(effect) for effect in self.effects]
        for measure, value in points:
            finite_number(f"A stated {measure}", value, positive=_is_ratio(measure))
            if measure == "RD" and not abs(value) < MEASURES["RD"].bounds[1]:
                raise BayesbinError(f"An RD is a proportion: write 5 points as 0.05, not {value}.")
        if points[0] == points[1] or all(value == _is_ratio(name) for name, value in points):
            advice = "Give a target apart from the margin."
            if self.margin is None:
                advice = "State a real effect or, for non-inferiority, add margin=."
            raise BayesbinError(f"'{self}' leaves the prior no width. {advice}")

    def __repr__(self) -> str:
        return self.words

    def _point(self, effect: float | None) -> tuple[str, float]:
        if effect is None and self.margin is not None:
            return self.margin.measure, self.margin.value
        return self.measure, float(_is_ratio(self.measure)) if effect is None else effect

    def resolve(
        self, spec: ModelSpec, key: str, values: Any = None, shift: Any = None
    ) -> list[Placed]:
        """Return the priors that this belief comes to in a model.

        :meta private:
        """
        ratio, measure = spec.family.link.ratio, _model_name(spec, self.measure)
        if self.conditional and measure != _model_name(spec, ratio):
            raise BayesbinError(
                f"Coefficients of the {spec.link} link are not conditional log {self.measure}s. "
                "Drop conditional=True, and the prior is converted from the marginal effect."
            )
        placed = []
        for found in _meant(spec, key, values, shift):
            ends = [self._coefficient(found, effect) for effect in self.effects]
            prior = self._through(ends, found.default_prior)
            placed.append(Placed(found.effect, prior, f"{self}. {sentence(found, prior, measure)}"))
        return placed

    def _coefficient(self, found: Translation, effect: float | None) -> float:
        measure, value = self._point(effect)
        if self.conditional and measure == self.measure:
            return np.log(value) / found.effect.step
        if effect is None and self.margin is None:
            return 0.0
        convert = found.value_for_margin if effect is None else found.value_for
        return convert(_model_name(found.spec, measure), value)

    def on_own_scale(self, measure: str, default: Prior) -> Prior:
        """Return the prior that this belief comes to on a difference, or on a log ratio.

        :meta private:
        """
        names, values = zip(*map(self._point, self.effects), strict=True)
        if set(names) != {measure}:
            return super().on_own_scale(measure, default)
        return self._through(MEASURES[measure].scale.apply(np.array(values)), default)

    def _through(self, values: Any, default: Prior) -> Prior:
        low, high = special.ndtri(self.probabilities)
        slope = (values[1] - values[0]) / (high - low)
        centre = values[0] - slope * low
        prior = Normal(centre * (abs(centre) > 1e-7 * abs(slope)), abs(slope) / self.weight**0.5)
        if not self.robust:
            return prior
        return Mixture([1 - self.robust, self.robust], [prior, default])


@dataclass(frozen=True, repr=False)
class _Stance(_Quantiles):
    """A belief that is measured from no effect, or from a margin. Its `words` name it."""

    def __repr__(self) -> str:
        said = _STANCES[self.words][self.margin is not None].format(
            measure=self.measure,
            target=self.effects[1],
            chance=percent(min(self.probabilities)),
            margin=self.margin,
        )
        return f"{self.words}: {said}"

    def with_margin(self, margin: Any) -> Statement:
        # A pessimist's harm may lie on either side of a margin that they were not asked about.
        if self.margin is not None or margin is None or self.words == "Pessimistic":
            return self
        return replace(self, margin=_margin(self.measure, margin))


def _stance(
    name: str, measure: str, target: float, chance: float, conditional: bool, margin: Any
) -> Statement:
    if proportion("chance", chance) >= 0.5:
        raise BayesbinError(f"chance is a small tail probability, below 0.5, not {chance}.")
    tails = (0.5, chance) if name == "Sceptical" else (chance, 0.5)
    effects = None, finite_number("target", target)
    return _Stance(measure, effects, tails, name, conditional, margin=_margin(measure, margin))


def _margin(measure: str, given: Any) -> Margin | None:
    """Its measure is checked once the model is known."""
    if given is None or isinstance(given, Margin):
        return given
    if isinstance(given, tuple | list) and len(given) == 2:
        measure, given = given
    return Margin(str(measure), finite_number("margin", given))


def _is_ratio(measure: str) -> bool:
    return str(measure).endswith("ratio") or measure in ("RR", "OR")


def _model_name(spec: ModelSpec, measure: Any) -> Any:
    """For counts, "RR" and "RD" are the ratio and the difference of rates."""
    if spec.family.outcome == "count" and measure in ("RR", "RD"):
        return name_for_role(spec.data.measures, str(MEASURES[measure].role))
    return measure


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
    """The belief that a marginal effect, or one arm's risk, lies between two values.

    Give one about an effect for the exposure in `priors=`. The model turns it into a normal prior
    on its link's scale. One about "risk0" or "risk1" goes under that name, and becomes a `Beta`.

    Parameters
    ----------
    measure : str
        "RR", "OR", "RD", "risk0" or "risk1". An RD is a proportion, so 5 points are 0.05.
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
        subject = measure if measure in RISKS else f"the {measure}"
        words = f"{percent(prob)} sure that {subject} is between {lower:g} and {upper:g}"
        super().__init__(measure, (lower, upper), tails, words, conditional)
        if measure in RISKS and not 0 < lower < upper < 1:
            raise BayesbinError(
                f"A risk lies between 0 and 1, unlike {lower:g} to {upper:g}. Write 20% as 0.2."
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


def sceptical(
    measure: str,
    target: float,
    *,
    chance: float = 0.05,
    conditional: bool = False,
    margin: float | tuple[str, float] | None = None,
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
    margin : float or tuple, optional
        A non-inferiority margin, which takes the place of no effect: a value of `measure`, or a
        pair such as ``("RD", 0.05)``. By default, any that `compare_priors` is given.

    Returns
    -------
    Statement
        A belief to give for the exposure in `priors=`, or to `compare_priors`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.sceptical("RR", 0.7)
    Sceptical: a 5% chance that the RR reaches 0.7
    >>> bb.sceptical("RD", 0, margin=0.05)
    Sceptical: centred on the margin of RD 0.05, with a 5% chance that the RD reaches 0
    """
    return _stance("Sceptical", measure, target, chance, conditional, margin)


def enthusiastic(
    measure: str,
    target: float,
    *,
    chance: float = 0.05,
    conditional: bool = False,
    margin: float | tuple[str, float] | None = None,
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
    margin : float or tuple, optional
        A non-inferiority margin, which takes the place of no effect: a value of `measure`, or a
        pair such as ``("RD", 0.05)``. By default, any that `compare_priors` is given.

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
    return _stance("Enthusiastic", measure, target, chance, conditional, margin)


def pessimistic(
    measure: str,
    target: float,
    *,
    chance: float = 0.05,
    conditional: bool = False,
    margin: float | tuple[str, float] | None = None,
) -> Statement:
    """State a prior that is centred on a harm, and doubts that there is none.

    Parameters
    ----------
    measure : str
        The marginal measure: "RR", "OR" or "RD". An RD is a proportion, so 5 points are 0.05.
    target : float
        The harm that is expected. To mirror an enthusiast's RR of 0.8, give ``1 / 0.8``.
    chance : float, default 0.05
        The probability, below 0.5, of no effect or a benefit.
    conditional : bool, default False
        Make the statement about the link's own ratio, exp(coefficient), and not the marginal
        effect. Use it for an adjusted OR from a paper.
    margin : float or tuple, optional
        A non-inferiority margin, which takes the place of no effect: a value of `measure`, or a
        pair such as ``("RD", 0.05)``.

    Returns
    -------
    Statement
        A belief to give for the exposure in `priors=`, or to `compare_priors`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.pessimistic("RR", 1.25)
    Pessimistic: the RR is about 1.25, with a 5% chance of no such harm
    """
    return _stance("Pessimistic", measure, target, chance, conditional, margin)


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
