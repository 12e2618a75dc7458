import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweepengine.methods.batch import Batch

LEVELS = st.sampled_from([-1.5, -0.0, 0.0, 1.0, 2.0]) | st.floats(-9, 9)


@given(st.lists(st.lists(LEVELS, min_size=3, max_size=80), min_size=1, max_size=4))
def test_ascending_order_is_each_series_stable_sort(series):
    batch = Batch.of([np.array(values)[:, None] for values in series])
    expected = [i for values in series for i in sorted(range(len(values)), key=values.__getitem__)]
    assert batch.ascending_order.tolist() == expected
    assert batch.ascending_values.tolist() == [v for values in series for v in sorted(values)]


@pytest.mark.parametrize("level", [1.0, -1.0, 0.0, 1e300])
def test_values_that_differ_in_their_last_bits_are_sorted(level):
    rng = np.random.default_rng(0)
    steps = [rng.integers(-3 * size, 3 * size, size) for size in (3, 700, 700, 64, 5)]
    series = [np.where(own % 9, level + own * np.spacing(level), -0.0) for own in steps]
    batch = Batch.of([values[:, None] for values in series])
    for values, span in zip(series, batch.spans(), strict=True):
        assert batch.ascending_order[span].tolist() == values.argsort(kind="stable").tolist()
        assert batch.ascending_values[span].tolist() == sorted(values)
