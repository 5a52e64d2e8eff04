import numpy as np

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
