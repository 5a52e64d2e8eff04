"""A survey's posterior and its effects, beside R's svyglm with marginaleffects."""

import numpy as np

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


CASES = [surveys]
