import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import optimize, special, stats

import bayesbin as bb
from tests.cases import assert_quantile, by_measure, read, table_t, two_arms


@pytest.fixture(scope="module")
def trial():
    return bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)


def on_a_grid(slope_prior, prior_power=1.0, likelihood_power=1.0):
    """The trial's slope and RR on a grid, with their posterior weights."""
    centre, slope = np.meshgrid(np.linspace(-3, -1, 300), np.linspace(-2.5, 1, 1400))
    risks = [special.expit(centre + slope * (x - 295 / 602)) for x in (0, 1)]
    likelihood = stats.binom.logpmf(52, 307, risks[0]) + stats.binom.logpmf(27, 295, risks[1])
    prior = stats.t(3, 0, 2.5).logpdf(centre) + slope_prior(slope)
    weights = special.softmax(prior_power * prior + likelihood_power * likelihood)
    return slope.ravel(), (risks[1] / risks[0]).ravel(), weights.ravel()


def assert_ratio(effects, *arguments):
    _, ratio, weights = on_a_grid(*arguments)
    for q in (0.025, 0.5, 0.975):
        assert_quantile(
            effects.draws.RR, q, np.quantile(ratio, q, weights=weights, method="inverted_cdf")
        )


def test_the_trials_risk_ratio_under_default_priors(trial):
    row = trial.effects().summary().iloc[3]
    np.testing.assert_allclose(
        [row.estimate, row.ci_lower, row.ci_upper], [0.54, 0.34, 0.83], atol=0.02
    )


@pytest.mark.parametrize(
    ("link", "statement", "mu", "sigma"),
    [
        ("log", bb.Interval("RR", 0.5, 2), 0, np.log(2) / 1.959964),
        ("logit", bb.Interval("OR", 0.25, 1), -np.log(2), np.log(2) / 1.959964),
        ("identity", bb.Interval("RD", -0.1, 0.02, prob=0.9), -0.04, 0.06 / 1.644854),
        ("log", bb.sceptical("RR", 0.7), 0, -np.log(0.7) / 1.644854),
        ("log", bb.enthusiastic("RR", 0.7), np.log(0.7), -np.log(0.7) / 1.644854),
        (
            "log",
            bb.earlier_study("RR", 0.25, 1, weight=0.25, robust=0),
            -np.log(2),
            np.log(4) / 1.959964,
        ),
    ],
)
def test_a_links_own_measure_converts_exactly(link, statement, mu, sigma):
    prior = bb.Model(
        "outcome ~ rx", bb.load_data("indo_rct"), link=link, priors={"rx": statement}
    ).priors["rx"]
    np.testing.assert_allclose([prior.mu, prior.sigma], [mu, sigma], atol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "identity"])
@pytest.mark.parametrize(
    ("measure", "limits"), [("RR", (0.7, 1.2)), ("RD", (-0.1, 0.05)), ("OR", (0.6, 2))]
)
def test_a_converted_prior_implies_what_was_stated(wells, link, measure, limits):
    priors = {"assoc": bb.Interval(measure, *limits)}
    model = bb.Model("switch ~ assoc + educ", wells, link=link, priors=priors)
    assert f"implies a marginal {measure}" in str(model)
    # Pin the other coefficients where the data put them, and let the prior alone speak.
    others = bb.Model("switch ~ educ", wells, link=link).fit_ml().summary().estimate
    pinned = {"Intercept": others @ [1, wells.educ.mean()], "educ": others.educ}
    model = model.with_priors({name: bb.Normal(value, 1e-5) for name, value in pinned.items()})
    draws = model.sample_prior(random_seed=1).effects("assoc").draws[measure]
    assert_quantile(draws, 0.025, limits[0])
    assert_quantile(draws, 0.975, limits[1])


def test_a_prior_is_worth_the_people_who_would_give_its_precision():
    model = bb.logistic(
        "y ~ a", two_arms([100, 100], 500), trials="n", priors={"a": bb.Normal(0, 0.25)}
    )
    want = 4 / (0.2 * 0.8) / 0.25**2
    assert bb.sensitivity.implied_prior(model).people[0] == pytest.approx(want, rel=0.01)


