"""Small functions for teaching. Those of numbers also take lists, arrays and Series."""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.errors import BayesbinError, proportion
from bayesbin.model import Model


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
    """The log odds of a risk.

    >>> logit(0.5)
    0.0
    """
    return _plain(special.logit(numbers("risk", risk, 0, 1)))


def inverse_logit(log_odds: Any) -> Any:
    """The risk that has these log odds.

    >>> inverse_logit(0)
    0.5
    """
    return _plain(special.expit(numbers("log_odds", log_odds)))


def or_to_rr(odds_ratio: Any, baseline_risk: Any) -> Any:
    """The risk ratio that an odds ratio means for people with this risk when unexposed.

    An adjusted odds ratio does not turn into the marginal risk ratio this way: use `effects()`.

    >>> or_to_rr(3, 0.5)
    1.5
    """
    ratio, risk = _ratio_and_risk("odds_ratio", odds_ratio, baseline_risk)
    with np.errstate(all="ignore"):
        return _plain(1 / (risk + (1 - risk) / ratio))


def rr_to_or(risk_ratio: Any, baseline_risk: Any) -> Any:
    """The odds ratio that a risk ratio means for people with this risk when unexposed.

    >>> rr_to_or(1.5, 0.5)
    3.0
    """
    ratio, risk = _ratio_and_risk("risk_ratio", risk_ratio, baseline_risk)
    with np.errstate(all="ignore"):
        exposed = numbers("risk_ratio times baseline_risk is a risk, and", ratio * risk, 0, 1)
        return _plain(ratio * (1 - risk) / (1 - exposed))


def divide_by_4(coefficient: Any) -> Any:
    """The most that one unit can change the risk, given its logistic coefficient.

    >>> divide_by_4(-0.62)
    -0.155
    """
    return _plain(numbers("coefficient", coefficient) / 4)


def events_per_variable(model: Any) -> float:
    """The people with the rarer outcome, for each slope of a model or a fit.

    >>> import bayesbin as bb
    >>> events_per_variable(bb.logistic("outcome ~ rx + age", bb.load_data("indo_rct")))
    39.5
    """
    model = getattr(model, "model", model)
    if not isinstance(model, Model):
        raise BayesbinError(f"Give a model or a fit, not {type(model).__name__}.")
    if not model.frame.is_binary:
        raise BayesbinError("Events are counted for a yes/no outcome. Give a binomial model.")
    slopes = len(model.design.names) - bool(model.design.baselines)
    if not slopes:
        raise BayesbinError("The model has no variable. Add one to its formula.")
    events, people = model.frame.events.sum(), model.frame.people.sum()
    return float(min(events, people - events) / slopes)


def sample_size_for_risk(risk: float = 0.5, margin: float = 0.1, ci_prob: float = 0.95) -> int:
    """The people needed for a Wald interval to reach at most `margin` either side of a risk.

    A risk of 0.5 needs the most.

    >>> sample_size_for_risk(0.5, margin=0.1)
    97
    """
    variance = proportion("risk", risk) * (1 - risk)
    score = special.ndtri((1 + proportion("ci_prob", ci_prob)) / 2)
    if proportion("margin", margin) < 1e-9:
        raise BayesbinError(f"No study reaches a margin of {margin:g}. Choose a wider one.")
    return ceil(variance * (score / margin) ** 2)
