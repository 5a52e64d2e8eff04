import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from tests.cases import FIGURES, by_measure, coefficient_draws, table_t, two_arms


@pytest.fixture
def fit(wells):
    return bb.logistic("switch ~ assoc * arsenic + dist", wells, exposure="assoc").fit(
        random_seed=1
    )


def risks_by_hand(fit, df):
    columns = [np.ones(len(df)), df.assoc, df.arsenic, df.dist, df.assoc * df.arsenic]
    return special.expit(coefficient_draws(fit).to_numpy() @ columns)


@pytest.mark.slow
def test_values_and_shifts_match_the_draws_worked_by_hand(fit, wells):
    for options, first, second, name in [
        ({"values": (3, 1)}, 3, 1, "1 vs 3"),
        ({"shift": 0.5}, wells.arsenic, wells.arsenic + 0.5, "arsenic + 0.5 vs arsenic"),
    ]:
        draws = fit.effects("arsenic", covariates="fixed", **options).draws.sel(contrast=name)
        for risk, value in [(draws.risk0, first), (draws.risk1, second)]:
            want = risks_by_hand(fit, wells.assign(arsenic=value)).mean(axis=1)
            np.testing.assert_allclose(risk.values.ravel(), want, rtol=1e-12)


def test_subgroups_may_come_from_outside_the_formula(wells):
    wells["school"] = pd.cut(wells.educ, [-1, 0, 8, 20], labels=["none", "some", "much"])
    fit = bb.logistic("switch ~ assoc * arsenic + dist", wells).fit(random_seed=1)
    effects = fit.effects("assoc", by="school", covariates="fixed")
    assert list(effects.summary().columns) == ["school", "contrast", "measure", *FIGURES]
    assert list(effects.probability("RD", below=0).index.get_level_values("school")) == [
        "none",
        "some",
        "much",
    ]
    want = risks_by_hand(fit, wells[wells.school == "much"].assign(assoc=1)).mean(axis=1)
    np.testing.assert_allclose(effects.draws.risk1.sel(school="much").values.ravel(), want)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [12, 300, 40_000])
def test_sampled_covariates_have_the_spread_of_exact_dirichlet_weights(rows):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": np.arange(rows) % 2, "x": rng.normal(size=rows), "y": 1})
    data["n"] = rng.integers(1, 4, rows) + (np.arange(rows) == 5) * rows // 3
    model = bb.logistic("y ~ a * x", data, trials="n")
    same_every_draw = np.tile([0.0, 0.5, 1.0, 2.0], (4, 1000, 1))
    draws = model.from_draws(same_every_draw, random_seed=1).effects("a").draws.RD.values.ravel()
    own = special.expit(0.5 + 3 * data.x) - special.expit(data.x)
    mean = np.average(own, weights=data.n)
    sd = np.sqrt(np.average((own - mean) ** 2, weights=data.n) / (data.n.sum() + 1))
    assert draws.mean() == pytest.approx(mean, abs=0.1 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.06)


def test_weights_only_multiply_shares(wells):
    model = bb.logistic("switch ~ assoc * arsenic", wells.assign(far=wells.dist * 1e3))
    for fit in (model.fit(random_seed=1), model.fit_ml()):
        first, second = (fit.effects("assoc", weights=name).summary() for name in ("dist", "far"))
        pd.testing.assert_frame_equal(first, second)
    want = np.average(fit.predict(wells.assign(assoc=1)).estimate, weights=wells.dist)
    assert first.estimate[1] == pytest.approx(want)


@pytest.mark.parametrize("link", ["log", "identity"])
def test_naming_the_exposure_early_or_late_gives_the_same_answer(wells, link):
    early = bb.Model("switch ~ assoc + arsenic", wells, link=link, exposure="assoc")
    late = bb.Model("switch ~ assoc + arsenic", wells, link=link)
    for fit in (lambda model: model.fit(random_seed=3), lambda model: model.fit_ml()):
        with pytest.warns(bb.BayesbinWarning, match="refitted"):
            refitted = fit(late).effects("assoc")
        pd.testing.assert_frame_equal(refitted.summary(), fit(early).effects().summary())


