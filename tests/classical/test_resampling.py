import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.classical import bootstrap, iptw, linear_probability, modified_poisson
from tests.cases import assert_matches, by_measure, case_model, table_t, two_arms


@pytest.mark.slow
def test_the_bootstrap_matches_r():
    result = bootstrap(case_model("wells_marginal_bootstrap"), "assoc", random_seed=1)
    got = {}
    for measure in ("RD", "RR"):
        row, name = result.summary().set_index("measure").loc[measure], measure.lower()
        got |= {f"sd[{name}]": row.std_error, f"median[{name}]": result.resamples[measure].median()}
        got |= {f"q2.5[{name}]": row.ci_lower, f"q97.5[{name}]": row.ci_upper}
        assert row.std_error == pytest.approx(result.resamples[measure].std())
    assert_matches("wells_marginal_bootstrap", got)
    assert_matches("wells_marginal", {"rd": by_measure(result)["RD"]})


@pytest.mark.slow
def test_the_number_of_workers_changes_nothing():
    fit = modified_poisson("y ~ a + z", table_t(), "a")
    alone, shared = (bootstrap(fit, resamples=120, random_seed=2, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(alone.resamples, shared.resamples, check_exact=True)


def test_methods_that_agree_on_any_data_agree_on_every_resample():
    data = table_t("trials").assign(y=lambda t: 10 * t.y, n=lambda t: 10 * t.n)
    methods = [
        *(
            bb.Model("y ~ a * z", data, link=link, trials="n")
            for link in ("logit", "log", "identity")
        ),
        *(
            method("y ~ a * z", data, "a", trials="n")
            for method in (linear_probability, modified_poisson)
        ),
    ]
    want, *others = (bootstrap(m, "a", resamples=10, random_seed=1).resamples for m in methods)
    for other in others:
        pd.testing.assert_frame_equal(other, want)
    weighted = bootstrap(iptw("y ~ a + z", data, "a", trials="n"), resamples=400, random_seed=1)
    exact = by_measure(methods[0].fit_ml().effects("a"), "std_error")
    assert by_measure(weighted, "std_error")["RD"] == pytest.approx(exact["RD"], rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked",
    [{"by": "passenger_class"}, {"population": "exposed"}, {"weights": "age"}, {"at": "means"}],
)
def test_other_estimands_spread_as_the_delta_method_says(titanic, asked):
    fit = bb.logistic("survived ~ sex * passenger_class", titanic).fit_ml()
    got = bootstrap(fit, "sex", resamples=300, random_seed=1, **asked)
    want = fit.effects("sex", **asked)
    assert by_measure(got).tolist() == pytest.approx(by_measure(want).tolist())
    errors = (np.ravel(by_measure(result, "std_error")["RD"]) for result in (got, want))
    assert next(errors) == pytest.approx(next(errors), rel=0.15)


def test_copies_within_a_cluster_add_no_information():
    people = table_t().assign(person=range(100))
    once, often = (
        bootstrap(
            bb.logistic("y ~ a + z", data), "a", cluster="person", resamples=30, random_seed=1
        )
        for data in (people, pd.concat([people] * 5))
    )
    pd.testing.assert_frame_equal(once.summary(), often.summary())
    inherited = linear_probability("y ~ a", people, cluster="person")
    assert "clusters (person)" in repr(bootstrap(inherited, resamples=2))


def test_resamples_without_an_estimate_are_counted():
    model = bb.logistic("y ~ a", two_arms([1, 25], [50, 50]), trials="n")
    with pytest.warns(bb.BayesbinWarning, match="resamples failed"):
        result = bootstrap(model, resamples=300, random_seed=1)
    assert result.failed == result.resamples.RD.isna().sum()
    assert result.failed / 300 == pytest.approx(0.99**100, abs=0.1)
    assert result.summary().notna().all(axis=None)
    assert bootstrap(model.fit_ml(firth=True), resamples=30, random_seed=1).failed == 0


def test_a_subgroup_without_an_estimate_spares_the_others():
    model = bb.logistic("y ~ a * z", table_t("trials")[:3], trials="n")
    result = bootstrap(model, "a", by="z", resamples=20, random_seed=1)
    assert by_measure(result, "std_error")["RD"].isna().tolist() == [False, True]
    assert result.failed == result.resamples.query("z == 0").RD.isna().sum() < 5


def test_a_boundary_fit_keeps_its_resampled_risks_valid():
    model = bb.log_binomial("y ~ x", {"x": range(4), "y": [2, 5, 9, 10], "n": [10] * 4}, trials="n")
    result = bootstrap(model, resamples=20, random_seed=1, check_link=False)
    assert result.failed == 0
    assert result.resamples.risk1.max() < 1
    assert "unreliable" in " ".join(result.notes)


@pytest.mark.parametrize(
    "options", [{"resamples": 1}, {"n_jobs": 0}, {"cluster": "q"}, {"random_seed": -1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(bb.BayesbinError):
        bootstrap(bb.logistic("y ~ a", table_t()), **options)


def test_a_posterior_or_a_separated_model_is_refused():
    model = bb.logistic("y ~ a", two_arms([0, 5], [10, 10]), trials="n")
    with pytest.raises(bb.BayesbinError, match="separation"):
        bootstrap(model)
    with pytest.raises(bb.BayesbinError, match="not Posterior"):
        bootstrap(model.fit(random_seed=1))


@pytest.mark.parametrize(
    "design", [{"family": "poisson"}, {"case_control": True, "prevalence": 0.1}]
)
def test_designs_that_are_not_a_sample_of_yes_or_no_outcomes_are_refused(design):
    with pytest.raises(bb.BayesbinError, match="cohort"):
        bootstrap(bb.Model("y ~ a", table_t(), **design))


def test_resampling_a_few_clusters_is_warned_of():
    model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"))
    with pytest.warns(bb.BayesbinWarning, match="only 4 clusters"):
        result = bootstrap(model, cluster="site", resamples=20, random_seed=1)
    assert "only 4 clusters" in repr(result)
