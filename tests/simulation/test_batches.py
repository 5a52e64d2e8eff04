"""Data sets that are fitted together get what each would get alone."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin import simulation as sim
from bayesbin.inference.gauss_likelihood import GaussLikelihood
from bayesbin.inference.samplers.importance.stacked import sample_stacked
from bayesbin.inference.stack import Stack
from bayesbin.simulation.analysis import MethodRunner
from bayesbin.simulation.data_set import DataSet
from bayesbin.simulation.plan import Batch, Plan
from bayesbin.simulation.simple_regression import SimpleRegression
from tests.cases import FIGURES, two_arms

GIVEN = {"Intercept": bb.Normal(0, 2.5), "x": bb.Normal(0.5, 1)}
TRIAL = sim.two_arm_trial(0.3, 0.15, treated_share=0.4)
LINE = sim.regression("y ~ x", {"Intercept": -2, "x": 0.4}, {"x": stats.norm(1, 2)}, values=(0, 1))
COIN = sim.regression("y ~ x", {"Intercept": -1, "x": 0.4}, {"x": stats.bernoulli(0.5)})
SHARES = np.array([0.5, 0.025, 0.975])


def stacked(*models):
    with np.errstate(all="ignore"):
        posteriors = [model.spec.log_posterior() for model in models]
        return sample_stacked(posteriors, 1000, range(len(models)))


def data_set(scenario, n, seed):
    return DataSet(scenario, scenario.realise(n, np.random.default_rng(seed), None)[0])


@pytest.mark.slow
@pytest.mark.parametrize("n", [10, 300])
def test_a_studys_limits_are_those_found_by_integration(n):
    options = {"sizes": n, "replicates": 3, "quantities": ["x", "RD", "RR"], "random_seed": 1}
    study = bb.simulate(LINE, {"given": sim.Bayes(GIVEN)}, **options)
    for replicate, rows in study.results.groupby("replicate"):
        x, y = study.data(n, replicate)[["x", "y"]].to_numpy().T
        reach = np.linspace(-1, 1, 150) * (9 if n == 10 else 1)
        centre, slope = (g.ravel() for g in np.meshgrid(-1.6 + 1.3 * reach, 0.4 + 0.6 * reach))
        eta = centre[:, None] + np.outer(slope, x - x.mean())
        height = eta @ y - np.logaddexp(0, eta).sum(axis=1)
        mass = special.softmax(height - (centre / 2.5) ** 2 / 2 - (slope - 0.5) ** 2 / 2)
        risk0, risk1 = (special.expit(centre + slope * (at - x.mean())) for at in (0, 1))
        # Each cell's mass is spread over its width, or the slope would move in whole steps.
        spread = np.random.default_rng(0).uniform(-0.5, 0.5, len(slope)) * 0.6 * np.diff(reach)[0]
        values = {"x": slope + spread, "RD": risk1 - risk0, "RR": risk1 / risk0}
        for row in rows.itertuples():
            below = mass @ (
                values[row.quantity][:, None] < [row.estimate, row.ci_lower, row.ci_upper]
            )
            assert (np.abs(below - SHARES) < 2 * np.sqrt(SHARES * (1 - SHARES) / 1000)).all()


@pytest.mark.parametrize("scenario", [TRIAL, COIN])
@pytest.mark.parametrize("link", ["logit", "cloglog", "log"])
def test_betas_on_the_risks_give_a_study_the_conjugate_limits(scenario, link):
    method = sim.Bayes({"risk0": bb.Beta(11, 32), "risk1": bb.Beta(1, 1)}, link=link)
    options = {"sizes": 40, "replicates": 4, "quantities": ["risk0", "risk1"], "random_seed": 1}
    study = bb.simulate(scenario, {"betas": method}, **options)
    for row in study.results.itertuples():
        data, arm = study.data(40, row.replicate), int(row.quantity[-1])
        y, (a, b) = data.y[data[scenario.exposure] == arm], [(11, 32), (1, 1)][arm]
        exact = stats.beta(a + y.sum(), b + len(y) - y.sum())
        below = exact.cdf([row.estimate, row.ci_lower, row.ci_upper])
        assert (np.abs(below - SHARES) < 3 * np.sqrt(SHARES * (1 - SHARES) / 1000)).all()


def test_saturated_posteriors_are_the_betas_that_flat_priors_give():
    events, flat = np.array([[1, 5, 20], [9, 2, 28]]), {"g": bb.Flat(), "Intercept": bb.Flat()}
    tables = [pd.DataFrame({"g": list("abc"), "y": y, "n": 30}) for y in events]
    models = [bb.logistic("y ~ g", table, trials="n", priors=flat) for table in tables]
    for model, sample, y in zip(models, stacked(*models), events, strict=True):
        coef = model.spec.scaling.coefficients(sample.theta)
        risks = special.expit(coef[:, :1] + coef * [0, 1, 1])
        for share in SHARES:
            below = sample.weights @ (risks < stats.beta(y, 30 - y).ppf(share))
            assert (np.abs(below - share) < 3 * np.sqrt(share * (1 - share) / 1000)).all()
        assert sample.ess >= 1000


@pytest.mark.parametrize(
    ("events", "options"),
    [
        ([20, 10], {"link": "log"}),
        ([0, 0], {}),
        ([0, 10], {"priors": {"Intercept": bb.Flat(), "a": bb.Flat()}}),
        ([0, 10], {"priors": {"a": bb.Cauchy(0, 2.5)}}),
        ([5, 25], {"priors": {"a": bb.Cauchy(0, 0.05)}}),
        ([5, 25], {"priors": {"a": bb.Mixture([0.9, 0.1], [bb.Normal(0, 0.1), bb.Normal(0, 3)])}}),
    ],
)
def test_a_boundary_a_long_tail_or_a_second_mode_is_left_to_a_single_fit(events, options):
    hard = bb.Model("y ~ a", two_arms(events, [40, 40]), trials="n", **options)
    easy = bb.logistic("y ~ a", two_arms([20, 10], [40, 40]), trials="n")
    assert [sample is None for sample in stacked(hard, easy)] == [True, False]


@pytest.mark.parametrize("events", [0, 3, 200])
def test_a_gauss_rule_gives_the_likelihood_and_knows_where_it_does_not(events):
    x = np.random.default_rng(1).normal(size=500)
    model = bb.logistic("y ~ x", {"x": x, "y": np.arange(500) < events})
    rule = GaussLikelihood.of(Stack.of([model.spec.log_posterior()]))
    theta = np.array([[-2, 0.5], [0.3, -1]])
    eta = theta[:, :1] + theta[:, 1:] * stats.zscore(x)
    want = eta[:, :events].sum(axis=1) - np.logaddexp(0, eta).sum(axis=1)
    np.testing.assert_allclose(rule.at_each(0, theta), want, atol=1e-4)
    assert rule.is_accurate(0, theta) and not rule.is_accurate(0, theta * [1, 10])


@pytest.mark.parametrize(
    ("scenario", "method"),
    [
        (TRIAL, sim.Bayes()),
        (TRIAL, sim.Bayes({"treated": bb.StudentT(4, 0.2, 1)}, link="cloglog")),
        (LINE, sim.Bayes(GIVEN, link="probit")),
        (TRIAL, sim.Bayes({"risk0": bb.Beta(11, 32)})),
        (COIN, sim.Bayes({"risk0": bb.Beta(11, 32), "risk1": bb.Beta(2, 3)}, link="probit")),
    ],
)
def test_bare_arrays_give_the_log_posterior_of_the_data_sets_own_model(scenario, method):
    simple = SimpleRegression.of(method, data_set(scenario, 50, 0), WeakKeyDictionary())
    other, theta = data_set(scenario, 50, 1), np.random.default_rng(0).normal(size=(20, 2)) / 2
    posterior, scaling = simple.log_posterior(other.source)
    spec = other.model(method).with_priors(method.priors).spec
    np.testing.assert_allclose(scaling.coefficients(theta), spec.scaling.coefficients(theta))
    np.testing.assert_allclose(
        posterior.log_density(theta), spec.log_posterior().log_density(theta)
    )


@pytest.mark.parametrize(
    ("scenario", "method"),
    [
        (LINE, sim.Bayes()),
        (LINE, sim.Bayes({"x": bb.Normal(0, 1)})),
        (LINE, sim.Bayes(GIVEN, formula="y ~ x + offset(x)")),
        (LINE, sim.ML(formula="y ~ scale(x)")),
        (LINE, sim.ML(formula="I(1 - y) ~ x")),
        (TRIAL, sim.Bayes({"treated": bb.Interval("RD", -0.2, 0.1)})),
        (TRIAL, sim.Bayes(link="identity")),
        (TRIAL, sim.ML(firth=True)),
        (TRIAL, sim.ML(covariance="HC3")),
    ],
)
def test_what_depends_on_more_than_the_rows_gets_a_model_of_its_own(scenario, method):
    assert SimpleRegression.of(method, data_set(scenario, 50, 0), WeakKeyDictionary()) is None


@pytest.mark.parametrize(("scenario", "n"), [(TRIAL, 16), (LINE, 7)])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_maximum_likelihood_is_that_of_single_fits_with_the_same_failures(
    scenario, n, link, monkeypatch
):
    options = {"sizes": n, "replicates": 15, "random_seed": 1}
    together = bb.simulate(scenario, {"ml": sim.ML(link=link)}, **options).results
    monkeypatch.setattr(SimpleRegression, "of", lambda *given: None)
    alone = bb.simulate(scenario, {"ml": sim.ML(link=link)}, **options).results
    assert together.failure.equals(alone.failure) and 0 < (alone.failure == "").mean() < 1
    np.testing.assert_allclose(together[FIGURES], alone[FIGURES], rtol=1e-4, atol=1e-6)


def test_a_covariate_that_does_not_vary_is_a_counted_failure():
    scenario = sim.regression("y ~ x", {"Intercept": 0, "x": 1}, {"x": stats.bernoulli(0.5)})
    study = bb.simulate(scenario, {"b": sim.Bayes(GIVEN)}, sizes=3, replicates=12, random_seed=1)
    constant = [study.data(3, r).x.nunique() == 1 for r in range(12)]
    failures = study.results.query("quantity == 'RD'").failure
    assert 0 < sum(constant) < 12 and failures.str.contains("constant").tolist() == constant


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "priors"), [(TRIAL, {}), (LINE, GIVEN), (sim.confounded_cohort(), {})]
)
def test_no_digit_depends_on_the_batches(scenario, priors, monkeypatch):
    methods = {"ml": sim.ML(), "bayes": sim.Bayes(priors), "robust": sim.ML(covariance="HC0")}
    options = {"sizes": [12, 300], "replicates": 20, "random_seed": 1}
    whole = bb.simulate(scenario, methods, **options).results
    backwards = [Batch(n, r, r + 1) for r in reversed(range(20)) for n in options["sizes"]]
    monkeypatch.setattr(Plan, "batches", lambda plan: backwards)
    singly = bb.simulate(scenario, methods, **options).results
    pd.testing.assert_frame_equal(singly, whole, check_exact=True)


@pytest.mark.slow
def test_workers_that_each_meet_a_table_give_it_the_same_figures():
    options = {"sizes": 30, "replicates": 80, "random_seed": 1}
    one, two = (bb.simulate(TRIAL, n_jobs=jobs, **options).results for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_each_table_of_a_trial_is_fitted_once(monkeypatch):
    fitted, original = [], MethodRunner.of_each

    def counted(analysis, data_sets):
        fitted.extend(data_sets)
        return original(analysis, data_sets)

    monkeypatch.setattr(MethodRunner, "of_each", counted)
    options = {"sizes": 30, "replicates": 60, "quantities": "RD", "random_seed": 1}
    study = bb.simulate(TRIAL, {"ml": sim.ML()}, **options)
    risks = np.array([study.data(30, r).groupby("treated").y.mean() for r in range(60)])
    assert len(fitted) == len(np.unique(risks, axis=0)) < 40
    exists = study.results.failure == ""
    assert exists.sum() > 40
    np.testing.assert_allclose(study.results.estimate[exists], np.diff(risks)[exists, 0], atol=1e-8)
