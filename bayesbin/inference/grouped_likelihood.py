"""The log-likelihood of a model with varying terms, at a few dozen points at once.

The work has a column for each point, so that a group's effect is one contiguous row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import BLOCK_CELLS, slices
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.families import Family
from bayesbin.inference.likelihood import Likelihood

_ROWS = 2048  # in a block, which then fits the cache
_MOST_DENSE = 12  # effects in a block
_AUXILIARY_STEP = 1e-3


class Quadratic(NamedTuple):
    """An approximate log-likelihood: `score @ theta - theta @ information @ theta / 2`."""

    information: Any  # sparse
    score: Array
    centre: Array  # of the points where it was made

    def at_each(self, theta: Array) -> Array:
        return np.vecdot(theta, self.score - theta @ self.information / 2)


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Some rows of a design, with only the effects that they touch."""

    matrix: Array
    offset: Array | None
    touched: Array
    loadings: Any

    @classmethod
    def of(cls, rows: DesignMatrix, precision: type) -> Self:
        matrix: Array = np.ascontiguousarray(rows.matrix, precision)
        offset = rows.offset[:, None].astype(precision) if rows.offset.any() else None
        loadings = rows.sparse()[:, matrix.shape[1] :].astype(precision)
        used = np.unique(loadings.indices)
        touched, loadings = matrix.shape[1] + used, loadings[:, used]
        is_dense = len(touched) <= _MOST_DENSE
        return cls(matrix, offset, touched, loadings.toarray() if is_dense else loadings)

    @cached_property
    def _transposed(self) -> Any:
        return self.loadings.T.tocsr() if sparse.issparse(self.loadings) else self.loadings.T

    def eta(self, theta: Array) -> Array:
        eta = self.matrix @ theta[: self.matrix.shape[1]]
        eta += self.loadings @ theta.take(self.touched, axis=0)
        return eta if self.offset is None else eta + self.offset

    def add_gradient(self, by_eta: Array, gradient: Array) -> None:
        gradient[: self.matrix.shape[1]] += self.matrix.T @ by_eta
        gradient[self.touched] += self._transposed @ by_eta


class _Block(NamedTuple):
    part: int
    rows: RowBlock
    counts: Array
    repeats: Array | None  # the counts as a column, unless they are all 1
    mean: Array


@dataclass(frozen=True, eq=False)
class GroupedLikelihood(Likelihood):
    @classmethod
    def of(cls, data: Likelihood, kept: Array | slice = slice(None)) -> Self:
        """In the order of the finest groups, so that a block of rows touches few effects."""
        finest = max((place for place, _ in data.rows.groups), key=np.ptp)
        some = np.arange(len(finest))[kept][np.argsort(finest[kept], kind="stable")]
        return cls(data.family, data.rows[some], data.events[some], data.people[some])

    @property
    def precision(self) -> type:
        return self._precision

    @cached_property
    def _row_blocks(self) -> list[_Block]:
        blocks = []
        for index, part in enumerate(self.family.parts):
            counts = part.count(self.events, self.people)
            (counted,) = np.nonzero(counts > 0)
            for some in (counted[span] for span in slices(len(counted), _ROWS)):
                rows, count = RowBlock.of(self.rows[some], self.precision), counts[some]
                repeats = None if (count == 1).all() else count[:, None].astype(self.precision)
                mean = (self.events[some] / self.people[some])[:, None]
                blocks.append(_Block(index, rows, count, repeats, mean))
        return blocks

    def _by_column(self, theta: Array, nudge: float = 0.0) -> Family:
        family = self.family_at(theta.T)
        if family.auxiliary is None:
            return family
        return replace(family, auxiliary=family.auxiliary.T * np.exp(nudge))

    def at_each(self, theta: Array) -> Array:
        columns: Array = np.ascontiguousarray(theta.T, self.precision)
        parts, total = self._by_column(columns).parts, np.zeros(len(theta))
        for index, rows, count, _, mean in self._row_blocks:
            total += count @ parts[index].value(rows.eta(columns), mean, NUMPY)
        return total + self._remainder(theta)

    def add_gradient(self, theta: Array, gradient: Array) -> None:
        """Both have a column for each point."""
        parts, size = self._by_column(theta).parts, self.rows.matrix.shape[1]
        sides = (-1, 1) if self.family.auxiliary_name else ()
        nudged = [self._by_column(theta, side * _AUXILIARY_STEP) for side in sides]
        for index, rows, count, repeats, mean in self._row_blocks:
            eta = rows.eta(theta)
            score = parts[index].score(eta, mean)
            rows.add_gradient(score if repeats is None else repeats * score, gradient)
            for side, family in zip(sides, nudged, strict=True):
                value = count @ family.parts[index].value(eta, mean, NUMPY)
                gradient[size] += side * value / (2 * _AUXILIARY_STEP)
        for side, family in zip(sides, nudged, strict=True):
            values, people = self._outcomes
            remainder = people[:, None] * family.remainder(values[:, None], NUMPY)
            gradient[size] += side * remainder.sum(axis=0) / (2 * _AUXILIARY_STEP)

    def approximated(self, points: Array) -> Quadratic:
        """From the score and the expected information, averaged over rows of parameters."""
        family, (weights, scores) = self.family_at(points), np.empty((2, len(self.rows)))
        # Beside a boundary the information has no bound, and one point would rule its mean.
        average: Any = np.median if family.link.bounded else np.mean
        for some in slices(len(self.rows), _ROWS):
            rows, events, people = self.rows[some], self.events[some], self.people[some]
            eta = rows.eta(points)
            weights[some] = average(_finite(people * family.information(eta)), axis=0)
            score = sum(
                _finite(part.count(events, people) * part.score(eta, events / people))
                for part in family.parts
            )
            scores[some] = (score + weights[some] * (eta - rows.offset)).mean(axis=0)
        return self.summed(weights, scores, points.mean(axis=0))

    @cached_property
    def _design(self) -> Any:
        return self.rows.sparse()

    def summed(self, weights: Array, scores: Array, centre: Array) -> Quadratic:
        """From each row's information, and its score where the parameters are 0."""
        information = ((self._design.T * weights) @ self._design).tocsr()
        return Quadratic(information, self._design.T @ scores, centre)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def eta_moments(rows: DesignMatrix, points: Array) -> Array:
    """The mean and the SD of each row's linear predictor, over rows of parameters."""
    blocks = (rows[some].eta(points) for some in slices(len(rows), BLOCK_CELLS // len(points)))
    return np.hstack([[eta.mean(axis=0), eta.std(axis=0) + 1e-300] for eta in blocks])
