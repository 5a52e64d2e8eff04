"""Sandwich errors for a maximum-likelihood fit, for independent people or for clusters."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesbin._numerics.arrays import Array
from bayesbin._numerics.design_matrix import take_rows
from bayesbin.design.columns import pick
from bayesbin.errors import BayesbinError
from bayesbin.inference.sandwich import InfluenceFunctions

if TYPE_CHECKING:
    from bayesbin.model import Model

COVARIANCES = ["model", "HC0", "HC1", "HC2", "HC3"]
_ENOUGH_CLUSTERS = 30


def clusters_of(model: "Model", name: str) -> Array:
    codes, levels = pd.factorize(pick(model.frame.table, name).iloc[model.frame.used], sort=True)
    if (codes < 0).any():
        row = model.frame.index[codes.argmin()]
        raise BayesbinError(
            f"The cluster '{name}' is missing in row {row}. Fill it in, or drop it."
        )
    if len(levels) < 2:
        raise BayesbinError(
            f"'{name}' has one value, and cluster-robust errors need many clusters."
        )
    return codes


def few_clusters(clusters: Array | None) -> tuple[str, ...]:
    """A caution, where there are too few clusters for their spread to be known."""
    if clusters is None or (count := clusters.max() + 1) >= _ENOUGH_CLUSTERS:
        return ()
    return (
        f"With only {count} clusters, cluster-robust intervals can be far too narrow. Below about "
        f"{_ENOUGH_CLUSTERS}, give the clusters a varying term such as (1 | site) and use fit().",
    )


def scores(
    model: "Model", theta: Array, root: Array, covariance: str, clusters: Array | None
) -> InfluenceFunctions:
    """Each unit's effect on the parameters, in the coordinates z of theta + root @ z."""
    rows, frame = model.scaling.rows(model.rows), model.frame
    family, size = model.likelihood.family_at(theta), rows.matrix.shape[1]
    eta, whitened, mean = (
        rows.eta(theta),
        (root[:size].T @ rows.matrix.T).T,
        frame.events / frame.people,
    )
    inflation = np.ones(len(eta))
    if covariance in ("HC2", "HC3"):
        leverage = family.information(eta) * np.vecdot(whitened, whitened)
        inflation = np.maximum(1 - leverage, 1e-12) ** (-0.5 if covariance == "HC2" else -1)
    units = []
    for number, part in enumerate(family.parts):
        count = part.count(frame.events, frame.people)
        row = np.flatnonzero(count)
        # A population that is weighted by outcome tells a row's cases from its controls.
        origin = row + number * len(eta) * (model.prevalence is not None)
        units.append((row, origin, count[row], part.score(eta[row], mean[row]) * inflation[row]))
    row, origin, count, residual = map(np.concatenate, zip(*units, strict=True))
    people = frame.people.sum()
    pieces = people if clusters is None else clusters.max() + 1
    correction = pieces / max(pieces - 1, 1) if covariance == "model" or clusters is not None else 1
    if covariance == "HC1":
        correction *= (people - (clusters is not None)) / max(people - size, 1)
    cluster = None if clusters is None else clusters[row]
    is_case = None if model.prevalence is None else origin < len(eta)
    effect = take_rows(whitened, row) * residual[:, None]
    return InfluenceFunctions(origin, count, effect, correction, cluster, is_case)
