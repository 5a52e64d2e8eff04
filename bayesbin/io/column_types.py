"""Whether each of a file's columns is numbers, truth values or labels, or must be asked about."""

import pandas as pd

from bayesbin.design import doubts, origin
from bayesbin.design.columns import as_factor, label
from bayesbin.design.expressions import Role, quoted
from bayesbin.design.labels import first_cell, refuse_lookalikes, refuse_numbers_in_text
from bayesbin.errors import BayesbinError
from bayesbin.io.cells import DASHES, Cells
from bayesbin.io.wanted import Wanted


def typed_table(
    table: dict[str, Cells],
    raw: pd.DataFrame,
    wanted: Wanted,
    decimal: str | None,
    separator: str,
    unmarked: set[str],
) -> pd.DataFrame:
    """`unmarked` are a workbook's columns of true numbers, which have no decimal mark."""
    for name in wanted.outcomes:
        _refuse_doubtful_counts(table[name], raw[name], wanted.missing(name))
    measured = {name: cells for name, cells in table.items() if not wanted.as_levels(name)}
    likely, columns, merged = _likely_mark(measured, separator), {}, {}
    for name, cells in table.items():
        try:
            columns[name] = _typed(name, cells, wanted, decimal, likely)
        except BayesbinError as error:
            if name in wanted and not wanted.as_levels(name):
                unless = " With formula=, only a model's own columns are checked."
                raise BayesbinError(f"{error}{unless * wanted.is_everything}") from None
            columns[name] = cells.text
        if pair := _merged_spellings(cells, columns[name]):
            merged[name] = pair
    marks = {
        mark: f"'{name}' has {cell}"
        for name, cells in measured.items()
        if name in wanted and name not in unmarked and columns[name].dtype.kind in "if"
        for mark, cell in cells.evidence.items()
    }
    if len(marks) > 1:
        raise BayesbinError(
            f"Its columns disagree on the decimal mark: {' and '.join(marks.values())}. Use one "
            "mark throughout, or name a column of labels in categorical= (--categorical)."
        )
    result = pd.DataFrame(columns, copy=False)
    result.attrs = {origin.MERGED_SPELLINGS: merged} if merged else {}
    return result


def _likely_mark(table: dict[str, Cells], separator: str) -> str | None:
    """The decimal mark that the file's columns, or else its separator, point to."""
    shown = [cells.evidence for cells in table.values() if cells.is_number.all()]
    marks = {mark for evidence in shown if len(evidence) == 1 for mark in evidence}
    return marks.pop() if len(marks) == 1 else "." if not marks and separator != ";" else None


def _typed(
    name: str, cells: Cells, wanted: Wanted, decimal: str | None, likely: str | None
) -> pd.Series:
    roles, text = wanted.roles(name), cells.text
    if cells.is_number.all() and wanted.missing(name):
        is_code = wanted.without_codes(name, cells.values(decimal or likely or ".")).isna()
        text = text.mask(text.isin(wanted.missing(name)) if cells.code else is_code)
    if name in wanted.categorical:
        return pd.Series(as_factor(text), text.index)
    if not cells.is_number.all():
        return _labels(name, cells, wanted)
    if cells.code and not roles & {Role.NUMBER, Role.AS_IT_IS} and name not in wanted.outcomes:
        if Role.TERM in roles and text.nunique() > 2:
            raise BayesbinError(
                f"Column '{name}' has {cells.code}, which looks like a code. Write "
                f"factor({quoted(name)}) for levels, or I({quoted(name)}) for numbers."
            )
        return text
    numbers = wanted.without_codes(name, cells.numbers(decimal, likely))
    if wanted.as_levels(name) and (numbers.dtype.kind == "f" or cells.plain is None):
        # Levels are numbers only if that changes none of them: 4.1 and 4.10 are two diagnoses.
        spelt = pd.Series(numbers.array, text.array).dropna()
        spelt = spelt[~spelt.index.duplicated()]
        plain = spelt.index.str.replace(",", ".").str.removesuffix(".0")
        if spelt.duplicated().any() or list(plain) != list(map(label, spelt)):
            return text
    return numbers


def _labels(name: str, cells: Cells, wanted: Wanted) -> pd.Series:
    text, labels = cells.text, cells.labels
    if labels.str.lower().isin(["true", "false"]).all():
        truth = text.str.lower().map({"true": True, "false": False})
        return truth.astype("boolean" if truth.hasnans else bool)
    if name not in wanted or wanted.as_levels(name):
        return text
    way_out = (
        "Name a spelling of a missing value with na_values= (--na-values), or keep the labels as "
        f"they are with factor({quoted(name)}) or categorical=['{name}'] (--categorical)."
    )
    refuse_numbers_in_text(text, labels, way_out)
    refuse_lookalikes(text, labels, way_out.replace(f"factor({quoted(name)}) or ", ""))
    is_predictor = wanted.roles(name) - {Role.PRESENCE} and name not in wanted.outcomes
    if is_predictor and (estimand := doubts.about_text(text, labels, quoted(name))):
        raise BayesbinError(estimand)
    return text


def _merged_spellings(cells: Cells, numbers: pd.Series) -> list[str]:
    """Two cells that are one number, in a column that might later be asked for as levels."""
    if numbers.dtype.kind not in "if" or (cells.is_sampled and numbers.dtype.kind == "i"):
        return []
    spelt: dict[float, str] = {}
    values = cells.of_labels(next(iter(cells.evidence), ".")).tolist()
    for value, cell in zip(values, cells.labels.tolist(), strict=True):
        if spelt.setdefault(value, cell) != cell:
            return [spelt[value], cell]
    return []


def _refuse_doubtful_counts(outcome: Cells, raw: pd.Series, missing: list[str]) -> None:
    if outcome.plain is not None and not outcome.text.hasnans:
        return
    if (is_percentage := outcome.match(r"[\d.,]+\s?%")).any():
        raise BayesbinError(
            f"Column '{raw.name}' has the percentage {outcome.cell(is_percentage)}. "
            "Give the number of events, and the number of trials in another column."
        )
    dashes = [dash for dash in DASHES if dash not in missing]
    if (outcome.values(".") > 2).any() and (cells := raw.str.strip()).isin(dashes).any():
        raise BayesbinError(
            f"Column '{raw.name}' has {first_cell(cells, dashes)}, which could mean zero or "
            "missing. Write 0, or name the dash in na_values= (--na-values)."
        )
