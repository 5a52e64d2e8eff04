"""The prior that an effect rests on under the log and identity links."""

from dataclasses import replace

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from bayesbin.model.priors.combinations import PriorSpec
from bayesbin.model.priors.shrinkage import LEAST_BLOCK, NormalApproximation, Subgroups
from bayesbin.model.spec import ModelSpec


@numerical_work()
def priors_for_effects(
    spec: ModelSpec,
    exposure: str,
    estimand: Estimand | None,
    extra_rows: DesignMatrix | None,
    near: Array,
) -> PriorSpec:
    """The model's own priors, the very object, where no others are needed.

    Without an `estimand`, the effect is the exposure's coefficients. `near` is a posterior mean.
    """
    priors = spec.priors
    if not (spec.family.link.bounded and spec.default_prior.follows_estimand):
        return priors
    wide, is_same = spec, spec.combinations.exposure == exposure
    if not is_same or priors.learnt_for is not None:
        wide = spec.replace(priors=replace(priors, exposure=exposure, learnt_for=None))
    has_log_odds = spec.combinations.on_log_odds or wide.combinations.on_log_odds
    plain = priors if priors.learnt_for is None and (is_same or not has_log_odds) else wide.priors
    main, crossed = spec.data.columns_of(exposure)
    if (~main).sum() - spec.design.has_intercept < LEAST_BLOCK:
        return plain

    if estimand is None:
        asked = Subgroups.each_coefficient(spec.data, exposure)
        rows = np.eye(len(main))[main | crossed]
    else:
        means = estimand.mean_rows.matrix.reshape(len(estimand.strata), -1, len(main))
        asked = Subgroups.of(spec.data, means, estimand.interventions)
        rows = np.vstack([*means, *(means[:, 1:] - means[:, :1])])
    if is_same and priors.learnt_for is not None and priors.learnt_for.key == asked.key:
        return priors

    posterior = at_likely_scales(wide.log_posterior(extra_rows)).without_groups()
    start = spec.scaling.theta(near)[: posterior.size]
    if posterior.region is None or not posterior.region.contains(start[None])[0]:
        start = posterior.start()
    approximation = NormalApproximation.of(posterior, rows @ spec.scaling.linear.T, start)
    if approximation.cut_off_is_negligible():
        return plain
    learnt = spec.replace(priors=replace(priors, exposure=exposure, learnt_for=asked)).combinations
    added = [block for block in learnt.blocks if block not in learnt.given_blocks]
    blocks = [learnt.joint.matrix[list(block), : posterior.size] for block in added]
    return learnt.spec if blocks and not approximation.data_swamp(blocks) else plain
