"""Counts and continuous outcomes, against R and under changes of units."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bayesbin as bb
from tests.cases import (
    FIGURES,
    VALUES,
    assert_matches,
    assert_quantile,
    by_measure,
    case_data,
    known,
    labelled,
    read,
)

RATES = "claims ~ factor(district) + factor(age_group) + offset(log(holders))"
FITS = [n for n, c in VALUES.items() if c["family"] != "binomial" and not n.startswith("bayes")]


def model_of(name, **options):
    case = VALUES[name]
    return bb.Model(case["formula"], case_data(case), family=case["family"], **options)


@pytest.mark.parametrize("name", FITS)
def test_maximum_likelihood_matches_r(name):
    fit = model_of(name).fit_ml()
    table = fit.summary()
    got = {
        "aic": fit.aic,
        "loglik": fit.log_likelihood,
        "deviance": fit.deviance,
        "rss": fit.deviance,
    }
    got |= labelled("coef", table.estimate) | labelled("se", table.std_error)
    got |= labelled("t_low", table.ci_lower) | labelled("t_high", table.ci_upper)
    got |= labelled("p", table.p_value)
    if "sigma" in table.index:
        got["sigma"] = table.estimate["sigma"]
    if "dispersion" in table.index:
        got |= {"theta": table.estimate["dispersion"], "se_theta": table.std_error["dispersion"]}
    for kind in ("HC0", "HC1", "HC2", "HC3"):
        got |= labelled(f"se_{kind.lower()}", fit.model.fit_ml(covariance=kind).summary().std_error)
    assert_matches(name, known(name, got))


def test_two_samples_give_the_t_test():
    table = model_of("melanoma_ocean").fit_ml().effects().summary().set_index("measure")
    assert list(table.index) == ["mean0", "mean1", "mean_difference", "mean_ratio"]
    difference = -table.loc["mean_difference", FIGURES]
    got = {"difference": difference.estimate, "difference_low": difference.ci_upper}
    assert_matches("melanoma_ocean", got | table.estimate[["mean0", "mean1"]].to_dict())


@pytest.mark.parametrize(
    "name", ["insurance_poisson_offset", "quine_negative_binomial", "melanoma_ocean"]
)
def test_default_posteriors_sit_on_the_maximum(name):
    model = model_of(name)
    posterior, maximum = model.fit(random_seed=1).summary(), model.fit_ml().summary()
    assert (abs(posterior.estimate - maximum.estimate) < 0.5 * maximum.std_error).all()
    np.testing.assert_allclose(posterior.std_error, maximum.std_error, rtol=0.15)


def test_the_posterior_of_sigma_matches_integration():
    y = np.array([3.1, 4.7, 2.2, 5.9, 4.0])
    priors = {"Intercept": bb.Flat(), "sigma": bb.HalfNormal(2)}
    fit = bb.Model("y ~ 1", {"y": y}, family="gaussian", priors=priors).fit(random_seed=2)
    sigma = np.linspace(0.1, 15, 5000)
    density = sigma ** (1 - len(y)) * np.exp(-len(y) * y.var() / 2 / sigma**2 - sigma**2 / 8)
    below = integrate.cumulative_trapezoid(density, sigma, initial=0)
    for q in (0.025, 0.5, 0.975):
        assert_quantile(fit.idata.posterior["sigma"], q, np.interp(q, below / below[-1], sigma))


def test_a_flat_prior_on_a_log_rate_gives_the_gamma_posterior():
    data = {"y": [2, 0, 5], "time": [10.0, 4.0, 26.0]}
    model = bb.Model(
        "y ~ offset(log(time))", data, family="poisson", priors={"Intercept": bb.Flat()}
    )
    rate = np.exp(model.fit(random_seed=1).idata.posterior["coef"])
    for q in (0.025, 0.5, 0.975):
        assert_quantile(rate, q, stats.gamma(7, scale=1 / 40).ppf(q))


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_the_outcomes_units_change_no_conclusion(factor):
    data = read("melanoma.csv")

    def summary(df):
        model = bb.Model("mortality ~ ocean + latitude", df, family="gaussian")
        return model.fit(random_seed=1).effects("ocean").summary()[FIGURES].to_numpy()

    scaled = summary(data.assign(mortality=data.mortality * factor))
    np.testing.assert_allclose(
        scaled / [[factor], [factor], [factor], [1]], summary(data), rtol=1e-3
    )


def test_rates_are_per_unit_of_person_time_whatever_that_unit():
    data = read("insurance.csv")

    def rates(df, formula=RATES, how="fit"):
        model = bb.Model(formula, df, family="poisson")
        fit = model.fit(random_seed=1) if how == "fit" else model.fit_ml()
        return by_measure(fit.effects("district", values=(1, 4)))

    in_days = rates(data.assign(holders=data.holders * 365))
    np.testing.assert_allclose(in_days * [365, 365, 365, 1], rates(data), rtol=1e-4)
    totals = data.groupby("district").sum()
    crude = rates(data, "claims ~ factor(district) + offset(log(holders))", "ml")
    np.testing.assert_allclose(crude[["rate0", "rate1"]], (totals.claims / totals.holders)[[1, 4]])


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gaussian"])
def test_frequency_weights_equal_repeated_rows(family):
    data = read("quine.csv")[["days", "eth"]]
    counted = data.value_counts().reset_index()
    first = bb.Model("days ~ eth", data, family=family)
    second = bb.Model("days ~ eth", counted, family=family, weights="count")
    pd.testing.assert_frame_equal(
        first.fit(random_seed=1).summary(), second.fit(random_seed=1).summary()
    )
    assert first.fit_ml().aic == pytest.approx(second.fit_ml().aic)


def test_the_pointwise_log_likelihood_is_scipys():
    data = read("quine.csv")
    idata = bb.Model("days ~ 1", data, family="negative_binomial").fit(random_seed=1).idata
    mean, size = (
        np.exp(idata.posterior["coef"][0, 0, 0].item()),
        idata.posterior["dispersion"][0, 0].item(),
    )
    want = stats.nbinom(size, size / (size + mean)).logpmf(data.days)
    np.testing.assert_allclose(idata.log_likelihood["days"][0, 0], want)


def test_counts_without_overdispersion_fall_back_on_poisson():
    data = {"y": [2, 3, 2, 3, 4, 3, 3, 2], "a": [0, 1] * 4}
    fit = bb.Model("y ~ a", data, family="negative_binomial").fit_ml()
    poisson = bb.Model("y ~ a", data, family="poisson").fit_ml()
    assert "no overdispersion" in " ".join(fit.notes)
    np.testing.assert_allclose(fit.summary()[FIGURES][:2], poisson.summary()[FIGURES], atol=1e-4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": [1, -2, 3]}, {}, "'y' must hold counts.*-2 in row 1"),
        ({"y": [1, 2.5, 3]}, {}, "'y' must hold counts.*2.5 in row 1"),
        ({"time": [1, 0, 2]}, {}, "row 1.*time = 0.*Person-time"),
        ({}, {"link": "logit"}, "takes the link 'log'"),
        ({}, {"trials": "time"}, "binomial family"),
    ],
)
def test_bad_counts_are_refused(change, options, message):
    data = {"y": [1, 2, 3], "time": [1, 2, 3]} | change
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model("y ~ offset(log(time))", data, family="poisson", **options)
