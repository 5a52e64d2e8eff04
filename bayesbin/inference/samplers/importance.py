"""Importance sampling: the independence sampler's proposals, kept with their weights.

A simulation needs a few summaries of very many posteriors. Weighted proposals give those from
fewer evaluations of the density than chains do, and their diagnostics cost far less.
"""

from dataclasses import dataclass, field
from math import ceil

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.effects.uncertainty import COLUMNS, MAD_OF_NORMAL, Draws
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.diagnostics import MOST_PARETO_K, Diagnostics, pareto_k
from bayesbin.inference.modes import are_too_many, find_modes
from bayesbin.inference.samplers.independence.proposal import effective_size, normalised
from bayesbin.inference.samplers.independence.sampler import IndependenceSampler, weigh
from bayesbin.inference.samplers.independence.tuning import tuned_sampler
from bayesbin.inference.scaling import Scaling
from bayesbin.links import LINKS, Link

_LEAST_EFFICIENCY = 0.02
_TRIES = 3
# Proposals that are dropped hold less than this share of the posterior between them.
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class WeightedDraws(Draws):
    """Draws that each count by a weight."""

    weights: Array = field(kw_only=True)

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        columns = self.points.reshape(len(self.points), -1).T
        figures = [self._figures(values, ci_prob) for values in columns]
        return np.array(figures).reshape(*self.points.shape[1:], len(COLUMNS))

    def _figures(self, values: Array, ci_prob: float) -> list[float]:
        order = values.argsort()[: len(values) - np.count_nonzero(np.isnan(values))]
        if not len(order):
            return [np.nan] * len(COLUMNS)
        ordered, weights = values[order], self.weights[order]
        reached = weights.cumsum()
        below = (reached - weights / 2) / reached[-1]
        median, lower, upper = np.interp(
            [0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2], below, ordered
        )
        # The distribution function gives the median deviation too, which spares a second sort.
        upper_half = slice(max(ordered.searchsorted(median) - 1, 0), None)
        reach = ordered[upper_half] - median
        within = below[upper_half] - np.interp(median - reach, ordered, below)
        deviation = np.interp(0.5, within, reach)
        return [median, deviation / MAD_OF_NORMAL, lower, upper]


def sample_weighted(
    posterior: LogPosterior, scaling: Scaling, effective: int, rng: np.random.Generator
) -> tuple[WeightedDraws, Diagnostics] | None:
    """Coefficients worth `effective` independent draws, or None if no run can be trusted."""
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
            draws = WeightedDraws(scaling.coefficients(theta[kept]), weights=weights[kept])
            return draws, Diagnostics("weighted", len(draws.points), ess, ess, no_chains, k)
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
