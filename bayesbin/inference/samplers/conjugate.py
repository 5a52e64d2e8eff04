"""Exact, independent draws, where each risk has a Beta prior and people of its own."""

from dataclasses import replace

import numpy as np
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.priors.beta import LinkedBeta
from bayesbin.priors.distributions import Beta, Prior, is_made_of, mixture_of, parts_of
from bayesbin.priors.joint import JointPrior


def conjugate_posterior(posterior: LogPosterior) -> JointPrior | None:
    """The prior with each arm's events and non-events added, if that is the whole posterior."""
    prior, data = posterior.prior, posterior.likelihood
    if not (data.is_sum_over_rows and all(is_made_of(s, LinkedBeta) for s in prior.shapes)):
        return None
    if posterior.region is not None and len(posterior.region.rows) > posterior.size:
        return None
    arms = np.abs(data.rows.matrix @ prior.directions.T - 1) < 1e-9
    counts = zip(prior.shapes, data.events @ arms, (data.people - data.events) @ arms, strict=True)
    updated = replace(prior, shapes=tuple(_updated(*arm) for arm in counts))
    # Offsets, or rows that are not the arms, would show in the densities' ratio.
    rng = np.random.default_rng(0)
    z = np.column_stack([_near_centre(shape, rng) for shape in updated.shapes])
    theta = (prior.location + prior.scale * z) @ prior.directions
    gaps = posterior.log_density(theta) - updated.log_density(theta)
    return updated if np.ptp(gaps) < 1e-5 else None


def _updated(prior: Prior, events: float, others: float) -> Prior:
    weights, before = zip(*parts_of(prior), strict=True)
    after = [replace(p, risk=Beta(p.risk.alpha + events, p.risk.beta + others)) for p in before]
    new, old = ([special.betaln(p.risk.alpha, p.risk.beta) for p in x] for x in (after, before))
    shares = special.softmax(np.log(weights) + new - old)
    return mixture_of(list(zip(shares, after, strict=True)))


def _near_centre(prior: Prior, rng: np.random.Generator) -> Array:
    """A few values that are clear of the boundary, however skewed the distribution is."""
    part = parts_of(prior)[0][1]
    shapes = np.array([part.risk.alpha, part.risk.beta])
    events, others = np.log(shapes + np.sqrt(shapes + 1) * rng.uniform(0.1, 1, (8, 2))).T
    return part.times * part.eta_at(events - others) + part.plus
