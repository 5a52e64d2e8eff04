"""One model's updating under one normal prior after another, quickly enough for a slider."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.tabulated import TabulatedDensity
from bayesbin.inference.samplers.independence.proposal import effective_size, normalised
from bayesbin.model import Model, Posterior
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.priors.distributions import Normal
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.stated import OnAverageEffect
from bayesbin.sensitivity.updating import (
    Conversion,
    Subject,
    Updating,
    likelihood_of,
    sampled_prior,
    spans,
)

_LEAST_EFFECTIVE = 1000  # draws that a change of prior must leave counting
_MOST_KEPT = 40  # fits


@dataclass(frozen=True, eq=False)
class _Fitted:
    prior: Normal
    fit: Posterior
    effects: Effects | None
    effect: Array  # the draws on the link's scale

    def weights(self, prior: Normal) -> Array:
        return normalised(prior.log_density(self.effect) - self.prior.log_density(self.effect))


@dataclass(eq=False)
class Lesson:
    """The prior is on the exposure's average effect, for one contrast.

    A posterior comes from the draws of an earlier one where enough of them count, and otherwise
    from a fit. The likelihood is found once for each measure.
    """

    model: Model
    contrast: tuple[str, Any, float | None]  # the exposure, its values and its shift
    seed: int
    _fitted: list[_Fitted] = field(default_factory=list)
    _fixed: dict[str, tuple[Conversion, TabulatedDensity]] = field(default_factory=dict)

    def updating(self, prior: Normal, measure: str) -> Updating:
        (subject,) = Subject.each(self.model.spec, measure, *self.contrast)
        source = self._source(prior, subject)
        draws = subject.draws(source.fit, source.effects)
        if measure not in self._fixed:
            found = subject.translation(source.fit.spec)
            likelihood = likelihood_of(source.fit, subject, found, draws)
            self._fixed[measure] = Conversion.of(found, subject.measure), likelihood
        conversion, likelihood = self._fixed[measure]
        # In order, so that resampling adds next to no noise to a quantile.
        order, places = draws.argsort(), (np.arange(len(draws)) + 0.5) / len(draws)
        chosen = order[np.searchsorted(source.weights(prior)[order].cumsum(), places)]
        first = self._fitted[0]
        notes = first.fit.notes if first.effects is None else first.effects.notes
        notes = (*notes, *source.fit.solution.cautions)
        if not spans(density := conversion.density(prior), draws[chosen]):
            density = sampled_prior(self._under(prior, subject), subject, self.seed)
        return Updating(subject, density, likelihood, draws[chosen], notes)

    def converted(self, effects: list[float], measure: str) -> Array:
        """Effects on the link's scale, on that of a measure that has been shown."""
        conversion, _ = self._fixed[measure]
        return conversion.spline(np.clip(effects, *conversion.ends))

    def _source(self, prior: Normal, subject: Subject) -> _Fitted:
        # Weights towards a wider prior have a heavy tail, which their effective number can hide.
        wider = [one for one in self._fitted if one.prior.sigma >= prior.sigma]
        sizes = [effective_size(one.weights(prior)) for one in wider]
        if max(sizes, default=0) >= _LEAST_EFFECTIVE:
            return wider[np.argmax(sizes)]
        if not self._fitted:
            self._fitted.append(self._fit(prior, subject))
            return self._fitted[0]
        with unchecked():  # the link's check is the same under every prior
            self._fitted.append(self._fit(prior, subject))
        del self._fitted[1:-_MOST_KEPT]
        return self._fitted[-1]

    def _under(self, prior: Normal, subject: Subject) -> Model:
        stated = OnAverageEffect(prior).about(values=subject.values, shift=subject.shift)
        return self.model.with_priors({subject.exposure: stated})

    def _fit(self, prior: Normal, subject: Subject) -> _Fitted:
        fit = self._under(prior, subject).fit(random_seed=self.seed)
        effects = subject.effects(fit)
        fit = fit if effects is None else effects.fit
        return _Fitted(prior, fit, effects, subject.on_link_scale(fit))
