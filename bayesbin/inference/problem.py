"""A posterior on bare arrays: the one definition of the density that both samplers use."""

from dataclasses import dataclass

import numpy as np

from bayesbin.arrays import Array, distinct_rows
from bayesbin.design.matrix import Rows
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.newton import Peak, maximise
from bayesbin.inference.region import Region


@dataclass(frozen=True, eq=False)
class Problem:
    likelihood: Likelihood
    prior: JointPrior
    region: Region | None  # None where every linear predictor is valid
    has_intercept: bool

    @property
    def size(self) -> int:
        return len(self.prior.shapes)

    @property
    def inequalities(self) -> tuple[Array, Array] | None:
        return None if self.region is None else self.region.inequalities

    def log_density(self, theta: Array) -> Array:
        """At each of many valid parameter vectors, up to a constant."""
        return self.likelihood.at_each(theta) + self.prior.log_density(theta)

    def start(self) -> Array:
        """A valid point that gives everyone about the overall risk."""
        data = self.likelihood
        eta = data.family.link.apply((data.events.sum() + 0.5) / (data.people.sum() + 1))
        if self.region is not None:
            return self.region.interior(eta)
        return np.eye(self.size)[0] * eta * self.has_intercept

    def peak(self, prior: JointPrior, start: Array, tolerance: float = 0.01) -> Peak:
        """The mode under `prior`."""

        def derivatives(theta: Array) -> tuple[Array, Array]:
            data, belief = self.likelihood.derivatives(theta), prior.derivatives(theta)
            return data[0] + belief[0], data[1] + belief[1]

        def value(theta: Array) -> float:
            return self.likelihood.at(theta) + prior.log_density(theta)

        return maximise(value, derivatives, start, self.inequalities, tolerance)


def merge(rows: Rows, *counts: Array) -> tuple[Rows, list[Array]]:
    """Merge equal rows, in a sorted order, and add up their counts."""
    representative, place = distinct_rows([*rows.matrix.T, rows.offset], len(rows))
    return rows[representative], [np.bincount(place, count) for count in counts]
