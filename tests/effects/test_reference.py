"""Every estimand against R, and the posterior against the same figures."""

import numpy as np
import pandas as pd
import pytest

from tests.cases import VALUES, assert_matches, case_data, case_model, known


def r_figures(rows, suffix="", errors="se"):
    """One contrast's rows of a summary, under the reference's names."""
    got = {}
    for row in rows.itertuples():
        name = row.measure.lower()
        got |= {f"{name}{suffix}": row.estimate, f"{errors}_{name}{suffix}": row.std_error}
        if name in ("rr", "or"):
            got[f"{errors}_log_{name}{suffix}"] = row.std_error / row.estimate
    return got


def check(name, got):
    assert_matches(name, known(name, got))


def ml(name, **options):
    return case_model(name).fit_ml(**options)


@pytest.mark.parametrize(
    ("name", "exposure", "options", "values"),
    [
        *((n, "assoc", {}, None) for n in ["wells_marginal", "wells_probit", "wells_cloglog"]),
        *((n, "assoc", {}, None) for n in ["wells_natural_spline", "wells_polynomial"]),
        *((f"wcgs_{link}_dibpat", "dibpat", {}, None) for link in ["logit", "log", "identity"]),
        *((f"wcgs_{link}_dibpat_age", "dibpat", {}, None) for link in ["logit", "identity"]),
        ("wells_marginal_hc0", "assoc", {"covariance": "HC0"}, None),
        ("contraception_cluster_robust", "urban", {"cluster": "district"}, None),
        ("heart_logit", "severity", {}, (1, 3)),
        ("heart_log", "severity", {}, (1, 3)),
    ],
)
def test_standardised_effects(name, exposure, options, values):
    effects = ml(name, **options).effects(exposure, values=values, covariates="fixed")
    check(name, r_figures(effects.summary()))


def test_sampled_covariates_use_the_influence_function():
    name = "wells_marginal_unconditional"
    table = ml(name).effects("assoc").summary()
    got = r_figures(table, errors="se_unconditional")
    for row in table[:3].itertuples():
        got |= {
            f"{row.measure.lower()}_low": row.ci_lower,
            f"{row.measure.lower()}_high": row.ci_upper,
        }
    check(name, got)


@pytest.mark.parametrize("population", ["exposed", "unexposed"])
def test_the_exposed_and_the_unexposed(population):
    name = "wells_marginal_target_groups"
    fit, data = ml(name), case_data(VALUES[name])
    inside = fit.effects("assoc", population=population, covariates="fixed")
    outside = fit.effects(
        "assoc", population=data.loc[data.assoc == (population == "exposed"), ["arsenic"]]
    )
    for effects in (inside, outside):
        check(name, r_figures(effects.summary(), f"[{population}]"))


def test_at_means_modes_and_values():
    check("wells_at_means", r_figures(ml("wells_at_means").effects("assoc", at="means").summary()))
    name = "wells_at_values"
    suffixes = [key[2:] for key in VALUES[name]["values"] if key.startswith("rd[")]
    places = ["modes", {"arsenic": "median"}, {"arsenic": 1}, {"arsenic": 5}]
    for suffix, at in zip(suffixes, places, strict=True):
        check(name, r_figures(ml(name).effects("assoc", at=at).summary(), suffix))


@pytest.mark.parametrize(
    ("name", "exposure", "by"),
    [("wells_subgroups", "assoc", "schooled"), ("wcgs_logit_interaction", "dibpat", "arcus")],
)
def test_subgroups(name, exposure, by):
    for value, rows in ml(name).effects(exposure, by=by, covariates="fixed").summary().groupby(by):
        check(name, r_figures(rows, f"[{by}={value}]"))


def test_the_contrast_between_subgroups():
    effects = ml("wells_subgroups").effects("assoc", by="schooled", covariates="fixed")
    table = effects.modification().summary().set_index("measure")
    difference, ratio = table.loc["RD_difference"], table.loc["RR_ratio"]
    got = {"rd_difference": difference.estimate, "se_rd_difference": difference.std_error}
    got["log_rr_difference"] = np.log(ratio.estimate)
    assert_matches(
        "wells_subgroups", got | {"se_log_rr_difference": ratio.std_error / ratio.estimate}
    )


@pytest.mark.parametrize(
    "name", ["titanic_logit_pairwise", "titanic_log_main_effects", "titanic_log_cells_contrasts"]
)
def test_all_pairs(name):
    effects = ml(name).effects(
        "passenger_class", values=["3rd", "2nd", "1st"], pairs=True, covariates="fixed"
    )
    for contrast, rows in effects.summary().groupby("contrast"):
        check(name, r_figures(rows, f"[{contrast}]"))


