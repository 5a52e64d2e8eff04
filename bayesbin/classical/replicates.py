"""A method's average risks as a function of the people drawn, for the bootstrap to repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.classical.propensity import Weighting
from bayesbin.classical.weighting import WeightedEffects
from bayesbin.design.columns import distinct
from bayesbin.design.sampling import SamplingDesign
from bayesbin.effects.estimand import Estimand, invalid_draws
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.mle import maximise_likelihood
from bayesbin.inference.separation import moves, separation_directions
from bayesbin.model.solutions.likelihood_maximum import LikelihoodMaximum

type Statistic = Callable[[Array, Array], Array]  # from each kind's events and people


@dataclass(frozen=True, eq=False)
class Kinds:
    """People whom nothing tells apart, in an order that does not depend on the table's rows."""

    first: Array  # a row of the sample for each kind
    events: Array
    people: Array
    clusters: Array | None
    sampling: SamplingDesign

    @classmethod
    def of(cls, sampling: SamplingDesign, *marks: Array) -> "Kinds":
        frame, clusters = sampling.frame, sampling.clusters
        keys = [*frame.columns.values(), *marks, *([] if clusters is None else [clusters])]
        first, place = distinct(keys, len(frame.people))
        events, people = np.bincount(place, frame.events), np.bincount(place, frame.people)
        return cls(first, events, people, None if clusters is None else clusters[first], sampling)

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The events and people of each kind in one resample."""
        if self.clusters is not None:
            count = self.clusters.max() + 1
            times = np.bincount(rng.integers(count, size=count), minlength=count)[self.clusters]
            return self.events * times, self.people * times
        total = self.people.sum()
        shares = np.concatenate([self.events, self.people - self.events]) / total
        drawn = np.zeros(len(shares))
        drawn[shares > 0] = rng.multinomial(int(total), shares[shares > 0])
        events, rest = np.split(drawn, 2)
        return events, events + rest


def of_weighting(result: WeightedEffects, sampling: SamplingDesign) -> tuple[Kinds, Statistic]:
    kinds = Kinds.of(sampling)
    whole, pairs = result.weighting, result.arms.pairs

    def risks(events: Array, people: Array) -> Array:
        here = people > 0
        rows = kinds.first[here]
        arrays = whole.basis[rows], whole.codes[rows], events[here], people[here]
        return Weighting(*arrays, whole.target, whole.truncate, whole.optimum.theta).risks[pairs]

    return kinds, risks


def _places(estimand: Estimand, length: int) -> dict[int, Array]:
    """For each subgroup, the merged row of each row of the sample, or -1 for those outside it."""
    places: dict[int, Array] = {}
    for stratum in estimand.strata:
        if estimand.origin is not None and stratum.number not in places:
            places[stratum.number] = np.full(length, -1, dtype=np.int32)
            places[stratum.number][estimand.origin[stratum.members]] = stratum.place
    return places


def of_regression(
    solution: LikelihoodMaximum, estimand: Estimand, pairs: Array, sampling: SamplingDesign
) -> tuple[Kinds, Statistic]:
    spec, scaling, link, firth = (
        solution.spec,
        solution.spec.scaling,
        estimand.link,
        solution.options.firth,
    )
    places = _places(estimand, len(spec.frame.people))
    kinds = Kinds.of(sampling, *places.values())
    places = {number: place[kinds.first] + 1 for number, place in places.items()}
    design_rows = scaling.rows(spec.data.rows[kinds.first])
    scenarios = [[scaling.rows(rows) for rows in stratum] for stratum in estimand.scenarios()]
    strata = [(s.number, s.people, s.weights) for s in estimand.strata]
    # As in effects(): the rows to be averaged are constrained only where they prove invalid.
    problems = [spec.data.log_likelihood(solution.extra_rows)]
    if link.bounded:
        needed = [rows for stratum in estimand.scenarios() for rows in stratum]
        problems.append(
            spec.data.log_likelihood(
                DesignMatrix.stack([*needed, *filter(None, [solution.extra_rows])])
            )
        )
    family = spec.family
    # Under a boundary or separation, the data's own estimate is too far out to start from.
    start = None if link.bounded or solution.maximum.separation.size else solution.maximum.theta

    def risks(events: Array, people: Array) -> Array:
        here = people > 0
        likelihood = Likelihood(family, design_rows[here], events[here], people[here])
        separation = separation_directions(likelihood)
        for posterior in problems:
            maximum = maximise_likelihood(
                replace(posterior, likelihood=likelihood), separation, firth, start
            )
            theta = maximum.theta[None]
            if not link.bounded or not any(
                invalid_draws(link, rows, theta)[0] for stratum in scenarios for rows in stratum
            ):
                break
        averages = []
        for (number, sizes, weights), stratum in zip(strata, scenarios, strict=True):
            if number in places:
                sizes = np.bincount(places[number], people, len(sizes) + 1)[1:]
            shares = sizes * weights
            for rows in stratum:
                values = link.inverse(rows.eta(maximum.theta), NUMPY)
                if maximum.separation.size:
                    values[moves(rows.matrix, maximum.separation) & (shares > 0)] = np.nan
                averages.append(shares @ values / shares.sum())
        return np.reshape(averages, (len(strata), -1))[:, pairs].reshape(-1, 2)

    return kinds, risks
