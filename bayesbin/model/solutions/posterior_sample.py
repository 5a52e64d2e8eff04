"""A fit whose uncertainty is draws, from the posterior or from the prior alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.case_control import CaseControl
from bayesbin.effects.estimand import Estimand
from bayesbin.effects.uncertainty import Draws, Uncertain
from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.inference.pressure import Pressure, is_held_back, overshoot
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.inference.samplers.run import Run
from bayesbin.model.estimation.refitting import fit_for_effects
from bayesbin.model.solutions.solution import Fit

if TYPE_CHECKING:
    import xarray as xr

    from bayesbin.model import Model

_ENOUGH_TO_COMPARE = 2000  # draws, for the check of the link
_SAMPLERS = {
    "independence": "independence Metropolis-Hastings",
    "hamiltonian": "Hamiltonian Monte Carlo",
    "nuts": "NUTS",
}


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit):
    """Draws of the coefficients, with the record of the run that made them.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic", bb.load_data("wells")).fit(random_seed=1)
    >>> fit.sampler, round(float(fit.summary().estimate["arsenic"]), 1)
    ('independence', 0.4)
    """

    coefficients: Draws
    run: Run
    prior_only: bool = False
    _noun = "posterior"

    @property
    def sampler(self) -> str:
        """Which made the draws: "independence", "hamiltonian", "nuts", or "direct" for a prior."""
        return self.run.diagnostics.sampler

    @property
    def diagnostics(self) -> Diagnostics:
        """The run's `ess`, `ess_tail`, `r_hat`, `pareto_k` and `divergences`."""
        return self.run.diagnostics

    @property
    def random_seed(self) -> int:
        """The seed that repeats this fit, also when none was given."""
        return self.run.settings.seed

    @property
    def figures(self) -> str:
        return f"{'prior' if self.prior_only else 'posterior'} median, MAD_SD and 95% interval"

    @property
    def without_data(self) -> str:
        return "The prior decides how far the estimate and its interval reach: try other priors."

    @property
    def for_a_few(self) -> str:
        return "The prior has a large say in their risks, though little in the average."

    @property
    def _separation(self) -> Array:
        return (
            np.empty((len(self.model.design.names), 0)) if self.prior_only else super()._separation
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        if self.run.passed:
            return ()
        return (
            f"Sampling failed its diagnostics: {' and '.join(self.diagnostics.problems)}. Do not "
            "report these figures. Raise draws=; if that does not help, use tighter or "
            "lighter-tailed priors, drop near-duplicate covariates, or try the logit link.",
        )

    @cached_property
    def pressure(self) -> Pressure:
        model = self.model
        if self.prior_only or self.sampler == "supplied" or not model.family.link.bounded:
            return Pressure.NONE
        with numerical_work():
            centre = model.scaling.theta(self.coefficients.points.mean(axis=0))
            posterior = at_likely_scales(model.log_posterior(self.extra_rows))
            posterior, centre = posterior.without_groups(centre), centre[: len(model.design.names)]
            return (
                Pressure.HARD if is_held_back(posterior, centre) else overshoot(posterior, centre)
            )

    @cached_property
    def with_default_priors(self) -> "Posterior":
        model, settings = self.model, self.run.settings
        has_own = not model.given_priors.keys().isdisjoint(model.design.names)
        if not has_own and settings.total >= _ENOUGH_TO_COMPARE:
            return self
        draws = max(settings.draws, ceil(_ENOUGH_TO_COMPARE / settings.chains))
        return self.refitted(model.with_spec(model.prior_spec.without_given()), draws)

    def refitted(self, model: "Model", draws: int | None = None) -> "Posterior":
        """Another model, sampled as this fit was and with the same risks kept valid."""
        settings = replace(self.run.settings, draws=draws or self.run.settings.draws)
        return cast(
            "Posterior", model.refit(replace(self, run=replace(self.run, settings=settings)))
        )

    @cached_property
    def _elpd(self) -> float:
        from bayesbin.checks.leave_one_out import leave_one_out

        return leave_one_out(self, smoothed=0).elpd

    def predicts_worse(self, refit: Fit, logit: Fit) -> bool:
        assert isinstance(refit, Posterior) and isinstance(logit, Posterior)
        return min(self._elpd, refit._elpd) < logit._elpd

    def model_for(
        self, exposure: str, estimand: Estimand | None, rows: DesignMatrix | None
    ) -> "Model":
        if self.sampler == "supplied":
            return self.model
        kept_valid = [some for some in (self.extra_rows, rows) if some is not None]
        rows = DesignMatrix.stack(kept_valid) if kept_valid else None
        return self.model.for_effects(
            exposure, estimand, rows, self.coefficients.points.mean(axis=0)
        )

    @cached_property
    def _for_the_exposure(self) -> tuple[Fit, list[str]]:
        model = self.model
        if model.exposure is None or model.prior_spec.learnt_for is not None or self.prior_only:
            return self, []
        with numerical_work():
            source, _ = fit_for_effects(
                self, model.exposure, None, at_each_level=False, as_asked=False
            )
        own = np.compress(np.any(model.columns_of(model.exposure), axis=0), model.design.names)
        return source, [] if source is self else own.tolist()

    @property
    def _sampling_by_outcome(self) -> CaseControl | None:
        return None if self.prior_only else self.model.sampling_by_outcome

    @cached_property
    def in_population(self) -> Draws:
        if (sampling := self._sampling_by_outcome) is None:
            return self.coefficients
        with numerical_work():
            return self.coefficients.map(lambda c: sampling.coefficients(c, self.random_seed))

    def answer(self, estimand: Estimand, work: int = 0) -> Uncertain:
        if (sampling := self._sampling_by_outcome) and estimand.resamples_people:
            return estimand.drawn_by_outcome(self.coefficients, sampling, self.random_seed)
        return estimand.drawn(self.in_population, self.random_seed, work)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The coefficients' median, MAD_SD and equal-tailed interval, with `ess` and `r_hat`."""
        table, judged = super().summary(ci_prob), self.diagnostics
        return table.assign(ess=judged.ess[: len(table)], r_hat=judged.r_hat[: len(table)])

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The fit for ArviZ. The pointwise log-likelihood is computed only when it is read."""
        from bayesbin.model.solutions.idata import build_idata

        return build_idata(self.model, self.coefficients, self.run, self.prior_only)

    @property
    def given_priors(self) -> list[str]:
        return list(self.model.given_priors)

    @property
    def _priors_stated(self) -> list[str]:
        return list(self.model.stated_priors.values())

    def _heading(self) -> tuple[str, dict[str, str]]:
        settings = self.run.settings
        sampler = (
            f"{_SAMPLERS.get(self.sampler, self.sampler)}, {settings.chains} chains of "
            f"{settings.draws:,} draws, seed {settings.seed}"
        )
        facts = {"Sampler": sampler}
        if self.run.handover:
            facts["Why NUTS"] = f"with the quicker samplers, {self.run.handover}"
        title = "Prior alone, no outcome seen" if self.prior_only else "Posterior"
        return f"{title}: {self.model.title}", facts
