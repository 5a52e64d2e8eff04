"""Set the HMC chains up for a model with varying terms."""

from dataclasses import replace

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.grouped_likelihood import GroupedLikelihood, eta_moments
from bayesbin.inference.modes import Mode
from bayesbin.inference.samplers.hmc.group_coordinates import GroupCoordinates, scale_spreads
from bayesbin.inference.samplers.hmc.group_steering import GroupSteering
from bayesbin.inference.samplers.hmc.multilevel_start import starting_points
from bayesbin.inference.samplers.hmc.rotating_chains import RotatingChains
from bayesbin.inference.samplers.hmc.truncated_effects import Truncation

_WARM_UP = (6, 10, 14)  # paths between one approximation of the likelihood and the next
_EASY_STEP = 0.3  # with a longer one, the last of those rounds is left out
_FIRST_STEP = 0.5
_REACH = 4.5  # in SDs of a row's linear predictor: a boundary further off is left to the density


def multilevel_chains(
    posterior: LogPosterior, mode: Mode, count: int, rng: np.random.Generator
) -> tuple[RotatingChains, GroupCoordinates]:
    """`mode` is that of the model without its groups."""
    layout, data = posterior.layout, GroupedLikelihood.of(posterior.likelihood)
    posterior = replace(posterior, likelihood=data)
    chains, coordinates = _first_chains(posterior, data, mode, count, rng)
    for paths in _WARM_UP:
        if paths == _WARM_UP[-1] and chains.step > _EASY_STEP:
            break
        chains, visited = chains.run(rng, paths, adapt=True)
        draws = coordinates.theta(visited[:, paths // 3 :].reshape(-1, coordinates.width))
        # A chain that began in a stiff corner may never leave it, so it restarts beside another.
        moves = (np.diff(visited[..., 0]) != 0).sum(axis=1)
        is_stuck = moves < np.median(moves) / 3
        chains.theta[is_stuck] = chains.theta[rng.choice(np.flatnonzero(~is_stuck), is_stuck.sum())]
        last = coordinates.theta(chains.theta)
        quadratic = data.approximated(last[:, : layout.size])
        coordinates, steering = _steered(
            GroupCoordinates.of(posterior, quadratic, draws), data, last
        )
        positions, density = coordinates.positions(last), coordinates.log_density
        chains = replace(chains, theta=positions, log_density=density, steering=steering)
        chains = chains.refitted(coordinates.positions(draws))
    return chains.with_tuned_step(rng), coordinates


def _first_chains(
    posterior: LogPosterior,
    data: GroupedLikelihood,
    mode: Mode,
    count: int,
    rng: np.random.Generator,
) -> tuple[RotatingChains, GroupCoordinates]:
    """At draws from a normal approximation."""
    layout, points = posterior.layout, starting_points(posterior, data, mode, rng)
    coordinates = GroupCoordinates.of(posterior, data.approximated(points))
    valid, first = points.mean(axis=0), slice(layout.with_priors)
    centre, spreads = np.zeros(layout.with_priors), scale_spreads(coordinates.terms, valid)[first]
    centre[layout.auxiliary], spreads[layout.log_sds] = valid[layout.auxiliary], 1
    spreads[layout.auxiliary] = np.linalg.norm(mode.root[layout.auxiliary], axis=1)
    positions = rng.standard_normal((count, coordinates.width))
    positions[:, first] = centre + spreads * positions[:, first]
    coordinates, steering = _steered(coordinates, data, coordinates.theta(positions))
    if coordinates.funnel is not None:
        valid = np.append(valid, coordinates.funnel.anchor)
    # A typical draw lies below the mode by half the number of dimensions.
    safe = coordinates.positions(valid[None])
    lowest = coordinates.log_density(safe) - coordinates.width - 10
    positions[~(coordinates.log_density(positions) > lowest)] = safe
    chains = RotatingChains(
        positions,
        centre,
        np.diag(spreads),
        _FIRST_STEP,
        log_density=coordinates.log_density,
        steering=steering,
        precision=data.precision,
    )
    return chains, coordinates


def _steered(
    coordinates: GroupCoordinates, data: GroupedLikelihood, points: Array
) -> tuple[GroupCoordinates, GroupSteering]:
    """A boundary in reach of the points is built into the coordinates, or else reflects paths."""
    limits = np.array(data.family.link.unit_interval)
    walls = _rows_in_reach(coordinates.posterior, limits, points)
    if walls is not None and (cut := Truncation.of(coordinates.terms[-1], walls, limits, points.T)):
        coordinates, walls = replace(coordinates, truncation=cut), None
    return coordinates, GroupSteering.of(coordinates, data, walls, points)


def _rows_in_reach(posterior: LogPosterior, limits: Array, points: Array) -> DesignMatrix | None:
    if posterior.region is None:
        return None
    middle, spread = eta_moments(posterior.region.rows, points)
    is_near = np.minimum(middle - limits[0], limits[1] - middle) < _REACH * spread
    return posterior.region.rows[is_near] if is_near.any() else None
