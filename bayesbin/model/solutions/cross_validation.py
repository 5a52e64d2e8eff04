"""Leave-one-person-out predictive densities, by importance sampling that ArviZ smooths."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.blocks import numerical_work, tracked
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.draws import NARROW, from_draws, stand_ins
from bayesbin.families import Family
from bayesbin.model.people import People
from bayesbin.model.spec import ModelSpec

# Below this many times the mean weight there is no tail to smooth, whatever its Pareto k.
_UNEVEN = 5.0


class Pointwise(NamedTuple):
    """For one person of each entry of `People`."""

    elpd: Array
    within: Array  # the log predictive density when left in
    pareto_k: Array
    is_uneven: Array


@numerical_work()
def pointwise_loo(
    spec: ModelSpec, people: People, points: Array, ess: Array, smoothed: int
) -> Pointwise:
    """All people with uneven weights get a Pareto k, as do the `smoothed` who come nearest."""
    rows = spec.data.rows[people.row]
    first, place = distinct_rows([people.outcome, *rows.columns], len(rows))
    rows, outcome = rows[first], people.outcome[first]
    elpd, within, evenness = _unsmoothed(spec, rows, outcome, points)
    is_uneven = ~(evenness > 1 / _UNEVEN) | ~np.isfinite(within)
    chosen = np.union1d(np.flatnonzero(is_uneven), np.argsort(evenness)[:smoothed])
    efficiency = float(np.clip(np.nan_to_num(ess.mean()) / len(points), 0.1, 1))
    family, k = spec.data.likelihood.family_at(points), np.full(len(rows), np.nan)
    figures = (
        _smoothed(_log_likelihood(family, rows[[i]].eta(points), outcome[[i]])[:, 0], efficiency)
        for i in chosen
    )
    found = np.reshape(tracked(figures, "Smoothing", len(chosen)), (-1, 3))
    elpd[chosen], within[chosen], k[chosen] = found.T
    return Pointwise(elpd[place], within[place], k[place], is_uneven[place])


def _unsmoothed(spec: ModelSpec, rows: DesignMatrix, outcome: Array, points: Array) -> Array:
    """The figures of `_weighed` for every row."""
    figures = np.full((3, len(rows)), np.nan)
    if spec.family.auxiliary_name is None:  # otherwise the linear predictor is not all that varies
        values = _log_likelihood(spec.family, stand_ins(rows, points), outcome)
        figures = np.where(np.ptp(values, axis=0) < NARROW / 2, _weighed(values[:2]), np.nan)
        # The stand-ins lie one SD out, and the furthest of the draws about this many.
        figures[2] **= np.sqrt(2 * np.log(len(points)))

    def weighed(block: Array, some: Array) -> Array:
        family = spec.data.likelihood.family_at(some)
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
