"""Multilevel models beside plain nutpie, with its compile left out, and beside lme4's estimate."""

import numpy as np
import pandas as pd

import bayesbin as bb
from benchmarks.harness import least_ess, r_seconds, row, timed


def clustered_cohort(groups, size, slope):
    rng = np.random.default_rng([groups, size])
    g = np.repeat(np.arange(groups), size)
    a, x, own = rng.integers(2, size=len(g)), rng.normal(size=len(g)), rng.normal(size=(2, groups))
    eta = -0.8 + 0.6 * own[0, g] + a * (0.4 + 0.4 * slope * own[1, g]) + 0.3 * x
    return pd.DataFrame({"y": 1 * (rng.logistic(size=len(g)) < eta), "a": a, "x": x, "g": g})


def nutpie_seconds(data, slope):
    """For 1,000 effective draws of the coefficients and SDs, from a non-centred model."""
    import nutpie
    import pymc as pm

    g, width, groups = data.g.to_numpy(), 1 + slope, data.g.nunique()
    with pm.Model() as model:
        coef, z = pm.Normal("coef", 0, 2.5, shape=3), pm.Normal("z", shape=(width, groups))
        if slope:
            sds = pm.Exponential.dist(1, shape=2)
            factor, _, sd = pm.LKJCholeskyCov("factor", n=2, eta=2, sd_dist=sds)
            own = factor @ z
            shift = own[0][g] + own[1][g] * data.a.to_numpy()
            pm.Deterministic("sd", sd)
        else:
            shift = (pm.Exponential("sd", 1) * z[0])[g]
        eta = coef[0] + (data[["a", "x"]] - data[["a", "x"]].mean()).to_numpy() @ coef[1:] + shift
        pm.Bernoulli("y", logit_p=eta, observed=data.y.to_numpy())
    compiled = nutpie.compile_pymc_model(model)
    found = timed(lambda: nutpie.sample(compiled, chains=4, seed=1, progress_bar=False), 1, False)
    return found.seconds * 1000 / least_ess(found.result.posterior.to_dataset()[["coef", "sd"]])


def _compared(groups, size, slope=False):
    data, formula = clustered_cohort(groups, size, slope), f"y ~ a + x + (1{' + a' * slope} | g)"
    bb.logistic(formula, data[: 3 * size + 40]).fit(random_seed=1)

    def for_1000_draws(seed):
        found = timed(lambda: bb.logistic(formula, data).fit(random_seed=seed), 1, False)
        return found.times(1000 / found.result.summary().ess.min())._replace(result=None)

    # The ESS varies with the seed, so this is the middle of three.
    ours = sorted(map(for_1000_draws, (1, 2, 3)))[1]
    work = f"{groups:,} groups of {size:,}{', with a slope' * slope}, per 1,000 effective draws"
    yield row(work, ours, "glmer", r_seconds(f"glmer({formula}, d, binomial)", data, "lme4"))
    yield row(work, ours, "plain nutpie", nutpie_seconds(data, slope))


def few_groups():
    return _compared(6, 100)


def large_groups():
    return _compared(30, 1000)


def small_groups():
    return _compared(2000, 5)


def varying_slope():
    return _compared(40, 50, slope=True)


def most_groups():
    return _compared(10_000, 3)


CASES = [few_groups, large_groups, small_groups, varying_slope, most_groups]
