"""The posterior as an ordinary PyMC model, written to be read and extended."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesbin._numerics.arrays import Array, Tensor
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.symbolic import PYTENSOR
from bayesbin.design.frame import ModelFrame
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.families import Family
from bayesbin.inference.coordinates import Coordinates
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import find_modes
from bayesbin.inference.naming import Namer
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.inference.scaling import Scaling
from bayesbin.priors.distributions import Exponential, HalfNormal, Mixture, Prior
from bayesbin.priors.joint import JointPrior


@dataclass
class _UnitScale(Transform):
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


@dataclass(frozen=True, eq=False)
class _Named:
    """The coefficients' combinations, each with its name and its prior."""

    rows: Array
    names: list[str]
    priors: list[Prior]
    learnt: dict[int, Tensor]  # the scale of each combination that has a learnt one
    name_for: Namer

    @classmethod
    def of(
        cls,
        joint: JointPrior,
        scaling: Scaling,
        labels: list[str],
        priors: list[Prior],
        own: list[int],
        name_for: Namer,
    ) -> "_Named":
        size = len(scaling.spread)
        rows, names, priors = joint.matrix[:size, :size].copy(), labels[:size], priors[:size]
        learnt: dict[int, Tensor] = {}
        for block, scale in zip(joint.blocks, _learnt_sds(joint, labels, name_for), strict=True):
            learnt |= dict.fromkeys(block, scale)
        for j, row in enumerate(rows):
            is_alone = np.count_nonzero(row) == 1 and row[j] and j not in learnt
            if is_alone and (j in own or np.count_nonzero(rows[:, j]) == 1):
                priors[j] = priors[j].affine(float(f"{1 / (row[j] * scaling.spread[j]):.13g}"))
                row[j] = 1 / scaling.spread[j]
            else:
                names[j] = name_for(f"{names[j]}_combination" if j in own else f"standardised_{j}")
        return cls(rows, names, priors, learnt, name_for)

    def variable(self, j: int, spread: float) -> Tensor:
        if j in self.learnt:
            return self.learnt[j] * pm.Normal(self.names[j])
        kind, arguments = _distribution(self.priors[j])
        return kind(self.names[j], **arguments, default_transform=_UnitScale(spread))

    def potential(self, j: int, value: Tensor) -> None:
        kind, arguments = _distribution(self.priors[j])
        if j in self.learnt:
            arguments["sigma"] = self.learnt[j]
        density = pm.logp(kind.dist(**arguments), pm.Deterministic(self.names[j], value))
        pm.Potential(self.name_for(f"{self.names[j]}_prior"), density)


