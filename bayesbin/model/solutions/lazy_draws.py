"""Variables by chain and draw that are computed only when, and where, they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work


class _LazyDraws(BackendArray):
    def __init__(self, compute: Callable[..., Array], shape: tuple[int, ...], dtype: Any) -> None:
        self.compute, self.shape, self.dtype = compute, shape, np.dtype(dtype)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        chains, draws, *others = map(np.atleast_1d, picked)
        shape = [size for part in picked for size in part.shape]
        if not all(shape):
            return np.empty(shape, self.dtype)
        with numerical_work():
            values = self.compute((chains[:, None] * self.shape[1] + draws).ravel(), *others)
        return values.reshape(shape)


def lazy_variable(
    sizes: dict[Any, int], compute: Callable[..., Array], dtype: Any = float
) -> xr.Variable:
    """`compute` takes the places of draws among all the chains', then those on any other axis."""
    array = _LazyDraws(compute, tuple(sizes.values()), dtype)
    return xr.Variable(tuple(sizes), indexing.LazilyIndexedArray(array))
