"""Draws of the random-effects model, whichever likelihood gave them."""

from dataclasses import dataclass

from bayesbin._numerics.arrays import Array


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """On the link's scale, with the draws along the first axis, chain after chain."""

    pooled: Array
    tau: Array
    slopes: Array  # of the whitened moderators
    effects: Array  # by study
    chains: int
    sampler: str
    cautions: tuple[str, ...] = ()
