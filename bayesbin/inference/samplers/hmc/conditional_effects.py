"""One varying term's effects given the other parameters, under a quadratic log-likelihood.

With L a root of their prior covariance and H their information, R R' = I + L' H L is their
posterior precision in the prior's units. The effects are L w, where R' w is a standard normal
residual plus an offset from the data.

Arrays have a column for each point. A small matrix is a nested list of such arrays.
"""

from dataclasses import dataclass, replace
from operator import add, sub
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.parameters import VaryingTerm
from bayesbin._numerics.triangle import Triangle, dot

_MOST_MIXED = 500  # groups, since mixing them takes a dense product


def _summed(first: Array, second: Array) -> Array:
    """The products, over the groups."""
    return np.einsum("ij,ij->j", first, second)


class PlacedEffects(NamedTuple):
    """The steps from residuals to effects."""

    scale: Triangle  # L
    root: Triangle  # R
    half: list[list[Array]]  # H L
    score: list[Array]
    offsets: list[Array]
    shifted: list[Array]  # the residuals plus the offsets
    standard: list[Array]  # w

    @property
    def log_density(self) -> Array:
        """Of the effects under their prior, with the log Jacobian."""
        pairs = zip(self.root.rows, self.standard, strict=True)
        return -np.sum([np.log(r[-1]).sum(axis=0) + _summed(w, w) / 2 for r, w in pairs], axis=0)


@dataclass(frozen=True, eq=False)
class ConditionalEffects:
    """The log-likelihood of one term's effects, with the later terms' integrated out."""

    term: VaryingTerm
    information: Array  # by column, column and group
    score: Array  # at effects of 0, by column and group
    earlier: Array  # the places of the coefficients, and of the effects that come before
    coupling: Any  # how each of those lowers the score
    # Crossed terms tie the groups together. The above are then for these mixtures of the groups,
    # which the data keep apart and which have the same prior.
    axes: Array | None

    def astype(self, precision: type) -> "ConditionalEffects":
        names = ["information", "score", "coupling"] + ["axes"] * (self.axes is not None)
        return replace(self, **{name: getattr(self, name).astype(precision) for name in names})

    def by_column(self, values: Array) -> Array:
        """A view of this term's part of the parameters, or of a position or a gradient."""
        places = self.term.effects
        return values[places[0, 0] : places[-1, -1] + 1].reshape(*places.shape, -1)

    def _unmixed(self, values: Array) -> Array:
        return values if self.axes is None else self.axes @ values

    def _mixed(self, values: Array) -> list[Array]:
        return list(values if self.axes is None else self.axes.T @ values)

    def factors(self, theta: Array) -> tuple[Triangle, Triangle, list[list[Array]]]:
        """L, R and H L."""
        pairs = zip(np.exp(theta[self.term.log_sd]), self.term.cholesky(theta.T), strict=True)
        scale = Triangle([[sd * entry for entry in row] for sd, row in pairs])
        half = [scale.transposed_times(row) for row in self.information]
        whole = [scale.transposed_times(column) for column in zip(*half, strict=True)]
        lower = [[*row[:i], row[i] + 1] for i, row in enumerate(whole)]
        return scale, Triangle.cholesky(lower), half

    def reliabilities(self, theta: Array) -> Array:
        """By column and group, roughly the share of an effect's variance that the data remove."""
        return np.array([1 - row[-1][:, 0] ** -2 for row in self.factors(theta[:, None])[1].rows])

    def score_at(self, theta: Array) -> list[Array]:
        score = self.score - self.coupling @ theta[self.earlier]
        return list(score.reshape(*self.term.effects.shape, -1))

    def place(self, theta: Array) -> PlacedEffects:
        """Turn this term's residuals in `theta` into effects. The earlier ones are so already."""
        (scale, root, half), score = self.factors(theta), self.score_at(theta)
        offsets, own = root.solve(scale.transposed_times(score)), self.by_column(theta)
        shifted = list(map(add, offsets, own))
        standard = root.transposed_solve(shifted)
        for column, effects in enumerate(scale.times(standard)):
            own[column] = self._unmixed(effects)
        return PlacedEffects(scale, root, half, score, offsets, shifted, standard)

    def residuals(self, theta: Array) -> list[Array]:
        """The inverse of `place`."""
        scale, root, _ = self.factors(theta)
        shifted = root.transposed_times(scale.solve(self._mixed(self.by_column(theta))))
        return list(map(sub, shifted, root.solve(scale.transposed_times(self.score_at(theta)))))

    def carry_back(self, placed: PlacedEffects, gradient: Array, weight: Array | float) -> None:
        """Take `gradient` back through `place`, and add `weight` times that of its log density."""
        scale, root, half, score, offsets, shifted, standard = placed
        own, columns = self.by_column(gradient), range(len(score))
        by_effects = self._mixed(own)
        pairs = zip(scale.transposed_times(by_effects), standard, strict=True)
        by_residuals = root.solve([pull - weight * w for pull, w in pairs])
        by_scaled_score = root.transposed_solve(by_residuals)
        gradient[self.earlier] -= self.coupling.T @ np.concatenate(scale.times(by_scaled_score))
        # A change dP in R R' changes the function by minus half of <lost, inv(R) dP inv(R)'>.
        lower = [
            [shifted[i] * by_residuals[j] + by_residuals[i] * offsets[j] for j in range(i + 1)]
            for i in columns
        ]
        for row in lower:
            row[-1] += weight
        lost = [[lower[max(i, j)][min(i, j)] for j in columns] for i in columns]
        for _ in range(2):
            lost = list(map(root.transposed_solve, zip(*lost, strict=True)))
        by_scale = [
            [
                _summed(by_effects[i], standard[j])
                + _summed(score[i], by_scaled_score[j])
                - sum(map(_summed, half[i], lost[j]))
                for j in range(i + 1)
            ]
            for i in columns
        ]
        self._add_by_scales(scale, by_scale, gradient)
        for column, values in enumerate(by_residuals):
            own[column] = values

    def _add_by_scales(self, scale: Triangle, by_scale: list[list[Array]], gradient: Array) -> None:
        """From a gradient by the entries of L, to one by the log SDs and the correlations."""
        correlations = iter(self.term.correlation)
        for log_sd, row, pulls in zip(self.term.log_sd, scale.rows, by_scale, strict=True):
            gradient[log_sd] += dot(row, pulls)
            for j in range(len(row) - 1):
                # Entry j is this length times a tanh, and the later ones share the rest of it.
                later, rest = row[j + 1 :], dot(row[j + 1 :], row[j + 1 :])
                length = np.sqrt(row[j] ** 2 + rest)
                change = rest * pulls[j] - row[j] * dot(later, pulls[j + 1 :])
                gradient[next(correlations)] += change / length


