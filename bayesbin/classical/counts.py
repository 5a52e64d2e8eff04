"""A model's people, sorted by the level of their exposure and by stratum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import (
    Column,
    Columns,
    as_factor,
    convert,
    distinct,
    is_missing,
    label,
    pick,
    take,
    with_levels,
)
from bayesbin.effects.interventions import Contrasts, choose_exposure, contrasts
from bayesbin.effects.population import part_described
from bayesbin.errors import BayesbinError, plural, require_option
from bayesbin.model import ModelSpec

SURVEY_COUNTS = "Counts are unweighted, and percentages are weighted to the survey's population."
CASE_CONTROL = {"Design": "case-control, which gives no risks, RD or RR"}


@dataclass(frozen=True, eq=False)
class Arms:
    """The levels of an exposure, and which of them are compared."""

    spec: ModelSpec
    exposure: str
    names: list[str]
    codes: Array  # the level of each row of the sample
    pairs: Array  # for each contrast, the levels behind risk0 and risk1
    compared: Contrasts

    @classmethod
    def of(cls, spec: ModelSpec, exposure: str | None, values: Any = None) -> "Arms":
        design, exposure = spec.design, choose_exposure(spec.design, exposure)
        design.require_known(exposure)
        if (levels := design.levels(exposure)) is None:
            raise BayesbinError(
                f"This method compares groups, and '{exposure}' is continuous. Cut it into bands, "
                f"or write factor({exposure}) if its values are groups."
            )

        def coded(column: Any) -> Array:
            return with_levels(as_factor(column), levels, exposure).codes.astype(int)

        compared = contrasts(design, exposure, values, None, False)
        chosen = np.concatenate(
            [
                coded(design.constant(exposure, intervention.value, 1))
                for intervention in compared.interventions
            ]
        )
        pairs, codes = chosen[np.array(compared.pairs)], coded(spec.frame.columns[exposure])
        return cls(spec, exposure, design.level_names(exposure), codes, pairs, compared)

    @property
    def contrasts(self) -> list[str]:
        return self.compared.labels

    @property
    def labels(self) -> pd.DataFrame:
        return pd.DataFrame({"contrast": self.contrasts})

    def target(self, population: object) -> Array:
        """For each level, whether its people belong to the named population.

        As in `effects()`, the unexposed are those at the reference level, whatever is compared.
        """
        reference = np.arange(len(self.names)) == 0
        members = {"everyone": reference | True, "exposed": ~reference, "unexposed": reference}
        require_option("population", population, members)
        return members[str(population)].astype(float)

    def described(self, population: str) -> str:
        return part_described(population, self.exposure, self.names[0])


@dataclass(frozen=True, eq=False)
class Counts:
    """Events and people, with strata down the rows and the exposure's levels across."""

    strata: Columns  # each stratum's values
    events: Array
    people: Array
    facts: dict[str, str]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, spec: ModelSpec, arms: Arms | None, strata: Columns) -> "Counts":
        require_plain_terms(spec)
        frame = spec.frame
        known = np.ones(len(frame.used), dtype=bool)
        for column in strata.values():
            known &= ~is_missing(column)
        names = " or ".join(strata)
        if not known.any():
            raise BayesbinError(f"There are no strata: {names} is missing in every row.")
        first, place = distinct(take(strata, known).values(), int(known.sum()))
        shape = len(first), 1 if arms is None else len(arms.names)
        limits.enforce(shape[0] * shape[1], limits.DESIGN_CELLS, "Strata x levels", "Use fewer.")
        cell = place if arms is None else place * shape[1] + arms.codes[known]
        events, people = (
            np.bincount(cell, count[known], shape[0] * shape[1]).reshape(shape)
            for count in (frame.events, frame.people)
        )
        facts = frame.facts | (CASE_CONTROL if spec.sampling.by_outcome else spec.sampling.facts)
        if strata:
            facts["Strata"] = f"{len(first):,}, by {', '.join(strata)}"
        lost = (~known).sum()
        notes = (f"Left out of the strata: {plural(lost, 'row')} missing {names}.",) * bool(lost)
        return cls(take(take(strata, known), first), events, people, facts, notes)

    def name(self, stratum: int) -> str:
        values = (f"{name} = {label(column[stratum])}" for name, column in self.strata.items())
        return ", ".join(values) or "the data"

    def table(self, arms: Arms) -> pd.DataFrame:
        """One row for each stratum and level."""
        strata, levels = np.indices(self.people.shape).reshape(2, -1)
        cells = take(self.strata, strata) | {arms.exposure: np.array(arms.names)[levels]}
        figures = pd.DataFrame({"events": self.events.ravel(), "people": self.people.ravel()})
        figures = figures.astype(int)
        if arms.spec.sampling.has_risks:
            figures["risk"] = figures.events / figures.people
        return pd.concat([pd.DataFrame(cells), figures], axis=1)


def require_plain_terms(spec: ModelSpec) -> None:
    if spec.design.groups:
        raise BayesbinError("This method has no varying terms. Remove (... | group), or use fit().")
    if spec.design.formula.offsets:
        raise BayesbinError("This method has no use for an offset. Remove it from the formula.")


def require_simple_cohort(spec: ModelSpec, method: str) -> None:
    """For the methods that count each person once, and read the share with the event as a risk."""
    require_no_survey(spec, method)
    if spec.sampling.by_outcome:
        raise BayesbinError(
            f"{method} needs risks, which case-control data and matched sets do not give. Use "
            "mantel_haenszel(), or a logistic model's odds_ratios()."
        )


def require_no_survey(spec: ModelSpec, method: str) -> None:
    if spec.sampling.survey is not None:
        raise BayesbinError(
            f"{method} has no valid form for a survey here. For adjusted effects that allow for "
            "the design, use bb.logistic(..., survey=) and its effects()."
        )


def formula_strata(spec: ModelSpec, exposure: str | None) -> Columns:
    """The formula's covariates, as it transforms them: I(age > 50) makes two strata."""
    frame = spec.frame
    strata: Columns = {name: frame.columns[name] for name in spec.design.formula.matched_by}
    for part in spec.design.formula.factors.values():
        others = {name: frame.columns[name] for name in part.variables if name != exposure}
        if exposure in part.variables or part.factored:
            strata |= others
        else:
            value = part.evaluate(frame.columns, {}, frame.people)
            strata |= {part.label: value} if value.ndim == 1 else others
    return strata


def named_strata(spec: ModelSpec, exposure: str | None, strata: Any) -> Columns:
    names = [] if strata is None else strata if isinstance(strata, list | tuple) else [strata]
    series = [pick(spec.frame.table, name).iloc[spec.frame.used] for name in names]
    for name in (exposure, *spec.design.formula.outcome_columns):
        if name in names:
            raise BayesbinError(f"'{name}' is the exposure or the outcome. Remove it from strata=.")
    return {str(column.name): _stratifier(column) for column in series}


def _stratifier(series: pd.Series) -> Column:
    # As floats, identifiers of 16 digits or more would run into one another.
    if series.dtype.kind in "iu" and (series >= 10**15).any():
        return as_factor(series.astype("str"))
    return convert(series)


def all_strata(spec: ModelSpec, exposure: str | None, strata: Any) -> Columns:
    return formula_strata(spec, exposure) | named_strata(spec, exposure, strata)
