"""Independence Metropolis-Hastings: exact, free of gradients, and all matrix products.

It knows a log density and a first proposal, and nothing about models.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import slices, tracked
from bayesbin.inference.samplers.independence.proposal import Proposal, effective_size, normalised

# Positions to their log densities, and to the parameters that they stand for.
type LogDensity = Callable[[Array], tuple[Array, Array]]

_MOST_ROUNDS = 10
_HEAVY = 3.5  # times the mean weight


@dataclass(frozen=True, eq=False)
class WeightedProposals:
    """Independent proposals, with their importance weights."""

    positions: Array
    theta: Array
    log_target: Array
    log_weights: Array

    @cached_property
    def efficiency(self) -> float:
        """Effective draws for each proposal."""
        if not np.isfinite(self.log_weights).any():
            return 0.0
        return effective_size(normalised(self.log_weights)) / len(self.log_weights)


@dataclass(frozen=True, eq=False)
class IndependenceSampler:
    target: LogDensity
    proposal: Proposal
    pilot: WeightedProposals

    @classmethod
    def tuned(
        cls, target: LogDensity, proposal: Proposal, rng: np.random.Generator, size: int
    ) -> "IndependenceSampler":
        """Refine the proposal by importance-weighted moment matching until it stops improving."""
        best = latest = cls(target, proposal, weigh(target, proposal, rng, size))
        stalled = 0
        for _ in range(_MOST_ROUNDS):
            pilot = latest.pilot
            if best.pilot.efficiency > 0.8 or not pilot.efficiency:
                break
            proposal = latest.proposal.adapted(pilot.positions, pilot.log_target, pilot.log_weights)
            latest = cls(target, proposal, weigh(target, proposal, rng, size))
            stalled += latest.pilot.efficiency < 1.15 * best.pilot.efficiency
            best = max(best, latest, key=lambda sampler: sampler.pilot.efficiency)
            if stalled >= (1 if best.pilot.efficiency > 0.5 else 3):
                break
        return best

    def patched(self, rng: np.random.Generator, size: int) -> "IndependenceSampler":
        """With a further component where a trial of this size finds its proposals too sparse."""
        trial = weigh(self.target, self.proposal, rng, size)
        if not trial.efficiency or normalised(trial.log_weights).max() * size < _HEAVY:
            return IndependenceSampler(self.target, self.proposal, trial)
        proposal = self.proposal.patched(trial.positions, trial.log_weights)
        return IndependenceSampler(
            self.target, proposal, weigh(self.target, proposal, rng, size // 2)
        )

    def strengthened(self, rng: np.random.Generator) -> "IndependenceSampler":
        """A sampler to try after a run that failed: tuned for longer, and with its gaps covered."""
        size = 4 * pilot_size(self.proposal.means.shape[1])
        return IndependenceSampler.tuned(self.target, self.proposal, rng, size).patched(rng, 5000)

    @property
    def steps_per_effective_draw(self) -> float:
        return 2 / max(self.pilot.efficiency, 1e-9) - 1

    def run(
        self, rng: np.random.Generator, chains: int, draws: int, thin: int
    ) -> tuple[Array, Array]:
        """The chains' parameters (chain, draw, parameter), and every proposal's log weight."""
        pilot = self.pilot
        starts = rng.choice(len(pilot.theta), chains, p=normalised(pilot.log_weights))
        states = [(pilot.theta[start], pilot.log_weights[start]) for start in starts]
        kept = np.empty((chains, draws, pilot.theta.shape[1]))

        def advance(span: slice) -> Array:
            length = (span.stop - span.start) * thin
            batch = weigh(self.target, self.proposal, rng, chains * length)
            for chain, part in enumerate(slices(chains * length, length)):
                theta = np.vstack([states[chain][0], batch.theta[part]])
                log_weights = np.append(states[chain][1], batch.log_weights[part])
                visited = _metropolis_steps(log_weights, rng)
                kept[chain, span] = theta[visited[thin::thin]]
                states[chain] = theta[visited[-1]], log_weights[visited[-1]]
            return batch.log_weights

        spans = slices(draws, 2**14 // (chains * thin))
        if len(spans) == 1:
            return kept, advance(spans[0])
        return kept, np.concatenate(tracked(map(advance, spans), "Sampling", len(spans)))


def pilot_size(dimensions: int) -> int:
    return 400 + 30 * dimensions


def weigh(
    target: LogDensity, proposal: Proposal, rng: np.random.Generator, size: int
) -> WeightedProposals:
    positions = proposal.draw(rng, size)
    log_target, theta = target(positions)
    return WeightedProposals(
        positions, theta, log_target, log_target - proposal.log_density(positions)
    )


def _metropolis_steps(log_weights: Array, rng: np.random.Generator) -> Array:
    """Which proposal a chain that starts at the first holds after each step."""
    weights = log_weights.tolist()
    offers = (log_weights + rng.standard_exponential(len(weights))).tolist()
    visited, current = [0], 0
    for index in range(1, len(weights)):
        if offers[index] > weights[current]:
            current = index
        visited.append(current)
    return np.array(visited)