def integrated(
    term: VaryingTerm, earlier: Array, hessian: Any, score: Array, anchor: Array
) -> tuple[ConditionalEffects, Any, Array, Any]:
    """A term's effects, and what is left to the earlier parameters once they are integrated out.

    That is their information, their score, and how the score responds to each effect.
    """
    own, (columns, groups), axes = term.effects.ravel(), term.effects.shape, None
    rows, own_score = hessian[own], score[own]
    among, first = rows[:, own], hessian[term.effects[0]][:, term.effects[0]]
    if groups <= _MOST_MIXED and sparse.triu(first, 1).count_nonzero():
        axes = np.linalg.eigh(first.toarray())[1]
        mixing = sparse.block_diag([sparse.csr_array(axes.T)] * columns, format="csr")
        rows, among, own_score = mixing @ rows, mixing @ among @ mixing.T, mixing @ own_score
    places = np.arange(len(own)).reshape(columns, groups)
    blocks = np.array([[among[a, b] for b in places] for a in places])
    coupling = rows[:, earlier]
    coupling = coupling.toarray() if coupling.nnz > np.prod(coupling.shape) / 8 else coupling
    effects = ConditionalEffects(
        term, blocks[..., None], own_score[:, None], earlier, coupling, axes
    )
    rows = sparse.csr_array(rows * np.isin(np.arange(len(score)), earlier))
    crossed = rows.T @ _covariance(effects, anchor)
    left = sparse.csr_array(hessian - crossed @ rows)
    return effects, left, score - crossed @ own_score, sparse.csr_array(rows.T - crossed @ among)


def _covariance(effects: ConditionalEffects, theta: Array) -> sparse.csr_array:
    """Of a term's effects, given the other parameters."""
    scale, root, _ = effects.factors(theta[:, None])
    units = np.eye(len(scale.rows)).tolist()
    columns = [
        scale.times(root.transposed_solve(root.solve(scale.transposed_times(unit))))
        for unit in units
    ]
    return sparse.block_array(
        [[sparse.diags_array(x[:, 0]) for x in c] for c in columns], format="csr"
    )
