"""Between an exposure's average effect on the link's scale and its marginal effect.

How the two relate depends on the baseline risk. So the other coefficients are held where they lie
when the effect is zero, which uses the data's overall risk but nothing of the exposure's effect.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.newton import solve
from bayesbin.effects.averaging import Averaging
from bayesbin.effects.interventions import contrasts
from bayesbin.effects.measures import MEASURES, Measure, outcome_measure, outcome_noun
from bayesbin.effects.population import Population
from bayesbin.effects.strata import Stratum, stratify
from bayesbin.errors import BayesbinError, choose
from bayesbin.inference.likelihood import Likelihood
from bayesbin.io.rounding import number
from bayesbin.model import ModelSpec
from bayesbin.model.priors.average_effect import AverageEffect, average_effects
from bayesbin.model.priors.combinations import PriorSpec
from bayesbin.model.priors.table import is_shrunken, marginal_prior
from bayesbin.priors.distributions import Normal, Prior

_OFF_BOUNDARY = 0.25  # of the overall risk's distance from it


@dataclass(frozen=True, eq=False)
class Translation:
    spec: ModelSpec
    effect: AverageEffect
    stratum: Stratum | None  # None without risks
    scenarios: list[DesignMatrix]  # standardised
    theta: Array
    variance: float  # of the effect's estimate from one person
    kind: ClassVar[str] = "marginal"

    @property
    def contrast(self) -> str:
        return self.effect.contrast

    @property
    def subject(self) -> str:
        """What a prior on the effect is on, in words."""
        if self.effect.is_coefficient:
            return self.effect.coefficient
        per = "" if abs(self.effect.step) == 1 else " for each unit"
        return f"the average effect{per} on the {self.spec.link} scale"

    @property
    def default_prior(self) -> Normal:
        """The effect's marginal under the default priors."""
        return Normal(0, np.linalg.norm(self.effect.row @ self.spec.default_prior.root))

    @property
    def prior(self) -> Prior:
        """The effect's marginal under the model's priors."""
        if is_shrunken(self.spec.combinations, self.effect.row):
            raise BayesbinError(
                "The prior of this effect rests on a Shrinkage or a Horseshoe, and has no closed "
                "form. See it with model.sample_prior().effects()."
            )
        return marginal_prior(self.spec.combinations, self.effect.row)

    @property
    def _direction(self) -> Array:
        """Of the standardised coefficients."""
        return self.effect.direction * self.spec.scaling.spread

    @property
    def measures(self) -> dict[str, Measure]:
        """The differences and ratios."""
        return {name: m for name, m in self.spec.data.measures.items() if m.null is not None}

    def _means(
        self, rows: list[DesignMatrix], people: Array, weights: Array, theta: Array
    ) -> Array:
        link = self.spec.family.link
        return Averaging(lambda eta: link.inverse(eta, NUMPY), rows, people, weights).means(theta)

    def risks(self, values: Array) -> Array:
        """The two standardised risks, by value of the effect; NaN if either is impossible."""
        assert self.stratum is not None
        with numerical_work():
            people = self.stratum.people, self.stratum.weights
            risks = self._means(self.scenarios, *people, self.at_overall_risk(values)).T
        low, high = outcome_measure(self.spec.data.measures).bounds
        return np.where(((risks >= low) & (risks <= high)).all(axis=0), risks, np.nan)

    def at_overall_risk(self, slopes: Array) -> Array:
        """Standardised parameters with each value of the effect, that keep the overall risk."""
        from scipy.optimize.elementwise import find_root

        spec = self.spec
        if spec.data.constant is None:
            raise BayesbinError(
                "Without an intercept, the overall risk cannot be held while the effect varies. "
                "Add one, or give the coefficients priors such as bb.Normal."
            )
        data, link, size = spec.data.likelihood, spec.family.link, len(spec.design.names)
        rows, ones = replace(data.rows, groups=()), np.ones(len(data.people))
        directions = np.array([spec.data.constant * spec.scaling.spread, self._direction])

        def moved(shifts: Array, slopes: Array) -> Array:
            theta = np.tile(self.theta, (len(slopes), 1))
            theta[:, :size] += np.column_stack([shifts, slopes]) @ directions
            return theta

        def overall(shifts: Array, slopes: Array) -> Array:
            mean = self._means([rows], data.people, ones, moved(shifts, slopes))
            return np.clip(link.apply(mean[:, 0]), -1e150, 1e150)

        target = overall(np.zeros(1), np.zeros(1))[0]
        # At one end of this bracket no linear predictor rises, and at the other none falls.
        column = rows.matrix @ self._direction
        unit = self.variance**0.5 * column.std()
        low, high = np.sort(np.outer([-column.max(), -column.min()], slopes), axis=0)
        found = find_root(
            lambda shifts, slopes: overall(shifts, slopes) - target,
            (low - 1e-3 * unit, high + 1e-3 * unit),
            args=(slopes,),
            tolerances={"xatol": 1e-10 * unit},
        )
        return moved(np.where(found.success, found.x, np.nan), slopes)

    def value_for(self, name: str, effect: float) -> float:
        """The value of the average effect that gives a marginal one."""
        measure = choose("measure", name, self.measures)
        if effect == measure.null:
            return 0.0
        unit = np.sqrt(self.variance / self.spec.frame.people.sum())
        grid = unit * np.sinh(np.linspace(-12, 12, 49))
        for _ in range(5):
            with np.errstate(all="ignore"):
                gaps = measure.scale.apply(measure.of(*self.risks(grid))) - measure.scale.apply(
                    effect
                )
                crossings = np.flatnonzero(gaps[:-1] * gaps[1:] <= 0)
            if not len(crossings):
                # The answer may lie between the last possible point and the first impossible one.
                edges = np.flatnonzero(np.isnan(gaps[:-1]) != np.isnan(gaps[1:]))
                crossings = edges[np.argsort(np.fmin(abs(gaps[edges]), abs(gaps[edges + 1])))]
            if not len(crossings):
                break
            ends, (first, second) = grid[crossings[0] :][:2], gaps[crossings[0] :][:2]
            grid = np.linspace(ends[0], ends[1], 17)
        else:
            if np.isfinite([first, second]).all() and first * second <= 0:
                return float(ends[0] + (ends[1] - ends[0]) * first / (first - second))
        raise BayesbinError(
            f"For {self.contrast}, no coefficient gives a marginal {name} of {effect:g} "
            f"{self.where}. State a narrower range. If you meant another contrast, add "
            ".about(shift=10) or .about(values=(a, b)) to the prior."
        )

    def value_for_margin(self, name: str, margin: float) -> float:
        """A protocol's margin cannot be narrowed to one that the overall risk leaves room for.

        So there it is measured from the overall risk, as from a control arm's, and not around it.
        """
        try:
            return self.value_for(name, margin)
        except BayesbinError:
            if name != "RD" or name not in self.measures:
                raise
            risk = self.risks(np.zeros(1))[0, 0]
            if not 0 < risk + margin < 1:
                raise
        ends = self.spec.family.link.apply(np.array([risk, risk + margin]))
        return float(ends[1] - ends[0]) / self.effect.step

    @property
    def where(self) -> str:
        data = self.spec.data
        observed = data.sampling.prevalence or data.likelihood.observed.mean
        if data.gives_rates:
            observed /= np.average(np.exp(data.rows.offset), weights=data.frame.people)
        return f"at the data's overall {outcome_noun(data.measures)} of {number(observed)}"


