from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import sweepengine as se
from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions, find_sources, joined
from tests.samples import small_grids

HOSTS = ["h1", "h2", "h3"]
PARTITIONS = [["date"], ["host"], ["date", "host"], ["host", "date"]]


def build_day(day):
    times = pd.date_range(f"2024-01-{day:02}", periods=24, freq="h")
    frame = pd.DataFrame({"time": times.repeat(3), "host": HOSTS * 24})
    return frame.assign(load=np.random.default_rng(day).normal(size=72), date=str(times[0].date()))


def add_days(directory, days, partitions=None):
    """Write each day into a partitioned dataset, or else as a CSV file."""
    directory.mkdir(exist_ok=True)
    for day in days:
        if partitions:
            build_day(day).to_parquet(directory, partition_cols=partitions, index=False)
        else:
            build_day(day).drop(columns="date").to_csv(
                directory / f"m_2024-01-{day:02}.csv", index=False
            )
    return directory


def assert_holds_days(series_by_name, days):
    expected = pd.concat(map(build_day, days))
    assert sorted(series_by_name) == HOSTS
    for host, rows in expected.groupby("host"):
        assert_array_equal(series_by_name[host].time, rows.time)
        np.testing.assert_allclose(series_by_name[host].values[:, 0], rows.load)


@pytest.mark.parametrize("partitions", [*PARTITIONS, None])
def test_the_files_of_a_dataset_are_one_table(read, tmp_path, partitions):
    directory = add_days(tmp_path / "data", [3, 1, 2], partitions)
    assert_holds_days(read(directory, id="host"), [1, 2, 3])
    assert_holds_days(read(sorted(directory.rglob("*.*")), id="host"), [1, 2, 3])


@pytest.mark.parametrize("name", ["day{}.csv", "load_202{}.csv", "2024/01/0{}/load.csv"])
def test_files_numbered_by_their_time_are_joined_by_id(read, write, tmp_path, name):
    for day in (1, 2):
        write(build_day(day).to_csv(index=False), name.format(day))
    assert_holds_days(read(tmp_path, id="host"), [1, 2])


def test_a_partition_key_that_is_not_a_time_is_the_id(read, tmp_path):
    assert_holds_days(read(add_days(tmp_path, [1, 2], ["date", "host"])), [1, 2])


@pytest.mark.parametrize("partitions", [["date"], ["host"], None])
def test_a_large_dataset_is_split_between_ids(read, tmp_path, monkeypatch, partitions):
    monkeypatch.setattr(joined, "_SLICE_BYTES", 2000)
    add_days(tmp_path, [1, 2], partitions)
    assert len(find_sources(tmp_path, ReadOptions(id="host"))) > 1
    assert_holds_days(read(tmp_path, id="host"), [1, 2])


def test_wide_files_are_joined_on_request(read, notes, write, tmp_path):
    write("t,a,b\n1,5,2\n2,6,1\n", "log_2024-01-01.csv")
    write("t,c,a\n3,9,7\n", "log_2024-01-02.csv")
    assert len(read(tmp_path)) == 4
    assert "--join" in notes(tmp_path)
    series_by_name = read(tmp_path, join=True)
    assert_array_equal(series_by_name["log/a"].values[:, 0], [5, 6, 7])
    assert_array_equal(series_by_name["log/c"].values[:, 0], [np.nan, np.nan, 9])


def test_dated_files_with_other_values_at_the_same_times_stay_separate(read, tmp_path):
    for day in (1, 2):
        table = build_day(1).assign(load=build_day(day).load)
        table.to_csv(tmp_path / f"2024-01-0{day}.csv", index=False)
    assert list(read(tmp_path, id="host")) == [*HOSTS, *(f"2024-01-02/{host}" for host in HOSTS)]


def test_overlapping_exports_give_each_time_once_from_the_newest(read, tmp_path):
    outdated = pd.concat(map(build_day, [1, 2]), ignore_index=True)
    outdated.loc[100, "load"] = 7.0
    outdated.to_csv(tmp_path / "31-01-2024.csv.gz", index=False)
    pd.concat(map(build_day, [2, 3])).to_csv(tmp_path / "01-02-2024.csv", index=False)
    assert_holds_days(read(tmp_path, id="host"), [1, 2, 3])


def test_wide_daily_files_give_their_shared_midnight_row_once(read, write, tmp_path):
    write("t,a,b\n1,5,2\n2,6,1\n", "log_2024-01-01.csv")
    write("t,a\n2,6\n3,7\n", "log_2024-01-02.csv")
    series_by_name = read(tmp_path, join=True)
    assert_array_equal(series_by_name["log/a"].values[:, 0], [5, 6, 7])
    assert_array_equal(series_by_name["log/b"].values[:, 0], [2, 1, np.nan])


