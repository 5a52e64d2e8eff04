"""A fit whose uncertainty is draws, from the posterior or from the prior alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbin.arrays import Array
from bayesbin.blocks import numerical_work
from bayesbin.effects.question import Question
from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.inference.run import Run
from bayesbin.results.fit import Fit
from bayesbin.uncertainty import Draws, Uncertain

if TYPE_CHECKING:
    import xarray as xr

_PRESSED = 2  # standard deviations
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
    def _unlimited(self) -> Array:
        return (
            np.empty((len(self.model.design.names), 0)) if self.prior_only else super()._unlimited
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
    def misfit(self) -> tuple[str, ...]:
        model = self.model
        # With a coefficient for each kind of person, every link is the same model.
        is_saturated = len(model.likelihood.rows) <= len(model.design.names)
        if self.prior_only or is_saturated or model.design.groups or not model.family.link.bounded:
            return ()
        with numerical_work():
            centre = model.scaling.theta(self.coefficients.points.mean(axis=0))
            if not model.problem(self.extra_rows).pressure(centre) > _PRESSED:
                return ()
        return (
            f"The posterior presses on the boundary: under the {model.link} link the data would "
            "take some risks past 0 or 1, and holding those back can pull the effects. Compare "
            "them with the logit link's.",
        )

    def answer(self, question: Question, work: int = 0) -> Uncertain:
        return question.drawn(self.coefficients, self.random_seed, work)

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The coefficients' median, MAD_SD and equal-tailed interval, with `ess` and `r_hat`."""
        table, judged = super().summary(ci_prob), self.diagnostics
        return table.assign(ess=judged.ess[: len(table)], r_hat=judged.r_hat[: len(table)])

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The fit for ArviZ. The pointwise log-likelihood is computed only when it is read."""
        from bayesbin.results.idata import build_idata

        return build_idata(self.model, self.coefficients, self.run, self.prior_only)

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
