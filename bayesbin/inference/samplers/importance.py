"""Importance sampling: the independence sampler's proposals, kept with their weights.

A simulation needs a few summaries of very many posteriors. Weighted proposals give those from
fewer evaluations of the density than chains do, and their diagnostics cost far less.
"""

from math import ceil

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.diagnostics import MOST_PARETO_K, Diagnostics, pareto_k
from bayesbin.inference.modes import are_too_many, find_modes
from bayesbin.inference.samplers.independence.proposal import effective_size, normalised
from bayesbin.inference.samplers.independence.sampler import IndependenceSampler, weigh
from bayesbin.inference.samplers.independence.tuning import tuned_sampler
from bayesbin.inference.scaling import Scaling

_LEAST_EFFICIENCY = 0.02
_TRIES = 3
# Proposals that are dropped hold less than this share of the posterior between them.
_NEGLIGIBLE = 1e-4


def sample_weighted(
    posterior: LogPosterior, scaling: Scaling, effective: int, rng: np.random.Generator
) -> tuple[Array, Array, Diagnostics] | None:
    """Coefficients and their weights, worth `effective` draws, or None if no run is sound."""
    if are_too_many(modes := find_modes(posterior)):
        return None
    # A pilot of this size is mostly the whole run.
    sampler = tuned_sampler(posterior, modes, rng, least_pilot=min(ceil(1.2 * effective), 2000))
    for attempt in range(_TRIES):
        if attempt:
            sampler = sampler.strengthened(rng)
        if (found := _enough(sampler, effective, rng)) is None:
            continue
        theta, log_weights = found
        if (k := pareto_k(log_weights)) < MOST_PARETO_K:
            weights = normalised(log_weights)
            kept = weights > _NEGLIGIBLE / len(weights)
            ess, no_chains = np.full((2, posterior.size), [[effective_size(weights)], [np.nan]])
            judged = Diagnostics("weighted", int(kept.sum()), ess, ess, no_chains, k)
            return scaling.coefficients(theta[kept]), weights[kept], judged
    return None


def _enough(
    sampler: IndependenceSampler, effective: int, rng: np.random.Generator
) -> tuple[Array, Array] | None:
    """The pilot's proposals and log weights, extended until they are worth `effective` draws."""
    theta, log_weights = sampler.pilot.theta, sampler.pilot.log_weights
    if not sampler.pilot.efficiency:
        return None
    while (worth := effective_size(normalised(log_weights))) < effective:
        efficiency = worth / len(theta)
        if efficiency < _LEAST_EFFICIENCY:
            return None
        # A few to spare cost less than another round would.
        size = ceil((1.02 * effective - worth) / efficiency)
        more = weigh(sampler.target, sampler.proposal, rng, size)
        theta = np.concatenate([theta, more.theta])
        log_weights = np.concatenate([log_weights, more.log_weights])
    return theta, log_weights
