"""The rows of the user's table that a model uses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design import doubts, origin
from bayesbin.design.columns import (
    Coded,
    Coder,
    Column,
    Columns,
    as_groups,
    convert,
    has_long_numbers,
    identifiers,
    is_factor,
    is_missing,
    is_text,
    pick,
    pick_coded,
    take,
)
from bayesbin.design.expressions import Role, quoted
from bayesbin.design.formula import Formula
from bayesbin.design.outcome import counts, read_outcome
from bayesbin.errors import BayesbinError, listing, plural


@dataclass(frozen=True, eq=False)
class ModelFrame:
    table: pd.DataFrame  # every row and column that the user gave
    used: Array  # the positions in `table` that the arrays below describe
    columns: Columns  # the predictors
    events: Array
    people: Array
    event: str
    is_binary: bool
    missing: dict[str, int]  # for each column that has any, the number of missing values
    incomplete: int  # rows dropped for missing values
    spared: dict[str, int]  # the missing values in rows used, which the formula can do without
    notes: tuple[str, ...]  # what would be refused, but for a fit saved in format 1
    dropped_people: float = 0  # in the incomplete rows, each of unknown size counting as one
    outside: int = 0  # rows outside a survey's domain

    @property
    def is_format_1(self) -> bool:
        return bool(self.table.attrs.get(origin.FORMAT_1))

    @property
    def index(self) -> pd.Index:
        return self.table.index[self.used if len(self.used) < len(self.table) else slice(None)]

    @property
    def facts(self) -> dict[str, str]:
        rows = f"{plural(len(self.used), 'row')} used, {plural(self.incomplete, 'row')} dropped"
        rows += " for missing values" + _by_column(self.missing)
        if self.outside:
            rows += f", {plural(self.outside, 'row')} outside the domain or of weight 0"
        if empty := len(self.table) - len(self.used) - self.incomplete - self.outside:
            rows += f", {plural(empty, 'row')} without people"
        if self.spared:
            rows += f", and missing values that the formula fills in{_by_column(self.spared)}"
        facts = {"Data": rows}
        if skipped := self.table.attrs.get(origin.SKIPPED):
            kinds = ", ".join(f"{kind}: {count:,}" for kind, count in skipped.items())
            facts["Skipped"] = f"{plural(sum(skipped.values()), 'row')} of the file ({kinds})"
        if not self.is_binary:
            mean = self.events.sum() / self.people.sum()
            return {"Outcome": f"{self.event} (mean {mean:.4g})", **facts}
        share = f"{self.events.sum():,.0f} of {self.people.sum():,.0f} people"
        return {"Event": f"{self.event} ({share})", **facts}


def _by_column(counted: dict[str, int]) -> str:
    listed = ", ".join(f"{name}: {count:,}" for name, count in counted.items())
    return f" ({listed})" if listed else ""


def model_frame(
    formula: Formula,
    table: pd.DataFrame,
    trials: str | None,
    weights: str | None,
    event: object,
    kind: str,
    codes: Coder | None = None,
    within: Array | None = None,
) -> ModelFrame:
    """Rows that are not `within` a domain are left out, whatever they lack."""
    sizes = [name for name in (trials, weights) if name is not None]
    is_format_1 = bool(table.attrs.get(origin.FORMAT_1))
    columns: Columns = {}
    tidied, questions = table.copy(deep=False), []
    for name in [*formula.outcome_columns, *formula.predictors, *sizes]:
        series, coded = pick_coded(table, name) if codes is None else codes(name)
        if coded is None and (series.dtype.kind in "OU" or series.dtype != table[name].dtype):
            tidied[name] = series.array
        columns[name] = _column(formula, series, coded, name in sizes, is_format_1)
        questions.append(_question(formula, table, series, columns[name]))
    gaps = {name: gap for name, column in columns.items() if (gap := is_missing(column)).any()}
    none = np.zeros(len(table), dtype=bool)
    anywhere = reduce(np.logical_or, gaps.values(), none)
    lacking = none | formula.gaps(columns, formula.outcome, sizes)
    if is_format_1 and (needless := int((anywhere & ~lacking).sum())):
        questions.append(
            f"It leaves out {plural(needless, 'row')} whose missing values the formula can do "
            "without, and which a new fit would keep."
        )
        lacking = anywhere
    incomplete = lacking if within is None else lacking & within
    lacking = lacking if within is None else lacking | ~within
    missing = {name: n for name, gap in gaps.items() if (n := int((gap & incomplete).sum()))}
    spared = {name: n for name, gap in gaps.items() if (n := int((gap & ~lacking).sum()))}
    if lacking.all():
        raise BayesbinError(
            f"No row is complete: every one has a missing value in {listing(missing)}. Remove "
            "the emptiest column from the model, or fill it in."
        )
    complete, rows = np.flatnonzero(~lacking), table.index
    dropped = _people_in_part(formula, take(columns, incomplete), sizes) if incomplete.any() else 0
    if lacking.any():
        columns, rows = take(columns, complete), rows[complete]
    if not table.attrs.get(origin.SIMULATED):
        questions += _codes_for_missing(formula, columns, kind)
    notes = noted(questions, is_format_1)
    value_labels = table.attrs.get(origin.VALUE_LABELS, {})
    outcome = read_outcome(formula, columns, rows, trials, event, kind, value_labels)
    advice = (
        "weights= takes frequencies. For survey or inverse-probability weights, use "
        f"survey=bb.Survey('{weights}') (--survey-weights on the command line)."
    )
    frequency = 1 if weights is None else counts(columns[weights], weights, rows, advice)
    people = outcome.trials * frequency
    if not people.any():
        raise BayesbinError("The table holds no people: every count of trials or weight is 0.")
    kept = slice(None) if people.all() else people > 0
    return ModelFrame(
        tidied,
        complete[kept],
        take({name: columns[name] for name in formula.predictors}, kept),
        (outcome.events * frequency)[kept],
        people[kept],
        outcome.description,
        kind == "binary",
        missing,
        int(incomplete.sum()),
        spared,
        notes,
        dropped,
        int((lacking & ~incomplete).sum()),
    )


def _people_in_part(formula: Formula, columns: Columns, sizes: list[str]) -> float:
    """In rows that have gaps, perhaps in their sizes too."""
    people = np.ones(len(next(iter(columns.values()))))
    counted = [columns[name] for name in sizes]
    if len(formula.outcome) > 1 and not any(is_factor(columns[n]) for n in formula.outcome_columns):
        counted.append(sum(part.evaluate(columns, {}, people) for part in formula.outcome))
    for count in (count for count in counted if not is_factor(count)):
        people = people * np.where(count >= 0, count, 1)
    return float(people.sum())


def noted(questions: Iterable[str | None], is_format_1: bool) -> tuple[str, ...]:
    """A new model is refused at the first question. A fit of format 1 has them as notes."""
    asked = list(dict.fromkeys(filter(None, questions)))
    if asked and not is_format_1:
        raise BayesbinError(asked[0])
    return tuple(f"This fit is as an earlier release saved it. {estimand}" for estimand in asked)


def _column(
    formula: Formula, series: pd.Series, coded: Coded | None, is_size: bool, is_format_1: bool
) -> Column:
    name, roles = series.name, formula.roles.get(series.name, set())
    only_groups = not (name in formula.variables or name in formula.outcome_columns or is_size)
    is_number = series.dtype.kind in "iuf"
    # Format 1 made a factor of numbers only when the formula's factor() came to them.
    stays_number = is_number and not only_groups and (is_format_1 or Role.LEVELS not in roles)
    if not stays_number and has_long_numbers(series):
        return convert(identifiers(series, rounded=is_format_1))
    if only_groups:
        column = as_groups(series)
    else:
        column = convert(series, coded, as_levels=not is_size and formula.only_labels(name))
    if is_format_1 and is_factor(column) and is_text(series):
        return column.reorder_categories(column.categories.sort_values())  # "10" before "2"
    return column


def _question(
    formula: Formula, table: pd.DataFrame, series: pd.Series, column: Column
) -> str | None:
    name, roles = series.name, formula.roles.get(series.name, set())
    pair = table.attrs.get(origin.MERGED_SPELLINGS, {}).get(name)
    if pair and Role.LEVELS in roles and series.dtype.kind in "if":
        return (
            f"Column '{name}' was read as numbers, which made one of {listing(pair)}. To keep "
            f"such codes apart, give read_data the formula=, or categorical=['{name}']."
        )
    is_rounded = (
        Role.LEVELS in roles and table.attrs.get(origin.FORMAT_1) and has_long_numbers(series)
    )
    if is_rounded and identifiers(series, rounded=True).nunique() < series.nunique():
        return f"Levels of '{name}' that agree in their first 15 digits are one. Fit it again."
    is_declared = isinstance(series.dtype, pd.CategoricalDtype)
    is_read = name in formula.variables or Role.NUMBER in roles
    if is_read and is_factor(column) and not is_declared and not formula.only_labels(name):
        written = series if is_text(series) else pd.Series(column, series.index, name=name)
        return doubts.about_text(written, column.categories.astype("str"), quoted(name))
    return None


def _codes_for_missing(formula: Formula, columns: Columns, kind: str) -> Iterator[str | None]:
    for name, roles in formula.roles.items():
        # Counts of events have no range that a code would stand outside.
        is_measured = name in formula.variables or kind == "continuous" or Role.NUMBER in roles
        is_count = name in formula.outcome_columns and len(formula.outcome) > 1
        is_used = roles & {Role.TERM, Role.NUMBER} and Role.AS_IT_IS not in roles
        if is_measured and is_used and not is_count and not is_factor(columns[name]):
            if_real = f"write I({quoted(name)}) for {quoted(name)}"
            yield doubts.about_codes(name, columns[name], if_real, formula.numbers_beside(name))


def people_in(table: pd.DataFrame, *sizes: str | None) -> Array:
    """Each row's people, from its columns of trials or weights. NaN where one is missing."""
    people, advice = np.ones(len(table)), "In a population, name a column of shares with weights=."
    for name in (name for name in sizes if name is not None):
        column = convert(pick(table, name))
        known = ~is_missing(column)
        people[known] *= counts(column[known], name, table.index[known], advice)
        people[~known] = np.nan
    return people
