import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbin as bb
from bayesbin.classical import direct_standardisation, smr, smr_from_counts
from tests.cases import FIGURES, VALUES, assert_matches, by_measure, case_data, table_t


def test_direct_standardisation_matches_r():
    data = case_data(VALUES["wcgs_direct_standardisation"])
    result = direct_standardisation("chd69 ~ dibpat", data, strata="age_band")
    estimate, error = (by_measure(result, c).rename(index=str.lower) for c in FIGURES[:2])
    got = estimate.to_dict() | {f"se_{name}": error[name] for name in ("risk0", "risk1", "rd")}
    got |= {f"weight[{row.age_band:g}]": row.share for row in result.counts.itertuples()}
    got |= {"se_log_rr": error["rr"] / estimate["rr"], "log_or": np.log(estimate["or"])}
    assert_matches("wcgs_direct_standardisation", got)


@pytest.mark.parametrize(
    "population", ["everyone", "exposed", "unexposed", pd.DataFrame({"z": [1, 0, 1]})]
)
def test_it_equals_the_saturated_model_in_every_population(population):
    result = direct_standardisation("y ~ a + z", table_t(), "a", population=population)
    fit = bb.logistic("y ~ a * z", table_t()).fit_ml()
    want = fit.effects("a", population=population, covariates="fixed")
    pd.testing.assert_frame_equal(result.summary(), want.summary())


def test_a_standard_is_matched_by_label_not_by_order(titanic):
    sizes = titanic.value_counts(["sex", "passenger_class"]).swaplevel()
    titanic["child"] = titanic.age < 25
    formula = "survived ~ child + sex + passenger_class"
    pd.testing.assert_frame_equal(
        direct_standardisation(formula, titanic, "child", population=sizes).summary(),
        direct_standardisation(formula, titanic, "child").summary(),
    )


@pytest.mark.parametrize(
    ("rows", "population", "message"),
    [
        (3, "everyone", "Nobody with a = 1 is in the stratum z = 1"),
        (4, {0: 1, 2: 1}, "the data lack"),
        (4, {0: -1, 1: 1}, "0 or more"),
        (4, {0: np.inf, 1: 1}, "one number"),
        (4, {0: 0}, "nobody"),
        (4, [1, 2], "dict or Series"),
    ],
)
def test_an_unknown_risk_or_a_bad_standard_is_refused(rows, population, message):
    with pytest.raises(bb.BayesbinError, match=message):
        direct_standardisation(
            "y ~ a + z", table_t("trials")[:rows], "a", trials="n", population=population
        )


def test_a_risk_of_zero_does_not_give_an_interval_of_no_width():
    cells = table_t("trials").assign(y=[4, 0, 5, 0])
    result = direct_standardisation("y ~ a + z", cells, "a", trials="n")
    assert by_measure(result)["RR"] == 0
    assert by_measure(result, "ci_upper").drop("risk0").isna().all()


def test_the_smr_against_the_unexposed_is_the_risk_ratio_in_the_exposed():
    result = smr("y ~ a + z", table_t(), "a")
    want = direct_standardisation("y ~ a + z", table_t(), "a", population="exposed").summary()
    assert (result.observed.item(), result.expected.item()) == pytest.approx((24, 17))
    assert result.summary()[FIGURES].to_numpy() == pytest.approx(want[FIGURES].to_numpy()[[3]])


def test_outside_risks_give_each_level_exact_poisson_limits():
    found = smr("y ~ a + z", table_t(), "a", reference={1: 0.4, 0: 0.05}).summary(0.9)
    observed, expected = np.array([9, 24]), np.array([6, 13])
    assert found.estimate.tolist() == pytest.approx(observed / expected)
    assert stats.poisson.cdf(observed, found.ci_upper * expected) == pytest.approx([0.05] * 2)
    assert stats.poisson.sf(observed - 1, found.ci_lower * expected) == pytest.approx([0.05] * 2)
    with pytest.raises(bb.BayesbinError, match="no risk for the stratum z = 1"):
        smr("y ~ z", table_t(), reference={0: 0.1})


def test_no_deaths_still_give_an_upper_limit():
    row = smr_from_counts([0, 0], [1.5, 0.5]).summary().iloc[0]
    assert (row.estimate, row.ci_lower, row.ci_upper) == pytest.approx((0, 0, -np.log(0.025) / 2))


@pytest.mark.parametrize("counts", [(1.5, 2), (-1, 2), (3, 0), ("many", 1), (np.nan, 1), ([], [])])
def test_impossible_counts_are_refused(counts):
    with pytest.raises(bb.BayesbinError):
        smr_from_counts(*counts)


@pytest.mark.parametrize("form", ["trials", "weights"])
def test_a_grouped_population_counts_its_people(form):
    data = table_t(form)
    result = direct_standardisation("y ~ a + z", data, "a", population=data, **{form: "n"})
    assert result.summary().estimate[:2].tolist() == pytest.approx([0.26, 0.42])


@pytest.mark.parametrize(
    "sizes",
    [pd.DataFrame({"z": [0, 1], "n": [60, 40]}), table_t("trials"), table_t("trials")[["z", "n"]]],
)
def test_a_table_of_sizes_is_not_taken_for_one_person_a_row(sizes):
    asked = "cbind(y, n - y) ~ a + z", table_t("trials"), "a"
    for population in (sizes, sizes.groupby(["z"])["n"].sum()):
        result = direct_standardisation(*asked, population=population)
        assert result.summary().estimate[:2].tolist() == pytest.approx([0.26, 0.42])


def test_sizes_under_a_name_that_the_model_does_not_know_are_asked_about():
    sizes = pd.DataFrame({"z": [0, 1], "count": [60, 40]})
    with pytest.raises(bb.BayesbinError, match=r"groupby\(\['z'\]\)\['count'\].sum"):
        direct_standardisation("y ~ a + z", table_t(), "a", population=sizes)
