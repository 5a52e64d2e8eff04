"""Standardised parameters, `theta`, in which every algorithm works.

With an intercept, theta[0] is the linear predictor at the columns' means. Every other entry is a
slope times its column's standard deviation.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin._numerics.arrays import Array, Tensor
from bayesbin._numerics.design_matrix import DesignMatrix


@dataclass(frozen=True, eq=False)
class Scaling:
    centre: Array
    spread: Array
    mean_offset: float
    has_intercept: bool

    @classmethod
    def of(cls, rows: DesignMatrix, people: Array, has_intercept: bool) -> "Scaling":
        share = people / people.sum()
        mean = share @ rows.matrix
        spread = np.sqrt([share @ (x - m) ** 2 for x, m in zip(rows.matrix.T, mean, strict=True)])
        spread[np.ptp(rows.matrix, axis=0) == 0] = 1
        if not has_intercept:
            return cls(np.zeros_like(mean), spread, 0.0, False)
        return cls(np.append(0, mean[1:]), spread, float(share @ rows.offset), True)

    def rows(self, rows: DesignMatrix) -> DesignMatrix:
        matrix = rows.matrix - self.centre
        matrix /= self.spread
        return DesignMatrix(matrix, rows.offset - self.mean_offset, rows.groups)

    def unscaled(self, rows: DesignMatrix) -> DesignMatrix:
        matrix = rows.matrix * self.spread + self.centre
        return DesignMatrix(matrix, rows.offset + self.mean_offset, rows.groups)

    @cached_property
    def linear(self) -> Array:
        """The derivative of the coefficients (columns) by the standardised parameters (rows)."""
        matrix = np.diag(1 / self.spread)
        matrix[:, 0] -= self.centre / self.spread
        return matrix

    def coefficients(self, theta: Tensor) -> Tensor:
        """Coefficients on the data's own scale. Any parameters after them stay as they are."""
        size = len(self.spread)
        coef = theta[..., :size] @ self.linear - self.mean_offset * (np.arange(size) == 0)
        has_more = isinstance(theta, np.ndarray) and theta.shape[-1] > size
        return np.concatenate([coef, theta[..., size:]], axis=-1) if has_more else coef

    def theta(self, coef: Array) -> Array:
        theta, size = coef.copy(), len(self.spread)
        theta[..., :size] *= self.spread
        theta[..., 0] += coef[..., :size] @ self.centre + self.mean_offset
        return theta
