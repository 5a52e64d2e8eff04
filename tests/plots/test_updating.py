import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb

TRIAL = bb.load_data("indo_rct")
LINKS = ["logit", "log", "identity"]
TREATED_RISK = {
    "RD": lambda risk, effect: risk + effect,
    "RR": lambda risk, effect: risk * effect,
    "OR": lambda risk, effect: special.expit(special.logit(risk) + np.log(effect)),
}


def curves(ax):
    """By name, each curve's points and heights."""
    drawn = {line.get_label(): line.get_xydata() for line in ax.lines[:3]}
    return {name: xy[~np.isnan(xy[:, 1])].T for name, xy in drawn.items()}


def quantiles(ax, name, probabilities=(0.025, 0.5, 0.975)):
    """On the axis's own scale: the log, for a ratio."""
    x, y = curves(ax)[name]
    x = np.log(x) if ax.get_xscale() == "log" else x
    below = np.append(0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]) / 2))
    return np.interp(probabilities, below / below[-1], x)


def assert_near(got, want, share):
    """To a share of the 95% interval's width."""
    np.testing.assert_allclose(got, want, atol=share * (want[-1] - want[0]))


def profile(events, people, measure, effect):
    """Of a two-by-two table, by a search over the untreated risk."""
    risks = special.expit(np.linspace(-14, 14, 4001))
    treated = TREATED_RISK[measure](risks, effect)
    valid = (treated > 0) & (treated < 1)
    logs = stats.binom.logpmf(events, people, np.column_stack([risks, treated])[valid]).sum(axis=1)
    best = stats.binom.logpmf(events, people, np.divide(events, people)).sum()
    return np.exp(logs.max() - best)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("events", "people"), [([5, 40], [400, 380]), ([3, 9], [12, 11]), ([0, 5], [10, 10])]
)
def test_the_likelihood_is_the_profile_of_each_measure(link, events, people):
    table = {"a": [0, 1], "y": events, "n": people}
    fit = bb.Model("y ~ a", table, link=link, trials="n").fit(random_seed=1)
    for measure in TREATED_RISK:
        x, y = curves(fit.plot_updating(measure=measure))["likelihood"]
        want = np.array([profile(events, people, measure, effect) for effect in x[::40]])
        np.testing.assert_allclose(y[::40] / y[::40].max(), want / want.max(), atol=0.03)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("measure", "belief"), [("RD", (-0.04, 0.06)), ("RR", (0.7, 1.5)), ("OR", (0.6, 1.3))]
)
def test_the_curves_are_the_stated_prior_the_maximum_and_the_effects(link, measure, belief):
    priors = {"rx": bb.Interval(measure, *belief)}
    model = bb.Model("outcome ~ rx + male", TRIAL, link=link, exposure="rx", priors=priors)
    fit = model.fit(random_seed=1)
    ax, scale = fit.plot_updating(measure=measure), np.asarray if measure == "RD" else np.log

    def figures(found):
        row = found.effects().summary().set_index("measure").loc[measure]
        return scale(row[["ci_lower", "estimate", "ci_upper"]].to_numpy(float))

    assert_near(quantiles(ax, "prior", [0.025, 0.975]), scale(belief), 0.02)
    assert_near(quantiles(ax, "likelihood"), figures(model.fit_ml()), 0.05)
    assert_near(quantiles(ax, "posterior"), figures(fit), 0.02)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("measure", TREATED_RISK)
def test_a_default_prior_is_drawn_wherever_the_posterior_lies(link, measure):
    table = {"a": [0, 1], "y": [1, 5], "n": [10, 10]}
    ax = (
        bb.Model("y ~ a", table, link=link, trials="n")
        .fit(random_seed=1)
        .plot_updating(measure=measure)
    )
    (x, y), at = curves(ax)["prior"], quantiles(ax, "posterior")
    assert np.interp(at if measure == "RD" else np.exp(at), x, y, 0, 0).min() > 0.01


