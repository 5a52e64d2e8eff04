"""Risks and effects along a variable: curves, and their average slopes."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.design.columns import label, pick
from bayesbin.design.frame import ModelFrame
from bayesbin.design.matrix import Design
from bayesbin.design.origin import VARIABLE_LABELS, variable_label
from bayesbin.design.transforms import weighted_quantile
from bayesbin.effects.interventions import (
    Contrasts,
    Intervention,
    choose_exposure,
    contrasts,
    require_predictor,
)
from bayesbin.effects.measures import (
    CONDITIONAL,
    Measure,
    outcome_measure,
    outcome_noun,
    risk_slope,
)
from bayesbin.errors import BayesbinError, choose, warn, whole_number
from bayesbin.model.estimation.g_computation import g_compute
from bayesbin.model.estimation.odds_ratios import average_log_odds
from bayesbin.model.estimation.scope import Scope
from bayesbin.model.observed import is_observed
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.spec import ModelSpec
from bayesbin.results.curve import Curve
from bayesbin.results.estimates import Estimates

# For each kind of slope: its title, and whether the outcome and the variable are on the log scale.
_SLOPES = {
    "dydx": ("Change for each unit", False, False),
    "eyex": ("Elasticity", True, True),
    "eydx": ("Proportional change for each unit", True, False),
    "dyex": ("Change for each unit of the log", False, True),
}
_RELATIVE_STEP = 1e-4
_SPARSE_TAIL = 0.01


def standardised_curve(
    solution: Solution,
    variable: str,
    grid: Any,
    exposure: str | None,
    values: Any,
    shift: float | None,
    pairs: bool,
    scope: Scope,
    reference: float | None = None,
) -> Curve:
    spec = solution.spec
    require_predictor(spec.design, variable, "variable")
    if reference is not None:
        if exposure not in (None, variable) or values is not None or shift is not None or pairs:
            raise BayesbinError(
                f"reference= contrasts the values of '{variable}' itself. Leave out exposure=, "
                "values=, shift= and pairs=."
            )
        return _dose_response(solution, variable, grid, reference, scope)
    if exposure is None:
        if values is not None or shift is not None:
            raise BayesbinError("values= and shift= need an exposure=. Give points as grid=.")
        name, level = outcome_noun(spec.data.measures), outcome_measure(spec.data.measures)
        table = {name: replace(level, title=name.capitalize(), of=np.asarray)}
        title, compared = f"Standardised {name}", Contrasts([Intervention()], [(0,)], [""])
    else:
        require_predictor(spec.design, exposure)
        compared = contrasts(spec.design, exposure, values, shift, pairs)
        title, table = f"Effects of {exposure}", spec.data.measures
    points = _grid(spec.design, spec.frame, variable, grid)
    found = g_compute(
        solution, exposure, compared, replace(scope, grid={variable: points}), refit=False
    )
    observed = _observed(spec, variable, list(found.labels.columns))
    return Curve(*found.fields(f"{title} along {variable}", table), variable, observed)


def _dose_response(
    solution: Solution, variable: str, grid: Any, reference: Any, scope: Scope
) -> Curve:
    """The effects of setting everyone to each point, against setting everyone to the reference."""
    spec = solution.spec
    require_predictor(spec.design, variable)
    fixed = spec.design.constant(variable, reference, 1)[0]
    points = _grid(spec.design, spec.frame, variable, grid, _SPARSE_TAIL)
    notes = []
    if spec.design.levels(variable) is None:
        seen = spec.frame.columns[variable]
        low, high = np.nanmin(seen), np.nanmax(seen)
        if not all(
            low <= spec.design.constant(variable, x, 1)[0] <= high for x in (fixed, *points)
        ):
            notes.append(
                f"The data have {variable} from {low:g} to {high:g}. The reference or a point lies "
                "beyond that, where the curve rests on the formula alone."
            )
            warn(notes[0])
    # The grid sets everyone to its point, and the first of the two changes sets them back.
    compared = Contrasts([Intervention(variable, reference), Intervention()], [(0, 1)], [""])
    scope, measures = replace(scope, grid={variable: points}), spec.data.measures
    if spec.sampling.has_risks or scope.population is not None or scope.weights is not None:
        found = g_compute(solution, variable, compared, scope, refit=False)
    else:
        found, measures = average_log_odds(solution, variable, compared, scope), CONDITIONAL
    found = replace(found, notes=(*found.notes, *notes))
    title = f"Effects of {variable}, against {variable} = {label(reference)}"
    observed = _observed(spec, variable, list(found.labels.columns), as_risks=False)
    return Curve(*found.fields(title, measures), variable, observed, fixed)


def _grid(
    design: Design, frame: ModelFrame, variable: str, grid: Any, tail: float = 0
) -> list[Any]:
    """The given points, or else the variable's levels, or that many points across its range.

    The range leaves out a `tail` of the people at each end.
    """
    if pd.api.types.is_list_like(grid):
        return list(grid)
    count = whole_number("grid", grid, 2, limits.SUBGROUPS)
    if (levels := design.levels(variable)) is not None:
        is_number = isinstance(frame.columns[variable], np.ndarray)
        return [float(level) if is_number else level for level in levels]
    if not design.is_numeric(variable):
        raise BayesbinError(f"'{variable}' has no range to run along. Use by= instead.")
    values = frame.columns[variable]
    ends = np.nanmin(values), np.nanmax(values)
    if tail:
        known = ~np.isnan(values)
        low, high = weighted_quantile(values[known], frame.people[known], [tail, 1 - tail])
        ends = (low, high) if low < high else ends
    return np.linspace(*ends, count).tolist()


def _observed(
    spec: ModelSpec, variable: str, labels: list[str], as_risks: bool = True
) -> pd.DataFrame:
    """Each row's `value`, `events` and `people`, then any `person_time` and its subgroup."""
    frame = spec.frame
    columns = {"value": frame.columns[variable], "events": frame.events, "people": frame.people}
    if spec.data.gives_rates:
        columns["person_time"] = frame.people * np.exp(spec.data.rows.offset)
    for name in set(labels) & set(frame.table.columns) - {variable, *columns}:
        columns[name] = pick(frame.table, name).iloc[frame.used].to_numpy()
    observed = pd.DataFrame(columns)
    observed.attrs[VARIABLE_LABELS] = {variable: variable_label(frame.table, variable)}
    # In a case-control sample or a survey, the crude share of cases is no population's risk.
    misleads = as_risks and (spec.sampling.by_outcome or spec.sampling.survey is not None)
    return observed[is_observed(spec, [variable, *labels]) & (not misleads)]


