"""Whether each numeric variable has the right shape on the link scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import Fitted, fitted
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.result import ALARM, Pictured, p_text
from bayesbin.checks.smoothing import equal_bins, lowess, means
from bayesbin.design.expressions import quoted
from bayesbin.errors import BayesbinError, require_option
from bayesbin.model import Fit

_LEAST_EVIDENCE = 5
_TAIL = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Linearity(Pictured):
    """Tests of each numeric variable's shape, as `linearity` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each variable, with `statistic`, `p_value` and `spline_p_value`.
    link : str
        The link on whose scale the shapes are judged.
    p_value : float
        The smallest p-value in the table.
    smooths : dict of str to pandas.DataFrame
        By variable, LOWESS lines on the link scale: `value`, `observed` and `model`.
    points : dict of str to pandas.DataFrame
        The same columns, in bins.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> list(bb.checks.linearity(fit).smooths)
    ['arsenic', 'dist']
    """

    link: str
    p_value: float  # the smallest in the table
    smooths: dict[str, pd.DataFrame]  # LOWESS lines on the link scale: `value`, `observed`, `model`
    points: dict[str, pd.DataFrame]  # the same columns, in bins


@on_one_table
@numerical_work()
def linearity(fit: Fit, variables: str | list[str] | None = None) -> Linearity:
    """Test whether each numeric variable has the right shape on the link scale.

    Two score tests ask whether adding x log x (Box-Tidwell), or a spline, would improve the fit.
    They test what the formula lacks, so they also judge a variable that is already transformed.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.
    variables : str or list of str, optional
        The variables to test. By default every numeric one with more than two values.

    Returns
    -------
    Linearity
        Its table has a row for each variable, with the Box-Tidwell `statistic` and `p_value`, and
        the `spline_p_value`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> bb.checks.linearity(fit).summary().p_value.lt(0.001).to_dict()
    {'arsenic': True, 'dist': False}
    """
    values = fitted(fit)
    spec, people = fit.spec, values.people
    names = [
        name
        for name in spec.design.formula.contrastable
        if spec.design.is_numeric(name)
        and spec.design.levels(name) is None
        and name not in spec.frame.spared
    ]
    if not names:
        raise BayesbinError("The model has no numeric variable with more than two values.")
    if variables is not None:
        wanted = [str(name) for name in np.ravel(variables)] or names
        for name in wanted:
            require_option("numeric variable", name, names)
        names = wanted
    figures, problems, smooths, points = [], [], {}, {}
    for name in names:
        x = spec.frame.columns[name][people.row]
        positive = x - min(x.min(), 0)
        bend = special.xlogy(positive, positive / people.mean(positive)) - positive
        statistic, _, p_value = values.score_test(bend)
        spline_p_value = values.score_test(_spline(x, people.count))[2]
        figures.append((statistic, p_value, spline_p_value))
        least = np.fmin(p_value, spline_p_value)
        if least < ALARM / (2 * len(names)) and values.evidence >= _LEAST_EVIDENCE:
            problems.append(_problem(fit, name, least, can_log=x.min() > 0 and p_value == least))
        smooths[name], points[name] = _on_link_scale(values, x)
    columns = ["statistic", "p_value", "spline_p_value"]
    table = pd.DataFrame(figures, pd.Index(names, name="variable"), columns)
    facts = {"Tests": "score tests of adding x log x (Box-Tidwell), and a spline"}
    title = f"Linearity on the {spec.link} scale"
    least = table[columns[1:]].min(axis=None)
    return Linearity(title, facts, table, tuple(problems), spec.link, least, smooths, points)


def _quantiles(x: Array, people: Array, shares: list[float]) -> Array:
    return np.quantile(x, shares, weights=people, method="inverted_cdf")


def _spline(x: Array, people: Array) -> Array:
    """A broken line that is flat beyond its outer knots, so no far value decides the test."""
    knots = np.unique(_quantiles(x, people, [0.05, 0.35, 0.65, 0.95]))
    if len(knots) < 3:
        knots = np.unique(_quantiles(np.unique(x), np.ones(len(np.unique(x))), [0, 0.5, 1]))
    return np.column_stack([np.interp(x, knots, tent) for tent in np.eye(len(knots))[1:]])


def _problem(fit: Fit, name: str, p_value: float, can_log: bool) -> str:
    spec, word = fit.spec, quoted(name)
    labels = spec.design.terms_of(name)
    if all(len(spec.design.terms[term]) == 1 for term in labels):
        can_log = can_log and not any("log" in term for term in labels if term != name)
        remedy = f"log({word}) or " * bool(can_log) + f"a spline, ns({word}, 3)"
    else:
        remedy = f"a spline with more freedom, such as ns({word}, 5)"
    return (
        f"On the {spec.link} scale the outcome is not linear in the formula's terms for '{name}' "
        f"({p_text(p_value)}). Try {remedy}."
    )


def _on_link_scale(values: Fitted, x: Array) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The outcome and the fitted values are smoothed alike, so that only misfit parts them."""
    people, link = values.people, values.family.link
    low, high = _quantiles(x, people.count, [_TAIL, 1 - _TAIL])
    place = equal_bins(x, people.count, int(np.clip(values.evidence // 10, 4, 15)))
    both = np.array([people.outcome, values.mean])
    grid, smooth = lowess(x, both, people.count)
    binned = [means(place, y, people.count) for y in both]

    def table(along: Array, observed: Array, spec: Array) -> pd.DataFrame:
        columns = {"value": along, "observed": link.apply(observed), "model": link.apply(spec)}
        return pd.DataFrame(columns).replace([-np.inf, np.inf], np.nan)

    lines, points = table(grid, *smooth), table(means(place, x, people.count), *binned)
    central = lines[lines.value.between(low, high)]
    return central if len(central) > 1 else lines, points
