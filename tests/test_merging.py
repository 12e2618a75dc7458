"""The merge by time, against a dictionary."""

import numpy as np
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sweepengine.merging import describe_conflict, match_rows, merge_rows, splice_rows
from sweepengine.series import Series

ROWS = st.dictionaries(st.integers(0, 12), st.integers(0, 3), min_size=1)


def to_series(rows, dtype="datetime64[s]"):
    return Series("a", np.array(list(rows.values()), float)[:, None], np.array(list(rows), dtype))


def to_pairs(series):
    return list(zip(series.time.astype(int).tolist(), series.values[:, 0].tolist(), strict=True))


@seed(0)
@settings(deadline=None)
@given(ROWS, ROWS, st.sampled_from(["datetime64[s]", "float64", "int64"]))
def test_a_merge_is_a_dictionary_update(old_rows, new_rows, dtype):
    earlier, later = to_series(old_rows, dtype), to_series(new_rows, dtype)
    merged, destinations = merge_rows(earlier, later, match_rows(earlier, later))
    assert sorted(to_pairs(merged)) == sorted((old_rows | new_rows).items())
    assert (merged.time[destinations] == earlier.time).all()


@seed(0)
@settings(deadline=None)
@given(st.integers(0, 5), st.integers(0, 5), st.sets(st.integers(0, 10), max_size=2))
def test_the_fast_path_equals_the_general_merge(start, added_count, corrected_times):
    earlier = to_series(dict.fromkeys(range(6), 1))
    later = to_series(
        {time: 1 + (time in corrected_times) for time in range(start, 6 + added_count)}
    )
    matches = match_rows(earlier, later)
    expected, actual = merge_rows(earlier, later, matches), splice_rows(earlier, later)
    assert not describe_conflict(earlier, later, matches)
    assert to_pairs(actual.series) == to_pairs(expected.series)
    assert (actual.destinations == expected.destinations).all()
