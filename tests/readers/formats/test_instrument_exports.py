"""Layouts that loggers, inverters, CTDs and gauges write, with made-up values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError

DAYS = pd.date_range("2024-01-01", periods=30)
HOUR = pd.Timedelta(hours=1)


def test_a_daily_logger_table_with_times_of_maxima_and_lost_records(read, table):
    header = (
        "TOA5,Hill,CR300,1,OS,CPU:a.CR300,2,Daily\nTIMESTAMP,RECORD,T(1),T_TMx,T(2)\n"
        "TS,RN,mm,,Deg C\n,,Tot,TMx,Max"
    )

    def format_row(row):
        peak_time = DAYS[row] - pd.Timedelta(minutes=17 * row + 5)
        return f"{DAYS[row]},{row + 4 * (row > 9)},{{v}},{peak_time},{{v}}"

    series = read(table(header, format_row, len(DAYS)))
    assert list(series) == ["f/T(1)", "f/T(2)"]
    assert series["f/T(2)"].about.features == ("T(2)",)
    assert series["f/T(2)"].about.units == ("Deg C",)
    assert_array_equal(series["f/T(2)"].time, DAYS)


@pytest.mark.parametrize(
    ("header", "expected"),
    [(";Yield\ndd/MM/yyyy;kWh", "2024-02-01"), ("Date (MM/DD/YYYY);Yield", "2024-01-02")],
)
def test_a_date_format_in_the_header_sets_the_date_order(read, table, header, expected):
    series = read(table(header, lambda row: f"{row + 1:02}/{row + 2:02}/2024;{{v}}", 4))["f"]
    assert series.time[0] == np.datetime64(expected)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_ctd_cast_with_an_accented_name_and_adjacent_fields(read, write, encoding):
    header = (
        "* Sea-Bird SBE 9 Data File:\n# name 0 = sigma-é00: Density [kg/m^3]\n"
        "# name 1 = c0uS/cm: Conductivity [uS/cm]\n*END*\n"
    )
    rows = [(25.125, 9000.5), (25.5, 42000.25), (25.25, 9100.75)]
    body = "".join(f"{density:11.4f}{conductivity:11.5f}\n" for density, conductivity in rows)
    series = read(write((header + body).encode(encoding), "f.cnv"))
    assert list(series) == ["f/sigma-é00", "f/c0uS/cm"]
    assert_array_equal(np.hstack([column.values for column in series.values()]), rows)


def format_gauge(site):
    header = f"# site\nagency_cd\tsite_no\tdatetime\ttz_cd\t{site}_00060\n5s\t15s\t20d\t6s\t14n\n"
    return header + "".join(f"USGS\t{site}\t{day}\tCST\t{day.day % 7}.5\n" for day in DAYS + HOUR)


def test_the_usgs_zone_column_defines_cst(read, write):
    (series,) = read(write(format_gauge(11), "f.rdb").parent).values()
    assert_array_equal(series.time, DAYS + 7 * HOUR)


def test_a_second_gauge_below_a_comment_is_refused_as_a_second_table(read, write):
    with pytest.raises(InputError, match=r"line 35 .*second table"):
        read(write(format_gauge(11) + format_gauge(12), "f.rdb"))


def test_one_long_line_of_numbers_is_one_series(read, write):
    values = np.random.default_rng(0).normal(size=200).round(3)
    path = write(",".join(map(str, values)) + ",\n")
    assert_array_equal(read(path)["f"].values[:, 0], values)
    assert len(read(path, layout="columns")) == len(values)


def test_a_wide_table_below_a_title_keeps_large_integers_exact(read, write):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 100)).round(2)).add_prefix("s")
    frame["s50"] = 2**60 + np.array([0, 3, 1, 2, 5])
    series = read(write("Title\n\n" + frame.to_csv(index=False)))
    assert "too large" in series["f/s50"].not_numeric
    assert_array_equal(series["f/s51"].values[:, 0], frame["s51"])
