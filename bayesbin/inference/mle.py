"""Maximum likelihood within the valid region, and Firth's penalised form of it."""

from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, gram
from bayesbin._numerics.newton import Optimum, maximise, solve
from bayesbin.errors import BayesbinError
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.separation import moves, null_space

_TOLERANCE = 1e-13
# Where the likelihood never falls, this stops the search within about 1e-10 of the limiting risks.
_RIDGE = 1e-12


@dataclass(frozen=True, eq=False)
class Maximum:
    posterior: LogPosterior
    theta: Array
    curvature: Array  # observed, with that of any boundary it presses on
    separation: Array  # directions in which no maximum exists, in columns
    walls: Array  # the normals of the bounds that it rests on, in rows
    firth: bool

    @property
    def on_boundary(self) -> bool:
        return bool(len(self.walls))

    @property
    def information(self) -> Array:
        """Expected for the coefficients, and observed for the auxiliary parameter, as in R."""
        information, size = self.curvature.copy(), self.posterior.layout.coefficients
        information[:size, :size] = self.posterior.likelihood.expected_information(self.theta)
        return information + _ridge(self.separation)

    def height(self, theta: Array) -> float:
        """What was maximised."""
        return _height(self.posterior.likelihood, self.separation, self.firth, theta)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        return _derivatives(self.posterior.likelihood, self.separation, self.firth, theta)


def _ridge(separation: Array) -> Array:
    return _RIDGE * separation @ separation.T


def _height(likelihood: Likelihood, separation: Array, firth: bool, theta: Array) -> float:
    height = likelihood.at(theta) - theta @ _ridge(separation) @ theta / 2
    if firth:
        information = likelihood.expected_information(theta) + separation @ separation.T
        height += np.linalg.slogdet(information)[1] / 2
    return height


def _derivatives(
    likelihood: Likelihood, separation: Array, firth: bool, theta: Array
) -> tuple[Array, Array]:
    gradient, curvature = likelihood.derivatives(theta)
    if firth:
        matrix, weights = likelihood.rows.matrix, likelihood.weights(theta)
        leverage = weights * np.vecdot(
            matrix, solve(curvature + separation @ separation.T, matrix.T).T
        )
        risk = likelihood.family.link.inverse(likelihood.rows.eta(theta), NUMPY)
        gradient = gradient + (leverage * (0.5 - risk)) @ matrix
        curvature = curvature + gram(matrix, leverage * risk * (1 - risk))
    return gradient - _ridge(separation) @ theta, curvature + _ridge(separation)


def maximise_likelihood(
    posterior: LogPosterior, separation: Array, firth: bool = False, start: Array | None = None
) -> Maximum:
    likelihood = posterior.likelihood
    if firth and separation.size:
        separation = null_space(
            likelihood.rows.matrix
        )  # it cures separation, but not an empty cell
    separation = np.pad(separation, [(0, posterior.size - len(separation)), (0, 0)])
    optimum: Optimum = maximise(
        lambda theta: _height(likelihood, separation, firth, theta),
        lambda theta: _derivatives(likelihood, separation, firth, theta),
        posterior.start() if start is None else start,
        posterior.inequalities,
        1e-10 if posterior.layout.has_auxiliary else _TOLERANCE,  # its derivatives are numerical
    )
    if not optimum.converged:
        raise BayesbinError(
            "Maximum likelihood did not converge. Look for covariates that nearly duplicate each "
            "other, or use model.fit(), where the priors steady the estimates."
        )
    normals, bounds = posterior.inequalities
    touching = bounds - normals @ optimum.theta < touching_distance(likelihood)
    walls = normals[touching][~moves(normals[touching], separation)]
    return Maximum(posterior, optimum.theta, optimum.curvature, separation, walls, firth)


def touching_distance(likelihood: Likelihood) -> float:
    """A risk this near 0 or 1 is on the boundary: no interior maximum comes so close."""
    return min(1e-5, 1e-2 / likelihood.people.sum())
