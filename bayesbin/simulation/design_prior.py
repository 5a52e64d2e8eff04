"""Design priors: what is believed of the truth, from which each simulated trial draws its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin.effects.interventions import choose_exposure, contrasts, require_control_first
from bayesbin.errors import BayesbinError, listing
from bayesbin.families import make_family
from bayesbin.links import LINKS
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.priors.arm_risk import ArmRisk
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.model.priors.choice import (
    Statement,
    aimed,
    as_risk,
    checked,
    keyed_priors,
    parameters_of,
)
from bayesbin.priors.distributions import Prior
from bayesbin.simulation.truth import Belief, Regression, Scenario

type DesignPrior = Mapping[str, Prior | Statement | Posterior] | Statement | Posterior

_MOST_ROWS = 2048  # of the population, on which a stated prior is converted
_CROWD = 10**5  # people for each row, on average


def with_design_prior(scenario: Scenario, given: Any) -> Scenario:
    """The scenario, with some of its truth drawn afresh for each data set."""
    if given is None:
        return scenario
    if not isinstance(scenario, Regression):
        raise BayesbinError(
            "A design prior is on true coefficients, and a function's scenario has none. Use "
            "regression(), which takes a function for the covariates."
        )
    if isinstance(given, Fit):
        return replace(scenario, design_prior=(_of_whole_fit(scenario, given),))
    if isinstance(given, Statement):
        given = {scenario.exposure: given}
    if not isinstance(given, Mapping):
        raise BayesbinError(
            f"design_prior takes an earlier fit, or a dict such as {{'{scenario.exposure}': "
            f"bb.Interval('RR', 0.5, 0.9)}}, not {given!r}."
        )
    design, unit = scenario.design, np.eye(len(scenario.design.names))
    fits = {key: one for key, one in given.items() if isinstance(one, Fit)}
    stated = {
        key: one
        for key, one in given.items()
        if isinstance(one, Statement) or as_risk(design, key, one)
    }
    rest = {key: one for key, one in given.items() if key not in fits | stated}
    plain = {
        name: _proper(checked(design, name, prior))
        for key, prior in keyed_priors(design, design.names, rest).items()
        for name in parameters_of(design, key)
    }
    beliefs = {
        name: Belief(
            f"{name} ~ {plain[name]} on the {scenario.link} scale",
            unit[[j]],
            unit[[j]],
            plain[name],
        )
        for j, name in enumerate(design.names)
        if name in plain
    }
    if fits or stated:
        spec = _untreated(scenario)
        found = [_of_effect(scenario, spec, key, fit) for key, fit in fits.items()]
        for name, belief in [*found, *_of_statements(scenario, spec, stated)]:
            if name in beliefs:
                raise BayesbinError(
                    f"The design priors '{beliefs[name].words}' and '{belief.words}' both settle "
                    f"'{name}'. Keep one."
                )
            beliefs[name] = belief
    return replace(scenario, design_prior=tuple(beliefs.values()))


def _proper(prior: Prior) -> Prior:
    if not prior.proper:
        raise BayesbinError("A design prior is drawn from, so it cannot be flat.")
    return prior


def _untreated(scenario: Regression) -> ModelSpec:
    """A model of the population at its true risks, with all but a few in the reference arm.

    A stated effect is converted at the overall risk, and here that is the reference risk, which is
    the one that a design prior on the effect leaves as it is.
    """
    table, exposure, name = scenario.population(), scenario.exposure, scenario.outcome
    if len(table) > _MOST_ROWS:
        table = table.sample(_MOST_ROWS, weights=scenario.frequency, replace=True, random_state=0)
        people = np.ones(len(table))
    else:
        people = table[scenario.frequency].to_numpy() if scenario.frequency else np.ones(len(table))
    count = "people".ljust(max(map(len, [*table.columns, name])) + 1, "_")
    options: dict[str, Any] = {"trials": count, "family": make_family("binomial", scenario.link)}
    whole = scenario.example().assign(**{count: 1})
    if scenario.frequency:
        whole[count] = scenario.population()[scenario.frequency]
    spec = ModelSpec.read(scenario.formula, whole, exposure, **options)
    crowd = np.ceil(_CROWD * len(people) * people / people.sum())
    if (values := scenario.contrast["values"]) is not None:
        kind = table[exposure].dtype
        reference = pd.Series(values[0], table.index)
        untreated = table.assign(
            **{exposure: reference.astype(kind) if kind == "category" else reference}
        )
        table, crowd = pd.concat([untreated, table]), np.append(crowd, np.ceil(crowd / _CROWD))
    design = scenario.design
    eta = design.rows(design.read(table)[0], len(table)).eta(scenario.true_coefficients)
    events = np.round(crowd * LINKS[scenario.link].inverse(eta, NUMPY))
    return spec.with_data(table.assign(**{name: events, count: crowd}).reset_index(drop=True))


def _reference_rows(scenario: Regression, spec: ModelSpec) -> Array:
    """The design's means with everyone at each value of the contrast."""
    compared = contrasts(spec.design, scenario.exposure, **scenario.contrast, pairs=False)
    return np.array([spec.data.mean_row(one) for one in compared.interventions])


