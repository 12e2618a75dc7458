from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweepengine.readers.missing import find_declared_markers

READINGS = 10 + np.arange(40) * 7 % 11 / 4


def find_missing_rows(series):
    return np.flatnonzero(np.isnan(series.values)).tolist()


@pytest.mark.parametrize(
    ("text", "markers"),
    [
        ("Missing Value: -999", [-999]),
        ("NODATA_value -1", [-1]),
        ("missing values are denoted by −99.9 or -88.8", [-99.9, -88.8]),
        ("-99.99 marks a missing month", [-99.99]),
        ("missing_value = 0", [0]),
        ("The years 1999 and 2000 are missing", []),
        ("Fill Flag 0,Fill Flag 1", []),
        ("Missing data: 12 days of 2003-04", []),
    ],
)
def test_marker_declarations_are_distinguished_from_other_comments(text, markers):
    assert list(find_declared_markers(text)) == markers


@pytest.mark.parametrize("header", ["# Missing value: -7\nage,temp", "age,temp (missing value -7)"])
def test_a_declared_marker_is_missing_unless_missing_is_none(read, notes, table, header):
    path = table(header, lambda index: f"{index * 20},{-7 if index in (3, 9) else '{v}'}")
    assert find_missing_rows(read(path)["f"]) == [3, 9]
    assert "missing: -7 (declared" in notes(path)
    assert read(path, missing="none")["f"].values.min() == -7


@pytest.mark.parametrize("marker", [-999, -9999, -99.99, 9.96921e36])
@pytest.mark.parametrize("count", [1, 30])
def test_a_customary_marker_far_from_other_values_is_missing(read, notes, marker, count):
    data = {"a": np.where(np.arange(40) < count, marker, READINGS).astype(np.float32)}
    assert find_missing_rows(read(data)["a"]) == list(range(count))
    assert "--missing none" in notes(data)
    assert not find_missing_rows(read(data, missing="none")["a"])


@pytest.mark.parametrize(
    "values",
    [np.arange(-1100.0, -900), np.r_[READINGS, 999], np.r_[READINGS * 8, [99.9] * 20]],
    ids=["among its like", "a lone spike", "a percentage"],
)
def test_a_customary_number_that_may_be_a_reading_is_kept(read, values):
    assert not find_missing_rows(read({"a": values})["a"])


def test_a_column_that_is_mostly_one_word_is_numeric(read, table):
    path = table(
        "#YY  MM DD hh mm WSPD WVHT\n#yr  mo dy hr mn m/s m",
        lambda index: (
            f"2020 05 09 {index // 6:02} {index % 6}0 {{v}} {'MM' if index % 4 else '{v}'}"
        ),
    )
    result = read(path)
    assert list(result) == ["f/WSPD", "f/WVHT"]
    assert len(find_missing_rows(result["f/WVHT"])) == 36
    assert result["f/WVHT"].time[7] == np.datetime64("2020-05-09T01:10")


def test_a_named_marker_matches_parquet_decimals(read, tmp_path):
    values = [Decimal("-80.01"), Decimal("-81.37"), Decimal("-82.50")]
    pd.DataFrame({"v": values}).to_parquet(tmp_path / "f.parquet")
    assert find_missing_rows(read(tmp_path, missing="-81.37")["f"]) == [1]


def test_a_marker_that_abuts_the_previous_field_is_split(read, table):
    path = table(
        "", lambda index: f"2001  1 {index + 1:2}{' 1.250' if index % 9 else '-99.00'}", n=20
    )
    assert find_missing_rows(read(path)["f"]) == [0, 9, 18]


def test_fields_that_overflow_to_asterisks_keep_their_column(read, write):
    text = "Year  Jan  Feb  Mar  Apr  Year\n"
    text += "".join(f"{y}   4{y % 7}   3{y % 3}   52   61  {y}\n" for y in range(1990, 1999))
    result = read(write(text + "1999   45   37**********  1999\n"))
    np.testing.assert_array_equal(
        [s.values[-1, 0] for s in result.values()], [45, 37, np.nan, np.nan]
    )


@pytest.mark.parametrize("value", [99, 99.9, 999, 999.9, 9999, 6553.5, -200, -1])
def test_a_repeated_far_value_stays_data_and_gets_a_hint(read, notes, value):
    data = {"clean": READINGS, "a": np.r_[READINGS, [value] * 15].astype(np.float32)}
    series = read(data)
    assert not find_missing_rows(series["a"])
    assert f"--missing {value}\t15 in 'a'" in notes(data)
    assert series["a"].about.notes[0].endswith(f"--missing {value}")
    assert series["clean"].about.notes == ()
    assert find_missing_rows(read(data, missing=value)["a"]) == list(range(40, 55))


@pytest.mark.parametrize(
    "values",
    [READINGS, np.arange(40) % 2, np.arange(40) % 3 - 1, np.r_[READINGS, 999], np.zeros(40), []],
)
def test_ordinary_values_get_no_hint(notes, values):
    assert "hint" not in notes({"a": np.array(values, float)})


@given(
    values=st.lists(st.sampled_from([-999, -99, 99, 9999]) | st.integers(-1200, 1200), max_size=40),
    split=st.integers(0, 40),
    is_newest_first=st.booleans(),
)
def test_later_rows_never_change_which_earlier_rows_are_missing(
    read, values, split, is_newest_first
):
    def find_missing_times(series):
        ordered = series[::-1] if is_newest_first else series
        result = read({"a": ordered})["a"]
        return set(result.time[find_missing_rows(result)].tolist())

    series = pd.Series([5.0, *values], np.arange(len(values) + 1) + 100)
    earlier = series.iloc[: split + 1]
    assert find_missing_times(earlier) == find_missing_times(series) & set(earlier.index)


def test_only_the_feature_with_a_marker_loses_values(read):
    table = np.column_stack([np.arange(-1010.0, -970), np.r_[READINGS[1:], -999]])
    series = read({"empty": np.empty((0, 3)), "first": READINGS, "a": table})["a"]
    assert np.argwhere(np.isnan(series.values)).tolist() == [[39, 1]]
    assert table[39, 1] == -999


def test_each_series_records_what_was_replaced_in_it(read, write):
    rows = ["a,1,-7", "a,2,5", "a,3,oops", "a,4,-9999", "b,1,5", "b,2,6"]
    series = read(write("\n".join(["# Missing value: -7", "id,t,v", *rows])), id="id")
    for marker, note in zip(["'oops'", "-7", "-9999"], series["a"].about.notes, strict=True):
        assert marker in note
    assert series["b"].about.notes == ()


def test_a_series_in_a_row_records_what_was_replaced_in_it(read, write):
    series = read(write("# Missing value: -7\nid,v1,v2,v3\na,1,-7,3\nb,4,5,6\n"), layout="rows")
    assert series["a"].about.notes == ("missing: -7 (declared in the file)",)
    assert series["b"].about.notes == ()


def test_the_hints_of_a_source_are_capped_but_each_series_keeps_its_own(read, notes):
    data = {index: np.r_[READINGS, [100 + index] * 3] for index in range(50)}
    assert notes(data).count("hint:") == 5
    assert all(series.about.notes for series in read(data).values())
