"""The model, and its builders. This is the one place that ties the layers below together."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.arrays import Array
from bayesbin.blocks import numerical_work
from bayesbin.design.columns import as_table, distinct, take
from bayesbin.design.formula import parse_formula
from bayesbin.design.matrix import INTERCEPT, Design, Rows
from bayesbin.design.prior_choice import default_priors, given_priors
from bayesbin.design.sample import read_sample
from bayesbin.effects.changes import each_level, require_predictor
from bayesbin.effects.population import Population
from bayesbin.errors import BayesbinError, choose, listing, warn
from bayesbin.families import FAMILIES
from bayesbin.inference import sampling
from bayesbin.inference.identification import unlimited_directions
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.problem import Problem, merge
from bayesbin.inference.redundancy import refuse_redundant
from bayesbin.inference.region import Region
from bayesbin.inference.scaling import Scaling
from bayesbin.links import LINKS
from bayesbin.priors import Prior
from bayesbin.results.display import Sheet, Shown
from bayesbin.results.fit import Fit
from bayesbin.results.ml import MaximumLikelihood, Options, fit_maximum
from bayesbin.results.posterior import Posterior
from bayesbin.uncertainty import Draws

if TYPE_CHECKING:
    import pymc as pm

type Seed = int | np.random.Generator | None


class Model(Shown):
    """A regression of a yes/no outcome, with its priors. It cannot be changed once built.

    `formula` is written as in R. `link` is "logit", "log", "identity", "probit" or "cloglog".
    `exposure` names the variable that `effects()` contrasts. `priors` maps a coefficient, a term
    or "Intercept" to a prior. `trials` and `weights` name columns of trials and of frequencies.
    `event` is the outcome's value that counts, where that is not 1, True or "yes".

    >>> import bayesbin as bb
    >>> model = bb.Model("mi ~ aspirin", bb.load_data("aspirin"), link="log", trials="total")
    >>> model.priors["aspirin"]
    Normal(mu=0, sigma=5)
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        link: str = "logit",
        family: str = "binomial",
        exposure: str | None = None,
        priors: Mapping[str, Prior] | None = None,
        trials: str | None = None,
        weights: str | None = None,
        event: Any = None,
    ) -> None:
        self.family = choose("family", family, FAMILIES)(choose("link", link, LINKS))
        table = as_table(data)
        others = tuple(name for name in table.columns if name not in (trials, weights))
        parsed = parse_formula(formula, others)
        self.formula, self.link, self.exposure = parsed.text, link, exposure
        self.trials, self.weights, self.event = trials, weights, event
        self.sample = read_sample(parsed, table, trials, weights, event)
        self.design = Design(parsed, self.sample)
        if exposure is not None:
            require_predictor(self.design, exposure)
        with numerical_work():
            first, place = distinct(self.sample.columns.values(), len(self.sample.people))
            self._distinct = take(self.sample.columns, first), len(first)
            counts = (np.bincount(place, n) for n in (self.sample.events, self.sample.people))
            rows, (events, people) = merge(self.design.rows(*self._distinct), *counts)
            self.scaling = Scaling.of(rows, people, self.design.has_intercept)
            self.likelihood = Likelihood(self.family, self.scaling.rows(rows), events, people)
            refuse_redundant(self.design, rows.matrix, self.likelihood.rows.matrix)
            self._region = self._valid_region(None)
        self._given = given_priors(self.design, {} if priors is None else priors)
        self._frozen = True

    def __setattr__(self, name: str, value: Any) -> None:
        if "_frozen" in self.__dict__:
            raise AttributeError("A Model cannot be changed. Build another, or use with_priors().")
        super().__setattr__(name, value)

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The prior of every coefficient, defaults included."""
        defaults = default_priors(self.design, self.family.link, self.scaling.spread)
        return MappingProxyType(defaults | self._given)

    @property
    def given_priors(self) -> Mapping[str, Prior]:
        """The priors that are not defaults, by coefficient."""
        return MappingProxyType(self._given)

    def with_priors(self, priors: Mapping[str, Prior]) -> "Model":
        """This model with some of its priors replaced."""
        changed = copy(self)
        changed.__dict__["_given"] = self._given | given_priors(self.design, priors)
        return changed

    def prior_summary(self) -> pd.DataFrame:
        """Each coefficient's prior, where it came from, and what it applies to."""
        priors = self.priors
        return pd.DataFrame(
            {
                "prior": list(map(repr, priors.values())),
                "source": ["given" if name in self._given else "default" for name in priors],
                "on": [
                    f"{self.link}(risk) at the columns' means" if name == INTERCEPT else "the slope"
                    for name in priors
                ],
            },
            index=pd.Index(priors, name="term"),
        )

    def fit(
        self, *, draws: int = 1000, chains: int = 4, sampler: str = "auto", random_seed: Seed = None
    ) -> Posterior:
        """Sample the posterior. `sampler="nuts"` goes straight to NUTS, which compiles first."""
        settings = sampling.Settings(draws, chains, sampler, sampling.resolve_seed(random_seed))
        return _announced(self._sample(settings, None, prior_only=False))

    def sample_prior(
        self, *, draws: int = 1000, chains: int = 4, random_seed: Seed = None
    ) -> Posterior:
        """A fit that saw no outcome, whose `effects()` show what the priors imply."""
        settings = sampling.Settings(draws, chains, "auto", sampling.resolve_seed(random_seed))
        return _announced(self._sample(settings, None, prior_only=True))

    def fit_ml(
        self, *, firth: bool = False, covariance: str = "model", cluster: str | None = None
    ) -> MaximumLikelihood:
        """Maximum likelihood, which ignores the priors and keeps every risk valid.

        `firth=True` applies Firth's correction. `covariance` is "model", or "HC0" to "HC3" for
        sandwich errors. `cluster` names a column of clusters for cluster-robust errors.
        """
        return _announced(fit_maximum(self, Options(bool(firth), covariance, cluster), None))

    def to_pymc(self) -> "pm.Model":
        """The same posterior as a PyMC model, to sample or to extend. Coefficients are `coef`."""
        from bayesbin.inference.pymc_model import build_model

        with numerical_work():
            problem, priors = self._proper(self.problem()), dict(self.priors)
            return build_model(
                problem, self.scaling, priors, self.rows, self.sample, self.outcome_name
            )

    def refit(self, fit: Fit, rows: Rows) -> Fit:
        """The same kind of fit, on the same seed, with these rows' risks kept valid too."""
        if fit.extra_rows is not None:
            rows = Rows.stack([fit.extra_rows, rows])
        refitted: Fit
        if isinstance(fit, MaximumLikelihood):
            refitted = fit_maximum(self, fit.options, rows)
        else:
            assert isinstance(fit, Posterior)
            refitted = self._sample(fit.run.settings, rows, fit.prior_only)
        for caution in refitted.cautions:
            warn(caution)
        return refitted

    def problem(self, extra_rows: Rows | None = None) -> Problem:
        """The posterior on bare arrays, for the algorithms."""
        prior = JointPrior.of(list(self.priors.values()), self.scaling.spread)
        region = self._region if extra_rows is None else self._valid_region(extra_rows)
        return Problem(self.likelihood, prior, region, self.design.has_intercept)

    @cached_property
    def rows(self) -> Rows:
        """The design matrix, one row for each row used."""
        return self.design.rows(self.sample.columns, len(self.sample.people))

    def rows_at_each_level(self, exposure: str | None) -> list[Rows]:
        """Everyone's design rows at each of an exposure's levels; none for a continuous one."""
        changes = [] if exposure is None else each_level(self.design, exposure)
        columns, length = self._distinct
        cells = len(changes) * length * len(self.design.names)
        limits.enforce(cells, limits.DESIGN_CELLS, "Levels x rows x columns", "Use the logit link.")
        return [self.design.rows(c.apply(self.design, columns, length), length) for c in changes]

    @cached_property
    def unlimited_directions(self) -> Array:
        with numerical_work():
            return unlimited_directions(self.likelihood)

    def population(self) -> Population:
        """The people whom risks are averaged over by default."""
        return Population.of(self.sample)

    def _valid_region(self, extra_rows: Rows | None) -> Region | None:
        if not self.family.link.bounded:
            return None
        more = self.rows_at_each_level(self.exposure) + ([extra_rows] if extra_rows else [])
        rows = self.likelihood.rows
        if more:
            rows, _ = merge(Rows.stack([rows, *map(self.scaling.rows, more)]))
        return Region.of(self.family.link, rows, self.design.has_intercept)

    def _sample(
        self, settings: sampling.Settings, extra_rows: Rows | None, prior_only: bool
    ) -> Posterior:
        advice = "Ask for fewer draws."
        stored, work = (
            settings.total * len(self.design.names),
            settings.total * len(self.likelihood.rows),
        )
        limits.enforce(stored, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x coefficients", advice)
        limits.enforce(work, limits.DRAWS_TIMES_ROWS, "Draws x distinct rows", advice)
        with numerical_work():
            problem = self.problem(extra_rows)
            if prior_only:
                problem = replace(problem, likelihood=self.likelihood.without_outcomes())
            draw = sampling.sample_prior if prior_only else sampling.sample_posterior
            coef, run = draw(self._proper(problem), self.scaling, settings)
        draws = Draws(coef.reshape(settings.total, -1), settings.chains)
        draws.points.flags.writeable = False
        return Posterior(self, draws, extra_rows, run, prior_only)

    def _proper(self, problem: Problem) -> Problem:
        if problem.prior.flat.any():
            free = unlimited_directions(problem.likelihood, problem.region, problem.prior.flat)
            if free.size:
                names = np.compress(np.abs(free).max(axis=1) > 1e-6, self.design.names)
                cause = (
                    "separation or an empty cell" if problem.likelihood.people.any() else "no data"
                )
                raise BayesbinError(
                    f"With a flat prior on {listing(names)} the distribution is improper, since "
                    f"nothing limits it ({cause}). Use a proper prior, such as the default."
                )
        return problem

    @property
    def outcome_name(self) -> str:
        """A name for the outcome that PyMC and netCDF accept."""
        name = self.design.formula.outcome_columns[0]
        return name if name.isidentifier() and name not in ("chain", "draw", "obs") else "outcome"

    @property
    def title(self) -> str:
        return f"binomial regression, {self.link} link"

    @property
    def facts(self) -> dict[str, str]:
        """What a printed result states about the model and its data."""
        references = self.design.references
        if self.exposure and self.design.is_numeric(self.exposure):
            references |= dict(
                zip([self.exposure], self.design.level_names(self.exposure), strict=False)
            )
        facts = {"Formula": self.formula, **self.sample.facts}
        if references:
            facts["Reference"] = ", ".join(
                f"{name} = {level}" for name, level in references.items()
            )
        return facts

    def sheet(self) -> Sheet:
        notes = ["The priors are cut off, jointly, where a risk would leave 0 to 1."]
        table = self.prior_summary().reset_index()
        return Sheet(f"Model: {self.title}", self.facts, table, notes * self.family.link.bounded)


def _announced[F: Fit](fit: F) -> F:
    for note in fit.notes:
        warn(note)
    return fit
