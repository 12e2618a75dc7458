import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError


def format_table(*times):
    return "when;v\n" + "".join(f"{time};1\n" for time in times)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("31/01/2024", "2024-01-31"),
        ("1/31/2024 1:05 PM", "2024-01-31T13:05"),
        ("1/31/24 12:05:09 am", "2024-01-31T00:05:09"),
        ("02.03.2024 7:05", "2024-03-02T07:05"),
        ("2024/1/2", "2024-01-02"),
        ("2024.01.02 09:30", "2024-01-02T09:30"),
        ("2024-01-02 03:04:05,25", "2024-01-02T03:04:05.25"),
        ("2024-01-02 24:00", "2024-01-03"),
        ("2 Jan 2024", "2024-01-02"),
        ("02-JAN-24 10:00", "2024-01-02T10:00"),
        ("02Jan2024", "2024-01-02"),
        ("3. März 2024", "2024-03-03"),
        ("Tuesday, January 2nd, 2024", "2024-01-02"),
        ("Tue, 02 Jan 2024 10:00:00 GMT", "2024-01-02T10:00"),
        ("Jan 2024", "2024-01-01"),
        ("2024-03", "2024-03-01"),
        ("2024Q3", "2024-07-01"),
        ("2024年1月2日", "2024-01-02"),
        ("20240102T030405", "2024-01-02T03:04:05"),
        ("2024/01/02 10:00 -03:30", "2024-01-02T13:30"),
        ("2024-01-02T10:00:00+01:00", "2024-01-02T09:00"),
        ("31 01 2024 06:00", "2024-01-31T06:00"),
        ("2024 01 31 06 10", "2024-01-31T06:10"),
        ("31 01 99 06:00", "1999-01-31T06:00"),
        ("2024 01 31", "2024-01-31"),
        ("Tue Jan 02 10:00:00 CET 2024", "2024-01-02T09:00"),
        ("2024-01-02 10:00 LST", "2024-01-02T10:00"),
        ("1/31/2024 1:05 PM PST", "2024-01-31T21:05"),
        ("1066-10-14", "1066-10-14"),
    ],
)
def test_date_spellings(read, write, text, expected):
    assert read(write(format_table(text)))["f"].time[0] == np.datetime64(expected)


@given(
    times=st.lists(st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2060, 1, 1)), max_size=80),
    spelling=st.sampled_from(
        ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y"]
    ),
    clock=st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_one_unambiguous_date_determines_the_order(read, tmp_path_factory, times, spelling, clock):
    times = [*times, dt.datetime(2024, 1, 31)]
    path = tmp_path_factory.getbasetemp() / "f.csv"
    path.write_text(format_table(*(time.strftime(spelling + clock) for time in times)))
    assert_array_equal(read(path)["f"].time, np.array(times, "datetime64[s]"))


def test_day_and_month_are_never_guessed(read, write):
    path = write(format_table("01/02/2024", "01/03/2024"))
    with pytest.raises(InputError, match=r"'01/02/2024' \(line 2\).*--date-order dmy \(2024-02-01"):
        read(path)
    assert read(path, date_order="dmy")["f"].time[1] == np.datetime64("2024-03-01")
    assert read(path, date_order="mdy")["f"].time[1] == np.datetime64("2024-01-03")


def test_a_two_digit_year_that_may_come_first_is_refused(read, write):
    with pytest.raises(InputError, match="--date-order ymd"):
        read(write(format_table("24/01/20", "24/01/21", "24/01/22")))


def test_readings_through_midnight_determine_the_order(read, write):
    times = read(write(format_table("03/04/2024 23:30", "03/05/2024 00:00")))["f"].time
    assert times[1] == np.datetime64("2024-03-05")


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (("31/01/2024", "30/01/2024", "01/29/2024"), {}, "line 4.*does not fit"),
        (("31/01/2024",), {"date_order": "mdy"}, "does not fit --date-order"),
        (("2024-01-01 10:00Z", "2024-01-01 11:00"), {}, "has a time zone"),
    ],
)
def test_dates_that_contradict_each_other_are_refused(read, write, times, options, message):
    with pytest.raises(InputError, match=message):
        read(write(format_table(*times)), **options)


def test_a_row_without_a_date_is_kept(read, write):
    times = read(write(format_table("2024-01-01", "", "soon", "2024-01-04", "2024-01-05")))[
        "f"
    ].time
    assert_array_equal(np.isnat(times), [False, True, True, False, False])


@pytest.mark.parametrize(
    "content",
    [
        "Date,Time,v\n31/01/2024,06:10,1\n",
        "year,month,day,hour,minute,v\n2024,1,31,6,10,1\n",
        "date,v\n45322.2569444444,1\n",
        "timestamp,v\n45322.2569444444,1\n",
    ],
)
def test_time_from_several_columns_or_a_serial_number(read, write, content):
    assert read(write(content))["f"].time[0] == np.datetime64("2024-01-31T06:10")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("date,hour,v\n2024-01-31,6,1\n", "2024-01-31T06"),
        ("Year,Month,v\n2024,March,1\n", "2024-03-01"),
        ("date,lap,v\n2024-01-31,1:23,1\n", "2024-01-31"),
        ("date,v\n20240131,1\n", "2024-01-31"),
    ],
)
def test_only_columns_named_as_parts_of_the_time_join_it(read, write, content, expected):
    assert read(write(content))["f"].time[0] == np.datetime64(expected)


def test_a_second_time_axis_is_not_a_series(read, write):
    rows = "".join(f"2024-{month:02},{2024 + month / 12},{month % 3}\n" for month in range(1, 13))
    assert list(read(write("Date,Decimal Date,v\n" + rows))) == ["f"]


@pytest.mark.parametrize(
    ("summer", "winter", "utc_hour"), [("EDT", "EST", 5), ("CDT", "CST", 6), ("BST", "GMT", 0)]
)
@pytest.mark.parametrize(("header", "separator"), [("time", " "), ("time,tz_cd", ",")])
def test_zone_abbreviations_separate_the_repeated_hour(
    read, write, header, separator, summer, winter, utc_hour
):
    rows = [
        f"2026-11-01 01:{minute}{separator}{zone},1.5\n"
        for zone in (summer, winter)
        for minute in ("00", "30")
    ]
    series = read(write(f"{header},v\n" + "".join(rows)))["f"]
    start = np.datetime64(f"2026-11-01T{utc_hour:02}:00")
    assert_array_equal(series.time, start + np.timedelta64(30, "m") * np.arange(4))
    assert series.about.time_zone == "UTC"


@pytest.mark.parametrize(
    ("zones", "message"), [(["IST"], "'IST' is ambiguous"), (["CET", "XYT"], "'XYT' is unknown")]
)
def test_an_unresolvable_zone_is_refused(read, write, zones, message):
    with pytest.raises(InputError, match=message):
        read(write(format_table(*(f"2024-01-01 10:00 {zone}" for zone in zones))))


def test_numbers_that_may_be_serial_dates_get_a_hint(read, notes, write):
    path = write("time,v\n45352.25,1\n45352.75,2\n")
    assert "2024-03-01T06:00" in notes(path)
    assert read(path, columns="date,v")["f"].time[0] == np.datetime64("2024-03-01T06")
