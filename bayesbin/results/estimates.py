"""Labelled quantities with their uncertainty: the one table shape of every estimand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS, Draws, Uncertain
from bayesbin.errors import BayesbinError, choose, finite_number, proportion
from bayesbin.io.rounding import shown_labels
from bayesbin.model.estimation.caveats import cell_names
from bayesbin.results.display import Printable, Summary
from bayesbin.results.probability import Probability, monte_carlo_error

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Printable):
    """Measures for each cell, where a cell is a row of `labels`."""

    title: str
    facts: dict[str, str]
    labels: pd.DataFrame
    measures: dict[str, Measure]
    averages: Uncertain  # by cell, the figures that each measure is a function of
    notes: tuple[str, ...]

    def measure(self, name: str) -> Uncertain:
        return choose("measure", name, self.measures).across(self.averages)

    @cached_property
    def _summaries(self) -> dict[float, pd.DataFrame]:
        return {}

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """A tidy table: the labels, `measure`, `estimate`, `std_error`, `ci_lower`, `ci_upper`."""
        if proportion("ci_prob", ci_prob) not in self._summaries:
            figures = []
            for name, measure in self.measures.items():
                with numerical_work():
                    table = self.measure(name).summary(ci_prob, measure.scale)
                # Only a Wald limit can stray beyond what the measure can be.
                table[:, 2:] = np.clip(table[:, 2:], *measure.bounds)
                figures.append(table)
            values = np.stack(figures, axis=1).reshape(-1, len(COLUMNS))
            tidy = self._tidy(list(self.measures), COLUMNS, values)
            if isinstance(self.averages, Draws) and (left_out := self.invalid_share).any():
                tidy["invalid_share"] = left_out.repeat(len(self.measures))
            self._summaries[ci_prob] = tidy
        return self._summaries[ci_prob].copy()

    @property
    def invalid_share(self) -> Any:
        """For each cell, the share of draws that were left out for giving an invalid risk."""
        return np.isnan(self.averages.held).any(axis=-1).mean(axis=0)

    def _tidy(self, measures: list[str], columns: list[str], values: Any) -> pd.DataFrame:
        labels = {name: column.array.repeat(len(measures)) for name, column in self.labels.items()}
        figures = dict(zip(columns, values.T, strict=True))
        return pd.DataFrame(labels | {"measure": measures * len(self.labels)} | figures)

    def _drawn(self, measure: str, purpose: str) -> Draws:
        values = self.measure(measure)
        if not isinstance(values, Draws):
            raise BayesbinError(f"{purpose} needs a posterior. Use model.fit(), not fit_ml().")
        return values

    @cached_property
    def draws(self) -> "xr.Dataset":
        """One variable for each measure, by `chain`, `draw`, `contrast` and any `by` columns."""
        import xarray as xr

        names = sorted(self.labels.columns, key=lambda name: name != "contrast")
        coded = {name: pd.factorize(np.asarray(self.labels[name])) for name in names}
        variables = {}
        for measure in self.measures:
            values = self._drawn(measure, "draws").by_chain
            shape = (*values.shape[:2], *(len(levels) for _, levels in coded.values()))
            limits.enforce(prod(shape), limits.DESIGN_CELLS, "Draws x cells", "Use summary().")
            grid = np.full(shape, np.nan)
            grid[:, :, *(codes for codes, _ in coded.values())] = (
                values if names else values[..., 0]
            )
            variables[measure] = (("chain", "draw", *names), grid)
        coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
        return xr.Dataset(variables, coords | {name: levels for name, (_, levels) in coded.items()})

    def probability(
        self, measure: str, *, below: float | None = None, above: float | None = None
    ) -> Any:
        """The posterior probability that a measure lies below a value, above one, or between two.

        A float where there is one contrast, and otherwise a Series indexed by the labels. The float
        shows its Monte Carlo error, which is its `mcse`. The Series has them in `attrs["mcse"]`.
        """
        shares, errors = self.shares_within(measure, below, above)
        if len(shares) == 1:
            return Probability(shares[0], errors[0])
        index = self.labels.set_index(list(self.labels.columns)).index
        series = pd.Series(shares, index, name="probability")
        series.attrs["mcse"] = errors.tolist()
        return series

    def shares_within(
        self, measure: str, below: float | None, above: float | None = None
    ) -> tuple[Array, Array]:
        """By cell, the probability and its Monte Carlo error."""
        if below is None and above is None:
            raise BayesbinError("Give below=, above= or both, as in probability('RR', below=1).")
        low = -np.inf if above is None else finite_number("above", above)
        high = np.inf if below is None else finite_number("below", below)
        if low >= high:
            raise BayesbinError(f"Nothing is above {low:g} and below {high:g}. Swap them.")
        values = self._drawn(measure, "A probability")
        inside = (values.points > low) & ((values.points < high) | (below is None))
        with np.errstate(invalid="ignore"):
            shares = inside.sum(axis=0) / (~np.isnan(values.points)).sum(axis=0)
        shares[np.isnan(values.summary(0.5)[:, 0])] = np.nan
        by_cell = (
            replace(values, points=flags).by_chain.transpose(2, 0, 1)
            for flags in (inside, ~np.isnan(values.points))
        )
        return shares, np.where(np.isnan(shares), np.nan, [*map(monte_carlo_error, *by_cell)])

    def p_values(self) -> pd.DataFrame:
        """Two-sided Wald tests of no effect after maximum likelihood; ratios on the log scale."""
        nulls = {name: m.null for name, m in self.measures.items() if m.null is not None}
        found = [self.measure(n).p_value(null, self.measures[n].scale) for n, null in nulls.items()]
        return self._tidy(list(nulls), ["p_value"], np.transpose(found).reshape(-1, 1))

    @property
    def cell_names(self) -> list[str]:
        """Each cell's labels as one piece of text."""
        return cell_names(self.labels)

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95, **options: Any) -> Any:
        """Draw each measure in a panel of its own, on the axes `ax` if given. Returns the axes.

        `measure="RR"` draws one alone, and `prior=True` overlays what the priors imply.
        """
        from bayesbin.plots.effects import plot_effects

        return plot_effects(self, ax, ci_prob, **options)

    def sheet(self) -> Summary:
        table = self.summary()
        for name in self.labels:
            table[name] = shown_labels(table[name])
        return Summary(self.title, self.facts, table, self.notes)


def notes_by_name(results: Mapping[Any, Estimates]) -> list[str]:
    """Each note once, after the names of the results that it is about unless it is about all."""
    owners: dict[str, list[str]] = {}
    for name, result in results.items():
        for note in dict.fromkeys(result.notes):
            owners.setdefault(note, []).append(str(name))
    return [
        note if len(names) == len(results) else f"{', '.join(names)}: {note}"
        for note, names in owners.items()
    ]
