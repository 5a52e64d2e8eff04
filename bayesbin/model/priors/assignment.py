"""Priors as a user gives them, laid over those that a model has already."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesbin.design.matrix import Design
from bayesbin.errors import BayesbinError
from bayesbin.model.priors.arm_risk import ArmRisk
from bayesbin.model.priors.choice import (
    OnRisk,
    Statement,
    as_risk,
    checked,
    hierarchical_apart,
    keyed_priors,
    parameters_of,
)
from bayesbin.model.priors.combinations import Combinations, PriorSpec
from bayesbin.model.priors.shrunken_terms import shrunken_terms
from bayesbin.priors.distributions import Prior
from bayesbin.priors.hierarchical import HierarchicalPrior

type Priors = Mapping[Any, Prior | Statement | HierarchicalPrior]  # by a name, or a tuple of terms


def assigned_priors(spec: Any, names: list[str], priors: Priors) -> PriorSpec:
    """`spec` is the ModelSpec that statements are resolved against, and `names` its parameters."""
    given, averaged = dict(spec.priors.given), dict(spec.priors.averaged)
    design, stated = spec.design, dict(spec.priors.stated)
    shrunken = {one.term: one for one in spec.priors.shrunken}
    risks, priors = _risks_apart(design, priors)
    hierarchical, priors = hierarchical_apart(design, priors)
    placed_now = {name for terms in hierarchical for term in terms for name in design.terms[term]}
    wide = spec.replace(priors=PriorSpec()).log_posterior
    for terms, shared in hierarchical.items():
        shrunken |= {one.term: one for one in shrunken_terms(spec.data, terms, shared, wide)}
        for name in (name for term in terms for name in design.terms[term]):
            for record in (given, averaged, stated):
                record.pop(name, None)
    for key, entry in keyed_priors(design, names, priors).items():
        found: dict[str, Any] = dict.fromkeys(parameters_of(design, key), (None, entry, None))
        if isinstance(entry, Statement):
            found = {placed.effect.coefficient: placed for placed in entry.resolve(spec, key)}
        for name, (effect, prior, sentence) in found.items():
            given[name] = checked(design, name, prior)
            averaged[name], stated[name] = effect, sentence
        placed_now |= found.keys()
    for risk in risks:
        ((arm, prior, sentence),) = risk.resolve(spec, risk.name)
        _require_free(arm, placed_now)
        # The same risk of another exposure may have had another coefficient's place.
        for name in [name for name, one in averaged.items() if one and one.contrast == risk.name]:
            del given[name], averaged[name]
        given[arm.coefficient], averaged[arm.coefficient] = prior, arm
        stated |= {arm.coefficient: "", risk.name: sentence or ""}
    averaged = {name: effect for name, effect in averaged.items() if effect}
    kept_names = {*given, *(one.contrast for one in averaged.values())}
    stated = {name: words for name, words in stated.items() if words and name in kept_names}
    said = replace(spec.priors, given=given, averaged=averaged, stated=stated)
    said = replace(said, shrunken=tuple(shrunken.values()))
    kept = Combinations(spec.data, spec.default_prior, said).shrunken
    return replace(said, shrunken=tuple(kept))


def _risks_apart(design: Design, priors: Any) -> tuple[list[OnRisk], Any]:
    if not isinstance(priors, Mapping):
        return [], priors
    found = {key: risk for key, prior in priors.items() if (risk := as_risk(design, key, prior))}
    risks = sorted(found.values(), key=lambda risk: risk.name)
    if len({risk.name for risk in risks}) < len(risks):
        raise BayesbinError(f"{risks[0].name} was given two priors. Keep one.")
    return risks, {key: prior for key, prior in priors.items() if key not in found}


def _require_free(arm: ArmRisk, taken: set[str]) -> None:
    """Refuse a prior, given beside the risk's, on what the risk's takes the place of."""
    if arm.coefficient in taken:
        what = "the baseline" if arm.contrast == "risk0" else "the effect"
        raise BayesbinError(
            f"A prior on {arm.contrast} takes the place of the one on '{arm.coefficient}', and "
            f"both were given. They would state {what} twice. Keep one."
        )
