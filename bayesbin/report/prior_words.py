"""A model's priors in words."""

import re

from bayesbin.design.matrix import INTERCEPT
from bayesbin.model import ModelSpec
from bayesbin.model.priors.arm_risk import RISKS, ArmRisk
from bayesbin.model.priors.default import WIDE
from bayesbin.priors.distributions import Flat, Mixture, Normal, Prior
from bayesbin.priors.hierarchical import Horseshoe
from bayesbin.report.terms import coefficient_in_words, coefficient_kind, term_in_words
from bayesbin.results.labels import Labels, in_words

_SHAPES = {
    "Normal": ("normal", "mean {mu} and SD {sigma}"),
    "StudentT": ("Student t", "{nu} degrees of freedom, centre {mu} and scale {sigma}"),
    "Cauchy": ("Cauchy", "centre {alpha} and scale {beta}"),
    "Laplace": ("Laplace", "centre {mu} and scale {b}"),
    "HalfNormal": ("half-normal", "scale {sigma}"),
    "Exponential": ("exponential", "rate {lam}"),
    "Beta": ("beta", "parameters {alpha} and {beta}"),
}
_AUXILIARY = {"sigma": "the residual SD", "1/sqrt(dispersion)": "the root of the overdispersion"}


def distribution_in_words(prior: Prior, noun: str = "prior") -> str:
    """As "a normal prior with mean 0 and SD 1"."""
    if isinstance(prior, Flat):
        return f"a flat {noun}"
    if isinstance(prior, Mixture):
        parts = [
            f"{100 * weight / sum(prior.weights):.3g}% on {distribution_in_words(one, 'component')}"
            for weight, one in zip(prior.weights, prior.components, strict=True)
        ]
        return f"a mixture {noun} ({'; '.join(parts)})"
    name, form = _SHAPES[type(prior).__name__]
    values = {
        key: f"{float(f'{getattr(prior, key):.3g}'):g}" for key in re.findall(r"{(\w+)}", form)
    }
    return f"{'an' if name[0] == 'e' else 'a'} {name} {noun} with {form.format(**values)}"


def own_priors_in_words(spec: ModelSpec, labels: Labels) -> list[str]:
    """Sentences without their first capital, on the priors that are not defaults."""
    return [*_on_risks(spec, labels), *_on_coefficients(spec, labels), *_shrunken(spec, labels)]


def priors_in_words(spec: ModelSpec, labels: Labels) -> list[str]:
    own = own_priors_in_words(spec, labels)
    sentences = [sentence[0].upper() + sentence[1:] for sentence in own]
    if defaults := _defaults(spec, labels):
        others = "The other priors" if own else "The priors"
        sentences.append(f"{others} were weakly informative: {'; '.join(defaults)}.")
    if spec.family.link.bounded:
        sentences.append("The priors were truncated so that every risk lay between 0 and 1.")
    return sentences


def _belief(stated: str | None) -> str:
    """From the sentence that a stated prior prints: what was said, and what it is worth."""
    said = [] if not stated or stated.startswith("The prior on") else [stated.partition(". ")[0]]
    said += re.findall(r"worth about [\d.,e+]+ \w+", stated or "")
    words = "; ".join(said)
    return f" ({words[0].lower()}{words[1:]})" if words else ""


def _on_risks(spec: ModelSpec, labels: Labels) -> list[str]:
    sentences = []
    for name, arm in spec.priors.arms.items():
        subject = "the risk"
        if arm.exposure is not None:
            level = spec.design.level_names(arm.exposure)[RISKS.index(name)]
            subject += f" for {level_in_words(arm.exposure, level, labels)}"
        subject += " at average values of the other terms" * (not arm.is_marginal)
        stated = spec.priors.stated.get(name) or spec.priors.stated.get(arm.coefficient)
        sentences.append(
            f"{subject} had {distribution_in_words(spec.priors.risks[name])}{_belief(stated)}."
        )
    return sentences


