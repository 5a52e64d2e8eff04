"""A map of the conclusion over normal priors on the effect, by their means and SDs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY, Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.effects.margin import Margin, checked_threshold
from bayesbin.effects.measures import Measure
from bayesbin.effects.uncertainty import COLUMNS, sorted_summary
from bayesbin.errors import BayesbinError, choose, finite_number, plural, proportion
from bayesbin.io.rounding import number
from bayesbin.model import Fit
from bayesbin.results.display import Printable, Summary
from bayesbin.results.effects import Effects
from bayesbin.results.thresholds import Event, shown_probability
from bayesbin.sensitivity.anchoring import spanning
from bayesbin.sensitivity.inversion import values_for
from bayesbin.sensitivity.target import PriorTarget

MOST_PRIORS = 10_000
_Z = special.ndtri(0.975)  # a prior is converted through its 95% limits
_WIDEST = 60.0  # on a log scale, past which a ratio overflows
_HIGHEST_CI_PROB = 0.99
_ENOUGH_EVENTS = 30
_FEW_EVENTS = (
    "With so few events the overall risk is uncertain, so priors that are converted at it are "
    "looser on the RD than their SDs say. Under the identity link they are on the RD itself."
)
_SHOWN = 7  # means, and SDs, in the printed map


@dataclass(frozen=True, eq=False, repr=False)
class PriorGrid(Printable):
    """An effect under each normal prior of a grid, as `prior_grid` returns it.

    Attributes
    ----------
    measure : str
        The measure that the priors, and the figures, are on.
    means, sds : numpy.ndarray
        The priors' means and standard deviations. For a ratio, both are on its log.
    effects : Effects
        The effects under the fit's own priors.
    refits : int
        How many times the model was refitted.
    notes : tuple of str
        Everything about the result that needs care.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> fit.prior_grid("RR", means=[-0.2, 0, 0.2], sds=[0.1, 0.5]).below_null.shape
    (3, 2)
    """

    measure: str
    means: Array
    sds: Array
    effects: Effects
    refits: int
    notes: tuple[str, ...]
    quantiles: Array  # by prior, evenly spread values of the measure; NaN where there are none

    @property
    def event(self) -> Event:
        """That the measure is below no effect, or below the margin.

        :meta private:
        """
        return Event(self.measure, None, self.effects.threshold(self.measure))

    @property
    def below_null(self) -> Array:
        """By mean and SD, the posterior probability of being below no effect, or the margin."""
        return special.ndtr(self.scores)

    @cached_property
    def scores(self) -> Array:
        """The normal scores of `below_null`.

        :meta private:
        """
        values, scale = self.quantiles, self.effects.measures[self.measure].scale
        size, rows = values.shape[1], np.arange(len(values))
        known = special.ndtri((np.arange(size) + 0.5) / size)
        count = (values < self.event.below).sum(axis=1)
        # Past the last value the tail is taken as normal, with the slope of its outer tenth.
        lower = np.where(count == size, size - size // 10, np.maximum(count - 1, 0))
        upper = np.where(count == 0, size // 10, np.minimum(count, size - 1))
        with numerical_work():
            low, high = (scale.apply(values[rows, j].astype(float)) for j in (lower, upper))
            way = (scale.apply(self.event.below) - low) / np.maximum(high - low, 1e-300)
        scores = known[lower] + way * (known[upper] - known[lower])
        return np.clip(scores, -1e6, 1e6).reshape(len(self.means), len(self.sds))

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the effect under each prior.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals, up to 0.99.

        Returns
        -------
        pandas.DataFrame
            A row for each `prior_mean` and `prior_sd`. `estimate`, `std_error`, `ci_lower` and
            `ci_upper` are on the measure's own scale. `below_null` is the posterior probability
            that the measure is below no effect, or below the margin.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> fit.prior_grid("RR", means=[0], sds=[0.1, 1]).summary().estimate.round(1).tolist()
        [0.9, 0.6]
        """
        if proportion("ci_prob", ci_prob) > _HIGHEST_CI_PROB:
            raise BayesbinError(
                f"A map holds its tails up to ci_prob={_HIGHEST_CI_PROB}. For wider intervals, use "
                "compare_priors()."
            )
        size = self.quantiles.shape[1]
        # These values stand at the middles of equal shares, and draws at their ends.
        widened = ci_prob * size / (size - 1)
        figures = np.full((len(self.quantiles), len(COLUMNS)), np.nan)
        if (is_found := ~np.isnan(self.quantiles[:, 0])).all():
            figures = sorted_summary(self.quantiles, widened)
        else:
            figures[is_found] = sorted_summary(self.quantiles[is_found], widened)
        means, sds = _each_pair(self.means, self.sds)
        columns = dict(zip(COLUMNS, figures.T.astype(float), strict=True))
        return pd.DataFrame(
            {"prior_mean": means, "prior_sd": sds, **columns, "below_null": self.below_null.ravel()}
        )

    def plot(self, ax: Any = None, *, ci_prob: float = 0.95) -> Any:
        """Draw a contour map of the probability over the priors, with the conclusion's edge.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.
        ci_prob : float, default 0.95
            The probability of the interval. On the edge, it just reaches no effect, or the margin.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> import bayesbin as bb
        >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
        >>> ax = fit.prior_grid("RR", means=[-0.5, 0, 0.5], sds=[0.1, 0.3, 1]).plot()
        """
        from bayesbin.plots.prior_grid import plot_prior_grid

        return plot_prior_grid(self, ax, proportion("ci_prob", ci_prob))

    @property
    def subject(self) -> str:
        """What the priors are on, such as "log RR"."""
        return "log " * self.effects.measures[self.measure].log_scale + self.measure

    def _printed(self) -> Summary:
        rows, columns = _spread_over(self.means), _spread_over(self.sds)
        shares = np.vectorize(shown_probability)(self.below_null[np.ix_(rows, columns)])
        table = pd.DataFrame(shares, columns=[f"sd {self.sds[j]:.3g}" for j in columns])
        table.insert(0, "prior_mean", [f"{self.means[i]:.3g}" for i in rows])
        sizes = f"{plural(len(self.means), 'mean')} by {plural(len(self.sds), 'SD')}"
        priors = f"{sizes} of the {self.subject}"
        if self.effects.measures[self.measure].log_scale:
            low, high = map(number, np.exp([self.means.min(), self.means.max()]))
            priors += f", centred on {self.measure} {low}" + f" to {high}" * (low != high)
        some = "" if shares.size == len(self.quantiles) else ", for some of the priors"
        facts = self.effects.stated_facts | {
            "Priors": priors,
            "Each": "is the bb.Interval of its 95% limits: normal on the link's scale",
            "Refits": str(self.refits),
            "Figures": f"{self.event}{some}; summary() has the effect under each",
        }
        title = f"{self.effects.title}, {self.effects.cell_names[0]}, over a grid of priors"
        return Summary(title, facts, table, self.notes)


