"""What a fit adds to its model: draws and the record of their run, or a maximum."""

from typing import Any

import numpy as np
import xarray as xr

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import invalid_draws
from bayesbin.effects.uncertainty import Draws
from bayesbin.errors import BayesbinError, choose
from bayesbin.inference.diagnostics import Diagnostics
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.model import Fit, MaximumLikelihood, Model, ModelSpec, Posterior
from bayesbin.model.solutions.idata import build_idata
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum, MleOptions
from bayesbin.model.solutions.pooled import PooledMaximum, PooledSample, owners_by_draw
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.storage.archive import Archive, checked_array
from bayesbin.storage.models import archive_model, model_from, places
from bayesbin.storage.tables import from_json, to_json

_JUDGED = ["ess", "ess_tail", "r_hat"]


def archive_of(fit: Fit) -> Archive:
    fit.spec.require_likelihood()
    if isinstance(fit, Posterior):
        own, cluster = _archive_posterior(fit), None
    elif isinstance(fit, MaximumLikelihood):
        own, cluster = _archive_maximum(fit), fit.solution.options.cluster
    else:
        raise BayesbinError(f"Only a model's fit can be saved, not {type(fit).__name__}.")
    spec = archive_model(fit.spec, cluster)
    record = spec.record | {"parameters": _parameter_keys(fit.spec), "fit": own.record}
    groups = own.groups | spec.groups
    if (rows := fit.solution.extra_rows) is not None:
        arrays = {"matrix": (("row", "coefficient"), rows.matrix), "offset": ("row", rows.offset)}
        for number, (place, loading) in enumerate(rows.groups):
            arrays |= {f"parameter{number}": ("row", place), f"loading{number}": ("row", loading)}
        groups["extra_rows"] = xr.Dataset(arrays)
    return Archive(record, groups, spec.format)


def fit_from(archive: Archive, data: Any) -> Fit:
    spec = model_from(archive, data)
    order = places(list(map(tuple, archive.record["parameters"])), _parameter_keys(spec))
    readers = {"draws": _posterior_from, "maximum": _maximum_from}
    reader = choose("kind of fit", archive.record["fit"]["kind"], readers)
    return reader(archive, spec, order, _extra_rows(archive, spec, order))


def _parameter_keys(spec: ModelSpec) -> list[tuple[str, ...]]:
    """What each entry of a parameter vector is, in words that do not depend on their order."""
    design = spec.design
    keys: dict[int, tuple[str, ...]] = {j: ("coefficient", n) for j, n in enumerate(design.names)}
    if design.layout.has_auxiliary:
        keys[len(keys)] = "log_noise", spec.family.auxiliary_key
    for group, term in zip(design.groups, design.layout.terms, strict=True):
        for place, name in zip(term.correlation, group.correlation_names, strict=True):
            keys[place] = "atanh_partial_correlation", name
        for j, column in enumerate(group.columns):
            keys[term.log_sd[j]] = "log_sd", group.name, column
            keys[term.new[j]] = "new_effect", group.name, column
            for place, level in zip(term.effects[j], group.levels, strict=True):
                keys[place] = "effect", group.name, column, level
    return [keys[place] for place in range(len(keys))]


def _extra_rows(archive: Archive, spec: ModelSpec, order: Array) -> DesignMatrix | None:
    if (group := archive.groups.get("extra_rows")) is None:
        return None
    length, names, now = group.sizes["row"], spec.design.names, np.argsort(order)
    columns = places(archive.record["model"]["coefficients"], names)
    groups = tuple(
        (
            now[checked_array(group, f"parameter{j}", length)],
            checked_array(group, f"loading{j}", length),
        )
        for j in range(sum(len(term.columns) for term in spec.design.groups))
    )
    matrix = checked_array(group, "matrix", length, len(names))[:, columns]
    return DesignMatrix(matrix, checked_array(group, "offset", length), groups)


