"""The log-likelihood of standardised parameters, for many sets of them at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor, gram
from bayesbin._numerics.blocks import BLOCK_CELLS, BLOCK_ROWS, each, over_blocks, slices
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.families import Family, Observed, Part

_AUXILIARY_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class Likelihood:
    family: Family
    rows: DesignMatrix
    events: Array
    people: Array
    # Shortcuts that take the rows apart hold only then.
    is_sum_over_rows: ClassVar[bool] = True

    @property
    def limiting(self) -> "Likelihood":
        """A sum over rows that never falls in the same directions as this one."""
        return self

    @property
    def observed(self) -> Observed:
        return Observed(self.events, self.people, self.rows.offset)

    @cached_property
    def _parts(self) -> list[tuple[int, DesignMatrix, Array, Array]]:
        """Each part of the family, with the rows that count towards it, their counts and means."""
        counts = [part.count(self.events, self.people) for part in self.family.parts]
        means = self.events / np.maximum(self.people, 1e-300)
        return [
            (j, self.rows[n > 0], n[n > 0], means[n > 0]) for j, n in enumerate(counts) if n.any()
        ]

    @cached_property
    def _outcomes(self) -> tuple[Array, Array]:
        """The distinct outcomes, and how many people had each."""
        values, place = np.unique(
            self.events / np.maximum(self.people, 1e-300), return_inverse=True
        )
        return values, np.bincount(place, self.people)

    @cached_property
    def _precision(self) -> type:
        # Single precision is about three times quicker. It errs by some 1e-7 for each person, in
        # step within a row and at random between rows, which this bound keeps near 0.001 in all.
        many_small_rows = len(self.people) >= 32 and self.people @ self.people <= 1e7
        return np.float32 if many_small_rows and self.family.outcome == "binary" else np.float64

    def family_at(self, theta: Array) -> Family:
        return self.family.given(theta, self.rows.matrix.shape[1])

    def tempered(self, power: float) -> "Likelihood":
        if power == 1:
            return self
        return replace(self, events=power * self.events, people=power * self.people)

    def symbolic(self, theta: Tensor, coefficients: int, xp: Namespace) -> Tensor:
        """At one point, as a plain sum over the rows, which PyTensor can differentiate."""
        family = self.family.given(theta, coefficients, xp)
        return family.kernel(self.rows.eta(theta), self.events, self.people, xp).sum()

    def without_outcomes(self) -> "Likelihood":
        return Likelihood(self.family, self.rows[:1], np.zeros(1), np.zeros(1))

    def at(self, theta: Array) -> float:
        def of_block(part: Part, rows: DesignMatrix, count: Array, mean: Array) -> float:
            return count @ part.value(rows.eta(theta), mean, NUMPY)

        return sum(self._by_block(of_block, theta)) + self._remainder(theta)

    @cached_property
    def _blocks(self) -> list[tuple[int, DesignMatrix, Array, Array]]:
        return [
            (j, rows[block], count[block], mean[block])
            for j, rows, count, mean in self._parts
            for block in slices(len(rows), BLOCK_ROWS)
        ]

    def _by_block[R](
        self, work: Callable[[Part, DesignMatrix, Array, Array], R], theta: Array
    ) -> Iterator[R]:
        parts, cells = self.family_at(theta).parts, 30 * len(self.rows)
        return each(lambda b: work(parts[b[0]], *b[1:]), self._blocks, cells=cells, label="Fitting")

    def at_each(self, theta: Array) -> Array:
        return self.precisely_at_each(theta, self._precision)

    def precisely_at_each(self, theta: Array, precision: type = np.float64) -> Array:
        total = np.zeros(len(theta))
        for index, rows, count, mean in self._parts:
            total += self._summed(theta, index, rows, count.astype(precision), mean)
        if self.family.auxiliary_name is not None:
            for draws in slices(len(theta), BLOCK_CELLS // len(self._outcomes[0]) + 64):
                total[draws] += self._remainder(theta[draws])
        return total

    def _remainder(self, theta: Array) -> Tensor:
        if self.family.auxiliary_name is None:
            return 0
        values, people = self._outcomes
        remainder = self.family_at(theta).remainder(values, NUMPY)
        return remainder @ people if np.ndim(remainder) else remainder

    def _summed(
        self, theta: Array, index: int, rows: DesignMatrix, count: Array, mean: Array
    ) -> Array:
        def of_block(eta: Array, draws: slice, block: slice) -> Array:
            value = self.family_at(theta[draws]).parts[index].value
            return value(eta.astype(count.dtype, copy=False), mean[block], NUMPY) @ count[block]

        return over_blocks(of_block, np.add, rows, theta)

    @cached_property
    def _rounded(self) -> list[tuple[int, DesignMatrix, Array, Array]]:
        def single(values: Array) -> Array:
            return values.astype(self._precision)

        return [
            (j, DesignMatrix(single(rows.matrix), single(rows.offset)), single(count), mean)
            for j, rows, count, mean in self._parts
        ]

    def rough_gradients(self, theta: Array) -> Array:
        """At each of a few points, to some five digits. For models without groups."""
        total, parts = np.zeros(theta.shape), self.family_at(theta).parts
        size = self.rows.matrix.shape[1]
        rounded: Array = theta.astype(self._precision)
        for index, rows, count, mean in self._rounded:
            for block in slices(len(rows), BLOCK_CELLS // len(theta)):
                some = rows[block]
                score = parts[index].score(some.eta(rounded), mean[block])
                total[:, :size] += (score * count[block]) @ some.matrix
        if self.family.auxiliary_name is not None:
            step = _AUXILIARY_STEP * (np.arange(theta.shape[1]) == size)
            rise = self.at_each(theta + step) - self.at_each(theta - step)
            total[:, size] = rise / (2 * _AUXILIARY_STEP)
        return total

    def weights(self, theta: Array) -> Array:
        """Each row's expected information about its linear predictor."""
        return self.people * self.family_at(theta).information(self.rows.eta(theta))

    def expected_information(self, theta: Array) -> Array:
        """About the coefficients."""
        return gram(self.rows.matrix, self.weights(theta))

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """The gradient, and the observed information. For models without groups."""
        gradient, information = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        size = self.rows.matrix.shape[1]

        def of_block(
            part: Part, rows: DesignMatrix, count: Array, mean: Array
        ) -> tuple[Array, Array]:
            score = part.score(eta := rows.eta(theta), mean)
            weights = np.maximum(-count * part.second(eta, mean, score), 0)
            return (count * score) @ rows.matrix, gram(rows.matrix, weights)

        for first, second in self._by_block(of_block, theta):
            gradient[:size] += first
            information[:size, :size] += second
        if self.family.auxiliary_name is not None:
            # The auxiliary parameter is orthogonal to the coefficients, so it needs no cross terms.
            step = _AUXILIARY_STEP * np.eye(len(theta))[size]
            below, here, above = (self.at(theta + sign * step) for sign in (-1, 0, 1))
            gradient[size] = (above - below) / (2 * _AUXILIARY_STEP)
            curvature = (2 * here - above - below) / _AUXILIARY_STEP**2
            information[size, size] = max(curvature, abs(gradient[size]) / 2, 1e-9)
        return gradient, information
