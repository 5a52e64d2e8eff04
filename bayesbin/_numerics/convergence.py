"""Effective sample sizes and R-hats, for many series at once. They equal ArviZ's.

ArviZ takes one series at a time, and Fourier-transforms it to get every autocorrelation. Chains
that mix well need only the first few. Arrays here have the axes series, chain and draw.
"""

from functools import lru_cache

import numpy as np
from scipy import fft, special

from bayesbin._numerics.arrays import Array

_DIRECT_LAGS = 16
_TAILS = np.array([0.05, 0.95])


def by_ranks(series: Array) -> Array:
    """In rows: the bulk ESS, the tail ESS, and the rank-normalised split R-hat."""
    split = _split_chains(series)
    size = split[0].size
    first, half = size * np.arange(len(split))[:, None], size // 2
    places = first + split.reshape(-1, size).argsort()
    ordered = split.take(places)
    bulk = _normal_scores(ordered, places).reshape(split.shape)
    # Outward from the median, the distances are two sorted runs, which a stable sort just merges.
    outward = np.hstack([places[:, half - 1 :: -1], places[:, half:]])
    distances = np.abs(split.take(outward) - ordered[:, half - 1 : half + 1].mean(1, keepdims=True))
    merged = first + distances.argsort(kind="stable")
    folded = _normal_scores(distances.take(merged), outward.take(merged)).reshape(split.shape)
    if split.size < series.size:  # the tails' quantiles count each chain's middle draw too
        ordered = np.sort(series.reshape(len(series), -1))
    low, high = ordered.T[(_TAILS * (ordered.shape[1] - 1)).astype(int), :, None, None]
    sizes = _effective_size(np.vstack([bulk, split <= low, split <= high])).reshape(3, -1)
    found = [sizes[0], sizes[1:].min(axis=0), np.maximum(_r_hat(bulk), _r_hat(folded))]
    return np.where(np.isnan(ordered[:, -1]), np.nan, found)


def by_moments(series: Array) -> Array:
    """The same three without ranks, and with the ESS of the mean for both of the first."""
    split = _split_chains(series)
    sizes = _effective_size(split)
    return np.array([sizes, sizes, _r_hat(split)])


def _split_chains(series: Array) -> Array:
    """Each half of a chain as a chain, so that a trend shows as a disagreement."""
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def _variances(series: Array) -> tuple[Array, Array, Array]:
    """The deviations from each chain's mean, the variance within chains, and that of all draws."""
    chains, draws = series.shape[1:]
    means = series.mean(axis=2)
    deviations = series - means[..., None]
    within = np.vecdot(deviations, deviations).sum(axis=1) / (chains * (draws - 1))
    return deviations, within, within * (1 - 1 / draws) + means.var(axis=1, ddof=1)


def _r_hat(split: Array) -> Array:
    _, within, total = _variances(split)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(total / within)


def _effective_size(split: Array) -> Array:
    """Of the mean. Geyer's rule adds up pairs of autocorrelations while they are positive."""
    deviations, within, total = _variances(split)
    size, draws = split[0].size, split.shape[2]
    # A constant is worth all its draws.
    time = np.where(total > 0, -1.0, np.where(total == 0, 1.0, np.nan))
    (left,) = np.nonzero(total > 0)
    least, sums = np.full(len(left), np.inf), _LaggedSums(deviations)
    lags = range(0, max(draws - 2, 1), 2)
    for lag in lags:
        even, odd = 1 - (within[left] - sums.pair(lag, left) / size) / total[left]
        even = even if lag else np.ones(len(left))
        least = np.minimum(least, even + odd)
        goes_on = (least > 0) & (lag < lags[-1])
        time[left] += np.where(goes_on, 2 * least, np.where(least > 0, even, np.maximum(even, 0)))
        left, least = left[goes_on], least[goes_on]
        if not len(left):
            break
    return size / np.maximum(time, 1 / np.log10(size))


class _LaggedSums:
    """Of each series' products: directly for the first lags, and then by Fourier's transform."""

    def __init__(self, deviations: Array) -> None:
        self._deviations, self._table = deviations, np.empty(0)

    def pair(self, lag: int, which: Array) -> Array:
        """At this lag and the next. A later call must ask for no new series."""
        draws = self._deviations.shape[2]
        if lag < _DIRECT_LAGS:
            some = self._deviations[which]
            products = [np.vecdot(some[..., k:], some[..., : draws - k]) for k in (lag, lag + 1)]
            return np.sum(products, axis=2)
        if not self._table.size:
            length = fft.next_fast_len(2 * draws, real=True)
            power = (np.abs(fft.rfft(self._deviations[which], length)) ** 2).sum(axis=1)
            self._table = np.empty((draws, len(self._deviations)))
            self._table[:, which] = fft.irfft(power, length)[:, :draws].T
        return self._table[lag : lag + 2, which]


@lru_cache(maxsize=1)
def _score_by_twice_the_rank(size: int) -> Array:
    return special.ndtri((np.arange(2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _normal_scores(ordered: Array, places: Array) -> Array:
    """Normal quantiles of the ranks in sorted rows, each put at its place in the flattened whole.

    Ties share their mean rank.
    """
    size, is_new = ordered.shape[1], np.ones(ordered.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    starts = np.flatnonzero(is_new)
    ties = np.append(starts[1:], ordered.size) - starts
    twice_the_ranks = 2 * (starts - starts // size * size) + ties + 1
    scores = np.empty(ordered.size)
    scores[places.ravel()] = _score_by_twice_the_rank(size)[twice_the_ranks].repeat(ties)
    return scores
