"""Sampling the scale that a block of combinations shares.

Small scales make a funnel. With the likelihood's quadratic approximation held fixed, each
combination is normal given the scale, and the samplers move its standardised residual. That is
non-centred where the data are weak and centred where they are strong. The approximation only
shapes the coordinates, so the draws are exact.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, special

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor, covariance_root
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.samplers.hmc.chains import Leap, Target
from bayesbin.inference.samplers.independence.proposal import Proposal
from bayesbin.inference.samplers.independence.sampler import LogDensity
from bayesbin.priors.hierarchical import Hyperprior, log_half_cauchy, log_half_normal
from bayesbin.priors.joint import JointPrior

_GRID = np.linspace(-14, 2.5, 166)  # of log scales
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Funnel:
    """How the blocks' combinations depend on their scales. Arrays run over all the blocks."""

    rows: Tensor  # the combinations, rotated within each block until the data keep them apart
    directions: Tensor  # each moves one combination by 1, and the other parameters as they follow
    information: Tensor  # the data's precision about each
    score: Tensor  # and that times the data's estimate
    members: Tensor  # by block, 1 for each of its combinations
    anchor: Tensor  # the log scales at which the approximation was made, then any global ones
    floor: Tensor  # each combination's least prior precision

    @classmethod
    def of(cls, prior: JointPrior, mean: Array, root: Array) -> "Funnel":
        """From a normal approximation to the posterior at the fixed scales of `prior`."""
        members, hyperprior = prior.members, prior.hyperprior
        rows = prior.matrix[np.concatenate(prior.blocks), : len(mean)]
        precision = np.linalg.inv((rows @ root) @ (rows @ root).T)
        axes = [np.linalg.eigh(precision[np.ix_(m > 0, m > 0)])[1] for m in members]
        rotation = linalg.block_diag(*axes).T
        rows, precision = rotation @ rows, rotation @ precision @ rotation.T
        anchor = np.log(prior.block_scales)
        own = np.exp(-2 * anchor) @ members
        information = np.maximum(precision.diagonal() - own, 1e-3 * own)
        directions = precision @ rows @ root @ root.T
        score = (information + own) * (rows @ mean)
        anchor = np.append(anchor, [np.median(anchor[own]) for own in hyperprior.horseshoes])
        floor = hyperprior.floors @ members
        return cls(rows, directions, information, score, members, anchor, floor)

    def prior_precision(self, log_scales: Tensor, xp: Namespace = NUMPY) -> Tensor:
        return xp.exp(-2 * log_scales[..., : self.members.shape[0]]) @ self.members + self.floor

    def evidence(self, log_scales: Array) -> Array:
        """By block, the approximate log likelihood of its scale."""
        own = self.prior_precision(log_scales)
        precision = self.information + own
        return (self.score**2 / precision - np.log(precision / own)) / 2 @ self.members.T

    def _given(self, log_scales: Tensor, xp: Namespace) -> tuple[Tensor, Tensor]:
        """The combinations' means and standard deviations."""
        precision = self.information + self.prior_precision(log_scales, xp)
        return self.score / precision, precision**-0.5

    def moved(
        self, points: Tensor, before: Tensor, after: Tensor, xp: Namespace = NUMPY
    ) -> tuple[Tensor, Tensor]:
        """The points with the same residuals at other log scales, and the log Jacobian."""
        (mean, sd), (new_mean, new_sd) = self._given(before, xp), self._given(after, xp)
        values, ratio = points @ self.rows.T, new_sd / sd
        change = new_mean + (values - mean) * ratio - values
        return points + change @ self.directions, xp.log(ratio).sum(axis=-1)

    def pull(self, points: Array, log_scales: Array) -> Array:
        """What these scales, in place of the anchor, add to the gradient of the log prior."""
        excess = self.prior_precision(log_scales) - self.prior_precision(self.anchor) + self.floor
        return -(excess * (points @ self.rows.T)) @ self.rows

    def carried_back(self, gradient: Array, log_scales: Array) -> Array:
        """A gradient by points that were moved from the anchor, as one by the points before."""
        growth = self.spread(log_scales) / self.spread(self.anchor) - 1
        return gradient + (growth * (gradient @ self.directions.T)) @ self.rows

    def scale_moments(self, hyperprior: Hyperprior, power: float) -> tuple[Array, Array]:
        """The approximate posterior mean and SD of a power of each block's scale."""
        grid = np.tile(_GRID[:, None], len(self.members))
        scales, relative = np.exp(grid), grid - np.log(hyperprior.widths[: len(self.members)])
        is_local = [prior.horseshoe is not None for prior in hyperprior.of_blocks]
        own = np.where(is_local, log_half_cauchy(relative), log_half_normal(relative))
        weights = special.softmax(self.evidence(grid) + own, axis=0)
        mean = (weights * scales**power).sum(axis=0)
        variance = (weights * (scales**power - mean) ** 2).sum(axis=0)
        return mean, np.sqrt(variance + (0.05 * power * mean) ** 2)

    def aligned(self, root: Array) -> Array:
        """A root of the same covariance whose first columns each move one block alone."""
        whitened, count = self.rows @ root, len(self.rows)
        axes, upper = np.linalg.qr(whitened.T, mode="complete")
        directions = root @ axes[:, :count] @ np.linalg.inv(upper[:count].T)
        spread = [covariance_root(whitened[m > 0] @ whitened[m > 0].T) for m in self.members]
        return np.hstack([directions @ linalg.block_diag(*spread), root @ axes[:, count:]])

    def spread(self, log_scales: Array) -> Array:
        return self._given(log_scales, NUMPY)[1]


