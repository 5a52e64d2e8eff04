"""The 2x2 table: risks, odds and their contrasts, beside the exact Beta posterior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin._numerics.arrays import Array
from bayesbin.classical.beta import BetaPosterior
from bayesbin.classical.counts import Arms, Counts
from bayesbin.classical.results import (
    CONTRASTS,
    WALD,
    ByMeasure,
    announced,
    checked_risks,
    identified,
    tests_as_facts,
    tests_table,
    with_errors,
)
from bayesbin.design.survey import Survey
from bayesbin.effects.measures import MEASURES, Measure, odds_ratio
from bayesbin.effects.uncertainty import DeltaMethod, Draws
from bayesbin.errors import BayesbinError, finite_number, listing
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.inference.sandwich import factor_covariance
from bayesbin.model import ModelSpec, Seed
from bayesbin.results.display import Summary

_DRAWS = 4000
_MOST_TABLES = 500
_NO_POSTERIOR = (
    "The exact Beta posterior has no valid form for a survey. For a posterior that allows for the "
    "design, use bb.logistic(..., survey=).fit()."
)
_MEASURES = {
    "risk0": MEASURES["risk0"],
    "risk1": MEASURES["risk1"],
    "odds0": Measure("Reference odds", lambda risk, _: risk / (1 - risk), log_scale=True),
    "odds1": Measure("Comparison odds", lambda _, risk: risk / (1 - risk), log_scale=True),
    **CONTRASTS,
}
_ON_LOG_SCALE = np.array([measure.log_scale for measure in _MEASURES.values()])


@dataclass(frozen=True, eq=False, repr=False)
class TwoByTwo(ByMeasure):
    """Crude risks, odds and their contrasts, as `two_by_two` returns them.

    `summary()` has the classical figures, and `posterior` the Bayesian ones.

    Attributes
    ----------
    counts : pandas.DataFrame
        The `events`, `people` and `risk` of each level. A survey's risks alone are weighted, and
        case-control data have none.
    cells : numpy.ndarray
        By contrast and arm, the events and the non-events.
    corrected : bool
        Whether a `correction` for zero cells was asked for.
    prior : tuple of float
        The two shapes of each risk's Beta prior.
    random_seed : int
        The seed of the posterior's draws.

    Examples
    --------
    >>> import bayesbin as bb
    >>> table = bb.classical.two_by_two("outcome ~ rx", bb.load_data("indo_rct"))
    >>> table.counts.events.tolist(), table.counts.people.tolist()
    ([52, 27], [307, 295])
    """

    counts: pd.DataFrame
    cells: Array  # by contrast and arm, the events and the non-events
    corrected: bool
    prior: tuple[float, float]
    random_seed: int
    arms: Arms

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the classical risks, odds, RD, RR and OR.

        The limits are Wald's. Where a cell is 0 they are Wilson's for risks and odds, MOVER's for
        the RD and RR, and exact for the OR, unless a `correction` was given for the odds and
        ratios.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns are `contrast`, `measure`, `estimate`, `std_error`, `ci_lower` and
            `ci_upper`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = bb.classical.two_by_two("outcome ~ rx", bb.load_data("indo_rct"))
        >>> table.summary().measure.tolist()
        ['risk0', 'risk1', 'odds0', 'odds1', 'RD', 'RR', 'OR']
        """
        table = super().summary(ci_prob)
        kept = np.isin(list(_MEASURES), list(self.measures))
        replaced = ~(_ON_LOG_SCALE & self.corrected)[kept]
        for name, cells in zip(self.labels.contrast, self.cells, strict=True):
            if not cells.all():
                rows = table.index[table.contrast == name][replaced]
                limits = _sparse_limits(cells, ci_prob)[kept]
                table.loc[rows, ["ci_lower", "ci_upper"]] = limits[replaced]
        return table

    @cached_property
    def posterior(self) -> BetaPosterior:
        """The exact posterior, from an independent Beta prior on each risk."""
        shapes = self.cells + self.prior
        rng = np.random.default_rng(self.random_seed)
        draws = Draws(rng.beta(shapes[..., 0], shapes[..., 1], (_DRAWS, *shapes.shape[:2])))
        facts = self.facts | {"Figures": "posterior median, MAD_SD and 95% interval"}
        note = "With a zero cell, the prior decides how far the ratios reach: try other priors."
        notes = (note,) * (not self.cells.all())
        share = "risk" if "risk0" in self.measures else "level's share of cases"
        title = f"Exact posterior, {self._prior_name} prior on each {share}"
        return BetaPosterior(title, facts, self.labels, self.measures, draws, notes, shapes)

    @property
    def _prior_name(self) -> str:
        return "Beta({:g}, {:g})".format(*self.prior)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Pearson's chi-squared test, without continuity correction, and Fisher's exact test."""
        from scipy import stats

        rows = []
        for name, cells in zip(self.labels.contrast, self.cells, strict=True):
            statistic = p_value = np.nan
            if cells.sum(axis=0).all():
                statistic, p_value, *_ = stats.chi2_contingency(cells, correction=False)
            rows.append((name, "Chi-squared test", statistic, 1.0, p_value))
            exact = stats.fisher_exact(cells.astype(int)).pvalue
            rows.append((name, "Fisher's exact test", np.nan, np.nan, exact))
        return tests_table(rows)

    def side_by_side(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Tabulate the classical and the posterior figures together.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns of `summary`, after a `method` that is "classical" or "posterior".

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = bb.classical.two_by_two("outcome ~ rx", bb.load_data("indo_rct"))
        >>> table.side_by_side().query("measure == 'RD'").estimate.round(2).tolist()
        [-0.08, -0.08]
        """
        tables = {"classical": self.summary(ci_prob), "posterior": self.posterior.summary(ci_prob)}
        both = pd.concat(tables, names=["method"]).reset_index("method")
        return both.sort_index(kind="stable").reset_index(drop=True)

    def plot(  # type: ignore[override]  # it has its own posterior, and no prior to overlay
        self, ax: Any = None, *, ci_prob: float = 0.95, measure: str | list[str] | None = None
    ) -> Any:
        """Draw the classical and the posterior intervals, with a panel for each measure.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or sequence of Axes, optional
            Where to draw, with one for each panel. By default a new figure is made.
        ci_prob : float, default 0.95
            The probability of the intervals.
        measure : str or list of str, optional
            The measures to draw, such as "RR". By default the contrasts: RD, RR and OR.

        Returns
        -------
        matplotlib.axes.Axes or numpy.ndarray
            The axes that were drawn on, as an array if there are several.

        Examples
        --------
        >>> import bayesbin as bb
        >>> table = bb.classical.two_by_two("outcome ~ rx", bb.load_data("indo_rct"))
        >>> ax = table.plot(measure="RR")
        """
        from bayesbin.plots.classical import plot_methods
        from bayesbin.plots.effects import chosen_measures

        measures = chosen_measures(self.measures, measure)
        return plot_methods(self.side_by_side(ci_prob), measures, self.title, ax, "method")

    @property
    def _counted(self) -> str:
        return "; ".join(f"{row[0]}: {row[1]:,} of {row[2]:,}" for row in self.counts.to_numpy())

    def _printed(self) -> Summary:
        facts = self.facts | {
            "Posterior": f"exact, {self._prior_name} priors; median, MAD_SD and 95% interval",
            "Counts": self._counted,
        }
        return Summary(
            self.title, facts | tests_as_facts(self.tests), self.side_by_side(), self.notes
        )


