"""Which values were observed, so that no count or picture passes imputed ones off as data."""

from collections.abc import Iterable

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.model.spec import ModelSpec


def is_observed(spec: ModelSpec, names: Iterable[str]) -> Array:
    """For each row used, whether its outcome and these columns are all the user's own values."""
    found = np.ones(len(spec.frame.used), dtype=bool)
    if spec.imputations is not None:
        for name in {*names, *spec.design.formula.outcome_columns} & {*spec.imputations.cells}:
            found &= ~np.isin(spec.frame.used, spec.imputations.cells[name].rows)
    return found
