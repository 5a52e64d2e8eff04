"""Maximum likelihood within the valid region, and Firth's penalised form of it."""

from dataclasses import dataclass

import numpy as np

from bayesbin.arrays import NUMPY, Array
from bayesbin.errors import BayesbinError
from bayesbin.inference.identification import moves, null_space
from bayesbin.inference.likelihood import Likelihood, gram
from bayesbin.inference.newton import Peak, maximise, solve
from bayesbin.inference.problem import Problem

_TOLERANCE = 1e-13
# Where the likelihood never falls, this stops the search within about 1e-10 of the limiting risks.
_RIDGE = 1e-12


@dataclass(frozen=True, eq=False)
class Maximum:
    problem: Problem
    theta: Array
    curvature: Array  # observed, with that of any boundary it presses on
    unlimited: Array  # directions in which no maximum exists, in columns
    on_boundary: bool
    firth: bool

    @property
    def information(self) -> Array:
        """Expected for the coefficients, and observed for the noise, as in R."""
        information, size = self.curvature.copy(), self.problem.layout.coefficients
        information[:size, :size] = expected_information(self.problem.likelihood, self.theta)
        return information + _ridge(self.unlimited)

    def height(self, theta: Array) -> float:
        """What was maximised."""
        return _height(self.problem.likelihood, self.unlimited, self.firth, theta)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        return _derivatives(self.problem.likelihood, self.unlimited, self.firth, theta)


def expected_information(likelihood: Likelihood, theta: Array) -> Array:
    return gram(likelihood.rows.matrix, _weights(likelihood, theta))


def _weights(likelihood: Likelihood, theta: Array) -> Array:
    return likelihood.people * likelihood.family_at(theta).information(likelihood.rows.eta(theta))


def _ridge(unlimited: Array) -> Array:
    return _RIDGE * unlimited @ unlimited.T


def _height(likelihood: Likelihood, unlimited: Array, firth: bool, theta: Array) -> float:
    height = likelihood.at(theta) - theta @ _ridge(unlimited) @ theta / 2
    if firth:
        information = expected_information(likelihood, theta) + unlimited @ unlimited.T
        height += np.linalg.slogdet(information)[1] / 2
    return height


def _derivatives(
    likelihood: Likelihood, unlimited: Array, firth: bool, theta: Array
) -> tuple[Array, Array]:
    gradient, curvature = likelihood.derivatives(theta)
    if firth:
        matrix, weights = likelihood.rows.matrix, _weights(likelihood, theta)
        leverage = weights * np.vecdot(
            matrix, solve(curvature + unlimited @ unlimited.T, matrix.T).T
        )
        risk = likelihood.family.link.inverse(likelihood.rows.eta(theta), NUMPY)
        gradient = gradient + (leverage * (0.5 - risk)) @ matrix
        curvature = curvature + gram(matrix, leverage * risk * (1 - risk))
    return gradient - _ridge(unlimited) @ theta, curvature + _ridge(unlimited)


def maximise_likelihood(
    problem: Problem, unlimited: Array, firth: bool = False, start: Array | None = None
) -> Maximum:
    likelihood = problem.likelihood
    if firth and unlimited.size:
        unlimited = null_space(likelihood.rows.matrix)  # it cures separation, but not an empty cell
    unlimited = np.pad(unlimited, [(0, problem.size - len(unlimited)), (0, 0)])
    peak: Peak = maximise(
        lambda theta: _height(likelihood, unlimited, firth, theta),
        lambda theta: _derivatives(likelihood, unlimited, firth, theta),
        problem.start() if start is None else start,
        problem.inequalities,
        1e-10 if problem.layout.has_noise else _TOLERANCE,  # its derivatives are numerical
    )
    if not peak.converged:
        raise BayesbinError(
            "Maximum likelihood did not converge. Look for covariates that nearly duplicate each "
            "other, or use model.fit(), where the priors steady the estimates."
        )
    normals, bounds = problem.inequalities
    touching = bounds - normals @ peak.theta < touching_distance(likelihood)
    on_boundary = bool((~moves(normals[touching], unlimited)).any())
    return Maximum(problem, peak.theta, peak.curvature, unlimited, on_boundary, firth)


def touching_distance(likelihood: Likelihood) -> float:
    """A risk this near 0 or 1 is on the boundary: no interior maximum comes so close."""
    return min(1e-5, 1e-2 / likelihood.people.sum())
