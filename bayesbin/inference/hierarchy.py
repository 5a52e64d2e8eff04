"""The effects of a group that the model has not seen."""

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.parameters import Layout
from bayesbin._numerics.valid_groups import Room, covariance_factor, log_mass, truncated_draw
from bayesbin.inference.constraints import ValidRegion

_TRIES = 64  # for the slopes, of which one is kept in proportion to the room that it leaves


def with_new_group(
    layout: Layout, region: ValidRegion | None, theta: Array, rng: np.random.Generator
) -> Array:
    """Append the effects of a group not yet seen, cut off where the model's risks stay valid."""
    pieces = [theta]
    for term in layout.terms:
        factor, width = covariance_factor([term], theta), len(term.log_sd)
        standard = special.ndtri(rng.random((width, len(theta))).T + 1e-300)
        if region is not None:
            free = [other is term for other in layout.terms for _ in other.log_sd]
            later = rng.standard_normal((len(theta), width - 1, _TRIES if width > 1 else 1))
            room = Room.of([region.rows], free, theta, region.two_sided)
            low, high = room.interval(factor, later)
            draws = np.arange(len(theta))
            kept = np.argmax(log_mass(low, high) + rng.gumbel(size=low.shape), axis=1)
            first = truncated_draw(low[draws, kept], high[draws, kept], rng)
            standard = np.column_stack([first, later[draws, :, kept]])
        pieces.append(np.vecdot(factor, standard[:, None]))
    return np.hstack(pieces)
