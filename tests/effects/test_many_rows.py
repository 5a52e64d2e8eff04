"""The shortcuts that large tables take, against the same calls without them."""

import numpy as np
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin.effects import estimand
from bayesbin.effects.averaging import Averaging
from bayesbin.effects.measures import MEASURES
from bayesbin.effects.polynomial_average import expanded_average
from bayesbin.effects.quick_summaries import quick_summaries
from bayesbin.links import LINKS
from bayesbin.model.estimation import rowwise
from benchmarks.harness import cohort
from tests.cases import FIGURES

pytestmark = pytest.mark.filterwarnings("ignore::bayesbin.BayesbinWarning")


def fitted(terms, **options):
    data = cohort(4000, 3, family=options.get("family", "binomial"))[1]
    data = data.assign(year=2000 + data.x1, older=data.x2 > 1)
    return bb.Model(f"y ~ {terms}", data, exposure="x0", **options).fit(draws=250, random_seed=1)


def both_ways(monkeypatch, module, shortcut, call):
    """Check that the figures agree, and return what the shortcut gave at each call."""
    direct, given, original = call(), [], getattr(module, shortcut)

    def recorded(*arguments):
        given.append(original(*arguments))
        return given[-1]

    monkeypatch.setattr(module, shortcut, recorded)
    monkeypatch.setattr(module, "LARGE", 0)
    quick = call()
    assert quick.drop(columns=FIGURES).equals(direct.drop(columns=FIGURES))
    assert quick[FIGURES].isna().equals(direct[FIGURES].isna())
    errors = (quick[FIGURES] - direct[FIGURES]).abs().div(direct.std_error, axis=0)
    assert errors.max().max() < 3e-3
    return given


MODELS = [{"link": link} for link in LINKS] + [{"family": "poisson"}, {"family": "gaussian"}]


@pytest.mark.slow
@pytest.mark.parametrize("options", MODELS, ids=str)
@pytest.mark.parametrize("call", ["predict", "individual_effects"])
def test_rows_have_the_same_figures_in_single_precision(monkeypatch, options, call):
    fit = fitted("x0 + year + x2", **options)
    rows = {"x0": np.arange(300) % 2, "year": np.linspace(1998, 2002, 300), "x2": np.ones(300)}
    rows["x2"][:20] = np.linspace(-300, 300, 20)  # risks that are invalid, or all but 0 or 1
    asked = both_ways(
        monkeypatch, rowwise, "quick_summaries", lambda: getattr(fit, call)(new_data=rows)
    )
    assert np.isfinite(asked[0][20:]).any()


def test_quick_summaries_match_numpy_or_are_withheld():
    coef = np.random.default_rng(0).normal([-1, 0], [0.1, 1], (4000, 2))
    rows = DesignMatrix(np.array([[1, 0], [1, 0.3], [1, 2.5], [1, 40], [0, 0]]), np.zeros(5))
    with numerical_work():
        got = quick_summaries(LINKS["logit"], [rows], [MEASURES["risk0"]], coef, 0.9)[:, 0]
    risks = special.expit(rows.eta(coef))[:, :2]
    median, lower, upper = np.quantile(risks, [0.5, 0.05, 0.95], axis=0)
    want = [median, stats.median_abs_deviation(risks, scale="normal"), lower, upper]
    np.testing.assert_allclose(got[:2].T, want, rtol=1e-4)
    assert np.isnan(got[2:]).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "options", "asked", "is_shifted"),
    [
        ("x0 + x1 + x2", {}, {}, True),
        ("x0 + x1 + I(x1^2) + x2", {"link": "probit"}, {"by": "older"}, True),
        ("x0 * x1 + x2", {}, {"exposure": "x0"}, True),
        ("x0 + x1 + x2", {"link": "log"}, {"grid": np.linspace(-30, 30, 30)}, None),
        ("x0 + x1 + x2", {"family": "poisson"}, {}, True),
        ("x0 + x1 * x2", {}, {}, False),
    ],
)
def test_a_curve_is_the_same_from_a_few_shifts(monkeypatch, terms, options, asked, is_shifted):
    fit, asked = fitted(terms, **options), {"grid": 24, "covariates": "fixed"} | asked
    given = both_ways(
        monkeypatch, estimand, "shifted_averages", lambda: fit.curve("x1", **asked).summary()
    )
    assert is_shifted in (None, given[-1] is not None)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["dydx", "eydx"])
def test_slopes_are_the_same_from_the_polynomial(monkeypatch, kind):
    fit = fitted("x0 + x1 + x2")

    def slopes():
        return fit.slopes("x1", kind=kind, covariates="fixed").summary()

    assert both_ways(monkeypatch, estimand, "expanded_average", slopes)[0] is not None


@pytest.mark.slow
@pytest.mark.parametrize("step", [1e-4, 1e-8])
def test_the_bootstrap_of_a_tiny_difference_matches_exact_dirichlet_weights(step):
    rng = np.random.default_rng(0)
    x, ones = rng.normal(size=5000), np.ones(5000)
    scenarios = [DesignMatrix(np.column_stack([ones, x + h]), 0 * x) for h in (-step, step)]
    coef = rng.normal([-1, 0.8], 0.01, (2000, 2))
    with numerical_work():
        fixed, sampled = (
            np.diff(
                expanded_average(Averaging(special.expit, scenarios, ones, ones, s), coef, True)
            )
            for s in (None, (1,))
        )
    slopes = coef[:, 1:] * stats.logistic.pdf(coef @ [ones, x])
    np.testing.assert_allclose(fixed[:, 0] / (2 * step), slopes.mean(axis=1), atol=2e-6)
    exact = np.vecdot(slopes, rng.dirichlet(ones, 2000)) - slopes.mean(axis=1)
    assert stats.ks_2samp((sampled - fixed)[:, 0] / (2 * step), exact).pvalue > 0.01


@pytest.mark.slow
def test_an_interpolated_curve_keeps_the_error_from_sampling_people(monkeypatch):
    model = fitted("x0 + x1 + x2").model
    # With coefficients that hardly vary, the spread is that of a mean of 4,000 people's risks.
    fit = model.from_draws(np.random.default_rng(0).normal([-1, 0.5, 0.4, 0.8], 1e-4, (2, 1000, 4)))
    monkeypatch.setattr(estimand, "LARGE", 0)
    grid, data = np.linspace(-2, 2, 24), model.spec.frame.table
    risks = special.expit(np.add.outer(0.4 * grid, (-1 + 0.5 * data.x0 + 0.8 * data.x2).to_numpy()))
    draws = fit.curve("x1", grid=grid).draws["risk"].values.reshape(2000, -1)
    np.testing.assert_allclose(draws.std(axis=0), stats.sem(risks, axis=1), rtol=0.06)
    np.testing.assert_allclose(draws.mean(axis=0), risks.mean(axis=1), atol=3e-4)