def build_model(
    posterior: LogPosterior,
    scaling: Scaling,
    priors: dict[str, Prior],
    own: list[int],
    design: Design,
    rows: DesignMatrix,
    frame: ModelFrame,
    outcome: str,
) -> pm.Model:
    """`rows` are the sample's, unmerged and on the data's own scale.

    `priors` are those of the rows of `problem.prior`, of which the default slopes' are not among
    `own`. Each is a named random variable unless keeping the risks valid moves it. Then it is a
    deterministic function of free variables, and its prior is a named potential.
    """
    layout, region, name_for = posterior.layout, posterior.region, Namer(outcome)
    size, posterior = layout.coefficients, at_likely_scales(posterior)
    modes = find_modes(posterior.without_groups())
    coordinates = Coordinates.of(posterior, modes, np.random.default_rng(0))
    centre, root = coordinates.centres[0][:size], coordinates.roots[0][:size, :size]
    bent = region is not None and region.two_sided
    moved = np.full(size, region is not None and (bent or not design.has_intercept))
    moved[0] = region is not None

    with pm.Model(coords={"term": design.names, "obs": frame.used}) as model:
        labels = [name_for(f"{n}_centred" if n == INTERCEPT else n) for n in priors]
        named = _Named.of(posterior.prior, scaling, labels, [*priors.values()], own, name_for)
        if moved.all():
            coefficients = centre + root @ pm.Flat(name_for("coef_free"), shape=size)
        else:
            spread = np.linalg.norm(named.rows @ root, axis=1)
            values = [
                centre[j] + spread[j] * pm.Flat(name_for(f"{name}_free"))
                if moved[j]
                else named.variable(j, spread[j])
                for j, name in enumerate(labels[:size])
            ]
            coefficients = np.linalg.inv(named.rows) @ pt.stack(values)
        scales = list(zip(labels, priors.values(), strict=True))[size:]
        entries = [pt.log(_positive(name, prior)) for name, prior in scales]
        for shape in posterior.prior.shapes[len(labels) :]:
            strength = shape.parameters()["shape"]
            share = pm.Beta(name_for("partial_correlation"), strength, strength)
            entries.append(pt.arctanh(2 * share - 1))
        standard = [_standard_effects(model, group, bent, name_for) for group in design.groups]
        position = pt.concatenate([coefficients, *(entry[None] for entry in entries), *standard])

        theta, log_jacobian = posterior.parameters(position, coordinates.transform, PYTENSOR)
        if region is not None:
            pm.Potential("jacobian", log_jacobian)
        if bent and design.groups:
            pm.Potential("groups_prior", posterior.log_group_density(position, theta, PYTENSOR))
        for j in np.flatnonzero(moved).tolist():
            named.potential(j, named.rows[j] @ theta[:size])
        if log_odds := posterior.prior.log_odds:
            density = log_odds.log_density(theta, PYTENSOR) + log_odds.log_jacobian(theta, PYTENSOR)
            pm.Potential(name_for("log_odds_ratio_prior"), density)
        for j, name in enumerate(labels[:size]):
            if name not in model.named_vars:
                pm.Deterministic(name, theta[j] / scaling.spread[j])

        coef = pm.Deterministic("coef", scaling.coefficients(theta[:size]), dims="term")
        design_matrix = pm.Data("X", rows.matrix, dims=("obs", "term"))
        offset = pm.Data("offset", rows.offset, dims="obs") if rows.offset.any() else rows.offset
        eta = DesignMatrix(design_matrix, offset, rows.groups).eta(
            pt.concatenate([coef, theta[size:]])
        )
        _observe(outcome, posterior.likelihood.family.given(theta, size, PYTENSOR), eta, frame)
    return model


def _learnt_sds(joint: JointPrior, labels: list[str], name_for: Namer) -> list[Tensor]:
    sds, shared = [], {}
    for block, prior in zip(joint.blocks, joint.hyperprior.of_blocks, strict=True):
        if prior.horseshoe is None:
            sds.append(pm.HalfNormal(name_for("learnt_scale"), prior.width))
            continue
        if prior.horseshoe not in shared:
            shared[prior.horseshoe] = pm.HalfCauchy(name_for("global_scale"), prior.width)
        local = pm.HalfCauchy(name_for(f"{labels[block[0]]}_local_scale"), 1)
        sds.append(((shared[prior.horseshoe] * local) ** -2 + prior.slab**-2) ** -0.5)
    return sds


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


def _observe(name: str, family: Family, eta: Tensor, frame: ModelFrame) -> None:
    # PyMC's own density would pass through the risk, which rounds to 0 or 1 long before its log.
    def at(auxiliary: Tensor) -> Family:
        return family if family.auxiliary_name is None else replace(family, auxiliary=auxiliary)

    def simulate(eta: Tensor, people: Tensor, auxiliary: Tensor, size: Any) -> Tensor:
        kind, arguments = at(auxiliary).distribution(family.link.inverse(eta, PYTENSOR), people)
        return getattr(pm, kind).dist(**arguments, size=size)

    def logp(value: Tensor, eta: Tensor, people: Tensor, auxiliary: Tensor) -> Tensor:
        counts = 1.0 * value * family.people_per_observation(people), 1.0 * people
        counts = counts[0].astype("float64"), counts[1].astype("float64")
        return at(auxiliary).kernel(eta, *counts, PYTENSOR) + family.constant(*counts, PYTENSOR)

    observed: Array = family.observations(frame.events, frame.people)
    pm.CustomDist(
        name,
        eta,
        frame.people.astype(int),
        1.0 if family.auxiliary_name is None else family.auxiliary,
        dist=simulate,
        logp=logp,
        class_name=f"{type(family).__name__}_{family.link.name}",
        dtype=observed.dtype.name,
        observed=observed,
        dims="obs",
    )
