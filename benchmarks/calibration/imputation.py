"""Coverage of the RD's interval, with an interaction and a third of a confounder missing.

Run it with `python -m benchmarks.calibration.imputation [COHORTS]`.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import bayesbin as bb

FORMULA = "y ~ a * x + w"


def risk(a, x, w):
    return special.expit(-1 + 0.6 * a + 0.7 * x - 0.9 * a * x + 0.4 * w)


def true_difference():
    nodes, weights = special.roots_hermitenorm(60)
    w, own = np.meshgrid(nodes, nodes)
    x = 0.4 * w + own
    return np.average(risk(1, x, w) - risk(0, x, w), weights=np.outer(weights, weights))


def incomplete_cohort(rng, n):
    """Whether `x` is missing depends on the outcome, the exposure and `w`, which are all known."""
    w = rng.normal(size=n)
    x = 0.4 * w + rng.normal(size=n)
    a = rng.random(n) < special.expit(0.8 * x)
    y = rng.random(n) < risk(a, x, w)
    is_missing = rng.random(n) < special.expit(-1.25 + 1.2 * y * a + 0.6 * ~y * ~a + 0.5 * w)
    return pd.DataFrame({"y": y, "a": a, "x": np.where(is_missing, np.nan, x), "w": w})


def coverage(cohorts, n=600, seed=0):
    """By method: the intervals' coverage and width, and the estimates' bias, in these `cohorts`."""
    rows, truth = [], true_difference()
    for number in cohorts:
        data = incomplete_cohort(np.random.default_rng([seed, number]), n)
        imputed = bb.logistic(FORMULA, data, exposure="a", missing="impute")
        fits = {
            "imputed, posterior": imputed.fit(random_seed=number),
            "imputed, Rubin's rules": imputed.fit_ml(),
            "complete cases": bb.logistic(FORMULA, data, exposure="a").fit_ml(),
        }
        for method, fit in fits.items():
            rd = fit.effects().summary().set_index("measure").loc["RD"]
            figures = rd.ci_lower < truth < rd.ci_upper, rd.ci_upper - rd.ci_lower
            rows.append((method, *figures, rd.estimate - truth, data.x.isna().mean()))
    columns = ["method", "coverage", "width", "bias", "missing"]
    return pd.DataFrame(rows, columns=columns).groupby("method", sort=False).mean()


if __name__ == "__main__":
    print(coverage(range(int(sys.argv[1]) if sys.argv[1:] else 500)).round(4))
