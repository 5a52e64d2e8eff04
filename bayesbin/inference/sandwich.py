"""Influence functions: how far each person or cluster moves a maximum-likelihood estimate."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.design_matrix import take_rows
from bayesbin.effects.uncertainty import DeltaMethod

_FEW_AVERAGES = 8


@dataclass(frozen=True, eq=False)
class InfluenceFunctions:
    """A unit is the people of one sample row who had the same outcome."""

    row: Array
    count: Array
    # One person's effect on each source of error of the coefficients. None where residuals say too
    # little about that error, which is then taken to be independent of the covariates.
    effect: Array | None
    correction: float
    cluster: Array | None = None
    is_case: Array | None = None  # of each unit, where the numbers of cases and controls were fixed

    def _gathered(self, by_unit: Any) -> Any:
        """Units summed into independent pieces, whose squares add up to a variance."""
        if self.cluster is None:
            return by_unit * np.sqrt(self.count * self.correction)[:, None]
        places = self.cluster, np.arange(len(self.row))
        return sparse.csr_array((self.count * np.sqrt(self.correction), places)) @ by_unit

    @cached_property
    def pieces(self) -> Array:
        return self._gathered(self.effect)

    def unconditional(self, fixed: DeltaMethod, own: Iterable[tuple[Array, Array]]) -> DeltaMethod:
        """Add the error from sampling the covariates to averages that hold them fixed."""
        rows, values = zip(*own, strict=True)
        starts = np.cumsum([0, *map(len, rows)])
        shape = (self.row.max() + 1, len(rows))
        by_row = sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), shape)
        # Many subgroups leave the matrix mostly empty. For a few, dense products are far quicker.
        is_dense = len(rows) <= _FEW_AVERAGES
        direct = self._gathered(
            take_rows(by_row.toarray(), self.row) if is_dense else by_row.tocsr()[self.row]
        )
        covariance = direct.T @ direct if is_dense else (direct.T @ direct).toarray()
        gradient = fixed.loadings.reshape(len(fixed.loadings), len(rows))
        if self.effect is None:
            covariance += gradient.T @ gradient
        else:
            pieces = self.pieces
            cross = (direct.T @ pieces) @ gradient
            covariance += gradient.T @ (pieces.T @ pieces) @ gradient + cross + cross.T
        if self.is_case is not None and self.cluster is None:
            # Each sample varies only about its own mean.
            for sample in (self.is_case, ~self.is_case):
                roots = np.sqrt(self.count) * sample / np.sqrt(self.count @ sample)
                mean = direct.T @ roots
                mean += 0 if self.effect is None else roots @ self.pieces @ gradient
                covariance -= np.outer(mean, mean)
        loadings = factor_covariance(covariance).reshape(-1, *fixed.points.shape[1:])
        return replace(fixed, points=DeltaMethod.around(fixed.points[0], loadings).points)


def factor_covariance(covariance: Array) -> Array:
    """Loadings L, with L' L equal to the covariance. What has no estimate gets none."""
    return covariance_root(np.where(np.isfinite(covariance), covariance, 0), least=0).T