def at_likely_scales(posterior: LogPosterior) -> LogPosterior:
    """The same problem, with its blocks held at scales in the middle of their posterior."""
    if not posterior.prior.blocks:
        return posterior
    plain = posterior.without_groups()
    data, start = plain.likelihood, plain.start()
    information = data.people @ data.family_at(start).information(data.rows.eta(start))
    information *= data.family.unit(data.observed) ** 2
    # Without data, only the walls limit the scale.
    scales = np.full(len(posterior.prior.blocks), (information + 100) ** -0.5)
    for _ in range(_ROUNDS if data.people.any() else 0):
        prior = plain.prior.at_scales(scales)
        optimum = plain.optimum(prior, start, 0.3)
        root = covariance_root(np.linalg.inv(optimum.curvature))
        funnel = Funnel.of(prior, optimum.theta, root)
        scales, before = funnel.scale_moments(prior.hyperprior, 1 / 3)[0] ** 3, scales
        if np.abs(np.log(scales / before)).max() < 0.5:
            break
    return replace(posterior, prior=posterior.prior.at_scales(scales))


def with_scale_coordinates(
    prior: JointPrior, funnel: Funnel, target: LogDensity, proposal: Proposal
) -> tuple[LogDensity, Proposal]:
    """Positions gain the cube root of each scale, whose posterior is nearly normal."""
    assert not prior.hyperprior.horseshoes  # whose tails reach beyond these coordinates' range
    size = proposal.means.shape[1]

    def learning(positions: Array) -> tuple[Array, Array]:
        roots = positions[:, size:]
        log_scales = 3 * np.log(np.clip(roots, 1e-4, 10))
        moved, log_jacobian = funnel.moved(positions[:, :size], funnel.anchor, log_scales)
        log_density, theta = target(moved)
        log_density += prior.learning(theta, log_scales) + log_jacobian - log_scales.sum(axis=1) / 3
        is_valid = ((roots > 1e-4) & (roots < 10)).all(axis=1)
        return np.where(is_valid, np.fmax(log_density, -np.inf), -np.inf), theta

    mean, sd = funnel.scale_moments(prior.hyperprior, 1 / 3)
    means = np.hstack([proposal.means, np.tile(mean, (len(proposal.means), 1))])
    roots = np.array([linalg.block_diag(root, np.diag(sd)) for root in proposal.roots])
    return learning, replace(proposal, means=means, roots=roots)


def with_scale_moves(
    prior: JointPrior, funnel: Funnel, fixed: Target, scale_leaps: list[Leap]
) -> Target:
    """Points gain the log scales. Paths hold them still, and leaps change them."""
    size, count = fixed.normals.shape[1], prior.hyperprior.size

    def beside(values: Array, filling: float = 0.0) -> Array:
        return np.hstack([values, np.full((len(values), count), filling)])

    def log_density(points: Array) -> Array:
        theta = points[:, :size]
        return fixed.log_density(theta) + prior.learning(theta, points[:, size:])

    def gradient(points: Array) -> Array:
        theta = points[:, :size]
        return beside(fixed.gradient(theta) + funnel.pull(theta, points[:, size:]))

    def holding_scales(leap: Leap, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        theta, log_factor = leap(points[:, :size], rng)
        return np.hstack([theta, points[:, size:]]), log_factor

    def pace(points: Array) -> Array:
        others = np.ones((len(points), size - len(funnel.rows)))
        return beside(np.hstack([funnel.spread(points[:, size:]), others]))

    leaps: list[Leap] = [partial(holding_scales, leap) for leap in fixed.leaps]
    leaps += scale_leaps
    return Target(
        log_density,
        gradient,
        beside(fixed.normals),
        fixed.bounds,
        leaps,
        lambda points: np.hstack([fixed.drawn_in(points[:, :size]), points[:, size:]]),
        pace,
        lambda root: linalg.block_diag(
            funnel.aligned(covariance_root(root[:size] @ root[:size].T)), np.eye(count)
        ),
    )
