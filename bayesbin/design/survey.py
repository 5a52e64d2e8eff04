"""A complex survey: its weights, strata and primary sampling units (PSUs), and their variance."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import as_groups, convert, distinct, is_factor, is_missing, pick
from bayesbin.design.outcome import yes_or_no
from bayesbin.errors import BayesbinError, listing, plural


@dataclass(frozen=True)
class Survey:
    """The design of a complex survey, as the names of columns. Pass it to a model as ``survey=``.

    Weights alone serve for inverse-probability weighting. PSUs are taken to be sampled with
    replacement, as is usual for public-use files.

    Parameters
    ----------
    weights : str
        Sampling weights, on any scale. A row of weight 0 is outside the analysis.
    strata : str, optional
        The strata within which PSUs were sampled.
    psu : str, optional
        The primary sampling units, or clusters. Their labels may repeat between strata.
        By default each person is one.
    domain : str, optional
        A yes/no column that marks the subpopulation to analyse. Use it rather than dropping the
        other rows, whose PSUs still count towards the variance.

    Examples
    --------
    >>> import bayesbin as bb
    >>> design = bb.Survey("weight", strata="stratum", psu="psu")
    >>> model = bb.logistic("high_chol ~ female", bb.load_data("nhanes"), survey=design)
    >>> model.fit_ml().effects().summary().estimate.round(3).tolist()[:2]
    [0.101, 0.123]
    """

    weights: str
    strata: str | None = None
    psu: str | None = None
    domain: str | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            name = getattr(self, field.name)
            if not isinstance(name, str) and (name is not None or field.name == "weights"):
                raise BayesbinError(
                    f"A survey's {field.name}= takes the name of a column, not a "
                    f"{type(name).__name__}. Add the values to the table, and name them."
                )

    @property
    def columns(self) -> list[str]:
        """The columns that it names."""
        return [name for name in (self.weights, self.strata, self.psu, self.domain) if name]


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """What a survey's columns hold, for every row of the table, analysed or not."""

    survey: Survey
    weights: Array  # 0 outside the domain
    stratum: Array
    psu: Array | None
    stratum_names: list[str]

    @classmethod
    def read(cls, survey: Any, table: pd.DataFrame) -> "SurveyDesign":
        if not isinstance(survey, Survey):
            raise BayesbinError(
                f"survey= takes a bb.Survey, such as bb.Survey('weight'), not {survey!r}."
            )
        weights = _weights(table, survey.weights)
        if survey.domain is not None:
            weights = weights * _domain(table, survey.domain)
        if not weights.any():
            named = listing(filter(None, [survey.weights, survey.domain]))
            raise BayesbinError(f"Nobody has a weight above 0 in the domain. Check {named}.")
        stratum, names, psu = np.zeros(len(table), dtype=int), ["the sample"], None
        if survey.strata is not None:
            strata = _labels(table, survey.strata).remove_unused_categories()
            stratum, names = strata.codes.astype(int), list(strata.categories)
        if survey.psu is not None:
            psu = distinct([stratum, _labels(table, survey.psu)], len(table))[1]
        return cls(survey, weights, stratum, psu, names)

    def sample(self, used: Array, people: Array) -> "SurveySample":
        """For the rows that a model uses, each of which stands for some sampled `people`."""
        if self.psu is None:
            by_row = np.ones(len(self.stratum))
            by_row[used] = people
            units, occupied = np.bincount(self.stratum, by_row).astype(int), people.sum()
        else:
            first = np.unique(self.psu, return_index=True)[1]
            units, occupied = np.bincount(self.stratum[first]), len(np.unique(self.psu[used]))
        strata = np.unique(self.stratum[used])
        if len(lonely := strata[units[strata] < 2]):
            raise self._lonely(lonely)
        if (df := int(occupied - len(strata))) < 1:
            raise BayesbinError(
                "No stratum has people to analyse in two of its PSUs, so the survey gives no "
                "variance for them. Merge strata, or widen the domain."
            )
        weights = self.weights[used] / self.weights[used].max()
        weights /= np.average(weights, weights=people)
        psu = None if self.psu is None else self.psu[used]
        return SurveySample(self.survey, weights, self.stratum[used], psu, units, df)

    def _lonely(self, strata: Array) -> BayesbinError:
        if self.survey.strata is None:
            return BayesbinError("The survey has one PSU, which gives no variance. Leave out psu=.")
        named = listing((self.stratum_names[h] for h in strata), 6)
        return BayesbinError(
            f"There is only one PSU where '{self.survey.strata}' is {named}, and one gives no "
            "variance. If you dropped rows, keep them all and name the subpopulation with domain=. "
            "Otherwise merge each such stratum with a similar one, keeping the PSUs' labels apart, "
            "or leave out strata=, which errs on the wide side."
        )


