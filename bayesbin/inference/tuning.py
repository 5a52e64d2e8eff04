"""Set the independence sampler up for a posterior, in whichever coordinates suit it best."""

from functools import partial

import numpy as np

from bayesbin.arrays import NUMPY, Array
from bayesbin.inference.coordinates import moments
from bayesbin.inference.expanded import expanded
from bayesbin.inference.independence import Sampler, Target, pilot_size
from bayesbin.inference.learnt_scale import Funnel, with_scale_coordinates
from bayesbin.inference.log_odds import LogOddsCoordinates
from bayesbin.inference.modes import Mode
from bayesbin.inference.problem import Problem
from bayesbin.inference.proposal import Proposal, lightest_tail, normalised
from bayesbin.inference.region import Region
from bayesbin.inference.stretches import Cubic
from bayesbin.inference.tails import Tails, long_tails
from bayesbin.rows import take_rows


def tuned_sampler(
    problem: Problem, modes: list[Mode], rng: np.random.Generator, least_pilot: int = 0
) -> Sampler:
    problem, size = expanded(problem, modes), max(pilot_size(problem.size), least_pilot)
    shares = 0.9 * normalised(np.array([mode.log_mass for mode in modes])) + 0.1 / len(modes)
    # With many people for each coefficient, the normal approximation is already close.
    df = (
        7.0 if problem.likelihood.people.sum() < 100 * problem.size else lightest_tail(problem.size)
    )
    crests = long_tails(problem, modes[0])
    first = Proposal(
        shares, np.array([m.theta for m in modes]), np.array([m.root for m in modes]), df
    )
    if coordinates := problem.in_log_odds:
        means, roots = zip(*(coordinates.placed(m.theta, m.root) for m in modes), strict=True)
        proposal = Proposal(shares, np.array(means), np.array(roots))
        return Sampler.tuned(partial(log_odds_target, problem, coordinates), proposal, rng, size)
    plain = partial(_tuned, problem, partial(plain_target, problem), first, crests, size)
    region = problem.region
    if region is None:
        return plain(rng)

    clouds = [mode.cloud(rng) for mode in modes]

    def from_boundary(rng: np.random.Generator) -> Sampler:
        stretch = Cubic()
        means, roots = zip(*(moments(region.position(c, stretch)) for c in clouds), strict=True)
        placed = region.position(np.concatenate(crests), stretch) if len(crests) else crests
        proposal = Proposal(shares, np.array(means), np.array(roots))
        target = partial(_boundary_target, problem, region)
        return _tuned(problem, target, proposal, placed.reshape(crests.shape), size, rng)

    # Far from the boundary, its kinks would only distort a posterior that is already near normal.
    is_clear = region.contains(clouds[0]).mean() > 0.8
    likelier, other = (plain, from_boundary) if is_clear else (from_boundary, plain)
    if (sampler := likelier(rng)).pilot.efficiency >= (0.5 if is_clear else 0.3):
        return sampler
    return max(sampler, other(rng), key=lambda sampler: sampler.pilot.efficiency)


def _tuned(
    problem: Problem,
    target: Target,
    proposal: Proposal,
    crests: Array,
    size: int,
    rng: np.random.Generator,
) -> Sampler:
    """`crests` mark the long tails, in the target's own coordinates."""
    if len(crests):
        tails = Tails.of(crests, proposal.means[0], proposal.roots[0])
        clouds = (
            Mode(*part, 0).cloud(rng) for part in zip(proposal.means, proposal.roots, strict=True)
        )
        means, roots = zip(*(moments(tails.drawn_in(cloud)) for cloud in clouds), strict=True)
        proposal = Proposal(proposal.shares, np.array(means), np.array(roots))
        target, size = tails.target(target), 2 * size
    if problem.prior.blocks:
        funnel = Funnel.of(problem.prior, proposal.means[0], proposal.roots[0])
        target, proposal = with_scale_coordinates(problem.prior, funnel, target, proposal)
    return Sampler.tuned(target, proposal, rng, size)


def log_odds_target(
    problem: Problem, coordinates: LogOddsCoordinates, positions: Array
) -> tuple[Array, Array]:
    log_density, theta = plain_target(problem, coordinates.theta(positions))
    return log_density + coordinates.log_jacobian(positions), theta


def plain_target(problem: Problem, theta: Array) -> tuple[Array, Array]:
    if problem.region is None:
        return _density(problem, theta, np.zeros(len(theta)))
    return _density(problem, theta, np.where(problem.region.contains(theta), 0, -np.inf))


def _boundary_target(problem: Problem, region: Region, positions: Array) -> tuple[Array, Array]:
    return _density(problem, *region.theta(positions, Cubic(), NUMPY))


def _density(problem: Problem, theta: Array, log_factor: Array) -> tuple[Array, Array]:
    inside = log_factor > -np.inf
    log_density = log_factor.copy()
    log_density[inside] += problem.log_density(theta if inside.all() else take_rows(theta, inside))
    # Within rounding of the boundary, the log of a vanishing likelihood can come out as NaN.
    return np.fmax(log_density, -np.inf), theta
