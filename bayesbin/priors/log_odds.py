"""A prior on the log odds of some risks, each of which is linear in the parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor


@dataclass(frozen=True, eq=False)
class LogOddsPrior:
    """Given the overall risk, the log odds are independent normal about a common value."""

    rows: Tensor  # of each risk
    shares: Tensor  # of each risk in the overall one
    scale: Tensor

    def risks(self, theta: Tensor) -> Tensor:
        return theta[..., : self.rows.shape[1]] @ self.rows.T

    def _deviations(self, risks: Tensor, xp: Namespace) -> Tensor:
        log_odds = xp.log(risks) - xp.log1p(-risks)
        return (log_odds - log_odds.mean(axis=-1, keepdims=True)) / self.scale

    def log_density(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """Of the log odds ratios. `log_jacobian` makes it a density of the parameters."""
        return -(self._deviations(self.risks(theta), xp) ** 2).sum(axis=-1) / 2

    def log_jacobian(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        variances = (risks := self.risks(theta)) * (1 - risks)
        return xp.log(variances @ self.shares) - xp.log(variances).sum(axis=-1)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """The gradient of `log_density` at one point, and its Gauss-Newton curvature."""
        risks = self.risks(theta)
        slopes = self.rows / (self.scale * risks * (1 - risks))[:, None]
        slopes -= slopes.mean(axis=0)
        return -self._deviations(risks, NUMPY) @ slopes, slopes.T @ slopes

    def gradient(self, theta: Array) -> Array:
        """With the Jacobian's, at each of many points."""
        variances = (risks := self.risks(theta)) * (1 - risks)
        own = -self._deviations(risks, NUMPY) / (self.scale * variances)
        overall = self.shares / (variances @ self.shares)[..., None]
        return np.nan_to_num(own + (1 - 2 * risks) * (overall - 1 / variances)) @ self.rows


@dataclass(frozen=True, eq=False)
class LogOddsCoordinates:
    """For a model whose parameters are these risks and no more.

    An arm without events spreads its risk over orders of magnitude, which the log odds draw in.
    """

    rows: Array

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.inv(self.rows).T

    def theta(self, log_odds: Array) -> Array:
        return special.expit(log_odds) @ self._inverse

    def log_jacobian(self, log_odds: Array) -> Array:
        return (special.log_expit(log_odds) + special.log_expit(-log_odds)).sum(axis=-1)

    def gradient(self, log_odds: Array, by_theta: Array) -> Array:
        """From the gradient by the parameters, with the Jacobian's."""
        risks = special.expit(log_odds)
        return by_theta @ self._inverse.T * risks * (1 - risks) + 1 - 2 * risks

    def placed(self, theta: Array, root: Array) -> tuple[Array, Array]:
        """A normal approximation's mean and root, in these coordinates."""
        risks = self.rows @ theta
        return special.logit(risks), self.rows @ root / (risks * (1 - risks))[:, None]