def _holding_the_reference(scenario: Regression, spec: ModelSpec, direction: Array) -> Array:
    """The same change of an effect, with the reference arm's mean linear predictor kept."""
    if (constant := spec.data.constant) is None:
        return direction
    return direction - constant * (_reference_rows(scenario, spec)[0] @ direction)


def _of_statements(
    scenario: Regression, spec: ModelSpec, stated: dict[str, Any]
) -> list[tuple[str, Belief]]:
    pointed = aimed(spec.design, stated, scenario.exposure, scenario.contrast)
    said, found = spec.with_priors(pointed).priors, []
    for name, effect in said.averaged.items():
        row, direction, prior = effect.row, effect.direction, _proper(said.given[name])
        words = f"{name}: {said.stated.get(name, said.given[name])}".partition(". ")[0]
        if isinstance(effect, ArmRisk):
            # A model's intercept is at the columns' means, and a scenario's is at zero.
            row, prior = row + spec.scaling.centre, prior.affine(1, -spec.scaling.mean_offset)
            words = f"{effect.contrast} ~ {said.risks[effect.contrast]}"
        if not (isinstance(effect, ArmRisk) and effect.contrast == "risk0"):
            direction = _holding_the_reference(scenario, spec, direction)
        found.append((name, Belief(words, row[None], direction[None], prior)))
    return found


def _posterior(fit: Fit) -> Posterior:
    if not isinstance(fit, Posterior) or fit.spec.family.outcome != "binary":
        raise BayesbinError(
            "An earlier fit serves as a design prior through its draws, so it must be a posterior "
            "of a yes/no outcome. Use fit(), not fit_ml()."
        )
    return fit


def _in_words(fit: Posterior) -> str:
    references = fit.spec.facts.get("Reference")
    return f"the posterior of {fit.spec.formula}" + f" (against {references})" * bool(references)


def _arms_of(fit: Posterior, scenario: Regression) -> Array:
    """Draws of a fit's two marginal risks, on the scale of the scenario's link."""
    shares_name = scenario.exposure in fit.spec.design.formula.contrastable
    effects = fit.effects(scenario.exposure, **scenario.contrast) if shares_name else fit.effects()
    if not shares_name:
        require_control_first(fit.spec.design, effects.exposure, "An earlier fit")
    if len(effects.labels) > 1:
        raise BayesbinError("The earlier fit has several contrasts. Fit the two arms that matter.")
    risks = effects.averages.points[:, 0]
    return LINKS[scenario.link].apply(np.clip(risks[np.isfinite(risks).all(1)], 1e-300, 1 - 2e-16))


def _of_whole_fit(scenario: Regression, given: Fit) -> Belief:
    fit, names = _posterior(given), scenario.design.names
    words = _in_words(fit)
    if len(names) == 2 and scenario.contrast["values"] is not None:
        rows = _reference_rows(scenario, _untreated(scenario))
        return Belief(words, rows, np.linalg.inv(rows).T, _arms_of(fit, scenario))
    if set(fit.spec.design.names) != set(names) or fit.spec.link != scenario.link:
        raise BayesbinError(
            f"The earlier fit is not of the scenario's model, which has the {scenario.link} link "
            f"and {listing(names)}. To take only its effect, give "
            f"design_prior={{'{scenario.exposure}': fit}}."
        )
    fit.spec.sampling.require_risks()
    # Splines and centred terms mean what their own data made them mean, so the two are matched by
    # what they predict.
    people = _untreated(scenario).frame.table
    ours, theirs = (
        d.rows(d.read(people)[0], len(people)) for d in (scenario.design, fit.spec.design)
    )
    change = np.linalg.lstsq(ours.matrix, theirs.matrix)[0]
    draws = fit.solution.in_population.points[:, : len(names)] @ change.T
    return Belief(words, np.eye(len(names)), np.eye(len(names)), draws)


def _of_effect(scenario: Regression, spec: ModelSpec, key: str, given: Fit) -> tuple[str, Belief]:
    fit, exposure = _posterior(given), scenario.exposure
    if key != exposure:
        raise BayesbinError(
            f"An earlier fit gives the exposure's effect. Give it for '{exposure}', not '{key}', "
            "or give the fit alone as design_prior to take all its coefficients."
        )
    (effect,) = average_effects(spec.data, exposure, **scenario.contrast)
    if len(spec.design.names) == 2:
        draws = np.diff(_arms_of(fit, scenario))
    elif fit.spec.link == scenario.link:
        design = fit.spec.design
        shares_name = exposure in design.formula.contrastable
        name = choose_exposure(design, exposure if shares_name else fit.spec.exposure)
        if not shares_name:
            require_control_first(design, name, "An earlier fit")
        own, *others = average_effects(
            fit.spec.data, name, **scenario.contrast if shares_name else {}
        )
        if others:
            raise BayesbinError("The earlier fit has several contrasts. Fit the two that matter.")
        draws = fit.solution.coefficients.points[:, : len(own.row)] @ own.row[:, None] * own.step
    else:
        raise BayesbinError(
            f"With covariates, the earlier fit needs the scenario's link, {scenario.link}, and it "
            f"has the {fit.spec.link} link. Refit it, or state its result with bb.earlier_study."
        )
    direction = _holding_the_reference(scenario, spec, effect.direction)
    words = f"{exposure}: its effect in {_in_words(fit)}"
    return effect.coefficient, Belief(words, effect.row[None], direction[None], draws / effect.step)
