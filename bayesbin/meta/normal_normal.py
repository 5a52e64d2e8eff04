"""Independent draws from the normal-normal model, by integration on a grid.

Given tau, the moderators' slopes and the studies' effects are normal and integrate out. That leaves
tau and the pooled effect, either of which may have any prior.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.meta.hierarchy import Hierarchy
from bayesbin.meta.priors import MetaPriors
from bayesbin.meta.studies import Studies
from bayesbin.priors.distributions import parts_of

_MOST_DRAWS, _LEAST_DRAWS, _MOST_CELLS = 40_000, 4000, 10_000_000
_TAU_CELLS = (100, 100, 400)  # each grid covers the part of the one before that has any mass
_NEGLIGIBLE = 20.0  # in log density
_OFFSETS = np.sinh(np.linspace(-6, 6, 241))  # in SDs: close near the centre, and out to 200


@dataclass(frozen=True, eq=False)
class _Grid:
    """Each array has a row for each value of tau."""

    precision: Array  # of the pooled effect and the slopes, before the pooled effect's prior
    mean: Array
    edges: Array  # of the cells of the pooled effect
    log_mass: Array  # of those cells

    @classmethod
    def at(cls, tau: Array, studies: Studies, priors: MetaPriors) -> "_Grid":
        y = studies.estimate
        x = np.column_stack([np.ones(len(y)), studies.moderators.whitened])
        weights = 1 / (studies.std_error**2 + tau[:, None] ** 2)
        ridge = (np.arange(x.shape[1]) > 0) / priors.slope.sigma**2
        precision = np.einsum("ts,si,sj->tij", weights, x, x) + np.diag(ridge)
        covariance = np.linalg.inv(precision)
        mean = np.einsum("tij,tj->ti", covariance, weights * y @ x)
        misfit = (weights * (y - mean @ x.T) ** 2).sum(axis=1) + mean**2 @ ridge
        log_evidence = (np.log(weights).sum(axis=1) - np.linalg.slogdet(precision)[1] - misfit) / 2

        centre, variance = mean[:, :1], covariance[:, :1, 0]
        edges = _edges(centre, variance, priors)
        pooled = (edges[:, 1:] + edges[:, :-1]) / 2
        log_density = priors.pooled.log_density(pooled)
        log_density -= ((pooled - centre) ** 2 / variance + np.log(variance)) / 2
        log_density += (log_evidence + priors.tau.log_density(tau) + np.log(tau))[:, None]
        with np.errstate(divide="ignore"):
            return cls(precision, mean, edges, log_density + np.log(np.diff(edges)))


def _edges(centre: Array, variance: Array, priors: MetaPriors) -> Array:
    """Around the likelihood, and around its compromise with each part of the prior."""
    edges = [centre + np.sqrt(variance) * _OFFSETS]
    for _, part in parts_of(priors.pooled) if priors.pooled.proper else ():
        _, location, scale = part.standard()
        share = variance / (variance + scale**2)
        edges.append(centre + share * (location - centre) + np.sqrt(share) * scale * _OFFSETS)
    return np.sort(np.hstack(edges))


def _zoomed_grid(studies: Studies, priors: MetaPriors) -> tuple[Array, _Grid]:
    """The edges of equal cells of log tau, and the grid at their middles."""
    placements = [part.standard()[1:] for _, part in parts_of(priors.tau)]
    least = min(studies.std_error.min(), *(scale for _, scale in placements))
    most = max(np.abs(studies.estimate).max(), *(abs(mu) + scale for mu, scale in placements))
    low, high = np.log(least * 1e-5), np.log(most * 1e5)
    for cells in _TAU_CELLS:
        edges = np.linspace(low, high, cells + 1)
        grid = _Grid.at(np.exp((edges[1:] + edges[:-1]) / 2), studies, priors)
        log_mass = special.logsumexp(grid.log_mass, axis=1)
        held = np.flatnonzero(log_mass > log_mass.max() - _NEGLIGIBLE)
        low, high = edges[max(held[0] - 1, 0)], edges[min(held[-1] + 2, cells)]
    return edges, grid


def sample_normal_normal(
    studies: Studies, priors: MetaPriors, rng: np.random.Generator
) -> Hierarchy:
    count = int(np.clip(_MOST_CELLS // len(studies.names), _LEAST_DRAWS, _MOST_DRAWS))
    log_tau, grid = _zoomed_grid(studies, priors)
    mass = special.softmax(grid.log_mass)
    row, cell = np.unravel_index(rng.choice(mass.size, count, p=mass.ravel()), mass.shape)
    tau = np.exp(rng.uniform(log_tau[row], log_tau[row + 1]))
    pooled = rng.uniform(grid.edges[row, cell], grid.edges[row, cell + 1])

    covariance = np.linalg.inv(grid.precision[:, 1:, 1:])
    regression = np.einsum("tij,tj->ti", covariance, grid.precision[:, 1:, 0])
    slopes = grid.mean[row, 1:] - regression[row] * (pooled - grid.mean[row, 0])[:, None]
    noise = rng.standard_normal(slopes.shape)
    slopes += np.einsum("dij,dj->di", np.linalg.cholesky(covariance)[row], noise)

    expected = pooled[:, None] + slopes @ studies.moderators.whitened.T
    own_share = tau[:, None] ** 2 / (tau[:, None] ** 2 + studies.std_error**2)
    effects = rng.normal(
        expected + own_share * (studies.estimate - expected), np.sqrt(own_share) * studies.std_error
    )
    return Hierarchy(pooled, tau, slopes, effects, 1, f"{count:,} independent draws from a grid")
