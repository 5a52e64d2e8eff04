"""The results that a report shows, each from the call that a user would make."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesbin.checks.people import unit
from bayesbin.checks.predictive import Predictive, prior_predictive
from bayesbin.checks.review import Review, review
from bayesbin.classical.description import TableOne
from bayesbin.classical.effects_table import EffectsTable, table
from bayesbin.effects.measures import name_for_role
from bayesbin.errors import BayesbinError, BayesbinWarning, LinkError
from bayesbin.model import Fit, Posterior
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.model.estimation.refitting import LEARNT
from bayesbin.report.study import crude_effects, dropped_table, first_table
from bayesbin.results.effects import Effects
from bayesbin.results.labels import GivenLabels, Labels
from bayesbin.sensitivity.comparison import PriorComparison, compare_priors
from bayesbin.sensitivity.implied import implied_prior
from bayesbin.sensitivity.power import PowerScaling, power_scale_of

# The check's own message names rows by the table's index, which may identify people.
_INFLUENCE = (
    "The estimates lean heavily on a few {}, by Cook's distance or Pareto k. See which with "
    "bb.checks.influence(fit), and check those rows for errors."
)
_PRIOR_ONLY = "This fit saw no outcome: its figures come from the priors alone, not from the data."
_SUPPLIED = (
    "The draws were made outside bayesbin, perhaps under other priors or another likelihood. The "
    "checks assume this formula alone."
)
_RATIOS = [0.8, 0.9, 1, 1.1, 1.25]
_EQUIVALENT = 1.1
CHECK_NAMES = {
    "predictive": "predictive simulation",
    "binned_residuals": "binned residuals",
    "priors": "the default priors' weight",
    "vif": "variance inflation",
    "roc": "ROC curve",
    "scores": "fit scores",
}


@dataclass(frozen=True, eq=False)
class Request:
    """What the user asked of the report, beyond the options of its effects."""

    title: str | None = None
    labels: GivenLabels | None = None
    priors: Mapping[str, Any] | None = None
    thresholds: Mapping[str, Any] | None = None
    rope: tuple[str, float, float] | None = None


@dataclass(frozen=True)
class Absent:
    """Why a part does not apply."""

    reason: str


@dataclass(frozen=True, eq=False)
class Findings:
    fit: Fit
    labels: Labels
    effects: Effects | Absent
    crude: Effects | Absent
    paper_table: EffectsTable | Absent
    table_one: TableOne | Absent
    dropped: TableOne | Absent
    conditional: pd.DataFrame | Absent
    review: Review | Absent
    prior: Effects | Predictive | Absent  # what all the priors imply together
    exposure_prior: pd.DataFrame | Absent
    sensitivity: PowerScaling | Absent
    comparison: PriorComparison | Absent
    probabilities: pd.DataFrame | Absent

    @property
    def posteriors(self) -> dict[str, Posterior]:
        """The fit, and any refit that its effects come from."""
        fits = {"fit": self.fit}
        if isinstance(self.effects, Effects) and self.effects.fit is not self.fit:
            fits["refit"] = self.effects.fit
        return {name: fit for name, fit in fits.items() if isinstance(fit, Posterior)}

    @property
    def failed(self) -> bool:
        """Whether sampling failed its diagnostics."""
        return not all(fit.solution.run.passed for fit in self.posteriors.values())

    @property
    def cautions(self) -> list[str]:
        """What needs care in the estimates themselves."""
        notes = [*self.fit.notes, *getattr(self.effects, "notes", ())]
        if isinstance(self.effects, Absent):
            notes += link_doubts(self.fit.solution)
        notes = [note for note in notes if note != LEARNT]  # a method, not a caution
        if isinstance(self.fit, Posterior):
            notes += [_PRIOR_ONLY] * self.fit.prior_only
            notes += [_SUPPLIED] * (self.fit.sampler == "supplied")
        return list(dict.fromkeys(notes))

    @property
    def problems(self) -> dict[str, tuple[str, ...]]:
        """For each check that ran, what it found wrong, in words that name no row."""
        checks = self.review.checks if isinstance(self.review, Review) else {}
        influence = (_INFLUENCE.format(unit(self.fit.spec)),)
        return {
            name: influence if name == "influence" and check.problems else check.problems
            for name, check in checks.items()
        }

    @property
    def warnings(self) -> list[str]:
        found = self.cautions + [text for some in self.problems.values() for text in some]
        if isinstance(self.sensitivity, PowerScaling) and not self.sensitivity.passed:
            found.append(self.sensitivity.verdict)
        return found


def gather(fit: Fit, exposure: str | None, options: dict[str, Any], request: Request) -> Findings:
    spec, given = fit.spec, request.labels
    spec.require_likelihood()
    labels, effects = Labels.of(given, spec.frame.table), _effects(fit, exposure, options)
    found, unnamed = effects if isinstance(effects, Effects) else None, Absent("No exposure.")
    exposure = found.exposure if found else exposure
    comparison, probabilities = _probabilities(fit, effects, options, request)
    with warnings.catch_warnings():
        # These repeat the fit's own warnings, or are about draws that the user never sees.
        warnings.simplefilter("ignore", BayesbinWarning)
        crude = _attempt(crude_effects, found, options) if found else unnamed
        name = "Crude" + " (default priors)" * has_own_priors(fit)
        columns = {name: crude, "Adjusted": found} if isinstance(crude, Effects) else found
        reason = "The priors behind these draws are not known to bayesbin."
        unknown = Absent(reason if isinstance(fit, Posterior) else "This fit uses no prior.")
        has_priors = isinstance(fit, Posterior) and fit.sampler != "supplied"
        implied = _attempt(implied_prior, fit.model, exposure) if found and has_priors else unnamed
        return Findings(
            fit,
            labels,
            effects,
            crude,
            _attempt(table, columns, labels=given) if found else unnamed,
            _attempt(first_table, spec, exposure, given),
            _attempt(dropped_table, spec, given),
            _attempt(fit.conditional_effects),
            _attempt(review, fit, exposure=exposure),
            _attempt(_under_the_priors, fit, found, options) if has_priors else unknown,
            implied,
            _attempt(power_scale_of, fit, found, options) if has_priors else unknown,
            comparison,
            probabilities,
        )


def has_own_priors(fit: Fit) -> bool:
    return isinstance(fit, Posterior) and bool(fit.spec.combinations.given)


def _probabilities(
    fit: Fit, effects: Effects | Absent, options: dict[str, Any], request: Request
) -> tuple[PriorComparison | Absent, pd.DataFrame | Absent]:
    """Under any priors that were named. What was asked for by name must be possible."""
    is_asked = any(part is not None for part in (request.priors, request.thresholds, request.rope))
    if not (isinstance(effects, Effects) and isinstance(fit, Posterior)):
        if is_asked:
            raise BayesbinError(
                "priors=, thresholds= and rope= need an exposure's posterior. Use model.fit(), "
                "and name the exposure."
            )
        return Absent("No posterior."), Absent("No posterior.")
    source: Effects | PriorComparison = effects
    if request.priors is not None:
        source = compare_priors(fit, request.priors, effects.exposure, **options)
    if not isinstance(request.thresholds, Mapping | None):
        raise BayesbinError("thresholds= takes values by measure, as in {'RR': [1, 0.9]}.")
    thresholds, rope = dict(request.thresholds or {}), request.rope
    if not thresholds:
        ratio = name_for_role(effects.measures, "ratio")
        if effects.margin is not None or not effects.measures[ratio].log_scale:
            thresholds = {effects.headline.measure: effects.headline.below}
        else:
            thresholds, rope = {ratio: _RATIOS}, rope or (ratio, 1 / _EQUIVALENT, _EQUIVALENT)
    compared = source if isinstance(source, PriorComparison) else Absent("No priors were named.")
    return compared, source.probabilities(rope=rope, **thresholds)


def _effects(fit: Fit, exposure: str | None, options: dict[str, Any]) -> Effects | Absent:
    """What was asked for by name must be possible, or the call fails."""
    if exposure is None and not options.keys() - {"check_link"}:
        return _attempt(fit.reported_effects, **options)
    return fit.reported_effects(exposure, **options)


def _under_the_priors(
    fit: Posterior, effects: Effects | None, options: dict[str, Any]
) -> Effects | Predictive:
    fit.spec.sampling.require_risks()
    model = fit.model if effects is None else effects.fit.model
    prior = fit if fit.prior_only else model.sample_prior(random_seed=fit.random_seed)
    return prior.effects(effects.exposure, **options) if effects else prior_predictive(prior)


def _attempt[T](call: Callable[..., T], *arguments: Any, **options: Any) -> T | Absent:
    try:
        return call(*arguments, **options)
    except LinkError:
        raise
    except BayesbinError as refusal:
        return Absent(str(refusal))
