"""The user's table as one record for each study, or an error that says why it is not one."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import (
    as_factor,
    as_table,
    convert,
    distinct,
    is_factor,
    label,
    pick,
    used_levels,
)
from bayesbin.design.formula import Formula, parse_formula
from bayesbin.design.frame import model_frame
from bayesbin.errors import BayesbinError, listing
from bayesbin.io.reading import read_data
from bayesbin.links import LINKS, Link
from bayesbin.meta.moderators import Moderators, crossed_with
from bayesbin.meta.scales import doubts_about_scale

LINK_FOR = {"OR": LINKS["logit"], "RR": LINKS["log"], "RD": LINKS["identity"]}


@dataclass(frozen=True, eq=False)
class StudyArms:
    events: Array  # by study, then the reference arm and the other
    trials: Array
    link: Link
    contrast: str

    @property
    def has_zero_cell(self) -> Array:
        return ((self.events == 0) | (self.events == self.trials)).any(axis=1)

    @property
    def is_informative(self) -> Array:
        """Not so where both arms' risks are at an end that the link sends to infinity.

        A free baseline then fits the study perfectly, whatever its effect.
        """
        with np.errstate(divide="ignore"):
            return np.isfinite(self.link.apply(self.events.sum(axis=1) / self.trials.sum(axis=1)))

    def variance(self, risk: Array, people: Array) -> Array:
        """Of each study's link-scale estimate, if its arms had these risks."""
        slope = np.exp(self.link.log_slope(self.link.apply(risk)))
        return (risk * (1 - risk) / people / slope**2).sum(axis=1)

    def wald(self) -> tuple[Array, Array]:
        """Each study's own link-scale estimate and standard error. The likelihood uses neither."""
        half = 0.5 * self.has_zero_cell[:, None]
        people = self.trials + 2 * half
        risk = (self.events + half) / people
        eta = self.link.apply(risk)
        if self.link.is_linear:
            eta = self.events / self.trials
        estimate = np.where(self.is_informative, eta[:, 1] - eta[:, 0], np.nan)
        return estimate, np.where(self.is_informative, np.sqrt(self.variance(risk, people)), np.nan)


@dataclass(frozen=True, eq=False)
class Studies:
    names: pd.Index  # in the table's order
    estimate: Array  # on the link's scale
    std_error: Array
    moderators: Moderators
    arms: StudyArms | None = None
    doubts: tuple[str, ...] = ()


def read_studies(
    text: str, data: object, study: str, trials: str | None, std_error: str | None, measure: str
) -> Studies:
    given = [name for name in (study, trials, std_error) if name is not None]
    if isinstance(data, str | os.PathLike):
        data = read_data(data, formula=text, columns=given, categorical=[study])
    table = as_table(data)
    formula = parse_formula(text, tuple(name for name in table.columns if name not in given))
    if (trials is not None or len(formula.outcome) > 1) == (std_error is not None):
        raise BayesbinError(
            "Give exactly one of trials= and std_error=: trials= for a row for each arm, as in "
            "'cases ~ vaccine', or std_error= for a row for each study, as in 'log_rr ~ 1'."
        )
    if formula.varying or formula.offsets or study in formula.predictors:
        raise BayesbinError(
            f"Remove '{study}', offsets and (... | group) terms from the formula. study= already "
            "lets the effect vary between studies."
        )
    codes, names = _study_codes(table, study)
    for name in (*formula.outcome_columns, *formula.predictors, *given):
        if (gaps := pick(table, name).isna().to_numpy()).any():
            raise BayesbinError(
                f"'{name}' is missing for study {listing(names[codes[gaps]].unique())}. Fill it "
                "in, or remove the whole study from the table."
            )
    if std_error is None:
        return _from_arms(formula, table, codes, names, trials, LINK_FOR[measure])
    if len(names) < len(table):
        raise BayesbinError(
            f"Study {listing(names[np.bincount(codes) > 1])} has more than one row. Estimates must "
            "be independent: keep one for each study, or name separate studies differently."
        )
    return _from_estimates(formula, table, names, std_error, measure)


