"""The results that a report shows, each from the call that a user would make."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesbin.checks.people import unit
from bayesbin.checks.predictive import Predictive, prior_predictive
from bayesbin.checks.review import Review, review
from bayesbin.effects.interventions import choose_exposure
from bayesbin.errors import BayesbinError, BayesbinWarning, LinkError
from bayesbin.model import Fit, Posterior
from bayesbin.model.estimation.link_check import link_doubts
from bayesbin.model.estimation.refitting import LEARNT
from bayesbin.results.effects import Effects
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


@dataclass(frozen=True)
class Absent:
    """Why a part does not apply."""

    reason: str


@dataclass(frozen=True, eq=False)
class Findings:
    fit: Fit
    effects: Effects | Absent
    conditional: pd.DataFrame | Absent
    prior: Effects | Predictive | Absent  # what all the priors imply together
    exposure_prior: pd.DataFrame | Absent
    review: Review | Absent
    sensitivity: PowerScaling | Absent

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


def gather(fit: Fit, exposure: str | None, options: dict[str, Any]) -> Findings:
    fit.spec.require_likelihood()
    effects = _effects(fit, exposure, options)
    found = effects if isinstance(effects, Effects) else None
    exposure = found.exposure if found else exposure
    with warnings.catch_warnings():
        # These repeat the fit's own warnings, or are about draws that the user never sees.
        warnings.simplefilter("ignore", BayesbinWarning)
        checks = _attempt(review, fit, exposure=exposure)
        conditional = _attempt(fit.conditional_effects)
        if not isinstance(fit, Posterior) or fit.sampler == "supplied":
            reason = "The priors behind these draws are not known to bayesbin."
            none = Absent(reason if isinstance(fit, Posterior) else "This fit uses no prior.")
            return Findings(fit, effects, conditional, none, none, checks, none)
        return Findings(
            fit,
            effects,
            conditional,
            _attempt(_under_the_priors, fit, found, options),
            _attempt(implied_prior, fit.model, exposure) if found else Absent("No exposure."),
            checks,
            _attempt(power_scale_of, fit, found, options),
        )


def _effects(fit: Fit, exposure: str | None, options: dict[str, Any]) -> Effects | Absent:
    """What was asked for by name must be possible, or the call fails."""
    spec = fit.spec
    if exposure is None and not options.keys() - {"check_link"}:
        return _attempt(fit.effects, **options)
    choose_exposure(spec.design, exposure, spec.exposure)
    refusal = _attempt(spec.sampling.require_risks)
    return refusal if isinstance(refusal, Absent) else fit.effects(exposure, **options)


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
