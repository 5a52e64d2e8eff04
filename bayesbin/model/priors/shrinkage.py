"""Which directions share a learnt scale when an effect is asked of a log or identity fit.

Cutting wide priors off to valid risks is not neutral. The room for k slopes grows as the k-th power
of the distance from the boundary, which acts like k invented events. A learnt scale takes that room
away from the directions that the effect does not rest on.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesbin._numerics.arrays import Array, covariance_root, gram
from bayesbin.effects.interventions import Intervention, each_level
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.samplers.independence.proposal import effective_size, normalised
from bayesbin.model.data import ModelData
from bayesbin.model.priors.default import whitening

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
    def of(
        cls, data: ModelData, mean_rows: Array, interventions: list[Intervention]
    ) -> "Subgroups":
        """`mean_rows` are by subgroup, change and coefficient."""
        gaps = mean_rows - [data.mean_row(intervention) for intervention in interventions]
        both = gaps[:, 0], (gaps[:, 1:] - gaps[:, :1]).reshape(-1, gaps.shape[2])
        return cls(*(r[(np.abs(r) > 1e-9 * data.scaling.spread).any(axis=1)] for r in both))

    @classmethod
    def each_coefficient(cls, data: ModelData, exposure: str) -> "Subgroups":
        """For reading the exposure's own coefficients, which leaves every interaction wide."""
        rows = np.eye(len(data.design.names))
        return cls(rows[:0], rows[data.columns_of(exposure)[1]])

    @property
    def key(self) -> tuple[bytes, bytes]:
        return self.levels.tobytes(), self.effects.tobytes()


def shrunken_blocks(data: ModelData, exposure: str, asked: Subgroups, free: Array) -> list[Array]:
    """The adjustment's block and the interactions', where they are large enough.

    The columns of `free` are the changes of the coefficients that the default prior covers, each of
    variance 1 under it. A block's rows are combinations of those.
    """
    main, crossed = data.columns_of(exposure)
    matrix, shares = data.distinct_rows.matrix, data.bulk.shares
    centred = matrix - shares @ matrix
    exposed = _exposure_columns(data, exposure, centred[:, main]).T * shares
    # The linear predictor, with the exposure averaged out.
    adjustment = centred[:, ~(main | crossed)] @ free[~(main | crossed)]
    unexposed, blocks = np.eye(free.shape[1]), []
    if crossed.any():
        interventions, weights = _exposure_values(data, exposure)

        def interactions(intervention: Intervention) -> Array:
            columns = data.rows_under(intervention).matrix[:, crossed]
            return (columns - shares @ columns) @ free[crossed]

        average = sum(w * interactions(c) for c, w in zip(interventions, weights, strict=True))
        covariance, wide = 0 * unexposed, [asked.effects @ free]
        for intervention, weight in zip(interventions, weights, strict=True):
            effects = interactions(intervention) - average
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


def _exposure_columns(data: ModelData, exposure: str, own: Array) -> Array:
    """The exposure's own columns or, where it has none, those that it would have. Of SD 1."""
    shares, values = data.bulk.shares, data.distinct_columns[exposure]
    if not own.size:
        levels = data.design.levels(exposure)
        own = values[:, None] if levels is None else np.eye(len(levels))[data.level_codes(exposure)]
        own = own - shares @ own
    return own / (np.sqrt(shares @ own**2) + 1e-300)


def _exposure_values(data: ModelData, exposure: str) -> tuple[list[Intervention], Array]:
    """Values that stand for the exposure's distribution, and their weights."""
    design, shares, values = data.design, data.bulk.shares, data.distinct_columns[exposure]
    if design.levels(exposure) is not None:
        return each_level(design, exposure), data.level_shares(exposure, shares)
    # Quantiles of the distinct values too, or a dose that few take would count as none.
    steps = (np.arange(_NODES) + 0.5) / _NODES
    common = np.quantile(values, steps, weights=shares, method="inverted_cdf")
    nodes = np.union1d(common, np.quantile(np.unique(values), steps[::3], method="inverted_cdf"))
    weights = np.bincount(np.searchsorted((nodes[1:] + nodes[:-1]) / 2, values), shares, len(nodes))
    return [Intervention(exposure, node) for node in nodes], weights


@dataclass(frozen=True, eq=False)
class NormalApproximation:
    """Draws around the wide posterior's mode, which judge whether a refit would change anything."""

    posterior: LogPosterior
    theta: Array
    quantities: Array  # by draw, in posterior SDs from their centre

    @classmethod
    def of(cls, posterior: LogPosterior, rows: Array, start: Array) -> "NormalApproximation":
        """`rows` are the combinations of standardised coefficients that were asked for."""
        optimum = posterior.optimum(posterior.prior, start, 0.1)
        root = covariance_root(np.linalg.pinv(optimum.curvature, 1e-18, hermitian=True))
        # Mirrored draws have exactly the mode as their mean, and every seed gets the same verdict.
        half = np.random.default_rng(0).standard_normal((_CLOUD, posterior.size)) @ root.T
        moves = np.vstack([half, -half])
        quantities = moves @ rows.T
        return cls(posterior, optimum.theta + moves, quantities / (quantities.std(axis=0) + 1e-300))

    def _is_unmoved_by(self, weights: Array, tolerance: float) -> bool:
        if not weights.any() or effective_size(weights) < 0.7 * len(weights):
            return False
        return bool(np.abs(weights @ self.quantities).max() < tolerance * weights.sum())

    def cut_off_is_negligible(self) -> bool:
        assert self.posterior.region is not None
        # The normal approximation shows only about half of the cut-off's pull.
        return self._is_unmoved_by(
            1.0 * self.posterior.region.contains(self.theta), _NEGLIGIBLE / 2
        )

    def data_swamp(self, blocks: list[Array]) -> bool:
        """Under a learnt scale, the prior of k combinations falls as their length to the 1 - k."""
        lengths = (np.linalg.norm(self.theta @ rows.T, axis=1) for rows in blocks)
        falls = [(1 - len(rows)) * np.log(r) for rows, r in zip(blocks, lengths, strict=True)]
        return self._is_unmoved_by(normalised(np.sum(falls, axis=0)), _NEGLIGIBLE)
