"""The posterior as an ordinary PyMC model, written to be read and extended."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesbin.arrays import Array, Tensor
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.design.sample import Sample
from bayesbin.families import Family
from bayesbin.inference import hierarchy
from bayesbin.inference.coordinates import Coordinates, parameters
from bayesbin.inference.graph import PYTENSOR
from bayesbin.inference.modes import find_modes
from bayesbin.inference.problem import Problem
from bayesbin.inference.scaling import Scaling
from bayesbin.naming import Namer
from bayesbin.priors import Exponential, HalfNormal, Mixture, Prior
from bayesbin.rows import Rows


@dataclass
class Standardised(Transform):
    """Lets a sampler move in units of the posterior's spread, whatever a covariate's units."""

    spread: float
    name: str = field(default="standardised", init=False)
    ndim_supp: int = field(default=0, init=False)
    __hash__ = object.__hash__

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        return value / self.spread

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return value * self.spread

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        return pt.full_like(value, np.log(self.spread))


def build_model(
    problem: Problem,
    scaling: Scaling,
    priors: dict[str, Prior],
    design: Design,
    rows: Rows,
    sample: Sample,
    outcome: str,
) -> pm.Model:
    """`rows` are the sample's, unmerged and on the data's own scale.

    A coefficient is a named random variable unless keeping the risks valid moves it. Then it is a
    deterministic function of free variables, and its prior is a named potential.
    """
    layout, region, name_for = problem.layout, problem.region, Namer(outcome)
    named = [(name_for(f"{n}_centred" if n == INTERCEPT else n), p) for n, p in priors.items()]
    coefficients, scales = named[: layout.coefficients], named[layout.coefficients :]
    modes = find_modes(problem.without_groups())
    coordinates = Coordinates.of(problem, modes, np.random.default_rng(0))
    centre, spread = coordinates.centres[0], np.linalg.norm(coordinates.roots[0], axis=1)
    bent = region is not None and region.two_sided
    moved = np.zeros(layout.size, bool) if region is None else (region.direction != 0) | bent

    with pm.Model(coords={"term": design.names, "obs": sample.used}) as model:
        entries = []
        for j, (name, prior) in enumerate(coefficients):
            if moved[j]:
                entries.append(centre[j] + spread[j] * pm.Flat(name_for(f"{name}_free")))
            else:
                kind, arguments = _distribution(prior)
                transform = Standardised(spread[j] / scaling.spread[j])
                entries.append(
                    scaling.spread[j] * kind(name, **arguments, default_transform=transform)
                )
        entries += [pt.log(_positive(name, prior)) for name, prior in scales]
        for shape in problem.prior.shapes[len(named) :]:
            strength = shape.parameters()["shape"]
            share = pm.Beta(name_for("partial_correlation"), strength, strength)
            entries.append(pt.arctanh(2 * share - 1))
        standard = [_standard_effects(model, group, bent, name_for) for group in design.groups]
        position = pt.concatenate([pt.stack(entries), *standard])

        theta, log_jacobian = parameters(position, layout, region, coordinates.stretch, PYTENSOR)
        if region is not None:
            pm.Potential("jacobian", log_jacobian)
        if bent and design.groups:
            pm.Potential(
                "groups_prior", hierarchy.log_density(layout, position, theta, bent, PYTENSOR)
            )
        for j, (name, prior) in enumerate(coefficients):
            if moved[j]:
                kind, arguments = _distribution(prior)
                value = pm.Deterministic(name, theta[j] / scaling.spread[j])
                pm.Potential(name_for(f"{name}_prior"), pm.logp(kind.dist(**arguments), value))

        size = layout.coefficients
        coef = pm.Deterministic("coef", scaling.coefficients(theta[:size]), dims="term")
        design_matrix = pm.Data("X", rows.matrix, dims=("obs", "term"))
        offset = pm.Data("offset", rows.offset, dims="obs") if rows.offset.any() else rows.offset
        eta = Rows(design_matrix, offset, rows.groups).eta(pt.concatenate([coef, theta[size:]]))
        _observe(outcome, problem.likelihood.family.given(theta, size, PYTENSOR), eta, sample)
    return model


def _distribution(prior: Prior) -> tuple[Any, dict[str, Any]]:
    if isinstance(prior, Mixture):
        parts = [kind.dist(**arguments) for kind, arguments in map(_distribution, prior.components)]
        return pm.Mixture, {"w": np.array(prior.weights), "comp_dists": parts}
    return getattr(pm, type(prior).__name__), prior.parameters()


def _positive(name: str, prior: Prior) -> Tensor:
    kind, arguments = _distribution(prior)
    if isinstance(prior, Exponential | HalfNormal):
        return kind(name, **arguments)
    return pm.Truncated(name, kind.dist(**arguments), lower=0)


def _standard_effects(model: pm.Model, group: Any, bent: bool, name_for: Namer) -> Tensor:
    """The non-centred effects of a varying term, column after column."""
    dimension = name_for(f"{group.name}_level")
    model.add_coord(dimension, list(group.levels))
    kind = pm.Flat if bent else pm.Normal
    names = [name_for(f"z({column}|{group.name})") for column in group.columns]
    return pt.concatenate([kind(name, dims=dimension) for name in names])


def _observe(name: str, family: Family, eta: Tensor, sample: Sample) -> None:
    # PyMC's own density would pass through the risk, which rounds to 0 or 1 long before its log.
    def at(noise: Tensor) -> Family:
        return family if family.noise_name is None else replace(family, noise=noise)

    def simulate(eta: Tensor, people: Tensor, noise: Tensor, size: Any) -> Tensor:
        kind, arguments = at(noise).distribution(family.link.inverse(eta, PYTENSOR), people)
        return getattr(pm, kind).dist(**arguments, size=size)

    def logp(value: Tensor, eta: Tensor, people: Tensor, noise: Tensor) -> Tensor:
        counts = 1.0 * value * family.people_per_observation(people), 1.0 * people
        counts = counts[0].astype("float64"), counts[1].astype("float64")
        return at(noise).kernel(eta, *counts, PYTENSOR) + family.constant(*counts, PYTENSOR)

    observed: Array = family.observations(sample.events, sample.people)
    pm.CustomDist(
        name,
        eta,
        sample.people.astype(int),
        1.0 if family.noise_name is None else family.noise,
        dist=simulate,
        logp=logp,
        class_name=f"{type(family).__name__}_{family.link.name}",
        dtype=observed.dtype.name,
        observed=observed,
        dims="obs",
    )
