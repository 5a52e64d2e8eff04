"""Set the HMC chains up for a posterior: where they start, and their leaps between paths."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import Mode
from bayesbin.inference.samplers.hmc.chains import HamiltonianChains, Leap, Target
from bayesbin.inference.samplers.hmc.scale_leaps import scale_leaps
from bayesbin.inference.samplers.hmc.steering import linearised_gradient
from bayesbin.inference.samplers.independence.tuning import log_odds_target
from bayesbin.inference.samplers.learnt_scale import Funnel, with_scale_moves
from bayesbin.inference.samplers.tails import Tails, long_tails
from bayesbin.priors.distributions import Prior
from bayesbin.priors.joint import JointPrior

_HOPS = 4  # tries after each path
LINEARISED_FROM = 10_000  # rows


def warmed_up_chains(
    posterior: LogPosterior, modes: list[Mode], count: int, rng: np.random.Generator
) -> HamiltonianChains:
    """They walk in the parameters, or in `problem.in_log_odds` where it has such coordinates."""

    log_density = posterior.log_density_within

    def inward(mode: Mode) -> Array:
        """The mode may lie in a corner. This point is at about the height of a typical draw."""
        points = mode.theta + 0.5 ** np.arange(20)[:, None] * (posterior.start() - mode.theta)
        heights = log_density(points)
        return points[np.argmax(heights > heights.max() - posterior.size / 2)]

    main, prior = modes[0], posterior.prior
    if coordinates := posterior.in_log_odds:
        centre, root = coordinates.placed(main.theta, main.root)
        unwalled = Target(
            lambda log_odds: log_odds_target(posterior, coordinates, log_odds)[0],
            lambda x: coordinates.gradient(x, posterior.gradient(coordinates.theta(x))),
            np.empty((0, posterior.size)),
            np.empty(0),
            [],
            np.asarray,
        )
        starts = np.tile(centre, (count, 1))
        return HamiltonianChains(starts, centre, root, target=unwalled).warmed_up(rng)
    tails = Tails.of(long_tails(posterior, main), main.theta, main.root)
    leaps: list[Leap] = [partial(tails.leap, index) for index in range(len(tails.directions))]
    if len(modes) > 1:
        leaps += [partial(_hop, np.array([mode.theta for mode in modes]))] * _HOPS
    for index, shape in enumerate(prior.shapes):
        if shape.mixture is not None:
            leaps.append(partial(_redraw, prior, index, shape.mixture))
    target = Target(log_density, posterior.gradient, *posterior.inequalities, leaps, tails.drawn_in)
    # Neighbours start at the same mode, so that R-hat tells if they cannot move between modes.
    starts = np.array(list(map(inward, modes)))[np.arange(count) * len(modes) // count]
    root = main.root
    # Only one compact peak keeps every row's linear predictor near one value.
    data = posterior.likelihood
    is_linearised = data.is_sum_over_rows and len(data.rows) >= LINEARISED_FROM and not leaps

    def steered(centre: Array, root: Array) -> Target:
        own, found = slice(posterior.size), target
        if is_linearised:
            found = replace(target, gradient=linearised_gradient(posterior, centre[own], root[own]))
        if not prior.blocks:
            return found
        return with_scale_moves(prior, funnel, found, scale_leaps(prior, funnel))

    if prior.blocks:
        funnel = Funnel.of(prior, main.theta, root)
        starts = np.hstack([starts, np.tile(funnel.anchor, (count, 1))])
        root = linalg.block_diag(root, np.eye(prior.hyperprior.size))
    chains = HamiltonianChains(starts, starts[0], root, target=steered(starts[0], root))
    chains = chains.warmed_up(rng)
    if not is_linearised:
        return chains
    return replace(chains, target=steered(chains.centre, chains.root)).with_tuned_step(rng)


def _hop(optima: Array, theta: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """From beside one mode to beside another."""
    leave, reach = rng.integers(len(optima), size=(2, len(theta)))
    return theta + optima[reach] - optima[leave], np.zeros(len(theta))


def _redraw(
    prior: JointPrior, index: int, shape: Prior, theta: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """One combination afresh from its prior, which can take it to another part of a mixture."""
    before = (theta @ prior.matrix[index] - prior.location[index]) / prior.scale[index]
    after = shape.draw(rng, len(theta))
    moved = theta + np.outer((after - before) * prior.scale[index], prior.directions[index])
    return moved, shape.log_density(before) - shape.log_density(after)
