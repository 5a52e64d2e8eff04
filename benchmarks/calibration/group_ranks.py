"""Simulation-based calibration with random intercepts and slopes, for few groups and small SDs."""

import numpy as np
import pandas as pd

import bayesbin as bb
from benchmarks.calibration.truth import RISK

# The intercept's mean and SD, and the scale of the slope and of the groups' SDs.
_PRIORS = {"logit": (-0.5, 0.7, 0.7), "log": (-0.9, 0.3, 0.3), "identity": (0.35, 0.15, 0.1)}


def priors(link):
    mean, sd, scale = _PRIORS[link]
    given = {"Intercept": bb.Normal(mean, sd), "a": bb.Normal(0, scale)}
    return given | {"sd(g)": bb.HalfNormal(scale), "sd(a|g)": bb.HalfNormal(scale)}


def prior_draws(link, groups, slopes, count, rng):
    """Those with valid risks: the parameters, and the risks by draw, group and arm."""
    mean, sd, scale = _PRIORS[link]
    centre, slope = rng.normal(mean, sd, count), rng.normal(0, scale, count)
    sds, correlation = np.abs(rng.normal(0, scale, (2, count))), 2 * rng.beta(2, 2, count) - 1
    z = rng.standard_normal((2, groups, count))
    own = sds[0] * z[0], slopes * sds[1] * (correlation * z[0] + np.sqrt(1 - correlation**2) * z[1])
    drawn = {"Intercept": centre - slope / 2, "a": slope, "sd(g)": sds[0]}
    drawn |= {"sd(a|g)": sds[1], "cor(Intercept, a|g)": correlation} if slopes else {}
    drawn["first group"] = own[0][0]
    eta = drawn["Intercept"] + own[0] + np.multiply.outer([0, 1], slope + own[1])
    risks = RISK[link](eta).T
    is_valid = ((risks > 0) & (risks < 1)).all(axis=(1, 2))
    return pd.DataFrame(drawn)[is_valid], risks[is_valid]


def model(link, events, people, slopes):
    """`events` is by group and arm."""
    data = {"g": np.arange(events.size) // 2, "a": [0, 1] * len(events), "y": events.ravel()}
    given = {name: p for name, p in priors(link).items() if slopes or name != "sd(a|g)"}
    formula, table = f"y ~ a + (1{' + a' * slopes} | g)", pd.DataFrame(data).assign(n=people)
    return bb.Model(formula, table, trials="n", link=link, exposure="a", priors=given)


def posterior_draws(fit, names):
    posterior = fit.idata.posterior
    found = {name: posterior["coef"].sel(term=name) for name in ("Intercept", "a")}
    found["first group"] = posterior["Intercept|g"][..., 0]
    return pd.DataFrame({n: np.ravel(found[n] if n in found else posterior[n]) for n in names})


def group_ranks(link, slopes, count, groups=5, people=40, seed=0):
    """For each data set, the share of the posterior that lies below the truth."""
    rng, shares = np.random.default_rng([seed, slopes]), []
    truths, risks = prior_draws(link, groups, slopes, 20 * count + 100, rng)
    for number in range(count):
        fit = model(link, rng.binomial(people, risks[number]), people, slopes).fit(
            random_seed=number
        )
        shares.append((posterior_draws(fit, truths.columns) < truths.iloc[number]).mean())
    return pd.DataFrame(shares)