@pytest.mark.slow
def test_contrasts_along_a_moderator_on_the_boundary():
    name = "titanic_log_class_spline_contrasts"
    fit, ages = ml(name), [5, 28, 57]
    classes = {"values": ["3rd", "2nd", "1st"], "pairs": True}
    table = fit.curve("age", grid=ages, exposure="passenger_class", **classes).summary()
    assert ((table.ci_lower <= table.estimate) & (table.estimate <= table.ci_upper)).all()
    for (age, contrast), rows in table.groupby(["age", "contrast"]):
        check(name, r_figures(rows, f"[{contrast},age={age}]"))
    table = fit.effects("age", values=[28, 5], at={"passenger_class": "1st"}).summary()
    check(name, r_figures(table, "[5 vs 28,passenger_class=1st]"))
    slopes = fit.slopes("age", by="passenger_class", covariates="fixed").summary()
    assert_matches(
        name, {f"ame_age[{row.passenger_class}]": row.estimate for row in slopes.itertuples()}
    )


@pytest.mark.parametrize("name", ["titanic_log_polynomial", "titanic_log_spline"])
def test_risks_and_slopes_at_given_ages(name):
    fit, ages = ml(name), [5, 28, 57]
    tables = fit.curve("age", grid=ages).summary(), fit.slopes(at={"age": ages}).summary()
    for table, quantity in zip(tables, ["risk", "slope"], strict=True):
        for age, rows in table.assign(measure=quantity).groupby("age"):
            assert_matches(name, r_figures(rows, f"[age={age}]"))


def test_one_more_year():
    name = "titanic_log_polynomial"
    row = ml(name).effects(shift=1, covariates="fixed").summary().set_index("measure").loc["RD"]
    assert_matches(name, {"rd_one_more_year": row.estimate, "se_rd_one_more_year": row.std_error})


@pytest.mark.parametrize(
    ("name", "quantity", "variables", "options"),
    [
        ("wells_ame", "ame", ["arsenic", "assoc"], {}),
        ("penguins_ame", "ame", ["bill_length_mm", "flipper_length_mm"], {}),
        ("wells_at_means", "slope_at_means", ["arsenic", "assoc"], {"at": "means"}),
        ("wells_at_means", "ame_at_mean_assoc", ["arsenic", "assoc"], {"at": {"assoc": "mean"}}),
        *(
            ("wells_elasticities", k, ["dist100", "arsenic"], {"kind": k})
            for k in ["dydx", "eyex", "eydx", "dyex"]
        ),
    ],
)
def test_slopes_and_elasticities(name, quantity, variables, options):
    for variable in variables:
        table = ml(name).slopes(variable, covariates="fixed", **options).summary()
        assert_matches(name, r_figures(table.assign(measure=quantity), f"[{variable}]"))


@pytest.mark.parametrize(
    "name",
    [
        n
        for n, case in VALUES.items()
        if any(key.startswith("risk[") and "=" in key for key in case["values"])
    ],
)
def test_predictions(name):
    keys = [key[4:] for key in VALUES[name]["values"] if key.startswith("risk[")]
    grid = pd.DataFrame([dict(part.split("=") for part in key[1:-1].split(",")) for key in keys])
    table = ml(name).predict(grid)
    for key, row in zip(keys, table.itertuples(), strict=True):
        check(name, {f"risk{key}": row.estimate, f"se_risk{key}": row.std_error})


def test_a_posterior_answers_every_question_as_maximum_likelihood_does():
    model = case_model("wells_subgroups")
    questions = [
        lambda fit: fit.effects("assoc", population="exposed", weights="dist"),
        lambda fit: fit.effects("assoc", at="means"),
        lambda fit: fit.effects("assoc", at={"schooled": [0, 1]}).modification(),
        lambda fit: fit.slopes("arsenic", kind="eyex"),
        # Risk is not linear in arsenic, so here a sandwich would rightly differ from the model.
        lambda fit: fit.curve("arsenic", grid=[1, 3], covariates="fixed"),
        lambda fit: fit.attributable_fraction("assoc"),
    ]
    posterior, maximum = model.fit(random_seed=1), model.fit_ml()
    for estimand in questions:
        got, want = estimand(posterior).summary(), estimand(maximum).summary()
        assert list(got.columns) == list(want.columns)
        assert (abs(got.estimate - want.estimate) < 0.15 * want.std_error).all()
        np.testing.assert_allclose(got.std_error, want.std_error, rtol=0.1)
