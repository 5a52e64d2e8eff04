"""What a scenario is: a source of data sets, and the true values that analyses are judged by."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import Columns, label, take
from bayesbin.design.formula import parse_formula
from bayesbin.design.frame import ModelFrame, model_frame
from bayesbin.design.matrix import Design
from bayesbin.design.sampling import SamplingDesign
from bayesbin.effects.estimand import Estimand, invalid_draws
from bayesbin.effects.interventions import contrasts
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.population import Population
from bayesbin.effects.strata import stratify
from bayesbin.errors import BayesbinError, finite_number, listing, unknown, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.links import LINKS
from bayesbin.model import Seed
from bayesbin.priors.distributions import Prior
from bayesbin.results.display import Printable, Summary

MOST_PEOPLE = 10_000_000
_MOST_REDRAWS = 1000
type Source = Callable[[np.random.Generator, int], pd.DataFrame]
type Truth = dict[str, float]


@dataclass(frozen=True, eq=False)
class Covariates:
    table: pd.DataFrame
    columns: Columns
    rows: DesignMatrix  # of the true model

    def __getitem__(self, people: Array) -> "Covariates":
        table = self.table.iloc[people].reset_index(drop=True)
        return Covariates(table, take(self.columns, people), self.rows[people])

    def values_of(self, name: str) -> Array:
        """As they are in the table, from which they take long to fetch."""
        if name not in self._values:
            self._values[name] = self.table[name].to_numpy()
        return self._values[name]

    @cached_property
    def _values(self) -> dict[str, Array]:
        return {}


@dataclass(frozen=True, eq=False)
class Belief:
    """One part of a design prior: a distribution on some combinations of the true coefficients."""

    words: str
    rows: Array  # the combinations
    directions: Array  # in which the coefficients move to meet them
    values: Prior | Array  # an array has a row for each draw

    def draw(self, rng: np.random.Generator) -> Array:
        if isinstance(self.values, Prior):
            return self.values.draw(rng, 1)
        return self.values[rng.integers(len(self.values))]


@dataclass(frozen=True, eq=False)
class Drawn:
    """A true model's data set. Making a table of it would take longer than some fits do."""

    covariates: Covariates
    name: str  # of the outcome
    outcome: Array

    def table(self) -> pd.DataFrame:
        return self.covariates.table.assign(**{self.name: self.outcome.astype(int)})


@dataclass(frozen=True, eq=False, repr=False)
class Scenario(Printable):
    """Where a study's data sets come from, and the true values that analyses are judged by.

    `two_arm_trial`, `confounded_cohort`, `regression`, `resampled` and `from_function` each make
    one. Print it to see its true values.

    Attributes
    ----------
    title : str
        The scenario in words.
    formula, link : str
        The default analysis.
    exposure : str
        The variable whose effect is followed.
    contrast : dict
        The `values` and `shift` of that effect, as for `Fit.effects`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.simulation.two_arm_trial(0.4, 0.2)
    >>> trial.formula, round(trial.truth["RD"], 2)
    ('y ~ treated', -0.2)
    """

    title: str
    formula: str
    link: str
    exposure: str
    contrast: dict[str, Any]  # `values` and `shift`, as for `effects`
    source: Source
    options: dict[str, Any] = field(default_factory=dict, kw_only=True)  # for `Model`
    has_fixed_arms: bool = field(default=False, kw_only=True)  # and no other covariate

    @property
    @abstractmethod
    def truth(self) -> Truth:
        """The true marginal risks, RD, RR and OR, and any true coefficients."""

    @abstractmethod
    def realise(
        self, n: int, rng: np.random.Generator, nature: Callable[[], np.random.Generator]
    ) -> tuple[pd.DataFrame | Drawn, Truth]:
        """A data set, and the truth behind it. `nature()` draws a truth that is not fixed.

        :meta private:
        """

    @abstractmethod
    def example(self) -> pd.DataFrame:
        """A table with every column and level, on which to check an analysis beforehand.

        :meta private:
        """

    def draw(self, n: int, random_seed: Seed = None) -> pd.DataFrame:
        """Simulate one data set.

        Parameters
        ----------
        n : int
            The number of people.
        random_seed : int or numpy.random.Generator, optional
            Makes the result repeatable.

        Returns
        -------
        pandas.DataFrame
            The simulated people, with their outcomes.

        Examples
        --------
        >>> import bayesbin as bb
        >>> data = bb.simulation.two_arm_trial(0.4, 0.2).draw(100, random_seed=1)
        >>> list(data), len(data)
        (['treated', 'y'], 100)
        """
        rng = np.random.default_rng(resolve_seed(random_seed))
        with numerical_work():
            return tabled(self.realise(whole_number("n", n, 1, MOST_PEOPLE), rng, lambda: rng)[0])

    @property
    def facts(self) -> dict[str, str]:
        """The scenario and its contrast, in words."""
        values, shift = self.contrast["values"], self.contrast["shift"]
        if values is None:
            contrast = f"{self.exposure} moved by {label(shift)} for everyone"
        else:
            contrast = f"{self.exposure} = {label(values[1])} vs {label(values[0])}"
        return {"Scenario": self.title, "Contrast": contrast}

    def _printed(self) -> Summary:
        table = pd.DataFrame(self.truth.items(), columns=["quantity", "truth"])
        return Summary("True values", self.facts, table)

    def __getstate__(self) -> dict[str, Any]:
        # What is cached can be large, and a worker works it out again sooner than receiving it.
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}


