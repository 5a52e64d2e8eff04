"""The people behind a result: who they are, and their events at each level of the exposure."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array, distinct_rows
from bayesbin.classical.counts import SURVEY_COUNTS, Arms
from bayesbin.classical.resampling import Bootstrap
from bayesbin.design.columns import label, pick
from bayesbin.effects.interventions import Contrasts
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.observed import is_observed
from bayesbin.results.effects import Effects
from bayesbin.results.estimates import Estimates
from bayesbin.results.labels import Labels, in_words


@dataclass(frozen=True)
class Tally:
    events: float
    people: float
    share: float  # with the event, weighted in a survey


@dataclass(frozen=True, eq=False)
class Participants:
    spec: ModelSpec
    exposure: str
    contrasts: Contrasts
    adjusted_for: tuple[str, ...]
    is_at_points: bool = False  # whether at= makes cells that nobody belongs to

    @classmethod
    def of(cls, result: Estimates) -> "Participants | None":
        """None for a result that does not contrast an exposure's values, such as a slope."""
        if isinstance(result, Bootstrap):
            return cls.of(result.original)
        if isinstance(result, Effects):
            return cls.fitted(result)
        if not isinstance(arms := getattr(result, "arms", None), Arms):
            return None
        others = getattr(result, "strata", arms.spec.design.formula.predictors)
        return cls(arms.spec, arms.exposure, arms.compared, tuple(others))

    @classmethod
    def fitted(cls, result: Effects) -> "Participants":
        is_at_points = any(s.name in result.labels for s in result.estimand.strata[0].fixed)
        spec, formula = result.fit.spec, result.fit.spec.design.formula
        in_offsets = set(formula.variables) - set(formula.contrastable)
        predictors = tuple(name for name in formula.predictors if name not in in_offsets)
        return cls(spec, result.exposure, result.contrasts, predictors, is_at_points)

    @property
    def is_case_control(self) -> bool:
        return self.spec.sampling.by_outcome

    @property
    def is_survey(self) -> bool:
        return self.spec.sampling.survey is not None

    def outcome(self, labels: Labels) -> str:
        """With the value that is the event, unless that goes without saying."""
        written, event = self.spec.design.formula.outcome[0].label, self.spec.frame.event
        value = event.removeprefix(f"{written} = ") if event.startswith(f"{written} = ") else "1"
        name = written.strip("`")
        is_plain = value.casefold() in ("1", "yes", "true")
        return labels.variable(name) if is_plain else labels.group(name, value)

    @cached_property
    def has_levels(self) -> bool:
        """Whether the values that are contrasted are groups of people."""
        levels = self.spec.design.levels(self.exposure)
        return levels is not None and all(
            step.value is not None and self._at(step.value).any()
            for step in self.contrasts.interventions
        )

    def _at(self, value: Any) -> Array:
        wanted = self.spec.design.constant(self.exposure, value, 1)[0]
        return np.asarray(self.spec.frame.columns[self.exposure] == wanted)

    def tally(self, subgroup: Mapping[str, Any], value: Any = None) -> Tally | None:
        """Of a subgroup's people at one value of the exposure, or of them all."""
        frame = self.spec.frame
        if self.is_at_points or not frame.is_binary or not set(subgroup) <= set(frame.table):
            return None
        here = is_observed(self.spec, [*subgroup] + [self.exposure] * (value is not None))
        if value is not None:
            here &= self._at(value)
        for name, level in subgroup.items():
            here = here & (pick(frame.table, name).iloc[frame.used] == level).to_numpy(
                bool, na_value=False
            )
        events, people = (count[here].sum() for count in self.spec.sampling.weighted_counts)
        share = events / people if here.any() else np.nan
        return Tally(frame.events[here].sum(), frame.people[here].sum(), share)

    @property
    def count_heading(self) -> str:
        if self.is_case_control:
            return "Cases/controls"
        return f"Events/people ({'weighted ' * self.is_survey}%)"

    def counted(self, tally: Tally) -> str:
        if self.is_case_control:
            # The share of cases is the investigator's choice, and would be read as a risk.
            return f"{tally.events:,.0f} / {tally.people - tally.events:,.0f}"
        share = f" ({100 * tally.share:.1f})" if tally.people else ""
        return f"{tally.events:,.0f}/{tally.people:,.0f}{share}"

    @property
    def is_shift(self) -> bool:
        return self.contrasts.interventions[0].value is None

    def value_name(self, place: int) -> str:
        """One of the values that are contrasted, as the user's table spells it."""
        if self.is_shift:
            step = self.contrasts.interventions[place].plus
            return f"Per {'increase' if step > 0 else 'decrease'} of {label(abs(step))}"
        design, name = self.spec.design, label(self.contrasts.interventions[place].value)
        spelt = zip(
            design.levels(self.exposure) or (), design.level_names(self.exposure), strict=True
        )
        return dict(spelt).get(name, name)


