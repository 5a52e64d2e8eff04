"""Which directions share a learnt scale when an effect is asked of a log or identity fit.

Cutting wide priors off to valid risks is not neutral. The room for k slopes grows as the k-th power
of the distance from the boundary, which acts like k invented events. A learnt scale takes that room
away from the directions that the effect does not rest on.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesbin.arrays import Array, covariance_root
from bayesbin.effects.changes import Change, each_level
from bayesbin.inference.likelihood import gram
from bayesbin.inference.problem import Problem
from bayesbin.inference.proposal import effective_size, normalised
from bayesbin.model.basis import Basis
from bayesbin.model.default_prior import whitening

LEAST_BLOCK = 3
_NULL = 1e-10
_NODES = 12  # values that stand for a continuous exposure's distribution
_NEGLIGIBLE = 0.1  # of a posterior SD
_CLOUD = 500


@dataclass(frozen=True, eq=False)
class Subgroups:
    """How those asked about differ from everyone, as combinations of the coefficients."""

    levels: Array  # in their mean linear predictor
    effects: Array  # and in their average effect

    @classmethod
    def of(cls, basis: Basis, mean_rows: Array, changes: list[Change]) -> "Subgroups":
        """`mean_rows` are by subgroup, change and coefficient."""
        gaps = mean_rows - [basis.mean_row(change) for change in changes]
        both = gaps[:, 0], (gaps[:, 1:] - gaps[:, :1]).reshape(-1, gaps.shape[2])
        return cls(*(r[(np.abs(r) > 1e-9 * basis.scaling.spread).any(axis=1)] for r in both))

    @classmethod
    def each_coefficient(cls, basis: Basis, exposure: str) -> "Subgroups":
        """For reading the exposure's own coefficients, which leaves every interaction wide."""
        rows = np.eye(len(basis.design.names))
        return cls(rows[:0], rows[basis.columns_of(exposure)[1]])

    @property
    def key(self) -> tuple[bytes, bytes]:
        return self.levels.tobytes(), self.effects.tobytes()


def shrunken_blocks(basis: Basis, exposure: str, asked: Subgroups, free: Array) -> list[Array]:
    """The adjustment's block and the interactions', where they are large enough.

    The columns of `free` are the changes of the coefficients that the default prior covers, each of
    variance 1 under it. A block's rows are combinations of those.
    """
    main, crossed = basis.columns_of(exposure)
    matrix, shares = basis.distinct_rows.matrix, basis.bulk.shares
    centred = matrix - shares @ matrix
    exposed = _exposure_columns(basis, exposure, centred[:, main]).T * shares
    # The linear predictor, with the exposure averaged out.
    adjustment = centred[:, ~(main | crossed)] @ free[~(main | crossed)]
    unexposed, blocks = np.eye(free.shape[1]), []
    if crossed.any():
        changes, weights = _exposure_values(basis, exposure)

        def interactions(change: Change) -> Array:
            columns = basis.rows_under(change).matrix[:, crossed]
            return (columns - shares @ columns) @ free[crossed]

        average = sum(w * interactions(c) for c, w in zip(changes, weights, strict=True))
        covariance, wide = 0 * unexposed, [asked.effects @ free]
        for change, weight in zip(changes, weights, strict=True):
            effects = interactions(change) - average
            covariance += weight * gram(effects, shares)
            wide.append(exposed @ effects)
        blocks.append(_block(covariance, unexposed, np.vstack(wide)))
        adjustment, unexposed = adjustment + average, whitening(covariance, _NULL)[1]
    own = gram(centred[:, main] @ free[main] @ unexposed, shares)
    unexposed = unexposed @ whitening(own, _NULL)[1]
    # Without the exposure's projection on the covariates, confounding would be under-adjusted.
    kept = np.vstack([asked.levels @ free, exposed @ adjustment])
    blocks.insert(0, _block(gram(adjustment, shares), unexposed, kept))
    return [block for block in blocks if len(block) >= LEAST_BLOCK]


