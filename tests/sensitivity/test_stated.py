"""Stated priors: margins, rates, and designs without risks."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesbin as bb

TRIAL = pd.DataFrame({"a": [0, 1], "y": [60, 66], "n": 300})
Z = special.ndtri(0.95)


def placed(prior, link="log"):
    found = bb.Model("y ~ a", TRIAL, trials="n", link=link, priors={"a": prior}).priors["a"]
    return found.mu, found.sigma


@pytest.mark.parametrize(
    ("prior", "link", "centre", "edge"),
    [
        (bb.pessimistic("RR", 1.25), "log", np.log(1.25), 0),
        (bb.sceptical("RR", 1, margin=1.3), "log", np.log(1.3), 0),
        (bb.enthusiastic("RR", 0.9, margin=("RR", 1.3)), "log", np.log(0.9), np.log(1.3)),
        (bb.pessimistic("RD", 0.08, margin=0.05), "identity", 0.08, 0.05),
        # At an overall risk of 0.21, an RR of 1.1 is an RD of 0.02.
        (bb.sceptical("RD", -0.03, margin=("RR", 1.1)), "identity", 0.02, -0.03),
    ],
)
def test_a_stance_runs_from_its_centre_to_its_edge(prior, link, centre, edge):
    assert placed(prior, link) == pytest.approx((centre, abs(edge - centre) / Z), rel=1e-4)


def test_a_comparisons_margin_reaches_the_priors_that_have_none():
    fit = bb.log_binomial("y ~ a", TRIAL, trials="n").fit(random_seed=1)
    priors = {
        "inherits": bb.sceptical("RR", 0.9),
        "own": bb.sceptical("RR", 0.9, margin=1),
        "harm": bb.pessimistic("RR", 1.2),
    }
    found = fit.compare_priors(priors, margin=("RR", 1.3)).effects.values()
    centres = [effects.fit.spec.marginal_priors["a"].mu for effects in found]
    assert np.exp(centres) == pytest.approx([1.3, 1, 1.2], rel=1e-4)


@pytest.mark.parametrize("measure", ["RR", "rate_ratio"])
@pytest.mark.parametrize("conditional", [False, True])
def test_a_rate_ratio_is_the_poisson_coefficient(measure, conditional):
    priors = {"a": bb.sceptical(measure, 0.7, conditional=conditional)}
    model = bb.Model("y ~ a + offset(log(n))", TRIAL, family="poisson", priors=priors)
    assert model.priors["a"].sigma == pytest.approx(-np.log(0.7) / Z, rel=1e-4)
    assert conditional or "overall rate of 0.210" in model.stated_priors["a"]


def test_matched_pairs_take_a_prior_on_the_conditional_odds_ratio():
    exposed = [1, 0] * 30 + [0, 1] * 10 + [1, 1] * 10
    pairs = pd.DataFrame({"y": [1, 0] * 50, "a": exposed, "set": np.arange(100) // 2})
    model = bb.logistic("y ~ a + strata(set)", pairs, priors={"a": bb.sceptical("OR", 2)})
    assert model.priors["a"].sigma == pytest.approx(np.log(2) / Z)
    # Without an effect, each of the 40 discordant pairs has an information of a quarter.
    people = bb.sensitivity.implied_prior(model).people[0]
    assert people == pytest.approx((Z / np.log(2)) ** 2 / (10 / 100), rel=0.01)


def test_cases_and_controls_take_the_odds_ratio_alone():
    model = bb.logistic("y ~ a", TRIAL, trials="n", case_control=True)
    stated = model.with_priors({"a": bb.Interval("OR", 1, 4)})
    assert stated.priors["a"].mu == pytest.approx(np.log(2))
    assert "conditional OR of 2.00" in stated.stated_priors["a"]
    with pytest.raises(bb.BayesbinError, match="say nothing of the RR"):
        model.with_priors({"a": bb.sceptical("RR", 2)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 0}, "add margin="),
        ({"target": 0.05, "margin": 0.05}, "apart from the margin"),
        ({"target": 0, "margin": 5}, "5 points as 0.05"),
        ({"target": 0, "margin": "RD"}, "finite number"),
    ],
)
def test_impossible_margins_are_refused(options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.sceptical("RD", **options)
