"""Effects under a changed posterior: by reweighting where that is safe, else by a refit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.errors import BayesbinError
from bayesbin.inference.diagnostics import MOST_PARETO_K, pareto_k
from bayesbin.inference.modes import find_modes
from bayesbin.inference.polynomial_likelihood import expanded
from bayesbin.inference.samplers.independence.proposal import effective_size, normalised
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.model import ModelSpec, Posterior
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.model.solutions.pooled import PooledSample
from bayesbin.priors.joint import JointPrior
from bayesbin.results.effects import Effects

_LEAST_SHARE_KEPT = 0.5
_LEAST_IN_A_TABLE = 30  # draws, for weights to be scaled within it


def require_posterior(fit: Any) -> Posterior:
    if not isinstance(fit, Posterior) or fit.prior_only or fit.sampler == "supplied":
        raise BayesbinError("Prior sensitivity needs the posterior that model.fit() returns.")
    return fit


def refitted_under(fit: Posterior, spec: ModelSpec, draws: int | None = None) -> Posterior:
    solution = fit.solution if draws is None else fit.solution.asking_for(draws)
    return fit.with_solution(solution.refit(spec))


@numerical_work()
def _log_density(fit: Posterior, spec: ModelSpec) -> Array:
    """At each draw, that of a model's priors, with any learnt scale held still."""
    return spec.combinations.joint.log_density(spec.scaling.theta(fit.solution.coefficients.points))


def log_prior(fit: Posterior) -> Array:
    """At each draw, the part of the log prior density that a power acts on."""
    return _log_density(fit, fit.spec.tempered(2, 1)) - _log_density(fit, fit.spec)


@numerical_work()
def log_likelihood(fit: Posterior) -> Array:
    """At each draw, by the same route as the sampler took."""
    if fit.spec.imputations is not None:
        # No one table's likelihood is the observed data's, so a normal posterior stands in for it.
        theta = fit.spec.scaling.theta(fit.solution.coefficients.points)
        theta = theta[:, : fit.spec.design.layout.with_priors]
        whitened = np.linalg.svd(theta - theta.mean(axis=0), full_matrices=False)[0]
        return -len(theta) * (whitened**2).sum(axis=1) / 2 - log_prior(fit)
    posterior = fit.spec.log_posterior(fit.solution.extra_rows)
    if not (fit.spec.design.groups or posterior.prior.blocks):
        posterior = expanded(posterior, find_modes(posterior))
    return posterior.likelihood.at_each(fit.spec.scaling.theta(fit.solution.coefficients.points))


def fixed_tables(fit: Posterior) -> Array | None:
    """Each draw's completed table, if those were imputed elsewhere and no prior can change them."""
    solution, imputations = fit.solution, fit.spec.imputations
    if not (isinstance(solution, PooledSample) and imputations and imputations.is_supplied):
        return None
    return np.unique(solution.owners, return_inverse=True)[1]


def balanced(fit: Posterior, log_weights: Array) -> Array:
    """Weights under which any fixed tables count equally, as they do in a refit."""
    if (tables := fixed_tables(fit)) is None:
        return log_weights
    totals = np.bincount(tables, normalised(log_weights)) / np.bincount(tables)
    return log_weights - np.log(np.maximum(totals, 1e-300))[tables]


def trusted(log_weights: Array) -> bool:
    """Whether the weights have a light tail, and leave enough of the draws counting."""
    if effective_size(normalised(log_weights)) < _LEAST_SHARE_KEPT * len(log_weights):
        return False
    with numerical_work():
        # Repeated draws tie in the tail, which would make it look heavy.
        return np.ptp(log_weights) < 1 or pareto_k(np.unique(log_weights)) < MOST_PARETO_K


def effects_under(
    effects: Effects,
    spec: ModelSpec,
    log_weights: Array | None,
    ask: Callable[[Posterior], Effects],
) -> tuple[Effects, str]:
    """The effects that `ask` would give for another model, and how they were found."""
    fit = require_posterior(effects.fit)
    if log_weights is None or not trusted(log_weights):
        with unchecked():
            refitted = ask(refitted_under(fit, spec))
        # What was said of the link and of the first refit holds for this one too.
        kept = [note for note in effects.notes if note not in fit.solution.cautions]
        return replace(refitted, notes=tuple(dict.fromkeys([*kept, *refitted.notes]))), "refitted"
    # Systematic resampling adds next to no noise, and leaves plain draws for every summary.
    count = len(log_weights)
    chosen = np.searchsorted(np.cumsum(normalised(log_weights)), (np.arange(count) + 0.5) / count)
    draws = fit.solution.coefficients.map(lambda v: v[chosen])
    moved = fit.with_solution(replace(fit.solution, spec=spec, coefficients=draws))
    averages = effects.averages.map(lambda v: v[chosen])
    return replace(effects, averages=averages, fit=moved), "reweighted"


def prior_change(fit: Posterior, spec: ModelSpec) -> Array | None:
    """Log weights that lead to another model's priors, or None where weights could mislead."""
    old, new = fit.spec.combinations.joint, spec.combinations.joint
    if not _share_blocks(old, new):
        return None
    if (tables := fixed_tables(fit)) is not None and np.bincount(tables).mean() < _LEAST_IN_A_TABLE:
        return None
    log_weights = _log_density(fit, spec) - _log_density(fit, fit.spec)
    if not np.isfinite(log_weights).all():
        return None
    # A mixture or a heavy tail can raise a second mode where no draw lies, which no weight shows.
    if _with_rivals(old) != _with_rivals(new) and not _has_one_mode_here(fit, spec):
        return None
    return balanced(fit, log_weights)


def _share_blocks(first: JointPrior, second: JointPrior) -> bool:
    def forms(prior: JointPrior) -> list[Array]:
        return [prior.matrix[list(block)].T @ prior.matrix[list(block)] for block in prior.blocks]

    return first.hyperprior == second.hyperprior and all(
        np.allclose(a, b, atol=1e-8) for a, b in zip(forms(first), forms(second), strict=True)
    )


def _with_rivals(prior: JointPrior) -> set[tuple[Any, ...]]:
    parts = zip(prior.shapes, prior.location, prior.scale, map(bytes, prior.matrix), strict=True)
    return {part for part in parts if part[0].rivals()}


@numerical_work()
def _has_one_mode_here(fit: Posterior, spec: ModelSpec) -> bool:
    """Whether another model's posterior has one mode, where it is much like the fit's."""
    problems = [
        at_likely_scales(m.log_posterior(fit.solution.extra_rows)).without_groups()
        for m in (fit.spec, spec)
    ]
    (own, *others), (new, *more) = map(find_modes, problems)
    has_mixture = any(shape.mixture for posterior in problems for shape in posterior.prior.shapes)
    return not (others or more or has_mixture) and own.covers(new)
