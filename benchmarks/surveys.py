"""Surveys beside R's svyglm with marginaleffects, and matched sets beside its clogit."""

import numpy as np
import pandas as pd

import bayesbin as bb
from benchmarks.calibration.surveys import DESIGN, surveyed
from benchmarks.harness import r_seconds, row, timed

_SVYGLM = """
d <- d[complete.cases(d), ]
design <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = d, nest = TRUE)
fit <- svyglm({formula}, design, family = quasibinomial())
for (kind in c("differenceavg", "lnratioavg"))
  avg_comparisons(fit, variables = "{exposure}", comparison = kind, wts = "(weights)")
"""


def _compared(name, formula, exposure, data):
    def effects():
        model = bb.logistic(formula, data, exposure=exposure, survey=DESIGN)
        return model.fit(random_seed=1).effects().summary()

    code = _SVYGLM.format(formula=formula, exposure=exposure)
    theirs = r_seconds(code, data, "survey", "marginaleffects")
    return row(f"Survey posterior and effects, {name}", timed(effects), "svyglm", theirs)


def surveys():
    formula = "high_chol ~ female + factor(race) + factor(age_group)"
    yield _compared("NHANES", formula, "female", bb.load_data("nhanes"))
    rng = np.random.default_rng(5)
    for strata in (20, 400):
        data = surveyed(rng, strata, 2).astype({"y": int, "a": int})
        data[["u", "v", "w"]] = rng.normal(size=(len(data), 3))
        yield _compared(f"{len(data):,} rows", "y ~ a + x + u + v + w", "a", data)


def matched_sets():
    rng, formula = np.random.default_rng(6), "y ~ x0 + x1 + x2 + x3 + strata(set)"
    for count, size, cases in [(200, 4, 1), (10_000, 4, 1), (500, 8, 3), (10, 300, 60)]:
        x = rng.normal(size=(count, size, 4))
        ranks = (x @ [0.5, 0.3, 0, -0.2] + rng.gumbel(size=(count, size))).argsort().argsort()
        data = pd.DataFrame(x.reshape(-1, 4)).add_prefix("x")
        data = data.assign(y=1 * (ranks >= size - cases).ravel(), set=data.index // size)
        theirs = r_seconds(f"clogit({formula}, d)", data, "survival")
        for name, fit in {"maximum likelihood": bb.Model.fit_ml, "posterior": bb.Model.fit}.items():
            ours = timed(lambda fit=fit, data=data: fit(bb.logistic(formula, data)).summary(), 1)
            yield row(f"{count:,} sets, {cases} of {size}, {name}", ours, "clogit", theirs)


CASES = [surveys, matched_sets]