def prior_grid(
    fit: Fit,
    measure: str,
    exposure: str | None = None,
    *,
    means: Any,
    sds: Any,
    values: Any = None,
    shift: float | None = None,
    margin: tuple[str, float] | None = None,
    check_link: bool = True,
) -> PriorGrid:
    """Map the conclusion over normal priors on the effect, so that readers can find their own.

    Each prior is converted as the `Interval` of its 95% limits would be, and the fit's other priors
    stay. The whole map takes a few refits, however many priors it has.

    Parameters
    ----------
    fit : Fit
        A posterior, from `model.fit()`.
    measure : str
        The measure that the priors are on, such as "RR". Data without risks have only "OR", which
        is then the conditional odds ratio.
    exposure : str, optional
        The variable whose effect is wanted. By default the model's exposure, or its only variable.
    means, sds : sequence of float
        The priors' means and standard deviations. For a ratio, both are on its natural log, so that
        a mean of 0 is no effect.
    values, shift : optional
        One contrast, as for `Fit.effects`.
    margin : (str, float), optional
        A non-inferiority margin on the same measure, which takes the place of "no effect".
    check_link : bool, default True
        Whether to refuse a log or identity link that cannot describe the data. See `Fit.effects`.

    Returns
    -------
    PriorGrid
        Print it, or use its `summary()` and `plot()`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> grid = bb.sensitivity.prior_grid(fit, "RR", means=[0, 0.5], sds=[0.1, 1])
    >>> (grid.below_null > 0.975).tolist()
    [[False, True], [False, True]]
    """
    means, sds = _axis("means", means), _axis("sds", sds, positive=True)
    limits.enforce(
        len(means) * len(sds), MOST_PRIORS, "Means x SDs", "A map needs about 40 of each."
    )
    target = PriorTarget.of(fit, exposure, values, shift, check_link, margin)
    effects = target.effects
    contrasts = {name: m for name, m in effects.measures.items() if m.null is not None}
    shown = choose("measure", measure, contrasts)
    _require_in_range(measure, shown, means, sds, effects.margin)
    centres, widths = _converted(target, measure, *_each_pair(means, sds))
    notes, is_stated = list[str](), np.isfinite(centres) & (widths > 0)
    if not is_stated.all():
        why = f"95% limits that no {measure} can reach {target.translation.where}"
        if not is_stated.any():
            raise BayesbinError(f"Every prior has {why}. Give smaller means= and sds=.")
        notes.append(_no_result(is_stated, f"with {why}."))
    spec = target.fit.spec
    if measure == "RD" and not spec.family.link.is_linear:
        notes += [_FEW_EVENTS] * bool(spec.sampling.outcome_totals.min() < _ENOUGH_EVENTS)
    found = spanning(target, measure, centres[is_stated], widths[is_stated])
    if not found.is_reached.all():
        why = f"whose posterior {plural(found.refits, 'refit')} did not reach."
        notes.append(_no_result(found.is_reached, f"{why} Use compare_priors() for those."))
    is_found = is_stated.copy()
    is_found[is_stated] = found.is_reached
    with numerical_work():
        null = shown.scale.apply(shown.null) if target.vanishes_at_zero else None
        draws = found.likelihood.measure_draws(centres[is_stated], widths[is_stated], null)
        quantiles = draws = np.clip(shown.scale.inverse(draws, NUMPY), *shown.bounds)
    if not is_found.all():
        quantiles = np.full((len(centres), draws.shape[1]), np.nan, draws.dtype)
        quantiles[is_found] = draws[found.is_reached]
    return PriorGrid(measure, means, sds, effects, found.refits, (*found.notes, *notes), quantiles)


