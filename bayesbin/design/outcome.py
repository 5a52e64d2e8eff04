"""The outcome side of a formula, as events out of people in each row."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import Column, Columns, as_factor, is_factor, label, used_levels
from bayesbin.design.formula import Formula
from bayesbin.errors import BayesbinError, listing

_OBVIOUS_PAIRS = [("0", "1"), ("no", "yes"), ("false", "true")]


@dataclass(frozen=True, eq=False)
class Outcome:
    events: Array
    trials: Array
    description: str  # says what counts as the event


def counts(values: Column, name: str, rows: pd.Index, advice: str = "") -> Array:
    if is_factor(values):
        is_count = values.categories.str.fullmatch("[0-9]+")
        first = is_count[values.codes].argmin()
        if is_count.all():
            advice = "Convert the column with pd.to_numeric."
        elif "%" not in values[first]:
            advice = "Give the count, or blank the cell to drop its row."
        raise BayesbinError(
            f"'{name}' must hold counts, but has the text or category '{values[first]}' in row "
            f"{rows[first]}. {advice}".strip()
        )
    whole: Array = np.rint(values)
    wrong = ~(np.abs(values - whole) < 1e-7) | (whole < 0) | (whole > 1e15)
    if wrong.any():
        first = wrong.argmax()
        raise BayesbinError(
            f"'{name}' must hold counts (whole numbers from 0), but has {label(values[first])} in "
            f"row {rows[first]}. {advice}".strip()
        )
    return whole


def read_outcome(
    formula: Formula,
    columns: Columns,
    rows: pd.Index,
    trials: str | None,
    event: object,
    kind: str,
    value_labels: dict[str, dict[str, Any]],
) -> Outcome:
    names = [part.label for part in formula.outcome]
    # Before cbind's arithmetic, which could not say which cell is at fault.
    for name in formula.outcome_columns if len(names) > 1 else ():
        if is_factor(columns[name]) and not formula.only_labels(name):
            counts(columns[name], name, rows)
    values = [part.evaluate(columns, {}, np.ones(len(rows))) for part in formula.outcome]
    if any(np.shape(value) != (len(rows),) for value in values):
        raise BayesbinError(f"The outcome {names[0]} must be one value for each row.")
    for name, value in zip(names, values, strict=True):
        if not is_factor(value) and not (finite := np.isfinite(value)).all():
            raise BayesbinError(
                f"The outcome {name} is infinite or undefined in row {rows[finite.argmin()]}. "
                "Change the formula or that row."
            )
    if kind != "binary":
        if len(values) > 1 or trials is not None or event is not None:
            raise BayesbinError(
                "cbind, trials= and event= are for the binomial family. For person-time, add "
                "offset(log(time)) to the formula."
            )
        numbers = (
            counts(values[0], names[0], rows) if kind == "count" else _measured(values[0], names[0])
        )
        return Outcome(numbers, np.ones(len(rows)), names[0])
    if len(values) == 1 and trials is None:
        return yes_or_no(values[0], names[0], event, value_labels.get(names[0], {}))
    if event is not None:
        raise BayesbinError(f"event= is for a yes/no outcome, and '{names[0]}' counts events.")
    advice = "Give the number of events, not a proportion or a percentage."
    events = counts(values[0], names[0], rows, advice)
    if names[0] in columns and re.search(r"%|percent|(?<![a-z])pct(?![a-z])", names[0].lower()):
        raise BayesbinError(
            f"By its name, '{names[0]}' holds percentages. {advice} If it does count events, "
            "rename it."
        )
    if trials is None:
        total = events + counts(values[1], names[1], rows, "Are there more events than trials?")
        return Outcome(events, total, f"counted by {names[0]}")
    if len(values) == 2:
        raise BayesbinError("Give the trials once: either with cbind or with trials=.")
    total = counts(columns[trials], trials, rows)
    if (events > total).any():
        first = (events > total).argmax()
        raise BayesbinError(
            f"Row {rows[first]} has {label(events[first])} events in '{names[0]}' but only "
            f"{label(total[first])} trials in '{trials}'. Correct one of them."
        )
    return Outcome(events, total, f"counted by {names[0]}, out of {trials}")


def _measured(values: Column, name: str) -> Array:
    if is_factor(values) or not (np.abs(values) < 1e100).all():
        raise BayesbinError(f"A Gaussian outcome must be finite numbers, and '{name}' is not.")
    if np.ptp(values) == 0:
        raise BayesbinError(f"The outcome '{name}' is constant, so there is nothing to explain.")
    return values


def yes_or_no(values: Column, name: str, event: object, codes: dict[str, Any]) -> Outcome:
    """`codes` are those behind the labels of a Stata or SPSS file."""
    if event is None and not is_factor(values) and ((values == 0) | (values == 1)).all():
        return Outcome(values, np.ones(len(values)), f"{name} = 1")
    factor = values if is_factor(values) else as_factor(values)
    spellings = {level: level.strip().casefold() for level in used_levels(factor).categories}
    pair = next((pair for pair in _OBVIOUS_PAIRS if set(spellings.values()) <= set(pair)), None)
    if pair is None and len(spellings) > 2:
        raise BayesbinError(
            f"The outcome '{name}' is not binary: it has the values {listing(spellings, 6)}. "
            "Recode it to two values, or, if it counts events, name the column of trials with "
            "trials=. For proportions, write cbind(events, trials - events)."
        )
    by_code = {label(code): level for level, code in codes.items()}
    if spellings.keys() <= codes.keys():
        if event is None and pair is None and {codes[level] for level in spellings} <= {0, 1}:
            event = 1
        if event is not None and label(event) not in codes and label(event) in by_code:
            event = by_code[label(event)]
    if pair is not None:
        wanted = pair[1] if event is None else _member_of(pair, event, name)
        chosen = [level for level, spelling in spellings.items() if spelling == wanted]
    elif event is None:
        raise BayesbinError(
            f"The outcome '{name}' has the values {listing(spellings)}, so it is not clear which "
            "is the event. Name it with event= (--event on the command line)."
        )
    elif (wanted := label(event)) in factor.categories or wanted in codes:
        chosen = [wanted]
    else:
        raise _no_such_event(event, name, list(spellings))
    events = np.isin(factor.categories, chosen)[factor.codes].astype(float)
    return Outcome(events, np.ones(len(events)), f"{name} = {chosen[0] if chosen else wanted}")


def _member_of(pair: tuple[str, str], event: object, name: str) -> str:
    spelling = label(event).casefold()
    for other in _OBVIOUS_PAIRS:
        if spelling in other:
            return pair[other.index(spelling)]
    raise _no_such_event(event, name, list(pair))


def _no_such_event(event: object, name: str, values: list[str]) -> BayesbinError:
    return BayesbinError(
        f"event={event!r} is not a value of the outcome '{name}'. Choose from {listing(values)}."
    )
