"""Verdicts go by what a prior did, and a prior for the exposure is on its average effect."""

import re

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from tests.cases import assert_quantile, by_measure, coefficient_draws, table_t, two_arms


def deaths(prior=None, seed=1):
    priors = {} if prior is None else {"a": prior}
    model = bb.log_binomial("y ~ a", two_arms([57, 44], [125, 124]), trials="n", priors=priors)
    return model.fit(random_seed=seed)


def of_effects(scaling):
    return scaling.summary().query("kind == 'effect'").set_index("quantity")


def test_a_prior_that_agrees_with_the_data_still_matters():
    scaling = deaths(bb.Normal(np.log(0.78), 0.15)).power_scale()
    assert set(of_effects(scaling).verdict) == {"prior and data both matter"}
    assert not scaling.passed
    variance = 1 / 57 - 1 / 125 + 1 / 44 - 1 / 124
    share = of_effects(scaling).prior_share["RR (1 vs 0)"]
    assert share == pytest.approx(variance / (variance + 0.15**2), abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_measures_of_one_contrast_get_one_verdict(seed):
    scaling = deaths(bb.earlier_study("RR", 0.6, 1.0), seed).power_scale()
    assert set(of_effects(scaling).verdict) == {"prior and data both matter"}


def test_a_mild_prior_leaves_the_data_most_of_the_precision():
    """The log OR is about -0.64, with an SD of 0.355."""
    data = two_arms([28, 17], [90, 88])
    fit = bb.logistic("y ~ a", data, trials="n", priors={"a": bb.Normal(0, 0.7)}).fit(random_seed=1)
    verdict = fit.power_scale().verdict
    assert "both matter" in verdict
    assert 75 <= int(re.search(r"the data (\d+)%", verdict)[1]) <= 85


def test_a_changed_conclusion_is_enough():
    data = two_arms([560, 495], [2000, 2000])
    model = bb.logistic("y ~ a", data, trials="n", priors={"a": bb.Normal(0.6, 0.27)})
    row = of_effects(model.fit(draws=10_000, random_seed=1).power_scale()).iloc[0]
    assert row.conclusion_changed and row.prior_share < 0.1
    assert row.verdict != "the data decide"


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "log", "identity"])
@pytest.mark.parametrize("priors", [{}, {"Intercept": bb.Normal(0, 10)}])
def test_a_default_prior_is_judged_too(link, priors):
    model = bb.Model("y ~ a", two_arms([199, 0], [9970, 30]), link=link, trials="n", priors=priors)
    fit = model.fit(random_seed=1)
    assert not fit.power_scale().passed
    assert "the default prior holds" in fit.power_scale().verdict
    assert "default priors supply" in " ".join(fit.check().problems)


def test_plenty_of_data_decide():
    assert deaths().power_scale().passed
    assert deaths().check()["priors"].passed


@pytest.mark.parametrize("prior", [bb.Normal(0, 0.15), bb.sceptical("RR", 0.8)])
def test_a_prior_for_the_exposure_ignores_how_a_modifier_is_coded(prior):
    trial = bb.load_data("indo_rct").assign(female=lambda df: 1 - df.male)
    ratios = [
        by_measure(fit.compare_priors({"sceptic": prior}, "rx").effects["sceptic"]).RR
        for modifier in ("male", "female")
        for fit in [bb.logistic(f"outcome ~ rx * {modifier}", trial).fit(random_seed=1)]
    ]
    assert ratios == pytest.approx([0.85, 0.85], abs=0.02)


@pytest.mark.parametrize("formula", ["y ~ a * z", "y ~ 0 + factor(z) + factor(z):a"])
def test_a_stated_prior_sits_on_the_average_effect(formula, tmp_path):
    priors = {"a": bb.Interval("OR", 1, 4, conditional=True)}
    model = bb.logistic(formula, table_t(), priors=priors)
    model.sample_prior(random_seed=1).save(tmp_path / "prior.nc")
    fit = bb.load(tmp_path / "prior.nc").model.sample_prior(random_seed=2)
    risks = [fit.effects("a", at={"z": z}).draws.OR for z in (0, 1)]
    average = 0.6 * np.log(risks[0]) + 0.4 * np.log(risks[1])
    assert_quantile(average, 0.025, 0)
    assert_quantile(average, 0.975, np.log(4))
    assert model.prior_summary().prior.iloc[-1] == "Normal(mu=0.6931, sigma=0.3537)"


