"""Simulation-based calibration: a truth from the prior has a uniform rank in its posterior."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import bayesbin as bb
from bayesbin.inference.region import Region
from bayesbin.inference.stretches import Cubic
from benchmarks.calibration.truth import RISK, contrasts, flat_draws

# Means and SDs of the linear predictor at the columns' means, and of the slopes on a and x.
# Under the log and identity links, most of this mass is cut off or lies near the boundary.
PRIORS = {
    "logit": ([0.0, 0.0, 0.0], [1.5, 1.0, 1.0]),
    "log": ([-0.2, 0.0, 0.0], [0.4, 0.5, 0.3]),
    "identity": ([0.7, 0.0, 0.0], [0.3, 0.3, 0.15]),
}
TERMS = ["Intercept", "a", "x"]


def simulate(link, n, rng):
    """A confounded study, with coefficients drawn from the cut-off prior by rejection."""
    x = rng.normal(size=n)
    a = np.zeros(n)
    a[np.argsort(x + rng.logistic(size=n))[n // 2 :]] = 1
    while True:
        centre, on_a, on_x = rng.normal(*PRIORS[link])
        intercept = centre - on_a * a.mean() - on_x * x.mean()
        risks = RISK[link](intercept + on_a * np.array([[0], [1]]) + on_x * x)
        if risks.min() > 0 and risks.max() < 1:
            break
    y = rng.random(n) < np.where(a, risks[1], risks[0])
    truth = dict(zip(TERMS, (intercept, on_a, on_x), strict=True)) | contrasts(*risks.mean(axis=1))
    return pd.DataFrame({"y": y, "a": a, "x": x}), truth | {"highest": risks.max()}


def ranks(link, n, count, seed=0):
    """For each data set and quantity, the share of posterior draws below the truth."""
    priors = {t: bb.Normal(mu, sigma) for t, mu, sigma in zip(TERMS, *PRIORS[link], strict=True)}
    rows = []
    for number in range(count):
        rng = np.random.default_rng([seed, list(PRIORS).index(link), n, number])
        data, truth = simulate(link, n, rng)
        model = bb.Model("y ~ a + x", data, link=link, exposure="a", priors=priors)
        fit = model.fit(random_seed=rng)
        effects = fit.effects(covariates="fixed").draws
        draws = dict(zip(TERMS, flat_draws(fit).T, strict=True))
        draws |= {name: effects[name].values for name in ("RD", "RR", "OR")}
        # The highest risk of anyone is the quantity that feels a fault at the boundary most.
        corners = np.array([[1, a, x] for a in (0, 1) for x in (data.x.min(), data.x.max())])
        draws["highest"] = RISK[link](flat_draws(fit) @ corners.T).max(axis=1)
        rows.append({name: (draws[name] < value).mean() for name, value in truth.items()})
    return pd.DataFrame(rows)


def judged(shares):
    """For each quantity, how often the 95% interval held the truth, and a test of uniformity.

    The test of the folded ranks notices a posterior that is too wide or too narrow.
    """
    folded = 2 * (shares - 0.5).abs()
    both = [stats.kstest(s.to_numpy(), "uniform", axis=0).pvalue for s in (shares, folded)]
    p_value = np.minimum(2 * np.min(both, axis=0), 1)
    return pd.DataFrame({"coverage": (folded < 0.95).mean(), "p_value": p_value})


@contextmanager
def dropped_jacobian():
    """A planted fault: the default sampler forgets its change of volume at the boundary."""
    whole = Region.theta

    def faulty(region, position, stretch, xp):
        theta, log_jacobian = whole(region, position, stretch, xp)
        if not isinstance(stretch, Cubic):
            return theta, log_jacobian  # NUTS would keep the fault in its compiled code
        return theta, np.where(np.isfinite(log_jacobian), 0, -np.inf)

    with mock.patch.object(Region, "theta", faulty):
        yield
