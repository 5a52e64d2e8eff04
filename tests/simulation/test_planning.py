import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbin as bb
from bayesbin import simulation as sim
from bayesbin.simulation.planning import _search

RULE = sim.Rule("RD", below=0, probability=0.975)


@pytest.mark.slow
def test_the_chance_at_a_fixed_truth_is_the_power():
    trial = sim.two_arm_trial(0.4, 0.3)
    row = sim.chance_of_success(trial, RULE, sizes=600, replicates=200, random_seed=1).summary()
    want = stats.norm.cdf(0.1 / np.sqrt(0.45 / 300) - 1.96)
    assert abs(row.chance[0] - want) < 4 * row.chance_mcse[0]


@pytest.mark.slow
def test_the_chance_over_a_design_prior_is_the_assurance():
    trial, prior = sim.two_arm_trial(0.5, 0.2, link="identity"), bb.Normal(-0.05, 0.1)
    chances = sim.chance_of_success(
        trial, RULE, sizes=2000, design_prior={"treated": prior}, replicates=150, random_seed=1
    )
    error, row = np.sqrt(0.5 / 1000), chances.summary().iloc[0]
    want = stats.norm.cdf((0.05 - 1.96 * error) / np.hypot(0.1, error))
    assert abs(row.chance - want) < 4 * row.chance_mcse
    assert stats.kstest(chances.results.truth, stats.norm(-0.05, 0.1).cdf).pvalue > 0.001


@pytest.mark.slow
def test_the_smallest_trial_is_near_the_textbook_size(tmp_path):
    trial = sim.two_arm_trial(0.5, 0.25)
    options = {"between": (60, 240), "replicates": 80, "folder": tmp_path}
    found = sim.smallest_n(trial, RULE, random_seed=1, **options)
    want = 2 * (1.96 + 0.84) ** 2 * (0.25 + 0.1875) / 0.25**2
    assert found.n == pytest.approx(want, rel=0.3)
    assert found.n_range[0] < want < found.n_range[1]
    assert sim.smallest_n(trial, RULE, **options).results.equals(found.results)
    with pytest.raises(bb.BayesbinError, match="another study"):
        sim.smallest_n(sim.two_arm_trial(0.5, 0.2), RULE, **options)


def test_a_search_gives_a_size_the_trials_that_it_would_get_alone():
    trial, options = sim.two_arm_trial(0.6, 0.2), {"replicates": 130, "random_seed": 1}
    found = sim.smallest_n(trial, RULE, between=(30, 60), **options)
    alone = sim.chance_of_success(trial, RULE, sizes=found.n, **options).results
    assert found.results.query("n == @found.n").reset_index(drop=True).equals(alone)


def test_a_target_out_of_reach_gets_no_size():
    with pytest.warns(bb.BayesbinWarning, match="No size up to 50"):
        found = sim.smallest_n(
            sim.two_arm_trial(0.3, 0.3), RULE, between=(20, 50), replicates=10, random_seed=1
        )
    assert found.n is None and "none found" in repr(found)


@given(st.integers(2, 20_000))
def test_the_search_finds_a_threshold_to_two_percent(threshold):
    assert threshold <= _search(lambda n: n >= threshold, 2, 20_000) <= 1.02 * threshold


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "RR < 1"}, "Expected a rule"),
        ({"rule": sim.Rule("HR", below=1)}, "Unknown quantity"),
        ({"method": sim.ML()}, "posterior"),
        ({"design_prior": {"RR": bb.Normal(0, 1)}}, "Unknown prior name"),
        ({"design_prior": {"treated": bb.Flat()}}, "flat"),
        ({"between": (100, 10)}, "greatest"),
        ({"target": 80}, "between 0 and 1"),
    ],
)
def test_a_bad_design_question_is_refused(options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        sim.smallest_n(**{"scenario": sim.two_arm_trial(0.3, 0.2), "rule": RULE} | options)
