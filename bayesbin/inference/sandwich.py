"""Sandwich errors, from how far each person or cluster moves a maximum-likelihood estimate."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.design_matrix import DesignMatrix, take_rows
from bayesbin.design.sampling import SamplingDesign
from bayesbin.design.survey import SurveySample
from bayesbin.families import Family

COVARIANCES = ["model", "HC0", "HC1", "HC2", "HC3"]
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
    survey: SurveySample | None = None

    @cached_property
    def _gatherings(self) -> tuple[Any, Any]:
        assert self.survey is not None
        return self.survey.gatherings(self.row, self.count)

    def _gathered(self, by_unit: Any) -> Any:
        """Units summed into independent pieces, whose squares add up to a variance."""
        if self.survey is not None:
            return self._gatherings[0] @ by_unit
        if self.cluster is None:
            return by_unit * np.sqrt(self.count * self.correction)[:, None]
        places = self.cluster, np.arange(len(self.row))
        return sparse.csr_array((self.count * np.sqrt(self.correction), places)) @ by_unit

    @cached_property
    def pieces(self) -> Array:
        return self._gathered(self.effect)

    @property
    def covariance(self) -> Array:
        """Of the sum of everyone's `effect`."""
        if self.survey is None:
            return self.pieces.T @ self.pieces
        means = self._gatherings[1] @ self.effect
        return self.pieces.T @ self.pieces - means.T @ means

    def unconditional(self, gradient: Array, own: Iterable[tuple[Array, Array]]) -> Array:
        """Loadings of averages' errors, with that from sampling the covariates.

        `gradient` has their loadings with the covariates held fixed.
        """
        rows, values = zip(*own, strict=True)
        starts = np.cumsum([0, *map(len, rows)])
        shape = (self.row.max() + 1, len(rows))
        by_row = sparse.csc_array((np.concatenate(values), np.concatenate(rows), starts), shape)
        # Many subgroups leave the matrix mostly empty. For a few, dense products are far quicker.
        is_dense = len(rows) <= _FEW_AVERAGES
        by_unit = take_rows(by_row.toarray(), self.row) if is_dense else by_row.tocsr()[self.row]
        direct = self._gathered(by_unit)
        covariance = direct.T @ direct if is_dense else (direct.T @ direct).toarray()
        if self.effect is None:
            covariance += gradient.T @ gradient
        else:
            pieces = self.pieces
            cross = (direct.T @ pieces) @ gradient
            covariance += gradient.T @ (pieces.T @ pieces) @ gradient + cross + cross.T
        if self.survey is not None:  # PSUs vary only about their stratum's mean
            means = self._gatherings[1] @ by_unit
            means = means if is_dense else means.toarray()
            means += 0 if self.effect is None else self._gatherings[1] @ self.effect @ gradient
            covariance -= means.T @ means
        if self.is_case is not None and self.cluster is None:
            # Each sample varies only about its own mean.
            for sample in (self.is_case, ~self.is_case):
                roots = np.sqrt(self.count) * sample / np.sqrt(self.count @ sample)
                mean = direct.T @ roots
                mean += 0 if self.effect is None else roots @ self.pieces @ gradient
                covariance -= np.outer(mean, mean)
        return factor_covariance(covariance)


def scores(
    sampling: SamplingDesign,
    rows: DesignMatrix,
    family: Family,
    theta: Array,
    root: Array,
    covariance: str,
) -> InfluenceFunctions:
    """Each unit's effect on the parameters, in the coordinates z of theta + root @ z."""
    frame, size, eta = sampling.frame, rows.matrix.shape[1], rows.eta(theta)
    whitened, mean = (root[:size].T @ rows.matrix.T).T, frame.events / frame.people
    inflation, by_outcome, units = np.ones(len(eta)), sampling.prevalence is not None, []
    if covariance in ("HC2", "HC3"):
        leverage = family.information(eta) * np.vecdot(whitened, whitened)
        inflation = np.maximum(1 - leverage, 1e-12) ** (-0.5 if covariance == "HC2" else -1)
    for number, part in enumerate(family.parts):
        count = part.count(frame.events, frame.people)
        row = np.flatnonzero(count)
        # A population that is weighted by outcome tells a row's cases from its controls.
        origin = row + number * len(eta) * by_outcome
        units.append((row, origin, count[row], part.score(eta[row], mean[row]) * inflation[row]))
    row, origin, count, residual = map(np.concatenate, zip(*units, strict=True))
    cluster = None if sampling.clusters is None else sampling.clusters[row]
    effect, is_case = (
        take_rows(whitened, row) * residual[:, None],
        origin < len(eta) if by_outcome else None,
    )
    correction = sampling.correction(covariance, size)
    return InfluenceFunctions(origin, count, effect, correction, cluster, is_case, sampling.survey)


def factor_covariance(covariance: Array) -> Array:
    """Loadings L, with L' L equal to the covariance. What has no estimate gets none."""
    return covariance_root(np.where(np.isfinite(covariance), covariance, 0), least=0).T
