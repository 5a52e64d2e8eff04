"""The priors of all the parameters together, on the scale that the algorithms work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np

from bayesbin.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.errors import BayesbinError
from bayesbin.layout import Layout
from bayesbin.priors import Prior

LKJ_SHAPE = 2.0


@dataclass(frozen=True, repr=False)
class _Logged(Prior):
    """The log of a positive parameter, whose own prior is cut off at zero."""

    positive: Prior

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return self.positive.log_density(xp.exp(x), xp) + x

    def pull(self, x: Array) -> tuple[Array, Array]:
        gradient, curvature = self.positive.pull(np.exp(x))
        slope = gradient * np.exp(x)
        return slope + 1, np.maximum(curvature * np.exp(2 * x) - slope, 0.1)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        values = self.positive.draw(rng, 20 * size + 100)
        if (values > 0).sum() < size:
            raise BayesbinError("A prior on a standard deviation lies mostly below 0. Move it up.")
        return np.log(values[values > 0][:size])


@dataclass(frozen=True, repr=False)
class _PartialCorrelation(Prior):
    """The inverse tanh of a symmetric beta variable on (-1, 1), as in an LKJ matrix."""

    shape: float

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return -2 * self.shape * (x + xp.softplus(-2 * x))

    def pull(self, x: Array) -> tuple[Array, Array]:
        return -2 * self.shape * np.tanh(x), 2 * self.shape / np.cosh(x) ** 2

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        return np.arctanh(2 * rng.beta(self.shape, self.shape, size) - 1)


@dataclass(frozen=True, eq=False)
class JointPrior:
    shapes: tuple[Prior, ...]  # of (theta - location) / scale, independently
    location: Tensor
    scale: Tensor

    @classmethod
    def of(cls, priors: Sequence[Prior], spread: Array, layout: Layout) -> "JointPrior":
        """`priors` are those of the coefficients, then those of the noise and the group SDs."""
        entries = []
        for index, prior in enumerate(priors):
            shape, location, scale = prior.standard()
            if index < len(spread):
                entries.append((shape, spread[index] * location, spread[index] * scale))
            else:
                entries.append(
                    (_Logged(prior), 0, 1) if location else (_Logged(shape), log(scale), 1)
                )
        for width, _ in layout.shapes:
            columns = [column for row in range(width) for column in range(row)]
            entries += [
                (_PartialCorrelation(LKJ_SHAPE + (width - 2 - c) / 2), 0, 1) for c in columns
            ]
        shapes, locations, scales = zip(*entries, strict=True)
        return cls(shapes, np.array(locations, dtype=float), np.array(scales, dtype=float))

    @cached_property
    def _by_shape(self) -> dict[Prior, Array]:
        found: dict[Prior, list[int]] = {}
        for index, shape in enumerate(self.shapes):
            found.setdefault(shape, []).append(index)
        return {shape: np.array(indices) for shape, indices in found.items()}

    @property
    def flat(self) -> Array:
        return np.array([not shape.proper for shape in self.shapes])

    def first(self, count: int) -> "JointPrior":
        return JointPrior(self.shapes[:count], self.location[:count], self.scale[:count])

    def with_shapes(self, changes: dict[int, Prior]) -> "JointPrior":
        return replace(self, shapes=tuple(changes.get(j, s) for j, s in enumerate(self.shapes)))

    def log_density(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        z = (theta[..., : len(self.shapes)] - self.location) / self.scale
        return sum(s.log_density(z[..., j], xp).sum(axis=-1) for s, j in self._by_shape.items())

    def pull(self, theta: Array) -> tuple[Array, Array]:
        """The gradient, and each parameter's curvature, at one point or at each of many."""
        z = (theta - self.location) / self.scale
        gradient, curvature = np.empty_like(z), np.empty_like(z)
        for shape, j in self._by_shape.items():
            gradient[..., j], curvature[..., j] = shape.pull(z[..., j])
        return gradient / self.scale, curvature / self.scale**2

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        z = np.column_stack([shape.draw(rng, size) for shape in self.shapes])
        return self.location + self.scale * z
