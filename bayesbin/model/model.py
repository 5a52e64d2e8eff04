"""The model: a basis of data and likelihood, with priors, and the ways to fit it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, listing, warn
from bayesbin.families import make_family
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.hierarchy import with_new_group
from bayesbin.inference.samplers import selection as sampling
from bayesbin.inference.samplers.run import Settings, resolve_seed
from bayesbin.inference.separation import separation_directions
from bayesbin.model.data import ModelData
from bayesbin.model.priors.choice import Statement, checked, keyed_priors, parameters_of
from bayesbin.model.priors.combinations import Combinations, PriorSpec
from bayesbin.model.priors.default import DefaultPrior
from bayesbin.model.priors.table import JOINT, Entry, prior_table
from bayesbin.model.solutions.effect_prior import spec_for_effects
from bayesbin.model.solutions.likelihood_maximum import MaximumLikelihood, MleOptions, fit_maximum
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.model.solutions.solution import Fit
from bayesbin.priors.distributions import Prior
from bayesbin.priors.joint import JointPrior
from bayesbin.results.display import Printable, Summary

if TYPE_CHECKING:
    import pymc as pm

type Seed = int | np.random.Generator | None
type Priors = Mapping[str, Prior | Statement]


class Model(ModelData, Printable):
    """A regression with its priors. It cannot be changed once built.

    `formula` is written as in R. `link` is "logit" (the default), "log", "identity", "probit" or
    "cloglog". `family` is "binomial", "poisson", "negative_binomial" or "gaussian". `exposure`
    names the variable that `effects()` contrasts. `priors` maps a coefficient, a term or
    "Intercept" to a prior. `trials` and `weights` name columns of trials and of frequencies.
    `event` is the outcome's value that counts, where that is not 1, True or "yes".
    `case_control=True` declares sampling by outcome, and risks then need the `prevalence`.

    >>> import bayesbin as bb
    >>> model = bb.Model("mi ~ aspirin", bb.load_data("aspirin"), link="log", trials="total")
    >>> model.priors["aspirin"]
    Normal(mu=0, sigma=2.5)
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
        self.prior_spec = PriorSpec()
        if priors is not None:
            self.prior_spec = self.with_priors(priors).prior_spec
        self._frozen = True

    def __setattr__(self, name: str, value: Any) -> None:
        if "_frozen" in self.__dict__:
            raise AttributeError("A Model cannot be changed. Build another, or use with_priors().")
        super().__setattr__(name, value)

    @cached_property
    def default_prior(self) -> DefaultPrior:
        with numerical_work():
            return DefaultPrior.of(self)

    @cached_property
    def combinations(self) -> Combinations:
        return Combinations(self, self.default_prior, self.prior_spec)

    @cached_property
    def prior_entries(self) -> dict[str, Entry]:
        with numerical_work():
            return prior_table(self.combinations)

    @property
    def _prior_names(self) -> list[str]:
        return [*self.design.names, *self.default_prior.scales]

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The prior of every parameter, defaults included. A joint one's marginal is given."""
        return MappingProxyType({n: self.prior_entries[n].prior for n in self._prior_names})

    @property
    def given_priors(self) -> Mapping[str, Prior]:
        """The priors that are not defaults, by the parameter whose default they replace."""
        return MappingProxyType(self.prior_spec.given)

    @property
    def stated_priors(self) -> Mapping[str, str]:
        """For priors that were stated on an effect: what was said, and what that implies."""
        return MappingProxyType(self.prior_spec.stated)

    def with_spec(self, spec: PriorSpec, **others: Any) -> "Model":
        """This model under other priors. The data and all that was derived from them are shared."""
        default = others.get("default_prior") or self.default_prior
        changed = copy(self)
        for derived in ("combinations", "prior_entries"):
            vars(changed).pop(derived, None)
        vars(changed).update(others, prior_spec=spec, default_prior=default, _frozen=True)
        return changed

    def with_priors(self, priors: Priors) -> "Model":
        """This model with some of its priors replaced."""
        spec, design = self.prior_spec, self.design
        given, averaged, stated = dict(spec.given), dict(spec.averaged), dict(spec.stated)
        for key, entry in keyed_priors(design, self._prior_names, priors).items():
            found: dict[str, Any] = dict.fromkeys(parameters_of(design, key), (None, entry, None))
            if isinstance(entry, Statement):
                found = {placed.effect.coefficient: placed for placed in entry.resolve(self, key)}
            for name, (effect, prior, sentence) in found.items():
                given[name] = checked(design, name, prior)
                averaged[name], stated[name] = effect, sentence
        averaged = {name: effect for name, effect in averaged.items() if effect}
        stated = {name: sentence for name, sentence in stated.items() if sentence}
        return self.with_spec(replace(spec, given=given, averaged=averaged, stated=stated))

    def with_link(self, link: str) -> "Model":
        """The same formula and people under another link, with its default priors."""
        changed = Model.under(make_family(self.family_name, link), self)
        vars(changed)["prior_spec"] = PriorSpec()
        return changed

    def tempered(self, prior: float, likelihood: float) -> "Model":
        """This model with its priors and its likelihood raised to powers, for power-scaling."""
        data, spec = self.likelihood, replace(self.prior_spec, power=prior * self.prior_spec.power)
        data = replace(data, events=likelihood * data.events, people=likelihood * data.people)
        return self.with_spec(spec, likelihood=data)

    def for_effects(
        self, exposure: str, estimand: Estimand | None, extra_rows: DesignMatrix | None, near: Array
    ) -> "Model":
        """The model whose prior an effect rests on, which is this one unless risks are cut off.

        Without a `estimand`, the effect is the exposure's coefficients. `near` is a posterior mean.
        """
        spec = spec_for_effects(self, exposure, estimand, extra_rows, near)
        return self if spec is self.prior_spec else self.with_spec(spec)

    def prior_summary(self) -> pd.DataFrame:
        """Each parameter's prior, where it came from, and what it applies to.

        A slope whose prior is joint with others' shows its marginal.
        """
        entries = self.prior_entries
        rows = [(repr(entry.prior), entry.source, entry.on) for entry in entries.values()]
        return pd.DataFrame(rows, pd.Index(entries, name="term"), ["prior", "source", "on"])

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
        return _announced(fit_maximum(self, MleOptions(bool(firth), covariance, cluster), None))

    def to_pymc(self) -> "pm.Model":
        """The same posterior as a PyMC model, to sample or to extend. Coefficients are `coef`."""
        from bayesbin.inference.pymc import build_model

        with numerical_work():
            posterior, priors = self._proper(self.log_posterior()), self.combinations
            named = dict(zip(self.design.names, priors.priors, strict=True)) | priors.scales
            data = self.design, self.rows, self.frame, self.outcome_name
            return build_model(posterior, self.scaling, named, priors.own_places, *data)

    def from_draws(self, draws: Any, *, random_seed: Seed = None) -> Posterior:
        """A fit from your own draws of `coef`, such as those of an extended `to_pymc()` model.

        `draws` is what `pm.sample` returned, or an array by chain, draw and coefficient.
        """
        from bayesbin.model.solutions.supplied import supplied_posterior

        return _announced(supplied_posterior(self, draws, resolve_seed(random_seed)))

    def refit(self, fit: Fit, rows: DesignMatrix | None = None) -> Fit:
        """This model fitted as `fit` was, on its seed, with these rows' risks kept valid too."""
        if fit.extra_rows is not None:
            rows = fit.extra_rows if rows is None else DesignMatrix.stack([fit.extra_rows, rows])
        if not self.family.link.bounded:
            rows = None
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

    def log_posterior(self, extra_rows: DesignMatrix | None = None) -> LogPosterior:
        """The posterior on bare arrays, for the algorithms."""
        with numerical_work():
            prior, region = self.combinations.joint, self.region(extra_rows)
        design = self.design
        return LogPosterior(self.likelihood, prior, region, design.has_intercept, design.layout)

    def log_likelihood(self, extra_rows: DesignMatrix | None = None) -> LogPosterior:
        """The same without the priors, which maximum likelihood need not wait for."""
        design = self.design
        flat = JointPrior.flat_on(design.layout.size)
        return LogPosterior(
            self.likelihood, flat, self.region(extra_rows), design.has_intercept, design.layout
        )

    def _sample(
        self, settings: Settings, extra_rows: DesignMatrix | None, prior_only: bool
    ) -> Posterior:
        advice, total, layout = "Ask for fewer draws.", settings.total, self.design.layout
        limits.enforce(
            total * layout.size, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x parameters", advice
        )
        limits.enforce(
            total * len(self.likelihood.rows), limits.DRAWS_TIMES_ROWS, "Draws x rows", advice
        )
        with numerical_work():
            posterior = self.log_posterior(extra_rows)
            if prior_only:
                posterior = replace(posterior, likelihood=self.likelihood.without_outcomes())
            draw = sampling.sample_prior if prior_only else sampling.sample_posterior
            values, run = draw(self._proper(posterior), self.scaling, settings)
            values = values.reshape(total, -1)
            if layout.shapes:
                rng = np.random.default_rng([settings.seed, 2])
                theta = with_new_group(layout, posterior.region, self.scaling.theta(values), rng)
                values = np.hstack([values, theta[:, layout.size :]])
        values.flags.writeable = False
        return Posterior(self, Draws(values, settings.chains), extra_rows, run, prior_only)

    def _proper(self, posterior: LogPosterior) -> LogPosterior:
        size, prior = posterior.layout.coefficients, posterior.prior
        flat = prior.directions[:size, :size][prior.flat[:size]].T if prior.flat.any() else None
        if (
            flat is not None
            and (free := separation_directions(posterior.likelihood, posterior.region, flat)).size
        ):
            names = np.compress(np.abs(free).max(axis=1) > 1e-6, self.design.names)
            cause = (
                "separation or an empty cell" if posterior.likelihood.people.any() else "no data"
            )
            raise BayesbinError(
                f"With a flat prior on {listing(names)} the distribution is improper, since "
                f"nothing limits it ({cause}). Use a proper prior, such as the default."
            )
        return posterior

    def sheet(self) -> Summary:
        notes = list(self.stated_priors.values())
        if any(entry.on.startswith(JOINT) for entry in self.prior_entries.values()):
            notes.append(
                "Joint priors are shown by their marginals. The default ones are independent on "
                "the standardised design, so how the formula is written changes nothing."
            )
        if self.family.link.bounded:
            notes.append("The priors are cut off, jointly, where a risk would leave 0 to 1.")
        return Summary(
            f"Model: {self.title}", self.facts, self.prior_summary().reset_index(), notes
        )


def _announced[F: Fit](fit: F) -> F:
    for note in fit.alerts:
        warn(note)
    return fit
