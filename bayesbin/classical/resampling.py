"""The nonparametric bootstrap, of people or of clusters."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work, progress, slices
from bayesbin.classical.counts import require_no_survey
from bayesbin.classical.regression import RobustFit
from bayesbin.classical.replicates import Kinds, Statistic, of_regression, of_weighting
from bayesbin.classical.results import announced
from bayesbin.classical.weighting import WeightedEffects
from bayesbin.effects.estimand import valid_risks
from bayesbin.effects.uncertainty import Draws, Uncertain
from bayesbin.errors import BayesbinError, whole_number
from bayesbin.inference.samplers.run import resolve_seed
from bayesbin.links import LINKS, Link
from bayesbin.model import Fit, MaximumLikelihood, Model, Seed
from bayesbin.model.estimation.scope import effect_options
from bayesbin.results.estimates import Estimates

_BATCH = 50
_NO_ESTIMATE = "Separation, an empty cell or an empty subgroup left no estimate."
_OUTSIDE = "An average risk was outside 0 to 1."


@dataclass(frozen=True, eq=False)
class Resampled(Uncertain):
    """The estimate from the data, then one from each resample, which is NaN if that failed."""

    @property
    def held(self) -> Array:
        return self.points[:1]

    def p_value(self, null: float, scale: Link = LINKS["identity"]) -> Array:
        raise BayesbinError("A bootstrap gives intervals here. For tests, use fit_ml().effects().")

    def summary(self, ci_prob: float, scale: Link = LINKS["identity"]) -> Array:
        values = self.points[1:]
        table = Draws(values).summary(ci_prob)
        valid = ~np.isnan(values)
        mean = np.nansum(values, axis=0) / valid.sum(axis=0)
        variance = np.where(valid, (values - mean) ** 2, 0).sum(axis=0) / (valid.sum(axis=0) - 1)
        table[..., 1] = np.where(np.isnan(table[..., 0]), np.nan, np.sqrt(variance))
        table[..., 0] = self.points[0]
        return np.where(np.isnan(self.points[0])[..., None], np.nan, table)


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Estimates):
    """The data's estimates with the resamples' SD and percentile limits, from `bootstrap`.

    Attributes
    ----------
    failures : dict of str to int
        How many resamples failed for each reason.
    random_seed : int
        The seed that repeats the resamples, also when none was given.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("mi ~ aspirin", bb.load_data("aspirin"), trials="total")
    >>> list(bb.classical.bootstrap(model, resamples=50, random_seed=1).resamples)
    ['resample', 'contrast', 'risk0', 'risk1', 'RD', 'RR', 'OR']
    """

    failures: dict[str, int]  # how many resamples failed for each reason
    random_seed: int
    original: Estimates

    @property
    def failed(self) -> int:
        """The number of resamples that gave no estimate, and were left out."""
        return sum(self.failures.values())

    @property
    def resamples(self) -> pd.DataFrame:
        """Each measure in each `resample`, with NaN where it failed."""
        count, cells = self.averages.points[1:].shape[:2]
        figures = {name: self.measure(name).points[1:].ravel() for name in self.measures}
        labels = self.labels.iloc[np.tile(np.arange(cells), count)].reset_index(drop=True)
        numbered = pd.DataFrame({"resample": np.arange(count).repeat(cells)})
        return pd.concat([numbered, labels, pd.DataFrame(figures)], axis=1)


def bootstrap(
    method: Any,
    exposure: str | None = None,
    *,
    resamples: int = 1000,
    cluster: str | None = None,
    random_seed: Seed = None,
    n_jobs: int = 1,
    values: Any = None,
    shift: float | None = None,
    by: str | list[str] | None = None,
    at: Any = None,
    population: Any = None,
    weights: str | None = None,
    covariates: str = "sampled",
    pairs: bool = False,
    check_link: bool = True,
) -> Bootstrap:
    """Find percentile intervals for marginal effects, by refitting to resamples of the people.

    It is for a yes/no outcome in a cohort or a trial. A resample without an estimate is left out,
    with a warning.

    Parameters
    ----------
    method : Model, Fit or WeightedEffects
        A model, which is fitted by maximum likelihood, or the result of `fit_ml`,
        `linear_probability`, `modified_poisson` or `iptw`.
    exposure : str, optional
        The variable whose effect is wanted. By default the model's exposure, or its only variable.
    resamples : int, default 1000
        The number of resamples.
    cluster : str, optional
        A column whose clusters are drawn whole. By default the one that `method` was given, if any.
    random_seed : int or numpy.random.Generator, optional
        Makes the result repeatable.
    n_jobs : int, default 1
        The number of worker processes, or -1 for every core. It does not change the numbers.
    values, shift, by, at, population, weights, covariates, pairs, check_link : optional
        As for `Fit.effects`. Not for the result of `iptw`, where these choices were already made.

    Returns
    -------
    Bootstrap
        Its `summary()` has the data's own estimates, the resamples' SD as `std_error`, and
        percentile limits.

    Examples
    --------
    >>> import bayesbin as bb
    >>> model = bb.logistic("mi ~ aspirin", bb.load_data("aspirin"), trials="total")
    >>> bb.classical.bootstrap(model, resamples=100, random_seed=1).failed
    0
    """
    require_resampling(resamples, n_jobs)
    seed = resolve_seed(random_seed)
    contrast, whom = (values, shift), (by, at, population, weights, covariates)
    asked = effect_options(*contrast, *whom, pairs, False, check_link, None)
    original, cluster, kinds, statistic = _prepared(method, exposure, cluster, asked)
    estimate = original.averages.points[0]
    if not ((estimate > 0) & (estimate < 1)).all(axis=-1).any():
        raise BayesbinError(
            "There is nothing to resample: separation or an empty cell leaves a risk unknown, or "
            "at 0 or 1 in every resample. Use a Bayesian fit."
        )
    stored = resamples * len(estimate)
    limits.enforce(stored, limits.DRAWS_TIMES_COEFFICIENTS, "Resamples x cells", "Ask for fewer.")
    points, failures = _sorted_out(_run(kinds, statistic, seed, resamples, n_jobs), estimate)
    notes = [
        f"{count:,} of {resamples:,} resamples failed and are left out, which can make the "
        f"interval too narrow. {reason}"
        for reason, count in failures.items()
    ]
    notes += [note for note in kinds.sampling.cautions if note not in original.notes]
    unit = "people" if cluster is None else f"clusters ({cluster})"
    facts = {
        "Figures": "estimate, bootstrap SD and 95% percentile interval",
        "Resamples": f"{resamples:,} of {unit}, {failures.total():,} failed, seed {seed}",
    }
    return Bootstrap(
        f"{original.title}, bootstrapped",
        original.facts | facts,
        original.labels,
        original.measures,
        Resampled(np.concatenate([estimate[None], points])),
        (*original.notes, *announced(notes)),
        dict(failures),
        seed,
        original,
    )


def require_resampling(resamples: object, n_jobs: object) -> None:
    whole_number("resamples", resamples, 2, limits.DRAWS)
    if whole_number("n_jobs", n_jobs, -1) == 0:
        raise BayesbinError("n_jobs must be a number of workers, or -1 for every core, not 0.")


def _prepared(
    method: Any, exposure: str | None, cluster: str | None, asked: dict[str, Any]
) -> tuple[Estimates, str | None, Kinds, Statistic]:
    if isinstance(method, WeightedEffects):
        if asked or exposure not in (None, method.arms.exposure):
            raise BayesbinError("Choose the exposure and the population in iptw(), not here.")
        cluster = method.cluster if cluster is None else cluster
        return method, cluster, *of_weighting(method, method.spec.sampling.clustered(cluster))
    if isinstance(method, Model | Fit):
        require_no_survey(method.spec, "A bootstrap of people")
        if method.spec.imputations is not None:
            raise BayesbinError(
                "bootstrap() would resample one completed table, and miss the error of imputing. "
                "Use the effects() of fit() or fit_ml(), which pool all the tables."
            )
    fit = method.fit_ml() if isinstance(method, Model) else method
    if not isinstance(fit, MaximumLikelihood | RobustFit):
        raise BayesbinError(
            "bootstrap() takes a model, or the result of fit_ml(), linear_probability(), "
            f"modified_poisson() or iptw(), not {type(method).__name__}."
        )
    if not fit.spec.frame.is_binary or fit.spec.sampling.by_outcome:
        raise BayesbinError(
            "bootstrap() is for a yes/no outcome in a cohort or a trial. Use fit(), or "
            "fit_ml(covariance='HC0')."
        )
    effects, solution = fit.effects(exposure, **asked), fit.solution
    cluster = solution.options.cluster if cluster is None else cluster
    pairs = np.array(effects.contrasts.pairs)
    solution = replace(solution, extra_rows=effects.fit.solution.extra_rows)
    # The fit's note on its own kind of limits does not describe these.
    kept = tuple(note for note in effects.notes if note not in solution.cautions_on_limits)
    if solution.on_boundary:
        kept += announced(["The maximum lies on the boundary, where a bootstrap is unreliable."])
    prepared = of_regression(
        solution, effects.estimand, pairs, fit.spec.sampling.clustered(cluster)
    )
    return replace(effects, notes=kept), cluster, *prepared


def _batch(kinds: Kinds, statistic: Statistic, seed: int, span: slice) -> list[Array | str]:
    """Each resample's risks, or why it failed. Each has its own stream, whoever works on it."""
    outcomes: list[Array | str] = []
    with numerical_work():
        for number in range(span.start, span.stop):
            try:
                outcomes.append(statistic(*kinds.draw(np.random.default_rng([seed, number]))))
            except BayesbinError as error:
                outcomes.append(str(error))
    return outcomes


def _sorted_out(outcomes: list[Array | str], estimate: Array) -> tuple[Array, Counter[str]]:
    """The resamples' risks, and their failures. A failure in one subgroup spares the others."""
    points = np.full((len(outcomes), *estimate.shape), np.nan)
    failures: Counter[str] = Counter()
    wanted = ~np.isnan(estimate)
    for place, risks in enumerate(outcomes):
        if isinstance(risks, str):
            failures[risks] += 1
            continue
        points[place] = valid_risks(LINKS["identity"], risks)
        if np.isnan(points[place][wanted]).any():
            failures[_NO_ESTIMATE if np.isnan(risks[wanted]).any() else _OUTSIDE] += 1
    return points, failures


def _run(
    kinds: Kinds, statistic: Statistic, seed: int, resamples: int, n_jobs: int
) -> list[Array | str]:
    from joblib import Parallel, delayed

    tasks = (delayed(_batch)(kinds, statistic, seed, span) for span in slices(resamples, _BATCH))
    outcomes = []
    with progress("Resampling", resamples) as advance:
        for batch in Parallel(n_jobs, return_as="generator")(tasks):
            outcomes.extend(batch)
            advance(len(batch))
    return outcomes
