"""Tables of runs, whose rows hold a length and a label."""

import numpy as np

from sweepengine.arrays import Int32s, Int64s
from sweepengine.kernels.jit import jit_helper, jit_inlined, kernel, signed, unsigned

_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


@jit_helper
def ensure_capacity(runs: Int32s, row_count: int, extra_count: int) -> Int32s:
    """Return `runs` or a larger copy, with capacity for `extra_count` rows after `row_count`."""
    if row_count + extra_count <= len(runs):
        return runs
    larger = np.empty((2 * row_count + extra_count, 2), np.int32)
    for run in range(row_count):
        larger[run, 0], larger[run, 1] = runs[run, 0], runs[run, 1]
    return larger


@jit_inlined
def find_or_insert(table: Int32s, offset: Int64s, labeling: int, runs: Int32s) -> int:
    """Return the index of an earlier equal labeling, or insert `labeling` and return it.

    `table` is a hash table of numbers, −1 where it is empty, whose length is a power of two.
    """
    start, count = offset[labeling], offset[labeling + 1] - offset[labeling]
    digest = 0
    for run in range(unsigned(start), unsigned(start + count)):
        digest = (digest + runs[run, 0] + (runs[run, 1] << 20)) * _HASH_MULTIPLIER
    slot = (digest >> 32) & (len(table) - 1)
    while table[slot] >= 0:
        candidate = table[slot]
        candidate_start = offset[candidate]
        if offset[candidate + 1] - candidate_start == count:
            differences = 0
            for run in range(count):
                source, target = unsigned(candidate_start + run), unsigned(start + run)
                differences |= (runs[source, 0] ^ runs[target, 0]) | (
                    runs[source, 1] ^ runs[target, 1]
                )
            if not differences:
                return signed(candidate)
        slot = (slot + 1) & (len(table) - 1)
    table[slot] = labeling
    return labeling


@kernel
def deduplicate_labelings(runs: Int32s, spans: Int64s) -> tuple[Int64s, Int32s, Int32s, Int32s]:
    """Keep each labeling once, going through the rows of `spans` in alternating directions.

    `spans` is rows × columns × a labeling's start and stop among the runs. Returns the offsets,
    lengths and labels of those kept, and each cell's number among them, or −1 for an empty span.
    """
    n_rows, n_columns, _ = spans.shape
    offset, numbers = (
        np.zeros(n_rows * n_columns + 1, np.int64),
        np.empty(spans.size // 2, np.int32),
    )
    distinct = np.empty((2 * len(runs), 2), np.int32)  # with space to try one more
    count, previous_start, number, n_slots = 0, -1, -1, 2
    while n_slots < 2 * len(numbers):
        n_slots *= 2
    table = np.empty(n_slots, np.int32)
    for slot in range(n_slots):
        table[slot] = -1
    for row in range(n_rows):
        for visit in range(n_columns):
            column = visit if row % 2 else n_columns - 1 - visit
            start, size = spans[row, column, 0], spans[row, column, 1] - spans[row, column, 0]
            if size > 0 and start != previous_start:
                for run in range(size):
                    source, target = unsigned(start + run), unsigned(offset[count] + run)
                    distinct[target, 0], distinct[target, 1] = runs[source, 0], runs[source, 1]
                offset[count + 1], previous_start = offset[count] + size, start
                number = find_or_insert(table, offset, count, distinct)
                count += number == count
            numbers[row * n_columns + column] = number if size > 0 else -1
    length, label = np.empty(offset[count], np.int32), np.empty(offset[count], np.int32)
    for run in range(len(length)):
        length[run], label[run] = distinct[run, 0], distinct[run, 1]
    return offset[: count + 1], length, label, numbers


@kernel
def encode_runs(labels: Int32s, order: Int32s) -> tuple[Int32s, Int64s]:
    """The runs of each row of labels, taken in this order, and each row's start and stop."""
    runs, spans = np.empty((0, 2), np.int32), np.empty((len(labels), 2), np.int64)
    end = 0
    for row in range(len(labels)):
        runs, start = ensure_capacity(runs, end, len(order)), end
        for point in order:
            label = labels[row, unsigned(point)]
            if end == start or label != runs[end - 1, 1]:
                runs[end, 0], runs[end, 1] = 0, label
                end += 1
            runs[end - 1, 0] += 1
        spans[row, 0], spans[row, 1] = start, end
    return runs[:end], spans
