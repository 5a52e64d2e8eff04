"""A Gaussian log-likelihood from its sufficient statistics, whatever the number of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class GaussianLikelihood(Likelihood):
    """For a model without groups."""

    @cached_property
    def _factor(self) -> Array:
        """R of the columns and the outcome. Their cross products would lose half the digits."""
        outcome = self.events / np.maximum(self.people, 1e-300) - self.rows.offset
        columns = np.vstack([self.rows.matrix.T, outcome]) * np.sqrt(self.people)
        return np.linalg.qr(columns.T, mode="r")

    def at_each(self, theta: Array) -> Array:
        log_sigma = theta[:, -1]
        residuals = theta[:, :-1] @ self._factor[:, :-1].T - self._factor[:, -1]
        squares = np.vecdot(residuals, residuals)
        return -squares * np.exp(-2 * log_sigma) / 2 - self.people.sum() * log_sigma
