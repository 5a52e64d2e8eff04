"""Which prior each parameter gets: the user's, by coefficient or by term, or the default."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.errors import BayesbinError, listing, unknown
from bayesbin.model.priors.arm_risk import RISKS, ArmRisk
from bayesbin.priors.beta import on_link
from bayesbin.priors.distributions import (
    Beta,
    Exponential,
    HalfNormal,
    Prior,
    is_made_of,
    mixture_of,
    parts_of,
)
from bayesbin.priors.hierarchical import HierarchicalPrior


class Placed(NamedTuple):
    """A prior on a model's average effect, and a sentence on what it implies."""

    effect: Any
    prior: Prior
    sentence: str | None


class Statement(ABC):
    """A belief about an effect, which becomes a prior on it once the model is known.

    `Interval`, `sceptical`, `enthusiastic`, `pessimistic` and `earlier_study` each make one.

    Examples
    --------
    >>> import bayesbin as bb
    >>> priors = {"rx": bb.sceptical("RR", 0.7)}
    >>> bb.log_binomial("outcome ~ rx", bb.load_data("indo_rct"), priors=priors).priors["rx"]
    Normal(mu=0, sigma=0.2168)
    """

    def with_margin(self, margin: Any) -> "Statement":
        """With a margin in the place of "no effect", unless it has its own or needs none.

        :meta private:
        """
        return self

    def on_own_scale(self, measure: str, default: Prior) -> Prior:
        """The prior that it comes to on a difference itself, or on the log of a ratio.

        :meta private:
        """
        raise BayesbinError(
            f"'{self}' is not a belief about the {measure} alone. State one that is."
        )

    def on_risk(self) -> "OnRisk | None":
        """The Beta that it comes to, if it is about one arm's risk.

        :meta private:
        """
        return None

    def about(self, *, values: Any = None, shift: float | None = None) -> "Statement":
        """State the same belief about another contrast, given as for `Fit.effects`.

        Parameters
        ----------
        values : tuple, optional
            Two values `(a, b)` of the exposure, for the effect of b against a.
        shift : float, optional
            An amount, for the effect of adding it to everyone's exposure.

        Returns
        -------
        Statement
            A copy that is about that contrast.

        Examples
        --------
        >>> import bayesbin as bb
        >>> bb.Interval("RR", 1.2, 2).about(shift=10)
        95% sure that the RR is between 1.2 and 2, for a shift of 10
        """
        is_same = (values is None and shift is None) or self.on_risk() is not None
        return self if is_same else _Aimed(self, values, shift)

    @abstractmethod
    def resolve(self, model: Any, key: str, values: Any = None, shift: Any = None) -> list[Placed]:
        """The priors that it comes to, when it is given for a coefficient, a term or a variable.

        :meta private:
        """


@dataclass(frozen=True, repr=False)
class _Aimed(Statement):
    statement: Statement
    values: Any
    shift: float | None

    def __repr__(self) -> str:
        about = f"a shift of {self.shift}" if self.values is None else f"values {self.values}"
        return f"{self.statement}, for {about}"

    def about(self, *, values: Any = None, shift: float | None = None) -> Statement:
        return self.statement.about(values=values, shift=shift)

    def with_margin(self, margin: Any) -> Statement:
        return replace(self, statement=self.statement.with_margin(margin))

    def resolve(self, model: Any, key: str, values: Any = None, shift: Any = None) -> list[Placed]:
        return self.statement.resolve(model, key, self.values, self.shift)


@dataclass(frozen=True, repr=False)
class OnRisk(Statement):
    """A Beta, or a mixture of those, on "risk0" or "risk1"."""

    name: str
    prior: Prior
    words: str | None = None  # of the statement that it came from
    exposure: str | None = None  # by default the model's

    def __repr__(self) -> str:
        return self.words or repr(self.prior)

    def on_risk(self) -> "OnRisk":
        return self

    def resolve(self, model: Any, key: str, values: Any = None, shift: Any = None) -> list[Placed]:
        arm = ArmRisk.of(model.data, self.name, self.exposure)
        prior = on_link(self.prior, model.family.link, self.name)
        return [Placed(arm, arm.of_row(prior), arm.sentence(self.prior, self.words))]


def as_risk(design: Design, key: Any, prior: Any) -> OnRisk | None:
    """What one entry of `priors=` says of an arm's risk, if that is what it is about."""
    found = prior.on_risk() if isinstance(prior, Statement) else None
    if found is not None and key in design.formula.contrastable and key != found.name:
        return replace(found, exposure=key)
    if found is not None and key != found.name:
        raise BayesbinError(f"'{prior}' was given for '{key}'. Give it for '{found.name}'.")
    if found is not None or key not in RISKS:
        return found
    if is_made_of(prior, Beta):
        return OnRisk(key, mixture_of(parts_of(prior)))
    if key in (*design.names, *design.terms, *design.formula.contrastable):  # a column's own name
        return None
    raise BayesbinError(
        f"A prior on {key} is a bb.Beta, a bb.Mixture of those, or bb.Interval('{key}', low, "
        f"high), not {prior!r}."
    )


