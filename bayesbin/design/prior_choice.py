"""Which prior each coefficient gets: the user's, by coefficient or by term, or the default."""

import re
from collections.abc import Mapping
from math import isinf

from bayesbin.arrays import Array
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.errors import BayesbinError, unknown
from bayesbin.links import Link
from bayesbin.priors import Flat, Normal, Prior, StudentT


def default_priors(design: Design, link: Link, spread: Array) -> dict[str, Prior]:
    priors: dict[str, Prior] = {
        name: Normal(0, 2.5 / s) for name, s in zip(design.names, spread, strict=True)
    }
    if design.has_intercept:
        # A normal prior would drag the risk of a rare outcome upward.
        priors[INTERCEPT] = StudentT(3, 0, 2.5) if isinf(link.unit_interval[0]) else Flat()
    return priors


def given_priors(design: Design, priors: object) -> dict[str, Prior]:
    """The user's priors by coefficient. One for a coefficient overrides one for its term."""
    if not isinstance(priors, Mapping):
        raise BayesbinError("priors= takes a dict, such as {'treated': bb.Normal(0, 0.5)}.")
    known = design.terms | {name: [name] for name in design.names}
    by_spelling = {_spelling(key): key for key in known}
    chosen: dict[str, Prior] = {}
    for key, prior in priors.items():
        name = key if key in known else by_spelling.get(_spelling(str(key)))
        if name is None:
            raise unknown("prior name", key, known)
        if not isinstance(prior, Prior):
            raise BayesbinError(
                f"The prior for '{key}' must be one of bayesbin's, such as bb.Normal(0, 0.5), not "
                f"{prior!r}."
            )
        if name in chosen:
            raise BayesbinError(f"'{name}' was given two priors, under two spellings. Keep one.")
        chosen[name] = prior
    terms_first = sorted(chosen, key=lambda name: name in design.names)
    return {coefficient: chosen[name] for name in terms_first for coefficient in known[name]}


def _spelling(name: str) -> frozenset[str]:
    """The same for `a:I(x^2)` and `I(x ** 2):a`."""
    plain = re.sub(r"[\s`]", "", name).replace("**", "^").replace("'", '"')
    return frozenset(plain.replace("(Intercept)", INTERCEPT).split(":"))