@dataclass(frozen=True, eq=False, repr=False)
class Custom(Scenario):
    """Whole data sets come from the user's function."""

    known: Truth

    @property
    def truth(self) -> Truth:
        return dict(self.known)

    def realise(
        self, n: int, rng: np.random.Generator, nature: Callable[[], np.random.Generator]
    ) -> tuple[pd.DataFrame | Drawn, Truth]:
        return self.source(rng, n), self.known

    def example(self) -> pd.DataFrame:
        return self.draw(5000, random_seed=0)


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Scenario):
    """Covariates come from the source, and outcomes from the formula, link and coefficients."""

    coefficients: Mapping[str, float]
    population: Callable[[], pd.DataFrame]  # stands for everyone whom the source could draw
    frequency: str | None = None  # the population's column of people
    design_prior: tuple[Belief, ...] = ()

    def example(self) -> pd.DataFrame:
        table = self.population().assign(**{self.outcome: 0})
        return table if self.frequency is None else table.drop(columns=self.frequency)

    @cached_property
    def outcome(self) -> str:
        return outcome_of(self.formula)

    @cached_property
    def _population(self) -> tuple[Estimand, DesignMatrix]:
        """The estimand of the truth, and every row whose risk must be valid."""
        table = self.population().assign(**{self.outcome: 0})
        frame, design = read_design(self.formula, table, weights=self.frequency)
        if design.groups:
            raise BayesbinError("A true model cannot have varying terms. Use from_function().")
        interventions = contrasts(design, self.exposure, **self.contrast, pairs=False).interventions
        replaced = None if self.contrast["values"] is None else self.exposure
        strata, _ = stratify(design, Population.of(SamplingDesign(frame)), None, None, replaced)
        estimand = Estimand(design, LINKS[self.link], strata, interventions, None)
        everyone = design.rows(frame.columns, len(frame.people))
        return estimand, DesignMatrix.stack([everyone, *next(estimand.scenarios())])

    @property
    def design(self) -> Design:
        return self._population[0].design

    @cached_property
    def true_coefficients(self) -> Array:
        names = self.design.names
        for name in self.coefficients:
            if name not in names:
                raise unknown("coefficient", name, names)
        if missing := [name for name in names if name not in self.coefficients]:
            raise BayesbinError(f"Give a true value for {listing(missing)} too, even if it is 0.")
        return np.array([finite_number(f"'{name}'", self.coefficients[name]) for name in names])

    def _is_valid(self, coef: Array, rows: DesignMatrix) -> bool:
        link = LINKS[self.link]
        return not (link.bounded and invalid_draws(link, rows, coef[None]).any())

    def _require_valid(self, coef: Array, rows: DesignMatrix) -> None:
        if not self._is_valid(coef, rows):
            risks = LINKS[self.link].inverse(rows.eta(coef), NUMPY)
            raise BayesbinError(
                f"Under the {self.link} link the true risks run from {risks.min():.3g} to "
                f"{risks.max():.3g}, outside 0 to 1. Change the coefficients, bound the "
                "covariates, or use the logit link."
            )

    def _truth_at(self, coef: Array) -> Truth:
        risks = self._population[0].averages(coef[None]).ravel()
        return dict(zip(self.design.names, coef.tolist(), strict=True)) | measures(*risks)

    @cached_property
    def _fixed_truth(self) -> Truth:
        with numerical_work():
            self._require_valid(self.true_coefficients, self._population[1])
            return self._truth_at(self.true_coefficients)

    @property
    def truth(self) -> Truth:
        return dict(self._fixed_truth)

    @cached_property
    def _to_beliefs(self) -> tuple[Array, Array]:
        """The true coefficients are the first, plus the design prior's draws times the second."""
        rows = np.vstack([belief.rows for belief in self.design_prior])
        directions = np.vstack([belief.directions for belief in self.design_prior])
        moves = np.linalg.solve(directions @ rows.T, directions)
        return self.true_coefficients - rows @ self.true_coefficients @ moves, moves

    def _drawn_coef(self, nature: np.random.Generator) -> Array:
        rest, moves = self._to_beliefs
        for _ in range(_MOST_REDRAWS):
            coef = rest + np.concatenate([b.draw(nature) for b in self.design_prior]) @ moves
            if self._is_valid(coef, self._population[1]):
                return coef
        raise BayesbinError(
            "Nearly all of the design prior gives someone a risk outside 0 to 1. Move it, or use "
            "the logit link."
        )

    def realise(
        self, n: int, rng: np.random.Generator, nature: Callable[[], np.random.Generator]
    ) -> tuple[pd.DataFrame | Drawn, Truth]:
        coef = self._drawn_coef(nature()) if self.design_prior else self.true_coefficients
        if (covariates := self._arms.get(n)) is None:
            covariates = self._covariates(n, rng)
            if self.has_fixed_arms:
                self._arms.clear()
                self._arms[n] = covariates
        self._require_valid(coef, covariates.rows)
        risks = LINKS[self.link].inverse(covariates.rows.eta(coef), NUMPY)
        drawn = Drawn(covariates, self.outcome, rng.random(n) < risks)
        return drawn, self._truth_at(coef) if self.design_prior else self._fixed_truth

    @cached_property
    def _arms(self) -> dict[int, Covariates]:
        """Those of the latest size, where they are fixed."""
        return {}

    def _covariates(self, n: int, rng: np.random.Generator) -> Covariates:
        table = self.source(rng, n)
        columns, complete = self.design.read(table)
        if len(table) != n or not complete.all():
            raise BayesbinError(
                f"Asked for {n:,} people, the covariates came with {complete.sum():,} complete "
                "rows. Return one row for each person, with nothing missing."
            )
        return Covariates(table, columns, self.design.rows(columns, n))

    @property
    def facts(self) -> dict[str, str]:
        facts = super().facts | {"True model": f"{self.formula} ({self.link} link)"}
        if self.design_prior:
            priors = "; ".join(belief.words for belief in self.design_prior)
            facts["Scenario"] += ", but for what the design prior replaces"
            facts["Design prior"] = priors + ", cut off to valid risks" * LINKS[self.link].bounded
        return facts


