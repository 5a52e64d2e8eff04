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


def test_the_bars_of_a_trial_with_looks_are_the_shares_that_have_stopped():
    rules = {
        "success": sim.Rule("RR", below=1),
        "futility": sim.Rule("RR", above=0.6, probability=0.7),
    }
    trials = sim.sequential_trial(TRIAL, looks=[40, 80, 120], replicates=60, random_seed=1, **rules)
    heights = np.array([bars.datavalues for bars in trials.plot().containers])
    np.testing.assert_allclose(
        heights[[0, -1]].T, trials.summary()[["success", "futility"]].cumsum()
    )
    np.testing.assert_allclose(heights.sum(axis=0), 1)
