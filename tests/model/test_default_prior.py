"""One model has one default prior, however it is written."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bayesbin as bb
from benchmarks.calibration import defaults
from tests.cases import LINKS, assert_quantile, by_measure, coefficient_draws, read, two_arms


def cohort(seed, n=150):
    rng = np.random.default_rng(seed)
    a, x, g = 1 * (rng.random(n) < 0.3), rng.normal(size=n), rng.choice(3, n, p=[0.6, 0.3, 0.1])
    data = pd.DataFrame({"a": a, "x": x, "g": np.array(list("pqr"))[g], "dose": 0.0})
    data.loc[: n // 10, "dose"] = rng.uniform(1, 3, n // 10 + 1)
    data["y"] = 1 * (rng.random(n) < 0.2 + 0.1 * a + 0.05 * np.tanh(x))
    return data.assign(level=37 + 0.4 * rng.normal(size=n) + data.y, visits=rng.poisson(2, n))


def rewritings(data, shift, unit):
    """Sets of formulas that are one model, on a table that has every column that they need."""
    assume(pd.crosstab(data.a, data.g).gt(1).all(axis=None))  # or a ready-made product is refused
    w = (data.x + shift) * unit
    dummies = {level: 1 * (data.g == level) for level in "pqr"}
    table = data.assign(w=w, w2=w**2, aw=data.a * w, mg=data.dose * unit, **dummies)
    table = table.assign(aq=table.a * table.q, ar=table.a * table.r)
    return table, [
        ["a * x", "a * w", "a * center(w)", "a + w + aw", "a * scale(w)"],
        ["a + x + I(x^2)", "a + poly(w, 2)", "a + w + I(w^2)", "a + w + w2"],
        ["a + g + x", "0 + g + a + w", "a + relevel(g, ref='r') + x", "a + q + r + x"],
        ["a + g + x", "0 + p + q + r + a + x"],
        ["a * g", "a * relevel(g, ref='r')", "0 + g + g:a", "a + q + r + aq + ar", "a * (q + r)"],
        ["a + g * x", "a + relevel(g, ref='q') * w", "a + g / w"],
        ["a + dose + x", "a + mg + w", "a + center(dose) + x"],
    ]


def prior_of_contrasts(model):
    """The prior covariance of everyone's linear predictor, less the mean."""
    matrix = model.spec.data.rows.matrix
    spread = (matrix - matrix.mean(axis=0)) @ model.spec.default_prior.root
    return spread @ spread.T


@pytest.mark.slow
@given(st.integers(0, 10**6), st.sampled_from([0, 3, 2000]), st.sampled_from([1e-6, -1, 1e5]))
def test_rewriting_a_model_leaves_its_prior_alone(seed, shift, unit):
    table, sets = rewritings(cohort(seed), shift, unit)
    for first, *others in sets:
        want = prior_of_contrasts(bb.logistic(f"y ~ {first}", table))
        for other in others:
            got = prior_of_contrasts(bb.logistic(f"y ~ {other}", table))
            # A square made beforehand has far values of its own, which are weighted down too.
            if other != "a + w + w2" or shift == 2000:
                np.testing.assert_allclose(got, want, atol=0.02 * want.max(), err_msg=other)


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 2000]),
    st.sampled_from([1e-6, 1e5]),
    st.sampled_from([*LINKS[:3], "poisson", "gaussian"]),
    st.data(),
)
def test_rewriting_a_model_leaves_its_posterior_alone(seed, shift, unit, kind, choices):
    table, sets = rewritings(cohort(seed), shift, unit)
    first, *others = choices.draw(st.sampled_from(sets))
    second = choices.draw(st.sampled_from(others))
    outcome = {"poisson": "visits", "gaussian": "level"}.get(kind, "y")
    options = {"link": kind} if outcome == "y" else {"family": kind}
    # A product made beforehand stays as it is when the exposure is set, which changes the cut-off.
    if "aw" not in second and "aq" not in second:
        options["exposure"] = "a"
    fits = [
        bb.Model(f"{outcome} ~ {terms}", table, **options).fit(draws=5000, random_seed=1)
        for terms in (first, second)
    ]
    one, other = (fit.spec.data.rows.eta(fit.solution.coefficients.points)[:, :30] for fit in fits)
    sd = one.std(axis=0)
    assert (np.abs(one.mean(axis=0) - other.mean(axis=0)) < 0.1 * sd).all()
    np.testing.assert_allclose(other.std(axis=0), sd, rtol=0.1)


