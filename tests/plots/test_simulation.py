import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayesbin as bb
from bayesbin import simulation as sim

TRIAL = sim.two_arm_trial(0.4, 0.2)


def test_a_studys_lines_are_its_summary_against_n():
    methods = {"_$ml^$": sim.ML()}
    study = bb.simulate(TRIAL, methods, sizes=[100, 8], replicates=12, random_seed=1)
    table = study.summary().query("quantity == 'RR'").sort_values("n")
    axes = study.plot("RR")
    for ax, metric in zip(axes, ["bias", "rmse", "coverage", "width", "power"], strict=True):
        line, hollow = ax.lines[:2]
        np.testing.assert_array_equal(line.get_xydata(), table[["n", metric]])
        assert list(hollow.get_xdata()) == [8]
    axes[0].figure.canvas.draw()
    own = plt.subplots()[1]
    assert study.plot(ax=own, metrics="power") is own
    with pytest.raises(bb.BayesbinError, match="Unknown metric"):
        study.plot(metrics=["mse"])


def test_chances_are_drawn_against_n():
    rule = sim.Rule("RR", below=1)
    chances = sim.chance_of_success(TRIAL, rule, sizes=[50, 200], replicates=5, random_seed=1)
    drawn = chances.plot().lines[0].get_xydata()
    np.testing.assert_array_equal(drawn, chances.summary()[["n", "chance"]])


def test_the_posterior_moves_from_the_prior_to_the_likelihood():
    axes = sim.course_example(random_seed=1).plot()
    peaks = [[line.get_xdata()[line.get_ydata().argmax()] for line in ax.lines[:3]] for ax in axes]
    want = [[0.5, 1.4, 0.5], [0.5, 0.1, 0.3], [0.5, 0.9, 0.9]]
    np.testing.assert_allclose(peaks, want, atol=0.1)
