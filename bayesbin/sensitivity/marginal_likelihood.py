"""The posterior of an effect under any normal prior, from a few fits under known ones.

Let x be the average effect on the link's scale, and y a measure of the marginal effect. A prior on
x changes neither the marginal likelihood of x nor the distribution of y given x. Both are smooth,
so splines through the draws of a few fits give them everywhere between those fits. Unlike
reweighting, this does not need the fits to overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from scipy import linalg, special
from scipy.interpolate import CubicSpline, PPoly

from bayesbin._numerics.arrays import Array

_GROUP = 10  # neighbouring draws that are averaged before a spline is fitted
_LEAST_SHARE = 0.25  # of one fit's draws, between two knots
_NODES = 48  # of the quadrature for one posterior
_LATTICE, _STRIDE = 377, 233  # Fibonacci numbers, whose lattice fills a square most evenly
_SCORES = np.linspace(-3.2, 3.2, 17)  # the normal scores at which x's quantiles are found


@dataclass(frozen=True, eq=False)
class Anchor:
    """Draws under a normal prior on x."""

    x: Array  # in rising order, less any differences between fixed tables
    pairs: tuple[Array, Array]  # of x and y, as they were drawn
    between: float  # the variance of the likelihood's slope between those tables
    prior_mean: float
    prior_sd: float

    @classmethod
    def of(
        cls, x: Array, y: Array, prior_mean: float, prior_sd: float, tables: Array | None = None
    ) -> "Anchor":
        """`tables` has each draw's, if the posterior is an equal mixture of several tables'."""
        if tables is None:
            return cls(np.sort(x), (x, y), 0.0, prior_mean, prior_sd)
        counts = np.bincount(tables)
        apart = (np.bincount(tables, x) / counts)[tables] - x.mean()
        within = (x - apart).var() * len(x) / (len(x) - len(counts))
        spread = (x - apart - x.mean()) * np.sqrt(within / (x - apart).var())
        between = max(x.var() - within, 0) / within**2
        return cls(np.sort(x.mean() + spread), (x, y), between, prior_mean, prior_sd)

    def quantile(self, probability: float) -> float:
        return float(self.x[int(probability * len(self.x))])

    @cached_property
    def sd(self) -> float:
        return float(self.x.std())

    @property
    def curvature(self) -> float:
        """The likelihood's share of its precision, which is negative in a heavy tail."""
        return self.sd**-2 - self.prior_sd**-2

    def scaled(self, null: float | None) -> tuple[Array, Array]:
        """The draws of x and y or, where y must be `null` at 0, of x and y's slope from there."""
        x, y = self.pairs
        y = y if null is None else (y - null) / x
        return x[np.isfinite(y)], y[np.isfinite(y)]

    def gap_to(self, higher: "Anchor") -> float:
        """How far apart their bulks are, which is negative if they overlap."""
        return higher.quantile(0.025) - self.quantile(0.975)


def _grouped(values: Array) -> Array:
    """Means of neighbours. The few left over are taken from the middle, to spare the tails."""
    middle, spare = len(values) // 2, len(values) % _GROUP
    return np.delete(values, slice(middle, middle + spare)).reshape(-1, _GROUP).mean(axis=1)


def _basis(anchors: Sequence[Anchor]) -> PPoly:
    """Cubic splines, with more knots where there are more draws."""
    pooled = np.sort(np.concatenate([anchor.x for anchor in anchors]))
    wanted = [anchor.quantile(p) for anchor in anchors for p in (0.15, 0.5, 0.85)]
    for lower, higher in pairwise(anchors):
        # A spline that could bend at the rim of a gap would carry that fit's noise across it.
        if lower.gap_to(higher) > lower.sd + higher.sd:
            wanted = [x for x in wanted if not lower.quantile(0.5) < x < higher.quantile(0.5)]
    size = min(len(anchor.x) for anchor in anchors)
    tail, apart = size // 50, _LEAST_SHARE * size
    ranks = [tail]
    for rank in np.sort(pooled.searchsorted(wanted)):
        if min(rank - ranks[-1], len(pooled) - tail - rank) > apart:
            ranks.append(rank)
    knots = np.unique(pooled[[*ranks, -1 - tail]])
    spline = CubicSpline(knots, np.eye(len(knots)))
    # Beyond each end it goes straight on, along the last chord, which is steadier than the tangent.
    reach, ends = np.ptp(knots), np.zeros((4, 2, len(knots)))
    ends[3] = spline(knots[[0, -1]])
    ends[2] = (ends[3] - spline(knots[[1, -2]])) / (knots[[0, -1]] - knots[[1, -2]])[:, None]
    ends[3, 0] -= reach * ends[2, 0]
    pieces = np.concatenate([ends[:, :1], spline.c, ends[:, 1:]], axis=1)
    return PPoly(pieces, np.concatenate([[knots[0] - reach], knots, [knots[-1] + reach]]))