def test_a_plain_prior_stays_on_its_coefficient():
    model = bb.logistic("y ~ a * z", table_t(), priors={"a": bb.Normal(1, 0.1)})
    assert_quantile(coefficient_draws(model.sample_prior(random_seed=1)).a, 0.975, 1.196)


def test_a_spline_takes_a_prior_on_the_contrast_that_is_asked_for():
    fit = bb.logistic("chd69 ~ ns(age, 3)", bb.load_data("wcgs")).fit(random_seed=1)
    compared = fit.compare_priors({"sure": bb.Normal(np.log(1.5), 0.005)}, values=(45, 55))
    assert pytest.approx(1.5, abs=0.005) == by_measure(compared.effects["sure"]).OR


def test_the_tipping_point_under_an_interaction_is_where_the_interval_reaches_no_effect():
    trial = bb.load_data("indo_rct").assign(female=lambda df: 1 - df.male)
    fits = [
        bb.logistic(f"outcome ~ rx * {z}", trial).fit(random_seed=1) for z in ("male", "female")
    ]
    first, second = (fit.tipping_point("rx").prior for fit in fits)
    assert first.sigma == pytest.approx(second.sigma, rel=0.15)
    longer = fits[0].model.fit(draws=5000, random_seed=2)
    effects = longer.compare_priors({"tip": first}, "rx").effects["tip"]
    assert effects.probability("RR", below=1) == pytest.approx(0.975, abs=0.006)


@pytest.mark.slow
def test_a_probability_shows_its_monte_carlo_error(tmp_path):
    found = [deaths(seed=seed).effects().probability("RR", below=1) for seed in range(30)]
    assert np.mean([p.mcse for p in found]) == pytest.approx(pd.Series(found).std(), rel=0.35)
    assert float(str(found[0])) == found[0]
    fit = deaths()
    shown = repr(found[0]), str(fit.effects()), str(fit.compare_priors({"own": None}))
    for text in (*shown, fit.report(tmp_path / "page.html").read_text()):
        assert "Monte Carlo error" in text and "four times as many draws" in text


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_priors_worth_does_not_collapse_where_the_fit_touches_the_boundary(link):
    age = np.repeat(np.arange(50, 100, 5), 2)
    data = pd.DataFrame({"age": age, "a": [0, 1] * 10, "n": 100})
    data["y"] = np.round(100 / (1 + np.exp((75 - age) / 4)))

    def people(link):
        model = bb.Model("y ~ a + age", data, trials="n", link=link, exposure="a")
        stated = model.with_priors({"a": bb.sceptical("RR", 0.9)})
        return bb.sensitivity.implied_prior(stated).people[0]

    assert 0.25 < people(link) / people("logit") < 4


@pytest.mark.slow
def test_the_tipping_points_monte_carlo_error_covers_its_spread_between_seeds():
    model = bb.logistic("y ~ a", two_arms([57, 39], 125), trials="n")
    found = [model.fit(random_seed=seed).tipping_point() for seed in range(8)]
    spread = np.std([one.people for one in found], ddof=1)
    assert spread / 3 < np.mean([one.people_mcse for one in found]) < 0.1 * found[0].people
    assert spread < 2 * found[0].people_mcse


def test_effects_say_that_they_rest_on_a_given_prior():
    model = bb.logistic("y ~ a", two_arms([57, 39], 125), trials="n", priors={"a": bb.Normal(0, 1)})
    assert "your own on 'a'" in repr(model.fit(random_seed=1).effects())
    assert "your own" not in repr(model.fit_ml().effects())
