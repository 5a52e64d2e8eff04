"""Ways to turn a free coordinate `u` into a valid distance from the boundary.

Each method returns a value and the log of its derivative, up to a constant.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array, Namespace, Tensor

type Mapped = tuple[Tensor, Tensor]


class BoundaryTransform(ABC):
    @abstractmethod
    def slack(self, u: Tensor, ceiling: Tensor, xp: Namespace) -> Mapped:
        """A distance below the ceiling."""

    @abstractmethod
    def fraction(self, u: Tensor, floor: Tensor, room: Tensor, xp: Namespace) -> Mapped:
        """A place between the floor, 0, and the ceiling, 1."""

    def squeeze(self, span: Tensor, xp: Namespace) -> Mapped:
        """A range of risks below 1, from any positive one."""
        return xp.tanh(span), -2 * (span + xp.softplus(-2 * span))

    def unsqueeze(self, span: Array) -> Array:
        return np.arctanh(span)

    @abstractmethod
    def inverse(self, headroom: Array, above_floor: Array | None, steps: Array) -> Array:
        """The `u` of a point `steps` along the direction, at these distances from the bounds."""


class Cubic(BoundaryTransform):
    """For proposals: a distance behaves like a gamma variable, whose cube root is nearly normal."""

    def slack(self, u: Array, ceiling: Array, xp: Namespace) -> Mapped:
        return u * u**2, np.log(np.maximum(u, 0) ** 2)

    def fraction(self, u: Array, floor: Array, room: Array, xp: Namespace) -> Mapped:
        # The distribution function of Beta(3, 3) is cubic at both ends.
        return u * u**2 * (10 - 15 * u + 6 * u**2), np.log(np.maximum(u * (1 - u), 0) ** 2)

    def inverse(self, headroom: Array, above_floor: Array | None, steps: Array) -> Array:
        if above_floor is None:
            return np.cbrt(headroom)
        return special.betaincinv(3, 3, above_floor / (above_floor + headroom))


@dataclass(frozen=True)
class Soft(BoundaryTransform):
    """For NUTS at the boundary: linear beyond about a standard error, and exponential within."""

    steepness: Tensor

    def slack(self, u: Tensor, ceiling: Tensor, xp: Namespace) -> Mapped:
        return xp.softplus(u) / self.steepness, -xp.softplus(-u)

    def fraction(self, u: Tensor, floor: Tensor, room: Tensor, xp: Namespace) -> Mapped:
        beyond = xp.softplus(u - self.steepness)
        return (xp.softplus(u) - beyond) / self.steepness, -xp.softplus(-u) - beyond

    def inverse(self, headroom: Array, above_floor: Array | None, steps: Array) -> Array:
        def rise(x: Array) -> Array:
            return np.log(-np.expm1(-self.steepness * x))

        if above_floor is None:
            return self.steepness * headroom + rise(headroom)
        fraction = above_floor / (above_floor + headroom)
        return self.steepness * fraction + rise(fraction) - rise(1 - fraction)


@dataclass(frozen=True)
class Gentle(Soft):
    """For NUTS away from the boundary: `u` is the intercept itself, until the boundary is near.

    Measuring from a distant boundary would bring its kinks into a posterior that has none.
    """

    def slack(self, u: Tensor, ceiling: Tensor, xp: Namespace) -> Mapped:
        return super().slack(self.steepness * (ceiling - u), ceiling, xp)

    def fraction(self, u: Tensor, floor: Tensor, room: Tensor, xp: Namespace) -> Mapped:
        fraction, log_slope = super().fraction(self.steepness * (u - floor) / room, floor, room, xp)
        return fraction, log_slope - xp.log(room)

    def squeeze(self, span: Tensor, xp: Namespace) -> Mapped:
        excess = xp.log1p(span**8) / 8
        return span * xp.exp(-excess), -9 * excess

    def unsqueeze(self, span: Array) -> Array:
        return span / (1 - span**8) ** (1 / 8)

    def inverse(self, headroom: Array, above_floor: Array | None, steps: Array) -> Array:
        return steps
