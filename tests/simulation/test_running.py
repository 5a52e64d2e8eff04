import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin import simulation as sim
from bayesbin.simulation.plan import Plan
from tests.cases import ROOT, table_t

TRUTH = {"Intercept": -1, "a": 0.5, "z": 0.5}


def cohort():
    def people(rng, n):
        return {"a": rng.integers(2, size=n), "z": rng.integers(9, size=n) / 4}

    return sim.regression("y ~ a + z", TRUTH, people, exposure="a")


@pytest.fixture(scope="module")
def scenario():
    return cohort()


def run(scenario, **options):
    return bb.simulate(scenario, **{"sizes": [8, 50], "replicates": 22, "random_seed": 1} | options)


@pytest.fixture(scope="module")
def alone(scenario):
    return run(scenario).results


@pytest.mark.slow
def test_workers_give_the_same_numbers(scenario, alone):
    pd.testing.assert_frame_equal(run(scenario, n_jobs=2).results, alone, check_exact=True)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_numbers(scenario, alone):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        results = run(scenario, client=client).results
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] >= 4
    pd.testing.assert_frame_equal(results, alone, check_exact=True)


@pytest.mark.slow
def test_an_interrupted_study_resumes_and_redoes_only_what_is_missing(
    scenario, alone, tmp_path, monkeypatch
):
    ran, original = [], Plan.run

    def interrupted_once(plan, batch):
        ran.append(batch)
        if len(ran) == 4:
            raise KeyboardInterrupt
        return original(plan, batch)

    monkeypatch.setattr(Plan, "run", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        run(scenario, folder=tmp_path)
    (tmp_path / "n8_replicates_20_to_21.parquet").write_bytes(b"cut short")
    resumed = run(scenario, folder=tmp_path, random_seed=None)
    assert ran[4:] == ran[2:4]
    pd.testing.assert_frame_equal(resumed.results, alone, check_exact=True)


def test_a_folder_from_another_study_is_refused(tmp_path):
    def scenario(table):
        return sim.resampled("y ~ a + z", TRUTH, table, exposure="a")

    table = table_t().assign(unused=0)
    methods = {"bayes": sim.Bayes({"a": bb.Normal(0, 1)})}
    same = {"scenario": scenario(table), "methods": methods, "replicates": 2, "folder": tmp_path}
    run(**same)
    for change in [
        {"random_seed": 2},
        {"replicates": 3},
        {"sizes": [8]},
        {"ci_prob": 0.9},
        {"methods": {"bayes": sim.Bayes({"a": bb.Normal(0, 1.000001)})}},
        {"scenario": scenario(table.assign(unused=np.eye(100)[7]))},
    ]:
        with pytest.raises(bb.BayesbinError, match="another study"):
            run(**same | change)


def test_a_folder_from_before_the_figures_changed_is_refused(tmp_path):
    options = {"scenario": sim.two_arm_trial(0.3, 0.2), "replicates": 2, "folder": tmp_path}
    run(**options)
    manifest = json.loads((tmp_path / "study.json").read_text())
    del manifest["algorithm"]
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    with pytest.raises(bb.BayesbinError, match=r"differs in .?algorithm"):
        run(**options)


def test_a_function_that_changes_only_a_late_data_set_is_noticed(tmp_path):
    rare = {"below": 0.0}

    def generate(rng, n):
        risk = 0.9 if rng.random() < rare["below"] else 0.3
        return {"a": np.arange(n) % 2, "y": rng.random(n) < risk}

    scenario = sim.from_function(generate, "y ~ a", truth={"RD": 0})
    options = {"methods": {"ml": sim.ML()}, "sizes": 30, "folder": tmp_path}
    run(scenario, **options)
    rare["below"] = 0.1
    with pytest.raises(bb.BayesbinError, match="data sets differ"):
        run(scenario, **options)


@pytest.mark.parametrize("name", ["notes.txt", "study.json"])
def test_other_files_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for folder in (tmp_path, tmp_path / name):
        with pytest.raises(bb.BayesbinError, match="new or empty folder"):
            run(sim.two_arm_trial(0.3, 0.2), folder=folder)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_an_interrupt_ends_the_command_and_its_workers(tmp_path):
    psutil = pytest.importorskip("psutil")
    options = ["--sizes", "10", "--replicates", "100000", "--jobs", "2", "--folder", tmp_path]
    command = [sys.executable, "-m", "bayesbin", "study", *options]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            while process.poll() is None and not any(tmp_path.glob("*.parquet")):
                time.sleep(0.1)
            workers = psutil.Process(process.pid).children()
        finally:
            process.send_signal(signal.SIGINT)
        # The pipe closes only once every worker that inherited it has gone.
        printed = process.communicate()[1]
    assert process.returncode == 130 and "Traceback" not in printed and "Warning" not in printed
    assert len(workers) >= 2
    left = psutil.wait_procs(workers, timeout=1)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in left)
