"""Effects under a changed posterior: by reweighting where that is safe, else by a refit."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bayesbin.arrays import Array
from bayesbin.blocks import numerical_work
from bayesbin.errors import BayesbinError
from bayesbin.inference.diagnostics import MOST_PARETO_K, pareto_k
from bayesbin.inference.expanded import expanded
from bayesbin.inference.modes import find_modes
from bayesbin.inference.proposal import effective_size, normalised
from bayesbin.model import Model
from bayesbin.priors import Prior
from bayesbin.results.effects import Effects
from bayesbin.results.posterior import Posterior

_LEAST_SHARE_KEPT = 0.5


def require_posterior(fit: Any) -> Posterior:
    if not isinstance(fit, Posterior) or fit.prior_only or fit.sampler == "supplied":
        raise BayesbinError("Prior sensitivity needs the posterior that model.fit() returns.")
    return fit


def log_prior(fit: Posterior, priors: Mapping[str, Prior]) -> Array:
    """At each draw, the log density of these priors for some of the model's parameters."""
    model, size = fit.model, len(fit.model.design.names)
    theta = model.scaling.theta(fit.coefficients.points[:, : len(model.priors)])
    values = np.hstack([theta[:, :size] / model.scaling.spread, np.exp(theta[:, size:])])
    by_name = dict(zip(model.priors, values.T, strict=True))
    return sum(
        (prior.log_density(by_name[n]) for n, prior in priors.items()), np.zeros(len(values))
    )


@numerical_work()
def log_likelihood(fit: Posterior) -> Array:
    """At each draw, by the same route as the sampler took."""
    problem = fit.model.problem(fit.extra_rows)
    if not fit.model.design.groups:
        problem = expanded(problem, find_modes(problem))
    return problem.likelihood.at_each(fit.model.scaling.theta(fit.coefficients.points))


def trusted(log_weights: Array) -> bool:
    """Whether the weights have a light tail, and leave enough of the draws counting."""
    if effective_size(normalised(log_weights)) < _LEAST_SHARE_KEPT * len(log_weights):
        return False
    with numerical_work():
        # Repeated draws tie in the tail, which would make it look heavy.
        return np.ptp(log_weights) < 1 or pareto_k(np.unique(log_weights)) < MOST_PARETO_K


def refitted(fit: Posterior, model: Model) -> Posterior:
    """Another model, sampled as this fit was."""
    asked = fit.run.settings
    return model.fit(
        draws=asked.draws, chains=asked.chains, sampler=asked.sampler, random_seed=asked.seed
    )


def effects_under(
    effects: Effects, model: Model, log_weights: Array | None, ask: Callable[[Posterior], Effects]
) -> tuple[Effects, str]:
    """The effects that `ask` would give for another model, and how they were found."""
    fit = require_posterior(effects.fit)
    if log_weights is None or not trusted(log_weights):
        return ask(refitted(fit, model)), "refitted"
    # Systematic resampling adds next to no noise, and leaves plain draws for every summary.
    count = len(log_weights)
    chosen = np.searchsorted(np.cumsum(normalised(log_weights)), (np.arange(count) + 0.5) / count)
    moved = replace(fit, model=model, coefficients=fit.coefficients.map(lambda v: v[chosen]))
    averages = effects.averages.map(lambda v: v[chosen])
    return replace(effects, averages=averages, fit=moved), "reweighted"


def prior_change(fit: Posterior, model: Model) -> Array | None:
    """Log weights that lead to another model's priors, or None where weights could mislead."""
    old = {name: prior for name, prior in fit.model.priors.items() if prior != model.priors[name]}
    new = {name: model.priors[name] for name in old}
    # A mixture or a heavy tail can raise a second mode where no draw lies, which no weight shows.
    if any(prior.rivals() for prior in (*old.values(), *new.values())):
        return None
    return log_prior(fit, new) - log_prior(fit, old)
