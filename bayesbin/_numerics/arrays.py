"""Array types, and the NumPy side of the namespace that densities are written over.

Links, priors and charts take a namespace `xp`. With `NUMPY` they compute numbers, and with the
PyTensor namespace of `inference.graph` the same lines build a graph.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesbin._numerics.blocks import BLOCK_ROWS, slices
from bayesbin._numerics.extremes import highest

type Array = NDArray[Any]
type Tensor = Any  # a NumPy array or a PyTensor variable
type Namespace = SimpleNamespace

_SAFE_EXPONENT = 80  # even in single precision


def _softplus(x: Array) -> Array:
    # log1p would keep digits that no sum of log densities can hold, at several times the cost.
    if np.maximum.reduce(x, axis=None, initial=0) < _SAFE_EXPONENT:
        return np.log(1 + np.exp(x))
    return np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x)))


NUMPY = SimpleNamespace(
    abs=np.abs,
    betaln=special.betaln,
    concatenate=np.concatenate,
    exp=np.exp,
    expm1=np.expm1,
    gammaln=special.gammaln,
    highest=highest,
    log=np.log,
    log1p=np.log1p,
    log_ndtr=special.log_ndtr,
    logaddexp=np.logaddexp,
    maximum=np.maximum,
    ndtr=special.ndtr,
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    softplus=_softplus,
    tanh=np.tanh,
    where=np.where,
)


def distinct_rows(columns: list[Array], length: int) -> tuple[Array, Array]:
    """One representative of each distinct row, in sorted order, and each row's place among them.

    Sorting makes the result independent of the order and the grouping of the rows given.
    """
    place, count, is_packed = np.zeros(length, dtype=np.int64), min(length, 1), True
    for column in columns if length else ():
        if count == length and is_packed:
            break
        if (small := _small_codes(column)) is None or count * small[1] > 4 * length:
            if not is_packed:
                (place, count), is_packed = _packed(place, count), True
            # Most columns after a continuous one tell no more rows apart, and need no sorting.
            if count == length or (column[_one_of_each(place, count)][place] == column).all():
                continue
        codes, size = small or _sorted_codes(column)
        if size > 1:
            place *= size
            place += codes
            count, is_packed = count * size, count == 1 and small is None
    if not is_packed:
        place, count = _packed(place, count)
    return _one_of_each(place, count), place


def _one_of_each(place: Array, count: int) -> Array:
    representative = np.empty(count, dtype=np.int64)
    representative[place] = np.arange(len(place))
    return representative


def _small_codes(values: Array) -> tuple[Array, int] | None:
    """Whole numbers in a short range serve as their own codes."""
    if values.dtype.kind == "f" and (values[:16] != np.rint(values[:16])).any():
        return None
    low, high = values.min().item(), values.max().item()
    if low == high:
        return values, 1
    if not high - low <= len(values):
        return None
    if values.dtype.kind == "i" and low == 0:
        return values, high + 1
    moved = np.subtract(values, low, dtype=np.promote_types(values.dtype, np.int64))
    codes = moved.astype(np.int64, copy=False)
    return (codes, int(high - low) + 1) if codes is moved or (codes + low == values).all() else None


def _sorted_codes(values: Array) -> tuple[Array, int]:
    levels, codes = np.unique(values, return_inverse=True)
    return codes, len(levels)


def _packed(codes: Array, size: int) -> tuple[Array, int]:
    """The same order, without unused codes. Counting is several times quicker than sorting."""
    if size > 4 * len(codes):
        return _sorted_codes(codes)
    rank = np.cumsum(np.bincount(codes) > 0) - 1
    return rank[codes], int(rank[-1]) + 1


def covariance_root(covariance: Array, least: float = 1e-15) -> Array:
    """A matrix R with R R' equal to the covariance, which rounding may have left indefinite.

    The correlations' eigenvalues are raised to `least`, so that R can be inverted.
    """
    spread = np.sqrt(np.abs(covariance.diagonal())) + 1e-150
    variances, axes = np.linalg.eigh(covariance / spread / spread[:, None])
    # The symmetric root does not depend on the arbitrary signs and order of the axes.
    return spread[:, None] * (axes * np.sqrt(np.maximum(variances, least))) @ axes.T


def gram(matrix: Array, weights: Array) -> Array:
    """The weighted sum of the rows' outer products."""
    if len(matrix) > BLOCK_ROWS:
        return np.sum([gram(matrix[b], weights[b]) for b in slices(len(matrix), BLOCK_ROWS)], 0)
    rooted = matrix * np.sqrt(weights)[:, None]
    return rooted.T @ rooted
