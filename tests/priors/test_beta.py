"""Priors on the arms' risks, against conjugate answers and quadrature."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import bayesbin as bb
from bayesbin.inference.samplers.conjugate import conjugate_posterior
from bayesbin.links import LINKS
from bayesbin.priors.beta import LinkedBeta, on_risk, people_worth

TAILS = np.array([0.025, 0.5, 0.975])
ARMS = pd.DataFrame({"a": [0, 1], "y": [12, 5], "n": [40, 20]})
BETAS = {"risk0": bb.Beta(11, 32), "risk1": bb.Beta(0.5, 0.5)}
ROBUST = bb.Mixture([0.8, 0.2], [bb.Beta(20, 140), bb.Beta(1, 1)])


def arms(link="logit", priors=BETAS, data=ARMS, formula="y ~ a"):
    return bb.Model(formula, data, trials="n", link=link, priors=priors)


def limits(fit, measure):
    table = fit.effects().summary().set_index("measure")
    return table.loc[measure, ["ci_lower", "estimate", "ci_upper"]].to_numpy(float)


def assert_tails(found, effective=1500):
    assert (np.abs(found - TAILS) < 4 * np.sqrt(TAILS * (1 - TAILS) / effective)).all(), found


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("events", [(12, 5), (0, 20)])
def test_two_betas_give_the_conjugate_posterior(link, events):
    fit = arms(link, data=ARMS.assign(y=events)).fit(random_seed=1)
    for (name, prior), y, n in zip(BETAS.items(), events, ARMS.n, strict=True):
        assert_tails(stats.beta(prior.alpha + y, prior.beta + n - y).cdf(limits(fit, name)))


@pytest.mark.parametrize("link", LINKS)
def test_a_mixture_is_updated_by_how_well_each_part_foresaw_the_data(link):
    model = arms(link, {"risk0": ROBUST, "risk1": bb.Beta(0.001, 0.001)}, ARMS.assign(y=[12, 0]))
    control, treated = map(on_risk, conjugate_posterior(model.spec.log_posterior()).shapes)
    evidence = ROBUST.weights * stats.betabinom.pmf(12, 40, [20, 1], [140, 1])
    assert control.weights == pytest.approx(evidence / evidence.sum())
    assert control.components == (bb.Beta(32, 168), bb.Beta(13, 29))
    assert treated == bb.Beta(0.001, 20.001)


def test_an_offset_is_not_taken_for_conjugate():
    data = pd.concat([ARMS.assign(o=-0.5), ARMS.assign(o=0.5)])
    model = arms(data=data, formula="y ~ a + offset(o)")
    assert conjugate_posterior(model.spec.log_posterior()) is None


def test_one_share_gives_the_published_vaccine_limits():
    cases, priors = {"y": [8], "n": [170]}, {"risk0": bb.Beta(0.700102, 1)}
    found = arms("logit", priors, cases, "y ~ 1").fit(draws=10_000, random_seed=1).predict()
    assert [found.ci_lower[0], found.ci_upper[0]] == pytest.approx([0.0232, 0.0880], rel=0.02)


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
@pytest.mark.parametrize("formula", ["y ~ a", "y ~ 0 + factor(a)"])
def test_a_robust_risk0_beside_the_default_effect_matches_quadrature(link, formula):
    risk = (np.arange(600) + 0.5) / 600
    scale = LINKS["log" if link == "log" else "logit"]  # that of the default effect's prior
    eta = scale.apply(risk)
    mass = stats.norm.pdf(eta - eta[:, None], 0, 2.5) / np.exp(scale.log_slope(eta))
    control = (0.8 * stats.beta.pdf(risk, 20, 140) + 0.2) * stats.binom.pmf(12, 40, risk)
    mass *= np.outer(control, stats.binom.pmf(5, 20, risk))
    fit = arms(link, {"risk0": ROBUST}, formula=formula).fit(random_seed=1)
    for name, margin in {"risk0": mass.sum(axis=1), "risk1": mass.sum(axis=0)}.items():
        assert_tails(
            np.interp(limits(fit, name), risk, (margin.cumsum() - margin / 2) / mass.sum())
        )


@pytest.mark.parametrize("terms", ["rx * age + male", "rx + age + (1 | site)", "rx + offset(risk)"])
def test_the_prior_sits_on_the_mean_linear_predictor_of_an_arm(terms):
    trial = bb.load_data("indo_rct")
    model = bb.logistic(f"outcome ~ {terms}", trial, exposure="rx", priors=BETAS)
    coef = model.sample_prior(random_seed=1).solution.coefficients.points
    for arm, prior in enumerate(BETAS.values()):
        means = {"Intercept": 1, "rx": arm, "rx:age": arm * trial.age.mean()}
        row = [means[n] if n in means else trial[n].mean() for n in model.spec.design.names]
        eta = coef[:, : len(row)] @ row + trial.risk.mean() * ("offset" in terms)
        assert_tails(
            stats.beta(prior.alpha, prior.beta).cdf(np.quantile(special.expit(eta), TAILS))
        )
    assert "not quite the marginal risk0" in model.stated_priors["risk0"]


@pytest.mark.parametrize("link", LINKS)
def test_the_linked_density_and_its_gradient_are_the_betas(link):
    link, risk = LINKS[link], np.array([0.05, 0.4, 0.9])
    prior, eta = LinkedBeta(bb.Beta(0.7, 3), link), link.apply(risk)
    expected = stats.beta.logpdf(risk, 0.7, 3) + link.log_slope(eta)
    assert prior.log_density(eta) == pytest.approx(expected)
    slope = (prior.log_density(eta + 1e-6) - prior.log_density(eta - 1e-6)) / 2e-6
    assert prior.derivatives(eta)[0] + prior.jacobian_gradient(eta) == pytest.approx(slope, 1e-5)


@pytest.mark.parametrize("link", ["logit", "identity"])
def test_a_power_scales_the_people_that_a_beta_is_worth(link):
    halved = arms(link, {name: bb.Beta(p.alpha / 2, p.beta / 2) for name, p in BETAS.items()}).spec
    theta = halved.log_posterior().prior.draw(np.random.default_rng(0), 20)
    powered = arms(link).spec.tempered(0.5, 1).log_posterior()
    assert np.ptp(powered.log_density(theta) - halved.log_posterior().log_density(theta)) < 1e-6


@given(st.floats(-9, 4), st.floats(0.05, 5), st.sampled_from([0.5, 0.95]))
def test_an_interval_becomes_the_beta_with_those_limits(low, width, prob):
    ends = special.expit([low, low + width])
    found = bb.Interval("risk0", *ends, prob=prob).on_risk().prior
    assert stats.beta(found.alpha, found.beta).interval(prob) == pytest.approx(ends, rel=1e-6)


def test_a_mixtures_worth_is_its_expected_local_information():
    assert people_worth(bb.Beta(0.3, 40)) == pytest.approx(40.3)
    risk = special.expit(eta := np.linspace(-14, 14, 20_001))
    density = (
        (0.7 * stats.beta.pdf(risk, 20, 60) + 0.3 * stats.beta.pdf(risk, 3, 5)) * risk * (1 - risk)
    )
    information = -np.gradient(np.gradient(np.log(density), eta), eta)
    expected = np.average(information / risk / (1 - risk), weights=density)
    mixture = bb.Mixture([0.7, 0.3], [bb.Beta(20, 60), bb.Beta(3, 5)])
    assert people_worth(mixture) == pytest.approx(expected, rel=0.02)


def test_a_later_prior_on_the_effect_replaces_risk1_alone():
    model = arms().with_priors({"a": bb.Normal(0, 0.5)})
    assert dict(model.given_priors) == {"risk0": BETAS["risk0"], "a": bb.Normal(0, 0.5)}
    assert list(model.stated_priors) == ["risk0"]
    assert dict(model.with_priors(BETAS).given_priors) == BETAS


def test_a_saved_fit_keeps_its_priors_on_risks(tmp_path):
    model = arms("log", {"risk0": ROBUST, "risk1": bb.Interval("risk1", 0.1, 0.4)})
    model.fit(random_seed=1).save(tmp_path / "fit.nc")
    loaded = bb.load(tmp_path / "fit.nc").model
    assert str(loaded) == str(model)
    pd.testing.assert_frame_equal(*(m.fit(random_seed=2).summary() for m in (loaded, model)))


@pytest.mark.slow
@pytest.mark.parametrize("link", ["cloglog", "log"])
def test_the_pymc_model_holds_the_same_density(link):
    model = arms(link, {"risk0": ROBUST, "risk1": bb.Beta(2, 9)}).to_pymc()
    outputs = [model.logp(), *model.replace_rvs_by_values([model["risk0"], model["risk1"]])]
    at = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    start = model.initial_point()
    free, gaps = np.hstack(list(start.values())), []

    def value(x):
        return np.array(at(dict(zip(start, x if len(start) == 2 else [x], strict=True))))

    for x in free + np.random.default_rng(0).normal(0, 0.5, (4, 2)):
        log_density, *risks = value(x)
        slopes = [(value(x + step) - value(x - step))[1:] / 2e-6 for step in 1e-6 * np.eye(2)]
        prior = (0.8 * stats.beta.pdf(risks[0], 20, 140) + 0.2) * stats.beta.pdf(risks[1], 2, 9)
        expected = np.log(prior * abs(np.linalg.det(slopes)))
        gaps.append(log_density - expected - stats.binom.logpmf(ARMS.y, ARMS.n, risks).sum())
    assert np.ptp(gaps) < 1e-5


@pytest.mark.parametrize(
    ("terms", "priors", "options", "message"),
    [
        ("rx", {"risk0": bb.Beta(), "Intercept": bb.Normal()}, {}, "risk0 .* 'Intercept'"),
        ("rx", {"risk1": bb.Beta(), "rx": bb.sceptical("RR", 0.7)}, {}, "the effect twice"),
        ("0 + factor(rx)", {"risk0": bb.Beta(), "factor(rx)": bb.Normal()}, {}, "baseline twice"),
        ("rx", {"risk0": bb.Normal()}, {}, "is a bb.Beta"),
        ("rx", {"risk0": bb.Mixture([0.5, 0.5], [bb.Beta(), bb.Normal()])}, {}, "is a bb.Beta"),
        ("rx", {"Intercept": bb.Beta()}, {}, "A Beta is for a risk"),
        ("rx", {"Risk0": bb.Beta()}, {}, "Did you mean 'risk0'"),
        ("rx", {"risk1": bb.Interval("risk0", 0.1, 0.2)}, {}, "Give it for 'risk0'"),
        ("rx + age", {"risk0": bb.Beta()}, {}, "exposure="),
        ("age", {"risk0": bb.Beta()}, {}, "continuous"),
        ("factor(site)", {"risk1": bb.Beta()}, {}, "4 levels"),
        ("1", {"risk1": bb.Beta()}, {}, "no arms"),
        ("rx", {"risk0": bb.Beta()}, {"case_control": True, "prevalence": 0.1}, "by their outcome"),
        ("rx", {"risk0": bb.Beta()}, {"family": "poisson"}, "yes/no outcome"),
    ],
)
def test_refusals(terms, priors, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.Model(f"outcome ~ {terms}", bb.load_data("indo_rct"), priors=priors, **options)


@pytest.mark.parametrize("make", [lambda: bb.Beta(0, 1), lambda: bb.Interval("risk0", 10, 30)])
def test_impossible_arguments_are_refused(make):
    with pytest.raises(bb.BayesbinError, match=r"above 0|Write 20% as 0\.2"):
        make()
