"""People's average risk under each set of coefficients, with or without a Bayesian bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import BLOCK_CELLS, each, slices
from bayesbin._numerics.design_matrix import DesignMatrix


@dataclass(frozen=True, eq=False)
class Averaging:
    """`quantity(eta)` in each scenario, where a row's share is its `people` times its `weights`.

    Given a `bootstrap` seed, each draw replaces the people by gamma variables of that shape, the
    same in every scenario and every call. Given also each row's cluster, and their number, it
    weights whole clusters instead.
    """

    quantity: Callable[[Array], Array]
    scenarios: list[DesignMatrix]
    people: Array
    weights: Array
    bootstrap: tuple[int, ...] | None = None
    clusters: tuple[Array, int] | None = None
    # Of rows and parameters, in place of `quantity`, where eta alone does not decide it.
    integrated: Callable[[DesignMatrix, Array], Array] | None = None

    @property
    def fixed(self) -> "Averaging":
        return replace(self, bootstrap=None)

    def means(self, coef: Array, precision: type = np.float64) -> Array:
        """For each row of `coef`, the mean in each scenario."""
        totals = self.totals(coef, precision)
        return totals[:, :-1] / totals[:, -1:]

    def totals(self, coef: Array, precision: type = np.float64) -> Array:
        """For each row of `coef`: the sum by shares in each scenario, then that of the shares."""
        people, seed, clusters = self.people, self.bootstrap, self.clusters
        count, draws, everyone = len(people), len(coef), people.sum()
        width = min(max(count // 8, 32), 512)
        blocks = slices(count, width if seed else max(width, BLOCK_CELLS // draws))
        spans = slices(draws, min(BLOCK_CELLS // blocks[0].stop, max(draws // 4, 500)))
        if seed and clusters:
            by_cluster = np.random.default_rng(seed).standard_exponential((draws, clusters[1]))

        def values(rows: DesignMatrix, some: Array) -> Array:
            if self.integrated is not None:
                return self.integrated(rows, some).astype(precision, copy=False)
            return self.quantity(rows.eta(some).astype(precision, copy=False))

        def of_block(index: int) -> Array:
            block = blocks[index]
            order, fresh, weights = np.arange(draws), 0, self.weights[block] / everyone
            shares = (people[block] * weights).astype(precision)[None]
            if seed and not clusters:
                # Gamma variables cost more than risks. So a block draws them in proportion to its
                # people and reuses them, for draws shuffled afresh in each block. Every draw still
                # has exact Dirichlet weights, and the Monte Carlo error of independent ones.
                rng = np.random.default_rng([*seed, index])
                order = rng.permutation(draws)
                fresh = ceil(len(spans) * people[block].sum() / everyone)
            shuffled = coef.take(order, axis=0) if fresh else coef
            parts = [rows[block] for rows in self.scenarios]
            sums = np.empty((draws, len(parts) + 1))
            for number, span in enumerate(spans):
                if fresh and number % max(len(spans) // fresh, 1) == 0:
                    gammas = rng.standard_gamma(people[block], (spans[0].stop, len(weights)))
                    shares = (gammas * weights).astype(precision)
                elif seed and clusters:
                    gammas = by_cluster[span][:, clusters[0][block]] * people[block]
                    shares = (gammas * weights).astype(precision)
                used = shares[: span.stop - span.start]
                # Summed just as the risks are, so that rounding cannot lift their mean above 1.
                sums[span, -1] = np.vecdot(np.ones(len(weights), precision), used)
                for column, rows in enumerate(parts):
                    sums[span, column] = np.vecdot(values(rows, shuffled[span]), used)
            if fresh:
                sums[order] = sums.copy()
            return sums

        cells = count * draws * len(self.scenarios)
        return sum(each(of_block, range(len(blocks)), cells=cells, label="Averaging"), np.zeros(1))
