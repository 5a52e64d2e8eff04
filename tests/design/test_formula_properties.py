"""Any formula on any table gives a result or a BayesbinError, never another exception."""

from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesbin as bb
from tests.cases import LINKS

EXAMPLES = 40
NUMERIC = ["x", "k", "a", "`body mass`", "scale"]
NAMES = [*NUMERIC, "g", "C", "odd"]
CONSTANTS = ["0", "1", "2", "3", "0.5", "-1", "1e308", "1e999", "9" * 400, "TRUE", "'p'", "c()"]
CONSTANTS += ["c(1, 2)", "c('p', 'q')", "c(x, 1)", "c(c(1), 2)", "[1]"]
FUNCTIONS = ["I", "c", "log", "log1p", "exp", "sqrt", "abs", "pmin", "pmax", "ifelse", "scale"]
FUNCTIONS += ["center", "poly", "bs", "ns", "factor", "C", "relevel", "offset", "mean", "np.log"]
KEYWORDS = ["df", "degree", "knots", "Boundary.knots", "levels", "ref", "raw", "center", "scale"]
KEYWORDS += ["base", "x", "memory"]
OPERATORS = ["+", "-", "*", "/", "^", "%%", "%/%", ">", "<=", "==", "!=", "&", "|", "%in%"]
SOUND = ["log(k + 1)", "I(k^2)", "scale(x)", "poly(x, 2)", "ns(x, 2)", "bs(x, df=4)", "factor(k)"]
SOUND += ["relevel(g, 'q')", "I(x > 0)", "I(g == 'p')", "offset(x)", "ifelse(a, x, 0)", "0", "1"]
VARYING = ["(1 | g)", "(x | C)", "(0 + a | g/C)", "(1 | odd)", "(g | k)"]

pick = st.sampled_from


def _joined(*parts):
    return st.tuples(*(st.just(p) if isinstance(p, str) else p for p in parts)).map("".join)


def _calls(inner):
    argument = pick(CONSTANTS) | inner
    named = _joined(pick(KEYWORDS), "=", argument)
    rest = st.lists(_joined(", ", argument | named), max_size=2).map("".join)
    return _joined(pick(FUNCTIONS), "(", inner, rest, ")")


def _compound(inner):
    arithmetic = _joined("(", inner, pick(OPERATORS), inner | pick(CONSTANTS), ")")
    return _calls(inner) | arithmetic | _joined(pick("-!"), inner)


def _right_sides(terms):
    def crossed(inner):
        pair = _joined(inner, pick([" + ", " + ", " * ", ":", " / ", " - ", " %in% "]), inner)
        return pair | _joined("(", inner, pick([")", ")^2"]))

    return st.recursive(terms, crossed, max_leaves=4)


expressions = st.recursive(pick(NAMES), _compound, max_leaves=3)
outcomes = pick(["y", "y", "y", "cbind(y, k)", "I(x > 0)", "odd"])
sound_formulas = _joined(outcomes, " ~ ", _right_sides(pick(NAMES + SOUND)))
wild_formulas = st.one_of(
    _joined("y ~ ", _calls(pick(NAMES + CONSTANTS[:3]))),
    _joined("y ~ ", _right_sides(_calls(expressions) | pick([*NAMES, *VARYING, "."]))),
    _joined(expressions | _joined("cbind(", expressions, ", ", expressions, ")"), " ~ a"),
    _joined(
        "y ~ ", st.lists(pick([*NAMES, *OPERATORS, *"()[]{},=~.:`'01", "I(", "log("])).map("".join)
    ),
    _joined("y ~ ", st.text(max_size=8)),
)
ODD_COLUMNS = [
    [True, False],
    pd.array([True, False, None], dtype="boolean"),
    pd.array([1, 2, None], dtype="Int8"),
    pd.array([0.5, 2, None], dtype="float64[pyarrow]"),
    pd.array(["u", "v", None], dtype="string"),
    np.array([100, -100, 7], dtype="int8"),
    np.array([1, "u", None, 2.5], dtype=object),
    np.array([Decimal("1.5"), Decimal(2), None], dtype=object),
    pd.Series([10**400, 1], dtype=object),
    pd.Series([[1], [2, 3], "u"]).array,
    pd.Categorical([3, 1, None], categories=[3, 2, 1]),
    pd.cut([1, 5, 9], 3),
    pd.to_datetime(["2020-01-01", "2021-01-01"]),
    ["Yes", "no ", "YES", ""],
    ["u", "U"],
    [b"u", b"v"],
    [1j, 2],
    [0, np.inf],
    [1e-200, 3e-200, 0],
    [1e90, -1e90, 1],
    [1e9, 1e9 + 1, 1e9 + 3],
    [7],
    [None],
]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n = draw(pick([40, 40, 40, 12, 3, 1]))
    odd = pd.Series(draw(pick(ODD_COLUMNS)))
    table = pd.DataFrame(
        {
            "y": rng.random(n) < draw(pick([0.4, 0.4, 0.05, 1])),
            "x": rng.normal(size=n),
            "k": rng.integers(0, 4, n),
            "a": rng.integers(0, 2, n),
            "body mass": np.where(rng.random(n) < 0.1, np.nan, rng.gamma(9, size=n)),
            "scale": rng.random(n),
            "g": rng.choice(["p", "q", "r"], n),
            "C": rng.choice(["s", "t"], n),
            "odd": odd.iloc[rng.integers(0, len(odd), n)].reset_index(drop=True),
        }
    )
    return table.set_axis(draw(pick([range(n), [0] * n, [f"p{i}" for i in range(n)]])))


@pytest.mark.slow
@settings(max_examples=10 * EXAMPLES)
@given(wild_formulas, tables())
def test_any_formula_gives_a_design_that_replays_or_a_clear_error(formula, table):
    try:
        model = bb.Model(formula, table)
    except bb.BayesbinError:
        return
    matrix = model.spec.data.rows.matrix
    assert len(matrix) == len(model.spec.frame.used)
    assert np.isfinite(matrix).all()
    columns, _ = model.spec.design.read(model.spec.frame.table.iloc[model.spec.frame.used[-1:]])
    replayed = model.spec.design.rows(columns, 1).matrix
    np.testing.assert_allclose(replayed, matrix[-1:], atol=1e-9 * np.abs(matrix).max())


@pytest.mark.slow
@settings(max_examples=EXAMPLES)
@given(sound_formulas, tables(), tables(), pick(LINKS), pick([None, None, "k"]))
def test_any_model_gives_valid_risks_or_a_clear_error(formula, table, new, link, weights):
    try:
        fit = bb.Model(formula, table, link=link, weights=weights).fit_ml()
    except bb.BayesbinError:
        return
    str(fit)
    for rows in (table[:2], new[:2]):
        with suppress(bb.BayesbinError):
            assert fit.predict(rows).estimate.dropna().between(0, 1).all()
    for exposure in fit.spec.design.formula.predictors[:2]:
        with suppress(bb.BayesbinError):
            summary = fit.effects(exposure).summary()
            assert summary.estimate[summary.measure == "risk1"].dropna().between(0, 1).all()
