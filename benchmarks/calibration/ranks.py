"""Simulation-based calibration: a truth from the prior has a uniform rank in its posterior."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats

import bayesbin as bb
from bayesbin.inference.constraints import ValidRegion
from bayesbin.inference.transforms import Cubic
from bayesbin.model.estimation.link_check import unchecked
from benchmarks.calibration.truth import RISK, contrasts, flat_draws

# Means and SDs of the linear predictor at the columns' means, and of the slopes on a and x.
# Under the log and identity links, most of this mass is cut off or lies near the boundary.
PRIORS = {
    "logit": ([0.0, 0.0, 0.0], [1.5, 1.0, 1.0]),
    "log": ([-0.2, 0.0, 0.0], [0.4, 0.5, 0.3]),
    "identity": ([0.7, 0.0, 0.0], [0.3, 0.3, 0.15]),
}


def prior(link, covariates):
    """The means and SDs. Many covariates share the spread of one."""
    means, sds = PRIORS[link]
    return means[:2] + means[2:] * covariates, sds[:2] + [sds[2] / covariates**0.5] * covariates


def simulate(link, n, covariates, rng):
    """A confounded study, the design of everyone at each level, and true coefficients.

    Those are drawn from the cut-off prior by rejection.
    """
    x = rng.normal(size=(n, covariates))
    a = np.zeros(n)
    a[np.argsort(x[:, 0] + rng.logistic(size=n))[n // 2 :]] = 1
    design = np.array([np.column_stack([np.ones(n), np.full(n, level), x]) for level in (0, 1)])
    while True:
        coef = rng.normal(*prior(link, covariates))
        coef[0] -= coef[1:] @ [a.mean(), *x.mean(axis=0)]
        risks = RISK[link](design @ coef)
        if risks.min() > 0 and risks.max() < 1:
            break
    y = rng.random(n) < np.where(a, risks[1], risks[0])
    return pd.DataFrame(x).add_prefix("x").assign(y=y, a=a), design, coef


def ranks(link, n, count, seed=0, covariates=1):
    """For each data set and quantity, the share of posterior draws below the truth."""
    terms = ["Intercept", "a", *(f"x{j}" for j in range(covariates))]
    priors = dict(zip(terms, map(bb.Normal, *prior(link, covariates)), strict=True))
    rows = []
    for number in range(count):
        rng = np.random.default_rng([seed, list(PRIORS).index(link), n, number])
        data, design, coef = simulate(link, n, covariates, rng)
        formula = f"y ~ {' + '.join(terms[1:])}"
        fit = bb.Model(formula, data, link=link, exposure="a", priors=priors).fit(random_seed=rng)
        draws, risks = flat_draws(fit), RISK[link](design @ coef)
        shares = dict(zip(terms[:3], (draws < coef).mean(axis=0), strict=False))
        with unchecked():
            effects = fit.effects(covariates="fixed").draws
        for name, truth in contrasts(*risks.mean(axis=1)).items():
            shares[name] = (effects[name].values < truth).mean()
        # The highest risk of anyone is the quantity that feels a fault at the boundary most.
        highest = RISK[link]((draws @ np.vstack(design).T).max(axis=1))
        rows.append(shares | {"highest": (highest < risks.max()).mean()})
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
    whole = ValidRegion.theta

    def faulty(region, position, stretch, xp):
        theta, log_jacobian = whole(region, position, stretch, xp)
        if not isinstance(stretch, Cubic):
            return theta, log_jacobian  # NUTS would keep the fault in its compiled code
        return theta, np.where(np.isfinite(log_jacobian), 0, -np.inf)

    with mock.patch.object(ValidRegion, "theta", faulty):
        yield
