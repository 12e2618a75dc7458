import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

MONTHS = pd.date_range("1998-01-01", periods=48, freq="MS")
DAYS = pd.date_range("2019-12-10", periods=48)
HOURS = pd.date_range("2020-02-28", periods=48, freq="h")
HALF_HOURS = pd.date_range("2020-02-28", periods=49, freq="30min")

# A header, the strftime format of a line, and the times that the lines spell.
SPELLED = {
    "compact dates under any name": ("STATION_ID;MESS;TEMP;eor", "12;%Y%m%d;{v};eor", DAYS),
    "compact times with a colon": ("time,T2m", "%Y%m%d:%H%M,{v}", HOURS),
    "year and month": ("YEAR,MON/MMM,ANOM", "%Y,%m,{v}", MONTHS),
    "year and month name": ("Year,Month,ANOM", "%Y,%b,{v}", MONTHS),
    "year and day of year": ("Year #day Vol", "%Y %j {v}", DAYS),
    "year, day of year and hhmm": ("year,doy,hhmm,a", "%Y,%j,%H%M,{v}", HOURS),
    "date and hour": ("date,hour,a", "%Y-%m-%d,%H,{v}", HOURS),
    "year, day of year, month and day": (
        "",
        "%Y %j %m %d %H %M {v}",
        HALF_HOURS[:-1] - pd.Timedelta("58D"),
    ),
    "one day's minutes": ("Year,DOY,MST,a", "%Y,%j,%H%M,{v}", HALF_HOURS[:-1]),
    "a clock time under any name": ("DATE,MST,a", "%m/%d/%Y,%H:%M,{v}", HOURS),
    "a clock time with dots": ("Date;Time;a", "%d/%m/%Y;%H.%M.%S;{v}", HOURS),
    "months as M01": ("Year,Period,a", "%Y,M%m,{v}", MONTHS),
    "intervals": ("period;a", "%Y-%m-%dT%H:00:00.0/%Y-%m-%dT%H:59:59.9;{v}", HOURS),
    "no header": ("", "%Y %m %d {v}", DAYS),
    "names listed in a comment": ("% Record\n% Year, Month,  Anomaly", "  %Y  %m  {v}", MONTHS),
    "a timestamp after a date": ("date,stamp,a", "%Y-%m-%d,%Y-%m-%d %H:%M:%S,{v}", HOURS),
}


@pytest.mark.parametrize(("header", "line", "times"), SPELLED.values(), ids=SPELLED)
def test_time_is_found_however_it_is_spelled(read, table, header, line, times):
    (series,) = read(table(header, lambda index: times[index].strftime(line))).values()
    assert_array_equal(series.time, times)
    assert series.values[:2, 0].tolist() == [10, 11.75]


@pytest.mark.parametrize("quarter", ["{}", "Q{}"])
def test_a_year_and_a_quarter(read, table, quarter):
    path = table(
        "year,quarter,a",
        lambda index: f"{1998 + index // 4},{quarter.format(index % 4 + 1)},{{v}}",
        16,
    )
    assert_array_equal(read(path)["f"].time, MONTHS[::3])


def test_a_clock_time_in_a_daily_table_is_not_the_rows_time(read, table):
    path = table("date,sunrise,a", lambda index: f"{DAYS[index]:%Y-%m-%d},07:{index:02},{{v}}")
    assert_array_equal(read(path)["f"].time, DAYS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cell", ["", "inf"])
def test_a_row_that_lacks_a_part_of_its_date_has_no_time(read, table, cell):
    path = table(
        "year,month,a",
        lambda index: f"{MONTHS[index].year},{cell if index == 5 else index % 12 + 1},{{v}}",
    )
    assert np.flatnonzero(read(path)["f"].time != MONTHS).tolist() == [5]


def test_an_end_time_and_a_flag_are_not_series(read, notes, table):
    stamps = HALF_HOURS.strftime("%Y%m%d%H%M")
    path = table(
        "TIMESTAMP_START,TIMESTAMP_END,LE,LE_QC",
        lambda index: (
            f"{stamps[index]},{stamps[index + 1]},{-9999 if index == 4 else '{v}'},{index % 3}"
        ),
    )
    (series,) = read(path).values()
    assert_array_equal(series.time, HALF_HOURS[:-1])
    assert (series.about.features, np.isnan(series.values).sum()) == (("LE",), 1)
    assert "time: 'TIMESTAMP_START'" in notes(path)
    assert "left out: 'LE_QC' (a quality flag)" in notes(path)
    assert read(path, value="LE_QC")["f"].values.max() == 2


@pytest.mark.parametrize("options", [{}, {"value": "4"}, {"time": "1"}])
def test_a_decimal_date_beside_year_and_month_is_not_a_series(read, table, options):
    path = table("", lambda index: f"{MONTHS[index]:%Y %m} {1998 + (index + 0.5) / 12:.3f} {{v}}")
    (series,) = read(path, **options).values()
    assert_array_equal(series.time, MONTHS)


def test_depths_beside_an_age_are_not_series(read, table):
    path = table(
        "depth_top\tdepth_bottom\tage_ADtop\td13C",
        lambda index: f"{index // 4}\t{index // 4 + 1}\t{1950 - index // 4 * 9}\t{{v}}",
    )
    (series,) = read(path).values()
    assert (series.about.time_name, series.about.features) == ("age_ADtop", ("d13C",))


def test_a_depth_is_the_axis_only_if_it_is_ordered(read, table):
    assert (
        read(table("a,depth", lambda index: f"{{v}},{index**1.5}"))["f"].about.time_name == "depth"
    )
    assert list(read(table("a,depth", lambda index: "{v},{v}"))) == ["f/a", "f/depth"]


@pytest.mark.parametrize(
    ("header", "footer"),
    [
        (" 1998 2001", "  -99.99\n  An index"),
        (" 1998 2001", "  -99.99\n  Area 3.4 index from a model\n see notes"),
        ("Year Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec\n" + "-" * 50, ""),
        ("     Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec", ""),
    ],
)
def test_a_row_of_months_per_year_is_one_series(read, table, header, footer):
    values = np.r_[20 + np.arange(45) * 7 % 11 / 4, [-99.99] * 3].reshape(4, 12)
    path = table(
        header, lambda index: f" {1998 + index} " + " ".join(map(str, values[index])), 4, footer
    )
    (series,) = read(path).values()
    assert_array_equal(series.time, MONTHS)
    assert_array_equal(series.values[:, 0], np.where(values < 0, np.nan, values).ravel())


@pytest.mark.parametrize(
    ("index", "times"),
    [
        (pd.RangeIndex(1900, 1948, name="year"), np.arange(1900, 1948)),
        (MONTHS.to_period("M"), MONTHS),
    ],
)
def test_a_pandas_index_survives_parquet(read, tmp_path, index, times):
    pd.DataFrame({"a": np.arange(48) % 5}, index).to_parquet(tmp_path / "f.parquet")
    assert_array_equal(read(tmp_path)["f"].time, times)


def test_a_sheets_durations_run_past_a_day(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [["elapsed", "a"], *([dt.timedelta(hours=h), h % 7] for h in (12, 24, 36, 120))]:
        book.active.append(row)
    book.save(tmp_path / "f.xlsx")
    assert_array_equal(read(tmp_path)["f"].time / 3600, [12, 24, 36, 120])
