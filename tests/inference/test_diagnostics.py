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


@pytest.mark.parametrize("place", [0, -1])
def test_a_draw_that_is_no_number_closes_the_gate(place):
    coef = autoregressive((4, 1000, 201), 0)
    coef[1, 7, place] = np.nan
    assert Diagnostics.of("hamiltonian", coef, reported=3).problems


@pytest.mark.parametrize("fault", ["stuck", "slow", "apart"])
def test_one_faulty_effect_among_many_closes_the_gate(fault):
    coef = autoregressive((4, 1000, 500), 0.2)
    assert Diagnostics.of("hamiltonian", coef, reported=3).problems == []
    if fault == "stuck":
        coef[0, :300, 77] = 2
    elif fault == "slow":
        coef[..., 77] = autoregressive((4, 1000), 0.9)
    else:
        coef[0, :, 77] += 0.5
    assert Diagnostics.of("hamiltonian", coef, reported=3).problems
