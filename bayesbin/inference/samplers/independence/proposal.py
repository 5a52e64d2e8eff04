"""A mixture of multivariate t distributions that learns to resemble a target density."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import lgamma, log, pi

import numpy as np

from bayesbin._numerics.arrays import Array, covariance_root

# A share of proposals comes from a far wider distribution, which keeps the weights bounded.
_WIDE_SHARE, _WIDE_DF, _WIDE_SCALE = 0.05, 2.0, 2.5
_TAILS = [(4.0, 0.85), (7.0, 0.95), (7.0, 1.15), (20.0, 1.0), (100.0, 1.0)]  # df and scale


@dataclass(frozen=True, eq=False)
class Proposal:
    shares: Array
    means: Array
    roots: Array
    df: float = 7.0
    scale: float = 1.0

    @classmethod
    def of(cls, shares: Array, components: Iterable[tuple[Array, Array]]) -> "Proposal":
        """From each component's mean, and a root of its covariance."""
        means, roots = map(np.array, zip(*components, strict=True))
        return cls(shares, means, roots)

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        is_wide = rng.random(size) < _WIDE_SHARE
        radius = self.scale * np.sqrt(self.df / rng.chisquare(self.df, size))
        radius[is_wide] = _WIDE_SCALE * np.sqrt(_WIDE_DF / rng.chisquare(_WIDE_DF, is_wide.sum()))
        # Held coordinate by coordinate, which NumPy works through more quickly when they are few.
        points = (rng.standard_normal((self.means.shape[1], size)) * radius).T
        if len(self.shares) == 1:
            return (self.roots[0] @ points.T + self.means[0, :, None]).T
        chosen = rng.choice(len(self.shares), size, p=self.shares)
        for index, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[chosen == index] = mean + points[chosen == index] @ root.T
        return points

    def log_density(self, points: Array) -> Array:
        return _log_sum(self._summands(self._distances(points)))

    def _distances(self, points: Array) -> Array:
        parts = zip(self.means, np.linalg.inv(self.roots), strict=True)
        whitened = (inverse @ (points - mean).T for mean, inverse in parts)
        return np.array([np.einsum("ij,ij->j", z, z) for z in whitened])

    def _summands(self, distances: Array) -> Array:
        size = self.means.shape[1]
        core = log(1 - _WIDE_SHARE) + _log_t(distances, size, self.df, self.scale)
        wide = log(_WIDE_SHARE) + _log_t(distances, size, _WIDE_DF, _WIDE_SCALE)
        constants = np.log(self.shares) - np.linalg.slogdet(self.roots)[1]
        return _log_sum(np.array([core, wide])) + constants[:, None]

    def adapted(self, points: Array, log_target: Array, log_weights: Array) -> "Proposal":
        """Match each component to its weighted points, then choose the tails that suit best."""
        weights = _tempered(log_weights, least=2 * points.shape[1] + 10)
        summands = self._summands(self._distances(points))
        owned = np.exp(summands - _log_sum(summands)) * weights
        parts = zip(self.means, self.roots, owned, strict=True)
        components = (matched(mean, root, points, w, effective_size(w)) for mean, root, w in parts)
        shares = 0.9 * owned.sum(axis=1) + 0.1 / len(owned)
        moved = Proposal.of(shares / shares.sum(), components)
        distances = moved._distances(points)

        def weight_variance(candidate: Proposal) -> Array:
            return _log_sum(log_weights + log_target - _log_sum(candidate._summands(distances)))

        tails = [(df, scale) for df, scale in _TAILS if df <= lightest_tail(points.shape[1])]
        return min((replace(moved, df=df, scale=s) for df, s in tails), key=weight_variance)

    def patched(self, points: Array, log_weights: Array) -> "Proposal":
        """Add a component where the weights are largest, as in the long tail of a skewed target."""
        size = points.shape[1]
        heaviest = np.argsort(log_weights)[-(30 + 5 * size) :]
        weights = _tempered(log_weights[heaviest], least=10 + size)
        mean = weights @ points[heaviest]
        spread = ((points[heaviest] - mean).T * weights) @ (points[heaviest] - mean)
        main = self.roots[self.shares.argmax()]
        root = covariance_root(0.7 * spread + 0.5 * main @ main.T)
        return Proposal(
            np.append(0.8 * self.shares, 0.2),
            np.vstack([self.means, mean]),
            np.concatenate([self.roots, root[None]]),
            min(self.df, 3.0 + size / 2),
            self.scale,
        )


def matched(
    mean: Array, root: Array, points: Array, weights: Array, effective: float
) -> tuple[Array, Array]:
    """A mean and a covariance's root, moved towards those of points that are worth `effective`."""
    size = len(mean)
    if not effective > size + 2:
        return mean, root
    z, weights = (points - mean) @ np.linalg.inv(root).T, weights / weights.sum()
    shift = weights @ z
    covariance = ((z - shift).T * weights) @ (z - shift)
    variance = np.trace(covariance) / size + 1e-12
    change = covariance / variance - np.eye(size)
    # Shrinking each change by its expected noise keeps many dimensions from doing harm.
    shift *= max(0, 1 - size / effective / (shift @ shift))
    change *= max(0, 1 - size * (size + 1) / effective / ((change**2).sum() + 1e-12))
    return mean + root @ shift, root @ covariance_root(variance * (np.eye(size) + 0.98 * change))


def lightest_tail(size: int) -> float:
    """The most degrees of freedom to use. Heavy tails are cheap insurance in few dimensions."""
    return 7.0 if size < 7 else 20.0 if size < 25 else 100.0


def normalised(log_weights: Array) -> Array:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def effective_size(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _tempered(log_weights: Array, least: float) -> Array:
    """Weights flattened until enough points count, so that a poor start moves rather than dies."""
    for power in 0.5 ** np.arange(30):
        if effective_size(weights := normalised(power * log_weights)) >= least:
            break
    return weights


def _log_t(distances: Array, size: int, df: float, scale: float) -> Array:
    constant = lgamma((df + size) / 2) - lgamma(df / 2) - size / 2 * log(df * pi * scale**2)
    return constant - (df + size) / 2 * np.log(1 + distances / (df * scale**2))


def _log_sum(values: Array) -> Array:
    """logsumexp over the first axis, without SciPy's overhead, which small fits would feel."""
    if len(values) == 1:
        return values[0]
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).sum(axis=0))
