import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayesbin as bb
from bayesbin._numerics.arrays import NUMPY
from benchmarks.calibration.robustness import departure
from tests.cases import LINKS, STORED, assert_posterior, posterior_model, read, table_t, two_arms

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
    assert not idata.sample_stats.diverging.any()
    ours = model.from_draws(few).idata.log_likelihood[model.spec.data.outcome_name]
    np.testing.assert_allclose(few.log_likelihood[model.spec.data.outcome_name], ours, atol=1e-9)
    events = simulated.posterior_predictive[model.spec.data.outcome_name].sum("obs")
    assert abs(events.mean() - model.spec.frame.events.sum()) < 0.5 * events.std()


@pytest.mark.parametrize(("link", "events"), [("log", [0, 15]), ("identity", [4, 0])])
def test_an_arm_at_the_boundary_makes_no_divergence(link, events):
    model = bb.Model("y ~ a", two_arms(events, [15, 15]), link=link, trials="n", exposure="a")
    with model.to_pymc():
        idata = pm.sample(chains=4, random_seed=1, progressbar=False)
    assert not idata.sample_stats.diverging.any()
    fits = model.from_draws(idata), model.fit(random_seed=1)
    assert departure(*(np.moveaxis(fit.solution.coefficients.by_chain, 2, 0) for fit in fits)) < 4.5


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


QUICK = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "progressbar": False}


def scattered(pymc_model, draws=200):
    """Every variable at points around the start, laid out as `pm.sample` would."""
    variables = pymc_model.free_RVs + pymc_model.deterministics
    outputs = pymc_model.replace_rvs_by_values(variables)
    values = pymc_model.compile_fn(outputs, inputs=pymc_model.value_vars, mode="FAST_COMPILE")
    rng, start = np.random.default_rng(0), pymc_model.initial_point()
    found = [
        values({k: v + rng.normal(0, 0.3, np.shape(v)) for k, v in start.items()})
        for _ in range(draws)
    ]
    posterior = {v.name: np.array([[one[j] for one in found]]) for j, v in enumerate(variables)}
    coords = {name: list(labels) for name, labels in pymc_model.coords.items()}
    dims = {name: list(some) for name, some in pymc_model.named_vars_to_dims.items()}
    return az.from_dict({"posterior": posterior}, coords=coords, dims=dims)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_the_log_prior_holds_every_prior(link):
    priors = {"Intercept": bb.Normal(0.1, 2), "period": bb.Normal(0, 0.5)}
    priors["sd(herd)"] = bb.HalfNormal(1)
    formula, data = "incidence ~ period + (1 | herd)", read("cbpp.csv")
    with bb.Model(formula, data, trials="size", link=link, priors=priors).to_pymc() as model:
        idata = pm.stats.compute_log_prior(scattered(model, 10), **QUICK)
    got = sum(v.values.reshape(10, -1).sum(axis=1) for v in idata.log_prior.data_vars.values())
    drawn = idata.posterior.isel(chain=0)
    (intercept, slope), sd = drawn["coef"].values.T, drawn["sd(herd)"].values
    want = (
        stats.norm(0.1, 2).logpdf(intercept + slope * np.average(data.period, weights=data["size"]))
        + stats.norm(0, 0.5).logpdf(slope)
        + stats.halfnorm.logpdf(sd)
        + stats.norm.logpdf(drawn["Intercept|herd"].values.T / sd).sum(axis=0)
    )
    assert np.ptp(got - want) < 1e-6


@pytest.mark.parametrize("link", LINKS)
def test_new_rows_of_another_length_are_predicted(link):
    model = bb.Model("y ~ a * z", table_t(), link=link)
    with model.to_pymc():
        idata = scattered(pm.modelcontext(None), 1000)
        pm.set_data({"X": [[1, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, 0]]}, coords={"obs": range(3)})
        found = pm.sample_posterior_predictive(idata, predictions=True, random_seed=1, **QUICK)
    eta = idata.posterior["coef"].values[0].cumsum(axis=1)[:, [0, 3, 1]]
    want = model.spec.family.link.inverse(eta, NUMPY).mean(axis=0)
    np.testing.assert_allclose(found.predictions["y"].mean(["chain", "draw"]), want, atol=0.06)


