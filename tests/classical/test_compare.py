import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from tests.cases import FIGURES, ROOT, assert_matches, table_t, two_arms


def indexed(comparison):
    return comparison.summary().set_index(["method", "kind", "measure"]).sort_index()


@pytest.fixture(scope="module")
def on_wells():
    with warnings.catch_warnings(action="error"):
        return bb.compare_methods(
            "switch ~ assoc + arsenic", bb.load_data("wells"), "assoc", random_seed=1
        )


def test_wells_shows_the_boundary_and_the_risks_above_one(on_wells):
    notes = on_wells.summary().groupby("method").note.first()
    assert "boundary" in notes["log-binomial"]
    assert "boundary" in notes["identity-binomial"]
    assert "above 1 for 9 of" in notes["linear probability"]
    assert notes["logistic"] == ""
    assert "boundary" in repr(on_wells)


def test_each_row_has_its_own_methods_figure(on_wells):
    found = indexed(on_wells).estimate
    assert_matches("wells_logit_assoc", {"rd": found["2x2 table", "crude", "RD"]})
    assert_matches("wells_marginal", {"or": found["logistic", "marginal", "OR"]})
    assert_matches("wells_logit", {"exp_coef[assoc]": found["logistic", "conditional", "OR"]})
    assert_matches("wells_lpm", {"coef[assoc]": found["linear probability", "conditional", "RD"]})
    assert_matches("wells_modified_poisson", {"rr": found["modified Poisson", "conditional", "RR"]})
    columns = ["method", "kind", "contrast", "measure", *FIGURES, "note"]
    assert list(on_wells.summary().columns) == columns


def test_a_failed_method_keeps_its_rows_with_the_reason(on_wells):
    rows = on_wells.summary().query("method == 'Mantel-Haenszel'")
    assert rows.measure.tolist() == ["RD", "RR", "OR"]
    assert rows[FIGURES].isna().all(axis=None)
    assert rows.note.str.contains("'arsenic' is continuous").all()
    assert len(on_wells.failed) == 2


def test_every_saturated_route_gives_the_same_marginal_answer():
    table = bb.compare_methods("y ~ a * z", table_t(), "a", resamples=20, random_seed=1).summary()
    marginal = table[(table.kind == "marginal") & ~table.method.str.startswith("Bayesian")]
    assert marginal.estimate.tolist() == pytest.approx([0.16, 1.6154, 2.0610] * 9, abs=1e-4)
    slopes = table.query("kind == 'conditional' and method != 'Mantel-Haenszel'")
    assert slopes.note.str.contains("no one conditional effect").all()


def test_grouped_rows_give_what_person_rows_give_by_every_method():
    shared = {"exposure": "a", "resamples": 20, "random_seed": 1}
    want = bb.compare_methods("y ~ a + z", table_t(), **shared).summary()
    assert want[FIGURES].notna().all(axis=None)
    for form in ("trials", "weights"):
        got = bb.compare_methods("y ~ a + z", table_t(form)[::-1], **shared, **{form: "n"})
        pd.testing.assert_frame_equal(got.summary(), want)


