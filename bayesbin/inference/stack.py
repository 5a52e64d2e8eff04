"""Log posteriors of one shape along a data-set axis, and Newton's method on all of them at once.

Nothing here sums across data sets or pads them, so each gets the same digits in any company.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.families import Family
from bayesbin.inference.density import LogPosterior
from bayesbin.priors.distributions import Flat, Prior

_MOST_STEPS = 25
_LONGEST_STEP = 2.0
_LEAST_CURVATURE = 1e-4  # the design is standardised, so one threshold serves


@dataclass(frozen=True, eq=False)
class Stack:
    family: Family
    shapes: tuple[Prior, ...]  # of prior_rows @ theta - prior_centres
    columns: Array  # by data set, parameter and row
    offset: Array
    events: Array
    people: Array
    prior_rows: Array
    prior_centres: Array

    @classmethod
    def of(cls, posteriors: Sequence[LogPosterior]) -> "Stack":
        data, priors = [one.likelihood for one in posteriors], [one.prior for one in posteriors]
        scales = np.array([prior.scale for prior in priors])
        return cls(
            data[0].family,
            priors[0].shapes,
            np.array([one.rows.matrix.T for one in data], order="C"),
            np.array([one.rows.offset for one in data]),
            np.array([one.events for one in data]),
            np.array([one.people for one in data]),
            np.array([prior.matrix for prior in priors], order="C") / scales[..., None],
            np.array([prior.location for prior in priors]) / scales,
        )

    def __getitem__(self, which: Array) -> "Stack":
        data = self.columns[which], self.offset[which], self.events[which], self.people[which]
        prior = self.prior_rows[which], self.prior_centres[which]
        return Stack(self.family, self.shapes, *data, *prior)

    def standardised(self, theta: Array) -> Array:
        """The priors' combinations. The axes are data set, parameter and point."""
        return self.prior_rows @ theta - self.prior_centres[..., None]

    def log_prior(self, theta: Array) -> Array:
        z = self.standardised(theta)
        return sum((s.log_density(z[:, j]) for j, s in enumerate(self.shapes)), np.zeros(1))

    def _eta(self, theta: Array) -> Array:
        return (theta[:, None] @ self.columns)[:, 0] + self.offset

    def _gram(self, weights: Array) -> Array:
        return (self.columns * weights[:, None]) @ self.columns.mT

    def _derivatives(self, theta: Array) -> tuple[Array, Array]:
        eta = self._eta(theta)
        scores, weights, mean = np.zeros_like(eta), np.zeros_like(eta), self.events / self.people
        for part in self.family.parts:
            count, score = part.count(self.events, self.people), part.score(eta, mean)
            scores += count * score
            weights -= count * part.second(eta, mean, score)
        z, rows = self.standardised(theta[..., None])[..., 0], self.prior_rows.mT
        each = [shape.derivatives(z[:, j]) for j, shape in enumerate(self.shapes)]
        first, second = (np.stack(values, axis=1) for values in zip(*each, strict=True))
        gradient = self.columns @ scores[..., None] + rows @ first[..., None]
        return gradient, self._gram(weights) + (rows * second[:, None]) @ rows.mT

    def maxima(self, start: Array, tolerance: float) -> tuple[Array, Array, Array]:
        """The maxima, roots of their inverse curvatures, and which were found.

        Where there is no maximum, as under separation, the steps never shrink or the curvature
        vanishes.
        """
        theta, roots = start.copy(), np.zeros(self.prior_rows.shape)
        found, active, some = np.zeros(len(start), dtype=bool), np.arange(len(start)), self
        for _ in range(_MOST_STEPS):
            gradient, curvature = some._derivatives(theta[active])
            is_finite = np.isfinite(curvature + gradient).all(axis=(1, 2))
            values, axes = np.linalg.eigh(np.where(is_finite[:, None, None], curvature, 0))
            roots[active] = root = axes / np.sqrt(values[:, None])
            step = (root @ (root.mT @ gradient))[..., 0]
            length = np.where(values[:, 0] > _LEAST_CURVATURE, np.abs(step).max(axis=1), np.nan)
            theta[active] += step * np.minimum(1, _LONGEST_STEP / length)[:, None]
            found[active] = length < tolerance
            if not (goes_on := length >= tolerance).any():
                break
            if not goes_on.all():
                active, some = active[goes_on], some[goes_on]
        return theta, roots, found


def likelihood_maxima(posteriors: Sequence[LogPosterior]) -> list[tuple[Array, Array] | None]:
    """Each maximum, and the loadings of its errors. None where there may be no maximum."""
    found: dict[int, tuple[Array, Array]] = {}
    for places, stack in stacks(posteriors):
        start = np.array([posteriors[j].start() for j in places])
        flat = replace(stack, shapes=(Flat(),) * start.shape[1])
        thetas, _, exists = flat.maxima(start, 1e-8)
        some, thetas = flat[exists], thetas[exists]
        information = some._gram(some.people * some.family.information(some._eta(thetas)))
        loadings = np.linalg.inv(np.linalg.cholesky(information))
        found |= dict(
            zip(np.compress(exists, places), zip(thetas, loadings, strict=True), strict=True)
        )
    return [found.get(j) for j in range(len(posteriors))]


def stacks(posteriors: Sequence[LogPosterior]) -> Iterator[tuple[list[int], Stack]]:
    """Those of a yes/no outcome, coefficients alone and no boundary: places and stack, by shape."""
    alike: dict[tuple, list[int]] = {}
    for place, one in enumerate(posteriors):
        data, prior = one.likelihood, one.prior
        is_plain = one.region is None and not prior.blocks and prior.log_odds is None
        is_plain = is_plain and data.is_sum_over_rows
        if is_plain and data.family.outcome == "binary" and one.size == one.layout.coefficients > 1:
            design = len(data.rows), one.has_intercept, data.rows.offset.any()
            alike.setdefault((data.family, prior.shapes, design), []).append(place)
    return ((places, Stack.of([posteriors[j] for j in places])) for places in alike.values())
