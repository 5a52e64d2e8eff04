"""Summaries for single rows, such as predicted risks. Each is conditioned on its own validity."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, each, numerical_work, slices
from bayesbin.design.columns import Columns, as_table, distinct, take
from bayesbin.effects.estimand import LARGE, valid_risks
from bayesbin.effects.interventions import Intervention, choose_exposure, contrasts
from bayesbin.effects.measures import Measure, outcome_measure, with_roles
from bayesbin.effects.quick_summaries import quick_summaries
from bayesbin.effects.uncertainty import COLUMNS, LEAST_VALID_SHARE, Draws, Profiled, Uncertain
from bayesbin.errors import plural, proportion, warn
from bayesbin.model.estimation.link_check import warn_of_link
from bayesbin.model.solutions.solution import Solution

_MOST_PROFILED = 100


def read_rows(
    solution: Solution, new_data: Any, skip: tuple[str, ...] = ()
) -> tuple[Columns, Array, Any]:
    """The predictors of the complete rows, which rows those are, and the table's index."""
    spec = solution.spec
    spec.sampling.require_risks()
    if new_data is not None:
        table = as_table(new_data, "new data")
        return *spec.design.read(table, skip), table.index
    table, frame = spec.frame.table, spec.frame
    if len(frame.used) == len(table):
        return frame.columns, np.ones(len(table), dtype=bool), table.index
    # A row that was dropped for its outcome still has a risk, if the model knows its levels.
    known = np.ones(len(table), dtype=bool)
    for name in frame.columns:
        if name in spec.design.formula.variables and not spec.design.is_numeric(name):
            known &= table[name].isin(table[name].iloc[frame.used]).to_numpy()
    columns, complete = spec.design.read(table[known], skip)
    known[known] = complete
    return columns, known, table.index


def summarise_rows(
    solution: Solution,
    rows: tuple[Columns, Array, Any],
    interventions: list[Intervention],
    measures: list[Measure],
    ci_prob: float,
) -> list[pd.DataFrame]:
    """A table for each measure of each row's risks under the changes."""
    proportion("ci_prob", ci_prob)
    columns, complete, index = rows
    design, link, coefficients = (
        solution.spec.design,
        solution.spec.family.link,
        solution.in_population,
    )
    first, place = distinct(columns.values() if complete.any() else [], int(complete.sum()))
    scenarios = [
        design.rows(c.apply(design, take(columns, first), len(first)), len(first))
        for c in interventions
    ]
    if solution.spec.data.gives_rates and len(interventions) > 1:
        scenarios = [replace(rows, offset=0 * rows.offset) for rows in scenarios]
    cells = len(first) * len(coefficients.points)
    limits.enforce(cells, limits.DRAWS_TIMES_ROWS, "Draws x rows", "Predict fewer rows at a time.")
    too_many = isinstance(coefficients, Profiled) and len(first) > _MOST_PROFILED

    def of_block(block: Array) -> Array:
        parts = [scenario[block] for scenario in scenarios]

        def of(coef: Array) -> Array:
            return np.array([valid_risks(link, part.eta(coef)) for part in parts]).swapaxes(0, 1)

        risks = coefficients.map(of)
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
    figures = np.full((len(first), len(measures), 5), np.nan)
    with numerical_work():
        if type(coefficients) is Draws and cells > LARGE and not design.groups:
            asked = link, scenarios, measures, coefficients.points, ci_prob
            figures[..., :4], figures[..., 4] = quick_summaries(*asked), 0
        (rest,) = np.nonzero(np.isnan(figures[:, 0, 0]))
        blocks = [rest[block] for block in slices(len(rest), size // len(coefficients.points))]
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