def others():
    rng = np.random.default_rng(1)
    data = TRIAL.assign(w=rng.uniform(1, 9, len(TRIAL)), gappy=TRIAL.age.mask(TRIAL.index % 9 == 0))
    pairs = pd.DataFrame({"set": np.arange(400) // 2, "outcome": [0, 1] * 200})
    pairs["rx"] = rng.random(400) < 0.5 - 0.15 * pairs.outcome
    return {
        "groups": ("outcome ~ rx + (1 | site)", data, {}),
        "survey": ("outcome ~ rx", data, {"survey": bb.Survey("w")}),
        "imputed": ("outcome ~ rx + gappy", data, {"missing": "impute"}),
        "matched": ("outcome ~ rx + strata(set)", pairs, {}),
        "case-control": ("outcome ~ rx", data, {"case_control": True}),
        "counts": ("outcome ~ rx", data, {"family": "poisson"}),
        "means": ("risk ~ rx", data, {"family": "gaussian"}),
        "no intercept": ("outcome ~ 0 + C(male) + rx", data, {}),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("formula", "data", "options"), others().values(), ids=others())
def test_in_any_model_the_posterior_is_the_prior_times_the_likelihood(formula, data, options):
    prior = bb.Normal(0.1, 0.06 if formula.startswith("risk") else 0.4)
    model = bb.Model(formula, data, exposure="rx", priors={"rx": prior}, **options)
    ax = model.fit(random_seed=1).plot_updating(measure="RR" if "family" in options else "OR")
    drawn = curves(ax)
    x = drawn["posterior"][0]
    product = np.interp(x, *drawn["prior"], 0, 0) * np.interp(x, *drawn["likelihood"], 0, 0)
    want = quantiles(ax, "posterior")
    ax.lines[2].set_data(x, product)
    assert_near(quantiles(ax, "posterior"), want, 0.06)


def test_priors_on_the_two_risks_are_drawn_as_the_ratio_that_they_imply():
    priors = {"risk0": bb.Beta(30, 150), "risk1": bb.Beta(30, 170)}
    ax = bb.logistic("outcome ~ rx", TRIAL, priors=priors).fit(random_seed=1).plot_updating()
    rng = np.random.default_rng(1)
    ratios = rng.beta(30, 170, 100_000) / rng.beta(30, 150, 100_000)
    assert_near(quantiles(ax, "prior"), np.quantile(np.log(ratios), [0.025, 0.5, 0.975]), 0.04)
    assert "not drawn" not in ax.figure.get_supxlabel()


def test_a_prior_on_a_slope_is_drawn_for_the_shift_asked_for():
    model = bb.logistic("outcome ~ age", TRIAL, priors={"age": bb.Normal(0.005, 0.01)})
    ax = model.fit(random_seed=1).plot_updating(measure="OR", shift=-10)
    assert_near(quantiles(ax, "prior"), stats.norm.ppf([0.025, 0.5, 0.975], -0.05, 0.1), 0.02)


def test_an_exposures_levels_take_a_panel_each():
    data = bb.load_data("titanic").rename(columns={"passenger_class": "$class^$"})
    fit = bb.logistic("survived ~ sex + `$class^$`", data).fit(random_seed=1)
    second, third = fit.plot_updating(exposure="$class^$")
    assert "2nd vs 1st" in second.get_title() and "3rd vs 1st" in third.get_title()
    third.figure.canvas.draw()
    own = plt.subplots()[1]
    assert fit.plot_updating(own, exposure="$class^$", values=("3rd", "1st")) is own
    assert quantiles(own, "posterior")[0] > 0


def test_it_refuses_what_has_no_such_picture():
    model = bb.logistic("outcome ~ rx", TRIAL)
    for fit in (model.fit_ml(), model.sample_prior(random_seed=1)):
        with pytest.raises(bb.BayesbinError, match=r"model\.fit\(\)"):
            fit.plot_updating()
    with pytest.raises(bb.BayesbinError, match="'RD', 'RR', 'OR'"):
        model.fit(random_seed=1).plot_updating(measure="risk0")
    with pytest.raises(bb.BayesbinError, match='measure="OR"'):
        bb.logistic("outcome ~ rx", TRIAL, case_control=True).fit(random_seed=1).plot_updating()


def test_the_courses_posterior_moves_from_the_prior_to_the_likelihood():
    axes = bb.simulation.course_example(random_seed=1).plot()
    peaks = [[x[y.argmax()] for x, y in curves(ax).values()] for ax in axes]
    want = [[0.5, 1.4, 0.5], [0.5, 0.1, 0.3], [0.5, 0.9, 0.9]]
    np.testing.assert_allclose(peaks, want, atol=0.1)
