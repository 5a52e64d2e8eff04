"""Priors that people can state, and how much they matter."""

from bayesbin.sensitivity.comparison import PriorComparison, compare_priors
from bayesbin.sensitivity.grid import PriorGrid, prior_grid
from bayesbin.sensitivity.implied import implied_prior
from bayesbin.sensitivity.power import PowerScaling, power_scale
from bayesbin.sensitivity.stated import (
    Interval,
    earlier_study,
    enthusiastic,
    pessimistic,
    sceptical,
)
from bayesbin.sensitivity.tipping import TippingPoint, tipping_point

__all__ = [
    "Interval",
    "PowerScaling",
    "PriorComparison",
    "PriorGrid",
    "TippingPoint",
    "compare_priors",
    "earlier_study",
    "enthusiastic",
    "implied_prior",
    "pessimistic",
    "power_scale",
    "prior_grid",
    "sceptical",
    "tipping_point",
]
