"""The parameters that give valid risks, and coordinates that cover exactly those.

One coordinate moves the parameters along a direction that raises every row's risk: the intercept,
where there is one. It says how far they are from the boundary, and the others are free.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from bayesbin.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.design.matrix import Rows
from bayesbin.errors import BayesbinError
from bayesbin.links import Link


class Stretch(Protocol):
    """Turns the boundary coordinate `u` into a distance, and gives the log of its derivative."""

    def slack(self, u: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        """A distance below the ceiling."""

    def fraction(self, u: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        """A place between the floor, 0, and the ceiling, 1."""

    def inverse(self, distance: Array, two_sided: bool) -> Array: ...


class Cubic:
    """For proposals: a distance behaves like a gamma variable, whose cube root is nearly normal."""

    def slack(self, u: Array, xp: Namespace) -> tuple[Array, Array]:
        return u**3, np.log(3 * np.maximum(u, 0) ** 2)

    def fraction(self, u: Array, xp: Namespace) -> tuple[Array, Array]:
        # The distribution function of Beta(3, 3) is cubic at both ends.
        return u**3 * (10 - 15 * u + 6 * u**2), np.log(30 * np.maximum(u * (1 - u), 0) ** 2)

    def inverse(self, distance: Array, two_sided: bool) -> Array:
        return special.betaincinv(3, 3, distance) if two_sided else np.cbrt(distance)


@dataclass(frozen=True)
class Soft:
    """For NUTS: linear beyond about a standard error from the boundary, and exponential within."""

    steepness: Tensor

    def slack(self, u: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        return xp.softplus(u) / self.steepness, -xp.softplus(-u)

    def fraction(self, u: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        beyond = xp.softplus(u - self.steepness)
        return (xp.softplus(u) - beyond) / self.steepness, -xp.softplus(-u) - beyond

    def inverse(self, distance: Array, two_sided: bool) -> Array:
        def rise(x: Array) -> Array:
            return np.log(-np.expm1(-self.steepness * x))

        return self.steepness * distance + rise(distance) - (rise(1 - distance) if two_sided else 0)


@dataclass(frozen=True, eq=False)
class Region:
    """Every row has eta below 0 or, if `two_sided`, between 0 and 1."""

    matrix: Tensor
    offset: Tensor
    direction: Tensor
    pivot: Tensor  # 1 at the boundary coordinate, 0 elsewhere
    two_sided: bool

    @classmethod
    def of(cls, link: Link, rows: Rows, has_intercept: bool) -> "Region":
        two_sided = bool(np.isfinite(link.unit_interval[0]))
        if two_sided and rows.offset.any():
            raise BayesbinError(
                f"An offset is not supported under the {link.name} link. Make it a covariate with "
                "a tight prior at 1, or use another link."
            )
        unit = np.eye(rows.matrix.shape[1])
        direction = unit[0] if has_intercept else _rising_direction(rows.matrix, link)
        return cls(rows.matrix, rows.offset, direction, unit[np.abs(direction).argmax()], two_sided)

    @cached_property
    def _per_step(self) -> tuple[Tensor, Tensor, Tensor]:
        """The rows, their offsets and 1, each in steps along the direction."""
        step = self.matrix @ self.direction
        return self.matrix / step[:, None], self.offset / step, 1 / step

    @cached_property
    def inequalities(self) -> tuple[Array, Array]:
        """A and b of A theta <= b."""
        if not self.two_sided:
            return self.matrix, -self.offset
        return np.vstack([self.matrix, -self.matrix]), np.concatenate(
            [self.offset + 1, self.offset]
        )

    def contains(self, theta: Array) -> Array:
        normals, bounds = self.inequalities
        return NUMPY.highest(normals, -bounds, theta) < 0

    def interior(self, eta: float) -> Array:
        """A valid point at which the highest row has the given valid `eta`."""
        _, offset, unit = self._per_step
        return self.direction * (eta * unit - offset).min()

    def _along(self, theta: Tensor, steps: Tensor) -> Tensor:
        return theta + steps[..., None] * self.direction

    def _headroom(self, theta: Tensor, xp: Namespace) -> Tensor:
        """The steps that would take the highest row to a risk of 1."""
        matrix, offset, unit = self._per_step
        return -xp.highest(matrix, offset - float(self.two_sided) * unit, theta)

    def _grounded(self, slopes: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        """The slopes moved until the lowest risk is 0, and the highest risk then."""
        matrix, offset, _ = self._per_step
        grounded = self._along(slopes, xp.highest(-matrix, offset, slopes))
        return grounded, xp.maximum(xp.highest(self.matrix, self.offset, grounded), 1e-12)

    def theta(self, position: Tensor, stretch: Stretch, xp: Namespace) -> tuple[Tensor, Tensor]:
        """The valid parameters at a position, and the log Jacobian up to a constant."""
        u, slopes = position @ self.pivot, position * (1 - self.pivot)
        if not self.two_sided:
            slack, log_jacobian = stretch.slack(u, xp)
            return self._along(slopes, self._headroom(slopes, xp) - slack), log_jacobian
        grounded, span = self._grounded(slopes, xp)
        shrink = xp.tanh(span) / span
        lowest = grounded * shrink[..., None]
        room = self._headroom(lowest, xp)
        fraction, log_jacobian = stretch.fraction(u, xp)
        slope_count = (1 - self.pivot).sum()
        log_shrinkage = (slope_count - 1) * xp.log(shrink) - 2 * (span + xp.softplus(-2 * span))
        return self._along(lowest, room * fraction), log_jacobian + xp.log(room) + log_shrinkage

    def position(self, theta: Array, stretch: Stretch) -> Array:
        """The inverse of `theta`. A point outside is first reflected in the boundary."""
        slopes = self._along(theta, -(theta @ self.pivot) / (self.direction @ self.pivot))
        distance = np.abs(self._headroom(theta, NUMPY))
        if self.two_sided:
            lowest, span = self._grounded(slopes, NUMPY)
            above_floor = np.abs((theta - lowest) @ self.pivot / (self.direction @ self.pivot))
            distance = above_floor / (above_floor + distance)
            slopes = slopes * (np.arctanh(np.minimum(span, 1 / span)) / span)[..., None]
        return slopes + stretch.inverse(distance, self.two_sided)[..., None] * self.pivot


def _rising_direction(matrix: Array, link: Link) -> Array:
    direction = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0]
    if (matrix @ direction).min() > 1e-6:
        return direction
    from scipy.optimize import linprog

    found = linprog(matrix.mean(axis=0), -matrix, -np.ones(len(matrix)), bounds=(None, None))
    if not found.success:
        raise BayesbinError(
            f"Without an intercept, no coefficients keep every risk strictly between 0 and 1 under "
            f"the {link.name} link. Add an intercept, or use the logit link."
        )
    return found.x