def _combined(basis: PPoly, coefficients: Array) -> PPoly:
    return PPoly.construct_fast(basis.c @ coefficients, basis.x)


def _smoothed(basis: PPoly, information: Array, moments: Array) -> Array:
    """Least squares, with the penalty on the third derivative that the draws find most probable."""
    third = basis.c[0, 1:-1]
    roughness, turn = linalg.eigh(third.T * np.diff(basis.x)[1:-1] @ third, information)
    roughness[:3], rotated = 0, turn.T @ moments  # a parabola goes free
    if len(roughness) <= 3:
        return turn @ rotated
    roughness[3:] = np.maximum(roughness[3:], 1e-14 * roughness[-1])
    penalties = np.geomspace(1e-2 / roughness[-1], 1e2 / roughness[3], 60)[:, None] * roughness
    kept = 1 / (1 + penalties)
    evidence = (np.log(penalties[:, 3:] * kept[:, 3:]) + (rotated**2 * kept)[:, 3:]).sum(axis=1)
    return turn @ (kept[evidence.argmax()] * rotated)


@dataclass(frozen=True, eq=False)
class MarginalLikelihood:
    """The priors that its methods take are arrays of means and of SDs, one pair for a posterior."""

    anchors: Sequence[Anchor]  # in rising order
    basis: PPoly
    score: PPoly  # the slope of the log likelihood

    @classmethod
    def of(cls, anchors: Sequence[Anchor]) -> "MarginalLikelihood":
        """By score matching, which is linear and needs no fit's normalising constant.

        For any smooth f, a posterior has E[f (score + prior's score) + f'] = 0. Each fit counts by
        its variance, since a narrow one says little about the likelihood's slope.
        """
        anchors = sorted(anchors, key=lambda anchor: anchor.quantile(0.5))
        basis = _basis(anchors)
        gram, moments = np.zeros((basis.c.shape[2],) * 2), np.zeros(basis.c.shape[2])
        for anchor in anchors:
            x = _grouped(anchor.x)
            values, pull = basis(x), (x - anchor.prior_mean) / anchor.prior_sd**2
            gram += anchor.sd**2 * values.T @ values
            moments += anchor.sd**2 * (pull @ values - basis(x, 1).sum(axis=0))
        score = _combined(basis, _smoothed(basis, _GROUP / 2 * gram, _GROUP / 2 * moments))
        # Noise must not make the log likelihood convex beyond the draws, where it would run away.
        score.c[3, 0] = score.c[3, 1]
        score.c[2, [0, -1]] = np.minimum(score.c[2, [0, -1]], 0)
        score.c[3, 0] -= score.c[2, 0] * (score.x[1] - score.x[0])
        return cls(anchors, basis, score)

    @cached_property
    def _log_likelihood(self) -> PPoly:
        return self.score.antiderivative()

    def _log_density(self, x: Array, means: Array, sds: Array) -> Array:
        return self._log_likelihood(x) - ((x - means) / sds) ** 2 / 2

    def modes(self, means: Array, sds: Array) -> Array:
        # Each lies between the prior's mean and the likelihood's peak, or else a flat stretch.
        pulled = means + sds**2 * self.score(means)
        low, high = np.minimum(means, pulled), np.maximum(means, pulled)
        finest = min(sds.min(), *(anchor.sd for anchor in self.anchors)) / 20
        for _ in range(int(np.log2(1 + (high - low).max() / finest)) + 1):
            middle = (low + high) / 2
            rises = self.score(middle) > (middle - means) / sds**2
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return (low + high) / 2

    def limits(self, means: Array, sds: Array, z: float) -> Array:
        """On each side, where the density has last fallen as a normal one does in `z` SDs."""
        modes = self.modes(means, sds)
        # A likelihood with heavy tails can leave a second mode, which the fits' draws point to.
        seen = [a.quantile(p) for a in self.anchors for p in (0.02, 0.2, 0.5, 0.8, 0.98)]
        points = np.vstack([modes, np.broadcast_to(seen, (len(modes), len(seen))).T])
        heights = np.vstack(
            [self._log_density(modes, means, sds), self._log_density(np.c_[seen], means, sds)]
        )
        floor = heights.max(axis=0) - z**2 / 2
        inside = np.where(heights > floor, points, np.nan)
        inner = np.array([np.nanmin(inside, axis=0), np.nanmax(inside, axis=0)])
        sd = (np.maximum(-self.score(modes, 1), 0) + sds**-2) ** -0.5
        reach = z * np.outer([-1, 1], sd)
        for factor in 32 ** (0.5 ** np.arange(1, 7)):
            is_short = self._log_density(inner + reach, means, sds) > floor
            reach *= np.where(is_short, factor, 1 / factor)
        return inner + reach

    def quantiles(self, means: Array, sds: Array, scores: Array) -> Array:
        """Of x, by posterior and normal score."""
        low, high = self.limits(means, sds, 4.5)
        x = np.linspace(low, high, _NODES, axis=1)
        middles = (x[:, 1:] + x[:, :-1]) / 2
        log_density = self._log_density(middles, means[:, None], sds[:, None])
        masses = special.softmax(log_density, axis=1)
        below = special.ndtri(np.clip(masses.cumsum(axis=1), 1e-12, 1 - 1e-12))
        # Each posterior has a stretch of its own, so that one interpolation serves them all.
        apart = 20 * np.arange(len(x))[:, None]
        found = np.interp(scores + apart, (below + apart).ravel(), x[:, 1:].ravel())
        # A table's own slope moves its posterior by that slope times the posterior's variance.
        between = max(self.anchors, key=lambda anchor: anchor.sd).between
        mean = np.vecdot(masses, middles)[:, None]
        variance = np.vecdot(masses, (middles - mean) ** 2)[:, None]
        return mean + (found - mean) * np.sqrt(1 + between * variance)

    def measure_draws(self, means: Array, sds: Array, null: float | None) -> Array:
        """By posterior, evenly spread values of y in rising order.

        A `null` is the value that y must have where x is 0.
        """
        x = self.quantiles(means, sds, _SCORES)
        pairs = [anchor.scaled(null) for anchor in self.anchors]
        centre, log_spread = self._regression(*map(np.concatenate, zip(*pairs, strict=True)))

        def spread(at: Array) -> Array:
            return np.exp(log_spread(np.clip(at, *self.basis.x[[1, -2]])))

        factor = 1 if null is None else x
        # Single precision sorts twice as fast.
        parts = np.hstack([(null or 0) + factor * centre(x), factor * spread(x)], dtype=np.float32)
        medians = [anchor.quantile(0.5) for anchor in self.anchors]
        nearest = np.abs(x[:, [len(_SCORES) // 2]] - medians).argmin(axis=1)
        draws = np.empty((len(x), _LATTICE), np.float32)
        shares = (np.arange(_LATTICE) * _STRIDE % _LATTICE + 0.5) / _LATTICE
        for place, (own, y) in enumerate(pairs):  # the skew of y is that of the nearest fit
            residuals = np.sort((y - centre(own)) / spread(own))
            noise = residuals[(shares * len(residuals)).astype(int)]
            lattice = np.vstack([_interpolation(), _interpolation() * noise], dtype=np.float32)
            draws[nearest == place] = parts[nearest == place] @ lattice
        draws.sort()
        return draws

    def _regression(self, x: Array, y: Array) -> tuple[PPoly, PPoly]:
        """The mean of y, and the log of its spread."""
        order = x.argsort(kind="stable")
        x, y = x[order], y[order]
        rows = self.basis(_grouped(x))
        weights, least = np.ones(len(rows)), 1e-12 * np.abs(y).mean() + 1e-300
        for _ in range(2):  # a rate's difference can be far noisier at one end than at the other
            weighted = np.linalg.lstsq(rows * weights[:, None], _grouped(y) * weights)[0]
            centre = _combined(self.basis, weighted)
            logs = np.log(_grouped(np.abs(y - centre(x))) + least)
            fitted = np.linalg.lstsq(rows, logs)[0]
            weights = np.exp(logs.mean() - rows @ fitted)
        return centre, _combined(self.basis, fitted)


@cache
def _interpolation() -> Array:
    """Takes values at the normal scores to values at the lattice's evenly spread probabilities."""
    scores = special.ndtri((np.arange(_LATTICE) + 0.5) / _LATTICE)
    return CubicSpline(_SCORES, np.eye(len(_SCORES)))(scores).T
