"""Draws from the posterior, or from the prior alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.group_population import GroupPopulation
from bayesbin.effects.uncertainty import Draws, Uncertain
from bayesbin.errors import BayesbinError
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.hierarchy import with_new_group
from bayesbin.inference.pressure import Pressure, is_held_back, overshoot
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.inference.samplers.selection import sample_posterior, sample_prior
from bayesbin.inference.sandwich import InfluenceFunctions
from bayesbin.inference.scaling import Scaling
from bayesbin.model.people import People
from bayesbin.model.solutions.cross_validation import pointwise_loo
from bayesbin.model.solutions.effect_prior import priors_for_effects
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.spec import ModelSpec

_ENOUGH_TO_COMPARE = 2000  # draws, for the check of the link
_DF_FOR_EACH_SLOPE = 10
_FEW_GROUPS = 0.025
_SAMPLERS = {
    "independence": "independence Metropolis-Hastings",
    "hamiltonian": "Hamiltonian Monte Carlo",
    "nuts": "NUTS",
    "direct": "independent draws",
}


def completed_draws(posterior: LogPosterior, scaling: Scaling, values: Array, seed: int) -> Draws:
    """Parameters by chain and draw, with the effects of a new group after them."""
    chains, layout = len(values), posterior.layout
    values = values.reshape(-1, layout.size)
    if layout.shapes:
        rng = np.random.default_rng([seed, 2])
        theta = with_new_group(layout, posterior.region, scaling.theta(values), rng)
        values = np.hstack([values, theta[:, layout.size :]])
    values.flags.writeable = False
    return Draws(values, chains)


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSample(Solution):
    coefficients: Draws
    run: Run
    prior_only: bool = False
    _noun, uses_priors = "posterior", True

    @classmethod
    @numerical_work()
    def of(
        cls, spec: ModelSpec, settings: Settings, extra_rows: DesignMatrix | None, prior_only: bool
    ) -> Self:
        spec.require_likelihood()
        advice, total, layout = "Ask for fewer draws.", settings.total, spec.design.layout
        stored, work = total * layout.size, total * len(spec.data.likelihood.rows)
        limits.enforce(stored, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x parameters", advice)
        limits.enforce(work, limits.DRAWS_TIMES_ROWS, "Draws x rows", advice)
        posterior, scaling = spec.log_posterior(extra_rows), spec.scaling
        if prior_only:
            posterior = replace(posterior, likelihood=posterior.likelihood.without_outcomes())
        posterior.require_proper(spec.design.names)
        values, run = (sample_prior if prior_only else sample_posterior)(
            posterior, scaling, settings
        )
        draws = completed_draws(posterior, scaling, values, settings.seed)
        return cls(spec, draws, extra_rows, run, prior_only)

    def _solve(self, spec: ModelSpec, extra_rows: DesignMatrix | None) -> Self:
        if self.sampler == "supplied":
            raise BayesbinError(
                "Your draws give some of the rows needed here a risk outside 0 to 1. Build the "
                "model with exposure= before calling to_pymc(), or use curve()."
            )
        return self.of(spec, self.run.settings, extra_rows, self.prior_only)

    def asking_for(self, draws: int) -> Self:
        """The same, but for the number of draws that a `refit` will make."""
        return replace(
            self, run=replace(self.run, settings=replace(self.run.settings, draws=draws))
        )

    @property
    def sampler(self) -> str:
        return self.run.diagnostics.sampler

    @property
    def random_seed(self) -> int:
        return self.run.settings.seed

    @property
    def figures(self) -> str:
        kind = "posterior" if self.spec.sampling.survey is None else "approximate posterior"
        return f"{'prior' if self.prior_only else kind} median, MAD_SD and 95% interval"

    @property
    def without_data(self) -> str:
        return "The prior decides how far the estimate and its interval reach: try other priors."

    @property
    def for_a_few(self) -> str:
        return "The prior has a large say in their risks, though little in the average."

    @property
    def _separation(self) -> Array:
        return (
            np.empty((len(self.spec.design.names), 0)) if self.prior_only else super()._separation
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        of_design = () if self.prior_only else self.spec.sampling.cautions
        if self.run.passed:
            return of_design
        advice = (
            "Raise draws=; if that does not help, use tighter or lighter-tailed priors, drop "
            "near-duplicate covariates, or try the logit link."
        )
        if self.sampler == "supplied":
            advice = "Sample for longer, or with a higher target_accept."
        return (
            *of_design,
            f"Sampling failed its diagnostics: {' and '.join(self.run.diagnostics.problems)}. "
            f"Do not report these figures. {advice}",
        )

    @cached_property
    def pressure(self) -> Pressure:
        spec = self.spec
        if self.prior_only or self.sampler == "supplied" or not spec.family.link.bounded:
            return Pressure.NONE
        with numerical_work():
            if spec.design.groups and self._share_of_groups_cut_off > _FEW_GROUPS:
                return Pressure.HARD
            centre = spec.scaling.theta(self.coefficients.points.mean(axis=0))
            posterior = at_likely_scales(spec.log_posterior(self.extra_rows))
            posterior, centre = posterior.without_groups(centre), centre[: len(spec.design.names)]
            if is_held_back(posterior, centre):
                return Pressure.HARD
            if spec.sampling.survey is not None:  # the rows of whose own likelihood are tempered
                posterior = replace(posterior, likelihood=spec.data.likelihood)
            return overshoot(posterior, centre)

    @property
    def _share_of_groups_cut_off(self) -> float:
        """Of the groups' normal distribution, which the observed groups' own risks do not show."""
        data, layout = self.spec.data, self.spec.design.layout
        everyone = GroupPopulation(layout, (True,) * len(layout.terms), None)
        centre = np.median(self.coefficients.points, axis=0, keepdims=True)
        shares = everyone.invalid_shares(data.family.link, data.distinct_rows, centre)
        return float(np.average(shares[0], weights=data.distinct_people))

    @property
    def with_default_priors(self) -> "PosteriorSample":
        spec, settings = self.spec, self.run.settings
        has_own = spec.priors.arms or not spec.combinations.given.keys().isdisjoint(
            spec.design.names
        )
        # Caching this fit in itself would keep its rows in memory after the user dropped it.
        return self if not has_own and settings.total >= _ENOUGH_TO_COMPARE else self._default_refit

    @cached_property
    def _default_refit(self) -> "PosteriorSample":
        spec, settings = self.spec, self.run.settings
        draws = max(settings.draws, ceil(_ENOUGH_TO_COMPARE / settings.chains))
        return self.asking_for(draws).refit(spec.replace(priors=spec.priors.without_given()))

    @cached_property
    def _elpd(self) -> float:
        if self.spec.sampling.survey is not None:  # nobody can be left out of a survey alone
            centre = self.spec.scaling.theta(self.coefficients.points.mean(axis=0))
            with numerical_work():
                return self.spec.data.likelihood.at(centre)
        people, ess = People.of(self.spec), self.run.diagnostics.ess
        found = pointwise_loo(self.spec, people, self.coefficients.points, ess, smoothed=0)
        return float(people.count @ found.elpd)

    def spec_for(
        self, exposure: str, estimand: Estimand | None, rows: DesignMatrix | None
    ) -> ModelSpec:
        # Shrinking many slopes leans on their covariances, which few PSUs estimate too poorly.
        is_rough = self.spec.sampling.df < _DF_FOR_EACH_SLOPE * len(self.spec.design.names)
        if self.sampler == "supplied" or is_rough:
            return self.spec
        near = self.coefficients.points.mean(axis=0)
        priors = priors_for_effects(self.spec, exposure, estimand, self.kept_valid(rows), near)
        return self.spec if priors is self.spec.priors else self.spec.replace(priors=priors)

    def predicts_worse(self, refit: Solution, logit: Solution) -> bool:
        assert isinstance(refit, PosteriorSample) and isinstance(logit, PosteriorSample)
        return min(self._elpd, refit._elpd) < logit._elpd

    @cached_property
    def in_population(self) -> Draws:
        if self.prior_only or (sampling := self.case_control) is None:
            return self.coefficients
        with numerical_work():
            return self.coefficients.map(lambda c: sampling.coefficients(c, self.random_seed))

    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain:
        if not self.prior_only and (sampling := self.case_control) and estimand.resamples_people:
            return estimand.drawn_by_outcome(self.coefficients, sampling, self.random_seed)
        if (survey := self.spec.sampling.survey) is not None:
            people = self.spec.frame.people
            units = InfluenceFunctions(np.arange(len(people)), people, None, 1, survey=survey)
            return estimand.drawn_in_survey(self.coefficients, units, self.random_seed, work)
        return estimand.drawn(self.in_population, self.random_seed, work)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        table, judged = super().summary(ci_prob), self.run.diagnostics
        return table.assign(ess=judged.ess[: len(table)], r_hat=judged.r_hat[: len(table)])

    @property
    def heading(self) -> tuple[str, dict[str, str]]:
        settings = self.run.settings
        sampler = (
            f"{_SAMPLERS.get(self.sampler, self.sampler)}, {settings.chains} chains of "
            f"{settings.draws:,} draws, seed {settings.seed}"
        )
        facts = {"Sampler": sampler}
        if self.spec.sampling.survey is not None and not self.prior_only:
            facts["Posterior"] = (
                "an approximation: the weighted likelihood, with the design's spread"
            )
        if self.run.handover:
            facts["Why NUTS"] = f"with the quicker samplers, {self.run.handover}"
        if self.run.restarts:
            facts["Restarts"] = self.run.restarts
        title = "Prior alone, no outcome seen" if self.prior_only else "Posterior"
        return f"{title}: {self.spec.title}", facts
