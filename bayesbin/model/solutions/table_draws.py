"""A share of a posterior's draws from each completed table."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import ceil

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import tracked
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.diagnostics import Diagnostics, pareto_k
from bayesbin.inference.modes import find_modes
from bayesbin.inference.samplers.independence.proposal import (
    Proposal,
    effective_size,
    lightest_tail,
    normalised,
)
from bayesbin.inference.samplers.independence.sampler import IndependenceSampler, pilot_size, weigh
from bayesbin.inference.samplers.independence.tuning import plain_target
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.inference.samplers.tails import long_tails
from bayesbin.model.solutions.posterior_sample import PosteriorSample
from bayesbin.model.spec import ModelSpec

type Table = Callable[[int], tuple[ModelSpec, DesignMatrix | None]]  # and its rows to keep valid

_LEAST_EFFICIENCY = 0.1
_STARTS = 16  # proposals among which a table's chain begins, for each step between its draws


def table_seed(seed: int, number: int) -> int:
    return seed if number == 0 else int(np.random.default_rng([seed, 7, number]).integers(2**31))


def sample_tables(
    spec: ModelSpec, table: Table, owners: Array, settings: Settings
) -> tuple[Array, Run]:
    """The draws, of which `owners` says whose each is, and a record that judges them together."""
    counts, has_groups = np.bincount(owners), bool(spec.design.groups)
    if settings.sampler == "auto" and not has_groups:
        for found in _with_one_proposal(spec, table, counts, settings):
            if found[1].passed:
                return found
    solved = (_solved(table, number, int(count), settings) for number, count in enumerate(counts))
    draws, runs = zip(*tracked(solved, "Fitting each table", len(counts)), strict=True)
    if failed := next((run for run in runs if not run.passed), None):
        return np.vstack(draws), replace(failed, settings=settings, statistics={})
    # Each run passed the gate on far more draws than it keeps.
    within = [one[:, : spec.design.layout.with_priors] for one in draws]
    judged = _judged(runs[0].diagnostics.sampler, within, settings.chains)
    handover = next((run.handover for run in runs if run.handover), "")
    return np.vstack(draws), Run(settings, judged, {}, handover)


def _solved(table: Table, number: int, count: int, settings: Settings) -> tuple[Array, Run]:
    """By the sampler that a fit of that table alone would use."""
    least = 1000 if settings.sampler == "nuts" else 10  # which makes no surplus for its gate
    draws, seed = max(ceil(count / settings.chains), least), table_seed(settings.seed, number)
    spec, rows = table(number)
    one = PosteriorSample.of(spec, replace(settings, draws=draws, seed=seed), rows, False)
    points = one.coefficients.points
    return points[np.arange(count) * len(points) // count], one.run


def _with_one_proposal(
    spec: ModelSpec, table: Table, counts: Array, settings: Settings
) -> Iterator[tuple[Array, Run]]:
    """Ever longer runs of the independence sampler, tuned once and moved to each table's mode."""
    prior, rng = spec.combinations.joint, np.random.default_rng(settings.seed)
    if prior.blocks or any(shape.mixture for shape in prior.shapes):
        return

    def posterior_of(number: int) -> LogPosterior:
        own, rows = table(number)
        likelihood = own.data.likelihood_for_posterior.tempered(spec.likelihood_power)
        posterior = replace(own.data.log_likelihood(rows), likelihood=likelihood, prior=prior)
        posterior.require_proper(spec.design.names)
        return posterior

    first = posterior_of(0)
    mode, *others = find_modes(first)
    if others or first.in_log_odds or len(long_tails(first, mode)):
        return
    centre, root = _peak(first, mode.theta)
    is_normal = first.likelihood.people.sum() > 100 * first.size
    guess = Proposal(
        np.ones(1), centre[None], root[None], lightest_tail(first.size) if is_normal else 7
    )
    tuned = IndependenceSampler.tuned(
        partial(plain_target, first), guess, rng, pilot_size(first.size)
    )
    if (efficiency := tuned.pilot.efficiency) < _LEAST_EFFICIENCY:
        return
    shift = np.linalg.solve(root, tuned.proposal.means[0] - centre)
    shape = np.linalg.solve(root, tuned.proposal.roots[0])

    def drawn(number: int, count: int, thin: int) -> tuple[Array, Array]:
        posterior = posterior_of(number) if number else first
        mean, own = _peak(posterior, centre)
        proposal = replace(
            tuned.proposal, means=(mean + own @ shift)[None], roots=(own @ shape)[None]
        )
        target = partial(plain_target, posterior)
        if (pilot := weigh(target, proposal, rng, _STARTS * thin)).efficiency:
            theta, log_weights = IndependenceSampler(target, proposal, pilot).run(
                rng, 1, count, thin
            )
            weights = normalised(log_weights)
            if effective_size(weights) > efficiency * len(weights) / 4:
                return spec.scaling.coefficients(theta[0]), np.log(weights * len(weights))
        return _solved(table, number, count, settings)[0], np.empty(0)

    margin, surplus = 0.6 if efficiency > 0.85 else 0.9, settings.surplus
    for effort in (1, 3):
        thin = ceil(margin * effort * tuned.steps_per_effective_draw)
        runs = (drawn(number, count * surplus, thin) for number, count in enumerate(counts))
        draws, log_weights = zip(*tracked(runs, "Fitting each table", len(counts)), strict=True)
        tail = pareto_k(np.concatenate(log_weights))
        judged = _judged("independence", list(draws), settings.chains, tail)
        passed, draws = not judged.problems, tuple(one[::surplus] for one in draws)
        if surplus > 1:
            judged = _judged("independence", list(draws), settings.chains, tail)
        yield np.vstack(draws), Run(settings, judged, {}, passed=passed)


def _peak(posterior: LogPosterior, near: Array) -> tuple[Array, Array]:
    """The mode, and a root of the covariance there that changes smoothly from table to table."""
    if posterior.region is not None:
        near = 0.99 * near + 0.01 * posterior.start()
        near = near if posterior.region.contains(near[None])[0] else posterior.start()
    optimum = posterior.optimum(posterior.prior, near, 0.01)
    floor = np.diag(1e-10 * optimum.curvature.diagonal() + 1e-12)
    return optimum.theta, np.linalg.inv(np.linalg.cholesky(optimum.curvature + floor)).T


def _judged(
    sampler: str, draws: list[Array], chains: int, tail: float | None = None
) -> Diagnostics:
    """Within the tables, which differ by design and not through any fault of the sampler."""
    standard = np.vstack([(one - one.mean(axis=0)) / (one.std(axis=0) + 1e-300) for one in draws])
    return Diagnostics.of(sampler, standard.reshape(chains, -1, standard.shape[1]), pareto_k=tail)
