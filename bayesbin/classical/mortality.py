"""Indirect standardisation: the standardised mortality (or morbidity) ratio."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.classical.counts import Arms, Counts, all_strata, require_simple_cohort
from bayesbin.classical.results import (
    WALD,
    ByMeasure,
    announced,
    with_errors,
)
from bayesbin.classical.standardisation import averaged, by_stratum
from bayesbin.classical.teaching import numbers
from bayesbin.design.survey import Survey
from bayesbin.effects.measures import Measure, risk_ratio
from bayesbin.errors import BayesbinError
from bayesbin.io.rounding import number
from bayesbin.model import ModelSpec

_SMR = {"SMR": Measure("Standardised mortality ratio", risk_ratio, null=1, log_scale=True)}


@dataclass(frozen=True, eq=False, repr=False)
class MortalityRatio(ByMeasure):
    """A standardised mortality ratio, as `smr` and `smr_from_counts` return it.

    Attributes
    ----------
    observed, expected : numpy.ndarray
        The events of each contrast.
    exact : bool
        Whether the expected events are taken as known, so that the limits are exact Poisson ones.

    Examples
    --------
    >>> import bayesbin as bb
    >>> result = bb.classical.smr_from_counts([4, 6], [2, 3])
    >>> result.observed.tolist(), result.expected.tolist()
    ([10.0], [5.0])
    """

    observed: Array
    expected: Array
    exact: bool  # whether the expected events are known, and the limits therefore Poisson

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the ratio. Against outside risks, its limits are exact Poisson ones.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns are `contrast`, `measure`, `estimate`, `std_error`, `ci_lower` and
            `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> bb.classical.smr_from_counts(10, 5).summary().estimate.item()
        2.0
        """
        table = super().summary(ci_prob)
        if self.exact:
            lower = np.nan_to_num(special.gammaincinv(self.observed, (1 - ci_prob) / 2))
            upper = special.gammaincinv(self.observed + 1, (1 + ci_prob) / 2)
            table["ci_lower"], table["ci_upper"] = lower / self.expected, upper / self.expected
        return table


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
    survey: Survey | None = None,
) -> MortalityRatio:
    """Find the standardised mortality ratio (SMR): events observed over events expected.

    This is indirect standardisation. The expected events are those that the same people would have
    at the reference risks of their strata.

    Parameters
    ----------
    formula : str
        The outcome, any exposure and the stratifying variables, as in "deaths ~ age_group".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable whose levels each get a ratio. With a `reference` and no exposure, there is one
        ratio for everyone.
    strata : str or list of str, optional
        Further columns to stratify by.
    reference : dict or pandas.Series, optional
        Maps each stratum to its risk in an outside population. Without it the risks are those of
        the exposure's reference level, and the interval counts their error too.
    values : tuple, optional
        Two levels `(a, b)`, to judge b at the risks of a. Not with `reference`.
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
    MortalityRatio
        Its limits are exact Poisson ones against a `reference`, and Wald ones otherwise.

    Examples
    --------
    >>> import bayesbin as bb
    >>> cohort = {"age": ["old", "young"], "deaths": [24, 6], "n": [200, 500]}
    >>> risks = {"old": 0.075, "young": 0.01}
    >>> result = bb.classical.smr("deaths ~ age", cohort, trials="n", reference=risks)
    >>> result.summary().estimate.item()
    1.5
    """
    spec = ModelSpec.read(formula, data, trials=trials, weights=weights, event=event, survey=survey)
    require_simple_cohort(spec, "The SMR")
    if reference is None:
        arms = Arms.of(spec, exposure, values)
        return _against_level(Counts.of(spec, arms, all_strata(spec, arms.exposure, strata)), arms)
    if values is not None:
        raise BayesbinError("Give values= or reference=, not both.")
    groups = None if exposure is None else Arms.of(spec, exposure)
    counts = Counts.of(spec, groups, all_strata(spec, exposure, strata))
    risks, _ = by_stratum(counts, reference, "reference", 1)
    if np.isnan(risks).any():
        stratum = counts.name(int(np.isnan(risks).argmax()))
        raise BayesbinError(f"reference= has no risk for the stratum {stratum}. Add it.")
    names = [f"{name} vs reference" for name in (groups.names if groups else ["everyone"])]
    observed, expected = counts.events.sum(axis=0), risks @ counts.people
    return _ratio(names, observed, expected, None, counts.facts, list(counts.notes))


def _against_level(counts: Counts, arms: Arms) -> MortalityRatio:
    sums = [
        [averaged(counts, arms, level, counts.people[:, pair[1]]) for level in pair]
        for pair in arms.pairs
    ]
    (expected, observed), variances = np.transpose(sums)
    with np.errstate(all="ignore"):
        log_variance = variances[0] / expected**2 + variances[1] / observed**2
    note = "With no event observed there is no interval. Use smr_from_counts(), or a Bayesian fit."
    notes = [*counts.notes, *[note] * (not observed.all())]
    return _ratio(arms.contrasts, observed.round(), expected, log_variance, counts.facts, notes)


def smr_from_counts(observed: Any, expected: Any) -> MortalityRatio:
    """Find the standardised mortality ratio from counts, with exact Poisson limits.

    Parameters
    ----------
    observed : int or array_like
        The events seen. Counts that are given by stratum are added up.
    expected : float or array_like
        The events expected, which are added up too and taken as known.

    Returns
    -------
    MortalityRatio
        The ratio of the two totals.

    Examples
    --------
    >>> import bayesbin as bb
    >>> table = bb.classical.smr_from_counts(10, 5).summary()
    >>> table[["ci_lower", "ci_upper"]].round(3).to_numpy().tolist()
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
        f"{o:,.0f} observed, {number(e, 4)} expected"
        for o, e in zip(observed, expected, strict=True)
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
