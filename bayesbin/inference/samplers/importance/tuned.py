"""Any one posterior, as a batch of one whose proposals are the independence sampler's."""

from functools import partial

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import are_too_many, find_modes
from bayesbin.inference.samplers.importance.sampler import (
    WeightedSample,
    first_round,
    sample_weighted,
)
from bayesbin.inference.samplers.independence.sampler import IndependenceSampler, weigh
from bayesbin.inference.samplers.independence.tuning import tuned_sampler

_LEAST_EFFICIENCY = 0.02
_TRIES = 3


def sample_tuned(posterior: LogPosterior, effective: int, seed: int) -> WeightedSample | None:
    """None if no run is sound."""
    if posterior.prior.hyperprior.horseshoes or are_too_many(modes := find_modes(posterior)):
        return None
    rng = np.random.default_rng(seed)
    # A pilot of this size is mostly the whole run.
    sampler = tuned_sampler(posterior, modes, rng, least_pilot=min(first_round(effective), 2000))
    for attempt in range(_TRIES):
        if attempt:
            sampler = sampler.strengthened(rng)
        propose = partial(_propose, sampler, rng)
        if found := sample_weighted(propose, np.arange(1), effective, _LEAST_EFFICIENCY)[0]:
            return found
    return None


def _propose(
    sampler: IndependenceSampler, rng: np.random.Generator, which: Array, start: int, count: int
) -> tuple[Array, Array]:
    drawn = weigh(sampler.target, sampler.proposal, rng, count) if start else sampler.pilot
    return drawn.theta.T[None], drawn.log_weights[None]
