"""How learnt scales move between paths: alone, and with the combinations that they govern.

The first kind mixes well where the data are strong, and the second where they are weak.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.samplers.hmc.chains import Leap
from bayesbin.inference.samplers.learnt_scale import Funnel
from bayesbin.priors.hierarchical import log_half_cauchy
from bayesbin.priors.joint import JointPrior

_STRIDE = 0.7  # of a random step in the log scale
_LOCAL_STRIDE = 2.0
_TRIES = 4  # of the steps within a leap, which need no likelihood
_AT_ONCE = 8  # local scales in one leap; the approximation's errors add up over them
_MOST_BATCHES = 8


def scale_leaps(prior: JointPrior, funnel: Funnel) -> list[Leap]:
    hyperprior = prior.hyperprior
    plain = [j for j, scale in enumerate(hyperprior.of_blocks) if scale.horseshoe is None]
    leaps: list[Leap] = [partial(_scales_alone, funnel, plain)] if plain else []
    leaps += [partial(_scales_with_blocks, funnel, [block]) for block in plain]
    for shared, blocks in enumerate(hyperprior.horseshoes, len(prior.blocks)):
        leaps += [partial(_horseshoe_alone, prior, funnel, shared, blocks)]
        batches = min(-(-len(blocks) // _AT_ONCE), _MOST_BATCHES)
        for first in range(batches):
            leaps += [partial(_locals_with_blocks, funnel, shared, blocks[first::batches])]
        leaps += [partial(_scales_with_blocks, funnel, [*blocks, shared])]
    return leaps


def _scales_alone(
    funnel: Funnel, blocks: list[int], points: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The scales afresh given their blocks, as they would be under a flat prior."""
    theta, scales = np.hsplit(points.copy(), [funnel.rows.shape[1]])
    members, before = funnel.members[blocks], scales[:, blocks]
    squares, df = (theta @ funnel.rows.T) ** 2 @ members.T, np.maximum(members.sum(axis=1) - 1, 1)
    scales[:, blocks] = after = np.log(squares / rng.chisquare(df, squares.shape)) / 2
    back, forth = (-df * s - squares * np.exp(-2 * s) / 2 for s in (before, after))
    return np.hstack([theta, scales]), (back - forth).sum(axis=1)


def _scales_with_blocks(
    funnel: Funnel, which: list[int], points: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Some scales by one random factor."""
    theta, before = np.hsplit(points, [funnel.rows.shape[1]])
    after = before.copy()
    after[:, which] += _STRIDE * rng.standard_normal((len(points), 1))
    moved, log_jacobian = funnel.moved(theta, before, after)
    return np.hstack([moved, after]), log_jacobian


def _horseshoe_alone(
    prior: JointPrior,
    funnel: Funnel,
    shared: int,
    blocks: list[int],
    points: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The local scales given their blocks, and then the global scale given those."""
    theta, before = np.hsplit(points, [funnel.rows.shape[1]])
    members, floors, after = funnel.members[blocks], prior.hyperprior.floors[blocks], before.copy()
    squares, sizes = (theta @ funnel.rows.T) ** 2 @ members.T, members.sum(axis=1)
    log_width = np.log(prior.hyperprior.widths[shared])

    def of_locals(scales: Array) -> Array:
        precision = np.exp(-2 * scales) + floors
        normal = (sizes * np.log(precision) - squares * precision) / 2
        return normal + log_half_cauchy(scales - before[:, [shared]])

    def of_global(scale: Array) -> Array:
        below = log_half_cauchy(after[:, blocks] - scale[:, None]).sum(axis=1)
        return below + log_half_cauchy(scale - log_width)

    after[:, blocks] = _walked(of_locals, before[:, blocks], _LOCAL_STRIDE, rng)
    after[:, shared] = _walked(of_global, before[:, shared], 3 / len(blocks) ** 0.5, rng)
    # Those steps were exact already, so this factor has the leap accepted.
    return np.hstack([theta, after]), prior.learning(theta, before) - prior.learning(theta, after)


def _locals_with_blocks(
    funnel: Funnel, shared: int, blocks: list[int], points: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """A walk under the scales' approximate marginal, which the true density then corrects."""
    theta, before = np.hsplit(points, [funnel.rows.shape[1]])

    def placed(scales: Array) -> Array:
        every = before.copy()
        every[:, blocks] = scales
        return every

    def marginal(scales: Array) -> Array:
        evidence = funnel.evidence(placed(scales))[:, blocks]
        return evidence + log_half_cauchy(scales - before[:, [shared]])

    scales = _walked(marginal, before[:, blocks], _LOCAL_STRIDE, rng)
    moved, log_jacobian = funnel.moved(theta, before, placed(scales))
    correction = (marginal(before[:, blocks]) - marginal(scales)).sum(axis=1)
    return np.hstack([moved, placed(scales)]), log_jacobian + correction


def _walked(
    log_density: Callable[[Array], Array], values: Array, stride: float, rng: np.random.Generator
) -> Array:
    """Random-walk Metropolis on each entry by itself, which is reversible for all together."""
    height = log_density(values)
    for _ in range(_TRIES):
        proposed = values + stride * rng.standard_normal(values.shape)
        new_height = log_density(proposed)
        moves = new_height - height > -rng.standard_exponential(values.shape)
        values, height = np.where(moves, proposed, values), np.where(moves, new_height, height)
    return values
