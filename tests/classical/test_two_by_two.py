import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesbin as bb
from tests.cases import FIGURES, VALUES, assert_matches, by_measure, case_data, table_t, two_arms


def table(events, trials, **options):
    return bb.classical.two_by_two("y ~ a", two_arms(events, trials), trials="n", **options)


def figures(result, ci_prob=0.95):
    return result.summary(ci_prob).set_index("measure")[FIGURES]


@pytest.mark.parametrize("name", ["aspirin_2x2", "wcgs_2x2"])
def test_the_table_matches_r(name):
    result = bb.classical.two_by_two(VALUES[name]["formula"], case_data(VALUES[name]))
    found = figures(result)
    got = {measure.lower(): row.estimate for measure, row in found.iterrows()}
    for measure, row in found.loc[["RD", "RR", "OR"]].rename(index=str.lower).iterrows():
        got |= {f"{measure}_low": row.ci_lower, f"{measure}_high": row.ci_upper}
        if measure != "rd":
            got[f"log_{measure}"] = np.log(row.estimate)
            got[f"se_log_{measure}"] = row.std_error / row.estimate
    for arm, row in result.counts.iterrows():
        got |= {f"events{arm}": row.events, f"total{arm}": row.people}
    assert_matches(name, got | {"se_rd": found.std_error["RD"]})
    assert list(result.summary().columns) == ["contrast", "measure", *FIGURES]


def test_a_zero_cell_gets_newcombes_published_limits_and_an_unbounded_ratio():
    with pytest.warns(bb.BayesbinWarning, match="zero cell"):
        result = table([0, 5], [29, 56])
    found = figures(result)
    assert found.loc["RD", FIGURES[2:]].tolist() == pytest.approx([-0.0381, 0.1926], abs=1e-4)
    assert found.estimate["RR"] == found.ci_upper["RR"] == found.ci_upper["OR"] == np.inf
    # At the exact lower limit, all five events falling in this arm has probability 0.025.
    assert stats.nchypergeom_fisher.pmf(5, 85, 56, 5, found.ci_lower["OR"]) == pytest.approx(0.025)
    assert result.p_values().p_value.isna().all()


@pytest.mark.parametrize("events", [[0, 700], [900, 0], [1000, 3], [2, 800], [0, 800], [0, 0]])
def test_exact_limits_of_the_odds_ratio_match_scipy(events):
    cells = np.column_stack([events, np.subtract([1000, 800], events)])
    want = stats.contingency.odds_ratio(cells[::-1]).confidence_interval()
    assert figures(table(events, [1000, 800])).loc["OR", FIGURES[2:]].tolist() == pytest.approx(
        want
    )


def test_the_correction_is_added_to_all_four_cells_and_leaves_the_risks_alone():
    found = figures(table([0, 5], [10, 10], correction=0.5))
    assert found.estimate[["risk0", "RD", "RR", "OR"]].tolist() == pytest.approx([0, 0.5, 11, 21])
    assert found.std_error["OR"] == pytest.approx(21 * np.sqrt(2 + 1 / 10.5 + 2 / 5.5))
    assert found[FIGURES[2:]].notna().all(axis=None)


@given(
    st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(lambda c: sum(c[:2]) * sum(c[2:]))
)
def test_every_small_table_has_limits_that_hold_the_estimate_and_mirror_with_the_arms(cells):
    events, trials = cells[::2], [sum(cells[:2]), sum(cells[2:])]
    found, mirrored = figures(table(events, trials)), figures(table(events, trials, values=(1, 0)))
    assert (found.ci_lower < found.ci_upper).all()
    assert not ((found.estimate < found.ci_lower) | (found.estimate > found.ci_upper)).any()
    assert found.ci_lower["RD"] == pytest.approx(-mirrored.ci_upper["RD"])
    for ratio in ("RR", "OR"):
        assert found.ci_lower[ratio] == pytest.approx(1 / mirrored.ci_upper[ratio])


