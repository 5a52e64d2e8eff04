"""The effects of a group that the model has not seen."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.parameters import Layout
from bayesbin.inference.constraints import ValidRegion


def with_new_group(
    layout: Layout, region: ValidRegion | None, theta: Array, rng: np.random.Generator
) -> Array:
    """Append the effects of a group not yet seen, cut off where the model's risks stay valid."""
    pieces = [theta]
    for number, term in enumerate(layout.terms):
        uniform = rng.random((len(term.new), len(theta), 1))
        if region is not None:
            groups = region.rows.groups
            others = replace(region.rows, groups=groups[:number] + groups[number + 1 :])
            sd = np.exp(theta[:, term.log_sd[0]])
            high = special.ndtr((region.two_sided - NUMPY.highest(others, theta)) / sd)
            low = special.ndtr(NUMPY.highest(others.affine(-1), theta) / sd) * region.two_sided
            uniform = low[:, None] + uniform * (high - low)[:, None]
        standard = special.ndtri(np.clip(uniform, 1e-300, 1 - 1e-16))
        pieces += term.scaled(theta, list(standard))
    return np.hstack(pieces)
