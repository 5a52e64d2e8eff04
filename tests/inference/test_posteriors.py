"""The samplers against exact posteriors."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbin as bb
from bayesbin.inference.diagnostics import Diagnostics, pareto_k
from bayesbin.inference.samplers import selection as sampling
from bayesbin.inference.samplers.hmc.chains import HamiltonianChains
from bayesbin.inference.samplers.independence.proposal import Proposal
from bayesbin.inference.samplers.independence.sampler import IndependenceSampler, weigh
from tests.cases import (
    POSTERIORS,
    VALUES,
    assert_matches,
    assert_posterior,
    assert_quantile,
    case_data,
    coefficient_draws,
    known,
    labelled,
    posterior_model,
    two_arms,
)


@pytest.mark.slow
@pytest.mark.parametrize("name", POSTERIORS)
def test_the_default_sampler_matches(name):
    fit = posterior_model(name).fit(random_seed=1)
    assert fit.sampler == "independence"
    assert_posterior(name, fit)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wells_logit", "wells_log_exposure", "both_bounds_identity"])
def test_nuts_matches_without_a_divergence(name):
    fit = posterior_model(name).fit(sampler="nuts", random_seed=1)
    assert fit.sampler == "nuts"
    assert not fit.idata.sample_stats["diverging"].any()
    assert_posterior(name, fit)


@pytest.mark.parametrize("name", [name for name in VALUES if name.startswith("bayes")])
def test_the_default_sampler_matches_rstanarm(name):
    case = VALUES[name]
    priors = {"Intercept": bb.Normal(0, 2.5)} if case["family"] == "binomial" else {}
    if "prior_study" in name:
        priors["x"] = bb.Normal(0.5, 0.5)
    options = {"family": case["family"], "link": case["link"], "priors": priors}
    fit = bb.Model(case["formula"], case_data(case), **options).fit(draws=4000, random_seed=1)
    table, draws = fit.summary(), coefficient_draws(fit)
    got = labelled("median", table.estimate) | labelled("mad_sd", table.std_error)
    got |= labelled("q2.5", table.ci_lower) | labelled("q97.5", table.ci_upper)
    got |= labelled("mean", draws.mean()) | labelled("sd", draws.std())
    assert_matches(name, known(name, got))


@pytest.mark.slow
@given(
    trials=st.tuples(st.integers(1, 300), st.integers(1, 300)),
    shares=st.tuples(st.floats(0, 1), st.floats(0, 1)),
    coding=st.sampled_from(["y ~ a", "y ~ 0 + factor(a)"]),
)
def test_flat_priors_on_two_risks_give_beta_posteriors(trials, shares, coding):
    events = [round(n * share) for n, share in zip(trials, shares, strict=True)]
    model = bb.identity_binomial(coding, two_arms(events, trials), trials="n")
    model = model.with_priors(dict.fromkeys(model.priors, bb.Flat()))
    draws = model.fit(random_seed=0).effects().draws
    for risk, y, n in zip(["risk0", "risk1"], events, trials, strict=True):
        for q in (0.025, 0.5, 0.975):
            assert_quantile(draws[risk], q, stats.beta(y + 1, n - y + 1).ppf(q))


@pytest.mark.parametrize(
    ("link", "inverse"),
    [
        ("probit", stats.norm.cdf),
        ("cloglog", lambda eta: 1 - np.exp(-np.exp(eta))),
        ("log", np.exp),
    ],
)
@pytest.mark.parametrize(
    ("prior", "same"),
    [
        (bb.Laplace(-1, 0.3), stats.laplace(-1, 0.3)),
        (bb.Cauchy(-3, 0.02), stats.cauchy(-3, 0.02)),
        (bb.StudentT(4, -2, 0.5), stats.t(4, -2, 0.5)),
    ],
)
def test_one_risk_matches_integration_under_each_prior(link, inverse, prior, same):
    model = bb.Model(
        "y ~ 1", {"y": [4], "n": [14]}, link=link, trials="n", priors={"Intercept": prior}
    )
    draws = coefficient_draws(model.fit(random_seed=1)).Intercept
    eta = np.linspace(-8, 0 if link == "log" else 3, 200_001)
    below = np.cumsum(same.pdf(eta) * stats.binom.pmf(4, 14, inverse(eta)))
    for q in (0.025, 0.25, 0.5, 0.975):
        assert_quantile(draws, q, np.interp(q, below / below[-1], eta))


def test_a_log_model_without_an_intercept_matches_integration():
    data = {"x": [1.0, 2.0, 4.0], "y": [9, 10, 7], "n": [10, 10, 10]}
    fit = bb.log_binomial("y ~ 0 + x", data, trials="n", priors={"x": bb.Normal(0, 1)}).fit(
        random_seed=1
    )
    slope = np.linspace(-1, 0, 20_001)
    likelihood = stats.binom.pmf(data["y"], 10, np.exp(np.outer(slope, data["x"]))).prod(axis=1)
    below = np.cumsum(stats.norm.pdf(slope) * likelihood)
    for q in (0.025, 0.5, 0.975):
        assert_quantile(coefficient_draws(fit).x, q, np.interp(q, below / below[-1], slope))


@pytest.mark.slow
def test_the_gate_refuses_a_bad_run_and_the_next_sampler_takes_over(monkeypatch):
    def too_narrow(problem, modes, rng):
        proposal = Proposal(np.ones(1), modes[0].theta[None], modes[0].root[None] / 12)

        def target(theta):
            return problem.log_density(theta), theta

        # The pilot comes from a good proposal, so only the gate can notice what is wrong.
        good = Proposal(np.ones(1), modes[0].theta[None], modes[0].root[None])
        return IndependenceSampler(target, proposal, weigh(target, good, rng, 500))

    monkeypatch.setattr(sampling, "tuned_sampler", too_narrow)
    monkeypatch.setattr(IndependenceSampler, "strengthened", lambda self, *_, **__: self)
    fit = posterior_model("wells_logit").fit(random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert_posterior("wells_logit", fit)

    monkeypatch.setattr(HamiltonianChains, "_path", lambda self, theta, *_: (theta + 1e-4, 0))
    fit = posterior_model("wells_logit").fit(random_seed=1)
    assert fit.sampler == "nuts"
    assert "Why NUTS" in str(fit)
    assert_posterior("wells_logit", fit)


def test_each_diagnostic_can_close_the_gate():
    rng = np.random.default_rng(0)
    good = rng.standard_normal((4, 1000, 2))
    assert Diagnostics.of("independence", good, pareto_k=pareto_k(-rng.random(4000))).problems == []
    apart = good + np.arange(4)[:, None, None]
    assert "R-hat" in " ".join(Diagnostics.of("independence", apart).problems)
    sticky = good[:, :100].repeat(10, axis=1)
    assert "effective" in " ".join(Diagnostics.of("independence", sticky).problems)
    assert pareto_k(np.log(rng.pareto(1, 4000))) > 0.7


def test_a_fit_that_fails_its_diagnostics_says_what_to_do():
    with pytest.warns(bb.BayesbinWarning, match="failed its diagnostics.*Raise draws"):
        fit = posterior_model("wells_logit").fit(sampler="nuts", draws=20, random_seed=1)
    assert "Do not" in str(fit.effects())


@pytest.mark.parametrize(("draws", "chains"), [(50, 1), (333, 3), (2000, 2)])
def test_any_number_of_draws_stays_with_the_default_sampler(draws, chains):
    fit = posterior_model("heart_log").fit(draws=draws, chains=chains, random_seed=1)
    assert fit.sampler == "independence"
    assert fit.idata.posterior["coef"].shape == (chains, draws, 9)


@pytest.mark.parametrize("shape", [(4, 1000, 3), (3, 101, 2)])
def test_the_diagnostics_are_those_of_arviz(shape):
    rng = np.random.default_rng(0)
    coef = (rng.lognormal(size=shape) * rng.uniform(1, 2, (shape[0], 1, 1))).round(1)
    judged, series = Diagnostics.of("nuts", coef), np.moveaxis(coef / coef.std((0, 1)), -1, 0)
    np.testing.assert_allclose(judged.ess, array_stats.ess(series))
    np.testing.assert_allclose(judged.r_hat, array_stats.rhat(series))
