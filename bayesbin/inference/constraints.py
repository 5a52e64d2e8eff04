"""The parameters that give valid risks, and coordinates that cover exactly those.

One coordinate moves the parameters along a direction that raises every row's risk: the intercept,
where there is one. It says how far they are from the boundary, and the others are free.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.extremes import all_below_zero
from bayesbin._numerics.parameters import Layout
from bayesbin.errors import BayesbinError
from bayesbin.inference.transforms import BoundaryTransform
from bayesbin.links import Link


@dataclass(frozen=True, eq=False)
class ValidRegion:
    """Every row has eta below 0 or, if `two_sided`, between 0 and 1."""

    rows: DesignMatrix
    direction: Tensor
    pivot: Tensor  # 1 at the boundary coordinate, 0 elsewhere
    two_sided: bool
    layout: Layout

    @classmethod
    def of(
        cls, link: Link, rows: DesignMatrix, has_intercept: bool, layout: Layout
    ) -> "ValidRegion":
        two_sided = bool(np.isfinite(link.unit_interval[0]))
        if two_sided and rows.offset.any():
            raise BayesbinError(
                f"An offset is not supported under the {link.name} link. Make it a covariate with "
                "a tight prior at 1, or use another link."
            )
        direction = np.zeros(layout.size)
        if has_intercept:
            direction[0] = 1
        else:
            direction[: layout.coefficients] = _rising_direction(rows.matrix, link)
        pivot = np.arange(layout.size) == np.abs(direction).argmax()
        return cls(rows, direction, pivot.astype(float), two_sided, layout)

    @cached_property
    def _unit(self) -> Tensor:
        """The steps along the direction that raise each row's eta by 1."""
        unit = 1 / (self.rows.matrix @ self.direction[: self.layout.coefficients])
        return 1.0 if isinstance(unit, np.ndarray) and (unit == 1).all() else unit

    @cached_property
    def _above_ceiling(self) -> DesignMatrix:
        return self.rows.affine(self._unit, -float(self.two_sided) * self._unit)

    @cached_property
    def _below_floor(self) -> DesignMatrix:
        return self.rows.affine(-self._unit)

    @cached_property
    def inequalities(self) -> tuple[Array, Array]:
        """A and b of A theta <= b, for a model without groups."""
        matrix, offset = self.rows.matrix, self.rows.offset
        if not self.two_sided:
            return matrix, -offset
        return np.hstack([matrix.T, -matrix.T]).T, np.concatenate([1 - offset, offset])

    def contains(self, theta: Array) -> Array:
        inside = all_below_zero(self._above_ceiling, theta)
        return inside & all_below_zero(self._below_floor, theta) if self.two_sided else inside

    def interior(self, eta: float) -> Array:
        """A valid point at which the highest row has the given valid `eta`."""
        return self.direction * ((eta - self.rows.offset) * self._unit).min()

    def _along(self, theta: Tensor, steps: Tensor) -> Tensor:
        return theta + steps[..., None] * self.direction

    def _steps(self, theta: Tensor) -> Tensor:
        return (theta @ self.pivot) / (self.direction @ self.pivot)

    def _headroom(self, theta: Tensor, xp: Namespace) -> Tensor:
        """The steps that would take the highest row to a risk of 1."""
        return -xp.highest(self._above_ceiling, theta)

    def _grounded(self, slopes: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        """The slopes moved until the lowest risk is 0, and the highest risk then."""
        grounded = self._along(slopes, xp.highest(self._below_floor, slopes))
        return grounded, xp.maximum(xp.highest(self.rows, grounded), 1e-12)

    def theta(
        self, position: Tensor, transform: BoundaryTransform, xp: Namespace
    ) -> tuple[Tensor, Tensor]:
        """The valid parameters at a position, and the log Jacobian up to a constant."""
        u, slopes = position @ self.pivot, position * (1 - self.pivot)
        if not self.two_sided:
            ceiling = self._headroom(slopes, xp)
            slack, log_jacobian = transform.slack(u, ceiling, xp)
            return self._along(slopes, ceiling - slack), log_jacobian
        # The slopes and group effects shrink together until the risks span less than 1.
        shrinks = np.ones(self.layout.size)
        shrinks[self.layout.coefficients : self.layout.with_priors] = 0
        grounded, span = self._grounded(slopes, xp)
        squeezed, log_slope = transform.squeeze(span, xp)
        lowest = grounded * (1 - shrinks + shrinks * (squeezed / span)[..., None])
        # Where a step raises every row alike, the highest risk is known without another pass.
        room = 1 - squeezed if isinstance(self._unit, float) else self._headroom(lowest, xp)
        fraction, log_jacobian = transform.fraction(u, self._steps(lowest), room, xp)
        log_shrinkage = (shrinks.sum() - 2) * xp.log(squeezed / span) + log_slope
        return self._along(lowest, room * fraction), log_jacobian + xp.log(room) + log_shrinkage

    def position(self, theta: Array, transform: BoundaryTransform) -> Array:
        """The inverse of `theta`, without groups. A point outside is reflected in the boundary."""
        steps = self._steps(theta)
        slopes = self._along(theta, -steps)
        headroom, above_floor = np.abs(self._headroom(theta, NUMPY)), None
        if self.two_sided:
            lowest, span = self._grounded(slopes, NUMPY)
            above_floor = np.abs(steps - self._steps(lowest))
            slopes = slopes * (transform.unsqueeze(np.minimum(span, 1 / span)) / span)[..., None]
        return slopes + transform.inverse(headroom, above_floor, steps)[..., None] * self.pivot


def _rising_direction(matrix: Array, link: Link) -> Array:
    direction = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
    if (matrix @ direction).min() > 1e-6:
        return np.where(np.abs(direction) > 1e-12, direction, 0)
    from scipy.optimize import linprog

    found = linprog(matrix.mean(axis=0), -matrix, -np.ones(len(matrix)), bounds=(None, None))
    if not found.success:
        raise BayesbinError(
            f"Without an intercept, no coefficients keep every risk strictly between 0 and 1 under "
            f"the {link.name} link. Add an intercept, or use the logit link."
        )
    return found.x
