"""The one mechanism behind every estimand: average risks, in each stratum, under each change."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, groupby, product

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import BLOCK_CELLS, slices, tracked
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.matrix import Design
from bayesbin.effects.averaging import Averaging
from bayesbin.effects.case_control import CaseControl
from bayesbin.effects.group_population import GroupPopulation
from bayesbin.effects.interventions import Intervention
from bayesbin.effects.polynomial_average import expanded_average
from bayesbin.effects.shifted_average import LEAST_POINTS, shifted_averages
from bayesbin.effects.strata import Stratum
from bayesbin.effects.uncertainty import DeltaMethod, Draws, Uncertain
from bayesbin.inference.sandwich import InfluenceFunctions
from bayesbin.links import LINKS, Link

_ROUNDING = 1e-9
LARGE = 5e7  # draws times rows, above which even fixed averages take shortcuts
_MANY_PEOPLE = 1000
_WORTH_KEEPING = 2e7


@dataclass(frozen=True, eq=False)
class Estimand:
    design: Design
    link: Link
    strata: list[Stratum]
    interventions: list[Intervention]
    origin: Array | None  # the sample's row behind each of the population's, if they are resampled
    of_logs: bool = False  # average the log of the risk
    is_derivative: bool = False  # the averages will be differenced, so every digit counts
    per_unit: bool = False  # leave the offset out, which gives rates
    new_group: bool = False
    of_log_odds: bool = False  # only the differences between the averages mean anything
    groups: GroupPopulation | None = None  # where it is for more groups than those observed

    @cached_property
    def _kept(self) -> list[list[DesignMatrix]] | None:
        small = self._row_count * len(self.design.names) < _WORTH_KEEPING or len(self.strata) == 1
        return [self._build(s) for s in self.strata] if small and len(self.strata) < 20 else None

    @property
    def _row_count(self) -> int:
        return sum(len(stratum.people) for stratum in self.strata) * len(self.interventions)

    def _build(self, stratum: Stratum) -> list[DesignMatrix]:
        scenarios = [
            stratum.rows(self.design, intervention, self.new_group)
            for intervention in self.interventions
        ]
        return [replace(r, offset=0 * r.offset) for r in scenarios] if self.per_unit else scenarios

    def _clusters(self, stratum: Stratum) -> tuple[Array, int] | None:
        """With varying terms, the groups of the coarsest factor are the sampled units."""
        coarsest = min(self.design.groups, key=lambda group: len(group.levels), default=None)
        if coarsest is None or not set(coarsest.variables) <= set(stratum.columns):
            return None
        return coarsest.codes(stratum.columns, len(stratum.people)), len(coarsest.levels)

    def scenarios(self) -> Iterator[list[DesignMatrix]]:
        """For each stratum, its design rows under each change."""
        return iter(self._kept) if self._kept else map(self._build, self.strata)

    def integrates_any(self, terms: list[bool]) -> bool:
        """Whether risks are averaged over the distribution of one of these varying terms."""
        return self.groups is not None and any(compress(self.groups.integrated, terms))

    def each_stratum(self) -> Iterator["Estimand"]:
        return (replace(self, strata=[stratum]) for stratum in self.strata)

    def work(self, coefficients: Uncertain) -> int:
        return self._row_count * len(coefficients.points)

    def _value(self, eta: Array) -> Array:
        return (self.link.log_p if self.of_logs else self.link.inverse)(eta, NUMPY)

    def _integrated(self, rows: DesignMatrix, coef: Array) -> Array:
        assert self.groups is not None
        risks = self.groups.risks(self.link, rows, coef)
        return np.log(risks) if self.of_logs else risks

    @cached_property
    def mean_rows(self) -> DesignMatrix:
        """For each stratum, then each change."""
        pairs = zip(self.strata, self.scenarios(), strict=True)
        return DesignMatrix.stack(
            [rows.mean(s.people * s.weights) for s, some in pairs for rows in some]
        )

    def averages(self, coef: Array, seed: int | None = None, large: bool = False) -> Array:
        """The axes are coefficient set, stratum and change. A `seed` adds a Bayesian bootstrap."""
        if seed is None and self.link.is_linear and not (self.of_logs or self.design.groups):
            return self.mean_rows.eta(coef).reshape(len(coef), len(self.strata), -1)

        def within(stratum: Stratum, scenarios: list[DesignMatrix], coef: Array = coef) -> Array:
            job = self._job(stratum, scenarios, seed)
            if self.groups is not None and self.link.bounded:
                scenarios, coef = self.groups.truncated(self.link, scenarios, coef)
                job = replace(job, scenarios=scenarios)
            elif self.groups is not None:
                job = replace(job, integrated=self._integrated)
            return self._means(job, coef, large)

        if large and (shifted := self._along_grid(coef, seed)) is not None:
            return shifted
        means = map(within, self.strata, self.scenarios())
        if len(self.strata) == 1:
            return next(means)[:, None]
        return np.stack(tracked(means, "Averaging", len(self.strata)), axis=1)

    def _job(self, stratum: Stratum, scenarios: list[DesignMatrix], seed: int | None) -> Averaging:
        # Subgroups share their clusters, and so their weights, but have people of their own.
        clusters = self._clusters(stratum)
        stream = (1, stratum.number) if clusters is None else (3,)
        bootstrap = None if seed is None or len(stratum.people) == 1 else (seed, *stream)
        people, weights = stratum.people, stratum.weights
        return Averaging(self._value, scenarios, people, weights, bootstrap, clusters)

    def _means(self, job: Averaging, coef: Array, large: bool) -> Array:
        many_resampled = job.bootstrap is not None and job.people.sum() >= _MANY_PEOPLE
        if not (large or (many_resampled and not self.is_derivative)):
            return job.means(coef)
        if (means := expanded_average(job, coef, self.is_derivative)) is not None:
            return means
        if self.is_derivative or not (large and self.link.gives_risk):
            return job.means(coef)
        means = job.means(coef, np.float32)
        # Seven digits of a risk are plenty, unless it is the gap to 1 that matters.
        if (extreme := ~((means > 1e-30) & (means < 0.999)).all(axis=1)).any():
            means[extreme] = job.means(coef[extreme])
        return means

    def _along_grid(self, coef: Array, seed: int | None) -> Array | None:
        """The averages, if every subgroup's long grid can be interpolated."""
        if self.design.groups or self.of_logs or self.is_derivative:
            return None
        found = []
        for _, points in groupby(self.strata, lambda stratum: stratum.number):
            if len(grid := list(points)) < LEAST_POINTS:
                return None
            middle = grid[len(grid) // 2]
            job = self._job(middle, self._build(middle), seed)
            means_of = partial(self._means, coef=coef, large=True)
            if (means := shifted_averages(job, map(self._build, grid), coef, means_of)) is None:
                return None
            found.append(means)
        averages = np.concatenate(found, axis=1)
        # An interpolated risk has too few digits for its gap to 0 or 1, and might cross them.
        is_extreme = (averages < 1e-6) | (averages > 1 - 1e-6)
        return (
            None
            if self.link.gives_risk and not self.link.bounded and is_extreme.any()
            else averages
        )

    def drawn(self, coefficients: Draws, seed: int, work: int = 0) -> Draws:
        """The averages in each draw, under a Bayesian bootstrap if the people have an `origin`.

        `work` is that of a larger estimand, of which this is a part.
        """
        large = max(work, self.work(coefficients)) > LARGE
        bootstrap = None if self.origin is None else seed
        averages = coefficients.map(partial(self.averages, seed=bootstrap, large=large))
        return self._with_log_odds(averages, coefficients.points)

    def drawn_by_outcome(self, coefficients: Draws, sampling: CaseControl, seed: int) -> Draws:
        """The same for the people of a case-control sample, who must have an `origin`."""
        assert self.origin is not None
        asked = self._value, self.strata, list(self.scenarios()), self.origin
        return coefficients.map(lambda coef: sampling.averages(*asked, coef, seed))

    def _with_log_odds(self, averages: Draws, coef: Array) -> Draws:
        """Where a risk rounds to 0 or 1, its ratios need the odds, averaged on the log scale."""
        risks, link = averages.points, self.link
        if not link.gives_risk or link.bounded or self.of_logs or self.is_derivative:
            return averages
        is_lost = (risks < 1e-150) | (risks > 1 - 1e-11)
        if not is_lost.any():
            return averages
        log_odds = special.logit(risks)
        for i, (stratum, scenarios) in enumerate(zip(self.strata, self.scenarios(), strict=True)):
            (draws,), shares = (
                np.nonzero(is_lost[:, i].any(axis=1)),
                stratum.people * stratum.weights,
            )
            for span, j in product(
                slices(len(draws), BLOCK_CELLS // len(shares)), range(len(scenarios))
            ):
                some = draws[span]
                eta = scenarios[j].eta(coef[some])
                event, none = (
                    special.logsumexp(f(eta, NUMPY), 1, shares) for f in (link.log_p, link.log_q)
                )
                log_odds[some, i, j] = np.where(
                    is_lost[some, i, j], event - none, log_odds[some, i, j]
                )
        return replace(averages, log_odds=log_odds)

    @property
    def resamples_people(self) -> bool:
        return self.origin is not None and not all(
            stratum.pooled or len(stratum.people) == 1 for stratum in self.strata
        )

    def delta_method(
        self, estimate: DeltaMethod, influence: Callable[[], InfluenceFunctions]
    ) -> DeltaMethod:
        """The averages, with the error from sampling the people too if they have an `origin`."""
        fixed = estimate.map(self.averages)
        if not self.resamples_people:
            return fixed
        centre, own = fixed.points[0], self._own_influence(estimate.points[0])
        gradient = fixed.loadings.reshape(len(fixed.loadings), centre.size)
        loadings = influence().unconditional(gradient, own).reshape(-1, *centre.shape)
        return replace(fixed, points=DeltaMethod.around(centre, loadings).points)

    def drawn_in_survey(
        self, coefficients: Draws, units: InfluenceFunctions, seed: int, work: int = 0
    ) -> Draws:
        """The averages in each draw, with the design's error from sampling the covariates.

        A bootstrap of two PSUs in a stratum has the wrong variance, so that error is linearised.
        """
        fixed = replace(self, origin=None).drawn(coefficients, seed, work)
        if not self.resamples_people:
            return fixed
        estimate = coefficients.points.mean(axis=0)
        scale = LINKS["identity"] if self.of_logs else self.link
        centre = scale.apply(self.averages(estimate[None])[0])
        loadings = units.unconditional(np.zeros((1, centre.size)), self._own_influence(estimate))
        noise = np.random.default_rng([seed, 5]).standard_normal((len(fixed.points), len(loadings)))
        change = (noise @ loadings).reshape(fixed.points.shape) / np.exp(scale.log_slope(centre))
        before = scale.apply(fixed.points)
        after = before + change
        is_valid = ~np.isnan(valid_risks(scale, after)) & np.isfinite(after)
        moved = np.where(
            is_valid.all(axis=-1, keepdims=True), scale.inverse(after, NUMPY), fixed.points
        )
        return replace(fixed, points=moved)

    def _own_influence(self, estimate: Array) -> Iterator[tuple[Array, Array]]:
        """For each average, sample rows and how far one of their people moves it by being there."""
        assert self.origin is not None
        for stratum, scenarios in zip(self.strata, self.scenarios(), strict=True):
            share = stratum.weights / (stratum.people @ stratum.weights)
            for rows in scenarios:
                values = self._value(rows.eta(estimate))
                deviations = share * (values - (share * stratum.people * values).sum())
                yield self.origin[stratum.members], deviations[stratum.place]


def invalid_draws(link: Link, rows: DesignMatrix, coef: Array) -> Array:
    """For each set of coefficients, whether any row's risk is outside [0, 1]."""
    floor, ceiling = link.unit_interval
    invalid = np.zeros(len(coef), dtype=bool)
    for sign, limit in ((1, ceiling), (-1, -floor)):
        if np.isfinite(limit):
            invalid |= (
                NUMPY.highest(rows if sign > 0 else rows.affine(-1), coef) > limit + _ROUNDING
            )
    return invalid


def valid_risks(link: Link, eta: Array) -> Array:
    """Risks, with NaN where they are outside [0, 1] by more than rounding."""
    if not link.bounded:
        return link.inverse(eta, NUMPY)
    within = np.clip(eta, *link.unit_interval)
    return np.where(np.abs(eta - within) > _ROUNDING, np.nan, link.inverse(within, NUMPY))
