"""Maximum likelihood against R."""

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin._numerics import newton
from tests.cases import VALUES, assert_matches, case_model, known, labelled

FITS = [
    name
    for name, case in VALUES.items()
    if case["family"] == "binomial"
    and "|" not in case["formula"]
    and ("deviance" in case["values"] or "method" in case)
]


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_the_fit_matches_r(name):
    case = VALUES[name]
    fit = case_model(name).fit_ml(firth=case.get("method") == "firth")
    interval = "wald" if fit.solution.options.firth else "auto"
    table, fitted = fit.summary(interval=interval), fit.predict().estimate
    got = {"deviance": fit.deviance, "aic": fit.aic, "loglik": fit.log_likelihood}
    got |= {"min_fitted": fitted.min(), "max_fitted": fitted.max()}
    got |= labelled("coef", table.estimate) | labelled("exp_coef", np.exp(table.estimate))
    got |= labelled("se", table.std_error) | labelled("p", table.p_value)
    got |= labelled("wald_low", table.ci_lower) | labelled("wald_high", table.ci_upper)
    if any(key.startswith("profile") for key in case["values"]):
        table = fit.summary(interval="profile")
        got |= labelled("profile_low", table.ci_lower) | labelled("profile_high", table.ci_upper)
    assert_matches(name, known(name, got))
    assert fit.on_boundary == case.get("on_boundary", False)
    assert (table.ci_lower < table.estimate).all() or fit.on_boundary
    assert table[["ci_lower", "ci_upper"]].notna().all(axis=None)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC3"])
def test_sandwich_errors_match_r(kind):
    table = case_model("wells_logit").fit_ml(covariance=kind).summary()
    assert_matches("wells_logit", labelled(f"se_{kind.lower()}", table.std_error))


def test_cluster_robust_errors_match_r():
    name = "contraception_cluster_robust"
    table = case_model(name).fit_ml(cluster="district").summary()
    assert_matches(name, labelled("se_cluster", table.std_error))


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_maximum_is_the_same_when_only_the_bounds_in_its_way_are_watched(link, monkeypatch):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(12_000, 3)), columns=["a", "b", "c"])
    data["y"] = rng.random(len(data)) < 1 / (1 + np.exp(-data.sum(axis=1)))
    model = bb.Model("y ~ a + b + c", data, link=link)
    watching = model.fit_ml()
    monkeypatch.setattr(newton, "_MANY", len(data))
    every = model.fit_ml()
    assert watching.on_boundary and every.on_boundary
    np.testing.assert_allclose(
        watching.solution.maximum.theta, every.solution.maximum.theta, atol=1e-7
    )
