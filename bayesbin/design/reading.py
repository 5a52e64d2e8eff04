"""Read a user's file into a table, or say what in it is ambiguous and where."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayesbin.design.body import Body, values_of, without_blanks_and_notes, without_totals
from bayesbin.design.cells import DASHES, MISSING, NUMBER, Cells
from bayesbin.design.formula import parse_formula
from bayesbin.design.grid import Grid, open_grid
from bayesbin.design.labels import first_cell
from bayesbin.errors import BayesbinError, require_option, unknown, whole_number


def read_data(
    path: str | os.PathLike[str],
    *,
    formula: str | None = None,
    columns: Iterable[str] = (),
    sheet: str | None = None,
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    na_values: Iterable[object] = (),
    keep_default_na: bool = True,
    categorical: Iterable[str] = (),
    totals: str = "refuse",
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Read a local CSV, TSV or Excel file. What is ambiguous is refused, never guessed.

    With `formula`, or further `columns`, the header is the row that holds those columns, and only
    they must be unambiguous. The other options answer a refusal: the workbook's `sheet`, the
    `header`'s row (from 1), the separator `sep`, the `decimal` mark, `na_values` beside or instead
    of the usual spellings, `categorical` columns whose labels are meant as they are, and whether
    to "drop" or "keep" rows that look like `totals`. `row_numbers=True` indexes the table by the
    file's own rows, which later messages then cite.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "trial.csv")
    ...     _ = file.write_text("Our trial\\n\\ndied;dose\\nyes;2,5\\nno;1,25\\nNo;n/a\\nno;1\\n")
    ...     read_data(file).to_dict("list")
    {'died': ['yes', 'no', 'no', 'no'], 'dose': [2.5, 1.25, nan, 1.0]}
    """
    require_option("choice for totals", totals, ["refuse", "drop", "keep"])
    if decimal is not None:
        require_option("decimal mark", decimal, [".", ","])
    if sep is not None and not (isinstance(sep, str) and len(sep) == 1 and sep.isascii()):
        raise BayesbinError(f"sep must be one character, such as ';' or a tab, not {sep!r}.")
    wanted = _Wanted.of(formula, _texts(columns), _texts(categorical))
    if isinstance(na_values, Mapping):
        raise BayesbinError("na_values takes one list for every column, such as [-99], not a dict.")
    na_values = _texts(na_values)
    missing = na_values + (MISSING if keep_default_na else [])
    with _naming_the_file(path):
        grid = open_grid(_local(path), wanted.names, sheet, sep, decimal)
        if not any(map(any, grid.top)):
            raise BayesbinError("It is empty.")
        header = grid.find_header(wanted.names) if header is None else header
        row = grid.top[whole_number("header", header, 1, len(grid.top)) - 1]
        names = _column_names(row, header, wanted)
        grid.refuse_uncalculated(header, {i for i, name in enumerate(names) if name in wanted})
        continental = decimal == "," or _may_have_decimal_commas(grid)
        as_text = [i for i, name in enumerate(names) if continental or name in wanted.labels]
        usual = set(names) - set(wanted.labels) if keep_default_na else ()
        raw = grid.below(header, missing, as_text).set_axis(names, axis="columns")
        body = without_blanks_and_notes(raw, row, missing, usual)
        body = without_totals(body, totals, decimal)
        for name in wanted.outcomes:
            _refuse_doubtful_counts(body[name], raw[name], missing)
        table = _typed(body, wanted, decimal, grid.separator)
    # A code for missing is also missing when written as -99,0 or with spaces around it.
    if codes := pd.to_numeric(pd.Series(na_values), errors="coerce").dropna().tolist():
        for name, numbers in table.select_dtypes("number").items():
            table[name] = numbers.mask(numbers.isin(codes))
    unnamed = [name for name, cell in zip(names, row, strict=True) if not cell]
    table = table.drop(columns=[name for name in unnamed if table[name].isna().all()])
    return table if row_numbers else table.reset_index(drop=True)


@dataclass(frozen=True)
class _Wanted:
    """The columns that the user means to use."""

    names: list[str]
    labels: list[str]  # those to be kept as they are written
    outcomes: list[str]
    groups: set[str]  # those that only name groups, where 12 and 12b may stand side by side
    all_others: bool  # with no column named, or a dot in the formula

    @classmethod
    def of(cls, formula: str | None, columns: list[str], labels: list[str]) -> "_Wanted":
        if formula is None:
            return cls(columns + labels, labels, [], set(), not columns)
        dot = "\0"  # no column has this name
        parsed = parse_formula(formula, (dot,))
        outcomes, predictors = list(parsed.outcome_columns), set(parsed.predictors)
        names = [*columns, *outcomes, *(name for name in parsed.predictors if name != dot), *labels]
        return cls(names, labels, outcomes, predictors - set(parsed.variables), dot in predictors)

    def __contains__(self, name: str) -> bool:
        return self.all_others or name in self.names


