"""The wide default priors. They sit on the standardised design, so that one model has one prior."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin.model.bulk import Bulk
from bayesbin.model.data import ModelData
from bayesbin.priors.distributions import Exponential, Prior

WIDE = 2.5
_NULL = 1e-13  # of a column's variance: less is rounding
_MOST_WORK = 1e10  # for the minorities, each of which costs the cube of the columns


@dataclass(frozen=True, eq=False)
class DefaultPrior:
    root: Array  # the slopes are this matrix times independent standard normals
    intercept: Prior | None  # on the mean linear predictor, if the columns span the constant
    scales: dict[str, Prior]  # of the auxiliary parameter, then of the group SDs
    # False for a fit saved in format 1, whose effects rest on these priors as they are.
    follows_estimand: bool = True

    @classmethod
    @numerical_work()
    def of(cls, data: ModelData) -> "DefaultPrior":
        family, observed = data.family, data.likelihood.observed
        unit = family.unit(observed)
        scales: dict[str, Prior] = {}
        if family.auxiliary_name is not None:
            scales[family.auxiliary_key] = Exponential(1 / unit)
        for group in data.design.groups:
            for name, span in zip(group.sd_names, group.spans, strict=True):
                scales[name] = Exponential(span / family.group_scale(observed))
        intercept = None if data.constant is None else family.intercept_prior(observed)
        return cls(WIDE * unit * _slopes_root(data), intercept, scales)


def _slopes_root(data: ModelData) -> Array:
    # Matched sets have no intercept, but each set takes up a constant.
    is_centred = data.constant is not None or data.sampling.sets is not None
    slopes, indicators = data.slopes, data.indicators
    levels, others = slopes[indicators.is_indicator], slopes[~indicators.is_indicator]
    steps = indicators.root(is_centred) if len(levels) else np.empty((0, 0))
    root = np.zeros((len(data.design.names), steps.shape[1] + len(others)))
    root[levels, : steps.shape[1]] = steps
    if not len(others):
        return root

    def parts(matrix: Array, shares: Array) -> tuple[Array, Array]:
        means = shares @ matrix * is_centred
        # By column, as the design is held.
        cells, continuous = (matrix.T[j] - means[j, None] for j in (levels, others))
        return (steps.T @ cells).T, continuous.T

    bulk, matrix = data.bulk, data.distinct_rows.matrix
    cells, continuous = parts(matrix, bulk.shares)
    units = np.sqrt(bulk.shares @ continuous**2)
    units[units <= 1e-13 * np.abs(matrix[0, others])] = 1
    cell_axes = whitening(gram(cells, bulk.shares))[0]
    cells = cells @ cell_axes
    # The indicators' priors are on differences in the whole linear predictor, of which this much
    # comes from the other columns.
    explained = (cells.T * bulk.shares) @ continuous
    residual = continuous - (explained.T @ cells.T).T
    explained = cell_axes @ explained
    axes, unseen = (
        a / units[:, None] for a in whitening(gram(residual, bulk.shares) / np.outer(units, units))
    )
    constant = np.ones((len(residual), int(is_centred)))
    axes = axes @ _narrowed(bulk, lambda rows: [constant[rows], cells[rows], residual[rows] @ axes])
    if unseen.size:
        # As for a slope within a level that has one person. Rows in which the variables are
        # shuffled show how far those directions would move the linear predictor.
        shuffled = data.shuffled_rows().matrix
        shares = np.full(len(shuffled), 1 / len(shuffled))
        cells, continuous = parts(shuffled, shares)
        moved = continuous - cells @ explained
        seen, never = whitening(gram(moved @ unseen, shares))
        seen = unseen @ seen
        axes -= seen @ ((moved @ seen).T * shares) @ (moved @ axes)
        axes = np.hstack([axes, seen, unseen @ never])
    root[others, steps.shape[1] :] = axes
    root[levels, steps.shape[1] :] = -steps @ explained @ axes
    return root


def whitening(covariance: Array, least: float = _NULL) -> tuple[Array, Array]:
    """In columns, directions of variance 1 that are uncorrelated, and those that have none."""
    variances, axes = np.linalg.eigh(covariance)
    varies = variances > least * max(variances.max(initial=0), 1)
    return axes[:, varies] / np.sqrt(variances[varies]), axes[:, ~varies]


def _narrowed(bulk: Bulk, orthonormal: Callable[[Array], list[Array]]) -> Array:
    """Scale each direction that moves only a minority by its size among them, not among everyone.

    `orthonormal` gives rows of a basis of the design, whose last part is the continuous columns.
    """
    widths = [part.shape[1] for part in orthonormal(np.zeros(len(bulk.shares), dtype=bool))]
    precision = np.eye(widths[-1])
    fewest_first = sorted(bulk.minorities, key=lambda members: bulk.shares @ members)
    for members in fewest_first[: int(_MOST_WORK / max(sum(widths), 1) ** 3)]:
        shares = bulk.shares[members]
        within, axes = np.linalg.eigh(gram(np.hstack(orthonormal(members)), shares))
        own = axes[len(axes) - widths[-1] :, within > 1 - 1e-7]
        if own.size:
            directions, lengths, _ = np.linalg.svd(own, full_matrices=False)
            directions, lengths = directions[:, lengths > 1e-3], lengths[lengths > 1e-3]
            precision += directions * (1 / (shares.sum() * lengths**2) - 1) @ directions.T
    return whitening(precision, 0)[0]
