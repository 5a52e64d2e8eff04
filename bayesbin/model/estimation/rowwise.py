"""Summaries for single rows, such as predicted risks. Each is conditioned on its own validity."""

from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, each, numerical_work, slices
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import Column, Columns, as_table, distinct, is_factor, take
from bayesbin.design.frame import ModelFrame
from bayesbin.effects.estimand import LARGE, valid_risks
from bayesbin.effects.interventions import Intervention, choose_exposure, contrasts
from bayesbin.effects.measures import Measure, outcome_measure, with_roles
from bayesbin.effects.quick_summaries import quick_summaries
from bayesbin.effects.uncertainty import COLUMNS, LEAST_VALID_SHARE, Draws, Profiled, Uncertain
from bayesbin.errors import plural, proportion, warn
from bayesbin.model.estimation.link_check import warn_of_link
from bayesbin.model.imputation.tables import (
    completed_columns,
    imputations_of,
    only_predictors_differ,
)
from bayesbin.model.solutions.pooled import Pooled
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.spec import ModelSpec

_MOST_PROFILED = 100


class Rows(NamedTuple):
    columns: Columns  # the predictors of the complete rows
    complete: Array  # which rows those are
    index_of_table: Any
    # For those whose predictors were imputed: their places among the complete rows, and their
    # predictors in each completed table, one table after another.
    imputed: tuple[Array, Columns] | None = None


def read_rows(solution: Solution, new_data: Any, skip: tuple[str, ...] = ()) -> Rows:
    spec = solution.spec
    spec.sampling.require_risks()
    if new_data is not None:
        table = as_table(new_data, "new data")
        return Rows(*spec.design.read(table, skip), table.index)
    table, frame = spec.frame.table, spec.frame
    if len(frame.used) == len(table):
        rows = Rows(frame.columns, np.ones(len(table), dtype=bool), table.index)
        return _with_imputed(solution, rows, skip)
    # A row that was dropped for its outcome still has a risk, if the model knows its levels.
    known = np.ones(len(table), dtype=bool)
    for name in frame.columns:
        if name in spec.design.formula.variables and not spec.design.is_numeric(name):
            known &= table[name].isin(table[name].iloc[frame.used]).to_numpy()
    if spec.imputations is not None:  # the gaps of other rows hold values that only stand in
        known[np.setdiff1d(_imputed_rows(spec, skip), _pooled_frame(spec).used)] = False
    columns, complete = spec.design.read(table[known], skip)
    known[known] = complete
    return _with_imputed(solution, Rows(columns, known, table.index), skip)


def _pooled_frame(spec: ModelSpec) -> ModelFrame:
    return (imputations_of(spec).everyone or spec.sampling).frame


def _imputed_rows(spec: ModelSpec, skip: tuple[str, ...]) -> Array:
    """Those of the table in which a predictor was imputed."""
    cells, names = imputations_of(spec).cells, set(spec.design.formula.predictors) - set(skip)
    return np.unique(np.concatenate([[], *(cells[n].rows for n in names & cells.keys())])).astype(
        int
    )


def _with_imputed(solution: Solution, rows: Rows, skip: tuple[str, ...]) -> Rows:
    if not isinstance(solution, Pooled):
        return rows
    spec, (complete,) = solution.spec, np.nonzero(rows.complete)
    if not len(imputed := np.intersect1d(_imputed_rows(spec, skip), complete)):
        return rows
    if imputations_of(spec).is_supplied and not only_predictors_differ(spec):
        original = imputations_of(spec).original(spec.frame.table)
        return Rows(*spec.design.read(original, skip), rows.index_of_table)
    frame = _pooled_frame(spec)
    places = frame.used.searchsorted(imputed)
    tables = [take(completed_columns(spec, frame, m), places) for m in solution.numbers]
    stacked = {name: _joined([one[name] for one in tables]) for name in rows.columns}
    return rows._replace(imputed=(complete.searchsorted(imputed), stacked))


def _joined(parts: list[Column]) -> Column:
    return union_categoricals(parts) if is_factor(parts[0]) else np.concatenate(parts)


