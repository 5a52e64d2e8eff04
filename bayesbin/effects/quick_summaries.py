"""Summaries of very many rows' risks in single precision and with a radix sort."""

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import BLOCK_CELLS, each, slices
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.draws import thinned
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS, sorted_summary
from bayesbin.links import Link

_CHECKED = 8  # draws, for every row
_TOLERANCE = 1e-3  # of the row's standard error
_STEPS = 2**16 - 2
_MARGIN = 1e-5  # a risk nearer to 0 or 1 needs all its digits, if only to tell whether it is valid


def quick_summaries(
    link: Link, scenarios: list[DesignMatrix], measures: list[Measure], coef: Array, ci_prob: float
) -> Array:
    """The `COLUMNS` by row and measure, with NaN where double precision is needed. No groups."""
    coef = coef[:, : scenarios[0].matrix.shape[1]]
    centre, few = coef.mean(axis=0), thinned(np.arange(len(coef)), _CHECKED)
    # In whitened coordinates no large terms cancel, whatever the columns' origins and units.
    whitened, root = np.linalg.qr(coef - centre)
    draws = np.vstack([whitened.T, np.ones(len(coef))]).astype(np.float32)
    floor, ceiling = link.apply(np.array([_MARGIN, 1 - _MARGIN]))

    def of_block(block: slice) -> Array:
        parts = [rows[block] for rows in scenarios]
        etas = [
            np.column_stack([rows.matrix @ root.T, rows.eta(centre)]).astype(np.float32) @ draws
            for rows in parts
        ]
        is_sound = np.ones(len(parts[0]), dtype=bool)
        for eta in etas if link.gives_risk else ():
            is_sound &= (eta.min(axis=1) > floor) & (eta.max(axis=1) < ceiling)
        risks = [link.inverse(eta, NUMPY) for eta in etas]
        exact = [link.inverse(rows.eta(coef[few]).T, NUMPY) for rows in parts]
        figures = np.empty((len(is_sound), len(measures), len(COLUMNS)))
        for j, measure in enumerate(measures):
            values = measure.of(risks[0], risks[-1])
            error = np.abs(values[:, few] - measure.of(exact[0], exact[-1])).max(axis=1)
            figures[:, j] = _rounded_summary(values, ci_prob)
            is_sound &= error < _TOLERANCE * figures[:, j, 1]
        return np.where(is_sound[:, None, None], figures, np.nan)

    blocks = slices(len(scenarios[0]), 4 * BLOCK_CELLS // len(coef))
    cells = len(scenarios[0]) * len(coef)
    return np.concatenate(list(each(of_block, blocks, cells=cells, label="Predicting")))


def _rounded_summary(values: Array, ci_prob: float) -> Array:
    """Each row's `COLUMNS` from values rounded to 16 bits, which NumPy sorts in two passes."""
    low = values.min(axis=1, keepdims=True)
    step = (values.max(axis=1, keepdims=True) - low) / _STEPS
    codes = ((values - low) / step).astype(np.uint16)
    codes.sort(kind="stable")
    table = sorted_summary(codes.astype(np.float32), ci_prob)
    # A long tail leaves few steps for the bulk, or for a limit that is squeezed towards a bound.
    fewest = np.min([table[:, 1], table[:, 2], _STEPS - table[:, 3]], axis=0)
    table[fewest * _TOLERANCE < 1] = np.nan
    return table * step + (low + step / 2) * [1.0, 0, 1, 1]
