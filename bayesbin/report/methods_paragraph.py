"""A paper's Methods paragraph: what was done, with no formula and no advice."""

from bayesbin import __version__
from bayesbin.checks.result import ALARM
from bayesbin.effects.measures import outcome_noun
from bayesbin.errors import plural
from bayesbin.model import MaximumLikelihood, ModelSpec, Posterior
from bayesbin.priors.joint import SCALE_PRIOR
from bayesbin.report.findings import Absent, Findings
from bayesbin.report.prior_words import distribution_in_words, own_priors_in_words, priors_in_words
from bayesbin.report.terms import formula_in_words, model_name
from bayesbin.results.display import printed
from bayesbin.results.effects import Effects
from bayesbin.results.labels import Labels, in_words
from bayesbin.sensitivity.comparison import PriorComparison


def methods_paragraph(found: Findings) -> str:
    fit, effects, labels = found.fit, found.effects, found.labels
    clause, *terms = formula_in_words(fit.spec, getattr(effects, "exposure", None), labels)
    sentences = [_model(found, clause), *terms, *_design(fit.spec, labels)]
    sentences += _missing_values(found)
    if isinstance(fit, Posterior) and fit.sampler != "supplied":
        sentences += priors_in_words(getattr(effects, "fit", fit).spec, labels)
    if isinstance(effects, Effects):
        sentences += _estimand(effects, labels)
    sentences += [_intervals(found), *_sampling(found)]
    if not isinstance(found.review, Absent) and fit.spec.sampling.are_independent_people:
        sentences.append(
            f"A check of the model's fit counted as failed at p < {ALARM:g}, allowing for the "
            "number of tests within it."
        )
    if not isinstance(found.comparison, Absent):
        sentences += _other_priors(found.comparison, fit.spec, labels)
    if not isinstance(found.sensitivity, Absent):
        sentences.append(
            "We assessed the influence of the priors by changing their weight, and by comparing "
            "them with wider ones."
        )
    return " ".join([*sentences, f"Analyses used bayesbin {__version__}."])


def _model(found: Findings, clause: str) -> str:
    fit, name = found.fit, model_name(found.fit.spec)
    name = f"multilevel {name}" if fit.spec.design.groups else name
    if not isinstance(fit, MaximumLikelihood):
        return f"We fitted a Bayesian {name}{clause}."
    method = "Firth's penalised likelihood" if fit.solution.options.firth else "maximum likelihood"
    return f"We used {method} to fit a {name}{clause}."


def _design(spec: ModelSpec, labels: Labels) -> list[str]:
    sampling = spec.sampling
    if (survey := sampling.survey) is not None:
        parts = ["weights" if survey.has_only_weights else "sampling weights"]
        parts += [f"{len(survey.units):,} strata"] * (len(survey.units) > 1)
        parts += [f"{survey.units.sum():,.0f} primary sampling units"] * (survey.psu is not None)
        domain = survey.survey.domain
        return [
            f"The analysis allowed for the {in_words(parts)}, by Taylor linearisation with "
            f"{plural(survey.df, 'degree')} of freedom.",
            *(
                [f"It was of the subpopulation defined by {labels.variable(domain)}."]
                if domain
                else []
            ),
        ]
    if sampling.sets is not None:
        return [
            f"Cases were compared with controls within {sampling.sets.max() + 1:,} matched sets."
        ]
    if sampling.prevalence is not None:
        return [
            "Cases and controls were weighted to a prevalence of "
            f"{100 * sampling.prevalence:g}% in the population."
        ]
    return ["The design was case-control."] * sampling.by_outcome


