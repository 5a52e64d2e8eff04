"""The priors of all the coefficients together, on the standardised parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesbin.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin.priors import Prior


@dataclass(frozen=True, eq=False)
class JointPrior:
    shapes: tuple[Prior, ...]  # of (theta - location) / scale, independently
    location: Tensor
    scale: Tensor

    @classmethod
    def of(cls, priors: Sequence[Prior], spread: Array) -> "JointPrior":
        shapes, location, scale = zip(*(prior.standard() for prior in priors), strict=True)
        return cls(shapes, spread * location, spread * scale)

    @cached_property
    def _by_shape(self) -> dict[Prior, Array]:
        found: dict[Prior, list[int]] = {}
        for index, shape in enumerate(self.shapes):
            found.setdefault(shape, []).append(index)
        return {shape: np.array(indices) for shape, indices in found.items()}

    @property
    def flat(self) -> Array:
        return np.array([not shape.proper for shape in self.shapes])

    def with_shapes(self, changes: dict[int, Prior]) -> "JointPrior":
        return replace(self, shapes=tuple(changes.get(j, s) for j, s in enumerate(self.shapes)))

    def log_density(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        z = (theta - self.location) / self.scale
        return sum(s.log_density(z[..., j], xp).sum(axis=-1) for s, j in self._by_shape.items())

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        z = (theta - self.location) / self.scale
        gradient, curvature = np.empty_like(z), np.empty_like(z)
        for shape, j in self._by_shape.items():
            gradient[j], curvature[j] = shape.pull(z[j])
        return gradient / self.scale, np.diag(curvature / self.scale**2)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        z = np.column_stack([shape.draw(rng, size) for shape in self.shapes])
        return self.location + self.scale * z
