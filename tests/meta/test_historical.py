"""The meta-analytic-predictive prior, against integration on a grid."""

import json

import numpy as np
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin.priors.beta_mixture import fitted_betas
from tests.cases import REFERENCE

CASES = json.loads((REFERENCE / "meta_analysis.json").read_text())
CASE = next(case for case in CASES if case["id"] == "map_eight_arms")
COLUMNS = {"events": "events", "trials": "trials"}


def below(parts, risks):
    return sum(weight * stats.beta.cdf(risks, p.alpha, p.beta) for weight, p in parts)


@pytest.mark.slow
def test_eight_arms_give_the_reference_prior_and_a_robust_part():
    priors = {"Intercept": bb.Normal(0, 2), "tau": bb.HalfNormal(1)}
    prior = bb.map_prior(CASE["data"], **COLUMNS, priors=priors, random_seed=1)
    *history, robust = zip(prior.weights, prior.components, strict=True)
    assert robust == (0.2, bb.Beta(1, 1))
    found = below(history, list(CASE["risk0"].values())) / 0.8
    assert found == pytest.approx([0.025, 0.5, 0.975], abs=0.004)
    assert 20 < prior.people < 35
    model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"), priors={"risk0": prior})
    assert f"worth about {prior.people:.0f} people" in model.stated_priors["risk0"]


@pytest.mark.parametrize(("centre", "scale"), [(-8, 0.7), (0, 0.01), (3, 0.3)])
def test_the_mixture_follows_heavy_tails_at_any_risk(centre, scale):
    truth, tails = stats.t(5, centre, scale), np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    parts = fitted_betas(truth.ppf((np.arange(50_000) + 0.5) / 50_000))
    assert below(parts, special.expit(truth.ppf(tails))) == pytest.approx(tails, abs=0.006)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"events": [3], "trials": [10]}, {}, "two or more"),
        ({"events": [3, None], "trials": [10, 10]}, {}, "missing in row 1"),
        ({"events": [3, 30], "trials": [10, 10]}, {}, "only 10 trials"),
        (CASE["data"], {"robust": 20}, "robust is a probability"),
        (CASE["data"], {"events": "deaths"}, "deaths"),
        (CASE["data"], {"priors": {"pooled": bb.Normal()}}, "'Intercept', 'tau'"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.map_prior(table, **COLUMNS | options)