def average_slopes(solution: Solution, variable: str | None, kind: str, scope: Scope) -> Estimates:
    design = solution.spec.design
    variable = choose_exposure(design, variable, solution.spec.exposure)
    title, log_outcome, log_variable = choose("kind of slope", kind, _SLOPES)
    if not design.is_numeric(variable):
        raise BayesbinError(f"'{variable}' has levels, and so no slope. Use effects().")
    if stepped := design.formula.stepped_by(variable):
        raise BayesbinError(
            f"{stepped} can jump, and a jump has no slope. Use effects() with values= or "
            "shift=. For a bend without a jump, write pmax(x - 50, 0)."
        )
    if log_variable:
        step = _RELATIVE_STEP
        interventions = [Intervention(variable, times=np.exp(sign * step)) for sign in (-1, 1)]
    else:
        step = _RELATIVE_STEP * _typical_distance(solution.spec.frame.columns[variable])
        interventions = [Intervention(variable, plus=sign * step) for sign in (-1, 1)]
    try:
        columns, length = solution.spec.frame.columns, len(solution.spec.frame.people)
        design.rows(interventions[0].apply(design, columns, length), length)
    except BayesbinError:
        raise BayesbinError(
            f"The slope on '{variable}' is infinite at its lowest value, as that of sqrt is at "
            "0. Use effects() with values= or shift=."
        ) from None
    compared = Contrasts(interventions, [(0, 1)], [variable])
    found = g_compute(
        solution, variable, compared, scope, refit=False, of_logs=log_outcome, is_derivative=True
    )
    slope = Measure(title, partial(risk_slope, step=step), null=0)
    return Estimates(*found.fields(f"Average slope on {variable}", {kind: slope}))


def _typical_distance(values: np.ndarray) -> float:
    """A spread that outliers do not inflate, and that keeps a positive variable positive."""
    distinct = np.unique(values[~np.isnan(values)])
    spread = np.median(np.abs(distinct - np.median(distinct)))
    return float(min(spread, 30 * distinct[0]) if distinct[0] > 0 else spread) or 1.0
