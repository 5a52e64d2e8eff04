"""Small functions for teaching. Those of numbers also take lists, arrays and Series."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.errors import BayesbinError, proportion
from bayesbin.model import Fit, Model


def numbers(name: str, values: Any, least: float = -np.inf, most: float = np.inf) -> Any:
    """Floats within a range. A pandas object keeps its labels, and missing values stay missing."""
    try:
        is_labelled = isinstance(values, pd.Series | pd.DataFrame)
        floats = values.astype(float) if is_labelled else np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        floats = None
    if floats is None or values is None:
        raise BayesbinError(f"{name} must be a number or numbers, not {values!r:.60}.")
    flat = np.ravel(floats)
    if (wrong := (flat < least) | (flat > most)).any():
        span = f"{least:g} or more" if most == np.inf else f"from {least:g} to {most:g}"
        raise BayesbinError(f"{name} must be {span}, not {flat[wrong][0]:g}.")
    return floats


def _plain(result: Any) -> Any:
    return float(result) if np.ndim(result) == 0 else result


def _ratio_and_risk(name: str, ratio: Any, baseline_risk: Any) -> tuple[Any, Any]:
    pair = numbers(name, ratio, 0), numbers("baseline_risk", baseline_risk, 0, 1)
    try:
        np.broadcast_shapes(*map(np.shape, pair))
    except ValueError:
        raise BayesbinError(f"Give one baseline_risk, or one for each {name}.") from None
    return pair


def logit(risk: Any) -> Any:
    """Convert a risk p to its log odds, log(p / (1 - p)).

    Parameters
    ----------
    risk : float or array_like
        From 0 to 1.

    Returns
    -------
    float, numpy.ndarray or pandas.Series
        The log odds. A Series keeps its labels.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.logit(0.5)
    0.0
    """
    return _plain(special.logit(numbers("risk", risk, 0, 1)))


def inverse_logit(log_odds: Any) -> Any:
    """Convert log odds x to a risk, 1 / (1 + exp(-x)).

    Parameters
    ----------
    log_odds : float or array_like
        Any number, such as a logistic model's linear predictor.

    Returns
    -------
    float, numpy.ndarray or pandas.Series
        The risk that has these log odds. A Series keeps its labels.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.inverse_logit(0)
    0.5
    """
    return _plain(special.expit(numbers("log_odds", log_odds)))


def or_to_rr(odds_ratio: Any, baseline_risk: Any) -> Any:
    """Convert an odds ratio to the risk ratio that it means at a baseline risk.

    RR = OR / (1 - p + p OR), where p is the baseline risk. An adjusted odds ratio does not turn
    into the marginal risk ratio this way: use `effects()`.

    Parameters
    ----------
    odds_ratio : float or array_like
        The odds ratio, not its log.
    baseline_risk : float or array_like
        The risk when unexposed, from 0 to 1.

    Returns
    -------
    float, numpy.ndarray or pandas.Series
        The risk ratio.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.or_to_rr(3, baseline_risk=0.5)
    1.5
    """
    ratio, risk = _ratio_and_risk("odds_ratio", odds_ratio, baseline_risk)
    with np.errstate(all="ignore"):
        return _plain(1 / (risk + (1 - risk) / ratio))


def rr_to_or(risk_ratio: Any, baseline_risk: Any) -> Any:
    """Convert a risk ratio to the odds ratio that it means at a baseline risk.

    OR = RR (1 - p) / (1 - p RR), where p is the baseline risk.

    Parameters
    ----------
    risk_ratio : float or array_like
        The risk ratio, which must not take the risk above 1.
    baseline_risk : float or array_like
        The risk when unexposed, from 0 to 1.

    Returns
    -------
    float, numpy.ndarray or pandas.Series
        The odds ratio.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.rr_to_or(1.5, baseline_risk=0.5)
    3.0
    """
    ratio, risk = _ratio_and_risk("risk_ratio", risk_ratio, baseline_risk)
    with np.errstate(all="ignore"):
        exposed = numbers("risk_ratio times baseline_risk is a risk, and", ratio * risk, 0, 1)
        return _plain(ratio * (1 - risk) / (1 - exposed))


def divide_by_4(coefficient: Any) -> Any:
    """Find the most that one unit can change the risk, given its logistic coefficient.

    The logistic curve is steepest at a risk of 0.5, where its slope is a quarter.

    Parameters
    ----------
    coefficient : float or array_like
        A slope on the log odds scale.

    Returns
    -------
    float, numpy.ndarray or pandas.Series
        The coefficient divided by 4, a bound on the risk difference.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.divide_by_4(-0.62)
    -0.155
    """
    return _plain(numbers("coefficient", coefficient) / 4)


def events_per_variable(model: Any) -> float:
    """Count the people with the rarer outcome, for each slope of a model.

    Parameters
    ----------
    model : Model or Fit
        A model of a yes/no outcome, or its fit.

    Returns
    -------
    float
        The events, or the non-events if those are fewer, over the number of slopes.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("outcome ~ rx + age", bb.load_data("indo_rct"))
    >>> bb.classical.events_per_variable(model)
    39.5
    """
    if not isinstance(model, Model | Fit):
        raise BayesbinError(f"Give a model or a fit, not {type(model).__name__}.")
    if not model.spec.frame.is_binary:
        raise BayesbinError("Events are counted for a yes/no outcome. Give a binomial model.")
    slopes = len(model.spec.design.names) - bool(model.spec.design.baselines)
    if not slopes:
        raise BayesbinError("The model has no variable. Add one to its formula.")
    events, people = model.spec.frame.events.sum(), model.spec.frame.people.sum()
    return float(min(events, people - events) / slopes)


def sample_size_for_risk(risk: float = 0.5, margin: float = 0.1, ci_prob: float = 0.95) -> int:
    """Find how many people it takes to estimate a risk to within a margin.

    Parameters
    ----------
    risk : float, default 0.5
        The risk that is expected. A risk of 0.5 needs the most people.
    margin : float, default 0.1
        The most that the Wald interval may reach on either side of the risk.
    ci_prob : float, default 0.95
        The interval's confidence level.

    Returns
    -------
    int
        The number of people, rounded up.

    Examples
    --------
    >>> import bayesbin as bb
    >>> bb.classical.sample_size_for_risk(0.5, margin=0.1)
    97
    """
    variance = proportion("risk", risk) * (1 - risk)
    score = special.ndtri((1 + proportion("ci_prob", ci_prob)) / 2)
    if proportion("margin", margin) < 1e-9:
        raise BayesbinError(f"No study reaches a margin of {margin:g}. Choose a wider one.")
    return ceil(variance * (score / margin) ** 2)
