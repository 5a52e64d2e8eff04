"""Risks from case-control data, whose numbers of cases and controls were fixed by design.

A Bayesian bootstrap of everyone's covariates, with a draw of the coefficients, gives a joint
distribution of covariates and outcome. Only the covariates' distribution among cases and among
controls is kept from it. Mixing those at the prevalence gives the population and its intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.blocks import BLOCK_CELLS, each, slices
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.strata import Stratum


@dataclass(frozen=True, eq=False)
class CaseControl:
    rows: DesignMatrix  # of the sample, with the shift that sampling by outcome gives
    events: Array
    people: Array
    prevalence: float

    @property
    def _sizes(self) -> Array:
        """The numbers of cases and of controls."""
        return np.array([self.events.sum(), (self.people - self.events).sum()])

    @property
    def intercept_variance(self) -> float:
        """What a prospective likelihood adds to the intercept's, as if the numbers were random."""
        return float((1 / self._sizes).sum())

    def _by_block(
        self,
        work: Callable[[Array, Array], Array],
        rows: DesignMatrix,
        people: Array,
        coef: Array,
        seed: int,
    ) -> Array:
        """`work` takes draws with the population's intercept, and each row's share of it."""
        spans = slices(len(coef), max(BLOCK_CELLS // len(rows), 8))

        def of_span(number: int) -> Array:
            some = coef[spans[number]].copy()
            rng = np.random.default_rng([seed, 4, number])
            weights = rng.standard_gamma(people, (len(some), len(people)))
            cases = weights * NUMPY.sigmoid(rows.eta(some))
            controls = weights - cases
            totals = cases.sum(axis=1, keepdims=True), controls.sum(axis=1, keepdims=True)
            log_odds = np.log(totals[0] / totals[1])[:, 0]
            some[:, 0] += special.logit(self._sizes[0] / self._sizes.sum()) - log_odds
            cases *= self.prevalence / totals[0]
            return work(some, cases + controls * ((1 - self.prevalence) / totals[1]))

        cells = 3 * len(coef) * len(rows)
        return np.concatenate([*each(of_span, range(len(spans)), cells=cells, label="Averaging")])

    def coefficients(self, coef: Array, seed: int) -> Array:
        """The draws, with the intercept that gives the prevalence."""
        first, place = distinct_rows(self.rows.columns, len(self.rows))
        people = np.bincount(place, self.people)
        return self._by_block(lambda some, _: some, self.rows[first], people, coef, seed)

    def averages(
        self,
        value: Callable[[Array], Array],
        strata: list[Stratum],
        scenarios: list[list[DesignMatrix]],
        origin: Array,
        coef: Array,
        seed: int,
    ) -> Array:
        """By draw, stratum and change. `origin` counts the sample's cases, then its controls."""
        length = len(self.people)
        subgroup = np.zeros(2 * length, dtype=int)
        for stratum in strata:
            subgroup[origin[stratum.members]] = stratum.number + 1
        counts = np.concatenate([self.events, self.people - self.events])
        (entries,) = np.nonzero(counts)
        rows = self.rows[entries % length]
        first, place = distinct_rows([*rows.columns, subgroup[entries]], len(entries))
        unit, people = np.zeros(2 * length, dtype=int), np.bincount(place, counts[entries])
        unit[entries] = place
        by_design = np.repeat([self.prevalence, 1 - self.prevalence] / self._sizes, length)

        def gathering(stratum: Stratum) -> sparse.csr_array:
            own = origin[stratum.members]
            shares = (
                counts[own] / people[unit[own]] * stratum.weights[stratum.place] / by_design[own]
            )
            shape = len(stratum.people), len(people)
            return sparse.csr_array((shares, (stratum.place, unit[own])), shape)

        gatherings = list(map(gathering, strata))

        def of_draws(some: Array, weights: Array) -> Array:
            means = np.empty((len(some), len(strata), len(scenarios[0])))
            for i, matrix in enumerate(gatherings):
                shares = (matrix @ weights.T).T
                for j, changed in enumerate(scenarios[i]):
                    means[:, i, j] = np.vecdot(value(changed.eta(some)), shares) / shares.sum(
                        axis=1
                    )
            return means

        return self._by_block(of_draws, rows[first], people, coef, seed)
