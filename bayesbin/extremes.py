"""The highest linear predictor among many rows, for each of many draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbin.blocks import BLOCK_CELLS, over_blocks
from bayesbin.rows import Rows


def highest(rows: Rows, coef: NDArray) -> Any:
    if coef.ndim == 1:
        return rows.eta(coef).max()
    if rows.groups or len(coef) < 8 * coef.shape[1] or len(coef) * len(rows) <= 8 * BLOCK_CELLS:
        return _among_all(rows, coef)
    coef = coef[:, : rows.matrix.shape[1]]
    centre = np.median(coef, axis=0)
    moves = coef - centre
    root, radius = _whitened(moves)
    result, middle = np.empty(len(coef)), rows.eta(centre)
    # The furthest draws go first, and each nearer set needs only some of the rows that they did.
    tiers = np.split(np.argsort(-radius), [int(share * len(coef)) for share in (0.005, 0.04, 0.15)])
    for tier, draws in enumerate(tiers):
        if not len(draws):
            continue
        nearer = np.concatenate(tiers[tier:])
        # A draw moves a row by at most the product of their lengths, in any coordinates.
        kept = _contenders(middle, np.linalg.norm(moves[nearer], axis=1).max() * rows.lengths)
        if kept.mean() < 0.5:
            rows, middle = rows[kept], middle[kept]
        if len(draws) > 2 * len(root):
            reach = Rows((root.T @ rows.matrix.T).T, rows.offset).lengths
            kept = _contenders(middle, radius[draws].max() * reach)
            rows, middle = rows[kept], middle[kept]
        result[draws] = _among_all(rows, coef[draws])
    return result


def _among_all(rows: Rows, coef: NDArray) -> NDArray:
    return over_blocks(lambda eta, *_: eta.max(axis=1), np.maximum, rows, coef)


def _contenders(middle: NDArray, margin: NDArray) -> NDArray:
    """The rows that could be the highest, if each moved by up to its margin."""
    return ~(middle + margin < (middle - margin).max())


def _whitened(moves: NDArray) -> tuple[NDArray, NDArray]:
    """A root of the ordinary moves' covariance, and each move's length in its coordinates."""
    units = np.abs(moves).mean(axis=0) + 1e-100
    moves = moves / units
    length = np.linalg.norm(moves, axis=1)
    ordinary = moves[length <= np.quantile(length, 0.9)]
    variances, axes = np.linalg.eigh(ordinary.T @ ordinary / len(ordinary))
    spread = np.sqrt(np.maximum(variances, 1e-12))
    return units[:, None] * axes * spread, np.linalg.norm(moves @ (axes / spread), axis=1)
