"""A posterior from draws that the user made elsewhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.estimand import invalid_draws
from bayesbin.errors import BayesbinError, listing
from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.model.solutions.posterior_sample import PosteriorSample, completed_draws
from bayesbin.model.spec import ModelSpec


@numerical_work()
def supplied_posterior(spec: ModelSpec, draws: Any, seed: int) -> PosteriorSample:
    diverging = getattr(getattr(draws, "sample_stats", None), "diverging", 0)
    values = _as_held(spec, _read(spec, getattr(draws, "posterior", draws)))
    if invalid_draws(spec.family.link, spec.data.rows, values.reshape(-1, values.shape[2])).any():
        raise BayesbinError("These draws give some of the model's rows a risk outside 0 to 1.")
    judged = Diagnostics.of(
        "supplied",
        values,
        divergences=int(np.sum(diverging)),
        reported=spec.design.layout.with_priors,
    )
    settings = Settings(values.shape[1], values.shape[0], "auto", seed)
    run = Run(settings, judged, {}, passed=not judged.problems)
    completed = completed_draws(spec.log_posterior(), spec.scaling, values, seed)
    return PosteriorSample(spec, completed, None, run)


def _read(spec: ModelSpec, draws: Any) -> Array:
    """Every parameter as it is reported, by chain, draw and parameter."""
    design, names = spec.design, spec.data.variable_names
    try:
        if hasattr(draws, "dims"):
            draws = _by_label(spec, draws if hasattr(draws, "data_vars") else {"coef": draws})
        elif isinstance(draws, Mapping) or _has_names(draws):
            columns = [np.asarray(draws[name], dtype=float) for name in spec.data.parameter_names]
            draws = np.stack(columns, axis=-1)
        elif names.variables:  # a bare array could not say what scale they are on
            draws = []
        values = np.array(draws, dtype=float, ndmin=3)
    except Exception:  # each library of tables has its own error for a missing column
        values = np.empty(0)
    if values.shape[2:] != (design.layout.size,) or not np.isfinite(values).all():
        others = f", and of {listing(names.variables)} as fit.idata holds them"
        raise BayesbinError(
            "from_draws() needs finite draws of 'coef' by chain, draw and term, with the terms "
            f"{listing(design.names)}{others if names.variables else ''}."
        )
    return values


def _by_label(spec: ModelSpec, posterior: Any) -> Array:
    def along(name: str, dimension: str, labels: list[str]) -> Array:
        return posterior[name].sel({dimension: labels}).transpose("chain", "draw", dimension).values

    names = spec.data.variable_names
    parts = [along("coef", "term", spec.design.names)]
    parts += [posterior[n].transpose("chain", "draw").values[..., None] for n in names.scalars]
    terms = zip(spec.design.groups, names.dimensions, names.effects, strict=True)
    for group, dimension, columns in terms:
        parts += [along(name, dimension, list(group.levels)) for name in columns]
    return np.concatenate(parts, axis=-1)


def _as_held(spec: ModelSpec, reported: Array) -> Array:
    """The inverse of `ModelData.reported`."""
    layout, held = spec.design.layout, reported.copy()
    auxiliary = slice(layout.coefficients, layout.ungrouped)
    held[..., auxiliary] = np.log(spec.family.auxiliary_from(reported[..., auxiliary]))
    for term in layout.terms:
        held[..., term.log_sd] = np.log(reported[..., term.log_sd])
        partial = _partial_correlations(reported[..., term.correlation], len(term.log_sd))
        held[..., term.correlation] = np.arctanh(partial)
    if not np.isfinite(held).all():
        raise BayesbinError(
            f"Some draws of {listing(spec.data.variable_names.scalars)} are impossible. A scale "
            "must be above 0, and correlations must make a positive definite matrix."
        )
    return held


def _partial_correlations(correlations: Array, size: int) -> Array:
    """Of each pair in the lower triangle, given the columns before both."""
    rows, columns = np.tril_indices(size, -1)
    matrix = np.zeros((*correlations.shape[:-1], size, size))
    matrix[..., rows, columns] = matrix[..., columns, rows] = correlations
    for given in range(size - 2):
        rest = slice(given + 1, None)
        shared = matrix[..., rest, given, None]
        left = np.sqrt(1 - shared**2)
        matrix[..., rest, rest] = (matrix[..., rest, rest] - shared * shared.mT) / (left * left.mT)
    return matrix[..., rows, columns]


def _has_names(table: Any) -> bool:
    """Named columns are matched by name, never by place."""
    fields = getattr(getattr(table, "dtype", None), "names", None) or ()
    columns = getattr(table, "column_names", getattr(table, "columns", fields))
    return any(isinstance(column, str) for column in columns)
