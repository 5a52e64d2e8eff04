"""Set the walkers up for a posterior: where they start, and their leaps between paths."""

from functools import partial

import numpy as np
from scipy import linalg

from bayesbin.arrays import Array
from bayesbin.inference.hamiltonian import Landscape, Leap, Walkers
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.learnt_scale import Funnel, with_scale_moves
from bayesbin.inference.modes import Mode
from bayesbin.inference.problem import Problem
from bayesbin.inference.tails import Tails, long_tails
from bayesbin.inference.tuning import log_odds_target, plain_target
from bayesbin.priors import Prior

_HOPS = 4  # tries after each path


def warm_walkers(
    problem: Problem, modes: list[Mode], count: int, rng: np.random.Generator
) -> Walkers:
    """They walk in the parameters, or in `problem.in_log_odds` where it has such coordinates."""

    def gradient(theta: Array) -> Array:
        return problem.likelihood.rough_gradients(theta) + problem.prior.gradient(theta)

    def log_density(theta: Array) -> Array:
        return plain_target(problem, theta)[0]

    def inward(mode: Mode) -> Array:
        """The mode may lie in a corner. This point is at about the height of a typical draw."""
        points = mode.theta + 0.5 ** np.arange(20)[:, None] * (problem.start() - mode.theta)
        heights = log_density(points)
        return points[np.argmax(heights > heights.max() - problem.size / 2)]

    main, prior = modes[0], problem.prior
    if coordinates := problem.in_log_odds:
        centre, root = coordinates.placed(main.theta, main.root)
        unwalled = Landscape(
            lambda log_odds: log_odds_target(problem, coordinates, log_odds)[0],
            lambda log_odds: coordinates.gradient(log_odds, gradient(coordinates.theta(log_odds))),
            np.empty((0, problem.size)),
            np.empty(0),
            [],
            np.asarray,
        )
        return Walkers(unwalled, np.tile(centre, (count, 1)), centre, root).warmed_up(rng)
    tails = Tails.of(long_tails(problem, main), main.theta, main.root)
    leaps: list[Leap] = [partial(tails.leap, index) for index in range(len(tails.directions))]
    if len(modes) > 1:
        leaps += [partial(_hop, np.array([mode.theta for mode in modes]))] * _HOPS
    for index, shape in enumerate(prior.shapes):
        if shape.mixture is not None:
            leaps.append(partial(_redraw, prior, index, shape.mixture))
    landscape = Landscape(log_density, gradient, *problem.inequalities, leaps, tails.drawn_in)
    # Neighbours start at the same mode, so that R-hat tells if they cannot move between modes.
    starts = np.array(list(map(inward, modes)))[np.arange(count) * len(modes) // count]
    root = main.root
    if prior.blocks:
        funnel = Funnel.of(prior, main.theta, root)
        landscape = with_scale_moves(prior, funnel, landscape)
        starts = np.hstack([starts, np.tile(funnel.anchor, (count, 1))])
        root = linalg.block_diag(root, np.eye(len(prior.blocks)))
    return Walkers(landscape, starts, starts[0], root).warmed_up(rng)


def _hop(peaks: Array, theta: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """From beside one peak to beside another."""
    leave, reach = rng.integers(len(peaks), size=(2, len(theta)))
    return theta + peaks[reach] - peaks[leave], np.zeros(len(theta))


def _redraw(
    prior: JointPrior, index: int, shape: Prior, theta: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """One combination afresh from its prior, which can take it to another part of a mixture."""
    before = (theta @ prior.matrix[index] - prior.location[index]) / prior.scale[index]
    after = shape.draw(rng, len(theta))
    moved = theta + np.outer((after - before) * prior.scale[index], prior.directions[index])
    return moved, shape.log_density(before) - shape.log_density(after)
