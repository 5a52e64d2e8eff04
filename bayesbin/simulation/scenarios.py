"""The five kinds of scenario."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.design.columns import as_table, convert, is_factor, pick
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.effects.interventions import choose_exposure, contrasts
from bayesbin.errors import BayesbinError, choose, finite_number, plural, proportion
from bayesbin.links import LINKS
from bayesbin.simulation import sources
from bayesbin.simulation.truth import (
    Custom,
    Regression,
    Scenario,
    Source,
    Truth,
    digest,
    measures,
    outcome_of,
    read_design,
)


def regression(
    formula: str,
    coefficients: Mapping[str, float],
    covariates: Any,
    *,
    link: str = "logit",
    exposure: str | None = None,
    values: Any = None,
    shift: float | None = None,
) -> Scenario:
    """Outcomes from any formula, link and true coefficients.

    `covariates` maps each variable to a SciPy distribution, or is a function of `(rng, n)` that
    returns a table of `n` people. `exposure`, `values` and `shift` are as in `effects()`.

    >>> from scipy import stats
    >>> truth = {"Intercept": -2, "x": 0.5}
    >>> round(regression("y ~ x", truth, {"x": stats.uniform()}, link="log").truth["RR"], 3)
    1.649
    """
    source: Source
    if isinstance(covariates, Mapping):
        source = independent = sources.Independent.of(covariates)
        population: Callable[[], pd.DataFrame] = independent.population
    elif callable(covariates):
        source = function = sources.Function(covariates)
        population = function.population
    else:
        raise BayesbinError(
            "covariates takes a dict of SciPy distributions, or a function of (rng, n). For the "
            "rows of a table, use resampled()."
        )
    asked = exposure, values, shift
    return modelled("a regression", formula, link, coefficients, source, population, *asked)


def two_arm_trial(
    control_risk: float, treated_risk: float, *, treated_share: float = 0.5, link: str = "logit"
) -> Scenario:
    """A trial, `y ~ treated`, in which `n` counts both arms.

    `link` is the default analysis's, and sets the scale of a design prior on `treated`.

    >>> round(two_arm_trial(0.2, 0.1).truth["RR"], 3)
    0.5
    """
    risks = proportion("control_risk", control_risk), proportion("treated_risk", treated_risk)
    control, treated = choose("link", link, LINKS).apply(np.array(risks))
    share = proportion("treated_share", treated_share)
    return modelled(
        f"a two-arm trial with risks of {risks[0]:g} and {risks[1]:g}, {share:.0%} treated",
        "y ~ treated",
        link,
        {INTERCEPT: control, "treated": treated - control},
        partial(sources.arms, share),
        partial(pd.DataFrame, {"treated": [0, 1]}),
    )


def confounded_cohort(
    *,
    baseline_risk: float = 0.2,
    odds_ratio: float = 2.0,
    z_on_outcome: float = 2.5,
    z_on_exposure: float = 2.5,
    exposed_share: float = 0.5,
) -> Scenario:
    """A cohort, `y ~ exposed + z`, in which a standard normal `z` drives exposure and outcome.

    `baseline_risk` and `exposed_share` hold at z = 0. `odds_ratio` is the exposure's conditional
    one. `z_on_outcome` and `z_on_exposure` are odds ratios for one standard deviation of z.

    >>> round(confounded_cohort(odds_ratio=2).truth["OR"], 2)
    1.82
    """
    ratios = {
        "odds_ratio": odds_ratio,
        "z_on_outcome": z_on_outcome,
        "z_on_exposure": z_on_exposure,
    }
    effect, outcome, selection = np.log(
        [finite_number(name, ratio, positive=True) for name, ratio in ratios.items()]
    )
    baseline = special.logit(proportion("baseline_risk", baseline_risk))
    propensity = special.logit(proportion("exposed_share", exposed_share))
    return modelled(
        f"a confounded cohort, with an odds ratio of {z_on_exposure:g} for z on exposure",
        "y ~ exposed + z",
        "logit",
        {INTERCEPT: baseline, "exposed": effect, "z": outcome},
        partial(sources.cohort, propensity, selection),
        sources.cohort_population,
        "exposed",
    )


def resampled(
    formula: str,
    coefficients: Mapping[str, float],
    data: Any,
    *,
    link: str = "logit",
    exposure: str | None = None,
    values: Any = None,
    shift: float | None = None,
    trials: str | None = None,
    weights: str | None = None,
) -> Scenario:
    """People drawn with replacement from a table, with new outcomes from true coefficients.

    `trials` and `weights` name columns that count a row's people.

    >>> import bayesbin as bb
    >>> truth = {"Intercept": -0.2, "assoc": 0, "arsenic": 0.4}
    >>> wells = bb.load_data("wells")
    >>> resampled("switch ~ assoc + arsenic", truth, wells, exposure="assoc").truth["RR"]
    1.0
    """
    table = as_table(data).assign(**{outcome_of(formula): 0})
    frame, _ = read_design(formula, table, trials=trials, weights=weights)
    sizes = [name for name in (trials, weights) if name is not None]
    rows = frame.table.iloc[frame.used].drop(columns=sizes).reset_index(drop=True)
    source = sources.Resampling(rows, frame.people)
    title = f"people resampled from {plural(len(rows), 'row')}"
    if frame.incomplete:
        title += f", after dropping {frame.incomplete:,} with missing values"
    title += f" (table {digest(source.population())})"
    asked = exposure, values, shift, source.frequency
    return modelled(title, formula, link, coefficients, source, source.population, *asked)


def from_function(
    function: Callable[[np.random.Generator, int], Any],
    formula: str,
    *,
    risk: Callable[[pd.DataFrame], Any] | None = None,
    truth: Mapping[str, float] | None = None,
    link: str = "logit",
    exposure: str | None = None,
    values: Any = None,
    shift: float | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
) -> Scenario:
    """Whole data sets from `function(rng, n)`, analysed by default with `formula` and `link`.

    The true effects are worked out from `risk(table)`, each row's true risk. Or state them in
    `truth`: `risk0` and `risk1`, which give the rest, or any measures and coefficients.

    >>> def generate(rng, n):
    ...     a = rng.integers(2, size=n)
    ...     return {"a": a, "y": rng.random(n) < 0.2 + 0.2 * a}
    >>> round(from_function(generate, "y ~ a", risk=lambda t: 0.2 + 0.2 * t.a).truth["RR"], 3)
    2.0
    """
    choose("link", link, LINKS)
    if risk is None and truth is None:
        raise BayesbinError(
            "Say what is true: give risk=, a function from a table to each row's risk, or truth=, "
            "such as {'risk0': 0.2, 'risk1': 0.3}."
        )
    source = sources.Function(function)
    table = source.population(5000) if risk is None else source.population()
    options = {"trials": trials, "weights": weights, "event": event}
    frame, design = read_design(formula, table, **options)
    exposure, contrast = _contrast(design, table, exposure, values, shift)
    known: Truth = {}
    if risk is not None:
        people = np.ones(len(table))
        for name in filter(None, (trials, weights)):
            people = people * np.nan_to_num(convert(table[name]))
        if len(design.formula.outcome) > 1:
            people = np.bincount(frame.used, frame.people, len(table))
        own = table[exposure]
        settings = contrast["values"] or (own, own + contrast["shift"])
        known = measures(*(_mean_risk(risk, table, exposure, to, people) for to in settings))
    stated = _numbers("truth", {} if truth is None else truth)
    if {"risk0", "risk1"} <= set(stated):
        known |= measures(*(proportion(name, stated[name]) for name in ("risk0", "risk1")))
    title = f"data from the function {getattr(function, '__name__', type(function).__name__)}"
    return Custom(title, formula, link, exposure, contrast, source, known | stated, options=options)


def modelled(
    title: str,
    formula: str,
    link: str,
    coefficients: Any,
    source: Source,
    population: Callable[[], pd.DataFrame],
    exposure: str | None = None,
    values: Any = None,
    shift: float | None = None,
    frequency: str | None = None,
) -> Regression:
    """A scenario with a true model, which is checked at once."""
    choose("link", link, LINKS)
    table = population().assign(**{outcome_of(formula): 0})
    _, design = read_design(formula, table, weights=frequency)
    exposure, contrast = _contrast(design, table, exposure, values, shift)
    stated = _numbers("coefficients", coefficients)
    scenario = Regression(
        title, formula, link, exposure, contrast, source, stated, population, frequency
    )
    if not 0 < scenario.truth["OR"] < np.inf:
        raise BayesbinError("A true average risk is 0 or 1, so no ratio exists. Move it inside.")
    return scenario


def _contrast(
    design: Design, table: pd.DataFrame, exposure: str | None, values: Any, shift: float | None
) -> tuple[str, dict[str, Any]]:
    """The contrast spelt out, so that a data set that lacks a level cannot get another one."""
    exposure = choose_exposure(design, exposure)
    found = contrasts(design, exposure, values, shift, False)
    if len(found.pairs) > 1:
        raise BayesbinError(
            f"A study follows one contrast, and '{exposure}' has {len(found.pairs)} here. Choose "
            "one with values=(a, b)."
        )
    first, second = found.interventions
    if first.value is None:
        return exposure, {"values": None, "shift": second.plus}
    if values is not None:
        return exposure, {"values": (first.value, second.value), "shift": None}
    column = convert(own := pick(table, exposure))
    levels = [
        intervention.value if is_factor(column) else float(intervention.value)
        for intervention in found.interventions
    ]
    rows = [np.argmax(column == level) for level in levels]
    return exposure, {"values": tuple(own.iloc[rows].tolist()), "shift": None}


def _numbers(name: str, given: Any) -> dict[str, float]:
    if not isinstance(given, Mapping | pd.Series):
        raise BayesbinError(f"{name} takes a dict of names and numbers, not {given!r}.")
    return {str(key): finite_number(f"'{key}' in {name}", value) for key, value in given.items()}


def _mean_risk(risk: Any, table: pd.DataFrame, exposure: str, to: Any, people: Array) -> float:
    changed = table.assign(**{exposure: to})
    if isinstance(table[exposure].dtype, pd.CategoricalDtype):
        changed = changed.astype({exposure: table[exposure].dtype})
    with sources.blaming("risk(table)"):
        risks = np.broadcast_to(np.asarray(risk(changed), dtype=float), len(table))
    if not ((risks >= 0) & (risks <= 1)).all():
        raise BayesbinError("risk(table) must give every row a risk from 0 to 1.")
    return float(np.average(risks, weights=people))
