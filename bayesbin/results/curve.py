"""Standardised risks or effects along a variable."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.design.columns import pick
from bayesbin.design.frame import ModelFrame
from bayesbin.design.matrix import Design
from bayesbin.design.origin import VARIABLE_LABELS, variable_label
from bayesbin.errors import BayesbinError, whole_number
from bayesbin.results.estimates import Estimates

if TYPE_CHECKING:
    from bayesbin.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Estimates):
    """One set of measures at each point of a grid. Each point stands on its own valid draws."""

    variable: str
    observed: pd.DataFrame  # the data to draw under it

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95, **options: Any) -> Any:
        """Draw the curves with their bands. Returns the axes."""
        from bayesbin.plots.curves import plot_curve

        return plot_curve(self, ax, ci_prob, **options)


def grid_for(design: Design, frame: ModelFrame, variable: str, grid: Any) -> list[Any]:
    """The given points, or else the variable's levels, or that many points across its range."""
    if pd.api.types.is_list_like(grid):
        return list(grid)
    count = whole_number("grid", grid, 2, limits.SUBGROUPS)
    if (levels := design.levels(variable)) is not None:
        is_number = isinstance(frame.columns[variable], np.ndarray)
        return [float(level) if is_number else level for level in levels]
    if not design.is_numeric(variable):
        raise BayesbinError(f"'{variable}' has no range to run along. Use by= instead.")
    values = frame.columns[variable]
    return np.linspace(np.nanmin(values), np.nanmax(values), count).tolist()


def observed_along(model: "Model", variable: str, labels: list[str]) -> pd.DataFrame:
    """Each row's `value`, `events` and `people`, then any `person_time` and its subgroup."""
    frame = model.frame
    columns = {"value": frame.columns[variable], "events": frame.events, "people": frame.people}
    if model.gives_rates:
        columns["person_time"] = frame.people * np.exp(model.rows.offset)
    for name in set(labels) & set(frame.table.columns) - {variable, *columns}:
        columns[name] = pick(frame.table, name).iloc[frame.used].to_numpy()
    observed = pd.DataFrame(columns)
    observed.attrs[VARIABLE_LABELS] = {variable: variable_label(frame.table, variable)}
    # The share of cases in a case-control sample is no risk, and would mislead under the curve.
    return observed.iloc[: 0 if model.case_control else None]
