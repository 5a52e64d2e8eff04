"""The gate that a run must pass. ArviZ does the arithmetic."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array

MOST_PARETO_K = 0.7
MOST_R_HAT = 1.01
LEAST_ESS_SHARE = 0.25
_SLOWEST = 6  # of the groups' effects, to judge in full
_STRETCHES = 16  # of each chain


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How a sampler's run went, as a posterior's `fit.diagnostics` holds it.

    The arrays have one entry for each row of the fit's `summary()`, then for the random effects
    that mixed worst.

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
        cls,
        sampler: str,
        coef: Array,
        *,
        pareto_k: float | None = None,
        divergences: int = 0,
        reported: int | None = None,
    ) -> "Diagnostics":
        """Judge the draws `coef`, which have the axes chain, draw and coefficient.

        Of the groups' effects, which follow the `reported` parameters, only the slowest are judged.

        :meta private:
        """
        from arviz_stats.base import array_stats

        if reported is not None and coef.shape[2] > reported + _SLOWEST:
            coef = coef[..., np.r_[:reported, reported + _slowest(coef[..., reported:])]]
        if len(coef) == 1:
            coef = coef[0, : coef.shape[1] // 2 * 2].reshape(2, -1, coef.shape[2])
        # ArviZ takes a spread below 1e-15 for a constant, which a covariate's units can bring.
        series = np.moveaxis(coef / (coef.std(axis=(0, 1)) + 1e-300), -1, 0)
        # ArviZ would rank the draws three times over, which takes longer than a small fit.
        half = series.shape[2] // 2
        halves = np.concatenate([series[..., :half], series[..., -half:]], axis=2)
        bulk = _normal_scores(halves)
        folded = _normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
        return cls(
            sampler,
            series[0].size,
            array_stats.ess(bulk, method="mean"),
            array_stats.ess(series, method="tail", prob=(0.05, 0.95)),
            array_stats.rhat(np.array([bulk, folded]), method="split").max(axis=0),
            pareto_k,
            divergences,
        )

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


def _slowest(effects: Array) -> Array:
    """Those whose means differ most between stretches of the chains, as a low ESS makes them."""
    chains, draws, count = effects.shape
    length = max(draws // _STRETCHES, 1)
    stretches = effects[:, : draws // length * length].reshape(chains, -1, length, count)
    means = stretches.mean(axis=2)
    squares = np.einsum("cdk,cdk->k", effects, effects) / (chains * draws)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.argsort(means.var(axis=(0, 1)) / (squares - means.mean(axis=(0, 1)) ** 2))[
            -_SLOWEST:
        ]


def _normal_scores(series: Array) -> Array:
    """Each series as the normal quantiles of its ranks, with ties sharing their mean rank."""
    scores = np.empty(series.shape)
    for values, out in zip(series, scores, strict=True):
        _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
        ranks = counts.cumsum() - (counts - 1) / 2
        out[:] = special.ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[place]
    return scores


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
