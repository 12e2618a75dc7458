import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions, find_sources

MATRIX = np.arange(12.0).reshape(4, 3) ** 2
DAYS = pd.date_range("2024-01-01", periods=4)


def test_one_array_is_points_by_features(read):
    assert_array_equal(read(MATRIX)["series"].values, MATRIX)
    assert_array_equal(read([1, 2, None])["series"].values[:, 0], [1, 2, np.nan])


def test_a_layout_makes_a_series_of_each_row_or_column(read):
    assert_array_equal(read(MATRIX, layout="rows")["3"].values[:, 0], MATRIX[3])
    assert_array_equal(read(MATRIX, layout="columns")["2"].values[:, 0], MATRIX[:, 2])


def test_mapping_entries_of_every_kind(read):
    result = read(
        {
            7: np.ma.masked_equal([1, -1, 3], -1),
            "nullable": pd.Series([1, None, 3], dtype="Int64"),
            "mixed": [1, "n/a", "3"],
            "dated": pd.Series(MATRIX[:, 0], DAYS),
            "frame": pd.DataFrame({"time": DAYS, "x": MATRIX[:, 0], "y": MATRIX[:, 1]}),
            "empty": [],
        }
    )
    for name in ("7", "nullable", "mixed"):
        assert_array_equal(result[name].values[:, 0], [1, np.nan, 3])
    assert_array_equal(result["dated"].time, DAYS)
    assert_array_equal(result["frame"].values, MATRIX[:, :2])
    assert result["frame"].about.features == ("x", "y")
    assert (result["empty"].values.shape, result["empty"].not_numeric) == ((0, 1), "")


@pytest.mark.parametrize(
    "entry",
    [["a", "b"], "text", None, 3.0, np.ones((2, 2, 2)), [[1], [1, 2]], np.array([1j]), DAYS, {}],
)
def test_an_unusable_entry_is_reported_and_the_others_are_read(read, entry):
    result = read({"bad": entry, "good": [1.0]})
    assert result["bad"].not_numeric
    assert result["good"].values.tolist() == [[1.0]]


def test_sentinels_never_modify_the_input_array():
    arrays = {"a": np.array([1, -99.9]), "b": np.array([1, -99.9], np.float32)}
    (source,) = find_sources(arrays, ReadOptions(missing=-99.9))
    assert all(np.isnan(series.values[1, 0]) for series in source.read().series)
    assert not any(np.isnan(array).any() for array in arrays.values())


def test_frame_columns_share_the_index_as_time(read):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "who": list("wxyz"), 5: MATRIX[:, 0]})
    result = read(frame.set_index(DAYS.tz_localize("Asia/Tokyo")))
    assert list(result) == ["a", "5"]
    assert result["5"].time[0] == np.datetime64("2023-12-31T15:00")
    assert result["5"].about.time_zone == "Asia/Tokyo"
    assert read(frame)["a"].time is None


def test_an_index_of_words_names_the_rows(read):
    result = read(pd.DataFrame(MATRIX, list("wxyz"), list("abc")), features=["c", "a"])["series"]
    assert_array_equal(result.values, MATRIX[:, [2, 0]])
    assert result.about.row_names == tuple("wxyz")


@pytest.mark.parametrize("index", [[], ["id"], ["id", "t"]])
def test_long_frame_keeps_each_series_in_input_order(read, index):
    frame = pd.DataFrame({"id": [9, 1, 9, 1], "t": [2, 1, 1, 2], "v": [1, 2, None, 4]})
    result = read(frame.set_index(index) if index else frame, id="id")
    assert list(result) == ["9", "1"]
    assert_array_equal(result["9"].values[:, 0], [1, np.nan])
    assert_array_equal(result["9"].time, [2, 1])


def test_frame_rows_are_named_by_the_index(read):
    result = read(pd.DataFrame(MATRIX, list("wxyz"), DAYS[:3]), layout="rows")
    assert_array_equal(result["x"].values[:, 0], MATRIX[1])
    assert_array_equal(result["x"].time, DAYS[:3])


def test_objects_with_time_and_value_keep_names_and_units(read):
    record = SimpleNamespace(
        time=[3.0, 2.0], value=[5, 6], label="core", time_name="Age", time_unit="ka", value_unit="‰"
    )
    result = read([record, record])
    assert list(result) == ["core", "core_2"]
    about = result["core"].about
    assert (about.time_name, about.time_unit, about.units) == ("Age", "ka", ("‰",))
    assert_array_equal(read(record)["core"].time, [3, 2])


@pytest.mark.parametrize("wrap", [lambda m: dict(enumerate(m)), lambda m: pd.DataFrame(m.T)])
def test_large_input_is_split_into_sources_that_hold_only_their_series(wrap):
    sources = find_sources(wrap(np.zeros((100, 100_000), np.int8)), ReadOptions())
    assert len(sources) == 3
    assert len(pickle.dumps(sources[0])) < 5e6
    names = [series.name for source in sources for series in source.read().series]
    assert names == [str(number) for number in range(100)]


@pytest.mark.parametrize(
    "data",
    [None, 3, {}, [], np.ones((2, 2, 2)), pd.DataFrame(), {1: [1], "1": [2]}, [np.ones(2)] * 2],
)
def test_an_unusable_object_is_refused_immediately(data):
    with pytest.raises(InputError):
        find_sources(data, ReadOptions())


def test_a_dask_frame_keeps_its_names_and_times(read):
    import dask.dataframe as dd

    result = read(dd.from_pandas(pd.DataFrame(MATRIX, DAYS, list("abc")), npartitions=2))
    assert_array_equal(result["b"].values[:, 0], MATRIX[:, 1])
    assert_array_equal(result["b"].time, DAYS)


def test_features_name_the_columns_of_a_bare_array(read):
    assert read(MATRIX, features="u,v,w")["series"].about.features == ("u", "v", "w")


def test_an_array_of_times_is_refused_not_ignored(read):
    with pytest.raises(InputError, match="index of a pandas object"):
        read(MATRIX[:, 0], time=DAYS)


@pytest.mark.parametrize("ids", [["007", "008"], [1.0, 2.0]])
def test_a_long_frame_with_ids_like_numbers_is_not_concatenated(read, ids):
    frame = pd.DataFrame({"time": DAYS.repeat(2), "unit": ids * 4, "value": np.arange(8) / 7})
    with pytest.raises(InputError, match="--id 'unit'"):
        read(frame)
