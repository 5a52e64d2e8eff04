"""Varying intercepts and slopes."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from bayesbin.inference.samplers import nuts
from tests.cases import VALUES, assert_quantile, case_model, coefficient_draws, r_name, read

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def herds():
    return case_model("cbpp_random_intercept").fit(random_seed=1)


def test_the_posterior_sits_near_lme4(herds):
    values, table = VALUES["cbpp_random_intercept"]["values"], herds.summary()
    for term, row in table[:4].iterrows():
        assert abs(row.estimate - values[f"coef[{r_name(term)}]"]) < 0.25 * row.std_error
        assert row.std_error == pytest.approx(values[f"se[{r_name(term)}]"], rel=0.15)
    assert table.estimate["sd(herd)"] == pytest.approx(values["group_sd"], rel=0.15)
    assert herds.notes == ()


@pytest.fixture(scope="module")
def by_nuts():
    return case_model("cbpp_random_intercept").fit(sampler="nuts", draws=4000, random_seed=1)


def test_the_default_sampler_agrees_with_a_long_nuts_run(herds, by_nuts):
    assert herds.sampler == "hamiltonian"
    for ours, theirs in zip(
        *(f.solution.coefficients.held.T for f in (herds, by_nuts)), strict=True
    ):
        for q in (0.05, 0.5, 0.95):
            assert_quantile(ours, q, np.quantile(theirs, q))


@pytest.mark.parametrize("name", ["herds", "by_nuts"])
def test_a_fit_comes_back_whole_from_its_file(name, request, tmp_path):
    herds = request.getfixturevalue(name)
    herds.save(tmp_path / "herds.nc")
    loaded = bb.load(tmp_path / "herds.nc")
    assert loaded.sampler == herds.sampler
    assert loaded.idata.identical(herds.idata)
    assert repr(loaded) == repr(herds)
    for ask in (lambda f: f, lambda f: f.group_effects(), lambda f: f.effects(new_group=True)):
        pd.testing.assert_frame_equal(ask(loaded).summary(), ask(herds).summary(), check_exact=True)


def test_a_second_fit_of_the_same_structure_compiles_nothing(by_nuts):
    before = nuts._compiled.cache_info().misses
    model = case_model("cbpp_random_intercept", priors={"sd(herd)": bb.Exponential(20)})
    assert model.fit(sampler="nuts", random_seed=2).summary().estimate["sd(herd)"] < 0.4
    assert nuts._compiled.cache_info().misses == before


def test_effects_are_for_the_population_of_groups_or_for_these_very_ones(herds):
    data, posterior = read("cbpp.csv"), herds.idata.posterior
    own = special.expit(posterior["coef"].sel(term="Intercept") + posterior["Intercept|herd"])
    own, animals = own.values.reshape(-1, 15), data.groupby("herd")["size"].sum().to_numpy()
    fixed = herds.effects("period", values=(1, 2), covariates="fixed").draws.risk0.values.ravel()
    np.testing.assert_allclose(fixed, own @ animals / animals.sum())
    intercept, sd = coefficient_draws(herds).Intercept.to_numpy(), posterior["sd(herd)"].values
    herd = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)[:, None]
    sampled = herds.effects("period", values=(1, 2)).draws.risk0.values.ravel()
    np.testing.assert_allclose(
        sampled, special.expit(intercept + sd.ravel() * herd).mean(0), rtol=2e-3
    )
    each = herds.effects("period", values=(1, 2), by="herd").draws.risk0
    np.testing.assert_allclose(each.values.reshape(-1, 15), own)
    assert len(herds.group_effects().summary()) == 15


def test_an_unseen_group_is_integrated_over_and_flagged(herds):
    with pytest.warns(bb.BayesbinWarning, match="not seen this group"):
        table = herds.predict({"period": [1, 1], "herd": [3, 99]})
    assert list(table.note != "") == [False, True]
    sd = herds.idata.posterior["sd(herd)"].values.ravel()
    noise = np.random.default_rng(0).standard_normal((50, len(sd)))
    risks = special.expit(coefficient_draws(herds).Intercept.to_numpy() + sd * noise)
    new = herds.effects("period", values=(1, 2), new_group=True).summary().iloc[0]
    for row in (table.iloc[1], new):
        assert_quantile(risks, 0.025, row.ci_lower)
        assert_quantile(risks, 0.975, row.ci_upper)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_bounded_links_match_rejection_sampling(link):
    data = pd.DataFrame({"g": ["a", "b", "c"], "y": [3, 4, 2], "n": 4})
    centre, inverse = (-0.5, np.exp) if link == "log" else (0.6, np.positive)
    priors = {"Intercept": bb.Normal(centre, 0.3), "sd(g)": bb.HalfNormal(0.3)}
    fit = bb.Model("y ~ (1 | g)", data, trials="n", link=link, priors=priors).fit(random_seed=1)
    rng, count = np.random.default_rng(0), 600_000
    intercept, sd = rng.normal(centre, 0.3, count), abs(rng.normal(0, 0.3, count))
    risks = inverse(intercept + sd * rng.standard_normal((3, count))).T
    likelihood = np.nan_to_num(stats.binom.pmf(data.y, 4, risks).prod(axis=1))
    kept = rng.random(count) < likelihood / likelihood.max()
    for q in (0.025, 0.5, 0.975):
        assert_quantile(coefficient_draws(fit).Intercept, q, np.quantile(intercept[kept], q))
        assert_quantile(fit.idata.posterior["sd(g)"], q, np.quantile(sd[kept], q))
    assert "invalid_share" not in fit.predict({"g": ["a", "b", "c", "new"]})


def test_a_multicentre_trial_with_a_tiny_site_needs_no_nuts():
    fit = bb.logistic("outcome ~ rx + (1 + rx | site)", bb.load_data("indo_rct")).fit(random_seed=1)
    assert fit.sampler == "hamiltonian"
    assert list(fit.summary().index[2:]) == ["sd(site)", "sd(rx|site)", "cor(Intercept, rx|site)"]
    assert fit.effects(covariates="fixed").summary().estimate[3] == pytest.approx(0.54, abs=0.04)


def test_correlations_have_the_lkj_prior():
    model = bb.logistic("outcome ~ (1 + rx + male | site)", bb.load_data("indo_rct"))
    posterior = model.sample_prior(random_seed=1).idata.posterior
    for name in model.spec.data.parameter_names[4:]:
        for q in (0.025, 0.25, 0.975):
            assert_quantile(posterior[name], q, 2 * stats.beta(2.5, 2.5).ppf(q) - 1)
    z = (
        posterior["rx|site"]
        / posterior["sd(rx|site)"]
        * posterior["male|site"]
        / posterior["sd(male|site)"]
    )
    assert (z - posterior["cor(rx, male|site)"]).mean() == pytest.approx(0, abs=0.04)


def test_nested_and_crossed_factors():
    model = bb.logistic("outcome ~ rx + (1 | site/male) + (1 | sod)", bb.load_data("indo_rct"))
    assert model.spec.data.parameter_names[2:] == ["sd(site)", "sd(site:male)", "sd(sod)"]


@pytest.mark.parametrize(
    ("formula", "link", "message"),
    [
        ("outcome ~ rx + (1 | one)", "logit", "'one' has one level"),
        ("outcome ~ (rx || site)", "logit", "uncorrelated"),
        ("outcome ~ rx * (1 | site)", "logit", "stands by itself"),
        ("outcome ~ (1 | site) + (1 + rx | site)", "logit", "two varying terms"),
    ],
)
def test_bad_varying_terms_are_refused(formula, link, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model(formula, bb.load_data("indo_rct").assign(one=1), link=link)
