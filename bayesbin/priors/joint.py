"""The priors of all the parameters together, on the scale that the algorithms work on.

A prior is a distribution on a linear combination of the parameters. A block of combinations may
share a scale that is learnt, and some may be seen through the inverse link.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin._numerics.parameters import Layout
from bayesbin.errors import BayesbinError
from bayesbin.priors.distributions import Flat, HalfNormal, Prior
from bayesbin.priors.hierarchical import Hyperprior
from bayesbin.priors.log_odds import LogOddsPrior

LKJ_SHAPE = 2.0
SCALE_PRIOR = HalfNormal(2.5)  # of a refit's learnt scale: flat near zero, so that it can vanish


@dataclass(frozen=True, repr=False)
class _Logged(Prior):
    """The log of a positive parameter, whose own prior is cut off at zero."""

    positive: Prior

    def log_density(self, x: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return self.positive.log_density(xp.exp(x), xp) + x

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        gradient, curvature = self.positive.derivatives(np.exp(x))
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

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        return -2 * self.shape * np.tanh(x), 2 * self.shape / np.cosh(x) ** 2

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        return np.arctanh(2 * rng.beta(self.shape, self.shape, size) - 1)


@dataclass(frozen=True, eq=False)
class JointPrior:
    shapes: tuple[Prior, ...]  # of (combination - location) / scale, independently
    location: Tensor
    scale: Tensor
    matrix: Tensor  # a combination in each row
    # The rows that share a scale. `scale` holds it at one value, and `learning` sets it free.
    blocks: tuple[tuple[int, ...], ...] = ()
    log_odds: LogOddsPrior | None = None  # the rows that it stands in for are flat
    hyperprior: Hyperprior = Hyperprior()  # noqa: RUF009 (it is frozen)

    @classmethod
    def of(cls, priors: Sequence[Prior], rows: Array, layout: Layout) -> "JointPrior":
        """`priors` are on the coefficients' combinations in `rows`, then on the others."""
        entries = []
        for index, prior in enumerate(priors):
            shape, location, scale = prior.standard()
            if index < len(rows):
                entries.append((shape, location, scale))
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
        matrix = np.eye(len(shapes))
        matrix[: len(rows), : len(rows)] = rows
        return cls(shapes, np.array(locations, dtype=float), np.array(scales, dtype=float), matrix)

    @classmethod
    def flat_on(cls, size: int) -> "JointPrior":
        return cls((Flat(),) * size, np.zeros(size), np.ones(size), np.eye(size))

    @cached_property
    def _by_shape(self) -> dict[Prior, Array]:
        found: dict[Prior, list[int]] = {}
        for index, shape in enumerate(self.shapes):
            found.setdefault(shape, []).append(index)
        return {shape: np.array(indices) for shape, indices in found.items()}

    @cached_property
    def directions(self) -> Array:
        """In rows, the change of the parameters that raises one combination alone by 1."""
        return np.linalg.inv(self.matrix).T

    @property
    def flat(self) -> Array:
        return np.array([not shape.proper for shape in self.shapes])

    @cached_property
    def members(self) -> Array:
        """By block, 1 for each of its own among all the blocks' combinations."""
        return np.repeat(np.eye(len(self.blocks)), list(map(len, self.blocks)), axis=1)

    @property
    def block_scales(self) -> Array:
        return self.scale[[block[0] for block in self.blocks]]

    def at_scales(self, scales: Array) -> "JointPrior":
        scale = self.scale.copy()
        for block, value in zip(self.blocks, scales, strict=True):
            scale[list(block)] = value
        return replace(self, scale=scale)

    def first(self, count: int) -> "JointPrior":
        log_odds = self.log_odds and replace(self.log_odds, rows=self.log_odds.rows[:, :count])
        placement = self.location[:count], self.scale[:count], self.matrix[:count, :count]
        return JointPrior(self.shapes[:count], *placement, self.blocks, log_odds, self.hyperprior)

    def with_shapes(self, changes: dict[int, Prior]) -> "JointPrior":
        return replace(self, shapes=tuple(changes.get(j, s) for j, s in enumerate(self.shapes)))

    def combinations(self, theta: Tensor) -> Tensor:
        return theta[..., : len(self.shapes)] @ self.matrix.T

    def _standardised(self, theta: Tensor) -> Tensor:
        return (self.combinations(theta) - self.location) / self.scale

    def log_kernel(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """Without the Jacobian of any log odds, whose spike at a risk of 0 is no useful mode."""
        z = self._standardised(theta)
        total = sum(
            (shape.log_density(z[..., j], xp) - shape.log_jacobian(z[..., j], xp)).sum(axis=-1)
            for shape, j in self._by_shape.items()
        )
        return total if self.log_odds is None else total + self.log_odds.log_density(theta, xp)

    def log_density(self, theta: Tensor, xp: Namespace = NUMPY) -> Tensor:
        z, odds = self._standardised(theta), self.log_odds
        total = sum(s.log_density(z[..., j], xp).sum(axis=-1) for s, j in self._by_shape.items())
        if odds is None:
            return total
        return total + odds.log_density(theta, xp) + odds.log_jacobian(theta, xp)

    def learning(self, theta: Tensor, log_scales: Tensor, xp: Namespace = NUMPY) -> Tensor:
        """What to add to `log_density` for the `hyperprior`'s log scales to be parameters too."""
        squares = self.combinations(theta)[..., np.concatenate(self.blocks)] ** 2 @ self.members.T
        precision = xp.exp(-2 * log_scales[..., : len(self.blocks)]) + self.hyperprior.floors
        normal = self.members.sum(axis=1) * xp.log(precision) - squares * precision
        held = -squares * self.block_scales**-2
        return (normal - held).sum(axis=-1) / 2 + self.hyperprior.log_density(log_scales, xp)

    def _by_combination(self, theta: Array) -> tuple[Array, Array]:
        """The gradient and the curvature by each combination."""
        z = self._standardised(theta)
        gradient, curvature = np.empty_like(z), np.empty_like(z)
        for shape, j in self._by_shape.items():
            gradient[..., j], curvature[..., j] = shape.derivatives(z[..., j])
        return gradient / self.scale, curvature / self.scale**2

    def gradient(self, theta: Array) -> Array:
        """Of `log_density`, at each of many points."""
        gradient, z = np.zeros(theta.shape), self._standardised(theta)
        for shape, j in self._by_shape.items():
            z[:, j] = shape.derivatives(z[:, j])[0] + shape.jacobian_gradient(z[:, j])
        gradient[:, : len(self.shapes)] = z / self.scale @ self.matrix
        return gradient if self.log_odds is None else gradient + self.log_odds.gradient(theta)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """The gradient of `log_kernel` at one point, and a curvature for Newton steps."""
        first, second = self._by_combination(theta)
        gradient, curvature = first @ self.matrix, (self.matrix.T * second) @ self.matrix
        if self.log_odds is None:
            return gradient, curvature
        first, second = self.log_odds.derivatives(theta)
        return gradient + first, curvature + second

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """For a prior with no flat row."""
        values = np.column_stack([shape.draw(rng, size) for shape in self.shapes]) * self.scale
        for block, sd in zip(self.blocks, self.hyperprior.draw(rng, size).T, strict=True):
            values[:, block] *= sd[:, None] / self.scale[block[0]]
        return (self.location + values) @ self.directions
