"""The same effects from the priors alone, to set beside a posterior's."""

from dataclasses import replace

import numpy as np

from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.measures import outcome_measure
from bayesbin.effects.uncertainty import Draws
from bayesbin.model.priors.table import is_shrunken
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.translation import translations

_PRIOR_DRAWS = 8000


def prior_effects(effects: Effects) -> Effects:
    if (stated := _as_stated(effects)) is not None:
        return replace(effects, averages=stated)
    fit, estimand = effects.fit, effects.estimand
    prior = fit.model.sample_prior(random_seed=fit.random_seed).solution
    if estimand.link.bounded and not estimand.new_group:
        needed = DesignMatrix.stack([rows for part in estimand.scenarios() for rows in part])
        prior = prior.refit(fit.spec, needed)
    with numerical_work():
        return replace(effects, averages=prior.paired(estimand, effects.contrasts))


def _as_stated(effects: Effects) -> Draws | None:
    """The two risks under the exposure's own prior, at the data's overall risk, if it has one.

    Drawn with every other prior too, the baseline risk would be anything, and an RD mostly 0.
    """
    spec, interventions = effects.fit.spec, effects.contrasts.interventions
    own = np.compress(np.any(spec.data.columns_of(effects.exposure), axis=0), spec.design.names)
    if spec.priors.given.keys().isdisjoint(own) or spec.data.constant is None:
        return None
    if spec.priors.arms or not spec.sampling.has_risks:  # the baseline is stated, or plays no part
        return None
    rng, estimand = np.random.default_rng(0), replace(effects.estimand, origin=None, groups=None)
    cells = []
    for pair in effects.contrasts.pairs:
        first, second = (interventions[j] for j in pair)
        asked = (None, second.plus) if second.value is None else ((first.value, second.value), None)
        (found,) = translations(spec, effects.exposure, *asked)
        if is_shrunken(spec.combinations, found.effect.row) or not found.prior.proper:
            return None
        values = found.prior.draw(rng, _PRIOR_DRAWS)
        grid = np.quantile(values, np.linspace(0, 1, 201))
        with numerical_work():
            coef = np.zeros((len(grid), effects.fit.solution.coefficients.points.shape[1]))
            coef[:, : len(found.theta)] = spec.scaling.coefficients(found.at_overall_risk(grid))
            risks = estimand.averages(coef).take(pair, axis=-1)
        low, high = outcome_measure(spec.data.measures).bounds
        risks[~((risks >= low) & (risks <= high)).all(axis=-1)] = np.nan
        cells.append(
            np.transpose([np.interp(values, grid, x) for x in risks.reshape(len(grid), -1).T])
        )
    return Draws(
        np.stack([x.reshape(_PRIOR_DRAWS, -1, 2) for x in cells], axis=2).reshape(
            _PRIOR_DRAWS, -1, 2
        )
    )
