"""Where a multilevel model's chains begin: Newton's steps, with an update of the SDs after each."""

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.inference.density import LogPosterior
from bayesbin.inference.grouped_likelihood import GroupedLikelihood
from bayesbin.inference.modes import Mode
from bayesbin.inference.samplers.hmc.group_coordinates import GroupCoordinates, scale_spreads

_MOST_STEPS = 12
_LONGEST_MOVE = 2.0  # of anyone's linear predictor in one step, in the family's units
_LONGEST_CHANGE = 1.5  # of a log SD
_PAIRS = 4
_AUXILIARY_CHANGES = np.sinh(np.linspace(-5, 5, 15)) / 40


def starting_points(
    posterior: LogPosterior, data: GroupedLikelihood, mode: Mode, rng: np.random.Generator
) -> Array:
    """A few rows of valid parameters near the posterior. `mode` is that without the groups."""
    layout, theta = posterior.layout, np.zeros(posterior.size)
    theta[: layout.ungrouped] = 0.99 * mode.theta + 0.01 * posterior.without_groups().start()
    theta[layout.log_sds] = posterior.prior.location[layout.log_sds] - 1
    longest, points = _LONGEST_MOVE * data.family.unit(data.observed), theta[None]
    # Beside a boundary the information is overstated, which would shrink an SD to nothing.
    least = theta[layout.log_sds] - (np.inf if posterior.region is None else 1.5)
    effects = slice(layout.with_priors, layout.size)
    for _ in range(_MOST_STEPS):
        coordinates = GroupCoordinates.of(posterior, data.approximated(points))
        positions = np.zeros((1 + _PAIRS, coordinates.width))
        positions[:, layout.auxiliary] = theta[layout.auxiliary]
        positions[1:, effects] = rng.standard_normal(positions[1:, effects].shape)
        mean, *draws = coordinates.theta(positions)[:, : layout.size]
        move = np.abs(data.rows.eta(mean) - data.rows.eta(theta)).max()
        steps = theta + min(longest / move, 1) * 0.5 ** np.arange(12)[:, None] * (mean - theta)
        if posterior.region is not None:
            steps = np.vstack([steps[posterior.region.contains(steps)][1:], theta])
        theta, change = steps[0], _towards_likely_sds(coordinates, mean)
        theta[layout.log_sds] = np.maximum(theta[layout.log_sds] + change, least)
        points = theta[None]
        if posterior.region is None:
            # The curvature at the mode alone would understate the SD of many small groups.
            away = np.array(draws) - mean
            usual = np.abs(data.rows.eta(away) - data.rows.offset).mean()
            points = theta + min(longest / usual / 2, 1) * np.vstack([away, -away])
        spreads = scale_spreads(coordinates.terms, theta)[layout.log_sds]
        has_settled = move < longest / 5 and (np.abs(change) < spreads / 2).all()
        if layout.has_auxiliary:
            rise = _towards_likely_auxiliary(posterior, points[::_PAIRS])
            points[:, layout.auxiliary] = theta[layout.auxiliary] = theta[layout.auxiliary] + rise
            has_settled &= abs(rise) < 0.1
        if has_settled:
            break
    return points


def _towards_likely_sds(coordinates: GroupCoordinates, mean: Array) -> Array:
    """A change in the log SDs, by MacKay's update, which needs far fewer rounds than EM."""
    layout, prior = coordinates.posterior.layout, coordinates.posterior.prior
    change, pull = np.zeros(layout.size), prior.gradient(mean[None])[0]
    for effects in coordinates.terms:
        places = effects.term.log_sd
        squares = (mean[effects.term.effects] ** 2).sum(axis=1) * np.exp(-2 * mean[places])
        known = effects.reliabilities(mean).sum(axis=1)
        # The log posterior's slope is their difference, and both are kept positive.
        up, down = squares + np.maximum(pull[places], 1), known + np.maximum(1 - pull[places], 0)
        change[places] = np.log(up / down) / 2
    return np.clip(change[layout.log_sds], -_LONGEST_CHANGE, _LONGEST_CHANGE)


def _towards_likely_auxiliary(posterior: LogPosterior, points: Array) -> float:
    """The best of a few changes in its log. Without the groups, it took up their variation."""
    tried = np.repeat(points[None], len(_AUXILIARY_CHANGES), axis=0)
    tried[..., posterior.layout.auxiliary] += _AUXILIARY_CHANGES[:, None, None]
    heights = posterior.log_density_within(np.vstack(list(tried))).reshape(len(tried), -1)
    return _AUXILIARY_CHANGES[heights.sum(axis=1).argmax()]
