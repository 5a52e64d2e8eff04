"""The gate, among many groups' effects."""

import numpy as np
import pytest
from scipy import signal

from bayesbin.inference.diagnostics import Diagnostics


def autoregressive(shape, correlation):
    noise = np.random.default_rng(0).normal(size=shape)
    return signal.lfilter([1], [1, -correlation], noise, axis=1)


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
