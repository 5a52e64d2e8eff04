"""How each method did over the replicates, with the Monte Carlo error of every figure."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.measures import Measure
from bayesbin.errors import require_option, whole_number
from bayesbin.io.rounding import number
from bayesbin.results.display import Printable, Summary
from bayesbin.simulation.plan import Plan

METRICS = ["bias", "rmse", "coverage", "width", "power"]
_NOTHING = (np.nan, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Study(Printable):
    """A finished simulation study, as `simulate` and `prior_study` return it.

    `summary()` has each method's performance, and `results` each replicate's estimates and
    failures.

    Attributes
    ----------
    facts : dict of str to str
        The scenario, the methods and the seed, in words.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial, methods = bb.simulation.two_arm_trial(0.4, 0.2), {"ml": bb.simulation.ML()}
    >>> study = bb.simulate(trial, methods, sizes=200, replicates=5, random_seed=1)
    >>> len(study.results)  # 5 replicates of the RD, RR and OR
    15
    """

    plan: Plan
    facts: dict[str, str]
    cautions: tuple[str, ...]
    _results: pd.DataFrame

    @property
    def results(self) -> pd.DataFrame:
        """One row for each size, replicate, method and quantity, on the quantity's own scale."""
        return self._results.copy(deep=False)

    @property
    def random_seed(self) -> int:
        """The seed that repeats this study, also when none was given."""
        return self.plan.seed

    def data(self, n: int, replicate: int) -> pd.DataFrame:
        """Rebuild the data set that every method saw in one replicate.

        Parameters
        ----------
        n : int
            One of the study's sizes.
        replicate : int
            The replicate's number, counting from 0.

        Returns
        -------
        pandas.DataFrame
            The simulated people, with their outcomes.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial, methods = bb.simulation.two_arm_trial(0.4, 0.2), {"ml": bb.simulation.ML()}
        >>> study = bb.simulate(trial, methods, sizes=200, replicates=5, random_seed=1)
        >>> study.data(200, replicate=0).shape
        (200, 2)
        """
        require_option("size", str(n), map(str, self.plan.sizes))
        replicate = whole_number("replicate", replicate, 0, self.plan.replicates - 1)
        with numerical_work():
            return self.plan.table(int(n), replicate)

    @cached_property
    def _summary(self) -> pd.DataFrame:
        keys, rows = ["n", "method", "quantity"], []
        with numerical_work():
            for key, cell in self._results.groupby(keys, sort=False):
                measure = self.plan.measure(key[-1])
                rows.append(dict(zip(keys, key, strict=True)) | _performance(cell, measure))
        return pd.DataFrame(rows)

    def summary(self) -> pd.DataFrame:
        """Tabulate each method's bias, RMSE, coverage, width and power.

        Coverage is how often the interval holds the truth, and power how often it excludes no
        effect, on either side.

        Returns
        -------
        pandas.DataFrame
            For each `n`, `method` and `quantity`: the `truth`, then `bias`, `rmse`, `coverage`,
            `width` and `power`, each with its Monte Carlo standard error in a column ending
            `_mcse`. `failed` counts data sets without an estimate; where there are any, the row is
            `conditional` on one existing. `scale` is "log" where bias, RMSE and width are of the
            log of a ratio.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial, methods = bb.simulation.two_arm_trial(0.4, 0.2), {"ml": bb.simulation.ML()}
        >>> study = bb.simulate(trial, methods, sizes=200, replicates=5, random_seed=1)
        >>> study.summary().set_index("quantity").truth.round(3).to_dict()
        {'RD': -0.2, 'RR': 0.5, 'OR': 0.375}
        """
        return self._summary.copy()

    def failures(self) -> pd.DataFrame:
        """Count the data sets that gave no estimate.

        Returns
        -------
        pandas.DataFrame
            A `count` for each `n`, `method`, `quantity` and reason, which is in `failure`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial, methods = bb.simulation.two_arm_trial(0.4, 0.2), {"ml": bb.simulation.ML()}
        >>> study = bb.simulate(trial, methods, sizes=200, replicates=5, random_seed=1)
        >>> study.failures().empty
        True
        """
        failed = self._results[self._results.failure != ""]
        counts = failed.groupby(["n", "method", "quantity", "failure"], sort=False).size()
        return counts.reset_index(name="count")

    @property
    def failure_notes(self) -> list[str]:
        """A note for each method that gave no estimate for some data sets.

        :meta private:
        """
        notes, total = [], self.plan.replicates
        for method, rows in self.failures().groupby("method", sort=False):
            counts = rows.groupby(["n", "quantity"])["count"].sum().groupby("n").agg(["min", "max"])
            where = "; ".join(
                f"{f'{low:,} to ' * (low < high)}{high:,} of {total:,} at n = {n:,}"
                for n, low, high in counts.itertuples()
            )
            notes.append(
                f"'{method}' gave no estimate for some data sets ({where}). Its figures there are "
                "conditional on an estimate existing. The commonest reason: "
                + rows.groupby("failure")["count"].sum().idxmax()
            )
        return notes

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything about this study that needs care."""
        return *self.failure_notes, *self.cautions

    def plot(
        self, quantity: str | None = None, ax: Any = None, *, metrics: Any = tuple(METRICS)
    ) -> Any:
        """Draw each metric against the sample size, with a line for each method.

        Parameters
        ----------
        quantity : str, optional
            The quantity to show, such as "RR". By default the study's first.
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.
        metrics : str or sequence of str, optional
            Any of "bias", "rmse", "coverage", "width" and "power", which each get a panel. By
            default all five.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> trial, methods = bb.simulation.two_arm_trial(0.4, 0.2), {"ml": bb.simulation.ML()}
        >>> study = bb.simulate(trial, methods, sizes=200, replicates=5, random_seed=1)
        >>> bias, coverage = study.plot("RR", metrics=["bias", "coverage"])
        """
        from bayesbin.plots.simulation import plot_study

        return plot_study(self, quantity, metrics, ax)

    def _printed(self) -> Summary:
        summary = self._summary
        table = summary[["n", "method", "quantity", "truth"]]
        table["method"] += np.where(summary.conditional, "*", "")
        for name in METRICS:
            table[name] = list(map(with_error, summary[name], summary[f"{name}_mcse"]))
        table["failed"] = summary.failed
        key = (
            "Monte Carlo standard errors are in brackets. Bias, RMSE and width of ratios are on "
            f"the log scale. Power is how often the {self.plan.ci_prob * 100:g}% interval excludes "
            "no effect, on the right side or the wrong one."
        )
        marked = [f"* {note}" for note in self.failure_notes]
        return Summary("Simulation study", self.facts, table, [key, *marked, *self.cautions])


def with_error(value: float, error: float) -> str:
    if np.isnan(value):
        return "-"
    if abs(value) >= 10 or np.isnan(error) or 0 < abs(value) + error < 0.003:
        return f"{number(value)} ({number(error, 2)})"
    return f"{value:.3f} ({error:.3f})"


def mean_and_error(values: Array) -> tuple[float, float]:
    if not len(values):
        return _NOTHING
    spread = values.std(ddof=int(values.dtype != bool)) if len(values) > 1 else np.nan
    return float(values.mean()), float(spread / np.sqrt(len(values)))


def _performance(cell: pd.DataFrame, measure: Measure) -> dict[str, Any]:
    figures = cell[["truth", "estimate", "ci_lower", "ci_upper"]].to_numpy()
    usable = ~np.isnan(figures[:, 1])
    truth, estimate, lower, upper = measure.scale.apply(figures[usable].T)
    null = measure.scale.apply(np.nan if measure.null is None else measure.null)
    square, square_error = mean_and_error((estimate - truth) ** 2)
    found = {
        "bias": mean_and_error(estimate - truth),
        "rmse": (np.sqrt(square), square_error / (2 * np.sqrt(square))),
        "coverage": mean_and_error((lower <= truth) & (truth <= upper)),
        "width": mean_and_error(upper - lower),
        "power": _NOTHING if np.isnan(null) else mean_and_error((lower > null) | (upper < null)),
    }
    row: dict[str, Any] = {"truth": np.median(figures[:, 0])}
    for name, (value, error) in found.items():
        row |= {name: value, f"{name}_mcse": error}
    failed = int((~usable).sum())
    scale = "log" if measure.log_scale else "own"
    return row | {"failed": failed, "conditional": failed > 0, "scale": scale}
