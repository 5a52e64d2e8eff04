"""The average effects that give many marginal ones at once, from one table of the relation."""

import numpy as np
from scipy.interpolate import CubicSpline

from bayesbin._numerics.arrays import Array
from bayesbin.sensitivity.translation import Translation

_MOST_ROUNDS = 7
_FARTHER = np.array([1.3, 1.7, 2.2, 3.0, 4.0])
_SMOOTH = 0.01  # of a step, by which a spline through every other node may miss the rest


def values_for(found: Translation, name: str, effects: Array, slope: float) -> Array:
    """What `Translation.value_for` gives, or NaN. A ratio's `effects` are its logs.

    `slope` is roughly how fast the marginal effect changes with the average one.
    """
    measure = found.measures[name]
    null = measure.scale.apply(measure.null)

    def at(values: Array) -> Array:
        return measure.scale.apply(measure.of(*found.risks(values))) - null

    # On this scale the relation rises, and is about the identity near 0.
    wanted = (effects - null) / slope
    reach = 1.3 * np.abs(wanted).max()
    if not np.isfinite(reach):
        return np.full(effects.shape, np.nan)
    x, y, more = np.empty(0), np.empty(0), reach * np.sinh(np.arange(-8, 9) / 5) / np.sinh(1.6)
    for _ in range(_MOST_ROUNDS):
        x, order = np.unique(np.append(x, more), return_index=True)
        y = np.append(y, at(more) / slope)[order]
        if not len(more := _lacking(x, y, wanted)):
            break
    if len(kept := np.arange(len(x))[_rising(x, y)]) < 2:
        return np.full(effects.shape, np.nan)
    fine = np.interp(np.linspace(kept[0], kept[-1], 100 * len(kept)), kept, x[kept])
    table = np.maximum.accumulate(CubicSpline(x[kept], y[kept])(fine))
    return np.interp(wanted, table, fine, np.nan, np.nan)


def _rising(x: Array, y: Array) -> slice:
    """The stretch about 0 in which the risks are possible and the relation can be inverted."""
    (breaks,), zero = np.nonzero(~(np.diff(y) > 1e-9 * np.diff(x))), x.searchsorted(0)
    first, last = breaks[breaks < zero].max(initial=-1), breaks[breaks >= zero].min(initial=len(x))
    return slice(first + 1, last + 1)


def _lacking(x: Array, y: Array, wanted: Array) -> Array:
    """Nodes to add: where the table bends too much for a spline, or stops short."""
    kept, more = np.arange(len(x))[_rising(x, y)], [np.empty(0)]
    for end, side in ((kept[0], -1), (kept[-1], 1)):
        if (side * (wanted - y[end]) > 0).any():
            if not 0 <= end + side < len(x):
                more.append(x[end] * _FARTHER)
            elif not np.isfinite(y[end + side]) or len(kept) < 4:
                more.append(np.linspace(x[end], x[end + side], 7)[1:-1])
    if len(kept) >= 4:
        x, y = x[kept], y[kept]
        steps = np.minimum(y[2::2], wanted.max()) - np.maximum(y[:-2:2], wanted.min())
        missed = np.abs(CubicSpline(x[::2], y[::2])(x[1:-1:2]) - y[1:-1:2])
        is_rough = (steps > 0) & (missed > _SMOOTH * np.diff(y[::2]))
        more.append(((x[1:] + x[:-1]) / 2)[np.flatnonzero(is_rough.repeat(2))])
    return np.concatenate(more)
