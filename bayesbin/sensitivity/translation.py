"""Between a coefficient and the marginal effect that it governs.

How the two relate depends on the baseline risk. So the other coefficients are held where they lie
when this one is zero, which uses the data's overall risk but nothing of the exposure's effect.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesbin.arrays import NUMPY, Array
from bayesbin.blocks import numerical_work
from bayesbin.effects.averaging import Averaging
from bayesbin.effects.changes import contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.population import Population
from bayesbin.effects.strata import Stratum, stratify
from bayesbin.errors import BayesbinError, choose
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.ml import expected_information
from bayesbin.inference.newton import solve
from bayesbin.model import Model
from bayesbin.priors import Normal
from bayesbin.results.display import number
from bayesbin.rows import Rows


@dataclass(frozen=True, eq=False)
class Translation:
    model: Model
    coefficient: str
    contrast: str
    stratum: Stratum
    scenarios: list[Rows]  # standardised
    theta: Array
    variance: float  # of the coefficient's estimate from one person

    @classmethod
    def of(cls, model: Model, coefficient: str, *contrast: Any) -> "Translation":
        for exposure in model.design.formula.contrastable:
            if any(coefficient in model.design.terms[t] for t in model.design.terms_of(exposure)):
                for found in translations(model, exposure, *contrast):
                    if found.coefficient == coefficient:
                        return found
        raise _entangled(coefficient)

    @property
    def _index(self) -> int:
        return self.model.design.names.index(self.coefficient)

    @property
    def step(self) -> float:
        """How far the contrast moves the coefficient's column."""
        first, second = (rows.matrix[0, self._index] for rows in self.scenarios)
        return (second - first) * self.model.scaling.spread[self._index]

    @property
    def measures(self) -> dict[str, Measure]:
        """The differences and ratios."""
        return {name: m for name, m in self.model.measures.items() if m.null is not None}

    def risks(self, values: Array) -> Array:
        """The two standardised risks, by value of the coefficient; NaN if either is impossible."""
        self.model.require_risks()
        link, shares = self.model.family.link, (self.stratum.people, self.stratum.weights)
        with numerical_work():
            theta = self._at_overall_risk(values * self.model.scaling.spread[self._index])
            risks = (
                Averaging(lambda eta: link.inverse(eta, NUMPY), self.scenarios, *shares)
                .means(theta)
                .T
            )
        low, high = next(iter(self.model.measures.values())).bounds
        return np.where(((risks >= low) & (risks <= high)).all(axis=0), risks, np.nan)

    def _at_overall_risk(self, slopes: Array) -> Array:
        """Parameters with each standardised slope, and an intercept that keeps the overall risk."""
        from scipy.optimize.elementwise import find_root

        data, link, index = self.model.likelihood, self.model.family.link, self._index
        rows, ones = replace(data.rows, groups=()), np.ones(len(data.people))

        def moved(shifts: Array, slopes: Array) -> Array:
            theta = np.tile(self.theta, (len(slopes), 1))
            theta[:, 0] += shifts
            theta[:, index] = slopes
            return theta

        def overall(shifts: Array, slopes: Array) -> Array:
            theta = moved(shifts, slopes)
            mean = Averaging(lambda eta: link.inverse(eta, NUMPY), [rows], data.people, ones).means(
                theta
            )
            return np.clip(link.apply(mean[:, 0]), -1e150, 1e150)

        target = overall(np.zeros(1), np.zeros(1))[0]
        # At one end of this bracket no linear predictor rises, and at the other none falls.
        column, unit = rows.matrix[:, index], self.variance**0.5 * self.model.scaling.spread[index]
        low, high = np.sort(np.outer([-column.max(), -column.min()], slopes), axis=0)
        found = find_root(
            lambda shifts, slopes: overall(shifts, slopes) - target,
            (low - 1e-3 * unit, high + 1e-3 * unit),
            args=(slopes,),
            tolerances={"xatol": 1e-10 * unit},
        )
        return moved(np.where(found.success, found.x, np.nan), slopes)

    def value_for(self, name: str, effect: float) -> float:
        """The coefficient that gives a marginal effect."""
        measure = choose("measure", name, self.measures)
        unit = np.sqrt(self.variance / self.model.sample.people.sum())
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
        kind = "risk" if self.model.sample.is_binary else "mean"
        observed = self.model.prevalence or self.model.likelihood.observed.mean
        return f"at the data's overall {kind} of {number(observed)}"


def _entangled(name: str) -> BayesbinError:
    return BayesbinError(
        f"The effect of '{name}' is not governed by one coefficient, as with an interaction, a "
        "spline or no intercept, so it cannot become one prior. Give priors such as bb.Normal to "
        "the coefficients, and see what they imply with model.sample_prior().effects()."
    )


def translations(
    model: Model, exposure: str, values: Any = None, shift: Any = None
) -> list[Translation]:
    """One for each of the exposure's contrasts, each of which must move one coefficient."""
    design, compared = model.design, contrasts(model.design, exposure, values, shift, False)
    population = Population.of(model.sample, model.prevalence)
    if model.gives_rates:
        population = population.by_person_time(design)
    (stratum,), _ = stratify(design, population, None, None, None)
    found = []
    with numerical_work():
        for pair, contrast in zip(compared.pairs, compared.labels, strict=True):
            scenarios = [
                replace(stratum.rows(design, compared.changes[j]), groups=()) for j in pair
            ]
            moved = scenarios[1].matrix - scenarios[0].matrix
            (indices,) = np.nonzero(np.abs(moved).max(axis=0) > 0)
            if len(indices) != 1 or not np.allclose(moved, moved[0]) or not design.has_intercept:
                raise _entangled(exposure)
            scenarios = [replace(r, offset=r.offset * (not model.gives_rates)) for r in scenarios]
            scaled = list(map(model.scaling.rows, scenarios))
            name = design.names[indices[0]]
            found.append(
                Translation(model, name, contrast, stratum, scaled, *_without(model, name))
            )
    return found


def _without(model: Model, coefficient: str) -> tuple[Array, float]:
    """The mode when a coefficient is zero, and the variance of its estimate from one person."""
    index, problem = model.design.names.index(coefficient), model.problem().without_groups()
    priors = dict(model.default_priors)
    priors[coefficient] = Normal(0, 1e-6 * priors[coefficient].standard()[2])
    prior = JointPrior.of(list(priors.values()), model.scaling.spread, model.design.layout)
    theta = problem.peak(prior.first(problem.size), problem.start()).theta
    information = expected_information(problem.likelihood, theta)
    variance = solve(information, np.eye(len(information))[index])[index]
    return theta, variance / model.scaling.spread[index] ** 2 * model.sample.people.sum()
