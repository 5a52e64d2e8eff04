"""The model of interest inside the chains, whose likelihood weighs each candidate value."""

import numpy as np

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.design.columns import Columns
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.model.imputation.regressions import (
    Glm,
    GroupEffects,
    logistic_derivatives,
    predictor,
)
from bayesbin.model.spec import ModelSpec

_WALL = 1e4  # the curvature of the penalty on each person whose risk is not valid
_INVALID = 1e3  # the fall in a candidate's log weight, for each unit past the boundary
_STEP = 0.01  # in the log of the family's second parameter


class OutcomeModel:
    def __init__(
        self,
        spec: ModelSpec,
        events: Array,
        people: Array,
        weights: Array,
        clusters: list[Array],
        columns: Columns,
        chains: int,
    ) -> None:
        """A row without an outcome has no `people`. `clusters` get intercepts of their own."""
        self._spec, self._chains, self.family = spec, chains, spec.family
        self._events, self._people = events, people
        self._weighted = events * weights, people * weights
        self._shift = spec.sampling.log_odds_shift
        size, link, observed = (
            len(spec.design.names),
            spec.family.link,
            spec.data.likelihood.observed,
        )
        prior = spec.combinations.joint
        if prior.blocks:
            prior = at_likely_scales(spec.log_posterior()).prior
        self._prior = prior.first(size)
        start = spec.data.log_likelihood().without_groups().start()
        self._fit = Glm(np.tile(start[:size], (chains, 1)), np.eye(size), 0.0, not link.bounded)
        self.theta, self._first_auxiliary = np.tile(start, (chains, 1)), start[size:]
        self._bounds = None
        if link.bounded:
            margin = np.clip(min(observed.mean, 1 - observed.mean) / 50, 1e-6, 1e-3)
            ends = link.apply(np.array([margin, 1 - margin]))
            self._bounds = np.where(np.isfinite(link.unit_interval), ends, link.unit_interval)
        self._kept = self._rows(columns, len(people))
        unit = spec.family.group_scale(observed)
        self._varying = [
            GroupEffects(place, chains, unit / (np.sqrt(np.mean(loading**2)) or 1))
            for place, loading in self._kept.groups
        ]
        self._clusters = [GroupEffects(by, chains, unit) for by in clusters]
        self._design = np.tile(self._kept.matrix.T, (chains, 1, 1))
        self._offset = np.tile(self._kept.offset, (chains, 1))
        self._loadings = [np.tile(loading, (chains, 1)) for _, loading in self._kept.groups]

    def _rows(self, columns: Columns, length: int) -> DesignMatrix:
        rows = self._spec.design.rows(columns, length)
        return self._spec.scaling.rows(rows.affine(plus=self._shift) if self._shift else rows)

    def read(self, columns: Columns, rows: Array) -> None:
        """Take new values of some rows, which `columns` hold chain after chain."""
        new, shape = self._rows(columns, self._chains * len(rows)), (self._chains, len(rows))
        self._design[..., rows] = new.matrix.T.reshape(-1, *shape).swapaxes(0, 1)
        self._offset[:, rows] = new.offset.reshape(shape)
        for loadings, (_, loading) in zip(self._loadings, new.groups, strict=True):
            loadings[:, rows] = loading.reshape(shape)

    def update(self, rng: np.random.Generator) -> None:
        """Draw the parameters, given the completed rows."""
        fit, size = self._fit, self._design.shape[1]
        centre = fit.mode.mean(axis=0)
        gradient, curvature = self._prior.derivatives(centre)
        if np.isfinite(gradient).all() and np.isfinite(curvature).all():
            fit.precision = curvature + 1e-6 * np.eye(size) / self._unit**2
            fit.pull = gradient + centre @ fit.precision
        groups: list[tuple[GroupEffects, Array | float]] = [
            *zip(self._varying, self._loadings, strict=True),
            *((group, 1.0) for group in self._clusters),
        ]
        offset = sum((group.at() * loading for group, loading in groups), self._offset)
        self.family = self._spec.family.given(self.theta, size)
        self.theta[:, :size] = fit.draw(self._design, offset, self._derivatives, self._height, rng)
        if not (groups or self._first_auxiliary.size):
            return
        eta = predictor(self.theta[:, :size], self._design) + offset
        for group, loading in groups:
            (score, weight), before = self._derivatives(eta), group.at()
            group.update(score * loading, weight * loading**2, rng)
            eta += (group.at() - before) * loading
        if self._first_auxiliary.size:
            self._update_auxiliary(eta, rng)

    @property
    def _unit(self) -> float:
        return float(np.exp(self._first_auxiliary.sum()))

    def _update_auxiliary(self, eta: Array, rng: np.random.Generator) -> None:
        size, heights = self._design.shape[1], []
        for step in (-_STEP, 0, _STEP):
            moved = self.theta + step * (np.arange(size + 1) == size)
            self.family = self._spec.family.given(moved, size)
            heights.append(self._height(eta) - (moved[:, size] - self._first_auxiliary) ** 2 / 8)
        below, here, above = heights
        slope = (above - below) / (2 * _STEP)
        curvature = np.maximum((2 * here - above - below) / _STEP**2, np.abs(slope) + 0.25)
        noise = rng.standard_normal(len(slope)) / np.sqrt(curvature)
        self.theta[:, size] += slope / curvature + noise
        self.family = self._spec.family.given(self.theta, size)

    def _within(self, eta: Array) -> Array:
        return eta if self._bounds is None else np.clip(eta, *self._bounds)

    def _derivatives(self, eta: Array) -> tuple[Array, Array]:
        """Past a boundary, the likelihood goes on as a straight line less a steep penalty."""
        events, people = self._weighted
        if self.family.link.name == "logit":
            return logistic_derivatives(events, people)(eta)
        within, mean = self._within(eta), events / np.maximum(people, 1e-300)
        stiffness = _WALL * people * (eta != within)
        score, weight = stiffness * (within - eta), stiffness
        for part in self.family.parts:
            count, own = part.count(events, people), part.score(within, mean)
            score += count * own
            if self.family.auxiliary_name == "sigma":
                weight += count / self.family.auxiliary**2
            else:
                weight += np.maximum(-count * part.second(within, mean, own), 0)
        return score, weight

    def _height(self, eta: Array) -> Array:
        within = self._within(eta)
        heights = self.family.kernel(within, *self._weighted, NUMPY)
        if self._bounds is not None:
            excess = eta - within
            heights += excess * (
                self._derivatives(within)[0] - _WALL / 2 * self._weighted[1] * excess
            )
        return heights.sum(axis=-1)

    def log_likelihood(self, columns: Columns, rows: Array, candidates: int) -> Array:
        """By candidate, chain and row, in which order `columns` hold their values."""
        shape = candidates, self._chains, len(rows)
        design = self._spec.design.rows(columns, int(np.prod(shape)))
        coefficients = self._spec.scaling.coefficients(self.theta)[:, : design.matrix.shape[1]]
        eta = np.einsum("pkcr,cp->kcr", design.matrix.T.reshape(-1, *shape), coefficients)
        eta += design.offset.reshape(shape) + self._shift
        for group, (_, loading) in zip(self._varying, design.groups, strict=True):
            eta += group.at(rows) * loading.reshape(shape)
        for group in self._clusters:
            eta += group.at(rows)
        found = self.family.kernel(self._within(eta), self._events[rows], self._people[rows], NUMPY)
        if self._bounds is not None:
            found -= _INVALID * np.abs(eta - np.clip(eta, *self.family.link.unit_interval))
        return found
