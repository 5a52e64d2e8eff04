"""What a paper's tables share: a layout in text, and the ways to hand it over."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import ClassVar

import pandas as pd

from bayesbin.io import export
from bayesbin.io.typesetting import INDENT, depth, html_page, html_table, latex_table
from bayesbin.results.display import Printable, Summary


@dataclass(frozen=True, eq=False)
class _Layout(Summary):
    """Every row is shown, with its label to the left."""

    def text(self) -> str:
        rows = [list(self.table), *_spaced(self.table).to_numpy(str).tolist()]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
        notes = [fill(note, 96, subsequent_indent="  ") for note in self.notes]
        return "\n".join([self.title, "", *map(str.rstrip, lines), "", *notes])

    def html(self) -> str:
        table = html_table(self.title, self.table, self.notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'

    def markdown(self) -> str:
        notes = [f"{export.markdown_text(note)}\n" for note in self.notes]
        title = f"**{export.markdown_text(self.title)}**\n"
        return "\n".join([title, export.markdown_table(self.table), *notes])


def _spaced(table: pd.DataFrame) -> pd.DataFrame:
    """Indented by plain spaces, which any program reads whatever encoding it assumes."""
    spaced = table.copy()
    spaced.isetitem(0, ["  " * depth(cell) + cell.lstrip(INDENT) for cell in table.iloc[:, 0]])
    return spaced


@dataclass(frozen=True, eq=False, repr=False)
class PaperTable(Printable):
    """A table laid out for a paper, over the figures that it was made from."""

    title: str
    table: pd.DataFrame
    figures: pd.DataFrame
    notes: tuple[str, ...]
    _csv_is_formatted: ClassVar[bool] = True

    def _printed(self) -> Summary:
        return _Layout(self.title, {}, self.table, self.notes)

    def to_csv(
        self, path: str | Path | None = None, *, formatted: bool | None = None
    ) -> str | None:
        """Export the table as CSV, safe to open in a spreadsheet.

        A cell that a spreadsheet would run as a formula gets a leading quote. The notes are left
        out.

        Parameters
        ----------
        path : str or pathlib.Path, optional
            The file to write, in UTF-8.
        formatted : bool, optional
            True gives the table as it is laid out, which is the default for `bb.table`. False
            gives the numbers of `summary()`, which is the default for Table 1.

        Returns
        -------
        str or None
            The text, or None if it was written to `path`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> described = bb.classical.table_one(bb.load_data("indo_rct"), variables=["male"])
        >>> described.to_csv(formatted=True).splitlines()
        ['Variable,Overall', 'People,602', '"male, n (%)",126 (20.9%)']
        """
        is_formatted = self._csv_is_formatted if formatted is None else formatted
        return export.to_csv(_spaced(self.table) if is_formatted else self.figures, path)

    def to_latex(self, path: str | Path | None = None) -> str | None:
        """Export the table as LaTeX, with its title and notes.

        The document needs the booktabs package. Labels are escaped, so that they stay text.

        Parameters
        ----------
        path : str or pathlib.Path, optional
            The file to write, in UTF-8.

        Returns
        -------
        str or None
            A `table` environment, or None if it was written to `path`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> "0.54 (0.35 to 0.84)" in bb.table(fit).to_latex()
        True
        """
        return export.delivered(latex_table(self.title, self.table, self.notes), path, "table.tex")

    def to_html(self, path: str | Path | None = None) -> str | None:
        """Export the table as a web page, with its title and notes.

        Open the page in Word, or copy it there from a browser: it keeps its rules and alignment.

        Parameters
        ----------
        path : str or pathlib.Path, optional
            The file to write, in UTF-8.

        Returns
        -------
        str or None
            The page, or None if it was written to `path`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit_ml()
        >>> "0.54 (0.35 to 0.84)" in bb.table(fit).to_html()
        True
        """
        page = html_page(self.title, html_table(self.title, self.table, self.notes))
        return export.delivered(page, path, "table.html")
