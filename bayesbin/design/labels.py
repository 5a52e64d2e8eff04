"""Text labels as people type them: which spellings are one label, and which are in doubt."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin.errors import BayesbinError

ANSWERS = {"yes", "no", "y", "n", "true", "false"}
MOST_NUMBERS_IN_TEXT = 10
BLANKS = " \t\r\n\x00\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_WIDE_DIGITS = {0xFF10 + digit: str(digit) for digit in range(10)} | {0xFF0E: "."}
NUMBER_LIKE = r"[-+]?[$£€]?[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? ?[%€]?"
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])", r"(?:1[89]|20)\d\d"
_DATES = [
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_DAY}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    rf"{_DAY}/{_DAY}/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d",
    rf"{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*(?:{_YEAR}|\d\d)",
    rf"(?:[a-z]+, )?{_MONTH}[- ]{_DAY}(?:st|nd|rd|th)?[-, ]+{_YEAR}",
]
DATE = rf"(?:{'|'.join(_DATES)})(?:[T :,]+\d\d?:\d\d.*)?|(?:-?\d+ days?,? )?\d+:\d\d:\d\d[.\d]*"


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(BLANKS))


def tidy_labels(series: pd.Series, factorized: Any = None) -> pd.Series:
    """Text without spaces around it, blanks as missing, and yes and no each spelt one way."""
    codes, labels = factorized or pd.factorize(series)
    tidy = pd.Series(labels, dtype="str").str.strip(BLANKS)
    if not tidy.str.isascii().all():
        tidy = tidy.str.normalize("NFC").str.translate(_WIDE_DIGITS)
    is_answer = tidy.str.lower().isin(ANSWERS)
    answers = tidy[is_answer]
    if len(answers) > 1:
        # One style for both answers, or "Yes" would sort before "no" and become the reference.
        usual = tidy[pd.Series(codes[is_answer.to_numpy()[codes] & (codes >= 0)]).mode()[0]]
        styles = (answers.str.lower(), answers.str.title(), answers.str.upper())
        tidy[is_answer] = next((style for style in styles if usual in style.array), styles[0])
    tidy = tidy.mask(tidy == "")
    if (tidy.array == labels.array).all():
        return series
    return pd.Series(tidy.array.take(codes, allow_fill=True), series.index, name=series.name)


def level_order(labels: pd.Index) -> Any:
    """The positions that sort labels: by value if every one is a number, and otherwise as text."""
    order = labels.argsort()
    if not labels.str.fullmatch(r"[-+]?(?:[0-9]+[.,]?[0-9]*|\.[0-9]+)").all():
        return order
    # Decimals, since floats cannot tell long identifiers apart.
    values = [Decimal(text.replace(",", ".")) for text in labels]
    return np.array(sorted(order, key=values.__getitem__), dtype=int)


def first_cell(series: pd.Series, labels: Any) -> str:
    """The first cell that holds one of these labels, and where it is."""
    first = series.isin(labels).to_numpy().argmax()
    return f"'{series.iloc[first]}' in row {series.index[first]}"


def refuse_numbers_in_text(series: pd.Series, labels: pd.Index, way_out: str) -> None:
    """A damaged numeric column must not become a factor with a level for each number."""
    if labels.str.match("[-+]?[0-9]").sum() > MOST_NUMBERS_IN_TEXT:
        _refuse_units(series, labels[: limits.GROUPS], way_out)
    like_numbers = labels.str.fullmatch(NUMBER_LIKE)
    if like_numbers.sum() > MOST_NUMBERS_IN_TEXT and not re.fullmatch(
        DATE, labels[like_numbers][0]
    ):
        if not like_numbers.all():
            stray = first_cell(series, labels[~like_numbers])
            raise BayesbinError(
                f"Column '{series.name}' is numeric except for {stray}. Correct or blank that "
                f"cell. {way_out}"
            )
        if len(marked := labels[pd.to_numeric(labels, errors="coerce").isna()]):
            raise BayesbinError(
                f"Column '{series.name}' holds numbers as text, such as "
                f"{first_cell(series, marked)}. Write them as plain numbers, with no currency or "
                f"percentage sign and no comma. {way_out}"
            )


def _refuse_units(series: pd.Series, labels: pd.Index, way_out: str) -> None:
    parts = labels.str.extract(r"^[-+]?[0-9][0-9.,]* ?([^\W\d][^\d]*)$")[0].value_counts()
    if len(parts) and parts.iloc[0] > max(MOST_NUMBERS_IN_TEXT, len(labels) / 2):
        example = first_cell(series, labels[labels.str.endswith(parts.index[0])])
        raise BayesbinError(
            f"Column '{series.name}' holds numbers with a unit, such as {example}. Write them as "
            f"plain numbers. {way_out}"
        )


def refuse_lookalikes(series: pd.Series, labels: pd.Index, way_out: str) -> None:
    if len(labels) > limits.FACTOR_LEVELS:  # identifiers, in which case may well count
        return
    spellings: dict[str, str] = {}
    for label in labels:
        essence = re.sub(r"\s+", " ", unicodedata.normalize("NFKC", label)).casefold().strip()
        other = spellings.setdefault(essence.removesuffix("."), label)
        if other != label:
            raise BayesbinError(
                f"Column '{series.name}' has {first_cell(series, [other])} and "
                f"{first_cell(series, [label])}, which differ only in case, spacing or a full "
                f"stop. Spell them alike. {way_out}"
            )
