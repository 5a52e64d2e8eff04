"""The truths that a design prior draws have the distribution that was stated."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin import simulation as sim
from bayesbin.simulation.design_prior import with_design_prior

TRIAL = sim.two_arm_trial(0.4, 0.2)
ADJUSTED = sim.resampled(
    "y ~ arm + z",
    {"Intercept": -1, "arm": -0.5, "z": 1},
    {"arm": [1, 2] * 20, "z": np.linspace(0, 3, 40)},
    exposure="arm",
    values=(1, 2),
)
EARLIER = {"drug": [0, 1], "died": [30, 21], "n": [100, 100]}


def truths(scenario, prior):
    drawn, rng = with_design_prior(scenario, prior), np.random.default_rng(1)
    return pd.DataFrame([drawn._truth_at(drawn._drawn_coef(rng)) for _ in range(1500)])


def follows(values, distribution):
    return stats.kstest(values, distribution.cdf).pvalue > 0.001


@pytest.mark.parametrize("scenario", [TRIAL, sim.two_arm_trial(0.4, 0.2, link="log"), ADJUSTED])
@pytest.mark.parametrize(("measure", "low", "high"), [("RR", 0.4, 0.8), ("RD", -0.25, -0.1)])
def test_a_stated_effect_has_its_limits_and_leaves_the_control_risk(scenario, measure, low, high):
    found = truths(scenario, {scenario.exposure: bb.Interval(measure, low, high, prob=0.8)})
    outside = (found[measure] < low).mean(), (found[measure] > high).mean()
    np.testing.assert_allclose(outside, 0.1, atol=0.025)
    np.testing.assert_allclose(found.risk0, scenario.truth["risk0"])


def test_betas_are_the_arms_risks():
    found = truths(TRIAL, {"risk0": bb.Beta(30, 70), "risk1": bb.Beta(5, 20)})
    assert follows(found.risk0, stats.beta(30, 70)) and follows(found.risk1, stats.beta(5, 20))
    found = truths(TRIAL, {"risk0": bb.Beta(30, 70)})
    assert follows(found.risk0, stats.beta(30, 70)) and np.allclose(found.OR, 0.375)


def test_an_earlier_fit_gives_both_risks_or_only_its_effect():
    flat = dict.fromkeys(["risk0", "risk1"], bb.Beta(1, 1))
    fit = bb.log_binomial("died ~ drug", EARLIER, trials="n", priors=flat).fit(random_seed=1)
    whole, effect = truths(TRIAL, fit), truths(TRIAL, {"treated": fit})
    assert follows(whole.risk0, stats.beta(31, 71)) and follows(whole.risk1, stats.beta(22, 80))
    want = np.diff(special.digamma([[31, 22], [71, 80]]))
    assert np.log(effect.OR).mean() == pytest.approx(want[0, 0] - want[1, 0], abs=0.04)
    assert np.allclose(effect.risk0, 0.4)


def test_an_earlier_fit_with_covariates_gives_its_coefficients():
    fit = bb.logistic("y ~ z + arm", ADJUSTED.draw(300, 1)).fit(random_seed=1)
    want = fit.summary()
    found = truths(ADJUSTED, fit)[want.index]
    assert (abs(found.median() - want.estimate) < 0.15 * want.std_error).all()
    effect = truths(ADJUSTED, {"arm": fit})
    assert effect.arm.std() == pytest.approx(want.std_error["arm"], rel=0.1)
    assert np.allclose(effect.z, 1)


@pytest.mark.parametrize(
    ("scenario", "prior", "message"),
    [
        (TRIAL, lambda: {"risk0": bb.Beta(1, 1), "Intercept": bb.Normal()}, "both settle"),
        (TRIAL, lambda: bb.Normal(0, 1), "or a dict"),
        (TRIAL, lambda: bb.logistic("died ~ drug", EARLIER, trials="n").fit_ml(), "fit_ml"),
        (
            ADJUSTED,
            lambda: bb.logistic("died ~ drug", EARLIER, trials="n").fit(),
            "only its effect",
        ),
    ],
)
def test_a_design_prior_that_does_not_fit_is_refused(scenario, prior, message):
    with pytest.raises(bb.BayesbinError, match=message):
        with_design_prior(scenario, prior())