def counts_notes(results: Mapping[str, Estimates]) -> list[str]:
    """What a reader must know about the events and people that a table or a forest shows."""
    notes = []
    known = {name: p for name, r in results.items() if (p := Participants.of(r)) is not None}
    if weighted := [name for name, people in known.items() if people.is_survey]:
        whose = f"Only for {in_words(weighted)}: " * (len(weighted) < len(known))
        notes.append(f"{whose}{SURVEY_COUNTS} Intervals allow for the survey's design.")
    for name, people in known.items():
        result = results[name]
        shown = [*result.labels] + [people.exposure] * people.has_levels
        if lacking := people.spec.frame.people @ ~is_observed(people.spec, shown):
            notes.append(
                f"The counts leave out {lacking:,.0f} of the {people.spec.frame.people.sum():,.0f} "
                "people, whose exposure, subgroup or outcome was imputed. The estimates "
                "include them."
            )
    return list(dict.fromkeys(notes))


def interval_kind(result: Estimates) -> str:
    if not (isinstance(result, Effects) and isinstance(result.fit, Posterior)):
        return "CI"
    return "prior interval" if result.fit.prior_only else "CrI"


def named_effects(results: object, exposure: str | None = None) -> dict[str, Estimates]:
    """Each fit stands for its effects. One that names no exposure takes that of the others."""
    if not isinstance(results, Mapping) or not results:
        raise BayesbinError("Give a dict of named results, such as {'Crude': fit}.")
    for name, result in results.items():
        if not isinstance(result, Fit | Estimates):
            raise BayesbinError(f"'{name}' is a {type(result).__name__}. Give a fit or effects.")
    own = {name: _exposure_of(result) for name, result in results.items()}
    known = set(own.values()) - {None}
    shared = known.pop() if len(known) == 1 else None
    found = {
        str(name): r.reported_effects(exposure or own[name] or shared) if isinstance(r, Fit) else r
        for name, r in results.items()
    }
    if len(found) < len(results):
        raise BayesbinError("Two results have the same name. Rename one.")
    return found


def _exposure_of(result: Fit | Estimates) -> str | None:
    if isinstance(result, Estimates):
        return None if (people := Participants.of(result)) is None else people.exposure
    variables = result.spec.design.formula.contrastable
    return result.spec.exposure or (variables[0] if len(variables) == 1 else None)


def different_people(results: Mapping[str, Estimates]) -> list[str]:
    """A note, unless all the results rest on the same people."""
    specs = {name: p.spec for name, r in results.items() if (p := Participants.of(r)) is not None}
    if all(_same_people(one, other) for one, other in pairwise(specs.values())):
        return []
    sizes = {name: spec.frame.people.sum() for name, spec in specs.items()}
    listed = in_words([f"{size:,.0f} for {name}" for name, size in sizes.items()])
    although = ", although they are as many" * (len(set(sizes.values())) == 1)
    return [
        f"These results rest on different people{although}: {listed}. They may differ because of "
        "who was included."
    ]


def _same_people(one: ModelSpec, other: ModelSpec) -> bool:
    """By their rows' labels or, since a table may be sorted or grouped, by their values."""
    a, b = one.frame, other.frame
    if a.people.sum() != b.people.sum():
        return False
    formulas = one.design.formula, other.design.formula
    read = set.intersection(*({*f.outcome_columns, *f.predictors} for f in formulas))

    tables = [
        s.imputations.original(s.frame.table) if s.imputations else s.frame.table
        for s in (one, other)
    ]

    def codes(name: str) -> Array:
        return pd.factorize(
            pd.concat([tables[0][name].iloc[a.used], tables[1][name].iloc[b.used]])
        )[0]

    is_aligned = a.index.equals(b.index) and np.array_equal(a.people, b.people)
    if is_aligned and all(not np.diff(codes(name).reshape(2, -1), axis=0).any() for name in read):
        return True
    is_one_outcome = formulas[0].outcome_columns == formulas[1].outcome_columns
    counting = {*one.size_columns, *other.size_columns}
    counting |= set(formulas[0].outcome_columns) if is_one_outcome else set()
    columns = []
    for name in set(a.table) & set(b.table) - counting:
        # A column that no model reads may hold anything, or have a namesake.
        with suppress(TypeError, ValueError):
            columns.append(codes(name))
    _, kind = distinct_rows(columns, len(a.used) + len(b.used))
    counts = [(a.people, b.people)] + [(a.events, b.events)] * is_one_outcome
    return all(np.allclose(np.bincount(kind, np.r_[ours, -theirs]), 0) for ours, theirs in counts)
