"""A paper's Results paragraph, with the figures that the tables show."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbin.checks.people import unit
from bayesbin.classical.participants import Participants
from bayesbin.design.columns import pick
from bayesbin.effects.measures import name_for_role, outcome_noun, with_roles
from bayesbin.io.rounding import IN_PERCENT, for_a_paper
from bayesbin.model import Posterior
from bayesbin.report.findings import CHECK_NAMES, Absent, Findings, has_own_priors
from bayesbin.report.prior_words import level_in_words
from bayesbin.report.study import Flow
from bayesbin.report.terms import coefficient_in_words, coefficient_kind, outcome_in_words
from bayesbin.results.effects import Effects
from bayesbin.results.labels import Labels, in_words

_MOST_CONTRASTS, _MOST_TERMS = 4, 8


def results_paragraph(found: Findings) -> str:
    sentences = [*_unreliable(found), *_people(found), *_events(found)]
    if isinstance(effects := found.effects, Effects):
        sentences += [*_effects(found, effects), *_subgroups(effects, found.labels)]
    else:
        sentences += _coefficients(found)
    sentences += [*_under_other_priors(found), *_convergence(found), *_checks(found)]
    return " ".join([*sentences, *_sensitivity(found)])


def headline(found: Findings) -> str:
    """The result in a sentence for each contrast, for the top of the page."""
    if not isinstance(effects := found.effects, Effects):
        return " ".join(_coefficients(found))
    if len(effects.labels) > _MOST_CONTRASTS:
        return ""
    wanted = [*with_roles(effects.measures, "ratio"), *with_roles(effects.measures, "difference")]
    if effects.margin is not None:
        wanted = list(dict.fromkeys([effects.margin.measure, *wanted]))
    cells = range(len(effects.labels))
    return " ".join(_contrast(found, effects, cell, wanted) for cell in cells)


def _unreliable(found: Findings) -> list[str]:
    """Said as facts, so that nobody copies the figures without them."""
    is_prior = isinstance(found.fit, Posterior) and found.fit.prior_only
    facts = {
        "The sampler did not converge, so the figures below are unreliable.": found.failed,
        "The figures below come from the priors alone, and not from the outcomes.": is_prior,
        "Because of separation or an empty cell, the data set no limit to some coefficients.": (
            found.fit.solution.undetermined_coefficients
        ),
        "The fit pressed on the limits of 0 and 1 for a risk, which can distort it.": (
            found.fit.solution.misfit
        ),
    }
    return [sentence for sentence, holds in facts.items() if holds]


def _people(found: Findings) -> list[str]:
    spec, labels = found.fit.spec, found.labels
    flow, noun = Flow.of(spec), unit(spec)
    lacking = [f"{labels.variable(name)} in {count:,.0f}" for name, count in flow.missing.items()]
    left_out = [f"{_were(flow.outside)} outside the population studied"] * bool(flow.outside)
    why = f"{_were(flow.incomplete)} excluded for missing values ({in_words(lacking)})"
    left_out += [why] * bool(flow.incomplete)
    sentences = [f"All {flow.everyone:,.0f} {noun} were analysed."]
    if left_out:
        sentences = [
            f"Of {flow.everyone:,.0f} {noun}, {' and '.join(left_out)}, which left "
            f"{flow.everyone - flow.outside - flow.incomplete:,.0f}."
        ]
    if imputed := [f"{labels.variable(name)} for {n:,}" for name, n in flow.imputed.items()]:
        sentences.append(f"We imputed {in_words(imputed)}.")
    if flow.without_outcome:
        sentences.append(
            f"The outcome was missing for {flow.without_outcome:,.0f}, who counted only towards "
            "the population that effects were averaged over."
        )
    if spec.sampling.sets is not None and (idle := spec.frame.people[spec.sampling.sets < 0].sum()):
        sentences.append(f"Sets without a case or without a control held {idle:,.0f} of them.")
    return sentences


def _were(count: float) -> str:
    return f"{count:,.0f} {'was' if count == 1 else 'were'}"


def _events(found: Findings) -> list[str]:
    spec, labels, effects = found.fit.spec, found.labels, found.effects
    frame, outcome = spec.frame, outcome_in_words(spec, labels)
    events, people = frame.events.sum(), frame.people.sum()
    if spec.data.gives_rates:
        return [f"The outcome, {outcome}, totalled {events:,.0f} events."]
    if not frame.is_binary:
        mean = np.divide(*(count.sum() for count in spec.sampling.weighted_counts))
        return [f"The mean of {outcome} was {mean:.4g}."]
    if spec.sampling.by_outcome:
        return [f"There were {events:,.0f} cases and {people - events:,.0f} controls."]
    share = np.divide(*(count.sum() for count in spec.sampling.weighted_counts))
    weighted = "weighted " * (spec.sampling.survey is not None)
    named = f", {outcome}," * (outcome.casefold() not in ("outcome", "event", "y"))
    sentence = f"The outcome{named} occurred in {events:,.0f} ({weighted}{share:.1%})"
    if isinstance(effects, Effects) and (known := Participants.fitted(effects)).has_levels:
        arms = []
        for place, step in enumerate(effects.contrasts.interventions[: _MOST_CONTRASTS + 2]):
            if (tally := known.tally({}, step.value)) is not None:
                name = level_in_words(effects.exposure, known.value_name(place), labels)
                counts = f"{tally.events:,.0f} of {tally.people:,.0f}"
                arms.append(f"{counts} ({tally.share:.1%}) with {name}")
        sentence += f": {in_words(arms)}" * (0 < len(arms) <= _MOST_CONTRASTS + 1)
    return [f"{sentence}."]


def _figure(found: Findings, row: Any, measure: str) -> str:
    """As "0.54 (95% credible interval 0.35 to 0.84)"."""
    estimate, _, limits = for_a_paper(row, measure).partition(" (")
    if " to " not in limits:
        return for_a_paper(row, measure)
    kind = "credible" if isinstance(found.fit, Posterior) else "confidence"
    if measure == "RD":
        estimate += " percentage points"
    elif measure in IN_PERCENT:
        estimate, limits = f"{estimate}%", limits.replace(" to ", "% to ").replace(")", "%)")
    return f"{estimate} (95% {kind} interval {limits}"


def _row(effects: Effects, cell: int, measure: str) -> Any:
    table = effects.summary()
    return table[table.measure == measure].iloc[cell]


def _sides(effects: Effects, cell: int, labels: Labels) -> tuple[str, str]:
    """The reference and the value compared with it, in words."""
    people, pairs = Participants.fitted(effects), effects.contrasts.pairs
    name = labels.variable(effects.exposure)
    if people.is_shift:
        step = effects.contrasts.interventions[1].plus
        return (
            f"{name} as observed",
            f"{name} {'raised' if step > 0 else 'lowered'} by {abs(step):g}",
        )
    first, second = (
        level_in_words(effects.exposure, people.value_name(place), labels)
        for place in pairs[cell % len(pairs)]
    )
    return first, second


def _contrast(found: Findings, effects: Effects, cell: int, measures: list[str]) -> str:
    labels = found.labels
    reference, compared = _sides(effects, cell, labels)
    subgroup = effects.labels.iloc[cell].drop("contrast", errors="ignore")
    among = in_words([level_in_words(str(name), v, labels) for name, v in subgroup.items()])
    opening = f"comparing {compared} with {reference}"
    if (step := effects.contrasts.interventions[1]).value is None:
        change = "increase" if step.plus > 0 else "decrease"
        opening = f"for each {change} of {abs(step.plus):g} in {labels.variable(effects.exposure)}"
    opening = f"For {among}, {opening}" if among else opening[0].upper() + opening[1:]
    figures = []
    for name in measures:
        # A ratio of means that can be negative says nothing in a sentence.
        if (measure := effects.measures[name]).null == 0 or measure.log_scale:
            figure = _figure(found, _row(effects, cell, name), name)
            figures.append(f"the {measure.title.lower()} was {figure}")
    return f"{opening}, {in_words(figures)}."


def _subgroups(effects: Effects, labels: Labels) -> list[str]:
    """Who belongs to none of them, and whether the model lets them differ."""
    spec, strata = effects.fit.spec, effects.estimand.strata
    held = {step.name for step in strata[0].fixed}
    sentences = []
    for name in (str(name) for name in strata[0].labels):
        is_lacking = pick(spec.frame.table, name).iloc[spec.frame.used].isna().to_numpy()
        if name not in held and (lacking := spec.frame.people @ is_lacking):
            sentences.append(
                f"The subgroups leave out {lacking:,.0f} who lacked {labels.variable(name)}."
            )
        if len(strata) > 1 and not spec.design.formula.crosses(effects.exposure, name):
            sentences.append(
                f"The model took the {coefficient_kind(spec)} to be the same at every value of "
                f"{labels.variable(name)}, so these figures cannot show whether it differed."
            )
    return sentences


def _effects(found: Findings, effects: Effects) -> list[str]:
    if (count := len(effects.labels)) > _MOST_CONTRASTS:
        return [f"The table gives the {count:,} comparisons."]
    measures, sentences = effects.measures, []
    ratio = name_for_role(measures, "ratio")
    contrasts = sorted(
        (n for n in measures if measures[n].null is not None), key=lambda n: n != ratio
    )
    for cell in range(count):
        sentences.append(_contrast(found, effects, cell, contrasts))
        reference, compared = _sides(effects, cell, found.labels)
        if levels := list(with_roles(measures, "reference", "comparison")):
            first, second = (_figure(found, _row(effects, cell, name), name) for name in levels)
            per = " for each unit of person-time" * effects.fit.spec.data.gives_rates
            sentences.append(
                f"The standardised {outcome_noun(measures)}{per} was {second} with {compared}, and "
                f"{first} with {reference}."
            )
        if isinstance(found.crude, Effects) and measures[ratio].log_scale:
            crude = _figure(found, _row(found.crude, cell, ratio), ratio)
            title = measures[ratio].title.lower().removeprefix("conditional ")
            priors = " and under the default priors" * has_own_priors(found.fit)
            sentences.append(f"Without adjustment{priors}, the {title} was {crude}.")
        if isinstance(effects.fit, Posterior):
            sentences += _probability(effects, cell, compared)
    return sentences


def _probability(effects: Effects, cell: int, compared: str) -> list[str]:
    event = effects.headline
    chance = effects.shares_within(event.measure, event.below)[0][cell]
    if np.isnan(chance):
        return []
    if effects.margin is not None:
        # Non-inferiority is the side of the margin on which no effect lies.
        is_below = effects.margin.value >= (effects.measures[event.measure].null or 0)
        side, chance = ("below", chance) if is_below else ("above", 1 - chance)
        claim = f"the {effects.measures[event.measure].title.lower()} was {side} the margin"
    else:
        side, chance = ("lower", chance) if chance >= 0.5 else ("higher", 1 - chance)
        has_risks = effects.fit.spec.sampling.has_risks
        subject = f"{outcome_noun(effects.measures)} was" if has_risks else "odds were"
        claim = f"the {subject} {side} with {compared}"
    # Draws cannot show that anything is certain.
    shown = "over 99.9%" if chance > 0.999 else "under 0.1%" if chance < 0.001 else f"{chance:.1%}"
    kind = "prior" if effects.fit.prior_only else "posterior"
    return [f"The {kind} probability that {claim} was {shown}."]


def _coefficients(found: Findings) -> list[str]:
    fit, table = found.fit, found.conditional
    if not isinstance(table, pd.DataFrame) or table.empty:
        slopes = [name for name in fit.spec.design.names if name != "Intercept"]
        table = fit.summary().loc[slopes].assign(measure="coefficient")
    if not fit.spec.design.formula.predictors and fit.spec.frame.is_binary:
        risk = fit.predict().dropna(subset="estimate")
        return [f"The risk was {_figure(found, row, 'risk0')}." for _, row in risk[:1].iterrows()]
    if not 0 < len(table) <= _MOST_TERMS:
        return ["The table of the model gives its coefficients."]
    figures = []
    for term, row in table.iterrows():
        name = row.measure.replace("OR", "odds ratio").replace("RR", "risk ratio")
        figure = _figure(found, row, "ratio" if "ratio" in name else name)
        figures.append(
            f"the {name} for {coefficient_in_words(fit.spec, str(term), found.labels)} was {figure}"
        )
    return [f"In the model, {in_words(figures)}."]


def _under_other_priors(found: Findings) -> list[str]:
    if isinstance(found.comparison, Absent):
        return []
    named = found.comparison.effects
    first = next(iter(named.values()))
    if len(first.labels) > 1:
        return ["A further table gives the effects under each of the other priors."]
    name = first.margin.measure if first.margin else name_for_role(first.measures, "ratio")
    figures = [
        f"{_figure(found, _row(effects, 0, name), name)} under the \u201c{prior}\u201d prior"
        for prior, effects in named.items()
    ]
    return [f"The {first.measures[name].title.lower()} was {in_words(figures)}."]


def _convergence(found: Findings) -> list[str]:
    judged = [fit.diagnostics for fit in found.posteriors.values() if fit.sampler != "direct"]
    if not judged:
        return []
    return [
        f"The largest R-hat was {max(one.r_hat.max() for one in judged):.3f}, and the smallest "
        f"effective sample size {min(one.ess.min() for one in judged):,.0f}."
    ]


def _checks(found: Findings) -> list[str]:
    if isinstance(found.review, Absent):
        return []
    table, sentences = found.review.summary().query("check != 'estimation'"), []
    for result, finding in {"fine": "no problem", "problem": "a problem"}.items():
        if names := [CHECK_NAMES.get(name, name) for name in table.check[table.result == result]]:
            sentences.append(
                f"{'Checks' if names[1:] else 'A check'} of {in_words(names)} found {finding}."
            )
    on_one = "The checks were made on the first imputed data set."
    return sentences + [on_one] * ("Checked on" in found.review.facts)


def _sensitivity(found: Findings) -> list[str]:
    if isinstance(scaled := found.sensitivity, Absent):
        return []
    if scaled.passed and found.problems.get("priors"):
        return []  # which that check has already gainsaid
    if scaled.passed:
        return ["The priors of the main analysis had little influence on its results."]
    table = scaled.summary()
    share = table.prior_share[table.kind == ("parameter" if scaled.effects is None else "effect")]
    conflict = ", and a prior conflicted with the data" * ("conflicts with" in scaled.verdict)
    part = f"about {np.clip(share.max(), 0, 0.99):.0%} of the precision of its result"
    return [f"The priors of the main analysis supplied {part}{conflict}."]
