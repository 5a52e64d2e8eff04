import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesbin as bb
from benchmarks.calibration.robustness import departure
from tests.cases import STORED, assert_posterior, posterior_model, read, table_t

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The effect of Potentials")]


@pytest.mark.parametrize("name", ["prior_study_n100", "wells_log_exposure", "both_bounds_identity"])
def test_plain_pymc_gives_the_same_posterior(name):
    model = posterior_model(name)
    with model.to_pymc():
        idata = pm.sample(chains=4, random_seed=1, progressbar=False)
        few = idata.isel(draw=slice(50))
        pm.compute_log_likelihood(few, progressbar=False)
        simulated = pm.sample_posterior_predictive(few, random_seed=1, progressbar=False)
    assert_posterior(name, model.from_draws(idata))
    ours = model.from_draws(few).idata.log_likelihood[model.spec.data.outcome_name]
    np.testing.assert_allclose(few.log_likelihood[model.spec.data.outcome_name], ours, atol=1e-9)
    events = simulated.posterior_predictive[model.spec.data.outcome_name].sum("obs")
    assert abs(events.mean() - model.spec.frame.events.sum()) < 0.5 * events.std()


def test_priors_are_named_variables():
    model = bb.logistic("y ~ a + I(z / 2)", table_t(), priors={"a": bb.Normal(0, 0.5)}).to_pymc()
    assert "a ~ Normal(0, 0.5)" in model.str_repr()
    assert len(model.free_RVs) == 3
    assert list(model.coords["term"]) == ["Intercept", "a", "I(z / 2)"]


def density_differences(model, position):
    """PyMC's log density less ours, at several points. They agree if these are all the same."""
    pymc_model = model.to_pymc()
    names = [variable.name for variable in pymc_model.free_RVs]
    density = pymc_model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    outputs = pymc_model.replace_rvs_by_values([pymc_model[name] for name in names])
    values = pymc_model.compile_fn(outputs, inputs=pymc_model.value_vars, mode="FAST_COMPILE")
    rng, start = np.random.default_rng(0), pymc_model.initial_point()
    points = [{k: v + rng.normal(0, 0.3, np.shape(v)) for k, v in start.items()} for _ in range(4)]
    return [
        density(point) - position(dict(zip(names, values(point), strict=True))) for point in points
    ]


def test_a_weighted_negative_binomial_has_the_density_that_scipy_gives():
    data = read("quine.csv")[["days"]].value_counts().reset_index()
    prior = {"Intercept": bb.Normal(2, 1)}
    model = bb.Model("days ~ 1", data, family="negative_binomial", weights="count", priors=prior)

    def by_hand(values):
        eta, noise = values.values()
        size = noise**-2.0
        likelihood = data["count"] @ stats.nbinom(size, size / (size + np.exp(eta))).logpmf(
            data.days
        )
        return likelihood + stats.norm(2, 1).logpdf(eta) - noise

    np.testing.assert_allclose(density_differences(model, by_hand), 0, atol=1e-3)


def test_varying_intercepts_have_the_density_that_scipy_gives():
    data = read("cbpp.csv")
    priors = {"Intercept": bb.Normal(0, 2), "sd(herd)": bb.HalfNormal(1)}
    model = bb.logistic("incidence ~ (1 | herd)", data, trials="size", priors=priors)

    def by_hand(values):
        intercept, sd, z = values.values()
        risk = stats.logistic.cdf(intercept + sd * z[data.herd - 1])
        prior = (
            stats.norm(0, 2).logpdf(intercept)
            + stats.halfnorm.logpdf(sd)
            + stats.norm.logpdf(z).sum()
        )
        return stats.binom.logpmf(data.incidence, data["size"], risk).sum() + prior

    np.testing.assert_allclose(density_differences(model, by_hand), 0, atol=1e-5)


def test_arviz_takes_idata_as_it_is():
    data = table_t("trials")
    fit = bb.logistic("y ~ a", data, trials="n").fit(random_seed=1)
    assert list(az.summary(fit.idata).index) == ["coef[Intercept]", "coef[a]"]
    coef = fit.idata.posterior["coef"][2, 7].values
    want = stats.binom.logpmf(data.y, data.n, stats.logistic.cdf(coef[0] + coef[1] * data.a))
    np.testing.assert_allclose(fit.idata.log_likelihood["y"][2, 7], want)
    assert az.loo(bb.logistic("y ~ a", table_t()).fit(random_seed=1).idata).n_data_points == 100


def test_the_joint_default_prior_is_held_too():
    data = table_t().assign(x=np.linspace(100, 101, 100))
    model = bb.logistic("y ~ a * z + x + I(x^2)", data)
    with model.to_pymc():
        theirs = pm.draw(pm.modelcontext(None)["coef"], 4000, random_seed=1, mode="FAST_COMPILE")
    ours = model.sample_prior(random_seed=1).idata.posterior["coef"].values.reshape(4000, -1)
    # The linear predictor feels the coefficients' correlations, which their marginals would not.
    for row in model.spec.data.rows.matrix[::33]:
        assert stats.ks_2samp(theirs @ row, ours @ row).pvalue > 0.001


def test_a_learnt_scale_and_the_prior_on_the_log_odds_ratio_are_held_too():
    refit = bb.load(STORED / "format2_learnt.nc").model
    with refit.to_pymc() as model:
        idata = pm.sample(chains=4, random_seed=1, progressbar=False, target_accept=0.95)
    assert {"learnt_scale", "log_odds_ratio_prior"} <= set(model.named_vars)
    fits = refit.from_draws(idata), refit.fit(random_seed=1)
    assert departure(*(np.moveaxis(fit.solution.coefficients.by_chain, 2, 0) for fit in fits)) < 4.5
