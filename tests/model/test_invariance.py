"""What must not change an answer, and what no call may change."""

import os
import pickle
import random
import signal
import subprocess
import sys
import warnings
from contextlib import suppress

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import bayesbin as bb
from bayesbin._numerics import blocks
from tests.cases import FIGURES, ROOT

LINKS = ["logit", "log", "identity"]
FORMULA = "y ~ a + x + site + a:x"
every_link = pytest.mark.parametrize("link", LINKS)


def cohort(n=400):
    rng = np.random.default_rng(8)
    x, site = rng.integers(0, 6, n), rng.choice(["east", "north", "west"], n)
    a = (rng.random(n) < 0.3 + 0.06 * x).astype(int)
    y = (rng.random(n) < 0.15 + 0.15 * a + 0.05 * x).astype(int)
    return pd.DataFrame({"y": y, "a": a, "x": x, "site": site})


def answers(link, formula=FORMULA, data=None, **options):
    """The effects by maximum likelihood and from the posterior."""
    data = cohort() if data is None else data
    model = bb.Model(formula, data, link=link, exposure="a", **options)
    fits = model.fit_ml(), model.fit(random_seed=4)
    return [fit.effects().summary()[FIGURES].to_numpy() for fit in fits]


def assert_equivalent(got, want):
    """To rounding for the maximum, and to Monte Carlo error for the posterior."""
    np.testing.assert_allclose(got[0], want[0], rtol=1e-5)
    # Two runs of 2,000 effective draws differ at a 2.5% quantile by 0.085 SD, and less elsewhere.
    # A ratio's upper limit lies where its density is thinnest, at up to half as much again.
    assert (np.abs(got[1] - want[1]) < 4 * 0.125 * want[1][:, [1]]).all()
    assert (np.abs(got[1] - want[1])[:, 0] < 4 * 0.04 * want[1][:, 1]).all()


@pytest.mark.slow
@every_link
@settings(max_examples=3)
@given(seed=st.integers(0, 1000))
def test_the_order_of_rows_and_columns_changes_no_number(link, seed):
    shuffled = cohort().sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    np.testing.assert_allclose(answers(link, data=shuffled), answers(link), rtol=1e-7)


@every_link
def test_the_order_of_terms_changes_no_answer(link):
    assert_equivalent(answers(link, "y ~ x:a + site + x + a"), answers(link))


def test_a_prior_stays_with_its_coefficient_in_any_order():
    priors = {"x": bb.Normal(-1, 0.001), "a": bb.Normal(2, 0.001)}
    for formula in ("y ~ a + x", "y ~ x + a"):
        found = bb.logistic(formula, cohort(), priors=priors).fit(random_seed=1).summary().estimate
        assert list(found[["x", "a"]]) == pytest.approx([-1, 2], abs=0.005)


@pytest.mark.slow
@every_link
@pytest.mark.parametrize("factor", [1e-6, 2.54, 1e6])
def test_a_covariates_units_change_no_answer(link, factor):
    assert_equivalent(answers(link, data=cohort().assign(x=cohort().x * factor)), answers(link))


@every_link
def test_a_covariates_origin_changes_no_answer(link):
    moved, formula = cohort().assign(x=cohort().x + 1e5), "y ~ a + x + site"
    assert_equivalent(answers(link, formula, moved), answers(link, formula))


@every_link
def test_grouped_rows_give_the_numbers_of_person_rows(link):
    people, formula = cohort(), "y ~ a + ns(x, 2) + site"
    counts = people.groupby(["a", "x", "site"]).y.agg(y="sum", n="size").reset_index()
    frequencies = people.value_counts().reset_index()
    want = answers(link, formula)
    np.testing.assert_allclose(answers(link, formula, counts, trials="n"), want, rtol=1e-6)
    np.testing.assert_allclose(
        answers(link, formula, frequencies, weights="count"), want, rtol=1e-6
    )


@pytest.mark.slow
@every_link
def test_the_number_of_threads_changes_no_digit(link, wells, monkeypatch):
    found = []
    for threads in (1, 3):
        monkeypatch.setattr(blocks, "thread_count", lambda threads=threads: threads)
        with threadpool_limits(threads):
            model = bb.Model("switch ~ assoc + dist", wells[:1200], link=link, exposure="assoc")
            fit = model.fit(random_seed=1)
            found.append([fit.summary(), fit.effects().summary(), fit.predict()])
    for one, several in zip(*found, strict=True):
        pd.testing.assert_frame_equal(one, several, check_exact=True)


