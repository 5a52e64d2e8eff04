"""Shrinkage and Horseshoe hold the prior that they state, wherever a prior is used."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from benchmarks.calibration.robustness import only_hmc

INVERSE = {"logit": special.expit, "log": np.exp, "identity": np.asarray}
INTERCEPTS = {"logit": (-0.5, 0.5), "log": (-1.0, 0.3), "identity": (0.4, 0.1)}
XS = ("x0", "x1", "x2")
SITES = pd.DataFrame({"site": list("AABBCC"), "a": [0, 1] * 3, "y": [5, 2, 4, 5, 3, 9], "n": 13})
CELLS = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T, columns=XS).assign(
    y=[1, 2, 2, 1, 6, 7, 6, 8], n=[12, 6, 8, 10, 11, 12, 9, 13]
)


def sites(link):
    """A model, and draws of its prior that are made without it."""
    rng, (mean, sd), size = np.random.default_rng(0), INTERCEPTS[link], 1_000_000
    priors = {"Intercept": bb.Normal(mean, sd), "a": bb.Normal(0, sd), "site": bb.Normal(0, sd)}
    priors["a:site"] = bb.Shrinkage(2 * sd)
    levels = 2 * sd * np.abs(rng.normal(size=(size, 1))) * rng.normal(0, 0.5**0.5, (size, 3))
    slopes = np.hstack([rng.normal(0, sd, (size, 3)), levels[:, 1:] - levels[:, :1]])
    a, others = SITES[["a"]].values, SITES[["site"]].values == np.array(["B", "C"], dtype=object)
    model = bb.Model("y ~ a * site", SITES, link=link, trials="n", priors=priors)
    return model, SITES, np.hstack([a, others, a * others]), slopes


def cells(link):
    rng, (mean, sd), size = np.random.default_rng(0), INTERCEPTS[link], 1_000_000
    x, risk = CELLS[list(XS)].values, CELLS.y.sum() / CELLS.n.sum()
    sigma = {"logit": 1 / (risk - risk**2), "log": 1 / risk - 1, "identity": risk - risk**2}[link]
    spread = np.cov(x.T, fweights=CELLS.n, ddof=0).diagonal()
    global_scale = 1 / (3 - 1) * np.median(np.sqrt(sigma / CELLS.n.sum() / spread))
    raw = global_scale * rng.standard_cauchy((size, 1)) * rng.standard_cauchy((size, 3))
    slopes = rng.normal(0, np.sqrt((3 * sd * raw) ** 2 / ((3 * sd) ** 2 + raw**2)))
    priors = {"Intercept": bb.Normal(mean, sd), XS: bb.Horseshoe(slab=3 * sd)}
    model = bb.Model("y ~ x0 + x1 + x2", CELLS, link=link, trials="n", priors=priors)
    return model, CELLS, x, slopes


@cache
def reference(case, link, prior_only=False):
    """The slopes' deciles, by weighting those draws."""
    model, data, x, slopes = case(link)
    centre = np.random.default_rng(1).normal(*INTERCEPTS[link], (len(slopes), 1))
    risks = INVERSE[link](centre + slopes @ (x - np.average(x, axis=0, weights=data.n)).T)
    is_valid = ((risks > 0) & (risks < 1)).all(axis=1)
    slopes, risks = slopes[is_valid], risks[is_valid]
    weights = np.exp(np.log(risks) @ data.y.values + np.log1p(-risks) @ (data.n - data.y).values)
    weights = np.ones(len(risks)) if prior_only else weights
    assert weights.sum() ** 2 / (weights @ weights) > 5000
    return model, np.quantile(slopes, [0.1, 0.5, 0.9], 0, weights=weights, method="inverted_cdf")


def slopes_of(fit):
    coef = fit.idata["prior" if fit.prior_only else "posterior"]["coef"].values
    return coef.reshape(-1, coef.shape[-1])[:, 1:]


def assert_has_deciles(slopes, deciles):
    shares = (slopes < deciles[:, None]).mean(axis=1)
    # Four standard errors at the median, for some 4,000 effective draws.
    assert np.abs(shares - [[0.1], [0.5], [0.9]]).max() < 0.032


