"""Predictive checks: data simulated from the model, beside the data seen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesbin import limits
from bayesbin._numerics.arrays import NUMPY, Array, distinct_rows
from bayesbin._numerics.blocks import BLOCK_CELLS, each, numerical_work, slices
from bayesbin.checks.draws import thinned
from bayesbin.checks.people import require_fit, unit, used_column
from bayesbin.checks.result import ALARM, Pictured
from bayesbin.checks.smoothing import equal_bins
from bayesbin.design.columns import distinct, is_factor, is_missing, label, used_levels
from bayesbin.effects.uncertainty import COLUMNS, Draws
from bayesbin.errors import listing, proportion, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.model import Model, Seed
from bayesbin.model.solutions.posterior_sample import Posterior
from bayesbin.model.solutions.solution import Fit
from bayesbin.results.display import number

_MOST_CELLS = 10_000_000
_MOST_VALUES, _BANDS = 10, 5
_LARGEST_COUNT = 1e15  # a vague prior can ask for more than NumPy's Poisson sampler gives

# The total of `people` outcomes, by the name and arguments that a family gives its distribution.
_TOTALS: dict[str, Callable[..., Array]] = {
    "Binomial": lambda rng, people, n, p: (
        rng.binomial(people, np.clip(p, 0, 1))
        if people.max() > 1
        else rng.random(p.shape) < p  # several times quicker
    ),
    "Poisson": lambda rng, people, mu: rng.poisson(np.fmin(people * mu, _LARGEST_COUNT)),
    "NegativeBinomial": lambda rng, people, mu, alpha: rng.poisson(
        np.fmin(rng.gamma(people * alpha, mu / alpha), _LARGEST_COUNT)
    ),
    "Normal": lambda rng, people, mu, sigma: rng.normal(people * mu, np.sqrt(people) * sigma),
}


@dataclass(frozen=True, eq=False, repr=False)
class Predictive(Pictured):
    replicates: Array  # by simulated data set, and row of the table
    ci_prob: float


@numerical_work()
def posterior_predictive(
    fit: Fit,
    by: str | list[str] | None = None,
    *,
    draws: int | None = None,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
) -> Predictive:
    """The share of events in simulated data sets and in the real one, overall and `by` columns.

    Other outcomes are judged by their mean, and counts also by their share of zeros. After maximum
    likelihood the data sets are simulated at the estimate. The seed is the fit's by default.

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
    """The same for data simulated from the priors alone, of a model or of a fit's model.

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
    model, frame = fit.model, fit.model.frame
    proportion("ci_prob", ci_prob)
    seed = resolve_seed(getattr(fit, "random_seed", 0) if seed is None else seed)
    subgroup, names = _subgroups(model, by)
    size = np.bincount(subgroup, frame.people)
    seen = {"share of events" if frame.is_binary else "mean": frame.events}
    if model.family.outcome == "count":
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
        "Model": model.formula,
        "Figures": f"median, MAD_SD and {100 * ci_prob:g}% range of {len(replicates):,} data sets",
    }
    problems = tuple(_problem(fit, rows, by) for _, rows in odd.groupby("statistic"))
    return Predictive(title, facts, table, problems, replicates, ci_prob, counted=unit(model))


def _subgroups(model: Model, by: Any) -> tuple[Array, list[str]]:
    """Each row's subgroup, and their names. A numeric column of many values is cut into bands."""
    people = model.frame.people
    columns = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    codes, names = [], []
    for name in columns:
        column = used_column(model, name)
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
    model, held = fit.model, fit.coefficients.held
    first, place = distinct_rows([subgroup, *model.rows.columns], len(subgroup))
    rows, people = model.rows[first], np.bincount(place, model.frame.people).astype(np.int64)
    starts = np.unique(subgroup[first], return_index=True)[1]
    if draws is None:
        draws = int(np.clip(_MOST_CELLS // len(rows), 200, 1000))
    draws, advice = whole_number("draws", draws, 20, limits.DRAWS), "Ask for fewer draws."
    limits.enforce(draws * len(starts), limits.DRAWS_TIMES_COEFFICIENTS, "Draws x groups", advice)
    limits.enforce(draws * len(rows), limits.DRAWS_TIMES_ROWS, "Draws x rows", advice)
    chosen = np.resize(thinned(np.arange(len(held)), draws), draws)

    def of_draws(block: slice) -> Array:
        rng, points = np.random.default_rng([seed, 3, block.start]), held[chosen[block]]
        family, eta = model.likelihood.family_at(points), rows.eta(points)
        name, arguments = family.distribution(family.link.inverse(eta, NUMPY), people)
        totals = [_TOTALS[name](rng, people, **arguments)]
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
    elif set(np.ravel(by)) <= set(fit.model.design.formula.predictors):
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
