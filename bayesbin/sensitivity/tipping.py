"""The tipping point: how sceptical a prior has to be for the conclusion to go."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin.arrays import Array
from bayesbin.effects.changes import choose_exposure
from bayesbin.errors import BayesbinError, proportion
from bayesbin.inference.proposal import normalised
from bayesbin.priors import Normal
from bayesbin.results.display import Sheet, Shown
from bayesbin.results.posterior import Posterior
from bayesbin.sensitivity.reweighting import prior_change, refitted, require_posterior, trusted
from bayesbin.sensitivity.translation import Translation, translations

_MOST_REFITS = 12


@dataclass(frozen=True, eq=False, repr=False)
class TippingPoint(Shown):
    """`prior` is the sceptical prior at which the interval reaches the null, or None."""

    translation: Translation
    ci_prob: float
    prior: Normal | None
    path: pd.DataFrame  # for each prior `sigma` tried, the `probability` of the effect's direction
    refits: int

    @property
    def people(self) -> float:
        """The worth of that prior: the size of a study that found no effect at all."""
        return 0.0 if self.prior is None else self.translation.worth(self.prior)

    def summary(self) -> pd.DataFrame:
        """That prior's central interval for each marginal measure."""
        rows = [
            (name, *self.translation.implied(self.prior, name, self.ci_prob)[1:])
            for name, measure in self.translation.model.measures.items()
            if measure.null is not None and self.prior is not None
        ]
        return pd.DataFrame(rows, columns=["measure", "ci_lower", "ci_upper"])

    @property
    def verdict(self) -> str:
        level = f"{self.ci_prob:.0%}"
        if self.prior is None:
            return f"Nothing tips: the {level} interval includes no effect under a weak prior too."
        measures = self.translation.model.measures
        name = next((key for key, m in measures.items() if m.log_scale), list(measures)[2])
        _, low, high = self.translation.figures(
            self.translation.implied(self.prior, name, self.ci_prob)
        )
        return (
            f"The {level} interval reaches no effect for someone who was {level} sure beforehand "
            f"that the {name} lies between {low} and {high}. That is like having "
            f"seen about {self.translation.worth_in_words(self.prior)}, with no effect at all."
        )

    def plot(self, ax: Any = None) -> Any:
        """The probability of the effect's direction, by the prior's worth. Returns the axes."""
        from bayesbin.plots.sensitivity import plot_tipping_point

        return plot_tipping_point(self, ax)

    def sheet(self) -> Sheet:
        found = self.translation
        if self.prior is None:
            widest = self.path[:1].rename(columns={"probability": "probability_of_direction"})
            return Sheet("Tipping point", {"Contrast": found.contrast}, widest, [self.verdict])
        facts = {"Contrast": found.contrast, f"Prior on {found.coefficient}": str(self.prior)}
        return Sheet("Tipping point", facts, self.summary(), [self.verdict])


def tipping_point(
    fit: Posterior,
    exposure: str | None = None,
    *,
    values: Any = None,
    shift: float | None = None,
    ci_prob: float = 0.95,
) -> TippingPoint:
    """The widest normal prior, centred on no effect, under which the interval reaches no effect.

    `values` and `shift` choose the contrast, as for `effects`.

    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> 400 < fit.tipping_point().people < 900
    True
    """
    model, needed = require_posterior(fit).model, (1 + proportion("ci_prob", ci_prob)) / 2
    exposure = choose_exposure(model.design, exposure, model.exposure)
    found, *others = translations(model, exposure, values, shift)
    if others:
        raise BayesbinError(f"'{exposure}' has several contrasts. Choose one with values=(a, b).")
    name, index = found.coefficient, model.design.names.index(found.coefficient)
    sigma = widest = model.default_priors[name].standard()[2]
    tried: list[tuple[float, float]] = []
    # A tail probability needs many draws, which only the default sampler gives cheaply.
    anchor, refits, more = (
        fit,
        0,
        2 if fit.sampler == "nuts" else max(32_000 // fit.run.settings.total, 1),
    )
    while refits < _MOST_REFITS:
        stretch = _reweighted(anchor, name, index, sigma, widest)
        if not stretch:
            anchor, refits = (
                refitted(fit, model.with_priors({name: Normal(0, sigma)}), more),
                refits + 1,
            )
            continue
        tried = [point for point in tried if point[0] > stretch[0][0]] + stretch
        widths, probabilities = np.transpose(stretch)
        crossed = probabilities < needed
        if crossed[0] and widths[0] == widest:
            return TippingPoint(found, ci_prob, None, _path(tried), refits)
        if crossed.any() and not crossed[0]:
            around = [crossed.argmax(), crossed.argmax() - 1]
            tipping = np.interp(needed, probabilities[around], widths[around])
            return TippingPoint(found, ci_prob, Normal(0, tipping), _path(tried), refits)
        guess = _normal_guess(anchor, name, index, needed)
        # Reweighting to a narrower prior is the safe direction, so aim a little wide.
        sigma = min(1.5 * widths[0], widest) if crossed[0] else min(1.2 * guess, widths[-1])
        anchor, refits = (
            refitted(fit, model.with_priors({name: Normal(0, sigma)}), more),
            refits + 1,
        )
    raise BayesbinError("The tipping point was not found. Refit with more draws=, and try again.")


def _reweighted(
    fit: Posterior, name: str, index: int, sigma: float, widest: float
) -> list[tuple[float, float]]:
    """Ever narrower priors from `sigma`, and the probability under each, while weights are safe."""
    draws, found = fit.coefficients.points[:, index], []
    for width in min(sigma, widest) * 0.93 ** np.arange(200):
        log_weights = prior_change(fit, fit.model.with_priors({name: Normal(0, width)}))
        if log_weights is None or not trusted(log_weights):
            break
        above = normalised(log_weights) @ (draws > 0)
        found.append((width, float(np.maximum(above, 1 - above))))
    return found


def _normal_guess(fit: Posterior, name: str, index: int, needed: float) -> float:
    """The tipping point if the likelihood were normal."""
    draws: Array = fit.coefficients.points[:, index]
    gradient, curvature = fit.model.priors[name].pull(np.zeros(1))
    precision = max(1 / draws.var() - curvature[0], 0)
    pull = draws.mean() / draws.var() - gradient[0]
    return max((pull / special.ndtri(needed)) ** 2 - precision, 1e-300) ** -0.5


def _path(tried: list[tuple[float, float]]) -> pd.DataFrame:
    table = pd.DataFrame(tried, columns=["sigma", "probability"])
    return table.sort_values("sigma", ascending=False, ignore_index=True)