@pytest.mark.parametrize("method", ["linear_probability", "modified_poisson", "iptw"])
@pytest.mark.parametrize(
    "options", [{"covariance": "HC1"}, {"covariance": "HC3"}, {"cluster": "site"}]
)
def test_grouped_rows_give_the_robust_errors_of_person_rows(titanic, method, options):
    people = titanic.assign(site=titanic.age // 10).drop(columns="age")
    cells = people.groupby(["sex", "passenger_class", "site"]).survived.agg(
        survived="sum", n="size"
    )
    call, formula = getattr(bb.classical, method), "survived ~ sex + passenger_class + site"
    want = call(formula, people, "sex", **options)
    got = call(formula, cells.reset_index(), "sex", trials="n", **options)
    pd.testing.assert_frame_equal(got.summary(), want.summary())


def test_the_odds_ratio_does_not_collapse_in_a_trial_while_the_risk_difference_does():
    trial = table_t("trials").assign(y=[200, 500, 500, 800], n=1000)
    methods = ["2x2 table", "logistic", "Mantel-Haenszel"]
    found = indexed(
        bb.compare_methods("y ~ a + z", trial, "a", trials="n", methods=methods)
    ).estimate
    assert found[:, :, "RD"].tolist() == pytest.approx([0.3] * 3)
    assert found[:, "conditional", "OR"].tolist() == pytest.approx([4, 4])
    assert found["logistic", "marginal", "OR"] == pytest.approx((0.65 / 0.35) ** 2)


def test_the_crude_table_uses_the_same_complete_rows():
    data = pd.concat([table_t(), pd.DataFrame({"a": [1], "y": [1], "z": [np.nan]})])
    found = bb.compare_methods("y ~ a + z", data, "a", methods="2x2 table").summary()
    assert found.estimate[0] == pytest.approx(0.3)


def test_separation_gives_no_bare_number():
    data = two_arms([0, 5], [10, 10])
    methods = [
        "2x2 table",
        "Bayesian logistic",
        "logistic",
        "linear probability",
        "modified Poisson",
        "IPTW",
        "direct standardisation",
        "Mantel-Haenszel",
    ]
    table = bb.compare_methods("y ~ a", data, trials="n", methods=methods, random_seed=1).summary()
    assert (table[table.measure != "RD"].note != "").all()
    assert table.query("method == 'logistic'").estimate.isna().all()
    assert np.isfinite(table.query("method == 'Bayesian logistic'")[FIGURES]).all(axis=None)


def test_a_continuous_exposure_is_shifted_by_the_methods_that_can(wells):
    methods = ["logistic", "IPTW"]
    result = bb.compare_methods(
        "switch ~ assoc + arsenic", wells, "arsenic", shift=2, methods=methods
    )
    ratio = indexed(result).estimate["logistic", "conditional", "OR"]
    assert_matches("wells_logit", {"exp_coef[arsenic]": np.sqrt(ratio)})
    assert list(result.failed) == ["IPTW (marginal)"]


def test_several_levels_strata_clusters_and_priors_reach_their_methods(titanic):
    titanic["band"] = titanic.age // 20
    asked = "survived ~ passenger_class + age", titanic, "passenger_class"
    got = bb.compare_methods(*asked, methods="Mantel-Haenszel", strata="band").summary()
    want = bb.classical.mantel_haenszel(
        "survived ~ passenger_class", titanic, strata="band"
    ).summary()
    pd.testing.assert_frame_equal(got[want.columns], want)
    clustered = bb.compare_methods(*asked, methods=["2x2 table", "logistic"], cluster="band")
    assert "independent" in clustered.failed["2x2 table (crude)"]
    assert clustered.fits["logistic"].solution.options.cluster == "band"
    priors = {"logit": {"passenger_class": bb.Normal(0, 0.001)}}
    held = bb.compare_methods(*asked, methods="Bayesian logistic", priors=priors, random_seed=1)
    assert held.summary().query("measure == 'RR'").estimate.tolist() == pytest.approx(
        [1, 1], abs=0.01
    )


@pytest.mark.parametrize(
    "options",
    [
        {"exposure": "q"},
        {"methods": ["logit"]},
        {"methods": []},
        {"cluster": "q"},
        {"strata": "q"},
        {"priors": {"a": bb.Normal(0, 1)}},
        {"resamples": 0},
        {"resamples": 9, "n_jobs": 0},
    ],
)
def test_a_mistake_in_the_call_is_an_error_not_a_table_of_failures(options):
    with pytest.raises(bb.BayesbinError):
        bb.compare_methods("y ~ a + z", table_t(), **{"exposure": "a"} | options)


@pytest.mark.slow
def test_the_namespace_loads_no_heavy_library():
    loaded = "{'statsmodels', 'matplotlib'} & {*sys.modules}"
    code = f"import sys, bayesbin.classical; sys.exit(bool({loaded}))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_no_classical_method_silently_ignores_a_varying_term():
    methods = ["2x2 table", "Mantel-Haenszel", "direct standardisation", "IPTW", "modified Poisson"]
    result = bb.compare_methods("y ~ a + (1 | z)", table_t(), "a", methods=methods)
    assert result.summary().note.str.contains("arying terms").all()


@pytest.mark.parametrize("method", ["direct_standardisation", "iptw"])
@pytest.mark.parametrize("population", ["exposed", "unexposed"])
def test_the_exposed_are_the_same_people_whichever_way_levels_are_compared(method, population):
    asked = {"values": (1, 0), "population": population}
    got = getattr(bb.classical, method)("y ~ a + z", table_t(), "a", **asked)
    want = bb.logistic("y ~ a * z", table_t()).fit_ml().effects("a", **asked)
    assert got.summary().estimate.tolist() == pytest.approx(want.summary().estimate.tolist())
    assert got.facts["Averaged over"].split(";")[0] == want.facts["Averaged over"].split(";")[0]


def test_few_clusters_widen_the_interval_and_are_noted_by_every_method():
    trial, methods = bb.load_data("indo_rct"), ["logistic", "linear probability", "IPTW"]
    asked = {"methods": methods, "cluster": "site", "resamples": 20, "random_seed": 1}
    found = bb.compare_methods("outcome ~ rx", trial, **asked).summary().query("measure == 'RD'")
    assert found.note.str.contains("only 4 clusters").all()
    robust = found[~found.method.str.contains("bootstrap")]
    margins = (robust.ci_upper - robust.estimate) / robust.std_error
    assert margins.tolist() == pytest.approx([3.182446] * 4)  # Student's t on 3 degrees of freedom
    assert "4 clusters" in repr(bb.classical.iptw("outcome ~ rx", trial, cluster="site"))
