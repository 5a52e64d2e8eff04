"""Mantel and Haenszel's common RD, RR and OR over strata, and tests that they are common."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.classical.counts import Arms, Counts, all_strata, require_no_survey
from bayesbin.classical.results import (
    CONTRASTS,
    WALD,
    ByMeasure,
    announced,
    identified,
    tests_as_facts,
    tests_table,
    with_errors,
)
from bayesbin.design.survey import Survey
from bayesbin.errors import BayesbinError, require_option
from bayesbin.model import ModelSpec
from bayesbin.results.display import Summary

_FEW_PEOPLE = 10  # in a typical stratum


@dataclass(frozen=True, eq=False, repr=False)
class MantelHaenszel(ByMeasure):
    """The RD, RR and OR that strata share, as `mantel_haenszel` returns them.

    Attributes
    ----------
    counts : pandas.DataFrame
        The `events`, `people` and `risk` of each stratum and level.
    tests : pandas.DataFrame
        The chi-squared tests of no effect and of homogeneity: `contrast`, `test`, `statistic`, `df`
        and `p_value`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> pooled = bb.classical.mantel_haenszel("outcome ~ rx + male", bb.load_data("indo_rct"), "rx")
    >>> pooled.tests.test.tolist()
    ['Test of no effect', 'Homogeneity of RD', 'Homogeneity of RR', 'Homogeneity of OR']
    """

    counts: pd.DataFrame
    tests: pd.DataFrame
    arms: Arms
    strata: tuple[str, ...]

    def _printed(self) -> Summary:
        return replace(super()._printed(), facts=self.facts | tests_as_facts(self.tests))


def mantel_haenszel(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    strata: str | list[str] | None = None,
    values: Any = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    case_control: bool = False,
    survey: Survey | None = None,
    rd_variance: str = "sato",
) -> MantelHaenszel:
    """Pool the RD, RR and OR over strata, with tests of no effect and of homogeneity.

    The strata are the combinations of the formula's other variables and the columns in `strata`.
    The effects are conditional on them, and are taken to be the same in each.

    Parameters
    ----------
    formula : str
        The outcome, the exposure and any stratifying variables, as in "y ~ treated + sex".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    strata : str or list of str, optional
        Further columns to stratify by, such as matched sets.
    values : tuple, optional
        Two levels `(a, b)`, to compare b with a. By default each level is compared with the
        reference.
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome. Only the OR is then given.
    survey : Survey, optional
        Refused with the way out: this method does not allow for a survey's design.
    rd_variance : {"sato", "greenland-robins"}, default "sato"
        The formula for the RD's variance. Sato's also holds for small strata.

    Returns
    -------
    MantelHaenszel
        Its `summary()` has the RD, RR and OR with Wald limits, and its `tests` the p-values.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = bb.load_data("indo_rct")
    >>> pooled = bb.classical.mantel_haenszel("outcome ~ rx", trial, strata="site")
    >>> pooled.summary().estimate.round(2).tolist()
    [-0.07, 0.55, 0.5]
    """
    require_option("rd_variance", rd_variance, ["sato", "greenland-robins"])
    spec = ModelSpec.read(
        formula,
        data,
        trials=trials,
        weights=weights,
        event=event,
        case_control=case_control,
        survey=survey,
    )
    arms = Arms.of(spec, exposure, values)
    return pool(Counts.of(spec, arms, all_strata(spec, arms.exposure, strata)), arms, rd_variance)


def pool(counts: Counts, arms: Arms, rd_variance: str = "sato") -> MantelHaenszel:
    require_no_survey(arms.spec, "Mantel and Haenszel's method")
    figures, tests, notes = [], [], list(counts.notes)
    measures, kept = identified(CONTRASTS, arms.spec)
    lacking = tuple(CONTRASTS.keys() - measures.keys())
    for name, pair in zip(arms.contrasts, arms.pairs, strict=True):
        events, people = counts.events[:, pair[::-1]].T, counts.people[:, pair[::-1]].T
        both = people.all(axis=0)
        if not both.any():
            raise BayesbinError(
                f"No stratum has people on both sides of '{name}'. Use fewer or wider strata."
            )
        if lost := people[:, ~both].sum():
            notes.append(
                f"For '{name}', {lost:,.0f} of {people.sum():,.0f} people add nothing, since their "
                "strata hold only one of the two levels."
            )
        # By arm (the exposed first), outcome (the event first) and stratum.
        table = np.stack([events, people - events], axis=1)[..., both]
        if both.sum() > 1 and np.median(table.sum(axis=(0, 1))) < _FEW_PEOPLE:
            notes.append(f"For '{name}', the strata are too small to trust a test of homogeneity.")
        with np.errstate(all="ignore"):
            estimates, errors = _common(table, rd_variance)
            statistics = _tests(table, estimates[-1])
        estimates, errors = estimates[kept], errors[kept]
        if not (errors > 0).all():
            notes.append(
                f"For '{name}', zero cells in every stratum leave a measure without an interval. "
                "Use a Bayesian fit."
            )
        figures.append((estimates, errors))
        for test, (statistic, df) in statistics.items():
            if test.endswith(lacking):
                continue
            statistic = statistic if df > 0 else np.nan
            tests.append((name, test, statistic, float(max(df, 0)), special.chdtrc(df, statistic)))
    return MantelHaenszel(
        f"Mantel-Haenszel effects of {arms.exposure}, conditional on the strata",
        counts.facts | {"Figures": WALD},
        arms.labels,
        measures,
        with_errors(*np.swapaxes(figures, 0, 1)),
        announced(notes),
        counts.table(arms),
        tests_table(tests),
        arms,
        tuple(counts.strata),
    )


def _common(table: Array, rd_variance: str) -> tuple[Array, Array]:
    """The RD, RR and OR, and their standard errors."""
    (a, b), (c, d) = table
    exposed, unexposed, total = a + b, c + d, a + b + c + d

    weight = (exposed * unexposed / total).sum()
    rd = ((a * unexposed - c * exposed) / total).sum() / weight
    if rd_variance == "sato":
        tilt = exposed**2 * c - unexposed**2 * a + exposed * unexposed * (unexposed - exposed) / 2
        spread = rd * tilt / total**2 + (a * d + b * c) / (2 * total)
    else:
        spread = (a * b * unexposed**3 + c * d * exposed**3) / (exposed * unexposed * total**2)
    rd_error = np.sqrt(spread.sum()) / weight

    top, bottom = (a * unexposed / total).sum(), (c * exposed / total).sum()
    spread = (exposed * unexposed * (a + c) - a * c * total) / total**2
    rr, log_rr_error = top / bottom, np.sqrt(spread.sum() / (top * bottom))

    r, s = a * d / total, b * c / total
    spread = (r / r.sum() + s / s.sum()) * ((a + d) / r.sum() + (b + c) / s.sum()) / (2 * total)
    odds_ratio, log_or_error = r.sum() / s.sum(), np.sqrt(spread.sum())

    errors = rd_error, rr * log_rr_error, odds_ratio * log_or_error
    return np.array([rd, rr, odds_ratio]), np.array(errors)


def _tests(table: Array, odds_ratio: float) -> dict[str, tuple[float, int]]:
    """Each chi-squared statistic, with its degrees of freedom."""
    (a, b), (c, d) = table
    total, with_events = a + b + c + d, a + c > 0
    excess = ((a * d - b * c) / total).sum()
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (total**2 * (total - 1))).sum()
    padded = table + 0.5 * ~table.all(axis=(0, 1))
    people = padded.sum(axis=1)
    risks = padded[:, 0] / people
    return {
        "Test of no effect": (excess**2 / variance, 1),
        "Homogeneity of RD": _cochran(risks, risks * (1 - risks) / people),
        "Homogeneity of RR": _cochran(
            np.log(risks)[:, with_events], ((1 - risks) / padded[:, 0])[:, with_events]
        ),
        "Homogeneity of OR": _breslow_day(table[..., with_events & (b + d > 0)], odds_ratio),
    }


def _cochran(values: Array, variances: Array) -> tuple[float, int]:
    """Cochran's Q for the gap between the two arms' values, and its degrees of freedom."""
    gaps, precision = values[0] - values[1], 1 / variances.sum(axis=0)
    return precision @ (gaps - precision @ gaps / precision.sum()) ** 2, len(gaps) - 1


def _breslow_day(table: Array, odds_ratio: float) -> tuple[float, int]:
    """With Tarone's adjustment. statsmodels' form of it is 0 / 0 where the odds ratio is 1."""
    (a, b), (c, d) = table
    if not 0 < odds_ratio < np.inf:
        return np.nan, len(a) - 1
    linear, constant = odds_ratio * (2 * a + b + c) + d - a, odds_ratio * (a + b) * (a + c)
    gap = a - 2 * constant / (linear + np.sqrt(linear**2 + 4 * (1 - odds_ratio) * constant))
    variance = 1 / (1 / (a - gap) + 1 / (b + gap) + 1 / (c + gap) + 1 / (d - gap))
    return max((gap**2 / variance).sum() - gap.sum() ** 2 / variance.sum(), 0), len(a) - 1
