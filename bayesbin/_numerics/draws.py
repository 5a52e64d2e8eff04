"""Figures of each row over a posterior's draws, for very many rows."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, each, slices
from bayesbin._numerics.design_matrix import DesignMatrix

_WORTH_A_SHORTCUT = 2_000_000  # draws times rows
_MOST_CELLS, _LEAST_DRAWS = 100_000_000, 1000
NARROW = 1.0  # a range, on a log scale, within which the draws' mean and variance are enough


def thinned(points: Array, count: int) -> Array:
    """At most `count` draws, evenly spaced."""
    return points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(int)]


def stand_ins(rows: DesignMatrix, points: Array) -> Array:
    """Four linear predictors for each row, or NaN for a row that needs the draws themselves.

    The first two have the mean and the variance of the row's draws, so a smooth function averages
    over them as it does over the draws, to second order. Every draw lies between the last two.
    """
    if rows.groups or len(points) < 100 or len(rows) * len(points) < _WORTH_A_SHORTCUT:
        return np.full((4, len(rows)), np.nan)
    coefficients = points[:, : rows.matrix.shape[1]]
    centre = coefficients.mean(axis=0)
    whitened, root = np.linalg.qr(coefficients - centre)
    sd = np.linalg.norm(rows.matrix @ root.T, axis=1) / np.sqrt(len(points))
    radius = np.linalg.norm(whitened, axis=1).max() * np.sqrt(len(points))
    sd[2 * radius * sd > NARROW] = np.nan
    return rows.eta(centre) + np.outer([-1, 1, -radius, radius], sd)


def from_draws(
    figures: Callable[[Array, Array], Array], places: Array, points: Array, label: str
) -> Iterator[tuple[Array, Array]]:
    """Each block of the rows at `places`, with `figures` of that block and the draws."""
    some = thinned(points, max(_MOST_CELLS // max(len(places), 1), _LEAST_DRAWS))
    blocks = [places[block] for block in slices(len(places), BLOCK_CELLS // len(some))]
    cells = len(places) * len(some)
    return each(lambda block: (block, figures(block, some)), blocks, cells=cells, label=label)
