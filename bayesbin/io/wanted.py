"""What a user has told the reader about the columns: which are needed, and as what."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bayesbin.design.expressions import Role
from bayesbin.design.formula import parse_formula
from bayesbin.errors import BayesbinError, unknown

_DOT = "\0"  # no column has this name


def texts(given: Any) -> list[str]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [str(item) for item in ([given] if is_one else given) if item is not None]


class Wanted:
    def __init__(self, formula: str | None, columns: Any, categorical: Any, na_values: Any) -> None:
        self._parsed = None if formula is None else parse_formula(formula, (_DOT,))
        self._roles = {} if self._parsed is None else self._parsed.roles
        self.outcomes = [] if self._parsed is None else list(self._parsed.outcome_columns)
        self.others, self.categorical = texts(columns), texts(categorical)
        self.is_everything = _DOT in self._roles or not (formula or self.others)
        by_column = na_values if isinstance(na_values, Mapping) else {None: na_values}
        self._missing = {name: texts(values) for name, values in by_column.items()}
        named = [*self.others, *self._roles, *self.categorical, *self._missing]
        self.names = [str(name) for name in named if name not in (None, _DOT)]

    def __contains__(self, name: str) -> bool:
        return self.is_everything or name in (*self.others, *self._roles, *self.categorical)

    def roles(self, name: str) -> set[Role]:
        return self._roles.get(name, set())

    def as_levels(self, name: str) -> bool:
        is_factor = (
            Role.LEVELS in self.roles(name) and self._parsed and self._parsed.only_labels(name)
        )
        return name in self.categorical or bool(is_factor)

    def missing(self, name: str) -> list[str]:
        """The user's own spellings of a missing value."""
        return self._missing.get(None, []) + self._missing.get(name, [])

    def without_codes(self, name: str, numbers: pd.Series) -> pd.Series:
        """A code for missing is also missing when it is written as -99.0 or -99,0."""
        if not (given := self.missing(name)):
            return numbers
        codes = pd.to_numeric(
            pd.Series(given).str.replace(r",(?!\d{3}$)", ".", regex=True), errors="coerce"
        )
        return numbers.mask(numbers.isin(codes.dropna()))

    def column_names(self, row: list[str], advice: str) -> list[str]:
        """A header's cells as names, in the letter case in which they were asked for."""
        names = [cell or f"Unnamed: {position}" for position, cell in enumerate(row)]
        for name in (name for name in self.names if name not in row):
            alike = {other for other in names if other.casefold() == name.casefold()}
            if len(alike) != 1 or (name not in alike and alike & set(self.names)):
                raise unknown("column", name, filter(None, row), advice)
            names = [name if other in alike else other for other in names]
        for name in (name for name, count in Counter(names).items() if count > 1):
            places = [position for position, other in enumerate(names) if other == name]
            if name in self:
                raise BayesbinError(
                    f"The name '{name}' is a duplicate: it heads columns "
                    f"{' and '.join(str(place + 1) for place in places)}. Rename all but one."
                )
            for place in places:
                names[place] = f"{name} (column {place + 1})"
        return names
