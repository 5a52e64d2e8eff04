"""A fit as the DataTree that ArviZ works on."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, numerical_work, slices
from bayesbin.effects.uncertainty import Draws
from bayesbin.inference.samplers.run import Run
from bayesbin.model.spec import ModelSpec

_SAMPLE = ("chain", "draw")


class _PointwiseLogLikelihood(BackendArray):
    """Chains by draws by rows would not fit in memory for large data, so slices are made on use."""

    def __init__(self, spec: ModelSpec, parameters: Array) -> None:
        self.spec, self.parameters = spec, parameters
        self.shape = (*parameters.shape[:2], len(spec.frame.people))
        self.dtype = np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._compute)

    def _compute(self, key: tuple[Any, ...]) -> Array:
        picked = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        chains, draws, rows = map(np.atleast_1d, picked)
        parameters = self.parameters[np.ix_(chains, draws)].reshape(-1, self.parameters.shape[2])
        values = np.empty((len(parameters), len(rows)))
        with numerical_work():
            for block in slices(len(rows), BLOCK_CELLS // max(len(parameters), 1)):
                values[:, block] = self.spec.data.pointwise_log_likelihood(parameters, rows[block])
        return values.reshape([size for part in picked for size in part.shape])


def _posterior(spec: ModelSpec, draws: Draws) -> xr.Dataset:
    design, names = spec.design, spec.data.variable_names
    size, held = len(design.names), draws.by_chain
    reported = draws.map(spec.data.reported).by_chain
    variables: dict[str, Any] = {"coef": ((*_SAMPLE, "term"), reported[..., :size])}
    coords = {
        "chain": np.arange(held.shape[0]),
        "draw": np.arange(held.shape[1]),
        "term": design.names,
    }
    for place, name in enumerate(names.scalars, size):
        variables[name] = (_SAMPLE, reported[..., place])
    terms = zip(design.groups, design.layout.terms, names.dimensions, names.effects, strict=True)
    for group, term, dimension, columns in terms:
        coords[dimension] = list(group.levels)
        for name, places in zip(columns, term.effects, strict=True):
            variables[name] = ((*_SAMPLE, dimension), held[..., places])
    return xr.Dataset(variables, coords)


def build_idata(spec: ModelSpec, draws: Draws, run: Run, prior_only: bool) -> xr.DataTree:
    attrs = {"inference_library": "bayesbin", "sampler": run.diagnostics.sampler}
    groups = {"posterior": _posterior(spec, draws).assign_attrs(attrs)}
    coords = {name: groups["posterior"][name].values for name in _SAMPLE}
    if run.statistics:
        statistics = {name: (_SAMPLE, values) for name, values in run.statistics.items()}
        groups["sample_stats"] = xr.Dataset(statistics, coords)
    if prior_only:
        groups["prior"] = groups["posterior"]
    else:
        outcome, frame = spec.data.outcome_name, spec.frame
        rows, observed = (
            {"obs": frame.used},
            spec.family.observations(frame.events, frame.people),
        )
        lazy = indexing.LazilyIndexedArray(_PointwiseLogLikelihood(spec, draws.by_chain))
        pointwise = xr.Variable((*_SAMPLE, "obs"), lazy)
        groups["log_likelihood"] = xr.Dataset({outcome: pointwise}, coords | rows)
        groups["observed_data"] = xr.Dataset({outcome: ("obs", observed)}, rows)
        groups["constant_data"] = xr.Dataset({"people": ("obs", frame.people.astype(int))}, rows)
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = attrs
    return tree
