"""Exact, independent draws, where each risk has a Beta prior and people of its own."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.priors.beta import LinkedBeta
from bayesbin.priors.distributions import Beta, Prior, is_made_of, mixture_of, parts_of
from bayesbin.priors.joint import JointPrior


def conjugate_draws(posterior: LogPosterior, rng: np.random.Generator, count: int) -> Array | None:
    """Rows of the parameters, or None if the posterior is not one of independent Betas."""
    if (updated := conjugate_posterior(posterior)) is None:
        return None
    return updated.draw(rng, count)


def conjugate_posterior(posterior: LogPosterior) -> JointPrior | None:
    """The prior with each arm's events and non-events added, if that is the whole posterior."""
    prior, data = posterior.prior, posterior.likelihood
    if not all(is_made_of(shape, LinkedBeta) for shape in prior.shapes):
        return None
    if posterior.region is not None and len(posterior.region.rows) > posterior.size:
        return None
    arms = np.abs(data.rows.matrix @ prior.directions.T - 1) < 1e-9
    counts = zip(prior.shapes, data.events @ arms, (data.people - data.events) @ arms, strict=True)
    updated = replace(prior, shapes=tuple(_updated(*arm) for arm in counts))
    # Offsets, or a likelihood that is not plainly binomial, would show in the densities' ratio.
    z = np.random.default_rng(0).uniform(-0.2, 0.2, (8, posterior.size))
    centres = [parts_of(shape)[0][1].standard()[1:] for shape in updated.shapes]
    location, scale = np.transpose(centres)
    theta = (prior.location + prior.scale * (location + scale * z)) @ prior.directions
    gaps = posterior.log_density(theta) - updated.log_density(theta)
    return updated if np.ptp(gaps) < 1e-5 else None


def _updated(prior: Prior, events: float, others: float) -> Prior:
    weights, before = zip(*parts_of(prior), strict=True)
    after = [replace(p, risk=Beta(p.risk.alpha + events, p.risk.beta + others)) for p in before]
    new, old = ([special.betaln(p.risk.alpha, p.risk.beta) for p in x] for x in (after, before))
    shares = special.softmax(np.log(weights) + new - old)
    return mixture_of(list(zip(shares, after, strict=True)))
