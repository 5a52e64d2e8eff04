"""Normal approximations at every mode of a posterior, from which the samplers start.

The likelihood is log-concave, so a second mode can only come from a mixture or heavy-tailed prior,
and each such prior says where to look.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesbin._numerics.arrays import Array, covariance_root
from bayesbin._numerics.newton import Optimum, solve
from bayesbin.inference.density import LogPosterior
from bayesbin.priors.distributions import Prior
from bayesbin.priors.joint import JointPrior

_NEGLIGIBLE = 12  # in log mass
_MOST_MODES = 32
_FAR = 0.25  # of a column's variance, held by one row
_CERTAIN = 0.02  # a row's information about its own linear predictor


@dataclass(frozen=True, eq=False)
class Mode:
    theta: Array
    root: Array  # of the covariance
    height: float

    @property
    def log_mass(self) -> float:
        return self.height + np.linalg.slogdet(self.root)[1]

    def cloud(self, rng: np.random.Generator) -> Array:
        """Enough draws to show its shape in other coordinates."""
        size = len(self.theta)
        return self.theta + rng.standard_normal((200 + 20 * size, size)) @ self.root.T

    def covers(self, other: "Mode") -> bool:
        apart = np.linalg.solve(self.root, other.theta - self.theta)
        widths = np.linalg.svdvals(np.linalg.solve(self.root, other.root))
        return bool(apart @ apart < 1 and widths.min() > 0.5 and widths.max() < 2)


def find_modes(posterior: LogPosterior) -> list[Mode]:
    """The distinct modes that hold any mass, the heaviest first."""
    first = _mode(posterior, posterior.prior, posterior.start())
    # Starting a little way in keeps the interior-point method from sticking to the boundary.
    start = 0.99 * first.theta + 0.01 * posterior.start()
    found: list[tuple[dict[int, Prior], Mode]] = [({}, first)]
    for index, shape in enumerate(posterior.prior.shapes):
        if not shape.rivals() or is_swamped(posterior, first, index, 0.1):
            continue
        choices = [chosen | {index: rival} for chosen, _ in found for rival in shape.rivals()]
        found += [
            (chosen, mode) for chosen in choices for mode in _sought(posterior, chosen, start)
        ]
        found = _distinct(found)
    return [mode for _, mode in found]


def are_too_many(modes: list[Mode]) -> bool:
    """Whether some were left out, so that proposals near these could miss part of the posterior."""
    return len(modes) >= _MOST_MODES


def is_swamped(posterior: LogPosterior, mode: Mode, index: int, ratio: float) -> bool:
    """Whether the data pin a combination down to under `ratio` of its prior's narrowest part."""
    prior = posterior.prior
    narrowest = min(rival.standard()[2] for rival in prior.shapes[index].rivals())
    return bool(
        np.linalg.norm(prior.matrix[index] @ mode.root) < ratio * narrowest * prior.scale[index]
    )


def _sought(posterior: LogPosterior, rivals: dict[int, Prior], start: Array) -> Iterator[Mode]:
    """The mode that these stand-ins lead to and, if they are a mixture's parts, their own too."""
    prior, standing_in = posterior.prior, posterior.prior.with_shapes(rivals)
    own = _mode(posterior, standing_in, start)
    yield _mode(posterior, prior, 0.99 * own.theta + 0.01 * start)
    # A wide part can hold much of the mass, yet have no peak beside a narrow part's.
    if any(prior.shapes[index].mixture for index in rivals):
        cloud = own.cloud(np.random.default_rng(0))
        gain = np.median(prior.log_density(cloud) - standing_in.log_density(cloud))
        yield replace(own, height=own.height + gain)


def _mode(posterior: LogPosterior, prior: JointPrior, start: Array) -> Mode:
    optimum, data = posterior.optimum(prior, start), posterior.likelihood
    is_far = data.rows.lengths**2 * data.people > _FAR * data.people.sum()
    has_wall = is_far.any() and posterior.region is None and data.family.outcome != "continuous"
    if (
        has_wall
        and data.is_sum_over_rows
        and (data.weights(optimum.theta)[is_far] < _CERTAIN).any()
    ):
        optimum = _beside_far_rows(posterior, prior, optimum, is_far)
    # Where a flat prior meets a flat likelihood, only the boundary limits the spread.
    flat = posterior.prior.matrix[posterior.prior.flat & (posterior.region is not None)]
    floor = (flat.T / (flat**2).sum(axis=1)) @ flat
    root = covariance_root(solve(optimum.curvature + floor, np.eye(posterior.size)))
    jacobian = prior.log_density(optimum.theta) - prior.log_kernel(optimum.theta)
    return Mode(optimum.theta, root, optimum.height + jacobian)


def _beside_far_rows(
    posterior: LogPosterior, prior: JointPrior, optimum: Optimum, is_far: Array
) -> Optimum:
    """A far value whose outcome is all but certain acts as a wall.

    The search only creeps away from it. And the density falls from a wall exponentially, so the
    curvature is its weight squared. The weight itself would make that direction far too narrow.
    """
    optimum, data = posterior.optimum(prior, optimum.theta, 1e-11), posterior.likelihood
    share = np.where(is_far, np.minimum(data.weights(optimum.theta), 1), 1)
    softened = replace(data, events=share * data.events, people=share * data.people)
    curvature = softened.derivatives(optimum.theta)[1] + prior.derivatives(optimum.theta)[1]
    return replace(optimum, curvature=curvature)


def _distinct[T](found: list[tuple[T, Mode]]) -> list[tuple[T, Mode]]:
    kept: list[tuple[T, Mode]] = []
    heaviest = max(mode.log_mass for _, mode in found)
    for label, mode in found:
        if mode.log_mass > heaviest - _NEGLIGIBLE and not any(m.covers(mode) for _, m in kept):
            kept.append((label, mode))
    return sorted(kept, key=lambda pair: -pair[1].log_mass)[:_MOST_MODES]
