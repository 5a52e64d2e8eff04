"""People on whom the fit leans."""

from dataclasses import dataclass, replace

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.fitted import Fitted, fitted, inverse_root
from bayesbin.checks.leave_one_out import leave_one_out, people_in
from bayesbin.checks.people import unit
from bayesbin.checks.result import Pictured
from bayesbin.errors import BayesbinError
from bayesbin.inference.likelihood import gram
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.model.solutions.solution import Fit
from bayesbin.results.display import Summary, number

MOST_COOKS_DISTANCE = 1.0
_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Influence(Pictured):
    """The table has a row for each outcome in each row used, with one such person's figures."""

    good_k: float

    def sheet(self) -> Summary:
        by = "cooks_distance" if "cooks_distance" in self.table else "pareto_k"
        sheet = super().sheet()
        largest = sheet.table.nlargest(_SHOWN, by)
        facts = self.facts | {"Shown": f"the {len(largest)} largest by {by}; summary() has all"}
        return replace(sheet, facts=facts, table=largest)


def influence(fit: Fit) -> Influence:
    """Each person's leverage, residuals and Cook's distance, and for a posterior their Pareto k.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("switch ~ arsenic + dist", bb.load_data("wells")).fit_ml()
    >>> int(bb.checks.influence(fit).summary().cooks_distance.idxmax())
    1760
    """
    return measure_influence(fit, smoothed=5000)


@numerical_work()
def measure_influence(fit: Fit, smoothed: int) -> Influence:
    values = fitted(fit)
    model, people, problems, facts, good_k = fit.model, values.people, [], {}, np.nan
    if people.total <= len(model.design.names):
        raise BayesbinError("The model has a coefficient for every row, and so leans on them all.")
    table = people.table(model, fitted=values.mean)
    if not model.design.groups:
        table = table.assign(**_deletion_figures(values))
        facts["Cook's distance above 4 / n"] = (
            f"{table.people[table.cooks_distance > 4 / people.total].sum():,} of "
            f"{people.total:,.0f} {unit(model)}"
        )
        if len(far := table[table.cooks_distance > MOST_COOKS_DISTANCE]):
            problems.append(
                f"Cook's distance reaches {number(far.cooks_distance.max())}: the estimates lean "
                f"on {people_in(model, far)}. Check them for errors, and report the fit without "
                "them too."
            )
    if isinstance(fit, Posterior) and (len(fit.coefficients.points) >= 100 or not facts):
        left_out = leave_one_out(fit, smoothed)
        table["pareto_k"], good_k = left_out.pointwise.pareto_k.to_numpy(), left_out.good_k
        facts["Largest Pareto k"] = number(table.pareto_k.max(), 2)
        problems += left_out.problems
    return Influence("Influential rows", facts, table, tuple(problems), good_k, counted=unit(model))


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
