"""A method's average risks as a function of the people drawn, for the bootstrap to repeat."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesbin.arrays import NUMPY, Array
from bayesbin.classical.propensity import Weighting
from bayesbin.classical.weighting import Weighted
from bayesbin.design.columns import distinct
from bayesbin.design.sample import Sample
from bayesbin.effects.question import Question, invalid_draws
from bayesbin.inference.identification import moves, unlimited_directions
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.ml import maximise_likelihood
from bayesbin.results.ml import MaximumLikelihood
from bayesbin.rows import Rows

type Statistic = Callable[[Array, Array], Array]  # from each kind's events and people


@dataclass(frozen=True, eq=False)
class Kinds:
    """People whom nothing tells apart, in an order that does not depend on the table's rows."""

    first: Array  # a row of the sample for each kind
    events: Array
    people: Array
    clusters: Array | None

    @classmethod
    def of(cls, sample: Sample, clusters: Array | None, *marks: Array) -> "Kinds":
        keys = [*sample.columns.values(), *marks, *([] if clusters is None else [clusters])]
        first, place = distinct(keys, len(sample.people))
        events, people = np.bincount(place, sample.events), np.bincount(place, sample.people)
        return cls(first, events, people, None if clusters is None else clusters[first])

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


def of_weighting(result: Weighted, clusters: Array | None) -> tuple[Kinds, Statistic]:
    kinds = Kinds.of(result.model.sample, clusters)
    whole, pairs = result.weighting, result.arms.pairs

    def risks(events: Array, people: Array) -> Array:
        here = people > 0
        rows = kinds.first[here]
        arrays = whole.basis[rows], whole.codes[rows], events[here], people[here]
        return Weighting(*arrays, whole.target, whole.truncate, whole.peak.theta).risks[pairs]

    return kinds, risks


def _places(question: Question, length: int) -> dict[int, Array]:
    """For each subgroup, the merged row of each row of the sample, or -1 for those outside it."""
    places: dict[int, Array] = {}
    for stratum in question.strata:
        if question.origin is not None and stratum.number not in places:
            places[stratum.number] = np.full(length, -1, dtype=np.int32)
            places[stratum.number][question.origin[stratum.members]] = stratum.place
    return places


def of_regression(
    fit: MaximumLikelihood, question: Question, pairs: Array, clusters: Array | None
) -> tuple[Kinds, Statistic]:
    model, scaling, link, firth = fit.model, fit.model.scaling, question.link, fit.options.firth
    places = _places(question, len(model.sample.people))
    kinds = Kinds.of(model.sample, clusters, *places.values())
    places = {number: place[kinds.first] + 1 for number, place in places.items()}
    design_rows = scaling.rows(model.rows[kinds.first])
    scenarios = [[scaling.rows(rows) for rows in stratum] for stratum in question.scenarios()]
    strata = [(s.number, s.people, s.weights) for s in question.strata]
    # As in effects(): the rows to be averaged are constrained only where they prove invalid.
    problems = [model.likelihood_problem(fit.extra_rows)]
    if link.bounded:
        needed = [rows for stratum in question.scenarios() for rows in stratum]
        problems.append(
            model.likelihood_problem(Rows.stack([*needed, *filter(None, [fit.extra_rows])]))
        )
    family = model.family
    # Under a boundary or separation, the data's own estimate is too far out to start from.
    start = None if link.bounded or fit.separated else fit.maximum.theta

    def risks(events: Array, people: Array) -> Array:
        here = people > 0
        likelihood = Likelihood(family, design_rows[here], events[here], people[here])
        unlimited = unlimited_directions(likelihood)
        for problem in problems:
            maximum = maximise_likelihood(
                replace(problem, likelihood=likelihood), unlimited, firth, start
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
                if maximum.unlimited.size:
                    values[moves(rows.matrix, maximum.unlimited) & (shares > 0)] = np.nan
                averages.append(shares @ values / shares.sum())
        return np.reshape(averages, (len(strata), -1))[:, pairs].reshape(-1, 2)

    return kinds, risks
