import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bayesbin as bb
from tests.cases import read, two_arms


def peak(line):
    return line.get_xdata()[np.argmax(line.get_ydata())]


def test_each_prior_is_overlaid_on_the_quantity_that_it_is_for(wells):
    priors = {"Intercept": bb.Normal(0.3, 0.1), "arsenic": bb.Normal(0.2, 0.05)}
    fit = bb.logistic("switch ~ arsenic", wells, priors=priors).fit(random_seed=1)
    intercept, slope = fit.plot()
    centred = fit.summary().estimate @ [1, wells.arsenic.mean()]
    assert peak(intercept.lines[0]) == pytest.approx(centred, abs=0.03)
    assert "means" in intercept.get_xlabel()
    for ax, prior in zip((intercept, slope), priors.values(), strict=True):
        x, height = ax.lines[1].get_data()
        np.testing.assert_allclose(height, stats.norm(prior.mu, prior.sigma).pdf(x))


def test_a_flat_prior_is_named_and_not_drawn():
    model = bb.identity_binomial("y ~ a", two_arms([3, 6], [20, 20]), trials="n")
    intercept, _ = model.fit(draws=250, random_seed=1).plot()
    assert "flat prior" in intercept.get_xlabel()
    assert len(intercept.lines) == 1


def test_the_noise_is_drawn_on_its_own_scale():
    fit = bb.Model("days ~ eth", read("quine.csv"), family="gaussian").fit(random_seed=1)
    ax = fit.plot(terms="sigma")
    assert peak(ax.lines[0]) == pytest.approx(fit.summary().estimate["sigma"], rel=0.05)


def test_maximum_likelihood_is_a_forest_and_ratios_are_on_a_log_axis(titanic):
    fit = bb.logistic("survived ~ sex + passenger_class", titanic).fit_ml()
    assert [t.get_text() for t in fit.plot().get_yticklabels()] == list(fit.summary().index)
    ax = fit.plot(ratios=True, terms="sex")
    assert ax.get_xscale() == "log"
    limits = np.exp(fit.summary().loc["sex[T.male]", ["ci_lower", "ci_upper"]])
    np.testing.assert_allclose(ax.lines[0].get_xdata(), limits, rtol=1e-5)
    with pytest.raises(bb.BayesbinError, match="Did you mean 'sex'"):
        fit.plot(terms="sax")


def test_one_given_axes_takes_a_whole_posterior(wells):
    given = plt.subplots()[1]
    assert bb.logistic("switch ~ dist", wells).fit(draws=250, random_seed=1).plot(given) is given
    assert len(given.get_yticklabels()) == 2
