"""Small inputs that trip regression packages, under a posterior and under maximum likelihood."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesbin as bb
from tests.cases import (
    FIGURES,
    LINKS,
    assert_quantile,
    by_measure,
    coefficient_draws,
    table_t,
    two_arms,
)

T_ANSWER = pd.Series({"risk0": 0.26, "risk1": 0.42, "RD": 0.16, "RR": 1.61538, "OR": 2.06101})
RISING = pd.DataFrame({"x": [0, 1, 2, 3], "y": [2, 5, 9, 10], "n": 10})


@pytest.fixture(params=["posterior", "ml"])
def fitted(request):
    """Fit `y ~ a * z` on table T, unless told otherwise."""

    def fit(data=None, formula="y ~ a * z", **options):
        model = bb.Model(formula, table_t() if data is None else data, **options)
        return model.fit_ml() if request.param == "ml" else model.fit(random_seed=1)

    fit.is_ml = request.param == "ml"
    return fit


def assert_t_answer(fitted, fit):
    """Exactly under maximum likelihood; for a posterior, the same draws as from table T."""
    got = by_measure(fit.effects("a"))
    want = T_ANSWER if fitted.is_ml else by_measure(fitted(link=fit.model.link).effects("a"))
    np.testing.assert_allclose(got, want, rtol=1e-5)


@pytest.mark.parametrize("link", LINKS)
def test_risks_are_averaged_before_they_are_contrasted(fitted, link):
    effects = fitted(link=link).effects("a")
    np.testing.assert_allclose(by_measure(effects), T_ANSWER, rtol=1e-5 if fitted.is_ml else 0.1)


def test_every_draw_follows_from_the_same_two_risks():
    effects = bb.logistic("y ~ a * z", table_t()).fit(random_seed=1).effects("a")
    draws = effects.draws
    np.testing.assert_allclose(draws.RD, draws.risk1 - draws.risk0)
    np.testing.assert_allclose(draws.RR, draws.risk1 / draws.risk0)
    np.testing.assert_allclose(
        np.log(draws.OR), special.logit(draws.risk1) - special.logit(draws.risk0)
    )
    assert (((draws.RD > 0) == (draws.RR > 1)) & ((draws.RD > 0) == (draws.OR > 1))).all()
    for row in effects.summary().itertuples():
        values = draws[row.measure].values.ravel()
        want = [np.median(values), stats.median_abs_deviation(values, scale="normal")]
        np.testing.assert_allclose(row[3:], [*want, *np.quantile(values, [0.025, 0.975])])


def test_draws_are_averaged_and_not_their_limits():
    model = bb.identity_binomial("y ~ a * z", table_t("trials").assign(n=40), trials="n")
    first = np.tile([0.1, 0.2, 0.3, 0.4], 25)
    coef = np.column_stack([0 * first + 0.2, first, 0 * first, 0.5 - 2 * first])
    table = model.from_draws(coef).effects("a", covariates="fixed").summary().set_index("measure")
    np.testing.assert_allclose(
        table.loc["RD", FIGURES].astype(float), [0.25, 0, 0.25, 0.25], atol=1e-12
    )


def test_ratios_are_tested_on_the_log_scale():
    effects = bb.logistic("y ~ a * z", table_t()).fit_ml().effects("a", covariates="fixed")
    row = effects.summary().set_index("measure").loc["RR"]
    got = [row.std_error / row.estimate, row.ci_lower, row.ci_upper]
    np.testing.assert_allclose(got, [0.3160, 0.870, 3.001], atol=5e-4)
    assert effects.p_values().set_index("measure").p_value["RR"] == pytest.approx(0.129, abs=5e-4)


def test_the_constrained_maximum_is_flagged_and_valid():
    with pytest.warns(bb.BayesbinWarning, match="boundary"):
        fit = bb.log_binomial("y ~ x", RISING, trials="n").fit_ml()
    assert fit.on_boundary
    np.testing.assert_allclose(fit.summary().estimate, [-1.0548, 0.3516], atol=5e-5)
    np.testing.assert_allclose(fit.predict().estimate, [0.348, 0.495, 0.704, 1], atol=5e-4)


def test_a_risk_above_one_is_flagged_and_never_clipped(fitted):
    fit = fitted(RISING, "y ~ x", link="log", trials="n")
    if not fitted.is_ml:
        assert (coefficient_draws(fit) @ np.array([np.ones(4), RISING.x]) < 0).all(axis=None)
    with pytest.warns(bb.BayesbinWarning, match="outside 0 to 1"):
        table = fit.predict({"x": [2, 4]})
    assert table.loc[1, FIGURES].isna().all()
    assert table.invalid_share[1] > 0.9
    np.testing.assert_allclose(table.loc[0, FIGURES].astype(float), fit.predict().loc[2, FIGURES])


def test_the_log_link_always_starts():
    model = bb.log_binomial("y ~ a", two_arms([18, 19], 20), trials="n")
    assert pytest.approx(19 / 18) == by_measure(model.fit_ml().effects()).RR
    for seed in range(20):
        draws = coefficient_draws(model.fit(random_seed=seed))
        assert max(draws.Intercept.max(), draws.sum(axis=1).max()) < 0


@pytest.mark.parametrize(
    "recode",
    [
        lambda y: y.astype(float),
        lambda y: y.astype(bool),
        lambda y: y.astype("boolean"),
        lambda y: y.map({0: "No", 1: "YES"}),
        lambda y: pd.Categorical(y.map({0: "no", 1: "yes"}), ["yes", "no"]),
        lambda y: pd.Categorical(y, [1, 0]),
    ],
)
def test_the_outcomes_coding_does_not_flip_the_effect(fitted, recode):
    fit = fitted(table_t().assign(y=lambda df: recode(df.y)))
    assert_t_answer(fitted, fit)
    assert "(33 of 100 people)" in str(fit)


def test_a_named_event_is_used_and_stated(fitted):
    fit = fitted(table_t().assign(y=lambda df: 2 - df.y), event=1)
    assert_t_answer(fitted, fit)
    assert "y = 1" in str(fit)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ({"y": [0.2, 0.5, 0.9]}, {}),
        ({"y": [1, 2, 2, 1]}, {}),
        ({"y": [6], "n": [5]}, {"trials": "n"}),
    ],
)
def test_an_unclear_outcome_is_refused(data, options):
    with pytest.raises(bb.BayesbinError, match="'y'"):
        bb.logistic("y ~ 1", data, **options)


@pytest.mark.parametrize("kind", [float, bool, "category", str, "Int8"])
def test_a_two_valued_exposure_is_set_and_not_shifted(fitted, kind):
    assert_t_answer(fitted, fitted(table_t().astype({"a": kind})))


@pytest.mark.parametrize("link", ["logit", "log", "identity"])
def test_grouped_and_individual_rows_give_the_same_fit(fitted, link):
    people = fitted(link=link)
    for fit in (
        fitted(table_t("trials"), trials="n", link=link),
        fitted(table_t("weights"), weights="n", link=link),
        fitted(table_t("trials"), "cbind(y, n - y) ~ a * z", link=link),
    ):
        assert fit.model.priors == people.model.priors
        pd.testing.assert_frame_equal(fit.summary(), people.summary())
        pd.testing.assert_frame_equal(fit.effects("a").summary(), people.effects("a").summary())
        assert fit.predict().estimate.max() < 1


@pytest.mark.parametrize("formula", ["y ~ a + z + a:z", "y ~ z * a", "y ~ a:z + z + a"])
def test_names_and_priors_stay_with_their_variables(fitted, formula):
    priors = {"a": bb.Normal(2, 0.2), "a:z": bb.Normal(-1, 0.2)}
    shuffled = table_t().sample(frac=1, random_state=1)[["a", "y", "z"]]
    got = fitted(shuffled, formula, priors=priors).summary().rename({"z:a": "a:z"})
    want = fitted(priors=priors).summary().loc[got.index]
    allowed = 1e-6 if fitted.is_ml else 0.15
    assert (abs(got.estimate - want.estimate) < allowed * want.std_error).all()


def test_missing_rows_are_dropped_and_counted(fitted):
    gaps = pd.DataFrame({"y": [None, 1, 1], "a": [1, None, 1], "z": [1, 1, None], "n": 50})
    fit = fitted(pd.concat([gaps, table_t("weights")]).assign(unused=np.nan), weights="n")
    assert_t_answer(fitted, fit)
    assert "3 rows dropped" in str(fit)
    assert list(fit.predict().estimate.isna()) == [False, True, True] + [False] * 8


def test_levels_in_new_data(fitted):
    data = table_t().assign(site=lambda df: df.z.map({0: "north", 1: "south"}))
    fit = fitted(data, "y ~ site")
    south = fit.predict().estimate[data.z == 1].iloc[0]
    reordered = pd.Categorical(["south"], ["east", "south", "north"])
    for site in (["south"], reordered):
        assert fit.predict({"site": site}).estimate.item() == pytest.approx(south)
    with pytest.raises(bb.BayesbinError, match=r"'site'.*'east'"):
        fit.predict({"site": ["east"]})


def whole_stratums_median_rd(model, empty):
    """By importance sampling, since keeping the empty cell's risk below 1 moves the others."""
    cells, rng = table_t("trials"), np.random.default_rng(0)
    eta = np.log(rng.beta(cells.y, cells.n - cells.y + 1, (400_000, 4)))
    eta[:, empty] = rng.uniform(-40, 0, len(eta))
    design = np.column_stack([np.ones(4), cells.a, cells.z, cells.a * cells.z])
    coef = np.linalg.solve(design, eta.T).T
    centred = np.average(eta, axis=1, weights=cells.n * (cells.index != empty))
    sigmas = [prior.sigma for prior in model.priors.values()][1:]
    weights = stats.t(3, 0, 2.5).pdf(centred) * stats.norm(0, sigmas).pdf(coef[:, 1:]).prod(axis=1)
    risks = np.exp(eta[:, :2] if empty else eta[:, 2:])
    return np.quantile(risks[:, 1] - risks[:, 0], 0.5, weights=weights, method="inverted_cdf")


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "log", "identity"])
@pytest.mark.parametrize("cell", [0, 3])
def test_an_empty_cell_never_gives_a_bare_number(fitted, link, cell):
    words = "No estimate exists" if fitted.is_ml else "prior decides"
    with pytest.warns(bb.BayesbinWarning, match=words):
        fit = fitted(table_t("trials").drop(index=cell), trials="n", link=link)
    with pytest.warns(bb.BayesbinWarning, match=f"z = {cell // 3}.*{words}"):
        rows = fit.effects("a", by="z").summary().set_index(["measure", "z"])
    table, whole = rows.estimate, ("RD", 1 - cell // 3)
    want = 0.2 if cell else 0.1
    if link == "log" and not fitted.is_ml:
        want = whole_stratums_median_rd(fit.model, cell)
    assert table[whole] == pytest.approx(want, abs=1e-6 if fitted.is_ml else 0.03)
    assert words in " ".join(fit.effects("a").notes)
    assert np.isnan([table["RD", cell // 3], by_measure(fit.effects("a")).RD]).all() == fitted.is_ml


def test_a_declared_level_without_rows_gets_no_number(fitted):
    fit = fitted(table_t().assign(a=lambda df: pd.Categorical(df.a, [7, 0, 1])))
    assert set(fit.effects("a").summary().contrast) == {"1 vs 0"}
    with pytest.raises(bb.BayesbinError, match="'7'"):
        fit.effects("a", values=(0, 7))


def test_separation():
    data = two_arms([0, 5], 10)
    model = bb.logistic("y ~ a", data, trials="n")
    assert model.fit_ml().separated
    assert model.fit_ml().summary().estimate.isna().all()
    assert np.isfinite(model.fit_ml(firth=True).summary()).all(axis=None)
    assert np.isfinite(model.fit(random_seed=1).summary()).all(axis=None)
    with pytest.raises(bb.BayesbinError, match="improper"):
        model.with_priors({"a": bb.Flat(), "Intercept": bb.Flat()}).fit()
    uniform = bb.identity_binomial("y ~ a", data, trials="n", priors={"a": bb.Flat()})
    draws = uniform.fit(random_seed=1).effects().draws
    assert draws.RD.mean() == pytest.approx(0.4167, abs=0.015)
    assert_quantile(draws.risk0, 0.5, stats.beta(1, 11).median())


def test_offsets(fitted):
    fit = fitted({"o": [0, np.log(3)], "y": [10, 15], "n": 20}, "y ~ 1 + offset(o)", trials="n")
    allowed = 1e-7 if fitted.is_ml else 0.02
    assert fit.summary().estimate.item() == pytest.approx(0, abs=2 * allowed)
    np.testing.assert_allclose(fit.predict().estimate, [0.5, 0.75], atol=allowed)
    with pytest.raises(bb.BayesbinError, match="'o'"):
        fit.predict({"x": [1]})


def test_transforms_on_grouped_rows_count_people(fitted):
    cells = pd.DataFrame(
        {"x": range(1, 9), "n": [60, 50, 20, 10, 5, 5, 3, 2], "y": [9, 15, 9, 5, 2, 3, 2, 1]}
    )
    people = cells.loc[cells.index.repeat(cells.n)]
    people = people.assign(y=people.groupby("x").cumcount() < people.y)
    risks = fitted(cells, "y ~ ns(x, 2)", trials="n").predict()
    pd.testing.assert_frame_equal(risks, fitted(people, "y ~ ns(x, 2)").predict(cells))
    pd.testing.assert_frame_equal(risks, fitted(cells, "y ~ ns(x, knots=2)", trials="n").predict())


def test_rows_that_share_a_design_row_keep_their_own_counterfactuals(fitted):
    got = by_measure(fitted(formula="y ~ a + a:z").effects("a"))
    np.testing.assert_allclose(got[:3], [0.18, 0.42, 0.24], atol=1e-7 if fitted.is_ml else 0.015)
