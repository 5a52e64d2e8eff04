"""A file's column of text, read as numbers or as labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesbin.arrays import Array
from bayesbin.design.labels import (
    first_cell,
    refuse_lookalikes,
    refuse_numbers_in_text,
    tidy_labels,
)
from bayesbin.errors import BayesbinError

MISSING = ["NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan"]
MISSING += ["NAN", "NULL", "Null", "null", "#NULL!", "\\N", ".", "..", "?"]
MISSING += ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]  # blank when read from a workbook
MISSING += ["#SPILL!", "#CALC!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#N/B", "#WAARDE!"]
MISSING += ["#DEEL/0!", "#N/D", "#VALEUR!", "#VALOR!", "#VALORE!", "#\xa1VALOR!", "#\xa1DIV/0!"]
DASHES = ["-", "--", "\N{EN DASH}", "\N{EM DASH}"]
# Among labels these may be labels: sodium, a name, a level for those who did not answer.
_MISSING_AMONG_NUMBERS = ["na", "nan", "missing"]
_GAPS = "' \xa0\u202f\N{RIGHT SINGLE QUOTATION MARK}"
_MINUS = "\N{MINUS SIGN}"
_THOUSANDS = {".": ",", ",": "."}


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark."""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_THOUSANDS[mark]}{_GAPS}]\d{{3}})+)"
    number = rf"[-+{_MINUS}]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return number.replace(r"\d", "[0-9]")  # the digits of other scripts do not convert


NUMBER = {mark: _number(mark) for mark in _THOUSANDS}


@dataclass
class Cells:
    """One column of text. The work is done once for each distinct value."""

    text: pd.Series

    @classmethod
    def of(cls, raw: pd.Series, missing: list[str], *, usual: bool) -> "Cells":
        """`usual` adds the spellings of a missing value that depend on the rest of the column."""
        cells = cls(raw.astype("str"))
        if (tidy := tidy_labels(cells.text, cells._coded)) is not cells.text:
            cells = cls(tidy)
        labels = cells.labels
        gone = labels.isin(missing)
        if usual:
            # Beside grades such as +, 2+ or pos, a dash is a negative result.
            is_graded = labels.str.contains(r"\+|^pos(?:itive)?\.?$", case=False).any()
            if not is_graded or cells.is_number.any():
                gone |= labels.isin(DASHES)
            doubtful = labels.str.lower().isin(_MISSING_AMONG_NUMBERS)
            if doubtful.any() and cells.is_number.any():
                gone |= doubtful
        return cls(cells.text.mask(cells.text.isin(labels[gone]))) if gone.any() else cells

    @cached_property
    def _coded(self) -> tuple[Array, pd.Index]:
        return pd.factorize(self.text)

    @property
    def labels(self) -> pd.Index:
        return self._coded[1]

    def by_row(self, of_labels: Array, missing: float = False) -> Array:
        """From a value for each label, one for each row."""
        return np.append(of_labels, missing)[self._coded[0]]

    @cached_property
    def _reads(self) -> dict[str, Array]:
        """For each decimal mark, the labels that are numbers with it."""
        return {mark: self.labels.str.fullmatch(pattern) for mark, pattern in NUMBER.items()}

    @property
    def is_number(self) -> Array:
        return self._reads["."] | self._reads[","]

    @property
    def marks(self) -> set[str]:
        """The decimal marks with which every number in the column can be read."""
        return {mark for mark, reads in self._reads.items() if reads[self.is_number].all()}

    @property
    def mark_of_counts(self) -> str:
        """A decimal mark that reads the column, and takes any "2,500" or "2.500" for a count."""
        if len(self.marks) < 2:
            return max(self.marks, default=".")
        return "." if self.labels.str.contains(",", regex=False).any() else ","

    @property
    def is_lone(self) -> Array:
        """The labels that only one row has."""
        return np.bincount(self._coded[0] + 1)[1:] == 1

    def numbers(self, mark: str) -> Array:
        """Each row's number, and NaN where it has none."""
        plain = self.labels.where(self._reads[mark])
        plain = plain.str.replace(f"[{_THOUSANDS[mark]}{_GAPS}]", "", regex=True)
        plain = plain.str.replace(mark, ".").str.replace(_MINUS, "-")
        return self.by_row(
            plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan), np.nan
        )

    def read(self, decimal: str | None, likely: str | None) -> pd.Series:
        """`decimal` is the mark that the user gave, and `likely` what the file suggests."""
        name, labels = self.text.name, self.labels
        if self.is_number.all():
            values = self.numbers(self._decimal_mark(decimal, likely))
            return whole_if_possible(pd.Series(values, self.text.index, name=name))
        if labels.str.lower().isin(["true", "false"]).all():
            truth = self.text.str.lower().map({"true": True, "false": False})
            return truth.astype("boolean" if truth.hasnans else bool)
        way_out = (
            "Name a spelling of a missing value with na_values= (--na-values), or keep the "
            f"labels as they are with categorical=['{name}'] (--categorical)."
        )
        refuse_numbers_in_text(self.text, labels, way_out)
        refuse_lookalikes(self.text, labels, way_out)
        return self.text

    def _decimal_mark(self, decimal: str | None, likely: str | None) -> str:
        marks, labels = self.marks, self.labels
        if not marks or (decimal is not None and decimal not in marks):
            mark = decimal or max(self._reads, key=lambda mark: self._reads[mark].sum())
            raise BayesbinError(
                f"Column '{self.text.name}' has {first_cell(self.text, labels[~self._reads[mark]])}"
                f", which is not a number where the decimal mark is '{mark}'. Use one decimal "
                "mark throughout."
            )
        if decimal is not None:
            return decimal
        # "2,500" is settled by a cell that uses that same sign in only one possible way.
        for sign in _THOUSANDS:
            has_sign = labels.str.contains(sign, regex=False)
            settled = not (self._reads["."] & self._reads[","])[has_sign].all()
            if has_sign.any() and not settled and not (sign == likely and sign in marks):
                raise BayesbinError(
                    f"Column '{self.text.name}' has {first_cell(self.text, labels[has_sign])}, "
                    f"where '{sign}' could mark decimals or thousands. Name the decimal mark with "
                    "decimal='.' or decimal=',' (--decimal), or correct the cell."
                )
        return likely if likely in marks else max(marks)


def whole_if_possible(series: pd.Series) -> pd.Series:
    """Integers, as the column would have been but for a blank row or a thousands separator."""
    is_whole = series.dtype == float and ((series == series.round()) & (series.abs() < 2**53)).all()
    return series.astype("int64") if is_whole else series
