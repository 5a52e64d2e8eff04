"""Choose a sampler, run it, and hand over to the next when the run does not pass the gate."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.parameters import Layout
from bayesbin.inference.coordinates import Coordinates
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.diagnostics import LEAST_ESS_SHARE, Diagnostics, pareto_k
from bayesbin.inference.modes import Mode, are_too_many, find_modes
from bayesbin.inference.samplers.conjugate import conjugate_posterior
from bayesbin.inference.samplers.hmc.chains import Chains
from bayesbin.inference.samplers.hmc.multilevel import multilevel_chains
from bayesbin.inference.samplers.hmc.warm_up import LINEARISED_FROM, warmed_up_chains
from bayesbin.inference.samplers.independence.sampler import IndependenceSampler
from bayesbin.inference.samplers.independence.tuning import tuned_sampler
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.inference.samplers.run import Run, Settings
from bayesbin.inference.samplers.tails import long_tails
from bayesbin.inference.scaling import Scaling

_MOST_IN_A_CORNER = 16  # coefficients, as are the next two
_MOST_TO_PATCH = 8
_MOST_TO_RETUNE = 40  # with more, a poor proposal does not recover
_HMC_CHAINS = 32
_SMALL_MULTILEVEL = 8000  # rows, with each parameter as ten
_LEAST_STEP = 0.05  # of what a normal posterior would allow
_MOST_STEPS_FOR_A_DRAW = 1500  # beyond this another NUTS run takes many minutes, so the fit warns
_MANY_GROUPS = 30


def sample_posterior(
    posterior: LogPosterior, scaling: Scaling, settings: Settings
) -> tuple[Array, Run]:
    """Coefficients (chain, draw, coefficient), and the record of the run."""
    rng = np.random.default_rng(settings.seed)
    if settings.sampler == "auto" and (exact := conjugate_posterior(posterior)):
        return _direct(exact.draw(rng, settings.total), posterior.layout, scaling, settings)
    posterior = at_likely_scales(posterior)
    modes = find_modes(posterior.without_groups())
    handover = ""
    if settings.sampler == "auto":
        sample = _multilevel if posterior.layout.shapes else _without_compiling
        outcome = sample(posterior, modes, scaling, settings, rng)
        if not isinstance(outcome, str):
            return outcome
        handover = outcome
    coef, run = _nuts(posterior, modes, scaling, settings, rng)
    return coef, replace(run, handover=handover)


def sample_prior(
    posterior: LogPosterior, scaling: Scaling, settings: Settings
) -> tuple[Array, Run]:
    """Independent draws where the prior allows. `posterior` must have no people."""
    rng = np.random.default_rng(settings.seed)
    kept: list[Array] = []
    for attempt in range(1, 1 if posterior.prior.flat.any() else 500):
        theta = posterior.draw_prior(rng, settings.total * settings.surplus)
        kept.append(theta if posterior.region is None else theta[posterior.region.contains(theta)])
        count = sum(map(len, kept))
        if count >= settings.total:
            return _direct(np.vstack(kept)[: settings.total], posterior.layout, scaling, settings)
        if count < attempt * len(theta) / 400:
            break
    return sample_posterior(posterior, scaling, settings)


def _direct(
    theta: Array, layout: Layout, scaling: Scaling, settings: Settings
) -> tuple[Array, Run]:
    """For independent draws."""
    coef = scaling.coefficients(theta.reshape(settings.chains, settings.draws, -1))
    return coef, Run(settings, Diagnostics.of("direct", coef, reported=layout.with_priors), {})


def _without_compiling(
    posterior: LogPosterior,
    modes: list[Mode],
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run] | str:
    """A run that passed the gate, or what was wrong with the last try."""
    if posterior.prior.hyperprior.horseshoes:  # which no one proposal resembles
        return _hamiltonian(posterior, modes, scaling, settings, rng)
    # An auxiliary parameter's gradient is known only by differences, which makes HMC slow.
    if posterior.layout.has_auxiliary and not posterior.prior.blocks:
        if are_too_many(modes):
            return "there were too many modes"
        return _independence(tuned_sampler(posterior, modes, rng), 100, scaling, settings, rng)
    if not (are_too_many(modes) or _is_cornered(posterior, modes[0], rng)):
        sampler = tuned_sampler(posterior, modes, rng)
        outcome = _independence(sampler, _most_thinning(posterior), scaling, settings, rng)
        if not isinstance(outcome, str):
            return outcome
    return _hamiltonian(posterior, modes, scaling, settings, rng)


def _is_cornered(posterior: LogPosterior, mode: Mode, rng: np.random.Generator) -> bool:
    """Whether so many coefficients press on so many bounds that no proposal would resemble it."""
    if posterior.region is None or posterior.size <= _MOST_IN_A_CORNER or posterior.in_log_odds:
        return False
    least_valid = 0.15 if len(posterior.likelihood.rows) >= LINEARISED_FROM else 0.01
    return bool(posterior.region.contains(mode.cloud(rng)).mean() < least_valid)


def _most_thinning(posterior: LogPosterior) -> int:
    """The proposals for each draw at about which HMC becomes the quicker."""
    rows = len(posterior.likelihood.rows)
    if rows >= LINEARISED_FROM and posterior.size > _MOST_IN_A_CORNER:
        return 15
    # With few coefficients a polynomial makes proposals cheap, whereas HMC visits every row.
    return 30 if rows < 20_000 else 100


def _independence(
    sampler: IndependenceSampler,
    most_thinning: int,
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run] | str:
    draws = settings.draws * settings.surplus
    problems = ["too few of its proposals fell where the posterior is"]
    was_near = False
    # In few dimensions, a skewed posterior's one thin spot is cheaper to mend than to sit out.
    if sampler.pilot.efficiency < 0.8 and len(scaling.spread) <= _MOST_TO_PATCH:
        sampler = sampler.patched(rng, 2000)
    for effort in (1, 2, 4, 8):
        if effort > 1 and not was_near:
            sampler = sampler.strengthened(rng)
        # Uneven weights make a chain stick now and then, which costs more than their mean shows.
        margin = 0.6 if sampler.pilot.efficiency > 0.85 else 0.9
        thin = ceil(margin * effort * sampler.steps_per_effective_draw)
        if thin > most_thinning:
            if effort > 1 or len(scaling.spread) > _MOST_TO_RETUNE:
                break
            continue
        theta, log_weights = sampler.run(rng, settings.chains, draws, thin)
        coef = scaling.coefficients(theta)
        judged = Diagnostics.of("independence", coef, pareto_k=pareto_k(log_weights))
        if not (problems := judged.problems):
            return _without_surplus(coef, judged, settings)
        # A first run that only lacked length is extended; anything worse needs a better proposal.
        has_light_tail = judged.pareto_k is not None and judged.pareto_k < 0.6
        was_near = effort == 1 and has_light_tail and judged.ess_tail.min() > judged.draws / 10
    return " and ".join(problems)


def _hamiltonian(
    posterior: LogPosterior,
    modes: list[Mode],
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run] | str:
    chains = warmed_up_chains(posterior, modes, _chain_count(settings), rng)
    log_odds = posterior.in_log_odds

    def theta(points: Array) -> Array:
        return log_odds.theta(points) if log_odds else points[:, : posterior.size]

    return _run_chains(chains, theta, posterior.layout.with_priors, scaling, settings, rng)


def _multilevel(
    posterior: LogPosterior,
    modes: list[Mode],
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run] | str:
    if not posterior.likelihood.people.any():
        return "random effects cannot be sampled without data"
    if len(modes) > 1 or len(long_tails(posterior.without_groups(), modes[0])):
        return "random effects cannot be sampled beside a second mode or a long tail"
    # A small model's time goes on Python's overhead, which more chains share.
    is_small = len(posterior.likelihood.rows) + 10 * posterior.size < _SMALL_MULTILEVEL
    count = _chain_count(settings, 2 * _HMC_CHAINS if is_small else _HMC_CHAINS)
    chains, coordinates = multilevel_chains(posterior, modes[0], count, rng)
    if chains.step < _LEAST_STEP * posterior.size**-0.25:
        return "the steps would have been too small"

    def theta(points: Array) -> Array:
        return coordinates.theta(points)[:, : posterior.size]

    return _run_chains(chains, theta, posterior.layout.with_priors, scaling, settings, rng)


def _chain_count(settings: Settings, least: int = _HMC_CHAINS) -> int:
    return ceil(least / settings.chains) * settings.chains


def _run_chains(
    chains: Chains,
    parameters: Callable[[Array], Array],
    reported: int,
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run] | str:
    """Each reported chain is joined from several short ones."""
    draws, share = settings.draws * settings.surplus, len(chains.theta) // settings.chains
    visited = np.empty((share * settings.chains, 0, chains.theta.shape[1]))
    for thin, more in [(1, 1), (2, 1), (4, 2), (10, 6)]:
        if thin > 1:
            chains = chains.refitted(visited).with_tuned_step(rng)
        chains, theta = chains.run(rng, more * ceil(draws / share))
        visited = np.concatenate([visited, theta], axis=1)
        kept = visited[:, ::thin].reshape(settings.chains, -1, visited.shape[2])[:, :draws]
        theta = parameters(kept.reshape(-1, visited.shape[2]))
        coef = scaling.coefficients(theta.reshape(settings.chains, draws, -1))
        judged = Diagnostics.of("hamiltonian", coef, reported=reported)
        if not judged.problems and judged.least_ess >= LEAST_ESS_SHARE * judged.draws:
            break
    return " and ".join(judged.problems) or _without_surplus(coef, judged, settings, reported)


def _without_surplus(
    coef: Array, judged: Diagnostics, settings: Settings, reported: int | None = None
) -> tuple[Array, Run]:
    if settings.surplus > 1:
        coef = coef[:, :: settings.surplus]
        judged = Diagnostics.of(judged.sampler, coef, pareto_k=judged.pareto_k, reported=reported)
    return coef, Run(settings, judged, {})


def _nuts(
    posterior: LogPosterior,
    modes: list[Mode],
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run]:
    from bayesbin.inference.samplers.nuts import sample_nuts

    coordinates, thin = Coordinates.of(posterior, modes, rng), 1
    # Few groups leave their SD free to make a funnel, which needs small steps from the start.
    has_funnel = any(groups < _MANY_GROUPS for _, groups in posterior.layout.shapes)
    misses: list[str] = []
    for target_accept in (0.95, 0.99, 0.998) if has_funnel else (0.8, 0.95, 0.99):
        again = f"NUTS ran again, as {'; then as '.join(misses)}" * bool(misses)
        label = f"NUTS again, as {misses[-1]}" if misses else "NUTS"
        size = settings.chains, settings.draws, thin
        theta, statistics = sample_nuts(posterior, coordinates, *size, target_accept, rng, label)
        coef = scaling.coefficients(theta)
        diverged, reported = int(statistics["diverging"].sum()), posterior.layout.with_priors
        judged = Diagnostics.of("nuts", coef, divergences=diverged, reported=reported)
        if not judged.problems or settings.total < 1000:
            break
        misses.append(" and ".join(judged.problems))
        thin *= 1 if judged.divergences else 3
        # A higher acceptance rate about doubles the steps in a trajectory.
        if 2 * thin * statistics["n_steps"].mean() > _MOST_STEPS_FOR_A_DRAW:
            break
    return coef, Run(settings, judged, statistics, passed=not judged.problems, restarts=again)
