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
from bayesbin.design.sampling import SamplingDesign
from bayesbin.effects.strata import Stratum


@dataclass(frozen=True, eq=False)
class CaseControl:
    rows: DesignMatrix  # of the sample, with the shift that sampling by outcome gives
    sampling: SamplingDesign

    @property
    def intercept_variance(self) -> float:
        """What a prospective likelihood adds to the intercept's, as if the numbers were random."""
        return float((1 / self.sampling.outcome_totals).sum())

    def _by_block(
        self,
        work: Callable[[Array, Array], Array],
        rows: DesignMatrix,
        people: Array,
        coef: Array,
        seed: int,
    ) -> Array:
        """`work` takes draws with the population's intercept, and each row's share of it."""
        sizes, prevalence = self.sampling.outcome_totals, self.sampling.prevalence or 0.0
        spans = slices(len(coef), max(BLOCK_CELLS // len(rows), 8))

        def of_span(number: int) -> Array:
            some = coef[spans[number]].copy()
            rng = np.random.default_rng([seed, 4, number])
            weights = rng.standard_gamma(people, (len(some), len(people)))
            cases = weights * NUMPY.sigmoid(rows.eta(some))
            controls = weights - cases
            totals = cases.sum(axis=1, keepdims=True), controls.sum(axis=1, keepdims=True)
            log_odds = np.log(totals[0] / totals[1])[:, 0]
            some[:, 0] += special.logit(sizes[0] / sizes.sum()) - log_odds
            cases *= prevalence / totals[0]
            return work(some, cases + controls * ((1 - prevalence) / totals[1]))

        cells = 3 * len(coef) * len(rows)
        return np.concatenate([*each(of_span, range(len(spans)), cells=cells, label="Averaging")])

    def coefficients(self, coef: Array, seed: int) -> Array:
        """The draws, with the intercept that gives the prevalence."""
        first, place = distinct_rows(self.rows.columns, len(self.rows))
        people = np.bincount(place, self.sampling.frame.people)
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
        frame = self.sampling.frame
        length = len(frame.people)
        subgroup = np.zeros(2 * length, dtype=int)
        for stratum in strata:
            subgroup[origin[stratum.members]] = stratum.number + 1
        counts = np.concatenate([frame.events, frame.people - frame.events])
        (entries,) = np.nonzero(counts)
        rows = self.rows[entries % length]
        first, place = distinct_rows([*rows.columns, subgroup[entries]], len(entries))
        unit, people = np.zeros(2 * length, dtype=int), np.bincount(place, counts[entries])
        unit[entries] = place
        by_design = np.repeat(self.sampling.outcome_weights, length)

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
