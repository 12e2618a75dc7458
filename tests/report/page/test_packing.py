import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweepengine.report.page.packing import NumberList, pack_records
from tests.report.page.parsed_report import unpack_records


@given(st.lists(st.lists(st.integers(-(2**53), 2**53), max_size=9), max_size=5), st.booleans())
def test_integers_come_back_exactly(lists, is_delta):
    arrays = [np.array(values, np.int64) for values in lists]
    records = [
        ["a\nb", NumberList("a", array, is_delta=is_delta), NumberList("b", -array)]
        for array in arrays
    ]
    assert unpack_records(pack_records(records)) == [
        ["a\nb", array.tolist(), (-array).tolist()] for array in arrays
    ]


@given(st.lists(st.tuples(st.lists(st.floats(), max_size=9), st.integers(-20, 20)), max_size=5))
def test_decimals_are_within_half_a_step_whatever_lies_beside_them(lists):
    records = [NumberList("a", np.array(values), 3 * 10.0**exponent) for values, exponent in lists]
    for (values, exponent), decoded in zip(
        lists, unpack_records(pack_records(records)), strict=True
    ):
        for value, decoded_value in zip(values, decoded, strict=True):
            expected = pytest.approx(value, 1e-15, 0.51 * 10.0**exponent)
            assert decoded_value == (expected if np.isfinite(value) else None)


def test_rounded_input_keeps_its_digits_and_costs_no_more():
    values = np.random.default_rng(0).normal(size=500).round(1)
    assert unpack_records(fine := pack_records([NumberList("a", values, 1e-6)])) == [
        values.tolist()
    ]
    assert fine == pack_records([NumberList("a", values, 0.1)])


def test_a_list_that_records_share_is_stored_once():
    shared = NumberList("a", np.random.default_rng(0).normal(size=50_000), 1e-3)
    assert len(pack_records([shared] * 9)) < 1.01 * len(pack_records([shared]))
