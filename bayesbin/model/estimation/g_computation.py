"""Put a question to a fit, keeping every risk valid."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.blocks import numerical_work, tracked
from bayesbin.effects.estimand import Estimand, invalid_draws
from bayesbin.effects.group_population import GroupPopulation
from bayesbin.effects.interventions import Contrasts, Intervention
from bayesbin.effects.interventions import contrasts as contrasts_of
from bayesbin.effects.measures import MEASURES, Measure
from bayesbin.effects.population import outside_population, part_of
from bayesbin.effects.strata import stratify
from bayesbin.effects.uncertainty import Uncertain, join
from bayesbin.errors import BayesbinError, listing, require_option, warn
from bayesbin.inference.pressure import Pressure
from bayesbin.model.estimation import caveats
from bayesbin.model.estimation.link_check import LinkCheck, against_logit, is_checked
from bayesbin.model.estimation.refitting import LEARNT, fit_for_effects

if TYPE_CHECKING:
    from bayesbin.model.solutions.solution import Fit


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
        return title, self.facts, self.labels, measures, self.averages, self.notes


def g_compute(
    fit: "Fit",
    exposure: str | None,
    contrasts: Contrasts,
    scope: Scope,
    *,
    refit: bool = True,
    check_link: bool = True,
    measures: dict[str, Measure] = MEASURES,
    **kind: Any,
) -> Answer:
    """With `refit`, invalid risks are cured by a refit, and a link that fails its check is refused.

    Without, their draws are left out, and such a link warns.
    """
    estimand, facts, notes = _pose(fit, exposure, contrasts.interventions, scope, kind)
    cells = [
        stratum.labels | ({"contrast": name} if name else {})
        for stratum in estimand.strata
        for name in contrasts.labels
    ]
    labels = pd.DataFrame(cells, index=range(len(cells)))
    work = estimand.work(fit.coefficients)
    advice = "Ask for fewer draws, subgroups or points."
    limits.enforce(work, limits.DRAWS_TIMES_ROWS, "Draws x rows", advice)
    limits.enforce(len(cells), 10 * limits.SUBGROUPS, "Contrasts in all subgroups", advice)
    stored = len(cells) * len(fit.coefficients.points)
    limits.enforce(stored, limits.DRAWS_TIMES_COEFFICIENTS, "Draws x contrasts", advice)
    with numerical_work():
        design = fit.model.design
        unseen = design.groups and any(
            design.in_new_group(s[0]).any() for s in estimand.scenarios()
        )
        if unseen:
            notes.append(
                "A group that the model has not seen takes a draw from the groups' spread."
            )

        @cache
        def answer(source: "Fit") -> tuple["Fit", Uncertain, list[str]]:
            refitted: list[str] = []
            if refit:
                flags = {"at_each_level": scope.at is None and not unseen, "as_asked": not unseen}
                source, refitted = fit_for_effects(source, str(exposure), estimand, **flags)
            if refit and not unseen:
                return source, source.paired(estimand, contrasts, work), refitted
            parts = (_conditioned(source, one, contrasts, work) for one in estimand.each_stratum())
            averages = join(tracked(parts, "Averaging", len(estimand.strata)))
            return source, averages, caveats.left_out(averages, labels)

        source, averages, warnings = answer(fit)
        warnings = warnings + caveats.undetermined(source, estimand, contrasts, labels)
        remarks = [*dict.fromkeys([*fit.misfit, *source.misfit])] if is_checked(fit, source) else []
        if not refit:
            warnings += link_doubts(fit, exposure)
        elif is_checked(fit, source):
            asked = estimand, contrasts, caveats.cell_names(labels), measures
            checked = against_logit(fit, lambda one: answer(one)[:2], *asked)
            if check_link and checked.is_refused and fit.refuses_links:
                raise checked.refusal
            (remarks if checked.passed else warnings).append(checked.note)
    notes += [LEARNT] * (refit and source.model.prior_spec.learnt_for is not None)
    notes += caveats.assumed_alike(fit, exposure, estimand)
    if exposure and not estimand.is_derivative and fit.model.frame.events.min() < 0:
        notes.append("The outcome can be negative, so a ratio of its means may mean nothing.")
    for message in warnings:
        warn(message)
    said = (*notes, *warnings, *source.cautions, *remarks)
    return Answer(source, estimand, contrasts, labels, averages, facts, said)


@numerical_work()
def link_doubts(fit: "Fit", exposure: str | None = None) -> list[str]:
    """For calls that give their numbers regardless: why effects would be refused, if they would.

    Without an exposure, named here or in the model, each variable is tried in turn.
    """
    if not is_checked(fit) or fit.pressure < Pressure.HARD:
        return []
    design = fit.model.design
    named = [name for name in dict.fromkeys([exposure, fit.model.exposure]) if name]
    for name in named or design.formula.contrastable:
        if name not in fit.link_checks:
            fit.link_checks[name] = _check_as_it_is(fit, name)
        if (checked := fit.link_checks[name]) and checked.is_refused:
            return [checked.note]
    return []


def _check_as_it_is(fit: "Fit", name: str) -> LinkCheck | None:
    """With no refit, since the figures in doubt are this fit's own."""
    design, values = fit.model.design, fit.model.frame.columns[name]
    try:
        ends = None if design.levels(name) else np.quantile(np.unique(values), [0.25, 0.75])
        compared = contrasts_of(design, name, ends, None, False)
        estimand = _pose(fit, name, compared.interventions, Scope(covariates="fixed"), {})[0]
        cells = [f"{name} ({label})" for label in compared.labels]
        checked = against_logit(
            fit, lambda one: (one, one.paired(estimand, compared)), estimand, compared, cells
        )
    except BayesbinError:  # a variable that cannot be contrasted says nothing of the link
        return None
    return replace(checked, note=f"Judged by the effect of '{name}': {checked.note}")


