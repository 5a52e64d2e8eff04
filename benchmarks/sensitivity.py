"""A map over 1,600 priors, beside the ten fits that it may cost."""

import numpy as np

import bayesbin as bb
from benchmarks.harness import WELLS, cohort, row, timed


def prior_grid():
    for name, exposure, reach, (formula, data) in [
        ("a trial of 602", "rx", 1.0, ("outcome ~ rx", bb.load_data("indo_rct"))),
        ("wells", "assoc", 0.3, (WELLS, bb.load_data("wells"))),
        ("100,000 rows", "x0", 0.5, cohort(100_000, 10)),
    ]:
        model = bb.logistic(formula, data, exposure=exposure)
        one = timed(lambda model=model: model.fit(random_seed=1))
        priors = {"means": reach * np.linspace(-1, 1, 40), "sds": reach * np.linspace(0.05, 1, 40)}
        ours = timed(lambda fit=one.result, priors=priors: fit.prior_grid("RR", **priors).summary())
        yield row(f"prior_grid, 40 by 40, {name}", ours, "ten fits", one.times(10))


CASES = [prior_grid]
