"""People on whom the fit leans."""

from dataclasses import dataclass, replace

import numpy as np

from bayesbin._numerics.arrays import Array, gram
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import Fitted, fitted, inverse_root
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.leave_one_out import leave_one_out, people_in
from bayesbin.checks.people import unit
from bayesbin.checks.result import Pictured
from bayesbin.errors import BayesbinError
from bayesbin.io.rounding import number
from bayesbin.model import Fit, Posterior
from bayesbin.results.display import Summary

MOST_COOKS_DISTANCE = 1.0
_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Pictured):
    """How far the fit leans on each person, as `influence` returns it.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each outcome in each row used, with one such person's figures. `influence`
        describes the columns.
    good_k : float
        The largest Pareto k that is trusted. NaN after maximum likelihood.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> len(bb.checks.influence(fit).table)
    3020
    """

    good_k: float

    def _printed(self) -> Summary:
        by = "cooks_distance" if "cooks_distance" in self.table else "pareto_k"
        summary = super()._printed()
        largest = summary.table.nlargest(_SHOWN, by)
        facts = self.facts | {"Shown": f"the {len(largest)} largest by {by}; summary() has all"}
        return replace(summary, facts=facts, table=largest)


@on_one_table
def influence(fit: Fit) -> Influence:
    """Find the people on whom the fit leans most.

    Cook's distance measures how far the coefficients would move without a person, and is a problem
    above 1. For a posterior, a high Pareto k says the same of the draws.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.

    Returns
    -------
    Influence
        Its table has the data's index, and `outcome`, `people`, `fitted`, `leverage`,
        `pearson_residual`, `std_deviance_residual` and `cooks_distance`. A model with varying terms
        lacks the last four. A posterior adds `pareto_k`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> int(bb.checks.influence(fit).summary().cooks_distance.idxmax())
    1760
    """
    return measure_influence(fit, smoothed=5000)


@numerical_work()
def measure_influence(fit: Fit, smoothed: int) -> Influence:
    values = fitted(fit)
    spec, people, problems, facts, good_k = fit.spec, values.people, [], {}, np.nan
    if people.total <= len(spec.design.names):
        raise BayesbinError("The model has a coefficient for every row, and so leans on them all.")
    table = people.table(spec, fitted=values.mean)
    if not spec.design.groups:
        table = table.assign(**_deletion_figures(values))
        facts["Cook's distance above 4 / n"] = (
            f"{table.people[table.cooks_distance > 4 / people.total].sum():,} of "
            f"{people.total:,.0f} {unit(spec)}"
        )
        if len(far := table[table.cooks_distance > MOST_COOKS_DISTANCE]):
            problems.append(
                f"Cook's distance reaches {number(far.cooks_distance.max())}: the estimates lean "
                f"on {people_in(spec, far)}. Check them for errors, and report the fit without "
                "them too."
            )
    if isinstance(fit, Posterior) and (len(fit.solution.coefficients.points) >= 100 or not facts):
        left_out = leave_one_out(fit, smoothed)
        table["pareto_k"], good_k = left_out.pointwise.pareto_k.to_numpy(), left_out.good_k
        facts["Largest Pareto k"] = number(table.pareto_k.max(), 2)
        problems += left_out.problems
    return Influence("Influential rows", facts, table, tuple(problems), good_k, counted=unit(spec))


def _deletion_figures(values: Fitted) -> dict[str, Array]:
    family, people, mean = values.family, values.people, values.central_mean
    weights = np.nan_to_num(family.information(values.eta))
    # Beside a boundary a weight has no limit, and would hide every other direction in rounding.
    weights = np.minimum(weights, 1e6 * np.median(weights) + 1e-300)
    whitening = inverse_root(gram(values.matrix, people.count * weights))
    leverage = weights * ((values.matrix @ whitening) ** 2).sum(axis=1)
    # Someone who alone decides a coefficient has no residual to judge them by.
    rest = np.where(leverage < 1 - 1e-3, 1 - leverage, np.nan)
    residual = people.outcome - mean
    pearson = np.where(residual == 0, 0, residual / np.sqrt(family.variance(mean)))
    deviance = np.maximum(family.deviance(values.eta, people.outcome, np.ones(len(mean))), 0)
    if family.outcome == "continuous":
        deviance = deviance / family.variance(mean)
    return {
        "leverage": leverage,
        "pearson_residual": pearson,
        "std_deviance_residual": np.sign(residual) * np.sqrt(deviance / rest),
        "cooks_distance": (pearson / rest) ** 2 * leverage / whitening.shape[1],
    }
