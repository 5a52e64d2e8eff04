"""Leave-one-person-out predictive densities, by importance sampling that ArviZ smooths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.blocks import numerical_work, tracked
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.checks.draws import NARROW, from_draws, stand_ins
from bayesbin.checks.people import People, require_fit, unit
from bayesbin.checks.result import Check
from bayesbin.errors import BayesbinError
from bayesbin.families import Family
from bayesbin.model import Model
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.model.solutions.solution import Fit

# Below this many times the mean weight there is no tail to smooth, whatever its Pareto k.
_UNEVEN = 5.0
_MOST_EXPANDED = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut(Check):
    """`pointwise` has a row for each outcome in each row used, with one such person's figures."""

    elpd: float
    se: float
    p: float
    pointwise: pd.DataFrame
    good_k: float
    draws: int

    def to_arviz(self) -> Any:
        """ArviZ's own result, with an entry for each person, as `az.compare` takes."""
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


def loo(fit: Fit) -> LeaveOneOut:
    """The expected log predictive density, leaving out one person at a time.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> round(bb.checks.loo(fit).p)
    2
    """
    return leave_one_out(fit, smoothed=1000)


@numerical_work()
def leave_one_out(fit: Fit, smoothed: int) -> LeaveOneOut:
    """All people with uneven weights get a Pareto k, as do the `smoothed` who come nearest."""
    if not isinstance(fit := require_fit(fit), Posterior):
        raise BayesbinError(
            "Leave-one-out needs a posterior, from model.fit(). After maximum likelihood use the "
            "AIC of bb.checks.scores, or bb.checks.likelihood_ratio_test."
        )
    model, people, points = fit.model, People.of(fit.model), fit.coefficients.points
    if len(points) < 100:
        raise BayesbinError("Leave-one-out needs at least 100 draws. Fit again with more.")
    rows = model.rows[people.row]
    first, place = distinct_rows([people.outcome, *rows.columns], len(rows))
    rows, outcome = rows[first], people.outcome[first]
    elpd, within, evenness = _unsmoothed(model, rows, outcome, points)
    is_uneven = ~(evenness > 1 / _UNEVEN) | ~np.isfinite(within)
    chosen = np.union1d(np.flatnonzero(is_uneven), np.argsort(evenness)[:smoothed])
    efficiency = float(np.clip(np.nan_to_num(fit.diagnostics.ess.mean()) / len(points), 0.1, 1))
    family = model.likelihood.family_at(points)
    figures = (
        _smoothed(_log_likelihood(family, rows[[i]].eta(points), outcome[[i]])[:, 0], efficiency)
        for i in chosen
    )
    k = np.full(len(rows), np.nan)
    found = np.reshape(tracked(figures, "Smoothing", len(chosen)), (-1, 3))
    elpd[chosen], within[chosen], k[chosen] = found.T
    good_k = min(1 - 1 / np.log10(len(points)), 0.7)
    unreliable = (is_uneven & (k > good_k))[place]
    pointwise = people.table(model, elpd=elpd[place], pareto_k=k[place], unreliable=unreliable)
    total, error = total_and_error(elpd[place], people.count)
    p, doubtful = float(people.count @ within[place] - total), int(people.count @ unreliable)
    table = pd.DataFrame({"elpd": [total], "se": error, "p": p, "high_pareto_k": doubtful})
    problem = (
        f"Pareto k is above {good_k:.2g} for {people_in(model, pointwise[unreliable])}: the "
        "posterior leans on them, and their leave-one-out figures are unreliable. Check them for "
        "errors, and try tighter priors or a simpler model."
    )
    title = f"Leave-one-{unit(model, 1)}-out cross-validation"
    problems, facts = (problem,) * bool(doubtful), {"Model": model.formula, "Unit": left_out(model)}
    return LeaveOneOut(
        title, facts, table, problems, total, error, p, pointwise, good_k, len(points)
    )


def left_out(model: Model) -> str:
    within = ", from a group already seen" * bool(model.design.groups)
    return f"one {unit(model, 1)} of {model.frame.people.sum():,.0f}{within}"


def people_in(model: Model, table: pd.DataFrame) -> str:
    """Such as "3 people (rows 4, 17)"."""
    count, rows = table.people.sum(), table.index.unique()
    whom = f"{count:,} {unit(model, count)}"
    if rows.dtype.kind not in "iu":
        return f"{whom} (see this check's summary)"  # such labels may be names
    named = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"{whom} (row{'s' * (len(rows) > 1)} {named})"


def _unsmoothed(model: Model, rows: DesignMatrix, outcome: Array, points: Array) -> Array:
    """The figures of `_weighed` for every row."""
    figures = np.full((3, len(rows)), np.nan)
    if model.family.auxiliary_name is None:  # otherwise the linear predictor is not all that varies
        values = _log_likelihood(model.family, stand_ins(rows, points), outcome)
        figures = np.where(np.ptp(values, axis=0) < NARROW / 2, _weighed(values[:2]), np.nan)
        # The stand-ins lie one SD out, and the furthest of the draws about this many.
        figures[2] **= np.sqrt(2 * np.log(len(points)))

    def weighed(block: Array, some: Array) -> Array:
        family = model.likelihood.family_at(some)
        return _weighed(_log_likelihood(family, rows[block].eta(some), outcome[block]))

    rest = np.flatnonzero(np.isnan(figures[0]))
    for block, found in from_draws(weighed, rest, points, "Leaving out"):
        figures[:, block] = found
    return figures


def _weighed(values: Array) -> Array:
    """The log density when left out and when left in, and the mean weight over the largest."""
    lowest = values.min(axis=0)
    weights = np.exp(lowest - values)
    mean = weights.mean(axis=0)
    return np.array([lowest - np.log(mean), lowest + np.log((1 / weights).mean(axis=0)), mean])


def _log_likelihood(family: Family, eta: Array, outcome: Array) -> Array:
    """Of one person in each row, by draw."""
    one = np.ones(len(outcome))
    parts = [part for part in family.parts if part.count(outcome, one).any()]
    if len(parts) > 1:
        return family.kernel(eta, outcome, one, NUMPY) + family.constant(outcome, one)
    # Rows are sorted by outcome, so nearly every block needs one part, at a third of the cost.
    rest = family.remainder(outcome, NUMPY) + family.constant(outcome, one)
    return parts[0].value(eta, outcome, NUMPY) + rest


def _smoothed(values: Array, efficiency: float) -> tuple[float, float, float]:
    """One person's log density when left out and when left in, and their Pareto k."""
    from arviz_stats.base import array_stats

    # A tail of equal weights, as a constant likelihood or a sticking chain gives, cannot be fitted.
    if np.ptp(np.partition(values, 20)[:20]) < 1e-12:
        log_weights, k = -values - special.logsumexp(-values), np.nan
    else:
        log_weights, k = array_stats.psislw(values, r_eff=efficiency)  # it negates its input
    elpd = np.logaddexp.reduce(log_weights + values)
    return elpd, np.logaddexp.reduce(values) - np.log(len(values)), float(k)
