"""What every check returns."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesbin.results.display import Printable, Summary, number

# A review makes about six families of tests, so this keeps its false alarms near 1 or 2 in 100.
ALARM = 0.003


@dataclass(frozen=True, eq=False, repr=False)
class Check(Printable):
    """A table of figures. `problems` says what is wrong and what to try, and is empty if fine."""

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    problems: tuple[str, ...]
    counted: str = field(default="people", kw_only=True)  # the printed name of a `people` column

    @property
    def passed(self) -> bool:
        return not self.problems

    def summary(self) -> pd.DataFrame:
        """The figures, not rounded."""
        return self.table.copy()

    def sheet(self) -> Summary:
        has_labels = self.table.index.name is not None
        table = self.table.reset_index() if has_labels else self.table
        table = table.rename(columns=lambda name: name.replace("people", self.counted))
        return Summary(self.title, self.facts, table, self.problems)


@dataclass(frozen=True, eq=False, repr=False)
class Pictured(Check):
    def plot(self, ax: Any = None) -> Any:
        """Draw this check, on the axes `ax` if given. Returns the axes."""
        from bayesbin.plots.checks import draw

        return draw(self, ax)


def p_text(p_value: float) -> str:
    return "p < 0.0001" if p_value < 1e-4 else f"p = {number(p_value, 2)}"
