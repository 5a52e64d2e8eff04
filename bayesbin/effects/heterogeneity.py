"""One figure for whether subgroups share an effect."""

import numpy as np
from scipy import special

from bayesbin.effects.pooling import Rubin
from bayesbin.effects.uncertainty import DeltaMethod, Draws, Profiled, Uncertain
from bayesbin.links import Link


def heterogeneity(effects: Uncertain, scale: Link) -> float:
    """How far out "all alike" lies, as a tail probability. NaN where there is no valid one.

    After maximum likelihood this is the p-value of Wald's test for interaction. For a posterior it
    is the share of draws whose differences lie further from their mean than zero does, in
    Mahalanobis distance.
    """
    gaps = effects.map(lambda values: np.diff(scale.apply(values), axis=1))
    if isinstance(gaps, Profiled) or not isinstance(gaps, Draws | DeltaMethod):
        return np.nan
    count = gaps.points.shape[1]
    if not count or not np.isfinite(gaps.points).all():
        return np.nan
    centre = gaps.points.mean(axis=0) if isinstance(gaps, Draws) else gaps.points[0]
    errors = gaps.points - centre if isinstance(gaps, Draws) else gaps.loadings
    if np.linalg.matrix_rank(errors) < count:
        return np.nan
    precision = np.linalg.inv(errors.T @ errors)
    distance = centre @ precision @ centre
    if isinstance(gaps, Draws):
        return float(np.mean(((errors @ precision) * errors).sum(axis=1) > distance))
    df = gaps.joint_df if isinstance(gaps, Rubin) else gaps.df
    if np.isinf(df):
        return float(special.chdtrc(count, distance))
    return float(special.fdtrc(count, df, distance / count))
