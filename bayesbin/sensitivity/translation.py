"""Between a coefficient and the marginal effect that it governs.

How the two relate depends on the baseline risk. So the other coefficients are held where they lie
when this one is zero, which uses the data's overall risk but nothing of the exposure's effect.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import integrate

from bayesbin.arrays import NUMPY, Array
from bayesbin.blocks import numerical_work
from bayesbin.effects.averaging import average
from bayesbin.effects.changes import choose_exposure, contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.strata import Stratum, stratify
from bayesbin.errors import BayesbinError, choose, plural, proportion
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.ml import expected_information
from bayesbin.inference.newton import solve
from bayesbin.model import Model
from bayesbin.priors import Normal, Prior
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

    def measure(self, name: str) -> Measure:
        contrasting = {key: m for key, m in self.model.measures.items() if m.null is not None}
        return choose("measure", name, contrasting)

    def effect(self, name: str, values: Array) -> Array:
        """The marginal measure at each value of the coefficient; NaN where a risk is impossible."""
        link, theta = self.model.family.link, np.tile(self.theta, (len(values), 1))
        theta[:, self._index] = values * self.model.scaling.spread[self._index]
        with numerical_work():
            theta = self._at_overall_risk(theta)
            shares = self.stratum.people, self.stratum.weights
            risks = average(lambda eta: link.inverse(eta, NUMPY), self.scenarios, theta, *shares)
            low, high = next(iter(self.model.measures.values())).bounds
            possible = ((risks >= low) & (risks <= high)).all(axis=1)
            return np.where(possible, self.measure(name).of(*risks.T), np.nan)

    def _at_overall_risk(self, theta: Array) -> Array:
        """Move each intercept until the observed rows have their overall risk again."""
        data, link = self.model.likelihood, self.model.family.link
        rows, ones = replace(data.rows, groups=()), np.ones(len(data.people))

        def overall(points: Array) -> Array:
            mean = average(lambda eta: link.inverse(eta, NUMPY), [rows], points, data.people, ones)
            return link.apply(mean[:, 0])

        target, unsettled = overall(self.theta[None]), np.arange(len(theta))
        for _ in range(40):
            gap = target - overall(theta[unsettled])
            theta[unsettled, 0] += gap
            if not len(unsettled := unsettled[np.abs(gap) > 1e-9 * (1 + np.abs(target))]):
                break
        theta[unsettled] = np.nan
        return theta

    def value_for(self, name: str, effect: float) -> float:
        """The coefficient that gives a marginal effect."""
        scale = self.measure(name).scale
        unit = np.sqrt(self.variance / self.model.sample.people.sum())
        grid = unit * np.sinh(np.linspace(-12, 12, 49))
        for _ in range(5):
            with np.errstate(all="ignore"):
                gaps = scale.apply(self.effect(name, grid)) - scale.apply(effect)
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
            if first * second <= 0:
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

    def implied(self, prior: Prior, name: str, ci_prob: float = 0.95) -> Array:
        """The median and the limits of the marginal measure under a prior on the coefficient."""
        grid, density = _tabulated(prior)
        below = integrate.cumulative_trapezoid(density, grid, initial=0)
        below += (1 - below[-1]) / 2
        start, end = 0.0, 1.0
        if self.model.family.link.bounded:
            # The prior is cut off where an average risk would be invalid.
            (possible,) = np.nonzero(~np.isnan(self.effect(name, grid[::50])))
            if len(possible) and possible[0] > 0:
                start = below[50 * possible[0]]
            if len(possible) and possible[-1] < len(grid[::50]) - 1:
                end = below[50 * possible[-1]]
        tails = start + (end - start) * np.array([0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2])
        median, *limits = self.effect(name, np.interp(tails, below, grid))
        return np.array([median, *(limits[::-1] if limits[0] > limits[1] else limits)])

    def worth(self, prior: Prior) -> float:
        """How many people like those in the data carry as much information as the prior."""
        if not prior.proper:
            return 0.0
        grid, density = _tabulated(prior)
        score = np.diff(np.log(density)) / np.diff(grid)
        return float(self.variance * (score**2 * (density[1:] + density[:-1]) / 2) @ np.diff(grid))

    def sentence(self, prior: Prior, name: str) -> str:
        median, low, high = self.figures(self.implied(prior, name))
        return (
            f"For {self.contrast}, {prior} on {self.coefficient} implies a marginal {name} of "
            f"{median} (95%: {low} to {high}) {self.where}. It is worth about "
            f"{self.worth_in_words(prior)}."
        )

    @staticmethod
    def figures(values: Array) -> list[str]:
        """A median and its limits, to enough digits to tell them apart and no more."""
        if not 0 < (width := np.ptp(values)) < np.inf:
            return [number(value) for value in values]
        digits = max(3, int(np.ceil(np.log10(np.abs(values).max() / width))) + 2)
        is_noise = (np.abs(values) < 1e-3 * width) & (values.min() < 0)
        return [number(value, digits) for value in np.where(is_noise, 0, values)]

    def worth_in_words(self, prior: Prior) -> str:
        worth, model = self.worth(prior), self.model
        # A row of counts may hold any amount of person-time, so it is the events that inform.
        if model.family.outcome == "count":
            return plural(worth * model.likelihood.observed.mean, "event") + self._among
        return f"{worth:,.0f} people{self._among}"

    @property
    def _among(self) -> str:
        return ", if the groups did not differ" * bool(self.model.design.groups)


def _tabulated(prior: Prior) -> tuple[Array, Array]:
    """The density on a grid that is fine wherever the prior has mass."""
    knots = np.quantile(prior.draw(np.random.default_rng(0), 100_000), np.linspace(0, 1, 401))
    grid = np.unique(np.interp(np.linspace(0, 400, 20_001), np.arange(401), knots))
    return grid, np.exp(prior.log_density(grid)) + 1e-300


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
    population = model.population()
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


def implied_prior(
    model: Model, exposure: str | None = None, *, ci_prob: float = 0.95
) -> pd.DataFrame:
    """What the exposure's prior says about its marginal effects, and its worth in `people`.

    The other coefficients are held at the data's overall risk. To let them vary as their own
    priors say, use `model.sample_prior().effects()`.

    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> model = bb.logistic("outcome ~ rx", trial, priors={"rx": bb.Normal(0, 0.5)})
    >>> round(float(implied_prior(model).people[0]))
    140
    """
    rows = []
    for found in translations(model, choose_exposure(model.design, exposure, model.exposure)):
        prior = model.priors[found.coefficient]
        for name, measure in model.measures.items():
            if measure.null is not None:
                figures = found.implied(prior, name, proportion("ci_prob", ci_prob))
                rows.append((found.contrast, name, *figures, found.worth(prior)))
    return pd.DataFrame(
        rows, columns=["contrast", "measure", "estimate", "ci_lower", "ci_upper", "people"]
    )
