"""Which prior each parameter gets: the user's, by coefficient or by term, or the default."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from typing import Any, Self

from bayesbin.arrays import Array
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.errors import BayesbinError, unknown
from bayesbin.families import Family, Observed
from bayesbin.priors import Exponential, HalfNormal, Mixture, Normal, Prior


class Statement(ABC):
    """A belief about an effect, which becomes a coefficient's prior once the model is known."""

    contrast: tuple[Any, Any] = (None, None)  # the `values` and `shift` that it is about

    def about(self, *, values: Any = None, shift: float | None = None) -> Self:
        """The same belief about another contrast, given as for `effects`."""
        aimed = copy(self)
        object.__setattr__(aimed, "contrast", (values, shift))
        return aimed

    @abstractmethod
    def resolve(self, model: Any, coefficient: str) -> tuple[Prior, str]:
        """The prior, and a sentence on what it implies for the marginal effect."""


def default_priors(
    design: Design, family: Family, data: Observed, spread: Array
) -> dict[str, Prior]:
    """Those of the coefficients, then of the family's noise, then of the group SDs."""
    unit = family.unit(data)
    priors: dict[str, Prior] = {
        name: Normal(0, 2.5 * unit / s) for name, s in zip(design.names, spread, strict=True)
    }
    if design.has_intercept:
        priors[INTERCEPT] = family.intercept_prior(data)
    scales = {} if family.noise_name is None else {family.noise_key: Exponential(1 / unit)}
    for group in design.groups:
        for name, span in zip(group.sd_names, group.spans, strict=True):
            scales[name] = Exponential(span / family.group_scale(data))
    if clash := set(priors) & {*scales, family.noise_name}:
        raise BayesbinError(f"The model has its own '{clash.pop()}'. Rename that column.")
    return priors | scales


def given_priors[P](design: Design, names: list[str], priors: Mapping[str, P]) -> dict[str, P]:
    """The user's priors by parameter. One for a coefficient overrides one for its term."""
    if not isinstance(priors, Mapping):
        raise BayesbinError("priors= takes a dict, such as {'treated': bb.Normal(0, 0.5)}.")
    known = design.terms | {name: [name] for name in names}
    by_spelling = {_spelling(key): key for key in known}
    chosen: dict[str, P] = {}
    for key, prior in priors.items():
        name = key if key in known else by_spelling.get(_spelling(str(key)))
        if name is None:
            raise unknown("prior name", key, known)
        if name in chosen:
            raise BayesbinError(f"'{name}' was given two priors, under two spellings. Keep one.")
        chosen[name] = prior
    terms_first = sorted(chosen, key=lambda name: name in names)
    return {parameter: chosen[name] for name in terms_first for parameter in known[name]}


def aimed(design: Design, priors: Any, exposure: str, asked: Mapping[str, Any]) -> Any:
    """Point beliefs about the exposure at the contrast `asked` for, unless they name one."""
    if not isinstance(priors, Mapping):
        return priors
    terms = design.terms_of(exposure)
    own = {_spelling(name) for term in terms for name in (term, *design.terms[term])}
    contrast = {name: asked.get(name) for name in ("values", "shift")}
    return {
        key: prior.about(**contrast)
        if isinstance(prior, Statement)
        and _spelling(str(key)) in own
        and all(c is None for c in prior.contrast)
        else prior
        for key, prior in priors.items()
    }


def checked(design: Design, name: str, prior: object) -> Prior:
    if isinstance(prior, Statement):
        raise BayesbinError(
            f"A prior stated on an effect is not accepted here. Give '{name}' a bb.Normal."
        )
    if not isinstance(prior, Prior):
        raise BayesbinError(
            f"The prior for '{name}' must be one of bayesbin's, such as bb.Normal(0, 0.5), not "
            f"{prior!r}."
        )
    if name in design.names and _is_one_sided(prior):
        raise BayesbinError(f"{prior} is for a standard deviation, and '{name}' can be negative.")
    if name not in design.names and not prior.proper:
        raise BayesbinError(f"'{name}' needs a proper prior, such as bb.Exponential(1).")
    return prior


def _is_one_sided(prior: Prior) -> bool:
    if isinstance(prior, Mixture):
        return any(map(_is_one_sided, prior.components))
    return isinstance(prior, Exponential | HalfNormal)


def _spelling(name: str) -> frozenset[str]:
    """The same for `a:I(x^2)` and `I(x ** 2):a`."""
    plain = re.sub(r"[\s`]", "", name).replace("**", "^").replace("'", '"')
    return frozenset(plain.replace("(Intercept)", INTERCEPT).split(":"))
