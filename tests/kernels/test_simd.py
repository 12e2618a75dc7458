import numpy as np
import pytest

from sweepengine.kernels import simd
from sweepengine.kernels.jit import kernel


def use_every_operation(rows, flat):
    a, b = simd.load(rows, 0), simd.load(rows, 1)
    simd.store(rows, 2, simd.minimum(a, b) - simd.maximum(a, b) * simd.broadcast(3.0))
    simd.store(rows, 3, simd.multiply_add(simd.ceil(a), simd.floor(b), simd.sqrt(a) / b))
    selected = simd.where_equal(simd.minimum(a, b), a, simd.load_at(flat, 1), b)
    simd.store_at(flat, 4 * simd.WIDTH + 3, simd.where_bit(0b1000_0110_0000_1101, selected, a))
    return simd.reduce_sum(a + b) + simd.compare_less_equal(a, b)


def test_compiled_operations_equal_their_python_bodies():
    rows = np.random.default_rng(0).uniform(1, 9, (6, simd.WIDTH))
    expected = rows.copy()
    total = use_every_operation(expected, expected.ravel())
    assert kernel(use_every_operation)(rows, rows.ravel()) == pytest.approx(total)
    np.testing.assert_array_equal(rows, expected)


def compare_bytes(values, limit):
    return simd.compare_bytes_less_equal(values, 3, limit)


@pytest.mark.parametrize("limit", [0, 100, 200, 255])
def test_compiled_byte_comparison_equals_its_python_body(limit):
    values = np.random.default_rng(0).integers(0, 256, 70, np.uint8)
    assert kernel(compare_bytes)(values, limit) == compare_bytes(values, limit)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_rows_start_on_cache_lines(count):
    rows = simd.allocate_zero_rows(count)
    assert rows.shape == (count, simd.WIDTH)
    assert rows.ctypes.data % 64 == 0
