"""Where to refit, so that a few fits span the posteriors of many priors."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.priors.distributions import Normal
from bayesbin.sensitivity.marginal_likelihood import Anchor, MarginalLikelihood
from bayesbin.sensitivity.reweighting import fixed_tables
from bayesbin.sensitivity.target import PriorTarget

_MOST_REFITS = 9
_REACH = 2.75  # SDs of each posterior that the fits must cover, which leaves 0.3% on each side
_SLACK = 0.05  # of the fits' span, that a posterior may reach beyond it
_WIDE_GAP = 4  # posterior SDs
_TOLERANCE = 0.05  # posterior SDs, of error within a gap
_NARROWEST = 0.6  # of the likelihood's SD: a narrower prior would hide the likelihood's slope


@dataclass(frozen=True, eq=False)
class Spanned:
    likelihood: MarginalLikelihood
    is_reached: Array  # by prior, whether its posterior lies where the fits can be trusted
    refits: int
    notes: tuple[str, ...]  # those of all the fits


def spanning(target: PriorTarget, measure: str, means: Array, sds: Array) -> Spanned:
    """Refit at each end that these priors' posteriors reach, and then in the gaps between.

    A fit in a gap is also a test: how far the others missed it shows the error in any other gap.
    """
    anchors, notes, methods = list[Anchor](), list[str](), list[str]()
    prior, tested, roughness = target.default_prior, None, np.inf
    while True:
        effects, method = target.effects_under(prior, refit=bool(anchors))
        x, y = target.draws(effects, measure)
        anchors.append(Anchor.of(x, y, prior.mu, prior.sigma, fixed_tables(effects.fit)))
        notes += effects.notes
        methods.append(method)
        if len(anchors) == 1:
            roughness = _expected_roughness(target) / anchors[0].sd
        elif tested is not None:
            foretold, width = tested
            roughness = abs(np.median(x) - foretold) / anchors[-1].sd / width**4
        with numerical_work():
            likelihood = MarginalLikelihood.of(anchors)
            limits = likelihood.limits(means, sds, _REACH)
            beyond = _beyond(likelihood, limits)
            gaps = _gaps(likelihood, limits, roughness)
            if not (beyond.any() or gaps) or methods.count("refitted") == _MOST_REFITS:
                break
            if beyond.any():
                prior, tested = _reaching(likelihood, means, sds, beyond), None
            else:
                prior, foretold = _in_gap(likelihood, *gaps[0])
                tested = None if _is_bent(*gaps[0]) else (foretold, Anchor.gap_to(*gaps[0]))
        if any((prior.mu, prior.sigma) == (a.prior_mean, a.prior_sd) for a in anchors):
            break
    is_reached = ~beyond.any(axis=0)
    for lower, higher in gaps:
        is_reached &= ~_within(limits, lower, higher)
    return Spanned(likelihood, is_reached, methods.count("refitted"), tuple(dict.fromkeys(notes)))


def _expected_roughness(target: PriorTarget) -> float:
    """A cubic's error over a gap of 1, where the likelihood is known to bend as the link does.

    Bounds on the risks, learnt scales, mixtures and missing values can each bend it faster.
    """
    spec = target.fit.spec
    is_plain = spec.frame.is_binary and not (spec.family.link.bounded or spec.imputations)
    has_rivals = any(prior.rivals() for prior in spec.priors.given.values())
    if not is_plain or has_rivals or spec.design.groups or spec.combinations.blocks:
        return np.inf
    etas = spec.data.likelihood.rows.matrix @ (target.effect.direction * spec.scaling.spread)
    return float(np.ptp(etas) ** 3 / 384)


def _beyond(likelihood: MarginalLikelihood, limits: Array) -> Array:
    """By side and prior, how far its posterior reaches past the fits."""
    low = min(anchor.quantile(0.003) for anchor in likelihood.anchors)
    high = max(anchor.quantile(0.997) for anchor in likelihood.anchors)
    return np.maximum(np.array([low - limits[0], limits[1] - high]) - _SLACK * (high - low), 0)


def _gaps(
    likelihood: MarginalLikelihood, limits: Array, roughness: float
) -> list[tuple[Anchor, Anchor]]:
    """Those that some posterior lies in and that may hide an error, the widest first."""
    gaps = [
        (lower, higher)
        for lower, higher in pairwise(likelihood.anchors)
        if _may_hide_error(lower, higher, roughness) and _within(limits, lower, higher).any()
    ]
    return sorted(gaps, key=lambda gap: -gap[0].gap_to(gap[1]))


def _within(limits: Array, lower: Anchor, higher: Anchor) -> Array:
    return (limits[1] > lower.quantile(0.99)) & (limits[0] < higher.quantile(0.01))


def _is_bent(lower: Anchor, higher: Anchor) -> bool:
    """Whether the likelihood is far from normal between them, as in a heavy or a flat tail."""
    least, most = sorted([lower.curvature, higher.curvature])
    return most > 0.2 * max(lower.sd, higher.sd) ** -2 and least < most / 5


def _may_hide_error(lower: Anchor, higher: Anchor, roughness: float) -> bool:
    gap = lower.gap_to(higher)
    if _is_bent(lower, higher) and lower.quantile(0.95) < higher.quantile(0.05):
        return True
    # A cubic spline's error grows as the fourth power of its step.
    return gap > _WIDE_GAP * max(lower.sd, higher.sd) and roughness * gap**4 > _TOLERANCE


def _aimed(likelihood: MarginalLikelihood, at: float, sd: float) -> Normal:
    """The prior of this SD whose posterior should peak there."""
    return Normal(at - sd**2 * float(likelihood.score(at)), sd)


def _reaching(likelihood: MarginalLikelihood, means: Array, sds: Array, beyond: Array) -> Normal:
    """The prior that reaches farthest, or a wider one with much the same posterior."""
    side, place = np.unravel_index(beyond.argmax(), beyond.shape)
    nearest = likelihood.anchors[-1 if side else 0]
    precision = max(nearest.curvature, (5 * nearest.sd) ** -2)
    if sds[place] >= (sd := _NARROWEST * precision**-0.5):
        return Normal(means[place], sds[place])
    return _aimed(likelihood, likelihood.modes(means[[place]], sds[[place]]).item(), sd)


def _in_gap(likelihood: MarginalLikelihood, lower: Anchor, higher: Anchor) -> tuple[Normal, float]:
    """A prior whose posterior should lie midway, and the median that is expected of it."""
    middle, sds = (lower.quantile(0.95) + higher.quantile(0.05)) / 2, (lower.sd, higher.sd)
    # In a heavy tail, a wide prior would let the posterior slide to one side.
    prior = _aimed(likelihood, middle, min(sds) if _is_bent(lower, higher) else 1.5 * max(sds))
    median = likelihood.quantiles(np.array([prior.mu]), np.array([prior.sigma]), np.zeros(1))
    return prior, median.item()