def keyed_priors[P](design: Design, names: list[str], priors: Mapping[str, P]) -> dict[str, P]:
    """The user's priors under the model's spelling of their keys, terms before coefficients."""
    if not isinstance(priors, Mapping):
        raise BayesbinError("priors= takes a dict, such as {'treated': bb.Normal(0, 0.5)}.")
    chosen: dict[str, P] = {}
    for key, prior in priors.items():
        if isinstance(key, tuple):
            raise BayesbinError(
                f"The terms {key} cannot share {prior} here. Only a model's Shrinkage or Horseshoe "
                "takes a tuple of terms. Give each term its own prior."
            )
        known = [*design.terms, *names]
        if isinstance(prior, Statement):
            known += design.formula.contrastable
        name = key if key in known else {_spelling(k): k for k in known}.get(_spelling(str(key)))
        if name is None:
            raise unknown(
                "prior name", key, dict.fromkeys(RISKS if is_made_of(prior, Beta) else known)
            )
        if name in chosen:
            raise BayesbinError(f"'{name}' was given two priors, under two spellings. Keep one.")
        chosen[name] = prior
    return {name: chosen[name] for name in sorted(chosen, key=lambda name: name in names)}


def hierarchical_apart(
    design: Design, priors: Any
) -> tuple[dict[tuple[str, ...], HierarchicalPrior], Any]:
    """The hierarchical priors by their terms, in the model's spelling and order, and the rest."""
    if not isinstance(priors, Mapping):
        return {}, priors
    known = {_spelling(n): t for t, names in design.terms.items() for n in names if len(names) == 1}
    known |= {_spelling(term): term for term in design.terms}
    found, rest, taken = {}, {}, []
    for key, prior in priors.items():
        if not isinstance(prior, HierarchicalPrior):
            rest[key] = prior
            continue
        terms = []
        for name in key if isinstance(key, tuple) else (key,):
            term = name if name in design.terms else known.get(_spelling(str(name)), INTERCEPT)
            if term == INTERCEPT:
                slopes = listing(t for t in design.terms if t != INTERCEPT)
                raise BayesbinError(
                    f"{prior} is for whole terms, and '{name}' is not one that it can shrink. "
                    f"Choose among {slopes}."
                )
            if term in taken:
                raise BayesbinError(f"'{term}' was given a learnt scale twice. Keep one.")
            terms.append(term)
            taken.append(term)
        if not terms:
            raise BayesbinError(f"{prior} was given an empty tuple. Name its terms in the key.")
        found[tuple(term for term in design.terms if term in terms)] = prior
    return found, rest


def parameters_of(design: Design, key: str) -> list[str]:
    return [key] if key in design.names else design.terms.get(key, [key])


def given_priors[P](design: Design, names: list[str], priors: Mapping[str, P]) -> dict[str, P]:
    """The user's priors by parameter. One for a coefficient overrides one for its term."""
    keyed = keyed_priors(design, names, priors)
    return {name: prior for key, prior in keyed.items() for name in parameters_of(design, key)}


def aimed(design: Design, priors: Any, exposure: str, asked: Mapping[str, Any]) -> Any:
    """Point beliefs about the exposure at the contrast and the margin `asked` for.

    A belief that names its own keeps it.
    """
    if not isinstance(priors, Mapping):
        return priors
    terms = design.terms_of(exposure)
    own = {_spelling(name) for term in terms for name in (term, *design.terms[term])}
    own.add(_spelling(exposure))
    contrast = {name: asked.get(name) for name in ("values", "shift")}

    def pointed(key: Any, prior: Any) -> Any:
        if risk := as_risk(design, key, prior):
            return replace(risk, exposure=risk.exposure or exposure)
        if not (isinstance(prior, Statement) and _spelling(str(key)) in own):
            return prior
        prior = prior.with_margin(asked.get("margin"))
        return prior if isinstance(prior, _Aimed) else prior.about(**contrast)

    return {key: pointed(key, prior) for key, prior in priors.items()}


def checked(design: Design, name: str, prior: object) -> Prior:
    if isinstance(prior, Statement):
        raise BayesbinError(
            f"A prior stated on an effect is not accepted here. Give '{name}' a bb.Normal."
        )
    if isinstance(prior, HierarchicalPrior):
        raise BayesbinError(f"{prior} is not accepted here. Give '{name}' a bb.Normal.")
    if not isinstance(prior, Prior):
        raise BayesbinError(
            f"The prior for '{name}' must be one of bayesbin's, such as bb.Normal(0, 0.5), not "
            f"{prior!r}."
        )
    parts = [part for _, part in parts_of(prior)]
    if any(isinstance(part, Beta) for part in parts):
        raise BayesbinError(
            f"A Beta is for a risk, and '{name}' is not one. Give it as {{'risk0': prior}} or "
            "{'risk1': prior}, and mix it only with other Betas."
        )
    if name in design.names and any(isinstance(p, Exponential | HalfNormal) for p in parts):
        raise BayesbinError(f"{prior} is for a standard deviation, and '{name}' can be negative.")
    if name not in design.names and not prior.proper:
        raise BayesbinError(f"'{name}' needs a proper prior, such as bb.Exponential(1).")
    return prior


def _spelling(name: str) -> frozenset[str]:
    """The same for `a:I(x^2)` and `I(x ** 2):a`."""
    plain = re.sub(r"[\s`]", "", name).replace("**", "^").replace("'", '"')
    return frozenset(plain.replace("(Intercept)", INTERCEPT).split(":"))
