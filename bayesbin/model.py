"""The model: a basis of data and likelihood, with priors, and the ways to fit it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.basis import Basis
from bayesbin.blocks import numerical_work
from bayesbin.design.matrix import INTERCEPT
from bayesbin.design.prior_choice import Statement, checked, default_priors, given_priors
from bayesbin.errors import BayesbinError, listing, warn
from bayesbin.inference import sampling
from bayesbin.inference.hierarchy import with_new_group
from bayesbin.inference.identification import unlimited_directions
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.problem import Problem
from bayesbin.inference.run import Settings, resolve_seed
from bayesbin.priors import Powered, Prior
from bayesbin.results.display import Sheet, Shown
from bayesbin.results.fit import Fit
from bayesbin.results.ml import MaximumLikelihood, Options, fit_maximum
from bayesbin.results.posterior import Posterior
from bayesbin.rows import Rows
from bayesbin.uncertainty import Draws

if TYPE_CHECKING:
    import pymc as pm

type Seed = int | np.random.Generator | None
type Priors = Mapping[str, Prior | Statement]


class Model(Basis, Shown):
    """A regression with its priors. It cannot be changed once built.

    `formula` is written as in R. `link` is "logit" (the default), "log", "identity", "probit" or
    "cloglog". `family` is "binomial", "poisson", "negative_binomial" or "gaussian". `exposure`
    names the variable that `effects()` contrasts. `priors` maps a coefficient, a term or
    "Intercept" to a prior. `trials` and `weights` name columns of trials and of frequencies.
    `event` is the outcome's value that counts, where that is not 1, True or "yes".
    `case_control=True` declares sampling by outcome, and risks then need the `prevalence`.

    >>> import bayesbin as bb
    >>> model = bb.Model("mi ~ aspirin", bb.load_data("aspirin"), link="log", trials="total")
    >>> round(model.priors["aspirin"].sigma, 3)
    5.0
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        link: str | None = None,
        family: str = "binomial",
        exposure: str | None = None,
        priors: Priors | None = None,
        trials: str | None = None,
        weights: str | None = None,
        event: Any = None,
        case_control: bool = False,
        prevalence: float | None = None,
    ) -> None:
        options = exposure, trials, weights, event, case_control, prevalence
        super().__init__(formula, data, link, family, *options)
        observed = self.likelihood.observed
        self._defaults = default_priors(self.design, self.family, observed, self.scaling.spread)
        self._given: dict[str, Prior] = {}
        self._stated: dict[str, str] = {}
        self._adopt({} if priors is None else priors)
        self._frozen = True

    def __setattr__(self, name: str, value: Any) -> None:
        if "_frozen" in self.__dict__:
            raise AttributeError("A Model cannot be changed. Build another, or use with_priors().")
        super().__setattr__(name, value)

    def _adopt(self, priors: Priors) -> None:
        given, stated = dict(self._given), dict(self._stated)
        for name, prior in given_priors(self.design, list(self._defaults), priors).items():
            stated.pop(name, None)
            if isinstance(prior, Statement):
                prior, stated[name] = prior.resolve(self, name)
            given[name] = checked(self.design, name, prior)
        self.__dict__.update(_given=given, _stated=stated)

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The prior of every parameter, defaults included."""
        return MappingProxyType(self._defaults | self._given)

    @property
    def default_priors(self) -> Mapping[str, Prior]:
        return MappingProxyType(self._defaults)

    @property
    def given_priors(self) -> Mapping[str, Prior]:
        """The priors that are not defaults, by parameter."""
        return MappingProxyType(self._given)

    @property
    def stated_priors(self) -> Mapping[str, str]:
        """For priors that were stated on an effect: what was said, and what that implies."""
        return MappingProxyType(self._stated)

    def with_priors(self, priors: Priors) -> "Model":
        """This model with some of its priors replaced."""
        changed = copy(self)
        changed._adopt(priors)
        return changed

    def tempered(self, prior: float, likelihood: float) -> "Model":
        """This model with its priors and its likelihood raised to powers, for power-scaling."""
        proper = {name: one for name, one in self.priors.items() if one.proper and prior != 1}
        changed = self.with_priors({name: Powered(one, prior) for name, one in proper.items()})
        data = self.likelihood
        events, people = likelihood * data.events, likelihood * data.people
        changed.__dict__["likelihood"] = replace(data, events=events, people=people)
        return changed

    def prior_summary(self) -> pd.DataFrame:
        """Each parameter's prior, where it came from, and what it applies to."""
        on = dict.fromkeys(self.design.names, "the slope")
        on[INTERCEPT] = "the linear predictor at the columns' means"
        rows = [
            (
                repr(prior),
                "given" if name in self._given else "default",
                on.get(name, "values above 0"),
            )
            for name, prior in self.priors.items()
        ]
        return pd.DataFrame(rows, pd.Index(self.priors, name="term"), ["prior", "source", "on"])

    def fit(
        self, *, draws: int = 1000, chains: int = 4, sampler: str = "auto", random_seed: Seed = None
    ) -> Posterior:
        """Sample the posterior. `sampler="nuts"` goes straight to NUTS, which compiles first."""
        settings = Settings(draws, chains, sampler, resolve_seed(random_seed))
        return _announced(self._sample(settings, None, prior_only=False))

    def sample_prior(
        self, *, draws: int = 1000, chains: int = 4, random_seed: Seed = None
    ) -> Posterior:
        """A fit that saw no outcome, whose `effects()` show what the priors imply."""
        settings = Settings(draws, chains, "auto", resolve_seed(random_seed))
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
            data = self.design, self.rows, self.sample, self.outcome_name
            return build_model(problem, self.scaling, priors, *data)

    def from_draws(self, draws: Any, *, random_seed: Seed = None) -> Posterior:
        """A fit from your own draws of `coef`, such as those of an extended `to_pymc()` model.

        `draws` is what `pm.sample` returned, or an array by chain, draw and coefficient.
        """
        from bayesbin.results.supplied import supplied_posterior

        return _announced(supplied_posterior(self, draws, resolve_seed(random_seed)))

    def refit(self, fit: Fit, rows: Rows) -> Fit:
        """The same kind of fit, on the same seed, with these rows' risks kept valid too."""
        if fit.extra_rows is not None:
            rows = Rows.stack([fit.extra_rows, rows])
        refitted: Fit
        if isinstance(fit, MaximumLikelihood):
            refitted = fit_maximum(self, fit.options, rows)
        elif isinstance(fit, Posterior) and fit.sampler != "supplied":
            refitted = self._sample(fit.run.settings, rows, fit.prior_only)
        else:
            raise BayesbinError(
                "Your draws give some of the rows needed here a risk outside 0 to 1. Build the "
                "model with exposure= before calling to_pymc(), or use curve()."
            )
        for caution in refitted.cautions:
            warn(caution)
        return refitted

    def problem(self, extra_rows: Rows | None = None) -> Problem:
        """The posterior on bare arrays, for the algorithms."""
        layout = self.design.layout
        prior = JointPrior.of(list(self.priors.values()), self.scaling.spread, layout)
        region = self.region(extra_rows)
        return Problem(self.likelihood, prior, region, self.design.has_intercept, layout)

    def _sample(self, settings: Settings, extra_rows: Rows | None, prior_only: bool) -> Posterior:
        advice, total, layout = "Ask for fewer draws.", settings.total, self.design.layout
        limits.enforce(
            total * layout.size, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x parameters", advice
        )
        limits.enforce(
            total * len(self.likelihood.rows), limits.DRAWS_TIMES_ROWS, "Draws x rows", advice
        )
        with numerical_work():
            problem = self.problem(extra_rows)
            if prior_only:
                problem = replace(problem, likelihood=self.likelihood.without_outcomes())
            draw = sampling.sample_prior if prior_only else sampling.sample_posterior
            values, run = draw(self._proper(problem), self.scaling, settings)
            values = values.reshape(total, -1)
            if layout.shapes:
                rng = np.random.default_rng([settings.seed, 2])
                theta = with_new_group(layout, problem.region, self.scaling.theta(values), rng)
                values = np.hstack([values, theta[:, layout.size :]])
        values.flags.writeable = False
        return Posterior(self, Draws(values, settings.chains), extra_rows, run, prior_only)

    def _proper(self, problem: Problem) -> Problem:
        flat = problem.prior.flat[: problem.layout.coefficients]
        if (
            flat.any()
            and (free := unlimited_directions(problem.likelihood, problem.region, flat)).size
        ):
            names = np.compress(np.abs(free).max(axis=1) > 1e-6, self.design.names)
            cause = "separation or an empty cell" if problem.likelihood.people.any() else "no data"
            raise BayesbinError(
                f"With a flat prior on {listing(names)} the distribution is improper, since "
                f"nothing limits it ({cause}). Use a proper prior, such as the default."
            )
        return problem

    def sheet(self) -> Sheet:
        notes = list(self._stated.values())
        if self.family.link.bounded:
            notes.append("The priors are cut off, jointly, where a risk would leave 0 to 1.")
        return Sheet(f"Model: {self.title}", self.facts, self.prior_summary().reset_index(), notes)


def _announced[F: Fit](fit: F) -> F:
    for note in fit.notes:
        warn(note)
    return fit
