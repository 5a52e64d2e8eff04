import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayesbin as bb
from bayesbin.design.columns import as_groups
from tests.cases import by_measure, table_t

T = table_t().iloc[::-1].reset_index(drop=True)
WORDS = T.assign(a=T.a.map({0: "no", 1: "yes"}))


def risks(data, **options):
    effects = bb.Model("y ~ a * z", data).fit_ml().effects("a", **options)
    return by_measure(effects)[["risk0", "risk1"]]


TABLES = {
    "polars": lambda: pl.from_pandas(WORDS),
    "polars categories": lambda: pl.from_pandas(WORDS).cast({"a": pl.Categorical}),
    "polars with nulls": lambda: (
        pl.from_pandas(T)
        .cast(pl.Boolean)
        .extend(pl.DataFrame({name: [None] for name in T}, schema=dict.fromkeys(T, pl.Boolean)))
    ),
    "Arrow": lambda: pa.table(WORDS.to_dict("list")),
    "Arrow dictionary": lambda: pa.table(
        WORDS.to_dict("list") | {"a": pa.array(WORDS.a.tolist()).dictionary_encode()}
    ),
    "Arrow-backed pandas": lambda: WORDS.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda: WORDS.astype(object),
    "dictionary": lambda: WORDS.to_dict("list"),
    "spaces": lambda: WORDS.assign(a=WORDS.a + np.resize(["", " ", "\xa0"], 100)),
    "mixed case": lambda: WORDS.assign(a=WORDS.a.where(WORDS.index % 3 > 0, WORDS.a.str.upper())),
    "Yes and no": lambda: WORDS.replace("yes", "Yes"),
    "blank text": lambda: pd.concat([WORDS, WORDS[:2].assign(a=["", " "])]),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_kind_of_table_gives_the_same_risks(form):
    assert_allclose(risks(TABLES[form]()), [0.26, 0.42], atol=1e-7)


def test_a_declared_order_of_levels_sets_the_reference():
    in_pandas = WORDS.astype({"a": pd.CategoricalDtype(["yes", "no"])})
    in_polars = pl.from_pandas(WORDS).cast({"a": pl.Enum(["yes", "no"])})
    for table in (in_pandas, pa.table(in_pandas), in_polars):
        assert_allclose(risks(table), [0.42, 0.26], atol=1e-7)


def test_new_rows_and_subgroups_are_tidied_too_and_the_users_table_is_not():
    data = WORDS.assign(old=np.where(T.z, np.resize(["yes", "YES "], 100), "no"))
    before = data.copy()
    fit = bb.Model("y ~ a * z", data).fit_ml()
    assert_allclose(fit.predict({"a": ["YES ", "No"], "z": [1, 1]}).estimate, [0.6, 0.5], atol=1e-7)
    assert set(fit.effects("a", by="old").summary().old) == {"no", "yes"}
    assert_frame_equal(data, before)


def test_labels_that_differ_only_in_case_are_refused_unless_they_are_categories():
    data = T.assign(gene=np.resize(["AA", "Aa", "aa"], 100))
    with pytest.raises(bb.BayesbinError, match=r"'AA' in row 0 and 'Aa' in row 1.*Categorical"):
        bb.Model("y ~ gene", data)
    assert len(bb.Model("y ~ gene", data.astype({"gene": "category"})).priors) == 3
    assert len(bb.Model("y ~ a", data).priors) == 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*range(99), "unknown"], "numeric except for 'unknown' in row 99"),
        ([f"{i},5" for i in range(100)], "numbers as text, such as '0,5' in row 0"),
        ([f"{i}%" for i in range(100)], "numbers as text, such as '0%' in row 0"),
        (pd.date_range("2020-01-01", periods=100), "Turn it into numbers"),
        ([[i] for i in range(100)], "lists"),
    ],
)
def test_a_damaged_column_never_becomes_a_factor(values, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model("y ~ x", T.assign(x=values))


def test_groups_may_mix_numbers_and_words_but_not_cases():
    codes = [*map(str, range(20)), "7b"]
    assert set(as_groups(pd.Series(codes))) == set(codes)
    with pytest.raises(bb.BayesbinError, match="differ only in case"):
        as_groups(pd.Series([*codes, "7B"]))


def test_a_few_numbers_and_a_word_are_a_factor():
    model = bb.Model("y ~ x", T.assign(x=np.resize(["0", "1", "2", "3+"], 100)))
    assert list(model.priors) == ["Intercept", "x[T.1]", "x[T.2]", "x[T.3+]"]


@pytest.mark.parametrize(
    ("data", "message"), [("trial.csv", "No such file"), (pl.LazyFrame({"y": [1]}), "collect")]
)
def test_what_is_not_a_table_is_refused_with_the_way_out(data, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model("y ~ 1", data)


@pytest.mark.parametrize(
    ("formula", "trials", "message"),
    [
        ("pct_died ~ a", "n", "holds percentages"),
        ("share ~ a", "n", "'12%' in row 0.*percentage"),
        ("cbind(log(a), n) ~ 1", None, "undefined in row 0"),
        ("I(a / a) ~ 1", None, "undefined in row 0"),
    ],
)
def test_an_outcome_that_is_no_count_is_refused(formula, trials, message):
    data = {"a": [0, 1], "pct_died": [12, 9], "share": ["12%", "9%"], "n": [200, 200]}
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model(formula, data, trials=trials)


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]", "float16"])
def test_a_short_float_falls_on_the_side_of_a_threshold_that_it_was_typed_on(dtype):
    table = pd.DataFrame({"h": [5.2, 5.7, 6.1], "y": [10, 50, 50], "n": 100}).astype({"h": dtype})
    fit = bb.logistic("y ~ I(h >= 5.7)", table, trials="n").fit_ml()
    assert by_measure(fit.effects("h", values=(5, 6)))["RR"] == pytest.approx(5)
    assert fit.effects("h", values=(5, 6), by="h").labels.h.tolist() == [5.2, 5.7, 6.1]


def test_a_dictionary_column_in_a_pandas_table_is_a_factor():
    arrow = pa.table({"g": pa.array(["b", "a", "a", "b"]).dictionary_encode(), "y": [0, 1, 0, 1]})
    table = arrow.to_pandas(types_mapper=pd.ArrowDtype).set_axis([7, 5, 3, 1])
    assert bb.logistic("y ~ g", table).spec.design.names == ["Intercept", "g[T.b]"]


@pytest.mark.parametrize("right", ["old/a", "I(z > 0)/a", "0 + old + old:a", "0 + a:old + I(!z)"])
def test_a_condition_gets_both_its_columns_where_a_factor_would(right):
    table = table_t().assign(old=lambda t: t.z == 1)
    fit = bb.logistic(f"y ~ {right}", table).fit_ml()
    assert by_measure(fit.effects("a"))["RD"] == pytest.approx(0.16)


def test_a_score_of_many_items_is_not_taken_for_deep_nesting():
    table = pd.DataFrame({f"q{j}": [0, 1, 1, 0] for j in range(101)} | {"y": [0, 1, 0, 1]})
    model = bb.logistic(f"y ~ I({' + '.join(table.columns[:-1])})", table)
    assert model.spec.data.rows.matrix[:, 1].tolist() == [0, 101, 101, 0]
