"""G-computation: an estimand's averages under a solution, with every risk valid."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.blocks import numerical_work, tracked
from bayesbin.effects.estimand import Estimand, invalid_draws
from bayesbin.effects.interventions import Contrasts, Intervention
from bayesbin.effects.measures import MEASURES, Measure
from bayesbin.effects.uncertainty import Draws, Uncertain, join
from bayesbin.errors import warn
from bayesbin.model.estimation import caveats
from bayesbin.model.estimation.link_check import against_logit, is_checked, link_doubts
from bayesbin.model.estimation.refitting import LEARNT, fit_for_effects
from bayesbin.model.estimation.scope import Scope, pose_estimand
from bayesbin.model.imputation.tables import imputations_of
from bayesbin.model.solutions.pooled import EstimandOfTables, Pooled
from bayesbin.model.solutions.solution import Solution
from bayesbin.results.estimates import cell_names


@dataclass(frozen=True, eq=False)
class Answer:
    solution: Solution
    estimand: Estimand
    contrasts: Contrasts
    labels: pd.DataFrame
    averages: Uncertain  # by cell, a pair
    facts: dict[str, str]
    notes: tuple[str, ...]

    def fields(
        self, title: str, measures: dict[str, Measure]
    ) -> tuple[Any, Any, Any, Any, Any, Any]:
        """Those of `Estimates`, in order."""
        facts = self.facts | caveats.missing_information(self.solution, self.averages, measures)
        return title, facts, self.labels, measures, self.averages, self.notes


def g_compute(
    solution: Solution,
    exposure: str | None,
    contrasts: Contrasts,
    scope: Scope,
    *,
    refit: bool = True,
    check_link: bool = True,
    measures: dict[str, Measure] = MEASURES,
    of_logs: bool = False,
    is_derivative: bool = False,
) -> Answer:
    """With `refit`, invalid risks are cured by a refit, and a link that fails its check is refused.

    Without, their draws are left out, and such a link warns.
    """
    kind = {"of_logs": of_logs, "is_derivative": is_derivative}
    estimand, facts, notes = _posed(solution, exposure, contrasts.interventions, scope, kind)
    cells = [
        stratum.labels | ({"contrast": name} if name else {})
        for stratum in estimand.strata
        for name in contrasts.labels
    ]
    labels = pd.DataFrame(cells, index=range(len(cells)))
    work = estimand.work(solution.coefficients)
    advice = "Ask for fewer draws, subgroups or points."
    limits.enforce(work, limits.DRAWS_TIMES_ROWS, "Draws x rows", advice)
    limits.enforce(len(cells), 10 * limits.SUBGROUPS, "Contrasts in all subgroups", advice)
    stored = len(cells) * len(solution.coefficients.points)
    limits.enforce(stored, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x contrasts", advice)
    with numerical_work():
        design = solution.spec.design
        unseen = design.groups and any(
            design.in_new_group(s[0]).any() for s in estimand.scenarios()
        )
        if unseen:
            notes.append(
                "A group that the model has not seen takes a draw from the groups' spread."
            )

        @cache
        def answer(source: Solution) -> tuple[Solution, Uncertain, list[str]]:
            refitted: list[str] = []
            if refit:
                flags = {"at_each_level": scope.at is None and not unseen, "as_asked": not unseen}
                source, refitted = fit_for_effects(source, str(exposure), estimand, **flags)
            if refit and not unseen:
                return source, source.paired(estimand, contrasts, work), refitted
            averages = _where_valid(source, estimand, contrasts, work)
            return source, averages, caveats.left_out(averages, labels)

        source, averages, warnings = answer(solution)
        warnings = warnings + caveats.undetermined(source, estimand, contrasts, labels)
        remarks = (
            [*dict.fromkeys([*solution.misfit, *source.misfit])]
            if is_checked(solution, source)
            else []
        )
        if not refit:
            warnings += link_doubts(solution, exposure)
        elif is_checked(solution, source):
            asked = estimand, contrasts, cell_names(labels), measures
            checked = against_logit(solution, lambda one: answer(one)[:2], *asked)
            # A fit that was saved before links were checked keeps its numbers, with a warning.
            if check_link and checked.is_refused and solution.spec.default_prior.follows_estimand:
                raise checked.refusal
            (remarks if checked.passed else warnings).extend(filter(None, [checked.note]))
    notes += [LEARNT] * (refit and source.spec.priors.learnt_for is not None)
    if scope.grid and isinstance(solution, Pooled) and len(solution.numbers) > 1:
        notes.append("The curve pools all the tables. Any data drawn beside it are the first's.")
    notes += caveats.assumed_alike(solution, exposure, estimand)
    if exposure and not estimand.is_derivative and solution.spec.frame.events.min() < 0:
        notes.append("The outcome can be negative, so a ratio of its means may mean nothing.")
    for message in warnings:
        warn(message)
    said = (*source.notes_on(estimand, averages), *notes, *warnings, *source.cautions, *remarks)
    return Answer(source, estimand, contrasts, labels, averages, facts, said)


def _posed(
    solution: Solution,
    exposure: str | None,
    interventions: list[Intervention],
    scope: Scope,
    kind: dict[str, Any],
) -> tuple[Estimand, dict[str, str], list[str]]:
    posed_on = solution.with_everyone if isinstance(solution, Pooled) else solution
    estimand, facts, notes = pose_estimand(posed_on, exposure, interventions, scope)
    estimand = replace(estimand, **kind)
    if isinstance(solution, Pooled):
        pose = partial(_posed_on_table, exposure, interventions, scope, kind)
        estimand = EstimandOfTables.of(estimand, pose)
        facts |= imputations_of(spec := solution.spec).facts(spec.frame, spec.design.formula)
    return estimand, facts, notes


def _posed_on_table(
    exposure: str | None,
    interventions: list[Intervention],
    scope: Scope,
    kind: dict[str, Any],
    table: Solution,
) -> Estimand:
    return replace(pose_estimand(table, exposure, interventions, scope)[0], **kind)


def _where_valid(
    solution: Solution, estimand: Estimand, contrasts: Contrasts, work: int
) -> Uncertain:
    """The averages, without the draws that give someone in them an invalid risk."""
    if isinstance(solution, Pooled):
        return solution.over_tables(estimand, partial(_where_valid, contrasts=contrasts, work=work))
    if isinstance(solution.coefficients, Draws) and solution.case_control is None:
        return _conditioned(solution, estimand, contrasts, work)
    # These would hold every stratum's rows or errors at once.
    parts = (_conditioned(solution, one, contrasts, work) for one in estimand.each_stratum())
    return join(tracked(parts, "Averaging", len(estimand.strata)))


def _conditioned(
    solution: Solution, estimand: Estimand, contrasts: Contrasts, work: int
) -> Uncertain:
    averages = solution.paired(estimand, contrasts, work)
    # Integration over the groups' distribution keeps its risks valid.
    if not estimand.link.bounded or estimand.groups is not None:
        return averages
    held = solution.coefficients.held
    # The steps of a derivative may cross the boundary at which the rows themselves lie.
    unmoved = [Intervention()] * len(estimand.interventions)
    judged = replace(estimand, interventions=unmoved) if estimand.is_derivative else estimand
    invalid = np.array(
        [[invalid_draws(estimand.link, rows, held) for rows in some] for some in judged.scenarios()]
    )
    left_out = invalid[:, contrasts.pairs, :].any(axis=2).reshape(-1, len(held)).T[..., None]
    return averages.map(lambda values: np.where(left_out, np.nan, values))
