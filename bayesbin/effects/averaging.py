"""People's average risk under each set of coefficients, with or without a Bayesian bootstrap."""

from collections.abc import Callable
from math import ceil

import numpy as np

from bayesbin.arrays import Array
from bayesbin.blocks import BLOCK_CELLS, each, slices
from bayesbin.design.matrix import Rows


def average(
    quantity: Callable[[Array], Array],
    scenarios: list[Rows],
    coef: Array,
    people: Array,
    weights: Array,
    *,
    bootstrap: tuple[int, ...] | None = None,
    precision: type = np.float64,
) -> Array:
    """The mean of `quantity(eta)` over the rows of each scenario, for each row of `coef`.

    A row's share is its `people` times its `weights`. Given a `bootstrap` seed, each draw replaces
    the people by gamma variables of that shape, the same in every scenario and every call.
    """
    count, draws, everyone = len(people), len(coef), people.sum()
    blocks = slices(count, min(max(count // 8, 32), 512))
    spans = slices(draws, min(BLOCK_CELLS // blocks[0].stop, max(draws // 4, 500)))

    def sums(index: int) -> Array:
        block = blocks[index]
        order, fresh = np.arange(draws), 0
        shares = (people[block] * weights[block] / everyone).astype(precision)[None]
        if bootstrap is not None:
            # Gamma variables cost more than risks. So a block draws them in proportion to its
            # people and reuses them, for draws shuffled afresh in each block. Every draw still has
            # exact Dirichlet weights, and the Monte Carlo error is that of independent ones.
            rng = np.random.default_rng([*bootstrap, index])
            order, fresh = rng.permutation(draws), ceil(len(spans) * people[block].sum() / everyone)
        shuffled, totals = coef[order], np.empty((draws, len(scenarios) + 1))
        for number, span in enumerate(spans):
            if fresh and number % max(len(spans) // fresh, 1) == 0:
                gammas = rng.standard_gamma(
                    people[block], (spans[0].stop, block.stop - block.start)
                )
                shares = (gammas * (weights[block] / everyone)).astype(precision)
            if fresh or not number:
                total = shares.sum(axis=1, dtype=float)
            size = span.stop - span.start
            totals[span, -1] = total[:size]
            for column, rows in enumerate(scenarios):
                eta = shuffled[span] @ rows.matrix[block].T
                if rows.offset[block].any():
                    eta += rows.offset[block]
                values = quantity(eta.astype(precision, copy=False))
                totals[span, column] = np.vecdot(values, shares[:size])
        return totals[np.argsort(order)]

    cells = count * draws * len(scenarios)
    totals = sum(each(sums, range(len(blocks)), cells=cells, label="Averaging"), np.zeros(1))
    return totals[:, :-1] / totals[:, -1:]
