"""The population that effects are standardised to: the sample, a part of it, or another table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Columns, as_factor, as_table, convert, is_factor, pick, take
from bayesbin.design.formula import Formula
from bayesbin.design.frame import people_in
from bayesbin.design.matrix import Design
from bayesbin.design.outcome import counts
from bayesbin.design.sampling import SamplingDesign
from bayesbin.errors import BayesbinError, listing, plural, require_option


@dataclass(frozen=True, eq=False)
class Population:
    description: str
    table: pd.DataFrame
    rows: Array  # positions in the table
    columns: Columns
    people: Array
    weights: Array
    origin: Array | None  # rows of the sample; None for an outside population, which is fixed

    @classmethod
    def of(cls, sampling: SamplingDesign) -> "Population":
        """Given a prevalence, cases and controls are weighted to their shares of it.

        Each row then enters twice, and its controls' `origin` lies one sample's length further on.
        """
        frame, prevalence, count = sampling.frame, sampling.prevalence, len(sampling.frame.people)
        everyone, weights = np.arange(count), np.ones(count)
        people = sampling.weighted_counts[1]
        if prevalence is None:
            whom, survey = "everyone", sampling.survey
            if survey is not None:
                whom = (
                    "the weighted population"
                    if survey.has_only_weights
                    else "the surveyed population"
                )
            return cls(whom, frame.table, frame.used, frame.columns, people, weights, everyone)
        people = np.concatenate([frame.events, people - frame.events])
        weights, twice = np.repeat(sampling.outcome_weights, count), np.tile(everyone, 2)
        arrays = (
            frame.used[twice],
            take(frame.columns, twice),
            people,
            weights,
            np.arange(2 * count),
        )
        description = f"cases and controls, weighted to a prevalence of {prevalence:g}"
        return cls(description, frame.table, *arrays).subset(people > 0, description)

    def subset(self, kept: Array, description: str) -> "Population":
        origin = None if self.origin is None else self.origin[kept]
        arrays = self.rows[kept], take(self.columns, kept), self.people[kept], self.weights[kept]
        return Population(description, self.table, *arrays, origin)

    def by_person_time(self, design: Design) -> "Population":
        offset = design.offset(self.columns, len(self.people))
        weights = self.weights * np.exp(offset - offset.max())
        return replace(self, weights=weights, description=f"{self.description}, by person-time")

    def weighted(self, name: str) -> "Population":
        weights = convert(pick(self.table, name).iloc[self.rows])
        if is_factor(weights) or not (weights >= 0).all() or not weights.any():
            raise BayesbinError(
                f"The weights in '{name}' must be numbers, none missing or negative, and not all 0."
            )
        scaled = replace(self, weights=self.weights * weights / weights.max())
        return scaled.subset(weights > 0, f"{self.description}, weighted by {name}")


def outside_population(
    design: Design, data: Any, sizes: list[str], unread: tuple[str, ...]
) -> Population:
    """Its rows count as the model's own do, by whichever of the columns `sizes` it has.

    `unread` are variables set for everyone, which it may lack.
    """
    table, formula = as_table(data, "population"), design.formula
    columns, complete = design.read(table, tuple(n for n in unread if n not in table.columns))
    people, counted = people_by_row(formula, table, sizes)
    if not (complete := complete & ~np.isnan(people)).all():
        raise BayesbinError(
            f"The population has missing values in {plural(int((~complete).sum()), 'row')}, first "
            f"in row {table.index[complete.argmin()]}. Fill them in, or drop those rows."
        )
    if not people.any():
        raise BayesbinError(f"The population holds no people: {listing(counted)} is always 0.")
    description = "an outside population" + f", counted by {' and '.join(counted)}" * bool(counted)
    rows, ones = np.arange(len(table)), np.ones(len(table))
    whole = Population(description, table, rows, columns, people, ones, None)
    return whole.subset(people > 0, description)


def people_by_row(
    formula: Formula, table: pd.DataFrame, sizes: list[str]
) -> tuple[Array, list[str]]:
    """The people in each row of an outside table, and which of the columns `sizes` counted them."""
    counted = [name for name in sizes if name in table.columns]
    people = people_in(table, *(name for name in counted if name not in formula.outcome_columns))
    if set(counted) & set(formula.outcome_columns):
        people *= _cbind_trials(formula, table)
    return people, counted


def _cbind_trials(formula: Formula, table: pd.DataFrame) -> Array:
    """`cbind(events, n - events)` adds up to n whatever the events, so the table may lack those."""
    names, ones = formula.outcome_columns, np.ones(len(table))
    given = {name: convert(pick(table, name)) for name in names if name in table.columns}
    total, other = (
        sum(part.evaluate(dict.fromkeys(names, guess) | given, {}) for part in formula.outcome)
        for guess in (0 * ones, ones)
    )
    if not np.array_equal(total, other, equal_nan=True):
        raise BayesbinError(
            f"The population has only {listing(given)} of the columns in cbind, so its rows' sizes "
            f"are unknown. Add the others, name a column to average by with weights=, or drop it."
        )
    return counts(
        np.asarray(total), " + ".join(part.label for part in formula.outcome), table.index
    )


def part_of(design: Design, everyone: Population, choice: str, exposure: str | None) -> Population:
    require_option("population", choice, ["everyone", "exposed", "unexposed"])
    if choice == "everyone":
        return everyone
    levels = None if exposure is None else design.levels(exposure)
    if exposure is None or levels is None:
        raise BayesbinError(
            f"population='{choice}' needs an exposure with levels. Pass the rows that you mean as "
            "a DataFrame."
        )
    design.require_known(exposure)
    at_reference = np.asarray(as_factor(everyone.columns[exposure]) == levels[0])
    description = part_described(choice, exposure, design.level_names(exposure)[0])
    return everyone.subset(at_reference == (choice == "unexposed"), description)


def part_described(choice: str, exposure: str, reference: str) -> str:
    if choice == "everyone":
        return choice
    relation = "=" if choice == "unexposed" else "other than"
    return f"the {choice} ({exposure} {relation} {reference})"
