"""One way to show every result, as text in a terminal and as HTML in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill

import numpy as np
import pandas as pd

from bayesbin.uncertainty import COLUMNS

_MOST_ROWS = 60


@dataclass(frozen=True, eq=False)
class Sheet:
    """A title, labelled facts, a table and notes."""

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    notes: Sequence[str] = ()

    def text(self) -> str:
        width = max(map(len, self.facts), default=0) + 2
        facts = [f"{name + ':':<{width}}{value}" for name, value in self.facts.items()]
        table = formatted(self.table).to_string(index=False, max_rows=_MOST_ROWS)
        notes = [fill(f"Note: {note}", 96, subsequent_indent="  ") for note in self.notes]
        return "\n".join([self.title, *facts, "", table, *notes])

    def html(self) -> str:
        facts = "".join(f"<br>{escape(k)}: {escape(v)}" for k, v in self.facts.items())
        table = formatted(self.table).to_html(index=False, border=0, max_rows=_MOST_ROWS)
        notes = "".join(f"<p><em>Note:</em> {escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from reading a label between dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(self.title)}</strong>'
            f"{facts}</p>{table}{notes}</div>"
        )


class Shown(ABC):
    """A result that prints as its sheet."""

    @abstractmethod
    def sheet(self) -> Sheet: ...

    def __repr__(self) -> str:
        return self.sheet().text()

    def _repr_html_(self) -> str:
        return self.sheet().html()


def number(value: float, digits: int = 3) -> str:
    """A figure to `digits` significant digits, with an exponent only if it is extreme."""
    if np.isnan(value):
        return "-"
    if value == 0 or np.isinf(value):
        return f"{value + 0.0:g}"
    if not 1e-5 <= abs(value) < 1e7:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(digits - 1 - int(np.floor(np.log10(abs(value)))), 0)}f}"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its figures as text, each row's precise enough to show its interval."""
    shown = table.astype(object)
    digits = np.full(len(table), 3)
    if set(COLUMNS) <= set(table.columns):
        with np.errstate(all="ignore"):
            narrowness = np.log10(table.estimate.abs() / (table.ci_upper - table.ci_lower))
        digits = np.clip(np.nan_to_num(np.ceil(narrowness.to_numpy(float)) + 2, posinf=3), 3, 8)
    for name in table.select_dtypes("floating"):
        if name == "r_hat":
            shown[name] = [f"{value:.3f}" for value in table[name]]
        else:
            wanted = digits if name in COLUMNS and name != "std_error" else [3] * len(table)
            shown[name] = [number(v, int(d)) for v, d in zip(table[name], wanted, strict=True)]
    return shown
