"""NUTS through PyMC and nutpie. Each model structure is compiled once, and the data swapped in."""

import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayesbin._numerics.arrays import NUMPY, Array, Namespace, Tensor
from bayesbin._numerics.blocks import progress, thread_count
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import Layout
from bayesbin._numerics.symbolic import PYTENSOR
from bayesbin.errors import BayesbinError
from bayesbin.families import Family
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.coordinates import Coordinates
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.likelihood import Likelihood
from bayesbin.inference.samplers.learnt_scale import Funnel
from bayesbin.inference.transforms import Soft
from bayesbin.priors.distributions import Prior
from bayesbin.priors.hierarchical import Hyperprior
from bayesbin.priors.joint import JointPrior
from bayesbin.priors.log_odds import LogOddsPrior

_TUNING_STEPS = 600
_MOST_FOR_LOW_RANK = 150
_STATISTICS = {"diverging": "diverging", "energy": "energy", "depth": "tree_depth"}
_STATISTICS |= {"n_steps": "n_steps", "step_size": "step_size"}


@dataclass(frozen=True)
class _Structure:
    """All that the compiled code depends on. Everything else is data, found by name."""

    family: Family
    shapes: tuple[Prior, ...]
    blocks: tuple[tuple[int, ...], ...]
    hyperprior: Hyperprior
    layout: Layout
    two_sided: bool | None
    transform: type[Soft]
    arrays: tuple[tuple[str, int, str], ...]  # each one's name, rank and type
    opaque: Likelihood | None  # one that is no sum over rows, which NumPy computes

    def rows(self, data: dict[str, Tensor], role: str) -> DesignMatrix:
        terms = range(sum(width for width, _ in self.layout.shapes))
        groups = tuple((data[f"{role}_place{j}"], data[f"{role}_loading{j}"]) for j in terms)
        return DesignMatrix(data[f"{role}_matrix"], data[f"{role}_offset"], groups)

    def posterior(self, data: dict[str, Tensor]) -> LogPosterior:
        """Over the named arrays, which are numbers or PyTensor variables."""
        placement, region = (data["location"], data["scale"], data["combinations"]), None
        log_odds = _rebuilt(LogOddsPrior, data)
        prior = JointPrior(self.shapes, *placement, self.blocks, log_odds, self.hyperprior)
        likelihood = Likelihood(
            self.family, self.rows(data, "fitted"), data["events"], data["people"]
        )
        if self.two_sided is not None:
            rows = self.rows(data, "valid")
            region = ValidRegion(
                rows, data["direction"], data["pivot"], self.two_sided, self.layout
            )
        return LogPosterior(likelihood, prior, region, False, self.layout)

    def log_scales(self, whitened: Tensor, data: dict[str, Tensor]) -> Tensor:
        return data["Funnel_anchor"] + whitened[..., self.layout.size :]

    def theta(self, whitened: Tensor, data: dict[str, Tensor], xp: Namespace) -> tuple[Tensor, ...]:
        """The position, the parameters and the log Jacobian."""
        split, log_jacobian = self.layout.ungrouped, 0.0
        position = data["centre"] + whitened[..., :split] @ data["root"].T
        if funnel := _rebuilt(Funnel, data):
            log_scales = self.log_scales(whitened, data)
            position, log_jacobian = funnel.moved(position, funnel.anchor, log_scales, xp)
        if self.layout.shapes:
            rest = data["rest"] + whitened[..., split : self.layout.size]
            position = xp.concatenate([position, rest], axis=-1)
        transform = self.transform(data.get("steepness"))
        theta, at_boundary = self.posterior(data).parameters(position, transform, xp)
        return position, theta, log_jacobian + at_boundary


def _named(record: Any) -> dict[str, Array]:
    """A record's arrays, as data for the compiled code."""
    return {f"{type(record).__name__}_{k}": np.asarray(v) for k, v in asdict(record).items()}


def _rebuilt[T](kind: type[T], data: dict[str, Tensor]) -> T | None:
    prefix = f"{kind.__name__}_"
    found = {name.removeprefix(prefix): v for name, v in data.items() if name.startswith(prefix)}
    return kind(**found) if found else None


def _arrays(posterior: LogPosterior, coordinates: Coordinates) -> dict[str, Array]:
    def of_rows(rows: DesignMatrix, role: str) -> dict[str, Array]:
        named = {f"{role}_matrix": rows.matrix, f"{role}_offset": rows.offset}
        for j, (place, loading) in enumerate(rows.groups):
            named |= {f"{role}_place{j}": place, f"{role}_loading{j}": loading}
        return named

    data, prior, layout, region = (
        posterior.likelihood,
        posterior.prior,
        posterior.layout,
        posterior.region,
    )
    arrays = of_rows(data.rows, "fitted") | {"events": data.events, "people": data.people}
    arrays |= {"location": prior.location, "scale": prior.scale, "combinations": prior.matrix}
    if prior.log_odds is not None:
        arrays |= _named(prior.log_odds)
    if prior.blocks:
        arrays |= _named(Funnel.of(prior, coordinates.centres[0], coordinates.roots[0]))
    arrays |= {"centre": coordinates.centres[0], "root": coordinates.roots[0]}
    if layout.shapes:
        arrays["rest"] = np.zeros(layout.size - layout.ungrouped)
        for term in layout.terms:
            arrays["rest"][term.log_sd - layout.ungrouped] = prior.location[term.log_sd] - 1
    if region is not None:
        arrays |= of_rows(region.rows, "valid") | {
            "direction": region.direction,
            "pivot": region.pivot,
        }
        arrays["steepness"] = np.asarray(coordinates.transform.steepness)
    return arrays


