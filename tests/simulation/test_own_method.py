import numpy as np
import pandas as pd
import pytest

import bayesbin as bb
from bayesbin import simulation as sim
from tests.cases import FIGURES

TRIAL = sim.two_arm_trial(0.5, 0.3)


def study(methods, **options):
    usual = {"sizes": 80, "replicates": 6, "quantities": "RD", "random_seed": 1}
    return bb.simulate(TRIAL, methods, **usual | options)


def wald(data):
    risks = data.groupby("treated").y.mean().to_numpy()
    difference, margin = risks[1] - risks[0], 1.959964 * np.sqrt(risks @ (1 - risks) / 40)
    data["y"] = 0  # which no other method may notice
    return {"RD": (difference, difference - margin, difference + margin)}


def conjugate(data, rng):
    events = data.groupby("treated").y.sum()
    control, treated = (rng.beta(1 + y, 1 + len(data) // 2 - y, 20_000) for y in events)
    return {"RD": treated - control}


@pytest.mark.parametrize(
    "function",
    [
        wald,
        lambda data: bb.logistic("y ~ treated", data).fit_ml(),
        lambda data: bb.logistic("y ~ treated", data).fit_ml().effects(),
        lambda data: bb.logistic("y ~ treated", data).fit_ml().effects().summary(),
    ],
)
def test_a_function_gives_the_figures_of_the_method_that_it_imitates(function):
    results = study({"own": function, "ml": sim.ML()}).results
    own, ml = (results[results.method == name][FIGURES] for name in ("own", "ml"))
    columns = ["estimate", "ci_lower", "ci_upper"]
    np.testing.assert_allclose(own[columns], ml[columns], atol=1e-5)


def test_a_functions_draws_are_judged_by_a_rule_and_repeat_with_the_seed():
    flat = sim.Bayes(dict.fromkeys(["risk0", "risk1"], bb.Beta(1, 1)))
    options = {"looks": [40], "success": sim.Rule("RD", below=0), "replicates": 6, "random_seed": 1}
    own, again, exact = (
        sim.sequential_trial(TRIAL, method=method, **options).history.probability
        for method in (conjugate, conjugate, flat)
    )
    assert own.equals(again)
    np.testing.assert_allclose(own, exact, atol=0.015)


def test_a_data_set_on_which_it_raises_is_a_counted_failure():
    def fussy(data):
        return wald(data) if data.y.sum() % 2 else 1 / 0

    with pytest.warns(bb.BayesbinWarning, match="ZeroDivisionError"):
        found = study({"own": fussy})
    even = [found.data(80, r).y.sum() % 2 == 0 for r in range(6)]
    assert (found.results.failure != "").tolist() == even


def test_a_folder_notices_that_the_function_has_changed(tmp_path):
    width = [0.1]

    def fixed(data):
        return {"RD": (0, -width[0], width[0])}

    first = study({"own": fixed}, folder=tmp_path).results
    pd.testing.assert_frame_equal(study({"own": fixed}, folder=tmp_path).results, first)
    width[0] = 0.2
    with pytest.raises(bb.BayesbinError, match="another study"):
        study({"own": fixed}, folder=tmp_path)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda data: data.outcome, "failed on all.*AttributeError"),
        (lambda data: 0.5, "returned a float"),
        (lambda data: {"RR": (1, 0.5, 2)}, "nothing for 'RD'"),
        (lambda data: {"RD": 0.1}, "lower and upper"),
        (lambda data: {"RD": (-0.1, 0.0, 0.1)}, "in that order"),
    ],
)
def test_a_mistake_in_the_function_is_refused_at_once(function, message):
    with pytest.raises(bb.BayesbinError, match=message):
        study({"own": function})
