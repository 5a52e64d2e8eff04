"""Whether a fit presses on the boundary of valid risks."""

from enum import IntEnum

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, gram
from bayesbin._numerics.newton import solve
from bayesbin.inference.density import LogPosterior

_SWAYED, _CLEAR, _GROSS = 1.5, 2, 6  # standard errors


class Pressure(IntEnum):
    NONE = 0
    STRAINED = 1  # no risk would pass a bound, but those near one sway the coefficients
    MILD = 2  # the fit lies inside the region, and a fit without bounds a little outside
    HARD = 3


def is_held_back(posterior: LogPosterior, theta: Array) -> bool:
    """Whether a posterior mean lies far from where the density would take it without walls."""
    assert posterior.region is not None
    gradient, curvature = posterior.derivatives(theta)
    step = solve(curvature, gradient)
    return bool(gradient @ step > _CLEAR**2 and not posterior.region.contains((theta + step)[None]))


def overshoot(posterior: LogPosterior, theta: Array) -> Pressure:
    """How far Poisson regression or least squares, which know no bound, put someone past one.

    One survivor among those at the highest risk keeps a fit inside the region, and no step of its
    own likelihood then shows how hard the others push.
    """
    data, link = posterior.likelihood, posterior.likelihood.family.link
    eta = data.rows.eta(theta)
    risk, weights = link.inverse(eta, NUMPY), data.people * np.exp(link.log_slope(eta))
    covariance = solve(gram(data.rows.matrix, weights), np.eye(len(theta)))
    step = covariance @ ((data.events - data.people * risk) @ data.rows.matrix)
    moved = data.rows.eta(theta + step)
    excess = np.abs(moved - np.clip(moved, *link.unit_interval))
    outside = data.rows.matrix[excess > 1e-9]
    dispersion = data.people @ (risk * (1 - risk)) / weights.sum()
    variances = dispersion * np.vecdot(outside @ covariance, outside)
    furthest = (excess[excess > 1e-9] / np.sqrt(variances)).max(initial=0)
    if furthest > _CLEAR:
        return Pressure.HARD if furthest > _GROSS else Pressure.MILD
    # Both estimate the same coefficients if the link is right, though they weigh people unalike.
    gradient, curvature = data.derivatives(theta)
    gap = (step - solve(curvature, gradient)) / np.sqrt(dispersion * covariance.diagonal())
    return Pressure.STRAINED if np.abs(gap).max() > _SWAYED else Pressure.NONE
