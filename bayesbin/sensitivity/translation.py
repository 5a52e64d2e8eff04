"""Between an exposure's average effect on the link's scale and its marginal effect.

How the two relate depends on the baseline risk. So the other coefficients are held where they lie
when the effect is zero, which uses the data's overall risk but nothing of the exposure's effect.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.newton import solve
from bayesbin.effects.averaging import Averaging
from bayesbin.effects.interventions import contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.population import Population
from bayesbin.effects.strata import Stratum, stratify
from bayesbin.errors import BayesbinError, choose
from bayesbin.inference.likelihood import Likelihood, gram
from bayesbin.model import Model
from bayesbin.model.priors.average_effect import AverageEffect, average_effects
from bayesbin.model.priors.combinations import PriorSpec
from bayesbin.model.priors.table import marginal_prior
from bayesbin.priors.distributions import Normal, Prior
from bayesbin.results.display import number

_OFF_BOUNDARY = 0.25  # of the overall risk's distance from it


@dataclass(frozen=True, eq=False)
class Translation:
    model: Model
    effect: AverageEffect
    stratum: Stratum
    scenarios: list[DesignMatrix]  # standardised
    theta: Array
    variance: float  # of the effect's estimate from one person

    @property
    def contrast(self) -> str:
        return self.effect.contrast

    @property
    def subject(self) -> str:
        """What a prior on the effect is on, in words."""
        if self.effect.is_coefficient:
            return self.effect.coefficient
        per = "" if abs(self.effect.step) == 1 else " for each unit"
        return f"the average effect{per} on the {self.model.link} scale"

    @property
    def default_prior(self) -> Normal:
        """The effect's marginal under the default priors."""
        return Normal(0, np.linalg.norm(self.effect.row @ self.model.default_prior.root))

    @property
    def prior(self) -> Prior:
        """The effect's marginal under the model's priors."""
        return marginal_prior(self.model.combinations, self.effect.row)

    @property
    def _direction(self) -> Array:
        """Of the standardised coefficients."""
        return self.effect.direction * self.model.scaling.spread

    @property
    def measures(self) -> dict[str, Measure]:
        """The differences and ratios."""
        return {name: m for name, m in self.model.measures.items() if m.null is not None}

    def risks(self, values: Array) -> Array:
        """The two standardised risks, by value of the effect; NaN if either is impossible."""
        self.model.require_risks()
        link, shares = self.model.family.link, (self.stratum.people, self.stratum.weights)
        with numerical_work():
            theta = self.at_overall_risk(values)
            risks = (
                Averaging(lambda eta: link.inverse(eta, NUMPY), self.scenarios, *shares)
                .means(theta)
                .T
            )
        low, high = next(iter(self.model.measures.values())).bounds
        return np.where(((risks >= low) & (risks <= high)).all(axis=0), risks, np.nan)

    def at_overall_risk(self, slopes: Array) -> Array:
        """Standardised parameters with each value of the effect, that keep the overall risk."""
        from scipy.optimize.elementwise import find_root

        model = self.model
        if model.constant is None:
            raise BayesbinError(
                "Without an intercept, the overall risk cannot be held while the effect varies. "
                "Add one, or give the coefficients priors such as bb.Normal."
            )
        data, link, size = model.likelihood, model.family.link, len(model.design.names)
        rows, ones = replace(data.rows, groups=()), np.ones(len(data.people))
        directions = np.array([model.constant * model.scaling.spread, self._direction])

        def moved(shifts: Array, slopes: Array) -> Array:
            theta = np.tile(self.theta, (len(slopes), 1))
            theta[:, :size] += np.column_stack([shifts, slopes]) @ directions
            return theta

        def overall(shifts: Array, slopes: Array) -> Array:
            theta = moved(shifts, slopes)
            mean = Averaging(lambda eta: link.inverse(eta, NUMPY), [rows], data.people, ones).means(
                theta
            )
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
        unit = np.sqrt(self.variance / self.model.frame.people.sum())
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

    @property
    def where(self) -> str:
        kind = "risk" if self.model.frame.is_binary else "mean"
        observed = self.model.prevalence or self.model.likelihood.observed.mean
        return f"at the data's overall {kind} of {number(observed)}"


def translations(
    model: Model, exposure: str, values: Any = None, shift: Any = None
) -> list[Translation]:
    """One for each of the exposure's contrasts."""
    design, compared = model.design, contrasts(model.design, exposure, values, shift, False)
    population = Population.of(model.frame, model.prevalence)
    if model.gives_rates:
        population = population.by_person_time(design)
    (stratum,), _ = stratify(design, population, None, None, None)
    found = []
    with numerical_work():
        effects = average_effects(model, exposure, values, shift)
        for pair, effect in zip(compared.pairs, effects, strict=True):
            scenarios = [
                replace(stratum.rows(design, compared.interventions[j]), groups=()) for j in pair
            ]
            scenarios = [replace(r, offset=r.offset * (not model.gives_rates)) for r in scenarios]
            scaled = list(map(model.scaling.rows, scenarios))
            found.append(
                Translation(model, effect, stratum, scaled, *_without(model, exposure, effect))
            )
    return found


def _information(data: Likelihood, theta: Array) -> Array:
    """Expected, with risks kept off the boundary, where one person's would be infinite."""
    family, eta = data.family_at(theta), data.rows.eta(theta)
    if (link := family.link).bounded:
        ends = link.apply(
            _OFF_BOUNDARY * link.inverse(family.central_eta(data.observed), NUMPY)
            + np.array([0, 1 - _OFF_BOUNDARY])
        )
        eta = np.clip(eta, *np.where(np.isfinite(link.unit_interval), ends, link.unit_interval))
    return gram(data.rows.matrix, data.people * family.information(eta))


def _without(model: Model, exposure: str, effect: AverageEffect) -> tuple[Array, float]:
    """The mode when nobody has an effect, and the variance of its estimate from one person."""
    root, names = model.default_prior.root, model.design.names
    main, crossed = model.columns_of(exposure)
    # Without an intercept the exposure's columns hold the baseline too, and must stay free.
    held = (main & (effect.row != 0) if model.design.has_intercept else False) | (
        crossed & main.any()
    )
    rows = dict(zip(np.compress(held, names).tolist(), root[held], strict=True))
    rows[effect.coefficient] = effect.row @ root
    pins = {name: Normal(0, 1e-6 * np.linalg.norm(row)) for name, row in rows.items()}
    pinned = model.with_spec(PriorSpec(pins, {effect.coefficient: effect}))
    posterior = pinned.log_posterior().without_groups()
    theta = posterior.optimum(posterior.prior, posterior.start()).theta
    information, row = _information(posterior.likelihood, theta), effect.row / model.scaling.spread
    if model.separation_directions.size:  # only the prior speaks for an empty cell
        wide = model.with_spec(PriorSpec()).log_posterior().without_groups().prior
        information += wide.derivatives(theta)[1][: len(row), : len(row)]
    return theta, row @ solve(information, row) * model.frame.people.sum()