@contextmanager
def _naming_the_file(path: object) -> Iterator[None]:
    try:
        yield
    except (pd.errors.ParserError, csv.Error) as error:
        raise BayesbinError(
            f"Cannot read '{path}'. Look for a quote that is never closed, or a row with too many "
            f"cells ({str(error).strip()})."
        ) from None
    except (OSError, ValueError) as error:
        reason = f"{error.strerror}." if isinstance(error, OSError) else str(error).strip()
        raise BayesbinError(f"Cannot read '{path}'. {reason}") from None


def _texts(given: Any) -> list[str]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(item) for item in ([given] if is_one else given) if item is not None]


def _local(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise BayesbinError(f"Give the path of a file, not a {type(path).__name__}.")
    if re.match(r"\w\w+://", str(path)):
        raise BayesbinError("Only local files are read. Download it first.")
    return Path(os.path.expanduser(path))


def _column_names(row: list[str], header: int, wanted: _Wanted) -> list[str]:
    names = [cell or f"Unnamed: {position}" for position, cell in enumerate(row)]
    for name in wanted.names:
        alike = [other for other in names if other.casefold() == name.casefold()]
        if name not in names and (len(set(alike)) != 1 or alike[0] in wanted.names):
            advice = f"The header was taken from row {header}: header= (--header) names another."
            if len(row) == 1:
                advice += " If cells were not told apart, name the separator with sep= (--sep)."
            raise unknown("column", name, filter(None, row), advice)
        if name not in names:
            names = [name if other in alike else other for other in names]
    for name, count in Counter(names).items():
        places = [position for position, other in enumerate(names) if other == name]
        if count > 1 and name in wanted:
            raise BayesbinError(
                f"The name '{name}' is a duplicate: in row {header} it heads columns "
                f"{' and '.join(str(place + 1) for place in places)}. Rename all but one."
            )
        for place in places if count > 1 else ():
            names[place] = f"{name} (column {place + 1})"
    return names


def _may_have_decimal_commas(grid: Grid) -> bool:
    """If so, pandas must not take "2.500" for two and a half."""
    cells = (cell for row in grid.top for cell in row if "," in cell)
    return grid.separator == ";" or any(re.fullmatch(NUMBER[","], cell) for cell in cells)


def _refuse_doubtful_counts(outcome: Any, raw: pd.Series, missing: list[str]) -> None:
    if not isinstance(outcome, Cells):
        return
    if len(percentages := outcome.labels[outcome.labels.str.fullmatch(r"[\d.,]+\s?%")]):
        raise BayesbinError(
            f"Column '{raw.name}' has the percentage {first_cell(outcome.text, percentages)}. "
            "Give the number of events, and the number of trials in another column."
        )
    cells = raw.astype("str").str.strip()
    dashes = [dash for dash in DASHES if dash not in missing]
    if cells.isin(dashes).any() and (outcome.numbers(".") > 2).any():
        raise BayesbinError(
            f"Column '{raw.name}' has {first_cell(cells, dashes)}, which could mean zero or "
            "missing. Write 0, or name the dash in na_values= (--na-values)."
        )


def _typed(body: Body, wanted: _Wanted, decimal: str | None, separator: str) -> pd.DataFrame:
    numeric = [c for c in body.values() if isinstance(c, Cells) and c.is_number.all()]
    evident = {mark for cells in numeric if len(cells.marks) == 1 for mark in cells.marks}
    if not evident and separator != ";":
        evident = {"."}
    # The decimal mark that the file's other columns, or else its separator, point to.
    likely = evident.pop() if len(evident) == 1 else None
    result = {}
    for name, column in body.items():
        result[name] = values_of(column)
        if name in wanted.labels:
            result[name] = column.text.astype("category")
        elif isinstance(column, Cells):
            try:
                result[name] = column.read(decimal, likely)
            except BayesbinError as error:
                if name in wanted and name not in wanted.groups:
                    unless = " With formula=, only a model's own columns are checked."
                    raise BayesbinError(f"{error}{unless * wanted.all_others}") from None
    return pd.DataFrame(result, copy=False)
