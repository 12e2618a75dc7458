import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sweepengine.kernels.outliers.medians import apply_hampel_filter, compute_phase_medians

series = st.lists(st.integers(-9, 9).map(float), min_size=1, max_size=40).map(np.array)


@given(st.lists(series, min_size=1, max_size=3))
def test_the_hampel_filter_equals_a_naive_one(many):
    expected = []
    for values in many:
        for row, value in enumerate(values):
            window = np.sort(values[max(min(row - 5, len(values) - 11), 0) :][:11])
            half, median = len(window) // 2, np.median(window)
            shorth = (window[half:] - window[: len(window) - half]).min()
            expected.append((median, median if abs(value - median) > max(2 * shorth, 3) else value))
    bounds, floors = np.cumsum([0, *map(len, many)]), np.full(len(many), 3.0)
    filtered = apply_hampel_filter(np.concatenate(many), bounds, 2.0, floors)
    np.testing.assert_array_equal(np.transpose(filtered), expected)


@given(series, st.integers(1, 5))
def test_a_phase_median_leaves_out_the_row_itself(values, period):
    rows = np.arange(len(values))
    others = (values[(rows % period == row % period) & (rows != row)] for row in rows)
    expected = [np.median(members) if len(members) else 0 for members in others]
    np.testing.assert_array_equal(
        compute_phase_medians(values, rows % period, period, 40), expected
    )