def _no_result(has_one: Array, why: str) -> str:
    return f"There is no result for {plural(int((~has_one).sum()), 'prior')} {why}"


def _axis(name: str, given: Any, *, positive: bool = False) -> Array:
    values = np.atleast_1d(np.array(given, dtype=object))
    if values.ndim > 1 or not values.size:
        raise BayesbinError(f"{name}= takes a list of numbers, such as np.linspace(0.1, 1, 40).")
    return np.array([finite_number(f"Each of {name}=", x, positive=positive) for x in values])


def _each_pair(means: Array, sds: Array) -> tuple[Array, Array]:
    return means.repeat(len(sds)), np.tile(sds, len(means))


def _spread_over(values: Array) -> Array:
    return np.linspace(0, len(values) - 1, min(len(values), _SHOWN)).round().astype(int)


def _require_in_range(
    name: str, measure: Measure, means: Array, sds: Array, margin: Margin | None
) -> None:
    if margin is not None and margin.measure != name:
        raise BayesbinError(
            f"The margin is on the {margin.measure} and the map on the {name}. Use one measure."
        )
    if measure.log_scale and np.abs(means).max() + _Z * sds.max() > _WIDEST:
        raise BayesbinError(f"means= and sds= are on the log {name}, and are too large for that.")
    if not measure.log_scale:
        for mean in means:
            checked_threshold("A prior mean", mean, name, measure)


def _converted(target: PriorTarget, name: str, means: Array, sds: Array) -> tuple[Array, Array]:
    """Means and SDs on the link's scale, or NaN for a prior whose limits cannot be reached."""
    ends, step = means + np.outer([-_Z, _Z], sds), target.effect.step
    if target.fit.spec.sampling.has_risks:
        with numerical_work():
            x, y = target.draws(target.effects, name)
            spreads = [np.ptp(np.nanquantile(draws, [0.1, 0.9])) for draws in (x, y)]
            slope = np.sign(step) * spreads[1] / spreads[0]
            low, high = values_for(target.translation, name, ends, slope)
    else:
        low, high = ends / step
    return (low + high) / 2, np.abs(high - low) / (2 * _Z)
