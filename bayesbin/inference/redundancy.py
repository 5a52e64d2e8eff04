"""Refuse covariates that are constant, or that repeat others."""

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.errors import BayesbinError, listing
from bayesbin.inference.separation import null_space


def refuse_redundant(design: Design, raw: Array, standardised: Array) -> None:
    """Interactions are exempt: there it is an empty cell, which a prior can fill."""
    main = [j for j, name in enumerate(design.names) if name not in design.interactions]
    for j in main:
        # Differences at the level of rounding, as in 0.1 + 0.2 against 0.3, are no variation.
        if design.names[j] != INTERCEPT and np.ptp(raw[:, j]) <= 1e-13 * abs(raw[0, j]):
            raise BayesbinError(
                f"'{design.names[j]}' is constant: it is {raw[0, j]:g} in every row used, so the "
                "data say nothing about its effect. Remove it from the formula."
            )
    directions = null_space(standardised if len(main) == raw.shape[1] else standardised[:, main])
    if directions.size:
        involved = np.abs(directions).max(axis=1) > 1e-6
        names = [design.names[j] for j in np.compress(involved, main)]
        names = [name for name in names if name != INTERCEPT]
        few = f" There are only {len(raw)} distinct rows." if len(raw) < len(main) else ""
        raise BayesbinError(
            f"{listing(names)} are collinear: one duplicates the others or follows from them, so "
            f"their effects cannot be told apart.{few} Remove one from the formula."
        )
