"""A weighted likelihood with the curvature that a survey's design gives it.

The weighted likelihood has the right peak and the wrong spread. It is tempered until it claims too
much in no direction, and a normal term then adds what the design knows in the others. So it stays
concave, keeps its own walls at risks of 0 and 1, and sets no limit where the data set none.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesbin._numerics.arrays import Array
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.mle import Maximum

# With fewer PSUs than coefficients, a sandwich takes some directions to be known exactly.
_LEAST_DESIGN_EFFECT = 0.1
_UNINFORMED = 1e-6  # information, where one event gives about 1


@dataclass(frozen=True, eq=False, kw_only=True)
class AdjustedLikelihood(Likelihood):
    """`of_rows`, times a normal kernel."""

    of_rows: Likelihood
    centre: Array
    precision: Array
    is_sum_over_rows = False

    @classmethod
    def of(cls, of_rows: Likelihood, centre: Array, precision: Array) -> "AdjustedLikelihood":
        shared = of_rows.family, of_rows.rows, of_rows.events, of_rows.people
        return cls(*shared, of_rows=of_rows, centre=centre, precision=precision)

    def _pull(self, theta: Array) -> Array:
        return (self.centre - theta) @ self.precision

    def _kernel(self, theta: Array) -> Array:
        return np.vecdot(self._pull(theta), theta - self.centre) / 2

    def tempered(self, power: float) -> "AdjustedLikelihood":
        return self.of(self.of_rows.tempered(power), self.centre, power * self.precision)

    def at(self, theta: Array) -> float:
        return self.of_rows.at(theta) + float(self._kernel(theta))

    def at_each(self, theta: Array) -> Array:
        return self.of_rows.at_each(theta) + self._kernel(theta)

    def precisely_at_each(self, theta: Array, precision: type = np.float64) -> Array:
        return self.of_rows.precisely_at_each(theta, precision) + self._kernel(theta)

    def rough_gradients(self, theta: Array) -> Array:
        return self.of_rows.rough_gradients(theta) + self._pull(theta)

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        gradient, information = self.of_rows.derivatives(theta)
        return gradient + self._pull(theta), information + self.precision

    def expected_information(self, theta: Array) -> Array:
        size = self.rows.matrix.shape[1]
        return self.of_rows.expected_information(theta) + self.precision[:size, :size]


def adjusted_likelihood(
    maximum: Maximum, score_covariance: Array, weighting_effect: float, widening: float
) -> AdjustedLikelihood:
    """With the sandwich covariance, times `widening`, at the weighted likelihood's `maximum`.

    `weighting_effect` is the design effect that the weights alone would have.
    """
    weighted, size = maximum.posterior.likelihood, len(score_covariance)
    observed = weighted.derivatives(maximum.theta)[1][:size, :size]
    informations, axes = np.linalg.eigh(observed)
    is_informed = informations > _UNINFORMED * weighted.family.unit(weighted.observed) ** -2
    root = axes[:, is_informed] * np.sqrt(informations[is_informed])
    whitening = axes[:, is_informed] / np.sqrt(informations[is_informed])
    # On the boundary the expected information is infinite.
    bread = observed if maximum.on_boundary else weighted.expected_information(maximum.theta)
    influence = whitening @ np.linalg.inv(whitening.T @ bread @ whitening)
    sandwich = influence.T @ score_covariance @ influence
    # Scores do not vary along a wall that the fit rests on, so the sandwich says nothing there.
    free = linalg.null_space(maximum.walls[:, :size] @ whitening)
    design_effects, directions = np.linalg.eigh(free.T @ sandwich @ free)
    design_effects = np.maximum(design_effects, _LEAST_DESIGN_EFFECT)
    largest = design_effects.max(initial=weighting_effect)
    added = root @ free @ directions * np.sqrt(1 / design_effects - 1 / largest)
    precision = np.pad(added @ added.T, (0, len(maximum.theta) - size))
    adjusted = AdjustedLikelihood.of(weighted.tempered(1 / largest), maximum.theta, precision)
    return adjusted.tempered(1 / widening)
