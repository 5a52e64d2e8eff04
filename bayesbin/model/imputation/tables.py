"""The model on each of its completed tables, built when it is needed and not kept."""

from dataclasses import replace

import numpy as np

from bayesbin.design.columns import Columns
from bayesbin.design.frame import ModelFrame
from bayesbin.design.sampling import SamplingDesign
from bayesbin.model.data import ModelData
from bayesbin.model.imputed import Imputations
from bayesbin.model.spec import ModelSpec


def imputations_of(spec: ModelSpec) -> Imputations:
    assert spec.imputations is not None
    return spec.imputations


def with_imputations(spec: ModelSpec, imputations: Imputations) -> ModelSpec:
    """The model with these tables, of which the first becomes its own data."""
    return replace(table_spec(replace(spec, imputations=imputations), 0), imputations=imputations)


def table_spec(spec: ModelSpec, number: int, *, for_fitting: bool = True) -> ModelSpec:
    """A plain model of one completed table, with the design and the priors of `spec`.

    Unless it is `for_fitting`, it may keep the likelihood of `spec`, which averages do not read.
    """
    imputations, plain = imputations_of(spec), spec.replace(imputations=None)
    if not imputations.cells:
        return plain
    if not only_predictors_differ(spec):
        return plain.with_data(imputations.completed(spec.frame.table, number))
    sampling = replace(spec.sampling, frame=_completed_frame(spec, spec.frame, number))
    if not (for_fitting or spec.family.link.bounded):
        return replace(plain, data=replace(spec.data, sampling=sampling))
    data = ModelData.of(sampling, spec.design, spec.family, spec.exposure, spec.scaling)
    return replace(plain, data=data)


def with_everyone(spec: ModelSpec, table: ModelSpec, number: int) -> ModelSpec:
    """That table's model, as if those without an outcome were in its sample. For averages only."""
    if (everyone := imputations_of(spec).everyone) is None:
        return table
    sampling: SamplingDesign = replace(everyone, frame=_completed_frame(spec, everyone.frame, number))
    return replace(table, data=replace(table.data, sampling=sampling))


def only_predictors_differ(spec: ModelSpec) -> bool:
    """Whether every table has the same people, with the same outcomes, groups and weights."""
    formula, survey, cells = spec.design.formula, spec.sampling.survey, imputations_of(spec).cells
    shared = {*formula.outcome_columns, *spec.size_columns, *(survey.survey.columns if survey else ())}
    shared |= set(formula.predictors) - set(formula.variables)
    shared |= {name for _, by in formula.varying for name in by}
    # A formula that does without some values may need them in one table and not in another.
    has_gaps = spec.frame.spared or any(
        cells[name].values.hasnans for name in cells.keys() & {*formula.variables}
    )
    is_supplied = imputations_of(spec).is_supplied
    return not is_supplied or not (shared & cells.keys() or has_gaps or formula.matched_by)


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
            columns[name][places[is_used]] = imputations.converted[name][cells.picks[number, is_used]]
    return columns


def _completed_frame(spec: ModelSpec, frame: ModelFrame, number: int) -> ModelFrame:
    table = imputations_of(spec).completed(spec.frame.table, number)
    return replace(frame, table=table, columns=completed_columns(spec, frame, number))
