"""Summaries of draws against NumPy's and SciPy's own."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bayesbin.effects.uncertainty import Draws


@given(count=st.integers(2, 60), seed=st.integers(0, 1000), left_out=st.booleans())
def test_a_summary_is_the_median_the_mad_and_two_quantiles(count, seed, left_out):
    values = np.random.default_rng(seed).lognormal(size=(count, 3)).round(1)
    if left_out:
        values[0, 1] = np.nan
    median, lower, upper = np.nanquantile(values, [0.5, 0.1, 0.9], axis=0)
    spread = stats.median_abs_deviation(values, scale="normal", nan_policy="omit")
    expected = np.column_stack([median, spread, lower, upper])
    np.testing.assert_allclose(Draws(values).summary(0.8), expected, atol=1e-12)
