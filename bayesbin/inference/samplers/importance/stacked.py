"""Many posteriors at once, each from evenly spread points of a t distribution at its mode."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, slices
from bayesbin._numerics.polynomial import affordable_degree
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.gauss_likelihood import GaussLikelihood
from bayesbin.inference.modes import Mode
from bayesbin.inference.polynomial_likelihood import expanded
from bayesbin.inference.samplers.importance.sampler import WeightedSample, sample_weighted
from bayesbin.inference.stack import Stack, stacks
from bayesbin.priors.distributions import Flat

_LEAST_EFFICIENCY = 0.3  # below which a tuned proposal is safer


def sample_stacked(
    posteriors: Sequence[LogPosterior], effective: int, seeds: Sequence[int]
) -> list[WeightedSample | None]:
    """None for a posterior that needs more care: a boundary, a second mode, or uneven weights."""
    found: dict[int, WeightedSample] = {}
    for places, stack in stacks(posteriors):
        own = [posteriors[j] for j in places], [seeds[j] for j in places]
        found |= {places[j]: sample for j, sample in _sample(stack, *own, effective).items()}
    return [found.get(j) for j in range(len(posteriors))]


def _sample(
    stack: Stack, posteriors: list[LogPosterior], seeds: list[int], effective: int
) -> dict[int, WeightedSample]:
    centres, roots, is_sound = _only_modes(stack, np.array([one.start() for one in posteriors]))
    (sound,), size = np.nonzero(is_sound), centres.shape[1]
    # Every data set turns the same points its own way, so that their errors are independent.
    turned = roots @ _rotations(seeds, size)
    is_line = size == 2 and posteriors[0].has_intercept and not stack.offset.any()
    rule = GaussLikelihood.of(stack) if is_line else None
    likelihoods = {
        j: partial(rule.at_each, j) if rule else _quickest(posteriors[j], centres[j], roots[j])
        for j in sound.tolist()
    }

    def propose(which: Array, start: int, count: int) -> tuple[Array, Array]:
        points, log_proposal = _standard_points(size, (start + count - 1).bit_length())
        new = slice(start, start + count)
        theta = centres[which, :, None] + turned[which] @ points[:, new]
        log_weights = stack[which].log_prior(theta) - log_proposal[new]
        for j, own, total in zip(which, theta, log_weights, strict=True):
            total += likelihoods[j](own.T)
        return theta, log_weights

    found: dict[int, WeightedSample] = {}
    for block in slices(len(sound), BLOCK_CELLS // (size * effective)):
        samples = sample_weighted(propose, sound[block], effective, _LEAST_EFFICIENCY)
        for j, sample in zip(sound[block], samples, strict=True):
            if sample and (rule is None or rule.is_accurate(j, sample.theta)):
                found[j] = sample
    return found


def _only_modes(stack: Stack, start: Array) -> tuple[Array, Array, Array]:
    """Each mode, a root of the covariance there, and whether no other mode or long tail can count.

    Without its heavy-tailed and mixed priors a posterior is log-concave. They can add nothing far
    off if that part is far narrower than they are, or is narrower and lies near their peak.
    """
    concave = tuple(Flat() if shape.rivals() else shape for shape in stack.shapes)
    # A rough mode will place the proposals, but only a close search shows that there is one.
    tolerance = 0.01 if all(shape.proper for shape in concave) else 1e-6
    centres, roots, is_sound = replace(stack, shapes=concave).maxima(start, tolerance)
    if concave == stack.shapes:
        return centres, roots, is_sound
    places = np.abs(stack.standardised(centres[..., None])[..., 0])
    spreads = np.linalg.norm(stack.prior_rows @ roots, axis=-1)
    for shape, place, spread in zip(stack.shapes, places.T, spreads.T, strict=True):
        if shape.rivals():
            narrowest = min(rival.standard()[2] for rival in shape.rivals())
            agrees = (spread < 0.5) & (place < 2) & (shape.mixture is None)
            is_sound &= (spread < 0.1 * narrowest) | agrees
    centres, roots, converged = stack.maxima(np.where(is_sound[:, None], centres, np.nan), 0.01)
    return centres, roots, is_sound & converged


def _quickest(posterior: LogPosterior, centre: Array, root: Array) -> Callable[[Array], Array]:
    if affordable_degree(len(posterior.likelihood.rows), len(centre)) is not None:
        mode = Mode(centre, root, posterior.log_density(centre[None])[0])
        posterior = expanded(posterior, [mode])
    return posterior.likelihood.at_each


def _rotations(seeds: list[int], size: int) -> Array:
    normal = [np.random.default_rng(seed).standard_normal((size, size)) for seed in seeds]
    axes, triangle = np.linalg.qr(normal)
    return axes * np.sign(triangle.diagonal(axis1=1, axis2=2))[:, None]


@lru_cache(maxsize=8)
def _standard_points(size: int, power: int) -> tuple[Array, Array]:
    """The first 2 ** `power` Sobol points of a multivariate t, in columns, and its log density."""
    from scipy.stats import qmc

    outward, around, *others = qmc.Sobol(size, bits=52, rng=0).random_base2(power).T
    directions = np.array([np.cos(2 * np.pi * around), np.sin(2 * np.pi * around)])
    for share in others:
        half = len(directions) / 2
        height = 2 * special.betaincinv(half, half, share) - 1
        directions = np.vstack([directions * np.sqrt(1 - height**2), height])
    # Tails this heavy reach far into those of a posterior that rests on a single event.
    df = size + 3
    squares = size * special.fdtri(size, df, outward)
    return directions * np.sqrt(squares), -(df + size) / 2 * np.log1p(squares / df)