def test_a_curve_conditions_each_point_on_its_own_valid_draws(wells):
    fit = bb.log_binomial("switch ~ arsenic", wells).fit(random_seed=1)
    with pytest.warns(bb.BayesbinWarning, match="arsenic = 30"):
        table = fit.curve("arsenic", grid=[2, 9.8, 30]).summary()
    eta = coefficient_draws(fit) @ [1, 9.8]
    np.testing.assert_allclose(table.invalid_share, [0, (eta > 0).mean(), 1])
    assert table.estimate[1] == pytest.approx(np.exp(eta[eta <= 0]).median())
    assert np.isnan(table.estimate[2])
    assert table.estimate[0] == fit.curve("arsenic", grid=[2]).summary().estimate[0]


def test_probabilities_are_shares_of_the_draws(fit):
    effects = fit.effects()
    ratio = effects.draws.RR.values
    assert (
        effects.probability("RR", below=1)
        == (ratio < 1).mean()
        == effects.probability("RD", below=0)
    )
    assert (
        effects.probability("RR", above=0.9, below=0.95) == ((ratio > 0.9) & (ratio < 0.95)).mean()
    )


@pytest.mark.parametrize(
    ("events", "event", "reading"),
    [
        ([400, 200], "harmful", "benefit 5.00 (benefit 4.18 to benefit 6.22)"),
        ([400, 200], "desirable", "harm 5.00 (harm 6.22 to harm 4.18)"),
        ([200, 180], "harmful", "benefit 50.0 (benefit 18.4 to infinity to harm 69.6)"),
    ],
)
def test_the_number_needed_to_treat_comes_from_the_limits(events, event, reading):
    effects = bb.logistic("y ~ a", two_arms(events, 1000), trials="n").fit_ml().effects()
    assert effects.nnt(event=event).reading.item() == reading


def test_conditional_effects_are_labelled_so(fit):
    table = fit.conditional_effects()
    assert list(table.measure) == ["conditional OR"] * 3 + ["ratio of conditional ORs"]
    np.testing.assert_allclose(table.estimate, np.exp(coefficient_draws(fit)).median()[1:])


def test_the_odds_ratio_is_not_collapsible_in_a_randomised_trial():
    cells = pd.DataFrame(
        {"z": [0, 0, 1, 1], "a": [0, 1, 0, 1], "y": [200, 500, 500, 800], "n": 1000}
    )
    for fit in (lambda model: model.fit_ml(), lambda model: model.fit(random_seed=1)):
        adjusted = fit(bb.logistic("y ~ a + z", cells, trials="n"))
        marginal, crude = (
            by_measure(adjusted.effects("a")),
            by_measure(fit(bb.logistic("y ~ a", cells, trials="n")).effects()),
        )
        assert adjusted.conditional_effects().estimate["a"] == pytest.approx(4, rel=0.01)
        np.testing.assert_allclose([marginal.OR, crude.OR], (0.65 / 0.35) ** 2, rtol=0.01)
        np.testing.assert_allclose([marginal.RD, crude.RD], 0.3, rtol=0.01)


def test_table_t_by_hand():
    fit = bb.logistic("y ~ a * z", table_t()).fit_ml()
    assert pytest.approx(1 - 0.26 / 0.33) == by_measure(fit.attributable_fraction("a")).PAF
    between = by_measure(fit.effects("a", at={"z": [0, 1]}).modification())
    assert pytest.approx((0.6 - 0.3 - 0.5 + 0.1) / 0.1) == between.RERI
    assert between.RR_ratio == pytest.approx(1.2 / 3)
    own = fit.individual_effects("a", new_data={"z": [0, 1]})
    np.testing.assert_allclose(own.estimate, [0.2, 0.1, 3, 1.2])
    assert list(own.measure) == ["RD", "RD", "RR", "RR"]
    at_means = by_measure(
        bb.logistic("y ~ a + factor(z)", table_t()).fit_ml().effects("a", at="means")
    )
    numeric = by_measure(bb.logistic("y ~ a + z", table_t()).fit_ml().effects("a", at={"z": 0.4}))
    np.testing.assert_allclose(at_means, numeric)