@dataclass(frozen=True, eq=False, repr=False)
class _SurveyTable(TwoByTwo):
    """Whatever rests on the cells alone would take the people to be a simple random sample."""

    def summary(self, ci_prob: float = 0.95) -> pd.DataFrame:
        return ByMeasure.summary(self, ci_prob)

    @cached_property
    def posterior(self) -> BetaPosterior:
        raise BayesbinError(_NO_POSTERIOR)

    @cached_property
    def tests(self) -> pd.DataFrame:
        chances = self.p_values().query("measure == 'OR'")
        name, df = "Design-based test of the OR", self.arms.spec.sampling.df
        return tests_table(
            [
                (contrast, name, abs(special.stdtrit(df, p / 2)), df, p)
                for contrast, p in zip(chances.contrast, chances.p_value, strict=True)
            ]
        )

    def side_by_side(self, ci_prob: float = 0.95) -> pd.DataFrame:
        table = self.summary(ci_prob)
        table.insert(0, "method", "design-based")
        return table

    def _printed(self) -> Summary:
        facts = self.facts | {"Counts": f"{self._counted} (unweighted; the risks are weighted)"}
        return Summary(self.title, facts | tests_as_facts(self.tests), self.summary(), self.notes)


def two_by_two(
    formula: str,
    data: Any,
    *,
    values: Any = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    case_control: bool = False,
    survey: Survey | None = None,
    correction: float = 0,
    prior: tuple[float, float] = (1, 1),
    random_seed: Seed = None,
) -> TwoByTwo:
    """Analyse a 2x2 table: crude risks, odds, RD, RR and OR, and their exact posterior.

    Nothing is adjusted for. A zero cell leaves a ratio at 0 or infinity, with limits that hold
    there.

    Parameters
    ----------
    formula : str
        The outcome and the exposure alone, as in "y ~ treated".
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    values : tuple, optional
        Two levels `(a, b)`, to compare b with a. By default each level is compared with the
        reference.
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    case_control : bool, default False
        Whether people were sampled by their outcome. Only the OR is then given.
    survey : Survey, optional
        The design of a complex survey. The risks are then weighted, the limits and the test
        allow for the design, and there is no exact posterior.
    correction : float, default 0
        An amount, such as 0.5, to add to the four cells of a table that has a zero cell. It is used
        for the odds and the ratios.
    prior : tuple of float, default (1, 1)
        The two shapes of each risk's Beta prior. The default is uniform, and (0.5, 0.5) is
        Jeffreys'.
    random_seed : int or numpy.random.Generator, optional
        Matters only to `.posterior.draws`.

    Returns
    -------
    TwoByTwo
        It has the classical `summary()` and `tests`, and the `posterior`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> trial = {"treated": [0, 1], "events": [0, 5], "n": [10, 10]}
    >>> table = bb.classical.two_by_two("events ~ treated", trial, trials="n")
    >>> round(table.posterior.probability("RD", above=0), 4)
    0.9938
    """
    spec = ModelSpec.read(
        formula,
        data,
        trials=trials,
        weights=weights,
        event=event,
        case_control=case_control,
        survey=survey,
    )
    if len(spec.design.formula.predictors) != 1:
        raise BayesbinError(
            f"A 2x2 table needs 'outcome ~ exposure', not '{formula}'. To adjust for other "
            "variables, use mantel_haenszel() or a regression."
        )
    if not isinstance(prior, tuple | list) or len(prior) != 2:
        raise BayesbinError(f"prior= takes a Beta's two shapes, such as (1, 1), not {prior!r}.")
    first, second = (finite_number("A shape of the prior", s, positive=True) for s in prior)
    if finite_number("correction", correction) < 0:
        raise BayesbinError(f"correction must be 0 or more, such as 0.5, not {correction!r}.")
    if survey is not None and (first, second) != (1, 1):
        raise BayesbinError(_NO_POSTERIOR)
    if survey is not None and correction:
        raise BayesbinError("correction= has no valid form for a survey. Leave it out.")
    arms = Arms.of(spec, None, values)
    return crude(spec, arms, correction, (first, second), resolve_seed(random_seed))


