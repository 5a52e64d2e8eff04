"""Table 1: the people of a study, described by exposure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.classical.counts import SURVEY_COUNTS
from bayesbin.design import doubts
from bayesbin.design.columns import (
    Column,
    as_factor,
    as_table,
    convert,
    is_factor,
    is_missing,
    pick,
    used_levels,
)
from bayesbin.design.frame import people_in
from bayesbin.design.stacked import refuse_stacked
from bayesbin.design.survey import Survey, SurveyDesign
from bayesbin.design.transforms import weighted_quantile
from bayesbin.errors import BayesbinError, listing, plural, unknown
from bayesbin.io.rounding import number
from bayesbin.io.typesetting import INDENT
from bayesbin.results.labels import GivenLabels, Labels
from bayesbin.results.paper import PaperTable

MOST_LEVELS = 30
_QUARTILES = [0.5, 0.25, 0.75]
_NO_AND_YES = [["0", "1"], ["false", "true"], ["no", "yes"], ["n", "y"]]
_FIGURES = ["people", "missing", "count", "share", "mean", "sd", "median", "q1", "q3", "smd"]


@dataclass(frozen=True, eq=False, repr=False)
class TableOne(PaperTable):
    """A description of the people by exposure, as `table_one` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        Text laid out for a paper. `summary()` has the same figures as numbers.
    notes : tuple of str
        How to read the table, and what was left out.

    Examples
    --------
    >>> import bayesbin as bb
    >>> list(bb.classical.table_one(bb.load_data("wells"), "assoc").table)
    ['Variable', 'Overall', 'assoc = 0', 'assoc = 1', 'SMD']
    """

    _csv_is_formatted: ClassVar[bool] = False

    def summary(self) -> pd.DataFrame:
        """Return the figures as numbers, not rounded.

        Returns
        -------
        pandas.DataFrame
            A row for each `variable`, `level` and `group`, with the `people` who have a value and
            those `missing` one. A level has `count` and `share`, and a numeric variable has `mean`,
            `sd`, `median`, `q1` and `q3`. `smd` is the standardised difference from the reference
            group.

        Examples
        --------
        >>> import bayesbin as bb
        >>> described = bb.classical.table_one(bb.load_data("wells"), "assoc", ["arsenic"])
        >>> described.summary()["mean"].round(2).tolist()
        [1.66, 1.68, 1.62]
        """
        return self.figures.copy()


def standardised_difference(means: Array, variances: Array) -> float:
    """The second mean less the first, in units of the root of the two variances' average."""
    with np.errstate(all="ignore"):
        return float((means[1] - means[0]) / np.sqrt(np.mean(variances)))


