"""Inverse probability of treatment weighting, with a look at its weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin import limits
from bayesbin._numerics.arrays import Array
from bayesbin._numerics.blocks import numerical_work
from bayesbin.classical.counts import Arms, require_plain_terms
from bayesbin.classical.description import standardised_difference
from bayesbin.classical.propensity import Weighting
from bayesbin.classical.regression import require_sandwich
from bayesbin.classical.results import announced, checked_risks
from bayesbin.design.transforms import weighted_quantile
from bayesbin.effects.interventions import each_level
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.uncertainty import DeltaMethod
from bayesbin.errors import BayesbinError, finite_number
from bayesbin.inference.sandwich import InfluenceFunctions, factor_covariance
from bayesbin.model import Model
from bayesbin.results.display import Summary, number
from bayesbin.results.estimates import Estimates
from bayesbin.results.robust import clusters_of, few_clusters

_HEAVY_WEIGHT = 10
_LEVERAGE_POWER = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}


@dataclass(frozen=True, eq=False, repr=False)
class WeightedEffects(Estimates):
    """Weighted risks and their contrasts, with the weights behind them."""

    model: Model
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
        return pd.DataFrame(columns, self.model.frame.index)

    def weight_summary(self) -> pd.DataFrame:
        """Each level's weights, and the unweighted people that they are worth (Kish's size)."""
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
        """Each covariate's standardised difference `before` and `after` weighting.

        Both divide by the unweighted spread, so that only a change of means shows.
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
        """Draw the propensities, the weights and the balance, on three axes `ax` if given."""
        from bayesbin.plots.classical import plot_weights

        return plot_weights(self, ax)

    def sheet(self) -> Summary:
        facts = {
            f"Weights, {row.level}": f"{number(row.min)} to {number(row.max)}; "
            f"{row.people:,} people are worth {row.effective_people:,.0f}"
            for row in self.weight_summary().itertuples()
        }
        return replace(super().sheet(), facts=self.facts | facts)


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
) -> WeightedEffects:
    """Marginal risks, RD, RR and OR from weighting people by the inverse of their propensity.

    `formula` is the outcome's, as for the other methods: its other terms predict the exposure in a
    logit model. `population` is "everyone", "exposed" or "unexposed". `truncate=0.01` pulls weights
    in to their 1st and 99th percentiles. The sandwich errors allow for the weights being estimated.

    >>> import bayesbin as bb
    >>> result = iptw("switch ~ assoc + arsenic", bb.load_data("wells"), "assoc")
    >>> bool(result.balance().after.abs().max() < 0.01)
    True
    """
    require_sandwich(covariance, cluster)
    if not 0 <= finite_number("truncate", truncate) < 0.5:
        raise BayesbinError(f"truncate is each tail's share, such as 0.01, not {truncate!r}.")
    model = Model(formula, data, trials=trials, weights=weights, event=event)
    arms = Arms.of(model, exposure, values)
    return weigh(model, arms, cluster, covariance, population, truncate)


def weigh(
    model: Model,
    arms: Arms,
    cluster: str | None,
    covariance: str = "HC0",
    population: str = "everyone",
    truncate: float = 0,
) -> WeightedEffects:
    require_plain_terms(model)
    frame, target = model.frame, arms.target(population)
    clusters = None if cluster is None else clusters_of(model, cluster)
    with numerical_work():
        covariates = _covariates(model, arms.exposure)
        basis = _basis(list(covariates.values()), frame.people)
        size = basis.shape[1] * (len(target) - 1)
        limits.enforce(size, limits.DESIGN_COLUMNS, "Propensity coefficients", "Use fewer levels.")
        found = Weighting(basis, arms.codes, frame.events, frame.people, target, truncate)
        pieces = _influence(found, covariance, clusters).pieces
        risks = DeltaMethod.around(found.risks, factor_covariance(pieces.T @ pieces))
    risks = replace(risks, df=np.inf if clusters is None else clusters.max())
    averages, notes = checked_risks(risks.map(lambda levels: levels[:, arms.pairs]))
    notes += few_clusters(clusters)
    if found.weights.max() > _HEAVY_WEIGHT:
        notes.append(
            f"The largest weight is {number(found.weights.max())} times the usual one, so a few "
            "people decide much. Look at plot_weights(), and try truncate=0.01."
        )
    kind = covariance + ("" if cluster is None else f" cluster-robust ({cluster})")
    interval = "95% Wald interval" if clusters is None else "95% t interval"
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
    return WeightedEffects(*shown, model, arms, found, covariates, cluster)


def _covariates(model: Model, exposure: str) -> dict[str, Array]:
    """The design's columns with the exposure held at each level, which leaves z of `a:z`."""
    design, frame = model.design, model.frame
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


def _influence(found: Weighting, covariance: str, clusters: Array | None) -> InfluenceFunctions:
    counts = np.stack([found.people - found.events, found.events])
    outcome, row = np.nonzero(counts)
    level, levels, people = found.codes[row], len(found.target), found.people.sum()
    leverage = found.weights[row] / found.totals[level]
    own = leverage * (outcome - found.risks[level])
    effect = found.influence()[row] + found.received[row] * own[:, None]
    effect /= np.maximum(1 - leverage, 1e-12)[:, None] ** _LEVERAGE_POWER[covariance]
    correction = 1.0 if clusters is None else 1 + 1 / clusters.max()
    if covariance == "HC1":
        correction *= (people - (clusters is not None)) / max(people - levels, 1)
    cluster = None if clusters is None else clusters[row]
    return InfluenceFunctions(row, counts[outcome, row], effect, correction, cluster)
