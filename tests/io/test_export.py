"""Exported tables keep every digit, and users' text stays text."""

import html
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesbin as bb
from bayesbin.report import to_csv, to_markdown


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.fixture(scope="module")
def fit():
    return bb.logistic("outcome ~ rx", bb.load_data("indo_rct")).fit(random_seed=1)


def test_csv_gives_back_the_summary_to_the_last_digit(fit):
    pd.testing.assert_frame_equal(read(fit.to_csv(), index_col=0), fit.summary(), check_exact=True)
    for result in (fit.effects(), fit.power_scale()):
        pd.testing.assert_frame_equal(read(result.to_csv()), result.summary(), check_exact=True)
    assert to_csv(fit.summary()) == fit.to_csv()


def test_a_result_without_a_summary_exports_its_printed_table(fit):
    assert list(read(fit.model.to_csv()).term) == ["Intercept", "rx"]


def test_markdown_holds_the_facts_the_printed_figures_and_the_notes():
    table = {"a": [0, 1], "y": [0, 5], "n": [10, 10]}
    text = bb.logistic("y ~ a", table, trials="n").fit_ml().effects().to_markdown()
    assert text.startswith("**Marginal effects of a**\n\n- Model: y \\~ a")
    assert "| 1 vs 0 | risk1 | 0.500 | 0.158 |" in text
    assert "\n\nNote: The data set no limit" in text


def test_markdown_leaves_no_row_out():
    assert to_markdown(pd.DataFrame({"x": np.arange(500)})).count("\n") == 502


@pytest.mark.parametrize("label", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\tx", "\rx", "\n=1"])
def test_no_label_can_start_a_formula(label):
    table = pd.DataFrame({label: pd.Categorical([label]), "v": -1.5}, pd.Index([label], name="i"))
    back = read(to_csv(table))
    assert [back.columns[1], *back.iloc[0]] == [f"'{label}".replace("\r", "\n")] * 3 + [-1.5]


@given(st.text("ab _*|\\`[]()<>&!$~#\n", min_size=1))
def test_markdown_text_reads_back_as_itself_and_holds_no_markup(label):
    row = to_markdown(pd.DataFrame({"label": [label]})).splitlines()[2:]
    (cell,) = (line[2:-2] for line in row)
    assert not re.search(r"[*|`\[\]<>$~\\]|\b_|_\b", re.sub(r"\\.", "", cell))
    assert html.unescape(re.sub(r"\\(.)", r"\1", cell)) == " ".join(label.split())


def test_odd_tables_are_exported():
    table = pd.DataFrame({"a": pd.array([0.5, None], "Float64"), "b": [None, "x"]}, ["p", "q"])
    assert to_markdown(table).splitlines()[2:] == ["| p | 0.500 |  |", "| q | - | x |"]
    assert to_csv(table.a) == "index,a\np,0.5\nq,\n"
    assert to_csv(table[["a"]].agg(["min"]).T.pipe(lambda t: pd.concat({"v": t}, axis=1))) == (
        "index,v min\na,0.5\n"
    )


def test_files_hold_the_same_text(fit, tmp_path):
    fit.to_csv(tmp_path / "a.csv")
    fit.to_markdown(tmp_path / "a.md")
    assert (tmp_path / "a.csv").read_text("utf-8") == fit.to_csv()
    assert (tmp_path / "a.md").read_text("utf-8") == fit.to_markdown()


def test_bad_arguments_are_named(fit, tmp_path):
    with pytest.raises(bb.BayesbinError, match="Cannot write"):
        fit.to_csv(tmp_path / "absent" / "a.csv")
    with pytest.raises(bb.BayesbinError, match="path"):
        fit.to_markdown(3)
    with pytest.raises(bb.BayesbinError, match="Expected a table"):
        to_csv(fit)


def test_row_labels_that_are_numbers_are_exported():
    table = pd.DataFrame({"estimate": [0.5, 0.25]}, index=[1001, 1007])
    assert bb.report.to_csv(table).splitlines()[1:] == ["1001,0.5", "1007,0.25"]
