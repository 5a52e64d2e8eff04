"""NUTS through PyMC and nutpie. Each model structure is compiled once, and the data swapped in."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import nutpie
import pymc as pm

from bayesbin.arrays import NUMPY, Array
from bayesbin.blocks import progress, thread_count
from bayesbin.families import Binomial
from bayesbin.inference.graph import PYTENSOR
from bayesbin.inference.joint_prior import JointPrior
from bayesbin.inference.modes import Mode, covariance_root
from bayesbin.inference.problem import Problem
from bayesbin.inference.region import Region, Soft
from bayesbin.priors import Prior

_TUNING_STEPS = 600
_STATISTICS = {"diverging": "diverging", "energy": "energy", "depth": "tree_depth"}
_STATISTICS |= {"n_steps": "n_steps", "step_size": "step_size"}
_DATA = {"events": 1, "people": 1, "design": 2, "offset": 1, "location": 1, "scale": 1}
_DATA |= {"centre": 1, "root": 2}
_REGION_DATA = {"valid_design": 2, "valid_offset": 1, "direction": 1, "pivot": 1, "steepness": 0}


@lru_cache(maxsize=16)
def _compiled(family: Binomial, shapes: tuple[Prior, ...], two_sided: bool | None) -> Any:
    ranks = _DATA if two_sided is None else _DATA | _REGION_DATA
    with pm.Model(check_bounds=False) as model:
        data = {name: pm.Data(name, np.ones((len(shapes),) * n)) for name, n in ranks.items()}
        # NUTS moves in coordinates in which the mode's approximation is a standard normal.
        theta = data["centre"] + data["root"] @ pm.Flat("whitened", shape=len(shapes))
        if two_sided is not None:
            *arrays, steepness = (data[name] for name in _REGION_DATA)
            region = Region(arrays[0], arrays[1], arrays[2], arrays[3], two_sided)
            theta, log_jacobian = region.theta(theta, Soft(steepness), PYTENSOR)
            pm.Potential("jacobian", log_jacobian)
        prior = JointPrior(shapes, data["location"], data["scale"])
        pm.Potential("prior", prior.log_density(theta, PYTENSOR))
        eta = data["design"] @ theta + data["offset"]
        pm.Potential("likelihood", family.kernel(eta, data["events"], data["people"], PYTENSOR))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Numba's advice about array layouts is not for users
        return nutpie.compile_pymc_model(model, freeze_model=False)


def soft_stretch(problem: Problem) -> Soft:
    return Soft(np.sqrt(max(problem.likelihood.people.sum(), 1)))


def approximation(problem: Problem, mode: Mode, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centre and the covariance's root of a mode, in the coordinates that NUTS moves in."""
    if problem.region is None:
        return mode.theta, mode.root
    cloud = mode.draw(rng, 200 + 20 * problem.size)
    positions = problem.region.position(cloud, soft_stretch(problem))
    return positions.mean(axis=0), covariance_root(np.atleast_2d(np.cov(positions.T)))


def sample_nuts(
    problem: Problem,
    modes: list[Mode],
    chains: int,
    draws: int,
    thin: int,
    target_accept: float,
    rng: np.random.Generator,
) -> tuple[Array, dict[str, Array]]:
    """Parameters (chain, draw, parameter), and the sampler's statistics."""
    data, prior, region = problem.likelihood, problem.prior, problem.region
    approximations = [approximation(problem, mode, rng) for mode in modes]
    centre, root = approximations[0]
    values = [data.events, data.people, data.rows.matrix, data.rows.offset]
    values += [prior.location, prior.scale, centre, root]
    arrays = dict(zip(_DATA, values, strict=True))
    if region is not None:
        values = [region.matrix, region.offset, region.direction, region.pivot]
        arrays |= zip(_REGION_DATA, [*values, soft_stretch(problem).steepness], strict=True)
    compiled = _compiled(data.family, prior.shapes, None if region is None else region.two_sided)

    def initial_point(seed: int | None = None) -> Array:
        # Chains start at different modes, so that R-hat tells if NUTS cannot move between them.
        local = np.random.default_rng(seed)
        middle, spread = approximations[local.integers(len(approximations))]
        return np.linalg.solve(root, middle + spread @ local.uniform(-1, 1, len(middle)) - centre)

    trace = _sample(
        replace(compiled.with_data(**arrays), initial_point_func=initial_point),
        draws=draws * thin,
        chains=chains,
        seed=int(rng.integers(2**63)),
        target_accept=target_accept,
    )
    theta = centre + trace.posterior["whitened"].values[:, ::thin].reshape(-1, len(centre)) @ root.T
    if region is not None:
        theta = region.theta(theta, soft_stretch(problem), NUMPY)[0]
    recorded = {ours: trace.sample_stats[theirs].values for theirs, ours in _STATISTICS.items()}
    statistics = {name: values[:, ::thin] for name, values in recorded.items()}
    statistics["diverging"] = recorded["diverging"].reshape(chains, draws, thin).any(axis=2)
    return theta.reshape(chains, draws, -1), statistics


def _sample(compiled: Any, *, draws: int, chains: int, **options: Any) -> Any:
    """Run nutpie in the background, so that Ctrl-C raises rather than returning half a run."""
    finished = [0]

    def record(states: list[Any]) -> None:
        finished[0] = sum(state.finished_draws for state in states)

    running = nutpie.sample(
        compiled,
        draws=draws,
        chains=chains,
        tune=_TUNING_STEPS,
        cores=min(chains, thread_count()),
        adaptation="low_rank",
        save_warmup=False,
        progress_bar=False,
        progress_callback=record,
        blocking=False,
        **options,
    )
    shown = 0
    try:
        with progress("NUTS", chains * (draws + _TUNING_STEPS)) as advance:
            while True:
                with suppress(TimeoutError):
                    return running.wait(timeout=0.1)
                advance(finished[0] - shown)
                shown = finished[0]
    except BaseException:
        running.cancel()
        raise