def fitted(data):
    return bb.log_binomial("y ~ a + scale(x) + site", data, exposure="a").fit(draws=250)


def saved_and_loaded(data):
    fitted(data).save("fit.nc")
    return bb.load("fit.nc", data)


CALLS = {
    "effects": lambda data: fitted(data).effects(by="site", population=data.dropna()),
    "predict": lambda data: fitted(data).predict(data),
    "curve": lambda data: fitted(data).curve("x", grid=5).plot(),
    "prior": lambda data: bb.logistic("y ~ a + (1 | site)", data).sample_prior(draws=100).idata,
    "maximum": lambda data: bb.logistic(FORMULA, data).fit_ml(cluster="x").effects("a").plot(),
    "checks": lambda data: fitted(data).check(),
    "storage": saved_and_loaded,
    "classical": lambda data: bb.classical.iptw("y ~ a + x", data, "a"),
    "bootstrap": lambda data: bb.classical.bootstrap(bb.logistic("y ~ a", data), resamples=100),
    "simulation": lambda data: bb.prior_study(sizes=[30], replicates=3),
    "pymc": lambda data: bb.logistic(FORMULA, data).to_pymc(),
}


def shared_state():
    return {
        "NumPy's generator": pickle.dumps(np.random.get_state()),  # noqa: NPY002
        "Python's generator": random.getstate(),
        "warning filters": list(warnings.filters),
        "floating-point errors": np.geterr(),
        "plot settings": dict(matplotlib.rcParams),
        "threads": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
        "Ctrl-C": signal.getsignal(signal.SIGINT),
    }


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS)
def test_no_call_changes_the_table_or_any_shared_state(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = cohort().set_axis(np.arange(400) // 2)
    data["site"] = data.site.replace("west", " west ").mask(np.arange(400) == 7)
    untouched = data.copy(deep=True)
    # Other libraries set filters of their own when they are first imported.
    CALLS[call](data)
    before = shared_state()
    CALLS[call](data)
    assert shared_state() == before
    pd.testing.assert_frame_equal(data, untouched, check_exact=True)
    assert not data.attrs


# Each job is long, and repeats if it ends. The script interrupts it, then counts workers.
INTERRUPTED = """
import multiprocessing, os, signal, threading
import numpy as np, pandas as pd
import bayesbin as bb

rng = np.random.default_rng(0)
data = pd.DataFrame({name: rng.random(100_000) for name in ("x", "z")})
data = data.assign(a=rng.random(100_000) < 0.5, y=rng.random(100_000) < 0.3)
large, small = (bb.logistic("y ~ a + x + z", rows, exposure="a") for rows in (data, data[:3000]))
fit = small.fit(draws=25_000, random_seed=1)
wide = pd.DataFrame(rng.normal(size=(300, 20))).add_prefix("x").assign(y=data.y)
small.fit(sampler="nuts")  # so that sampling is interrupted, and not compiling
jobs = {
    "hmc": lambda: bb.identity_binomial("y ~ .", wide).fit(draws=200_000),
    "nuts": lambda: large.fit(sampler="nuts", draws=200_000),
    "fit": lambda: large.fit(draws=200_000),
    "effects": lambda: fit.effects(population=data, at={"z": [0, 0.25, 0.5, 0.75]}),
    "predict": lambda: fit.predict(data),
    "bootstrap": lambda: bb.classical.bootstrap(large, resamples=100_000, n_jobs=2),
}
signal.signal(signal.SIGINT, signal.default_int_handler)
for name, job in jobs.items():
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        while True:
            job()
    except KeyboardInterrupt:
        threads = [t for t in threading.enumerate() if t.name.startswith("ThreadPoolExecutor")]
        print(name, len(threads) + len(multiprocessing.active_children()))
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups")
def test_ctrl_c_stops_a_long_run_and_leaves_no_worker():
    command = [sys.executable, "-c", INTERRUPTED]
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            printed, _ = process.communicate(timeout=240)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    jobs = ["hmc", "nuts", "fit", "effects", "predict", "bootstrap"]
    assert printed.splitlines() == [f"{job} 0" for job in jobs]