@pytest.mark.parametrize(
    ("events", "trials", "prior"),
    [
        ([0, 5], [10, 10], (1, 1)),
        ([189, 104], [11034, 11037], (1, 1)),
        ([3, 40_000], [4, 100_000], (1, 1)),
        ([0, 7], [500, 7], (0.5, 0.5)),
    ],
)
def test_the_exact_posterior_agrees_with_many_beta_draws(events, trials, prior):
    rng = np.random.default_rng(1)
    p0, p1 = (
        rng.beta(y + prior[0], n - y + prior[1], 400_000)
        for y, n in zip(events, trials, strict=True)
    )
    odds0, odds1 = p0 / (1 - p0), p1 / (1 - p1)
    draws = {"risk0": p0, "odds1": odds1, "RD": p1 - p0, "RR": p1 / p0, "OR": odds1 / odds0}
    found = figures(table(events, trials, prior=prior).posterior)
    for measure, values in draws.items():
        median, spread, low, high = found.loc[measure]
        assert [(values < low).mean(), (values < high).mean()] == pytest.approx(
            [0.025, 0.975], abs=0.001
        )
        within = np.abs(values - median) < spread * special.ndtri(0.75)
        assert [(values < median).mean(), within.mean()] == pytest.approx([0.5, 0.5], abs=0.0032)


def test_the_posterior_probability_has_no_monte_carlo_error():
    posterior = table([0, 5], [10, 10]).posterior
    exact = 1 - special.beta(6, 17) / special.beta(6, 6)
    for measure, null in {"RD": 0, "RR": 1, "OR": 1}.items():
        assert posterior.probability(measure, above=null) == pytest.approx(exact, abs=1e-8)
    assert float(posterior.draws.RD.mean()) == pytest.approx(0.4167, abs=0.01)


def test_fishers_test_gives_the_tea_tasters_p_value():
    assert table([1, 3], [4, 4]).tests.p_value.iloc[1] == pytest.approx(34 / 70)


def test_each_level_is_compared_with_the_reference(titanic):
    result = bb.classical.two_by_two("survived ~ passenger_class", titanic)
    risks = titanic.groupby("passenger_class").survived.mean()
    assert by_measure(result)["RR"].tolist() == pytest.approx(
        (risks / risks["1st"]).iloc[1:].tolist()
    )
    assert list(result.posterior.probability("RD", below=0).index) == ["2nd vs 1st", "3rd vs 1st"]
    assert "posterior" in repr(result)


@pytest.mark.parametrize("kind", [bool, float, "category", str])
def test_the_exposures_type_does_not_matter(kind):
    result = bb.classical.two_by_two("y ~ a", table_t().astype({"a": kind}))
    assert by_measure(result)["RD"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("switch ~ arsenic", {}, "continuous"),
        ("switch ~ assoc + educ", {}, "mantel_haenszel"),
        ("switch ~ assoc", {"prior": (0, 1)}, "above 0"),
        ("switch ~ assoc", {"prior": 1}, "two shapes"),
        ("switch ~ assoc", {"correction": -1}, "0 or more"),
        ("switch ~ assoc", {"values": (0, 2)}, "level '2'"),
    ],
)
def test_bad_input_is_refused(wells, formula, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.classical.two_by_two(formula, wells, **options)


def test_both_kinds_of_figure_are_in_one_table():
    result = table([4, 6], [40, 20])
    both = result.side_by_side(0.9).query("method == 'posterior'").drop(columns="method")
    pd.testing.assert_frame_equal(both.reset_index(drop=True), result.posterior.summary(0.9))


@pytest.mark.parametrize("events", [[19, 19], [19, 40], [18, 40], [300, 19]])
def test_the_exact_posterior_matches_adaptive_quadrature_at_any_size(events):
    people = [400, 60]
    result = bb.classical.two_by_two("y ~ a", two_arms(events, people), trials="n")
    risk0, risk1 = (stats.beta(y + 1, n - y + 1) for y, n in zip(events, people, strict=True))
    limit = by_measure(result.posterior, "ci_lower")["RR"]
    below = integrate.quad(
        lambda p: risk0.pdf(p) * risk1.cdf(limit * p), *risk0.interval(1 - 1e-12)
    )
    assert below[0] == pytest.approx(0.025, abs=1e-7)