def _missing_values(found: Findings) -> list[str]:
    spec, labels = found.fit.spec, found.labels
    if (imputations := spec.imputations) is None:
        return ["We excluded anyone who lacked one of these variables."] * bool(
            spec.frame.incomplete
        )
    if not imputations.counts(spec.frame):
        return []
    how = f"Missing values had been imputed {imputations.count:,} times beforehand."
    if not imputations.is_supplied:
        auxiliary = in_words([*map(labels.variable, imputations.auxiliary)])
        how = (
            f"Assuming that values were missing at random, we imputed them {imputations.count:,} "
            "times, by chained equations that were compatible with the outcome model"
            f"{f' and also drew on {auxiliary}' * bool(auxiliary)}."
        )
    pooled = "Posterior draws were pooled" if isinstance(found.fit, Posterior) else None
    return [how, f"{pooled or "Estimates were pooled by Rubin's rules"} across the imputations."]


def _estimand(effects: Effects, labels: Labels) -> list[str]:
    spec, sentences = effects.fit.spec, []
    if not spec.sampling.has_risks:
        sentences.append("Since the design gives no risks, effects are conditional odds ratios.")
    else:
        noun, whom = outcome_noun(effects.measures), effects.facts["Averaged over"]
        whom = _whom(whom.rpartition("; ")[0], effects, labels)
        sentences.append(
            f"We obtained marginal effects by standardisation (g-computation): we predicted the "
            f"{noun} at each value of {labels.variable(effects.exposure)}, averaged it over "
            f"{whom}, and compared the averages."
        )
        if effects.estimand.groups is not None:
            sentences.append(f"The {noun}s were integrated over the random effects.")
        elif effects.estimand.origin is None and len(spec.design.formula.predictors) > 1:
            sentences.append("The covariates were treated as fixed.")
    if isinstance(effects.fit, Posterior) and spec.priors.learnt_for is not None:
        sentences.append(
            "For these effects, the other coefficients were shrunk by a normal prior whose SD had "
            f"{distribution_in_words(SCALE_PRIOR)}."
        )
    if (margin := effects.margin) is not None:
        value = (
            f"{100 * margin.value:g} percentage points"
            if margin.measure == "RD"
            else f"{margin.value:g}"
        )
        sentences.append(
            f"The margin was a {effects.measures[margin.measure].title.lower()} of {value}."
        )
    return sentences


def _whom(population: str, effects: Effects, labels: Labels) -> str:
    whom = population.partition(" (")[0].replace("everyone", "the people analysed")
    if held := [step.name for step in effects.estimand.strata[0].fixed if step.name]:
        values = [
            f"{labels.variable(step.name)} at {labels.level(step.name, step.value)}"
            for step in effects.estimand.strata[0].fixed
            if step.name and step.name not in effects.labels
        ]
        if (at := effects.facts.get("At", "")).startswith("the covariates'"):
            values = [f"the other variables at their {at.rpartition(' ')[2]}"]
        whom += f" while holding {in_words(values)}" * bool(values)
    if by := [labels.variable(name) for name in effects.labels if name not in ("contrast", *held)]:
        whom += f" within each level of {in_words(by)}"
    return whom + " as if they were in a new group" * effects.estimand.new_group


def _intervals(found: Findings) -> str:
    fit = found.fit
    if not isinstance(fit, MaximumLikelihood):
        sentence = "We report posterior medians with equal-tailed 95% credible intervals."
        if fit.spec.sampling.survey is not None:
            sentence += (
                " The posterior is an approximation, based on the weighted likelihood with its "
                "curvature matched to the design-based variance."
            )
        return sentence
    options = fit.solution.options
    how = "the profile likelihood" if fit.on_boundary else "Wald statistics"
    if options.cluster is not None:
        cluster = found.labels.variable(options.cluster)
        how += f" with standard errors robust to clustering by {cluster}"
    elif options.robust:
        how += f" with robust ({options.covariance}) standard errors"
    return f"We report estimates with 95% confidence intervals, based on {how}."


def _other_priors(comparison: PriorComparison, own: ModelSpec, labels: Labels) -> list[str]:
    main, sentences = own_priors_in_words(own, labels), []
    for name, effects in comparison.effects.items():
        if changed := [s for s in own_priors_in_words(effects.fit.spec, labels) if s not in main]:
            sentences.append(f"Under the \u201c{name}\u201d prior, {' '.join(changed)}")
    return ["We repeated the analysis under other priors.", *sentences] * bool(sentences)


def _sampling(found: Findings) -> list[str]:
    if not isinstance(fit := found.fit, Posterior):
        return []
    settings, sampler = fit.solution.run.settings, printed(fit).facts["Sampler"].partition(",")[0]
    if fit.sampler == "direct":
        return [f"We took {settings.total:,} independent draws."]
    how = "with other software" if fit.sampler == "supplied" else f"by {sampler}"
    return [
        f"We drew {plural(settings.chains, 'chain')} of {settings.draws:,} samples {how}, and "
        "judged convergence by R-hat and the effective sample size."
    ]
