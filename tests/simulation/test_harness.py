import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbin as bb
from bayesbin import simulation as sim
from tests.cases import FIGURES, LINKS

TRIAL = sim.two_arm_trial(0.4, 0.25)
COHORT = sim.confounded_cohort()


@pytest.mark.slow
def test_figures_and_their_errors_agree_with_theory():
    options = {"sizes": 400, "replicates": 300, "quantities": ["RD"], "random_seed": 1}
    row = bb.simulate(TRIAL, {"ml": sim.ML()}, **options).summary().iloc[0]
    error = np.sqrt((0.4 * 0.6 + 0.25 * 0.75) / 200)
    power = stats.norm.cdf(0.15 / error - 1.96)
    want = {"bias": 0, "rmse": error, "coverage": 0.95, "width": 3.92 * error, "power": power}
    for name, value in want.items():
        assert abs(row[name] - value) < 4 * row[f"{name}_mcse"], name
    assert row.bias_mcse == pytest.approx(error / np.sqrt(300), rel=0.15)
    assert row.rmse_mcse == pytest.approx(error / np.sqrt(600), rel=0.3)
    assert row.power_mcse == pytest.approx(np.sqrt(row.power * (1 - row.power) / 300))


def test_leaving_out_a_confounder_shows_as_bias():
    methods = {"adjusted": sim.Bayes(), "crude": sim.Bayes(formula="y ~ exposed")}
    options = {"sizes": 300, "replicates": 20, "random_seed": 1}
    study = bb.simulate(COHORT, methods, quantities=["RR", "exposed"], **options)
    rows = study.summary().query("quantity == 'RR'").set_index("method")
    assert (rows.bias / rows.bias_mcse).abs().gt(4).to_dict() == {"adjusted": False, "crude": True}
    assert len(study.notes) == 1 and "'crude' does not fit the true model" in study.notes[0]


@pytest.mark.parametrize("link", LINKS)
def test_a_replicate_is_what_fitting_its_data_set_gives(link):
    """Under the log and identity links, this shift needs a refit."""
    scenario = sim.regression("y ~ x", {"Intercept": -1, "x": 3}, {"x": stats.uniform()}, shift=0.5)
    methods = {"bayes": sim.Bayes(link=link), "ml": sim.ML(link=link)}
    study = bb.simulate(scenario, methods, sizes=150, replicates=1, random_seed=1)
    model = bb.Model("y ~ x", study.data(150, 0), link=link)
    ml, bayes = (
        fit.effects(shift=0.5).summary()[FIGURES].to_numpy()[2:]
        for fit in (model.fit_ml(), model.fit(random_seed=1))
    )
    got = study.results.set_index("method")[FIGURES]
    np.testing.assert_allclose(got.loc["ml"], ml, rtol=1e-9)
    assert (np.abs(got.loc["bayes"] - bayes) < [0.2, 0.2, 0.5, 0.7] * bayes[:, 1:2]).all(axis=None)


def test_a_replicate_does_not_depend_on_the_rest_of_the_study():
    whole = bb.simulate(COHORT, sizes=[40, 80], replicates=5, random_seed=1).results
    part = bb.simulate(COHORT, {"bayes": sim.Bayes()}, sizes=80, replicates=3, random_seed=1)
    same = whole.query("n == 80 and replicate < 3 and method == 'bayes'").reset_index(drop=True)
    pd.testing.assert_frame_equal(part.results, same, check_exact=True)


def test_an_absent_level_is_a_counted_failure_not_another_contrast():
    table = pd.DataFrame({"g": ["a", "b", "c"], "people": [1, 15, 15]})
    truth = {"Intercept": 0, "g[T.b]": 0.5, "g[T.c]": 1}
    scenario = sim.resampled("y ~ g", truth, table, weights="people", values=("a", "c"))
    options = {"sizes": 20, "replicates": 12, "quantities": ["RD", "g[T.c]"], "random_seed": 1}
    with pytest.warns(bb.BayesbinWarning, match="gave no estimate"):
        study = bb.simulate(scenario, {"bayes": sim.Bayes()}, **options)
    absent = sum("a" not in set(study.data(20, r).g) for r in range(12))
    assert 0 < absent < 12
    assert study.summary().failed.tolist() == [absent, absent]
    assert study.failures()["count"].sum() == 2 * absent


def test_flat_priors_under_separation_fail_and_leave_the_warning_filters_alone():
    methods = {"flat": sim.Bayes({"Intercept": bb.Flat(), "treated": bb.Flat()})}
    bb.simulate(TRIAL, sizes=2, replicates=1)
    filters = list(warnings.filters)
    study = bb.simulate(TRIAL, methods, sizes=2, replicates=3, random_seed=1)
    assert (study.summary().failed == 3).all() and study.summary().bias.isna().all()
    assert "improper" in repr(study)
    assert warnings.filters == filters


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": print}, "from_function"),
        ({"methods": [sim.ML()]}, "dict of names"),
        ({"methods": {"b": sim.Bayes({"x": bb.Normal(0, 1)})}}, "Unknown prior name"),
        ({"methods": {"b": sim.Bayes(formula="y ~ 1")}}, "exposure"),
        ({"methods": {"b": sim.ML(link="log", firth=True)}}, "Firth"),
        ({"sizes": []}, "at least one"),
        ({"sizes": [10, 10]}, "twice"),
        ({"sizes": 10.5}, "whole number"),
        ({"replicates": 0}, "replicates"),
        ({"replicates": 10**9}, "limit"),
        ({"quantities": ["rr"]}, "Did you mean 'RR'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"client": "cluster"}, "Client"),
        ({"random_seed": -1}, "random_seed"),
    ],
)
def test_a_bad_study_is_refused_before_it_runs(options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.simulate(**{"scenario": TRIAL, "sizes": 10} | options)
