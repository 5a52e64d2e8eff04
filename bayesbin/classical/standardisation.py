"""Direct standardisation: each level's stratum risks, averaged over a standard population."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin.classical.counts import Arms, Counts, all_strata, require_simple_cohort
from bayesbin.classical.results import (
    WALD,
    announced,
    checked_risks,
)
from bayesbin.classical.teaching import numbers
from bayesbin.design.columns import as_table, convert, label, pick
from bayesbin.design.survey import Survey
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.population import people_by_row
from bayesbin.effects.uncertainty import DeltaMethod
from bayesbin.errors import BayesbinError, listing
from bayesbin.model import ModelSpec
from bayesbin.results.estimates import Estimates


@dataclass(frozen=True, eq=False, repr=False)
class Standardised(Estimates):
    """Risks in a standard population and their contrasts, from `direct_standardisation`.

    Attributes
    ----------
    counts : pandas.DataFrame
        The `events`, `people` and `risk` of each stratum and level, and the stratum's `share` of
        the standard.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> list(bb.classical.direct_standardisation("outcome ~ rx", trial, strata="male").counts)
    ['male', 'rx', 'events', 'people', 'risk', 'share']
    """

    counts: pd.DataFrame
    arms: Arms
    strata: tuple[str, ...]


def direct_standardisation(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    strata: str | list[str] | None = None,
    population: Any = "everyone",
    values: Any = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    survey: Survey | None = None,
) -> Standardised:
    """Average each level's stratum risks over one standard population.

    The strata are the combinations of the formula's other variables and the columns in `strata`.
    The standard population is taken as fixed.

    Parameters
    ----------
    formula : str
        The outcome, the exposure and any stratifying variables, as in "y ~ treated + sex".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    strata : str or list of str, optional
        Further columns to stratify by.
    population : str, dict, pandas.Series or pandas.DataFrame, default "everyone"
        The standard: "everyone", "exposed", "unexposed", a dict or Series from each stratum to its
        size, or a table of people, whose own `trials` or `weights` column counts them if it has
        one. With several stratifying columns, a stratum is a tuple.
    values : tuple, optional
        Two levels `(a, b)`, to compare b with a. By default each level is compared with the
        reference.
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    survey : Survey, optional
        Refused with the way out: this method does not allow for a survey's design.

    Returns
    -------
    Standardised
        Its `summary()` has the two risks and their RD, RR and OR, with Wald limits.

    Examples
    --------
    >>> import bayesbin as bb
    >>> result = bb.classical.direct_standardisation(
    ...     "outcome ~ rx", bb.load_data("indo_rct"), strata="male", population={0: 50, 1: 50}
    ... )
    >>> result.counts.share.tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    spec = ModelSpec.read(formula, data, trials=trials, weights=weights, event=event, survey=survey)
    arms = Arms.of(spec, exposure, values)
    counts = Counts.of(spec, arms, all_strata(spec, arms.exposure, strata))
    if isinstance(population, pd.DataFrame) and counts.strata:
        population = _people_by_stratum(spec, list(counts.strata), population)
    return standardise(counts, arms, population)


def standardise(counts: Counts, arms: Arms, population: Any = "everyone") -> Standardised:
    require_simple_cohort(arms.spec, "Direct standardisation")
    if isinstance(population, str):
        sizes, described = counts.people @ arms.target(population), arms.described(population)
    else:
        sizes = _outside_sizes(counts, population)
        described = f"an outside population, whose sizes add up to {sizes.sum():,.10g}"
    if not sizes.any():
        raise BayesbinError("The standard population holds nobody. Give a stratum a size above 0.")
    shares = sizes / sizes.sum()
    sums = [[averaged(counts, arms, level, shares) for level in pair] for pair in arms.pairs]
    risks, variances = np.moveaxis(np.array(sums), -1, 0)
    averages, notes = checked_risks(
        DeltaMethod.around(risks, np.eye(2)[:, None] * np.sqrt(variances))
    )
    table = counts.table(arms)
    table.insert(table.shape[1], "share", shares.repeat(len(arms.names)), allow_duplicates=True)
    return Standardised(
        f"Directly standardised effects of {arms.exposure}",
        counts.facts | {"Averaged over": f"{described}; covariates fixed", "Figures": WALD},
        arms.labels,
        MEASURES,
        averages,
        announced([*counts.notes, *notes]),
        table,
        arms,
        tuple(counts.strata),
    )


def averaged(counts: Counts, arms: Arms, level: int, shares: Array) -> tuple[Array, Array]:
    """The weighted sum of a level's stratum risks, and its binomial variance."""
    needed = shares > 0
    if (empty := needed & (counts.people[:, level] == 0)).any():
        raise BayesbinError(
            f"Nobody with {arms.exposure} = {arms.names[level]} is in the stratum "
            f"{counts.name(int(empty.argmax()))}, so its risk there is unknown. Use fewer or wider "
            "strata, or a regression."
        )
    people = counts.people[needed, level]
    risks = counts.events[needed, level] / people
    return shares[needed] @ risks, shares[needed] ** 2 @ (risks * (1 - risks) / people)


def _key(values: Any) -> tuple[str, ...]:
    parts = values if isinstance(values, tuple) else (values,)
    return tuple(label(int(v) if isinstance(v, bool | np.bool_) else v) for v in parts)


def by_stratum(counts: Counts, given: Any, role: str, most: float) -> tuple[Array, dict]:
    """Each stratum's figure, and the figures that are for no stratum of the data."""
    names = list(counts.strata)
    if not isinstance(given, Mapping | pd.Series) or not names:
        raise BayesbinError(f"{role}= needs strata, and a dict or Series with a figure for each.")
    if isinstance(given, pd.Series) and len(names) > 1 and set(given.index.names) == set(names):
        given = given.reorder_levels(names)
    keys = [_key(key) for key, _ in given.items()]
    figures = numbers(f"Each figure of {role}=", [value for _, value in given.items()], 0, most)
    if len(set(keys)) < len(keys) or figures.ndim != 1 or not np.isfinite(figures).all():
        raise BayesbinError(f"{role}= must give each stratum once, with one number.")
    left = dict(zip(keys, figures, strict=True))
    found = np.array([left.pop(_key(k), np.nan) for k in zip(*counts.strata.values(), strict=True)])
    return found, left


def _people_by_stratum(spec: ModelSpec, strata: list[str], population: pd.DataFrame) -> pd.Series:
    table = as_table(population, "population")
    columns = pd.DataFrame({name: convert(pick(table, name)) for name in strata})
    sizes, counted = people_by_row(spec.design.formula, table, spec.size_columns)
    people = pd.Series(sizes)
    if columns.isna().any(axis=None) or people.isna().any():
        raise BayesbinError("The population has missing values. Fill them in, or drop them.")
    figures = [name for name in table.select_dtypes("number") if name not in strata]
    if figures and not counted and not columns.duplicated().any():
        raise BayesbinError(
            f"The population's rows look like groups, not people, with their sizes in one of "
            f"{listing(figures)}. Pass the sizes: table.groupby({strata})['{figures[-1]}'].sum()."
        )
    return people.groupby([columns[name] for name in strata], observed=True).sum()


def _outside_sizes(counts: Counts, population: Any) -> Array:
    sizes, left = by_stratum(counts, population, "population", np.inf)
    if unseen := [key for key, size in left.items() if size]:
        raise BayesbinError(
            f"The population has the stratum ({', '.join(unseen[0])}) of {', '.join(counts.strata)}"
            ", which the data lack, so its risks are unknown. Remove it, or use wider strata."
        )
    return np.nan_to_num(sizes)
