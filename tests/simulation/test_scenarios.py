import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesbin as bb
from bayesbin import simulation as sim
from tests.cases import LINKS, table_t

UNIFORM = {"x": stats.uniform()}


def standardised(scenario):
    return scenario.truth["risk0"], scenario.truth["risk1"]


def test_the_true_effect_is_marginal_not_the_coefficient():
    covariates = {"a": stats.bernoulli(0.3), "z": stats.norm()}
    coefficients = {"Intercept": -1, "a": 0.7, "z": 1.5}
    scenario = sim.regression("y ~ a + z", coefficients, covariates, link="probit", exposure="a")
    want = special.ndtr(np.array([-1, -0.3]) / np.hypot(1, 1.5))
    assert standardised(scenario) == pytest.approx(want, abs=1e-5)


def test_a_continuous_exposure_is_shifted():
    scenario = sim.regression("y ~ x", {"Intercept": -3, "x": 1}, UNIFORM, link="log", shift=0.5)
    assert standardised(scenario) == pytest.approx(np.exp([-3, -2.5]) * (np.e - 1), rel=1e-5)


@given(st.floats(0.01, 0.99), st.floats(0.01, 0.99), st.sampled_from(LINKS))
def test_a_trial_has_its_stated_risks_under_any_link(control, treated, link):
    trial = sim.two_arm_trial(control, treated, link=link, treated_share=0.25)
    assert standardised(trial) == pytest.approx((control, treated))
    arms = trial.draw(8000, random_seed=1).groupby("treated").y
    assert arms.size().tolist() == [6000, 2000]
    assert arms.mean().tolist() == pytest.approx([control, treated], abs=4 * 0.5 / 2000**0.5)


def test_the_cohorts_truth_is_the_integral_over_the_confounder():
    want = [
        stats.norm.expect(lambda z, odds=odds: special.expit(np.log(odds) + np.log(2.5) * z))
        for odds in (0.25, 0.5)
    ]
    assert standardised(sim.confounded_cohort()) == pytest.approx(want, abs=1e-5)


@pytest.mark.parametrize("form", ["people", "trials", "weights"])
def test_a_resampled_table_counts_people_however_it_is_grouped(form):
    table, options = table_t(form), {} if form == "people" else {form: "n"}
    truth = {"Intercept": 0.1, "a": 0.2, "z": 0.4, "a:z": -0.1}
    scenario = sim.resampled("y ~ a * z", truth, table, link="identity", exposure="a", **options)
    assert standardised(scenario) == pytest.approx((0.26, 0.42))
    shares = scenario.draw(20_000, random_seed=1).groupby(["z", "a"]).size() / 20_000
    assert shares.tolist() == pytest.approx([0.4, 0.2, 0.1, 0.3], abs=0.015)
    pd.testing.assert_frame_equal(table, table_t(form))


def test_a_functions_truth_is_worked_out_from_its_risks():
    def risk(table):
        return np.where(table["arm"] == "new", 0.3, 0.6) * table["z"]

    def generate(rng, n):
        arm = pd.Categorical.from_codes(rng.integers(2, size=n), ["old", "new"])
        table = pd.DataFrame({"arm": arm, "z": rng.random(n)})
        return table.assign(y=rng.random(n) < risk(table))

    scenario = sim.from_function(generate, "y ~ arm + z", risk=risk, exposure="arm")
    assert standardised(scenario) == pytest.approx((0.3, 0.15), abs=0.001)
    study = bb.simulate(scenario, {"ml": sim.ML()}, sizes=500, replicates=30, random_seed=1)
    assert (study.summary().bias.abs() < 4 * study.summary().bias_mcse).all()


def unseeded(rng, n):
    return {"a": np.arange(n) % 2, "y": np.random.default_rng().integers(2, size=n)}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sim.regression("y ~ x", {"Intercept": 0}, UNIFORM), "true value for 'x'"),
        (lambda: sim.regression("y ~ x", {"Intercept": 0, "X": 1}, UNIFORM), "Did you mean 'x'"),
        (lambda: sim.regression("y ~ w", {"Intercept": 0, "w": 1}, UNIFORM), "Unknown column"),
        (lambda: sim.regression("y ~ x", {"Intercept": 0, "x": 1}, {"x": 3}), "SciPy"),
        (lambda: sim.regression("cbind(y, m) ~ x", {}, UNIFORM), "one plain name"),
        (lambda: sim.regression(None, {}, UNIFORM), "must be text"),
        (lambda: sim.regression("y", {}, UNIFORM), "one ~"),
        (
            lambda: sim.regression("y ~ x", {"Intercept": -1.5, "x": 1}, UNIFORM, link="log"),
            "outside 0 to 1",
        ),
        (lambda: sim.two_arm_trial(20, 10), "between 0 and 1"),
        (lambda: sim.confounded_cohort(odds_ratio=-1), "above 0"),
        (lambda: sim.resampled("y ~ g", {}, {"g": list("abc")}), "one contrast"),
        (lambda: sim.from_function(unseeded, "y ~ a"), "Say what is true"),
        (lambda: sim.from_function(unseeded, "y ~ a", truth={"RD": 0}), "only from its first"),
        (lambda: sim.from_function(lambda n: n, "y ~ a", truth={"RD": 0}), "f\\(rng"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(build, message):
    with pytest.raises(bb.BayesbinError, match=message):
        build()
