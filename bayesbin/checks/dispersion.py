"""Whether counts vary more than their family allows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import fitted
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.people import used_column
from bayesbin.checks.result import ALARM, Pictured, p_text
from bayesbin.checks.smoothing import equal_bins, means
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit

_NEGLIGIBLE = 1.1


@dataclass(frozen=True, eq=False, repr=False)
class Overdispersion(Pictured):
    """The spread of counts against their family's, as `overdispersion` returns it.

    Attributes
    ----------
    dispersion : float
        Pearson's statistic over its degrees of freedom.
    p_value : float
        Of the score test of extra variance. NaN for a negative binomial model.
    variances : pandas.DataFrame
        In bins of the `fitted` count, the `observed` variance and that of the `model`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> data = {"days": [0, 0, 1, 2, 0, 14, 3, 0, 25, 1]}
    >>> fit = bb.Model("days ~ 1", data, family="poisson").fit_ml()
    >>> round(bb.checks.overdispersion(fit).dispersion)
    15
    """

    dispersion: float  # Pearson's statistic over its degrees of freedom
    p_value: float
    variances: pd.DataFrame  # in bins of the fitted count: `fitted`, `observed` and `model`


@on_one_table
@numerical_work()
def overdispersion(fit: Fit) -> Overdispersion:
    """Test whether counts vary more than their family allows.

    Pearson's dispersion should be near 1. It is a problem if it is above 1.1 and a score test of
    extra variance fails. The check is for counts, and for rows of events out of trials. One yes/no
    answer cannot show overdispersion.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.

    Returns
    -------
    Overdispersion
        Its table has `dispersion`, `df` and `p_value`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> data = {"days": [0, 0, 1, 2, 0, 14, 3, 0, 25, 1]}
    >>> bb.checks.overdispersion(bb.Model("days ~ 1", data, family="poisson").fit_ml()).passed
    False
    """
    values = fitted(fit)
    spec, family, frame = fit.spec, values.family, fit.spec.frame
    mean = values.central_mean[np.unique(values.people.row, return_index=True)[1]]
    frequency = np.ones(len(mean)) if frame.is_binary else frame.people
    if frame.is_binary and spec.weights is not None:
        frequency = used_column(spec, spec.weights)
    trials = frame.people / frequency
    # Rows that hold one outcome each are a way to write people down, not samples of them.
    is_mixed = ((frame.events > 0) & (frame.events < frame.people)).any()
    if family.outcome == "continuous" or (frame.is_binary and not is_mixed):
        raise BayesbinError("Overdispersion is for counts, or for rows of events out of trials.")
    df = frequency.sum() - len(spec.design.names)
    if df < 1:
        raise BayesbinError("The model has a coefficient for every row, so no spread is left over.")
    residual = frame.events / frequency - trials * mean
    variance = np.maximum(trials * family.variance(mean), 1e-12)
    dispersion = float(frequency @ (residual**2 / variance) / df)
    p_value = np.nan
    if family.auxiliary_name is None:
        skew, pairs = (1 - 2 * mean, 1 - 1 / trials) if frame.is_binary else (1.0, 1.0)
        excess = residual**2 - skew * residual - variance * df / frequency.sum()
        p_value = _tail(frequency @ excess, variance * np.sqrt(pairs), frequency)
    remedy = (
        "If no term is missing, give the rows a varying intercept, or cluster the errors."
        if frame.is_binary
        else "Use family='negative_binomial'."
    )
    problem = (
        f"The counts vary {dispersion:,.1f} times as much as the {family.title} family allows "
        f"({p_text(p_value)}). This overdispersion makes model-based intervals too narrow. {remedy}"
    )
    place = equal_bins(trials * mean, frequency, int(np.clip(frequency.sum() // 15, 2, 10)))
    binned = {"fitted": trials * mean, "observed": residual**2, "model": variance}
    variances = pd.DataFrame({name: means(place, v, frequency) for name, v in binned.items()})
    table = pd.DataFrame({"dispersion": [dispersion], "df": int(df), "p_value": p_value})
    problems = (problem,) * bool(p_value < ALARM and dispersion > _NEGLIGIBLE)
    facts = {"Family": family.title}
    return Overdispersion("Overdispersion", facts, table, problems, dispersion, p_value, variances)


def _tail(score: float, scale: Array, frequency: Array) -> float:
    """From the chi-squared distribution that has the score's variance and skewness."""
    second, third = 2 * frequency @ scale**2, frequency @ (8 * scale**3 + 4 * scale**2)
    df = 8 * second**3 / third**2
    return float(special.chdtrc(df, max(df + score * np.sqrt(2 * df / second), 0)))