def test_the_e_value():
    effects = bb.logistic("y ~ a", two_arms([200, 100], 1000), trials="n").fit_ml().effects()
    row, limit = effects.e_value().iloc[0], 1 / by_measure(effects, "ci_upper").RR
    assert row.e_value == pytest.approx(2 + np.sqrt(2))
    assert row.e_value_limit == pytest.approx(limit + np.sqrt(limit * (limit - 1)))
    assert (
        bb.logistic("y ~ a * z", table_t()).fit_ml().effects("a").e_value().e_value_limit.item()
        == 1
    )


@pytest.mark.slow
def test_profile_limits_on_the_boundary_match_the_closed_form():
    fit = bb.log_binomial("y ~ a", two_arms([6, 10], 10), trials="n").fit_ml()
    table = fit.effects().summary().set_index("measure")
    drop = stats.chi2.ppf(0.95, 1) / 2
    np.testing.assert_allclose(
        table.loc["risk1", ["ci_lower", "ci_upper"]].astype(float),
        [np.exp(-drop / 10), 1],
        rtol=1e-5,
    )
    first, second = np.meshgrid(np.linspace(0.001, 0.999, 2000), np.linspace(0.7, 1, 2000))
    height = stats.binom.logpmf(6, 10, first) + stats.binom.logpmf(10, 10, second)
    inside = height >= height.max() - drop
    for name, values in [("RD", second - first), ("RR", second / first)]:
        want = [values[inside].min(), values[inside].max()]
        np.testing.assert_allclose(
            table.loc[name, ["ci_lower", "ci_upper"]].astype(float), want, rtol=3e-3
        )
    assert table.estimate["OR"] == np.inf


