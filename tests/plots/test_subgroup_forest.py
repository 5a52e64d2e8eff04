import numpy as np
import pytest
import statsmodels.formula.api as smf

import bayesbin as bb
from bayesbin.effects.heterogeneity import heterogeneity

LABELS = {"rx": {0: "Placebo", 1: "$Drug$"}, "male": ("Sex", {0: "Women", 1: "Men"})}


@pytest.fixture
def trial():
    return bb.load_data("indo_rct")


def written(ax, place):
    return [
        note.get_text() for note in ax.texts if note.xy[1] == place and "\n" not in note.get_text()
    ]


def test_each_row_has_its_counts_and_figures(trial):
    fit = bb.logistic("outcome ~ rx * male", trial, exposure="rx").fit_ml()
    ax = bb.plots.subgroups(fit, "male", labels=LABELS)
    ax.figure.canvas.draw()
    names = [tick.get_text().strip() for tick in ax.get_yticklabels()]
    assert names == ["Sex", "Women", "Men", "Overall"]
    assert written(ax, 2) == ["9/60 (15.0)", "7/66 (10.6)", "0.71 (0.28 to 1.78)"]
    assert written(ax, 3)[:2] == ["52/307 (16.9)", "27/295 (9.2)"]
    for note in [*ax.texts, *ax.get_yticklabels()]:
        box = note.get_window_extent()
        assert 0 <= box.x0 < box.x1 <= ax.figure.bbox.x1


def test_heterogeneity_is_walds_test_and_with_many_people_the_posteriors_too(wells):
    wells["band"] = np.digitize(wells.educ, [1, 8])
    formula = "switch ~ assoc * C(band)"
    tests = smf.logit(formula, wells).fit(disp=0).wald_test_terms(scalar=True).table
    want, model = tests.pvalue["assoc:C(band)"], bb.logistic(formula, wells)
    for fit, tolerance in [(model.fit_ml(), 1e-4), (model.fit(random_seed=1), 0.03)]:
        effects = fit.effects("assoc", by="band")
        found = heterogeneity(effects.measure("OR"), effects.measures["OR"].scale)
        assert found == pytest.approx(want, abs=tolerance)


def test_each_variable_may_have_a_fit_of_its_own_and_case_control_data_an_odds_ratio(trial):
    def fit(right):
        return bb.logistic(f"outcome ~ {right}", trial, case_control=True).fit_ml()

    ax = bb.plots.subgroups(fit("rx"), {name: fit(f"rx * {name}") for name in ("male", "sod")})
    assert written(ax, 6) == ["52 / 255", "27 / 268", "0.49 (0.30 to 0.81)"]


def test_subgroups_that_the_model_takes_to_be_alike_are_refused(trial):
    fit = bb.logistic("outcome ~ rx + male", trial, exposure="rx").fit_ml()
    for by, message in {"male": r"Add rx \* male", "mael": "Did you mean", "rx": "is the"}.items():
        with pytest.raises(bb.BayesbinError, match=message):
            bb.plots.subgroups(fit, by)


def test_heterogeneity_after_imputation_is_the_pooled_test_of_the_interaction():
    fit = bb.logistic("dead ~ hepato * male", bb.load_data("pbc"), missing="impute").fit_ml()
    effects = fit.effects("hepato", by="male")
    found = heterogeneity(effects.measure("OR"), effects.measures["OR"].scale)
    assert found == pytest.approx(fit.summary().p_value["hepato:male"], rel=1e-3)
