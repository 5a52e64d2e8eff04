"""A quick, seeded slice of `python -m benchmarks.calibration`."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbin as bb
from benchmarks.calibration import coverage, defaults, ranks
from benchmarks.calibration.joint_ranks import joint_ranks
from benchmarks.calibration.problems import PRIORS, awkward
from benchmarks.calibration.quadrature import quadrature_trial, slope_distribution
from benchmarks.calibration.robustness import departure, maximum_trial, posterior_trial
from tests.cases import assert_quantile, coefficient_draws

pytestmark = pytest.mark.slow

LINKS = ["logit", "log", "identity"]


@pytest.mark.parametrize("link", LINKS)
def test_truths_from_the_prior_have_uniform_ranks(link):
    assert ranks.judged(ranks.ranks(link, 20, 40)).p_value.min() > 0.001


def test_the_ranks_catch_a_dropped_jacobian():
    with ranks.dropped_jacobian():
        assert ranks.judged(ranks.ranks("log", 20, 80)).p_value.min() < 0.001


@pytest.mark.parametrize("number", [n for n in range(24) if len(awkward(n).terms) < 6])
def test_an_awkward_problem_gets_a_valid_posterior_and_the_true_maximum(number):
    posterior, maximum = posterior_trial(awkward(number), number), maximum_trial(awkward(number))
    assert not (posterior["invalid"] or posterior["nuts"] or maximum["invalid"])
    assert abs(maximum["shortfall"]) < (1e-2 if maximum["separated"] else 1e-4)


def test_quadrature_gives_a_known_posterior():
    """Uniform priors and 2 events of 2 against 0 of 2 give P(RD < 0) = 1/20."""
    data = pd.DataFrame({"a": [0, 0, 1, 1], "y": [0, 0, 1, 1]})
    slope, below = slope_distribution(
        data, "identity", dict.fromkeys(["Intercept", "a"], bb.Flat())
    )
    assert np.interp(0, slope, below) == pytest.approx(1 / 20, abs=1e-3)


@pytest.mark.parametrize(("number", "belief"), list(enumerate(PRIORS)))
def test_two_arm_posteriors_are_the_exact_ones(number, belief):
    assert quadrature_trial(awkward(number, (LINKS[number % 3], 2, belief)), 1) < 4


def test_the_comparison_of_runs_notices_a_shift_of_a_fifth_of_an_sd():
    first, second = np.random.default_rng(1).normal(size=(2, 1, 4, 1000))
    assert departure(first, second) < 3 < 5 < departure(first + 0.2, second)


def test_the_tails_of_a_cauchy_prior_are_not_missed():
    """Nobody has both a and z, so the posterior of their interaction is its prior."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(200, 8))).add_prefix("x")
    data = data.assign(a=[0, 1] * 100, z=[1, 0, 0, 0] * 50, y=rng.random(200) < 0.3)
    model = bb.logistic("y ~ . + a:z", data, priors={"a:z": bb.Cauchy(0, 2.5)})
    draws = np.concatenate([coefficient_draws(model.fit(random_seed=s))["a:z"] for s in range(3)])
    outside = np.abs(draws) > stats.cauchy(0, 2.5).ppf(0.975)
    assert outside.mean() == pytest.approx(0.05, abs=4 * np.sqrt(0.05 * 0.95 / 6000))


@pytest.mark.parametrize("link", ["logit", "log"])
def test_levels_without_events_need_no_nuts_under_cauchy_priors(link):
    data = pd.DataFrame({"g": list("abcde"), "y": [300, 10, 0, 0, 0], "n": [1000, 40, 5, 8, 3]})
    model = bb.Model("y ~ g", data, link=link, trials="n", priors={"g": bb.Cauchy(0, 2.5)})
    assert model.fit(random_seed=1).sampler == "independence"


def test_the_population_interval_covers_under_effect_modification():
    found = coverage.intervals(400, 50).groupby("covariates").mean()
    assert found.coverage["sampled"] >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / 50)
    assert found.width["sampled"] > 1.1 * found.width["fixed"]


def test_complete_separation_under_the_log_link_is_flagged_not_refused():
    data = pd.DataFrame({"a": [0, 1], "y": [0, 299], "n": 299})
    assert bb.log_binomial("y ~ a", data, trials="n").fit_ml().separated


def test_a_certain_event_carries_no_information_under_the_cloglog_link():
    family = bb.Model("y ~ 1", {"y": [0, 1]}, link="cloglog").spec.family
    with np.errstate(all="ignore"):
        assert family.information(np.array([800.0])) == 0


def test_rounding_never_lifts_an_average_risk_above_1():
    x = np.random.default_rng(0).normal(size=200)
    data = {"a": [0, 1] * 100, "x": x, "y": [0, 1] * 100}
    model = bb.Model("y ~ a + x", data, link="cloglog", priors={"a": bb.Cauchy(0, 2.5)})
    assert model.fit(random_seed=1).effects("a").draws["risk1"].max() <= 1


@pytest.mark.parametrize(("groups", "sampler"), [(3, "independence"), (6, "hamiltonian")])
def test_a_mixtures_wide_part_is_not_missed_where_it_has_no_peak_of_its_own(groups, sampler):
    """The data agree with the narrow part, and the groups' posteriors are independent."""
    parts, weights = [(-0.5, 0.03), (0, 2)], [0.9, 0.1]
    prior = bb.Mixture(weights, [bb.Normal(*part) for part in parts])
    data = {"g": list("abcdef"[:groups]), "y": 7, "n": 19}
    model = bb.logistic("y ~ 0 + g", data, trials="n", priors={"g": prior})
    eta = np.linspace(-8, 8, 160_001)
    density = np.average([stats.norm.pdf(eta, *part) for part in parts], 0, weights)
    below = np.cumsum(density * stats.binom.pmf(7, 19, stats.logistic.cdf(eta)))
    for seed in range(8 if sampler == "independence" else 1):
        fit = model.fit(random_seed=seed)
        assert fit.sampler == sampler
        for q in (0.005, 0.995):
            assert_quantile(coefficient_draws(fit), q, np.interp(q, below / below[-1], eta))


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_ranks_are_uniform_under_the_default_priors(link):
    assert ranks.judged(joint_ranks(link, 60, 40, seed=2)).p_value.min() > 0.001


@pytest.mark.parametrize(
    "name",
    [
        "identity, 11 covariates, rare outcome",
        "identity, rare third level",
        "log, lowest quarter of a modifier",
        "skewed confounder",
        "one far value, squared",
        "square made beforehand",
        "interaction with calendar year",
        "rare exposure",
        "rare dose",
        "Poisson, 18 age bands",
        "Gaussian, no intercept",
        "case-control",
    ],
)
def test_default_intervals_cover(name):
    """At a true 95%, 20 data sets fall below 80% once in 400 tries."""
    assert defaults.coverage(defaults.SCENARIOS[name], 20)[["difference", "ratio"]].min() >= 0.8
