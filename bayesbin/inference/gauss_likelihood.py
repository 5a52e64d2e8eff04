"""The log-likelihood of an intercept and one slope, from a few rows that stand for them all.

Each outcome's sum over people is an integral against their distribution of the covariate. That
distribution's Gauss rule gives it exactly for any polynomial of degree 19.
"""

from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.inference.polynomial_likelihood import TOLERANCE
from bayesbin.inference.stack import Stack

_NODES = 10


@dataclass(frozen=True, eq=False)
class GaussLikelihood:
    stack: Stack
    exact: list[tuple[Array, Array]]  # for each part, by data set: rows, and their counts
    rules: list[tuple[Array, Array]]

    @classmethod
    def of(cls, stack: Stack) -> "GaussLikelihood":
        counts = [part.count(stack.events, stack.people) for part in stack.family.parts]
        exact = [(stack.columns.mT, count) for count in counts]
        if stack.people.shape[1] <= _NODES:
            return cls(stack, exact, exact)
        return cls(stack, exact, [_gauss_rule(stack.columns[:, 1], count) for count in counts])

    def _summed(self, parts: list[tuple[Array, Array]], data_set: int, theta: Array) -> Array:
        events, others = (
            counts[data_set] @ part.value(rows[data_set] @ theta.T, None, NUMPY)
            for part, (rows, counts) in zip(self.stack.family.parts, parts, strict=True)
        )
        return events + others

    def at_each(self, data_set: int, theta: Array) -> Array:
        return self._summed(self.rules, data_set, theta)

    def is_accurate(self, data_set: int, theta: Array) -> bool:
        """Judged at the outermost of these points, which include the steepest slope."""
        if self.rules is self.exact:
            return True
        probes = theta[np.append(theta.argmin(axis=0), theta.argmax(axis=0))]
        error = self.at_each(data_set, probes) - self._summed(self.exact, data_set, probes)
        return bool(np.abs(error).max() < TOLERANCE)


def _gauss_rule(x: Array, counts: Array) -> tuple[Array, Array]:
    """By data set, the rows at the nodes, and their weights: Lanczos, then Golub and Welsch."""
    total = counts.sum(axis=1, keepdims=True)
    before, vector = np.zeros_like(x), np.sqrt(counts / np.maximum(total, 1e-300))
    jacobi, length = np.zeros((len(x), _NODES + 1, _NODES)), np.zeros((len(x), 1))
    for k in range(_NODES):
        following = x * vector - length * before
        jacobi[:, k, k] = centre = np.vecdot(following, vector)
        following -= centre[:, None] * vector
        length = np.sqrt(np.vecdot(following, following))[:, None]
        jacobi[:, k + 1, k] = length[:, 0]
        before, vector = vector, following / np.maximum(length, 1e-100)
    nodes, axes = np.linalg.eigh(jacobi[:, :-1])
    return np.stack([np.ones_like(nodes), nodes], axis=-1), total * axes[:, 0] ** 2
