"""What a prior did to a posterior, against the posterior under another."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.margin import Margin
from bayesbin.errors import BayesbinWarning
from bayesbin.inference.samplers.independence.proposal import normalised
from bayesbin.model import ModelSpec, Posterior
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.reweighting import (
    prior_change,
    refitted_under,
    require_posterior,
    trusted,
)

MUCH_WIDER = 4.0  # times the default priors' scales
SMALL_SHARE, SMALL_SHIFT = 0.1, 0.25
_NOISE = 0.1  # posterior SDs by which a limit can cross the null without the prior's doing


@dataclass(frozen=True, eq=False)
class Quantities:
    """Draws of each measure of each contrast, on the scale of its interval, then of parameters."""

    labels: pd.DataFrame  # `kind`, `quantity`, and the `subject` that measures share
    draws: Array  # by quantity and draw
    nulls: Array

    @classmethod
    def of(cls, fit: Posterior, effects: Effects | None) -> "Quantities":
        found: list[tuple[str, str, str, Array, float]] = []
        margin = None if effects is None else effects.margin
        for name, measure in () if effects is None else effects.measures.items():
            # A ratio of means that can be negative says nothing.
            if measure.null == 0 or measure.log_scale or (margin and margin.measure == name):
                assert effects is not None
                values = effects.measure(name).map(measure.scale.apply).points.T
                # Under a margin, whether there is an effect at all is no longer the conclusion.
                is_judged = margin is None or margin.measure == name
                null = measure.scale.apply(effects.threshold(name)) if is_judged else np.nan
                cells = zip(effects.cell_names, values, strict=True)
                found += [("effect", f"{name} ({cell})", cell, x, null) for cell, x in cells]
        design = fit.spec.design
        slopes = set(design.names) - set(design.baselines)
        for name, x in zip(
            fit.spec.data.parameter_names, fit.solution.reported.points.T, strict=True
        ):
            found.append(
                ("parameter", name, name, x, 0 if name in slopes and not margin else np.nan)
            )
        labels = pd.DataFrame([row[:3] for row in found], columns=["kind", "quantity", "subject"])
        return cls(labels, np.array([row[3] for row in found]), np.array([row[4] for row in found]))

    def figures(self, weights: Array | None = None) -> Array:
        """By quantity: the median, the SD, and the limits of the 95% interval."""
        weights = np.ones(self.draws.shape[1]) if weights is None else weights
        return np.array([_figures(x[~np.isnan(x)], weights[~np.isnan(x)]) for x in self.draws])


def _figures(draws: Array, weights: Array) -> Array:
    if not len(draws):
        return np.full(4, np.nan)
    order = draws.argsort()
    draws, weights = np.clip(draws[order], -1e100, 1e100), weights[order] / weights.sum()
    least, low, median, high, most = np.interp(
        [0.005, 0.025, 0.5, 0.975, 0.995], weights.cumsum() - weights / 2, draws
    )
    # A ratio's or a rate's few far draws would otherwise decide its SD.
    within = np.clip(draws, least, most)
    return np.array([median, np.sqrt(weights @ (within - weights @ within) ** 2), low, high])


def null_in_words(margin: Margin | None) -> str:
    return "no effect" if margin is None else f"the margin of {margin}"


def widened(spec: ModelSpec) -> ModelSpec:
    """With much wider default priors, and the same given ones."""
    return spec.replace(priors=replace(spec.priors, widening=MUCH_WIDER))


def influence(
    fit: Posterior,
    effects: Effects | None,
    reference: ModelSpec,
    ask: Callable[[Posterior], Effects],
) -> pd.DataFrame:
    """For each quantity, what the fit's priors did that those of `reference` do not.

    `prior_share` is their share of the posterior precision, `shift` how far they moved the median,
    in the reference's SDs, and `conclusion_changed` whether just one interval holds the null,
    which is the margin if the effects have one.
    """
    own = Quantities.of(fit, effects)
    log_weights = prior_change(fit, reference)
    if log_weights is not None and trusted(log_weights):
        other = own.figures(normalised(log_weights))
    else:
        with unchecked(), warnings.catch_warnings(action="ignore", category=BayesbinWarning):
            # More draws than usual, since two runs' noise must not pass for the prior's doing.
            refit = refitted_under(fit, reference, _longer(fit))
            asked = None if effects is None else ask(refit)
        other = Quantities.of(
            refit if asked is None else require_posterior(asked.fit), asked
        ).figures()
    with numerical_work():
        mine, nulls = own.figures(), own.nulls[:, None]
        sides = [np.sign(figures[:, 2:] - nulls).sum(axis=1) for figures in (mine, other)]
        nearer = np.abs(other[:, 2:] - nulls).argmin(axis=1) + 2
        limit_moved = np.abs(mine - other)[np.arange(len(mine)), nearer] > _NOISE * other[:, 1]
        return own.labels.assign(
            prior_share=np.nan_to_num(1 - (mine[:, 1] / other[:, 1]) ** 2),
            shift=np.nan_to_num((mine[:, 0] - other[:, 0]) / other[:, 1]),
            conclusion_changed=(np.abs(sides[0] - sides[1]) > 0) & limit_moved,
        )


def _longer(fit: Posterior) -> int:
    settings = fit.solution.run.settings
    least = 8000 if fit.sampler == "independence" else 4000
    return max(settings.draws, -(-least // settings.chains))


def is_small(table: pd.DataFrame) -> pd.Series:
    """Whether the priors did little, to every measure of a row's contrast."""
    small = (table.prior_share.abs() < SMALL_SHARE) & (table["shift"].abs() < SMALL_SHIFT)
    return (small & ~table.conclusion_changed).groupby([table.kind, table.subject]).transform("all")