def test_a_rare_dummy_stays_with_its_kin_when_it_misses_the_exposure_by_chance():
    data = cohort(19642)
    assert not (data.a * (data.g == "r")).any()
    table = data.assign(q=1 * (data.g == "q"), r=1 * (data.g == "r"))
    got, want = (prior_of_contrasts(bb.logistic(f, table)) for f in ("y ~ a + q + r", "y ~ a + g"))
    np.testing.assert_allclose(got, want, atol=1e-8)


@pytest.mark.parametrize("seed", [20, 22, 32, 44])
def test_a_far_value_that_acts_as_a_wall_needs_no_slow_sampler(seed):
    study = defaults.SCENARIOS["one far value, squared"](np.random.default_rng([0, seed]))
    fit = bb.logistic(study.formula, study.data).fit(random_seed=seed)
    assert fit.sampler == "independence"
    # The far person had the event, which rules out any but the slightest downward bend.
    assert coefficient_draws(fit)["I(x^2)"].min() > -0.001


def test_an_empty_cell_has_one_prior_under_any_reference():
    data = cohort(1).query("not (a == 1 and g == 'r')")
    found = [
        bb.logistic(f"y ~ a * relevel(g, ref='{level}')", data).fit(draws=5000, random_seed=1)
        for level in "pr"
    ]
    one, other = (by_measure(fit.effects("a")).RD for fit in found)
    assert abs(one - other) < 0.1 * by_measure(found[0].effects("a"), "std_error").RD


def test_a_slope_that_the_data_cannot_see_has_one_prior_wherever_its_variable_starts():
    data = cohort(1).assign(x=lambda df: df.x.where(df.a == 0, 0.5), w=lambda df: df.x + 2000)
    sds = [bb.logistic(f"y ~ a * {v}", data).priors[f"a:{v}"].sigma for v in "xw"]
    assert sds[0] == pytest.approx(sds[1], rel=0.05)
    assert 1 < sds[0] < 20


def test_the_marginals_are_those_described():
    data = cohort(2, 2000)
    assert bb.logistic("y ~ a", two_arms([0, 199], [30, 9970]), trials="n").priors[
        "a"
    ] == bb.Normal(0, 2.5)
    assert bb.logistic("y ~ I(10 * a)", data).priors["I(10 * a)"].sigma == pytest.approx(0.25)
    assert bb.logistic("y ~ g", data).priors["g[T.q]"].sigma == pytest.approx(2.5 * 2**0.5)
    assert bb.logistic("y ~ x", data).priors["x"].sigma == pytest.approx(2.5 / data.x.std(ddof=0))
    taken = data.dose[data.dose > 0]
    assert bb.logistic("y ~ dose", data).priors["dose"].sigma == pytest.approx(
        2.5 / np.sqrt((taken**2).mean())
    )
    gaussian = bb.Model("level ~ a", data, family="gaussian")
    assert gaussian.priors["a"].sigma == pytest.approx(2.5 * data.level.std(ddof=0))
    summary = bb.logistic("y ~ a + x", data).prior_summary()
    assert list(summary.on[1:]) == ["the slope, jointly with others"] * 2
    assert bb.logistic("y ~ a", data).prior_summary().on["a"] == "the slope"


