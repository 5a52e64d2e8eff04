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
    """Make a scenario with outcomes from any formula, link and true coefficients.

    Parameters
    ----------
    formula : str
        The true model, as in "y ~ treated + age". It is the default analysis too.
    coefficients : dict or pandas.Series
        The true value of every coefficient, "Intercept" included.
    covariates : dict or callable
        Maps each variable to a SciPy distribution, or is a function of `(rng, n)` that returns a
        table of `n` people.
    link : {"logit", "log", "identity", "probit", "cloglog"}, default "logit"
        The link of the true model, and of the default analysis.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    values : tuple, optional
        Two values `(a, b)` of the exposure, to compare everyone at b with everyone at a.
    shift : float, optional
        An amount to add to everyone's exposure instead. By default levels are compared with the
        reference, and a continuous exposure is shifted by 1.

    Returns
    -------
    Scenario
        A source of data sets with known true effects, for `simulate`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> from scipy import stats
    >>> truth = {"Intercept": -2, "x": 0.5}
    >>> scenario = bb.simulation.regression("y ~ x", truth, {"x": stats.uniform()}, link="log")
    >>> round(scenario.truth["RR"], 3)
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
    """Make the scenario of a trial, `y ~ treated`, in which `n` counts both arms.

    Parameters
    ----------
    control_risk, treated_risk : float
        The true risk in each arm, between 0 and 1.
    treated_share : float, default 0.5
        The share of the people who are treated. The arms' sizes are fixed, not random.
    link : {"logit", "log", "identity", "probit", "cloglog"}, default "logit"
        The default analysis's link. It sets the scale of a design prior on `treated`.

    Returns
    -------
    Scenario
        A source of data sets with known true effects, for `simulate`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> round(bb.simulation.two_arm_trial(0.2, 0.1).truth["RR"], 3)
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
        sources.FixedArms(share),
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
    """Make the scenario of a cohort, `y ~ exposed + z`, with one confounder.

    A standard normal `z` drives both the exposure and the outcome, through logistic models.

    Parameters
    ----------
    baseline_risk : float, default 0.2
        The risk of the unexposed at z = 0.
    odds_ratio : float, default 2.0
        The exposure's conditional odds ratio. The marginal one is nearer 1.
    z_on_outcome : float, default 2.5
        The outcome's odds ratio for one standard deviation of z.
    z_on_exposure : float, default 2.5
        The exposure's odds ratio for one standard deviation of z. With 1 there is no confounding.
    exposed_share : float, default 0.5
        The chance of being exposed at z = 0.

    Returns
    -------
    Scenario
        A source of data sets with known true effects, for `simulate`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> round(bb.simulation.confounded_cohort(odds_ratio=2).truth["OR"], 2)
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
    """Make a scenario that draws people from your table, and gives them new outcomes.

    People are drawn with replacement, and their outcomes come from the true coefficients.

    Parameters
    ----------
    formula : str
        The true model, as in "y ~ treated + age". It is the default analysis too.
    coefficients : dict or pandas.Series
        The true value of every coefficient, such as a fit's `summary().estimate`.
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    link : {"logit", "log", "identity", "probit", "cloglog"}, default "logit"
        The link of the true model, and of the default analysis.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    values : tuple, optional
        Two values `(a, b)` of the exposure, to compare everyone at b with everyone at a.
    shift : float, optional
        An amount to add to everyone's exposure instead. By default levels are compared with the
        reference, and a continuous exposure is shifted by 1.
    trials, weights : str, optional
        Columns that count each row's people.

    Returns
    -------
    Scenario
        A source of data sets with known true effects, for `simulate`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> truth = {"Intercept": -0.2, "assoc": 0, "arsenic": 0.4}
    >>> formula, wells = "switch ~ assoc + arsenic", bb.load_data("wells")
    >>> bb.simulation.resampled(formula, truth, wells, exposure="assoc").truth["RR"]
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
    """Make a scenario whose whole data sets come from your own function.

    Say what is true with `risk`, `truth` or both.

    Parameters
    ----------
    function : callable
        `function(rng, n)` returns a table of `n` people, outcome included. It must take all its
        random numbers from `rng`, a NumPy generator.
    formula : str
        The default analysis, as in "y ~ treated + age".
    risk : callable, optional
        `risk(table)` returns each row's true risk, from which the true effects are worked out.
    truth : dict of str to float, optional
        The true values: `risk0` and `risk1`, which give the rest, or any measures and coefficients.
    link : {"logit", "log", "identity", "probit", "cloglog"}, default "logit"
        The default analysis's link.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    values : tuple, optional
        Two values `(a, b)` of the exposure, to compare everyone at b with everyone at a.
    shift : float, optional
        An amount to add to everyone's exposure instead. By default levels are compared with the
        reference, and a continuous exposure is shifted by 1.
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".

    Returns
    -------
    Scenario
        A source of data sets with known true effects, for `simulate`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> def generate(rng, n):
    ...     a = rng.integers(2, size=n)
    ...     return {"a": a, "y": rng.random(n) < 0.2 + 0.2 * a}
    >>> scenario = bb.simulation.from_function(generate, "y ~ a", risk=lambda t: 0.2 + 0.2 * t.a)
    >>> round(scenario.truth["RR"], 3)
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
    asked = title, formula, link, exposure, contrast, source, stated, population, frequency
    scenario = Regression(*asked, has_fixed_arms=isinstance(source, sources.FixedArms))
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
