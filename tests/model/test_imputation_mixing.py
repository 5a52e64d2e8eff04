"""missing="impute" where chains mix slowly, against the data before they had gaps."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesbin as bb
from tests.cases import by_measure


def imputed(model, is_gap):
    """The rows with gaps, in every table."""
    tables = model.completed_data().query("`.imp` > 0")
    return tables[np.tile(is_gap, len(tables) // len(is_gap))]


def _measures(u, rng):
    return u, u + rng.normal(0, 0.03, len(u))


def _yes_no(u, rng):
    return 1.0 * (u > 0), 1.0 * (u + rng.normal(0, 0.01, len(u)) > 0)


def _grades(u, rng):
    grade = np.digitize(u + rng.normal(0, 0.03, len(u)), [-0.7, 0, 0.7])
    return u, np.array(list("abcd"))[grade]


@pytest.mark.parametrize(
    ("twins", "formula", "auxiliary"),
    [
        (_measures, "y ~ a + p + q", []),
        (_measures, "y ~ a + p", ["q"]),
        (_yes_no, "y ~ a + p", ["q"]),
        (_grades, "y ~ a + p + q", []),
    ],
)
def test_near_twins_that_are_missing_together_still_remove_confounding(twins, formula, auxiliary):
    rng = np.random.default_rng(1)
    u = rng.normal(size=2500)
    a, (p, q) = rng.random(2500) < expit(1.5 * u), twins(u, rng)
    y = rng.random(2500) < expit(0.5 * a + (p - p.mean()) / p.std())
    whole = pd.DataFrame({"y": y, "a": a, "p": p, "q": q})
    is_gap = rng.random(2500) < np.where(a, 0.8, 0.2)
    gaps = whole.assign(p=whole.p.mask(is_gap), q=whole.q.mask(is_gap))
    model = bb.logistic(formula, gaps, missing="impute", auxiliary=auxiliary, imputations=20)
    want = by_measure(bb.logistic(formula, whole).fit_ml().effects("a"))["RD"]
    got = model.fit_ml().effects("a").summary().set_index("measure").loc["RD"]
    assert got.estimate == pytest.approx(want, abs=1.5 * got.std_error)
    filled = imputed(model, is_gap & a).p
    assert filled.mean() == pytest.approx(p[is_gap & a].mean(), abs=0.12 * p.std())
    assert not model.spec.imputations.cautions


def test_a_strong_predictor_is_followed_beyond_the_people_who_were_measured():
    rng = np.random.default_rng(2)
    age = rng.uniform(0, 20, 600)
    stage = np.digitize(age + rng.logistic(0, 0.6, 600), [11, 13, 15])
    size = np.maximum(2 + 4 * stage + rng.normal(size=600), 1)
    data = pd.DataFrame({"y": rng.random(600) < expit(age / 4 - 4), "age": age})
    is_seen = (age > 8) & (rng.random(600) < 0.7)
    data["stage"] = pd.Series(np.array(list("abcd"))[stage]).where(is_seen)
    data["size"] = np.where(is_seen, size, np.nan)
    model = bb.logistic("y ~ age + stage + size", data, missing="impute", imputations=20)
    infants = imputed(model, age < 4)
    assert (infants.stage == "a").mean() > 0.95
    assert infants["size"].mean() == pytest.approx(size[age < 4].mean(), abs=1)


def test_consecutive_tables_are_nearly_independent_when_most_information_is_missing():
    rng = np.random.default_rng(3)
    w = rng.normal(size=2100)
    x, is_gap = w + rng.normal(size=2100), w > 0
    data = pd.DataFrame({"y": rng.random(2100) < expit(x), "w": w, "x": x})
    model = bb.logistic("y ~ x + w", data.assign(x=data.x.mask(is_gap)), missing="impute")
    means = imputed(model, is_gap).groupby(".imp").x.mean()
    assert means.autocorr() < 0.45
    assert means.mean() == pytest.approx(x[is_gap].mean(), abs=2.5 * means.std())


def test_chains_that_cannot_settle_get_a_caution():
    """Only a sliver of w's range shows how x depends on it."""
    rng = np.random.default_rng(4)
    w = np.r_[rng.normal(0, 0.005, 100), rng.normal(size=100)]
    x = np.r_[rng.normal(size=100), np.full(100, np.nan)]
    data = pd.DataFrame({"y": rng.random(200) < 0.5, "w": w, "x": x})
    with pytest.warns(bb.BayesbinWarning, match="'x' had not settled at its limit of 100 sweeps"):
        bb.logistic("y ~ x + w", data, missing="impute", imputations=5).fit_ml()