def level_in_words(name: str, level: object, labels: Labels) -> str:
    """Its own name if that says something, and otherwise with its variable's."""
    words = labels.level(name, level)
    is_bare = re.fullmatch(r"[-+<>=\d.,e() \[\]]+|true|false|yes|no|y|n|high|low", words.casefold())
    return f"{labels.variable(name)} = {words}" if is_bare else words


def _subject(spec: ModelSpec, name: str, labels: Labels) -> str:
    if name == INTERCEPT:
        return "the intercept at the covariates' means"
    if name in spec.design.names:
        return f"the {coefficient_kind(spec)} for {coefficient_in_words(spec, name, labels)}"
    for group in spec.design.groups:
        if name in group.sd_names:
            kind = (
                "intercepts" if group.columns[group.sd_names.index(name)] == INTERCEPT else "slopes"
            )
            return f"the SD of the {kind} for {in_words([*map(labels.variable, group.variables)])}"
    return _AUXILIARY[name]


def _on_coefficients(spec: ModelSpec, labels: Labels) -> list[str]:
    sharing: dict[str, list[str]] = {}
    for name, prior in spec.priors.given.items():
        if isinstance(effect := spec.priors.averaged.get(name), ArmRisk):
            continue
        subject = _subject(spec, name, labels)
        if effect is not None and not effect.is_coefficient:
            column = spec.design.factors_of_columns[spec.design.names.index(name)]
            variable = labels.variable(spec.design.formula.factors[min(column)].variables[0])
            subject = f"the average {coefficient_kind(spec)} for {variable}"
            prior = prior.affine(effect.step)
        words = distribution_in_words(prior) + _belief(spec.priors.stated.get(name))
        sharing.setdefault(words, []).append(subject)
    return [
        f"{in_words(subjects)}{' each' * (len(subjects) > 1)} had {words}."
        for words, subjects in sharing.items()
    ]


def _shrunken(spec: ModelSpec, labels: Labels) -> list[str]:
    shrunken, sentences = spec.combinations.shrunken, []
    for key, one in {one.shared_by: one for one in shrunken}.items():
        terms = [
            term_in_words(spec, other.term, labels) for other in shrunken if other.shared_by == key
        ]
        words = f"a normal prior with a common SD, itself half-normal with scale {one.width:.3g}"
        if isinstance(one.prior, Horseshoe):
            words = (
                f"a regularised horseshoe prior with global scale {one.width:.3g} and slab SD "
                f"{one.prior.slab:g}"
            )
        sentences.append(
            f"the standardised coefficients of {in_words(list(dict.fromkeys(terms)))} had {words}."
        )
    return sentences


def _defaults(spec: ModelSpec, labels: Labels) -> list[str]:
    combinations, names, parts = spec.combinations, spec.design.names, []
    taken = {*combinations.given, *spec.priors.averaged}
    on_log_odds = {effect.coefficient for effect in combinations.on_log_odds}
    wide = distribution_in_words(Normal(0, WIDE))
    if on_log_odds:
        parts.append(f"{wide} for the log odds ratio between the groups compared")
    if set(names) - taken - on_log_odds - {INTERCEPT}:
        times = ", in units of the outcome's SD," * (spec.family.outcome == "continuous")
        are_levels, kinds = spec.data.indicators.is_indicator, []
        kinds += ["each binary variable's step and each category's level"] * bool(are_levels.any())
        scaled = "each continuous term, made orthogonal to the others and scaled to an SD of 1"
        parts.append(
            f"{wide}{times} for {', and for '.join(kinds + [scaled] * (not are_levels.all()))}"
        )
    scalars = {INTERCEPT: combinations.priors[0]} if INTERCEPT in names else {}
    for name, prior in (scalars | combinations.scales).items():
        if name not in taken:
            parts.append(f"{distribution_in_words(prior)} for {_subject(spec, name, labels)}")
    is_correlated = any(group.correlation_names for group in spec.design.groups)
    return parts + ["an LKJ prior with shape 2 for the correlations"] * is_correlated