def _pose(
    fit: "Fit",
    exposure: str | None,
    interventions: list[Intervention],
    scope: Scope,
    kind: dict[str, Any],
) -> tuple[Estimand, dict[str, str], list[str]]:
    require_option("choice of covariates", scope.covariates, ["sampled", "fixed"])
    model = fit.model
    replaced = (
        exposure if all(intervention.value is not None for intervention in interventions) else None
    )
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
    estimand = Estimand(model.design, model.family.link, strata, interventions, origin, **kind)
    treatment = "covariates fixed" if origin is None else "covariates sampled"
    if origin is not None and model.design.groups:
        estimand, treatment = (
            _for_the_population_of_groups(fit, estimand),
            "groups sampled",
        )
        treatment += ", for the population of groups" * (estimand.groups is not None)
    facts = {
        "Model": f"{model.formula} ({model.link} link)",
        "Event" if model.frame.is_binary else "Outcome": model.frame.event,
        "Averaged over": f"{population.description}; {treatment}",
    }
    if fit.given_priors:
        facts["Priors"] = f"your own on {listing(fit.given_priors, 6)}"
    if scope.new_group:
        facts["Group"] = "a new one, drawn from the groups' distribution"
    if isinstance(scope.at, str):
        facts["At"] = f"the covariates' {scope.at}"
    elif held := {k: v for k, v in (scope.at or {}).items() if k not in strata[0].labels}:
        facts["At"] = ", ".join(f"{name} = {value}" for name, value in held.items())
    return estimand, facts | {"Figures": fit.figures}, notes


def _for_the_population_of_groups(fit: "Fit", estimand: Estimand) -> Estimand:
    """A term keeps its groups' own effects only where each stratum lies within one group."""
    layout = estimand.design.layout
    firsts = np.cumsum([0, *(columns for columns, _ in layout.shapes[:-1])])
    integrated = tuple(
        any(np.ptp(scenarios[0].groups[j][0]) > 0 for scenarios in estimand.scenarios())
        for j in firsts
    )
    if not any(integrated):
        return estimand
    valid_rows = fit.model.valid_rows(fit.extra_rows)
    return replace(estimand, groups=GroupPopulation(layout, integrated, valid_rows))


def _conditioned(fit: "Fit", estimand: Estimand, contrasts: Contrasts, work: int) -> Uncertain:
    averages = fit.paired(estimand, contrasts, work)
    if not estimand.link.bounded:
        return averages
    held = fit.coefficients.held
    # The steps of a derivative may cross the boundary at which the rows themselves lie.
    unmoved = [Intervention()] * len(estimand.interventions)
    judged = replace(estimand, interventions=unmoved) if estimand.is_derivative else estimand
    invalid = np.array(
        [invalid_draws(estimand.link, rows, held) for rows in next(judged.scenarios())]
    )
    left_out = invalid[contrasts.pairs, :].any(axis=1).T[..., None]
    return averages.map(lambda values: np.where(left_out, np.nan, values))


def along(arguments: dict[str, Any], name: str, values: list[Any]) -> Scope:
    """The scope in which everyone is set to each of a variable's values in turn."""
    scope = Scope.of(arguments)
    return replace(scope, grid={name: values})
