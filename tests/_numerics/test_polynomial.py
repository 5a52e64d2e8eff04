"""The polynomial shortcuts against the sums that they stand for."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects.averaging import Averaging
from bayesbin.effects.polynomial_average import expanded_average
from bayesbin.inference.modes import find_modes
from bayesbin.inference.polynomial_likelihood import expanded

INVERSES = {"logit": special.expit, "log": np.exp, "identity": np.positive, "probit": special.ndtr}


def cohort(rows, rng):
    """With a rare category and a long-tailed covariate, whose rows no polynomial can follow."""
    data = pd.DataFrame({"a": rng.random(rows) < 0.4, "x": rng.lognormal(size=rows)})
    data["rare"] = np.arange(rows) < 9
    data["y"] = rng.random(rows) < special.expit(-1 + 0.5 * data.a + 0.2 * data.x)
    data.loc[:1, "y"] = [True, False]
    return data


@pytest.mark.slow
@pytest.mark.parametrize("link", INVERSES)
@pytest.mark.parametrize("rows", [3000, 30_000])
def test_the_expanded_likelihood_is_the_exact_one_wherever_there_is_mass(link, rows):
    data = cohort(rows, np.random.default_rng(rows))
    model = bb.Model("y ~ a + x + rare", data, link=link)
    coef = model.fit(draws=20, random_seed=1).solution.coefficients.points
    coef = np.vstack([coef, coef.mean(axis=0) + 4 * (coef - coef.mean(axis=0))])
    with numerical_work():
        problem = model.spec.log_posterior()
        quick = expanded(problem, find_modes(problem))
        assert quick is not problem
        risks = INVERSES[link](coef @ [np.ones(rows), data.a, data.x, data.rare])
        valid = ((risks > 0) & (risks < 1)).all(axis=1)
        exact = np.log(np.where(data.y, risks[valid], 1 - risks[valid])).sum(axis=1)
        got = quick.likelihood.at_each(model.spec.scaling.theta(coef[valid]))
    matters = exact > exact.max() - 15
    np.testing.assert_allclose(got[matters], exact[matters], atol=3e-3, rtol=0)
    assert (got[~matters] < exact.max() - 14.9).all()


@pytest.mark.slow
def test_expanded_averages_and_their_bootstrap_match_exact_dirichlet_weights():
    rng = np.random.default_rng(0)
    x, people = rng.lognormal(size=8000), np.append(3000, rng.integers(1, 4, 7999))
    scenarios = [DesignMatrix(np.column_stack([x**0, x, a * x]), 0 * x) for a in (0, 1)]
    coef = rng.normal([-1, 0.2, 0.5], [0.004, 0.002, 0.002], (2000, 3))
    weights = rng.random(len(x))
    with numerical_work():
        fixed, sampled = (
            expanded_average(Averaging(special.expit, scenarios, 1.0 * people, weights, seed), coef)
            for seed in (None, (1,))
        )
    risks = np.array([special.expit(rows.eta(coef)) for rows in scenarios])
    np.testing.assert_allclose(
        fixed.T, np.average(risks, axis=2, weights=people * weights), atol=1e-7
    )
    shares = rng.standard_gamma(people, risks.shape[1:]) * weights
    exact = ((risks * shares).sum(axis=2) / shares.sum(axis=1)).T
    for contrast in ([1, 0], [0, 1], [-1, 1]):
        assert (
            stats.ks_2samp((sampled - fixed) @ contrast, (exact - fixed) @ contrast).pvalue > 0.01
        )


def test_a_wide_posterior_is_left_to_the_direct_sum():
    rng = np.random.default_rng(0)
    rows = DesignMatrix(rng.normal(size=(5000, 2)), np.zeros(5000))
    with numerical_work():
        wide, ones = rng.normal(0, 3, (500, 2)), np.ones(5000)
        assert expanded_average(Averaging(special.expit, [rows], ones, ones), wide) is None
