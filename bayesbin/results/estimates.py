"""Labelled quantities with their uncertainty: the one table shape of every estimand."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.design.columns import label
from bayesbin.effects.margin import Margin
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS, Draws, Uncertain
from bayesbin.errors import BayesbinError, choose, listing, proportion
from bayesbin.io.rounding import shown_labels
from bayesbin.results.display import Printable, Summary
from bayesbin.results.probability import Probability, monte_carlo_error, remedy_for
from bayesbin.results.thresholds import COLUMNS as EVENT_COLUMNS
from bayesbin.results.thresholds import Event, events

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Printable):
    """Labelled quantities with their uncertainty, such as `fit.slopes()` returns.

    Each cell, such as a contrast in a subgroup, has the same measures. `Effects`, `Curve` and the
    classical methods' effects are all kinds of `Estimates`.

    Attributes
    ----------
    title : str
        What was estimated.
    facts : dict of str to str
        The labelled lines that are printed above the table.
    labels : pandas.DataFrame
        A row for each cell.
    measures : dict
        The measures, by name.
    notes : tuple of str
        Everything about the result that needs care.
    margin : Margin or None
        The `measure` and the `value` of a margin that takes the place of "no effect".

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> fit.slopes("arsenic").summary().estimate.round(2).tolist()
    [0.11]
    """

    title: str
    facts: dict[str, str]
    labels: pd.DataFrame
    measures: dict[str, Measure]
    averages: Uncertain  # by cell, the figures that each measure is a function of
    notes: tuple[str, ...]
    margin: Margin | None = field(default=None, kw_only=True)

    def threshold(self, name: str) -> float | None:
        """What a measure is judged against: its margin if it has one, or else no effect.

        :meta private:
        """
        has_margin = self.margin is not None and self.margin.measure == name
        return self.margin.value if self.margin and has_margin else self.measures[name].null

    def measure(self, name: str) -> Uncertain:
        """Return a measure's values in each cell, with their uncertainty.

        :meta private:
        """
        return choose("measure", name, self.measures).across(self.averages)

    @cached_property
    def _summaries(self) -> dict[float, pd.DataFrame]:
        return {}

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate each measure in each cell, not rounded.

        A posterior gives its median, its MAD_SD (a robust standard deviation) and an equal-tailed
        credible interval. Maximum likelihood gives the estimate, its standard error and a
        confidence interval.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The labels, such as `contrast`, then `measure`, `estimate`, `std_error`, `ci_lower` and
            `ci_upper`. `invalid_share` is added if any draws were left out for an invalid risk.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> fit.effects().summary().set_index("measure").estimate.round(2).to_dict()
        {'risk0': 0.17, 'risk1': 0.09, 'RD': -0.08, 'RR': 0.54, 'OR': 0.49}
        """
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
        """The draws, with a variable for each measure, by `chain`, `draw` and the labels.

        The labels are `contrast` and any `by` columns. Only a posterior has draws.
        """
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
        """Find the posterior probability that a measure is below a value, above one, or between.

        Parameters
        ----------
        measure : str
            The measure, such as "RD", "RR" or "OR".
        below, above : float, optional
            The upper and the lower bound, within the measure's range. Give one or both.

        Returns
        -------
        Probability or pandas.Series
            For one contrast, a float that shows its Monte Carlo error, which is its `mcse`.
            Otherwise a Series indexed by the labels, with the errors in `attrs["mcse"]`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> fit.effects().probability("RR", below=1) > 0.99
        True
        """
        shares, errors = self.shares_within(measure, below, above)
        if len(shares) == 1:
            return Probability(shares[0], errors[0], remedy_for(self.facts))
        index = self.labels.set_index(list(self.labels.columns)).index
        series = pd.Series(shares, index, name="probability")
        series.attrs["mcse"] = errors.tolist()
        return series

    def probabilities(
        self, *, rope: tuple[str, float, float] | None = None, **thresholds: Any
    ) -> pd.DataFrame:
        """Tabulate the posterior probabilities that measures are below thresholds.

        With no arguments, each difference and ratio is set against no effect, or its margin.

        Parameters
        ----------
        rope : (str, float, float), optional
            A region of practical equivalence: a measure and two limits, such as
            ``("OR", 1 / 1.1, 1.1)``.
        **thresholds : float or list of float
            By a measure's name, the values that it may be below, such as ``RR=[1, 0.9]``.

        Returns
        -------
        pandas.DataFrame
            The labels, such as `contrast`, then `measure`, `above`, `below`, the `probability` and
            its Monte Carlo error `mcse`. A threshold is a `below`, and the rope has both limits.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> table = fit.effects().probabilities(RR=[1, 0.6], rope=("OR", 1 / 1.1, 1.1))
        >>> table.probability.round(1).tolist()
        [1.0, 0.7, 0.0]
        """
        if not thresholds and rope is None:
            usual = {name: self.threshold(name) for name in self.measures}
            thresholds = {name: value for name, value in usual.items() if value is not None}
        if not (asked := events(thresholds, rope)):
            raise BayesbinError(f"Give thresholds for {listing(self.measures)}, by name.")
        if taken := [name for name in EVENT_COLUMNS if name in self.labels]:
            raise BayesbinError(f"The table would have two columns {listing(taken)}. Rename yours.")
        figures = np.empty((len(self.labels), len(asked), 4))
        for place, (name, above, below) in enumerate(asked):
            found = self.probability(name, below=below, above=above)
            # An exact probability comes without an error.
            errors = getattr(found, "attrs", {}).get("mcse", getattr(found, "mcse", 0))
            for column, values in enumerate([above, below, found, errors]):
                figures[:, place, column] = values
        names = [event.measure for event in asked]
        return self._tidy(names, EVENT_COLUMNS[1:], figures.reshape(-1, 4))

    def shares_within(
        self, measure: str, below: float | None, above: float | None = None
    ) -> tuple[Array, Array]:
        """By cell, the probability and its Monte Carlo error.

        :meta private:
        """
        ends = Event(measure, above, below).limits(self.measures)
        values = self._drawn(measure, "A probability")
        inside, shares = values.within(*ends), values.probability(*ends)
        shares[np.isnan(values.summary(0.5)[:, 0])] = np.nan
        by_cell = (
            replace(values, points=flags).by_chain.transpose(2, 0, 1)
            for flags in (inside, ~np.isnan(values.points))
        )
        return shares, np.where(np.isnan(shares), np.nan, [*map(monte_carlo_error, *by_cell)])

    def p_values(self) -> pd.DataFrame:
        """Test each contrast against no effect, after maximum likelihood.

        These are two-sided Wald tests, with ratios on the log scale. For a posterior, use
        `probability`.

        Returns
        -------
        pandas.DataFrame
            The labels, such as `contrast`, then `measure` and `p_value`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> fit.effects().p_values().set_index("measure").p_value.round(3).to_dict()
        {'RD': 0.004, 'RR': 0.006, 'OR': 0.005}
        """
        nulls = {name: m.null for name, m in self.measures.items() if m.null is not None}
        found = [self.measure(n).p_value(null, self.measures[n].scale) for n, null in nulls.items()]
        return self._tidy(list(nulls), ["p_value"], np.transpose(found).reshape(-1, 1))

    @property
    def cell_names(self) -> list[str]:
        """Each cell's labels as one piece of text.

        :meta private:
        """
        return cell_names(self.labels)

    def plot(
        self,
        ax: Any = None,
        *,
        ci_prob: float = 0.95,
        prior: "bool | Estimates" = False,
        measure: str | list[str] | None = None,
    ) -> Any:
        """Draw each measure in a panel of its own.

        A few contrasts of a posterior are drawn as densities, and anything else as a forest plot.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.
        ci_prob : float, default 0.95
            The probability of the intervals.
        prior : bool or Estimates, default False
            True overlays what the priors imply, for the `effects()` of a posterior. For other
            estimates, pass the same ones made from `model.sample_prior()`.
        measure : str or list of str, optional
            The measures to draw, such as "RR". By default the contrasts: RD, RR and OR.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> fit.effects().plot(measure="RR").get_xscale()
        'log'
        """
        from bayesbin.plots.effects import plot_effects

        return plot_effects(self, ax, ci_prob, prior, measure)

    def _printed(self) -> Summary:
        table = self.summary()
        for name in self.labels:
            table[name] = shown_labels(table[name])
        return Summary(self.title, self.stated_facts, table, self.notes)

    @property
    def picture_notes(self) -> tuple[str, ...]:
        """The `notes`, after a count of the people if some were dropped.

        :meta private:
        """
        people = self.facts.get("People", "").partition(";")[0]
        return (*[f"People: {people}."] * people.endswith("missing values"), *self.notes)

    @property
    def stated_facts(self) -> dict[str, str]:
        """The `facts`, and any margin.

        :meta private:
        """
        margin = {"Margin": f"{self.margin}, in place of no effect"} if self.margin else {}
        return self.facts | margin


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


def cell_names(labels: pd.DataFrame) -> list[str]:
    """Each cell's labels as one piece of text."""
    return [
        ", ".join(v if k == "contrast" else f"{k} = {label(v)}" for k, v in cell.items())
        for cell in labels.to_dict("records")
    ]
