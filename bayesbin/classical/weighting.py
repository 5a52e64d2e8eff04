"""Inverse probability of treatment weighting, with a look at its weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.classical.counts import Arms, require_plain_terms, require_simple_cohort
from bayesbin.classical.description import standardised_difference
from bayesbin.classical.propensity import Weighting
from bayesbin.classical.regression import require_sandwich
from bayesbin.classical.results import announced, checked_risks
from bayesbin.design.sampling import SamplingDesign
from bayesbin.design.survey import Survey
from bayesbin.design.transforms import weighted_quantile
from bayesbin.effects.interventions import each_level
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.uncertainty import DeltaMethod
from bayesbin.errors import BayesbinError, finite_number
from bayesbin.inference.sandwich import InfluenceFunctions, factor_covariance
from bayesbin.io.rounding import number
from bayesbin.model import ModelSpec
from bayesbin.results.display import Summary
from bayesbin.results.estimates import Estimates

_HEAVY_WEIGHT = 10
_LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}


@dataclass(frozen=True, eq=False, repr=False)
class WeightedEffects(Estimates):
    """Weighted risks and their contrasts, with the weights behind them, as `iptw` returns them.

    Attributes
    ----------
    cluster : str or None
        The column of clusters, if one was given.

    Examples
    --------
    >>> import bayesbin as bb
    >>> result = bb.classical.iptw("switch ~ assoc + arsenic", bb.load_data("wells"), "assoc")
    >>> list(result.weights)
    ['level', 'people', 'propensity', 'weight']
    """

    spec: ModelSpec
    arms: Arms
    weighting: Weighting
    covariates: dict[str, Array]
    cluster: str | None

    @cached_property
    def weights(self) -> pd.DataFrame:
        """For each row used: its `level`, `people`, `propensity` for that level and `weight`."""
        found = self.weighting
        columns = {
            "level": pd.Categorical.from_codes(found.codes, self.arms.names),
            "people": found.people.astype(int),
            "propensity": found.propensity,
            "weight": found.weights,
        }
        return pd.DataFrame(columns, self.spec.frame.index)

    def weight_summary(self) -> pd.DataFrame:
        """Describe the weights at each level of the exposure.

        Returns
        -------
        pandas.DataFrame
            A row for each `level`, with its `people`, the unweighted `effective_people` that they
            are worth (Kish's size), and the weights' `mean`, `min`, 1st percentile `p1`, `median`,
            99th percentile `p99` and `max`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> result = bb.classical.iptw("switch ~ assoc + arsenic", bb.load_data("wells"), "assoc")
        >>> result.weight_summary()["mean"].round(2).tolist()
        [1.0, 1.0]
        """
        rows = []
        for level, group in self.weights.groupby("level"):
            weights, people = group.weight.to_numpy(), group.people.to_numpy()
            spread = weighted_quantile(weights, people, [0, 0.01, 0.5, 0.99, 1])
            total = people @ weights
            worth = total**2 / (people @ weights**2)
            rows.append((level, people.sum(), worth, total / people.sum(), *spread))
        names = ["level", "people", "effective_people", "mean", "min", "p1", "median", "p99", "max"]
        return pd.DataFrame(rows, columns=names)

    def balance(self) -> pd.DataFrame:
        """Compare each covariate between the groups, before and after weighting.

        Both standardised differences divide by the unweighted spread, so that only a change of
        means shows. Good weights bring them near 0.

        Returns
        -------
        pandas.DataFrame
            The standardised difference `before` and `after`, for each `contrast` and `term`.

        Examples
        --------
        >>> import bayesbin as bb
        >>> result = bb.classical.iptw("switch ~ assoc + arsenic", bb.load_data("wells"), "assoc")
        >>> result.balance()[["before", "after"]].abs().round(2).to_numpy().tolist()
        [[0.05, 0.0]]
        """
        found, rows = self.weighting, []
        plain = found.received * found.people[:, None]
        plain, weighted = (w / w.sum(axis=0) for w in (plain, plain * found.weights[:, None]))
        for term, values in self.covariates.items():
            means = values @ plain
            variances = (plain * (values[:, None] - means) ** 2).sum(axis=0)
            for name, pair in zip(self.arms.contrasts, self.arms.pairs, strict=True):
                centres = (means, values @ weighted)
                gaps = (standardised_difference(m[pair], variances[pair]) for m in centres)
                rows.append((name, term, *gaps))
        return pd.DataFrame(rows, columns=["contrast", "term", "before", "after"])

    def plot_weights(self, ax: Any = None) -> Any:
        """Draw the propensities, the weights and the balance.

        Parameters
        ----------
        ax : sequence of matplotlib.axes.Axes, optional
            Three axes to draw on. By default a new figure is made.

        Returns
        -------
        numpy.ndarray
            The three axes.

        Examples
        --------
        >>> import bayesbin as bb
        >>> result = bb.classical.iptw("switch ~ assoc + arsenic", bb.load_data("wells"), "assoc")
        >>> propensities, weights, balance = result.plot_weights()
        """
        from bayesbin.plots.classical import plot_weights

        return plot_weights(self, ax)

    def _printed(self) -> Summary:
        facts = {
            f"Weights, {row.level}": f"{number(row.min)} to {number(row.max)}; "
            f"{row.people:,} people are worth {row.effective_people:,.0f}"
            for row in self.weight_summary().itertuples()
        }
        return replace(super()._printed(), facts=self.facts | facts)


def iptw(
    formula: str,
    data: Any,
    exposure: str | None = None,
    *,
    population: str = "everyone",
    truncate: float = 0,
    values: Any = None,
    covariance: str = "HC0",
    cluster: str | None = None,
    trials: str | None = None,
    weights: str | None = None,
    event: Any = None,
    survey: Survey | None = None,
) -> WeightedEffects:
    """Estimate marginal effects by inverse probability of treatment weighting (IPTW).

    People are weighted by the inverse of their propensity, the chance of the exposure that they
    had. The sandwich errors allow for the weights being estimated.

    Parameters
    ----------
    formula : str
        The outcome's formula, as for the other methods: "y ~ treated + age". Its other terms
        predict the exposure in a logit model.
    data : pandas.DataFrame or dict
        The table, with a row for each person or group of people.
    exposure : str, optional
        The variable whose effect is wanted. Needed unless the formula has only one.
    population : {"everyone", "exposed", "unexposed"}, default "everyone"
        Whom the effect is averaged over. "everyone" gives the ATE, and "exposed" the ATT.
    truncate : float, default 0
        The share of the weights to pull in at each end. 0.01 pulls them in to their 1st and 99th
        percentiles.
    values : tuple, optional
        Two levels `(a, b)`, to compare b with a. By default each level is compared with the
        reference.
    covariance : {"HC0", "HC1", "HC2", "HC3"}, default "HC0"
        The kind of sandwich error. "HC3" is the safer choice in a small study.
    cluster : str, optional
        The column of clusters, for cluster-robust errors and t intervals. It needs "HC0" or "HC1".
    trials : str, optional
        The column of each row's number of people, where the outcome counts their events.
    weights : str, optional
        The column of frequencies: how many times each row occurs.
    event : str, number or bool, optional
        The outcome's value that counts as the event, where that is not 1, True or "yes".
    survey : Survey, optional
        Refused with the way out: this method does not allow for a survey's design.

    Returns
    -------
    WeightedEffects
        Its `summary()` has the two risks and their RD, RR and OR. Judge the weights with
        `balance()` and `weight_summary()`.

    Examples
    --------
    >>> import bayesbin as bb
    >>> result = bb.classical.iptw("switch ~ assoc + arsenic", bb.load_data("wells"), "assoc")
    >>> bool(result.balance().after.abs().max() < 0.01)
    True
    """
    require_sandwich(covariance, cluster)
    if not 0 <= finite_number("truncate", truncate) < 0.5:
        raise BayesbinError(f"truncate is each tail's share, such as 0.01, not {truncate!r}.")
    spec = ModelSpec.read(formula, data, trials=trials, weights=weights, event=event, survey=survey)
    arms = Arms.of(spec, exposure, values)
    return weigh(spec, arms, cluster, covariance, population, truncate)


def weigh(
    spec: ModelSpec,
    arms: Arms,
    cluster: str | None,
    covariance: str = "HC0",
    population: str = "everyone",
    truncate: float = 0,
) -> WeightedEffects:
    require_plain_terms(spec)
    require_simple_cohort(spec, "IPTW")
    frame, target = spec.frame, arms.target(population)
    sampling = spec.sampling.clustered(cluster)
    with numerical_work():
        covariates = _covariates(spec, arms.exposure)
        basis = _basis(list(covariates.values()), frame.people)
        size = basis.shape[1] * (len(target) - 1)
        limits.enforce(size, limits.DESIGN_COLUMNS, "Propensity coefficients", "Use fewer levels.")
        found = Weighting(basis, arms.codes, frame.events, frame.people, target, truncate)
        pieces = _influence(found, covariance, sampling).pieces
        risks = DeltaMethod.around(found.risks, factor_covariance(pieces.T @ pieces))
    risks = replace(risks, df=sampling.df)
    averages, notes = checked_risks(risks.map(lambda levels: levels[:, arms.pairs]))
    notes += sampling.cautions
    if found.weights.max() > _HEAVY_WEIGHT:
        notes.append(
            f"The largest weight is {number(found.weights.max())} times the usual one, so a few "
            "people decide much. Look at plot_weights(), and try truncate=0.01."
        )
    kind = covariance + ("" if cluster is None else f" cluster-robust ({cluster})")
    interval = "95% Wald interval" if cluster is None else "95% t interval"
    facts = {
        "Propensity": f"logit model on {', '.join(covariates) or 'no covariate'}",
        **frame.facts,
        "Averaged over": arms.described(population),
        "Figures": f"estimate, {kind} error allowing for estimated weights, {interval}",
    }
    if truncate:
        facts["Truncated"] = f"{100 * truncate:g}% of the weights at each end"
    title = f"Marginal effects of {arms.exposure}, by inverse probability weighting"
    shown = title, facts, arms.labels, MEASURES, averages, announced(notes)
    return WeightedEffects(*shown, spec, arms, found, covariates, cluster)


def _covariates(spec: ModelSpec, exposure: str) -> dict[str, Array]:
    """The design's columns with the exposure held at each level, which leaves z of `a:z`."""
    design, frame = spec.design, spec.frame
    length = len(frame.people)
    columns: dict[bytes, tuple[str, Array]] = {}
    for intervention in each_level(design, exposure):
        matrix = design.rows(intervention.apply(design, frame.columns, length), length).matrix
        for name, column in zip(design.names, matrix.T, strict=True):
            if np.ptp(column):
                columns.setdefault((column + 0.0).tobytes(), (name, column.copy()))
    names = [name for name, _ in columns.values()]
    return {
        name if name not in names[:j] else f"{name} ({names[:j].count(name) + 1})": column
        for j, (name, column) in enumerate(columns.values())
    }


def _basis(columns: list[Array], people: Array) -> Array:
    """Uncorrelated columns of unit size that span these and a constant."""
    shares = people / people.sum()
    centred = np.column_stack([np.ones(len(people)), *(x - shares @ x for x in columns)])
    scaled = centred / np.sqrt(shares @ centred**2)
    _, sizes, axes = np.linalg.svd(scaled * np.sqrt(shares)[:, None], full_matrices=False)
    return scaled @ (axes[sizes > 1e-9].T / sizes[sizes > 1e-9])


def _influence(found: Weighting, covariance: str, sampling: SamplingDesign) -> InfluenceFunctions:
    counts = np.stack([found.people - found.events, found.events])
    outcome, row = np.nonzero(counts)
    level, clusters = found.codes[row], sampling.clusters
    leverage = found.weights[row] / found.totals[level]
    own = leverage * (outcome - found.risks[level])
    effect = found.influence()[row] + found.received[row] * own[:, None]
    effect /= np.maximum(1 - leverage, 1e-12)[:, None] ** _LEVERAGE_POWER[covariance]
    correction = sampling.correction(covariance, len(found.target))
    cluster = None if clusters is None else clusters[row]
    return InfluenceFunctions(row, counts[outcome, row], effect, correction, cluster)
