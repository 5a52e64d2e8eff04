"""A column is fitted as what it looks like, or its user is asked, in a table as in a file."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesbin as bb
from bayesbin.simulation.data_set import DataSet
from tests.cases import by_measure, table_t

T = table_t()
AGES = list(range(40, 81))


@pytest.fixture(params=["table", "file", "file and formula", "workbook"])
def model(request, tmp_path):
    def build(formula, table, **options):
        if request.param == "workbook":
            table.to_excel(path := tmp_path / "data.xlsx", index=False)
        else:
            table.to_csv(path := tmp_path / "data.csv", index=False)
        if request.param != "table":
            table = bb.read_data(path, formula=None if request.param == "file" else formula)
        return bb.Model(formula, table, **options)

    return build


def with_x(values):
    return T.assign(x=pd.Series(values).iloc[np.arange(100) % len(values)].array)


def test_a_code_for_missing_is_refused_and_once_missing_shows_no_effect(tmp_path):
    rng = np.random.default_rng(3)
    age = rng.integers(30, 81, 600)
    chance = 1 / (1 + np.exp((55 - age) / 8))
    data = pd.DataFrame({"y": rng.random(600) < chance, "a": 1 * (rng.random(600) < chance)})
    data = data.assign(age=np.where(data.index % 25, age, 999))
    with pytest.raises(bb.BayesbinError, match=r"'age' has 999 in 24 rows.*I\(age\)"):
        bb.Model("y ~ a + age", data)
    data.to_csv(tmp_path / "data.csv", index=False)
    cured = bb.Model("y ~ a + age", bb.read_data(tmp_path / "data.csv", na_values={"age": [999]}))
    assert len(cured.spec.frame.used) == 576
    ratio = cured.fit_ml().effects("a").summary().set_index("measure").loc["RR"]
    assert ratio.ci_lower < 1 < ratio.ci_upper < 1.4
    assert bb.Model("y ~ a + I(age)", data).spec.data.rows.matrix[:, 2].max() == 999


@pytest.mark.parametrize(
    ("values", "code"),
    [
        *[([*AGES, code], str(code)) for code in (999, 9999, 99999, 888, 998, -99, -999, -9, -1)],
        ([*AGES, 997, 998, 999], "997, 998, 999"),
        ([*AGES, -99, 999], "-99, 999"),
        ([*AGES, 99, 99, 999], "999"),
        ([*np.linspace(18, 35, 30), 99.9], "99.9"),
        ([*np.linspace(-2, 2, 30), -99], "-99"),
        ([*range(0, 90_000, 3000), -99], "-99"),
        ([*range(30, 620, 20), *[999] * 3], "999"),
        ([0, 1, 9], "9"),
        ([1, 2, 7, 9], "7, 9"),
        ([1, 2, 3, 4, 5, 9], "9"),
        ([0, 1, 2, 3, 77, 88], "77, 88"),
    ],
)
def test_every_usual_code_is_named(values, code):
    with pytest.raises(bb.BayesbinError, match=f"'x' has {code} in"):
        bb.Model("y ~ x", with_x(values))


@pytest.mark.parametrize("term", ["log(x)", "ns(x, 3)", "a:x", "I(x > 65)", "offset(log(x))"])
def test_a_code_is_refused_in_any_term(term, model):
    with pytest.raises(bb.BayesbinError, match="'x' has 999"):
        model(f"y ~ {term}", with_x([*AGES, 999]))


def test_a_code_is_refused_in_a_measured_outcome_and_in_table_one():
    data = with_x([*AGES, 999])
    with pytest.raises(bb.BayesbinError, match="'x' has 999"):
        bb.Model("x ~ a", data, family="gaussian")
    with pytest.raises(bb.BayesbinError, match=r"'x' has 999.*skewed="):
        bb.classical.table_one(data, "a", ["x"])


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99, 99],
        [*range(900, 1000)],
        [0, 1, 3, 9],
        [-1, 0, 1],
        [-1, 0, 1, 2, 3],
        [0, 99],
        [*range(-9, 30)],
        [*[0, 1, 2, 3, 4] * 19, 9],
        [*range(40), 88, *range(40), *range(19)],
        [*AGES, 1000],
    ],
)
def test_real_values_are_not_taken_for_codes(values):
    assert bb.Model("y ~ x", with_x(values)).spec.data.rows.matrix[:, 1].max() == max(values)


@pytest.mark.parametrize(
    "right", ["factor(x)", "log(I(x))", "I(x == 999) + ifelse(x == 999, 0, x)"]
)
def test_a_formula_can_say_that_a_code_is_meant(right):
    assert len(bb.Model(f"y ~ {right}", with_x([1, 2, 3, 999])).spec.frame.used) == 100


def test_a_small_resample_of_real_values_is_not_refused():
    people = pd.DataFrame({"a": [0, 1] * 10, "x": [*range(15), 70, 99, 99, 99, 99]})
    scenario = bb.simulation.resampled(
        "y ~ a + x", {"Intercept": 0, "a": 0, "x": 0}, people, exposure="a"
    )
    resample = people[people.x != 70].assign(y=[0, 0, 1, 1] * 4 + [0, 1, 1])
    assert len(DataSet(scenario, resample).model(bb.simulation.ML()).spec.frame.used) == 19


@pytest.mark.parametrize("codes", [["071", "0071", "486"], ["250.1", "250.10", "486"]])
def test_codes_keep_their_zeros(codes, model, request):
    died = [np.arange(20) < events for events in (12, 2, 5)]
    data = pd.DataFrame({"dx": np.repeat(codes, 20), "y": 1 * np.concatenate(died)})
    if request.node.callspec.params["model"] == "file" and "250.1" in codes:
        with pytest.raises(bb.BayesbinError, match=r"'250.1', '250.10'.*formula="):
            model("y ~ factor(dx)", data)
    else:
        risks = model("y ~ factor(dx)", data).fit_ml().predict({"dx": codes}).estimate
        assert_allclose(risks, [0.6, 0.1, 0.25], atol=1e-7)


@pytest.mark.parametrize("term", ["factor(site)", "(1 | site)", "(1 | factor(site))"])
@pytest.mark.parametrize(
    "form",
    ["int64", "float", "nullable", "category", "polars", "file", "longer", "longer in a file"],
)
def test_long_identifiers_stay_apart(term, form, tmp_path):
    first = {"int64": 4 * 10**15, "float": 4 * 10**15}.get(
        form, 10**24 if "longer" in form else 2**62
    )
    sites = [first + place for place in range(40)] * 8
    gap = [] if form == "int64" else [None]
    kind = {"int64": int, "float": float, "longer": object, "longer in a file": object}
    data = pd.DataFrame({"site": pd.Series(sites + gap, dtype=kind.get(form, "Int64"))})
    data = data.assign(y=data.index // 40 % 2)
    if "file" in form:
        data.to_csv(tmp_path / "data.csv", index=False)
        data = bb.read_data(tmp_path / "data.csv")
    data = {
        "category": lambda: data.astype({"site": "category"}),
        "polars": lambda: pl.from_pandas(data),
    }.get(form, lambda: data)()
    design = bb.Model(f"y ~ {term}", data).spec.design
    levels = design.groups[0].levels if design.groups else design.levels("site")
    assert list(levels) == list(map(str, sites[:40]))


def test_long_identifiers_are_found_again_in_new_rows_and_after_saving(tmp_path):
    data = T.assign(site=2**62 + 2 * T.z + T.a)
    bb.Model("y ~ factor(site)", data).fit_ml().save(tmp_path / "fit.nc")
    risks = bb.load(tmp_path / "fit.nc").predict({"site": 2**62 + np.arange(4)}).estimate
    assert_allclose(risks, [0.1, 0.3, 0.5, 0.6], atol=1e-7)


def test_identifiers_that_have_lost_digits_are_refused():
    with pytest.raises(bb.BayesbinError, match="lost their last digits"):
        bb.Model("y ~ (1 | x)", with_x([1e18, 2e18, 3e18]))


def test_levels_that_are_all_numbers_are_in_numeric_order(model, tmp_path):
    data = with_x(["10", "2", "1", "-3"])
    assert model("y ~ factor(x)", data).spec.design.levels("x") == ["-3", "1", "2", "10"]
    data.to_csv(tmp_path / "data.csv", index=False)
    declared = bb.read_data(tmp_path / "data.csv", categorical="x")
    assert list(declared.x.cat.categories) == ["-3", "1", "2", "10"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3, 4, 5, "refused"],
        [0, 1, "unknown"],
        [12, 9, 30, "<5"],
        [1.5, 2.5, ">9"],
        [1, 2, 3, "2*"],
        [1, 2, 3, "1+"],
        [5, 10, "20 mg"],
    ],
)
def test_numbers_mixed_with_markers_are_refused_unless_they_are_called_a_factor(values, model):
    with pytest.raises(bb.BayesbinError, match=r"'x' mixes numbers.*factor\(x\)") as refusal:
        model("y ~ a + x", with_x(values))
    assert f"'{values[-1]}' in row" in str(refusal.value)
    assert len(model("y ~ factor(x)", with_x(values)).spec.design.names) == len(values)


@pytest.mark.slow
@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3+"],
        ["0", "1-2", "3-5", "6 or more"],
        ["0", "1", "2", ">2"],
        ["<1", "1", "2", "≥3"],
        ["1", "2", "3a", "3b", "4"],
        ["<40", "40-59", "60+"],
        ["5 mg", "10 mg", "placebo"],
        ["1:20", "1:40", "1:80"],
        ["2019-20", "2020-21"],
    ],
)
def test_ordinal_labels_are_a_factor(labels, model):
    assert set(model("y ~ x", with_x(labels)).spec.design.levels("x")) == set(labels)


def test_many_codes_with_a_word_are_a_factor_if_the_formula_says_so():
    assert (
        len(
            bb.Model(
                "y ~ factor(x)", pd.concat([with_x([*range(20), "V10"])] * 2)
            ).spec.design.names
        )
        == 21
    )


def test_a_measurement_held_as_text_is_not_made_a_factor():
    with pytest.raises(bb.BayesbinError, match=r"41 different numbers as text.*to_numeric"):
        bb.Model("y ~ x", with_x(list(map(str, AGES))))


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d%b%Y", "%b %d, %Y", "%Y-%m-%dT%H:%M"],
)
def test_dates_are_refused(form, model):
    visits = pd.date_range("2020-01-03", periods=20, freq="5D")
    data = with_x(visits if form is None else visits.strftime(form))
    with pytest.raises(bb.BayesbinError, match=r"'x' holds date.*Turn it into numbers"):
        model("y ~ a + x", data)
    assert len(model("y ~ factor(x)", pd.concat([data] * 2)).spec.design.names) == 20


@pytest.mark.parametrize(("left", "trials"), [("y", "n"), ("cbind(y, n - y)", None)])
def test_a_withheld_count_is_named_with_its_row(left, trials):
    data = pd.DataFrame({"a": [0, 1, 2], "y": ["12", "<5", "9"], "n": 40})
    with pytest.raises(bb.BayesbinError, match="'<5' in row 1"):
        bb.Model(f"{left} ~ a", data, trials=trials)


ODD = {
    "sparse": lambda: pd.arrays.SparseArray(T.z.astype("float32")),
    "sparse text": lambda: pd.arrays.SparseArray(T.z.astype(str).astype(object)),
    "string_view": lambda: pd.arrays.ArrowExtensionArray(
        pa.array(T.z.astype(str).tolist(), pa.string_view())
    ),
    "lists": lambda: pd.arrays.ArrowExtensionArray(pa.array([[1]] * 100)),
    "half a character": lambda: pd.Series(["\ud800"] * 100, dtype=object),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_unused_column_may_hold_anything(kind, tmp_path):
    data = T.assign(odd=ODD[kind]())
    fit = bb.Model("y ~ a * z", data).fit_ml()
    assert by_measure(fit.effects("a", population=data))["RD"] == pytest.approx(0.16)
    fit.save(tmp_path / "fit.nc")
    assert len(bb.load(tmp_path / "fit.nc", data).predict(data)) == 100


@pytest.mark.parametrize("kind", ["sparse", "sparse text", "string_view"])
def test_a_packed_column_can_be_used(kind):
    fit = bb.Model("y ~ a * odd", T.assign(odd=ODD[kind]())).fit_ml()
    assert by_measure(fit.effects("a"))["RD"] == pytest.approx(0.16)


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.lists(
        st.from_regex(r"[0-9]{1,22}(\.[0-9]{1,2})?", fullmatch=True),
        min_size=2,
        max_size=6,
        unique=True,
    )
)
def test_different_codes_in_a_file_are_different_levels(tmp_path_factory, codes):
    path = tmp_path_factory.getbasetemp() / "codes.csv"
    path.write_text("y,dx\n" + "".join(f"{y},{code}\n" for code in codes for y in (0, 1)))
    data = bb.read_data(path, formula="y ~ factor(dx)")
    levels = bb.Model("y ~ factor(dx)", data).spec.design.levels("dx")
    assert {level.removesuffix(".0") for level in levels} == {
        code.removesuffix(".0") for code in codes
    }
    assert len(levels) == len(codes)
