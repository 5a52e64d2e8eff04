"""A fit as the DataTree that ArviZ works on."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesbin.arrays import NUMPY, Array
from bayesbin.blocks import BLOCK_CELLS, numerical_work, slices
from bayesbin.inference.sampling import Run
from bayesbin.uncertainty import Draws

if TYPE_CHECKING:
    from bayesbin.model import Model


class _PointwiseLogLikelihood(BackendArray):
    """Chains by draws by rows would not fit in memory for large data, so slices are made on use."""

    def __init__(self, model: "Model", coef: Array) -> None:
        self.model, self.coef = model, coef
        self.shape = (*coef.shape[:2], len(model.sample.people))
        self.dtype = np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._compute)

    def _compute(self, key: tuple[Any, ...]) -> Array:
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        chains, draws, rows = map(np.atleast_1d, picked)
        coef = self.coef[np.ix_(chains, draws)].reshape(-1, self.coef.shape[2])
        family, sample = self.model.family, self.model.sample
        values = np.empty((len(coef), len(rows)))
        with numerical_work():
            for block in slices(len(rows), BLOCK_CELLS // max(len(coef), 1)):
                which = rows[block]
                counts = sample.events[which], sample.people[which]
                eta = self.model.rows[which].eta(coef)
                values[:, block] = family.kernel(eta, *counts, NUMPY) + family.constant(*counts)
        return values.reshape([size for part in picked for size in part.shape])


def build_idata(model: "Model", draws: Draws, run: Run, prior_only: bool) -> xr.DataTree:
    coef, sample = draws.by_chain, model.sample
    coords = {"chain": np.arange(coef.shape[0]), "draw": np.arange(coef.shape[1])}
    rows = {"obs": sample.used}
    attrs = {"inference_library": "bayesbin", "sampler": run.diagnostics.sampler}
    variables = {"coef": (("chain", "draw", "term"), coef.copy())}
    groups = {"posterior": xr.Dataset(variables, coords | {"term": model.design.names}, attrs)}
    if run.statistics:
        statistics = {name: (("chain", "draw"), values) for name, values in run.statistics.items()}
        groups["sample_stats"] = xr.Dataset(statistics, coords)
    if prior_only:
        groups["prior"] = groups["posterior"]
    else:
        outcome = model.outcome_name
        lazy = indexing.LazilyIndexedArray(_PointwiseLogLikelihood(model, coef))
        pointwise = xr.Variable(("chain", "draw", "obs"), lazy)
        groups["log_likelihood"] = xr.Dataset({outcome: pointwise}, coords | rows)
        groups["observed_data"] = xr.Dataset({outcome: ("obs", sample.events.astype(int))}, rows)
        groups["constant_data"] = xr.Dataset({"people": ("obs", sample.people.astype(int))}, rows)
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = attrs
    return tree
