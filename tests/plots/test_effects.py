import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bayesbin as bb
from bayesbin.effects.measures import MEASURES
from bayesbin.plots.effects import plot_effects
from bayesbin.plots.style import measure_axis
from tests.cases import table_t, two_arms


@pytest.fixture
def model():
    priors = {"a": bb.Normal(-0.5, 0.3)}
    return bb.logistic("y ~ a", two_arms([8, 5], [20, 20]), trials="n", priors=priors)


def test_ratios_are_on_a_log_axis_with_the_null_marked(model):
    for fit in (model.fit(random_seed=1), model.fit_ml()):
        axes = fit.effects().plot()
        assert [ax.get_xscale() for ax in axes] == ["linear", "log", "log"]
        assert [ax.lines[-1].get_xdata()[0] for ax in axes] == [0, 1, 1]


def test_without_covariates_the_implied_prior_of_the_odds_ratio_is_the_slopes(model):
    effects = model.fit(random_seed=1).effects()
    for prior in (True, model.sample_prior(random_seed=2).effects()):
        x, height = plot_effects(effects, None, 0.95, prior, "OR").lines[-1].get_data()
        np.testing.assert_allclose(height, stats.norm(-0.5, 0.3).pdf(np.log(x)), atol=0.12)


def test_the_implied_prior_keeps_to_valid_risks():
    fit = bb.log_binomial("y ~ a + z", table_t()).fit(draws=250, random_seed=1)
    for ax in plot_effects(fit.effects("a", by="z"), None, 0.95, prior=True):
        assert np.isfinite(ax.lines[-1].get_ydata()).all()


def test_maximum_likelihood_has_no_prior_to_draw(model):
    with pytest.raises(bb.BayesbinError, match="posterior"):
        plot_effects(model.fit_ml().effects(), None, 0.95, prior=True)


def test_a_forest_shows_each_named_result(model):
    results = {"$Bayes$": model.fit(random_seed=1), "ML": model.fit_ml().effects()}
    ax = bb.plots.forest(results, measure="RR")
    assert [label.get_text() for label in ax.get_yticklabels()] == [r"\$Bayes\$", "ML"]
    assert ax.lines[3].get_xdata() == pytest.approx([5 / 8])


def test_an_interval_without_an_end_runs_to_an_arrow():
    fit = bb.identity_binomial("y ~ a", two_arms([0, 5], [10, 10]), trials="n").fit_ml()
    ax = fit.effects().plot(measure="RR")
    line, arrow = ax.lines[:2]
    assert np.isfinite(line.get_xdata()).all()
    assert (arrow.get_marker(), arrow.get_xdata()[0]) == (">", ax.get_xlim()[1])


@pytest.mark.parametrize(
    "ends", [(1.001, 1.004), (0.88, 0.99), (0.3, 0.8), (1.2, 2.9), (2, 9), (0.02, 0.4), (30, 9e4)]
)
def test_a_ratio_axis_has_ticks_on_both_sides_of_1(ends):
    ax = plt.subplots()[1]
    ax.plot(ends, [0, 0])
    measure_axis(ax, MEASURES["RR"])
    (low, high), ticks = ax.get_xlim(), ax.get_xticks()
    assert low <= ticks[0] < 1 < ticks[-1] <= high
    assert 1 in ticks
    assert np.diff(np.log(ticks)).min() > 0.08 * np.log(high / low)


def test_a_margin_takes_the_place_of_no_effect(model):
    for fit in (model.fit(random_seed=1), model.fit_ml()):
        effects = fit.effects(margin=("RD", 0.05))
        for axes in (effects.plot(), bb.plots.forest({"One": effects, "Two": fit})):
            assert [ax.lines[-1].get_xdata()[0] for ax in axes] == [0.05, 1, 1]
            assert "margin" in axes[0].get_xlabel()


def test_a_forest_of_fits_to_different_people_says_so():
    halves = {z: bb.logistic("y ~ a", rows).fit_ml() for z, rows in table_t().groupby("z")}
    assert "different people" in bb.plots.forest(halves)[0].figure.get_supxlabel()
