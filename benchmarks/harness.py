"""Data and clocks that the benchmarks share."""

import resource
import subprocess
import sys
import time
from math import ceil
from statistics import median

import numpy as np
import pandas as pd

WELLS = "switch ~ assoc + arsenic"


def cohort(rows, columns, seed=11):
    """An exposure `x0` and correlated covariates, some skewed, with a risk near one in five."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    x[:, 0] = x[:, 0] > 0
    x[:, 2::4] = np.exp(x[:, 2::4] / 2)
    eta = x @ rng.normal(0, 0.5 / np.sqrt(columns), columns)
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)])
    formula = "y ~ " + " + ".join(data.columns)
    return formula, data.assign(y=rng.binomial(1, 1 / (1 + np.exp(1.5 + eta.mean() - eta))))


def timed(work, repeats=3, warm=True):
    """The median seconds of a call, and its last result."""
    if warm:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return median(times), result


def process(*arguments, repeats=3):
    """The median seconds of a whole Python process."""
    command = [sys.executable, *arguments]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats)[0]


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def least_ess(posterior, names=None):
    import arviz as az

    ess = az.ess(posterior.to_dataset() if hasattr(posterior, "to_dataset") else posterior)
    return min(float(ess[name].min()) for name in names or ess.data_vars)


def matched(fit_with, effective, repeats=3):
    """Seconds for `fit_with(draws)` with as many draws as give the peer's effective ones."""
    draws = 1000
    while (ess := fit_with(draws).diagnostics.ess.min()) < effective:
        draws = ceil(draws * max(effective / ess, 1.05))
    return timed(lambda: fit_with(draws), repeats, warm=False)[0]


def row(work, ours, peer=None, theirs=None, peak=None):
    ratio = None if theirs is None else theirs / ours
    return {
        "work": work,
        "ours_s": ours,
        "peer": peer,
        "peer_s": theirs,
        "ratio": ratio,
        "peak_mb": peak,
    }
