"""Complex surveys, against R's svyglm and against variances worked out by hand."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayesbin as bb
from tests.cases import FIGURES, REFERENCE, r_name

CASES = {c["id"]: c for c in json.loads((REFERENCE / "sampling_designs.json").read_text())}
DESIGN = bb.Survey("weight", "stratum", "psu")
NHANES = bb.load_data("nhanes")
each_case = pytest.mark.parametrize("name", ["nhanes", "nhanes_log", "nhanes_adults"])


def model_of(name, data=NHANES, **options):
    case = CASES[name]
    options = {"link": case["link"], "survey": bb.Survey(**case["survey"])} | options
    return bb.Model(case["formula"], data, exposure="female", **options)


def by_measure(effects):
    return effects.summary().set_index("measure")[FIGURES]


@each_case
def test_maximum_likelihood_equals_svyglm(name):
    case, fit = CASES[name], model_of(name).fit_ml()
    table, want = fit.summary().rename(r_name), case["effects"]
    for column in ("estimate", "std_error"):
        assert table[column].to_dict() == pytest.approx(case[column], abs=1e-6)
    half = stats.t.ppf(0.975, case["design_df"]) * table.std_error
    assert (table.ci_upper - table.estimate).tolist() == pytest.approx(half.tolist())
    found = by_measure(fit.effects(covariates="fixed"))
    (rd, rd_error), (rr, rr_error) = found.loc[["RD", "RR"], FIGURES[:2]].to_numpy()
    assert [rd, rd_error, rr, rr_error / rr] == pytest.approx(list(want.values()), abs=1e-6)


@each_case
def test_the_posterior_has_the_designs_limits(name):
    model = model_of(name)
    ours, theirs = model.fit(draws=4000, random_seed=1), model.fit_ml()
    got, want = (by_measure(fit.effects()) for fit in (ours, theirs))
    assert (got - want).div(want.std_error, axis=0).abs().max().max() < 0.3
    # A coefficient that rests on few events is skewed, which Wald limits are not.
    got, want = (fit.summary().eval("ci_upper - ci_lower") for fit in (ours, theirs))
    assert got.tolist() == pytest.approx(want.tolist(), rel=0.06)
    assert "approximat" in repr(ours) and "approximat" in repr(ours.effects())


@settings(max_examples=5)
@given(st.floats(1e-6, 1e6))
def test_rescaling_the_weights_changes_nothing(factor):
    first, second = (
        by_measure(model_of("nhanes_adults", data).fit(draws=200, random_seed=1).effects())
        for data in (NHANES[::4], NHANES[::4].assign(weight=NHANES.weight * factor))
    )
    pd.testing.assert_frame_equal(first, second, rtol=1e-4)


def test_a_prior_meets_the_designs_precision_and_not_the_sample_sizes():
    plain = model_of("nhanes_adults").fit_ml().summary().loc["female"]
    sd = (plain.ci_upper - plain.estimate) / stats.norm.ppf(0.975)
    model = model_of("nhanes_adults", priors={"female": bb.Normal(0, sd)})
    got = model.fit(draws=4000, random_seed=1).summary().loc["female"]
    assert [got.estimate, got.std_error] == pytest.approx(
        [plain.estimate / 2, sd / 2**0.5], rel=0.04
    )


def mean_and_error(data, y, weights):
    """Of a weighted mean, by the textbook's linearisation."""
    mean = np.average(y.fillna(0), weights=weights)
    totals = (
        (weights * (y.fillna(0) - mean) / weights.sum()).groupby([data.stratum, data.psu]).sum()
    )
    strata = totals.groupby(level=0)
    return mean, np.sqrt((strata.size() * strata.var()).sum())