def summarise_rows(
    solution: Solution,
    rows: Rows,
    interventions: list[Intervention],
    measures: list[Measure],
    ci_prob: float,
) -> list[pd.DataFrame]:
    """A table for each measure of each row's risks under the changes."""
    proportion("ci_prob", ci_prob)
    columns, complete, index, imputed = rows
    design, link, coefficients = (
        solution.spec.design,
        solution.spec.family.link,
        solution.in_population,
    )
    # People who are alike in the first completed table need not be so in the others.
    own_number = np.full(int(complete.sum()), -1.0)
    if imputed is not None:
        own_number[imputed[0]] = np.arange(len(imputed[0]))
    first, place = distinct(
        [*columns.values(), own_number] if complete.any() else [], len(own_number)
    )

    def scenarios_of(columns: Columns, rows: Array) -> list[DesignMatrix]:
        columns = take(columns, rows)
        found = [design.rows(c.apply(design, columns, len(rows)), len(rows)) for c in interventions]
        if solution.spec.data.gives_rates and len(interventions) > 1:
            return [replace(some, offset=0 * some.offset) for some in found]
        return found

    scenarios, own_number = scenarios_of(columns, first), own_number[first].astype(int)
    cells = len(first) * len(coefficients.points)
    limits.enforce(cells, limits.DRAWS_TIMES_ROWS, "Draws x rows", "Predict fewer rows at a time.")
    too_many = isinstance(coefficients, Profiled) and len(first) > _MOST_PROFILED

    def risks_in(parts: list[DesignMatrix], coef: Array) -> Array:
        return np.array([valid_risks(link, part.eta(coef)) for part in parts]).swapaxes(0, 1)

    def of_block(block: Array) -> Array:
        risks = coefficients.map(partial(risks_in, [scenario[block] for scenario in scenarios]))
        return np.stack([summarised(risks, measure) for measure in measures], axis=1)

    def of_imputed(block: Array) -> Array:
        assert imputed is not None and isinstance(solution, Pooled)
        rows = own_number[block] + len(imputed[0]) * np.arange(len(by_table))[:, None]
        every, spans = scenarios_of(imputed[1], rows.ravel()), slices(rows.size, len(block))
        risks = solution.pool(
            [
                own.map(partial(risks_in, [scenario[span] for scenario in every]))
                for own, span in zip(by_table, spans, strict=True)
            ]
        )
        return np.stack([summarised(risks, measure) for measure in measures], axis=1)

    def summarised(risks: Uncertain, measure: Measure) -> Array:
        values = risks.map(lambda pair: measure.of(pair[:, 0], pair[:, -1]))
        if too_many:
            table = np.column_stack([values.held[0], np.full((values.held.shape[1], 3), np.nan)])
        else:
            # A single risk's Wald interval is made on the link's scale, which keeps it valid.
            table = values.summary(ci_prob, measure.scale if len(interventions) > 1 else link)
        is_left_out = np.isnan(values.held)
        share = is_left_out.mean(axis=0) if is_left_out.any() else np.zeros(len(table))
        return np.column_stack([table, share])

    size = 1 if isinstance(coefficients, Profiled) and not too_many else BLOCK_CELLS
    cells_in_a_row = sum(len(one.points) for one in getattr(coefficients, "tables", [coefficients]))
    figures = np.full((len(first), len(measures), 5), np.nan)
    with numerical_work():
        if type(coefficients) is Draws and cells > LARGE and not design.groups:
            asked = link, scenarios, measures, coefficients.points, ci_prob
            figures[..., :4], figures[..., 4] = quick_summaries(*asked), 0
        if imputed is not None and isinstance(solution, Pooled):
            by_table, (rest,) = solution.split(coefficients), np.nonzero(own_number >= 0)
            for block in slices(len(rest), 8 * size // cells_in_a_row):
                figures[rest[block]] = of_imputed(rest[block])
        (rest,) = np.nonzero(np.isnan(figures[:, 0, 0]) & (own_number < 0))
        blocks = [rest[block] for block in slices(len(rest), size // cells_in_a_row)]
        done = each(of_block, blocks, cells=10 * cells, label="Predicting")
        figures[rest] = np.concatenate([figures[:0], *done])
    for j, measure in enumerate(measures):
        figures[:, j, 2:4] = np.clip(figures[:, j, 2:4], *measure.bounds)
    undetermined = np.any([solution.undetermined_rows(scenario) for scenario in scenarios], axis=0)
    if not isinstance(coefficients, Draws):
        figures[undetermined] = [np.nan] * 4 + [0]
    reasons = np.full(len(first), "", dtype=object)
    if too_many:
        reasons[:] = f"Profile limits are given for up to {_MOST_PROFILED} distinct rows at a time."
    reasons[design.in_new_group(scenarios[0])] = (
        "The model has not seen this group, so its effect is drawn from the groups' spread."
    )
    reasons[undetermined] = f"The data set no limit to this risk. {solution.without_data}"
    reasons[figures[..., 4].max(axis=1) > 1 - LEAST_VALID_SHARE] = (
        "The model gives a risk outside 0 to 1 here. Stay nearer the data, or use the logit link."
    )
    for reason, count in sorted(Counter(filter(None, reasons := reasons[place])).items()):
        warn(f"For {plural(count, 'row')}: {reason}")
    return [_laid_out(one[place], reasons, complete, index) for one in figures.swapaxes(0, 1)]


def _laid_out(figures: Array, reasons: Array, complete: Array, index: Any) -> pd.DataFrame:
    values = np.full((len(complete), 5), np.nan)
    values[complete] = figures
    table = pd.DataFrame(values[:, :4], index=index, columns=COLUMNS)
    if figures[:, 4].any():
        table["invalid_share"] = values[:, 4]
    if (reasons != "").any():
        notes = np.full(len(complete), "A predictor is missing.", dtype=object)
        notes[complete] = reasons
        table["note"] = notes
    return table


def effects_by_row(
    solution: Solution,
    exposure: str | None,
    values: Any,
    shift: float | None,
    new_data: Any,
    ci_prob: float,
) -> pd.DataFrame:
    exposure = choose_exposure(solution.spec.design, exposure, solution.spec.exposure)
    compared = contrasts(solution.spec.design, exposure, values, shift, False)
    is_set = compared.interventions[0].value is not None
    rows = read_rows(solution, new_data, (exposure,) if is_set else ())
    warn_of_link(solution, exposure)
    tables, wanted = [], with_roles(solution.spec.data.measures, "difference", "ratio")
    for pair, contrast in zip(compared.pairs, compared.labels, strict=True):
        interventions = [compared.interventions[index] for index in pair]
        found = summarise_rows(solution, rows, interventions, list(wanted.values()), ci_prob)
        for name, table in zip(wanted, found, strict=True):
            tables.append(table.assign(contrast=contrast, measure=name))
    table = pd.concat(tables)
    first = ["contrast", "measure", *COLUMNS]
    return table[first + [name for name in table.columns if name not in first]]


def predictions(
    solution: Solution, new_data: Any, ci_prob: float, measure: Measure | None = None
) -> pd.DataFrame:
    rows, measure = (
        read_rows(solution, new_data),
        measure or outcome_measure(solution.spec.data.measures),
    )
    warn_of_link(solution)
    return summarise_rows(solution, rows, [Intervention()], [measure], ci_prob)[0]
