"""The prior study beside a PyMC model that is compiled once and sampled by nutpie.

Times are for one fit at each of the three sizes, on one
core. Ours include drawing the data, building the model and the four quantities' summaries. The
peer's are sampling alone, without compiling, for as many draws as give 1,000 effective ones.
"""

import os
from contextlib import contextmanager
from math import ceil
from statistics import mean, median

import numpy as np

import bayesbin as bb
from benchmarks.harness import row, timed

SIZES = (10, 100, 1000)
EFFECTIVE_DRAWS = 1000
PEER = "PyMC compiled once, sampled by nutpie"


@contextmanager
def one_core():
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def once(work, *arguments, **options):
    return timed(lambda: work(*arguments, **options), 1, warm=False)


def compile_peer():
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        x, y = pm.Data("x", np.zeros(10)), pm.Data("y", np.zeros(10, dtype=int))
        intercept, slope = pm.Normal("intercept", 0, 2.5), pm.Normal("slope", 0.5, 0.5)
        pm.Bernoulli("outcome", logit_p=intercept + slope * x, observed=y, shape=x.shape)
    return nutpie.compile_pymc_model(model)


def time_peer(compiled, tables):
    import nutpie
    from arviz_stats.base import array_stats

    def fit(seed, draws):
        table = tables[seed]
        loaded = compiled.with_data(x=(table.x - table.x.mean()).to_numpy(), y=table.y.to_numpy())
        options = {"chains": 1, "cores": 1, "progress_bar": False, "save_warmup": False}
        return nutpie.sample(loaded, draws=draws, seed=seed + 1, **options).posterior

    def least_ess(posterior):
        return min(array_stats.ess(posterior[name].values) for name in ("intercept", "slope"))

    efficiency = mean(float(least_ess(fit(seed, 2000))) / 2000 for seed in range(3))
    draws = ceil(EFFECTIVE_DRAWS / efficiency)
    return median(once(fit, seed, draws).seconds for seed in range(len(tables)))


def study(replicates=100):
    compiled, first = compile_peer(), bb.prior_study(SIZES, 8, random_seed=0)
    plan = first.plan
    posteriors = {name: method for name, method in plan.methods.items() if name != "ml"}
    options = {"sizes": SIZES, "replicates": replicates, "quantities": plan.quantities}
    with one_core():
        peer = sum(time_peer(compiled, [first.data(n, r) for r in range(8)]) for n in SIZES)
        bayes = once(bb.simulate, plan.scenario, posteriors, random_seed=1, **options)
        whole = once(bb.prior_study, SIZES, replicates, 1)
    long_run = SIZES, 10 * replicates, 1
    one, two = (once(bb.prior_study, *long_run, n_jobs) for n_jobs in (1, 2))
    for work, total, fits in [
        ("Prior study, one fit at each size", whole, len(plan.methods)),
        ("The same, posteriors only", bayes, len(posteriors)),
    ]:
        yield row(work, total.times(1 / replicates / fits), PEER, peer)
    yield row(f"Prior study, {10 * replicates:,} replicates, two workers", two, "one worker", one)