def _block(covariance: Array, directions: Array, wide: Array) -> Array:
    """Whitened combinations along `directions`, less those that the rows of `wide` rest on."""
    axes = directions @ whitening(directions.T @ covariance @ directions, _NULL)[0]
    _, lengths, turned = linalg.svd(linalg.qr(wide @ axes, mode="r")[0][: axes.shape[1]])
    return turned[(lengths > 1e-7).sum() :] @ axes.T @ covariance


def _exposure_columns(basis: Basis, exposure: str, own: Array) -> Array:
    """The exposure's own columns or, where it has none, those that it would have. Of SD 1."""
    shares, values = basis.bulk.shares, basis.distinct_columns[exposure]
    if not own.size:
        levels = basis.design.levels(exposure)
        own = (
            values[:, None] if levels is None else np.eye(len(levels))[basis.level_codes(exposure)]
        )
        own = own - shares @ own
    return own / (np.sqrt(shares @ own**2) + 1e-300)


def _exposure_values(basis: Basis, exposure: str) -> tuple[list[Change], Array]:
    """Values that stand for the exposure's distribution, and their weights."""
    design, shares, values = basis.design, basis.bulk.shares, basis.distinct_columns[exposure]
    if design.levels(exposure) is not None:
        return each_level(design, exposure), basis.level_shares(exposure, shares)
    # Quantiles of the distinct values too, or a dose that few take would count as none.
    steps = (np.arange(_NODES) + 0.5) / _NODES
    common = np.quantile(values, steps, weights=shares, method="inverted_cdf")
    nodes = np.union1d(common, np.quantile(np.unique(values), steps[::3], method="inverted_cdf"))
    weights = np.bincount(np.searchsorted((nodes[1:] + nodes[:-1]) / 2, values), shares, len(nodes))
    return [Change(exposure, node) for node in nodes], weights


@dataclass(frozen=True, eq=False)
class NormalApproximation:
    """Draws around the wide posterior's mode, which judge whether a refit would change anything."""

    problem: Problem
    theta: Array
    quantities: Array  # by draw, in posterior SDs from their centre

    @classmethod
    def of(cls, problem: Problem, rows: Array, start: Array) -> "NormalApproximation":
        """`rows` are the combinations of standardised coefficients that were asked for."""
        peak = problem.peak(problem.prior, start, 0.1)
        root = covariance_root(np.linalg.pinv(peak.curvature, 1e-18, hermitian=True))
        # Mirrored draws have exactly the mode as their mean, and every seed gets the same verdict.
        half = np.random.default_rng(0).standard_normal((_CLOUD, problem.size)) @ root.T
        moves = np.vstack([half, -half])
        quantities = moves @ rows.T
        return cls(problem, peak.theta + moves, quantities / (quantities.std(axis=0) + 1e-300))

    def _is_unmoved_by(self, weights: Array, tolerance: float) -> bool:
        if not weights.any() or effective_size(weights) < 0.7 * len(weights):
            return False
        return bool(np.abs(weights @ self.quantities).max() < tolerance * weights.sum())

    def cut_off_is_negligible(self) -> bool:
        assert self.problem.region is not None
        # The normal approximation shows only about half of the cut-off's pull.
        return self._is_unmoved_by(1.0 * self.problem.region.contains(self.theta), _NEGLIGIBLE / 2)

    def data_swamp(self, blocks: list[Array]) -> bool:
        """Under a learnt scale, the prior of k combinations falls as their length to the 1 - k."""
        lengths = (np.linalg.norm(self.theta @ rows.T, axis=1) for rows in blocks)
        falls = [(1 - len(rows)) * np.log(r) for rows, r in zip(blocks, lengths, strict=True)]
        return self._is_unmoved_by(normalised(np.sum(falls, axis=0)), _NEGLIGIBLE)
