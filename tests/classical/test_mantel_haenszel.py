import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable
from statsmodels.stats.meta_analysis import combine_effects, effectsize_2proportions

import bayesbin as bb
from bayesbin.classical import mantel_haenszel
from tests.cases import VALUES, assert_matches, by_measure, case_data, table_t


@pytest.fixture
def wcgs():
    return case_data(VALUES["wcgs_mantel_haenszel"])


def test_mantel_haenszel_matches_r(wcgs):
    result = mantel_haenszel("chd69 ~ dibpat", wcgs, strata="age_band")
    older = mantel_haenszel(
        "chd69 ~ dibpat", wcgs, strata="age_band", rd_variance="greenland-robins"
    )
    estimate, error = by_measure(result), by_measure(result, "std_error")
    got = estimate.rename(index=str.lower).to_dict() | {
        "se_log_or": error["OR"] / estimate["OR"],
        "se_log_rr": error["RR"] / estimate["RR"],
        "or_low": by_measure(result, "ci_lower")["OR"],
        "or_high": by_measure(result, "ci_upper")["OR"],
        "se_rd_sato": error["RD"],
        "se_rd_greenland_robins": by_measure(older, "std_error")["RD"],
        "statistic": result.tests.statistic[0],
        "p": result.tests.p_value[0],
    }
    assert_matches("wcgs_mantel_haenszel", got)


def test_homogeneity_tests_match_statsmodels(wcgs):
    found = mantel_haenszel("chd69 ~ dibpat + age_band", wcgs, "dibpat").tests.set_index("test")
    cells = pd.crosstab([wcgs.age_band, wcgs.dibpat], wcgs.chd69).to_numpy().reshape(-1, 2, 2)
    want = StratifiedTable(list(cells)).test_equal_odds(adjust=True)
    assert found.p_value["Homogeneity of OR"] == pytest.approx(want.pvalue)
    arms = cells[:, 1, 1], cells[:, 1].sum(axis=1), cells[:, 0, 1], cells[:, 0].sum(axis=1)
    for measure, statistic in {"RD": "diff", "RR": "risk-ratio"}.items():
        want = combine_effects(*effectsize_2proportions(*arms, statistic=statistic))
        assert found.statistic[f"Homogeneity of {measure}"] == pytest.approx(want.q)


def test_opposite_effects_that_pool_to_none_are_found_to_differ():
    cells = table_t("trials").assign(y=[10, 30, 30, 10], n=40)
    result = mantel_haenszel("y ~ a + z", cells, "a", trials="n")
    assert by_measure(result)["OR"] == 1
    assert result.tests.statistic.iloc[-1] == pytest.approx(40)


def test_thousands_of_matched_pairs_give_the_ratio_of_discordant_pairs():
    outcomes = np.repeat([[0, 1], [1, 0], [0, 0], [1, 1]], [600, 200, 900, 300], axis=0)
    pairs = pd.DataFrame({"y": outcomes.ravel(), "a": [0, 1] * 2000, "pair": np.arange(4000) // 2})
    result = mantel_haenszel("y ~ a", pairs, strata="pair")
    assert by_measure(result)["OR"] == pytest.approx(3)
    assert by_measure(result, "std_error")["OR"] == pytest.approx(3 * np.sqrt(1 / 600 + 1 / 200))
    assert by_measure(result, "std_error")["RD"] == pytest.approx(
        np.sqrt(800 - 400**2 / 2000) / 2000
    )
    assert "too small" in result.notes[0]


def test_one_sided_and_missing_strata_add_nothing_and_are_counted():
    extra = pd.DataFrame({"z": [2, 2, np.nan], "a": 1, "y": [0, 1, 1]})
    result = mantel_haenszel("y ~ a", pd.concat([table_t(), extra]), strata="z")
    pd.testing.assert_frame_equal(
        result.summary(), mantel_haenszel("y ~ a + z", table_t(), "a").summary()
    )
    assert "1 row missing z" in result.notes[0]
    assert "2 of 102 people" in result.notes[1]


def test_strata_follow_the_formulas_transforms(wcgs):
    written = mantel_haenszel("chd69 ~ dibpat + I(age > 50)", wcgs, "dibpat")
    derived = mantel_haenszel("chd69 ~ dibpat", wcgs.assign(old=wcgs.age > 50), strata="old")
    pd.testing.assert_frame_equal(written.summary(), derived.summary())


@pytest.mark.parametrize("events", [[0, 6, 0, 18], [4, 0, 5, 0], [0, 0, 0, 0]])
def test_an_arm_without_events_gets_no_interval_for_its_ratios(events):
    with pytest.warns(bb.BayesbinWarning, match="zero cells"):
        result = mantel_haenszel("y ~ a + z", table_t("trials").assign(y=events), "a", trials="n")
    assert by_measure(result, "ci_upper")[["RR", "OR"]].isna().all()


@pytest.mark.parametrize(
    ("strata", "message"),
    [("a", "exposure"), ("same", "both sides"), ("gone", "every row"), ("q", "Unknown")],
)
def test_useless_strata_are_refused(strata, message):
    with pytest.raises(bb.BayesbinError, match=message):
        mantel_haenszel("y ~ a", table_t().assign(same=lambda t: t.a, gone=np.nan), strata=strata)


def test_long_identifiers_make_strata_of_their_own():
    data = table_t().assign(centre=lambda table: table.z + 10**17)
    got, want = (mantel_haenszel("y ~ a", data, strata=name) for name in ("centre", "z"))
    pd.testing.assert_frame_equal(got.summary(), want.summary())
