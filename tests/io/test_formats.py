"""Stata, SPSS, SAS, Parquet and compressed files."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import bayesbin as bb
from tests.cases import by_measure, table_t

T = table_t()
WRITERS = {
    "t.dta": lambda table, path: table.to_stata(path, write_index=False),
    "t.DTA": lambda table, path: table.to_stata(path, write_index=False, version=118),
    "t.dta.gz": lambda table, path: table.to_stata(path, write_index=False),
    "t.sav": pyreadstat.write_sav,
    "t.zsav": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "t.por": pyreadstat.write_por,
    "t.xpt": lambda table, path: pyreadstat.write_xport(table, path, file_format_version=5),
    "t.sas7bdat": pyreadstat.write_sas7bdat,
    "t.parquet": lambda table, path: table.to_parquet(path),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    **{
        f"t.csv.{kind}": lambda table, path: table.to_csv(path, index=False)
        for kind in ("gz", "bz2", "xz", "zip")
    },
}


def written(folder, name, table=T):
    WRITERS[name](table, folder / name)
    return folder / name


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    def write_and_read(table, labels, about=None, **options):
        path = tmp_path / f"labelled.{request.param}"
        write = getattr(pyreadstat, f"write_{request.param}")
        write(table, path, variable_value_labels=labels, column_labels=about)
        return bb.read_data(path, **options)

    return write_and_read


def difference(data, exposure="a", **options):
    return by_measure(bb.Model("y ~ a * z", data, **options).fit_ml().effects(exposure))["RD"]


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_answer(name, tmp_path):
    data = bb.read_data(written(tmp_path, name), formula="y ~ a * z")
    assert len(data) == 100
    assert difference(data) == pytest.approx(0.16)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_was_cut_short_is_named_as_damaged(name, share, tmp_path):
    path = written(tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size) | 1])
    with pytest.raises(bb.BayesbinError, match="damaged"):
        bb.read_data(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_under_the_wrong_name_is_refused_in_plain_words(name, tmp_path):
    path = written(tmp_path, name).rename(tmp_path / "data.csv")
    with pytest.raises(bb.BayesbinError, match="unknown kind") as refusal:
        bb.read_data(path)
    assert str(refusal.value).isprintable()


@pytest.mark.parametrize(
    "text", ['[{"y": 1, "a": 0}]', "<!DOCTYPE html>\n<p>a, b", "%PDF-1.7\n1 0"]
)
def test_text_that_is_no_table_is_refused(text, tmp_path):
    (tmp_path / "data.txt").write_text(text)
    with pytest.raises(bb.BayesbinError, match="unknown kind"):
        bb.read_data(tmp_path / "data.txt")


def test_an_archive_of_several_files_or_past_the_limit_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("one.csv", "y\n1\n")
        archive.writestr("other.csv", "y\n0\n")
    with pytest.raises(bb.BayesbinError, match="holds 2 files"):
        bb.read_data(tmp_path / "two.zip")
    monkeypatch.setattr("bayesbin.limits.FILE_BYTES", 1000)
    (tmp_path / "long.csv.gz").write_bytes(gzip.compress(b"y\n" + b"1\n" * 1000))
    with pytest.raises(bb.BayesbinError, match="past the limit"):
        bb.read_data(tmp_path / "long.csv.gz")


def test_value_labels_are_levels_in_the_order_of_their_codes(labelled):
    data = labelled(T, {"a": {0: "usual care", 1: "drug"}})
    assert data.a.cat.ordered
    assert list(data.a.cat.categories) == ["usual care", "drug"]
    assert difference(data) == pytest.approx(0.16)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("codes", "words", "event"),
    [
        ((0, 1), ("No", "Yes"), None),
        ((2, 1), ("No", "Yes"), None),
        ((1, 0), ("no", "yes"), None),
        ((0, 1), ("Alive", "Dead"), None),
        ((0, 1), ("Censored", "Case"), 1),
        ((1, 2), ("Alive", "Dead"), "Dead"),
        ((1, 2), ("Alive", "Dead"), 2),
        ((1, 2), ("No", "Yes"), 2),
    ],
)
def test_a_labelled_outcome_has_the_event_that_it_shows(labelled, codes, words, event, tmp_path):
    data = labelled(T.assign(y=np.take(codes, T.y)), {"y": dict(zip(codes, words, strict=True))})
    assert difference(data, event=event) == pytest.approx(0.16)
    bb.Model("y ~ a", data, event=event).fit_ml().save(tmp_path / "fit.nc")
    assert f"y = {words[1]} (33 of 100" in str(bb.load(tmp_path / "fit.nc"))


def test_a_labelled_outcome_that_shows_no_event_is_asked_about(labelled):
    with pytest.raises(bb.BayesbinError, match="event="):
        difference(labelled(T.assign(y=T.y + 1), {"y": {1: "Alive", 2: "Dead"}}))


def test_a_scale_with_labelled_ends_stays_numbers_and_a_labelled_code_is_asked_about(labelled):
    table = T.assign(pain=T.index % 11, score=np.resize([1, 2, 3, 4, 5, 8], 100))
    labels = {"pain": {0: "none", 10: "worst"}, "score": {8: "refused"}}
    assert labelled(table, labels).pain.tolist() == table.pain.tolist()
    with pytest.raises(bb.BayesbinError, match="'refused'"):
        bb.Model("y ~ score", labelled(table, labels))
    for code in (8, "refused"):
        assert labelled(table, labels, na_values={"score": [code]}).score.max() == 5


def test_a_formula_can_ask_for_the_codes_and_two_codes_never_share_a_level(labelled):
    table, labels = T.assign(k=T.index % 3), {"k": {0: "none", 1: "other", 2: "other"}}
    assert list(labelled(table, labels).k.cat.categories) == ["none", "other (1)", "other (2)"]
    assert labelled(table, labels, formula="y ~ I(k)").k.tolist() == table.k.tolist()


def test_declared_missing_values_are_missing(tmp_path):
    table = pd.DataFrame({"age": [40.0, 999, 61, -8], "smoke": [0.0, 1, 9, 1]})
    ranges = {"age": [999, {"lo": -9, "hi": -1}], "smoke": [9]}
    labels = {"smoke": {0: "no", 1: "yes", 9: "refused"}}
    pyreadstat.write_sav(
        table, tmp_path / "a.sav", missing_ranges=ranges, variable_value_labels=labels
    )
    data = bb.read_data(tmp_path / "a.sav")
    assert data.age.dropna().tolist() == [40, 61]
    assert list(data.smoke.cat.categories) == ["no", "yes"]
    tagged = pd.DataFrame({"age": [40.0, "a", 61.0]})
    pyreadstat.write_dta(tagged, tmp_path / "a.dta", missing_user_values={"age": ["a"]})
    assert bb.read_data(tmp_path / "a.dta").age.isna().tolist() == [False, True, False]


def test_variable_labels_reach_tables_and_plots(labelled, tmp_path):
    data = labelled(T.assign(age=40 + T.index % 30), {}, {"age": "Age at entry, years"})
    assert "Age at entry, years, mean (SD)" in str(bb.classical.table_one(data, "a", ["age"]))
    bb.Model("y ~ age", data).fit_ml().save(tmp_path / "fit.nc")
    assert bb.load(tmp_path / "fit.nc").curve("age").plot().get_xlabel() == "Age at entry, years"


def test_a_stata_float_is_the_decimal_that_was_typed(tmp_path):
    table = pd.DataFrame({"h": np.float32([5.7, 99.9])})
    data = bb.read_data(written(tmp_path, "t.dta", table), na_values=[99.9])
    assert data.h.dropna().tolist() == [5.7]


@pytest.mark.parametrize("name", ["t.dta", "t.parquet"])
def test_dates_and_totals_are_refused_in_typed_files_too(name, tmp_path):
    table = pd.DataFrame({"arm": ["a", "b", "Total"], "y": [4, 6, 10], "n": [40, 25, 65]})
    path = written(tmp_path, name, table.assign(visit=pd.date_range("2020-01-01", periods=3)))
    with pytest.raises(bb.BayesbinError, match="totals row"):
        bb.read_data(path)
    data = bb.read_data(path, totals="drop")
    assert "totals: 1" in str(bb.Model("y ~ arm", data, trials="n"))
    with pytest.raises(bb.BayesbinError, match="Turn it into numbers"):
        bb.Model("y ~ visit", data, trials="n")


def test_arithmetic_on_a_labelled_scale_uses_its_codes(tmp_path):
    people = pd.DataFrame({"y": [0, 1, 0, 0, 1, 1, 0, 1], "school": [1, 1, 2, 2, 3, 3, 3, 3]})
    labels = {"school": {1: "primary", 2: "secondary", 3: "college"}}
    pyreadstat.write_sav(people, tmp_path / "a.sav", variable_value_labels=labels)
    formula = "y ~ I(school >= 3)"
    fit = bb.logistic(formula, bb.read_data(tmp_path / "a.sav", formula=formula)).fit_ml()
    assert fit.summary().estimate.iloc[1] == pytest.approx(np.log(9))
