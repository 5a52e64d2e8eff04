"""Columns that would be fitted as something other than what they look like.

Each function gives the question to put to the user, or None.
"""

import re
from collections.abc import Container

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.design.labels import DATE, MOST_NUMBERS_IN_TEXT, NUMBER_LIKE, first_cell
from bayesbin.errors import plural

_MOST_CODES_IN_TEXT = 20
_OR_MORE = r"\+|(?:or|and|&) (?:more|over|above|older)"
_OR_LESS = r"(?:or|and|&) (?:less|fewer|under|below|younger)"
_BEYOND = r"[<>]=?|[≤≥]|over|under|(?:more|less|fewer) than"
_NINES = [10**digits - 1 for digits in range(2, 10)]
_KIN = [code for n in _NINES for code in (n - 1, n - 2, n // 9 * 8, n // 9 * 7, n + 0.9, n + 0.99)]
_KIN += [666, 6666, 996, 9996]
_CODES = np.array([*_NINES, *_KIN, *(-code for code in [1, 7, 8, 9, *_NINES, *_KIN])])


def about_text(series: pd.Series, labels: pd.Index, written: str) -> str | None:
    """For text that is about to become a factor. `written` is its name in a formula."""
    name, as_levels = series.name, f"If these are labels, write factor({written})."
    labels = labels[:10_000]
    if (is_date := labels.str.fullmatch(DATE, case=False)).sum() > len(labels) / 2:
        return (
            f"Column '{name}' holds dates or times, such as {first_cell(series, labels[is_date])}. "
            f"Turn it into numbers (such as days since a start date). {as_levels}"
        )
    if (is_number := labels.str.fullmatch(NUMBER_LIKE)).sum() < 2:
        return None  # one number among words makes no scale
    numbers = pd.to_numeric(labels[is_number], errors="coerce").to_numpy(float, na_value=np.nan)
    if not is_number.all():
        words = [word for word in labels[~is_number] if not _is_band(word, numbers)]
        if not words or labels[is_number].str.contains("[%$£€]").all():
            return None
        return (
            f"Column '{name}' mixes numbers with {first_cell(series, words)}. If that means "
            f"missing, blank it, or name it in read_data's na_values= (--na-values). {as_levels}"
        )
    if len(labels) > (MOST_NUMBERS_IN_TEXT if (numbers % 1).any() else _MOST_CODES_IN_TEXT):
        return (
            f"Column '{name}' holds {len(labels):,} different numbers as text, such as "
            f"{first_cell(series, labels)}. Convert it with pd.to_numeric. {as_levels}"
        )
    return None


def _is_band(word: str, numbers: Array) -> bool:
    """Whether it continues an ordinal scale, as `3+` does after 0, 1, 2, and `3a` after 1, 2."""
    if (numbers % 1).any():
        return False
    word, figures = word.lower(), [int(figure) for figure in re.findall(r"[0-9]{1,15}", word)]
    if re.fullmatch(r"[0-9]+ ?(?:-|\N{EN DASH}|to) ?[0-9]+", word):
        return not ((numbers > figures[0]) & (numbers < figures[1])).any()
    if re.fullmatch(rf"[0-9]+ ?(?:{_OR_MORE})", word):
        return bool(figures[0] >= numbers.max()) or not numbers.any()
    # Among scattered values, `<5` marks a measurement that was censored or a count withheld.
    is_scale = np.ptp(numbers) < len(numbers) + 1
    return bool(is_scale) and bool(
        re.fullmatch(rf"(?:{_BEYOND}) ?[0-9]+|[0-9]+ ?(?:{_OR_LESS})|[0-9][a-d]", word)
    )


def about_codes(
    name: str, values: Array, if_real: str, spoken: Container[float] = ()
) -> str | None:
    """For numbers that may hold a code for missing. Those `spoken` of in the formula are meant."""
    ends = [np.fmin.reduce(values), np.fmax.reduce(values)]
    if ends[1] != 9 and not np.isin(ends, _CODES).any():
        return None
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    codes = [code for code in _far_codes(distinct, counts) if abs(code) not in spoken]
    if not codes:
        return None
    is_code, listed = np.isin(distinct, codes), ", ".join(f"{code:.12g}" for code in codes)
    others = distinct[~is_code]
    options = " ".join(f"--na-values {name}={code:.12g}" for code in codes)
    return (
        f"Column '{name}' has {listed} in {plural(int(counts[is_code].sum()), 'row')}, far "
        f"outside its other values ({others[0]:g} to {others[-1]:g}), like a code for missing. "
        f"If so, blank it, or give read_data na_values={{'{name}': [{listed}]}} "
        f"({options}). If it is a real value, {if_real}."
    )


def _far_codes(distinct: Array, counts: Array) -> list[float]:
    ordinary = distinct[~np.isin(distinct, _CODES)]
    if len(distinct) < 3 or not len(ordinary):
        return []  # two values are an indicator, whatever their codes
    found: list[float] = []
    if distinct[-1] == 9:
        ordinary = ordinary[ordinary < 7]
        # Only after a short scale, such as 0, 1 or 1 to 5: doses of 1, 3 and 9 are real.
        if len(ordinary) > 1 and (np.diff(ordinary) == 1).all():
            above, span = distinct > ordinary[-1], np.ptp(ordinary)
            gap = 9 - ordinary[-1] if counts[above].sum() > 2 else (8 - ordinary[-1]) / 2
            is_apart = distinct[above][0] - ordinary[-1] > 2
            found += list(distinct[above]) * bool(gap >= span and is_apart)
    if not len(ordinary):
        return []
    for place in np.flatnonzero(distinct > max(ordinary[-1], 9)):
        codes, repeats = distinct[place:], counts[place:].sum()
        gap, span = codes[0] - distinct[place - 1], distinct[place - 1] - ordinary[0]
        # A long tail thins out, whereas a code piles up. And a lone 88 is more often real than 99.
        is_pile = repeats > max(2, counts[place - 1]) and place >= 10
        is_faint = repeats == 1 and codes[0] < 99
        if gap > span * (0.5 if is_pile else 3 if is_faint else 1):
            found += list(codes)
            break
    for place in np.flatnonzero(distinct < min(ordinary[0], 0))[::-1]:
        gap, span = distinct[place + 1] - distinct[place], ordinary[-1] - distinct[place + 1]
        # Where nothing else is negative, the sign sets a code apart however wide the range.
        is_faint = counts[: place + 1].sum() == 1 and distinct[place] > -77
        least = span if distinct[place + 1] < 0 else span / 2 if is_faint else 0
        if gap > max(least, 5):
            found += list(distinct[: place + 1])
            break
    return sorted(found)
