"""What the results of the classical methods share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.effects.measures import MEASURES, Measure
from bayesbin.effects.uncertainty import DeltaMethod, Uncertain
from bayesbin.errors import choose, warn
from bayesbin.io.rounding import number
from bayesbin.model import ModelSpec
from bayesbin.results.estimates import Estimates

CONTRASTS = {name: MEASURES[name] for name in ("RD", "RR", "OR")}
WALD = "estimate, standard error and 95% Wald interval"
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class ByMeasure(Estimates):
    """Measures that do not follow from one pair of risks: `averages` holds the measures."""

    def measure(self, name: str) -> Uncertain:
        """Return a measure's values in each cell, with their uncertainty.

        :meta private:
        """
        place = choose("measure", name, {key: j for j, key in enumerate(self.measures)})
        return self.averages.map(lambda values: values[..., place])


def identified(measures: dict[str, Measure], spec: ModelSpec) -> tuple[dict[str, Measure], Array]:
    """The measures that the sampling leaves as they are in the population, and a mask of them."""
    kept = {name: m for name, m in measures.items() if spec.sampling.has_risks or name == "OR"}
    return kept, np.isin(list(measures), list(kept))


def with_errors(estimates: Array, std_errors: Array) -> DeltaMethod:
    """Figures that are each read alone. An error of 0 only shows that its formula broke down."""
    usable = np.isfinite(std_errors) & (std_errors > 0)
    return DeltaMethod.around(estimates, np.where(usable, std_errors, np.nan)[None])


def checked_risks[U: Uncertain](risks: U) -> tuple[U, list[str]]:
    """Take the error from a risk of exactly 0 or 1, and the estimate too from one beyond them."""
    points = risks.points.copy()
    nearest = np.clip(points[0].round(), 0, 1)
    at_end = np.abs(points[0] - nearest) < _ROUNDING
    outside = ((points[0] < 0) | (points[0] > 1)) & ~at_end
    points[:, at_end | outside] = np.nan
    points[0] = np.where(at_end, nearest, points[0])
    problems = {
        "A risk is exactly 0 or 1, where a standard error means nothing, so what depends on it has "
        "no interval. Use a Bayesian fit.": at_end,
        "An average risk is outside 0 to 1, so what depends on it has no estimate. Stay nearer the "
        "data, or use the logit link.": outside,
    }
    return replace(risks, points=points), [note for note, at in problems.items() if at.any()]


def announced(notes: Iterable[str]) -> tuple[str, ...]:
    """The notes, each of which is also given as a warning."""
    notes = tuple(notes)
    for note in notes:
        warn(note)
    return notes


def tests_table(rows: list[tuple[str, str, float, float, float]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["contrast", "test", "statistic", "df", "p_value"])


def tests_as_facts(tests: pd.DataFrame) -> dict[str, str]:
    several = tests.contrast.nunique() > 1
    return {
        str(name): "; ".join(
            f"p = {number(row.p_value)}" + f" ({row.contrast})" * several
            for row in rows.itertuples()
        )
        for name, rows in tests.groupby("test", sort=False)
    }