@pytest.mark.slow
@pytest.mark.parametrize("link", INVERSE)
@pytest.mark.parametrize("case", [sites, cells])
def test_the_posterior_and_the_prior_match_weighted_draws(case, link):
    model, deciles = reference(case, link)
    fit = model.fit(draws=4000, random_seed=1)
    assert fit.sampler != "nuts"
    assert_has_deciles(slopes_of(fit), deciles)
    prior = model.sample_prior(draws=2000, random_seed=1)
    assert_has_deciles(slopes_of(prior), reference(case, link, True)[1])


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "identity"])
def test_hamiltonian_chains_match_them_under_shrinkage(link):
    model, deciles = reference(sites, link)
    with only_hmc():
        fit = model.fit(draws=4000, random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert_has_deciles(slopes_of(fit), deciles)


@pytest.mark.slow
@pytest.mark.parametrize("case", [sites, cells])
def test_groups_that_do_not_differ_change_nothing(case):
    model, deciles = reference(case, "logit")
    data, shrunken = case("logit")[1], model.spec.priors.shrunken[0]
    priors = {**model.spec.priors.given, shrunken.shared_by: shrunken.prior}
    data, formula = data.assign(g=np.arange(len(data)) % 3), f"{model.formula} + (1 | g)"
    grouped = bb.logistic(formula, data, trials="n", priors=priors)
    grouped = grouped.with_priors({list(grouped.priors)[-1]: bb.HalfNormal(0.001)})
    fit = grouped.fit(draws=4000, random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert_has_deciles(slopes_of(fit), deciles)


@pytest.mark.slow
def test_nuts_matches_them_under_the_horseshoe():
    model, deciles = reference(cells, "logit")
    assert_has_deciles(slopes_of(model.fit(draws=4000, sampler="nuts", random_seed=1)), deciles)


@pytest.mark.slow
@pytest.mark.parametrize("case", [sites, cells])
def test_the_pymc_model_has_the_same_prior(case):
    import pymc as pm

    model, deciles = reference(case, "logit", True)
    coef = pm.draw(model.to_pymc()["coef"], 4000, random_seed=1, mode="FAST_COMPILE")
    assert_has_deciles(coef[:, 1:], deciles)


@pytest.mark.slow
def test_the_pymc_model_has_it_too_where_valid_risks_move_every_coefficient():
    model = sites("identity")[0].to_pymc()
    outputs = [model.logp(jacobian=False), *model.replace_rvs_by_values([model["coef"]])]
    at = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    point, gaps = model.initial_point() | {"coef_free": np.linspace(-1, 1, 6)}, []
    for scale in (0.05, 0.1, 0.3):
        density, coef = at(point | {"learnt_scale_log__": np.array(np.log(scale))})
        contrasts = stats.multivariate_normal(cov=scale**2 * (np.eye(2) + 1) / 2)
        gaps.append(density - contrasts.logpdf(coef[4:]) - stats.halfnorm(0, 0.2).logpdf(scale))
    assert np.ptp(gaps) < 1e-6


@pytest.mark.slow
def test_a_gaussian_horseshoe_on_correlated_columns_matches_its_conjugate_mixture():
    rng, n, p, size = np.random.default_rng(2), 60, 10, 200_000
    x = rng.normal(size=(n, p)) + 0.8 * rng.normal(size=(n, 1))
    y = 500 * (0.5 * x[:, 0] + rng.normal(size=n))
    names = tuple(f"x{j}" for j in range(p))
    priors = {names: bb.Horseshoe(), "sigma": bb.Normal(500, 1), "Intercept": bb.Flat()}
    data = pd.DataFrame(x, columns=names).assign(y=y)
    model = bb.Model("y ~ " + " + ".join(names), data, family="gaussian", priors=priors)
    fit = model.fit(draws=4000, random_seed=1)
    assert fit.sampler == "hamiltonian"

    z, unit = (x - x.mean(axis=0)) / (2 * x.std(axis=0)), y.std()
    raw = 2 / 9 / n**0.5 * rng.standard_cauchy((size, 1)) * rng.standard_cauchy((size, p))
    own = (raw**-2 + 2.5**-2) / unit**2
    precision, score = z.T @ z / 500**2 + own[:, None] * np.eye(p), z.T @ y / 500**2
    covariance = np.linalg.inv(precision)
    means, sds = covariance @ score, np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    evidence = means @ score + np.log(own).sum(axis=1) - np.linalg.slogdet(precision)[1]
    weights = special.softmax(evidence / 2)
    deciles = np.quantile(slopes_of(fit) * 2 * x.std(axis=0), [0.1, 0.5, 0.9], axis=0)
    shares = [weights @ stats.norm.cdf(decile, means, sds) for decile in deciles]
    assert np.abs(np.subtract(shares, [[0.1], [0.5], [0.9]])).max() < 0.032


@pytest.fixture(scope="module")
def trial():
    rng, n = np.random.default_rng(3), 600
    data = pd.DataFrame({"a": rng.integers(0, 2, n), "age": rng.uniform(40, 80, n)})
    data["site"] = rng.choice(list("ABCD"), n, p=[0.1, 0.2, 0.3, 0.4])
    data["arm"] = rng.choice(list("pqr"), n)
    return data.assign(y=rng.binomial(1, special.expit(0.02 * (data.age - 90) - 0.8 * data.a)))


def prior_covariance(model):
    """Of the rows' linear predictors, with each learnt scale held still."""
    joint, spec = model.spec.combinations.joint, model.spec
    root = spec.scaling.rows(spec.data.rows).matrix @ joint.directions.T * joint.scale
    return root @ root.T


@pytest.mark.parametrize("prior", [bb.Shrinkage(), bb.Horseshoe()])
@pytest.mark.parametrize("key", [("arm:site", "arm:age"), ("site", "age", "arm:site")])
def test_reference_levels_origins_and_units_change_nothing(trial, key, prior):
    recoded = trial.assign(age=12 * trial.age - 300).replace({"A": "Z", "p": "z"})
    one, other = (
        prior_covariance(bb.logistic("y ~ arm * (site + age)", data, priors={key: prior}))
        for data in (trial, recoded)
    )
    np.testing.assert_allclose(one, other, atol=1e-6)


@pytest.mark.parametrize("link", INVERSE)
def test_crushing_the_interactions_leaves_the_average_effect(trial, link):
    options, priors = {"link": link, "exposure": "a"}, {("a:site", "a:age"): bb.Shrinkage(0.001)}
    shrunken = bb.Model("y ~ a * (site + age)", trial, priors=priors, **options).fit(random_seed=1)
    plain = bb.Model("y ~ a + site + age", trial, **options).fit(random_seed=1)
    one, other = (f.effects().summary().set_index("measure").loc["RD"] for f in (shrunken, plain))
    figures = ["estimate", "ci_lower", "ci_upper"]
    assert list(one[figures]) == pytest.approx(list(other[figures]), abs=0.25 * other.std_error)


@pytest.fixture(scope="module", params=[bb.Shrinkage(0.5), bb.Horseshoe(1)], ids=repr)
def fit(request, trial):
    priors = {("a:site", "age:a"): request.param}
    model = bb.logistic("y ~ a * (site + age)", trial, exposure="a", priors=priors)
    return model.fit(random_seed=1)


@pytest.mark.slow
def test_a_saved_fit_keeps_the_prior(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bb.load(tmp_path / "fit.nc").model
    assert loaded.priors == fit.model.priors
    np.testing.assert_array_equal(slopes_of(loaded.fit(random_seed=1)), slopes_of(fit))


@pytest.mark.slow
def test_other_priors_on_the_effect_keep_it_and_other_hierarchies_are_refitted(fit):
    priors = {"wide": bb.Normal(0, 2), "other": {("a:site", "a:age"): bb.Shrinkage(0.1)}}
    compared = fit.compare_priors(priors)
    assert compared.methods == {"wide": "reweighted", "other": "refitted"}
    assert compared.effects["wide"].fit.model.priors["a:age"] == fit.model.priors["a:age"]


@pytest.mark.slow
def test_power_scaling_sets_it_against_the_default(fit):
    scaling = fit.power_scale()
    row = scaling.summary().set_index("quantity").loc["a:site[T.B]"]
    assert row.against == "the default prior" and row.prior_share > 0.5
    assert "take no power" in scaling.scaled(prior=2).facts["Scaled"]


@pytest.mark.slow
def test_the_report_states_it(fit, tmp_path):
    fit.report(tmp_path / "report.html")
    words = "coefficients of the interaction of a and site and the interaction of a and age had"
    assert words in (tmp_path / "report.html").read_text()


def test_a_later_prior_on_a_whole_term_replaces_it(trial):
    model = bb.logistic("y ~ a + site + age", trial, priors={("site", "age"): bb.Shrinkage()})
    changed = model.with_priors({"site": bb.Normal(0, 1)})
    assert set(changed.given_priors.values()) == {bb.Normal(0, 1), bb.Shrinkage()}
    assert changed.with_priors({("site", "age"): bb.Shrinkage()}).priors == model.priors
    assert changed.fit(random_seed=1).sampler != "nuts"


@pytest.mark.parametrize(
    ("formula", "priors", "message"),
    [
        ("site / a", {"site:a": bb.Shrinkage()}, r"Write site \* a"),
        ("site / a", {"site": bb.Shrinkage()}, "lower order"),
        ("0 + site", {"site": bb.Shrinkage()}, "needs an intercept"),
        ("age", {"age": bb.Shrinkage()}, "one coefficient"),
        ("site", {"site[T.B]": bb.Shrinkage()}, "whole terms"),
        ("site", {"Intercept": bb.Shrinkage()}, "whole terms"),
        ("site", {(): bb.Shrinkage()}, "empty tuple"),
        ("site", {"site": bb.Horseshoe(20)}, "coefficients. Give a smaller"),
        ("site", {"site": bb.Shrinkage(), "site[T.B]": bb.Normal()}, "whole term"),
        ("a + site", {"site": bb.Shrinkage(), ("a", "site"): bb.Horseshoe()}, "twice"),
        ("a + age", {("a", "age"): bb.Horseshoe(2)}, "smaller nonzero"),
        ("a + age", {("a", "age"): bb.Normal()}, "its own prior"),
    ],
)
def test_what_cannot_be_right_is_refused(trial, formula, priors, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.logistic(f"y ~ {formula}", trial, priors=priors)


def test_a_shrunken_effect_has_no_implied_prior_in_closed_form(trial):
    model = bb.logistic("y ~ a + age", trial, exposure="a", priors={("a", "age"): bb.Shrinkage()})
    with pytest.raises(bb.BayesbinError, match="sample_prior"):
        bb.sensitivity.implied_prior(model)


@pytest.mark.slow
@pytest.mark.parametrize("case", [sites, cells])
def test_a_simulation_learns_the_scale_too(case):
    model, deciles = reference(case, "logit")
    (make,) = bb.simulation.Bayes(effective_draws=4000).for_summaries([model], [1])
    draws = make().solution.coefficients
    weights = getattr(draws, "weights", None)
    shares = np.average(draws.points[:, 1:] < deciles[:, None], axis=1, weights=weights)
    assert np.abs(shares - [[0.1], [0.5], [0.9]]).max() < 0.032


@pytest.mark.parametrize("term", ["site", "arm:site"])
def test_a_horseshoe_on_one_term_has_no_reference_level(trial, term):
    one, other = (
        prior_covariance(bb.logistic("y ~ arm * site", data, priors={term: bb.Horseshoe()}))
        for data in (trial, trial.replace({"A": "Z", "p": "z"}))
    )
    np.testing.assert_allclose(one, other, atol=1e-6)


@pytest.mark.slow
def test_a_horseshoe_on_one_term_frees_the_level_that_differs_even_the_reference(tmp_path):
    treated = [200, 96, 104, 92, 108, 100, 88, 112]
    cells = {"site": [*"ABCDEFGH"] * 2, "a": np.repeat([0, 1], 8), "y": [100] * 8 + treated}
    options = {"trials": "n", "exposure": "a", "priors": {"a:site": bb.Horseshoe()}}
    fit = bb.logistic("y ~ a * site", cells | {"n": [400] * 16}, **options).fit(random_seed=1)
    log_odds_ratios = np.log(fit.effects(by="site").summary().query("measure == 'OR'").estimate)
    own = special.logit(np.divide(treated, 400)) - special.logit(0.25)
    assert log_odds_ratios.iloc[0] == pytest.approx(own[0], abs=0.06)
    assert np.ptp(log_odds_ratios[1:]) < 0.4 * np.ptp(own[1:])
    fit.save(tmp_path / "fit.nc")
    loaded = bb.load(tmp_path / "fit.nc").model
    np.testing.assert_allclose(prior_covariance(loaded), prior_covariance(fit.model))
