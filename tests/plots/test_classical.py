import matplotlib.pyplot as plt
import pytest

import bayesbin as bb
from tests.cases import table_t, two_arms


def marks(ax, marker):
    return [tuple(line.get_xydata()[0]) for line in ax.lines if line.get_marker() == marker]


def test_the_forest_puts_each_estimate_on_its_methods_row(wells):
    methods = ["logistic", "Mantel-Haenszel", "linear probability"]
    result = bb.compare_methods("switch ~ assoc + arsenic", wells, "assoc", methods=methods)
    difference, _, odds = result.plot()
    names = [label.get_text() for label in difference.get_yticklabels()]
    drawn = {names[int(row)]: value for value, row in marks(odds, "o")}
    assert drawn["logistic, conditional"] == pytest.approx(0.87769165)
    assert drawn["logistic, marginal"] == pytest.approx(0.881623041)
    assert (difference.get_xscale(), odds.get_xscale()) == ("linear", "log")
    assert [note.get_text() for note in odds.texts] == ["no estimate"]
    assert "above 1" in odds.figure.get_supxlabel()
    assert "linear probability §, marginal" in names
    assert len(odds.figure.get_supxlabel().splitlines()) == 2


def test_an_unbounded_interval_runs_to_an_arrow_at_the_edge():
    result = bb.classical.two_by_two("y ~ a", two_arms([0, 5], [10, 10]), trials="n")
    ratio = result.plot(plt.subplots(1, 3)[1])[1]
    assert marks(ratio, ">") == [(ratio.get_xlim()[1], 0)]


@pytest.mark.parametrize("formula", ["y ~ a + `$z^$`", "y ~ a"])
def test_the_histogram_of_weights_counts_people_whatever_the_labels(formula):
    data = table_t("trials").rename(columns={"z": "$z^$"})
    overlap, weights, _ = bb.classical.iptw(formula, data, "a", trials="n").plot_weights()
    overlap.figure.canvas.draw()
    assert [steps.get_data().values.sum() for steps in weights.patches] == [50, 50]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mantel_haenszel", "direct_standardisation", "smr", "iptw"])
@pytest.mark.parametrize("events", [[4, 6, 5, 18], [4, 0, 5, 0]])
def test_every_result_can_be_drawn_and_shown(method, events):
    data = table_t("trials").assign(y=events)
    result = getattr(bb.classical, method)("y ~ a + z", data, "a", trials="n")
    result.plot()
    plt.gcf().canvas.draw()
    assert plt.gcf().get_suptitle() in result._repr_html_()
