"""The priors of a meta-analysis, on the link's scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbin.effects.measures import MEASURES
from bayesbin.errors import BayesbinError, require_option
from bayesbin.meta.studies import Studies
from bayesbin.model.priors.choice import Statement
from bayesbin.model.priors.default import WIDE
from bayesbin.priors.distributions import Beta, Exponential, HalfNormal, Normal, Prior, parts_of


@dataclass(frozen=True)
class MetaPriors:
    pooled: Prior
    tau: Prior  # cut off at 0
    slope: Normal  # of each whitened moderator

    @classmethod
    def of(cls, studies: Studies, measure: str, given: Mapping[str, Any]) -> "MetaPriors":
        # A log ratio has no units. A large difference is 0.2 for one outcome and 0.0002 for
        # another, so its priors follow the size of the studies' own estimates and errors.
        size = np.sqrt(np.mean(studies.estimate**2 + studies.std_error**2))
        unit = 1.0 if MEASURES[measure].log_scale else 2 * float(size)
        wide = Normal(0, WIDE * unit)
        pooled, tau = given.get("pooled", wide), given.get("tau", HalfNormal(unit))
        if isinstance(pooled, Statement):
            pooled = pooled.on_own_scale(measure, wide)
        return cls(pooled, tau, wide)


def checked_priors(priors: object, mean: str = "pooled") -> dict[str, Any]:
    """Those of the random effects' `mean` and of their SD."""
    if priors is None:
        return {}
    if not isinstance(priors, Mapping):
        raise BayesbinError("priors= takes a dict, such as {'tau': bb.HalfNormal(0.5)}.")
    for key, prior in priors.items():
        require_option("prior name", key, [mean, "tau"])
        if key == "pooled" and isinstance(prior, Statement):
            continue
        if not isinstance(prior, Prior):
            raise BayesbinError(
                f"The prior for '{key}' must be a distribution, on the log scale for a ratio, "
                f"such as bb.Normal(0, 1) or bb.HalfNormal(0.5), not {prior!r}."
            )
        if key == "tau" and not prior.proper:
            raise BayesbinError("'tau' needs a proper prior, such as bb.HalfNormal(0.5).")
        kinds = {type(part) for _, part in parts_of(prior)}
        if Beta in kinds:
            raise BayesbinError(f"A Beta is for a risk, and '{key}' is not one. Use another prior.")
        if key == mean and kinds & {Exponential, HalfNormal}:
            raise BayesbinError(
                f"{prior} is for a standard deviation, and '{mean}' can be negative. Use bb.Normal."
            )
    return dict(priors)
