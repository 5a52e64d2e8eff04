"""Effects for the population of groups, and from fixed numbers of cases and controls."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from benchmarks.calibration.truth import RISK
from tests.cases import assert_quantile, by_measure

SITES = pd.DataFrame({"g": np.arange(10) // 2, "a": [0, 1] * 5, "y": 3, "n": 10})


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log", "identity"])
def test_risks_are_integrated_over_the_groups_distribution(link):
    """Prior draws need no compiling, and are averaged as a posterior's are."""
    centre, sd = {"identity": (0.3, 0.2), "log": (-0.7, 0.6)}.get(link, (-1, 2))
    priors = {
        "Intercept": bb.Normal(centre, 0.05),
        "a": bb.Normal(0.1, 0.02),
        "sd(g)": bb.HalfNormal(sd),
    }
    model = bb.Model("y ~ a + (1 | g)", SITES, link=link, trials="n", exposure="a", priors=priors)
    fit = model.sample_prior(draws=25, random_seed=1)
    coef, spread = (
        fit.solution.coefficients.points[:, :2],
        np.exp(fit.solution.coefficients.points[:, 2:3]),
    )
    grid = np.linspace(-9, 9, 40_001)
    with np.errstate(over="ignore"):
        risks = RISK[link](coef.cumsum(axis=1).T[..., None] + spread * grid)
    weights = stats.norm.pdf(grid) * ((risks >= 0) & (risks <= 1)).all(axis=0)
    want = (np.clip(risks, 0, 1) * weights).sum(axis=2) / weights.sum(axis=1)
    got = fit.effects().draws
    np.testing.assert_allclose(
        [got.risk0.values.ravel(), got.risk1.values.ravel()], want, rtol=2e-3
    )


def test_varying_slopes_and_crossed_groups_are_integrated_too():
    data = pd.concat([SITES.assign(h=h) for h in range(3)], ignore_index=True)
    model = bb.logistic("y ~ a + (1 + a | g) + (1 | h)", data, trials="n")
    fit = model.sample_prior(draws=25, random_seed=1)
    reported = (
        pd.DataFrame(fit.solution.reported.points, columns=model.spec.data.parameter_names)
        .to_numpy()
        .T
    )
    intercept, slope, sd, sd_slope, sd_h, correlation = reported
    variance = sd**2 + sd_slope**2 + 2 * correlation * sd * sd_slope

    def integral(mean, variance):
        grid = np.linspace(-9, 9, 4001)[:, None]
        return np.average(special.expit(mean + variance**0.5 * grid), 0, stats.norm.pdf(grid[:, 0]))

    got = fit.effects("a").draws.risk1.values.ravel()
    np.testing.assert_allclose(got, integral(intercept + slope, variance + sd_h**2), rtol=2e-3)
    own = fit.idata.posterior["Intercept|h"].values[..., 0].ravel()
    got = fit.effects("a", by="h").draws.risk1.sel(h=0).values.ravel()
    np.testing.assert_allclose(got, integral(intercept + slope + own, variance), rtol=2e-3)


CASE_CONTROL = pd.DataFrame({"y": [1, 1, 0, 0], "a": [1, 0, 1, 0], "n": [120, 80, 90, 210]})


def retrospective_risks(prevalence=0.1):
    """Bayes's rule, from the share exposed among cases and among controls."""
    rng = np.random.default_rng(0)
    cases, controls = (
        prevalence * rng.beta(120, 80, 10**5),
        (1 - prevalence) * rng.beta(90, 210, 10**5),
    )
    return (prevalence - cases) / (1 - cases - controls), cases / (cases + controls)


@pytest.mark.parametrize("covariates", ["sampled", "fixed"])
def test_case_control_intervals_hold_the_numbers_of_cases_and_controls_fixed(covariates):
    model = bb.logistic("y ~ a", CASE_CONTROL, weights="n", case_control=True, prevalence=0.1)
    risk0, risk1 = retrospective_risks()
    fit = model.fit(random_seed=1)
    draws = fit.effects(covariates=covariates).draws
    errors = by_measure(model.fit_ml().effects(covariates=covariates), "std_error")
    for name, want in {"risk0": risk0, "risk1": risk1, "RD": risk1 - risk0}.items():
        assert errors[name] == pytest.approx(want.std(), rel=0.03)
        for q in (0.025, 0.975):
            assert_quantile(draws[name], q, np.quantile(want, q))
    for one in (fit, model.fit_ml()):
        assert one.predict({"a": [0]}).std_error[0] == pytest.approx(risk0.std(), rel=0.08)


def test_the_overall_risk_of_case_control_data_is_the_prevalence():
    sample = bb.load_data("wcgs").groupby("chd69").sample(250, random_state=1)
    model = bb.logistic("chd69 ~ dibpat + age", sample, case_control=True, prevalence=0.08)
    observed = model.fit(random_seed=1).attributable_fraction("dibpat").draws.risk1
    np.testing.assert_allclose(observed, 0.08)
