"""Bins and LOWESS lines in which a row counts for its people, so grouping changes nothing."""

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array

_LOWESS_POINTS = 60
_LOWESS_BINS = 2000


def equal_bins(values: Array, weights: Array, bins: int) -> Array:
    """Each value's bin, from 0 up. Bins weigh about the same, and tied values share one."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) <= bins:
        return place
    held = np.bincount(place, weights)
    middle = (np.cumsum(held) - held / 2) / held.sum()
    return np.unique(np.minimum(middle * bins // 1, bins - 1), return_inverse=True)[1][place]


def means(place: Array, values: Array, people: Array) -> Array:
    return np.bincount(place, values * people) / np.bincount(place, people)


def standard_errors(place: Array, values: Array, people: Array) -> Array:
    """Of each bin's mean, from its sample SD. NaN for a bin of one."""
    spread = means(place, (values - means(place, values, people)[place]) ** 2, people)
    others = np.bincount(place, people) - 1
    return np.sqrt(spread / np.where(others > 0, others, np.nan))


def observed_means(
    place: Array, outcomes: Array, people: Array, is_share: bool, ci_prob: float = 0.95
) -> pd.DataFrame:
    """Each bin's mean outcome, with Wilson's interval for a share and a normal one otherwise."""
    count, mean = np.bincount(place, people), means(place, outcomes, people)
    z = special.ndtri((1 + ci_prob) / 2)
    if is_share:
        centre = (count * mean + z**2 / 2) / (count + z**2)
        margin = z * np.sqrt(count * mean * (1 - mean) + z**2 / 4) / (count + z**2)
    else:
        centre, margin = mean, z * standard_errors(place, outcomes, people)
    limits = {"ci_lower": centre - margin, "ci_upper": centre + margin}
    return pd.DataFrame({"observed": mean, **limits})


def lowess(x: Array, y: Array, people: Array, span: float = 2 / 3) -> tuple[Array, Array]:
    """A grid, and local straight lines through the nearest `span` of the people, tricube-weighted.

    There is no robustness step, which would take a rare outcome's events for outliers. The
    rows of a two-dimensional `y` each get a line.
    """
    # Far finer than the window, these bins leave the line as it is and bound the work.
    place = equal_bins(x, people, _LOWESS_BINS)
    y = np.apply_along_axis(lambda values: means(place, values, people), -1, y)
    x, people = means(place, x, people), np.bincount(place, people)
    if len(x) < 4:
        return x, y
    grid = np.linspace(x[0], x[-1], _LOWESS_POINTS)
    offsets = x - grid[:, None]
    distance = np.abs(offsets)
    order = np.argsort(distance, axis=1)
    within = (np.cumsum(people[order], axis=1) < span * people.sum()).sum(axis=1)
    last = np.clip(within, 3, len(x) - 1)[:, None]
    reach = np.take_along_axis(distance, np.take_along_axis(order, last, axis=1), axis=1)
    weights = people * np.maximum(1 - (distance / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centre = np.vecdot(weights, offsets)
    centred = offsets - centre[:, None]
    slope = y @ (weights * centred).T / np.maximum(np.vecdot(weights, centred**2), 1e-300)
    return grid, y @ weights.T - slope * centre
