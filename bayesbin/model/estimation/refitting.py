"""The fit that an effect rests on: with every risk valid, and with the prior that suits it."""

from dataclasses import dataclass, replace
from functools import reduce
from hashlib import sha256

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand, invalid_draws
from bayesbin.effects.uncertainty import Draws
from bayesbin.model.solutions.pooled import Pooled, in_table
from bayesbin.model.solutions.solution import Solution
from bayesbin.model.spec import ModelSpec

LEARNT = (
    "Keeping every risk valid under wide priors would pull the effect towards none. So these "
    "figures come from a refit that shrinks the other slopes, by an amount learnt from the data."
)


@dataclass(frozen=True, eq=False)
class _Risks:
    """Those that an effect needs to be valid."""

    exposure: str
    estimand: Estimand | None
    at_each_level: bool
    as_asked: bool

    def rows(
        self, spec: ModelSpec, estimand: Estimand | None
    ) -> tuple[list[DesignMatrix], list[DesignMatrix]]:
        """The estimand's, then any that declaring the exposure would have constrained."""
        needed = []
        if estimand and self.as_asked:
            # The groups' distribution is cut off to valid risks as it is integrated.
            is_given = spec.data.is_given_to_groups(self.exposure)
            if not (self.at_each_level and estimand.integrates_any(is_given)):
                needed = [rows for some in estimand.scenarios() for rows in some]
        late = None if self.exposure == spec.exposure else self.exposure
        return needed, list(spec.data.rows_at_each_level(late))

    def in_table(self, table: Solution) -> list[DesignMatrix]:
        needed, declared = self.rows(table.spec, self.estimand and in_table(self.estimand, table))
        return needed + declared * self.at_each_level

    def invalid_in(self, table: Solution) -> Array:
        return _invalid(table, self.in_table(table))


def _invalid(solution: Solution, checked: list[DesignMatrix]) -> Array:
    link, held = solution.spec.family.link, solution.coefficients.held
    found = (invalid_draws(link, rows, held) for rows in checked)
    return reduce(np.logical_or, found, np.zeros(len(held), dtype=bool))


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
    risks = _Risks(exposure, estimand, at_each_level, as_asked)
    needed, declared = risks.rows(spec, estimand)
    checked = needed + declared * at_each_level
    if isinstance(solution, Pooled):
        invalid = np.concatenate([risks.invalid_in(table) for table in solution.tables()])
    else:
        invalid = _invalid(solution, checked)
    wanted = solution.spec_for(
        exposure, estimand, DesignMatrix.stack(checked) if invalid.any() else None
    )
    if wanted is spec and not invalid.any():
        return solution, []
    # A prior on the exposure's risks needs them valid, whoever is asked about.
    checked = checked if wanted is spec else needed + declared
    rows, priors = DesignMatrix.stack(checked) if checked else None, wanted.priors
    is_pooled = isinstance(solution, Pooled)  # whose other tables have rows of their own
    rows = rows if invalid.any() or is_pooled or spec.data.constrains_more(rows) else None
    digest = sha256(b"" if rows is None else np.array(rows.columns).tobytes()).digest()
    key = priors.exposure, priors.learnt_for and priors.learnt_for.key, digest
    if key not in solution.refits and isinstance(solution, Pooled):
        risks = replace(risks, at_each_level=at_each_level or wanted is not spec)
        solution.refits[key] = solution.needing(risks.in_table).refit(wanted)
    elif key not in solution.refits:
        solution.refits[key] = solution.refit(wanted, rows)
    if not invalid.any():
        return solution.refits[key], []
    are_draws = isinstance(solution.coefficients, Draws)
    where = f"in {invalid.sum():,} of {len(invalid):,} draws" if are_draws else "at the maximum"
    return solution.refits[key], [
        f"Some of the risks needed here were outside 0 to 1 {where}, so the model was refitted "
        "with those risks kept valid too. These figures come from the refit."
    ]