@pytest.mark.parametrize("by_psu", [True, False])
def test_a_domain_keeps_the_psus_that_it_has_nobody_in(by_psu):
    data = NHANES.assign(inside=(NHANES.race == 4) & ((NHANES.stratum > 80) | (NHANES.psu == 1)))
    design = replace(DESIGN, domain="inside", psu="psu" if by_psu else None)
    got = bb.logistic("high_chol ~ 1", data, survey=design).fit_ml().predict(data[:1]).iloc[0]
    units = data if by_psu else data.assign(psu=range(len(data)))
    want = mean_and_error(units, data.high_chol, data.weight * data.inside * data.high_chol.notna())
    assert [got.estimate, got.std_error] == pytest.approx(want, rel=1e-5)


def test_sampling_the_covariates_adds_its_design_based_error():
    """Under a saturated model, the risk as observed is the survey's plain weighted mean."""
    model = bb.logistic("high_chol ~ female * factor(age_group)", NHANES, survey=DESIGN)
    got = by_measure(model.fit_ml().attributable_fraction("female")).loc["risk1"]
    want = mean_and_error(NHANES, NHANES.high_chol, NHANES.weight * NHANES.high_chol.notna())
    assert [got.estimate, got.std_error] == pytest.approx(want, rel=1e-5)


def test_a_posteriors_effects_count_the_sampling_of_a_clustered_covariate():
    rng = np.random.default_rng(1)
    psu, a = np.arange(60).repeat(200), rng.integers(2, size=12_000)
    x = rng.normal(size=60)[psu]
    y = rng.logistic(size=len(a)) < 2 * x * a
    data = pd.DataFrame({"y": y, "a": a, "x": x, "psu": psu, "w": 1.0})
    model = bb.logistic("y ~ a * x", data, exposure="a", survey=bb.Survey("w", psu="psu"))
    fit = model.fit(random_seed=1)
    errors = [by_measure(e).std_error.RD for e in (fit.effects(), fit.effects(covariates="fixed"))]
    assert errors[0] == pytest.approx(by_measure(model.fit_ml().effects()).std_error.RD, rel=0.1)
    assert errors[0] > 3 * errors[1]


@pytest.mark.parametrize("family", ["binomial", "poisson", "gaussian"])
def test_weights_alone_give_the_sandwich_of_inverse_probability_weighting(family):
    import statsmodels.api as sm

    data = NHANES.dropna()[::10]
    kind = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}
    kind = kind.get(family, sm.families.Gaussian)()
    columns, weights = sm.add_constant(data[["female", "age_group"]]), data.weight / 1e4
    theirs = sm.GLM(data.high_chol, columns, kind, var_weights=weights).fit(
        cov_type="HC0", tol=1e-12
    )
    model = bb.Model(
        "high_chol ~ female + age_group", data, family=family, survey=bb.Survey("weight")
    )
    ours, errors = model.fit_ml().summary()[:3], theirs.bse * np.sqrt(len(data) / (len(data) - 1))
    assert ours.estimate.tolist() == pytest.approx(theirs.params.tolist(), rel=1e-5)
    assert ours.std_error.tolist() == pytest.approx(errors.tolist(), rel=1e-4)
    drawn = model.fit(random_seed=1).summary()[:3]
    assert drawn.std_error.tolist() == pytest.approx(errors.tolist(), rel=0.1)


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_a_small_group_without_events_is_not_taken_for_certain(link):
    data = NHANES.dropna().reset_index(drop=True)
    data["rare"] = data.index.isin(data.index[data.high_chol == 0][::1400])
    fit = bb.Model("high_chol ~ rare", data, link=link, survey=DESIGN).fit(random_seed=1)
    ratio = by_measure(fit.effects()).loc["RR"]
    assert data.rare.sum() == 6 and ratio.ci_lower < 1 < ratio.ci_upper


def test_more_coefficients_than_psus_still_give_the_designs_error():
    formula = "high_chol ~ female + factor(race) * factor(age_group) + female:factor(race)"
    model = bb.logistic(formula, NHANES, exposure="female", survey=DESIGN)
    ours, theirs = (
        by_measure(f.effects()).loc["RD"] for f in (model.fit(random_seed=1), model.fit_ml())
    )
    assert ours.ci_upper - ours.ci_lower == pytest.approx(
        theirs.ci_upper - theirs.ci_lower, rel=0.12
    )


