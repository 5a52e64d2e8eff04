"""Coordinates in which a multilevel posterior is nearly spherical, whatever the groups' SDs.

With the likelihood's quadratic approximation held fixed, a group's effects are normal given the
other parameters, and the chains move their standardised residuals. That is non-centred for small
groups and centred for large ones. The coefficients are scaled by their spread at those SDs too.
The approximation only shapes the coordinates, so the draws are exact.

Arrays here have a column for each point. A small matrix is a nested list of such arrays.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.blocks import BLOCK_CELLS, slices
from bayesbin._numerics.newton import solve
from bayesbin._numerics.parameters import VaryingTerm
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.samplers.learnt_scale import Funnel

_STEP = 1e-6  # of a log SD or a correlation, for their derivatives
_MOST_MIXED = 500  # groups, since mixing them takes a dense product


def _dot(first: Iterable[Any], second: Iterable[Any]) -> Any:
    """As far as the shorter goes, and 0 if that is empty."""
    products = [a * b for a, b in zip(first, second, strict=False)]
    return reduce(add, products) if products else 0.0


@dataclass(frozen=True, eq=False)
class _Triangle:
    """A lower triangular matrix, by rows."""

    rows: list[list[Any]]

    @classmethod
    def cholesky(cls, lower: list[list[Any]]) -> "_Triangle":
        rows: list[list[Any]] = []
        for entries in lower:
            row: list[Any] = []
            for earlier, entry in zip(rows, entries, strict=False):
                row.append((entry - _dot(row, earlier)) / earlier[-1])
            rows.append([*row, np.sqrt(entries[-1] - _dot(row, row) if row else entries[-1])])
        return cls(rows)

    def column(self, j: int) -> list[Any]:
        """From the diagonal down."""
        return [row[j] for row in self.rows[j:]]

    def times(self, vector: Sequence[Any]) -> list[Any]:
        return [_dot(row, vector) for row in self.rows]

    def transposed_times(self, vector: Sequence[Any]) -> list[Any]:
        return [_dot(self.column(j), vector[j:]) for j in range(len(self.rows))]

    def solve(self, vector: Sequence[Any]) -> list[Any]:
        found: list[Any] = []
        for row, entry in zip(self.rows, vector, strict=True):
            found.append((entry - _dot(row, found) if found else entry) / row[-1])
        return found

    def transposed_solve(self, vector: Sequence[Any]) -> list[Any]:
        found: list[Any] = []
        for j in reversed(range(len(self.rows))):
            diagonal, *below = self.column(j)
            found.insert(0, (vector[j] - _dot(below, found) if found else vector[j]) / diagonal)
        return found


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """The log-likelihood of one term's effects, with the later terms' integrated out."""

    term: VaryingTerm
    information: Array  # by column, column and group
    score: Array  # at effects of 0, by column and group
    earlier: Array  # the places of the coefficients, and of the effects that come before
    coupling: Any  # how each of those lowers the score
    # Crossed terms tie the groups together. The above are then for these mixtures of the groups,
    # which the data keep apart and which have the same prior.
    axes: Array | None

    @property
    def places(self) -> slice:
        return slice(self.term.effects[0, 0], self.term.effects[-1, -1] + 1)

    def by_column(self, values: Array) -> Array:
        return values.reshape(*self.term.effects.shape, -1)

    def unmixed(self, values: Array) -> Array:
        return values if self.axes is None else self.axes @ values

    def mixed(self, values: Array) -> Array:
        return values if self.axes is None else self.axes.T @ values

    def factors(self, theta: Array) -> tuple[_Triangle, _Triangle]:
        """Roots of the effects' prior covariance, and of the posterior precision in its units."""
        pairs = zip(np.exp(theta[self.term.log_sd]), self.term.cholesky(theta.T), strict=True)
        scale = _Triangle([[sd * entry for entry in row] for sd, row in pairs])
        half = [scale.transposed_times(row) for row in self.information]
        whole = [scale.transposed_times(column) for column in zip(*half, strict=True)]
        lower = [[*row[:i], row[i] + 1] for i, row in enumerate(whole)]
        return scale, _Triangle.cholesky(lower)

    def offsets(self, theta: Array, scale: _Triangle, root: _Triangle) -> list[Array]:
        """What the data add to the residuals."""
        score = self.by_column(self.score - self.coupling @ theta[self.earlier])
        return root.solve(scale.transposed_times(score))  # type: ignore[arg-type]


class _Mapped(NamedTuple):
    theta: Array
    log_density: Array  # of the effects, with the log Jacobian
    spread: Array  # of the whitened coefficients
    terms: list[tuple[_Triangle, _Triangle, list[Array]]]  # the factors, and the standard effects


