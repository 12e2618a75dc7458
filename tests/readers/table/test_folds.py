import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sweepengine.errors import InputError

DAYS = pd.date_range("2023-01-01", "2024-12-31")
HOURS = pd.date_range("2024-05-01", periods=24 * 15, freq="h")
HALF_HOURS = pd.date_range("2024-05-01", periods=48 * 15, freq="30min")
YEARS = pd.Index(np.arange(1900, 1960))

# The times, what labels their row, and what heads their column.
FOLDS = {
    "decade x years": (YEARS, {"decade": YEARS // 10 * 10}, (YEARS % 10).astype(str)),
    "month x days": (DAYS, {"year": DAYS.year, "month": DAYS.month}, DAYS.day.astype(str)),
    "month x named days": (DAYS, {"month": DAYS.strftime("%Y-%m")}, DAYS.strftime("Rain%d")),
    "day x months": (DAYS, {"Year": DAYS.year, "Day": DAYS.day}, DAYS.strftime("%b")),
    "day x clock times": (HOURS, {"date": HOURS.strftime("%d/%m/%Y")}, HOURS.strftime("%H:%M")),
    "day x am and pm": (HOURS, {"date": HOURS.date}, HOURS.strftime("%I %p")),
    "day x intervals": (HOURS, {"date": HOURS.date}, HOURS.strftime("%H:00 - %H:59")),
    "day x hours from 1": (HOURS, {"date": HOURS.date}, "H" + (HOURS.hour + 1).astype(str)),
    "day x bare hours": (HOURS, {"date": HOURS.date}, HOURS.hour.astype(str)),
    "day x hours as floats": (HOURS, {"date": HOURS.date}, (HOURS.hour + 1.0).astype(str)),
    "day x bare half hours": (
        HALF_HOURS,
        {"date": HALF_HOURS.date},
        (HALF_HOURS.hour * 2 + HALF_HOURS.minute // 30 + 1).astype(str),
    ),
}


def build_folded_frame(times, row_labels, headings):
    values = np.random.default_rng(0).normal(20, 3, len(times)).round(2)
    long = pd.DataFrame({**row_labels, "heading": headings, "value": values})
    folded = long.pivot(index=list(row_labels), columns="heading", values="value")
    return folded[headings.unique()].reset_index(), values


@pytest.mark.parametrize(("times", "row_labels", "headings"), FOLDS.values(), ids=FOLDS)
@pytest.mark.parametrize("form", ["frame", "csv", "semicolons"])
def test_folded_time_is_one_series(read, write, form, times, row_labels, headings):
    data, values = build_folded_frame(times, row_labels, headings)
    if form == "csv":
        data = write(data.to_csv(index=False))
    elif form == "semicolons":
        data = write("Title\n\n" + data.to_csv(index=False, sep=";", decimal=",", na_rep="-99"))
    (series,) = read(data).values()
    assert_array_equal(series.time, times)
    assert_array_equal(series.values[:, 0], values)


@pytest.mark.parametrize(("times", "row_labels", "headings"), FOLDS.values(), ids=FOLDS)
def test_stacked_folds_are_split_by_id(read, write, times, row_labels, headings):
    frame, values = build_folded_frame(times, row_labels, headings)
    stacked = pd.concat({"a": frame, "b": frame}, names=["site"]).reset_index("site")
    path = write(stacked.to_csv(index=False))
    with pytest.raises(InputError, match="--id 'site'"):
        read(path)
    assert_array_equal(read(path, id="site")["b"].values[:, 0], values)


@pytest.mark.parametrize("name", ["month x days", "day x months"])
def test_the_short_months_identify_a_fold_without_a_header(read, write, name):
    frame, values = build_folded_frame(*FOLDS[name])
    path = write(frame.to_csv(index=False, header=False, sep=" ", na_rep="-99.9"))
    assert_array_equal(read(path)["f"].values[:, 0], values)


def test_a_last_column_of_midnight_is_the_next_day(read, write):
    series = read(write("date,08:00,16:00,00:00\n2024-01-01,1,2,3\n2024-01-02,4,5,6\n"))["f"]
    assert_array_equal(series.time, pd.date_range("2024-01-01 08:00", periods=6, freq="8h"))


@pytest.mark.parametrize(("count", "frequency"), [(31, "MS"), (24, "D")])
@pytest.mark.parametrize("prefix", ["", "sensor"])
def test_numbered_sensors_are_not_unfolded(read, count, frequency, prefix):
    values = np.random.default_rng(0).normal(size=(24, count))
    index = pd.date_range("2023-01-01", periods=24, freq=frequency)
    frame = pd.DataFrame(values, index, np.arange(count) + 1).add_prefix(prefix)
    assert len(read(frame)) == count


def test_newest_first_rows_with_status_columns_are_melted_in_time_order(read):
    frame, values = build_folded_frame(*FOLDS["month x named days"])
    frame = frame.assign(**{f"Rain{day:02}Status": 1 for day in range(1, 32)})
    (series,) = read(frame[::-1].reset_index(drop=True)).values()
    assert_array_equal(series.time, DAYS)
    assert_array_equal(series.values[:, 0], values)


@pytest.mark.parametrize(
    ("label", "rows", "headings", "remedy"),
    [
        ("Month", DAYS[:365].strftime("%b").unique(), range(1, 32), "add a year column"),
        ("Day", range(1, 32), DAYS.strftime("%b").unique(), "add a year column"),
        ("Date", DAYS[:20], [f"HE{hour}" for hour in range(1, 26)], "25 hours"),
        (None, DAYS[:20], range(24), "prefix their names with H"),
    ],
)
def test_steps_that_cannot_be_melted_get_a_hint(read, notes, write, label, rows, headings, remedy):
    values = np.random.default_rng(0).normal(size=(len(rows), len(headings))).round(2)
    path = write(pd.DataFrame(values, pd.Index(rows, name=label), headings).to_csv())
    assert list(read(path)) == [f"f/{heading}" for heading in headings]
    assert remedy in notes(path)