def test_new_rows_keep_their_groups_and_trials():
    data = read("cbpp.csv")
    model = bb.logistic("incidence ~ period + (period | herd)", data, trials="size")
    new = {"X": [[1, 2], [1, 4]], "herd_index": [6, 0], "X(period|herd)": [2, 4]}
    with model.to_pymc() as pymc_model:
        idata = scattered(pymc_model, 20)
        pm.set_data(new | {"people": [10**8] * 2}, coords={"obs": range(2)})
        found = pm.sample_posterior_predictive(idata, predictions=True, random_seed=1, **QUICK)
        pm.set_data({"herd_index": [-1, 0]})
        with pytest.raises(ValueError, match="herd_index must be 0 to 14"):
            pm.sample_posterior_predictive(idata, predictions=True, **QUICK)
    with pytest.warns(UserWarning, match="diagnostics"):
        fit = model.from_draws(idata)
    want = fit.predict({"period": [2, 4], "herd": [7, 1]}).estimate
    got = found.predictions["incidence"].median(["chain", "draw"]) / 1e8
    np.testing.assert_allclose(got, want, atol=3e-4)


def test_a_new_row_with_an_invalid_risk_is_refused():
    with bb.log_binomial("y ~ a", table_t()).to_pymc() as model:
        idata = scattered(model, 5)
        pm.set_data({"X": [[1, 50]]}, coords={"obs": [0]})
        with pytest.raises(ValueError, match="risk outside 0 to 1"):
            pm.sample_posterior_predictive(idata, predictions=True, **QUICK)


@pytest.mark.filterwarnings("ignore:Sampling failed")
@pytest.mark.parametrize(
    ("terms", "options", "variables"),
    [
        ("(1 | herd)", {"family": "gaussian"}, 4),
        ("(1 | herd)", {"family": "negative_binomial"}, 4),
        ("(1 | herd)", {"link": "identity", "trials": "size"}, 3),
        ("(period + size + I(size^2) | herd)", {"trials": "size"}, 15),
    ],
)
def test_every_parameter_comes_back_under_its_own_name(terms, options, variables):
    model = bb.Model(f"incidence ~ period + {terms}", read("cbpp.csv"), **options)
    pymc_model = model.to_pymc()
    idata = scattered(pymc_model, 20)
    shuffled = idata.posterior.to_dataset().isel(herd_level=slice(None, None, -1))
    ours = model.from_draws(shuffled).idata
    assert len(ours.posterior.data_vars) == variables
    for name, values in ours.posterior.data_vars.items():
        np.testing.assert_allclose(values, idata.posterior[name], atol=1e-10)
    pm.compute_log_likelihood(idata, model=pymc_model, **QUICK)
    np.testing.assert_allclose(
        ours.log_likelihood["incidence"], idata.log_likelihood["incidence"], rtol=1e-6
    )
    with pytest.raises(bb.BayesbinError, match=r"sd\(herd\)"):
        model.from_draws(shuffled.drop_vars("Intercept|herd"))
    for name in set(ours.posterior.data_vars) - {"coef"}:
        if "herd_level" in shuffled[name].dims:
            continue
        with pytest.raises(bb.BayesbinError, match="impossible"):
            model.from_draws(shuffled.assign({name: 0 * shuffled[name] - 1.2}))


@pytest.mark.parametrize("name", ["format1_groups.nc", "format1_gaussian.nc"])
@pytest.mark.filterwarnings("ignore:Sampling failed")
def test_a_fits_own_draws_give_the_same_fit(name):
    fit = bb.load(STORED / name)
    again = fit.model.from_draws(fit.idata, random_seed=fit.random_seed)
    np.testing.assert_allclose(
        again.solution.coefficients.points, fit.solution.coefficients.points, atol=1e-9
    )
