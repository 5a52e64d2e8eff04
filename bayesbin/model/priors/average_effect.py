"""An exposure's average effect on the link's scale, as a combination of the coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin.effects.interventions import contrasts
from bayesbin.errors import BayesbinError
from bayesbin.model.data import ModelData


@dataclass(frozen=True, eq=False)
class AverageEffect:
    """Without an interaction or a spline, it is the `coefficient` itself."""

    coefficient: str  # whose default prior it takes the place of
    contrast: str
    row: Array
    direction: Array  # raises it by 1, and changes no interaction and no other variable's slope
    step: float  # the contrast is this many times the combination

    @property
    def is_coefficient(self) -> bool:
        return bool(np.count_nonzero(self.row) == 1 and self.row.sum() == 1)


def average_effects(
    data: ModelData, exposure: str, values: Any = None, shift: Any = None
) -> list[AverageEffect]:
    """One for each of the exposure's contrasts, averaged over the fitted people."""
    design, spread = data.design, data.scaling.spread
    compared = contrasts(design, exposure, values, shift, False)
    means = [data.mean_row(intervention) for intervention in compared.interventions]
    main, crossed = data.columns_of(exposure)
    has_levels, found = design.levels(exposure) is not None, []
    for (first, second), contrast in zip(compared.pairs, compared.labels, strict=True):
        row = means[second] - means[first]
        row[~(main | crossed) | (np.abs(row) < 1e-11 * spread)] = 0
        if not row.any():
            raise BayesbinError(
                f"No coefficient governs the effect of '{exposure}' for {contrast}, so it can have "
                "no prior. Choose a contrast that changes one of the formula's fixed terms."
            )
        has_main = bool(row[main].any())
        (free,) = np.nonzero(main if has_main else row)
        direction = np.zeros(len(row))
        direction[free] = _gentlest(data, free, row[free] / spread[free]) / spread[free]
        rising = row if row[free].max() > 0 else -row
        place = free[(rising if has_levels else row * direction)[free].argmax()]
        step = row[place] if has_main and (has_levels or len(free) == 1) else 1.0
        row, direction = (
            np.round(row / step, 13) if len(free) == 1 else row / step,
            direction * step,
        )
        found.append(AverageEffect(design.names[place], contrast, row, direction, float(step)))
    return found


def _gentlest(data: ModelData, columns: Array, row: Array) -> Array:
    """The change of these standardised slopes that raises `row` by 1 and varies eta the least."""
    if len(columns) == 1:
        return 1 / row
    likelihood = data.likelihood
    matrix, shares = likelihood.rows.matrix[:, columns], likelihood.people / likelihood.people.sum()
    covariance = gram(matrix - shares @ matrix, shares) + 1e-13 * np.eye(len(columns))
    # An empty cell's column has no variance, and would otherwise take the whole change.
    covariance += np.diag(np.ptp(matrix, axis=0) == 0)
    direction = np.linalg.lstsq(covariance, row, rcond=1e-12)[0]
    return direction / (row @ direction)
