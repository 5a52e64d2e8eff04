"""The report's sections, made of the results' own summaries and pictures."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

import pandas as pd

from bayesbin import __version__
from bayesbin.checks.people import unit
from bayesbin.effects.measures import with_roles
from bayesbin.io.rounding import number
from bayesbin.model import Posterior
from bayesbin.report import pictures
from bayesbin.report.findings import CHECK_NAMES, Absent, Findings
from bayesbin.report.pictures import Picture
from bayesbin.results.display import Summary, printed
from bayesbin.results.paper import PaperTable
from bayesbin.results.thresholds import by_threshold

_NO_TABLE = pd.DataFrame()
_ABOUT_DATA = ("Event", "Outcome", "Data", "Skipped", "Imputed", "Groups", "Design", "Matched on")
# Their tables list rows of the data, or one person's fitted risk as a threshold.
_ROW_LEVEL = ("influence", "roc")
_UNPICTURED = ("influence", "vif", "priors", "scores")
_LIBRARIES = ["numpy", "scipy", "pandas", "formulaic", "arviz-stats", "matplotlib"]


@dataclass(frozen=True, eq=False)
class Block:
    summary: Summary | None = None
    pictures: Sequence[Picture] = ()
    remark: str = ""
    is_folded: bool = False
    paper_table: PaperTable | None = None


def sections(found: Findings) -> dict[str, list[Block]]:
    return {
        "Effects": _effects(found),
        "Data": _data(found),
        "Model": _model(found),
        "Priors": _priors(found),
        "Diagnostics": _diagnostics(found),
        "Checks": _checks(found),
        "Prior sensitivity": _sensitivity(found),
        "Versions and seed": _versions(found),
    }


def _facts(title: str, facts: dict[str, str], notes: Sequence[str] = ()) -> Block:
    return Block(Summary(title, facts, _NO_TABLE, notes))


def _left_out(absent: Absent, what: str = "Left out") -> list[Block]:
    return [Block(remark=f"{what}. {absent.reason}")]


def _data(found: Findings) -> list[Block]:
    facts = found.fit.spec.facts
    tables = [one for one in (found.table_one, found.dropped) if isinstance(one, PaperTable)]
    about = _facts("", {name: facts[name] for name in _ABOUT_DATA if name in facts})
    return [about, *(Block(paper_table=table) for table in tables)]


def _effects(found: Findings) -> list[Block]:
    if isinstance(effects := found.effects, Absent):
        return _left_out(effects, "Marginal effects are left out")
    remark = (
        "The effects are causal only if the covariates remove all confounding, which no model can "
        "check."
    )
    if levels := list(with_roles(effects.measures, "reference", "comparison")):
        sides = f"{levels[0]} is the average under a and {levels[1]} under b"
        remark = f"In a contrast “b vs a”, {sides}. {remark}"
    parts = [Block(printed(effects), pictures.of_effects(effects), remark)]
    if isinstance(found.probabilities, pd.DataFrame):
        summary = by_threshold(found.probabilities)
        error = f"at most {number(found.probabilities.mcse.max(), 1)}"
        parts.append(Block(replace(summary, facts={"Monte Carlo error": error})))
    return parts


def _model(found: Findings) -> list[Block]:
    fit, summary = found.fit, printed(found.fit)
    facts = {
        name: summary.facts[name] for name in ("Formula", "Reference") if name in summary.facts
    }
    summary = replace(summary, facts=facts | {"Figures": fit.solution.figures})
    remark = "Single groups are not listed, since their names may identify people."
    parts = [Block(summary, pictures.of_coefficients(fit), remark * bool(fit.spec.design.groups))]
    if not isinstance(found.conditional, Absent) and len(found.conditional):
        remark = "These compare people who are alike in the other terms. They are not marginal."
        table = found.conditional.reset_index()
        parts.append(Block(Summary("Coefficients as ratios", {}, table), remark=remark))
    return parts


def _priors(found: Findings) -> list[Block]:
    fit, prior = found.fit, found.prior
    if isinstance(prior, Absent) and (not isinstance(fit, Posterior) or fit.sampler == "supplied"):
        return _left_out(prior)
    parts = [Block(replace(printed(fit.model), title="", facts={}))]
    if isinstance(prior, Absent):
        parts += _left_out(prior, "What the priors imply is left out")
    else:
        summary = printed(prior)
        facts = {"Figures": summary.facts["Figures"]}
        parts.append(Block(replace(summary, title="What the priors imply together", facts=facts)))
    if not isinstance(found.exposure_prior, Absent):
        table = found.exposure_prior.rename(columns={"people": unit(fit.spec)})
        summary = Summary("What the exposure's prior implies alone", {}, table)
        remark = (
            "Medians and 95% intervals, with the other coefficients held at the data's overall "
            "level. Above they vary too, often to risks near 0 or 1, where a ratio has less room. "
            f"The last column is how many {unit(fit.spec)} like these the prior is worth."
        )
        parts.append(Block(summary, remark=remark))
    return parts


def _diagnostics(found: Findings) -> list[Block]:
    if not found.posteriors:
        facts = {n: fact for n, fact in printed(found.fit).facts.items() if n in ("Fit", "Pooling")}
        for name, flag in {"On the boundary": "on_boundary", "Separation": "separated"}.items():
            facts[name] = "yes" if getattr(found.fit, flag) else "no"
        return [_facts("", facts, found.fit.notes)]
    titles = {"fit": "", "refit": "The refit behind the effects"}
    return [_sampling(titles[name], fit) for name, fit in found.posteriors.items()]


def _sampling(title: str, fit: Posterior) -> Block:
    judged, shown = fit.diagnostics, printed(fit).facts
    facts = {"Verdict": "passed" if fit.solution.run.passed else "FAILED"}
    facts |= {name: shown[name] for name in ("Sampler", "Why NUTS") if name in shown}
    facts["Largest R-hat"] = f"{judged.r_hat.max():.3f}"
    facts["Fewest effective draws"] = (
        f"{judged.ess.min():,.0f} in the bulk, {judged.ess_tail.min():,.0f} in the tails"
    )
    if judged.pareto_k is not None:
        facts["Pareto k of the weights"] = number(judged.pareto_k, 2)
    if fit.sampler in ("nuts", "supplied"):
        facts["Divergences"] = f"{judged.divergences:,}"
    return _facts(title, facts, fit.solution.cautions)


def _checks(found: Findings) -> list[Block]:
    if isinstance(review := found.review, Absent):
        return _left_out(review)
    verdicts = review.summary()
    own_words = {name: " ".join(some) for name, some in found.problems.items()}
    verdicts["detail"] = verdicts.check.map(own_words).fillna(verdicts.detail)
    verdicts["check"] = verdicts.check.replace(CHECK_NAMES)
    pictured = [check for name, check in review.checks.items() if name not in _UNPICTURED]
    drawn = [picture for check in pictured for picture in pictures.of_check(check)]
    parts = [
        Block(
            Summary("", {n: fact for n, fact in review.facts.items() if n != "Model"}, verdicts),
            drawn,
        )
    ]
    for name, check in review.checks.items():
        summary = replace(printed(check), notes=found.problems[name])
        if name in _ROW_LEVEL:
            summary = replace(summary, facts=check.facts, table=_NO_TABLE)
        parts.append(Block(summary, is_folded=True))
    return parts


def _sensitivity(found: Findings) -> list[Block]:
    if isinstance(found.sensitivity, Absent):
        return _left_out(found.sensitivity)
    summary = printed(found.sensitivity)
    facts = {"Verdict": found.sensitivity.verdict} | summary.facts
    parts = [Block(replace(summary, facts=facts, notes=()))]
    if not isinstance(found.comparison, Absent):
        parts.append(Block(printed(found.comparison), pictures.of_priors(found.comparison)))
    return parts


def _versions(found: Findings) -> list[Block]:
    fit, compiled = found.fit, any(one.sampler == "nuts" for one in found.posteriors.values())
    seed = str(fit.random_seed) if isinstance(fit, Posterior) else "none: the fit draws nothing"
    libraries = _LIBRARIES + ["pymc", "pytensor", "nutpie"] * compiled
    facts = {"Seed": seed, "bayesbin": __version__, "Python": platform.python_version()}
    facts["Libraries"] = ", ".join(f"{name} {version(name)}" for name in libraries)
    return [replace(_facts("", facts), remark="These are the versions that wrote this page.")]
