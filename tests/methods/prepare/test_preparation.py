import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from sweepengine.methods.prepare.preparation import Group, Preparation, Unusable, prepare
from sweepengine.series import Series

CELLS = st.sampled_from([np.nan, np.inf, 1.0, 1.0, 1.0]) | st.integers(-50, 50).map(lambda n: n / 7)


def generate_tables(width):
    shapes = st.tuples(st.integers(0, 14), st.just(width))
    return st.lists(arrays(float, shapes, elements=CELLS), min_size=1, max_size=6)


def prepare_reference(values):
    if np.isinf(values).any():
        return "infinite"
    present = values[~np.isnan(values).any(axis=1)]
    if len(present) < 3:
        return "too short" if len(present) else "empty"
    varies = np.ptp(present, axis=0) > 0
    spread = np.where(varies, present.std(axis=0), np.inf)
    return (present - present.mean(axis=0)) / spread if varies.any() else "constant"


@given(st.integers(1, 3).flatmap(generate_tables))
def test_a_group_standardizes_as_numpy_does_and_knows_each_points_row(several):
    group = Group([Series("", values) for values in several], Preparation())
    expected = list(map(prepare_reference, several))
    assert {n: unusable.status for n, unusable in group.unusable.items()} == {
        n: item for n, item in enumerate(expected) if isinstance(item, str)
    }
    spans = group.batch.spans()
    numbers = np.concatenate([np.arange(0), *(np.arange(s.stop - s.start) for s in spans)])
    rows = group.map_points_to_rows(numbers)
    for number, span in zip(group.usable, spans, strict=True):
        assert_allclose(group.batch.values[span], expected[number], atol=1e-12)
        assert_array_equal(rows[span], np.flatnonzero(~np.isnan(several[number]).any(axis=1)))


@pytest.mark.parametrize("preparation", [Preparation(), Preparation(False, "linear")])
@given(several=st.integers(1, 3).flatmap(generate_tables))
def test_a_series_has_the_same_bits_alone_as_in_a_group(preparation, several):
    series = [Series("", values) for values in several]
    group = Group(series, preparation)
    together = dict(zip(group.usable.tolist(), group.batch, strict=True))
    for number, item in enumerate(series):
        if isinstance(alone := prepare(item, preparation), Unusable):
            assert group.unusable[number] == alone
        else:
            assert_array_equal(together[number], alone.points)
