"""A model as what its user gave: a formula, options, priors and the columns that it reads.

Loading builds it again from them, so a stored formula meets the same checks as a typed one.
"""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import xarray as xr

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import label, take
from bayesbin.design.expressions import tokenise
from bayesbin.design.survey import Survey
from bayesbin.errors import BayesbinError, listing
from bayesbin.families import make_family
from bayesbin.model import ModelSpec
from bayesbin.model.reading import with_stand_ins
from bayesbin.storage.archive import FORMAT, Archive
from bayesbin.storage.formulas import from_format_1
from bayesbin.storage.imputations import (
    archive_imputations,
    table_as_given,
    with_all_columns,
    with_saved_imputations,
)
from bayesbin.storage.priors import archive_priors, priors_from
from bayesbin.storage.tables import from_json, pack, reunited, to_json, unpack

_OPTIONS = ["exposure", "trials", "weights", "event"]
_CHECKED_ROWS = 50
_PASS_DATA = (
    "A saved fit holds only the columns that its model uses. For the others, pass the data again: "
    "bb.load(path, data=table)."
)


def archive_model(spec: ModelSpec, cluster: str | None) -> Archive:
    formula, table, imputations = spec.design.formula, table_as_given(spec), spec.imputations
    survey = spec.sampling.survey and spec.sampling.survey.survey
    used = {*formula.outcome_columns, *formula.predictors, spec.trials, spec.weights, cluster}
    used |= {*(survey.columns if survey else ()), *(imputations.auxiliary if imputations else ())}
    spoken = {token.strip("`\"'") for token in tokenise(spec.formula)} | {label(spec.event)}
    columns, arrays = pack(table[[name for name in table.columns if name in used]], spoken)
    has_dot = "." in tokenise(spec.formula)
    priors, imputed = archive_priors(spec), archive_imputations(imputations, used)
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
        **({"survey": asdict(survey)} if survey else {}),
        **priors.record,
        **imputed.record,
    }
    check = xr.Dataset({"rows": (("row", "entry"), _some_rows(spec))})
    groups = {"table": arrays, "design_check": check} | priors.groups | imputed.groups
    # Readers of format 2 would pass over these in silence, or take them for something else.
    is_new = survey or imputations or formula.matched_by or spec.priors.arms or spec.priors.shrunken
    archive = Archive({"model": record}, groups, FORMAT if is_new else 2)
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
    options = {name: from_json(record[name]) for name in [*_OPTIONS, "case_control", "prevalence"]}
    options["family"] = make_family(record["family"], record["link"])
    options["survey"] = Survey(**record["survey"]) if "survey" in record else None
    given, imputed = (
        table.reindex(columns=record["dot"] or table.columns),
        record.get("imputations"),
    )
    if imputed and imputed["column"] is None:
        spec = with_stand_ins(record["formula"], given, options, imputed["auxiliary"])
    else:
        spec = ModelSpec.read(record["formula"], given, **options)
    spec = with_saved_imputations(archive, spec) if imputed else spec
    _require_same_design(
        spec, record["coefficients"], archive.groups["design_check"]["rows"].values
    )
    imputations = spec.imputations
    if data is None:
        table = table if imputations is None else imputations.completed(table, 0)
        table.attrs["absent_column_advice"] = _PASS_DATA
    elif imputations is not None:
        table, imputations = with_all_columns(imputations, table, data)
    else:
        table = reunited(table, data)
    order = places(record["coefficients"], spec.design.names)
    priors, default = priors_from(archive, spec, order)
    sampling = replace(spec.sampling, frame=replace(spec.frame, table=table))
    derived = replace(spec.data, sampling=sampling)
    return spec.replace(
        priors=priors, learnt_default=default, data=derived, imputations=imputations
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
