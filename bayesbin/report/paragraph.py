"""The methods and the results in sentences, with the figures that the tables show."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesbin import __version__
from bayesbin.design.matrix import INTERCEPT
from bayesbin.effects.measures import name_for_role, outcome_noun, with_roles
from bayesbin.errors import plural
from bayesbin.io.rounding import formatted, number
from bayesbin.model import MaximumLikelihood, ModelSpec, Posterior
from bayesbin.model.priors.default import WIDE
from bayesbin.model.priors.shrunken_terms import ShrunkenTerm
from bayesbin.model.priors.table import JOINT, LOG_ODDS_RATIO, SHRUNKEN, Entry
from bayesbin.priors.distributions import HalfNormal, Normal
from bayesbin.priors.hierarchical import Horseshoe
from bayesbin.priors.joint import SCALE_PRIOR
from bayesbin.report.findings import Absent, Findings
from bayesbin.results.display import printed
from bayesbin.results.effects import Effects

_MOST_CONTRASTS, _MOST_TERMS = 4, 8
CHECK_NAMES = {
    "predictive": "predictive simulation",
    "binned_residuals": "binned residuals",
    "priors": "the default priors' weight",
    "vif": "variance inflation",
    "roc": "ROC curve",
    "scores": "fit scores",
}


def paragraph(found: Findings) -> str:
    """Cautions come first, so that nobody copies the figures without them."""
    fit, effects = found.fit, found.effects
    sentences = [f"Caution: {caution}" for caution in found.cautions]
    sentences += _data_and_model(found)
    if isinstance(fit, Posterior):
        sentences += [] if fit.sampler == "supplied" else _priors(fit.spec)
        if isinstance(effects, Effects) and effects.fit.spec.priors.learnt_for is not None:
            sentences.append(
                "For the effects the model was refitted with a shrinkage prior on the other "
                f"slopes: normal with a common SD, whose prior was {SCALE_PRIOR}."
            )
        sentences += [_sampling(name, one) for name, one in found.posteriors.items()]
    if isinstance(effects, Effects):
        sentences += [_standardisation(effects), *_effects(effects)]
    else:
        sentences += _coefficients(found)
    sentences += _checks(found)
    if not isinstance(found.sensitivity, Absent):
        sentences += ["The influence of the priors was assessed.", found.sensitivity.verdict]
    return " ".join([*sentences, f"The software was bayesbin {__version__}."])


def _joined(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last


def _data_and_model(found: Findings) -> list[str]:
    fit, spec = found.fit, found.fit.spec
    facts, frame = spec.facts, spec.frame
    if frame.is_binary:
        people, events = frame.people.sum(), frame.events.sum()
        outcome = f"Of {people:,.0f} people, {events:,.0f} had the event ({frame.event})."
    else:
        outcome = f"The outcome was {facts['Outcome']}."
    if isinstance(fit, MaximumLikelihood):
        method = (
            "Firth's penalised likelihood" if fit.solution.options.firth else "maximum likelihood"
        )
        how = f"a {spec.family.title} regression by {method}"
    else:
        how = f"a Bayesian {spec.family.title} regression"
    groups = f" and varying terms (groups of {facts['Groups']})" if "Groups" in facts else ""
    return [
        outcome,
        f"There were {facts['Data']}.",
        *([f"The design was {facts['Design']}."] if "Design" in facts else []),
        f"We fitted {how}, {spec.formula}, with the {spec.link} link{groups}.",
    ]


def _priors(spec: ModelSpec) -> list[str]:
    entries = spec.prior_entries
    is_short = len(entries) <= _MOST_TERMS
    listed = {
        name: entry
        for name, entry in entries.items()
        if not entry.on.startswith((JOINT, SHRUNKEN))
        and (is_short or entry.source == "given" or name == INTERCEPT or entry.on == LOG_ODDS_RATIO)
    }
    parts = [f"{entry.prior} on {_subject(name, entry)}" for name, entry in listed.items()]
    shrunken = spec.combinations.shrunken
    for key, one in {one.shared_by: one for one in shrunken}.items():
        terms = _joined([other.term for other in shrunken if other.shared_by == key])
        parts.append(f"{_hierarchy(one)} on the standardised contrasts of {terms}")
    if len(listed) + sum(len(one.rows) for one in shrunken) < len(entries):
        parts.append("bayesbin's weakly informative defaults on the other parameters")
        if spec.default_prior.follows_estimand and spec.family.outcome != "continuous":
            parts[-1] += f" ({Normal(0, WIDE)} on the standardised design)"
    if any(group.correlation_names for group in spec.design.groups):
        parts.append("LKJ(2) on the correlations")
    cut = ", cut off jointly so that every risk lay between 0 and 1" * spec.family.link.bounded
    return [f"The priors were {_joined(parts)}{cut}.", *spec.priors.stated.values()]


def _hierarchy(one: ShrunkenTerm) -> str:
    if isinstance(one.prior, Horseshoe):
        return (
            f"a regularised horseshoe (global scale HalfCauchy({one.width:.3g}), a local scale for "
            f"each term, slab SD {one.prior.slab:g})"
        )
    return f"a normal distribution with a common SD, itself {HalfNormal(one.width)},"


def _subject(name: str, entry: Entry) -> str:
    if name == INTERCEPT:
        return "the linear predictor at the covariates' means"
    return f"the log odds ratio for {name}" if entry.on == LOG_ODDS_RATIO else name


def _sampling(name: str, fit: Posterior) -> str:
    run, judged = fit.solution.run.settings, fit.diagnostics
    size = f"{plural(run.chains, 'chain')} of {run.draws:,} draws"
    source = (
        f"supplied draws, {size}" if fit.sampler == "supplied" else printed(fit).facts["Sampler"]
    )
    verdict = "passed" if fit.solution.run.passed else "FAILED"
    diverged = f", {plural(judged.divergences, 'divergence')}" * (fit.sampler == "nuts")
    return (
        f"The {name} ({source}) {verdict} its diagnostics: largest R-hat {judged.r_hat.max():.3f}, "
        f"smallest bulk effective sample size {judged.ess.min():,.0f}{diverged}."
    )


def _standardisation(effects: Effects) -> str:
    facts, level = effects.facts, outcome_noun(effects.measures)
    held = f", holding {facts['At']}" if "At" in facts else ""
    held += ", in a new group that the model has not seen" * effects.estimand.new_group
    whom, _, treatment = facts["Averaged over"].rpartition("; ")
    return (
        f"Marginal effects of {effects.exposure} came from averaging the predicted {level}s under "
        f"each exposure over {whom}{held} ({treatment}); the tables give the {facts['Figures']}."
    )


def _intervals(rows: pd.DataFrame) -> list[str]:
    """Estimates that are read together, with their intervals, all to the same decimals."""
    columns = ["estimate", "ci_lower", "ci_upper"]
    values, shown = rows[columns].to_numpy(float), formatted(rows)[columns].to_numpy(str)
    places = np.sort([len(figure.partition(".")[2]) for figure in shown.ravel()])
    # Extreme figures, and ratios that differ by orders of magnitude, keep the digits of the table.
    is_plain = ((np.abs(values) > 1e-5) & (np.abs(values) < 1e7)).all()
    if is_plain and not 0 < values.min() < values.max() / 100:
        decimals = places[len(places) // 2]
        # A limit must not seem to touch a null that it stops short of.
        while decimals < places[-1] and np.isin(values[:, 1:].round(decimals), [0, 1]).any():
            decimals += 1
        shown = np.strings.mod(f"%.{decimals}f", values.round(decimals) + 0.0)
    return [_interval(*figures) for figures in shown]


def _interval(estimate: str, lower: str, upper: str) -> str:
    if estimate == "-":
        return "not estimable"
    if "-" in (lower, upper):
        return f"{estimate} (no interval)"
    return f"{estimate} (95% interval {lower} to {upper})"


def _effects(effects: Effects) -> list[str]:
    if (count := len(effects.labels)) > _MOST_CONTRASTS:
        return [f"The {count:,} contrasts are in the table of effects."]
    names, level = effects.measures, outcome_noun(effects.measures)
    table, chances = effects.summary(), np.full((2, count), np.nan)
    if isinstance(effects.fit, Posterior):
        chances = np.array(effects.shares_within(name_for_role(names, "difference"), below=0))
    sentences, levels = [], list(with_roles(names, "reference", "comparison"))
    unit = " for each unit of person-time" * effects.fit.spec.data.gives_rates
    for cell, (label, chance, error) in enumerate(zip(effects.cell_names, *chances, strict=True)):
        rows = table[cell * len(names) :][: len(names)]
        risks = rows[rows.measure.isin(levels)]
        reference, compared = _intervals(risks)
        contrasts = [
            f"the {measure.title.lower()} was {_intervals(rows[rows.measure == name])[0]}"
            for name, measure in effects.measures.items()
            # A ratio of means that can be negative says nothing in a sentence.
            if measure.null == 0 or measure.log_scale
        ]
        if risks.estimate.isna().all():
            sentences.append(f"For {effects.exposure} ({label}), no estimate exists.")
            continue
        sentences.append(
            f"For {effects.exposure} ({label}), the standardised {level}{unit} was "
            f"{compared} against {reference}; {_joined(contrasts)}."
        )
        if not np.isnan(chance):
            sign, chance = ("negative", chance) if chance >= 0.5 else ("positive", 1 - chance)
            sentences.append(
                f"The probability of a {sign} difference was {_chance(chance, error)}."
            )
    return sentences


def _chance(chance: float, error: float) -> str:
    """Draws cannot show that anything is certain."""
    if chance > 0.999:
        return "over 0.999"
    return f"{chance:.3f} (Monte Carlo error {number(error, 1)})"


def _coefficients(found: Findings) -> list[str]:
    fit, table = found.fit, found.conditional
    opening = f"No marginal effect is reported; the tables give the {fit.solution.figures}."
    if not isinstance(table, pd.DataFrame) or table.empty:
        table = fit.summary().loc[fit.spec.design.names].assign(measure="coefficient")
    if len(table) > _MOST_TERMS:
        return [opening]
    figures = _joined(
        f"the {measure} for {term} was {_intervals(table.loc[[term]])[0]}"
        for term, measure in table.measure.items()
    )
    return [opening, f"In the model, {figures}."]


def _checks(found: Findings) -> list[str]:
    if isinstance(found.review, Absent):
        return []
    table = found.review.summary().query("check != 'estimation'")
    sentences = []
    for result, opening in {"fine": "no problem", "problem": "a problem"}.items():
        if names := [CHECK_NAMES.get(name, name) for name in table.check[table.result == result]]:
            sentences.append(f"Checks of {_joined(names)} found {opening}.")
    sentences += [text for some in found.problems.values() for text in some]
    if "roc" in found.review.checks:
        sentences.append(f"The AUC on the fitted data was {number(found.review['roc'].auc)}.")
    return sentences
