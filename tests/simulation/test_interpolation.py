import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import bayesbin as bb
from bayesbin.inference.interpolation import interpolated
from bayesbin.inference.modes import find_modes


def problems(formula, data, link="logit"):
    exact = bb.Model(formula, data, link=link).problem()
    mode = find_modes(exact)[0]
    return exact, interpolated(exact, mode), mode


@given(
    st.sampled_from(["y ~ x", "y ~ x + z"]),
    st.sampled_from(["logit", "probit", "cloglog"]),
    st.integers(400, 1500),
    st.floats(0.01, 0.6),
    st.sampled_from([2, 30]),
)
def test_the_density_is_the_exact_one_near_and_far(formula, link, n, risk, tails):
    rng = np.random.default_rng(n)
    data = {"x": rng.uniform(size=n), "z": rng.standard_t(tails, n), "y": rng.random(n) < risk}
    exact, quick, mode = problems(formula, data, link)
    theta = mode.theta + 2.5 * rng.standard_normal((300, exact.size)) @ mode.root.T
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(quick.log_density(theta), exact.log_density(theta), 1e-6, 2e-3)


def test_the_polynomial_is_used_for_plain_data_and_not_under_separation():
    data = bb.load_data("prior_study_n1000")
    exact, quick, _ = problems("y ~ x", data)
    assert quick is not exact
    exact, quick, _ = problems("y ~ x", data.assign(y=data.x > 0))
    assert quick is exact
