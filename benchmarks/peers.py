"""The same analyses in other packages."""

import shutil
import subprocess
import time

import numpy as np

from bayesbin.datasets import packaged
from benchmarks.harness import WELLS, least_ess, timed

_RSTANARM = """
suppressMessages({{library(rstanarm); library(marginaleffects)}})
wells <- read.csv("{path}")
analyse <- function() {{
  fit <- stan_glm({formula}, binomial("{link}"), wells, cores = 2, refresh = 0, seed = 1)
  for (kind in c("differenceavg", "ratioavg", "lnoravg"))
    avg_comparisons(fit, variables = "assoc", comparison = kind)
  min(summary(fit)[1:3, "n_eff"])
}}
seconds <- system.time(ess <- analyse())[["elapsed"]]
cat(seconds, ess)
"""


def bambi_fit(formula, data, link="logit"):
    import bambi

    model = bambi.Model(formula, data, family="bernoulli", link=link)
    return model, model.fit(inference_method="nutpie", chains=4, random_seed=1, progressbar=False)


def bambi_wells(wells):
    """Fit, and the standardised risks from which RD, RR and OR follow. Returns the least ESS."""
    model, idata = bambi_fit(WELLS, wells)
    for value in (0, 1):
        model.predict(idata, data=wells.assign(assoc=value), inplace=False).posterior["p"].mean(
            "__obs__"
        )
    return least_ess(idata.posterior)


def rstanarm_wells(link):
    """Seconds and least ESS, or None where R is absent or cannot fit the model."""
    if shutil.which("Rscript") is None:
        return None
    script = _RSTANARM.format(path=packaged()["wells"].as_posix(), formula=WELLS, link=link)
    done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=False)
    return None if done.returncode else tuple(map(float, done.stdout.split()[-2:]))


def plain_nutpie(data, link="logit", repeats=1, family="binomial"):
    """A hand-written PyMC model on standardised columns: compile seconds, sample seconds, ESS."""
    import nutpie
    import pymc as pm

    x = data.drop(columns="y").to_numpy()
    x, risk = (x - x.mean(axis=0)) / x.std(axis=0), data.y.mean()
    start = time.perf_counter()
    with pm.Model() as model:
        intercept = pm.StudentT("intercept", nu=3, sigma=2.5)
        eta = intercept + x @ pm.Normal("slopes", 0, 2.5, shape=x.shape[1])
        mean = {"logit": {"logit_p": eta}, "log": {"p": pm.math.exp(eta)}, "identity": {"p": eta}}
        kind, arguments = {
            "binomial": lambda: (pm.Bernoulli, mean[link]),
            "poisson": lambda: (pm.Poisson, {"mu": pm.math.exp(eta)}),
            "negative_binomial": lambda: (
                pm.NegativeBinomial,
                {"mu": pm.math.exp(eta), "alpha": pm.Exponential("noise", 1) ** -2},
            ),
            "gaussian": lambda: (pm.Normal, {"mu": eta, "sigma": pm.Exponential("sigma", 1)}),
        }[family]()
        kind("y", **arguments, observed=data.y.to_numpy())
    # The bounded links start only from a point that is known to be valid.
    valid = {"intercept": np.log(risk) if link == "log" else risk}
    options = {} if link == "logit" else {"initial_points": valid, "jitter_rvs": set()}
    compiled = nutpie.compile_pymc_model(model, **options)
    compiling = time.perf_counter() - start
    seconds, _, trace = timed(
        lambda: nutpie.sample(compiled, chains=4, seed=1, progress_bar=False), repeats, False
    )
    return compiling, seconds, least_ess(trace.posterior)
