"""Events such as RR < 0.9, and tables of their posterior probabilities."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbin.effects.margin import checked_threshold
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import span
from bayesbin.errors import BayesbinError, choose
from bayesbin.io.rounding import number, shown_labels
from bayesbin.results.display import Summary

COLUMNS = ["measure", "above", "below", "probability", "mcse"]


class Event(NamedTuple):
    """That a measure lies above one value, below another, or both."""

    measure: str
    above: float | None
    below: float | None

    def limits(self, measures: Mapping[str, Measure]) -> tuple[float, float]:
        """Its two ends, once they are known to be values that the measure can take."""
        measure, ends = choose("measure", self.measure, measures), span(self.below, self.above)
        edges = (0, np.inf) if measure.log_scale else measure.bounds
        # A range may start at the measure's own edge, as 0 < RR < 0.8 does.
        inner = [end for end, edge in zip(ends, edges, strict=True) if end != edge] or ends
        for end in inner if np.isfinite(ends).all() else filter(np.isfinite, ends):
            checked_threshold("The threshold", end, self.measure, measure)
        return ends

    def __str__(self) -> str:
        if pd.isna(self.below):
            return f"P({self.measure} > {self.above:.6g})"
        if pd.isna(self.above):
            return f"P({self.measure} < {self.below:.6g})"
        return f"P({self.above:.4g} < {self.measure} < {self.below:.4g})"


def events(thresholds: Mapping[str, Any], rope: Any) -> list[Event]:
    """From the arguments of `probabilities`, each once."""
    found = []
    for name, given in thresholds.items():
        if not len(values := np.ravel(np.array(given, dtype=object))) or given is None:
            raise BayesbinError(f"{name}= needs a threshold, or a list of them.")
        found += [Event(name, None, span(value, None)[1]) for value in values]
    if rope is not None:
        if not isinstance(rope, tuple | list) or len(rope) != 3 or None in rope:
            raise BayesbinError(
                f"rope= takes a measure and two limits, such as ('OR', 1 / 1.1, 1.1), not {rope!r}."
            )
        found.append(Event(str(rope[0]), *span(rope[2], rope[1])))
    return list(dict.fromkeys(found))


def shown_probability(value: float) -> str:
    """To three decimals. Draws cannot show that anything is certain."""
    if np.isnan(value):
        return "-"
    return "<0.001" if value < 0.0005 else ">0.999" if value >= 0.9995 else f"{value:.3f}"


def by_threshold(table: pd.DataFrame, title: str = "Posterior probabilities") -> Summary:
    """A table from `probabilities` as trial papers print it, with a column for each event."""
    names = [str(Event(*row)) for row in table[COLUMNS[:3]].itertuples(index=False)]
    labels = table.drop(columns=COLUMNS).apply(shown_labels)
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for cell, name, value in zip(labels.to_numpy(), names, table.probability, strict=True):
        row = rows.setdefault(tuple(cell), dict(zip(labels.columns, cell, strict=True)))
        row[name] = shown_probability(value)
    error = f"at most {number(table.mcse.max(), 1)}; each one's is in the column mcse"
    return Summary(title, {"Monte Carlo error": error}, pd.DataFrame(list(rows.values())))


class ProbabilitiesByPrior(pd.DataFrame):
    """A tidy table that prints as priors by thresholds. What is derived from it is a plain one."""

    def _printed(self) -> Summary | None:
        names = list(self.columns)
        if self.empty or names[0] != "prior" or names[-len(COLUMNS) :] != COLUMNS:
            return None  # it was changed in place
        return by_threshold(self, "Posterior probabilities, by prior")

    def __repr__(self) -> str:
        return shown.text() if (shown := self._printed()) else super().__repr__()

    def _repr_html_(self) -> str | None:
        return shown.html() if (shown := self._printed()) else super()._repr_html_()
