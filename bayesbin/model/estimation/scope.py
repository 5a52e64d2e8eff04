"""Whom a call asks about, and the estimand that this comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesbin.effects.estimand import Estimand
from bayesbin.effects.group_population import GroupPopulation
from bayesbin.effects.interventions import Intervention
from bayesbin.effects.population import Population, outside_population, part_of
from bayesbin.effects.strata import stratify
from bayesbin.errors import BayesbinError, listing, require_option
from bayesbin.links import LINKS
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.spec import ModelSpec

_FEW_DROPPED = 0.05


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
    of_log_odds: bool = False  # average those, for conditional odds ratios, and not the risks


def pose_estimand(
    solution: Solution,
    exposure: str | None,
    interventions: list[Intervention],
    scope: Scope,
) -> tuple[Estimand, dict[str, str], list[str]]:
    require_option("choice of covariates", scope.covariates, ["sampled", "fixed"])
    spec = solution.spec
    replaced = (
        exposure if all(intervention.value is not None for intervention in interventions) else None
    )
    unread = (*(scope.at if isinstance(scope.at, Mapping) else ()), *filter(None, [replaced]))
    unread += tuple(scope.grid or ())
    if scope.new_group:
        if not spec.design.groups:
            raise BayesbinError("new_group=True is for a model with a (1 | group) term.")
        unread += tuple(set(spec.design.formula.predictors) - set(spec.design.formula.variables))
    if not scope.of_log_odds:
        spec.sampling.require_risks()
    population = Population.of(spec.sampling)
    if isinstance(scope.population, str):
        population = part_of(spec.design, population, scope.population, exposure)
    elif scope.population is not None:
        # A census often has both counts and shares, and the one that is named is the one meant.
        sizes = spec.size_columns if scope.weights is None else []
        population = outside_population(spec.design, scope.population, sizes, unread)
    if scope.weights is not None:
        population = population.weighted(scope.weights)
    if spec.data.gives_rates:
        population = population.by_person_time(spec.design)
    strata, notes = stratify(spec.design, population, scope.by, scope.at, replaced, scope.grid)
    for name, level in spec.data.levels_in_one_psu.items():
        if name == exposure or name in strata[0].labels:
            raise BayesbinError(
                f"Everyone with {name} = {level} comes from one PSU, and one gives no variance. "
                "Merge that level with another, or leave it out of the domain."
            )
    origin = population.origin if scope.covariates == "sampled" else None
    kind: dict[str, Any] = {"per_unit": spec.data.gives_rates, "new_group": bool(scope.new_group)}
    kind |= {"of_log_odds": scope.of_log_odds}
    link = replace(LINKS["identity"], gives_risk=False) if scope.of_log_odds else spec.family.link
    estimand = Estimand(spec.design, link, strata, interventions, origin, **kind)
    treatment = "covariates fixed" if origin is None else "covariates sampled"
    if origin is not None and spec.design.groups:
        estimand, treatment = (
            _for_the_population_of_groups(solution, estimand),
            "groups sampled",
        )
        treatment += ", for the population of groups" * (estimand.groups is not None)
    facts = {
        "Model": f"{spec.formula} ({spec.link} link)",
        "Event" if spec.frame.is_binary else "Outcome": spec.frame.event,
        "People": _people_used(spec),
        **({} if spec.sampling.are_independent_people else spec.sampling.facts),
        "Averaged over": f"{population.description}; {treatment}",
    }
    if scope.of_log_odds:
        facts["Averaged over"] = f"{population.description}, as log odds ratios, all else equal"
    if solution.uses_priors and spec.combinations.given:
        facts["Priors"] = f"your own on {listing(spec.combinations.given, 6)}"
        for name, arm in spec.priors.arms.items():
            # Under values=, the table's risk0 may be another arm's.
            facts["Priors"] += f"; there, {name} is {arm.on}" * (arm.exposure is not None)
    if getattr(solution, "sampler", None) == "supplied":
        facts["Draws"] = "your own; any term of your model that the formula lacks is taken as 0"
    if scope.new_group:
        facts["Group"] = "a new one, drawn from the groups' distribution"
    if isinstance(scope.at, str):
        facts["At"] = f"the covariates' {scope.at}"
    elif held := {k: v for k, v in (scope.at or {}).items() if k not in strata[0].labels}:
        facts["At"] = ", ".join(f"{name} = {value}" for name, value in held.items())
    return estimand, facts | {"Figures": solution.figures}, notes


def _people_used(spec: ModelSpec) -> str:
    frame = spec.frame
    used, dropped = frame.people.sum(), frame.dropped_people
    if not dropped:
        return f"{used:,.0f}, with none dropped"
    share = dropped / (used + dropped)
    said = f"{used:,.0f}, with {dropped:,.0f} ({100 * share:.2g}%) dropped for missing values"
    could_be_imputed = spec.imputations is None and frame.missing.keys() & {*frame.columns}
    advice = "; that can bias the effect, and missing='impute' keeps them"
    return said + advice * bool(share > _FEW_DROPPED and could_be_imputed)


def _for_the_population_of_groups(solution: Solution, estimand: Estimand) -> Estimand:
    """A term keeps its groups' own effects only where each stratum lies within one group."""
    layout = estimand.design.layout
    firsts = np.cumsum([0, *(columns for columns, _ in layout.shapes[:-1])])
    integrated = tuple(
        any(np.ptp(scenarios[0].groups[j][0]) > 0 for scenarios in estimand.scenarios())
        for j in firsts
    )
    if not any(integrated):
        return estimand
    valid_rows = solution.spec.data.valid_rows(solution.extra_rows)
    return replace(estimand, groups=GroupPopulation(layout, integrated, valid_rows))


def effect_options(*given: Any) -> dict[str, Any]:
    """Those of the options of `Fit.effects`, given in its order, that are not at their defaults."""
    defaults: dict[str, Any] = dict.fromkeys(
        ["values", "shift", "by", "at", "population", "weights"]
    )
    defaults |= {"covariates": "sampled", "pairs": False, "new_group": False, "check_link": True}
    defaults |= {"margin": None}
    pairs = zip(defaults.items(), given, strict=True)
    return {n: v for (n, usual), v in pairs if type(v) is not type(usual) or v != usual}
