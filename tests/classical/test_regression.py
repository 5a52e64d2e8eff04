import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bayesbin as bb
from bayesbin.classical import linear_probability, modified_poisson
from tests.cases import VALUES, assert_matches, by_measure, case_data, known, r_name, read, table_t

METHODS = {"gaussian": linear_probability, "poisson": modified_poisson}
either = pytest.mark.parametrize("method", METHODS.values())


@pytest.mark.parametrize("name", [n for n in VALUES if "_lpm" in n or "_modified_poisson" in n])
def test_coefficients_and_sandwich_errors_match_r(name):
    case, got = VALUES[name], {}
    for kind in ("hc3", "hc2", "hc1", "hc0"):
        fit = METHODS[case["family"]](case["formula"], case_data(case), covariance=kind.upper())
        for term, row in fit.summary().rename(index=r_name).iterrows():
            got[f"coef[{term}]"], got[f"se_{kind}[{term}]"] = row.estimate, row.std_error
            got[f"exp_{kind}_low[{term}]"], got[f"exp_{kind}_high[{term}]"] = np.exp(
                [row.ci_lower, row.ci_upper]
            )
    got |= {"min_fitted": fit.fitted_risks.min(), "max_fitted": fit.fitted_risks.max()}
    assert_matches(name, known(name, got | {"n_fitted_above_1": fit.people_above_1}))


@pytest.mark.parametrize(("study", "exposure"), [("wells", "assoc"), ("wcgs", "dibpat")])
def test_modified_poissons_standardised_effects_match_r(study, exposure):
    case = VALUES[f"{study}_modified_poisson"]
    effects = modified_poisson(case["formula"], case_data(case), exposure).effects(
        covariates="fixed"
    )
    estimate, error = by_measure(effects), by_measure(effects, "std_error")
    got = estimate.drop("OR").rename(index=str.lower).to_dict()
    assert_matches(
        case["id"], got | {"se_rd": error["RD"], "se_log_rr": error["RR"] / estimate["RR"]}
    )


@pytest.mark.parametrize("covariance", ["HC0", "HC1"])
def test_cluster_errors_match_statsmodels(covariance):
    data = read("contraception.csv")
    design = sm.add_constant(data[["urban", "age"]])
    robust = {"groups": data.district, "use_correction": covariance == "HC1"}
    count = data.district.nunique()
    factor = 1 if covariance == "HC1" else np.sqrt(count / (count - 1))
    theirs = sm.OLS(data.use, design), sm.GLM(data.use, design, sm.families.Poisson())
    for method, model in zip(METHODS.values(), theirs, strict=True):
        fit = method("use ~ urban + age", data, covariance=covariance, cluster="district")
        want = model.fit(cov_type="cluster", cov_kwds=robust).bse * factor
        assert fit.summary().std_error.tolist() == pytest.approx(want.tolist(), rel=1e-5)


@either
def test_a_saturated_fit_gives_the_logistic_answer_with_its_errors(method):
    want = bb.logistic("y ~ a * z", table_t()).fit_ml(covariance="HC0").effects("a")
    pd.testing.assert_frame_equal(
        method("y ~ a * z", table_t()).effects("a").summary(), want.summary()
    )


def test_risks_above_one_are_shown_and_flagged_never_clipped(wells):
    with pytest.warns(bb.BayesbinWarning, match="above 1 for 9 of"):
        fit = linear_probability("switch ~ assoc + arsenic", wells)
    near, far = fit.predict({"assoc": [0, 0], "arsenic": [1, 9]}).itertuples()
    assert (near.note, far.note) == ("", "This is outside 0 to 1.")
    assert 1 < far.ci_lower < far.estimate < far.ci_upper
    effects = fit.effects("assoc", at={"arsenic": 9})
    assert by_measure(effects).isna().all()
    assert "outside 0 to 1" in effects.notes[0]


@either
def test_an_empty_cell_gives_no_number(method):
    fit = method("y ~ a * z", table_t("trials")[:3], trials="n")
    assert by_measure(fit.effects("a", by="z"))["RD"].tolist() == pytest.approx(
        [0.2, np.nan], nan_ok=True
    )


@either
def test_an_arm_without_events_gives_its_ratio_no_interval(method):
    fit = method("y ~ a", {"a": [0, 1], "y": [5, 0], "n": [10, 10]}, trials="n")
    assert np.isnan(by_measure(fit.effects(), "ci_upper")["RR"])


def test_an_offset_multiplies_the_risk():
    data = {"y": [5, 10], "n": [20, 20], "o": np.log([1, 2])}
    fit = modified_poisson("y ~ 1 + offset(o)", data, trials="n")
    assert fit.predict().estimate.tolist() == pytest.approx([0.25, 0.5])


def test_the_other_estimands_work_on_these_fits(wells):
    fit = linear_probability("switch ~ assoc + arsenic", wells)
    row = fit.slopes("arsenic").summary().iloc[0]
    assert_matches("wells_lpm", {"coef[arsenic]": row.estimate, "se_hc0[arsenic]": row.std_error})
    curve = fit.curve("arsenic", grid=[1, 9]).summary()
    assert curve.estimate.isna().tolist() == [False, True]


@either
def test_wrong_errors_and_a_false_posterior_are_refused(method):
    for options in (
        {"covariance": "model"},
        {"covariance": "HC9"},
        {"covariance": "HC3", "cluster": "z"},
    ):
        with pytest.raises(bb.BayesbinError, match="HC"):
            method("y ~ a", table_t(), **options)
    with pytest.raises(bb.BayesbinError, match="never varies"):
        method("y ~ a", table_t().assign(y=0))
    with pytest.raises(bb.BayesbinError, match="no true likelihood"):
        method("y ~ a", table_t()).model.fit()
    with pytest.raises(bb.BayesbinError, match="no true likelihood"):
        method("y ~ a", table_t()).check()
