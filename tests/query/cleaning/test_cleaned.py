import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli.main import main

HOURS = pd.date_range("2024-01-01", periods=200, freq="h", tz="Europe/Paris")
NAMES = ["007", "NA", "=sum", "time"]


def sweep(data, **settings):
    return se.sweep(data, [se.KMeansGrid(k=[2])], progress=False, **settings)


def listed(series, *rows):
    return pd.DataFrame({"series": series, "row": rows})


@pytest.fixture(scope="module")
def fleet():
    values = np.random.default_rng(3).normal(size=(200, 4))
    values[[30, 60, 90, 120], range(4)], values[150], values[5, 0] = 25, -25, np.nan
    return pd.DataFrame(values, HOURS, NAMES)


@pytest.fixture(scope="module")
def store(fleet, tmp_path_factory):
    path = tmp_path_factory.mktemp("cleaning") / "run.zarr"
    sweep({name: fleet[name] for name in fleet}, store=path)
    return str(path)


def test_wide_is_the_input_without_its_outliers(fleet, store):
    wide = se.open(store).cleaned(wide=True)
    assert list(wide) == ["time", "007", "NA", "=sum", "series_time"]
    assert wide.time.tolist() == HOURS.tolist() and str(wide.time.dt.tz) == "Europe/Paris"
    np.testing.assert_array_equal(wide.iloc[:, 1:], fleet.where(fleet.abs() < 25))
    assert set(HOURS) - set(se.open(store).cleaned(wide=True, how="drop").time) == {HOURS[150]}
    assert len(se.open(store).cleaned(wide=True, end="2024-01-01")) == 24


def test_wide_joins_times_that_differ_repeat_and_descend():
    ages = {"a": [9, 7, 7, 2], "b": [8, 7, 2.0]}
    result = sweep(
        {k: pd.Series(np.arange(len(v)) + 0.5, pd.Index(v, name="age")) for k, v in ages.items()}
    )
    wide = result.cleaned(wide=True, outliers=listed("a")).fillna(0)
    assert wide.to_dict("list") == {
        "time": [9, 8, 7, 7, 2],
        "a": [0.5, 0, 1.5, 2.5, 3.5],
        "b": [0, 0.5, 1.5, 0, 2.5],
    }


def test_wide_names_features_and_refuses_dates_beside_numbers(result):
    assert list(result.cleaned("blobs", wide=True)) == ["time", "x", "score"]
    assert list(result.cleaned(["blobs", "flat"], wide=True))[1:] == [
        "blobs/x",
        "blobs/score",
        "flat",
    ]
    with pytest.raises(se.InputError, match="'spiky' has dates with a zone and 'regimes' has numb"):
        result.cleaned(wide=True)


def test_gridded_series_keep_their_coordinates():
    values = np.random.default_rng(0).normal(size=(20, 2, 3))
    field = xr.DataArray(values, {"time": range(20), "lat": [10, 20.0], "lon": [1, 2, 3.0]})
    table = sweep(field).cleaned(outliers=listed("a"))
    xr.testing.assert_equal(table.set_index(["time", "lat", "lon"]).value.to_xarray(), field)


@pytest.mark.parametrize("direction", [1, -1])
def test_an_interpolated_value_lies_between_its_neighbours_whatever_the_trend(direction):
    rng = np.random.default_rng(1)
    time = np.sort(rng.integers(0, 300, 300))[::direction]
    values = pd.Series(5 * np.sin(time / 2) + rng.normal(0, 0.3, 300), pd.Index(time, name="year"))
    rows = np.arange(2, 298, 3)
    result = sweep({"a": values}, detrend="auto")
    filled = result.cleaned(how="interpolate", outliers=listed("a", 0, *rows)).value.to_numpy()
    around = values.to_numpy()[[rows - 1, rows + 1]]
    assert ((around.min(axis=0) <= filled[rows]) & (filled[rows] <= around.max(axis=0))).all()
    assert filled[0] == values.iloc[1]


def test_features_are_interpolated_each_from_its_own_values_and_missing_ones_stay():
    table = np.arange(20.0).reshape(10, 2) ** [1, 2]
    table[3, 1] = table[4, 1] = np.nan
    found = sweep({"a": table}).cleaned(how="interpolate", wide=True, outliers={"row": [4]})
    np.testing.assert_array_equal(found.iloc[:, 1:], table)


def test_a_spike_is_removed_and_an_outage_or_a_shift_stays():
    values = np.random.default_rng(2).normal(50, 1, 2000)
    values[300] += 15
    values[900:1050], values[1500:1540] = 0, values[1500:1540] + 12
    assert np.flatnonzero(sweep({"a": values}).cleaned().value.isna()).tolist() == [300]


