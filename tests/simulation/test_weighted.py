import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesbin as bb
from bayesbin.effects.uncertainty import WeightedDraws
from bayesbin.inference.diagnostics import pareto_k
from bayesbin.inference.samplers.importance import sampler
from bayesbin.inference.samplers.importance.tuned import sample_tuned
from tests.cases import two_arms


@pytest.mark.slow
@given(st.integers(0, 30), st.integers(0, 30), st.integers(0, 1000))
def test_weighted_proposals_give_the_beta_posteriors(control, treated, seed):
    priors = {"Intercept": bb.Flat(), "a": bb.Flat()}
    data = two_arms([control, treated], [30, 30])
    model = bb.identity_binomial("y ~ a", data, trials="n", priors=priors)
    with np.errstate(all="ignore"):
        sample = sample_tuned(model.spec.log_posterior(), 1000, seed)
    assert sample.ess >= 1000 and sample.pareto_k < 0.7
    draws = WeightedDraws(model.spec.scaling.coefficients(sample.theta), weights=sample.weights)
    figures = draws.map(lambda coef: coef.cumsum(axis=1)).summary(0.95)
    for events, (median, _, lower, upper) in zip((control, treated), figures, strict=True):
        shares, want = (
            stats.beta(events + 1, 31 - events).cdf([lower, median, upper]),
            np.array([0.025, 0.5, 0.975]),
        )
        assert (np.abs(shares - want) <= 4 * np.sqrt(want * (1 - want) / 1000)).all()


def test_weights_turn_a_grid_into_the_distribution_that_they_describe():
    grid = np.random.default_rng(0).permutation(np.linspace(-9, 15, 4001))
    draws = WeightedDraws(grid[:, None], weights=stats.norm(3, 2).pdf(grid))
    want = [3, 2, *stats.norm(3, 2).interval(0.9)]
    np.testing.assert_allclose(draws.summary(0.9)[0], want, atol=0.01)


@pytest.mark.slow
def test_the_tail_index_of_many_rows_is_arvizs_of_each():
    shapes = np.array([-0.5, 0.1, 0.5, 0.9])[:, None]
    weights = stats.genpareto(shapes).rvs((4, 1200), random_state=1)
    want = [pareto_k(np.log(row)) for row in weights]
    np.testing.assert_allclose(sampler.pareto_shapes(weights), want, atol=1e-6)


def test_the_full_sampler_takes_over_when_the_weights_cannot_be_trusted(monkeypatch):
    trial, methods = bb.simulation.two_arm_trial(0.4, 0.2), {"bayes": bb.simulation.Bayes()}
    options = {"sizes": 400, "replicates": 2, "quantities": "RD", "random_seed": 1}
    quick = bb.simulate(trial, methods, **options).results
    monkeypatch.setattr(sampler, "pareto_shapes", lambda weights: np.full(len(weights), 0.9))
    full = bb.simulate(trial, methods, **options).results
    assert set(quick.sampler) == {"weighted"} and set(full.sampler) == {"independence"}
    assert full.estimate.tolist() == pytest.approx(quick.estimate.tolist(), abs=0.008)
