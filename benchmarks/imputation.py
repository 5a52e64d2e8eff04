"""Imputing, fitting and pooling 50 tables, beside R's mice with glm."""

import numpy as np

import bayesbin as bb
from benchmarks.harness import cohort, r_seconds, row, timed

_MICE = """
d${exposure} <- factor(d${exposure})
pool(with(mice(d, m = 50, printFlag = FALSE), glm({formula}, family = binomial)))
"""


def incomplete_cohort(rows):
    """The exposure and two covariates are each missing for about a fifth of the people."""
    formula, data = cohort(rows, 6)
    rng = np.random.default_rng(3)
    for name in ("x0", "x1", "x2"):
        data[name] = data[name].mask(rng.random(rows) < 0.15 + 0.2 * data.y)
    return formula, data


def _compared(name, formula, exposure, data, auxiliary=()):
    def model():
        return bb.logistic(formula, data, missing="impute", auxiliary=auxiliary)

    theirs = r_seconds(_MICE.format(formula=formula, exposure=exposure), data, "mice")
    fits = {"fit_ml": lambda: model().fit_ml(), "posterior": lambda: model().fit(random_seed=1)}
    for kind, fit in fits.items():
        ours = timed(lambda fit=fit: fit().summary())
        yield row(f"50 imputations and their {kind}, {name}", ours, "mice and glm", theirs)


def imputation():
    formula = "dead ~ hepato + age + male + albumin + log(copper) + log(chol)"
    auxiliary = ["bili", "platelet", "protime", "edema"]
    yield from _compared("pbc", formula, "hepato", bb.load_data("pbc"), auxiliary)
    formula, data = incomplete_cohort(20_000)
    yield from _compared("20,000 rows", formula, "x0", data)


CASES = [imputation]
