"""Binned residuals and calibration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import Fitted, fitted
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.people import noun, sampling_facts, unit, used_column
from bayesbin.checks.result import ALARM, Pictured, p_text
from bayesbin.checks.smoothing import equal_bins, lowess, means, observed_means, standard_errors
from bayesbin.design.columns import is_factor, is_missing
from bayesbin.effects.measures import outcome_measure
from bayesbin.errors import BayesbinError, proportion, whole_number
from bayesbin.model import Fit

_MOST_BINS = 1000
_EVIDENCE_IN_A_BIN = 5


@dataclass(frozen=True, eq=False, repr=False)
class BinnedResiduals(Pictured):
    """Mean residuals in bins, as `binned_residuals` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each bin. `binned_residuals` describes the columns.
    along : str
        What the people were sorted by.
    p_value : float
        Of the score test of a pattern. NaN if none could be made, as with few events.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> bb.checks.binned_residuals(fit).along
    'fitted risk'
    """

    along: str
    p_value: float


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Pictured):
    """Observed outcomes against predicted ones, as `calibration` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each bin. `calibration` describes the columns.
    noun : str
        What is predicted, such as "risk".
    smooth : pandas.DataFrame
        The LOWESS line: `predicted` and `observed`.
    p_value : float
        Of the link test. NaN if none could be made, as with few events.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> list(bb.checks.calibration(fit).smooth)
    ['predicted', 'observed']
    """

    noun: str
    smooth: pd.DataFrame  # the LOWESS line: `predicted` and `observed`
    p_value: float


@on_one_table
@numerical_work()
def binned_residuals(
    fit: Fit, by: str | None = None, *, bins: int | None = None
) -> BinnedResiduals:
    """Average the residuals in bins of equal size, to show where the model is off.

    About 95% of the bins should lie within two standard errors of zero. Tied values share a bin. It
    is a problem if a score test finds a pattern.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.
    by : str, optional
        A numeric column to sort the people by. By default their fitted values.
    bins : int, optional
        The number of bins. By default from 2 to 40, more for more data.

    Returns
    -------
    BinnedResiduals
        Its table has a row for each bin: `people`, `mean_fitted` (or `mean_value`, given `by`),
        `mean_residual`, `two_se`, and whether the mean is `outside` those two standard errors.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> bb.checks.binned_residuals(fit, "arsenic", bins=20).summary().shape
    (20, 5)
    """
    values = fitted(fit)
    people = values.people
    x, along = _fitted_values(values) if by is None else (_numbers(fit, by)[people.row], by)
    if bins is None:
        bins = int(np.clip(np.sqrt(min(people.total, 4 * values.evidence)), 2, 40))
    place = equal_bins(x, people.count, whole_number("bins", bins, 1, _MOST_BINS))
    residual = people.outcome - values.mean
    table = pd.DataFrame(
        {
            "people": np.bincount(place, people.count).astype(int),
            "mean_fitted" if by is None else "mean_value": means(place, x, people.count),
            "mean_residual": means(place, residual, people.count),
            "two_se": 2 * standard_errors(place, residual, people.count),
        }
    )
    # A bin with one outcome has no spread of its own to go by, so the model's stands in.
    is_uniform = standard_errors(place, people.outcome, people.count) < 1e-12
    expected = 2 * np.sqrt(means(place, values.variance, people.count) / table.people)
    table["two_se"] = table.two_se.mask(is_uniform, expected)
    table["outside"] = table.mean_residual.abs() > table.two_se
    p_value = _step_test(values, x)
    facts = {"Outside 2 standard errors": f"{table.outside.sum()} of {len(table)} bins"}
    if not np.isnan(p_value):
        facts["Test of a pattern"] = p_text(p_value)
    problem = (
        f"The residuals follow a pattern along {'the ' * (by is None)}{along} ({p_text(p_value)}), "
        "so the model is too high in some places and too low in others. Try an "
        "interaction, another link, or a spline or a transform of any numeric covariate."
    )
    problems = (problem,) * bool(p_value < ALARM)
    title = f"Binned residuals along {along}"
    return BinnedResiduals(title, facts, table, problems, along, p_value, counted=unit(fit.spec))


def _fitted_values(values: Fitted) -> tuple[Array, str]:
    """Those to sort the residuals by, and their name."""
    spec = values.spec
    x, name = values.mean, f"fitted {'rate' if spec.data.gives_rates else noun(spec)}"
    if values.rows.groups:
        x, name = values.family.link.inverse(values.fixed_eta, NUMPY), f"{name} in an average group"
    return x / np.exp(values.log_time), name


def _numbers(fit: Fit, name: str) -> Array:
    column = used_column(fit.spec, name)
    if is_factor(column) or is_missing(column).any():
        raise BayesbinError(
            f"Residuals are binned along numbers, and '{name}' has levels or missing values. Use "
            f"bb.checks.posterior_predictive(fit, by='{name}')."
        )
    return column


def _step_test(values: Fitted, x: Array) -> float:
    """Whether a step in each bin would help. Its own bins each hold enough events for the test."""
    count = int(min(values.evidence // _EVIDENCE_IN_A_BIN, 10))
    if count < 2:
        return np.nan
    is_binary = values.spec.frame.is_binary
    place = equal_bins(x, values.people.count * (values.variance if is_binary else 1), count)
    return values.score_test(place[:, None] == np.arange(1, place.max() + 1))[2]


@on_one_table
@numerical_work()
def calibration(fit: Fit, *, bins: int = 10, ci_prob: float = 0.95) -> Calibration:
    """Compare the observed outcome with the predicted one, in bins and as a LOWESS line.

    Its test is the link test: whether the squared linear predictor would add anything. The
    comparison is on the fitted data, and so flatters the model.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.
    bins : int, default 10
        The number of bins, of about equal numbers of people.
    ci_prob : float, default 0.95
        The probability of each bin's interval.

    Returns
    -------
    Calibration
        Its table has a row for each bin: `people`, the mean `predicted` and `observed` outcomes,
        and the latter's limits `ci_lower` and `ci_upper`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ log(arsenic) + dist", bb.load_data("wells")).fit_ml()
    >>> list(bb.checks.calibration(fit).summary())
    ['people', 'predicted', 'observed', 'ci_lower', 'ci_upper']
    """
    values, spec = fitted(fit), fit.spec
    people, is_binary = values.people, spec.frame.is_binary
    order = values.mean / np.exp(values.log_time)
    place = equal_bins(order, people.count, whole_number("bins", bins, 1, _MOST_BINS))
    ci_prob = proportion("ci_prob", ci_prob)
    table = observed_means(place, people.outcome, people.count, is_binary, ci_prob)
    table.insert(0, "predicted", means(place, values.mean, people.count))
    table.insert(0, "people", np.bincount(place, people.count).astype(int))
    along, (line, predicted) = lowess(order, np.array([people.outcome, values.mean]), people.count)
    grid = predicted if spec.data.gives_rates else along
    line = np.clip(line, *outcome_measure(spec.data.measures).bounds)
    gap = people.mean(np.abs(np.interp(order, along, line - grid)))
    facts = sampling_facts(spec) | {"Mean gap from the smooth line": f"{gap:.3g}"}
    fixed, p_value = values.fixed_eta - values.log_time, np.nan
    if values.evidence >= _EVIDENCE_IN_A_BIN and np.ptp(fixed) > 0:
        p_value = values.score_test((fixed - people.mean(fixed)) ** 2)[2]
    if not np.isnan(p_value):
        facts["Link test"] = p_text(p_value)
    problem = (
        f"The predicted values bend away from the observed ones (link test, {p_text(p_value)}). "
        "Try an interaction, a transform of any numeric covariate, or another link, and judge "
        "them with bb.compare."
    )
    smooth = pd.DataFrame({"predicted": grid, "observed": line})
    problems = (problem,) * bool(p_value < ALARM)
    return Calibration(
        "Calibration", facts, table, problems, noun(spec), smooth, p_value, counted=unit(spec)
    )
