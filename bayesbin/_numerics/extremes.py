"""The highest linear predictor among many rows, for each of many draws."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbin._numerics.blocks import BLOCK_CELLS, over_blocks
from bayesbin._numerics.design_matrix import DesignMatrix

_FEW, _MANY_ROWS, _MANY_COLUMNS = 24, 5000, 10


def highest(rows: DesignMatrix, coef: NDArray) -> Any:
    if coef.ndim == 1:
        return rows.eta(coef).max()
    if rows.groups or len(coef) < 8 * coef.shape[1] or len(coef) * len(rows) <= 8 * BLOCK_CELLS:
        return _among_all(rows, coef)
    coef = coef[:, : rows.matrix.shape[1]]
    centre, root = _shape(coef[:: max(len(coef) // (100 + 10 * coef.shape[1]), 1)])
    moves = (coef - centre).T
    length, radius = _lengths(moves), _lengths(np.linalg.inv(root) @ moves)
    result, middle = np.empty(len(coef)), rows.eta(centre)
    # The furthest draws go first, and each nearer set needs only some of the rows that they did.
    tiers = np.split(np.argsort(-radius), [int(share * len(coef)) for share in (0.005, 0.04, 0.15)])
    for tier, draws in enumerate(tiers):
        if not len(draws):
            continue
        # A draw moves a row by at most the product of their lengths, in any coordinates.
        kept = _contenders(middle, length[np.concatenate(tiers[tier:])].max() * rows.lengths)
        if kept.mean() < 0.5:
            rows, middle = rows[kept], middle[kept]
        if len(draws) > 2 * len(root) and len(draws) * len(rows) > BLOCK_CELLS:
            kept = _contenders(middle, radius[draws].max() * _lengths(root.T @ rows.matrix.T))
            rows, middle = rows[kept], middle[kept]
        result[draws] = _among_all(rows, coef.take(draws, axis=0))
    return result


def all_below_zero(rows: DesignMatrix, coef: NDArray) -> NDArray:
    """For each draw. Single precision settles nearly all of them, at half the cost."""
    size = rows.matrix.shape[1]
    # With few columns or very many rows, `highest` saves more by ruling rows out.
    if rows.groups or size < _MANY_COLUMNS or not _FEW < len(rows) <= _MANY_ROWS:
        return highest(rows, coef) < 0
    single = DesignMatrix(rows.matrix.astype(np.float32), rows.offset.astype(np.float32))
    found = _among_all(single, coef.astype(np.float32))
    largest = _lengths(coef.T) * rows.lengths.max() + np.abs(rows.offset).max()
    if (is_close := ~(np.abs(found) > 2e-7 * (size + 3) * largest)).any():
        found[is_close] = _among_all(rows, coef[is_close])
    return found < 0


def _among_all(rows: DesignMatrix, coef: NDArray) -> NDArray:
    if len(rows) <= _FEW and not rows.groups:
        # NumPy reduces along a short last axis many times more slowly than along the first.
        eta = rows.matrix @ coef[:, : rows.matrix.shape[1]].T
        return (eta + rows.offset[:, None]).max(axis=0)
    return over_blocks(lambda eta, *_: eta.max(axis=1), np.maximum, rows, coef)


def _contenders(middle: NDArray, margin: NDArray) -> NDArray:
    """The rows that could be the highest, if each moved by up to its margin."""
    return ~(middle + margin < (middle - margin).max())


def _lengths(columns: NDArray) -> NDArray:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _shape(coef: NDArray) -> tuple[NDArray, NDArray]:
    """The centre of some draws, and a root of the covariance of all but the furthest."""
    centre = np.sort(coef, axis=0)[len(coef) // 2]
    units = np.abs(coef - centre).mean(axis=0) + 1e-100
    moves = (coef - centre) / units
    ordinary = moves[_lengths(moves.T).argsort()[: len(moves) * 9 // 10]]
    variances, axes = np.linalg.eigh(ordinary.T @ ordinary / len(ordinary))
    return centre, units[:, None] * axes * np.sqrt(np.maximum(variances, 1e-12))