def crude(
    spec: ModelSpec,
    arms: Arms,
    correction: float = 0,
    prior: tuple[float, float] = (1, 1),
    seed: int = 0,
) -> TwoByTwo:
    counts = Counts.of(spec, arms, {})
    cells = np.stack([counts.events[0], (counts.people - counts.events)[0]], axis=-1)[arms.pairs]
    title, table = f"2x2 table of {arms.exposure}, not adjusted", counts.table(arms)
    if spec.sampling.survey is not None:
        shown, table["risk"] = _design_based(arms, counts.facts)
        return _SurveyTable(title, *shown, table, cells, False, prior, seed, arms)
    sparse, (measures, kept) = ~cells.all(axis=(1, 2)), identified(_MEASURES, spec)
    padded = cells + correction * sparse[:, None, None]
    estimates, errors = np.where(_ON_LOG_SCALE, _wald(padded), _wald(cells))
    errors[np.outer(sparse, ~(_ON_LOG_SCALE & bool(correction)))] = np.nan
    remedy = (
        f"so {correction:g} was added to each of its cells for the odds and the ratios. Its "
        "other limits are Wilson's for risks and MOVER's for the RD."
        if correction
        else "so Wald's method fails. Its limits are Wilson's for risks and odds, MOVER's for the "
        "RD and RR, and exact for the OR."
    )
    if not spec.sampling.has_risks:
        remedy = (
            f"so {correction:g} was added to each cell."
            if correction
            else "so its limits are exact."
        )
    note = f"The table for {listing(np.compress(sparse, arms.contrasts))} has a zero cell, {remedy}"
    return TwoByTwo(
        title,
        counts.facts | {"Figures": WALD + ", but see the note" * bool(sparse.any())},
        arms.labels,
        measures,
        with_errors(estimates[:, kept], errors[:, kept]),
        announced([note] * bool(sparse.any())),
        table,
        cells,
        bool(correction),
        prior,
        seed,
        arms,
    )


