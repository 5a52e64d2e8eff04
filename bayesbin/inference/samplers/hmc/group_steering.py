"""The gradient that steers a multilevel model's paths.

The exact density accepts or rejects each path, so an error here costs speed and not exactness.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.inference.grouped_likelihood import (
    GroupedLikelihood,
    Quadratic,
    RowBlock,
    eta_moments,
)
from bayesbin.inference.samplers.hmc.group_coordinates import GroupCoordinates
from bayesbin.inference.samplers.hmc.steering import straight_scores

_MANY_ROWS = 1000
_MOST_ERROR = 0.08  # SD of the log-likelihood's. More would reject paths, however small their steps


@dataclass(frozen=True, eq=False)
class GroupSteering:
    coordinates: GroupCoordinates
    rough: GroupedLikelihood
    smooth: Quadratic | None  # for the other rows
    walls: RowBlock | None  # the rows whose risks a path could make invalid

    @classmethod
    def of(
        cls,
        coordinates: GroupCoordinates,
        data: GroupedLikelihood,
        walls: DesignMatrix | None,
        points: Array,
    ) -> Self:
        """For parameters that are spread as the rows of `points` are."""
        rough, smooth = _with_smooth_rows_summed(data, points[:, : coordinates.posterior.size])
        block = None if walls is None else RowBlock.of(walls, data.precision)
        return cls(coordinates.astype(data.precision), rough, smooth, block)

    def __call__(self, position: Array) -> tuple[Array, Array]:
        """The gradient or, at a point with invalid risks, the boundary's normal; and which are so.

        There is a column for each point.
        """
        posterior, mapped = self.coordinates.posterior, self.coordinates.mapped(position)
        theta, beyond = mapped.theta[: posterior.size], np.full(position.shape[1], False)
        gradient = posterior.prior.gradient(theta.T).T.astype(theta.dtype, order="C")
        self.rough.add_gradient(theta, gradient)
        if self.smooth is not None:
            gradient += self.smooth.score[:, None] - self.smooth.information @ theta
        if self.walls is not None:
            eta = self.walls.eta(theta)
            excess = eta - np.clip(eta, *self.rough.family.link.unit_interval)
            beyond = excess.any(axis=0)
            gradient[:, beyond] = 0
            self.walls.add_gradient(excess, gradient)
        # A wall's normal takes nothing from the effects' prior.
        weight = (~beyond).astype(theta.dtype) if beyond.any() else 1.0
        return self.coordinates.gradient(mapped, gradient, weight), beyond


def _with_smooth_rows_summed(
    data: GroupedLikelihood, points: Array
) -> tuple[GroupedLikelihood, Quadratic | None]:
    """The rough rows, and a quadratic for the others if one is accurate at the points."""
    if len(data.rows) < _MANY_ROWS or data.family.auxiliary_name is not None:
        return data, None
    middle, spread = eta_moments(data.rows, points)
    together = max(len(data.rows) / points.shape[1], 1)
    for caution in (1, 5):
        if (lines := straight_scores(data, middle, spread, caution * together)) is None:
            break
        scores = lines.level + lines.weights * (middle - data.rows.offset)
        smooth = data.summed(lines.weights, scores, points.mean(axis=0))
        rough = GroupedLikelihood.of(data, ~lines.is_smooth)
        errors = data.at_each(points) - rough.at_each(points) - smooth.at_each(points)
        if errors.std() < _MOST_ERROR:
            return rough, smooth
    return data, None
