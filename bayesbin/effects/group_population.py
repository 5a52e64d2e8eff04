"""Risks in the population of groups: each person's, integrated over the groups' distribution."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, product
from math import ceil

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import Layout
from bayesbin._numerics.valid_groups import (
    Room,
    covariance_factor,
    held,
    log_mass,
    moves,
    truncated_mean,
)
from bayesbin.links import Link

_MOST_NODES = 120
_FEW_PATTERNS = 20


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
        return held(rows, self._by_column)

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

    def invalid_shares(self, link: Link, rows: DesignMatrix, coef: Array) -> Array:
        """By draw and row, how many groups would have an invalid risk if none were cut off."""
        eta, spread = self._held(rows).eta(coef), self._spread(rows, coef) + 1e-300
        floor, ceiling = link.unit_interval
        return special.ndtr((floor - eta) / spread) + special.ndtr((eta - ceiling) / spread)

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

        The integral is the risk at one shift of eta, for all who share the varying columns' values.
        """
        assert self.valid_rows is not None
        room = Room.of([self.valid_rows, *scenarios], self._by_column, coef, link.is_linear)
        factor = covariance_factor(list(compress(self.layout.terms, self.integrated)), coef)
        # Columns that are alike, such as two terms' intercepts, act as one.
        alike = (room.patterns[:, :, None] == room.patterns[:, None]).all(axis=0)
        distinct = np.unique(alike.argmax(axis=0))
        patterns, factor = room.patterns[:, distinct], alike[distinct] @ factor
        room, factor = replace(room, patterns=patterns), np.linalg.qr(factor.mT, "r").mT
        later, log_weights = _grid(patterns.shape[1] - 1, len(patterns) <= _FEW_PATTERNS)
        low, high = room.interval(factor, later)
        log_shares = log_weights + log_mass(low, high)
        with np.errstate(invalid="ignore"):  # no group is valid, which the caller refuses
            log_total = special.logsumexp(log_shares, axis=1, keepdims=True)
            shares, means = np.exp(log_shares - log_total), truncated_mean(low, high)
            shifts = np.empty((len(coef), len(patterns)))
            for j, pattern in enumerate(room.patterns):
                first, rest = moves(pattern, factor, later)
                if link.is_linear:
                    shifts[:, j] = np.vecdot(shares, first * means + rest)
                else:
                    tilted = first**2 / 2 + rest + log_mass(low - first, high - first)
                    shifts[:, j] = special.logsumexp(log_weights + tilted - log_total, axis=1)
        shifted = [
            replace(r, groups=(*r.groups, (coef.shape[1] + codes, np.ones(len(r)))))
            for r, codes in zip(map(self._held, scenarios), room.codes[1:], strict=True)
        ]
        return shifted, np.hstack([coef, shifts])


@cache
def _grid(dimensions: int, is_fine: bool) -> tuple[Array, Array]:
    """Standard normal nodes, by entry and node, and their log weights."""
    if dimensions == 1 and is_fine:  # a bound makes a kink, which takes close nodes
        even = np.linspace(-6, 6, 201)
        return even[None], special.log_softmax(-(even**2) / 2)
    count = {1: _MOST_NODES, 2: 25, 3: 9}.get(dimensions, 5)
    nodes = np.array(list(product(_nodes(count), repeat=dimensions)))
    nodes = nodes.reshape(len(nodes), dimensions, 2)
    log_weights = np.log(nodes[..., 1]).sum(axis=1)
    return nodes[log_weights > -20, :, 0].T, log_weights[log_weights > -20]


@cache
def _nodes(count: float) -> list[tuple[float, float]]:
    nodes, weights = special.roots_hermitenorm(ceil(count))
    weights /= weights.sum()
    return [(z, w) for z, w in zip(nodes, weights, strict=True) if w > 1e-16]
