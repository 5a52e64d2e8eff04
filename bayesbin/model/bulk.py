"""The bulk of the people, from whom the default priors take their means and spreads."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.model.indicators import Indicators

_FAR = 3.5  # interquartile ranges from the median
_FEW = 0.25
_ENOUGH_ROWS = 4096  # for quartiles that only mark what is far


@dataclass(frozen=True, eq=False)
class Bulk:
    shares: Array  # of each row, with far values weighted down
    minorities: list[Array]  # the few people who have a dose, or a yes/no variable's rarer value

    @classmethod
    def of(
        cls, people: Array, variables: list[Array], terms: list[Array], indicators: Indicators
    ) -> "Bulk":
        """`variables` are the continuous ones, and `terms` what the formula makes of them."""
        weights, minorities = np.ones(len(people)), []
        for values in variables:
            among = _among(values, indicators)
            if not isinstance(among, slice) and _is_product(values, among, variables):
                continue
            distance, spread = _distance_and_spread(values[among], people[among])
            # The fourth power keeps a far value from setting the scale of its square too.
            nearness = np.minimum(_FAR * spread / np.maximum(distance, 1e-300), 1) ** 4
            weights[among] = np.minimum(weights[among], nearness)
        for values in (*variables, *terms):
            among = _among(values, indicators)
            differs = np.zeros(len(people), dtype=bool)
            differs[among] = values[among] != _quartiles(values[among], people[among])[1]
            if people @ differs <= _FEW * people[among].sum():
                minorities.append(differs)
        sides = (side for split in indicators.splits for side in (split, ~split))
        minorities += [side for side in sides if people @ side <= _FEW * people.sum()]
        shares = people * np.maximum(weights, 1e-30)
        return cls(shares / shares.sum(), _distinct(minorities))


def _among(values: Array, indicators: Indicators) -> Array | slice:
    """Those whom a variable applies to: a product made beforehand is 0 for everyone else."""
    is_nonzero = values != 0
    return slice(None) if is_nonzero.all() else indicators.holding(is_nonzero)


def _is_product(values: Array, among: Array, variables: list[Array]) -> bool:
    """Whether it is another variable times an indicator, and so has no far values of its own."""
    others = (other for other in variables if other[~among].any())
    return any(np.array_equal(other[among], values[among]) for other in others)


def _distance_and_spread(values: Array, people: Array) -> tuple[Array, float]:
    """From the median. Where most share one value, the spread is the others' typical distance."""
    low, median, high = _quartiles(values, people)
    distance = np.abs(values - median)
    differs = distance > 0
    if people @ differs > 0.9 * people.sum() or not differs.any():
        return distance, high - low or np.inf
    return distance, max(high - low, _quartiles(distance[differs], people[differs])[1])


def _quartiles(values: Array, people: Array) -> Array:
    if len(values) > _ENOUGH_ROWS:
        reached = people.cumsum()
        spaced = (np.arange(_ENOUGH_ROWS) + 0.5) * reached[-1] / _ENOUGH_ROWS
        values, people = values[reached.searchsorted(spaced)], np.ones(_ENOUGH_ROWS)
    order = values.argsort()
    reached = people[order].cumsum()
    # Both sides of a tie count alike, so that turning a variable round changes nothing.
    marks = reached[-1] * np.array([0.25, 0.5, 0.75])
    below, above = (values[order[reached.searchsorted(marks, side)]] for side in ("left", "right"))
    return (below + above) / 2


def _distinct(sets: Iterable[Array]) -> list[Array]:
    return list({members.tobytes(): members for members in sets if members.any()}.values())
