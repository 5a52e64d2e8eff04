"""Stacks of tables that were imputed elsewhere. pbc_mice.csv is from mice 3.19.0."""

import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from tests.cases import FIGURES, REFERENCE

FORMULA = "dead ~ hepato + age + log(chol)"
# summary(pool(with(imputed, glm(...))), conf.int = TRUE), and the pool's fmi.
MICE = [
    [4.302738861, 7.017570411, -10.436044751, 19.04152247, 0.5474221039, 0.45974704],
    [2.582634277, 2.168462496, -3.361833745, 8.52710230, 0.2975160905, 0.89451534],
    [0.092999501, 0.033163845, 0.026708273, 0.15929073, 0.0067227395, 0.17787820],
    [-2.084530141, 1.113479464, -4.389577157, 0.22051687, 0.0741301282, 0.40020354],
]


@pytest.fixture
def stack():
    return pd.read_csv(REFERENCE / "pbc_mice.csv")


def _as_mlong(stack):
    incomplete = stack[(stack[".imp"] == 0) & stack.isna().any(axis=1)][".id"]
    kept = stack[(stack[".imp"] == 0) | stack[".id"].isin(incomplete)]
    return kept.rename(columns={".imp": "_mi_m", ".id": "_mi_id"}), "_mi_m"


def _as_sas(stack):
    completed = stack[stack[".imp"] > 0].drop(columns=".id")
    return completed.rename(columns={".imp": "_Imputation_"}), "_Imputation_"


LAYOUTS = {
    "mice": lambda stack: (stack, ".imp"),
    "shuffled": lambda stack: (stack.sample(frac=1, random_state=1), ".imp"),
    "stata": _as_mlong,
    "sas": _as_sas,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_pooled_as_mice_pools_it_and_refused_otherwise(stack, layout):
    data, column = LAYOUTS[layout](stack)
    table = bb.logistic(FORMULA, data, imputations=column).fit_ml().summary()
    assert table[[*FIGURES, "p_value", "fmi"]].to_numpy() == pytest.approx(np.array(MICE), rel=1e-5)
    with pytest.raises(bb.BayesbinError, match=f"imputations='{column}'"):
        bb.logistic(FORMULA, data)


@pytest.mark.parametrize("imputed", ["covariates", "outcome too"])
def test_each_table_is_averaged_over_its_own_people(stack, imputed):
    if imputed == "outcome too":
        stack.loc[(stack[".imp"] == 2) & (stack[".id"] < 9), "dead"] = 1
    asked = {"exposure": "age", "population": None, "by": "hepato", "shift": 10}
    tables = [table for number, table in stack.groupby(".imp") if number]
    each = [bb.logistic(FORMULA, t).fit_ml().effects(**asked).summary() for t in tables]
    estimates, errors = (np.array([t[name] for t in each]) for name in FIGURES[:2])
    pooled = bb.logistic(FORMULA, stack, imputations=".imp").fit_ml().effects(**asked).summary()
    is_plain = pooled.measure.isin(["risk0", "risk1", "RD"])
    variance = (errors**2).mean(axis=0) + 1.2 * estimates.var(axis=0, ddof=1)
    assert pooled.estimate[is_plain].to_numpy() == pytest.approx(estimates.mean(axis=0)[is_plain])
    assert pooled.std_error[is_plain].to_numpy() == pytest.approx(variance[is_plain] ** 0.5, 1e-4)


def test_the_posterior_is_the_mixture_of_the_tables(stack):
    tables = [table for number, table in stack.groupby(".imp") if number]
    each = [bb.logistic(FORMULA, t).fit(random_seed=1).effects("hepato").draws.RD for t in tables]
    with pytest.warns(bb.BayesbinWarning, match="only 5 completed tables"):
        fit = bb.logistic(FORMULA, stack, imputations=".imp").fit(random_seed=2)
    got, levels = fit.effects("hepato").draws.RD, [0.05, 0.5, 0.95]
    assert np.quantile(got, levels) == pytest.approx(np.quantile(each, levels), abs=0.015)


def test_our_own_tables_go_out_and_come_back():
    model = bb.logistic(FORMULA, bb.load_data("pbc"), missing="impute", imputations=3)
    again = bb.logistic(FORMULA, model.completed_data(), imputations=".imp")
    pd.testing.assert_frame_equal(model.fit_ml().summary(), again.fit_ml().summary(), rtol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stack: stack[stack[".imp"] < 2], "1 completed table"),
        (lambda stack: stack.iloc[:-1], "do not hold the same people"),
        (lambda stack: stack.assign(**{".imp": stack[".imp"].mask(stack.index == 7)}), "row 7"),
        (lambda stack: stack.drop(columns=".imp"), "'.imp'"),
    ],
)
def test_a_broken_stack_is_refused(stack, change, message):
    with pytest.raises(bb.BayesbinError, match=message):
        bb.logistic(FORMULA, change(stack), imputations=".imp")
