"""A log-likelihood whose many smooth rows are summed as a polynomial, where that is accurate."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.polynomial import Polynomial, RowPolynomials, affordable_degree, rough_rows
from bayesbin.families import Gaussian
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.gaussian_likelihood import GaussianLikelihood
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.modes import Mode
from bayesbin.inference.survey_likelihood import AdjustedLikelihood
from bayesbin.priors.joint import JointPrior

TOLERANCE = 1e-3  # in the log density
_PROBES = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class _Expanded(Likelihood):
    mode: Mode = field(repr=False)
    prior: JointPrior
    exact: Likelihood  # which has already sorted its rows into parts
    rough: Likelihood | None
    polynomial: Polynomial
    radius: float  # within which the polynomial was found accurate
    negligible: float  # a log posterior density below which nothing counts

    def at_each(self, theta: Array) -> Array:
        z = (theta - self.mode.theta) @ np.linalg.inv(self.mode.root).T
        beyond = np.sqrt(np.einsum("ij,ij->i", z, z)) / self.radius
        (far,) = np.nonzero(beyond > 1)
        z[far] /= beyond[far, None]
        both = self.polynomial(np.vstack([z, 0.9 * z[far]]))
        values = both[: len(z)]
        # The likelihood is concave, so its line through two points bounds it above further out.
        values[far] += (values[far] - both[len(z) :]) * (beyond[far] - 1) / 0.1
        if self.rough is not None:
            values += self.rough.at_each(theta)
        if len(far := far[values[far] + self.prior.log_density(theta[far]) > self.negligible]):
            values[far] = self.exact.at_each(theta[far])
        return values


def expanded(posterior: LogPosterior, modes: list[Mode]) -> LogPosterior:
    """The same problem, with a quicker likelihood where one can be had."""
    data, mode, size = posterior.likelihood, modes[0], posterior.size
    if isinstance(data, AdjustedLikelihood):
        quick = expanded(replace(posterior, likelihood=data.of_rows), modes).likelihood
        return replace(posterior, likelihood=replace(data, of_rows=quick))
    if not data.is_sum_over_rows:
        return posterior
    if isinstance(data.family, Gaussian) and not data.rows.groups:
        sufficient = GaussianLikelihood(data.family, data.rows, data.events, data.people)
        return replace(posterior, likelihood=sufficient)
    degree = affordable_degree(len(data.rows), size)
    if degree is None or len(modes) > 1 or size != posterior.layout.coefficients:
        return posterior

    def kernel(eta: Array, block: slice) -> Array:
        return data.family.kernel(eta, data.events[block], data.people[block], NUMPY)

    by_row = RowPolynomials.of(kernel, data.rows, mode.theta, mode.root, degree)
    if (is_rough := rough_rows(by_row.errors, TOLERANCE / 50)) is None:
        return posterior
    polynomial = by_row.summed(1.0 * ~is_rough)

    directions = np.random.default_rng(0).standard_normal((min(8 * size, _PROBES), size))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    smooth = data
    if is_rough.any():
        smooth = replace(data, events=data.events * ~is_rough, people=data.people * ~is_rough)
    radius = np.sqrt(special.chdtri(size, 1e-8))
    while True:
        if radius**2 < special.chdtri(size, 0.1):
            return posterior
        direct = smooth.precisely_at_each(mode.theta + radius * directions @ mode.root.T)
        error = np.nan_to_num(np.abs(polynomial(radius * directions) - direct).max(), nan=1)
        if error < TOLERANCE:
            break
        radius *= np.clip(0.97 * (TOLERANCE / error) ** (1 / (degree + 1)), 0.6, 0.95)

    quick = _Expanded(
        data.family,
        data.rows,
        data.events,
        data.people,
        mode=mode,
        # A learnt scale can grow, and then a point that is far off may count after all.
        prior=posterior.prior.at_scales(np.full(len(posterior.prior.blocks), np.inf)),
        exact=data,
        rough=some_rows(data, is_rough) if is_rough.any() else None,
        polynomial=polynomial,
        radius=radius,
        negligible=mode.height - size - 20,
    )
    return replace(posterior, likelihood=quick)


def some_rows(data: Likelihood, kept: Array) -> Likelihood:
    return Likelihood(data.family, data.rows[kept], data.events[kept], data.people[kept])
