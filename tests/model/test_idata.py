"""The groups of `fit.idata` that are computed when they are read."""

import pickle
from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import bayesbin as bb
from bayesbin.model.solutions import idata

TRIAL = bb.load_data("indo_rct")
LAZY = {"prior", "prior_predictive", "posterior_predictive", "log_prior", "log_likelihood"}


def fitted(formula="outcome ~ rx + age", data=TRIAL, draws=100, **options):
    return bb.Model(formula, data, **options).fit(draws=draws, random_seed=1)


def flat(variable):
    return variable.values.reshape(-1, *variable.shape[2:])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Variables outcome")
@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_arviz_checks_the_predictions_and_the_priors(link):
    tree = fitted(data=TRIAL[::3], link=link, exposure="rx").idata
    for plot in (az.plot_ppc_pava, az.plot_ppc_dist, az.plot_prior_posterior):
        plot(tree)
        assert plt.gca().has_data()
        plt.close("all")
    assert stats.kstest(az.loo_pit(tree)["outcome"], "uniform").pvalue > 0.001
    assert az.psense_summary(tree).loc["coef[rx]", "prior"] < 0.05


def test_nothing_is_computed_until_it_is_read(monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise AssertionError("computed")

    fit = fitted()
    for name in ("simulated_totals", "_log_prior", "_log_likelihood"):
        monkeypatch.setattr(idata, name, refuse)
    monkeypatch.setattr(idata.PosteriorSample, "of", refuse)
    assert set(fit.idata.children) >= LAZY
    assert repr(fit.idata) and fit.idata._repr_html_() and len(az.summary(fit.idata)) == 3
    fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as saved:
        assert not LAZY & set(saved.children)
    for name in LAZY:
        with pytest.raises(AssertionError, match="computed"):
            fit.idata[name].to_dataset().load()


@pytest.mark.parametrize("group", sorted(LAZY))
def test_a_slice_agrees_with_the_whole(group):
    fit = fitted("switch ~ arsenic", bb.load_data("wells")[:1100], draws=50)
    (values,) = fit.idata[group].data_vars.values()
    whole = pickle.loads(pickle.dumps(values)).values
    rng = np.random.default_rng(1)
    for _ in range(3):
        places = [rng.integers(size, size=4) for size in values.shape]
        np.testing.assert_allclose(values[*places], whole[np.ix_(*places)])
    np.testing.assert_allclose(values[3, ::-7], whole[3, ::-7])
    assert values[:, :0].values.size == 0


@pytest.mark.parametrize("formula", ["outcome ~ rx * age", "outcome ~ rx + (1 | site)"])
def test_the_prior_is_that_of_sample_prior(formula):
    fit = fitted(formula)
    alone = fit.model.sample_prior(draws=100, random_seed=1).idata
    xr.testing.assert_equal(fit.idata["prior"], alone["prior"])
    xr.testing.assert_equal(fit.idata["prior_predictive"], alone["prior_predictive"])
    assert "observed_data" not in alone


def test_the_log_prior_is_that_of_the_stated_distributions():
    priors = {"Intercept": bb.Normal(40, 9), "rx": bb.StudentT(4, 1, 2), "sigma": bb.HalfNormal(5)}
    tree = fitted("age ~ rx", family="gaussian", priors=priors).idata
    coef, sigma = flat(tree.posterior["coef"]), flat(tree.posterior["sigma"])
    want = stats.norm.logpdf(coef @ [1, TRIAL.rx.mean()], 40, 9)
    want += stats.t.logpdf(coef[:, 1], 4, 1, 2) + stats.halfnorm.logpdf(sigma, scale=5)
    assert np.ptp(flat(tree.log_prior["joint"]) - want) < 1e-8


def test_the_log_prior_of_joint_defaults_does_not_depend_on_how_the_model_is_written():
    data = TRIAL.assign(shifted=TRIAL.age - 40)
    plain, moved = fitted("outcome ~ rx * age", data), fitted("outcome ~ rx * shifted", data)
    coef = plain.idata.posterior["coef"].values.copy()
    coef[..., :2] += 40 * coef[..., 2:]
    same = moved.with_solution(
        replace(moved.solution, coefficients=moved.model.from_draws(coef).solution.coefficients)
    )
    assert np.ptp((plain.idata.log_prior["joint"] - same.idata.log_prior["joint"]).values) < 1e-6


def test_two_arms_of_grouped_rows_predict_beta_binomial_counts():
    counts = {"a": [0, 1], "y": [12, 30], "n": [40, 50]}
    priors = {"risk0": bb.Beta(2, 3), "risk1": bb.Beta(1, 1)}
    tree = fitted("y ~ a", counts, 1000, trials="n", priors=priors).idata
    shapes = {"prior": [(2, 3), (1, 1)], "posterior": [(14, 31), (31, 21)]}
    for name, arms in shapes.items():
        for drawn, n, shape in zip(
            flat(tree[f"{name}_predictive"]["y"]).T, [40, 50], arms, strict=True
        ):
            want = stats.betabinom(n, *shape)
            assert drawn.mean() == pytest.approx(want.mean(), abs=0.1 * want.std())
            assert drawn.std() == pytest.approx(want.std(), rel=0.06)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial", "gaussian"])
def test_each_draw_predicts_from_its_own_parameters(family):
    is_binary = family == "binomial"
    tree = fitted("outcome ~ rx + (1 | site)" if is_binary else "age ~ rx", family=family).idata
    draws = {name: flat(values) for name, values in tree.posterior.data_vars.items()}
    eta = draws["coef"] @ np.array([np.ones(len(TRIAL)), TRIAL.rx])
    if is_binary:
        mean = special.expit(eta + draws["Intercept|site"][:, TRIAL.site - 1])
        variance = mean * (1 - mean)
    elif family == "gaussian":
        mean, variance = eta, draws["sigma"][:, None] ** 2
    else:
        mean = np.exp(eta)
        variance = mean + mean**2 / draws.get("dispersion", np.array([np.inf]))[:, None]
    (predicted,) = tree.posterior_predictive.data_vars.values()
    residuals = (flat(predicted) - mean) / np.sqrt(variance)
    assert [residuals.mean(), residuals.std()] == pytest.approx([0, 1], abs=0.02)


def test_frequencies_are_predicted_person_by_person():
    table = TRIAL.groupby(["rx", "outcome"]).size().reset_index(name="n")
    tree = fitted("outcome ~ rx", table, weights="n").idata
    observed, predicted = tree.observed_data["outcome"], tree.posterior_predictive["outcome"]
    assert observed.size == len(TRIAL) and observed.sum() == TRIAL.outcome.sum()
    # The two untreated rows differ in their outcome, and their people's predictions must not.
    by_row = predicted.mean(["chain", "draw"]).groupby("obs").mean().values
    np.testing.assert_allclose(by_row, np.repeat([52 / 307, 27 / 295], 2), atol=0.015)
    assert tree.log_likelihood["outcome"].sizes["obs"] == 4


def designs():
    rng = np.random.default_rng(1)
    data = TRIAL.assign(w=rng.uniform(1, 3, len(TRIAL)), gappy=TRIAL.age.mask(TRIAL.index % 9 == 0))
    pairs = pd.DataFrame({"set": np.arange(200) // 2, "y": [0, 1] * 100, "a": rng.random(200)})
    priors = {"prior", "log_prior"}
    return {
        "survey": (lambda: fitted(data=data, survey=bb.Survey("w")), priors),
        "matched": (lambda: fitted("y ~ a + strata(set)", pairs), priors),
        "imputed": (lambda: fitted("outcome ~ rx + gappy", data, missing="impute"), priors),
        "case-control": (lambda: fitted(case_control=True), {*priors, "log_likelihood"}),
        "flat": (lambda: fitted(priors={"rx": bb.Flat()}), LAZY - {"prior", "prior_predictive"}),
        "supplied": (
            lambda: (fit := fitted()).model.from_draws(fit.idata),
            {"log_likelihood", "posterior_predictive"},
        ),
    }


@pytest.mark.parametrize(("make", "valid"), designs().values(), ids=designs())
def test_a_group_without_a_valid_form_is_left_out(make, valid):
    tree = make().idata
    assert LAZY & set(tree.children) == valid
    for name in valid:
        assert all(np.isfinite(values).all() for values in tree[name].data_vars.values())