def _design_based(
    arms: Arms, facts: dict[str, str]
) -> tuple[tuple[Any, Any, Any, Any, Any], Array]:
    """The fields of `Estimates` after its title, and each level's weighted risk."""
    spec, count = arms.spec, len(arms.names)
    events, people = (np.bincount(arms.codes, c, count) for c in spec.sampling.weighted_counts)
    risks = events / people
    # A weighted mean's error is that of the weighted total of its people's deviations.
    frame, survey = spec.frame, spec.sampling.survey
    assert survey is not None
    sizes = np.column_stack([frame.people - frame.events, frame.events])
    row, outcome = np.nonzero(sizes)
    level = arms.codes[row]
    deviations = np.eye(count)[level] * ((outcome - risks[level]) / people[level])[:, None]
    totals, means = (one @ deviations for one in survey.gatherings(row, sizes[row, outcome]))
    found = DeltaMethod.around(risks, factor_covariance(totals.T @ totals - means.T @ means))
    paired, notes = checked_risks(replace(found, df=survey.df).map(lambda v: v[:, arms.pairs]))
    figures = paired.map(
        lambda v: np.stack([m.of(v[..., 0], v[..., 1]) for m in _MEASURES.values()], axis=-1)
    )
    facts = facts | {"Figures": "weighted estimate, design-based error and 95% t interval"}
    said = announced([*notes, *spec.sampling.cautions])
    return (facts, arms.labels, _MEASURES, figures, said), risks


def _wald(cells: Array) -> Array:
    """The estimates and the standard errors, by contrast and measure."""
    events, rest = cells.T
    risks = events / (events + rest)
    with np.errstate(all="ignore"):
        of_risk, of_log_odds = risks * (1 - risks) / (events + rest), 1 / events + 1 / rest
        contrasted = [terms.sum(axis=0) for terms in (of_risk, (1 - risks) / events, of_log_odds)]
        estimates = np.column_stack([measure.of(*risks) for measure in _MEASURES.values()])
        errors = np.sqrt(np.column_stack([*of_risk, *of_log_odds, *contrasted]))
        return np.array([estimates, np.where(_ON_LOG_SCALE, estimates * errors, errors)])


def _sparse_limits(cells: Array, ci_prob: float) -> Array:
    """The limits of each measure, for one table."""
    from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

    events, people, alpha = cells[:, 0], cells.sum(axis=1), 1 - ci_prob
    risks = events / people
    low, high = proportion_confint(events, people, alpha, method="wilson")
    low, high = np.where(risks == 0, 0, low), np.where(risks == 1, 1, high)

    def least_ratio(top: int, bottom: int) -> np.float64:
        # Donner and Zou's lower limit, in the form that has no 0 / 0 at a risk of 0.
        product, upper = risks.prod(), high[bottom] * (2 * risks[bottom] - high[bottom])
        lower = low[top] * (2 * risks[top] - low[top])
        return lower and lower / (product + np.sqrt(max(product**2 - lower * upper, 0)))

    difference = confint_proportions_2indep(
        events[1], people[1], events[0], people[0], method="newcomb", alpha=alpha
    )
    exact = 1 / _highest_odds_ratio(cells, alpha / 2), _highest_odds_ratio(cells[::-1], alpha / 2)
    with np.errstate(divide="ignore"):
        wilson = np.column_stack([low, high])
        ratio = least_ratio(1, 0), 1 / least_ratio(0, 1)
        return np.vstack([wilson, odds_ratio(np.array(0.5), wilson), difference, ratio, exact])


def _highest_odds_ratio(cells: Array, tail: float) -> float:
    """The exact upper limit of ad / bc in a table with a zero cell.

    SciPy sums over every table with these margins, which takes minutes for a large study. Here the
    observed table is the most extreme, and the chances of the others fall like a Poisson's.
    """
    from scipy.optimize import brentq

    (a, b), (c, d) = cells
    if not b * c:
        return np.inf
    moved = np.arange(min(b, c, _MOST_TABLES))
    log_odds = np.log((b - moved) * (c - moved) / ((a + moved + 1) * (d + moved + 1))).cumsum()

    def excess(log_ratio: float) -> float:
        return special.logsumexp(log_odds + (moved + 1) * log_ratio) + special.logit(tail)

    return float(np.exp(brentq(excess, -200, 200)))
