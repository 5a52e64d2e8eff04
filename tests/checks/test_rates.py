import re

import numpy as np
import pytest

import bayesbin as bb


def test_follow_up_that_ends_at_the_event_raises_no_alarm():
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    time = rng.exponential(np.exp(3 - 0.5 * x))
    data = {"x": x, "event": 1 * (time < 8), "years": np.minimum(time, 8)}
    fit = bb.Model("event ~ x + offset(log(years))", data, family="poisson").fit_ml()
    assert bb.checks.binned_residuals(fit).passed
    assert bb.checks.calibration(fit).passed
    bent = bb.Model("event ~ I(exp(2 * x)) + offset(log(years))", data, family="poisson").fit_ml()
    assert not bb.checks.calibration(bent).passed


def test_rows_of_person_time_are_not_called_people():
    data = {"a": [0, 1], "y": [30, 60], "years": [1000, 1100]}
    model = bb.Model("y ~ a + offset(log(years))", data, family="poisson")
    fit = model.fit(draws=250, random_seed=1)
    review = fit.check()
    assert review.passed
    printed = repr([review, *review.checks.values(), bb.checks.loo(fit)])
    assert not re.search("people|person(?!-time)", printed)


def test_overlap_is_of_person_time_and_not_of_rows():
    years = [9000, 10, 1000, 1000, 10, 9000]
    data = {"a": [0, 1] * 3, "z": list("uuvvww"), "y": [90, 0, 9, 20, 0, 180], "years": years}
    model = bb.Model("y ~ a + z + offset(log(years))", data, family="poisson", exposure="a")
    found = bb.checks.overlap(model)
    assert not found.passed
    assert found.summary().unmatched0.iloc[0] == pytest.approx(9000 / 10010)
