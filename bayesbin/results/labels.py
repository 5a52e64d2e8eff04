"""What a paper calls the variables and their levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesbin.design.columns import label
from bayesbin.design.origin import VARIABLE_LABELS
from bayesbin.errors import BayesbinError, unknown

type GivenLabels = Mapping[str, str | Mapping[Any, str] | tuple[str, Mapping[Any, str]]]

_FORM = (
    "labels= maps a column to its label, to its levels' labels, or to both, as in "
    "{'age': 'Age, years', 'rx': ('Treatment', {0: 'Placebo', 1: 'Drug'})}."
)
_AS_NUMBERS = {"False": "0", "True": "1"}


@dataclass(frozen=True)
class Labels:
    """The user's labels, then those of a Stata or SPSS file, then the names themselves."""

    variables: dict[str, str]
    levels: dict[str, dict[str, str]]

    @classmethod
    def of(cls, given: GivenLabels | None, *tables: pd.DataFrame) -> "Labels":
        if not isinstance(given, Mapping | None):
            raise BayesbinError(_FORM)
        variables, levels = dict[str, str](), dict[str, dict[str, str]]()
        for table in tables:
            variables |= table.attrs.get(VARIABLE_LABELS, {})
        columns = dict.fromkeys(name for table in tables for name in table.columns)
        # A saved fit keeps only some of its table's columns.
        is_whole = bool(tables) and not any("absent_column_advice" in t.attrs for t in tables)
        for name, entry in (given or {}).items():
            if is_whole and name not in columns:
                raise unknown("column", name, columns, "Correct it in labels=, or leave it out.")
            for part in entry if isinstance(entry, tuple | list) else [entry]:
                if isinstance(part, str):
                    variables[name] = part
                elif not isinstance(part, Mapping):
                    raise BayesbinError(_FORM)
                elif len({*map(str, part.values())}) < len(part):
                    raise BayesbinError(f"Two levels of '{name}' have one label. Tell them apart.")
                else:
                    levels[name] = {_key(value): str(text) for value, text in part.items()}
        return cls(variables, levels)

    def variable(self, name: str) -> str:
        return str(self.variables.get(name, name))

    def level(self, name: str, value: object) -> str:
        return self.levels.get(name, {}).get(_key(value), label(value))

    def group(self, name: str, value: object) -> str:
        """A level where no heading names its variable."""
        is_named = _key(value) in self.levels.get(name, {})
        return self.level(name, value) if is_named else f"{self.variable(name)} = {label(value)}"


def _key(value: object) -> str:
    return _AS_NUMBERS.get(label(value), label(value))


def in_words(names: list[str]) -> str:
    """As "a, b and c". Names that hold commas are parted by semicolons."""
    comma = "; " if any(", " in name for name in names) else ", "
    return " and ".join(filter(None, [comma.join(names[:-1]), *names[-1:]]))
