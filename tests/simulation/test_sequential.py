import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin import simulation as sim
from bayesbin.simulation.looks import SequentialPlan
from bayesbin.simulation.plan import Batch, Plan
from tests.cases import ROOT

CASES = {c["id"]: c for c in json.loads((ROOT / "tests/reference/interim_looks.json").read_text())}
FLAT = sim.Bayes({"risk0": bb.Beta(1, 1), "risk1": bb.Beta(1, 1)})
SUCCESS, FUTILITY = sim.Rule("RR", below=1), sim.Rule("RR", above=1, probability=0.8)
NULL, TRIAL = sim.two_arm_trial(0.3, 0.3), sim.two_arm_trial(0.4, 0.2, treated_share=0.6)
ADJUSTED = sim.regression(
    "y ~ treated + z",
    {"Intercept": -0.5, "treated": -0.8, "z": 1},
    {"treated": stats.bernoulli(0.5), "z": stats.norm()},
    exposure="treated",
)


def run(scenario=TRIAL, **options):
    usual = {"looks": [41, 80, 120], "success": SUCCESS, "futility": FUTILITY, "replicates": 60}
    return sim.sequential_trial(scenario, **usual | {"random_seed": 1} | options)


@pytest.mark.parametrize(
    ("name", "called"), [("sequential_null", "Type I error"), ("sequential_benefit", "Power")]
)
def test_the_chances_are_those_found_by_enumeration(name, called):
    case = CASES[name]
    want, scenario = pd.DataFrame(case["looks"]), (case["control_risk"], case["treated_risk"])
    found = run(sim.two_arm_trial(*scenario), looks=want.n, method=FLAT, replicates=5000)
    for column in ("success", "futility"):
        error = np.sqrt(want[column] * (1 - want[column]) / 5000)
        assert (abs(found.summary()[column] - want[column]) <= 4 * error).all()
    assert abs(found.chance - case["chance"]) < 4 * found.chance_mcse
    assert abs(found.expected_n - case["expected_n"]) < 4 * found.expected_n_mcse
    assert found.chance_name == called and called in repr(found)


def test_each_look_adds_to_the_last_and_has_the_conjugate_probability():
    trials, shares = run(method=FLAT, replicates=8), (np.arange(2000) + 0.5) / 2000
    for replicate, rows in trials.history.groupby("replicate"):
        before = np.zeros((2, 2))
        for row in rows.itertuples():
            data = trials.data(row.n, replicate)
            counts = np.histogram2d(data.treated, data.y, [[0, 1, 2]] * 2)[0]
            assert (counts >= before).all() and counts[1].sum() == round(0.6 * row.n)
            control, treated = (stats.beta(1 + yes, 1 + no) for no, yes in counts)
            want, before = treated.cdf(control.ppf(shares)).mean(), counts
            assert row.probability == pytest.approx(want, abs=0.001)
            assert row.futility_probability == pytest.approx(1 - want, abs=0.001)
        assert (rows.decision.iloc[:-1] == "continue").all() and row.decision != "continue"


def test_stopping_early_exaggerates_the_effect():
    once, often = (
        run(looks=looks, futility=None, replicates=1500) for looks in ([200], range(40, 201, 40))
    )
    assert often.bias < once.bias - 4 * often.bias_mcse
    assert often.bias == pytest.approx(np.log(often.results.estimate / 0.5).mean())


def test_the_threshold_for_five_looks_is_pococks():
    options = {"looks": range(200, 1001, 200), "success": SUCCESS, "random_seed": 1}
    found = sim.success_threshold(sim.two_arm_trial(0.4, 0.4), replicates=5000, **options)
    low, high = found.threshold_range
    assert low < found.threshold < high and abs(found.threshold - special.ndtr(2.413)) < high - low
    assert 0.024 < found.chance <= 0.025 and f"{found.threshold:g}" in repr(found)


def test_the_threshold_describes_the_trial_that_uses_it():
    options = {"looks": [40, 80], "futility": FUTILITY, "replicates": 400, "random_seed": 1}
    found = sim.success_threshold(NULL, success=SUCCESS, alpha=0.1, **options)
    again = sim.sequential_trial(NULL, success=found.success, **options)
    pd.testing.assert_frame_equal(found.history, again.history)


def test_at_a_margin_the_chance_of_non_inferiority_is_the_type_one_error():
    rule, harm = sim.Rule("RD", below=0.05), sim.Rule("OR", above=1.5, probability=0.99)
    found = run(
        sim.two_arm_trial(0.2, 0.25), looks=[800], success=rule, futility=harm, replicates=3000
    )
    assert found.chance_name == "Type I error"
    assert abs(found.chance - 0.025) < 4 * found.chance_mcse


def test_with_covariates_each_look_is_that_of_a_single_fit():
    trials = run(ADJUSTED, looks=[80, 160], replicates=2, success=sim.Rule("RR", below=0.7))
    pd.testing.assert_frame_equal(trials.data(80, 0), trials.data(160, 0).iloc[:80])
    for row in trials.history.itertuples():
        fit = bb.logistic("y ~ treated + z", trials.data(row.n, row.replicate)).fit(random_seed=1)
        ratios = fit.effects("treated").measure("RR").points
        assert row.probability == pytest.approx((ratios < 0.7).mean(), abs=0.06)


