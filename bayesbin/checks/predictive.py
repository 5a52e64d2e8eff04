"""Predictive checks: data simulated from the model, beside the data seen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.blocks import BLOCK_CELLS, each, numerical_work, slices
from bayesbin._numerics.draws import thinned
from bayesbin.checks.imputed import on_one_table
from bayesbin.checks.people import require_fit, unit, used_column
from bayesbin.checks.result import ALARM, Pictured
from bayesbin.checks.smoothing import equal_bins
from bayesbin.design.columns import distinct, is_factor, is_missing, label, used_levels
from bayesbin.effects.uncertainty import COLUMNS, Draws
from bayesbin.errors import listing, proportion, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.io.rounding import number
from bayesbin.model import Fit, Model, ModelSpec, Posterior, Seed
from bayesbin.model.solutions.replicates import simulated_totals

_MOST_CELLS = 10_000_000
_MOST_VALUES, _BANDS = 10, 5


@dataclass(frozen=True, eq=False, repr=False)
class Predictive(Pictured):
    """Simulated data beside the real, from `posterior_predictive` or `prior_predictive`.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each statistic and subgroup. `posterior_predictive` describes the columns.
    replicates : numpy.ndarray
        The simulated statistics, with a row for each data set and a column for each row of the
        table.
    ci_prob : float
        The share of the simulated values that the table's limits enclose.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)
    >>> bb.checks.posterior_predictive(fit, by="rx", draws=200).replicates.shape
    (200, 3)
    """

    replicates: Array  # by simulated data set, and row of the table
    ci_prob: float


@on_one_table
@numerical_work()
def posterior_predictive(
    fit: Fit,
    by: str | list[str] | None = None,
    *,
    draws: int | None = None,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
) -> Predictive:
    """Compare the real data with data sets simulated from the fit.

    A yes/no outcome is judged by its share of events, other outcomes by their mean, and counts also
    by their share of zeros. A real figure far in a tail of the simulated ones is a problem. After
    maximum likelihood the data sets are simulated at the estimate.

    Parameters
    ----------
    fit : Fit
        The result of `model.fit()` or `model.fit_ml()`.
    by : str or list of str, optional
        Columns whose subgroups are checked, besides everyone. They need not be in the formula. A
        numeric column with over 10 values is cut into 5 bands.
    draws : int, optional
        The number of data sets. By default 1,000, falling to 200 for very large data.
    ci_prob : float, default 0.95
        The share of the simulated values that the limits enclose.
    random_seed : int or numpy.random.Generator, optional
        By default the fit's seed.

    Returns
    -------
    Predictive
        Its table has `statistic`, `group`, `people` and the `observed` value. The simulated values
        give `estimate` (their median), `std_error`, `ci_lower`, `ci_upper` and a two-sided
        `p_value`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> fit = bb.logistic("survived ~ age", bb.load_data("titanic")).fit(random_seed=1)
    >>> bb.checks.posterior_predictive(fit, by="sex").passed
    False
    """
    is_posterior = isinstance(require_fit(fit), Posterior)
    title = "Posterior predictive check" if is_posterior else "Predictive check at the estimate"
    return _check(title, fit, by, draws, ci_prob, random_seed)


@numerical_work()
def prior_predictive(
    model: Model | Fit,
    by: str | list[str] | None = None,
    *,
    draws: int | None = None,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
) -> Predictive:
    """Compare the real data with data sets simulated from the priors alone.

    It shows whether the priors allow data like yours, by the figures of `posterior_predictive`.

    Parameters
    ----------
    model : Model or Fit
        A model, or a fit that stands for its model.
    by : str or list of str, optional
        Columns whose subgroups are checked, besides everyone.
    draws : int, optional
        The number of data sets. By default 1,000, falling to 200 for very large data.
    ci_prob : float, default 0.95
        The share of the simulated values that the limits enclose.
    random_seed : int or numpy.random.Generator, optional
        Makes the result repeatable. For a posterior, its own seed is the default.

    Returns
    -------
    Predictive
        Its table has the columns of `posterior_predictive`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"))
    >>> bb.checks.prior_predictive(model, by="rx", random_seed=1).passed
    True
    """
    if isinstance(model, Posterior) and model.prior_only:
        prior = model
    else:
        random_seed = getattr(model, "random_seed", None) if random_seed is None else random_seed
        unfitted = model if isinstance(model, Model) else require_fit(model).model
        prior = unfitted.sample_prior(random_seed=random_seed)
    return _check("Prior predictive check", prior, by, draws, ci_prob, random_seed)


def _check(
    title: str, fit: Fit, by: Any, draws: int | None, ci_prob: float, seed: Seed
) -> Predictive:
    spec, frame = fit.spec, fit.spec.frame
    spec.sampling.require_independent_people(
        "A predictive check", "It simulates people one by one."
    )
    proportion("ci_prob", ci_prob)
    seed = resolve_seed(getattr(fit, "random_seed", 0) if seed is None else seed)
    subgroup, names = _subgroups(spec, by)
    size = np.bincount(subgroup, frame.people)
    seen = {"share of events" if frame.is_binary else "mean": frame.events}
    if spec.family.outcome == "count":
        seen["share of zeros"] = frame.people * (frame.events == 0)

    def with_everyone(totals: Array) -> Array:
        overall = totals.sum(axis=-1, keepdims=True) / size.sum()
        return np.concatenate([overall, totals / size], axis=-1) if names else overall

    observed = with_everyone(np.array([np.bincount(subgroup, v) for v in seen.values()])).ravel()
    simulated = with_everyone(_simulate(fit, subgroup, draws, seed))
    replicates = simulated.reshape(len(simulated), -1)
    table = pd.DataFrame(
        {
            "statistic": np.repeat(list(seen), len(names) + 1),
            "group": ["everyone", *names] * len(seen),
            "people": np.tile([size.sum(), *size][: len(names) + 1], len(seen)).astype(int),
            "observed": observed,
        }
    )
    table[COLUMNS] = Draws(replicates).summary(ci_prob)
    tails = [(sign * (replicates - observed) >= -1e-12).mean(axis=0) for sign in (-1, 1)]
    table["p_value"] = np.minimum(2 * np.minimum(*tails), 1)
    # So few data sets cannot show a tail as thin as the alarm's, so a normal one must agree.
    gap = np.abs(observed - replicates.mean(axis=0)) - 1 / table.people * frame.is_binary
    beyond = 2 * special.ndtr(-gap / replicates.std(axis=0))
    odd = table[np.maximum(table.p_value, beyond) < ALARM / len(table)]
    facts = {
        "Model": spec.formula,
        "Figures": f"median, MAD_SD and {100 * ci_prob:g}% range of {len(replicates):,} data sets",
    }
    problems = tuple(_problem(fit, rows, by) for _, rows in odd.groupby("statistic"))
    return Predictive(title, facts, table, problems, replicates, ci_prob, counted=unit(spec))


def _subgroups(spec: ModelSpec, by: Any) -> tuple[Array, list[str]]:
    """Each row's subgroup, and their names. A numeric column of many values is cut into bands."""
    people = spec.frame.people
    columns = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    codes, names = [], []
    for name in columns:
        column = used_column(spec, name)
        known, code = ~is_missing(column), np.full(len(people), -1)
        if is_factor(column):
            code, levels = used_levels(column).codes.astype(int), [*used_levels(column).categories]
        else:
            bins = _MOST_VALUES if len(np.unique(column[known])) <= _MOST_VALUES else _BANDS
            code[known] = equal_bins(column[known], people[known], bins)
            bands = (column[code == band] for band in range(code.max() + 1))
            levels = [
                f"{band.min():.4g} to {band.max():.4g}" if np.ptp(band) else label(band[0])
                for band in bands
            ]
        codes.append(code)
        names.append([f"{name} = {level}" for level in levels] + [f"{name} missing"])
    first, place = distinct(codes, len(people))
    limits.enforce(len(first), limits.SUBGROUPS, "Subgroups", "Give fewer columns in by=.")
    named = [", ".join(n[c[row]] for n, c in zip(names, codes, strict=True)) for row in first]
    return place, named if columns else []


