"""The HMC chains against exact posteriors."""

import numpy as np
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin._numerics.arrays import NUMPY
from bayesbin.links import LINKS
from benchmarks.calibration import robustness
from tests.cases import (
    POSTERIORS,
    assert_posterior,
    assert_quantile,
    coefficient_draws,
    posterior_model,
)


@pytest.fixture
def only_hmc():
    with robustness.only_hmc():
        yield


@pytest.mark.parametrize("name", POSTERIORS)
def test_hmc_matches_every_reference(name, only_hmc):
    fit = posterior_model(name).fit(random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert_posterior(name, fit)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["identity", "log"])
def test_thirty_risks_against_the_boundary_have_beta_posteriors(link):
    trials = np.arange(30) + 3
    events = np.where(np.arange(30) % 3 == 0, 2, trials)
    events[1] = link == "log"
    data = {"group": [f"g{j:02}" for j in range(30)], "y": events, "n": trials}
    model = bb.Model("y ~ group", data, link=link, trials="n")
    fit = model.with_priors(dict.fromkeys(model.priors, bb.Flat())).fit(random_seed=1)
    assert fit.sampler == "hamiltonian"
    risks = fit.curve("group").draws["risk"]
    # A flat prior on the log of a risk is Beta(0, 1).
    exact = stats.beta(events + (link == "identity"), trials - events + 1)
    assert float(risks.max()) <= 1
    for q in (0.025, 0.5, 0.975):
        for group, quantile in zip(data["group"], exact.ppf(q), strict=True):
            assert_quantile(risks.sel(group=group), q, quantile)


def test_hmc_reaches_far_into_a_cauchy_tail(only_hmc):
    prior = {"Intercept": bb.Cauchy(0, 2.5)}
    model = bb.logistic("y ~ 1", {"y": [0], "n": [20]}, trials="n", priors=prior)
    with pytest.warns(bb.BayesbinWarning, match="no limit"):
        fit = model.fit(draws=2500, random_seed=1)
    assert fit.sampler == "hamiltonian"
    eta = stats.cauchy(0, 2.5).ppf(np.linspace(0, 1, 400_001)[1:-1])
    below = np.cumsum(special.expit(-eta) ** 20)
    for q in (0.005, 0.025, 0.5, 0.975):
        assert_quantile(coefficient_draws(fit).Intercept, q, np.interp(q, below / below[-1], eta))


@pytest.mark.parametrize(("draws", "chains"), [(50, 1), (333, 3), (100, 50)])
def test_hmc_gives_the_draws_asked_for(draws, chains, only_hmc):
    fit = posterior_model("both_bounds_identity").fit(draws=draws, chains=chains, random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert fit.idata.posterior["coef"].shape[:2] == (chains, draws)


@pytest.mark.parametrize("link", LINKS.values(), ids=LINKS)
def test_a_links_scores_are_the_slopes_of_its_logs(link):
    eta, step = link.apply(np.array([0.001, 0.2, 0.5, 0.9, 0.999])), 1e-8
    for log, score in [(link.log_p, link.score_p), (link.log_q, link.score_q)]:
        rise = log(eta + step, NUMPY) - log(eta - step, NUMPY)
        np.testing.assert_allclose(score(eta), rise / (2 * step), rtol=1e-4)


@pytest.mark.parametrize("link", ["identity", "log"])
def test_a_posterior_that_presses_on_the_boundary_says_so(link):
    steep = {"x": [0, 1, 2, 3, 4], "y": [2, 20, 80, 100, 100], "n": 100}
    fit = bb.Model("y ~ x", steep, link=link, trials="n").fit(random_seed=1)
    for shown in (fit, fit.curve("x", grid=3), fit.check()):
        assert "presses on the boundary" in " ".join(str(shown).split())
    gentle = bb.Model("y ~ x", steep | {"y": [10, 14, 20, 27, 35]}, link=link, trials="n")
    assert "boundary" not in str(gentle.fit(random_seed=1))