@pytest.mark.parametrize(
    ("formula", "statement", "message"),
    [
        ("y ~ 0 + a", lambda: bb.Interval("RR", 0.5, 2), "Without an intercept"),
        ("y ~ a", lambda: bb.Interval("RR", 0.5, 2, conditional=True), "not conditional log RRs"),
        ("y ~ a", lambda: bb.Interval("RR", 2, 0.5), "below the upper"),
        ("y ~ a", lambda: bb.Interval("RR", -1, 2), "above 0"),
        ("y ~ a", lambda: bb.Interval("RD", -5, 5), "proportion"),
        ("y ~ a", lambda: bb.Interval("HR", 0.5, 2), "Unknown measure"),
        ("y ~ a", lambda: bb.sceptical("RR", 1), "no width"),
    ],
)
def test_what_cannot_be_converted_is_refused(formula, statement, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.logistic(formula, table_t(), priors={"a": statement()})


def test_reweighting_and_refitting_both_match_the_exact_posterior(trial):
    def mixture(x):
        return np.log(0.99 * stats.norm(0.1, 0.03).pdf(x) + 0.01 * stats.norm.pdf(x))

    priors = {
        "mild": bb.Normal(0, 0.6),
        "tight": {"rx": bb.Normal(0, 0.1)},
        "spiked": bb.Mixture([0.99, 0.01], [bb.Normal(0.1, 0.03), bb.Normal(0, 1)]),
    }
    compared = trial.compare_priors(priors)
    assert list(compared.methods.values()) == ["reweighted", "refitted", "refitted"]
    densities = [stats.norm(0, 0.6).logpdf, stats.norm(0, 0.1).logpdf, mixture]
    for effects, density in zip(compared.effects.values(), densities, strict=True):
        assert_ratio(effects, density)
    assert len(compared.summary()) == 15
    assert [label.get_text() for label in compared.plot()[0].get_yticklabels()] == list(priors)


def test_a_robust_mixture_yields_to_contrary_data(trial):
    priors = {str(robust): bb.earlier_study("RR", 1.5, 2, robust=robust) for robust in (0, 0.2)}
    ratios = [by_measure(effects).RR for effects in trial.compare_priors(priors).effects.values()]
    assert ratios[0] > 1.4
    assert ratios[1] == pytest.approx(0.54, abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("powers", "method"),
    [
        ((0.8, 1), "reweighted"),
        ((1, 1.25), "reweighted"),
        ((6, 1), "refitted"),
        ((1, 0.2), "refitted"),
    ],
)
def test_power_scaled_effects_match_the_exact_posterior(trial, powers, method):
    fit = trial.model.with_priors({"rx": bb.Normal(0, 0.3)}).fit(random_seed=1)
    scaled = fit.power_scale().scaled(prior=powers[0], likelihood=powers[1])
    assert method in scaled.facts["Scaled"]
    assert_ratio(scaled, stats.norm(0, 0.3).logpdf, *powers)


@pytest.mark.parametrize(
    ("prior", "verdict"),
    [
        (bb.Flat(), "the data decide"),
        (bb.Normal(-0.5, 0.25), "prior and data both matter"),
        (bb.Normal(-0.6, 0.02), "the prior decides"),
        (bb.Normal(0.5, 0.2), "prior-data conflict"),
    ],
)
def test_the_verdict(trial, prior, verdict):
    scaling = trial.model.with_priors({"rx": prior}).fit(random_seed=1).power_scale()
    assert scaling.summary().set_index("quantity").verdict["RR (1 vs 0)"] == verdict
    assert ("conflicts" in scaling.verdict) == (verdict == "prior-data conflict")


@pytest.mark.slow
def test_the_tipping_point_matches_the_exact_one(trial):
    def surplus(sigma):
        slope, _, weights = on_a_grid(stats.norm(0, sigma).logpdf)
        return weights @ (slope < 0) - 0.975

    tipping = trial.tipping_point()
    assert tipping.prior.sigma == pytest.approx(
        optimize.brentq(surplus, 0.1, 1, xtol=1e-3), rel=0.1
    )
    assert tipping.plot(plt.subplots()[1]).get_xscale() == "log"


def test_tipping_points_of_strong_and_of_absent_evidence(wells):
    strong = bb.logistic("switch ~ arsenic", wells)
    row = strong.fit_ml().summary().loc["arsenic"]
    normal_theory = row.std_error / np.sqrt((row.estimate / row.std_error / 1.96) ** 2 - 1)
    assert strong.fit(random_seed=1).tipping_point().prior.sigma == pytest.approx(
        normal_theory, rel=0.2
    )
    assert (
        bb.logistic("y ~ a", two_arms([5, 6], 20), trials="n")
        .fit(random_seed=1)
        .tipping_point()
        .prior
        is None
    )


def test_a_stated_prior_follows_the_contrast_that_is_asked_for():
    trial = bb.load_data("indo_rct").assign(arm=lambda df: df.rx.map({0: "placebo", 1: "indo"}))
    fit, hopeful = (
        bb.log_binomial("outcome ~ arm", trial).fit(random_seed=1),
        bb.enthusiastic("RR", 0.5),
    )
    priors = {"bare": hopeful, "keyed": {"arm": hopeful}}
    for effects in fit.compare_priors(priors, values=("placebo", "indo")).effects.values():
        assert effects.fit.model.priors["arm[T.placebo]"].mu == pytest.approx(np.log(2))
        assert "For indo vs placebo" in effects.fit.model.stated_priors["arm[T.placebo]"]
    decade = {"age": bb.Interval("RR", 1, 4).about(shift=10)}
    assert bb.log_binomial("outcome ~ age", trial, priors=decade).priors["age"].mu == pytest.approx(
        np.log(2) / 10
    )
    scenario = bb.simulation.resampled(
        "outcome ~ arm",
        {"Intercept": -2.3, "arm[T.placebo]": 0.7},
        trial,
        exposure="arm",
        values=("placebo", "indo"),
    )
    method = {"sure": bb.simulation.Bayes({"arm": bb.Interval("RR", 0.52, 0.56)})}
    study = bb.simulate(
        scenario, method, sizes=[200], replicates=3, quantities=["RR"], random_seed=1
    )
    assert abs(study.summary().bias.item()) < 0.05


def test_a_difference_that_the_overall_risk_rules_out_is_refused():
    with pytest.raises(bb.BayesbinError, match="no coefficient gives"):
        bb.logistic(
            "y ~ a", two_arms([1, 0], 100), trials="n", priors={"a": bb.Interval("RD", -0.04, 0.04)}
        )


def test_other_families_take_the_same_calls():
    fit = bb.Model("days ~ eth", read("quine.csv"), family="negative_binomial").fit(random_seed=1)
    compared = fit.compare_priors({"own": None, "sceptical": bb.sceptical("mean_ratio", 0.8)})
    ratios = [by_measure(effects).mean_ratio for effects in compared.effects.values()]
    assert ratios[0] < ratios[1] < 1
    assert "data decide" in fit.power_scale().verdict
    assert by_measure(fit.power_scale().scaled(likelihood=0.2), "std_error").mean_ratio > 0.15


def test_the_tipping_point_is_the_same_whenever_the_exposure_is_named(wells):
    # On the observed rows alone the interval excludes no effect, but that of effects() does not.
    for exposure in (None, "assoc"):
        model = bb.log_binomial("switch ~ assoc + arsenic", wells, exposure=exposure)
        assert model.fit(random_seed=1).tipping_point("assoc").prior is None


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("events", [5, 48, 80])
def test_a_vague_prior_has_implied_limits_at_any_overall_risk(link, events):
    data, priors = two_arms([events] * 2, [100, 100]), {"a": bb.Normal(0, 4)}
    model = bb.Model("y ~ a", data, link=link, trials="n", priors=priors)
    risk = {
        "logit": special.expit,
        "probit": special.ndtr,
        "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    }[link]
    slope = stats.norm(0, 4).ppf(0.975)
    base = optimize.brentq(lambda c: risk(c) + risk(c + slope) - events / 50, -30, 5)
    found = bb.sensitivity.implied_prior(model).set_index("measure")
    assert found.ci_upper["RD"] == pytest.approx(risk(base + slope) - risk(base), abs=0.01)
    assert found.notna().all(axis=None)


@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_a_conditional_statement_is_about_its_contrast_in_case_control_data(wells, prevalence):
    priors = {"dist": bb.Interval("OR", 0.5, 2, conditional=True).about(shift=100)}
    options = {"case_control": True, "prevalence": prevalence, "priors": priors}
    sigma = bb.logistic("switch ~ dist", wells, **options).priors["dist"].sigma
    assert sigma == pytest.approx(np.log(2) / stats.norm.ppf(0.975) / 100)


def test_a_stated_probability_is_not_rounded():
    assert "2.5% chance" in repr(bb.sceptical("RR", 0.7, chance=0.025))
    assert "97.5% sure" in repr(bb.Interval("RR", 0.5, 2, prob=0.975))


def test_the_likelihood_that_is_scaled_is_the_exact_one_for_many_rows(wells):
    fit = bb.logistic("switch ~ arsenic + dist", wells).fit(draws=100, random_seed=1)
    eta = fit.solution.coefficients.points @ [np.ones(len(wells)), wells.arsenic, wells.dist]
    exact = stats.bernoulli.logpmf(wells.switch, special.expit(eta)).sum(axis=1)
    np.testing.assert_allclose(fit.power_scale().log_likelihood, exact, atol=0.002, rtol=0)
