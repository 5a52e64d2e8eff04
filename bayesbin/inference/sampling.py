"""Choose a sampler, run it, and hand over to NUTS when the run does not pass the gate."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from bayesbin import limits
from bayesbin.arrays import Array
from bayesbin.errors import require_option, whole_number
from bayesbin.inference.coordinates import Coordinates
from bayesbin.inference.diagnostics import Diagnostics, pareto_k
from bayesbin.inference.independence import Sampler
from bayesbin.inference.modes import Mode, find_modes
from bayesbin.inference.problem import Problem
from bayesbin.inference.scaling import Scaling
from bayesbin.inference.tuning import tuned_sampler

_LEAST_JUDGED = 4000  # fewer draws would fail R-hat by chance
_MOST_THINNING = 100  # about where NUTS, with its compile time, becomes the quicker
_MOST_STEPS_FOR_A_DRAW = 1500  # beyond this another NUTS run takes many minutes, so the fit warns
_MANY_GROUPS = 30
_MOST_TO_RETUNE = 40  # with more coefficients, a poor proposal does not recover


@dataclass(frozen=True)
class Settings:
    draws: int
    chains: int
    sampler: str
    seed: int

    def __post_init__(self) -> None:
        whole_number("draws", self.draws, 10)
        whole_number("chains", self.chains, 1, 100)
        require_option("sampler", self.sampler, ["auto", "nuts"])
        limits.enforce(self.total, limits.DRAWS, "Draws in all chains", "Ask for fewer.")

    @property
    def total(self) -> int:
        return int(self.draws) * int(self.chains)


def resolve_seed(random_seed: int | np.random.Generator | None) -> int:
    """A seed that can be recorded, so that every run can be repeated."""
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        return int(np.random.default_rng(random_seed).integers(2**31))
    return whole_number("random_seed", random_seed, 0)


@dataclass(frozen=True, eq=False)
class Run:
    """The sampler's record of a fit."""

    settings: Settings
    diagnostics: Diagnostics
    statistics: dict[str, Array]  # NUTS's, by chain and draw
    handover: str = ""  # why the default sampler gave way to NUTS
    passed: bool = True


def sample_posterior(problem: Problem, scaling: Scaling, settings: Settings) -> tuple[Array, Run]:
    """Coefficients (chain, draw, coefficient), and the record of the run."""
    rng = np.random.default_rng(settings.seed)
    modes = find_modes(problem.without_groups())
    handover = ""
    if settings.sampler == "auto" and not problem.layout.shapes:
        outcome = _independence(tuned_sampler(problem, modes, rng), scaling, settings, rng)
        if not isinstance(outcome, str):
            return outcome
        handover = outcome
    coef, run = _nuts(problem, modes, scaling, settings, rng)
    return coef, replace(run, handover=handover)


def sample_prior(problem: Problem, scaling: Scaling, settings: Settings) -> tuple[Array, Run]:
    """Independent draws where the prior allows. `problem` must have no people."""
    rng = np.random.default_rng(settings.seed)
    kept: list[Array] = []
    for attempt in range(1, 1 if problem.prior.flat.any() else 500):
        theta = problem.draw_prior(rng, max(settings.total, _LEAST_JUDGED))
        kept.append(theta if problem.region is None else theta[problem.region.contains(theta)])
        count = sum(map(len, kept))
        if count >= settings.total:
            theta = np.vstack(kept)[: settings.total].reshape(settings.chains, settings.draws, -1)
            coef = scaling.coefficients(theta)
            return coef, Run(settings, Diagnostics.of("direct", coef), {})
        if count < attempt * len(theta) / 400:
            break
    return sample_posterior(problem, scaling, settings)


def _independence(
    sampler: Sampler, scaling: Scaling, settings: Settings, rng: np.random.Generator
) -> tuple[Array, Run] | str:
    """A run that passed the gate, or what was wrong with the last try."""
    surplus = ceil(_LEAST_JUDGED / settings.total)
    problems = ["too few of its proposals fell where the posterior is"]
    was_near = False
    for effort in (1, 2, 4, 8):
        if effort > 1 and not was_near:
            sampler = sampler.strengthened(rng)
        # Uneven weights make a chain stick now and then, which costs more than their mean shows.
        margin = 0.6 if sampler.pilot.efficiency > 0.85 else 0.9
        thin = ceil(margin * effort * sampler.steps_per_effective_draw)
        if thin > _MOST_THINNING:
            if effort > 1 or len(scaling.spread) > _MOST_TO_RETUNE:
                break
            continue
        theta, log_weights = sampler.run(rng, settings.chains, settings.draws * surplus, thin)
        coef = scaling.coefficients(theta)
        judged = Diagnostics.of("independence", coef, pareto_k=pareto_k(log_weights))
        if not (problems := judged.problems):
            if surplus > 1:
                coef = coef[:, ::surplus]
                judged = Diagnostics.of("independence", coef, pareto_k=judged.pareto_k)
            return coef, Run(settings, judged, {})
        # A first run that only lacked length is extended; anything worse needs a better proposal.
        has_light_tail = judged.pareto_k is not None and judged.pareto_k < 0.6
        was_near = effort == 1 and has_light_tail and judged.ess_tail.min() > judged.draws / 10
    return " and ".join(problems)


def _nuts(
    problem: Problem,
    modes: list[Mode],
    scaling: Scaling,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Array, Run]:
    from bayesbin.inference.nuts import sample_nuts

    coordinates, thin = Coordinates.of(problem, modes, rng), 1
    # Few groups leave their SD free to make a funnel, which needs small steps from the start.
    has_funnel = any(groups < _MANY_GROUPS for _, groups in problem.layout.shapes)
    for target_accept in (0.95, 0.99, 0.998) if has_funnel else (0.8, 0.95, 0.99):
        theta, statistics = sample_nuts(
            problem, coordinates, settings.chains, settings.draws, thin, target_accept, rng
        )
        coef = scaling.coefficients(theta)
        judged = Diagnostics.of("nuts", coef, divergences=int(statistics["diverging"].sum()))
        if not judged.problems or settings.total < 1000:
            break
        thin *= 1 if judged.divergences else 3
        # A higher acceptance rate about doubles the steps in a trajectory.
        if 2 * thin * statistics["n_steps"].mean() > _MOST_STEPS_FOR_A_DRAW:
            break
    return coef, Run(settings, judged, statistics, passed=not judged.problems)
