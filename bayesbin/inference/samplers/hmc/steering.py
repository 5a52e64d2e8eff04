"""A quick gradient for very many rows, in which the smooth rows' scores are straight lines.

The gradient only steers a path, and the exact density accepts or rejects it. So an error here costs
speed and not exactness.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import hermite_e

from bayesbin._numerics.arrays import Array, gram
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.polynomial_likelihood import some_rows

_ENERGY_ERROR = 0.1  # the standard deviation that the straight lines may add to a path's energy
_MOST_ROUGH = 0.3  # of the rows


def linearised_gradient(
    posterior: LogPosterior, centre: Array, root: Array
) -> Callable[[Array], Array]:
    """For points with this mean and root of their covariance. The plain one if no quicker."""
    data = posterior.likelihood
    rows, (nodes, weights) = data.rows, hermite_e.hermegauss(5)
    spread = np.linalg.norm(rows.matrix @ root, axis=1) + 1e-300
    eta = rows.eta(centre) + nodes[:, None] * spread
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
    is_smooth = np.empty(len(rows), dtype=bool)
    is_smooth[order] = variances[order].cumsum() < _ENERGY_ERROR**2
    if is_smooth.mean() < 1 - _MOST_ROUGH:
        return posterior.gradient
    at_centre = np.where(is_smooth, level, 0) @ rows.matrix
    curvature = gram(rows.matrix, np.where(is_smooth, np.maximum(-rise / spread, 0), 0))
    rough = some_rows(data, ~is_smooth)

    def gradient(theta: Array) -> Array:
        smooth = at_centre - (theta - centre) @ curvature
        return smooth + rough.rough_gradients(theta) + posterior.prior.gradient(theta)

    return gradient