def table_one(
    data: Any,
    exposure: str | None = None,
    variables: str | list[str] | None = None,
    *,
    categorical: str | list[str] | None = None,
    skewed: str | list[str] | None = None,
    trials: str | None = None,
    weights: str | None = None,
    survey: Survey | None = None,
    labels: GivenLabels | None = None,
    title: str | None = None,
) -> TableOne:
    """Describe the people at each level of an exposure, as a paper's Table 1 does.

    Categories get counts and shares, in one row for a yes/no variable, and numbers get means and
    SDs. The groups are compared by standardised mean differences (SMD), not by p-values.

    Parameters
    ----------
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The column whose levels form the groups. Without one, everyone is described together.
    variables : str or list of str, optional
        The columns to describe. By default all the others.
    categorical : str or list of str, optional
        Numeric columns to count by value, as those with two values are anyway.
    skewed : str or list of str, optional
        Numeric columns to describe by medians and quartiles.
    trials, weights : str, optional
        Columns that count each row's people. Every variable is taken to hold for all of them.
    survey : Survey, optional
        The design of a complex survey. Counts stay unweighted, every other figure is weighted, and
        only the people of its domain are described.
    labels : dict, optional
        Maps a column to its label, to a dict of its levels' labels, or to a pair of both, as in
        ``{"age": "Age, years", "rx": {0: "Placebo", 1: "Indomethacin"}}``.
    title : str, optional
        The caption.

    Returns
    -------
    TableOne
        Its `table` is laid out for a paper, and its `summary()` has the numbers. It has
        `to_markdown`, `to_csv`, `to_latex` and `to_html`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.table_one(bb.load_data("wells"), "assoc", ["arsenic"]).table.iloc[1].tolist()
    ['arsenic, mean (SD)', '1.66 (1.11)', '1.68 (1.11)', '1.62 (1.10)', '-0.05']
    """
    table = as_table(data)
    try:
        refuse_stacked(table)
    except BayesbinError as error:
        raise BayesbinError(
            f"{str(error).partition('. ')[0]}, so Table 1 would count everyone many times. Give "
            "the original table, with its missing values."
        ) from None
    named, people = Labels.of(labels, table), people_in(table, trials, weights)
    sampled = _survey_weights(table, survey, weights)
    table, people, sampled = table[sampled > 0], people[sampled > 0], sampled[sampled > 0]
    complete = ~np.isnan(people)
    if exposure is not None:
        convert(exposed := pick(table, exposure))  # refuses an absent or damaged column
        table[exposure] = exposed.array
        complete &= table[exposure].notna().to_numpy()
    lacking = [named.variable(name) for name in (exposure, trials, weights) if name is not None]
    lost = f"Left out: {plural((~complete).sum(), 'row')} missing {' or '.join(lacking)}."
    notes = [lost] * (not complete.all())
    kept = complete & (people > 0)
    table, people, sampled = table[kept], people[kept], sampled[kept]
    if not len(people):
        raise BayesbinError(f"There is nobody to describe. {' '.join(notes)}".strip())
    arms = {} if exposure is None else _arms(table[exposure])
    groups = {"Overall": people} | {f"{exposure} = {k}": people * arm for k, arm in arms.items()}
    headings = ["Overall", *(named.group(str(exposure), level) for level in arms)]
    apart = (exposure, trials, weights, *(survey.columns if survey else ()))
    others = [name for name in table.columns if name not in apart]
    names = others if variables is None else _listed(variables)
    counted, by_median = _listed(categorical), _listed(skewed)
    for name in (*counted, *by_median):
        if name not in names:
            raise unknown("variable", name, names)
    records, lines = [], [["People", *(f"{size.sum():,.0f}" for size in groups.values()), ""]]
    skipped = []
    for name in names:
        try:
            column = _column(pick(table, name), name in counted, name in by_median)
        except BayesbinError:
            if variables is not None or name in (*counted, *by_median):
                raise
            skipped.append(name)
            continue
        described = _described(name, column, groups, sampled if survey else None)
        records.append(described)
        lines.extend(_lines(name, described, name in by_median, named, bool(survey)))
    if skipped:
        notes.append(f"Not described: {listing(skipped)}. Name one in variables= to learn why.")
    if not records:
        raise BayesbinError("There is no variable to describe. Name some with variables=.")
    notes.append("Percentages are of the people with a value.")
    if survey is not None:
        notes.append(f"{SURVEY_COUNTS} The other figures are weighted too.")
    laid_out = pd.DataFrame(lines, columns=["Variable", *headings, "SMD"])
    if is_compared := len(arms) > 1:
        largest = ", the largest of the groups'" * (len(arms) > 2)
        notes.append(f"SMD, standardised mean difference from {headings[1]}{largest}.")
    by = "" if exposure is None else f", by {named.variable(exposure)}"
    return TableOne(
        f"Characteristics of the people{by}" if title is None else str(title),
        laid_out if is_compared else laid_out.iloc[:, :-1],
        pd.concat(records, ignore_index=True),
        tuple(notes),
    )


def _survey_weights(table: pd.DataFrame, survey: Survey | None, weights: str | None) -> Array:
    if survey is None:
        return np.ones(len(table))
    if weights is not None:
        raise BayesbinError(
            "Name the sampling weights in the survey alone, and leave out weights=."
        )
    return SurveyDesign.read(survey, table).weights


def _arms(exposure: pd.Series) -> dict[str, Array]:
    """For each level, whether each row is at it."""
    arms = used_levels(as_factor(exposure))
    if len(arms.categories) > MOST_LEVELS:
        raise BayesbinError(
            f"'{exposure.name}' has {len(arms.categories):,} values, and Table 1 takes 1 to "
            f"{MOST_LEVELS} groups. Cut it into bands, or choose another exposure."
        )
    return {level: arms.codes == code for code, level in enumerate(arms.categories)}


def _listed(names: Any) -> list[Any]:
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


