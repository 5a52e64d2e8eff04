"""A posterior from draws that the user made elsewhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.estimand import invalid_draws
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, listing
from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.model.spec import ModelSpec


def supplied_posterior(spec: ModelSpec, draws: Any, seed: int) -> PosteriorSample:
    names = spec.design.names
    if spec.data.parameter_names != names:
        raise BayesbinError(
            "from_draws() is for binomial and Poisson models without varying terms."
        )
    diverging = getattr(getattr(draws, "sample_stats", None), "diverging", 0)
    try:
        coef = getattr(draws, "posterior", draws)
        coef = coef["coef"] if hasattr(coef, "data_vars") else coef
        if hasattr(coef, "dims"):
            coef = coef.sel(term=names).transpose("chain", "draw", "term")
        elif isinstance(coef, Mapping) or _has_names(coef):
            coef = np.stack([np.asarray(coef[name], dtype=float) for name in names], axis=-1)
        coef = np.array(coef, dtype=float, ndmin=3)
    except Exception:  # each library of tables has its own error for a missing column
        coef = np.empty(0)
    if coef.shape[2:] != (len(names),) or not np.isfinite(coef).all():
        raise BayesbinError(
            "from_draws() needs finite draws of 'coef' by chain, draw and term, with the terms "
            f"{listing(names)}."
        )
    settings = Settings(coef.shape[1], coef.shape[0], "auto", seed)
    points = coef.reshape(-1, len(names))
    with numerical_work():
        if invalid_draws(spec.family.link, spec.data.rows, points).any():
            raise BayesbinError("These draws give some of the model's rows a risk outside 0 to 1.")
        judged = Diagnostics.of("supplied", coef, divergences=int(np.sum(diverging)))
    run = Run(settings, judged, {}, passed=not judged.problems)
    return PosteriorSample(spec, Draws(points, settings.chains), None, run)


def _has_names(table: Any) -> bool:
    """Named columns are matched by name, never by place."""
    fields = getattr(getattr(table, "dtype", None), "names", None) or ()
    columns = getattr(table, "column_names", getattr(table, "columns", fields))
    return any(isinstance(column, str) for column in columns)
