"""Conditional logistic regression, against R's clogit, statsmodels and plain enumeration."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesbin as bb
from tests.cases import REFERENCE

CASES = {c["id"]: c for c in json.loads((REFERENCE / "sampling_designs.json").read_text())}
INFERT = "case ~ spontaneous + induced + strata(set)"


@pytest.fixture
def infert():
    return bb.load_data("infert")


def mixed_sets(seed, sizes, count=12):
    rng = np.random.default_rng(seed)
    sets = np.repeat(np.arange(count), rng.choice(sizes, count))
    a, x = rng.integers(2, size=len(sets)), rng.normal(size=len(sets))
    eta = rng.normal(size=count)[sets] + a + 0.5 * x
    y = 1 * (rng.logistic(size=len(sets)) < eta)
    return pd.DataFrame({"y": y, "a": a, "x": x, "set": sets, "older": sets % 2})


def enumerated(data, coef):
    total = 0
    for _, one in data.groupby("set"):
        eta, y = one[["a", "x"]].to_numpy() @ coef, one.y.to_numpy()
        choices = [eta[list(c)].sum() for c in combinations(range(len(y)), y.sum())]
        total += eta @ y - special.logsumexp(choices)
    return total


def test_maximum_likelihood_equals_clogit(infert):
    table = bb.logistic(INFERT, infert).fit_ml().summary()
    for column in ("estimate", "std_error"):
        assert table[column].to_dict() == pytest.approx(CASES["infert"][column], abs=1e-6)


@pytest.mark.parametrize("sampler", ["auto", pytest.param("nuts", marks=pytest.mark.slow)])
def test_the_posterior_matches_a_grid(infert, sampler):
    priors = dict.fromkeys(["spontaneous", "induced"], bb.Normal(0, 2.5))
    model = bb.logistic(INFERT, infert, priors=priors)
    table = model.fit(draws=2500, sampler=sampler, random_seed=1).summary()
    for name, want in CASES["infert_posterior"]["coefficients"].items():
        got = table.loc[name, ["ci_lower", "estimate", "ci_upper"]].tolist()
        assert got == pytest.approx(list(want.values()), abs=0.06)


@given(st.integers(0, 1000), st.floats(-30, 30), st.floats(-30, 30))
def test_the_likelihood_is_the_sum_over_every_choice_of_cases(seed, first, second):
    data, coef = mixed_sets(seed, [2, 3, 5, 9]), np.array([first, second])
    spec = bb.logistic("y ~ a + x + strata(set)", data).spec
    got = spec.data.likelihood.at(spec.scaling.theta(coef))
    assert got == pytest.approx(enumerated(data, coef), rel=1e-9, abs=1e-8)


def test_sets_with_many_cases_match_statsmodels():
    from statsmodels.discrete.conditional_models import ConditionalLogit

    data = mixed_sets(1, [4, 7, 30], 15)
    theirs = ConditionalLogit(data.y, data[["a", "x"]], groups=data.set).fit(
        method="newton", disp=0
    )
    fit = bb.logistic("y ~ a + x + strata(set)", data).fit_ml()
    assert fit.summary().estimate.tolist() == pytest.approx(theirs.params.tolist(), abs=1e-6)
    assert fit.summary().std_error.tolist() == pytest.approx(theirs.bse.tolist(), rel=1e-4)
    assert fit.log_likelihood == pytest.approx(theirs.llf)


@pytest.mark.parametrize("scale", [1, 1000])
def test_one_table_of_counts_gives_fishers_conditional_estimate(scale):
    counts = {"a": [1, 0], "y": [7 * scale, 15 * scale], "n": [19 * scale, 90 * scale], "s": [1, 1]}
    fit = bb.logistic("y ~ a + strata(s)", counts, trials="n").fit_ml()
    want = stats.contingency.odds_ratio(scale * np.array([[7, 12], [15, 75]])).statistic
    assert fit.odds_ratios().summary().estimate.item() == pytest.approx(want, rel=1e-6)


def pairs(both, case_only, control_only, neither):
    kinds = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [both, case_only, control_only, neither], 0)
    count = len(kinds)
    return pd.DataFrame(
        {"y": [1, 0] * count, "a": kinds.ravel(), "set": np.arange(count).repeat(2)}
    )


def test_pairs_give_the_ratio_of_the_discordant_ones():
    table = bb.logistic("y ~ a + strata(set)", pairs(9, 24, 8, 30)).fit_ml().summary()
    assert table.loc["a", ["estimate", "std_error"]].tolist() == pytest.approx(
        [np.log(3), np.sqrt(1 / 24 + 1 / 8)]
    )


def test_pairs_that_all_point_one_way_have_no_estimate_but_a_posterior():
    model = bb.logistic("y ~ a + strata(set)", pairs(5, 6, 0, 10))
    with pytest.warns(bb.BayesbinWarning, match="no limit"):
        assert np.isnan(model.fit_ml().odds_ratios().summary().estimate.item())
    grid = np.linspace(-10, 15, 5001)
    mass = np.cumsum(special.expit(grid) ** 6 * stats.norm.pdf(grid, 0, 2.5))
    median = model.fit(draws=2000, random_seed=1).summary().estimate.item()
    assert median == pytest.approx(np.interp(0.5, mass / mass[-1], grid), abs=0.1)


def test_the_order_of_rows_and_sets_that_say_nothing_change_nothing(infert):
    idle = infert.head(4).assign(case=0, set=[900, 900, 901, 901])
    other = pd.concat([infert, idle]).sample(frac=1, random_state=1)
    first, second = (bb.logistic(INFERT, data).fit_ml() for data in (infert, other))
    pd.testing.assert_frame_equal(first.summary(), second.summary())
    assert "4 in sets without a case" in repr(second)


def test_a_matching_variable_can_modify_the_odds_ratio():
    data = mixed_sets(2, [3, 4], 150)
    fit = bb.logistic("y ~ a * older + strata(set)", data).fit_ml()
    apart = [
        bb.logistic("y ~ a + strata(set)", part).fit_ml().odds_ratios().summary()
        for _, part in data.groupby("older")
    ]
    figures, together = ["estimate", "ci_lower", "ci_upper"], fit.odds_ratios("a", by="older")
    assert together.summary()[figures].to_numpy() == pytest.approx(pd.concat(apart)[figures].values)
    assert together.modification().summary().measure.tolist() == ["OR_ratio"]
    with pytest.raises(bb.BayesbinError, match="matched on 'older'"):
        fit.odds_ratios("older")


def test_case_control_data_give_each_subgroups_odds_ratio():
    counts = {"a": [0, 1, 0, 1], "z": [0, 0, 1, 1], "y": [4, 6, 5, 18], "n": [40, 20, 10, 30]}
    fit = bb.logistic("y ~ a * z", counts, trials="n", case_control=True).fit_ml()
    assert fit.odds_ratios("a", by="z").summary().estimate.tolist() == pytest.approx([27 / 7, 1.5])


def test_the_default_prior_does_not_depend_on_a_variables_origin(infert):
    moved = infert.assign(induced=infert.induced + 2000)
    first, second = (bb.logistic(INFERT, d).priors["induced"].sigma for d in (infert, moved))
    assert first == pytest.approx(second)


def test_the_likelihood_ratio_test_is_clogits(infert):
    full, small = (
        bb.logistic(f, infert).fit_ml() for f in (INFERT, "case ~ induced + strata(set)")
    )
    null = -np.log(infert.groupby("set").size()).sum()
    alone = bb.checks.likelihood_ratio_test(full)
    assert (alone.df, alone.statistic) == (2, pytest.approx(2 * (full.log_likelihood - null)))
    assert alone.statistic == pytest.approx(53.15, abs=0.005)
    assert bb.checks.likelihood_ratio_test(small, full).df == 1
    with pytest.raises(bb.BayesbinError, match="same matched sets"):
        bb.checks.likelihood_ratio_test(bb.logistic("case ~ induced", infert).fit_ml(), full)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.effects("induced"),
        lambda fit: fit.predict(),
        lambda fit: fit.curve("induced"),
        lambda fit: fit.attributable_fraction("induced", reference=0),
        lambda fit: fit.model.fit_ml(firth=True),
        lambda fit: fit.model.fit_ml(cluster="set"),
        lambda fit: fit.model.to_pymc(),
        bb.checks.calibration,
        bb.checks.posterior_predictive,
    ],
)
def test_what_matched_sets_cannot_give_is_refused(infert, call):
    with pytest.raises(bb.BayesbinError, match=r"[Mm]atched sets"):
        call(bb.logistic(INFERT, infert).fit_ml())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (INFERT, {"link": "log"}, "logit link"),
        (INFERT + " + (1 | half)", {}, "varying terms"),
        (INFERT, {"weights": "one"}, "people or whole sets"),
        (INFERT, {"case_control": True, "prevalence": 0.1}, "prevalence"),
        (INFERT, {"survey": bb.Survey("one")}, "survey"),
        (INFERT + " + half", {}, "'half' is constant within every matched set"),
        ("case ~ induced * strata(set)", {}, "stands by itself"),
        ("case ~ induced + strata(set + 1)", {}, "takes the columns"),
        ("case ~ strata(set)", {}, "no coefficient"),
        ("case ~ induced + strata(row)", {}, "both a case and a control"),
    ],
)
def test_a_model_that_cannot_be_matched_is_refused(infert, formula, options, message):
    data = infert.assign(half=infert.set % 2, one=1, row=range(len(infert)))
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model(formula, data, **options)


def test_a_factor_of_many_small_levels_needs_a_prior_of_its_own(infert):
    formula = "case ~ spontaneous + factor(set)"
    with pytest.raises(bb.BayesbinError, match=r"strata\(set\).*\(1 \| set\)"):
        bb.logistic(formula, infert)
    model = bb.logistic(formula, infert, priors={"factor(set)": bb.Normal(0, 0.3)})
    with pytest.raises(bb.BayesbinError, match="strata"):
        model.fit_ml()  # which would ignore that prior
    assert bb.logistic(formula, infert[infert.set < 20]).formula == formula
    assert bb.logistic(formula, pd.concat([infert] * 3)).formula == formula


def test_a_slope_that_the_sets_take_up_is_dropped_as_clogit_drops_it():
    data = mixed_sets(3, [4], 200).assign(kind=lambda df: np.tile(list("pqrs"), 200))
    data["schooling"] = data.set % 7
    within, crossed = (
        bb.logistic(f"y ~ kind {join} schooling + strata(set)", data).fit_ml() for join in "/*"
    )
    assert within.summary().estimate.notna().all()
    assert within.deviance == pytest.approx(crossed.deviance)