def test_a_list_replaces_the_rules_outliers(store):
    result = se.open(store)
    kept = result.outliers().query("row != 150")
    found = result.cleaned(outliers=pd.concat([kept, listed("NA", 0)])).query("outlier")
    assert found.row.tolist() == [30, 0, 60, 90, 120] and found.value.isna().all()
    assert not result.cleaned(outliers=kept.head(0)).outlier.any()
    pd.testing.assert_frame_equal(result.cleaned(outliers=result.cleaned()), result.cleaned())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"outliers": listed("b", 1)}, "the series 'b', which is not in the store"),
        ({"outliers": listed("NA", 200)}, "row '200' of 'NA', whose rows are numbered 0 to 199"),
        ({"outliers": listed("NA", -1)}, "row '-1'"),
        ({"outliers": listed("NA", 1.5)}, "row '1.5'"),
        ({"outliers": {"series": ["NA"]}}, "It needs 'series', with 'row' or 'time'"),
        ({"outliers": listed("NA", "x")}, "entry 0, has row 'x', where a number is expected"),
        ({"outliers": listed("NA", None)}, "neither a row nor a time"),
        ({"outliers": listed("NA", 60).assign(value=24.4)}, "has the value 25.0, not 24.4"),
        ({"outliers": listed("NA", 60).assign(time="2023-01-01")}, "no rows with the time 2023"),
        ({"outliers": listed("NA", 9, 8).assign(time=[HOURS[3], None])}, "have moved"),
        ({"outliers": 3}, "no table"),
        ({"outliers": "absent.csv"}, "absent.csv': cannot be read"),
        ({"outliers": listed("NA", 1), "sensitivity": 2}, "sensitivity has no effect"),
    ],
)
def test_a_wrong_list_is_refused(store, keywords, message):
    with pytest.raises(se.InputError, match=message):
        se.open(store).cleaned(**keywords)


def test_an_interpolated_value_has_the_original_beside_it(fleet, store, result):
    table = se.open(store).cleaned("NA", how="interpolate")
    assert table.original.tolist() == fleet["NA"].tolist()
    assert np.flatnonzero(table.value != table.original).tolist() == [60, 150]
    assert table.equals(se.open(store).cleaned("NA", how="interpolate", outliers=table))
    assert result.cleaned("blobs", how="interpolate").original_x[7] == 60


@pytest.mark.parametrize("index", [pd.Index(np.arange(1200.0, 1400), name="year"), HOURS])
def test_a_list_is_matched_by_time_after_rows_were_trimmed(fleet, index, tmp_path):
    values = fleet["NA"].set_axis(index)
    (whole := sweep({"a": values})).export(whole.outliers(), tmp_path / "flags.csv")
    trimmed = sweep({"a": values.iloc[10:]})
    for outliers in (whole.outliers(), tmp_path / "flags.csv", {"time": index[[60, 150]]}):
        removed = trimmed.cleaned(outliers=outliers).query("outlier")
        assert removed.time.tolist() == index[[60, 150]].tolist()


@pytest.mark.parametrize("dropped_columns", [[], ["time"]])
def test_a_list_for_a_trimmed_series_without_time_is_refused(fleet, dropped_columns):
    outliers = sweep({"a": fleet["NA"].to_numpy()}).outliers().drop(columns=dropped_columns)
    with pytest.raises(se.InputError, match="contradicts the store"):
        sweep({"a": fleet["NA"].to_numpy()[10:]}).cleaned(outliers=outliers)


def test_among_rows_of_one_time_the_rounded_value_decides():
    result = sweep({"a": pd.Series([1, 2.123, 7.456, 3], pd.Index([5, 6, 6, 7], name="year"))})
    table = result.cleaned(outliers={"row": [1], "time": [6], "value": [7.46]})
    assert table.outlier.tolist() == [False, False, True, False]
    with pytest.raises(se.InputError, match="has 2 rows with the time 6"):
        result.cleaned(outliers={"time": [6]})


@pytest.mark.parametrize("name", ["list.csv", "list.json", "list.parquet", "spreadsheet.csv"])
def test_the_command_takes_back_the_list_that_it_wrote(store, tmp_path, name):
    def run(*words):
        done = CliRunner().invoke(main, [words[0], store, *words[1:]], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    path = tmp_path / name
    run("outliers", "--end", "2024-01-06", "-o", str(path))
    if name == "spreadsheet.csv":
        path.write_text(path.read_text().replace(",", ";") + ";;\n", "utf-8-sig", newline="\r\n")
    text = run("cleaned", "--wide", "--outliers", str(path), "--format", "csv")
    blank = pd.read_csv(io.StringIO(text)).isna().any(axis=1)
    assert np.flatnonzero(blank).tolist() == [5, 30, 60, 90, 120]
    assert run("cleaned", "--outliers", str(path), "--format", "csv").count("True") == 4


@pytest.mark.parametrize("how", ["blank", "drop"])
def test_a_wide_table_is_streamed_some_rows_at_a_time(fleet, how, monkeypatch, tmp_path):
    data = {"a": fleet["007"], "late": fleet["NA"][50:], "pair": fleet[["=sum", "time"]][:170]}
    result = sweep(data, store=tmp_path / "run.zarr")
    whole = result.cleaned(wide=True, how=how)
    result.export(whole, tmp_path / "whole.csv")
    monkeypatch.setattr("sweepengine.query.cleaning.wide._CELLS_PER_FRAME", 1)
    monkeypatch.setattr("sweepengine.query.cleaning.wide._MIN_ROWS_PER_FRAME", 64)
    frames = list(result.stream("cleaned", wide=True, how=how))
    assert len(frames) == 4 and pd.concat(frames, ignore_index=True).equals(whole)
    command = ["cleaned", str(tmp_path / "run.zarr"), "--wide", "--how", how, "--format", "csv"]
    assert CliRunner().invoke(main, command).stdout == (tmp_path / "whole.csv").read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_with_accents_is_read_in_the_encodings_of_spreadsheets(tmp_path, encoding):
    result = sweep({"Zürich": np.arange(9.0), "Genève": np.arange(9.0)})
    (tmp_path / "list.csv").write_text("series;row;unit\nZürich;3;°C\nGenève;4;°C\n", encoding)
    assert result.cleaned(outliers=tmp_path / "list.csv").query("outlier").row.tolist() == [3, 4]
