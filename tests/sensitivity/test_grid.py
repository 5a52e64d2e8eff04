import numpy as np
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin.sensitivity.marginal_likelihood import Anchor, MarginalLikelihood
from tests.cases import FIGURES, two_arms

LIMITS = ["estimate", "ci_lower", "ci_upper"]
Z = stats.norm.ppf(0.975)


@pytest.fixture(scope="module")
def trial():
    return bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)


def by_quadrature(events, trials, table, slopes):
    """For each prior on the log OR: the median, the limits, and the chance of being below 0."""
    arm = np.array([0, 1]) - trials[1] / sum(trials)
    centres = np.full(len(slopes), special.logit(sum(events) / sum(trials)))
    for _ in range(40):
        risks = special.expit(centres[:, None] + np.outer(slopes, arm))
        step = (sum(events) - risks @ trials) / (risks * (1 - risks) @ trials)
        centres += np.clip(step, -1, 1)
    centres = centres[:, None] + np.linspace(-9, 9, 41) / np.sqrt(sum(events))
    eta = centres[..., None] + slopes[:, None, None] * arm
    joint = eta @ events - np.logaddexp(0, eta) @ trials + stats.t(3, 0, 2.5).logpdf(centres)
    likelihood, found = special.logsumexp(joint, axis=1), []
    for mean, sd in zip(table.prior_mean, table.prior_sd, strict=True):
        weights = special.softmax(likelihood + stats.norm.logpdf(slopes, mean, sd))
        below = weights.cumsum() - weights / 2
        found.append([*np.interp([0.5, 0.025, 0.975], below, slopes), np.interp(0, slopes, below)])
    return np.array(found)


@pytest.mark.parametrize(
    ("events", "trials", "widest", "slopes"),
    [
        ([52, 27], [307, 295], 1, (-3, 3)),
        ([6, 0], [30, 30], 4, (-25, 4)),  # the likelihood never falls on one side
        ([9000, 8000], [50_000, 50_000], 1, (-1.2, 1.2)),  # corners 50 standard errors away
    ],
)
def test_the_whole_map_matches_quadrature(events, trials, widest, slopes):
    fit = bb.logistic("y ~ a", two_arms(events, trials), trials="n").fit(random_seed=1)
    grid = fit.prior_grid("OR", means=np.linspace(-1, 1, 7), sds=widest * np.geomspace(0.01, 1, 7))
    table = grid.summary()
    exact = by_quadrature(events, trials, table, np.linspace(*slopes, 4000))
    sds = (exact[:, 2:3] - exact[:, 1:2]) / (2 * Z)
    assert (np.abs(np.log(table[LIMITS]) - exact[:, :3]) / sds).max(axis=None) < 0.15
    np.testing.assert_allclose(table.below_null, exact[:, 3], atol=0.03)
    assert grid.refits <= 6


def test_fits_that_do_not_overlap_give_a_normal_likelihoods_posterior_between_them():
    z, anchors = stats.norm.ppf((np.arange(4000) + 0.5) / 4000), []
    for mean in (-60, 60):  # a standard normal likelihood halves these priors' means
        x = mean / 2 + z / np.sqrt(2)
        anchors.append(Anchor.of(x, 3 * x + 1, mean, 1))
    draws = MarginalLikelihood.of(anchors).measure_draws(np.array([50.0]), np.array([2.0]), None)
    np.testing.assert_allclose([draws.mean(), draws.std()], [31, 3 * 0.8**0.5], rtol=0.01)


