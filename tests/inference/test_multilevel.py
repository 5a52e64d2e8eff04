"""The sampler for random effects, against answers found without it."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesbin as bb
from bayesbin._numerics.blocks import numerical_work
from bayesbin.inference.grouped_likelihood import GroupedLikelihood
from bayesbin.inference.modes import find_modes
from bayesbin.inference.samplers.hmc.multilevel import multilevel_chains
from bayesbin.inference.samplers.learnt_scale import at_likely_scales
from benchmarks.calibration import group_ranks
from benchmarks.multilevel import clustered_cohort
from tests.cases import assert_quantile, coefficient_draws

EVENTS, PEOPLE = np.array([[1, 3], [2, 4], [0, 2]]), 4


def with_slopes(link, **options):
    return group_ranks.model(link, EVENTS, PEOPLE, slopes=True).fit(random_seed=1, **options)


def warmed_up(model):
    with numerical_work():
        posterior = at_likely_scales(model.spec.log_posterior())
        mode = find_modes(posterior.without_groups())[0]
        return multilevel_chains(posterior, mode, 16, np.random.default_rng(0))


def assert_matches_rejection_sampling(fit, link, events, slopes):
    rng = np.random.default_rng(0)
    prior, risks = group_ranks.prior_draws(link, 3, slopes, 1_000_000, rng)
    likelihood = (risks**events * (1 - risks) ** (PEOPLE - events)).prod(axis=(1, 2))
    exact = prior[rng.random(len(prior)) < likelihood / likelihood.max()]
    for name, draws in group_ranks.posterior_draws(fit, exact.columns).items():
        for q in (0.025, 0.5, 0.975):
            assert_quantile(draws, q, exact[name].quantile(q))


@pytest.mark.parametrize(
    ("link", "sampler"),
    [
        ("logit", "auto"),
        ("log", "auto"),
        pytest.param("identity", "auto", marks=pytest.mark.slow),
        pytest.param("identity", "nuts", marks=pytest.mark.slow),
    ],
)
def test_correlated_slopes_match_rejection_sampling(link, sampler):
    fit = with_slopes(link, sampler=sampler)
    assert fit.sampler == {"auto": "hamiltonian"}.get(sampler, sampler)
    assert_matches_rejection_sampling(fit, link, EVENTS, slopes=True)


@pytest.mark.parametrize(
    ("link", "events"), [("log", [[4, 4], [3, 4], [1, 2]]), ("identity", [[0, 0], [0, 1], [2, 1]])]
)
def test_intercepts_that_press_on_the_boundary_match_rejection_sampling(link, events):
    model = group_ranks.model(link, np.array(events), PEOPLE, slopes=False)
    assert warmed_up(model)[1].truncation is not None
    fit = model.fit(draws=2500, random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert_matches_rejection_sampling(fit, link, np.array(events), slopes=False)


@pytest.mark.parametrize("link", ["log", pytest.param("identity", marks=pytest.mark.slow)])
def test_the_population_and_a_new_group_are_cut_off_to_valid_risks(link):
    fit, rng = with_slopes(link), np.random.default_rng(0)
    names = ["Intercept", "a", "sd(g)", "sd(a|g)", "cor(Intercept, a|g)"]
    intercept, slope, sd0, sd1, rho = group_ranks.posterior_draws(fit, names).to_numpy().T

    def drawn(some, count):
        z = rng.standard_normal((2, count, len(intercept[some])))
        eta = intercept[some] + sd0[some] * z[0]
        change = slope[some] + sd1[some] * (rho[some] * z[0] + np.sqrt(1 - rho[some] ** 2) * z[1])
        risks = group_ranks.RISK[link](np.array([eta, eta + change]))
        return np.where(((risks > 0) & (risks < 1)).all(axis=0), risks, np.nan)

    widest = np.argsort(-sd1)[:10]
    means, new = np.nanmean(drawn(widest, 300_000), axis=1), drawn(slice(None), 100)
    population = fit.effects(check_link=False).draws
    alone = fit.effects(new_group=True, check_link=False).draws
    for arm, name in enumerate(["risk0", "risk1"]):
        np.testing.assert_allclose(population[name].values.ravel()[widest], means[arm], atol=0.003)
        first_valid = pd.DataFrame(new[arm]).bfill().iloc[0]
        for q in (0.025, 0.5, 0.975):
            assert_quantile(alone[name], q, first_valid.quantile(q))


def test_crossed_gaussian_terms_match_quadrature():
    rng = np.random.default_rng(1)
    g, h = rng.integers(7, size=60), rng.integers(4, size=60)
    y = rng.normal(size=7)[g] + 0.3 * rng.normal(size=4)[h] + 0.5 * rng.normal(size=60)
    priors = {"Intercept": bb.Normal(0, 2)} | dict.fromkeys(
        ["sd(g)", "sd(h)", "sigma"], bb.HalfNormal(1)
    )
    data = {"y": y, "g": g, "h": h}
    fit = bb.Model("y ~ (1 | g) + (1 | h)", data, family="gaussian", priors=priors).fit(
        random_seed=1
    )
    edges = np.linspace(0, 3.6, 37), np.linspace(0, 3.6, 73), np.linspace(0.25, 0.85, 61)
    first, second, noise = ((e[1:] + e[:-1]) / 2 for e in edges)
    shared = [np.equal.outer(codes, codes) for codes in (g, h)]
    values, axes = np.linalg.eigh(
        4 + first[:, None, None, None] ** 2 * shared[0] + second[:, None, None] ** 2 * shared[1]
    )
    variances = values[:, :, None] + noise[:, None] ** 2
    log_density = -(np.log(variances) + (y @ axes)[:, :, None] ** 2 / variances).sum(axis=-1) / 2
    log_density -= sum(sd**2 for sd in np.ix_(first, second, noise)) / 2
    assert fit.sampler == "hamiltonian"
    for axis, name in enumerate(["sd(g)", "sd(h)", "sigma"]):
        below = special.softmax(log_density).sum(axis=tuple({0, 1, 2} - {axis})).cumsum()
        for q in (0.05, 0.5, 0.95):
            assert_quantile(fit.idata.posterior[name], q, np.interp(q, below, edges[axis][1:]))


def test_groups_that_cannot_differ_leave_a_learnt_scale_as_it_is_without_them():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.uniform(-1, 1, (120, 6))).add_prefix("x")
    data = data.assign(a=rng.integers(2, size=120), g=np.arange(120) % 4)
    data["y"] = rng.random(120) < 0.5 * np.exp(0.3 * data.a + 0.2 * data.x0)
    formula, options = "y ~ a + x0 + x1 + x2 + x3 + x4 + x5", {"exposure": "a"}
    priors = {"sd(g)": bb.HalfNormal(1e-4)}
    plain = bb.log_binomial(formula, data, **options).fit(draws=10_000, random_seed=1)
    grouped = bb.log_binomial(f"{formula} + (1 | g)", data, priors=priors, **options)
    exact = coefficient_draws(plain.effects(check_link=False).fit)
    found = grouped.fit(random_seed=1).effects(check_link=False).fit
    assert found.sampler == "hamiltonian"
    assert found.spec.log_posterior().prior.blocks
    for name in ("a", "x0", "x1"):
        for q in (0.025, 0.5, 0.975):
            assert_quantile(coefficient_draws(found)[name], q, exact[name].quantile(q))


def test_the_coordinates_are_invertible_and_have_the_gradient_of_their_density():
    trial, rng = bb.load_data("indo_rct"), np.random.default_rng(0)
    posterior = bb.logistic(
        "outcome ~ rx + (1 + rx | site) + (1 | risk)", trial
    ).spec.log_posterior()
    mode = find_modes(posterior.without_groups())[0]
    chains, coordinates = multilevel_chains(posterior, mode, 8, rng)
    # A smaller step would drown in the likelihood's single precision.
    points, step = chains.theta, 1e-2 * rng.standard_normal(chains.theta.shape)
    np.testing.assert_allclose(coordinates.positions(coordinates.theta(points)), points, atol=1e-7)
    rise = (coordinates.log_density(points + step) - coordinates.log_density(points - step)) / 2
    np.testing.assert_allclose(np.vecdot(chains.steering(points.T)[0].T, step), rise, atol=2e-4)


def small_model(formula, **options):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.uniform(-1, 1, (30, 3)), columns=["u", "v", "w"])
    data = data.assign(g=np.arange(30) % 5, h=rng.integers(3, size=30), a=rng.integers(2, size=30))
    data = data.assign(y=1 * (rng.random(30) < data.g / 4), k=rng.poisson(1 + data.g))
    return bb.Model(formula, data, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ u + (1 + u + v | g)", {}),
        ("y ~ u + (1 | g) + (1 + u | h)", {"link": "log"}),
        ("y ~ a + (1 | g)", {"link": "identity", "exposure": "a"}),
        ("y ~ u + v + w + (1 | g)", {"priors": {("u", "v", "w"): bb.Shrinkage()}}),
        ("k ~ u + (1 | g) + (1 | h)", {"family": "negative_binomial"}),
        ("w ~ u + offset(v) + (1 + u | g)", {"family": "gaussian"}),
    ],
)
def test_every_kind_of_model_is_steered_by_its_gradient(formula, options):
    chains, coordinates = warmed_up(small_model(formula, **options))
    points = chains.theta
    step = 1e-6 * np.random.default_rng(0).standard_normal(points.shape)
    np.testing.assert_allclose(coordinates.positions(coordinates.theta(points)), points, atol=1e-7)
    rise = (coordinates.log_density(points + step) - coordinates.log_density(points - step)) / 2
    slope = np.vecdot(chains.steering(points.T)[0].T, step)
    np.testing.assert_allclose(slope, rise, rtol=1e-3, atol=1e-10)


def test_large_groups_are_steered_by_a_quadratic_and_judged_by_every_row():
    model = bb.logistic("y ~ a + x + (1 | g)", clustered_cohort(10, 1000, slope=False))
    chains, coordinates = warmed_up(model)
    assert len(chains.steering.rough.rows) < 3000
    data, theta = model.spec.log_posterior().likelihood, coordinates.theta(chains.theta)
    eta = data.rows.eta(theta)
    exact = eta @ data.events - np.logaddexp(0, eta) @ data.people
    np.testing.assert_allclose(GroupedLikelihood.of(data).at_each(theta), exact, atol=1e-3)


def test_a_slope_with_too_many_values_is_refused_under_a_bounded_link():
    data = {"y": np.arange(3000) % 2, "x": np.arange(3000.0), "g": np.arange(3000) % 5}
    with pytest.raises(bb.BayesbinError, match="Round them, or use the logit link"):
        bb.log_binomial("y ~ x + (1 + x | g)", data)
