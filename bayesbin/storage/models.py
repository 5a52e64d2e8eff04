"""A model as what its user gave: a formula, options, priors and the columns that it reads.

Loading builds it again from them, so a stored formula meets the same checks as a typed one.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import label, take
from bayesbin.design.expressions import tokenise
from bayesbin.errors import BayesbinError, listing
from bayesbin.families import make_family
from bayesbin.model import ModelSpec
from bayesbin.storage.archive import Archive
from bayesbin.storage.formulas import from_format_1
from bayesbin.storage.priors import archive_priors, priors_from
from bayesbin.storage.tables import from_json, pack, reunited, to_json, unpack

_OPTIONS = ["exposure", "trials", "weights", "event"]
_CHECKED_ROWS = 50
_PASS_DATA = (
    "A saved fit holds only the columns that its model uses. For the others, pass the data again: "
    "bb.load(path, data=table)."
)


def archive_model(spec: ModelSpec, cluster: str | None) -> Archive:
    formula, table = spec.design.formula, spec.frame.table
    used = {*formula.outcome_columns, *formula.predictors, spec.trials, spec.weights, cluster}
    spoken = {token.strip("`\"'") for token in tokenise(spec.formula)} | {label(spec.event)}
    columns, arrays = pack(table[[name for name in table.columns if name in used]], spoken)
    has_dot = "." in tokenise(spec.formula)
    priors = archive_priors(spec)
    record = {
        "formula": spec.formula,
        "family": spec.family.name,
        "link": spec.link,
        **{name: to_json(getattr(spec, name)) for name in _OPTIONS},
        "case_control": spec.sampling.by_outcome,
        "prevalence": to_json(spec.sampling.prevalence),
        "columns": columns,
        # A dot stands for the columns that the formula goes on to take away, too.
        "dot": [name for name in table.columns if has_dot and name in used | spoken],
        "coefficients": spec.design.names,
        **priors.record,
    }
    check = xr.Dataset({"rows": (("row", "entry"), _some_rows(spec))})
    archive = Archive({"model": record}, {"table": arrays, "design_check": check} | priors.groups)
    try:
        model_from(archive, None)
    except (TypeError, ValueError) as error:
        raise BayesbinError(
            f"This model would not load again, so it was not saved: {error} Make its columns plain "
            "numbers, text or categories, and fit it again."
        ) from None
    return archive


def model_from(archive: Archive, data: Any) -> ModelSpec:
    record = archive.record["model"]
    table = unpack(record["columns"], archive.groups["table"])
    if archive.format == 1:
        record = from_format_1(record, table)
    spec = ModelSpec.read(
        record["formula"],
        table.reindex(columns=record["dot"] or table.columns),
        family=make_family(record["family"], record["link"]),
        **{name: from_json(record[name]) for name in [*_OPTIONS, "case_control", "prevalence"]},
    )
    _require_same_design(
        spec, record["coefficients"], archive.groups["design_check"]["rows"].values
    )
    if data is None:
        table.attrs["absent_column_advice"] = _PASS_DATA
    else:
        table = reunited(table, data)
    order = places(record["coefficients"], spec.design.names)
    priors, default = priors_from(archive, spec, order)
    sampling = replace(spec.sampling, frame=replace(spec.frame, table=table))
    return spec.replace(
        priors=priors, learnt_default=default, data=replace(spec.data, sampling=sampling)
    )


def places(saved: list[Any], wanted: list[Any]) -> Array:
    """Where each wanted name lies among the saved ones."""
    place = {name: index for index, name in enumerate(saved)}
    if len(saved) != len(wanted) or set(saved) != set(wanted):
        odd = sorted(map(str, set(saved) ^ set(wanted))) or ["a repeated name"]
        raise BayesbinError(
            f"The saved parameters are not those of the saved model: see {listing(odd, 4)}. Fit "
            "and save the model again."
        )
    return np.array([place[name] for name in wanted])


def _some_rows(spec: ModelSpec) -> Array:
    """The design, offset, events and people of evenly spaced rows."""
    frame = spec.frame
    chosen = np.unique(np.arange(_CHECKED_ROWS) * len(frame.people) // _CHECKED_ROWS)
    rows = spec.design.rows(take(frame.columns, chosen), len(chosen))
    return np.column_stack([rows.matrix, rows.offset, frame.events[chosen], frame.people[chosen]])


def _require_same_design(spec: ModelSpec, names: list[str], saved: Array) -> None:
    """Coefficients mean nothing if their formula now gives other knots, levels or events."""
    saved = saved[:, np.append(places(names, spec.design.names), [-3, -2, -1])]
    rebuilt = _some_rows(spec)
    allowed = 1e-7 * np.abs(rebuilt).max(axis=0) + 1e-12
    if saved.shape != rebuilt.shape or not (np.abs(saved - rebuilt) <= allowed).all():
        raise BayesbinError(
            "The saved formula and data do not give the design that was fitted. Fit it again."
        )
