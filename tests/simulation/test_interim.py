import json

import numpy as np
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin import simulation as sim
from tests.cases import ROOT

*_, CASE = json.loads((ROOT / "tests/reference/interim_looks.json").read_text())
FLAT, RULE = {"risk0": bb.Beta(1, 1), "risk1": bb.Beta(1, 1)}, sim.Rule("RR", below=1)


def so_far(formula="y ~ treated", data=CASE["data"], **options):
    return bb.Model(formula, data, trials="n", **options)


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_two_arms_give_the_chance_found_by_enumeration(link):
    fit = so_far(link=link, priors=FLAT).fit(random_seed=1)
    chance = fit.predictive_success(RULE, CASE["final_n"])
    assert isinstance(chance, float) and chance == pytest.approx(CASE["chance"], abs=0.001)


def test_the_chance_runs_from_the_verdict_now_to_the_posterior_probability():
    fit, lax = so_far(priors=FLAT).fit(random_seed=1), sim.Rule("RR", below=1, probability=0.9)
    assert [fit.predictive_success(rule, 200) for rule in (RULE, lax)] == pytest.approx([0, 1])
    now = stats.beta(22, 80).cdf(stats.beta(31, 71).ppf((np.arange(999) + 0.5) / 999)).mean()
    want = special.ndtr((special.ndtri(now) - 1.96 * np.sqrt(0.02)) / np.sqrt(0.98))
    assert fit.predictive_success(RULE, 10_000, random_seed=1) == pytest.approx(want, abs=0.012)


@pytest.mark.slow
def test_a_covariate_that_tells_nothing_changes_little():
    data = {"treated": [0, 0, 1, 1], "z": [0, 1, 0, 1], "y": [15, 15, 10, 11], "n": [50] * 4}
    fit = so_far("y ~ treated + z", data, exposure="treated").fit(random_seed=1)
    assert fit.predictive_success(RULE, 400, random_seed=1) == pytest.approx(0.5336, abs=0.04)


def test_one_arm_gives_the_beta_binomial_chance():
    fit = so_far("y ~ 1", {"y": [8], "n": [20]}, priors={"risk0": bb.Beta(1, 1)}).fit(random_seed=1)
    more, rule = np.arange(21), sim.Rule("risk0", above=0.3, probability=0.9)
    want = stats.betabinom.pmf(more, 20, 9, 13) @ (stats.beta.sf(0.3, 9 + more, 33 - more) >= 0.9)
    assert fit.predictive_success(rule, 40, random_seed=1) == pytest.approx(want, abs=0.007)


def with_a_gap():
    data = sim.confounded_cohort().draw(60, random_seed=1)
    return bb.Model("y ~ exposed + z", data.assign(z=data.z.shift()), missing="impute")


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: so_far().fit_ml(), "needs a posterior"),
        (lambda: so_far().sample_prior(), "prior alone"),
        (lambda: so_far(case_control=True).fit(), "case-control"),
        (lambda: bb.Model("y ~ treated", CASE["data"], family="poisson").fit(), "counts"),
        (
            lambda: bb.logistic("case ~ induced + strata(set)", bb.load_data("infert")).fit(),
            "matched",
        ),
        (
            lambda: bb.logistic(
                "y ~ treated",
                sim.two_arm_trial(0.3, 0.2).draw(80, 1).assign(w=2),
                survey=bb.Survey("w"),
            ).fit(),
            "survey",
        ),
        (lambda: with_a_gap().fit(), "imputed"),
    ],
)
def test_what_is_not_a_plain_trial_is_refused_by_name(fit, message):
    with pytest.raises(bb.BayesbinError, match=message):
        fit().predictive_success(RULE, 1000)


@pytest.mark.parametrize(
    ("rule", "n", "message"),
    [(RULE, 150, "give n=350"), ("RR < 1", 400, "a rule"), (sim.Rule("HR", below=1), 400, "HR")],
)
def test_a_bad_question_is_refused(rule, n, message):
    with pytest.raises(bb.BayesbinError, match=message):
        so_far().fit(random_seed=1).predictive_success(rule, n)
