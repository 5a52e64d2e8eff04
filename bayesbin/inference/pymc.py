"""The posterior as an ordinary PyMC model, written to be read and extended."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.graph.replace import graph_replace
from pytensor.raise_op import CheckAndRaise
from scipy import special

from bayesbin._numerics.arrays import NUMPY, Array, Tensor
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.parameters import Layout
from bayesbin._numerics.symbolic import PYTENSOR
from bayesbin.design.frame import ModelFrame
from bayesbin.design.matrix import INTERCEPT, Design
from bayesbin.families import Family
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.coordinates import Coordinates
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.modes import find_modes
from bayesbin.inference.naming import Namer, VariableNames
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.inference.scaling import Scaling
from bayesbin.priors.beta import LinkedBeta
from bayesbin.priors.distributions import (
    Exponential,
    HalfNormal,
    Mixture,
    Prior,
    is_made_of,
    parts_of,
)
from bayesbin.priors.joint import JointPrior

_VALID = CheckAndRaise(
    ValueError,
    "A draw gives some of these rows a risk outside 0 to 1. Stay nearer the data, or use "
    "from_draws() and predict(), which leaves such draws out.",
)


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
            if is_made_of(priors[j], LinkedBeta):
                names[j] = name_for(f"{parts_of(priors[j])[0][1].name}_linear_predictor")
            elif is_alone and (j in own or np.count_nonzero(rows[:, j]) == 1):
                priors[j] = priors[j].affine(float(f"{1 / (row[j] * scaling.spread[j]):.13g}"))
                row[j] = 1 / scaling.spread[j]
            else:
                names[j] = name_for(f"{names[j]}_combination" if j in own else f"standardised_{j}")
        return cls(rows, names, priors, learnt, name_for)

    def variable(self, j: int, spread: float) -> Tensor:
        if j in self.learnt:
            return self.learnt[j] * pm.Normal(self.names[j])
        if is_made_of(prior := self.priors[j], LinkedBeta):
            return pm.CustomDist(
                self.names[j],
                logp=lambda value: prior.log_density(value, PYTENSOR),
                random=lambda rng, size: prior.draw(rng, prod(size or ())).reshape(size or ()),
                support_point=lambda variable, size: pt.full_like(
                    variable, parts_of(prior)[0][1].standard()[1]
                ),
                class_name="LinkedBeta",
                default_transform=_UnitScale(spread),
            )
        kind, arguments = _distribution(prior)
        return kind(self.names[j], **arguments, default_transform=_UnitScale(spread))

    def log_prior(self, j: int, value: Tensor) -> Tensor:
        if is_made_of(self.priors[j], LinkedBeta):
            return self.priors[j].log_density(value, PYTENSOR)
        kind, arguments = _distribution(self.priors[j])
        if j in self.learnt:
            arguments["sigma"] = self.learnt[j]
        return pm.logp(kind.dist(**arguments), value)


def build_model(
    posterior: LogPosterior,
    scaling: Scaling,
    priors: dict[str, Prior],
    own: list[int],
    design: Design,
    rows: DesignMatrix,
    frame: ModelFrame,
    outcome: str,
    names: VariableNames,
) -> pm.Model:
    """`rows` are the sample's, unmerged and on the data's own scale.

    `priors` are those of the rows of `problem.prior`, of which the default slopes' are not among
    `own`. Each is a named random variable unless keeping the risks valid moves it. Then it is a
    deterministic function of `coef_free`, whose log density is the sum of all such priors.
    """
    layout, region = posterior.layout, posterior.region
    name_for = Namer(outcome, *names.variables, *names.dimensions)
    size, posterior = layout.coefficients, at_likely_scales(posterior)
    modes = find_modes(posterior.without_groups())
    coordinates = Coordinates.of(posterior, modes, np.random.default_rng(0))
    centre, root = coordinates.centres[0][:size], coordinates.roots[0][:size, :size]
    bent = region is not None and region.two_sided
    # A prior of the user's on a slope could make a narrow, curved ridge among the log odds.
    is_saturated = region is not None and len(region.rows) == layout.size == size
    risks = {j: p for j, p in enumerate(priors.values()) if is_made_of(p, LinkedBeta)}
    has_own = any(j and not posterior.prior.flat[j] and j not in risks for j in own)
    by_risk = is_saturated and not (has_own or posterior.prior.blocks)
    moves_all = bent or by_risk or bool(risks) or not design.has_intercept
    moved = np.full(size, region is not None and moves_all)
    moved[0] = region is not None

    with pm.Model(coords={"term": design.names, "obs": frame.used}) as model:
        labels = [
            n if j >= size and n in names.scalars else name_for(n + "_centred" * (n == INTERCEPT))
            for j, n in enumerate(priors)
        ]
        named = _Named.of(posterior.prior, scaling, labels, [*priors.values()], own, name_for)
        free = pt.vector(shape=(int(moved.sum()),))  # stands in until its density is known
        if moved.all():
            coefficients = centre + root @ free
        else:
            spread = np.linalg.norm(named.rows @ root, axis=1)
            values = [
                centre[j] + spread[j] * free[0] if moved[j] else named.variable(j, spread[j])
                for j in range(size)
            ]
            coefficients = np.linalg.inv(named.rows) @ pt.stack(values)
        scales = list(zip(labels, priors.values(), strict=True))[size:]
        entries = [pt.log(_positive(name, prior)) for name, prior in scales]
        for shape in posterior.prior.shapes[len(labels) :]:
            strength = shape.parameters()["shape"]
            share = pm.Beta(name_for("partial_correlation"), strength, strength)
            entries.append(pt.arctanh(2 * share - 1))
        standard = []
        for group, dimension in zip(design.groups, names.dimensions, strict=True):
            model.add_coord(dimension, list(group.levels))
            kind = pm.Flat if bent else pm.Normal
            standard += [
                kind(name_for(f"z({c}|{group.name})"), dims=dimension) for c in group.columns
            ]
        position = pt.concatenate([coefficients, *(entry[None] for entry in entries), *standard])

        theta, log_jacobian = posterior.parameters(position, coordinates.transform, PYTENSOR)
        if region is not None:
            if by_risk:
                theta, log_jacobian = _from_log_odds(posterior, region, free)
            combinations = {j: named.rows[j] @ theta[:size] for j in np.flatnonzero(moved).tolist()}
            log_priors = {
                name_for(f"{named.names[j]}_prior"): named.log_prior(j, value)
                for j, value in combinations.items()
            }
            if bent and design.groups:
                log_priors["groups_prior"] = posterior.log_group_density(position, theta, PYTENSOR)
            if odds := posterior.prior.log_odds:
                density = odds.log_density(theta, PYTENSOR) + odds.log_jacobian(theta, PYTENSOR)
                log_priors[name_for("log_odds_ratio_prior")] = density
            shown = {named.names[j]: value for j, value in combinations.items()} | log_priors
            variable = _with_density(name_for("coef_free"), free, sum(log_priors.values()))
            theta, log_jacobian, *values = graph_replace(
                [theta, log_jacobian, *shown.values()], {free: variable}
            )
            pm.Potential("jacobian", log_jacobian)
            for name, value in zip(shown, values, strict=True):
                pm.Deterministic(name, value)
        for j, name in enumerate(labels[:size]):
            if name not in model.named_vars:
                pm.Deterministic(name, theta[j] / scaling.spread[j])
        for j, prior in risks.items():
            part = parts_of(prior)[0][1]
            eta = named.rows[j] @ theta[:size] - part.plus
            pm.Deterministic(name_for(part.name), part.link.inverse(eta, PYTENSOR))

        coef = pm.Deterministic("coef", scaling.coefficients(theta[:size]), dims="term")
        family = posterior.likelihood.family.given(theta, size, PYTENSOR)
        _report(theta, family, layout, names)
        eta = _as_data(rows, design, name_for).eta(pt.concatenate([coef, theta[size:]]))
        _observe(outcome, family, eta, frame, name_for)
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


def _from_log_odds(
    posterior: LogPosterior, region: ValidRegion, free: Tensor
) -> tuple[Tensor, Tensor]:
    """The parameters and the log Jacobian, for a model with a risk of its own in every row.

    A distance from the boundary has a kink where two risks cross, at which NUTS can diverge if one
    arm has no events or nothing else. The log odds have none.
    """
    rows, link = region.rows, posterior.likelihood.family.link
    log_odds = special.logit(link.inverse(rows.eta(posterior.start()), NUMPY)) + free
    log_p, log_q = -pt.softplus(-log_odds), -pt.softplus(log_odds)
    eta, log_slope = (pt.exp(log_p), log_p + log_q) if region.two_sided else (log_p, log_q)
    return np.linalg.inv(rows.matrix) @ (eta - rows.offset), log_slope.sum()


def _with_density(name: str, stand_in: Tensor, log_density: Tensor) -> Tensor:
    """A free vector with this log density, which may depend on the variables made so far.

    `pm.compute_log_prior` reads free variables alone, and would miss a potential.
    """
    parents = list(pm.modelcontext(None).free_RVs)

    def logp(value: Tensor, start: Tensor, *given: Tensor) -> Tensor:
        swaps = dict(zip([stand_in, *parents], [value, *given], strict=True))
        return graph_replace(log_density, swaps, strict=False)

    shapes = [f"(k{j})" if parent.ndim else "()" for j, parent in enumerate(parents)]
    return pm.CustomDist(
        name,
        np.zeros(stand_in.type.shape),
        *parents,
        logp=logp,
        support_point=lambda variable, size, start, *given: start,
        signature=",".join(["(n)", *shapes]) + "->(n)",
        class_name="ValidPrior",
    )


def _report(theta: Tensor, family: Family, layout: Layout, names: VariableNames) -> None:
    """Name whatever `fit.idata` holds that is not yet a variable."""
    scalars = [family.reported_auxiliary(family.auxiliary)] if layout.has_auxiliary else []
    scalars += [pt.exp(theta[place]) for term in layout.terms for place in term.log_sd]
    scalars += [value for term in layout.terms for value in term.correlations(theta, PYTENSOR)]
    for name, value in zip(names.scalars, scalars, strict=True):
        if name not in pm.modelcontext(None).named_vars:
            pm.Deterministic(name, value)
    for term, dimension, columns in zip(layout.terms, names.dimensions, names.effects, strict=True):
        for name, places in zip(columns, term.effects, strict=True):
            pm.Deterministic(name, theta[places], dims=dimension)


def _as_data(rows: DesignMatrix, design: Design, name_for: Namer) -> DesignMatrix:
    """The rows, with all that differs between them open to `pm.set_data`."""
    matrix = pm.Data("X", rows.matrix, dims=("obs", "term"))
    offset = pm.Data("offset", rows.offset, dims="obs") if rows.offset.any() else np.zeros(())
    given, groups, codes = iter(rows.groups), [], {}
    for group, term in zip(design.groups, design.layout.terms, strict=True):
        for column, places in zip(group.columns, term.effects, strict=True):
            place, loading = next(given)
            if group.name not in codes:
                code = pm.Data(name_for(f"{group.name}_index"), place - places[0], dims="obs")
                # An index out of range would quietly take some other parameter for the effect.
                check = CheckAndRaise(ValueError, f"{code.name} must be 0 to {len(places) - 1}.")
                codes[group.name] = check(code, pt.all((code >= 0) & (code < len(places))))
            if column != INTERCEPT:
                loading = pm.Data(name_for(f"X({column}|{group.name})"), loading, dims="obs")
            groups.append((places[0] + codes[group.name], 1.0 if column == INTERCEPT else loading))
    return DesignMatrix(matrix, offset, tuple(groups))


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


def _observe(name: str, family: Family, eta: Tensor, frame: ModelFrame, name_for: Namer) -> None:
    # PyMC's own density would pass through the risk, which rounds to 0 or 1 long before its log.
    def at(auxiliary: Tensor) -> Family:
        return family if family.auxiliary_name is None else replace(family, auxiliary=auxiliary)

    def simulate(eta: Tensor, people: Tensor, auxiliary: Tensor, size: Any) -> Tensor:
        if family.link.bounded:
            within = pt.clip(eta, *family.link.unit_interval)
            eta = _VALID(within, pt.all(pt.abs(eta - within) < 1e-9))
        kind, arguments = at(auxiliary).distribution(family.link.inverse(eta, PYTENSOR), people)
        return getattr(pm, kind).dist(**arguments, size=size)

    def logp(value: Tensor, eta: Tensor, people: Tensor, auxiliary: Tensor) -> Tensor:
        counts = 1.0 * value * family.people_per_observation(people), 1.0 * people
        counts = counts[0].astype("float64"), counts[1].astype("float64")
        return at(auxiliary).kernel(eta, *counts, PYTENSOR) + family.constant(*counts, PYTENSOR)

    observed: Array = family.observations(frame.events, frame.people)
    people = frame.people.astype(int)
    pm.CustomDist(
        name,
        eta,
        1 if (people == 1).all() else pm.Data(name_for("people"), people, dims="obs"),
        1.0 if family.auxiliary_name is None else family.auxiliary,
        dist=simulate,
        logp=logp,
        class_name=f"{type(family).__name__}_{family.link.name}",
        dtype=observed.dtype.name,
        observed=observed,
        dims="obs",
    )
