import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesbin as bb
from bayesbin import classical
from tests.cases import VALUES, assert_matches

risks = st.floats(0.001, 0.999)


@given(risks, risks)
def test_the_conversions_agree_with_the_two_risks(risk0, risk1):
    odds_ratio = np.exp(classical.logit(risk1) - classical.logit(risk0))
    assert classical.or_to_rr(odds_ratio, risk0) == pytest.approx(risk1 / risk0)
    assert classical.rr_to_or(risk1 / risk0, risk0) == pytest.approx(odds_ratio)
    assert classical.inverse_logit(classical.logit(risk0)) == pytest.approx(risk0)


def test_divide_by_4_matches_r():
    slope = VALUES["wells_logit_dist100"]["values"]["coef[dist100]"]
    assert_matches("wells_logit_dist100", {"slope_over_4": classical.divide_by_4(slope)})


def test_a_series_keeps_its_labels_and_its_gaps():
    found = classical.or_to_rr(pd.Series({"none": 0, "gap": None, "all": np.inf}), 0.25)
    pd.testing.assert_series_equal(found, pd.Series({"none": 0, "gap": None, "all": 4.0}))


def test_events_per_variable_counts_the_rarer_outcome_and_every_slope(wells):
    assert classical.events_per_variable(bb.logistic("switch ~ assoc * arsenic", wells)) == 1283 / 3


def test_the_textbook_sample_sizes():
    assert classical.sample_size_for_risk(0.5, 0.05) == 385
    assert classical.sample_size_for_risk(0.5, 0.03, ci_prob=0.99) == 1844


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("logit", [50]),
        ("logit", ["half"]),
        ("inverse_logit", [None]),
        ("or_to_rr", [-1, 0.5]),
        ("or_to_rr", [[1, 2], [0.1, 0.2, 0.3]]),
        ("rr_to_or", [3, 0.5]),
        ("events_per_variable", [10]),
        ("sample_size_for_risk", [0.5, 0]),
    ],
)
def test_impossible_figures_are_refused(name, arguments):
    with pytest.raises(bb.BayesbinError):
        getattr(classical, name)(*arguments)
