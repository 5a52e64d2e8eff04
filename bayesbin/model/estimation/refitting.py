"""The fit that an effect rests on: with every risk valid, and with the prior that suits it."""

from hashlib import sha256

import numpy as np

from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand, invalid_draws
from bayesbin.model.solutions.solution import Solution

LEARNT = (
    "Keeping every risk valid under wide priors would pull the effect towards none. So these "
    "figures come from a refit that shrinks the other slopes, by an amount learnt from the data."
)


def fit_for_effects(
    solution: Solution,
    exposure: str,
    estimand: Estimand | None,
    *,
    at_each_level: bool,
    as_asked: bool,
) -> tuple[Solution, list[str]]:
    """The fit, and warnings. Without an `estimand`, the effect is the exposure's coefficients.

    The flags say which risks must be valid: everyone's at each level, and those of the estimand.
    """
    spec, link = solution.spec, solution.spec.family.link
    if not link.bounded:
        return solution, []
    needed = [r for some in estimand.scenarios() for r in some] if estimand and as_asked else []
    # Whatever declaring this exposure would have constrained, so that early and late agree.
    declared = list(spec.data.rows_at_each_level(None if exposure == spec.exposure else exposure))
    held, checked = solution.coefficients.held, needed + declared * at_each_level
    invalid = np.any([invalid_draws(link, rows, held) for rows in checked], axis=0)
    wanted = solution.spec_for(
        exposure, estimand, DesignMatrix.stack(checked) if invalid.any() else None
    )
    if wanted is spec and not invalid.any():
        return solution, []
    # A prior on the exposure's risks needs them valid, whoever is asked about.
    checked = checked if wanted is spec else needed + declared
    rows, priors = DesignMatrix.stack(checked) if checked else None, wanted.priors
    rows = rows if invalid.any() or spec.data.constrains_more(rows) else None
    digest = sha256(b"" if rows is None else np.array(rows.columns).tobytes()).digest()
    key = priors.exposure, priors.learnt_for and priors.learnt_for.key, digest
    if key not in solution.refits:
        solution.refits[key] = solution.refit(wanted, rows)
    if not invalid.any():
        return solution.refits[key], []
    where = "at the maximum" if len(held) == 1 else f"in {invalid.sum():,} of {len(held):,} draws"
    return solution.refits[key], [
        f"Some of the risks needed here were outside 0 to 1 {where}, so the model was refitted "
        "with those risks kept valid too. These figures come from the refit."
    ]
