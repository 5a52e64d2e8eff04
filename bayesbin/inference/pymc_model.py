"""The posterior as an ordinary PyMC model, written to be read and extended."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesbin.arrays import Array, Tensor
from bayesbin.design.matrix import INTERCEPT, Rows
from bayesbin.design.sample import Sample
from bayesbin.families import Binomial
from bayesbin.inference.graph import PYTENSOR
from bayesbin.inference.modes import find_modes
from bayesbin.inference.nuts import approximation, soft_stretch
from bayesbin.inference.problem import Problem
from bayesbin.inference.region import Region
from bayesbin.inference.scaling import Scaling
from bayesbin.priors import Mixture, Prior

_RESERVED = {"coef", "term", "obs", "X", "offset", "chain", "draw", "free", "slack", "jacobian"}


class Standardised(Transform):
    """Lets a sampler move in units of the posterior's spread, whatever a covariate's units."""

    name = "standardised"
    ndim_supp = 0

    def __init__(self, centre: float, spread: float) -> None:
        self.centre, self.spread = centre, spread

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return (value - self.centre) / self.spread

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.centre + self.spread * value

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.full_like(value, np.log(self.spread))


def build_model(
    problem: Problem,
    scaling: Scaling,
    priors: dict[str, Prior],
    rows: Rows,
    sample: Sample,
    outcome: str,
) -> pm.Model:
    """`rows` are the sample's, unmerged and on the data's own scale."""
    namer = _namer()
    observed = namer(outcome)
    named = {namer(f"{n}_centred" if n == INTERCEPT else n): prior for n, prior in priors.items()}
    centre, root = approximation(problem, find_modes(problem)[0], np.random.default_rng(0))
    spread = np.linalg.norm(root, axis=1)
    with pm.Model(coords={"term": list(priors), "obs": sample.used}) as model:
        if problem.region is None:
            values = [
                _variable(name, prior, unit * s)
                for (name, prior), unit, s in zip(
                    named.items(), 1 / scaling.spread, spread, strict=True
                )
            ]
            theta = pt.stack(values) * scaling.spread
        else:
            theta = _valid_theta(problem, problem.region, scaling, named, centre, spread)
        coef = pm.Deterministic("coef", scaling.coefficients(theta), dims="term")
        eta = pm.Data("X", rows.matrix, dims=("obs", "term")) @ coef
        if rows.offset.any():
            eta += pm.Data("offset", rows.offset, dims="obs")
        _observe(observed, problem.likelihood.family, eta, sample)
    return model


def _namer() -> Callable[[str], str]:
    taken = set(_RESERVED)

    def name_for(wanted: str) -> str:
        name = wanted.replace("/", "\N{DIVISION SLASH}").replace("::", ":").strip(":")
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    return name_for


def _distribution(prior: Prior) -> tuple[Any, dict[str, Any]]:
    if isinstance(prior, Mixture):
        parts = [kind.dist(**arguments) for kind, arguments in map(_distribution, prior.components)]
        return pm.Mixture, {"w": np.array(prior.weights), "comp_dists": parts}
    return getattr(pm, type(prior).__name__), prior.parameters()


def _variable(name: str, prior: Prior, spread: float) -> Tensor:
    kind, arguments = _distribution(prior)
    return kind(name, **arguments, default_transform=Standardised(0.0, spread))


def _valid_theta(
    problem: Problem,
    region: Region,
    scaling: Scaling,
    priors: dict[str, Prior],
    centre: Array,
    spread: Array,
) -> Tensor:
    """Parameters that give valid risks by construction, with their priors.

    A slope that the construction leaves alone is a named random variable. Any other coefficient
    is a deterministic function of free ones, and its prior is a named potential.
    """
    untouched = (region.direction == 0) & (not region.two_sided)
    coordinates = []
    for j, (name, prior) in enumerate(priors.items()):
        if untouched[j]:
            unit = scaling.spread[j]
            coordinates.append(unit * _variable(name, prior, spread[j] / unit))
        else:
            free = pm.Flat("slack" if region.pivot[j] else f"{name}_free")
            coordinates.append(centre[j] + spread[j] * free)
    theta, log_jacobian = region.theta(pt.stack(coordinates), soft_stretch(problem), PYTENSOR)
    pm.Potential("jacobian", log_jacobian)
    for j, (name, prior) in enumerate(priors.items()):
        if not untouched[j]:
            value = pm.Deterministic(name, theta[j] / scaling.spread[j])
            kind, arguments = _distribution(prior)
            pm.Potential(f"{name}_prior", pm.logp(kind.dist(**arguments), value))
    return theta


def _observe(name: str, family: Binomial, eta: Tensor, sample: Sample) -> None:
    # pm.Binomial would pass through the risk, which rounds to 0 or 1 long before its log does.
    def binomial(eta: Tensor, people: Tensor, size: Any) -> Tensor:
        return pm.Binomial.dist(people, family.link.inverse(eta, PYTENSOR), size=size)

    def logp(events: Tensor, eta: Tensor, people: Tensor) -> Tensor:
        ways = pt.gammaln(people + 1) - pt.gammaln(events + 1) - pt.gammaln(people - events + 1)
        return family.kernel(eta, events, people, PYTENSOR) + ways

    pm.CustomDist(
        name,
        eta,
        sample.people.astype(int),
        dist=binomial,
        logp=logp,
        class_name=f"Binomial_{family.link.name}",
        dtype="int64",
        observed=sample.events.astype(int),
        dims="obs",
    )
