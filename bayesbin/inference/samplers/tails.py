"""Coordinates that draw in the long tails which a heavy-tailed prior can leave in a posterior.

Such a tail is a thin tube along one direction. A proposal that is heavy-tailed in all directions
at once hardly ever lands in it, so no diagnostic sees that it was missed. Under sinh along that
direction it falls off exponentially, and the proposal covers it.
"""

from dataclasses import dataclass

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import Mode, is_swamped
from bayesbin.inference.samplers.independence.sampler import LogDensity
from bayesbin.priors.distributions import Normal

_NEAR, _FAR = 12, 36  # in standard deviations at the mode
_LONG_TAIL = 12  # the most that the log density falls by `_NEAR`, where a normal one falls by 72
_LEAP = 2.0
_REACH = 22  # under sinh, beyond which a Cauchy distribution has less than 1e-9 of its mass


def long_tails(posterior: LogPosterior, mode: Mode) -> Array:
    """A nearer and a farther point on the crest of each: by tail, by which, and by parameter."""
    found = []
    for index, shape in enumerate(posterior.prior.shapes[: posterior.layout.coefficients]):
        is_heavy = shape.rivals() and shape.log_density(np.array(1e8)) > -200
        if not is_heavy or is_swamped(posterior, mode, index, 0.3):
            continue
        for side in (-1, 1):
            near = _crest(posterior, mode, index, side * _NEAR)
            at_mode, there = posterior.log_density(np.array([mode.theta, near]))
            if at_mode - there < _LONG_TAIL:
                far = _crest(posterior, mode, index, side * _FAR)
                # A search that the boundary stopped has found a wall, not a tail.
                row = posterior.prior.matrix[index]
                if abs(row @ (far - near)) > np.linalg.norm(row @ mode.root):
                    found.append([near, far])
                    break
    return np.reshape(found, (-1, 2, posterior.size))


def _crest(posterior: LogPosterior, mode: Mode, index: int, distance: float) -> Array:
    """The highest point at which one combination lies this far from the mode."""
    prior, row = posterior.prior, posterior.prior.matrix[index]
    spread = np.linalg.norm(row @ mode.root)
    place = row @ mode.theta + distance * spread - prior.location[index]
    pin = Normal(place / prior.scale[index], 0.1 * spread / prior.scale[index])
    start = 0.99 * mode.theta + 0.01 * posterior.start()
    return posterior.optimum(prior.with_shapes({index: pin}), start, 1e-4).theta


@dataclass(frozen=True, eq=False)
class Tails:
    centre: Array
    directions: Array  # in rows, each one standard deviation long
    duals: Array  # in columns: how many of each direction a move holds

    @classmethod
    def of(cls, crests: Array, centre: Array, root: Array) -> "Tails":
        """From what `long_tails` found. `centre` and `root` describe the peak."""
        whiten, kept = np.linalg.inv(root).T, np.empty((0, len(centre)))
        for direction in (crests[:, 1] - crests[:, 0]) @ whiten:
            # Two coefficients can share one tail.
            new = direction - direction @ np.linalg.pinv(kept) @ kept
            if np.linalg.norm(new) > 0.3 * np.linalg.norm(direction):
                kept = np.vstack([kept, direction])
        duals = np.linalg.pinv(kept)
        spread = np.linalg.norm(duals, axis=0)
        return cls(centre, spread[:, None] * kept @ root.T, whiten @ duals / spread)

    def drawn_in(self, positions: Array) -> Array:
        along = (positions - self.centre) @ self.duals
        return positions + (np.arcsinh(along) - along) @ self.directions

    def leap(self, index: int, positions: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """A random step along one tail, even in its drawn-in coordinate, and the log Jacobian."""
        before = np.arcsinh((positions - self.centre) @ self.duals[:, index])
        after = before + _LEAP * rng.standard_normal(len(positions))
        moved = positions + np.outer(np.sinh(after) - np.sinh(before), self.directions[index])
        return moved, np.log(np.cosh(after) / np.cosh(before))

    def target(self, outer: LogDensity) -> LogDensity:
        """The same target, as a function of positions that were `drawn_in`."""

        def inner(positions: Array) -> tuple[Array, Array]:
            along = (positions - self.centre) @ self.duals
            is_beyond = (np.abs(along) > _REACH).any(axis=1)
            along[is_beyond] = 0
            log_density, theta = outer(positions + (np.sinh(along) - along) @ self.directions)
            log_jacobian = np.log(np.cosh(along)).sum(axis=1)
            return np.where(is_beyond, -np.inf, log_density + log_jacobian), theta

        return inner
