"""The prior that an effect rests on under the log and identity links."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.estimand import Estimand
from bayesbin.model.priors.combinations import PriorSpec
from bayesbin.model.priors.shrinkage import LEAST_BLOCK, NormalApproximation, Subgroups

if TYPE_CHECKING:
    from bayesbin.model.model import Model


@numerical_work()
def spec_for_effects(
    model: "Model",
    exposure: str,
    estimand: Estimand | None,
    extra_rows: DesignMatrix | None,
    near: Array,
) -> PriorSpec:
    """The model's own spec, the very object, where no other is needed."""
    spec = model.prior_spec
    if not (model.family.link.bounded and model.default_prior.follows_estimand):
        return spec
    wide, is_same = model, model.combinations.exposure == exposure
    if not is_same or spec.learnt_for is not None:
        wide = model.with_spec(replace(spec, exposure=exposure, learnt_for=None))
    has_log_odds = model.combinations.on_log_odds or wide.combinations.on_log_odds
    plain = spec if spec.learnt_for is None and (is_same or not has_log_odds) else wide.prior_spec
    main, crossed = model.columns_of(exposure)
    if (~main).sum() - model.design.has_intercept < LEAST_BLOCK:
        return plain

    if estimand is None:
        asked = Subgroups.each_coefficient(model, exposure)
        rows = np.eye(len(main))[main | crossed]
    else:
        means = estimand.mean_rows.matrix.reshape(len(estimand.strata), -1, len(main))
        asked = Subgroups.of(model, means, estimand.interventions)
        rows = np.vstack([*means, *(means[:, 1:] - means[:, :1])])
    if is_same and spec.learnt_for is not None and spec.learnt_for.key == asked.key:
        return spec

    posterior = wide.log_posterior(extra_rows).without_groups()
    start = model.scaling.theta(near)[: posterior.size]
    if posterior.region is None or not posterior.region.contains(start[None])[0]:
        start = posterior.start()
    approximation = NormalApproximation.of(posterior, rows @ model.scaling.linear.T, start)
    if approximation.cut_off_is_negligible():
        return plain
    learnt = model.with_spec(replace(spec, exposure=exposure, learnt_for=asked)).combinations
    blocks = [learnt.joint.matrix[list(block), : posterior.size] for block in learnt.blocks]
    return learnt.spec if blocks and not approximation.data_swamp(blocks) else plain
