"""Coverage of the population RD's interval when the effect differs sharply between people."""

import numpy as np
import pandas as pd
from scipy import special

import bayesbin as bb
from benchmarks.calibration.truth import RISK


def risk(a, x):
    """The exposure's effect runs from an RD of -0.6 at x = -1 to one of +0.7 at x = 1."""
    return RISK["logit"](-0.5 - 1.5 * x + a * (0.4 + 3.2 * x))


def true_difference():
    nodes, weights = special.roots_hermitenorm(80)
    return np.average(risk(1, nodes) - risk(0, nodes), weights=weights)


def intervals(n, count, seed=0):
    """For each cohort and way of treating covariates, whether the interval held the true RD."""
    rows, truth = [], true_difference()
    for number in range(count):
        rng = np.random.default_rng([seed, n, number])
        x = rng.normal(size=n)
        a = rng.random(n) < RISK["logit"](0.5 * x)
        data = pd.DataFrame({"y": rng.random(n) < risk(a, x), "a": a, "x": x})
        fit = bb.logistic("y ~ a * x", data, exposure="a").fit(random_seed=rng)
        for covariates in ("sampled", "fixed"):
            low, high = np.quantile(fit.effects(covariates=covariates).draws["RD"], [0.025, 0.975])
            rows.append((covariates, low < truth < high, high - low))
    return pd.DataFrame(rows, columns=["covariates", "coverage", "width"])
