"""The mixture of Betas that best stands in for any distribution of a risk."""

import numpy as np
from scipy import optimize, special

from bayesbin._numerics.arrays import Array
from bayesbin.priors.distributions import Beta

_MOST_COMPONENTS = 4
_LEAST_GAIN = 2e-4  # in Kullback-Leibler divergence, for one more component
_POINTS = 4000
_NARROWEST = 8  # times narrower than the whole. Without a limit, one collapses onto a point.


def fitted_betas(log_odds: Array) -> list[tuple[float, Beta]]:
    """Weights and components, the heaviest first, by maximum likelihood from draws."""
    points = np.quantile(log_odds, (np.arange(_POINTS) + 0.5) / _POINTS)
    best = _fit(points, 1)
    for count in range(2, _MOST_COMPONENTS + 1):
        if (larger := _fit(points, count)).fun > best.fun - _LEAST_GAIN:
            break
        best = larger
    return sorted(
        ((float(w), Beta(a, b)) for w, a, b in zip(*_unpacked(best.x), strict=True)),
        key=lambda part: -part[0],
    )


def _unpacked(x: Array) -> tuple[Array, Array, Array]:
    """Weights and shapes, from log weights, the means' log odds and the logs of alpha + beta."""
    log_weights, centres, log_sizes = x.reshape(3, -1)
    shapes = np.exp(log_sizes) * special.expit([centres, -centres])
    return special.softmax(log_weights), *shapes


def _fit(points: Array, count: int) -> optimize.OptimizeResult:
    logs = special.log_expit([points, -points])
    centre, spread = np.median(points), np.ptp(np.quantile(points, [0.16, 0.84])) / 2
    # A centre moves in units of the spread, or a narrow prior would stall the search.
    units = np.repeat([1, spread, 1], count)

    def loss(x: Array) -> tuple[float, Array]:
        weights, a, b = _unpacked(x * units)
        heights = np.column_stack([a, b]) @ logs + (np.log(weights) - special.betaln(a, b))[:, None]
        total = special.logsumexp(heights, axis=0)
        shares = np.exp(heights - total) / len(points)
        held = shares.sum(axis=1)
        by_a, by_b = logs @ shares.T - held * (special.digamma([a, b]) - special.digamma(a + b))
        gradient = [held - weights, (by_a - by_b) * a * b / (a + b), a * by_a + b * by_b]
        return -total.mean(), -np.concatenate(gradient) * units

    # An unknown SD makes a mixture of widths about one centre, so that is where the search starts.
    log_size = -2 * np.log(spread) - special.log_expit([centre, -centre]).sum()
    log_sizes = log_size + 1.4 * (np.arange(count) - (count - 1) / 2)
    start = np.concatenate([np.zeros(count), np.full(count, centre), log_sizes])
    limits = [[-3, 3], [-30, 30], [-5, log_size + 2 * np.log(_NARROWEST)]]
    bounds = np.repeat(limits, count, axis=0) / units[:, None]
    found = optimize.minimize(loss, start / units, jac=True, bounds=bounds)
    found.x = found.x * units
    return found
