"""Array types, and the NumPy side of the namespace that densities are written over.

Links, priors and charts take a namespace `xp`. With `NUMPY` they compute numbers, and with the
PyTensor namespace of `inference.graph` the same lines build a graph.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from bayesbin.blocks import highest

type Array = NDArray[Any]
type Tensor = Any  # a NumPy array or a PyTensor variable
type Namespace = SimpleNamespace


def _softplus(x: Array) -> Array:
    # log1p would keep digits that no sum of log densities can hold, at several times the cost.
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
    place, count = np.zeros(length, dtype=np.int64), min(length, 1)
    for column in columns:
        if count == length:
            break
        codes, size = _sorted_codes(column)
        place, count = _sorted_codes(place * size + codes)
    representative = np.empty(count, dtype=np.int64)
    representative[place] = np.arange(length)
    return representative, place


def _sorted_codes(values: Array) -> tuple[Array, int]:
    low, high = values.min(), values.max()
    if high - low < 2 * len(values) and (values == np.round(values)).all():
        # Counting small whole numbers is several times quicker than sorting them.
        shifted = (values - low).astype(np.int64)
        rank = np.cumsum(np.bincount(shifted) > 0)
        return rank[shifted] - 1, int(rank[-1])
    levels, codes = np.unique(values, return_inverse=True)
    return codes, len(levels)