def test_a_damaged_file_is_reported_and_the_others_are_read(tmp_path):
    add_days(tmp_path, [1, 2], ["date"])
    next(tmp_path.glob("*02/*")).write_bytes(b"PAR1")
    (source,) = find_sources(tmp_path, ReadOptions(id="host"))
    reading = source.read()
    assert_holds_days({entry.name: entry for entry in reading.series}, [1])
    assert ["date=2024-01-02" in reason for reason in reading.unread] == [True]


TIME_ENCODERS = {
    "serial": lambda times: (times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    "digits": lambda times: times.dt.strftime("%Y%m%d%H%M"),
    "iso": lambda times: times,
    "text": lambda times: times.dt.strftime("%d %b %Y %H:%M"),
}


@pytest.mark.parametrize("encodings", list(permutations(TIME_ENCODERS, 2)), ids="-".join)
def test_files_with_different_date_encodings_keep_their_times(read, write, tmp_path, encodings):
    for day, encoding in enumerate(encodings, 1):
        frame = build_day(day).drop(columns="date")
        frame["time"] = TIME_ENCODERS[encoding](frame.time)
        write(frame.to_csv(index=False), f"m_2024-01-0{day}.csv")
    assert_holds_days(read(tmp_path, id="host"), [1, 2])


@pytest.mark.parametrize("options", [{}, {"time": "time"}])
@pytest.mark.parametrize(("cell", "kind"), [("{}", "numbers"), ("0{}:30", "clock times")])
def test_incompatible_time_columns_are_rejected(read, write, tmp_path, cell, kind, options):
    write("time,a\n2024-01-01,5\n2024-01-02,6\n", "log_1_2024.csv")
    write(f"time,a\n{cell.format(1)},7\n{cell.format(2)},8\n", "log_1_2025.csv")
    with pytest.raises(InputError, match=rf"'time' holds dates .* {kind} in .*2025.csv.*--no-join"):
        read(tmp_path, join=True, **options)


@pytest.mark.parametrize("slice_bytes", [2000, 2**30])
@pytest.mark.parametrize("renamed_day", [1, 2])
@pytest.mark.parametrize("rename", [str.upper, " {} ".format])
def test_headers_match_regardless_of_case_and_whitespace(
    read, tmp_path, monkeypatch, rename, renamed_day, slice_bytes
):
    monkeypatch.setattr(joined, "_SLICE_BYTES", slice_bytes)
    for day in (1, 2, 3):
        frame = build_day(day).drop(columns="date")
        frame = frame.rename(columns=rename) if day == renamed_day else frame
        frame.to_parquet(tmp_path / f"m_2024-01-0{day}.parquet", index=False)
    assert_holds_days(read(tmp_path, id="host"), [1, 2, 3])


def test_columns_of_one_file_that_differ_in_case_stay_separate(read, write, tmp_path):
    write("time,a,A\n1,5,2\n2,6,1\n", "log_2024-01-01.csv")
    write("Time,A,a\n3,9,7\n", "log_2024-01-02.csv")
    series_by_name = read(tmp_path, join=True)
    assert_array_equal(series_by_name["log/a"].values[:, 0], [5, 6, 7])
    assert_array_equal(series_by_name["log/A"].values[:, 0], [2, 1, 9])


def sweep(directory, **options):
    store = directory.with_name("run.zarr")
    return se.sweep(directory, small_grids(), store=store, progress=False, **options)


@pytest.mark.parametrize("partitions", [["date"], ["host", "date"], None])
def test_the_series_grow_as_the_dataset_does(tmp_path, partitions):
    for day in (1, 2):
        result = sweep(add_days(tmp_path / "data", [day], partitions), id="host")
    assert (result.series, result.summary.n_changed) == (HOSTS, 3)
    assert len(result.points("h2")) == 48


def test_a_store_of_unjoined_files_stays_unjoined(tmp_path):
    before = sweep(add_days(tmp_path / "data", [1, 2]), id="host", join=False).series
    after = sweep(add_days(tmp_path / "data", [3]), id="host").series
    assert after == [*before, *(f"m_2024-01-03/{host}" for host in HOSTS)]


def test_a_stored_marker_that_is_now_missing_is_not_a_data_change(tmp_path):
    frame = build_day(1).query("host == 'h1'")[["time", "load"]]
    frame.iloc[5, 1] = -99.99
    frame.to_csv(path := tmp_path / "f.csv", index=False)
    assert sweep(path, missing="none").points("f").value[5] == -99.99
    assert np.isnan(sweep(path).points("f").value[5])
