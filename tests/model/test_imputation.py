"""missing="impute", against known answers and against fits to the data before they had gaps."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesbin as bb
from bayesbin.model.solutions.pooled import Pooled
from tests.cases import FIGURES, by_measure, table_t

PBC = "dead ~ hepato + age + male + albumin + log(copper) + log(chol)"


def table_t_with_gaps():
    """z is blank for 60% of the exposed with the event, and half of the unexposed without it."""
    data = pd.concat([table_t()] * 10, ignore_index=True)
    cells = data.groupby(["a", "y", "z"]).y
    share = 0.6 * (data.a & data.y) + 0.5 * (data.a + data.y == 0)
    return data.assign(z=data.z.mask(cells.cumcount() < share * cells.transform("size")))


def cohort(n, seed=1):
    rng = np.random.default_rng(seed)
    w = rng.normal(size=n)
    x = 0.5 * w + rng.normal(size=n)
    return pd.DataFrame({"w": w, "x": x, "a": 1 * (rng.random(n) < expit(0.7 * x))}), rng


@pytest.fixture(scope="module")
def pbc_model():
    auxiliary = ["bili", "platelet", "protime", "edema"]
    data = bb.load_data("pbc")
    return bb.logistic(PBC, data, exposure="hepato", missing="impute", auxiliary=auxiliary)


@pytest.fixture(scope="module")
def small():
    data = bb.load_data("pbc")
    formula = "dead ~ hepato + log(chol)"
    return bb.logistic(formula, data, exposure="hepato", missing="impute", imputations=5)


def test_table_t_gets_its_risk_difference_back():
    data = table_t_with_gaps()
    dropped = bb.logistic("y ~ a * z", data, exposure="a").fit_ml()
    assert by_measure(dropped.effects())["RD"] == pytest.approx(-0.14, abs=0.01)
    model = bb.logistic("y ~ a * z", data, exposure="a", missing="impute")
    for fit in (model.fit_ml(), model.fit(random_seed=1)):
        assert by_measure(fit.effects())["RD"] == pytest.approx(0.16, abs=0.01)


def test_pbc_agrees_with_mice(pbc_model):
    # mice, with 200 tables and the covariates fixed: RR 1.533, its log's error 0.148, fmi 0.24.
    for fit in (pbc_model.fit_ml(), pbc_model.fit(random_seed=1)):
        effects = fit.effects(covariates="fixed")
        ratio = effects.summary().set_index("measure").loc["RR"]
        assert np.log(ratio.estimate / 1.533) == pytest.approx(0, abs=0.148 / 2)
        assert ratio.std_error / ratio.estimate == pytest.approx(0.148, rel=0.1)
        assert fit.summary().fmi["hepato"] == pytest.approx(0.24, abs=0.1)
        assert "348 values (hepato: 106, copper: 108, chol: 134)" in effects.facts["Imputed"]
        assert "RR 2" in effects.facts["Fraction of missing information"]


def _curved(d, rng):
    eta = -1 + 0.5 * d.a + d.x * (0.5 - 0.9 * d.a) + 0.4 * d.x**2
    return "y ~ a * x + I(x^2) + w", d.assign(y=rng.random(len(d)) < expit(eta)), {}


def _skewed(d, rng):
    y = rng.random(len(d)) < expit(-1 + d.a + np.sin(1.5 * d.x))
    return "y ~ a + ns(log(x), 3) + w", d.assign(y=y, x=np.exp(d.x)), {}


def _heaped(d, rng):
    x = np.maximum(np.round(5 * d.x - 1), 0)
    return "y ~ a + x + w", d.assign(x=x, y=rng.random(len(d)) < expit(0.15 * x - 1)), {}


def _levels(d, rng):
    odds = np.column_stack([0 * d.w, d.w, d.a - d.w]) + rng.gumbel(size=(len(d), 3))
    x = np.array(["p", "q", "r"])[odds.argmax(axis=1)]
    y = rng.random(len(d)) < expit(-1 + d.a * (x == "q") + (x == "r"))
    return "y ~ a * x + w", d.assign(x=x, y=y), {}


def _identity(d, rng):
    x = d.x.clip(-2.5, 2.5)
    y = rng.random(len(d)) < 0.4 + 0.2 * d.a + 0.1 * x
    return "y ~ a + x + w", d.assign(x=x, y=y), {"link": "identity"}


def _measured(d, rng):
    return "y ~ a + x + w", d.assign(y=d.x + rng.normal(0, 0.1, len(d))), {"family": "gaussian"}


def _surveyed(d, rng):
    y = rng.random(len(d)) < expit(-1 + 0.5 * d.a + 0.8 * d.x)
    chance = expit(2 * y * (d.x > 0) - d.w)
    data = d.assign(y=y, weight=1 / chance, stratum=d.w > 0)[rng.random(len(d)) < chance]
    return "y ~ a + x", data, {"survey": bb.Survey("weight", "stratum")}


@pytest.mark.parametrize(
    "case", [_curved, _skewed, _heaped, _levels, _identity, _measured, _surveyed]
)
def test_imputation_recovers_the_fit_to_the_whole_data(case):
    data, rng = cohort(5000)
    formula, whole, options = case(data, rng)
    is_high = whole.y > whole.y.mean()
    gaps = whole.assign(x=whole.x.mask(rng.random(len(whole)) < 0.15 + 0.5 * is_high * whole.a))
    want = bb.Model(formula, whole, **options).fit_ml().effects("a").summary().set_index("measure")
    model = bb.Model(formula, gaps, missing="impute", imputations=10, **options)
    fit = model.fit_ml()
    got = fit.effects("a").summary().set_index("measure")
    assert (abs(got.estimate - want.estimate) < 2 * got.std_error).all()
    assert (got.std_error < 2 * want.std_error).all()
    assert model.completed_data().query("`.imp` > 0").x.isin(gaps.x.dropna()).all()
    if case is not _skewed:  # whose knots depend on the values that are seen
        own, theirs = fit.summary(), bb.Model(formula, whole, **options).fit_ml().summary()
        assert (abs(own.estimate - theirs.estimate) < 2.5 * own.std_error).all()


def test_an_auxiliary_column_removes_the_bias_that_only_it_explains():
    whole, rng = cohort(5000)
    whole["y"] = rng.random(5000) < expit(-1 + 0.5 * whole.a + whole.x)
    whole["proxy"] = np.where(rng.random(5000) < 0.9, whole.a, 1 - whole.a)
    gaps = whole.assign(a=whole.a.mask(rng.random(5000) < 0.1 + 0.7 * whole.proxy * whole.y))
    want = bb.logistic("y ~ a + x", whole).fit_ml().summary().loc["a"]

    def distance(**helped):
        model = bb.logistic("y ~ a + x", gaps, missing="impute", imputations=10, **helped)
        return abs(model.fit_ml().summary().estimate["a"] - want.estimate) / want.std_error

    assert distance(auxiliary="proxy") < 1.5 < 5 < distance()


def test_someone_without_an_outcome_is_averaged_over_but_not_fitted(wells):
    data = wells.assign(switch=wells.switch.mask(wells.arsenic > 2))
    formula, options = "switch ~ assoc * arsenic", {"exposure": "assoc"}
    dropped = bb.logistic(formula, data, **options).fit_ml()
    kept = bb.logistic(formula, data, missing="impute", **options).fit_ml()
    pd.testing.assert_frame_equal(kept.summary()[FIGURES], dropped.summary()[FIGURES])
    want = dropped.effects(population=wells).summary()
    pd.testing.assert_frame_equal(kept.effects(covariates="fixed").summary(), want)
    sampled = kept.effects()
    assert sampled.summary().std_error.to_numpy() == pytest.approx(want.std_error, rel=0.1)
    assert sampled.facts["People"].startswith("3,020")


def test_a_table_without_gaps_is_fitted_as_it_is(wells):
    fits = [bb.logistic("switch ~ dist", wells, missing=m).fit_ml() for m in ("drop", "impute")]
    pd.testing.assert_frame_equal(*(fit.summary() for fit in fits))


def test_a_seed_repeats_the_run(small):
    again = bb.logistic(small.formula, bb.load_data("pbc"), missing="impute", imputations=5)
    pd.testing.assert_frame_equal(*(m.fit(random_seed=3).summary() for m in (small, again)))


def test_every_table_keeps_its_risks_valid_under_the_log_link():
    model = bb.log_binomial(
        "dead ~ hepato + log(copper)", bb.load_data("pbc"), missing="impute", imputations=4
    )
    solution = model.fit(random_seed=1).effects("hepato", check_link=False).fit.solution
    assert isinstance(solution, Pooled)
    for table in solution.tables():
        for rows in table.spec.data.rows_at_each_level("hepato"):
            assert rows.eta(table.coefficients.points).max() < 1e-9


def test_an_informative_prior_has_the_say_that_the_observed_data_leave_it():
    """With one covariate, the complete cases hold all that is known about the odds ratio."""
    rng = np.random.default_rng(2)
    a = rng.integers(2, size=1000)
    data = pd.DataFrame(
        {"y": rng.random(1000) < expit(a - 0.5), "a": np.where(rng.random(1000) < 0.6, np.nan, a)}
    )
    priors = {"a": bb.Normal(0, 0.2)}
    want = bb.logistic("y ~ a", data, priors=priors).fit(random_seed=1).summary().loc["a"]
    model = bb.logistic("y ~ a", data, priors=priors, missing="impute")
    got = model.fit(random_seed=1).summary().loc["a"]
    assert got.estimate == pytest.approx(want.estimate, abs=0.4 * want.std_error)
    assert got.std_error == pytest.approx(want.std_error, rel=0.2)


@pytest.mark.slow
def test_varying_terms_inform_the_imputations():
    rng = np.random.default_rng(4)
    site = np.arange(600) % 20
    x = 2 * rng.normal(size=20)[site] + 0.5 * rng.normal(size=600)
    y, is_gap = rng.random(600) < expit(0.5 * x), rng.random(600) < 0.3
    data = pd.DataFrame({"y": y, "x": np.where(is_gap, np.nan, x), "site": site})
    model = bb.logistic("y ~ x + (1 | site)", data, missing="impute", imputations=3)
    imputed = model.completed_data().query("`.imp` == 1").x.to_numpy()
    assert np.corrcoef(imputed[is_gap], x[is_gap])[0, 1] > 0.85
    slope = model.fit(random_seed=1).summary().loc["x"]
    whole = bb.logistic(model.formula, data.assign(x=x)).fit(random_seed=1).summary().loc["x"]
    assert slope.estimate == pytest.approx(whole.estimate, abs=0.5 * whole.std_error)


def test_a_prediction_allows_for_the_values_that_were_imputed(small):
    data, fit = bb.load_data("pbc"), small.fit(random_seed=1)
    predicted, is_whole = fit.predict(), data[["hepato", "chol"]].notna().all(axis=1)
    pd.testing.assert_frame_equal(predicted[is_whole], fit.predict(data[is_whole]))
    width = (predicted.ci_upper - predicted.ci_lower).groupby(is_whole).median()
    assert width[False] > 2 * width[True]


def test_checks_say_that_they_use_one_table(small):
    review = small.fit_ml().check()
    assert "first of 5 completed tables" in str(review)
    assert "first of 5 completed tables" in str(review["calibration"])


def test_memory_grows_only_by_the_imputed_cells():
    data, rng = cohort(4000)
    data = data.assign(y=rng.random(4000) < 0.3, x=data.x.mask(np.arange(4000) < 40))

    def peak(tables):
        tracemalloc.start()
        bb.logistic("y ~ a + x + w", data, missing="impute", imputations=tables).fit_ml().effects(
            "a"
        )
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    few = min(peak(3), peak(3))
    assert peak(23) - few < 20 * data.memory_usage().sum() / 5


def test_a_variable_that_a_whole_arm_lacks_gets_a_caution():
    data, rng = cohort(300)
    data = data.assign(y=rng.random(300) < 0.4, w=data.w.mask(data.a == 1))
    with pytest.warns(bb.BayesbinWarning, match="'w' is missing for everyone in a level of 'a'"):
        bb.logistic("y ~ a + w", data, missing="impute", imputations=2).fit_ml()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("dead ~ hepato + empty", {}, "'empty' is missing in every row"),
        ("dead ~ hepato", {"auxiliary": "empty"}, "'empty' is missing in every row"),
        ("dead ~ hepato", {"auxiliary": ["billi"]}, "Did you mean 'bili'"),
        ("dead ~ hepato", {"auxiliary": "name"}, "'name' has 418 levels"),
        ("dead ~ hepato", {"auxiliary": "bili", "missing": "drop"}, "Add missing='impute'"),
        ("dead ~ hepato", {"missing": "imput"}, "Did you mean 'impute'"),
        ("dead ~ hepato", {"imputations": 1}, "imputations"),
        ("dead ~ hepato", {"imputations": "male"}, "Choose one of the two"),
        ("dead ~ hepato", {"weights": "two"}, "stands for 2 people"),
        ("dead ~ hepato + strata(site)", {}, r"cannot be combined with strata\(\)"),
        ("dead ~ size + (1 | site)", {}, "'size' has one value in each level of 'site'"),
        ("dead ~ ifelse(male == 1, chol, 0)", {}, "not clear which to impute"),
    ],
)
def test_refusals_name_their_cause(formula, options, message):
    site = np.arange(418) % 20
    data = bb.load_data("pbc").assign(empty=np.nan, two=2, site=site)
    data = data.assign(name=[f"p{j}" for j in data.index], size=data.site.mask(data.index < 9))
    with pytest.raises(bb.BayesbinError, match=message):
        bb.logistic(formula, data, **({"missing": "impute"} | options))


def test_what_needs_one_table_is_refused(small):
    fit = small.fit_ml()
    calls = small.to_pymc, lambda: fit.aic, lambda: fit.summary(interval="profile")
    for call in calls:
        with pytest.raises(bb.BayesbinError, match="one table"):
            call()
