"""One way to show every result, as text in a terminal, as HTML in a notebook, or exported."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from textwrap import fill

import pandas as pd

from bayesbin.io import export
from bayesbin.io.rounding import formatted

_MOST_ROWS = 60


@dataclass(frozen=True, eq=False)
class Summary:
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

    def markdown(self) -> str:
        plain = export.markdown_text
        facts = "".join(f"- {plain(name)}: {plain(value)}\n" for name, value in self.facts.items())
        table = export.markdown_table(self.table.reset_index(drop=True))
        notes = [f"Note: {plain(note)}\n" for note in self.notes]
        return "\n".join(filter(None, [f"**{plain(self.title)}**\n", facts, table, *notes]))


class Printable(ABC):
    """A result that prints as a `Summary`."""

    __slots__ = ()

    @abstractmethod
    def _printed(self) -> Summary: ...

    def __repr__(self) -> str:
        return self._printed().text()

    def _repr_html_(self) -> str:
        return self._printed().html()

    def _exported(self) -> pd.DataFrame:
        """Printing may round or abridge, so `summary()` is exported where there is one."""
        return self.summary() if hasattr(self, "summary") else self._printed().table

    def to_csv(self, path: str | Path | None = None) -> str | None:
        """Export the table as CSV, not rounded and safe to open in a spreadsheet.

        Parameters
        ----------
        path : str or pathlib.Path, optional
            The file to write, in UTF-8.

        Returns
        -------
        str or None
            The text, or None if it was written to `path`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> fit.effects().to_csv().splitlines()[0]
        'contrast,measure,estimate,std_error,ci_lower,ci_upper'
        """
        return export.to_csv(self._exported(), path)

    def to_markdown(self, path: str | Path | None = None) -> str | None:
        """Export what is printed, notes included, as Markdown.

        Parameters
        ----------
        path : str or pathlib.Path, optional
            The file to write, in UTF-8.

        Returns
        -------
        str or None
            The text, or None if it was written to `path`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> fit.effects().to_markdown().splitlines()[0]
        '**Marginal effects of rx**'
        """
        return export.delivered(self._printed().markdown(), path, "table.md")


def printed(result: Printable) -> Summary:
    """What a result shows, for a page to lay out in its own way."""
    return result._printed()
