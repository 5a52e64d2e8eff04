"""Priors that people can state, and how much they matter."""

from bayesbin.sensitivity.comparison import compare_priors
from bayesbin.sensitivity.implied import implied_prior
from bayesbin.sensitivity.power import power_scale
from bayesbin.sensitivity.stated import Interval, earlier_study, enthusiastic, sceptical
from bayesbin.sensitivity.tipping import tipping_point

__all__ = [
    "Interval",
    "compare_priors",
    "earlier_study",
    "enthusiastic",
    "implied_prior",
    "power_scale",
    "sceptical",
    "tipping_point",
]