@dataclass(frozen=True, eq=False)
class SurveySample:
    """The design of the rows used. PSUs that hold none of them count as totals of zero."""

    survey: Survey
    weights: Array  # with a mean of 1 over the people
    stratum: Array
    psu: Array | None
    units: Array  # the PSUs that were sampled in each stratum
    df: int

    @property
    def has_only_weights(self) -> bool:
        """As inverse-probability weights do, which need not be a survey's."""
        return self.survey.strata is None and self.survey.psu is None

    @cached_property
    def _correction(self) -> Array:
        return np.sqrt(self.units / np.maximum(self.units - 1, 1))

    def gatherings(self, row: Array, count: Array) -> tuple[sparse.csr_array, sparse.csr_array]:
        """From `count` alike people's values in each `row`, the PSUs' totals and their means.

        The weighted total's variance is the sum of the first's squares, less the second's.
        """
        stratum, entries = self.stratum[row], np.arange(len(row))
        scale = self.weights[row] * self._correction[stratum]
        if self.psu is None:
            totals = sparse.csr_array((scale * np.sqrt(count), (entries, entries)))
        else:
            totals = sparse.csr_array((scale * count, (self.psu[row], entries)))
        means = scale * count / np.sqrt(self.units[stratum])
        return totals, sparse.csr_array((means, (stratum, entries)))

    @property
    def description(self) -> str:
        survey = self.survey
        parts = ["survey, " * (not self.has_only_weights) + f"weighted by {survey.weights}"]
        if survey.strata is not None:
            parts.append(f"{len(self.units):,} {'strata' if len(self.units) > 1 else 'stratum'}")
        if survey.psu is not None:
            parts.append(plural(int(self.units.sum()), "PSU"))
        if survey.domain is not None:
            parts.append(f"domain {survey.domain}")
        return f"{', '.join(parts)}; {plural(self.df, 'degree')} of freedom"


def _weights(table: pd.DataFrame, name: str) -> Array:
    weights = convert(pick(table, name))
    if is_factor(weights):
        raise BayesbinError(
            f"The survey weights in '{name}' must be numbers. Convert them with pd.to_numeric."
        )
    if (wrong := ~(weights >= 0)).any():
        fault = "missing" if np.isnan(weights[wrong.argmax()]) else "negative"
        raise BayesbinError(
            f"The survey weight '{name}' is {fault} in row {table.index[wrong.argmax()]}. Correct "
            "it, or give a weight of 0 to those who are outside the sample."
        )
    return weights


def _domain(table: pd.DataFrame, name: str) -> Array:
    column = convert(pick(table, name))
    if (gaps := is_missing(column)).any():
        raise BayesbinError(
            f"The domain '{name}' is missing in row {table.index[gaps.argmax()]}. Say yes or no "
            "for everyone."
        )
    try:
        return yes_or_no(column, name, None, {}).events
    except BayesbinError:
        raise BayesbinError(
            f"The domain '{name}' must be a yes/no column, such as one made by data.age >= 20."
        ) from None


def _labels(table: pd.DataFrame, name: str) -> pd.Categorical:
    labels = as_groups(pick(table, name))
    if (gaps := is_missing(labels)).any():
        raise BayesbinError(
            f"The survey's '{name}' is missing in row {table.index[gaps.argmax()]}. Every row "
            "needs its stratum and its PSU, so fill it in, or drop it if it was never sampled."
        )
    return labels