@pytest.mark.parametrize(
    ("formula", "options", "measure", "reach", "asked"),
    [
        ("outcome ~ rx * male", {}, "RR", 0.8, {}),
        ("outcome ~ rx + age", {}, "RD", 0.1, {"values": (1, 0)}),
        ("outcome ~ rx", {"link": "log"}, "OR", 0.8, {}),
        ("outcome ~ rx", {"priors": {"risk0": bb.Beta(30, 70)}}, "RD", 0.1, {}),
        ("outcome ~ rx + male", {"case_control": True}, "OR", 0.8, {}),
        ("outcome ~ age", {"exposure": "age"}, "RR", 0.4, {"shift": -10}),
    ],
)
def test_far_corners_agree_with_refits(formula, options, measure, reach, asked):
    model = bb.Model(formula, bb.load_data("indo_rct"), **{"exposure": "rx"} | options)
    priors = {"means": [-reach, reach], "sds": [reach / 15, reach / 2]}
    table = model.fit(random_seed=1).prior_grid(measure, **priors, **asked).summary()
    assert list(table) == ["prior_mean", "prior_sd", *FIGURES, "below_null"]
    back, scale = (np.asarray, np.asarray) if measure == "RD" else (np.exp, np.log)
    for _, row in table.iterrows():
        stated = bb.Interval(measure, *back(row.prior_mean + row.prior_sd * np.array([-Z, Z])))
        refit = model.with_priors({model.exposure: stated.about(**asked)})
        effects = refit.fit(draws=2500, random_seed=2).reported_effects(**asked)
        want = effects.summary().set_index("measure").loc[measure]
        own, limits = scale(row[LIMITS].to_numpy(float)), scale(want[LIMITS].to_numpy(float))
        np.testing.assert_allclose(own, limits, atol=0.2 * (limits[2] - limits[1]) / (2 * Z))
        assert row.std_error == pytest.approx(want.std_error, rel=0.08)
        below = effects.probability(measure, below=float(measure != "RD"))
        assert row.below_null == pytest.approx(below, abs=0.03)


def test_a_margin_takes_the_place_of_no_effect(trial):
    priors = {"means": [0, 0.2], "sds": [0.3, 0.5]}
    limit = trial.prior_grid("RR", **priors).summary(0.8).ci_upper[0]
    grid = trial.prior_grid("RR", **priors, margin=("RR", limit))
    assert grid.below_null[0, 0] == pytest.approx(0.9, abs=0.002)
    assert f"P(RR < {limit:.6g})" in repr(grid)
    with pytest.raises(bb.BayesbinError, match="up to ci_prob"):
        grid.summary(0.999)


def test_the_conclusions_edge_passes_through_the_tipping_point(trial):
    ax = trial.prior_grid("OR", means=np.linspace(-1, 1, 21), sds=np.linspace(0.1, 1, 40)).plot()
    (edge,) = (c for c in ax.collections if np.allclose(c.levels[0], Z))
    ratios, sds = edge.get_paths()[0].vertices.T
    upper = np.flatnonzero(sds > 0.15)[np.argsort(sds[sds > 0.15])]
    tipping = trial.tipping_point().prior.sigma
    assert np.interp(1, ratios[upper], sds[upper]) == pytest.approx(tipping, rel=0.15)


def test_a_prior_that_an_interval_could_not_state_has_no_result(trial):
    grid = trial.prior_grid("RD", means=[0], sds=[0.05, 0.2])
    assert grid.summary().estimate.isna().tolist() == [False, True]
    assert "1 prior with 95% limits that no RD can reach" in grid.notes[-1]
    with pytest.raises(bb.BayesbinError, match="no coefficient gives"):
        trial.model.with_priors({"rx": bb.Interval("RD", -0.2 * Z, 0.2 * Z)})


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("risk0", {}, "Unknown measure"),
        ("RR", {"sds": [0.1, 0]}, "sds= must be above 0"),
        ("RR", {"means": []}, "takes a list of numbers"),
        ("RR", {"means": [np.nan]}, "finite number"),
        ("RR", {"means": [100]}, "on the log RR"),
        ("RD", {"means": [5]}, "percentage points"),
        ("RD", {"sds": [0.5]}, "Every prior has"),
        ("RR", {"margin": ("RD", 0.05)}, "Use one measure"),
        ("RR", {"means": np.zeros(200), "sds": np.ones(200)}, "past the limit"),
    ],
)
def test_bad_input_is_refused_by_its_cause(trial, measure, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        trial.prior_grid(measure, **{"means": [0], "sds": [0.05]} | options)
