"""Mantel and Haenszel's common RD, RR and OR over strata, and tests that they are common."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.arrays import Array
from bayesbin.classical.counts import Arms, Counts, all_strata
from bayesbin.classical.results import (
    CONTRASTS,
    WALD,
    ByMeasure,
    announced,
    tests_as_facts,
    tests_table,
    with_errors,
)
from bayesbin.effects.changes import choose_exposure
from bayesbin.errors import BayesbinError, require_option
from bayesbin.model import Model
from bayesbin.results.display import Sheet

_FEW_PEOPLE = 10  # in a typical stratum


@dataclass(frozen=True, eq=False, repr=False)
class MantelHaenszel(ByMeasure):
    """`counts` has each stratum's events, people and risks, and `tests` the chi-squared tests."""

    counts: pd.DataFrame
    tests: pd.DataFrame

    def sheet(self) -> Sheet:
        return replace(super().sheet(), facts=self.facts | tests_as_facts(self.tests))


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
    rd_variance: str = "sato",
) -> MantelHaenszel:
    """The RD, RR and OR that strata have in common, with tests of no effect and of homogeneity.

    The strata are the combinations of the formula's other variables and the columns in `strata`.
    `rd_variance` is "sato", which also holds for small strata, or "greenland-robins".

    >>> import bayesbin as bb
    >>> pooled = mantel_haenszel("outcome ~ rx", bb.load_data("indo_rct"), strata="site")
    >>> pooled.summary().estimate.round(2).tolist()
    [-0.07, 0.55, 0.5]
    """
    require_option("rd_variance", rd_variance, ["sato", "greenland-robins"])
    model = Model(formula, data, trials=trials, weights=weights, event=event)
    arms = Arms.of(model, choose_exposure(model.design, exposure), values)
    return pool(Counts.of(model, arms, all_strata(model, arms.exposure, strata)), arms, rd_variance)


def pool(counts: Counts, arms: Arms, rd_variance: str = "sato") -> MantelHaenszel:
    figures, tests, notes = [], [], list(counts.notes)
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
        table = np.stack([events, people - events], axis=1)[..., both]
        if both.sum() > 1 and np.median(table.sum(axis=(0, 1))) < _FEW_PEOPLE:
            notes.append(f"For '{name}', the strata are too small to trust a test of homogeneity.")
        with np.errstate(all="ignore"):
            estimates, errors, statistics = _common(table, rd_variance)
        if not (errors > 0).all():
            notes.append(
                f"For '{name}', zero cells in every stratum leave a measure without an interval. "
                "Use a Bayesian fit."
            )
        figures.append((estimates, errors))
        for test, (statistic, df) in statistics.items():
            statistic = statistic if df > 0 else np.nan
            tests.append((name, test, statistic, float(max(df, 0)), special.chdtrc(df, statistic)))
    return MantelHaenszel(
        f"Mantel-Haenszel effects of {arms.exposure}, conditional on the strata",
        counts.facts | {"Figures": WALD},
        arms.labels,
        CONTRASTS,
        with_errors(*np.swapaxes(figures, 0, 1)),
        announced(notes),
        counts.table(arms),
        tests_table(tests),
    )


def _common(table: Array, rd_variance: str) -> tuple[Array, Array, dict[str, tuple[float, int]]]:
    """`table` is by arm (the exposed first), outcome (the event first) and stratum."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    pooled = StratifiedTable(table)
    (a, b), (c, d) = table
    exposed, unexposed, total = a + b, c + d, a + b + c + d
    weight = (exposed * unexposed / total).sum()
    rd = ((a * unexposed - c * exposed) / total).sum() / weight
    if rd_variance == "sato":
        tilt = exposed**2 * c - unexposed**2 * a + exposed * unexposed * (unexposed - exposed) / 2
        spread = rd * tilt / total**2 + (a * d + b * c) / (2 * total)
    else:
        spread = (a * b * unexposed**3 + c * d * exposed**3) / (exposed * unexposed * total**2)
    log_rr_variance = ((exposed * unexposed * (a + c) - a * c * total) / total**2).sum() / (
        (a * unexposed / total).sum() * (c * exposed / total).sum()
    )
    rr, odds_ratio = pooled.riskratio_pooled, pooled.oddsratio_pooled
    errors = [
        np.sqrt(spread.sum()) / weight,
        rr * np.sqrt(log_rr_variance),
        odds_ratio * pooled.logodds_pooled_se,
    ]
    padded = table + 0.5 * ~table.all(axis=(0, 1))
    people = padded.sum(axis=1)
    risks, with_events = padded[:, 0] / people, a + c > 0
    statistics = {
        "Test of no effect": (pooled.test_null_odds().statistic, 1),
        "Homogeneity of RD": _cochran(risks, risks * (1 - risks) / people),
        "Homogeneity of RR": _cochran(
            np.log(risks)[:, with_events], ((1 - risks) / padded[:, 0])[:, with_events]
        ),
        "Homogeneity of OR": _breslow_day(table[..., with_events & (b + d > 0)], odds_ratio),
    }
    return np.array([rd, rr, odds_ratio]), np.array(errors), statistics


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