def _archive_posterior(fit: Posterior) -> Archive:
    run, judged, draws = fit.solution.run, fit.diagnostics, fit.solution.coefficients.by_chain
    record = {
        "kind": "draws",
        "prior_only": fit.prior_only,
        "chains": int(run.settings.chains),
        "draws": int(run.settings.draws),
        "seed": int(run.settings.seed),
        "sampler_asked": run.settings.sampler,
        "sampler": judged.sampler,
        "handover": run.handover,
        "restarts": run.restarts,
        "passed": bool(run.passed),
        "draws_judged": int(judged.draws),
        "pareto_k": to_json(judged.pareto_k),
        "divergences": int(judged.divergences),
    }
    arrays: dict[str, Any] = {"draws": (("chain", "draw", "parameter"), draws)}
    if isinstance(fit.solution, PooledSample):
        arrays["completed_table"] = ("chain", "draw"), fit.solution.owners.reshape(draws.shape[:2])
    for name in _JUDGED:
        values = getattr(judged, name)
        arrays[name] = "parameter", np.append(values, [np.nan] * (draws.shape[2] - len(values)))
    # Not `fit.idata`, to which its user may have added anything.
    tree = build_idata(fit.spec, fit.solution.coefficients, run, fit.prior_only)
    groups = {name: node.to_dataset() for name, node in tree.children.items()}
    groups.pop("log_likelihood", None)
    return Archive(record, groups | {"parameters": xr.Dataset(arrays)})


def _posterior_from(
    archive: Archive, spec: ModelSpec, order: Array, extra_rows: DesignMatrix | None
) -> Fit:
    record, group = archive.record["fit"], archive.groups["parameters"]
    settings = Settings(record["draws"], record["chains"], record["sampler_asked"], record["seed"])
    shape = settings.chains, settings.draws
    points = checked_array(group, "draws", *shape, len(order)).reshape(settings.total, -1)
    points = np.ascontiguousarray(points[:, order], dtype=float)
    points.flags.writeable = False
    owners = np.zeros(len(points), dtype=int)
    if is_pooled := spec.imputations is not None and not record["prior_only"]:
        owners = checked_array(group, "completed_table", *shape).ravel()
    with numerical_work():
        link = spec.family.link
        if link.bounded and invalid_draws(link, spec.data.rows, points[owners == 0]).any():
            raise BayesbinError("The saved draws give risks outside 0 to 1. Fit the model again.")
    sampled = order[: spec.design.layout.size]
    ess, tail, r_hat = (
        checked_array(group, name, len(order), finite=False)[sampled] for name in _JUDGED
    )
    judged = Diagnostics(
        str(record["sampler"]),
        int(record["draws_judged"]),
        ess,
        tail,
        r_hat,
        None if record["pareto_k"] is None else float(from_json(record["pareto_k"])),
        int(record["divergences"]),
    )
    saved = archive.groups.get("sample_stats", xr.Dataset())
    statistics = {
        str(name): checked_array(saved, str(name), *shape, finite=False) for name in saved
    }
    outcome = str(record["handover"]), bool(record["passed"]), str(record.get("restarts", ""))
    run = Run(settings, judged, statistics, *outcome)
    draws = Draws(points, settings.chains)
    solution = PosteriorSample(spec, draws, extra_rows, run, bool(record["prior_only"]))
    if is_pooled:
        table_of = owners_by_draw(points, owners)
        solution = PooledSample(spec, draws, extra_rows, run, table_of=table_of)
    return Posterior(Model.from_spec(spec), solution)


def _estimates(fit: MaximumLikelihood) -> Array:
    """The coefficients, with NaN for any that has no estimate."""
    return fit.solution.reported.points[0, : len(fit.spec.design.names)]


def _archive_maximum(fit: MaximumLikelihood) -> Archive:
    options = {
        name: getattr(fit.solution.options, name) for name in ("firth", "covariance", "cluster")
    }
    estimates = xr.Dataset({"coef": ("term", _estimates(fit))}, {"term": fit.spec.design.names})
    return Archive({"kind": "maximum", **options}, {"maximum": estimates})


def _maximum_from(
    archive: Archive, spec: ModelSpec, order: Array, extra_rows: DesignMatrix | None
) -> Fit:
    """The search has no random part, so it is run again and held to the saved estimates."""
    record, names = archive.record["fit"], spec.design.names
    options = MleOptions(bool(record["firth"]), record["covariance"], record["cluster"])
    solution = (
        LikelihoodMaximum.of(spec, options, extra_rows)
        if spec.imputations is None
        else PooledMaximum.of_tables(spec, options)
    )
    fit = MaximumLikelihood(Model.from_spec(spec), solution)
    saved = checked_array(archive.groups["maximum"], "coef", len(names), finite=False)
    saved = saved[places(archive.record["model"]["coefficients"], names)]
    unit = spec.family.unit(spec.data.likelihood.observed) / spec.scaling.spread
    if not np.allclose(_estimates(fit) / unit, saved / unit, 1e-4, 1e-4, equal_nan=True):
        raise BayesbinError(
            "The saved estimates are not the maximum for the saved data. Fit the model again."
        )
    return fit