def test_the_wald_test_is_the_adjusted_one():
    fit = model_of("nhanes").fit_ml()
    assert bb.checks.wald_test(fit, "female").p_value == pytest.approx(fit.summary().p_value.female)
    # survey::regTermTest gives F = 3.105787, which Hotelling's factor turns into this.
    race = bb.checks.wald_test(fit, "factor(race)")
    assert race.statistic == pytest.approx(3.105787 * 14 / 16, rel=1e-5)
    assert race.p_value == pytest.approx(stats.f.sf(race.statistic, 3, 14))


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.aic,
        lambda fit: fit.model.fit_ml(firth=True),
        lambda fit: fit.model.fit_ml(cluster="psu"),
        lambda fit: fit.model.to_pymc(),
        lambda fit: bb.compare([fit.model.fit(draws=200), fit.model.fit(draws=200)]),
        bb.checks.likelihood_ratio_test,
        bb.checks.posterior_predictive,
        bb.checks.roc,
        bb.checks.calibration,
    ],
)
def test_what_has_no_survey_form_says_so(call):
    with pytest.raises(bb.BayesbinError, match="no valid form for a survey"):
        call(model_of("nhanes_adults").fit_ml())


def test_a_review_does_not_vouch_for_checks_that_it_could_not_run():
    review = model_of("nhanes").fit(random_seed=1).check()
    assert "no valid form" in review.facts["Verdict"] and "survey" in review.skipped["predictive"]
    assert review["overlap"].passed


def changed(column, value):
    return NHANES.assign(**{column: NHANES[column].mask(NHANES.index == 7, value)})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (changed("weight", -2), {}, "'weight' is negative in row 7"),
        (changed("weight", np.nan), {}, "'weight' is missing in row 7"),
        (changed("psu", np.nan), {}, "'psu' is missing in row 7"),
        (
            NHANES[(NHANES.stratum != 83) | (NHANES.psu == 1)],
            {},
            "one PSU where 'stratum' is '83'.*domain=.*merge",
        ),
        (NHANES, {"survey": replace(DESIGN, domain="race")}, "'race' must be a yes/no"),
        (NHANES, {"survey": "weight"}, "takes a bb.Survey"),
        (NHANES, {"case_control": True}, "case_control"),
        (NHANES, {"weights": "race"}, "weights="),
        (NHANES, {"survey": None, "weights": "weight"}, r"bb\.Survey\('weight'\)"),
    ],
)
def test_a_faulty_design_is_refused_by_name(data, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        model_of("nhanes", data, **options)


def test_printed_effects_count_the_people_and_point_to_imputation():
    counts = {"a": [0, 1, 1], "z": [1, 2, None], "y": [10, 20, 5], "n": [50, 50, 25]}
    table = pd.concat([pd.DataFrame(counts), pd.DataFrame(counts).assign(z=[2, 1, 1])])
    said = bb.logistic("y ~ a + z", table, trials="n").fit_ml().effects("a").facts["People"]
    assert said.startswith("225, with 25 (10%) dropped") and "missing='impute'" in said
    few = bb.logistic("chd69 ~ dibpat + chol", bb.load_data("wcgs")).fit_ml().effects("dibpat")
    assert "with 12 " in few.facts["People"] and "impute" not in few.facts["People"]


def test_a_level_that_one_psu_holds_has_no_effects_and_brings_a_warning():
    data = NHANES.assign(town=(NHANES.stratum == 83) & (NHANES.psu == 1))
    with pytest.warns(bb.BayesbinWarning, match="town = True comes from one PSU"):
        fit = bb.logistic("high_chol ~ female * town", data, survey=DESIGN).fit_ml()
    for asked in ({"exposure": "town"}, {"exposure": "female", "by": "town"}):
        with pytest.raises(bb.BayesbinError, match="one PSU"):
            fit.effects(**asked)