def test_maximum_likelihood_stops_on_its_one_sided_p_value():
    trials = run(method=sim.ML(), replicates=3, looks=[100])
    for row in trials.results.itertuples():
        y, n = (
            trials.data(100, row.replicate).groupby("treated").y.agg(["sum", "size"]).T.to_numpy()
        )
        z = np.diff(np.log(y / n))[0] / np.sqrt((1 / y - 1 / n).sum())
        assert row.probability == pytest.approx(special.ndtr(-z), abs=1e-4)


def listed_by_arm(rng, n):
    return {"arm": np.repeat(["usual", "new"], n // 2), "y": rng.random(n // 2 * 2) < 0.4}


def counted(rng, n):
    return {"arm": ["usual", "new"], "y": rng.binomial(n // 2, 0.4, 2), "n": n // 2}


@pytest.mark.parametrize(("function", "trials"), [(listed_by_arm, None), (counted, "n")])
def test_a_functions_arms_accrue_together(function, trials):
    options = {"truth": {"RR": 1}, "values": ("usual", "new"), "trials": trials}
    found = run(sim.from_function(function, "y ~ arm", **options), looks=[40, 100], replicates=3)
    first = found.data(40, 0)
    people = first.groupby("arm").n.sum() if trials else first.arm.value_counts()
    assert people.tolist() == [20, 20] and set(found.history.sampler) == {"quadrature"}
    fit = bb.logistic("y ~ arm", first, trials=trials).fit(random_seed=1)
    ratios = fit.effects(values=("usual", "new")).measure("RR").points
    assert found.history.probability[0] == pytest.approx((ratios < 1).mean(), abs=0.035)


@pytest.mark.parametrize(("scenario", "replicates"), [(TRIAL, 60), (ADJUSTED, 4)])
def test_no_digit_depends_on_the_batches(scenario, replicates, monkeypatch):
    whole = run(scenario, replicates=replicates).history
    backwards = [Batch(120, r, r + 1) for r in reversed(range(replicates))]
    monkeypatch.setattr(Plan, "batches", lambda plan: backwards)
    singly = run(scenario, replicates=replicates).history
    pd.testing.assert_frame_equal(singly, whole, check_exact=True)


@pytest.mark.slow
def test_workers_give_the_same_trials():
    options = {"method": FLAT, "design_prior": {"risk1": bb.Beta(20, 80)}}
    one, two = (run(n_jobs=jobs, **options).history for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_a_folder_resumes_only_the_same_design(tmp_path, monkeypatch):
    options = {"folder": tmp_path, "method": FLAT, "design_prior": {"risk1": bb.Beta(20, 80)}}
    first = run(**options)
    monkeypatch.setattr(SequentialPlan, "run", None)
    pd.testing.assert_frame_equal(run(random_seed=None, **options).history, first.history)
    for change in ({"looks": [40, 80, 120]}, {"futility": None}, {"design_prior": None}):
        with pytest.raises(bb.BayesbinError, match="another study"):
            run(**options | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"futility": sim.Rule("RR", below=0.9, probability=0.1)}, "met both rules"),
        ({"success": sim.Rule("RR", below=1, probability=0.025)}, "did you mean 0.975"),
    ],
)
def test_a_rule_that_seems_turned_round_is_noted(options, message):
    with pytest.warns(bb.BayesbinWarning) as caught:
        run(**options)
    assert any(message in str(one.message) for one in caught)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"looks": [100, 100]}, "must increase"),
        ({"looks": [200, 100]}, "100 follows 200"),
        ({"looks": [0.5, 1]}, "number of people"),
        ({"looks": []}, "looks"),
        ({"success": 0.975}, "success="),
        ({"futility": sim.Rule("RR", below=1, probability=0.2)}, "same claim"),
        ({"futility": sim.Rule("HR", above=1)}, "Unknown quantity"),
        ({"method": {"treated": bb.Normal(0, 1)}}, "Priors go inside"),
        ({"method": sim.Bayes({"risk0": bb.Beta(1, 1), "Intercept": bb.Normal()})}, "Intercept"),
    ],
)
def test_a_bad_design_is_refused(options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        run(**options)


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        (TRIAL, {}, "is no error"),
        (NULL, {"replicates": 100}, "at least 400"),
        (NULL, {"alpha": 0.975}, "too high"),
        (NULL, {"method": sim.Bayes({"treated": bb.Normal(-1, 0.1)})}, "No threshold"),
    ],
)
def test_a_threshold_that_cannot_be_found_is_refused(scenario, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        sim.success_threshold(
            scenario, looks=[30], success=SUCCESS, **{"replicates": 400} | options
        )


@pytest.mark.parametrize(
    ("quantity", "limits"),
    [
        ("RR", {"below": 0}),
        ("OR", {"below": 1, "above": -0.2}),
        ("RD", {"below": 1}),
        ("RD", {"below": 5}),
        ("risk1", {"above": -0.1}),
    ],
)
def test_a_threshold_outside_its_measures_range_is_refused(quantity, limits):
    with pytest.raises(bb.BayesbinError, match=r"range of|proportion"):
        sim.Rule(quantity, **limits)
