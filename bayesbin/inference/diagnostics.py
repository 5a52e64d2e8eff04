"""The gate that a run must pass."""

from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, slices
from bayesbin._numerics.convergence import by_moments, by_ranks

MOST_PARETO_K = 0.7
MOST_R_HAT = 1.01
LEAST_ESS_SHARE = 0.25
_MOST_RANKED = 200


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How a sampler's run went, as a posterior's `fit.diagnostics` holds it.

    The arrays have one entry for each coefficient.

    Attributes
    ----------
    sampler : str
        The sampler that made the draws.
    draws : int
        The number of draws, in all chains.
    ess : numpy.ndarray
        The bulk effective sample size: how many independent draws they are worth.
    ess_tail : numpy.ndarray
        The same for the 5% and 95% quantiles.
    r_hat : numpy.ndarray
        Rank-normalised split R-hat. It is below 1.01 if the chains agree.
    pareto_k : float or None
        The tail index of the independence sampler's weights, which should be below 0.7.
    divergences : int
        The number of NUTS transitions that diverged, which should be 0.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.diagnostics.problems
    []
    """

    sampler: str
    draws: int
    ess: Array
    ess_tail: Array
    r_hat: Array
    pareto_k: float | None = None
    divergences: int = 0

    @classmethod
    def of(
        cls, sampler: str, coef: Array, *, pareto_k: float | None = None, divergences: int = 0
    ) -> "Diagnostics":
        """Judge the draws `coef`, which have the axes chain, draw and coefficient.

        :meta private:
        """
        if len(coef) == 1:
            coef = coef[0, : coef.shape[1] // 2 * 2].reshape(2, -1, coef.shape[2])
        draws, found = coef[..., 0].size, []
        if coef.shape[1] < 4:
            unknown = np.full(coef.shape[2], np.nan)
            return cls(sampler, draws, unknown, unknown, unknown, pareto_k, divergences)
        # Ranks would take longer than the sampling, so the later groups' effects go without.
        parts = np.split(np.moveaxis(coef, -1, 0), [_MOST_RANKED])
        for judge, part in zip((by_ranks, by_moments), parts, strict=True):
            for some in slices(len(part), max(BLOCK_CELLS // draws, 4)):
                found.append(judge(np.ascontiguousarray(part[some], dtype=float)))
        ess, ess_tail, r_hats = np.hstack(found)
        return cls(sampler, draws, ess, ess_tail, r_hats, pareto_k, divergences)

    @property
    def least_ess(self) -> float:
        """The smallest effective sample size, bulk or tail, of any coefficient."""
        return float(np.minimum(self.ess, self.ess_tail).min())

    @property
    def problems(self) -> list[str]:
        """What is wrong with the run. Empty if it passes."""
        found = []
        if self.pareto_k is not None and not self.pareto_k < MOST_PARETO_K:
            found.append(f"the weights' Pareto k is {self.pareto_k:.2f}, above {MOST_PARETO_K}")
        if not self.r_hat.max() < MOST_R_HAT:
            found.append(f"R-hat reaches {self.r_hat.max():.3f}, above {MOST_R_HAT}")
        # More draws must be a cure, so a long run is not asked for ever more effective ones.
        enough = LEAST_ESS_SHARE * self.draws if self.sampler == "independence" else 400
        if not self.least_ess >= enough:
            found.append(f"only {self.least_ess:.0f} of {self.draws} draws are effective")
        if self.divergences:
            found.append(f"{self.divergences} transitions diverged")
        return found


def pareto_k(log_weights: Array) -> float:
    """The tail index of importance weights. Above 0.7 their averages cannot be trusted."""
    from arviz_stats.base import array_stats

    finite = log_weights[np.isfinite(log_weights)]
    if len(finite) < 50:
        return np.inf
    if np.ptp(np.sort(finite)[-20:]) < 1e-9:
        return -np.inf  # equal weights have no tail to fit
    weights = np.exp(finite - finite.max())
    return float(array_stats.pareto_khat(weights, chain_axis=None, tail="right", r_eff=1))
