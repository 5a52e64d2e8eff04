"""Data and clocks that the benchmarks share."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from math import ceil
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayesbin as bb

WELLS = "switch ~ assoc + arsenic"
HEADINGS = ["Work", "bayesbin, s", "Peak MB", "Peer", "Peer, s", "Ratio", "Times the floor"]
_FLOOR_SECONDS = 1.7e-9  # for one row under one draw, on two threads
_PROCESS = Path("/proc/self")


def cohort(rows, columns, seed=11, family="binomial", log_odds=-1.5):
    """An exposure `x0` and correlated covariates, some skewed. The usual risk is one in five."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    x[:, 0] = x[:, 0] > 0
    x[:, 2::4] = np.exp(x[:, 2::4] / 2)
    eta = x @ rng.normal(0, 0.5 / np.sqrt(columns), columns)
    data = pd.DataFrame(x, columns=[f"x{j}" for j in range(columns)])
    formula = "y ~ " + " + ".join(data.columns)
    outcomes = {
        "binomial": lambda: rng.binomial(1, 1 / (1 + np.exp(-log_odds + eta.mean() - eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        "gaussian": lambda: rng.normal(eta),
    }
    return formula, data.assign(y=outcomes[family]())


class Timing(NamedTuple):
    seconds: float
    peak_mb: float | None = None  # of the whole process, with whatever it had already loaded
    result: Any = None

    def times(self, factor):
        return self._replace(seconds=self.seconds * factor)


def timed(work, repeats=3, warm=True):
    """The median time of a call, its peak memory where Linux tells it, and its last result."""
    if warm:
        work()
    if is_linux := _PROCESS.exists():
        (_PROCESS / "clear_refs").write_text("5")  # forgets the peak so far
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    peak = is_linux and re.search(r"VmHWM:\s*(\d+)", (_PROCESS / "status").read_text())
    return Timing(median(times), int(peak[1]) / 1024 if peak else None, result)


def process(*arguments, repeats=3):
    """The time of a whole Python process."""
    command = [sys.executable, *arguments]
    found = timed(lambda: subprocess.run(command, check=True, capture_output=True), repeats)
    return Timing(found.seconds)


def r_seconds(code, data, *libraries):
    """The time of R code on the table `d`, after one run to warm up. None without R or those."""
    if shutil.which("Rscript") is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"), index=False)
        lines = [f"library({name})" for name in libraries] + [
            f'd <- read.csv("{path.as_posix()}")',
            f"work <- function() {{{code}}}",
            "invisible(work())",
            'cat(system.time(work())[["elapsed"]])',
        ]
        (script := Path(folder, "peer.R")).write_text("\n".join(lines))
        done = subprocess.run(["Rscript", script], capture_output=True, text=True)
    return None if done.returncode else float(done.stdout.split()[-1])


def least_ess(posterior, names=None):
    import arviz as az

    ess = az.ess(posterior.to_dataset() if hasattr(posterior, "to_dataset") else posterior)
    return min(float(ess[name].min()) for name in names or ess.data_vars)


def matched(fit_with, effective, repeats=3):
    """The time of `fit_with(draws)` with as many draws as give the peer's effective ones."""
    draws = 1000
    while (ess := fit_with(draws).diagnostics.ess.min()) < effective:
        draws = ceil(draws * max(effective / ess, 1.05))
    return timed(lambda: fit_with(draws), repeats, warm=False)


def row(work, ours, peer="", theirs=None, rows=None):
    """A line of the table. Given the `rows`, it compares with one pass over them for each draw."""
    seconds = getattr(theirs, "seconds", theirs)
    settings = ours.result.solution.run.settings if isinstance(ours.result, bb.Posterior) else None
    floor = rows and rows * (settings.total if settings else 4000) * _FLOOR_SECONDS
    ratios = seconds and seconds / ours.seconds, floor and ours.seconds / floor
    return work, ours.seconds, ours.peak_mb, peer, seconds, *ratios
