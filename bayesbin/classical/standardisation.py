"""Direct standardisation, and indirect standardisation's mortality (or morbidity) ratio."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.arrays import Array
from bayesbin.classical.counts import Arms, Counts, all_strata
from bayesbin.classical.results import (
    WALD,
    ByMeasure,
    Classical,
    announced,
    checked_risks,
    with_errors,
)
from bayesbin.classical.teaching import numbers
from bayesbin.design.columns import as_table, convert, label, pick
from bayesbin.effects.changes import choose_exposure, require_predictor
from bayesbin.effects.measures import MEASURES, Measure, risk_ratio
from bayesbin.errors import BayesbinError
from bayesbin.model import Model
from bayesbin.uncertainty import Linearised

_SMR = {"SMR": Measure("Standardised mortality ratio", risk_ratio, null=1, log_scale=True)}


@dataclass(frozen=True, eq=False, repr=False)
class Standardised(Classical):
    """`counts` has each stratum's events, people, risks and `share` of the standard."""

    counts: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class MortalityRatio(ByMeasure):
    """`observed` and `expected` are the events of each contrast."""

    observed: Array
    expected: Array
    exact: bool  # whether the expected events are known, and the limits therefore Poisson

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """The tidy table. Against outside risks, its limits are exact Poisson ones."""
        table = super().summary(ci_prob)
        if self.exact:
            lower = np.nan_to_num(special.gammaincinv(self.observed, (1 - ci_prob) / 2))
            upper = special.gammaincinv(self.observed + 1, (1 + ci_prob) / 2)
            table["ci_lower"], table["ci_upper"] = lower / self.expected, upper / self.expected
        return table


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
) -> Standardised:
    """Each level's stratum risks, averaged over one standard population that is taken as fixed.

    The strata are the combinations of the formula's other variables and the columns in `strata`.
    `population` is "everyone", "exposed", "unexposed", a dict or Series from each stratum to its
    size, or a table with one row for each person.

    >>> import bayesbin as bb
    >>> result = direct_standardisation(
    ...     "outcome ~ rx", bb.load_data("indo_rct"), strata="male", population={0: 50, 1: 50}
    ... )
    >>> result.counts.share.tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    model = Model(formula, data, trials=trials, weights=weights, event=event)
    arms = Arms.of(model, choose_exposure(model.design, exposure), values)
    counts = Counts.of(model, arms, all_strata(model, arms.exposure, strata))
    return standardise(counts, arms, population)


def standardise(counts: Counts, arms: Arms, population: Any = "everyone") -> Standardised:
    if isinstance(population, str):
        sizes = counts.people @ arms.target(population)
        described = population if population == "everyone" else f"the {population}"
    else:
        sizes, described = _outside_sizes(counts, population), "an outside population"
    if not sizes.any():
        raise BayesbinError("The standard population holds nobody. Give a stratum a size above 0.")
    shares = sizes / sizes.sum()
    sums = [[_averaged(counts, arms, level, shares) for level in pair] for pair in arms.pairs]
    risks, variances = np.moveaxis(np.array(sums), -1, 0)
    averages, notes = checked_risks(
        Linearised.around(risks, np.eye(2)[:, None] * np.sqrt(variances))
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
    )


def _averaged(counts: Counts, arms: Arms, level: int, shares: Array) -> tuple[Array, Array]:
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


def _by_stratum(counts: Counts, given: Any, role: str, most: float) -> tuple[Array, dict]:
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


def _outside_sizes(counts: Counts, population: Any) -> Array:
    if isinstance(population, pd.DataFrame) and counts.strata:
        table = as_table(population, "population")
        columns = pd.DataFrame({name: convert(pick(table, name)) for name in counts.strata})
        if columns.isna().any(axis=None):
            raise BayesbinError("The population has missing values. Fill them in, or drop them.")
        population = columns.value_counts().loc[lambda sizes: sizes > 0]
    sizes, left = _by_stratum(counts, population, "population", np.inf)
    if unseen := [key for key, size in left.items() if size]:
        raise BayesbinError(
            f"The population has the stratum ({', '.join(unseen[0])}) of {', '.join(counts.strata)}"
            ", which the data lack, so its risks are unknown. Remove it, or use wider strata."
        )
    return np.nan_to_num(sizes)


def smr(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    strata: str | list[str] | None = None,
    reference: Any = None,
    values: Any = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
) -> MortalityRatio:
    """The standardised mortality ratio: events observed, over those expected at reference risks.

    `reference` is a dict or Series from each stratum to its risk in an outside population. There is
    then one ratio for everyone, or one for each level of an `exposure`. Without it the risks are
    those of the exposure's reference level, and the interval counts their error too.

    >>> cohort = {"age": ["old", "young"], "deaths": [24, 6], "n": [200, 500]}
    >>> result = smr("deaths ~ age", cohort, trials="n", reference={"old": 0.075, "young": 0.01})
    >>> result.summary().estimate.item()
    1.5
    """
    model = Model(formula, data, trials=trials, weights=weights, event=event)
    if reference is None:
        arms = Arms.of(model, choose_exposure(model.design, exposure), values)
        return _against_level(
            Counts.of(model, arms, all_strata(model, arms.exposure, strata)), arms
        )
    if values is not None:
        raise BayesbinError("Give values= or reference=, not both.")
    groups = None if exposure is None else Arms.of(model, require_predictor(model.design, exposure))
    counts = Counts.of(model, groups, all_strata(model, exposure, strata))
    risks, _ = _by_stratum(counts, reference, "reference", 1)
    if np.isnan(risks).any():
        stratum = counts.name(int(np.isnan(risks).argmax()))
        raise BayesbinError(f"reference= has no risk for the stratum {stratum}. Add it.")
    names = [f"{name} vs reference" for name in (groups.names if groups else ["everyone"])]
    observed, expected = counts.events.sum(axis=0), risks @ counts.people
    return _ratio(names, observed, expected, None, counts.facts, list(counts.notes))


def _against_level(counts: Counts, arms: Arms) -> MortalityRatio:
    sums = [
        [_averaged(counts, arms, level, counts.people[:, pair[1]]) for level in pair]
        for pair in arms.pairs
    ]
    (expected, observed), variances = np.transpose(sums)
    with np.errstate(all="ignore"):
        log_variance = variances[0] / expected**2 + variances[1] / observed**2
    note = "With no event observed there is no interval. Use smr_from_counts(), or a Bayesian fit."
    notes = [*counts.notes, *[note] * (not observed.all())]
    return _ratio(arms.contrasts, observed.round(), expected, log_variance, counts.facts, notes)


def smr_from_counts(observed: Any, expected: Any) -> MortalityRatio:
    """The SMR with exact Poisson limits. Counts that are given by stratum are added up.

    >>> smr_from_counts(10, 5).summary()[["ci_lower", "ci_upper"]].round(3).to_numpy().tolist()
    [[0.959, 3.678]]
    """
    seen, due = (
        np.ravel(numbers("observed", observed, 0)),
        np.ravel(numbers("expected", expected, 0)),
    )
    if not np.isfinite([*seen, *due]).all() or (seen % 1).any():
        raise BayesbinError("observed must be whole numbers, and no count missing or infinite.")
    totals = seen.sum(keepdims=True), due.sum(keepdims=True)
    return _ratio(["observed vs expected"], *totals, None, {}, [])


def _ratio(
    names: list[str],
    observed: Array,
    expected: Array,
    log_variance: Array | None,
    facts: dict[str, str],
    notes: list[str],
) -> MortalityRatio:
    if not expected.all():
        raise BayesbinError(
            f"No event is expected for '{names[expected.argmin()]}', so there is no ratio. Use "
            "reference risks above 0."
        )
    ratio, exact = observed / expected, log_variance is None
    error = np.sqrt(observed) / expected if log_variance is None else ratio * np.sqrt(log_variance)
    events = (
        f"{o:,.0f} observed, {e:,.4g} expected" for o, e in zip(observed, expected, strict=True)
    )
    figures = WALD.replace("Wald", "exact Poisson") if exact else WALD
    return MortalityRatio(
        "Standardised mortality ratio",
        facts | {"Events": "; ".join(events), "Figures": figures},
        pd.DataFrame({"contrast": names}),
        _SMR,
        with_errors(ratio[:, None], error[:, None]),
        announced(notes),
        observed,
        expected,
        exact,
    )
