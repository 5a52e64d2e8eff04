import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import bayesbin as bb
from bayesbin.classical import iptw
from tests.cases import by_measure, table_t


@pytest.fixture
def confounded():
    rng = np.random.default_rng(3)
    x = rng.normal(size=150)
    a = rng.binomial(1, special.expit(x))
    y = rng.binomial(1, special.expit(a + x - 0.5))
    return pd.DataFrame({"x": x, "a": a, "y": y, "site": np.arange(150) % 15})


@pytest.mark.parametrize("population", ["everyone", "exposed", "unexposed"])
@pytest.mark.parametrize(
    ("exposure", "other"), [("sex", "passenger_class"), ("passenger_class", "sex")]
)
def test_saturated_weights_equal_the_saturated_regression_with_its_errors(
    titanic, exposure, other, population
):
    formula = f"survived ~ {exposure} * {other}"
    fit = bb.logistic(formula, titanic).fit_ml(covariance="HC0")
    result = iptw(formula, titanic, exposure, population=population)
    pd.testing.assert_frame_equal(
        result.summary(), fit.effects(exposure, population=population).summary()
    )


@pytest.mark.parametrize("cluster", [None, "site"])
def test_errors_equal_the_infinitesimal_jackknife_of_the_whole_procedure(confounded, cluster):
    design, a, y = (
        sm.add_constant(confounded.x.to_numpy()),
        confounded.a.to_numpy(),
        confounded.y.to_numpy(),
    )

    def difference(mass):
        p = sm.GLM(a, design, sm.families.Binomial(), var_weights=mass).fit(tol=1e-12).mu
        return np.average(y, weights=mass * a / p) - np.average(y, weights=mass * (1 - a) / (1 - p))

    units = np.eye(150) if cluster is None else np.eye(15)[confounded.site].T
    whole = difference(np.ones(150))
    slopes = [(difference(1 + 1e-5 * unit) - whole) / 1e-5 for unit in units]
    want = np.linalg.norm(slopes) * (1 if cluster is None else np.sqrt(15 / 14))
    result = iptw("y ~ a + x", confounded, "a", cluster=cluster)
    assert by_measure(result)["RD"] == pytest.approx(whole)
    assert by_measure(result, "std_error")["RD"] == pytest.approx(want, rel=1e-4)


@pytest.mark.parametrize("covariance", ["HC0", "HC1", "HC2", "HC3"])
def test_without_covariates_every_sandwich_is_that_of_least_squares(covariance):
    data = table_t()
    want = sm.OLS(data.y, sm.add_constant(data.a)).fit(cov_type=covariance).bse["a"]
    assert by_measure(iptw("y ~ a", data, covariance=covariance), "std_error")[
        "RD"
    ] == pytest.approx(want)


def test_the_weights_and_the_balance_are_those_worked_by_hand():
    result = iptw("y ~ a + a:z", table_t("trials"), "a", trials="n")
    assert result.weights.weight.tolist() == pytest.approx([0.75, 1.5, 2, 2 / 3])
    assert result.weight_summary().effective_people[0] == pytest.approx(2500 / 62.5)
    (row,) = result.balance().itertuples()
    assert (row.before, row.after) == pytest.approx((0.4 / np.sqrt(0.2), 0), abs=1e-7)


def test_truncation_pulls_the_weights_in_to_their_percentiles(confounded):
    plain, pulled = (
        iptw("y ~ a + x", confounded, "a", truncate=t).weights.weight for t in (0, 0.05)
    )
    pd.testing.assert_series_equal(pulled, plain.clip(*plain.quantile([0.05, 0.95])))


def test_people_who_cannot_be_exposed_are_refused_unless_outside_the_population():
    cells = table_t("trials")[:3]
    with pytest.raises(bb.BayesbinError, match="no chance"):
        iptw("y ~ a + z", cells, "a", trials="n")
    result = iptw("y ~ a + z", cells, "a", trials="n", population="exposed")
    assert by_measure(result)["RD"] == pytest.approx(0.2)
    assert by_measure(result, "std_error")["RD"] == pytest.approx(np.sqrt(0.09 / 40 + 0.21 / 20))


def test_a_heavy_weight_is_warned_of():
    with pytest.warns(bb.BayesbinWarning, match="largest weight"):
        iptw("y ~ a + z", table_t("trials").assign(y=1, n=[200, 2, 50, 200]), "a", trials="n")