def tabled(data: pd.DataFrame | Drawn) -> pd.DataFrame:
    return data.table() if isinstance(data, Drawn) else data


def read_design(
    formula: str, table: pd.DataFrame, trials: Any = None, weights: Any = None, event: Any = None
) -> tuple[ModelFrame, Design]:
    parsed = parse_formula(formula, tuple(c for c in table.columns if c not in (trials, weights)))
    frame = model_frame(parsed, table, trials, weights, event, "binary")
    return frame, Design(parsed, frame)


def outcome_of(formula: str) -> str:
    """The column that a true model fills in."""
    left = formula.partition("~")[0] if isinstance(formula, str) else formula
    parsed = parse_formula(f"{left}~ 1" if left != formula else formula)
    names = parsed.outcome_columns
    if len(parsed.outcome) > 1 or not names or parsed.outcome[0].label.strip("`") != names[0]:
        raise BayesbinError("A true model's outcome is one plain name, as in 'y ~ a + b'.")
    return names[0]


def measures(risk0: float, risk1: float) -> Truth:
    with np.errstate(all="ignore"):
        pair = np.array([risk0, risk1])
        return {name: float(measure.of(*pair)) for name, measure in MEASURES.items()}


def digest(table: pd.DataFrame) -> str:
    """The same for tables with the same names and values, in any process."""
    values = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return sha256(repr(list(table.columns)).encode() + values.tobytes()).hexdigest()[:16]
