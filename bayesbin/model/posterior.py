"""A fit whose uncertainty is draws."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.model.fit import Fit
from bayesbin.model.solutions.posterior_sample import PosteriorSample

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit):
    """A fit that holds draws from the posterior, and the record of the run that made them.

    Attributes
    ----------
    model : Model
        The model that was fitted.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> fit = bb.logistic("outcome ~ rx", trial).fit(random_seed=1)
    >>> fit.sampler, bool(fit.diagnostics.r_hat.max() < 1.01)
    ('independence', True)
    """

    solution: PosteriorSample

    @property
    def sampler(self) -> str:
        """Which made the draws: "independence", "hamiltonian", "nuts", or "direct" if exact."""
        return self.solution.sampler

    @property
    def diagnostics(self) -> Diagnostics:
        """The run's `ess`, `ess_tail`, `r_hat`, `pareto_k` and `divergences`."""
        return self.solution.run.diagnostics

    @property
    def random_seed(self) -> int:
        """The seed that repeats this fit, also when none was given."""
        return self.solution.random_seed

    @property
    def prior_only(self) -> bool:
        """Whether the draws are from the priors alone, as `Model.sample_prior` gives."""
        return self.solution.prior_only

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The fit for ArviZ. Its prior, predictive and pointwise groups are computed when read."""
        from bayesbin.model.solutions.idata import full_idata

        return full_idata(self.solution)
