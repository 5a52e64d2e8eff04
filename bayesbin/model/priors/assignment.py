"""Priors as a user gives them, laid over those that a model has already."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bayesbin.model.priors.choice import (
    Statement,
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
    """`spec` is the ModelSpec, which statements are resolved against, and `names` its parameters."""
    given, averaged = dict(spec.priors.given), dict(spec.priors.averaged)
    design, stated = spec.design, dict(spec.priors.stated)
    shrunken = {one.term: one for one in spec.priors.shrunken}
    hierarchical, priors = hierarchical_apart(design, priors)
    for terms, shared in hierarchical.items():
        shrunken |= {one.term: one for one in shrunken_terms(spec.data, terms, shared)}
        for name in (name for term in terms for name in design.terms[term]):
            for earlier in (given, averaged, stated):
                earlier.pop(name, None)
    for key, entry in keyed_priors(design, names, priors).items():
        found: dict[str, Any] = dict.fromkeys(parameters_of(design, key), (None, entry, None))
        if isinstance(entry, Statement):
            found = {placed.effect.coefficient: placed for placed in entry.resolve(spec, key)}
        for name, (effect, prior, sentence) in found.items():
            given[name] = checked(design, name, prior)
            averaged[name], stated[name] = effect, sentence
    averaged = {name: effect for name, effect in averaged.items() if effect}
    stated = {name: sentence for name, sentence in stated.items() if sentence}
    said = replace(spec.priors, given=given, averaged=averaged, stated=stated)
    said = replace(said, shrunken=tuple(shrunken.values()))
    kept = Combinations(spec.data, spec.default_prior, said).shrunken
    return replace(said, shrunken=tuple(kept))
