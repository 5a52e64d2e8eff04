import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline, CubicSpline

import bayesbin as bb
from tests.cases import VALUES, by_measure, case_data, table_t

_rng = np.random.default_rng(1)
DATA = pd.DataFrame(
    {
        "y": _rng.integers(0, 2, 90),
        "x": _rng.gamma(4, size=90),
        "k": _rng.integers(1, 21, 90).astype("int8"),
        "a": _rng.integers(0, 2, 90),
        "g": _rng.choice(["r", "q", "p"], 90),
        "site": _rng.choice([10, 2, 1], 90),
    }
)
X, K = DATA.x.to_numpy(), DATA.k.to_numpy(float)


def design(right, data=DATA, **options):
    model = bb.Model(f"y ~ {right}", data, **options)
    return pd.DataFrame(model.spec.data.rows.matrix, columns=model.spec.design.names)


def assert_same_span(got, expected):
    assert got.shape == expected.shape
    assert np.linalg.matrix_rank(got) == got.shape[1]
    assert_allclose(got @ np.linalg.lstsq(got, expected)[0], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("1", "Intercept"),
        ("g", "Intercept g[T.q] g[T.r]"),
        ("0 + g", "g[p] g[q] g[r]"),
        ("x - 1", "x"),
        ("a * g", "Intercept a g[T.q] g[T.r] a:g[T.q] a:g[T.r]"),
        ("g / x", "Intercept g[T.q] g[T.r] g[p]:x g[q]:x g[r]:x"),
        ("(a + x + k)^2 - x:k", "Intercept a x k a:x a:k"),
        (". - g - site", "Intercept x k a"),
        ("factor(site)", "Intercept factor(site)[T.2] factor(site)[T.10]"),
        ("I(k^2)", "Intercept I(k^2)"),
    ],
)
def test_terms_expand_as_in_r(right, names):
    assert list(design(right)) == names.split()


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("log(x)", np.log(X)),
        ("log(x, 2)", np.log2(X)),
        ("sqrt(x + 1)", np.sqrt(X + 1)),
        ("I(k^2)", K**2),
        ("I(k * k * k)", K**3),
        ("I(-x^2)", -(X**2)),
        ("I(x^-1)", 1 / X),
        ("I(2 * (k %% 3))", 2 * (K % 3)),
        ("I((2 * k) %% 3)", (2 * K) % 3),
        ("I(x > 3 & k <= 9)", (X > 3) & (K <= 9)),
        ("I(!x > 3)", X <= 3),
        ("I(g == 'q')", DATA.g == "q"),
        ("I(g %in% c('q', 'r'))", DATA.g != "p"),
        ("I(site %in% c(1, 10))", DATA.site != 2),
        ("pmin(x, 4)", np.minimum(X, 4)),
        ("ifelse(a == 1, x, 0)", X * DATA.a),
        ("x:k", X * K),
        ("center(x)", X - X.mean()),
        ("scale(x)", (X - X.mean()) / X.std(ddof=1)),
        ("scale(x, center=4, scale=10)", (X - 4) / 10),
    ],
)
def test_a_term_has_the_value_that_it_spells(term, expected):
    assert_allclose(design(term).iloc[:, 1], np.asarray(expected, dtype=float), atol=1e-12)


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ("relevel(g, 'r')", "pq"),
        ("relevel(factor(site), ref=2)", ["1", "10"]),
        ("factor(g, levels=c('q', 'r', 'p'))", "rp"),
    ],
)
def test_the_reference_can_be_chosen(term, levels):
    column = DATA.site.astype(str) if "site" in term else DATA.g
    expected = np.column_stack([column == level for level in levels])
    assert (design(term).iloc[:, 1:].to_numpy() == expected).all()


def test_poly_is_the_orthonormal_basis_of_the_powers():
    q, r = np.linalg.qr(np.vander(X - X.mean(), 4, increasing=True))
    assert_allclose(design("poly(x, 3)").iloc[:, 1:], (q * np.sign(np.diag(r)))[:, 1:], atol=1e-10)
    assert_allclose(design("poly(x, 2, raw=TRUE)"), np.vander(X, 3, increasing=True))


def test_bs_is_the_b_spline_basis_with_knots_at_quantiles():
    knots = np.r_[[X.min()] * 3, np.quantile(X, [0, 1 / 3, 2 / 3, 1]), [X.max()] * 3]
    expected = BSpline.design_matrix(X, knots, 3).toarray()[:, 1:]
    assert_allclose(design("bs(x, df=5)").iloc[:, 1:], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("case", "name"), [("wells_natural_spline", "arsenic"), ("titanic_log_spline", "age")]
)
def test_ns_spans_the_natural_cubic_splines_on_the_knots_that_r_chooses(case, name):
    data = case_data(VALUES[case])
    data["y"] = data.iloc[:, 0]
    knots = [VALUES[case]["values"][f"knot[{i}]"] for i in range(4)]
    expected = CubicSpline(knots, np.eye(4), bc_type="natural")(data[name])
    assert_same_span(design(f"ns({name}, df=3)", data).to_numpy(), expected)


def test_ns_is_straight_beyond_the_data():
    fit = bb.Model("y ~ ns(x, 3)", DATA).fit_ml()
    risk = fit.predict({"x": X.max() + np.arange(4)}).estimate
    assert_allclose(np.diff(np.log(risk / (1 - risk)), 2), 0, atol=1e-9)


LEARNERS = ["scale(x)", "center(x)", "poly(x, 3)", "bs(x, df=4)", "ns(x, 2)", "I(scale(x)^2)"]