@pytest.fixture(scope="module")
def case_control():
    """A sample of cases and controls, its population's prevalence, and the true risks."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=400_000)
    people = pd.DataFrame({"x": x.round(1), "a": rng.random(len(x)) < special.expit(x)})
    risks = [special.expit(-3.5 + 0.8 * a + 1.2 * people.x) for a in (0, 1)]
    people["y"] = rng.random(len(x)) < np.where(people.a, risks[1], risks[0])
    return people.groupby("y").sample(8000, random_state=1), people.y.mean(), np.mean(risks, axis=1)


def test_case_control_data_give_only_the_conditional_odds_ratio(case_control):
    fit = bb.logistic("y ~ a + x", case_control[0], case_control=True).fit_ml()
    assert fit.conditional_effects().estimate["a"] == pytest.approx(np.exp(0.8), rel=0.1)
    calls = [fit.predict, lambda: fit.curve("x")]
    calls += [lambda f=f: f("x") for f in (fit.effects, fit.slopes, fit.individual_effects)]
    for call in [
        *calls,
        lambda: fit.attributable_fraction("a"),
        lambda: fit.effects("a", population={"x": [0]}),
    ]:
        with pytest.raises(bb.BayesbinError, match="prevalence"):
            call()
    with pytest.raises(bb.BayesbinError, match="logit link"):
        bb.log_binomial("y ~ a", case_control[0], case_control=True)


def test_with_the_prevalence_they_recover_the_populations_risks(case_control):
    sample, prevalence, truth = case_control
    model = bb.logistic("y ~ a + x", sample, case_control=True, prevalence=prevalence)
    for fit in (model.fit_ml(), model.fit(random_seed=1)):
        assert fit.summary().estimate["Intercept"] == pytest.approx(-3.5, abs=0.1)
        table = fit.effects("a").summary()[:2]
        assert (abs(table.estimate - truth) < 2.5 * table.std_error).all()
        assert (table.std_error < 0.05 * truth).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": (0, 1), "shift": 1}, "not both"),
        ({"values": (1, 1)}, "all different"),
        ({"values": ("low", "high")}, "Give a number"),
        ({"by": "dist"}, "limit"),
        ({"by": "region"}, "Unknown column"),
        ({"covariates": "random"}, "'sampled', 'fixed'"),
        ({"at": {"assoc": 1}}, "being varied"),
        ({"at": "medians"}, "'means', 'modes'"),
        ({"population": {"arsenic": [1]}}, "'dist'"),
        ({"population": "treated"}, "'exposed'"),
        ({"new_group": True}, "group"),
    ],
)
def test_bad_questions_are_refused(fit, options, message):
    with pytest.raises(bb.BayesbinError, match=message):
        fit.effects(**options)


def test_labels_stay_text_in_a_notebook():
    data = table_t().assign(a=lambda df: df.a.map({0: "<b>", 1: "<script>"}))
    fit = bb.logistic("y ~ a", data).fit(random_seed=1)
    for result in (fit.model, fit, fit.effects()):
        assert "<script>" not in result._repr_html_()
        assert "&lt;script&gt;" in result._repr_html_()


@pytest.mark.parametrize("term", ["I(sbp >= 140)", "factor(sbp >= 140)", "ifelse(sbp < 140, 0, 1)"])
def test_a_threshold_is_contrasted_across_and_has_no_slope(term):
    wcgs = bb.load_data("wcgs")
    fit = bb.logistic(f"chd69 ~ {term}", wcgs).fit_ml()
    for call in (fit.effects, fit.slopes):
        with pytest.raises(bb.BayesbinError, match="values="):
            call()
    risks = wcgs.groupby(wcgs.sbp >= 140).chd69.mean()
    np.testing.assert_allclose(by_measure(fit.effects(values=(130, 150)))[:2], risks)


def test_subgroups_without_their_interaction_say_that_the_model_assumes_the_answer():
    def notes(formula):
        return " ".join(bb.logistic(formula, table_t()).fit_ml().effects("a", by="z").notes)

    assert "no interaction of 'a' with 'z'" in notes("y ~ a + z")
    assert notes("y ~ a * z") == ""


def test_one_tiny_centre_without_events_leaves_the_marginal_effect_standing():
    trial, formula = bb.load_data("indo_rct"), "outcome ~ rx + factor(site)"
    with pytest.warns(bb.BayesbinWarning, match="0.5% of the people are separated"):
        got = by_measure(bb.logistic(formula, trial).fit_ml().effects("rx"))
    others = by_measure(bb.logistic(formula, trial[trial.site < 4]).fit_ml().effects("rx"))
    np.testing.assert_allclose(got[:2], others[:2] * 599 / 602, rtol=1e-6)


@pytest.mark.parametrize(
    ("form", "formula", "sizes"),
    [
        ("trials", "y ~ a * z", {"trials": "n"}),
        ("trials", "cbind(y, n - y) ~ a * z", {}),
        ("weights", "y ~ a * z", {"weights": "n"}),
    ],
)
@pytest.mark.parametrize("weights", [None, "n"])
def test_an_outside_population_counts_people_as_the_model_does(form, formula, sizes, weights):
    table = table_t(form)
    fit = bb.logistic(formula, table, exposure="a", **sizes).fit_ml()
    assert by_measure(fit.effects(population=table, weights=weights))["RD"] == pytest.approx(0.16)
    rows_alone = fit.effects(population=table[["z"]])
    assert by_measure(rows_alone)["RD"] == pytest.approx(0.15)


def test_a_census_needs_no_events_and_its_shares_are_not_multiplied_by_its_counts():
    census = {"z": [0, 1], "n": [900, 100], "share": [0.9, 0.1]}
    fit = bb.logistic("cbind(y, n - y) ~ a * z", table_t("trials"), exposure="a").fit_ml()
    for weights in (None, "n", "share"):
        effects = fit.effects(population=census, weights=weights)
        assert by_measure(effects)["RD"] == pytest.approx(0.9 * 0.2 + 0.1 * 0.1)
    with pytest.raises(bb.BayesbinError, match="sizes are unknown"):
        fit.effects(population={"z": [0, 1], "y": [5, 5]})


def test_subgroups_print_under_their_own_values():
    table = table_t().assign(year=lambda t: 2001.5 + t.z)
    effects = bb.logistic("y ~ a * z", table).fit_ml().effects("a", by="year")
    for text in (str(effects), bb.report.to_markdown(effects.summary())):
        assert "2001.5" in text and "2002.5" in text
