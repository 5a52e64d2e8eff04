"""The risk in one arm, as a combination of the coefficients seen through the inverse link."""

from dataclasses import dataclass

import numpy as np

from bayesbin.effects.interventions import (
    Intervention,
    choose_exposure,
    each_level,
    require_control_first,
)
from bayesbin.errors import BayesbinError, listing
from bayesbin.io.rounding import number
from bayesbin.model.data import ModelData
from bayesbin.model.priors.average_effect import AverageEffect, average_effects
from bayesbin.priors.beta import people_worth, risk_quantiles
from bayesbin.priors.distributions import Prior

RISKS = ("risk0", "risk1")


@dataclass(frozen=True, eq=False)
class ArmRisk(AverageEffect):
    """The mean linear predictor with everyone in one arm, in an average group, less `offset`.

    Its `contrast` is "risk0" or "risk1".
    """

    exposure: str | None  # None for the one risk of `y ~ 1`
    offset: float
    on: str  # what it is, in words
    is_marginal: bool  # whether it is the very risk that effects report

    @property
    def is_coefficient(self) -> bool:
        return False

    @classmethod
    def of(cls, data: ModelData, name: str, exposure: str | None) -> "ArmRisk":
        design = data.design
        _require_risks(data, name)
        assert data.constant is not None
        place, direction = int(np.flatnonzero(data.constant)[0]), data.constant
        arm, on = Intervention(), "the risk"
        if exposure is not None or design.formula.contrastable or name == "risk1":
            exposure = _exposure(data, name, exposure or data.exposure)
            arms, level = _arms(data, name, exposure), RISKS.index(name)
            arm, on = (
                arms[level],
                f"the risk with {exposure} = {design.level_names(exposure)[level]}",
            )
            effects = average_effects(data, exposure)
            if name == "risk1":
                place, direction = design.names.index(effects[0].coefficient), effects[0].direction
            else:
                taken = [design.names.index(effect.coefficient) for effect in effects]
                place = next(int(j) for j in np.flatnonzero(data.constant) if j not in taken)
        others = set(design.formula.predictors) - {exposure, *(g.name for g in design.groups)}
        is_marginal = not (design.groups or (others and not data.family.link.is_linear))
        on += " at the mean linear predictor" * bool(others)
        on += " in an average group" * bool(design.groups)
        mean = data.scaling.rows(data.rows_under(arm).mean(data.distinct_people))
        row = mean.matrix[0] * data.scaling.spread
        row[np.abs(mean.matrix[0]) < 1e-11] = 0
        offset = float(np.ravel(mean.offset)[0])
        return cls(
            design.names[place], name, row, direction, 1.0, exposure, offset, on, is_marginal
        )

    def of_row(self, prior: Prior) -> Prior:
        """The distribution of `row`, from that of the linear predictor."""
        return prior.affine(1, -self.offset)

    def sentence(self, prior: Prior, said: str | None) -> str:
        words = f"{said}. " * bool(said) + f"The prior on {self.contrast}, {self.on}, is {prior}. "
        caveat = f" That risk is not quite the marginal {self.contrast} of effects()."
        return words + in_words(prior) + caveat * (not self.is_marginal)


def in_words(prior: Prior) -> str:
    """What a Beta, or a mixture of those, says of a risk."""
    median, low, high = map(number, risk_quantiles(prior, [0.5, 0.025, 0.975]))
    worth = people_worth(prior)
    people = (
        f"{round(worth, int(worth < 10)):,.12g} {'person' if round(worth, 1) == 1 else 'people'}"
    )
    return f"It has a median of {median} (95%: {low} to {high}), and is worth about {people}."


def _require_risks(data: ModelData, name: str) -> None:
    if data.family.outcome != "binary":
        raise BayesbinError(
            f"A prior on {name} is for a yes/no outcome. Give 'Intercept' a bb.Normal instead."
        )
    if data.sampling.by_outcome or not data.sampling.has_risks:
        raise BayesbinError(
            f"People who were sampled by their outcome say nothing of {name}, so it can have no "
            "prior. State one on the effect, such as bb.Interval('OR', 0.5, 2, conditional=True)."
        )
    if data.constant is None:
        raise BayesbinError(f"A prior on {name} needs an intercept. Drop the 0 or the -1.")


def _exposure(data: ModelData, name: str, named: str | None) -> str:
    variables = data.design.formula.contrastable
    if not variables:
        raise BayesbinError("The formula has no arms, and its one risk is named 'risk0'.")
    if named is None and len(variables) > 1:
        raise BayesbinError(
            f"A prior on {name} is for one arm of the exposure. Name that with exposure=: one of "
            f"{listing(variables)}."
        )
    return choose_exposure(data.design, named)


def _arms(data: ModelData, name: str, exposure: str) -> list[Intervention]:
    arms = each_level(data.design, exposure)
    if not arms:
        raise BayesbinError(
            f"A prior on {name} is for one arm, and '{exposure}' is continuous. Write "
            f"factor({exposure}) if its values are arms, or else give 'Intercept' a prior."
        )
    require_control_first(data.design, exposure, f"A prior on {name}")
    if name == "risk1" and len(arms) > 2:
        raise BayesbinError(
            f"'{exposure}' has {len(arms)} levels, so there is no one risk1. Give a prior on "
            f"risk0, and one on the effects of '{exposure}'."
        )
    return arms
