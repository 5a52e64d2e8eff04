"""The classical methods and the paper's tables, on case-control data, matched sets and surveys."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod.families import Poisson

import bayesbin as bb
from bayesbin import classical
from tests.cases import table_t, two_arms

DESIGN = bb.Survey("weight", strata="stratum", psu="psu")
FIGURES = ["estimate", "std_error", "ci_lower", "ci_upper"]


@pytest.fixture(scope="module")
def nhanes():
    return bb.load_data("nhanes")


@pytest.fixture
def infert():
    data = bb.load_data("infert")
    return data.assign(any=(data.spontaneous > 0).astype(int))


def figures(result, *measures):
    return result.summary().set_index("measure").loc[list(measures), FIGURES].to_numpy()


@pytest.mark.parametrize("events", [[4, 6], [0, 5]])
def test_a_case_control_table_keeps_the_odds_ratio_alone(events):
    data = two_arms(events, [10, 10])
    cohort = classical.two_by_two("y ~ a", data, trials="n")
    sampled = classical.two_by_two("y ~ a", data, trials="n", case_control=True)
    assert set(sampled.side_by_side().measure) == {"OR"}
    assert "risk" not in sampled.counts
    np.testing.assert_allclose(figures(sampled, "OR"), figures(cohort, "OR"))
    np.testing.assert_allclose(figures(sampled.posterior, "OR"), figures(cohort.posterior, "OR"))


def test_pooled_case_control_strata_keep_the_odds_ratio_alone(infert):
    cohort = classical.mantel_haenszel("case ~ any", infert, strata="set")
    for sampled in (
        classical.mantel_haenszel("case ~ any", infert, strata="set", case_control=True),
        classical.mantel_haenszel("case ~ any + strata(set)", infert),
    ):
        assert sampled.summary().measure.tolist() == ["OR"]
        assert sampled.tests.test.tolist() == ["Test of no effect", "Homogeneity of OR"]
        np.testing.assert_allclose(figures(sampled, "OR"), figures(cohort, "OR"))


def test_methods_are_compared_on_case_control_data_by_their_odds_ratios():
    data = table_t()
    compared = bb.compare_methods("y ~ a + z", data, "a", case_control=True, random_seed=1)
    table = compared.summary().set_index("method")
    assert set(table.measure) == {"OR"}
    assert not compared.failed
    want = np.exp(smf.logit("y ~ a + z", data).fit(disp=0).params["a"])
    assert table.estimate["logistic"] == pytest.approx(want)
    assert compared.plot().get_xscale() == "log"
    with pytest.raises(bb.BayesbinError, match="no risks, which 'IPTW'"):
        bb.compare_methods("y ~ a + z", data, "a", case_control=True, methods="IPTW")


@pytest.mark.parametrize("method", ["iptw", "smr", "direct_standardisation", "modified_poisson"])
def test_methods_that_need_risks_refuse_matched_sets(infert, method):
    with pytest.raises(bb.BayesbinError, match="needs risks"):
        getattr(classical, method)("case ~ any + strata(set)", infert, "any")


def test_a_table_of_matched_sets_has_cases_controls_and_clogits_odds_ratio(infert):
    fit = bb.logistic("case ~ spontaneous + induced + strata(set)", infert).fit_ml()
    table = bb.table(fit, exposure="spontaneous")
    assert list(table.table)[1:] == ["Cases", "Controls", "OR (95% CI)"]
    assert table.table.iloc[0].tolist()[1:] == ["83", "165", "7.29 (3.65 to 14.54)"]
    assert "adjusted for induced; within matched sets; conditional" in table.notes[1]
    with pytest.raises(bb.BayesbinError, match="no risks"):
        bb.table(fit, "RR", exposure="spontaneous")


@pytest.mark.parametrize(
    "survey", [DESIGN, bb.Survey("weight"), bb.Survey("weight", "stratum", "psu", "adult")]
)
def test_a_surveys_crude_table_is_the_saturated_models(nhanes, survey):
    formula, measures = "high_chol ~ factor(race)", ["risk0", "risk1", "RD", "RR", "OR"]
    crude = classical.two_by_two(formula, nhanes, survey=survey)
    fitted = bb.logistic(formula, nhanes, survey=survey).fit_ml().effects()
    np.testing.assert_allclose(figures(crude, *measures), figures(fitted, *measures), rtol=1e-4)
    want = fitted.p_values().query("measure == 'OR'").p_value
    np.testing.assert_allclose(crude.tests.p_value, want, rtol=1e-3)
    assert "unweighted" in repr(crude)
    with pytest.raises(bb.BayesbinError, match="no valid form for a survey"):
        _ = crude.posterior


def test_a_surveys_tables_count_people_and_weight_their_shares(nhanes):
    women = nhanes.dropna().query("female == 1")
    share = np.average(women.high_chol, weights=women.weight)
    table = bb.table(bb.logistic("high_chol ~ female", nhanes, survey=DESIGN).fit_ml())
    counted = f"{women.high_chol.sum():,.0f}/{len(women):,} ({100 * share:.1f})"
    assert table.table["Events/people (weighted %)"][1] == counted
    described = classical.table_one(nhanes, "female", "high_chol", survey=DESIGN)
    assert described.table.iloc[1, 3] == f"{women.high_chol.sum():,.0f} ({share:.1%})"
    assert all("unweighted" in one.to_html() for one in (table, described))


def test_table_one_of_a_domain_is_that_of_its_people_repeated_by_weight():
    data = table_t().assign(x=np.arange(100.0) ** 2, w=np.arange(100) % 3 + 1)
    survey = bb.Survey("w", domain="z")
    found = classical.table_one(data, "a", survey=survey).summary().query("variable == 'x'")
    inside = data[data.z == 1]
    repeated = inside.loc[inside.index.repeat(inside.w)].x
    first, size = found.iloc[0], len(inside)
    assert (first.people, first["mean"]) == (size, pytest.approx(repeated.mean()))
    assert first.sd == pytest.approx(repeated.std(ddof=0) * np.sqrt(size / (size - 1)))
    assert first["median"] == np.quantile(repeated, 0.5, method="inverted_cdf")


def test_a_surveys_poisson_regression_has_the_errors_of_its_psus_totals(nhanes):
    data = nhanes.dropna().assign(w=lambda d: d.weight / d.weight.mean())
    glm = smf.glm("high_chol ~ female + adult", data, family=Poisson(), var_weights=data.w).fit()
    scores = (data.w * (data.high_chol - glm.mu)).to_numpy()[:, None] * glm.model.exog
    data[["a", "b", "c"]] = scores @ glm.cov_params().to_numpy()
    by_stratum = data.groupby(["stratum", "psu"])[["a", "b", "c"]].sum().groupby("stratum")
    want = np.sqrt(by_stratum.var().mul(by_stratum.size(), axis=0).sum())
    fit = classical.modified_poisson("high_chol ~ female + adult", nhanes, survey=DESIGN)
    np.testing.assert_allclose(fit.summary().estimate, glm.params, rtol=1e-6)
    np.testing.assert_allclose(fit.summary().std_error, want, rtol=1e-4)


@pytest.mark.parametrize("method", ["mantel_haenszel", "direct_standardisation", "smr", "iptw"])
def test_a_method_without_a_survey_form_says_so(nhanes, method):
    with pytest.raises(bb.BayesbinError, match="no valid form for a survey"):
        getattr(classical, method)("high_chol ~ female + adult", nhanes, "female", survey=DESIGN)


def test_a_survey_is_not_bootstrapped_and_a_comparison_says_which_methods_it_lacks(nhanes):
    methods = ["2x2 table", "logistic", "IPTW", "Mantel-Haenszel", "logistic, bootstrap"]
    compared = bb.compare_methods(
        "high_chol ~ female + adult", nhanes, "female", methods=methods, survey=DESIGN
    )
    assert [name.partition(" (")[0] for name in compared.failed] == [methods[4], *methods[2:4]]
    assert all("survey" in reason for reason in compared.failed.values())


def test_imputed_values_are_not_counted_or_drawn_as_data(wells):
    data = wells.iloc[:400].assign(
        assoc=wells.assoc.drop(range(30)), dist=wells.dist.drop(range(30, 80))
    )
    model = bb.logistic("switch ~ assoc + dist", data, exposure="assoc", missing="impute")
    fit = model.fit_ml()
    table = bb.table({"Imputed": fit, "Complete": bb.logistic("switch ~ assoc", data).fit_ml()})
    want = data.groupby("assoc").switch.agg(["sum", "size"]).to_numpy()
    assert [cell.split()[0] for cell in table.table.iloc[:, 1]] == [f"{e}/{n}" for e, n in want]
    assert "leave out 30 of the 400" in table.footnotes[-2]
    assert "400 for Imputed and 370 for Complete" in table.footnotes[-1]
    assert len(fit.curve("dist", grid=2, reference=50).observed) == 350
    with pytest.raises(bb.BayesbinError, match="one completed table"):
        classical.bootstrap(fit)


def test_table_one_refuses_a_stack_of_imputations():
    with pytest.raises(bb.BayesbinError, match=r"'\.imp' numbers 2 tables.*original table"):
        classical.table_one(table_t().assign(**{".imp": np.arange(100) % 2}), "a")
