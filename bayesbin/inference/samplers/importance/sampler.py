"""Proposals that keep their weights, extended until they are enough, and then judged.

A simulation needs a few summaries of very many posteriors. Weighted proposals give those from
fewer evaluations of the density than chains do, and their diagnostics cost far less.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, isqrt

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.diagnostics import MOST_PARETO_K, Diagnostics

# Given some data sets, how many proposals each has had and how many more it needs: their
# parameters (data set, parameter, proposal) and their log weights (data set, proposal).
type Propose = Callable[[Array, int, int], tuple[Array, Array]]

_GROWTH = 0.25
# Proposals that are dropped hold less than this share of the posterior between them.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class WeightedSample:
    theta: Array  # by draw and parameter
    weights: Array
    ess: float
    pareto_k: float

    @property
    def diagnostics(self) -> Diagnostics:
        ess, no_chains = np.full((2, self.theta.shape[1]), [[self.ess], [np.nan]])
        return Diagnostics("weighted", len(self.weights), ess, ess, no_chains, self.pareto_k)


def first_round(effective: int) -> int:
    return ceil(1.2 * effective)


def sample_weighted(
    propose: Propose, data_sets: Array, effective: int, least_efficiency: float
) -> list[WeightedSample | None]:
    """For each data set, proposals worth `effective` draws, or None if its weights are unsound.

    The rounds have set lengths, so that no data set's sample depends on the others.
    """
    found: dict[int, WeightedSample] = {}
    pending = data_sets
    theta, log_weights = propose(pending, 0, first_round(effective))
    while True:
        count = log_weights.shape[1]
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        ess = 1 / (weights**2).sum(axis=1)
        (enough,) = np.nonzero(ess >= effective)
        for j, k in zip(enough, pareto_shapes(weights[enough]), strict=True):
            if k < MOST_PARETO_K:
                kept = weights[j] > _NEGLIGIBLE / count
                points = theta[j].compress(kept, axis=1).T
                found[pending[j]] = WeightedSample(points, weights[j][kept], ess[j], k)
        goes_on = (ess < effective) & (ess >= least_efficiency * count)
        if not goes_on.any():
            return [found.get(j) for j in data_sets]
        pending = pending[goes_on]
        more = propose(pending, count, ceil(_GROWTH * count))
        theta = np.concatenate([theta[goes_on], more[0]], axis=-1)
        log_weights = np.concatenate([log_weights[goes_on], more[1]], axis=-1)


def pareto_shapes(weights: Array) -> Array:
    """Each row's Pareto k, by Zhang and Stephens's estimate. ArviZ fits one row at a time."""
    size = isqrt(9 * weights.shape[1])
    largest = np.sort(weights)[:, -size - 1 :]
    excess = largest[:, 1:] - largest[:, :1]
    nodes = 30 + isqrt(size)
    quartile = excess[:, int(size / 4 + 0.5) - 1, None]
    rates = 1 / excess[:, -1:] + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.log(1 - rates[..., None] * excess[:, None]).mean(axis=-1)
    profile = size * (np.log(-rates / shapes) - shapes)
    support = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = (support * rates).sum(axis=1) / support.sum(axis=1)
    shape = np.log1p(-rate[:, None] * excess).mean(axis=1)
    has_tail = largest[:, -1] > (1 + 1e-9) * largest[:, -20]
    # As in Pareto smoothing, a weak prior draws the estimate towards a half.
    return np.where(has_tail, (size * shape + 5) / (size + 10), -np.inf)
