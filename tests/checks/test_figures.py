"""Each check's figures, against R, statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayesbin as bb
from bayesbin import checks
from bayesbin.checks.smoothing import lowess
from tests.cases import VALUES, assert_matches, case_data, case_model, known, r_name, table_t

R_NAMES = {"log_likelihood": "loglik", "auc_std_error": "se_auc_delong"}


def test_binned_residuals_match_arm():
    name = "wells_binned_residuals"
    table = checks.binned_residuals(case_model(name).fit_ml(), bins=20).summary()
    got = {
        f"{column}[{place + 1}]": value
        for column in ("mean_fitted", "mean_residual", "two_se")
        for place, value in enumerate(table[column])
    }
    assert len(got) == 60
    assert_matches(name, got)


def test_influence_and_inflation_match_r():
    name = "wells_influence_vif"
    fit = case_model(name).fit_ml()
    rows, inflation = checks.influence(fit).summary(), checks.vif(fit).summary()
    got = {"n_cooks_above_4_over_n": (rows.cooks_distance > 4 / len(rows)).sum()}
    for column in ("vif", "vif_unweighted"):
        got |= {f"{column}[{r_name(term)}]": v for term, v in inflation[column].items()}
    for column, values in rows.nlargest(5, "cooks_distance").iloc[:, 3:].items():
        got |= {f"{column}[{row}]": value for row, value in values.items()}
    assert set(got) == set(VALUES[name]["values"])
    assert_matches(name, got)


@pytest.mark.parametrize(
    "name", ["wells_fit_scores", "titanic_log_class_spline", "titanic_log_rebinned"]
)
def test_scores_match_r(name):
    found = checks.scores(case_model(name).fit_ml()).summary().value.rename(R_NAMES)
    assert len(found) == 16
    assert_matches(name, found.to_dict())


def test_a_posterior_scores_much_as_the_maximum_does():
    found = checks.scores(case_model("wells_fit_scores").fit(draws=250, random_seed=1))
    want = VALUES["wells_fit_scores"]["values"]
    assert found["aic"] == pytest.approx(want["aic"])
    assert found["brier"] == pytest.approx(want["brier"], abs=1e-4)
    assert found["auc"] == pytest.approx(want["auc"], abs=1e-3)


def test_likelihood_ratio_test_matches_r_in_either_order():
    case = VALUES["wells_lrt"]
    fits = [bb.logistic(case[f], case_data(case)).fit_ml() for f in ("formula", "reduced_formula")]
    for pair in (fits, fits[::-1]):
        found = checks.likelihood_ratio_test(*pair)
        assert_matches("wells_lrt", found.summary().iloc[0].rename({"p_value": "p"}).to_dict())
        assert found.p_value == pytest.approx(case["values"]["p"], rel=1e-4, abs=0)
    alone = checks.likelihood_ratio_test(fits[0])
    assert (alone.statistic, alone.df) == (pytest.approx(4118.09922 - 3907.82598), 4)


@pytest.mark.parametrize(
    ("formula", "link"),
    [("switch ~ educ", "logit"), ("switch ~ dist", "probit"), ("switch ~ dist + assoc", "logit")],
)
def test_models_that_are_not_nested_get_no_test(wells, formula, link):
    full = bb.logistic("switch ~ dist + arsenic", wells).fit_ml()
    with pytest.raises(bb.BayesbinError, match="terms left out"):
        checks.likelihood_ratio_test(full, bb.Model(formula, wells, link=link).fit_ml())


@pytest.mark.parametrize(
    ("name", "fine"), [("insurance_poisson_offset", True), ("quine_poisson", False)]
)
def test_overdispersion_matches_r_and_points_to_the_negative_binomial(name, fine):
    fit = case_model(name, family="poisson").fit_ml()
    found = checks.overdispersion(fit)
    scores = known(name, checks.scores(fit).summary().value.rename(R_NAMES).to_dict())
    assert len(scores) == 4
    assert_matches(name, {"pearson_dispersion": found.dispersion} | scores)
    assert [("negative_binomial" in p) for p in fit.check().problems] == ([] if fine else [True])


def test_poisson_is_tested_against_the_negative_binomial_on_the_edge():
    name = "quine_negative_binomial"
    fits = [case_model(name, family=f).fit_ml() for f in ("poisson", "negative_binomial")]
    found = checks.likelihood_ratio_test(*fits)
    assert_matches(name, {"lrt_statistic_vs_poisson": found.statistic})
    assert found.p_value == pytest.approx(stats.chi2.sf(found.statistic, 1) / 2, rel=1e-6, abs=0)
    assert fits[1].check().passed


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_box_tidwell_is_the_score_test_of_x_log_x(wells, link):
    family = sm.families.Binomial(
        {"logit": sm.families.links.Logit}.get(link, sm.families.links.Probit)()
    )
    theirs = smf.glm("switch ~ arsenic + dist", wells, family=family).fit(tol=1e-12)
    extra = (wells.arsenic * np.log(wells.arsenic)).to_numpy()[:, None]
    want = theirs.model.score_test(theirs.params.to_numpy(), exog_extra=extra, observed=False)[0]
    found = checks.linearity(bb.Model("switch ~ arsenic + dist", wells, link=link).fit_ml())
    assert found.summary().statistic["arsenic"] == pytest.approx(want, rel=1e-5)


def test_gaussian_influence_matches_least_squares(wells):
    theirs = smf.ols("arsenic ~ dist + educ", wells[:200]).fit()
    fit = bb.Model("arsenic ~ dist + educ", wells[:200], family="gaussian").fit_ml()
    found = checks.influence(fit).summary().cooks_distance
    np.testing.assert_allclose(found, theirs.get_influence().cooks_distance[0], rtol=1e-5)
    assert checks.scores(fit)["r2"] == pytest.approx(theirs.rsquared)


def test_lowess_matches_statsmodels():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    y = np.sin(2 * x) + rng.normal(size=300)
    grid, line = lowess(x, y, np.ones(300))
    np.testing.assert_allclose(line, sm.nonparametric.lowess(y, x, it=0, xvals=grid), atol=1e-8)


def test_calibration_has_wilson_intervals():
    table = checks.calibration(bb.logistic("y ~ a * z", table_t()).fit_ml()).summary()
    np.testing.assert_allclose(table.predicted, [0.1, 0.3, 0.5, 0.6], atol=1e-7)
    want = stats.binomtest(4, 40).proportion_ci(method="wilson")
    np.testing.assert_allclose(table.iloc[0][["ci_lower", "ci_upper"]], want)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=5, max_size=7))
def test_grouped_and_person_rows_give_the_same_checks(cells):
    grouped = pd.DataFrame(cells, columns=["y", "others"]).eval("n = y + others")
    grouped = grouped.assign(x=np.arange(1.0, len(cells) + 1) ** 1.5, a=np.arange(len(cells)) % 2)
    people = grouped.loc[grouped.index.repeat(grouped.n)]
    people = people.assign(y=1 * (people.groupby(level=0).cumcount() < people.y))[::-1]
    reviews = [
        bb.logistic("y ~ a + x", data, trials=trials, exposure="a").fit_ml().check()
        for data, trials in ((grouped, "n"), (people, None))
    ]
    for name in ("predictive", "calibration", "linearity", "vif", "overlap", "scores"):
        pd.testing.assert_frame_equal(*(r[name].summary() for r in reviews), atol=1e-6)
    largest = [r["influence"].summary().cooks_distance.max() for r in reviews]
    assert largest[0] == pytest.approx(largest[1])


def test_predictive_replicates_follow_the_beta_binomial():
    data = pd.DataFrame({"y": [7], "n": [20]})
    model = bb.identity_binomial("y ~ 1", data, trials="n")
    found = checks.posterior_predictive(model.fit(random_seed=1), draws=4000).replicates * 20
    assert found.mean() == pytest.approx(stats.betabinom(20, 8, 14).mean(), abs=0.25)
    assert found.std() == pytest.approx(stats.betabinom(20, 8, 14).std(), rel=0.06)
    prior = checks.prior_predictive(model, draws=4000, random_seed=1).replicates * 20
    assert prior.std() == pytest.approx(stats.randint(0, 21).std(), rel=0.06)


def test_predictive_subgroups_name_bands_and_missing_values(wells):
    wells["note"] = np.where(wells.index < 20, None, "seen")
    fit = bb.logistic("switch ~ dist", wells).fit_ml()
    table = checks.posterior_predictive(fit, by="note", draws=50).summary().set_index("group")
    assert table.people.to_dict() == {"everyone": 3020, "note missing": 20, "note = seen": 3000}
    assert table.observed["note missing"] == pytest.approx(wells.switch[:20].mean())
    assert len(checks.posterior_predictive(fit, by="arsenic", draws=50).summary()) == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: checks.roc(fit.model), "needs a fit"),
        (lambda fit: fit.model.sample_prior(draws=50).check(), "saw no outcome"),
        (lambda fit: checks.binned_residuals(fit, bins=0), "bins"),
        (lambda fit: checks.binned_residuals(fit, "sex"), "has levels"),
        (lambda fit: checks.linearity(fit, "sex"), "numeric variable"),
        (lambda fit: checks.overlap(fit, "age"), "numeric or has many"),
        (lambda fit: checks.overdispersion(fit), "for counts"),
        (lambda fit: checks.loo(fit), "needs a posterior"),
        (lambda fit: fit.check(by="sax"), "Did you mean 'sex'"),
    ],
)
def test_a_check_that_cannot_run_says_why(titanic, call, message):
    with pytest.raises(bb.BayesbinError, match=message):
        call(bb.logistic("survived ~ age + sex", titanic).fit_ml())
