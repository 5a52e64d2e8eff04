"""An effect's prior, likelihood and posterior, as curves on one axis: its log, for a ratio."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import interpolate, special

from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.tabulated import TabulatedDensity
from bayesbin.effects.interventions import choose_exposure, contrasts
from bayesbin.effects.measures import CONDITIONAL, MEASURES, Measure, name_for_role
from bayesbin.errors import BayesbinError, choose, listing
from bayesbin.inference.profile_path import profile_path
from bayesbin.links import Link
from bayesbin.model import Fit, Model, ModelSpec, Posterior
from bayesbin.model.estimation.link_check import unchecked
from bayesbin.model.priors.average_effect import average_effects
from bayesbin.model.priors.table import LOG_ODDS_RATIO, is_shrunken, marginal_prior
from bayesbin.priors.distributions import Prior
from bayesbin.results.effects import Effects
from bayesbin.sensitivity.reweighting import refitted_under
from bayesbin.sensitivity.translation import Translation, translations

_USUAL_LOG, _FURTHEST_LOG = 7.0, 30.0  # of a ratio
_POINTS = 601


def contrasting_measures(spec: ModelSpec) -> dict[str, Measure]:
    """Those that an updating can be shown on."""
    if not spec.sampling.has_risks:
        return {"OR": replace(MEASURES["OR"], title=CONDITIONAL["OR"].title)}
    return {
        name: measure
        for name, measure in spec.data.measures.items()
        if measure.log_scale or measure.role == "difference"
    }


@dataclass(frozen=True)
class Subject:
    """One contrast of an exposure, on one measure."""

    exposure: str
    values: Any
    shift: float | None
    label: str
    name: str
    measure: Measure

    @classmethod
    def each(
        cls, spec: ModelSpec, name: str, exposure: str | None, values: Any, shift: float | None
    ) -> list[Self]:
        exposure = choose_exposure(spec.design, exposure, spec.exposure)
        measures = contrasting_measures(spec)
        if name in ("RD", "RR") and not spec.sampling.has_risks:
            raise BayesbinError(f'These data give no risks, and so no {name}. Use measure="OR".')
        if name in ("RD", "RR") and name not in measures:  # those of rates or means stand in
            like = name_for_role(spec.data.measures, MEASURES[name].role)
            name = like if like in measures else name_for_role(measures, "difference")
        measure = choose("measure", name, measures)
        compared, found = contrasts(spec.design, exposure, values, shift, False), []
        for pair, label in zip(compared.pairs, compared.labels, strict=True):
            first, second = (compared.interventions[j] for j in pair)
            if second.value is None:
                found.append(cls(exposure, None, second.plus, label, name, measure))
            else:
                found.append(cls(exposure, (first.value, second.value), None, label, name, measure))
        return found

    def effects(self, fit: Fit) -> Effects | None:
        """None where the data give no risks."""
        if not fit.spec.sampling.has_risks:
            return None
        return fit.effects(self.exposure, values=self.values, shift=self.shift)

    def on_link_scale(self, fit: Fit) -> Array:
        """The draws of the average effect."""
        (effect,) = average_effects(fit.spec.data, self.exposure, self.values, self.shift)
        return effect.step * fit.solution.coefficients.points[:, : len(effect.row)] @ effect.row

    def draws(self, fit: Fit, effects: Effects | None) -> Array:
        if effects is None:
            return self.on_link_scale(fit)
        with np.errstate(all="ignore"):
            return self.measure.scale.apply(effects.measure(self.name).points[:, 0])

    def translation(self, spec: ModelSpec) -> Translation | None:
        if not spec.sampling.has_risks:
            return None
        return translations(spec, self.exposure, self.values, self.shift)[0]


@dataclass(frozen=True, eq=False)
class Conversion:
    """From the scale that a prior is on to the measure's, at the data's overall risk."""

    spline: Any
    # Of the log of that risk, by which a difference of risks has more or less room.
    error: float = 0.0

    @classmethod
    def of(cls, found: Translation | None, measure: Measure, on_log_odds: bool = False) -> Self:
        # A conditional odds ratio needs none. Nor does a bounded link's own measure, whose prior
        # is better known as it was stated than as cut off at any one risk.
        if found is None or (_is_own(measure, found.spec.family.link) and not on_log_odds):
            ends = np.clip([-_FURTHEST_LOG, _FURTHEST_LOG], *measure.bounds)
            return cls(interpolate.CubicSpline(ends, ends))
        people = found.spec.frame.people.sum()
        # Two rows of person-time may hold any number of events.
        events = found.spec.frame.events.sum() * (found.spec.family.outcome == "count")
        reach = np.arcsinh(4 * np.sqrt(max(people, events)))
        values = np.sqrt(found.variance / people) * np.sinh(np.linspace(-reach, reach, 41))
        risks = found.risks(values)
        # The last possible effect lies somewhere before the first impossible one.
        if len(edges := np.flatnonzero(np.diff(np.isnan(risks[0])))):
            between = np.linspace(values[edges], values[edges + 1], 12)[1:-1].ravel()
            values, risks = np.append(values, between), np.hstack([risks, found.risks(between)])
        with np.errstate(all="ignore"):
            given = np.log(MEASURES["OR"].of(*risks)) if on_log_odds else values * found.effect.step
            effect = measure.scale.apply(measure.of(*risks))
        kept = np.flatnonzero(np.isfinite(given + effect))
        kept = kept[given[kept].argsort()]
        kept = kept[_steady(given[kept], np.gradient(effect[kept], given[kept]))]
        rarer = found.spec.sampling.outcome_totals.min() if measure is MEASURES["RD"] else np.inf
        return cls(interpolate.CubicSpline(given[kept], effect[kept]), (rarer + 1) ** -0.5)

    @property
    def ends(self) -> Array:
        return self.spline.x[[0, -1]]

    def density(self, prior: Prior) -> TabulatedDensity:
        values = _between(self.ends)
        if prior.proper:  # which may be far narrower, or have narrow parts
            drawn = prior.draw(np.random.default_rng(0), 2000)
            inner = np.quantile(drawn, np.linspace(0.005, 0.995, 100))
            around = _between(inner[[0, -1]] + np.ptp(inner) * np.array([-1, 1]))
            values = np.unique(np.clip(np.concatenate([values, inner, around]), *self.ends))
        values = values[_steady(values, self.spline(values, 1))]
        logs = prior.log_density(values) - np.log(np.abs(self.spline(values, 1)))
        found = TabulatedDensity.of(self.spline(values), np.exp(logs - logs.max()))
        if not self.error or found.heights[[0, -1]].max() * np.ptp(found.points) < 0.05:
            return found
        # A wide prior reaches the edge of that room, which is only as sharp as the risk is known.
        factors = np.exp(self.error * special.ndtri(np.linspace(0.002, 0.998, 250)))
        return found.times(factors, MEASURES["RD"].bounds)


def _between(ends: Array) -> Array:
    return np.linspace(ends[0], ends[1], _POINTS)


def _is_own(measure: Measure, link: Link) -> bool:
    return link.bounded and bool(measure.role) and measure.scale.name == link.name


def _steady(given: Array, slopes: Array) -> slice:
    """The stretch around no effect before the measure levels off, as a difference of risks must."""
    centre = np.abs(given).argmin()
    level = np.flatnonzero(slopes / slopes[centre] < 0.01)
    before, after = level[level < centre], level[level > centre]
    return slice(before.max(initial=-1) + 1, after.min(initial=len(slopes)))


@dataclass(frozen=True, eq=False)
class Updating:
    """The likelihood is scaled to an area of 1, like the two densities."""

    subject: Subject
    prior: TabulatedDensity
    likelihood: TabulatedDensity
    draws: Array  # of the posterior
    notes: tuple[str, ...]

    @classmethod
    def of(cls, fit: Fit, subject: Subject) -> Self:
        if not isinstance(fit, Posterior) or fit.prior_only or fit.sampler == "supplied":
            raise BayesbinError(
                "A prior, a likelihood and a posterior need the fit that model.fit() returns."
            )
        effects = subject.effects(fit)
        fit = fit if effects is None else effects.fit
        draws, found = subject.draws(fit, effects), subject.translation(fit.spec)
        notes = [*(fit.notes if effects is None else effects.notes), *_other_priors(fit, subject)]
        prior = _prior(fit, subject, found)
        if not spans(prior, draws):
            prior = sampled_prior(fit.model, subject, fit.random_seed)
        return cls(subject, prior, likelihood_of(fit, subject, found, draws), draws, tuple(notes))

    @property
    def posterior(self) -> TabulatedDensity:
        return TabulatedDensity.of_draws(self.draws)


def _other_priors(fit: Posterior, subject: Subject) -> list[str]:
    spec = fit.spec
    own = np.compress(np.any(spec.data.columns_of(subject.exposure), axis=0), spec.design.names)
    arms = {arm.coefficient: name for name, arm in spec.priors.arms.items()}
    others = [arms.get(name, name) for name in spec.combinations.given if name not in own]
    if "risk1" in spec.priors.arms:  # then the drawn prior comes from both arms' own
        others = [name for name in others if name not in arms.values()]
    note = f"The posterior rests on the priors for {listing(others, 4)} too, which are not drawn."
    return [note] * bool(others)


def _prior(fit: Posterior, subject: Subject, found: Translation | None) -> TabulatedDensity:
    spec = fit.spec
    (effect,) = average_effects(spec.data, subject.exposure, subject.values, subject.shift)
    has_closed_form = not (
        is_shrunken(spec.combinations, effect.row) or "risk1" in spec.priors.arms
    )
    if has_closed_form and (found is None or spec.data.constant is not None):
        if (entry := spec.prior_entries[effect.coefficient]).on == LOG_ODDS_RATIO:
            assert isinstance(entry.prior, Prior)
            return Conversion.of(found, subject.measure, on_log_odds=True).density(entry.prior)
        prior = marginal_prior(spec.combinations, effect.row).affine(effect.step)
        return Conversion.of(found, subject.measure).density(prior)
    return sampled_prior(fit.model, subject, fit.random_seed)


def spans(prior: TabulatedDensity, draws: Array) -> bool:
    """With next to no events, a prior that is converted at the overall risk may not."""
    return bool(((draws < prior.points[0]) | (draws > prior.points[-1])).mean() < 0.1)


def sampled_prior(model: Model, subject: Subject, seed: int) -> TabulatedDensity:
    alone = model.sample_prior(random_seed=seed)
    return TabulatedDensity.of_draws(subject.draws(alone, subject.effects(alone)))


def likelihood_of(
    fit: Posterior, subject: Subject, found: Translation | None, draws: Array
) -> TabulatedDensity:
    """The profile likelihood or, where the rows are not independent, the integrated one."""
    spec = fit.spec
    if (
        found is None
        or spec.design.groups
        or not spec.sampling.are_independent_people
        or spec.imputations
    ):
        return _integrated(fit, subject)
    ends, step = subject.measure.bounds, np.ptp(np.nanquantile(draws, [0.16, 0.84])) / 4
    if subject.measure.log_scale:  # where the likelihood may never fall
        reach = max(_USUAL_LOG, np.nanquantile(np.abs(draws), 0.999) + 8 * step)
        ends, step = (-reach, reach), min(step, 0.5)
    with numerical_work():
        flat = spec.data.log_likelihood(fit.solution.extra_rows)
        start = spec.scaling.theta(fit.solution.coefficients.points.mean(axis=0))
        function = _with_gradient(found, subject.measure)
        values, roots = profile_path(flat, function, start, step, ends)
    points = np.interp(np.linspace(0, len(values) - 1, _POINTS), np.arange(len(values)), values)
    roots = interpolate.PchipInterpolator(values, roots)(points)
    return TabulatedDensity.of(points, np.exp(-(roots**2) / 2))


def _with_gradient(found: Translation, measure: Measure) -> Callable[[Array], tuple[float, Array]]:
    """The marginal effect as a function of the standardised parameters."""
    assert found.stratum is not None
    link, shares = found.spec.family.link, found.stratum.people * found.stratum.weights
    shares = shares / shares.sum()

    @lru_cache(maxsize=1)  # Newton's method asks twice at each point
    def function(key: bytes) -> tuple[float, Array]:
        theta = np.frombuffer(key)
        etas = [rows.eta(theta) for rows in found.scenarios]
        risks = np.array([link.inverse(eta, NUMPY) @ shares for eta in etas])
        # An imaginary step gives the derivatives exactly, however small a risk is.
        moved = measure.scale.apply(measure.of(*(risks[:, None] + 1e-100j * np.eye(2))))
        gradient = np.zeros(len(theta))
        for by_risk, eta, rows in zip(moved.imag * 1e100, etas, found.scenarios, strict=True):
            slopes = shares * np.exp(link.log_slope(eta)) @ rows.matrix
            gradient[: len(slopes)] += by_risk * slopes
        return float(measure.scale.apply(measure.of(*risks))), gradient

    return lambda theta: function(theta.tobytes())


def _integrated(fit: Posterior, subject: Subject) -> TabulatedDensity:
    """The posterior under the default priors, which are wide, divided by its prior."""
    spec = fit.spec
    with unchecked():
        if spec.combinations.given:
            fit = refitted_under(fit, spec.replace(priors=spec.priors.without_given()))
        effects = subject.effects(fit)
    posterior = TabulatedDensity.of_draws(subject.draws(fit, effects))
    points = _between(posterior.quantile([0.0005, 0.9995]))
    prior = _prior(fit, subject, subject.translation(fit.spec)).at(points)
    return TabulatedDensity.of(points, posterior.at(points) / np.where(prior > 0, prior, np.inf))
