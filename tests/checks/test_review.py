from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesbin as bb
from tests.cases import LINKS, two_arms


def covariates(rng, n):
    x, z = rng.normal(size=n), rng.uniform(0.5, 3, n)
    return pd.DataFrame({"x": x, "z": z, "a": 1 * (rng.random(n) < expit(0.5 * x))})


def good_model(kind, n, seed):
    rng = np.random.default_rng(seed)
    data = covariates(rng, n)
    eta, options = 0.5 * data.a + 0.5 * data.x.clip(-3, 3) - 0.3 * data.z, {"family": kind}
    data["x"] = data.x.clip(-3, 3)
    if kind == "gaussian":
        data["y"] = rng.normal(eta)
    elif kind == "poisson":
        data["y"] = rng.poisson(np.exp(eta))
    elif kind == "negative_binomial":
        data["y"] = rng.poisson(rng.gamma(2, np.exp(eta + 1) / 2))
    else:
        risks = {"logit": expit(eta), "log": np.exp(eta / 2 - 1), "identity": 0.5 + eta / 7}
        data["y"], options = rng.random(n) < risks[kind], {"link": kind}
    return bb.Model("y ~ a + x + z", data, exposure="a", **options)


KINDS = ["logit", "log", "identity", "poisson", "negative_binomial", "gaussian"]


@pytest.mark.slow
def test_good_models_seldom_raise_an_alarm():
    reviews = [good_model(k, 400, seed).fit_ml().check() for k in KINDS for seed in range(8)]
    assert sum(not review.passed for review in reviews) <= 3


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_good_posterior_passes_without_a_word(kind, recwarn):
    review = good_model(kind, 500, 1).fit(draws=500, random_seed=1).check()
    assert review.problems == ()
    assert "Note" not in repr(review)
    assert not recwarn.list


def failed(review):
    table = review.summary()
    return set(table.check[table.result == "problem"])


def simulated(eta, formula, change=lambda data: data, **options):
    rng = np.random.default_rng(2)
    data = change(covariates(rng, 1500))
    data["y"] = rng.random(len(data)) < expit(eta(data))
    return bb.logistic(formula, data, **options).fit(draws=250, random_seed=1)


def test_the_wells_are_told_to_take_the_log_of_arsenic(wells):
    review = bb.logistic("switch ~ assoc + arsenic + dist", wells).fit_ml().check()
    assert failed(review) == {"linearity"}
    assert "log(arsenic)" in review.problems[0]


def test_a_missing_square_is_found_and_adding_it_cures_it():
    review = simulated(lambda d: d.x**2 - 1, "y ~ x + z").check()
    assert ["'x'" in problem for problem in review["linearity"].problems] == [True]
    assert simulated(lambda d: d.x**2 - 1, "y ~ x + I(x^2) + z").check().passed


def test_a_missing_interaction_is_found():
    assert "calibration" in failed(simulated(lambda d: 2 * d.a * d.x, "y ~ a + x").check())


def test_a_missing_group_is_found():
    review = simulated(lambda d: d.a - 0.5, "y ~ z").check(by="a")
    assert failed(review) == {"predictive"}
    assert "Try 'a' in the formula" in review.problems[0]


def test_a_prior_at_odds_with_the_data_is_found():
    fit = simulated(lambda d: 0 * d.x, "y ~ x", priors={"Intercept": bb.Normal(-2, 0.02)})
    assert "predictive" in failed(fit.check())
    assert not bb.checks.prior_predictive(fit).passed


def test_near_duplicates_are_found_but_splines_and_interactions_are_not():
    twin = simulated(lambda d: d.x, "y ~ x + w", lambda d: d.assign(w=d.x + d.z / 10))
    assert failed(twin.check()) == {"vif"}
    inflation = bb.checks.vif(simulated(lambda d: d.x, "y ~ a * z + I(z^2) + ns(x, 3)"))
    assert inflation.passed
    assert inflation.summary().vif.max() > 10


def test_poor_overlap_is_found_but_a_rare_exposure_is_not():
    apart = simulated(lambda d: d.x, "y ~ a + x", lambda d: d.assign(a=d.x > 0), exposure="a")
    assert "overlap" in failed(apart.check())
    rare = simulated(lambda d: d.x, "y ~ a + x", lambda d: d.assign(a=d.index < 20), exposure="a")
    assert bb.checks.overlap(rare).passed


def test_a_mistyped_value_is_named_by_its_row():
    data = good_model("logit", 300, 1).spec.frame.table.rename(index=lambda row: 1000 + row)
    data.loc[1007, ["x", "y"]] = 40, False
    model = bb.logistic("y ~ x", data)
    for fit in (model.fit_ml(), model.fit(random_seed=1)):
        problems = fit.check()["influence"].problems
        assert problems
        assert all("row 1007" in problem for problem in problems)


