"""Small inputs on which a figure, a picture or the user's machine could easily go wrong."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.text import Text
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import bayesbin as bb
from tests.cases import two_arms


@pytest.fixture(scope="module")
def trial():
    return bb.logistic("outcome ~ rx + male", bb.load_data("indo_rct"), exposure="rx").fit(
        random_seed=1
    )


def test_a_simulation_methods_own_fit_has_plain_draws():
    model = bb.logistic("outcome ~ rx", bb.load_data("indo_rct"))
    effects = bb.simulation.Bayes(effective_draws=20_000).fit(model, 1).effects()
    assert effects.probability("RR", below=1) == pytest.approx(0.998, abs=0.001)


@pytest.mark.parametrize(
    "draw",
    [
        lambda fit, e: e.plot(),
        lambda fit, e: e.plot(plt.subplots(1, 2)[1][1], measure="RR"),
        lambda fit, e: fit.model.fit_ml().effects(by="male").plot(),
        lambda fit, e: bb.plots.forest({"adjusted": e}),
        lambda fit, e: fit.compare_priors({"own": None}, by="male").plot(),
        lambda fit, e: fit.curve("male", exposure="rx").plot(),
        lambda fit, e: e.modification().plot(),
    ],
)
def test_a_caveat_travels_into_the_picture(trial, draw):
    figure = np.ravel(draw(trial, trial.effects(by="male")))[0].figure
    words = " ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))
    assert "no interaction of 'rx' with 'male'" in words


def test_the_prior_in_a_picture_is_the_one_that_was_stated(trial):
    model = trial.model.with_priors({"rx": bb.enthusiastic("RR", 0.5)})
    difference, ratio, _ = model.fit(random_seed=1).effects().plot(prior=True)
    peaks = [x[y.argmax()] for ax in (difference, ratio) for x, y in [ax.lines[-1].get_data()]]
    # Two risks in the ratio 1 to 2, whose mean is the data's 79 in 602.
    assert peaks[0] == pytest.approx(-79 / 602 * 2 / 3, abs=0.02)
    assert peaks[1] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, dict])
def test_named_draws_are_matched_by_name(trial, table):
    names, draws = trial.spec.design.names, trial.solution.coefficients.points
    columns = dict(zip(names[::-1], draws.T[::-1], strict=True))
    np.testing.assert_array_equal(
        trial.model.from_draws(table(columns)).solution.coefficients.points, draws
    )
    with pytest.raises(bb.BayesbinError, match="with the terms"):
        trial.model.from_draws(table(dict(zip("xyz", draws.T, strict=True))))


def test_fits_in_threads_give_the_process_its_blas_threads_back(wells):
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    model = bb.logistic("switch ~ arsenic + dist", wells)
    model.fit(random_seed=0)
    with threadpool_limits(2, user_api="blas"):
        before = counts()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda seed: model.fit(random_seed=seed), range(8)))
        assert counts() == before


_STALLED_SAVE = """
import os, pathlib, sys
from bayesbin.io.atomic import write_whole
os.replace = lambda *paths: (print(flush=True), sys.stdin.read())
write_whole(pathlib.Path("other.nc"), b"rows")
"""


@pytest.mark.skipif(os.name == "nt", reason="the draft is closed by the time that it stalls")
def test_a_save_removes_a_killed_writers_draft_and_not_a_living_ones(trial, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _STALLED_SAVE], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        trial.save(tmp_path / "fit.nc")
        assert len(list(tmp_path.iterdir())) == 2
        writer.kill()
    trial.save(tmp_path / "fit.nc")
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


@pytest.mark.parametrize(
    ("link", "eta"), [("logit", 40), ("logit", -800), ("probit", 9), ("cloglog", 4)]
)
def test_risks_that_round_to_a_bound_keep_their_odds_ratio(link, eta):
    log_odds = {
        "logit": lambda x: x,
        "probit": lambda x: stats.norm.logcdf(x) - stats.norm.logsf(x),
        "cloglog": np.exp,
    }[link]
    model = bb.Model("y ~ a", two_arms([9, 10], [10, 10]), link=link, trials="n")
    coef = np.random.default_rng(1).normal([eta, 0.1], 0.01, (200, 2))
    effects = model.from_draws(coef).effects()
    want = np.exp(log_odds(coef.sum(axis=1)) - log_odds(coef[:, 0]))
    np.testing.assert_allclose(effects.draws.OR.values.ravel(), want, rtol=1e-6)
    assert effects.summary().estimate.notna().all()


def test_a_control_arms_prior_does_not_land_on_the_treated_by_the_alphabet():
    counts, priors = (
        {"t": ["placebo", "drug"], "y": [1, 14], "n": [6, 23]},
        {"risk0": bb.Beta(11, 32)},
    )
    with pytest.raises(bb.BayesbinError, match=r"relevel\(t, ref='placebo'\)"):
        bb.logistic("y ~ t", counts, trials="n", priors=priors)
    for control, mean in [("placebo", 12 / 49), ("drug", 25 / 66)]:
        model = bb.logistic(f"y ~ relevel(t, ref='{control}')", counts, trials="n", priors=priors)
        effects = model.fit(random_seed=1).effects()
        assert effects.draws["risk0"].mean() == pytest.approx(mean, abs=0.01)
        assert f"risk0 is the risk with t = {control}" in repr(effects)


def test_a_margin_needs_no_room_around_the_overall_risk():
    cured = {"t": [0, 1], "y": [95, 96], "n": [100, 100]}
    model = bb.logistic(
        "y ~ t", cured, trials="n", priors={"t": bb.sceptical("RD", 0, margin=-0.1)}
    )
    assert model.priors["t"].mu == pytest.approx(np.log(0.855 / 0.145 * 0.045 / 0.955), abs=0.05)
    fit = bb.logistic("y ~ t", cured, trials="n").fit(random_seed=1)
    with pytest.raises(bb.BayesbinError, match="Use the identity link"):
        fit.tipping_point(margin=("RD", -0.1))
    fit = bb.identity_binomial("y ~ t", cured, trials="n").fit(random_seed=1)
    assert fit.tipping_point(margin=("RD", -0.1)).prior.mu == pytest.approx(-0.1)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_a_cluster_trials_effect_is_as_uncertain_as_its_clusters_make_it(link):
    rng, arm = np.random.default_rng(3), np.arange(40) % 2
    events = rng.binomial(50, 1 / (1 + np.exp(2.2 + 0.4 * arm - 0.7 * rng.normal(size=40))))
    clusters = pd.DataFrame({"g": range(40), "x": arm, "y": events, "n": 50})
    model = bb.Model("y ~ x + (1 | g)", clusters, link=link, trials="n", exposure="x")
    got = model.fit(random_seed=1).effects().summary().set_index("measure").loc["RD"]
    shares = (clusters.y / 50).groupby(arm)
    error = np.sqrt((shares.var() / 20).sum())
    assert abs(got.estimate - shares.mean().diff()[1]) < error / 2
    assert got.std_error == pytest.approx(error, rel=0.25)


def test_an_identity_link_that_low_risks_rule_is_held_against_the_logit_link():
    model = bb.identity_binomial("high_chol ~ female + adult", bb.load_data("nhanes"))
    with pytest.warns(bb.BayesbinWarning, match="nearest 0 or 1 rule its estimate"):
        model.fit_ml().effects("female")
