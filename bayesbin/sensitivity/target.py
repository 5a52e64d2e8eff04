"""One contrast of an exposure, and the posteriors that normal priors on its effect give."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin.effects.interventions import choose_exposure
from bayesbin.errors import BayesbinError
from bayesbin.model import Fit, ModelSpec, Posterior
from bayesbin.model.priors.average_effect import AverageEffect, average_effects
from bayesbin.model.priors.choice import Placed, Statement, parameters_of
from bayesbin.priors.distributions import Normal, Prior
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.reweighting import effects_under, prior_change, require_posterior
from bayesbin.sensitivity.translation import Translation, translations


@dataclass(frozen=True, repr=False)
class NormalOnEffect(Normal, Statement):
    """A `Normal` that stays on one contrast's average effect when it is given in `priors=`.

    Like a coefficient, it is for each unit of the exposure, or for a level against the reference.
    """

    exposure: str = field(default="", kw_only=True)
    contrast: dict[str, Any] = field(default_factory=dict, kw_only=True, hash=False)

    def __repr__(self) -> str:
        return f"{self.plain} on the average effect of {self.exposure}"

    @property
    def plain(self) -> Normal:
        return Normal(self.mu, self.sigma)

    def parameters(self) -> dict[str, Any]:
        return {"mu": self.mu, "sigma": self.sigma}

    def standard(self) -> tuple[Prior, float, float]:
        return self.plain.standard()

    def affine(self, times: float, plus: float = 0.0) -> Prior:
        return self.plain.affine(times, plus)

    def resolve(self, model: Any, key: str, values: Any = None, shift: Any = None) -> list[Placed]:
        design, exposure = model.design, self.exposure
        own = np.compress(model.data.columns_of(exposure)[0], design.names)
        if key != exposure and not set(parameters_of(design, key)) & set(own):
            raise BayesbinError(
                f"This prior is on the average effect of '{exposure}', and was given for '{key}'. "
                f"For the same numbers on a coefficient, give bb.{self.plain}."
            )
        asked = self.contrast.values() if values is None and shift is None else (values, shift)
        effects = average_effects(model.data, exposure, *asked)
        return [Placed(effect, self.plain, None) for effect in effects]


@dataclass(frozen=True, eq=False)
class PriorTarget:
    """Its priors and its `values` are those of the combination `effect.row`."""

    effects: Effects  # under the fit's own priors
    effect: AverageEffect
    contrast: dict[str, Any]  # `values` and `shift`

    @classmethod
    def of(
        cls, fit: Fit, exposure: str | None, values: Any, shift: Any, check_link: bool, margin: Any
    ) -> "PriorTarget":
        spec = require_posterior(fit).spec
        exposure = choose_exposure(spec.design, exposure, spec.exposure)
        effect, *others = average_effects(spec.data, exposure, values, shift)
        if others:
            raise BayesbinError(
                f"'{exposure}' has several contrasts. Choose one with values=(a, b)."
            )
        contrast = {"values": values, "shift": shift}
        options = {"check_link": check_link, "margin": margin}
        return cls(fit.reported_effects(exposure, **contrast, **options), effect, contrast)

    @property
    def fit(self) -> Posterior:
        """The one behind the effects, which may be a refit with more risks kept valid."""
        return require_posterior(self.effects.fit)

    @cached_property
    def translation(self) -> Translation:
        return translations(self.fit.spec, self.effects.exposure, **self.contrast)[0]

    @property
    def default_prior(self) -> Normal:
        return Normal(0, np.linalg.norm(self.effect.row @ self.fit.spec.default_prior.root))

    @property
    def vanishes_at_zero(self) -> bool:
        """Whether nobody has an effect when the average one is 0."""
        spec, exposure = self.fit.spec, self.effects.exposure
        main, crossed = spec.data.columns_of(exposure)
        has_slopes = any(group.columns != ["Intercept"] for group in spec.design.groups)
        is_shifted = self.effects.contrasts.interventions[0].value is None
        return not (crossed.any() or has_slopes or (is_shifted and main.sum() > 1))

    def values(self, fit: Posterior) -> Array:
        return fit.solution.coefficients.points[:, : len(self.effect.row)] @ self.effect.row

    def draws(self, effects: Effects, measure: str) -> tuple[Array, Array]:
        """Of the combination, and of a measure on the scale of its interval."""
        measured = effects.measure(measure).map(effects.measures[measure].scale.apply)
        return self.values(require_posterior(effects.fit)), measured.points[:, 0]

    def spec_under(self, prior: Normal) -> ModelSpec:
        return self.fit.spec.with_priors({self.effects.exposure: self.placed(prior)})

    def placed(self, prior: Normal) -> NormalOnEffect:
        exposure = self.effects.exposure
        return NormalOnEffect(prior.mu, prior.sigma, exposure=exposure, contrast=self.contrast)

    def effects_of(self, fit: Posterior) -> Effects:
        exposure, margin = self.effects.exposure, self.effects.margin
        return fit.reported_effects(exposure, **self.contrast, margin=margin)

    def effects_under(self, prior: Normal, *, refit: bool = False) -> tuple[Effects, str]:
        """The effects, and whether they were "reweighted" or "refitted"."""
        spec = self.spec_under(prior)
        log_weights = None if refit else prior_change(self.fit, spec)
        return effects_under(self.effects, spec, log_weights, self.effects_of)
