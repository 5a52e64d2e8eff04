"""The model on each of its completed tables, built when it is needed and not kept."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbin.design.columns import Columns
from bayesbin.design.frame import ModelFrame
from bayesbin.design.sampling import SamplingDesign
from bayesbin.errors import BayesbinError
from bayesbin.model.data import ModelData
from bayesbin.model.imputed import Imputations
from bayesbin.model.spec import ModelSpec


def imputations_of(spec: ModelSpec) -> Imputations:
    if spec.imputations is None:
        raise BayesbinError(
            "Nothing is imputed in this model. Either it lacks no value, or it needs "
            "missing='impute'."
        )
    return spec.imputations


def refuse_imputations(spec: ModelSpec, what: str, advice: str) -> None:
    """For what would take one completed table to be the data."""
    if spec.imputations is not None and spec.imputations.count > 1:
        raise BayesbinError(
            f"{what} needs one table, and this model has {spec.imputations.count:,} imputed ones. "
            f"{advice}"
        )


def with_imputations(spec: ModelSpec, imputations: Imputations) -> ModelSpec:
    """The model with these tables, of which the first becomes its own data."""
    return replace(table_spec(replace(spec, imputations=imputations), 0), imputations=imputations)


def table_spec(
    spec: ModelSpec, number: int, *, to_fit: bool = True, to_pose: bool = True
) -> ModelSpec:
    """A plain model of one completed table, with the design and the priors of `spec`.

    To save time, it may keep the likelihood of `spec` unless it is `to_fit`, and the columns that
    subgroups are read from unless it is `to_pose` an estimand.
    """
    imputations, plain = imputations_of(spec), spec.replace(imputations=None)
    if not imputations.cells:
        return plain
    if imputations.is_supplied and not only_predictors_differ(spec):
        return plain.with_data(imputations.completed(spec.frame.table, number))
    frame = _completed_frame(spec, spec.frame, number, to_pose or imputations.is_supplied)
    sampling = replace(spec.sampling, frame=frame)
    if not (to_fit or spec.family.link.bounded):
        return replace(plain, data=replace(spec.data, sampling=sampling))
    data = ModelData.of(sampling, spec.design, spec.family, spec.exposure, spec.scaling)
    return replace(plain, data=data)


def with_everyone(spec: ModelSpec, table: ModelSpec, number: int) -> ModelSpec:
    """That table's model, as if those without an outcome were in its sample. For averages only."""
    if (everyone := imputations_of(spec).everyone) is None:
        return table
    sampling: SamplingDesign = replace(
        everyone, frame=_completed_frame(spec, everyone.frame, number)
    )
    return replace(table, data=replace(table.data, sampling=sampling))


def only_predictors_differ(spec: ModelSpec) -> bool:
    """Whether every table has the same people, with the same outcomes, groups and weights."""
    formula, survey, cells = spec.design.formula, spec.sampling.survey, imputations_of(spec).cells
    shared = {
        *formula.outcome_columns,
        *spec.size_columns,
        *(survey.survey.columns if survey else ()),
    }
    shared |= set(formula.predictors) - set(formula.variables)
    shared |= {name for _, by in formula.varying for name in by}
    # A formula that does without some values may need them in one table and not in another.
    has_gaps = spec.frame.spared or any(
        cells[name].has_gaps for name in cells.keys() & {*formula.variables}
    )
    return not (shared & cells.keys() or has_gaps or formula.matched_by)


def completed_columns(spec: ModelSpec, frame: ModelFrame, number: int) -> Columns:
    """The predictors of a frame's rows in one table."""
    imputations, columns = imputations_of(spec), dict(frame.columns)
    for name in imputations.cells.keys() & columns.keys():
        cells = imputations.cells[name]
        places = frame.used.searchsorted(cells.rows)
        is_used = frame.used[np.minimum(places, len(frame.used) - 1)] == cells.rows
        if name not in imputations.converted:
            # Rows that the model drops may hold levels that it never saw.
            needed = np.unique(cells.picks[:, np.isin(cells.rows, imputations.used(spec.frame))])
            renumbered = np.zeros(len(cells.values), dtype=int)
            renumbered[needed] = np.arange(len(needed))
            values = spec.design.conform(name, cells.values.iloc[needed])
            imputations.converted[name] = values[renumbered] if len(needed) else None
        if is_used.any():
            columns[name] = columns[name].copy()
            columns[name][places[is_used]] = imputations.converted[name][
                cells.picks[number, is_used]
            ]
    return columns


def stacked_tables(spec: ModelSpec) -> pd.DataFrame:
    """The original, then each completed table. Rows that the model drops keep their gaps."""
    imputations, table = imputations_of(spec), spec.frame.table
    original = imputations.original(table)
    is_used = np.isin(np.arange(len(table)), imputations.used(spec.frame))
    tables = [original, *(imputations.completed(table, m) for m in range(imputations.count))]
    for one in tables[1:] if not imputations.is_supplied else ():
        for name in imputations.cells:
            one[name] = one[name].where(is_used | original[name].notna().to_numpy())
    numbers = np.indices((len(tables), len(table))).reshape(2, -1)
    stack = pd.concat(tables, ignore_index=True).drop(columns=[".imp", ".id"], errors="ignore")
    stack.insert(0, ".imp", numbers[0])
    stack.insert(1, ".id", numbers[1] + 1)
    return stack


def _completed_frame(
    spec: ModelSpec, frame: ModelFrame, number: int, whole: bool = True
) -> ModelFrame:
    table = spec.frame.table
    table = imputations_of(spec).completed(table, number) if whole else table
    return replace(frame, table=table, columns=completed_columns(spec, frame, number))
