"""The top of separated text: what separates its cells, and which row is the header."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from bayesbin.design.labels import trimmed
from bayesbin.errors import BayesbinError, listing
from bayesbin.io.cells import MISSING, is_number
from bayesbin.io.files import Content

_TOP_ROWS = 100
_SAMPLED_ROWS = 25
_TOP_BYTES = 2**20


class Grid:
    """UTF-8 text. Rows are numbered from 1, as a spreadsheet shows them."""

    def __init__(self, content: Content, separator: str | None) -> None:
        start = content[:_TOP_BYTES].decode("utf-8-sig", "ignore")
        self.content, self.separator = content, separator or _separator(start)
        self.top = list(islice(self.rows_of(start), _TOP_ROWS))
        self.has_quotes = content.find(b'"') >= 0
        # R's write.table starts each row with its number in quotes, which the header does not name.
        self.has_row_names = bool(re.match(rf'".*\n"\d+"{re.escape(self.separator)}', start))

    def rows_of(self, text: str) -> Iterator[list[str]]:
        rows = csv.reader(io.StringIO(text, ""), delimiter=self.separator, skipinitialspace=True)
        return (list(map(trimmed, row)) for row in rows)

    def holds(self, names: list[str]) -> int:
        """The most of these names that any one row near the top holds."""
        return max((_matches(row, names) for row in self.top), default=0)

    def find_header(self, names: list[str]) -> int:
        """The row that holds `names` or, with none to go by, the first with the most words."""

        def fullness(number: int) -> tuple[int, int, bool]:
            row = self.top[number - 1]
            words = [cell for cell in row if cell and cell not in MISSING and not is_number(cell)]
            unnamed = len(words) > 1 and not row[0]  # as R and pandas leave their row labels
            return _matches(row, names), len(words) + unnamed, any(map(any, self.top[number:][:1]))

        header = max(range(1, len(self.top) + 1), key=fullness)
        row, below = self.top[header - 1], self.top[header:]
        cells = {(place, cell) for place, cell in enumerate(row) if cell}
        recur = cells <= {pair for other in below if other != row for pair in enumerate(other)}
        values = [c for _, c in cells if is_number(c) and not re.fullmatch(r"(19|20)\d\d", c)]
        if not _matches(row, names) and (recur or 3 * len(values) >= len(cells)):
            raise BayesbinError(
                f"It seems to have no header: row {header} reads like data ({listing(row, 6)}). "
                "Name its columns with names= (--names), or the header's row with header=."
            )
        return header


def _matches(row: list[str], names: list[str]) -> int:
    return len({cell.casefold() for cell in row} & {name.casefold() for name in names})


def _separator(text: str) -> str:
    import clevercsv

    # R's write.table puts spaces between cells, which only its quoted names tell from prose.
    candidates = " " if re.match(r'"[^"\n]*"( "[^"\n]*")+\r?\n', text) else ",;\t|"
    lines = (line for line in text[:50_000].splitlines() if any(c in line for c in candidates))
    sample = "\n".join(islice(lines, _SAMPLED_ROWS))
    dialect = clevercsv.Detector().detect(sample, delimiters=candidates)
    return (dialect and dialect.delimiter) or candidates[0]
