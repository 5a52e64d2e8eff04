"""Average risks along a long grid, from those at a few shifts of the linear predictor.

Unless the grid's variable interacts with one that differs between people, a point of the grid moves
everyone's linear predictor by the same amount. In each draw the average is a smooth function of
that one amount, which a few Chebyshev nodes fix.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.polynomial import chebyshev

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.draws import thinned
from bayesbin.effects.averaging import Averaging

_NODES = (4, 6, 8, 11, 15, 20)
LEAST_POINTS = 2 * _NODES[0]
_CHECKED = 4  # draws
_TOLERANCE = 2e-4  # of their standard deviation
_RELATIVE_TOLERANCE = 1e-3


def shifted_averages(
    job: Averaging,
    grid: Iterable[list[DesignMatrix]],
    coef: Array,
    means_of: Callable[[Averaging], Array],
) -> Array | None:
    """By draw, point and scenario, or None where this would be no quicker or not accurate.

    `job` is that of one point, and `grid` has every point's scenarios.
    """
    few, moves, direct = thinned(coef, _CHECKED), [], []
    for scenarios in grid:
        for rows, base in zip(scenarios, job.scenarios, strict=True):
            if not _is_shifted(rows, base):
                return None
            moves.append(rows[:1].eta(coef) - base[:1].eta(coef))
        direct.append(replace(job.fixed, scenarios=scenarios).means(few))
    shifts = np.hstack(moves).reshape(len(coef), len(direct), -1)
    middle, reach = (shifts.max() + shifts.min()) / 2, np.ptp(shifts) / 2 + 1e-300
    places, wanted = (shifts - middle) / reach, np.stack(direct, axis=1)
    allowed = _TOLERANCE * _least_spread(wanted)
    for count in _NODES:
        if 2 * count > len(direct):
            break
        nodes = middle + reach * chebyshev.chebpts1(count)
        at_nodes = replace(job, scenarios=[r.affine(plus=s) for s in nodes for r in job.scenarios])
        found = _interpolated(at_nodes.fixed.means(few), thinned(places, _CHECKED))
        if ((errors := np.abs(found - wanted).max(axis=0)) < allowed).all():
            means = _interpolated(means_of(at_nodes), places)
            # A draw far below the others needs digits of its own, for a ratio or a lower limit.
            return means if (errors < _RELATIVE_TOLERANCE * np.abs(means)).all() else None
    return None


def _is_shifted(rows: DesignMatrix, base: DesignMatrix) -> bool:
    return all(
        np.array_equal(ours, theirs) or np.ptp(ours - theirs) == 0
        for ours, theirs in zip(rows.columns, base.columns, strict=True)
    )


def _least_spread(averages: Array) -> Array:
    """At each point, of an average or of the difference between two, which may be far smaller."""
    series = np.concatenate([averages, np.diff(averages)], axis=-1)
    return series.std(axis=0).min(axis=-1, keepdims=True)


def _interpolated(at_nodes: Array, places: Array) -> Array:
    values = at_nodes.reshape(len(places), -1, places.shape[2]).swapaxes(0, 1)
    basis = chebyshev.chebvander(chebyshev.chebpts1(len(values)), len(values) - 1)
    series = np.tensordot(np.linalg.inv(basis), values, 1)
    return chebyshev.chebval(places, series[:, :, None], tensor=False)
