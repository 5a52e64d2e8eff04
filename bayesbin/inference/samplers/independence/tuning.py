"""Set the independence sampler up for a posterior, in whichever coordinates suit it best."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.coordinates import moments
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import Mode
from bayesbin.inference.polynomial_likelihood import expanded
from bayesbin.inference.samplers.independence.proposal import Proposal, lightest_tail, normalised
from bayesbin.inference.samplers.independence.sampler import (
    IndependenceSampler,
    LogDensity,
    pilot_size,
)
from bayesbin.inference.samplers.learnt_scale import Funnel, with_scale_coordinates
from bayesbin.inference.samplers.tails import Tails, long_tails
from bayesbin.inference.transforms import Cubic
from bayesbin.priors.log_odds import LogOddsCoordinates


def tuned_sampler(
    posterior: LogPosterior, modes: list[Mode], rng: np.random.Generator, least_pilot: int = 0
) -> IndependenceSampler:
    posterior, size = expanded(posterior, modes), max(pilot_size(posterior.size), least_pilot)
    shares = 0.9 * normalised(np.array([mode.log_mass for mode in modes])) + 0.1 / len(modes)
    # With many people for each coefficient, the normal approximation is already close.
    df = (
        7.0
        if posterior.likelihood.people.sum() < 100 * posterior.size
        else lightest_tail(posterior.size)
    )
    crests = long_tails(posterior, modes[0])
    first = replace(Proposal.of(shares, ((m.theta, m.root) for m in modes)), df=df)
    if coordinates := posterior.in_log_odds:
        proposal = Proposal.of(shares, (coordinates.placed(m.theta, m.root) for m in modes))
        return IndependenceSampler.tuned(
            partial(log_odds_target, posterior, coordinates), proposal, rng, size
        )
    plain = partial(_tuned, posterior, partial(plain_target, posterior), first, crests, size)
    region = posterior.region
    if region is None:
        return plain(rng)

    clouds = [mode.cloud(rng) for mode in modes]

    def from_boundary(rng: np.random.Generator) -> IndependenceSampler:
        transform = Cubic()
        placed = region.position(np.concatenate(crests), transform) if len(crests) else crests
        proposal = Proposal.of(shares, (moments(region.position(c, transform)) for c in clouds))
        target = partial(_boundary_target, posterior, region)
        return _tuned(posterior, target, proposal, placed.reshape(crests.shape), size, rng)

    # Far from the boundary, its kinks would only distort a posterior that is already near normal.
    is_clear = region.contains(clouds[0]).mean() > 0.8
    likelier, other = (plain, from_boundary) if is_clear else (from_boundary, plain)
    if (sampler := likelier(rng)).pilot.efficiency >= (0.5 if is_clear else 0.3):
        return sampler
    return max(sampler, other(rng), key=lambda sampler: sampler.pilot.efficiency)


def _tuned(
    posterior: LogPosterior,
    target: LogDensity,
    proposal: Proposal,
    crests: Array,
    size: int,
    rng: np.random.Generator,
) -> IndependenceSampler:
    """`crests` mark the long tails, in the target's own coordinates."""
    if len(crests):
        tails = Tails.of(crests, proposal.means[0], proposal.roots[0])
        clouds = (
            Mode(*part, 0).cloud(rng) for part in zip(proposal.means, proposal.roots, strict=True)
        )
        proposal = Proposal.of(proposal.shares, (moments(tails.drawn_in(c)) for c in clouds))
        target, size = tails.target(target), 2 * size
    if posterior.prior.blocks:
        funnel = Funnel.of(posterior.prior, proposal.means[0], proposal.roots[0])
        target, proposal = with_scale_coordinates(posterior.prior, funnel, target, proposal)
    return IndependenceSampler.tuned(target, proposal, rng, size)


def log_odds_target(
    posterior: LogPosterior, coordinates: LogOddsCoordinates, positions: Array
) -> tuple[Array, Array]:
    log_density, theta = plain_target(posterior, coordinates.theta(positions))
    return log_density + coordinates.log_jacobian(positions), theta


def plain_target(posterior: LogPosterior, theta: Array) -> tuple[Array, Array]:
    return posterior.log_density_within(theta), theta


def _boundary_target(
    posterior: LogPosterior, region: ValidRegion, positions: Array
) -> tuple[Array, Array]:
    theta, log_jacobian = region.theta(positions, Cubic(), NUMPY)
    return posterior.log_density_plus(theta, log_jacobian), theta
