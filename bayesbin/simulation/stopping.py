"""When simulated trials stopped, why, and what they had estimated by then."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import numerical_work
from bayesbin.errors import require_option, whole_number
from bayesbin.results.display import Printable, Summary
from bayesbin.simulation.analysis import measure_of
from bayesbin.simulation.looks import SequentialPlan
from bayesbin.simulation.performance import mean_and_error, with_error
from bayesbin.simulation.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class SequentialTrial(Printable):
    """How a trial with interim looks behaves, as `sequential_trial` returns it.

    Attributes
    ----------
    success : Rule
        The rule that stops a trial for success.
    futility : Rule or None
        The rule that stops it for futility, before the last look.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> trial, rule = sim.two_arm_trial(0.6, 0.1), sim.Rule("RR", below=1)
    >>> found = sim.sequential_trial(trial, looks=[200, 400], success=rule, replicates=20)
    >>> found.chance, found.expected_n
    (1.0, 200.0)
    """

    plan: SequentialPlan
    facts: dict[str, str]
    success: Rule
    futility: Rule | None
    _paths: pd.DataFrame  # may go on beyond a success
    _cautions: tuple[str, ...]

    @property
    def looks(self) -> tuple[int, ...]:
        """The number of people at each look."""
        return self.plan.looks

    @property
    def random_seed(self) -> int:
        """The seed that repeats the trials, also when none was given."""
        return self.plan.seed

    @cached_property
    def _history(self) -> pd.DataFrame:
        paths = self._paths
        wins, is_last = paths.probability >= self.success.probability, paths.n == self.looks[-1]
        is_futile = paths.futility_probability >= (self.futility or self.success).probability
        choices = ["success", "inconclusive", "futility"]
        decided = paths.assign(decision=np.select([wins, is_last, is_futile], choices, "continue"))
        earlier_wins = wins.groupby(paths.replicate).cumsum() - wins
        return decided[earlier_wins == 0].reset_index(drop=True)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each look of each trial, with its estimate, probabilities and `decision`."""
        return self._history.copy(deep=False)

    @cached_property
    def _ends(self) -> pd.DataFrame:
        return self._history[self._history.decision != "continue"].reset_index(drop=True)

    @property
    def results(self) -> pd.DataFrame:
        """The row of `history` at which each trial ended."""
        return self._ends.copy(deep=False)

    @cached_property
    def _figures(self) -> dict[str, tuple[float, float]]:
        ends, scale = self._ends, measure_of(self.success.quantity).scale
        known = ends[ends.failure == ""]
        with numerical_work():
            errors = scale.apply(known.estimate.to_numpy()) - scale.apply(known.truth.to_numpy())
        covered = (known.ci_lower <= known.truth) & (known.truth <= known.ci_upper)
        return {
            "chance": mean_and_error((ends.decision == "success").to_numpy()),
            "expected_n": mean_and_error(ends.n.to_numpy()),
            "bias": mean_and_error(errors),
            "coverage": mean_and_error(covered.to_numpy()),
        }

    @property
    def chance(self) -> float:
        """The chance of success at any look: the type I error, the power or the assurance."""
        return self._figures["chance"][0]

    @property
    def chance_mcse(self) -> float:
        """The Monte Carlo standard error of `chance`."""
        return self._figures["chance"][1]

    @property
    def expected_n(self) -> float:
        """The mean number of people when a trial ends."""
        return self._figures["expected_n"][0]

    @property
    def expected_n_mcse(self) -> float:
        """The Monte Carlo standard error of `expected_n`."""
        return self._figures["expected_n"][1]

    @property
    def bias(self) -> float:
        """The mean error of the estimate with which a trial ends. For a ratio, that of its log."""
        return self._figures["bias"][0]

    @property
    def bias_mcse(self) -> float:
        """The Monte Carlo standard error of `bias`."""
        return self._figures["bias"][1]

    @property
    def coverage(self) -> float:
        """How often the 95% interval with which a trial ends holds the truth."""
        return self._figures["coverage"][0]

    @property
    def chance_name(self) -> str:
        """What `chance` is under this truth: "Type I error", "Power" or "Assurance"."""
        if getattr(self.plan.scenario, "design_prior", ()):
            return "Assurance"
        return "Power" if self.success.is_true_of(self._ends.truth[0]) else "Type I error"

    def summary(self) -> pd.DataFrame:
        """Tabulate the chance of stopping at each look.

        Returns
        -------
        pandas.DataFrame
            For each look's `n`, the chance of stopping there for `success` and for `futility`, each
            with its Monte Carlo error in a column ending `_mcse`. They are shares of all trials,
            and not of those that reach the look.

        Examples
        --------
        >>> import bayesbin as bb
        >>> sim = bb.simulation
        >>> trial, rule = sim.two_arm_trial(0.6, 0.1), sim.Rule("RR", below=1)
        >>> found = sim.sequential_trial(trial, looks=[200, 400], success=rule, replicates=20)
        >>> found.summary().success.tolist()
        [1.0, 0.0]
        """
        ends, rows = self._ends, []
        for n in self.looks:
            success, futility = (
                mean_and_error(((ends.n == n) & (ends.decision == reason)).to_numpy())
                for reason in ("success", "futility")
            )
            rows.append((n, *success, *futility))
        columns = ["n", "success", "success_mcse", "futility", "futility_mcse"]
        return pd.DataFrame(rows, columns=columns)

    def data(self, n: int, replicate: int) -> pd.DataFrame:
        """Rebuild what one simulated trial had seen, or would have, at a look.

        Parameters
        ----------
        n : int
            One of the looks.
        replicate : int
            The trial's number, counting from 0.

        Returns
        -------
        pandas.DataFrame
            The people so far, with their outcomes.

        Examples
        --------
        >>> import bayesbin as bb
        >>> sim = bb.simulation
        >>> trial, rule = sim.two_arm_trial(0.6, 0.1), sim.Rule("RR", below=1)
        >>> found = sim.sequential_trial(trial, looks=[200, 400], success=rule, replicates=20)
        >>> found.data(200, replicate=0).shape
        (200, 2)
        """
        require_option("look", str(n), map(str, self.looks))
        replicate = whole_number("replicate", replicate, 0, self.plan.replicates - 1)
        with numerical_work():
            return self.plan.table(int(n), replicate)

    @property
    def notes(self) -> tuple[str, ...]:
        """Everything about these trials that needs care."""
        history, notes = self._history, [*self.success.doubts, *self._cautions]
        if len(reasons := history.failure[history.failure != ""]):
            notes.append(
                f"{len(reasons):,} of the {len(history):,} analyses gave no estimate. Such a look "
                "is no success, and a trial that ends on one is left out of the bias and the "
                f"coverage. The commonest reason: {reasons.mode()[0]}"
            )
        if self.futility is not None:
            wins = history[(history.decision == "success") & (history.n < self.looks[-1])]
            if both := (wins.futility_probability >= self.futility.probability).sum():
                notes.append(
                    f"{both:,} trials met both rules at one look, and count as successes. Check "
                    f"the futility rule, which stops a trial when {self.futility}."
                )
        return tuple(notes)

    def plot(self, ax: Any = None) -> Any:
        """Draw the chance of having stopped by each look, for success and for futility.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> sim = bb.simulation
        >>> trial, rule = sim.two_arm_trial(0.6, 0.1), sim.Rule("RR", below=1)
        >>> ax = sim.sequential_trial(trial, looks=[20, 40], success=rule, replicates=20).plot()
        """
        from bayesbin.plots.simulation import plot_stopping

        return plot_stopping(self, ax)

    def _printed(self) -> Summary:
        quantity, figures = self.success.quantity, self._figures
        estimated = f"log {quantity}" if measure_of(quantity).log_scale else quantity
        rules = {"Success": str(self.success)}
        if self.futility is not None:
            rules["Futility"] = f"{self.futility}, before the last look"
        found = {
            self.chance_name: "{:.4f} ({:.4f})".format(*figures["chance"]),
            "Expected n": "{:,.1f} ({:.1f})".format(*figures["expected_n"]),
            "Final estimate": f"bias of the {estimated} {with_error(*figures['bias'])}, "
            f"coverage of its 95% interval {with_error(*figures['coverage'])}",
        }
        key = "Monte Carlo standard errors are in brackets."
        facts = self.facts | rules | found
        return Summary("Trial with interim looks", facts, self.summary(), [key, *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class SuccessThreshold(SequentialTrial):
    """The threshold that holds a trial's type I error, as `success_threshold` returns it.

    It describes the trial under that threshold, and its `success` is the rule to use.

    Attributes
    ----------
    alpha : float
        The type I error that was asked for.
    threshold_range : tuple of float
        95% limits for the threshold, from Monte Carlo error alone.

    Examples
    --------
    >>> import bayesbin as bb
    >>> sim = bb.simulation
    >>> null, rule = sim.two_arm_trial(0.3, 0.3), sim.Rule("RR", below=1)
    >>> found = sim.success_threshold(null, looks=[50, 100], success=rule, replicates=1000)
    >>> found.chance <= found.alpha, found.success.probability == found.threshold
    (True, True)
    """

    alpha: float
    threshold_range: tuple[float, float]

    @property
    def threshold(self) -> float:
        """The posterior probability that success needs at every look."""
        return self.success.probability

    def _printed(self) -> Summary:
        low, high = self.threshold_range
        answer = f"{self.threshold:g} (allowing for Monte Carlo error, {low:.4f} to {high:.4f})"
        printed = super()._printed()
        title = f"Success threshold for a type I error of at most {self.alpha:g}"
        return replace(printed, title=title, facts={"Threshold": answer} | printed.facts)
