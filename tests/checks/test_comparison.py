import tracemalloc
from dataclasses import replace

import arviz_stats as az
import numpy as np
import pandas as pd
import pytest
from scipy import special

import bayesbin as bb
from tests.cases import read, table_t

FORMS = {"people": {}, "trials": {"trials": "n"}, "weights": {"weights": "n"}}


def uniform_fit(formula, form):
    """Flat priors under the identity link are uniform on each cell's risk."""
    priors = {"Intercept": bb.Flat()} | dict.fromkeys(
        ["a", "z", "a:z"] * ("a" in formula), bb.Flat()
    )
    model = bb.identity_binomial(formula, table_t(form), priors=priors, **FORMS[form])
    return model.fit(random_seed=1)


@pytest.mark.parametrize("form", FORMS)
def test_the_unit_is_the_person_however_the_rows_are_grouped(form):
    fits = {"cells": uniform_fit("y ~ a * z", form), "one": uniform_fit("y ~ 1", form)}
    found = bb.compare(fits)
    np.testing.assert_allclose(found.summary().elpd, [-56.24, -64.41], atol=0.2)
    assert "one person of 100" in repr(found)


def test_the_same_people_are_paired_across_groupings():
    cells = uniform_fit("y ~ a * z", "people")
    tables = [bb.compare({"cells": cells, "one": uniform_fit("y ~ 1", f)}).summary() for f in FORMS]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], atol=1e-6)


@pytest.fixture(scope="module")
def across_links():
    data = bb.load_data("wells")[::10]
    formulas = {"logit": "switch ~ arsenic", "log": "switch ~ dist", "identity": "switch ~ educ"}
    return {k: bb.Model(f, data, link=k).fit(draws=500, random_seed=1) for k, f in formulas.items()}


def test_the_comparison_across_links_is_that_of_arviz(across_links):
    found = bb.compare(across_links)
    theirs = az.compare({k: fit.idata for k, fit in across_links.items()}, round_to="none")
    handed = az.compare({k: one.to_arviz() for k, one in found.loo.items()}, round_to="none")
    columns = ["rank", "elpd", "se", "p", "elpd_diff", "dse", "weight"]
    for table in (theirs, handed):
        assert list(found.summary().index) == list(table.index)
        np.testing.assert_allclose(found.summary()[columns], table[columns], atol=0.02)


def quine_fit(kind):
    if kind != "varying":
        model = bb.Model("days ~ eth + age", read("quine.csv"), family=kind)
        return model.fit(draws=500, random_seed=1)
    # Any draws serve to compare two calculations, and a narrow prior's need no compiler.
    priors = dict.fromkeys(["Intercept", "eth", "sd(age)"], bb.Normal(0, 0.2))
    model = bb.logistic("I(days > 10) ~ eth + (1 | age)", read("quine.csv"), priors=priors)
    prior = model.sample_prior(draws=500, random_seed=1)
    return prior.with_solution(replace(prior.solution, prior_only=False))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("kind", ["poisson", "negative_binomial", "gaussian", "varying"])
def test_every_family_and_varying_terms_match_arviz(kind):
    fit = quine_fit(kind)
    found, theirs = bb.checks.loo(fit), az.loo(fit.idata, pointwise=True, reff=1)
    assert (found.elpd, found.se) == pytest.approx((theirs.elpd, theirs.se), rel=2e-3)
    assert found.p == pytest.approx(theirs.p, rel=0.02)
    assert np.median(np.abs(found.pointwise.pareto_k - theirs.pareto_k.values)) < 0.1
    assert {"predictive", "calibration", "influence", "vif", "scores"} <= set(fit.check().checks)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d[1:],
        lambda d: d.assign(switch=1 - d.switch),
        lambda d: d.assign(switch=d.assoc),
        lambda d: d.assign(arsenic=d.arsenic.to_numpy()[::-1]),
        lambda d: d.assign(arsenic=d.arsenic.mask(d.index == 10)),
    ],
)
def test_fits_to_different_rows_or_outcomes_are_refused(across_links, change):
    first = across_links["logit"]
    other = bb.logistic("switch ~ arsenic", change(first.spec.frame.table)).fit(draws=100)
    with pytest.raises(bb.BayesbinError, match="different rows or outcomes"):
        bb.compare([first, other])


@pytest.mark.parametrize(
    "change",
    [lambda d: d.sample(frac=1, random_state=1), lambda d: d.eval("arsenic = arsenic / 7")],
)
def test_shuffled_rows_and_other_units_are_the_same_people(across_links, change):
    first = across_links["logit"]
    model = bb.logistic("switch ~ arsenic", change(first.spec.frame.table))
    table = bb.compare([first, model.fit(draws=500, random_seed=1)]).summary()
    assert table.dse.max() < 0.1


def test_a_density_is_not_compared_with_a_probability(across_links):
    first = across_links["logit"]
    linear = bb.Model("switch ~ arsenic", first.spec.frame.table, family="gaussian")
    with pytest.raises(bb.BayesbinError, match="not on one scale"):
        bb.compare([first, linear.fit(draws=100)])
    with pytest.raises(bb.BayesbinError, match="two or more"):
        bb.compare(first)


def test_no_array_of_draws_by_rows_is_made():
    rng = np.random.default_rng(1)
    data = {"x": rng.normal(size=20_000), "y": rng.random(20_000) < 0.3}
    fit = bb.logistic("y ~ x", data).fit(draws=250, random_seed=1)
    tracemalloc.start()
    found = bb.compare([fit, fit])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.25 * 8 * 20_000 * 1000
    assert found.summary().p.iloc[0] == pytest.approx(2, abs=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "log", "probit"])
def test_many_rows_get_the_figures_that_all_their_draws_give(link):
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=7999), 7)
    y = rng.random(8000) < 0.1 * np.exp(0.2 * x)
    fit = bb.Model("y ~ x", {"x": x, "y": y}, link=link).fit(draws=125, random_seed=1)
    inverse = {"logit": special.expit, "log": np.exp, "probit": special.ndtr}[link]
    risks = inverse(fit.solution.coefficients.points @ [np.ones(8000), x])
    fitted = bb.checks.influence(fit).summary().fitted
    np.testing.assert_allclose(fitted, risks.mean(axis=0), rtol=5e-4)
    exact = -np.log((1 / np.where(y, risks, 1 - risks)).mean(axis=0))
    found = bb.compare([fit, fit]).loo.popitem()[1]
    np.testing.assert_allclose(found.pointwise.elpd, exact, atol=0.005)
    assert found.elpd == pytest.approx(exact.sum(), abs=0.02)
