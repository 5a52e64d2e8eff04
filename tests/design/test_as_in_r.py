"""A formula means what it means in R, or is refused for the true reason."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesbin as bb
from tests.cases import by_measure, two_arms

ROW = np.arange(120)
DATA = pd.DataFrame(
    {
        "y": 1 * ((ROW**2 + ROW // 7) % 5 < 2),
        "a": ROW % 2,
        "x": 20 + ROW * 37 % 61,
        "k": ROW // 3 % 4,
        "f": np.array(["p", "q", "r"])[ROW // 5 % 3],
        "dose": np.where(ROW % 2, 1 + ROW % 7, np.nan),
        "w": np.where(ROW % 20 < 9, 0, 1 + ROW * 13 % 50),
    }
).assign(h=lambda table: table.f.where(ROW % 11 > 0))
# The rows used, the coefficients and the deviance from glm in R 4.5.3.
FROM_R = [
    ("x %in% f", 120, 4, 165.083524),
    ("x %in% (f + a)", 120, 4, 165.347789),
    ("a * x %in% f", 120, 8, 164.084220),
    ("a + (x - 1)", 120, 2, 165.199427),
    ("x * (f + 0)", 120, 6, 164.824002),
    ("(a + k) / x", 120, 4, 163.583625),
    ("ifelse(a == 1, dose, 0)", 120, 2, 165.357071),
    ("ifelse(a == 1, scale(dose), 0)", 120, 2, 165.327525),
    ("ifelse(k > 0, x, NA)", 90, 2, 123.743390),
    ("is.na(h)", 120, 2, 165.152305),
    ("is.na(dose) + ifelse(is.na(dose), 0, dose)", 120, 3, 165.294439),
    ("I(dose > 3 | k == 0)", 80, 2, 109.065241),
    ("I(dose > 3 & k > 0)", 80, 2, 105.326302),
    ("I(h == 'p')", 109, 2, 149.927758),
    ("I(h %in% c('p'))", 120, 2, 165.376189),
    ("I(k %in% 1:2)", 120, 2, 162.791485),
    ("I(k %in% c(0, 2:3))", 120, 2, 158.475576),
    ("I(k %in% (1 * 2))", 120, 2, 164.969356),
    ("poly(x, 2, raw=T)", 120, 3, 165.179877),
    ("scale(x, F, T)", 120, 2, 165.212997),
    ("cut(x, breaks=c(0, 40, 60, 99))", 120, 3, 164.354011),
    ("cut(x, c(20, 40, Inf), right=FALSE)", 120, 2, 164.448470),
    ("cut(k, c(0, 1, 3), include.lowest=TRUE)", 120, 2, 165.218794),
    ("ns(w, 3)", 120, 4, 163.625634),
    ("ns(w, 5)", 120, 6, 163.522250),
    ("bs(w, df=6)", 120, 7, 162.779504),
    ("x:ifelse(a == 1, TRUE, FALSE)", 120, 3, 165.202034),
]


@pytest.mark.parametrize(("right", "rows", "coefficients", "deviance"), FROM_R)
def test_a_formula_gives_the_fit_that_r_gives(right, rows, coefficients, deviance):
    fit = bb.logistic(f"y ~ {right}", DATA).fit_ml()
    assert (len(fit.spec.frame.used), len(fit.summary())) == (rows, coefficients)
    assert fit.deviance == pytest.approx(deviance, abs=1e-5)
    assert_allclose(fit.predict(DATA).estimate, fit.predict().estimate)
    assert fit.predict(DATA).estimate.count() == rows


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ relevel(factor(k), ref=2)", "position, which is the level '1'.*ref='2'"),
        ("y ~ relevel(f, ref=2)", "ref='q'"),
        ("y ~ x - offset(k)", r"offset\(-z\)"),
        ("y ~ x + offset(k) - offset(k)", "stands by itself"),
        ("y ~ I(k %in% 2 * 2)", "brackets"),
        ("y ~ I(k %in% 1:2 + 1)", "brackets"),
        ("y ~ I(k %in% 1:99999999)", "past the limit"),
        ("y ~ 1 * x", "has no term"),
        ("y ~ cut(x, 3)", "depends on the range"),
        ("y ~ cut(x, c(20, 50, 99))", "20 lies in none.*include.lowest"),
        ("y ~ ifelse(a, T, F)", "TRUE and FALSE"),
        ('y ~ C(f, Treatment("q"))', r"relevel\(f, ref="),
        ("y ~ C(f, Sum)", r"relevel\(f, ref="),
        ('y ~ Q("a b")', "backticks"),
        ("p(y, k) ~ a", r"cbind\(events"),
        ('y["yes"] ~ a', "event='yes'"),
    ],
)
def test_what_differs_from_r_is_refused_with_our_spelling(formula, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model(formula, DATA)


@pytest.mark.parametrize("name", ["T", "F", "NA", "Inf", "Sum", "p"])
def test_a_column_may_share_its_name_with_one_of_rs_constants(name):
    model = bb.Model(f"y ~ {name} + log({name}) + poly(k, 2, raw=T)", DATA.assign(**{name: DATA.x}))
    assert_allclose(model.spec.data.rows.matrix[:, 2], np.log(DATA.x))


def test_bands_are_named_as_in_r_and_groups_may_be_a_factor():
    design = bb.Model("y ~ 0 + cut(x, c(0, 40, Inf)) + (1 | factor(k))", DATA).spec.design
    assert design.names == ["cut(x, c(0, 40, Inf))[(0,40]]", "cut(x, c(0, 40, Inf))[(40,Inf]]"]
    assert list(design.groups[0].levels) == ["0", "1", "2", "3"]


def test_values_that_a_formula_does_without_are_counted_and_never_invented():
    fit = bb.logistic("y ~ a + ifelse(a == 1, dose, 0)", DATA).fit_ml()
    assert "missing values that the formula fills in (dose: 60)" in str(fit)
    with pytest.raises(bb.BayesbinError, match="needs 'dose'"):
        fit.effects("a")
    risks = by_measure(fit.effects("a", population="exposed"))[["risk0", "risk1"]]
    assert_allclose(risks, DATA.groupby("a").y.mean(), atol=1e-7)


def test_people_are_not_sorted_by_an_exposure_that_some_lack():
    with pytest.raises(bb.BayesbinError, match="'h' is missing"):
        bb.classical.two_by_two("y ~ I(h %in% 'p')", DATA)
    with pytest.raises(bb.BayesbinError, match="'h' is missing"):
        bb.logistic("y ~ I(h %in% 'p')", DATA).fit_ml().effects("h", population="exposed")


def test_firths_fit_has_the_limits_and_tests_of_logistf():
    fit = bb.logistic("y ~ a", two_arms([0, 5], 10), trials="n").fit_ml(firth=True)
    figures = fit.summary()[["estimate", "ci_lower", "ci_upper", "p_value"]]
    intercept = [-3.04452244, -7.90127716, -0.99641292, 0.00082626965]
    assert_allclose(figures, [intercept, [3.04452244, 0.60367607, 7.99153393, 0.01100373]], 1e-5)
    assert fit.conditional_effects().ci_lower.item() == pytest.approx(np.exp(0.60367607), 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "term",
    ["is.na(dose)", "ifelse(assoc == 1, dose, 0)", "I(educ > 4 | dose > 2)", "I(dose %in% 1:2)"],
)
def test_a_term_that_does_without_missing_values_has_a_posterior_and_saves(wells, term, tmp_path):
    data = wells.assign(dose=wells.arsenic.round().where(wells.assoc == 1))
    model = bb.logistic(f"switch ~ ns(dist, 2) + {term}", data)
    model.fit(random_seed=1).save(tmp_path / "fit.nc")
    got, want = bb.load(tmp_path / "fit.nc").summary(), model.fit_ml().summary()
    assert ((got.estimate - want.estimate).abs() < 0.25 * want.std_error).all()