def _column(series: pd.Series, counted: bool, by_median: bool) -> Column:
    column = convert(series, as_levels=counted)
    if is_missing(column).all():
        raise BayesbinError(f"'{series.name}' is missing in every row. Leave it out.")
    if by_median and (counted or is_factor(column)):
        raise BayesbinError(
            f"'{series.name}' has levels, and so no median. Remove it from skewed=."
        )
    if not (counted or is_factor(column) or (series.nunique() <= 2 and not by_median)):
        way_out = "name it in skewed= or categorical="
        if not by_median and (estimand := doubts.about_codes(str(series.name), column, way_out)):
            raise BayesbinError(estimand)
        return column
    factor = used_levels(as_factor(series))
    if len(factor.categories) > MOST_LEVELS:
        raise BayesbinError(
            f"'{series.name}' has {len(factor.categories):,} levels, and Table 1 takes up to "
            f"{MOST_LEVELS}. Merge some, or leave it out."
        )
    return factor


def _described(
    name: str, column: Column, groups: dict[str, Array], weights: Array | None
) -> pd.DataFrame:
    known, records = ~is_missing(column), []
    levels = list(column.categories) if is_factor(column) else [""]
    for code, level in enumerate(levels):
        values = (column.codes == code).astype(float) if is_factor(column) else column
        moments = []
        for group, people in groups.items():
            here = known & (people > 0)
            own = None if weights is None else weights[here]
            figures, centre_and_spread = _figures(
                values[here], people[here], own, is_factor(column)
            )
            moments.append(centre_and_spread)
            if len(moments) > 2:
                figures["smd"] = standardised_difference(*np.transpose([moments[1], moments[-1]]))
            sizes = {"people": int(people[here].sum()), "missing": int(people[~known].sum())}
            records.append({"variable": name, "level": level, "group": group} | sizes | figures)
    return pd.DataFrame(records, columns=["variable", "level", "group", *_FIGURES])


def _figures(
    values: Array, people: Array, weights: Array | None, counted: bool
) -> tuple[dict, tuple[float, float]]:
    """A group's figures, and its mean and variance."""
    total = people.sum()
    if not total:
        return {}, (np.nan, np.nan)
    shares = people if weights is None else people * weights / np.average(weights, weights=people)
    mean = shares @ values / total
    if counted:
        return {"count": people @ values, "share": mean}, (mean, mean * (1 - mean))
    variance = shares @ (values - mean) ** 2 / (total - 1) if total > 1 else np.nan
    if weights is None:
        median, first, third = weighted_quantile(values, people, _QUARTILES)
    else:
        median, first, third = np.quantile(
            values, _QUARTILES, method="inverted_cdf", weights=shares
        )
    figures = {"mean": mean, "sd": np.sqrt(variance), "median": median, "q1": first, "q3": third}
    return figures, (mean, variance)


def _lines(
    name: str, described: pd.DataFrame, by_median: bool, labels: Labels, is_weighted: bool
) -> Iterator[list[str]]:
    counted = described.share.notna().any()

    def cell(row: dict[str, float]) -> str:
        if not row["people"]:
            return "-"
        if counted:
            return f"{row['count']:,.0f} ({row['share']:.1%})"
        if by_median:
            return f"{number(row['median'])} ({number(row['q1'])} to {number(row['q3'])})"
        return f"{number(row['mean'])} ({number(row['sd'])})"

    def figures(rows: pd.DataFrame) -> list[str]:
        gaps = rows.smd.dropna()
        largest = f"{max(gaps, key=abs):z.2f}" if len(gaps) else "-"
        return [*map(cell, rows.to_dict("records")), largest]

    by_level, title = dict(list(described.groupby("level", sort=False))), labels.variable(name)
    rows, spelt = next(iter(by_level.values())), sorted(by_level, key=str.casefold)
    unit = "n (weighted %)" if is_weighted else "n (%)"
    if not counted:
        yield [f"{title}, {'median (quartiles)' if by_median else 'mean (SD)'}", *figures(rows)]
    elif [level.casefold() for level in spelt] in _NO_AND_YES:
        which = f": {labels.level(name, spelt[1])}" if name in labels.levels else ""
        yield [f"{title}{which}, {unit}", *figures(by_level[spelt[1]])]
    else:
        yield [f"{title}, {unit}", *[""] * (len(rows) + 1)]
        for level, own in by_level.items():
            yield [INDENT + labels.level(name, level), *figures(own)]
    if rows.missing.any():
        yield [f"{INDENT}Missing, n", *(f"{count:,}" for count in rows.missing), ""]