@pytest.mark.parametrize("right", [*LEARNERS, "factor(site) * a", "relevel(g, 'q'):log(x)"])
def test_a_row_has_the_same_risk_alone_as_among_the_fitted_rows(right):
    fit = bb.Model(f"y ~ {right}", DATA).fit_ml()
    assert_allclose(fit.predict(DATA.iloc[[7]]), fit.predict().iloc[[7]], rtol=1e-9)


@pytest.mark.parametrize("term", LEARNERS)
def test_transforms_weigh_people_and_not_rows(term):
    trials = np.array([60, 50, 20, 10, 5, 5, 3, 2])
    grouped = pd.DataFrame({"x": np.arange(1, 9), "y": 1, "n": trials})
    people = grouped.loc[grouped.index.repeat(trials)]
    expected = design(term, people).iloc[np.cumsum(trials) - 1]
    assert_allclose(design(term, grouped, trials="n"), expected, atol=1e-10)
    assert_allclose(design(term, grouped, weights="n"), expected, atol=1e-10)


def test_cbind_gives_what_person_rows_give():
    cells = table_t().groupby(["a", "z"]).y.agg(y="sum", n="size").reset_index()
    effects = bb.Model("cbind(y, n - y) ~ a * z", cells).fit_ml().effects("a")
    assert_allclose(by_measure(effects)[["risk0", "risk1"]], [0.26, 0.42], atol=1e-7)


def test_an_offset_has_a_coefficient_of_one():
    data = pd.DataFrame({"odds": [1, 3], "y": [10, 15], "n": 20})
    fit = bb.Model("y ~ 1 + offset(log(odds))", data, trials="n").fit_ml()
    assert_allclose(fit.summary().estimate, [0], atol=1e-7)
    assert_allclose(fit.predict({"odds": [9]}).estimate, [0.9], atol=1e-7)


@pytest.mark.parametrize(
    "name", ["C", "scale", "I", "class", "v0", "x0", "âge", "x.1", "`body mass`", "`a+b ~ (c)`"]
)
def test_a_column_may_have_any_name(name):
    renamed = DATA.rename(columns={"x": name.strip("`")})
    got = design(f"scale({name}) + C(site) + I({name}^2) + {name}:a", renamed)
    assert_allclose(got, design("scale(x) + C(site) + I(x^2) + x:a"))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("I(x - mean(x))", r"center\(x\)"),
        ("I(x - x.mean())", r"center\(x\)"),
        ("x^2", r"I\(x\^2\)"),
        ("I(k %in% site)", "cannot come from a column"),
        ("ns(x, knots=k)", "cannot come from a column"),
        ("I(poly(x, 1) * x)", "must stand alone"),
        ("I(2 * k %% 3)", "brackets"),
        ("ifelse(a, 0, c(1, 2))", "goes only after"),
        ("log(a)", r"in row \d+, where a = 0"),
        ("log(g)", "needs numbers"),
        ("poly(a, 2)", "2 distinct values"),
        ("ns(a, 3)", "knots"),
        ("I(x / 1e200)", "too small"),
        ("relevel(g, 'z')", "Unknown level 'z'"),
        ("sclae(x)", "Did you mean 'scale'"),
        ("stie", "Did you mean 'site'"),
    ],
)
def test_a_faulty_term_is_refused_with_the_way_out(right, message):
    with pytest.raises(bb.BayesbinError, match=message):
        design(right)


@pytest.mark.parametrize("shape", ["y ~ {}", "y ~ I({})", "y ~ a + offset({})", "{} ~ a"])
@pytest.mark.parametrize(
    "code",
    [
        "open('ran', 'w')",
        "x.tofile('ran')",
        "np.save('ran', x)",
        "{x.tofile('ran')}",
        "__import__('os').mkdir('ran')",
        "(lambda: open('ran', 'w'))()",
        "[open('ran', 'w') for i in x]",
        "`open('ran', 'w')`",
        "scale(x, center=open('ran', 'w'))",
    ],
)
def test_no_formula_runs_code(shape, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bb.BayesbinError):
        bb.Model(shape.format(code), DATA)
    assert not list(tmp_path.iterdir())


RATIOS = pd.DataFrame({"y": [0, 1, 1, 0, 1, 0], "u": [0, 2, 3, 1, 0, 4], "v": [0, 1, 4, 2, 1, 1]})


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ I(u / v > 1)",
        "y ~ I(!(u / v == 2))",
        "y ~ I((u / v) %in% c(0, 2))",
        "y ~ I(u / v > 1 | v > 1)",
        "y ~ I(v < 2 & u / v > 1)",
        "y ~ ifelse(u / v, 1, 0)",
        "y ~ factor(u / v > 1)",
        "y ~ factor(sqrt(u - 1))",
        "I(u / v > 1) ~ y",
    ],
)
def test_an_undefined_value_does_not_turn_into_false_or_the_reference(formula):
    with pytest.raises(bb.BayesbinError, match=r"undefined|not all finite"):
        bb.Model(formula, RATIOS)


@pytest.mark.parametrize(
    ("term", "first"),
    [("I(v > 0 & u / v > 1)", 0), ("I(u / v > 1 | v == 0)", 1), ("ifelse(v > 0, u / v > 1, 0)", 0)],
)
def test_a_condition_can_guard_against_an_undefined_value(term, first):
    assert bb.Model(f"y ~ {term}", RATIOS).spec.data.rows.matrix[:, 1].tolist() == [
        first,
        1,
        0,
        0,
        0,
        1,
    ]
