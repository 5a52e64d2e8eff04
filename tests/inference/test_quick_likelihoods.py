"""Sufficient statistics and the linearised gradient, against the sums that they stand for."""

import numpy as np
import pytest
from scipy import stats

import bayesbin as bb
from bayesbin._numerics.blocks import numerical_work
from bayesbin.inference.modes import find_modes
from bayesbin.inference.polynomial_likelihood import expanded
from bayesbin.inference.samplers.hmc.steering import linearised_gradient
from benchmarks.calibration.robustness import departure, only_hmc
from benchmarks.harness import cohort


def test_sufficient_statistics_give_the_gaussian_likelihood():
    rng = np.random.default_rng(0)
    x, shift, n = rng.normal(size=50), rng.normal(size=50), rng.integers(1, 4, 50)
    y = rng.normal(1e6 + x + shift)
    data = {"y": y, "x": x, "shift": shift, "n": n}
    spec = bb.Model("y ~ x + offset(shift)", data, family="gaussian", weights="n").spec
    points = rng.normal([1e6, 1, 0], 0.3, (20, 3))
    with numerical_work():
        posterior = spec.log_posterior()
        got = expanded(posterior, find_modes(posterior)).likelihood.at_each(
            spec.scaling.theta(points)
        )
    means = points[:, :1] + points[:, 1:2] * x + shift
    want = stats.norm.logpdf(y, means, np.exp(points[:, 2:])) @ n
    np.testing.assert_allclose(got - n.sum() * np.log(2 * np.pi) / 2, want, atol=1e-5)


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_the_linearised_gradient_is_near_the_exact_one(link):
    with numerical_work():
        posterior = bb.Model(*cohort(12_000, 5, log_odds=0), link=link).spec.log_posterior()
        (mode,) = find_modes(posterior)
        points = mode.cloud(np.random.default_rng(0))
        points = points[posterior.region.contains(points)] if posterior.region else points
        quick = linearised_gradient(posterior, mode.theta, mode.root)
        errors = (quick(points) - posterior.gradient(points)) @ mode.root
    assert 0 < np.sqrt((errors**2).mean()) < 0.2  # where the gradient itself is about 1


@pytest.mark.slow
def test_chains_that_it_steers_agree_with_the_independence_sampler():
    model = bb.Model(*cohort(12_000, 5, log_odds=1), link="log")
    with only_hmc():
        steered = model.fit(random_seed=1)
    fits = steered, model.fit(random_seed=1)
    assert [fit.sampler for fit in fits] == ["hamiltonian", "independence"]
    assert departure(*(np.moveaxis(f.solution.coefficients.by_chain, 2, 0) for f in fits)) < 4.5
