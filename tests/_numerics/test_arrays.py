import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesbin._numerics.arrays import distinct_rows
from bayesbin._numerics.blocks import numerical_work
from bayesbin._numerics.design_matrix import DesignMatrix
from bayesbin._numerics.extremes import highest


@settings(max_examples=300)
@given(
    st.integers(0, 2**32),
    st.integers(1, 60),
    st.lists(st.sampled_from([1, 2, 5, 50, 10**6]), min_size=1, max_size=6),
)
def test_distinct_rows_are_numpys(seed, length, spans):
    rng = np.random.default_rng(seed)
    columns = [rng.integers(-span, span, length) * rng.choice([1, 1, 0.5, 0]) for span in spans]
    table = np.column_stack(columns)[rng.integers(0, length, 2 * length)]
    representative, place = distinct_rows(list(table.T), len(table))
    rows, inverse = np.unique(table + 0.0, axis=0, return_inverse=True)
    np.testing.assert_array_equal(table[representative], rows)
    np.testing.assert_array_equal(place, inverse)


@given(st.integers(0, 2**32), st.integers(1, 6))
def test_screening_never_misses_the_highest_row(seed, size):
    rng = np.random.default_rng(seed)
    rows = DesignMatrix(rng.standard_t(3, (400, size)), rng.normal(size=400))
    coef = rng.normal(size=size) + rng.standard_cauchy((500, size)) * 10.0 ** rng.integers(
        -6, 2, size
    )
    with numerical_work():
        np.testing.assert_allclose(highest(rows, coef), rows.eta(coef).max(axis=1), rtol=1e-12)
