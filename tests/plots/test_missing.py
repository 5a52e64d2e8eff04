import matplotlib.pyplot as plt
import pytest

import bayesbin as bb
from bayesbin.plots.missing import missing_values


def test_the_patterns_and_the_shares_are_those_of_the_data():
    data = bb.load_data("pbc")
    model = bb.logistic("dead ~ hepato + log(chol)", data, missing="impute", imputations=3)
    pattern, chol, hepato = missing_values(model)
    assert [tick.get_text() for tick in pattern.get_yticklabels()] == ["284", "106", "28"]
    assert chol.get_title() == "134 imputed, 284 observed"
    assert hepato.patches[1].get_height() == pytest.approx(data.hepato.mean())
    imputed = model.completed_data().query("`.imp` > 0 and `.id` > 312").hepato
    assert hepato.patches[3].get_height() == pytest.approx(imputed.mean())
    plt.close("all")


def test_a_model_that_drops_rows_shows_the_pattern_alone():
    ax = missing_values(bb.logistic("dead ~ hepato", bb.load_data("pbc")))
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["312", "106"]
    plt.close("all")
