"""The convergence diagnostics against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from bayesbin.inference.diagnostics import Diagnostics


def autoregressive(shape, correlation):
    noise = np.random.default_rng(0).normal(size=shape)
    return signal.lfilter([1], [1, -correlation], noise, axis=1)


@pytest.mark.parametrize("shape", [(4, 500), (3, 101), (2, 10)])
@pytest.mark.parametrize("correlation", [-0.6, 0, 0.5, 0.99])
def test_ranked_diagnostics_equal_those_of_arviz(shape, correlation):
    coef = autoregressive((*shape, 6), correlation)
    coef[..., :3] = coef[..., :3].round(1)  # ties, as rejections leave
    judged, series = Diagnostics.of("nuts", coef), np.moveaxis(coef, -1, 0)
    np.testing.assert_allclose(judged.ess, array_stats.ess(series))
    tail = array_stats.ess(series, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(judged.ess_tail, tail)
    np.testing.assert_allclose(judged.r_hat, array_stats.rhat(series))


def test_one_stuck_effect_among_many_closes_the_gate():
    coef = autoregressive((4, 1000, 230), 0.2)
    assert Diagnostics.of("hamiltonian", coef).problems == []
    coef[0, :300, -1] = 2
    judged, later = Diagnostics.of("hamiltonian", coef), np.moveaxis(coef[..., 200:], -1, 0)
    assert "R-hat" in judged.problems[0]
    np.testing.assert_allclose(judged.ess[200:], array_stats.ess(later, method="mean"))
    np.testing.assert_allclose(judged.r_hat[200:], array_stats.rhat(later, method="split"))


@pytest.mark.parametrize("place", [0, -1])
def test_a_draw_that_is_no_number_closes_the_gate(place):
    coef = autoregressive((4, 1000, 201), 0)
    coef[1, 7, place] = np.nan
    assert Diagnostics.of("hamiltonian", coef).problems
