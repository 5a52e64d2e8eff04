"""Leave-one-person-out cross-validation, as a check."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.people import require_fit, unit
from bayesbin.checks.result import Check
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.people import People
from bayesbin.model.solutions.cross_validation import pointwise_loo

_MOST_EXPANDED = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(Check):
    """One model's leave-one-out cross-validation, as `loo` returns it.

    Attributes
    ----------
    elpd : float
        The expected log predictive density, summed over people. Higher is better.
    se : float
        The standard error of `elpd`.
    p : float
        The effective number of parameters.
    pointwise : pandas.DataFrame
        A row for each `outcome` in each row used, with its number of `people`, and one such
        person's `elpd`, `pareto_k` and whether these are `unreliable`.
    good_k : float
        The largest Pareto k that is trusted: 0.7, or less with few draws.
    draws : int
        The number of posterior draws.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> list(bb.checks.loo(fit).pointwise)
    ['outcome', 'people', 'elpd', 'pareto_k', 'unreliable']
    """

    elpd: float
    se: float
    p: float
    pointwise: pd.DataFrame
    good_k: float
    draws: int

    def to_arviz(self) -> Any:
        """Convert to ArviZ's own result, as `az.compare` takes.

        Returns
        -------
        arviz_stats.utils.ELPDDataLOO
            The same figures, with an entry for each person.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> bb.checks.loo(fit).to_arviz().n_data_points
        602
        """
        import xarray as xr
        from arviz_stats.utils import ELPDDataLOO

        people = self.pointwise.people.to_numpy()
        limits.enforce(people.sum(), _MOST_EXPANDED, "People", "Use .pointwise, which is grouped.")
        elpd, k = (
            xr.DataArray(self.pointwise[name].to_numpy().repeat(people), dims="person")
            for name in ("elpd", "pareto_k")
        )
        return ELPDDataLOO(
            elpd=self.elpd,
            se=self.se,
            p=self.p,
            n_samples=self.draws,
            n_data_points=len(elpd),
            scale="log",
            warning=not self.passed,
            good_k=self.good_k,
            elpd_i=elpd,
            pareto_k=k,
        )


def total_and_error(values: Array, people: Array) -> tuple[float, float]:
    """A sum over people, and its standard error."""
    total = people @ values
    variance = people @ (values - total / people.sum()) ** 2 / (people.sum() - 1)
    return float(total), float(np.sqrt(people.sum() * variance))


@on_one_table
def loo(fit: Fit) -> LeaveOneOut:
    """Estimate how well a posterior predicts people who were left out, one at a time.

    Pareto-smoothed importance sampling stands in for refitting. The unit is the person, even where
    a row holds many.

    Parameters
    ----------
    fit : Fit
        A posterior, from `model.fit()`, with at least 100 draws.

    Returns
    -------
    LeaveOneOut
        Its table has the expected log predictive density `elpd`, its standard error `se`, the
        effective number of parameters `p`, and `high_pareto_k`, the number of people whose figures
        are unreliable.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> round(bb.checks.loo(fit).p)
    2
    """
    return leave_one_out(fit, smoothed=1000)


@numerical_work()
def leave_one_out(fit: Fit, smoothed: int) -> LeaveOneOut:
    if not isinstance(fit := require_fit(fit), Posterior):
        raise BayesbinError(
            "Leave-one-out needs a posterior, from model.fit(). After maximum likelihood use the "
            "AIC of bb.checks.scores, or bb.checks.likelihood_ratio_test."
        )
    spec, people, points = fit.spec, People.of(fit.spec), fit.solution.coefficients.points
    if len(points) < 100:
        raise BayesbinError("Leave-one-out needs at least 100 draws. Fit again with more.")
    elpd, within, k, is_uneven = pointwise_loo(spec, people, points, fit.diagnostics.ess, smoothed)
    good_k = min(1 - 1 / np.log10(len(points)), 0.7)
    unreliable = is_uneven & (k > good_k)
    pointwise = people.table(spec, elpd=elpd, pareto_k=k, unreliable=unreliable)
    total, error = total_and_error(elpd, people.count)
    p, doubtful = float(people.count @ within - total), int(people.count @ unreliable)
    table = pd.DataFrame({"elpd": [total], "se": error, "p": p, "high_pareto_k": doubtful})
    problem = (
        f"Pareto k is above {good_k:.2g} for {people_in(spec, pointwise[unreliable])}: the "
        "posterior leans on them, and their leave-one-out figures are unreliable. Check them for "
        "errors, and try tighter priors or a simpler model."
    )
    title = f"Leave-one-{unit(spec, 1)}-out cross-validation"
    problems, facts = (problem,) * bool(doubtful), {"Model": spec.formula, "Unit": left_out(spec)}
    return LeaveOneOut(
        title, facts, table, problems, total, error, p, pointwise, good_k, len(points)
    )


def left_out(spec: ModelSpec) -> str:
    within = ", from a group already seen" * bool(spec.design.groups)
    return f"one {unit(spec, 1)} of {spec.frame.people.sum():,.0f}{within}"


def people_in(spec: ModelSpec, table: pd.DataFrame) -> str:
    """Such as "3 people (rows 4, 17)"."""
    count, rows = table.people.sum(), table.index.unique()
    whom = f"{count:,} {unit(spec, count)}"
    if rows.dtype.kind not in "iu":
        return f"{whom} (see this check's summary)"  # such labels may be names
    named = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"{whom} (row{'s' * (len(rows) > 1)} {named})"
