"""The log-likelihood of standardised parameters, for many sets of them at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesbin.arrays import NUMPY, Array
from bayesbin.blocks import over_blocks
from bayesbin.design.matrix import Rows
from bayesbin.families import Binomial, Part


@dataclass(frozen=True, eq=False)
class Likelihood:
    family: Binomial
    rows: Rows
    events: Array
    people: Array

    @cached_property
    def parts(self) -> list[tuple[Part, Rows, Array]]:
        """Each part of the family, with only the rows that count towards it."""
        counts = [(part, part.count(self.events, self.people)) for part in self.family.parts]
        return [(part, self.rows[n != 0], n[n != 0]) for part, n in counts if n.any()]

    @cached_property
    def _precision(self) -> type:
        # Single precision is about three times quicker. It errs by some 1e-7 for each person, in
        # step within a row and at random between rows, which this bound keeps near 0.001 in all.
        many_small_rows = len(self.people) >= 256 and self.people @ self.people <= 1e7
        return np.float32 if many_small_rows else np.float64

    def without_outcomes(self) -> "Likelihood":
        return Likelihood(self.family, self.rows[:1], np.zeros(1), np.zeros(1))

    def at(self, theta: Array) -> float:
        return sum(n @ part.value(rows.eta(theta), NUMPY) for part, rows, n in self.parts)

    def at_each(self, theta: Array) -> Array:
        total = np.zeros(len(theta))
        for part, rows, count in self.parts:
            total += self._summed(part, rows, count.astype(self._precision), theta)
        return total

    def _summed(self, part: Part, rows: Rows, count: Array, theta: Array) -> Array:
        def of_block(eta: Array, block: slice) -> Array:
            return part.value(eta.astype(count.dtype, copy=False), NUMPY) @ count[block]

        return over_blocks(of_block, np.add, rows.matrix, rows.offset, theta)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """The gradient, and the observed information."""
        gradient, information = np.zeros(len(theta)), np.zeros((len(theta), len(theta)))
        for part, rows, count in self.parts:
            first, second = part.derivatives(rows.eta(theta))
            gradient += (count * first) @ rows.matrix
            information += gram(rows.matrix, np.maximum(-count * second, 0))
        return gradient, information


def gram(matrix: Array, weights: Array) -> Array:
    """The weighted sum of the rows' outer products."""
    rooted = matrix * np.sqrt(weights)[:, None]
    return rooted.T @ rooted