def test_default_slopes_keep_their_marginal_beside_a_given_prior():
    data = cohort(3).assign(w=lambda df: df.x + 140)
    model = bb.logistic("y ~ a + w + I(w^2)", data)
    given_one = model.with_priors({"I(w ** 2)": bb.Normal(0.1, 1e-3)})
    draws = coefficient_draws(given_one.sample_prior(random_seed=1))
    for name in ("a", "w"):
        assert given_one.priors[name].sigma == pytest.approx(model.priors[name].sigma)
        assert draws[name].std() == pytest.approx(model.priors[name].sigma, rel=0.05)
    assert draws.iloc[:, 3].mean() == pytest.approx(0.1, abs=1e-4)


def test_an_interaction_with_calendar_year_agrees_with_maximum_likelihood():
    model = bb.logistic("death ~ chemo * year + age + log1p(nodes)", read("rotterdam.csv"))
    fit = model.fit(random_seed=1)
    table = fit.effects("chemo", at={"year": [1982, 1992]}).summary().query("measure == 'RR'")
    assert list(table.estimate) == pytest.approx([0.73, 0.97], abs=0.015)
    assert list(table.iloc[1][["ci_lower", "ci_upper"]]) == pytest.approx([0.78, 1.19], abs=0.03)


@pytest.mark.parametrize("priors", [{}, {"g[b]": bb.Normal(37, 1)}])
def test_cell_means_far_from_zero_stay_where_they_are(priors):
    data = pd.DataFrame({"g": ["a", "b"] * 10, "t": np.random.default_rng(1).normal(37, 0.4, 20)})
    fit = bb.Model("t ~ 0 + g", data, family="gaussian", priors=priors).fit(random_seed=1)
    assert list(fit.summary().estimate[:2]) == pytest.approx(data.groupby("g").t.mean(), abs=0.02)


@pytest.mark.parametrize("link", LINKS[:3])
def test_no_event_among_thirty_is_no_evidence_of_protection(link):
    model = bb.Model("y ~ a", two_arms([199, 0], [9970, 30]), link=link, trials="n")
    effects = model.fit(random_seed=1).effects()
    assert by_measure(effects, "ci_lower").RR < 1 < by_measure(effects, "ci_upper").RR


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_the_identity_links_exposure_has_its_prior_on_the_log_odds_ratio(sampler):
    """Against a grid over the overall risk, which is uniform, and the log odds ratio."""
    events, people = np.array([6, 1]), np.array([40, 10])
    base, gap = np.meshgrid(np.linspace(-5, 1, 500), np.linspace(-10, 6, 900))
    risks = special.expit([base, base + gap])
    density = stats.norm.pdf(gap, 0, 2.5) * np.tensordot(people, risks * (1 - risks), 1)
    density *= stats.binom.pmf(events, people, np.moveaxis(risks, 0, -1)).prod(axis=-1)
    model = bb.identity_binomial("y ~ a", two_arms(events, people), trials="n")
    draws = coefficient_draws(model.fit(sampler=sampler, random_seed=1)).a
    for q in (0.025, 0.5, 0.975):
        want = np.quantile(risks[1] - risks[0], q, weights=density, method="inverted_cdf")
        assert_quantile(draws, q, want)
    prior = np.log(model.sample_prior(random_seed=1).effects().draws.OR)
    assert_quantile(prior, 0.975, 2.5 * 1.96)
    implied = bb.sensitivity.implied_prior(model).set_index("measure")
    assert pytest.approx(np.exp(2.5 * 1.959964)) == implied.ci_upper.OR


@pytest.mark.slow
def test_many_levels_without_events_need_no_compiling_under_the_identity_link():
    data = pd.DataFrame({"site": [f"s{j}" for j in range(30)], "y": [0, 0, 3] * 10, "n": 25})
    assert bb.identity_binomial("y ~ site", data, trials="n").fit(random_seed=1).sampler != "nuts"
