"""Meta-analyses against metafor, closed forms and quadrature."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from tests.cases import REFERENCE, read

CASES = {case["id"]: case for case in json.loads((REFERENCE / "meta_analysis.json").read_text())}
ESTIMATES = pd.DataFrame(CASES["bcg_posterior"]["data"]).assign(latitude=read("bcg.csv").latitude)
SHARES = np.array([0.025, 0.5, 0.975])


def from_estimates(formula="log_rr ~ 1", data=ESTIMATES, measure="RR", **options):
    options |= {"study": "study", "std_error": "se", "measure": measure, "random_seed": 1}
    return bb.meta_analysis(formula, data, **options)


def from_arms(data, formula="cases ~ vaccine", **options):
    return bb.meta_analysis(formula, data, study="trial", trials="people", random_seed=1, **options)


def arms(control, treated, people):
    count = len(control)
    table = {"trial": np.tile(range(count), 2), "vaccine": np.repeat([0, 1], count)}
    return pd.DataFrame(table | {"cases": [*control, *treated], "people": people})


def assert_quantiles(draws, quantiles, effective):
    shares = (np.ravel(draws)[:, None] < quantiles).mean(axis=0)
    assert (np.abs(shares - SHARES) < 4 * np.sqrt(SHARES * (1 - SHARES) / effective)).all(), shares


def grid_quantiles(values, mass):
    return np.interp(SHARES, (mass.cumsum() - mass / 2) / mass.sum(), values)


def test_estimates_give_the_reference_posterior():
    meta = from_estimates(priors={"pooled": bb.Normal(0, 2), "tau": bb.HalfNormal(0.5)})
    assert meta.summary().index.tolist() == ["pooled", "new_study", "tau"]
    for name in meta.summary().index:
        assert_quantiles(meta.draws[name], list(CASES["bcg_posterior"][name].values()), 20_000)


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["OR", "RR"])
def test_arms_agree_with_metafor_and_are_a_little_wider(measure):
    pooled = from_arms(REFERENCE / "bcg.csv", measure=measure).summary().loc["pooled"]
    estimate, lower, upper = CASES["bcg_reml"][measure]["pooled"]
    assert pooled.estimate == pytest.approx(estimate, rel=0.05)
    assert pooled.ci_lower < lower < upper < pooled.ci_upper


def test_a_known_tau_gives_weighted_least_squares_and_its_shrunken_effects():
    priors = {"pooled": bb.Flat(), "tau": bb.Normal(0.3, 1e-4)}
    draws = from_estimates("log_rr ~ latitude", priors=priors).draws
    y, se, latitude = ESTIMATES[["log_rr", "se", "latitude"]].to_numpy().T
    x, weights = np.column_stack([np.ones(13), latitude - latitude.mean()]), 1 / (se**2 + 0.09)
    ridge = np.diag([0, latitude.var() / 2.5**2])
    covariance = np.linalg.inv(x.T * weights @ x + ridge)
    mean = covariance @ x.T @ (weights * y)
    for values, j in ((np.log(draws.pooled), 0), (draws.coefficient, 1)):
        assert_quantiles(values, stats.norm.ppf(SHARES, mean[j], covariance[j, j] ** 0.5), 40_000)
    for i, own in enumerate(0.09 * weights):
        sd = np.sqrt(own * se[i] ** 2 + (1 - own) ** 2 * x[i] @ covariance @ x[i])
        exact = stats.norm.ppf(SHARES, own * y[i] + (1 - own) * x[i] @ mean, sd)
        assert_quantiles(np.log(draws.effect[..., i]), exact, 40_000)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (bb.Cauchy(0, 0.02), stats.cauchy(0, 0.02).pdf),
        (bb.Normal(1, 0.1), stats.norm(1, 0.1).pdf),
        (
            bb.Mixture([0.5, 0.5], [bb.Normal(0, 0.02), bb.Normal(-1, 1)]),
            lambda x: stats.norm.pdf(x, 0, 0.02) + stats.norm.pdf(x, -1, 1),
        ),
    ],
)
def test_any_prior_on_the_pooled_effect_matches_quadrature(prior, density):
    three = ESTIMATES[:3]
    draws = from_estimates(data=three, priors={"pooled": prior, "tau": bb.Exponential(2)}).draws
    pooled, tau = np.linspace(-5, 3, 4001), np.arange(0.005, 8, 0.01)
    mass = np.outer(np.exp(-2 * tau), density(pooled))
    for y, se in zip(three.log_rr, three.se, strict=True):
        mass *= stats.norm.pdf(y, pooled, np.hypot(se, tau)[:, None])
    assert_quantiles(np.log(draws.pooled), grid_quantiles(pooled, mass.sum(axis=0)), 40_000)
    assert_quantiles(draws.tau, grid_quantiles(tau, mass.sum(axis=1)), 40_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("measure", "inverse", "baselines", "unit", "control", "treated"),
    [
        ("OR", special.expit, (-45, 3), 1, [9, 4, 0, 15], [3, 0, 0, 12]),
        ("RR", np.exp, (-45, 0), 1, [9, 4, 0, 15], [3, 0, 0, 12]),
        ("RD", np.positive, (0, 1), 0.1, [30, 22, 41, 15], [18, 20, 25, 17]),
    ],
)
def test_arms_match_quadrature(measure, inverse, baselines, unit, control, treated):
    """Studies without events are integrated here like any other."""
    priors = {"pooled": bb.Normal(0, 2 * unit), "tau": bb.HalfNormal(0.5 * unit)}
    draws = from_arms(arms(control, treated, 100), measure=measure, priors=priors).draws
    baseline, effect = np.linspace(*baselines, 1500)[:, None], unit * np.linspace(-7, 7, 561)
    tau = unit * np.arange(0.01, 2.2, 0.02)
    kernels = special.softmax(-(((effect[:, None] - effect) / tau[:, None, None]) ** 2) / 2, axis=2)
    mass = np.outer(stats.norm.pdf(tau, 0, 0.5 * unit), stats.norm.pdf(effect, 0, 2 * unit))
    for events0, events1 in zip(control, treated, strict=True):
        likelihood = stats.binom.pmf(events0, 100, inverse(baseline - effect / 2))
        likelihood *= stats.binom.pmf(events1, 100, inverse(baseline + effect / 2))
        mass *= kernels @ np.nansum(likelihood * stats.norm.pdf(baseline, 0, 10), axis=0)
    pooled = draws.pooled if measure == "RD" else np.log(draws.pooled)
    assert_quantiles(pooled, grid_quantiles(effect, mass.sum(axis=0)), 2000)
    assert_quantiles(draws.tau, grid_quantiles(tau, mass.sum(axis=1)), 2000)


@pytest.mark.slow
def test_large_arms_in_any_order_give_what_their_estimates_do():
    table = arms([900, 400, 700, 1500, 300, 820], [500, 390, 420, 700, 310, 600], 5000)
    table = table.assign(dose=[3, 1, 4, 6, 0, 2] * 2, trial=[*"fbdace"] * 2)
    table["vaccine"] = pd.Categorical.from_codes(table.vaccine, ["placebo", "bcg"])
    shuffled = from_arms(table.sample(frac=1, random_state=1), "cases ~ dose * vaccine")
    cases = table.cases.to_numpy().reshape(2, -1)
    log_odds, variance = np.log(cases / (5000 - cases)), 1 / cases + 1 / (5000 - cases)
    own = {"log_or": log_odds[1] - log_odds[0], "se": np.sqrt(variance.sum(axis=0))}
    normal = from_estimates("log_or ~ dose", table[:6].assign(study=table.trial, **own), "OR")
    pairs = [
        (shuffled.summary(), normal.summary()),
        (shuffled.coefficients(), normal.coefficients()),
    ]
    for got, wanted in [*pairs, (shuffled.studies(), normal.studies())]:
        assert ((got.estimate - wanted.estimate) / wanted.std_error).abs().lt(0.15).all()
    columns = ["own", "own_lower", "own_upper"]
    assert np.allclose(shuffled.studies().loc[[*"fbdace"], columns], normal.studies()[columns])
    assert "vaccine: bcg vs placebo" in repr(shuffled)


def test_the_default_for_a_difference_follows_its_units():
    def summary(unit):
        table = ESTIMATES[:3].assign(rd=ESTIMATES.log_rr * unit, se=ESTIMATES.se * unit)
        return from_estimates("rd ~ 1", table, "RD").summary() / unit

    assert np.allclose(summary(1e-2), summary(1e-5))


def test_a_moderators_units_and_origin_change_only_its_coefficient():
    plain, moved = (from_estimates(f"log_rr ~ {x}") for x in ("latitude", "I(latitude / 90 + 50)"))
    assert np.allclose(plain.summary(), moved.summary())
    assert np.allclose(90 * plain.coefficients(), moved.coefficients())


def test_identical_estimates_pool_to_themselves():
    meta = from_estimates(data=ESTIMATES.assign(log_rr=-0.3))
    assert meta.probability(below=np.exp(-0.3)) == pytest.approx(0.5, abs=0.01)


@pytest.mark.slow
def test_zero_cells_are_explained():
    meta = from_arms(arms([9, 4, 0, 15], [3, 0, 0, 12], 100))
    assert np.isnan(meta.studies().own[2])
    assert meta.studies().own[1] == pytest.approx(0.5 / 100.5 / (4.5 / 96.5))
    assert "study '2' nobody" in meta.notes[0]
    assert "zero cell in study '1'" in meta.notes[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "treated", "measure"),
    [("cases ~ vaccine", [0, 0, 0, 0], "RR"), ("cases ~ vaccine * region", [0, 0, 3, 4], "OR")],
)
def test_an_arm_that_never_has_events_is_warned_of(formula, treated, measure):
    table = arms([3, 4, 5, 6], treated, 100).assign(region=[*"aabb"] * 2)
    with pytest.warns(bb.BayesbinWarning, match="The prior decides"):
        from_arms(table, formula, measure=measure)


def test_the_forest_plot_draws_the_tables_and_keeps_labels_as_text():
    import matplotlib.pyplot as plt

    meta = from_estimates(data=ESTIMATES[:3].assign(study=["$x^$", "_b", "Pooled"]))
    ax = meta.plot(ci_prob=0.8)
    ax.figure.canvas.draw()
    names = [tick.get_text() for tick in ax.get_yticklabels()]
    assert names == [r"\$x^\$", "_b", "Pooled", "Pooled", "New study"]
    drawn = [line.get_xdata() for line in ax.lines if line.get_linewidth() == 1.8]
    studies, limits = meta.studies(0.8), ["ci_lower", "ci_upper"]
    tables = studies[["own_lower", "own_upper"]], studies[limits], meta.summary(0.8)[limits][:2]
    assert np.allclose(drawn, np.vstack(tables))
    plt.close(ax.figure)


def test_a_stated_prior_is_on_the_pooled_effects_own_scale():
    prior = from_estimates(priors={"pooled": bb.Interval("RR", 0.5, 2)}).priors["pooled"]
    assert (prior.mu, prior.sigma) == pytest.approx((0, np.log(2) / 1.96), abs=1e-4)


@pytest.mark.parametrize("measure", ["RD", "RR"])
def test_risks_near_a_boundary_do_not_pull_the_pooled_effect(measure):
    rng = np.random.default_rng(0)
    few = rng.binomial(100, [[0.02], [0.005]], (2, 200))
    control, treated = few if measure == "RD" else 100 - few
    meta = from_arms(arms(control, treated, 100), measure=measure)
    # With equal arms, the Mantel-Haenszel estimate is that of the totals.
    totals = treated.mean() / 100, control.mean() / 100
    expected = np.subtract(*totals) if measure == "RD" else np.divide(*totals)
    pooled = meta.summary().loc["pooled"]
    assert pooled.estimate == pytest.approx(expected, abs=0.2 * pooled.std_error)
    assert pooled.std_error == pytest.approx(np.sqrt(few.sum()) / 20_000, rel=0.15)
    assert "variances from all the studies' risks" in meta.notes[0]