def _simulate(fit: Fit, subgroup: Array, draws: int | None, seed: int) -> Array:
    """Totals by data set, statistic and subgroup."""
    spec, held = fit.spec, fit.solution.coefficients.held
    first, place = distinct_rows([subgroup, *spec.data.rows.columns], len(subgroup))
    rows, people = spec.data.rows[first], np.bincount(place, spec.frame.people).astype(np.int64)
    starts = np.unique(subgroup[first], return_index=True)[1]
    if draws is None:
        draws = int(np.clip(_MOST_CELLS // len(rows), 200, 1000))
    draws, advice = whole_number("draws", draws, 20, limits.DRAWS), "Ask for fewer draws."
    limits.enforce(draws * len(starts), limits.DRAWS_TIMES_COEFFICIENTS, "Draws x groups", advice)
    limits.enforce(draws * len(rows), limits.DRAWS_TIMES_ROWS, "Draws x rows", advice)
    chosen = np.resize(thinned(np.arange(len(held)), draws), draws)

    def of_draws(block: slice) -> Array:
        rng, points = np.random.default_rng([seed, 3, block.start]), held[chosen[block]]
        family, eta = spec.data.likelihood.family_at(points), rows.eta(points)
        totals = [simulated_totals(family, eta, people, rng)]
        if family.outcome == "count":
            none, one = np.zeros(len(rows)), np.ones(len(rows))
            zero = np.nan_to_num(np.exp(family.kernel(eta, none, one, NUMPY)))
            totals.append(rng.binomial(people, np.minimum(zero, 1)))
        return np.add.reduceat(np.stack(totals, axis=1, dtype=float), starts, axis=-1)

    blocks, cells = slices(draws, BLOCK_CELLS // len(rows)), draws * len(rows)
    return np.concatenate([*each(of_draws, blocks, cells=cells, label="Simulating")])


def _problem(fit: Fit, rows: pd.DataFrame, by: Any) -> str:
    first = rows.iloc[0]
    is_prior = isinstance(fit, Posterior) and fit.prior_only
    if is_prior:
        advice = "Check the priors' units and signs, or widen them."
    elif first.statistic == "share of zeros":
        advice = "Under family='poisson', try 'negative_binomial'; or model any against none."
    elif first.group == "everyone":
        advice = "A prior may be at odds with the data, or the formula may lack an intercept."
    elif set(np.ravel(by)) <= set(fit.spec.design.formula.predictors):
        advice = (
            "Try an interaction or a more flexible term, and look for a prior that is too tight."
        )
    else:
        advice = f"Try {listing(np.ravel(by))} in the formula."
    others = f" So it is for {listing(rows.group[1:], 4)} too." * (len(rows) > 1)
    return (
        f"The {'priors predict' if is_prior else 'model predicts'} a {first.statistic} of "
        f"{number(first.ci_lower)} to {number(first.ci_upper)} for {first.group}, and the observed "
        f"{number(first.observed)} is far outside that.{others} {advice}"
    )
