"""Risks in the population of groups: each person's, integrated over the groups' distribution."""

from dataclasses import dataclass, replace
from functools import cache
from math import ceil

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import Layout
from bayesbin.links import Link

_MOST_NODES = 120


@dataclass(frozen=True, eq=False)
class GroupPopulation:
    layout: Layout
    integrated: tuple[bool, ...]  # by varying term; the others keep their groups' own effects
    valid_rows: DesignMatrix | None  # whose risks a group must keep valid, under a link with bounds

    @property
    def _by_column(self) -> list[bool]:
        pairs = zip(self.integrated, self.layout.shapes, strict=True)
        return [flag for flag, (columns, _) in pairs for _ in range(columns)]

    def _held(self, rows: DesignMatrix) -> DesignMatrix:
        pairs = zip(rows.groups, self._by_column, strict=True)
        return replace(rows, groups=tuple(part for part, flag in pairs if not flag))

    def _spread(self, rows: DesignMatrix, coef: Array) -> Array:
        """By draw and row, the SD of what the integrated terms add to the linear predictor."""
        variance, loadings = 0, iter(loading for _, loading in rows.groups)
        for term, flag in zip(self.layout.terms, self.integrated, strict=True):
            own = [next(loadings) for _ in term.log_sd]
            own = [x[:1] for x in own] if all(np.ptp(x) == 0 for x in own) else own
            for standard in np.eye(len(own)) if flag else ():
                effects = term.scaled(coef, list(standard))
                variance += sum(effect * x for effect, x in zip(effects, own, strict=True)) ** 2
        return np.sqrt(variance)

    def risks(self, link: Link, rows: DesignMatrix, coef: Array) -> Array:
        """Under a link without bounds."""
        eta, spread = self._held(rows).eta(coef), self._spread(rows, coef)
        if link.is_linear:
            return eta
        if not link.gives_risk:
            return link.inverse(eta + spread**2 / 2, NUMPY)
        # A wider spread makes the risk more like a step, which takes more nodes.
        counts = np.minimum(2 ** np.ceil(np.log2(4 + 7 * spread.max(axis=1) ** 2)), _MOST_NODES)
        risks = np.empty(eta.shape)
        for count in np.unique(counts):
            some = counts == count
            centre, sd = eta[some], spread[some]
            risks[some] = sum(w * link.inverse(centre + z * sd, NUMPY) for z, w in _nodes(count))
        return np.minimum(risks, 1)

    def truncated(
        self, link: Link, scenarios: list[DesignMatrix], coef: Array
    ) -> tuple[list[DesignMatrix], Array]:
        """Rows and parameters that give the integrated risks under a link with bounds.

        Only intercepts vary there, so the integral is the risk at one shift of everyone's eta.
        """
        assert self.valid_rows is not None
        held, (floor, ceiling) = list(map(self._held, scenarios)), link.unit_interval
        every = [self._held(self.valid_rows), *held]
        sd = self._spread(scenarios[0][:1], coef)[:, 0]
        high = (ceiling - np.max([NUMPY.highest(rows, coef) for rows in every], axis=0)) / sd
        if link.is_linear:
            lowest = -np.max([NUMPY.highest(rows.affine(-1), coef) for rows in every], axis=0)
            low = (floor - lowest) / sd
            ends = np.minimum(low, high), np.maximum(low, high)
            shift = np.where(low < high, sd * _truncated_mean(*ends), np.nan)
        else:
            shift = sd**2 / 2 + special.log_ndtr(high - sd) - special.log_ndtr(high)
        shifted = [
            replace(r, groups=(*r.groups, (np.full(len(r), coef.shape[1]), np.ones(len(r)))))
            for r in held
        ]
        return shifted, np.column_stack([coef, shift])


def _truncated_mean(low: Array, high: Array) -> Array:
    """Of a standard normal variable. SciPy's truncnorm would loop over the draws."""
    sign = np.where(low + high > 0, -1, 1)  # the lower tail keeps its digits
    low, high = np.sort([sign * low, sign * high], axis=0)
    log_mass = special.log_ndtr(high)
    log_mass += np.log(-np.expm1(special.log_ndtr(low) - log_mass))
    heights = np.exp(-(np.array([low, high]) ** 2) / 2 - log_mass) / np.sqrt(2 * np.pi)
    return sign * np.clip(heights[0] - heights[1], low, high)


@cache
def _nodes(count: float) -> list[tuple[float, float]]:
    nodes, weights = special.roots_hermitenorm(ceil(count))
    weights /= weights.sum()
    return [(z, w) for z, w in zip(nodes, weights, strict=True) if w > 1e-16]
