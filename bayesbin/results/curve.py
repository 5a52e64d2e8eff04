"""Standardised risks or effects along a variable."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.design.matrix import Design
from bayesbin.design.sample import Sample
from bayesbin.errors import BayesbinError, whole_number
from bayesbin.results.estimates import Estimates


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Estimates):
    """One set of measures at each point of a grid. Each point stands on its own valid draws."""

    variable: str
    observed: pd.DataFrame  # the variable, `events` and `people` of each row used

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95, **options: Any) -> Any:
        """Draw the curves with their bands. Returns the axes."""
        from bayesbin.plots.curves import plot_curve

        return plot_curve(self, ax, ci_prob, **options)


def grid_for(design: Design, sample: Sample, variable: str, grid: Any) -> list[Any]:
    """The given points, or else the variable's levels, or that many points across its range."""
    if pd.api.types.is_list_like(grid):
        return list(grid)
    count = whole_number("grid", grid, 2, limits.SUBGROUPS)
    if (levels := design.levels(variable)) is not None:
        is_number = isinstance(sample.columns[variable], np.ndarray)
        return [float(level) if is_number else level for level in levels]
    if not design.is_numeric(variable):
        raise BayesbinError(f"'{variable}' has no range to run along. Use by= instead.")
    values = sample.columns[variable]
    return np.linspace(values.min(), values.max(), count).tolist()
