"""The people whom a risk is averaged over: a population, its subgroups, and values held fixed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import Columns, convert, distinct, is_factor, is_missing, pick, take
from bayesbin.design.matrix import Design
from bayesbin.design.transforms import weighted_quantile
from bayesbin.effects.interventions import Intervention, require_predictor
from bayesbin.effects.population import Population
from bayesbin.errors import BayesbinError, plural

_OUTPUT_NAMES = {"contrast", "measure", "estimate", "std_error", "ci_lower", "ci_upper"}
_OUTPUT_NAMES |= {"chain", "draw", "risk", "risk0", "risk1", "RD", "RR", "OR"}


@dataclass(frozen=True, eq=False)
class Stratum:
    """People who are averaged together, merged where no variable tells them apart."""

    labels: dict[str, Any]
    number: int  # the subgroup's, which all of its grid points share
    columns: Columns
    people: Array
    weights: Array
    fixed: tuple[Intervention, ...]
    members: Array  # rows of the population
    place: Array  # the merged row of each member
    pooled: bool  # whether the design rows are averaged, which gives a factor's proportions

    def rows(
        self, design: Design, intervention: Intervention, new_group: bool = False
    ) -> DesignMatrix:
        columns, length = self.columns, len(self.people)
        for step in (*self.fixed, intervention):
            columns = step.apply(design, columns, length)
        rows = design.rows(columns, length, new_group)
        if not self.pooled:
            return rows
        mean = rows.mean(self.people * self.weights)
        return replace(mean[np.zeros(length, dtype=int)], groups=rows.groups)


def stratify(
    design: Design,
    population: Population,
    by: Any,
    at: Any,
    replaced: str | None,
    curve: dict[str, Any] | None = None,
) -> tuple[list[Stratum], list[str]]:
    """One stratum for each subgroup and grid point, and notes. `replaced` will be set."""
    subgroups, notes = _subgroups(population, by)
    stated = _stated(design, at, replaced) | _stated(design, curve, replaced)
    grid = {name: list(value) for name, value in stated.items() if pd.api.types.is_list_like(value)}
    count = len(subgroups) * prod(map(len, grid.values()))
    limits.enforce(count, limits.SUBGROUPS, "Subgroups and grid points", "Ask for fewer.")
    if not count:
        raise BayesbinError("at= was given an empty list. Give at least one value.")
    for name in [*subgroups[0][0], *grid]:
        if name in _OUTPUT_NAMES or (name in grid and name in subgroups[0][0]):
            raise BayesbinError(f"The results would have two columns named '{name}'. Rename one.")
    strata = []
    for number, (labels, members) in enumerate(subgroups):
        own = members if len(members) < len(population.people) else slice(None)
        columns = take(population.columns, own)
        people, weights = population.people[own], population.weights[own]
        free = {name: c for name, c in columns.items() if name not in stated and name != replaced}
        merged, place = distinct([*free.values(), weights], len(members))
        base = Stratum(
            labels,
            number,
            take(free, merged),
            np.bincount(place, people),
            weights[merged],
            (),
            members,
            place,
            pooled=isinstance(at, str) and at == "means",
        )
        for point in product(*grid.values()):
            chosen = dict(zip(grid, point, strict=True))
            fixed = tuple(
                Intervention(
                    name, _resolve(design, name, value, columns.get(name), people * weights)
                )
                for name, value in (stated | chosen).items()
            )
            strata.append(replace(base, labels=labels | chosen, fixed=fixed))
    return strata, notes


def _subgroups(population: Population, by: Any) -> tuple[list[tuple[dict, Array]], list[str]]:
    everyone = np.arange(len(population.people))
    names = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    if not names:
        return [({}, everyone)], []
    series = {name: pick(population.table, name).iloc[population.rows] for name in names}
    for values in series.values():
        if not pd.api.types.is_datetime64_any_dtype(values):
            convert(values)
    coded = {name: pd.Categorical(values) for name, values in series.items()}
    known = everyone[np.all([factor.codes >= 0 for factor in coded.values()], axis=0)]
    if not len(known):
        raise BayesbinError(f"by= has no subgroups: {', '.join(names)} is missing in every row.")
    first, place = distinct([factor[known] for factor in coded.values()], len(known))
    advice = "Cut a continuous column into bands, or use at= or curve()."
    limits.enforce(len(first), limits.SUBGROUPS, f"Subgroups of {', '.join(names)}", advice)
    members = np.split(known[np.argsort(place, kind="stable")], np.cumsum(np.bincount(place))[:-1])
    labels = [{name: factor[row] for name, factor in coded.items()} for row in known[first]]
    lost = len(everyone) - len(known)
    notes = [f"Left out of the subgroups: {plural(lost, 'row')} missing {' or '.join(names)}."]
    return list(zip(labels, members, strict=True)), notes if lost else []


@dataclass(frozen=True)
class _Statistic:
    name: str


def _stated(design: Design, at: Any, replaced: str | None) -> dict[str, Any]:
    variables = [name for name in design.formula.variables if name != replaced]
    if at is None:
        return {}
    if isinstance(at, str) and at == "means":
        return {name: _Statistic("mean") for name in variables if design.is_numeric(name)}
    if isinstance(at, str) and at == "modes":
        return dict.fromkeys(variables, _Statistic("mode"))
    if not isinstance(at, Mapping):
        raise BayesbinError(f"at= takes 'means', 'modes' or a dict of values, not {at!r}.")
    if replaced in at:
        raise BayesbinError(f"'{replaced}' is being varied, so at= cannot hold it. Use values=.")
    return {require_predictor(design, name, "variable"): value for name, value in at.items()}


def _resolve(design: Design, name: str, value: Any, column: Any, shares: Array) -> Any:
    if isinstance(value, str) and value in ("mean", "median", "mode") and design.is_numeric(name):
        value = _Statistic(value)
    if not isinstance(value, _Statistic):
        design.constant(name, value, 1)
        return value
    if column is None:
        raise BayesbinError(f"The population has no '{name}' to take the {value.name} of.")
    known = ~is_missing(column)  # ifelse() may do without some values
    column, shares = column[known], shares[known]
    if value.name == "mean":
        return np.average(column, weights=shares)
    if value.name == "median":
        return weighted_quantile(column, shares / shares.min(), 0.5).item()
    first, place = distinct([column], len(shares))
    commonest = column[first[np.bincount(place, shares).argmax()]]
    return commonest if is_factor(column) else float(commonest)
