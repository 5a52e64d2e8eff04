"""People's average risk under each set of coefficients, with or without a Bayesian bootstrap."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from bayesbin.arrays import Array
from bayesbin.blocks import BLOCK_CELLS, each, slices
from bayesbin.rows import Rows


def average(*arguments: Any, **options: Any) -> Array:
    """The mean of each scenario, for each row of `coef`. The arguments are `weighted_sums`'s."""
    totals = weighted_sums(*arguments, **options)
    return totals[:, :-1] / totals[:, -1:]


def weighted_sums(
    quantity: Callable[[Array], Array],
    scenarios: list[Rows],
    coef: Array,
    people: Array,
    weights: Array,
    *,
    bootstrap: tuple[int, ...] | None = None,
    clusters: tuple[Array, int] | None = None,
    precision: type = np.float64,
) -> Array:
    """For each row of `coef`: `quantity(eta)` summed by shares in each scenario, then the shares.

    A row's share is its `people` times its `weights`. Given a `bootstrap` seed, each draw replaces
    the people by gamma variables of that shape, the same in every scenario and every call. Given
    also each row's cluster, and their number, it weights whole clusters instead.
    """
    count, draws, everyone = len(people), len(coef), people.sum()
    width = min(max(count // 8, 32), 512)
    blocks = slices(count, width if bootstrap else max(width, BLOCK_CELLS // draws))
    spans = slices(draws, min(BLOCK_CELLS // blocks[0].stop, max(draws // 4, 500)))

    if bootstrap is not None and clusters is not None:
        cluster_weights = np.random.default_rng(bootstrap).standard_exponential(
            (draws, clusters[1])
        )

    def sums(index: int) -> Array:
        block = blocks[index]
        order, fresh = np.arange(draws), 0
        shares = (people[block] * weights[block] / everyone).astype(precision)[None]
        if bootstrap is not None and clusters is None:
            # Gamma variables cost more than risks. So a block draws them in proportion to its
            # people and reuses them, for draws shuffled afresh in each block. Every draw still has
            # exact Dirichlet weights, and the Monte Carlo error is that of independent ones.
            rng = np.random.default_rng([*bootstrap, index])
            order, fresh = rng.permutation(draws), ceil(len(spans) * people[block].sum() / everyone)
        shuffled, totals = coef[order] if fresh else coef, np.empty((draws, len(scenarios) + 1))
        parts = [rows[block] for rows in scenarios]
        for number, span in enumerate(spans):
            if fresh and number % max(len(spans) // fresh, 1) == 0:
                gammas = rng.standard_gamma(
                    people[block], (spans[0].stop, block.stop - block.start)
                )
                shares = (gammas * (weights[block] / everyone)).astype(precision)
            elif bootstrap is not None and clusters is not None:
                gammas = cluster_weights[span][:, clusters[0][block]] * people[block]
                shares = (gammas * (weights[block] / everyone)).astype(precision)
            size = span.stop - span.start
            # Summed just as the risks are, so that rounding cannot lift their mean above 1.
            totals[span, -1] = np.vecdot(np.ones(shares.shape[1], precision), shares[:size])
            for column, rows in enumerate(parts):
                values = quantity(rows.eta(shuffled[span]).astype(precision, copy=False))
                totals[span, column] = np.vecdot(values, shares[:size])
        return totals[np.argsort(order)] if fresh else totals

    cells = count * draws * len(scenarios)
    return sum(each(sums, range(len(blocks)), cells=cells, label="Averaging"), np.zeros(1))