def test_a_curve_in_counts_is_not_hidden_by_the_overdispersion_it_causes():
    rng = np.random.default_rng(1)
    data = covariates(rng, 400)
    data["y"] = rng.poisson(np.exp(3 - data.x**2))
    assert "linearity" in failed(bb.Model("y ~ x", data, family="poisson").fit_ml().check())


def test_clustered_trials_are_overdispersed():
    rng = np.random.default_rng(1)
    for risk, fine in ((0.3, True), (rng.beta(3, 7, 60), False)):
        data = {"y": rng.binomial(30, risk, 60), "n": [30] * 60}
        assert bb.logistic("y ~ 1", data, trials="n").fit_ml().check().passed == fine


@pytest.mark.slow
@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("events", [[0, 5], [0, 0], [10, 10], [3, 5]])
def test_awkward_tables_get_a_review_and_not_an_exception(link, events):
    model = bb.Model("y ~ a", two_arms(events, [10, 10]), link=link, trials="n")
    for fit in (model.fit_ml(), model.fit(draws=250, random_seed=1)):
        review = fit.check()
        assert failed(review) - {"influence", "priors"} == ({"estimation"} if fit.notes else set())
        if hasattr(fit, "sampler") and link == "logit":
            assert ("priors" in failed(review)) == (events != [3, 5])
        assert "Verdict" in review._repr_html_()


def test_a_maximum_on_the_boundary_is_reported():
    data = {"x": range(4), "y": [2, 5, 9, 10], "n": [10] * 4}
    assert "boundary" in bb.log_binomial("y ~ x", data, trials="n").fit_ml().check().problems[0]


def test_one_fit_always_gets_the_same_review():
    fit = good_model("logit", 200, 1).fit(draws=250, random_seed=1)
    np.testing.assert_array_equal(*(fit.check()["predictive"].replicates for _ in range(2)))


def test_shrunken_group_effects_are_not_taken_for_a_pattern():
    rng = np.random.default_rng(1)
    data = covariates(rng, 600).assign(g=np.arange(600) % 200)
    data["y"] = data.x + rng.normal(size=200)[data.g] + rng.normal(size=600)
    prior = bb.Model("y ~ x + (1 | g)", data, family="gaussian").sample_prior(random_seed=1)
    # Given both SDs, the posterior is normal and needs no sampler.
    matrix = np.column_stack([np.ones(600), data.x, np.eye(200)[data.g]])
    covariance = np.linalg.inv(matrix.T @ matrix + np.diag([0, 0] + [1] * 200))
    exact = rng.multivariate_normal(covariance @ matrix.T @ data.y, covariance, 4000)
    points = np.zeros_like(prior.solution.coefficients.points)
    points[:, [0, 1, *prior.spec.design.layout.terms[0].effects[0]]] = exact
    fit = prior.with_solution(
        replace(
            prior.solution,
            prior_only=False,
            coefficients=replace(prior.solution.coefficients, points=points),
        )
    )
    assert failed(fit.check()) <= {"influence"}


def test_a_posteriors_likelihood_ratio_is_in_doubt_on_the_boundary_too():
    data = {"x": range(4), "y": [2, 5, 9, 10], "n": [10] * 4}
    fit = bb.log_binomial("y ~ x", data, trials="n").fit(draws=250, random_seed=1)
    assert "boundary" in bb.checks.likelihood_ratio_test(fit).problems[0]


def test_case_control_checks_say_what_their_figures_are_of():
    data = {"a": [0, 1, 0, 1], "z": [0, 0, 1, 1], "y": [10, 10, 40, 40], "n": [90, 30, 50, 50]}
    model = bb.logistic("y ~ a + z", data, trials="n", case_control=True, prevalence=0.01)
    review = model.fit_ml().check(exposure="a")
    assert all("not risks" in repr(review[name]) for name in ("calibration", "roc", "scores"))
    # So rare an outcome leaves a population that is nearly that of the controls.
    share = np.array([10 / 90, 10 / 30])
    gap = np.ptp(share) / np.sqrt((share * (1 - share)).mean())
    assert review["overlap"].summary().largest_smd.iloc[0] == pytest.approx(gap, rel=0.03)


def test_a_predictive_check_that_the_fit_must_pass_is_not_called_fine():
    trial = bb.load_data("indo_rct")
    fit = bb.logistic("outcome ~ rx + risk", trial, exposure="rx").fit_ml()
    results = [fit.check(by=by).summary().set_index("check").result for by in (None, "male")]
    assert [result["predictive"] for result in results] == ["could not be tested", "fine"]
