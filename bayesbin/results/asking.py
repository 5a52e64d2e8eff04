"""Put a question to a fit, keeping every risk valid."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.blocks import numerical_work, tracked
from bayesbin.effects.changes import Change, Contrasts
from bayesbin.effects.measures import Measure
from bayesbin.effects.population import outside_population, part_of
from bayesbin.effects.question import Question, invalid_draws
from bayesbin.effects.strata import stratify
from bayesbin.errors import BayesbinError, require_option, warn
from bayesbin.results import caveats
from bayesbin.rows import Rows
from bayesbin.uncertainty import Uncertain, join

if TYPE_CHECKING:
    from bayesbin.results.fit import Fit


@dataclass(frozen=True, eq=False)
class Scope:
    """Whom a call asks about: the arguments that every estimand shares."""

    by: Any = None
    at: Any = None
    population: Any = None
    weights: str | None = None
    covariates: str = "sampled"
    new_group: bool = False
    grid: dict[str, list[Any]] | None = None  # of a curve

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Scope":
        for name in arguments:
            require_option("argument", name, [field.name for field in fields(cls)[:-1]])
        return cls(**arguments)


@dataclass(frozen=True, eq=False)
class Answer:
    fit: "Fit"
    question: Question
    contrasts: Contrasts
    labels: pd.DataFrame
    averages: Uncertain  # by cell, a pair
    facts: dict[str, str]
    notes: tuple[str, ...]

    def fields(
        self, title: str, measures: dict[str, Measure]
    ) -> tuple[Any, Any, Any, Any, Any, Any]:
        """Those of `Estimates`, in order."""
        return title, self.facts, self.labels, measures, self.averages, self.notes


def ask(
    fit: "Fit",
    exposure: str | None,
    contrasts: Contrasts,
    scope: Scope,
    *,
    refit: bool = True,
    **kind: bool,
) -> Answer:
    """With `refit`, invalid risks are cured by a refit. Without, their draws are left out."""
    question, facts, notes = _pose(fit, exposure, contrasts.changes, scope, kind)
    cells = [
        stratum.labels | ({"contrast": name} if name else {})
        for stratum in question.strata
        for name in contrasts.labels
    ]
    labels = pd.DataFrame(cells, index=range(len(cells)))
    work = question.work(fit.coefficients)
    advice = "Ask for fewer draws, subgroups or points."
    limits.enforce(work, limits.DRAWS_TIMES_ROWS, "Draws x rows", advice)
    limits.enforce(len(cells), 10 * limits.SUBGROUPS, "Contrasts in all subgroups", advice)
    stored = len(cells) * len(fit.coefficients.points)
    limits.enforce(stored, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x contrasts", advice)
    with numerical_work():
        design = fit.model.design
        unseen = design.groups and any(
            design.in_new_group(s[0]).any() for s in question.scenarios()
        )
        if unseen:
            notes.append(
                "A group that the model has not seen takes a draw from the groups' spread."
            )
        if refit and not unseen:
            fit, warnings = _with_valid_risks(fit, question, exposure if scope.at is None else None)
            averages = paired(fit, question, contrasts, work)
        else:
            parts = (_conditioned(fit, part, contrasts, work) for part in question.each_stratum())
            averages = join(tracked(parts, "Averaging", len(question.strata)))
            warnings = caveats.left_out(averages, labels)
        warnings += caveats.undetermined(fit, question, contrasts, labels)
    notes += caveats.assumed_alike(fit, exposure, question)
    if exposure and not question.is_derivative and fit.model.sample.events.min() < 0:
        notes.append("The outcome can be negative, so a ratio of its means may mean nothing.")
    for message in warnings:
        warn(message)
    return Answer(
        fit,
        question,
        contrasts,
        labels,
        averages,
        facts,
        (*notes, *warnings, *fit.cautions, *fit.misfit),
    )


def _pose(
    fit: "Fit", exposure: str | None, changes: list[Change], scope: Scope, kind: dict[str, bool]
) -> tuple[Question, dict[str, str], list[str]]:
    require_option("choice of covariates", scope.covariates, ["sampled", "fixed"])
    model = fit.model
    replaced = exposure if all(change.value is not None for change in changes) else None
    unread = (*(scope.at if isinstance(scope.at, Mapping) else ()), *filter(None, [replaced]))
    unread += tuple(scope.grid or ())
    if scope.new_group:
        if not model.design.groups:
            raise BayesbinError("new_group=True is for a model with a (1 | group) term.")
        unread += tuple(set(model.design.formula.predictors) - set(model.design.formula.variables))
    population = model.population()
    if isinstance(scope.population, str):
        population = part_of(model.design, population, scope.population, exposure)
    elif scope.population is not None:
        # A census often has both counts and shares, and the one that is named is the one meant.
        sizes = model.size_columns if scope.weights is None else []
        population = outside_population(model.design, scope.population, sizes, unread)
    if scope.weights is not None:
        population = population.weighted(scope.weights)
    if model.gives_rates:
        population = population.by_person_time(model.design)
    strata, notes = stratify(model.design, population, scope.by, scope.at, replaced, scope.grid)
    origin = population.origin if scope.covariates == "sampled" else None
    kind |= {"per_unit": model.gives_rates, "new_group": bool(scope.new_group)}
    question = Question(model.design, model.family.link, strata, changes, origin, **kind)
    units = "groups" if model.design.groups else "covariates"
    treatment = "covariates fixed" if origin is None else f"{units} sampled"
    facts = {
        "Model": f"{model.formula} ({model.link} link)",
        "Event" if model.sample.is_binary else "Outcome": model.sample.event,
        "Averaged over": f"{population.description}; {treatment}",
    }
    if scope.new_group:
        facts["Group"] = "a new one, drawn from the groups' distribution"
    if isinstance(scope.at, str):
        facts["At"] = f"the covariates' {scope.at}"
    elif held := {k: v for k, v in (scope.at or {}).items() if k not in strata[0].labels}:
        facts["At"] = ", ".join(f"{name} = {value}" for name, value in held.items())
    return question, facts | {"Figures": fit.figures}, notes


def _with_valid_risks(
    fit: "Fit", question: Question, exposure: str | None
) -> tuple["Fit", list[str]]:
    model, link = fit.model, question.link
    if not link.bounded:
        return fit, []
    needed = [rows for scenarios in question.scenarios() for rows in scenarios]
    # Whatever declaring this exposure would have constrained, so that early and late agree.
    declared = list(model.rows_at_each_level(None if exposure == model.exposure else exposure))
    held = fit.coefficients.held
    invalid = np.any([invalid_draws(link, rows, held) for rows in needed + declared], axis=0)
    if not invalid.any():
        return fit, []
    where = "at the maximum" if len(held) == 1 else f"in {invalid.sum():,} of {len(held):,} draws"
    note = (
        f"Some of the risks needed here were outside 0 to 1 {where}, so the model was refitted "
        "with those risks kept valid too. These figures come from the refit."
    )
    return model.refit(fit, Rows.stack(needed + declared)), [note]


def paired(fit: "Fit", question: Question, contrasts: Contrasts, work: int = 0) -> Uncertain:
    """By cell, the averages that each contrast compares."""
    averages = fit.answer(question, work)
    pairs = np.array(contrasts.pairs)
    return averages.map(lambda values: values[:, :, pairs].reshape(len(values), -1, pairs.shape[1]))


def _conditioned(fit: "Fit", question: Question, contrasts: Contrasts, work: int) -> Uncertain:
    averages = paired(fit, question, contrasts, work)
    if not question.link.bounded:
        return averages
    held = fit.coefficients.held
    # The steps of a derivative may cross the boundary at which the rows themselves lie.
    unmoved = [Change()] * len(question.changes)
    judged = replace(question, changes=unmoved) if question.is_derivative else question
    invalid = np.array(
        [invalid_draws(question.link, rows, held) for rows in next(judged.scenarios())]
    )
    left_out = invalid[contrasts.pairs, :].any(axis=1).T[..., None]
    return averages.map(lambda values: np.where(left_out, np.nan, values))


def along(arguments: dict[str, Any], name: str, values: list[Any]) -> Scope:
    """The scope in which everyone is set to each of a variable's values in turn."""
    scope = Scope.of(arguments)
    return replace(scope, grid={name: values})
