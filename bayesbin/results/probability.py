"""A posterior probability, which knows its Monte Carlo error."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.io.rounding import number

_MORE_DRAWS = "four times as many draws would halve it"


def remedy_for(facts: Mapping[str, str]) -> str:
    """How to shrink the Monte Carlo error of a result that has these facts."""
    return (
        _MORE_DRAWS.replace("draws", "draws and imputations") if "Imputed" in facts else _MORE_DRAWS
    )


class Probability(float):
    """A posterior probability: a float that shows its Monte Carlo error in a notebook or a console.

    Attributes
    ----------
    mcse : float
        The Monte Carlo standard error. Four times the draws would halve it.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> chance = fit.effects().probability("RR", below=0.6)
    >>> 0.6 < chance < 0.8, chance.mcse < 0.02
    (True, True)
    """

    mcse: float
    _remedy: str

    def __new__(cls, value: float, mcse: float = np.nan, remedy: str = _MORE_DRAWS) -> Self:
        made = super().__new__(cls, value)
        made.mcse, made._remedy = float(mcse), remedy
        return made

    def __str__(self) -> str:
        return float.__repr__(self)

    def __repr__(self) -> str:
        if not self.mcse > 0:
            return str(self)
        decimals = max(int(np.ceil(-np.log10(self.mcse))), 3)
        return f"{self:.{decimals}f} (Monte Carlo error {number(self.mcse, 1)}; {self._remedy})"


def monte_carlo_error(is_inside: Array, is_counted: Array) -> float:
    """Of the share of draws, by chain and draw, that are inside."""
    from arviz_stats.base import array_stats

    if not (count := is_counted.sum()):
        return np.nan
    # Draws cannot show that anything is certain, so a share of 0 or 1 has an error too.
    share = (is_inside.sum() + 0.5) / (count + 1)
    varies = 0 < is_inside.sum() < count
    efficiency = (
        array_stats.ess(1.0 * is_inside, method="mean") / is_inside.size if varies else 0.25
    )
    return float(np.sqrt(share * (1 - share) / (count * min(efficiency, 1))))
