import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin.classical import table_one
from tests.cases import table_t


def test_the_figures_are_those_of_pandas():
    wcgs = bb.load_data("wcgs")
    result = table_one(wcgs, "dibpat", ["chol", "arcus"], skewed="chol")
    chol = result.summary().query("variable == 'chol'").iloc[1:]
    want = wcgs.groupby("dibpat").chol.describe()
    assert chol[["people", "mean", "sd", "q1", "median", "q3"]].to_numpy() == pytest.approx(
        want.drop(columns=["min", "max"]).to_numpy()
    )
    assert chol.missing.sum() == 12
    assert chol.smd.iloc[1] == pytest.approx(
        want["mean"].diff()[1] / np.sqrt((want["std"] ** 2).mean())
    )
    arcus = result.summary().query("variable == 'arcus' and level == '1'")
    assert arcus.share.tolist() == pytest.approx(
        [wcgs.arcus.mean(), *wcgs.groupby("dibpat").arcus.mean()]
    )
    assert result.table.iloc[2].tolist()[:2] == ["\u2003Missing, n", "12"]


@pytest.mark.parametrize("values", [(0, 1), (False, True), ("no", "Yes"), ("N", "Y")])
def test_a_yes_no_variable_has_one_row_which_counts_the_yeses(values):
    data = {"smoker": [values[1], values[0], values[0], values[0]]}
    assert table_one(data).table.to_numpy().tolist() == [
        ["People", "4"],
        ["smoker, n (%)", "1 (25.0%)"],
    ]


def test_labels_name_variables_levels_and_groups():
    data = {"a": [True, False, True], "sex": ["m", "f", "f"], "z": [1, 0, 1]}
    labels = {"a": ("Arm", {1: "Drug", 0: "Placebo"}), "sex": ("Sex", {"f": "Women"}), "z": "Fever"}
    result = table_one(data, "a", labels=labels)
    assert list(result.table) == ["Variable", "Overall", "Placebo", "Drug", "SMD"]
    rows = result.table.Variable.str.strip().tolist()
    assert rows == ["People", "Sex, n (%)", "Women", "m", "Fever, n (%)"]
    assert result.title.endswith("by Arm")


def test_grouped_rows_count_as_people(wells):
    grouped = wells.value_counts(["assoc", "educ", "switch"]).reset_index()
    pd.testing.assert_frame_equal(
        table_one(grouped, "assoc", weights="count").summary(),
        table_one(wells, "assoc", ["educ", "switch"]).summary(),
    )


def test_what_is_left_out_is_said():
    data = table_t().assign(id=[f"p{i}" for i in range(100)], day=pd.Timestamp("2020-01-01"))
    data["a"] = data.a.mask(data.index == 0)
    result = table_one(data, "a")
    assert "1 row missing" in result.notes[0]
    assert "'id', 'day'" in result.notes[1]
    with pytest.raises(bb.BayesbinError, match="99 levels"):
        table_one(data, "a", "id")


def test_labels_stay_text_in_a_page_and_a_spreadsheet():
    result = table_one(table_t().rename(columns={"z": "=<b>"}), "a")
    assert "<b>" not in result._repr_html_()
    assert "'=<b>" in result.to_csv()


@pytest.mark.parametrize(
    "options",
    [
        {"exposure": "age"},
        {"variables": ["agee"]},
        {"skewed": "passenger_class"},
        {"weights": "age"},
        {"variables": []},
        {"labels": {"agee": "Age"}},
        {"labels": ["Age"]},
        {"labels": {"age": 3}},
        {"labels": {"sex": {"male": "x", "female": "x"}}},
    ],
)
def test_bad_input_is_refused(titanic, options):
    with pytest.raises(bb.BayesbinError):
        table_one(titanic, **{"exposure": "sex"} | options)
