import datetime as dt
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions, find_sources

DAYS = pd.date_range("2024-01-01", periods=3)


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_is_read_like_an_irregular_text_file(read, tmp_path):
    table = [
        [None, "Log of 2024"],
        [],
        [None, "Date", "Level (m)"],
        [None, dt.date(2024, 1, 1), 1.234],
        [None, dt.datetime(2024, 1, 2, 6), "n/a"],
        [None, dt.date(2024, 1, 3), 987],
        [None, "Total", 988.234],
    ]
    result = read(write_workbook(tmp_path / "f.xlsx", about=[["Measured by Ann"]], log=table))["f"]
    assert_array_equal(result.values[:, 0], [1.234, np.nan, 987])
    assert result.time[1] == np.datetime64("2024-01-02T06")
    assert result.about.units == ("m",)


def test_several_sheets_are_distinguished_by_name(read, tmp_path):
    path = write_workbook(tmp_path / "f.xlsx", a=[["v"], [1], [2]], b=[["w"], [3], [4]])
    assert list(read(path)) == ["f/a", "f/b"]
    assert read(path, sheet="B")["f"].values.tolist() == [[3], [4]]
    assert list(read(path, value="w")) == ["f/b"]


def test_a_missing_library_names_its_extra(tmp_path):
    script = (
        "import sys; sys.modules['python_calamine'] = None\n"
        "from sweepengine.readers import *\n"
        "find_sources(sys.argv[1], ReadOptions())[0].read()"
    )
    command = [sys.executable, "-c", script, write_workbook(tmp_path / "f.xlsx")]
    assert "sweepengine[excel]" in subprocess.run(command, capture_output=True, text=True).stderr


def test_parquet_keeps_its_index_and_text_ids(read, tmp_path):
    frame = pd.DataFrame({"id": ["007", "8", "007"], "v": [1, 2, 3]}, DAYS)
    frame.astype({"id": "category"}).to_parquet(tmp_path / "f.parquet")
    for options in ({}, {"value": "v"}):
        result = read(tmp_path / "f.parquet", id="id", **options)["007"]
        assert_array_equal(result.values[:, 0], [1, 3])
        assert_array_equal(result.time, DAYS[[0, 2]])


def test_wide_parquet_is_read_in_groups_of_columns(tmp_path):
    values = np.random.default_rng(0).integers(0, 100, (100_000, 43), np.int8)
    frame = pd.DataFrame(values).add_prefix("c").rename(columns={"c0": "age"})
    frame.assign(time=np.arange(len(frame))).to_parquet(tmp_path / "f.parquet")
    sources = find_sources(tmp_path / "f.parquet", ReadOptions())
    result = [series for source in sources for series in source.read().series]
    assert len(sources) == 2
    assert [series.name for series in result] == [f"f/{name}" for name in frame]
    assert_array_equal(result[-1].values[:, 0], values[:, -1])
    assert result[-1].time[-1] == len(frame) - 1


def test_numpy_files(read, tmp_path):
    matrix = np.arange(6.0).reshape(3, 2)
    np.save(tmp_path / "one.npy", matrix)
    np.savez(tmp_path / "many.npz", X=matrix, y=[0, 0, 1], time=[5, 6, 7])
    result = read(tmp_path)
    assert list(result) == ["many/X", "many/y", "one"]
    assert_array_equal(result["one"].values, matrix)
    assert_array_equal(result["many/X"].time, [5, 6, 7])
    assert_array_equal(read(tmp_path / "many.npz", value="X")["many"].values, matrix)
    assert_array_equal(read(tmp_path / "one.npy", layout="rows")["one/2"].values[:, 0], [4, 5])


def test_pickled_arrays_are_never_loaded(read, tmp_path):
    np.savez(tmp_path / "f.npz", a=np.array([{}], object))
    with pytest.raises(InputError, match="never unpickled"):
        read(tmp_path / "f.npz")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "nc", "npy", "npz", "lpd", "csv.gz"])
def test_a_damaged_file_fails_alone_and_only_when_read(write, suffix):
    (source,) = find_sources(write(b"\x01junk" * 300_000, f"f.{suffix}"), ReadOptions())
    with pytest.raises(InputError, match=f"f.{suffix}: "):
        source.read()


def test_int96_dates_outside_the_range_of_nanoseconds(read, tmp_path):
    times = np.array(["1500-01-01", "2500-06-01T12"], "datetime64[us]")
    table = pa.table({"time": times, "v": [1.5, 2.5]})
    pq.write_table(table, tmp_path / "f.parquet", use_deprecated_int96_timestamps=True)
    assert_array_equal(read(tmp_path)["f"].time, times)


@pytest.mark.parametrize(
    ("epoch", "expected"), [(WINDOWS_EPOCH, "2020-02-29"), (MAC_EPOCH, "2024-03-01")]
)
def test_serial_dates_and_long_durations_follow_the_workbook_epoch(read, tmp_path, epoch, expected):
    book = openpyxl.Workbook()
    book.epoch = epoch
    for row in (["date", "v"], [43890, 1.5], [43891, 2.5]):
        book.active.append(row)
    durations = book.create_sheet("durations")
    durations.append(["elapsed", "v"])
    for days in (0.5, 1, 1.5, 70.25):
        durations.append([days, 7.5])
        durations.cell(durations.max_row, 1).number_format = "h:mm"
    book.save(tmp_path / "f.xlsx")
    series = read(tmp_path)
    assert series["f/Sheet"].time[0] == np.datetime64(expected)
    assert_array_equal(series["f/durations"].time / 86_400, [0.5, 1, 1.5, 70.25])


@pytest.mark.parametrize(
    ("shape", "message"),
    [((400_000_000,), "400,000,000 points"), ((2_000_000, 9), "limit of 1,000,000")],
)
def test_an_oversized_array_is_refused_from_its_header(read, tmp_path, shape, message):
    with (tmp_path / "f.npy").open("wb") as stream:  # no values follow, so none can be loaded
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(tmp_path / "f.npz", "w") as archive:
        archive.write(tmp_path / "f.npy", "a.npy")
    for name in ("f.npy", "f.npz"):
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)
