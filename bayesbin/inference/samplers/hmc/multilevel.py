"""Set the HMC chains up for a model with varying terms."""

from dataclasses import replace

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import Mode
from bayesbin.inference.samplers.hmc.chains import HamiltonianChains, Target
from bayesbin.inference.samplers.hmc.group_coordinates import GroupCoordinates

_NEWTON_STEPS = 12
_LONGEST_MOVE = 2.0  # of anyone's linear predictor in one of them, in the family's units
_WARM_UP = (10, 16)  # paths between one approximation of the likelihood and the next


def multilevel_chains(
    posterior: LogPosterior, mode: Mode, count: int, rng: np.random.Generator
) -> tuple[HamiltonianChains, GroupCoordinates]:
    """`mode` is that of the model without its groups."""
    layout, anchor = posterior.layout, _start(posterior, mode, rng)
    coordinates = GroupCoordinates.of(posterior, anchor[None])
    auxiliary = np.linalg.norm(mode.root, axis=1)[layout.coefficients :]
    spreads = np.concatenate([np.ones(layout.coefficients), auxiliary, coordinates.scale_spreads()])
    centre, scales = np.zeros(coordinates.width), slice(layout.coefficients, layout.with_priors)
    centre[scales] = anchor[scales]
    positions = rng.standard_normal((count, coordinates.width))
    positions[:, : len(spreads)] *= spreads
    positions += centre
    valid = np.concatenate(
        [anchor, [] if coordinates.funnel is None else coordinates.funnel.anchor]
    )
    positions[~np.isfinite(coordinates.log_density(positions))] = coordinates.positions(valid[None])
    step = layout.size**-0.25
    chains = HamiltonianChains(_target(coordinates), positions, centre, np.diag(spreads), step)
    for paths in _WARM_UP:
        chains, visited = chains.run(rng, paths, adapt=True)
        theta = coordinates.theta(visited[:, paths // 3 :].reshape(-1, coordinates.width))
        # A chain that began in a stiff corner may never leave it, so it restarts beside another.
        moves = (np.diff(visited[..., 0]) != 0).sum(axis=1)
        is_stuck = moves < np.median(moves) / 3
        chains.theta[is_stuck] = chains.theta[rng.choice(np.flatnonzero(~is_stuck), is_stuck.sum())]
        last = coordinates.theta(chains.theta)
        coordinates = GroupCoordinates.of(posterior, last)
        chains = replace(chains, target=_target(coordinates), theta=coordinates.positions(last))
        chains = chains.refitted(coordinates.positions(theta))
    return chains.with_tuned_step(rng), coordinates


def _target(coordinates: GroupCoordinates) -> Target:
    # A boundary of valid risks is curved here, so there is no flat wall.
    no_walls = np.empty((0, coordinates.posterior.layout.with_priors)), np.empty(0)
    steering = coordinates.steering
    return Target(
        coordinates.log_density,
        lambda x: steering(x)[0],
        *no_walls,
        [],
        np.asarray,
        steering=steering,
    )


def _start(posterior: LogPosterior, mode: Mode, rng: np.random.Generator) -> Array:
    """Valid parameters near the posterior, by Newton's steps and stochastic EM for the SDs."""
    layout, likelihood, theta = posterior.layout, posterior.likelihood, np.zeros(posterior.size)
    theta[: layout.ungrouped] = 0.99 * mode.theta + 0.01 * posterior.without_groups().start()
    for term in layout.terms:
        theta[term.log_sd] = posterior.prior.location[term.log_sd] - 1
    scales = slice(layout.coefficients, layout.with_priors)
    longest = _LONGEST_MOVE * likelihood.family.unit(likelihood.observed)
    for _ in range(_NEWTON_STEPS):
        coordinates = GroupCoordinates.of(posterior, theta[None])
        positions = rng.standard_normal((9, coordinates.width))
        positions[0], positions[:, scales] = 0, theta[scales]
        mean, *draws = coordinates.theta(positions)[:, : layout.size]
        move = np.abs(likelihood.rows.eta(mean) - likelihood.rows.eta(theta)).max()
        steps = theta + min(longest / move, 1) * 0.5 ** np.arange(12)[:, None] * (mean - theta)
        if posterior.region is not None:
            steps = np.vstack([steps[posterior.region.contains(steps)][1:], theta])
        before, theta = theta, steps[0]
        for term in layout.terms:
            squares = np.mean([draw[term.effects] ** 2 for draw in draws], axis=(0, 2))
            theta[term.log_sd] = np.log(squares) / 2
        if move < longest / 20 and np.abs(theta - before)[scales].max() < 0.1:
            break
    return theta
