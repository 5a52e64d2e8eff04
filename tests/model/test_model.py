import pickle

import numpy as np
import pytest
from scipy import stats

import bayesbin as bb
from tests.cases import LINKS, assert_quantile, coefficient_draws, table_t, two_arms


@pytest.mark.parametrize(
    ("formula", "change", "options", "message"),
    [
        ("y ~ agee", {"age": 1}, {}, "Unknown column 'agee'. Did you mean 'age'"),
        ("y ~ a", {"y": np.arange(100) % 3}, {}, "'y' is not binary"),
        ("y ~ x", {"x": [np.inf] + [1.0] * 99}, {}, "'x' has an infinite value in row 0"),
        ("y ~ log(a)", {}, {}, r"log\(a\) is infinite.*a = 0"),
        ("y ~ a + x", {"x": 3}, {}, "'x' is constant"),
        ("y ~ a + x", {"x": "same"}, {}, "'x' is constant"),
        ("y ~ a + z + x", {"x": lambda df: 1 - 2 * df.a}, {}, "'a', 'x' are collinear"),
        ("y ~ a", {"a": np.nan}, {}, "No row is complete.*'a'"),
        ("y ~ a", {}, {"priors": {"A": bb.Normal()}}, "prior name 'A'.*'Intercept', 'a'"),
        ("y ~ a", {}, {"priors": {"a": 0.5}}, "must be one of bayesbin's"),
        ("y ~ a", {}, {"priors": {"a": bb.HalfNormal()}}, "for a standard deviation"),
        ("y ~ a", {}, {"exposure": "z"}, "Unknown exposure 'z'"),
        ("y ~ a", {}, {"link": "logistic"}, "Did you mean 'logit'"),
        ("y ~ a", {"w": 0.5}, {"weights": "w"}, "frequencies"),
        ("y ~ a", {}, {"event": "dead"}, "not a value of the outcome"),
        ("y ~ a + y", {}, {}, "also a predictor"),
        ("y ~ 0 + a", {}, {"link": "log"}, "Add an intercept"),
        ("y ~ a + offset(z)", {}, {"link": "identity"}, "offset is not supported"),
    ],
)
def test_bad_input_is_refused_when_the_model_is_built(formula, change, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model(formula, table_t().assign(**change), **options)


def test_an_empty_table_is_refused():
    with pytest.raises(ValueError, match="empty"):
        bb.logistic("y ~ a", table_t().iloc[:0])


@pytest.mark.parametrize(
    "call",
    [
        lambda: bb.Normal(0, -1),
        lambda: bb.StudentT(0, 0, 1),
        lambda: bb.Cauchy(np.nan, 1),
        lambda: bb.Mixture([0.5, 0.6], [bb.Normal(), bb.Normal()]),
        lambda: bb.Mixture([1], [bb.Flat()]),
        lambda: bb.logistic("y ~ a", table_t()).fit(draws=0),
        lambda: bb.logistic("y ~ a", table_t()).fit(sampler="gibbs"),
        lambda: bb.logistic("y ~ a", table_t()).fit(random_seed=-1),
        lambda: bb.logistic("y ~ a", table_t()).fit().summary(ci_prob=95),
        lambda: bb.logistic("y ~ a", table_t(), priors={"a": bb.Flat()}).sample_prior(),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(bb.BayesbinError):
        call()


def test_default_priors_follow_the_columns_spread(titanic):
    model = bb.logistic("survived ~ age", titanic)
    assert model.priors["Intercept"] == bb.StudentT(3, 0, 2.5)
    assert model.priors["age"].sigma == pytest.approx(2.5 / titanic.age.std(ddof=0))
    assert bb.identity_binomial("survived ~ age", titanic).priors["Intercept"] == bb.Flat()


def test_a_coefficients_prior_overrides_its_terms(titanic):
    priors = {"passenger_class[T.3rd]": bb.Cauchy(0, 1), "passenger_class": bb.Normal(0, 2)}
    model = bb.logistic("survived ~ passenger_class + age", titanic, priors=priors)
    table = model.prior_summary()
    assert list(table.prior[1:3]) == ["Normal(mu=0, sigma=2)", "Cauchy(alpha=0, beta=1)"]
    assert list(table.source) == ["default", "given", "given", "default"]
    assert "Cauchy(alpha=0, beta=1)" in str(model)


def test_the_intercepts_prior_is_at_the_columns_means_and_offset(wells):
    priors = {"Intercept": bb.Normal(1, 0.1), "dist": bb.Normal(0, 1)}
    model = bb.logistic("switch ~ dist + offset(arsenic)", wells, priors=priors)
    draws = coefficient_draws(model.sample_prior(random_seed=1))
    centred = draws.Intercept + draws.dist * wells.dist.mean() + wells.arsenic.mean()
    for q in (0.025, 0.5, 0.975):
        assert_quantile(centred, q, stats.norm(1, 0.1).ppf(q))
        assert_quantile(draws.dist, q, stats.norm.ppf(q))


def test_the_prior_is_cut_off_jointly_to_valid_risks():
    data = two_arms([3, 9], [10, 30])
    uniform = bb.identity_binomial("y ~ a", data, trials="n", priors={"a": bb.Flat()})
    for q in (0.025, 0.5, 0.975):
        assert_quantile(uniform.sample_prior(random_seed=1).effects().draws.risk1, q, q)
    priors = {"Intercept": bb.Normal(0, 1), "a": bb.Normal(0, 1)}
    draws = bb.log_binomial("y ~ a", data, trials="n", priors=priors).sample_prior(random_seed=1)
    centre, slope = np.random.default_rng(0).standard_normal((2, 400_000))
    valid = (centre - 0.75 * slope < 0) & (centre + 0.25 * slope < 0)
    for q in (0.025, 0.5, 0.975):
        assert_quantile(draws.effects().draws.RR, q, np.exp(np.quantile(slope[valid], q)))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("events", [0, 12])
def test_an_outcome_that_never_varies_gets_a_posterior(link, events):
    fit = bb.Model("y ~ a", two_arms([events] * 2, 12), trials="n", link=link).fit(random_seed=1)
    assert abs(fit.predict().estimate - events / 12).max() < 0.08


def test_a_model_is_immutable_and_keeps_its_own_data():
    data = table_t()
    model = bb.log_binomial("y ~ a", data)
    before = model.fit(random_seed=1).effects(by="z").summary()
    data.loc[:, "z"] = 0
    with pytest.raises(AttributeError):
        model.link = "logit"
    assert (
        pickle.loads(pickle.dumps(model))
        .fit(random_seed=1)
        .effects(by="z")
        .summary()
        .equals(before)
    )


def test_a_fit_without_a_seed_records_one_that_repeats_it():
    model = bb.logistic("y ~ a + z", table_t())
    fit = model.fit()
    assert model.fit(random_seed=fit.random_seed).summary().equals(fit.summary())
    assert fit.effects("a").summary().equals(fit.effects("a").summary())