def _study_codes(table: pd.DataFrame, study: str) -> tuple[Array, pd.Index]:
    codes, names = pd.factorize(pick(table, study))
    if (codes < 0).any():
        raise BayesbinError(
            f"'{study}' is missing in row {table.index[codes.argmin()]}. Name every row's study."
        )
    if len(names) < 2:
        raise BayesbinError(
            f"'{study}' names one study, and a meta-analysis needs two or more. Fit it with "
            "bb.Model."
        )
    limits.enforce(len(names), limits.GROUPS, "Studies", "Is study= a person's identifier?")
    return codes, pd.Index(np.asarray(names), name=study)


def _from_estimates(
    formula: Formula, table: pd.DataFrame, names: pd.Index, std_error: str, measure: str
) -> Studies:
    columns = {name: convert(pick(table, name)) for name in (*formula.outcome_columns, std_error)}
    if text := [name for name, column in columns.items() if is_factor(column)]:
        raise BayesbinError(f"{listing(text)} must hold numbers, not text or categories.")
    outcome, errors = formula.outcome[0], columns[std_error]
    estimate = outcome.evaluate(columns, {}, np.ones(len(table)))
    if is_factor(estimate) or np.shape(estimate) != errors.shape:
        raise BayesbinError(f"{outcome.label} must give one number for each study.")
    if not (finite := np.isfinite(estimate)).all():
        raise BayesbinError(
            f"{outcome.label} is infinite or undefined for study {listing(names[~finite])}. If an "
            "arm has no events, give every study's arms, with trials=."
        )
    if (errors <= 0).any():
        raise BayesbinError(
            f"Standard errors must be above 0, but '{std_error}' is {label(errors.min())} for "
            f"study '{names[errors.argmin()]}'. Correct it or, if an arm has no events, give "
            "every study's arms, with trials=."
        )
    doubts = doubts_about_scale(outcome.label, estimate, std_error, errors, measure)
    return Studies(names, estimate, errors, Moderators.of(formula, table), doubts=doubts)


def _from_arms(
    formula: Formula,
    table: pd.DataFrame,
    codes: Array,
    names: pd.Index,
    trials: str | None,
    link: Link,
) -> Studies:
    frame = model_frame(formula, table, trials, None, None, "binary")
    if len(frame.used) < len(table):
        empty = names[np.delete(codes, frame.used)].unique()
        raise BayesbinError(f"Study {listing(empty)} has an arm without people. Remove the study.")
    rows = np.bincount(codes)
    if (rows == 1).any():
        raise BayesbinError(
            f"Study {listing(names[rows == 1])} has one arm, so it compares nothing. Add the row "
            "of its other arm, or remove it."
        )
    if (rows > 2).any():
        raise BayesbinError(
            f"Study {listing(names[rows > 2])} has more than two rows. Remove duplicates, add up "
            "the arms that count as one, or name separate studies differently."
        )
    within = {
        name
        for name, column in frame.columns.items()
        if len(distinct([codes.astype(float), column], len(codes))[0]) > len(names)
    }
    words = [word for word, part in formula.factors.items() if within & {*part.variables}]
    if len(words) != 1:
        found = listing(formula.factors[word].label for word in words) or "none"
        raise BayesbinError(
            f"Exactly one term must differ between a study's two rows, to name the arm, as in "
            f"'cases ~ vaccine'. Here: {found}. A moderator has one value for each study."
        )
    part = formula.factors[words[0]]
    values = part.evaluate(frame.columns, {}, frame.people)
    arm = used_levels(as_factor(values)) if np.ndim(values) == 1 else None
    if arm is None or len(arm.categories) != 2:
        raise BayesbinError(
            f"'{part.label}' must have two values, the same in every study. Recode it as 0 for "
            "the reference arm and 1 for the other."
        )
    if (same := np.bincount(codes, arm.codes) != 1).any():
        raise BayesbinError(
            f"Both rows of study {listing(names[same])} have the same '{part.label}'. Correct one "
            "of them, or remove the study."
        )
    pairs = np.lexsort((arm.codes, codes)).reshape(-1, 2)
    contrast = f"{part.label}: {arm.categories[1]} vs {arm.categories[0]}"
    arms = StudyArms(frame.events[pairs], frame.people[pairs], link, contrast)
    moderators = Moderators.of(crossed_with(formula, words[0]), table.iloc[pairs[:, 0]])
    return Studies(names, *arms.wald(), moderators, arms)