class _ConditionalOdds(Translation):
    """For cases and controls without a prevalence, matched or not, which give only this OR."""

    kind = "conditional"

    @property
    def measures(self) -> dict[str, Measure]:
        return {"OR": MEASURES["OR"]}

    def risks(self, values: Array) -> Array:
        """Two that have the odds ratio, and stand for nothing else."""
        return special.expit(np.outer([-0.5, 0.5], self.effect.step * values))

    def value_for(self, name: str, effect: float) -> float:
        if name != "OR":
            raise BayesbinError(
                f"Without a prevalence, cases and controls say nothing of the {name}. Use the OR, "
                "which is then the conditional one."
            )
        return float(np.log(effect) / self.effect.step)

    @property
    def where(self) -> str:
        return "at any baseline risk"


def translations(
    spec: ModelSpec, exposure: str, values: Any = None, shift: Any = None
) -> list[Translation]:
    """One for each of the exposure's contrasts."""
    if not spec.sampling.has_risks:
        with numerical_work():
            return [
                _ConditionalOdds(spec, effect, None, [], *_without(spec, exposure, effect))
                for effect in average_effects(spec.data, exposure, values, shift)
            ]
    design, compared = spec.design, contrasts(spec.design, exposure, values, shift, False)
    population = Population.of(spec.sampling)
    if spec.data.gives_rates:
        population = population.by_person_time(design)
    (stratum,), _ = stratify(design, population, None, None, None)
    found = []
    with numerical_work():
        effects = average_effects(spec.data, exposure, values, shift)
        for pair, effect in zip(compared.pairs, effects, strict=True):
            scenarios = [
                replace(stratum.rows(design, compared.interventions[j]), groups=()) for j in pair
            ]
            scenarios = [
                replace(r, offset=r.offset * (not spec.data.gives_rates)) for r in scenarios
            ]
            scaled = list(map(spec.scaling.rows, scenarios))
            found.append(
                Translation(spec, effect, stratum, scaled, *_without(spec, exposure, effect))
            )
    return found


def _information(data: Likelihood, theta: Array) -> Array:
    """Expected, with risks kept off the boundary, where one person's would be infinite."""
    if not data.is_sum_over_rows:
        return data.expected_information(theta)
    family, eta = data.family_at(theta), data.rows.eta(theta)
    if (link := family.link).bounded:
        ends = link.apply(
            _OFF_BOUNDARY * link.inverse(family.central_eta(data.observed), NUMPY)
            + np.array([0, 1 - _OFF_BOUNDARY])
        )
        eta = np.clip(eta, *np.where(np.isfinite(link.unit_interval), ends, link.unit_interval))
    return gram(data.rows.matrix, data.people * family.information(eta))


def _without(spec: ModelSpec, exposure: str, effect: AverageEffect) -> tuple[Array, float]:
    """The mode when nobody has an effect, and the variance of its estimate from one person."""
    root, names = spec.default_prior.root, spec.design.names
    main, crossed = spec.data.columns_of(exposure)
    # Without an intercept the exposure's columns hold the baseline too, and must stay free.
    held = (main & (effect.row != 0) if spec.design.has_intercept else False) | (
        crossed & main.any()
    )
    rows = dict(zip(np.compress(held, names).tolist(), root[held], strict=True))
    rows[effect.coefficient] = effect.row @ root
    pins = {name: Normal(0, 1e-6 * np.linalg.norm(row)) for name, row in rows.items()}
    pinned = spec.replace(priors=PriorSpec(pins, {effect.coefficient: effect}))
    posterior = pinned.log_posterior().without_groups()
    theta = posterior.optimum(posterior.prior, posterior.start()).theta
    information, row = _information(posterior.likelihood, theta), effect.row / spec.scaling.spread
    if spec.data.separation_directions.size:  # only the prior speaks for an empty cell
        wide = spec.replace(priors=PriorSpec()).log_posterior().without_groups().prior
        information += wide.derivatives(theta)[1][: len(row), : len(row)]
    return theta, row @ solve(information, row) * spec.frame.people.sum()
