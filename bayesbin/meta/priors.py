"""The priors of a meta-analysis, on the link's scale."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesbin.errors import BayesbinError, require_option
from bayesbin.meta.studies import Studies
from bayesbin.model.priors.default import WIDE
from bayesbin.priors.distributions import Exponential, HalfNormal, Normal, Prior


@dataclass(frozen=True)
class MetaPriors:
    pooled: Prior
    tau: Prior  # cut off at 0
    slope: Normal  # of each whitened moderator

    @classmethod
    def of(cls, studies: Studies, is_ratio: bool, given: Mapping[str, Prior]) -> "MetaPriors":
        # A log ratio has no units. A large difference is 0.2 for one outcome and 0.0002 for
        # another, so its priors follow the size of the studies' own estimates and errors.
        size = np.sqrt(np.mean(studies.estimate**2 + studies.std_error**2))
        unit = 1.0 if is_ratio else 2 * float(size)
        wide = Normal(0, WIDE * unit)
        pooled, tau = given.get("pooled", wide), given.get("tau", HalfNormal(unit))
        return cls(pooled, tau, wide)


def checked_priors(priors: object) -> dict[str, Prior]:
    if not isinstance(priors, Mapping):
        raise BayesbinError("priors= takes a dict, such as {'tau': bb.HalfNormal(0.5)}.")
    for key, prior in priors.items():
        require_option("prior name", key, ["pooled", "tau"])
        if not isinstance(prior, Prior):
            raise BayesbinError(
                f"The prior for '{key}' must be a distribution, on the log scale for a ratio, "
                f"such as bb.Normal(0, 1) or bb.HalfNormal(0.5), not {prior!r}."
            )
        if key == "tau" and not prior.proper:
            raise BayesbinError("'tau' needs a proper prior, such as bb.HalfNormal(0.5).")
        if key == "pooled" and any(isinstance(p, Exponential | HalfNormal) for p in parts(prior)):
            raise BayesbinError(
                f"{prior} is for a standard deviation, and 'pooled' can be negative. Use bb.Normal."
            )
    return dict(priors)


def parts(prior: Prior) -> list[Prior]:
    """A mixture's components, or the prior itself."""
    if prior.mixture is None:
        return [prior]
    return [part for component in prior.mixture.components for part in parts(component)]
