"""A file's column of text, read as numbers or as labels."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin.design.labels import BLANKS, tidy_labels
from bayesbin.errors import BayesbinError

MISSING = ["NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "#NA", "<NA>", "NaN", "nan"]
MISSING += ["NAN", "NULL", "Null", "null", "#NULL!", "\\N", ".", "..", "?"]
MISSING += ["#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]  # blank when read from a workbook
MISSING += ["#SPILL!", "#CALC!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#N/B", "#WAARDE!"]
MISSING += ["#DEEL/0!", "#N/D", "#VALEUR!", "#VALOR!", "#VALORE!", "#\xa1VALOR!", "#\xa1DIV/0!"]
DASHES = ["-", "--", "\N{EN DASH}", "\N{EM DASH}"]
_GAPS = "' \xa0\u202f\N{RIGHT SINGLE QUOTATION MARK}"
_MINUS = "\N{MINUS SIGN}"
_THOUSANDS = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"[-+{_MINUS}]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, thousands in _THOUSANDS.items()
}
_SAMPLE = 1000
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
is_number = re.compile("|".join(_NUMBER.values())).fullmatch


@dataclass
class Cells:
    """One column. The work on text is done once for each distinct value."""

    text: pd.Series  # tidy, with missing values masked
    is_sampled: bool = False  # too varied to look at value by value, or known to be `plain`
    plain: pd.Series | None = None  # the numbers, if all are written as a program writes them

    @classmethod
    def of(cls, raw: pd.Series, missing: list[str], usual: bool) -> "Cells":
        """`usual` adds the spellings of a missing value that depend on the rest of the column."""
        first, missing = set(raw.array[:_SAMPLE].unique().tolist()), ["", *missing]
        if any(cell[:2] == ' "' for cell in first):  # a space after each separator
            raw = raw.str.replace(r'^ +"(.*)" *$', r"\1", regex=True).str.replace('""', '"')
        is_varied = len(first) > limits.FACTOR_LEVELS
        if is_varied and not any(is_number(cell.strip()) for cell in first):
            return cls(_without(raw.str.strip(BLANKS), missing), is_sampled=True)
        # The gaps that the first rows show are mostly all there are, and are quicker to look for.
        for gaps in ([*first.intersection(missing)], missing):
            text = _without(raw, gaps)
            if (plain := _plain_numbers(text, first.difference(missing), is_varied)) is not None:
                return cls(text, True, plain)
            if not is_varied:
                break
        cells = cls(raw)
        if (tidy := tidy_labels(raw, cells._coded)) is not raw:
            cells = cls(tidy)
        gone = (labels := cells.labels).isin(missing)
        # Beside grades such as +, 2+ or pos, a dash is a negative result. And Na may be sodium.
        if usual and cells.is_number.any():
            gone |= labels.str.lower().isin(["na", "nan", "missing", *DASHES])
        elif usual and not cells.match(r"(?i).*\+.*|pos(itive)?\.?").any():
            gone |= labels.isin(DASHES)
        return cls(_without(tidy, list(labels[gone]))) if gone.any() else cells

    @cached_property
    def _coded(self) -> tuple[Array, pd.Index]:
        return pd.factorize(self.text.iloc[:_SAMPLE] if self.is_sampled else self.text)

    @property
    def labels(self) -> pd.Index:
        """The distinct values, of the first rows alone if `is_sampled`."""
        return self._coded[1]

    @cached_property
    def _reads(self) -> dict[str, Array]:
        """For each decimal mark, the labels that are numbers with it."""
        return {mark: self.match(pattern) for mark, pattern in _NUMBER.items()}

    def match(self, pattern: str) -> Array:
        """The labels that are of this form."""
        return np.fromiter(
            map(bool, map(re.compile(pattern).fullmatch, self.labels.tolist())), bool
        )

    @property
    def is_number(self) -> Array:
        return self._reads["."] | self._reads[","]

    @cached_property
    def evidence(self) -> dict[str, str]:
        """The decimal marks that some number cannot be read without, each with its cell."""
        only = {mark: self._reads[mark] & ~self._reads[other] for mark, other in _THOUSANDS.items()}
        return {m: self.cell(own) for m, own in only.items() if own.any()}

    @cached_property
    def code(self) -> str | None:
        """The first cell, if any, whose leading zeros or many digits a number would not keep."""
        return self.cell(found) if (found := self.match("0[0-9].*|[0-9]{16,}")).any() else None

    def cell(self, chosen: Array) -> str:
        """The first cell that holds one of the chosen labels, and its row."""
        place = chosen.argmax()
        return (
            f"'{self.labels[place]}' in row {self.text.index[(self._coded[0] == place).argmax()]}"
        )

    def of_labels(self, mark: str) -> Array:
        """Each label's number with this decimal mark, and NaN where it has none."""
        plain = str.maketrans(mark + _MINUS, ".-", _THOUSANDS[mark] + _GAPS)
        pairs = zip(self.labels.tolist(), self._reads[mark], strict=True)
        return np.array(
            [float(cell.translate(plain)) if reads else np.nan for cell, reads in pairs]
        )

    def values(self, mark: str) -> pd.Series:
        if self.is_sampled:
            return pd.Series(np.nan, self.text.index) if self.plain is None else self.plain
        numbers = self.of_labels(mark)
        if self.text.hasnans:
            numbers = np.append(numbers, np.nan)
        elif ((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all():
            numbers = numbers.astype("int64")
        return pd.Series(numbers[self._coded[0]], self.text.index, copy=False)

    def numbers(self, given: str | None, likely: str | None) -> pd.Series:
        """`given` is the decimal mark that the user named, and `likely` what the file suggests."""
        name, evidence = self.text.name, self.evidence
        mark = given or (likely if likely in evidence else next(iter(evidence), likely))
        if other := next((cell for own, cell in evidence.items() if own != mark), None):
            raise BayesbinError(
                f"Column '{name}' has {other}, which is not a number where the decimal mark is "
                f"'{mark}'{f', as in {evidence[mark]}' if mark in evidence else ''}. Use one "
                "decimal mark throughout."
            )
        # "2,500" is settled by a cell that uses that same sign in only one possible way.
        for sign in () if given else sorted(_THOUSANDS.keys() - {mark}):
            has_sign = self.labels.str.contains(sign, regex=False)
            if has_sign.any() and (self._reads["."] & self._reads[","])[has_sign].all():
                raise BayesbinError(
                    f"Column '{name}' has {self.cell(has_sign)}, where '{sign}' could mark "
                    "decimals or thousands. Name the decimal mark with decimal='.' or decimal=',' "
                    "(--decimal), or correct the cell."
                )
        return self.values(mark or ".")


def _without(text: pd.Series, spellings: list[str]) -> pd.Series:
    """As `Series.mask`, but with no copy of the text."""
    if not spellings:
        return text
    masked = []
    for chunk in pa.chunked_array(pa.array(text)).chunks:
        if len(spellings) == 1 and not chunk.null_count:
            known = pc.not_equal(chunk, spellings[0])
        else:
            known = pc.invert(pc.is_in(chunk, pa.array([None, *spellings], chunk.type)))
        _, ends, letters = (pa.concat_arrays([chunk]) if chunk.offset else chunk).buffers()
        masked.append(chunk.from_buffers(len(chunk), ends, letters, known.buffers()[1]))
    return pd.Series(pa.chunked_array(masked), text.index, "str", text.name)


def _with_points(chunk: pa.Array) -> pa.Array:
    """Decimal commas as points. A point becomes a comma, which no plain number has."""
    known, ends, letters = chunk.buffers()
    letters = pa.py_buffer(letters.to_pybytes().translate(_SWAP_MARKS))
    return chunk.from_buffers(len(chunk), ends, letters, known, offset=chunk.offset)


def _plain_numbers(text: pd.Series, first: set[str], is_varied: bool) -> pd.Series | None:
    """For speed: the numbers, if Arrow reads every cell and no check could object to any."""
    cells, written = pa.chunked_array(pa.array(text)), "".join(first)
    with suppress(pa.ArrowInvalid):
        if re.fullmatch("[-0-9]+", written):
            numbers = cells.cast(pa.int64()).to_numpy()
            low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
            # No cell is padded if together they are as long as their signs and digits.
            length = len(cells) - cells.null_count + np.count_nonzero(numbers < 0)
            sizes, digits = np.abs(numbers) if low < 0 else numbers, len(f"{max(-low, high):.0f}")
            length += sum(np.count_nonzero(sizes >= 10**power) for power in range(1, digits))
            if digits < 16 and length == pc.sum(pc.binary_length(cells)).as_py():
                return pd.Series(numbers, text.index, copy=False)
        elif is_varied and len(marks := Cells(text.iloc[:_SAMPLE]).evidence) == 1:
            if "," in marks:
                cells = pa.chunked_array(map(_with_points, cells.chunks))
            numbers = cells.cast(pa.float64()).to_numpy()
            if np.count_nonzero(np.isfinite(numbers)) == len(cells) - cells.null_count:
                return pd.Series(numbers, text.index, copy=False)
    return None
