"""A quick gradient for very many rows, in which the smooth rows' scores are straight lines.

The gradient only steers a path, and the exact density accepts or rejects it. So an error here costs
speed and not exactness.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e

from bayesbin._numerics.arrays import Array, gram
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.polynomial_likelihood import some_rows

_ENERGY_ERROR = 0.1  # the standard deviation that the straight lines may add to a path's energy
_MOST_ROUGH = 0.3  # of the rows


class StraightScores(NamedTuple):
    """By row, with zeros for the rough ones."""

    is_smooth: Array
    level: Array  # at the middle of its linear predictor
    weights: Array  # how fast it falls


def straight_scores(
    data: Likelihood, middle: Array, spread: Array, together: float = 1.0
) -> StraightScores | None:
    """For linear predictors with these means and SDs. None if too many rows are rough.

    About `together` rows err in step, as those of one group do.
    """
    nodes, weights = hermite_e.hermegauss(5)
    eta = middle + nodes[:, None] * spread
    score, mean = np.zeros(eta.shape), data.events / np.maximum(data.people, 1e-300)
    for part in data.family.parts:
        count = part.count(data.events, data.people)
        score += np.where(count > 0, count * part.score(eta, mean), 0)
    # The line that fits best over a normal spread, and the bend that it misses.
    level, rise, bend = (hermite_e.hermevander(nodes, 2).T * weights / weights.sum()) @ score
    floor, ceiling = data.family.link.unit_interval
    is_inside = (eta[0] > floor) & (eta[-1] < ceiling)
    variances = np.where(is_inside, (bend * spread) ** 2 / 6, np.inf)
    order = variances.argsort()
    is_smooth = np.empty(len(middle), dtype=bool)
    is_smooth[order] = together * variances[order].cumsum() < _ENERGY_ERROR**2
    if is_smooth.mean() < 1 - _MOST_ROUGH:
        return None
    falls = np.maximum(-rise / spread, 0)
    return StraightScores(is_smooth, np.where(is_smooth, level, 0), np.where(is_smooth, falls, 0))


def linearised_gradient(
    posterior: LogPosterior, centre: Array, root: Array
) -> Callable[[Array], Array]:
    """For points with this mean and root of their covariance. The plain one if no quicker."""
    data, rows = posterior.likelihood, posterior.likelihood.rows
    spread = np.linalg.norm(rows.matrix @ root, axis=1) + 1e-300
    if (lines := straight_scores(data, rows.eta(centre), spread)) is None:
        return posterior.gradient
    at_centre, curvature = lines.level @ rows.matrix, gram(rows.matrix, lines.weights)
    rough = some_rows(data, ~lines.is_smooth)

    def gradient(theta: Array) -> Array:
        smooth = at_centre - (theta - centre) @ curvature
        return smooth + rough.rough_gradients(theta) + posterior.prior.gradient(theta)

    return gradient
