"""Arms near a risk of 0 or 1, where a bounded link's binomial model pulls towards no effect.

A larger effect leaves its study's baseline less room. Put another way, a study's weight falls as
its own estimate grows. Estimates that are weighted by the risks of all the studies together have
no such pull, as in the method of Mantel and Haenszel.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesbin.errors import BayesbinError
from bayesbin.meta.hierarchy import Hierarchy
from bayesbin.meta.normal_normal import sample_normal_normal
from bayesbin.meta.priors import MetaPriors
from bayesbin.meta.studies import Studies, StudyArms

_FEW_PEOPLE, _SPARSE_SHARE = 5, 0.25  # in a cell, and of the studies
_ENOUGH_FOR_A_LOG = 10  # events in every arm
_RULED_OUT = 0.001  # the tail probability at which an arm's own count overrules the common risk
_NEGLIGIBLE = 0.25  # of a posterior SD
NOTE = (
    "With risks this near to 0 or 1, the binomial model would pull this measure towards no effect. "
    "So the studies' own estimates were pooled, with variances from all the studies' risks."
)


def without_pull(
    arms: StudyArms, studies: Studies, priors: MetaPriors, rng: np.random.Generator
) -> Hierarchy | None:
    """Draws from the normal-normal model, or None where the binomial one is to be trusted."""
    if not arms.link.bounded:
        return None
    ends = zip((arms.events, arms.trials - arms.events), arms.link.unit_interval, strict=True)
    cells = np.hstack([counts for counts, end in ends if np.isfinite(end)])
    is_sparse = cells.min(axis=1) < _FEW_PEOPLE
    are_sparse = is_sparse.mean() > _SPARSE_SHARE
    if not arms.link.is_linear:
        if arms.events.min() < _ENOUGH_FOR_A_LOG and are_sparse:
            raise BayesbinError(
                f"In {is_sparse.sum()} of {len(is_sparse)} studies, an arm is within "
                f"{_FEW_PEOPLE - 1} people of a risk of 1. Keeping risks valid would pull the RR "
                "towards no effect. Use measure='OR' or 'RD', or count the opposite outcome."
            )
        is_common = 2 * arms.events.sum() > arms.trials.sum()
        if arms.events.min() < _ENOUGH_FOR_A_LOG or not (is_common or are_sparse):
            return None
    drawn = sample_normal_normal(_evenly_weighted(arms, studies), priors, rng)
    if are_sparse:
        return drawn
    # Weighted by their own variances, the estimates feel the pull that the binomial model does.
    pulled = sample_normal_normal(studies, priors, rng).pooled
    shift = abs(np.median(pulled) - np.median(drawn.pooled))
    return drawn if shift > _NEGLIGIBLE * drawn.pooled.std() else None


def _evenly_weighted(arms: StudyArms, studies: Studies) -> Studies:
    """With each arm's variance at its risk over all studies, or as near as its count allows."""
    events, others, link = arms.events, arms.trials - arms.events, arms.link
    common = (events.sum(axis=0) + 0.5) / (arms.trials.sum(axis=0) + 1)
    # The Clopper-Pearson limits, which are undefined on the side of an empty cell.
    lowest = np.nan_to_num(special.betaincinv(events, others + 1, _RULED_OUT))
    highest = 1 - np.nan_to_num(special.betaincinv(others, events + 1, _RULED_OUT))
    variance = arms.variance(np.clip(common, lowest, highest), arms.trials)
    estimate = np.diff(link.apply(events / arms.trials))[:, 0]
    return replace(studies, estimate=estimate, std_error=np.sqrt(variance))