class _CalledBack(Op):
    """A likelihood's value and its gradient, which NumPy computes."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood

    def make_node(self, theta: Tensor) -> Apply:
        return Apply(self, [theta], [pt.dscalar(), theta.type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        with np.errstate(all="ignore"):
            outputs[0][0] = np.asarray(self.likelihood.at(inputs[0]))
            outputs[1][0] = self.likelihood.rough_gradients(inputs[0][None])[0]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        return [cotangents[0] * outputs[1]]


@lru_cache(maxsize=16)
def _compiled(structure: _Structure) -> Any:
    layout = structure.layout
    with pm.Model(check_bounds=False) as model:
        data = {n: pm.Data(n, np.ones((2,) * rank, dtype)) for n, rank, dtype in structure.arrays}
        whitened = pm.Flat("whitened", shape=layout.size + structure.hyperprior.size)
        position, theta, log_density = structure.theta(whitened, data, PYTENSOR)
        posterior = structure.posterior(data)
        if structure.opaque is None:
            log_density += posterior.log_density(theta, PYTENSOR)
        else:
            log_density += posterior.prior.log_density(theta, PYTENSOR)
            log_density += _CalledBack(structure.opaque)(theta)[0]
        if structure.blocks:
            log_scales = structure.log_scales(whitened, data)
            log_density += posterior.prior.learning(theta, log_scales, PYTENSOR)
        if layout.shapes:
            log_density += posterior.log_group_density(position, theta, PYTENSOR)
        pm.Potential("posterior", log_density)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Numba's advice about array layouts is not for users
        return nutpie.compile_pymc_model(model, freeze_model=False)


def sample_nuts(
    posterior: LogPosterior,
    coordinates: Coordinates,
    chains: int,
    draws: int,
    thin: int,
    target_accept: float,
    rng: np.random.Generator,
    label: str,
) -> tuple[Array, dict[str, Array]]:
    """Parameters (chain, draw, parameter), and the sampler's statistics."""
    arrays, size = _arrays(posterior, coordinates), posterior.size + posterior.prior.hyperprior.size
    structure = _Structure(
        posterior.likelihood.family,
        posterior.prior.shapes,
        posterior.prior.blocks,
        posterior.prior.hyperprior,
        posterior.layout,
        None if posterior.region is None else posterior.region.two_sided,
        type(coordinates.transform),
        tuple((name, array.ndim, array.dtype.name) for name, array in arrays.items()),
        None if posterior.likelihood.is_sum_over_rows else posterior.likelihood,
    )

    def initial_point(seed: int | None = None) -> Array:
        # Chains start at different modes, so that R-hat tells if NUTS cannot move between them.
        local = np.random.default_rng(seed)
        mode, point = local.integers(len(coordinates.centres)), local.uniform(-1, 1, size)
        split = posterior.layout.ungrouped
        position = coordinates.centres[mode] + coordinates.roots[mode] @ point[:split]
        point[:split] = np.linalg.solve(arrays["root"], position - arrays["centre"])
        return point

    # The compiler drops data that nothing depends on, such as the scales of flat priors.
    compiled = _compiled(structure)
    used = {variable.name: arrays[variable.name] for variable in compiled.shared_var_keys}
    run = partial(
        _sample,
        replace(compiled.with_data(**used), initial_point_func=initial_point),
        label=label,
        draws=draws * thin,
        chains=chains,
        seed=int(rng.integers(2**63)),
        target_accept=target_accept,
    )
    # The low-rank estimate breaks down where the likelihood is flat up to a cliff.
    adaptations = ["low_rank"] * (posterior.size <= _MOST_FOR_LOW_RANK) + ["diag"]
    trace = next((t for a in adaptations if (t := run(adaptation=a)) is not None), None)
    if trace is None:
        raise BayesbinError(
            "NUTS broke down on this posterior. Look for separation or collinear columns, and "
            "drop them or give them tighter priors."
        )
    whitened = trace.posterior["whitened"].values[:, ::thin].reshape(-1, size)
    recorded = {ours: trace.sample_stats[theirs].values for theirs, ours in _STATISTICS.items()}
    statistics = {name: values[:, ::thin] for name, values in recorded.items()}
    statistics["diverging"] = recorded["diverging"].reshape(chains, draws, thin).any(axis=2)
    return structure.theta(whitened, arrays, NUMPY)[1].reshape(chains, draws, -1), statistics


def _sample(compiled: Any, *, label: str, draws: int, chains: int, **options: Any) -> Any:
    """Run nutpie in the background, so that Ctrl-C raises rather than returning half a run.

    It gives None if nutpie panics.
    """
    finished = [0]

    def record(states: list[Any]) -> None:
        finished[0] = sum(state.finished_draws for state in states)

    running = nutpie.sample(
        compiled,
        draws=draws,
        chains=chains,
        tune=_TUNING_STEPS,
        cores=min(chains, thread_count()),
        save_warmup=False,
        progress_bar=False,
        progress_callback=record,
        blocking=False,
        **options,
    )
    shown = 0
    try:
        with progress(label, chains * (draws + _TUNING_STEPS)) as advance:
            while True:
                with suppress(TimeoutError):
                    return running.wait(timeout=0.1)
                advance(finished[0] - shown)
                shown = finished[0]
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # which cannot be imported
            return None
        running.cancel()
        raise
