"""The public call, and what it tells the reader about the studies."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bayesbin._numerics.blocks import numerical_work
from bayesbin.errors import BayesbinError, listing, require_option, warn
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.meta import boundary
from bayesbin.meta.binomial_normal import sample_binomial_normal
from bayesbin.meta.normal_normal import sample_normal_normal
from bayesbin.meta.priors import MetaPriors, checked_priors
from bayesbin.meta.result import MetaAnalysis
from bayesbin.meta.studies import LINK_FOR, Studies, read_studies
from bayesbin.model.priors.choice import Statement
from bayesbin.priors.distributions import Prior

_FEW_STUDIES = 5


def meta_analysis(
    formula: str,
    data: Any,
    *,
    study: str,
    trials: str | None = None,
    std_error: str | None = None,
    measure: str = "OR",
    priors: Mapping[str, Prior | Statement] | None = None,
    random_seed: int | np.random.Generator | None = None,
) -> MetaAnalysis:
    """Pool studies by a Bayesian random-effects meta-analysis, or a meta-regression.

    The studies' true effects are normal on the link's scale, about the pooled effect, with SD tau.
    From arms the likelihood is binomial, with a free baseline for each study, so zero cells need
    no correction. From estimates it is normal. So it is for an RD or RR from arms so near to a
    risk of 0 or 1 that the binomial model would be biased, and a note then says so.

    Parameters
    ----------
    formula : str
        From arms, ``"cases ~ vaccine"``, or ``"cases ~ vaccine * latitude"`` with a moderator.
        From estimates, ``"log_rr ~ 1"`` or ``"log_rr ~ latitude"``. Ratios are given as logs.
    data : DataFrame, dict or path
        Two rows for each study, one for each arm, or one row with its estimate. A missing value
        is refused.
    study : str
        The column that names the studies.
    trials : str, optional
        From arms: the column of people. The outcome counts their events.
    std_error : str, optional
        From estimates: the column of standard errors, which for a ratio are those of its log.
    measure : {"OR", "RR", "RD"}, default "OR"
        What to pool from arms, or what the estimates are.
    priors : dict, optional
        For ``"pooled"`` and ``"tau"``, on the log scale for a ratio. The defaults are then
        Normal(0, 2.5) and HalfNormal(1). For the RD, both scales are multiplied by twice the root
        mean square size of the studies' estimates, their standard errors included. A prior
        for ``"pooled"`` may also be stated on the measure, as with `sceptical`.
    random_seed : int or Generator, optional
        Repeats a run. Without one, a seed is drawn and recorded.

    Returns
    -------
    MetaAnalysis
        The pooled effect, the effect in a new study, tau, and each study's effect.

    Examples
    --------
    >>> import bayesbin as bb
    >>> arms = {
    ...     "trial": ["A", "A", "B", "B", "C", "C"],
    ...     "drug": [0, 1, 0, 1, 0, 1],
    ...     "deaths": [40, 21, 6, 0, 95, 60],
    ...     "n": [200, 200, 50, 50, 600, 600],
    ... }
    >>> meta = bb.meta_analysis("deaths ~ drug", arms, study="trial", trials="n", random_seed=1)
    >>> meta.summary().index.tolist()
    ['pooled', 'new_study', 'tau']
    """
    if measure == "HR":
        raise BayesbinError(
            "Unknown measure 'HR'. Log hazard ratios pool just as log risk ratios do, so give them "
            "with std_error= and measure='RR', and read its figures as hazard ratios."
        )
    require_option("measure", measure, LINK_FOR)
    given, seed = checked_priors(priors), resolve_seed(random_seed)
    studies = read_studies(formula, data, study, trials, std_error, measure)
    chosen = MetaPriors.of(studies, measure, given)
    rng, arms = np.random.default_rng([seed, 3]), studies.arms
    method = []
    with numerical_work():
        if arms is None:
            drawn = sample_normal_normal(studies, chosen, rng)
        elif unpulled := boundary.without_pull(arms, studies, chosen, rng):
            drawn, method = unpulled, [boundary.NOTE]
        else:
            drawn = sample_binomial_normal(arms, studies, chosen, seed, rng)
    alerts = [*studies.doubts, *drawn.cautions]
    for alert in alerts:
        warn(alert)
    notes = (*alerts, *method, *_notes(studies))
    new_study = rng.normal(drawn.pooled, drawn.tau)
    used = {"pooled": chosen.pooled, "tau": chosen.tau}
    return MetaAnalysis(formula, measure, used, seed, notes, studies, drawn, new_study)


def _notes(studies: Studies) -> Iterator[str]:
    arms, count = studies.arms, len(studies.names)
    if arms is not None:
        used, count = arms.is_informative, int(arms.is_informative.sum())
        if not used.all():
            yield (
                f"In study {listing(studies.names[~used])} nobody had the event, or everybody "
                "did. That says nothing about this ratio, so it carries no weight."
            )
        if (corrected := arms.has_zero_cell & used).any():
            yield (
                f"There is a zero cell in study {listing(studies.names[corrected])}. Own intervals "
                "are then shown with 0.5 added to each cell. The model uses the counts as they are."
            )
    if count - len(studies.moderators.names) < _FEW_STUDIES:
        yield (
            f"{count} studies say little about tau, so its prior shapes the intervals. Try "
            "another, with priors={'tau': ...}."
        )