@dataclass(frozen=True, eq=False)
class GroupCoordinates:
    """A position has the parameters' own layout, and holds the groups' scales as they are.

    Any learnt scales of the coefficients come last, here and in `theta`.
    """

    posterior: LogPosterior
    quadratics: list[_Quadratic]  # the term with the fewest groups first
    anchor: Array  # the parameters at which they were made, with the coefficients' approximate mean
    root: Array  # of the coefficients' covariance there
    shares: Array  # of the variance along each column of `root`, that each group SD causes
    funnel: Funnel | None

    @classmethod
    def of(cls, posterior: LogPosterior, points: Array) -> "GroupCoordinates":
        """From the likelihood's mean curvature over a few rows of parameters."""
        layout, points = posterior.layout, points[:, : posterior.size]
        anchor = points.mean(axis=0)
        hessian, score = posterior.likelihood.quadratic(points)
        size, responses = layout.coefficients, []
        quadratics: list[_Quadratic] = []
        terms = sorted(layout.terms, key=lambda term: term.effects.shape[1])
        for number, term in reversed(list(enumerate(terms))):
            earlier = np.concatenate(
                [np.arange(size), *(t.effects.ravel() for t in terms[:number])]
            )
            quadratic, hessian, score, response = _integrated(term, earlier, hessian, score, anchor)
            quadratics.insert(0, quadratic)
            responses.append((term, response[:size].toarray()))
        gradient, curvature = (part[:size] for part in posterior.prior_derivatives(anchor))
        information = hessian[:size, :size].toarray() + curvature[:, :size]
        root = covariance_root(solve(information, np.eye(size)))
        anchor[:size] = solve(
            information, score[:size] + gradient + curvature[:, :size] @ anchor[:size]
        )
        caused = {}
        for term, response in responses:
            for place, part in zip(
                term.log_sd, np.hsplit(root.T @ response, len(term.log_sd)), strict=True
            ):
                caused[place] = np.exp(2 * anchor[place]) * part @ part.T
        # Unequal weights keep apart the directions that belong to different SDs.
        together = sum(weight * part for weight, part in enumerate(caused.values(), 5))
        axes = np.linalg.eigh(together)[1]
        shares = np.column_stack([np.vecdot(axes.T @ caused[p], axes.T) for p in sorted(caused)])
        shares /= np.maximum(shares.sum(axis=1, keepdims=True) / 0.999, 1)
        prior = posterior.prior
        funnel = Funnel.of(prior, anchor[:size], root) if prior.blocks else None
        return cls(posterior, quadratics, anchor, root @ axes, shares, funnel)

    @property
    def width(self) -> int:
        return self.posterior.size + (0 if self.funnel is None else len(self.funnel.anchor))

    @cached_property
    def _learnt(self) -> tuple[Array, Array]:
        """The learnt log scales at a position of 0, and their change for each unit."""
        assert self.funnel is not None
        mean, sd = self.funnel.scale_moments(self.posterior.prior.hyperprior, 1 / 3)
        shared = np.exp(self.funnel.anchor[len(mean) :] / 3)  # a horseshoe's global scale
        mean, sd = np.append(mean, shared), np.append(sd, shared)
        return 3 * np.log(mean)[:, None], np.minimum(3 * sd / mean, 1)[:, None]

    @property
    def _scales(self) -> slice:
        return slice(self.posterior.layout.ungrouped, self.posterior.layout.with_priors)

    def _spread(self, theta: Array) -> Array:
        log_ratios = (theta[self._scales] - self.anchor[self._scales, None])[: self.shares.shape[1]]
        return np.sqrt(1 + self.shares @ np.expm1(2 * log_ratios))

    def _mapped(self, position: Array) -> _Mapped:
        theta, size, spread, terms = position.copy(), len(self.root), self._spread(position), []
        theta[:size] = self.anchor[:size, None] + self.root @ (spread * position[:size])
        log_density = np.log(spread).sum(axis=0)
        if self.funnel is not None:
            log_scales = theta[self.posterior.size :]
            log_scales[:] = self._learnt[0] + self._learnt[1] * log_scales
            moved, log_jacobian = self.funnel.moved(
                theta[:size].T, self.funnel.anchor, log_scales.T
            )
            theta[:size] = moved.T
            log_density += log_jacobian + self.posterior.prior.learning(theta.T, log_scales.T)
        for quadratic in self.quadratics:
            scale, root = quadratic.factors(theta)
            residuals = quadratic.by_column(position[quadratic.places])
            standard = root.transposed_solve(
                list(map(add, quadratic.offsets(theta, scale, root), residuals))
            )
            quadratic.by_column(theta[quadratic.places])[:] = list(
                map(quadratic.unmixed, scale.times(standard))
            )
            for row, z in zip(root.rows, standard, strict=True):
                log_density -= np.log(row[-1]).sum(axis=0) + np.einsum("ij,ij->j", z, z) / 2
            terms.append((scale, root, standard))
        return _Mapped(theta, log_density, spread, terms)

    def theta(self, positions: Array) -> Array:
        spans = slices(len(positions), max(BLOCK_CELLS // positions.shape[1], 8))
        theta = np.empty(positions.shape)
        for span in spans:
            theta[span] = self._mapped(np.ascontiguousarray(positions[span].T)).theta.T
        return theta

    def positions(self, theta: Array) -> Array:
        """The inverse of `theta`."""
        theta, size = np.ascontiguousarray(theta.T), len(self.root)
        position = theta.copy()
        if self.funnel is not None:
            log_scales = theta[self.posterior.size :]
            position[self.posterior.size :] = (log_scales - self._learnt[0]) / self._learnt[1]
            position[:size] = self.funnel.moved(theta[:size].T, log_scales.T, self.funnel.anchor)[
                0
            ].T
        position[:size] = np.linalg.solve(self.root, position[:size] - self.anchor[:size, None])
        position[:size] /= self._spread(theta)
        for quadratic in self.quadratics:
            scale, root = quadratic.factors(theta)
            standard = scale.solve(
                list(quadratic.mixed(quadratic.by_column(theta[quadratic.places])))
            )
            residuals = np.subtract(
                root.transposed_times(standard), quadratic.offsets(theta, scale, root)
            )
            quadratic.by_column(position[quadratic.places])[:] = residuals
        return position.T.copy()

    def log_density(self, positions: Array) -> Array:
        mapped = self._mapped(np.ascontiguousarray(positions.T))
        return mapped.log_density + self.posterior.log_density_within(
            mapped.theta[: self.posterior.size].T
        )

    def steering(self, positions: Array) -> tuple[Array, Array]:
        """The gradient or, at a point with invalid risks, the boundary's normal; and which are so.

        By the chain rule, but for the few scales, which take a difference of this cheap map.
        """
        position, size = np.ascontiguousarray(positions.T), len(self.root)
        mapped = self._mapped(position)
        theta, log_scales = np.split(mapped.theta, [self.posterior.size])
        direct = np.zeros(position.shape)
        direct[: len(theta)] = self.posterior.gradient(theta.T).T
        inside = np.full(len(positions), True)
        if self.posterior.region is not None:
            normal = self.posterior.region.outward(theta)
            inside = ~normal.any(axis=0)
            direct[: len(theta), ~inside] = normal[:, ~inside]
        gradient = direct.copy()
        backwards = zip(self.quadratics[::-1], mapped.terms[::-1], strict=True)
        for quadratic, (scale, root, standard) in backwards:
            # A wall's normal takes nothing from the effects' prior.
            standard = standard if inside.all() else [inside * z for z in standard]
            own = quadratic.by_column(gradient[quadratic.places])
            own[:] = root.solve(
                list(map(np.subtract, scale.transposed_times(list(quadratic.mixed(own))), standard))
            )
            by_score = np.concatenate(scale.times(root.transposed_solve(list(own))))
            gradient[quadratic.earlier] -= quadratic.coupling.T @ by_score
        if self.funnel is not None:
            by_moved = gradient[:size].T + inside[:, None] * self.funnel.pull(
                theta[:size].T, log_scales.T
            )
            gradient[:size] = self.funnel.carried_back(by_moved, log_scales.T).T
        gradient[:size] = mapped.spread * (self.root.T @ gradient[:size])
        for place in np.r_[self._scales, len(theta) : len(position)]:
            nudged = position.copy()
            nudged[place] += _STEP
            moved = self._mapped(nudged)
            change = np.einsum("ij,ij->j", direct, moved.theta - mapped.theta)
            gradient[place] = (change + inside * (moved.log_density - mapped.log_density)) / _STEP
        return gradient.T, ~inside

    def scale_spreads(self) -> Array:
        """Roughly the posterior SD of each log SD and correlation."""
        spreads, theta = np.ones(len(self.anchor)), self.anchor[:, None]
        for quadratic in self.quadratics:
            term, rows = quadratic.term, quadratic.factors(theta)[1].rows
            reliability = np.array([((1 - row[-1] ** -2) ** 2).sum() for row in rows])
            spreads[term.log_sd] = (2 * reliability + 2) ** -0.5
            spreads[term.correlation] = (reliability.min() + 4) ** -0.5
        return spreads[self._scales]


def _integrated(
    term: VaryingTerm, earlier: Array, hessian: Any, score: Array, anchor: Array
) -> tuple[_Quadratic, Any, Array, Any]:
    """A term's quadratic, and what is left to the earlier parameters once it is integrated out.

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
    quadratic = _Quadratic(term, blocks[..., None], own_score[:, None], earlier, coupling, axes)
    rows = sparse.csr_array(rows * np.isin(np.arange(len(score)), earlier))
    crossed = rows.T @ _covariance(quadratic, anchor)
    left = sparse.csr_array(hessian - crossed @ rows)
    return quadratic, left, score - crossed @ own_score, sparse.csr_array(rows.T - crossed @ among)


def _covariance(quadratic: _Quadratic, theta: Array) -> sparse.csr_array:
    """Of a term's effects, given the other parameters."""
    scale, root = quadratic.factors(theta[:, None])
    units = np.eye(len(scale.rows)).tolist()
    columns = [
        scale.times(root.transposed_solve(root.solve(scale.transposed_times(unit))))
        for unit in units
    ]
    return sparse.block_array(
        [[sparse.diags_array(x[:, 0]) for x in c] for c in columns], format="csr"
    )
