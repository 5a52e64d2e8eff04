"""What every check returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesbin.io.rounding import number
from bayesbin.results.display import Printable, Summary

# A review makes about six families of tests, so this keeps its false alarms near 1 or 2 in 100.
ALARM = 0.003


@dataclass(frozen=True, eq=False, repr=False)
class Check(Printable):
    """The result of a model check: a table of figures, and any problems found.

    Print it to read it. Each function of `bb.checks` returns a kind of `Check`.

    Attributes
    ----------
    title : str
        The name of the check.
    facts : dict of str to str
        The labelled lines that are printed above the table.
    table : pandas.DataFrame
        The figures. `summary()` returns a copy.
    problems : tuple of str
        What is wrong and what to try. Empty if the check passed.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> check = bb.checks.vif(fit)
    >>> check.passed, check.problems
    (True, ())
    """

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    problems: tuple[str, ...]
    counted: str = field(default="people", kw_only=True)  # the printed name of a `people` column

    @property
    def passed(self) -> bool:
        """Whether the check found no problem."""
        return not self.problems

    def summary(self) -> pd.DataFrame:
        """Return the check's figures, not rounded.

        Returns
        -------
        pandas.DataFrame
            A copy of the table. The function that ran the check describes its columns.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
        >>> list(bb.checks.vif(fit).summary())
        ['vif', 'vif_unweighted', 'vif_between']
        """
        return self.table.copy()

    def _printed(self) -> Summary:
        has_labels = self.table.index.name is not None
        table = self.table.reset_index() if has_labels else self.table
        table = table.rename(columns=lambda name: name.replace("people", self.counted))
        return Summary(self.title, self.facts, table, self.problems)


@dataclass(frozen=True, eq=False, repr=False)
class Pictured(Check):
    def plot(self, ax: Any = None) -> Any:
        """Draw this check.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
        >>> ax = bb.checks.calibration(fit).plot()
        """
        from bayesbin.plots.checks import draw

        return draw(self, ax)


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {number(p_value, 2)}"
