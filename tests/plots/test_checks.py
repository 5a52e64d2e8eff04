import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayesbin as bb
from tests.cases import read


@pytest.fixture(scope="module")
def fit():
    data = bb.load_data("wells")[::5].rename(columns={"dist": r"$\oops$"})
    model = bb.logistic(r"switch ~ assoc + `$\oops$`", data, exposure="assoc")
    return model.fit(draws=250, random_seed=1)


@pytest.mark.slow
def test_a_whole_review_draws_with_any_labels_and_leaves_the_settings_alone(fit):
    plt.figure()
    before = dict(plt.rcParams)
    axes = fit.check().plot()
    axes[0].figure.draw_without_rendering()
    assert len(axes) == 9
    assert all(ax.has_data() for ax in axes)
    assert dict(plt.rcParams) == before


@pytest.mark.parametrize(
    "name",
    ["posterior_predictive", "binned_residuals", "calibration", "linearity", "roc", "overlap"],
)
def test_a_check_draws_on_the_axes_given(fit, name):
    given = plt.subplots()[1]
    assert getattr(bb.checks, name)(fit).plot(given) is given
    assert given.has_data()
    assert len(plt.get_fignums()) == 1


def test_the_area_under_the_drawn_curve_is_the_auc(fit):
    found = bb.checks.roc(fit)
    x, y = found.plot().lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(found.auc)


def test_counts_and_comparisons_draw():
    fits = {
        family: bb.Model("days ~ eth", read("quine.csv"), family=family).fit(random_seed=1)
        for family in ("poisson", "negative_binomial")
    }
    labels = bb.compare(fits).plot().get_yticklabels()
    assert [label.get_text() for label in labels] == ["negative_binomial", "poisson"]
    observed, model = bb.checks.overdispersion(fits["poisson"]).plot().lines
    assert (observed.get_ydata() > 5 * model.get_ydata()).all()
