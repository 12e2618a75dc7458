"""What a run does to stored series whose input has changed: merge, conflict, retention, history."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import sweepengine as se
from tests.samples import plan_only, small_grids


def create_series(seed=0, length=240):
    times = pd.date_range("2024-01-01", periods=length, freq="h", name="time")
    return pd.Series(np.random.default_rng(seed).normal(50, 1, length).round(3), times, name="load")


A, B = create_series(0), create_series(1)


@pytest.fixture
def sweep(tmp_path):
    return lambda data, **options: se.sweep(data, [], store=tmp_path / "run.zarr", **options)


def get_row_counts(result):
    summary = result.summary
    return summary.added_row_count, summary.corrected_row_count, summary.dropped_row_count


def get_values(result, name):
    return result.points(name).value.tolist()


def test_late_and_corrected_rows_are_merged_and_counted(sweep):
    sweep({"a": A[:100].drop(A.index[90])})
    corrected = A.where(A.index != A.index[95], 7.0)
    result = sweep({"a": corrected[80:120]})
    assert get_values(result, "a") == corrected[:120].tolist()
    assert get_row_counts(result) == (21, 1, 0)
    assert "21 added, 1 corrected, 0 dropped" in str(result.summary)
    assert sweep({"a": corrected[100:110]}).summary.n_swept == 0


def test_rows_that_share_a_time_are_all_kept(sweep):
    repeated = pd.concat([A[:50], B[49:50], A[50:]])
    sweep({"a": repeated[:100]})
    assert get_values(sweep({"a": repeated[30:]}), "a") == repeated.tolist()


@pytest.mark.parametrize(
    ("changed", "reason"),
    [
        (A[50:150] * 1.8 + 32, "50 of 50 overlapping values differ"),
        (A[50:150] * np.nan, "50 of 50 overlapping values differ"),
        (A[:100].shift(30, freq="min"), "with other times"),
        (A.to_numpy(), "it has no times, and had dates"),
    ],
    ids=["unit", "blank", "clock", "no times"],
)
def test_a_conflicting_series_keeps_its_rows_and_stops_no_other(sweep, changed, reason):
    sweep({"a": A[:100], "b": B[:100]})
    result = sweep({"a": changed, "b": B})
    assert (result.summary.failed, result.summary.kept) == (True, ["a"])
    assert reason in result.summary.conflicts["a"]
    assert reason in str(result.summary)
    assert (get_values(result, "a"), get_values(result, "b")) == (A[:100].tolist(), B.tolist())


def test_a_series_without_times_may_only_grow(sweep):
    sweep({"a": A.to_numpy()[:100], "b": B.to_numpy()[:100]})
    result = sweep({"a": A.to_numpy()[1:], "b": B.to_numpy()})
    assert (result.summary.kept, get_row_counts(result)) == (["a"], (140, 0, 0))


def test_replace_makes_a_series_equal_its_input_and_counts_the_dropped_rows(sweep):
    sweep({"a": A[:100], "b": B})
    result = sweep({"a": A[60:120] * 2}, replace=True)
    assert (get_values(result, "a"), get_values(result, "b")) == ((A[60:120] * 2).tolist(), list(B))
    assert get_row_counts(result) == (20, 40, 60)


def test_replace_drops_no_row_of_a_file_that_cannot_be_read(sweep, tmp_path):
    (directory := tmp_path / "daily").mkdir()
    for day in range(3):
        rows = A[24 * day : 24 * day + 24].reset_index().assign(host="a")
        rows.to_parquet(directory / f"2024-01-0{day + 1}.parquet")
    sweep(directory, id="host")
    (directory / "2024-01-02.parquet").write_bytes(b"PAR1")
    assert get_values(sweep(directory, id="host", replace=True), "a") == A[:72].tolist()


def test_a_marker_stays_one_when_a_rolling_export_no_longer_reveals_it(sweep, tmp_path):
    values = A.copy()
    values.iloc[[20, 110]], values.iloc[105] = -99, -90
    values[:100].to_csv(path := tmp_path / "a.csv")
    sweep(path)
    values[90:].to_csv(path)
    assert sweep(path).points("a").value.isna().sum() == 2


@pytest.mark.parametrize("retention", ["3d", timedelta(hours=72)])
def test_retention_drops_the_old_rows_of_every_series(sweep, retention):
    sweep({"a": A[:200], "absent": B[:200], "stopped": B[:50], "untimed": A.to_numpy()})
    result = sweep({"a": A, "expired": B[:50]}, retention=retention)
    assert get_values(result, "a") == A[-73:].tolist()
    assert get_values(result, "absent") == B[-73:200].tolist()
    assert result.status().n_rows.tolist() == [73, 33, 0, 240]
    assert (get_row_counts(result), result.summary.failed) == ((40, 0, 167 + 167 + 50), False)
    assert result.summary.retired == ["expired"]
    assert sweep({"a": A}, retention=retention).summary.n_swept == 0


def test_a_row_dated_in_the_future_expires_nothing(sweep):
    misdated = pd.concat([A, pd.Series([50.0], pd.DatetimeIndex(["2026-01-01"]))])
    assert sweep({"a": misdated, "b": B}, retention="3d").status().n_rows.tolist() == [74, 73]


@pytest.mark.parametrize("retention", ["30", "30m", "-3d", "0d", 30, timedelta(0)])
def test_an_invalid_retention_is_refused(sweep, retention):
    with pytest.raises(se.InputError, match="positive duration such as '30d'"):
        sweep({"a": A}, retention=retention)


def test_retention_without_dates_is_refused(sweep):
    with pytest.raises(se.InputError, match="needs series whose times are dates"):
        sweep({"a": A.to_numpy()}, retention="3d")


def test_a_method_added_later_sees_the_merged_rows(tmp_path):
    se.sweep({"a": A[:100]}, [], store=tmp_path)
    se.sweep({"a": A[80:]}, [], store=tmp_path)
    result = se.sweep({"a": A[80:]}, small_grids(), store=tmp_path)
    assert result.best().equals(se.sweep({"a": A}, small_grids()).best())


def add_incident(series, start, stop):
    return series + 30.0 * np.isin(np.arange(len(series)), range(start, stop))


def test_an_incident_is_new_once_while_it_goes_on_and_old_rows_expire(sweep):
    series = add_incident(create_series(length=800), 590, 620)
    first = sweep({"a": series[:600]}).events(new=True)
    assert first.last_row.tolist() == [599]
    for end in (610, 640, 664):
        result = sweep({"a": series[end - 48 : end]}, retention="22d")
        assert result.events(new=True).empty
        assert result.events().first_seen.tolist() == first.first_seen.tolist()


def test_an_incident_in_late_rows_is_new_and_a_run_without_work_finds_none(sweep):
    series = add_incident(create_series(length=600), 300, 304)
    sweep({"a": series.drop(series.index[298:306])})
    assert sweep({"a": series}).events(new=True).first_row.between(297, 300).tolist() == [True]
    assert sweep({"a": series}).events(new=True).empty


def test_what_an_interrupted_run_found_is_new_after_it_is_resumed(sweep, tmp_path, monkeypatch):
    data = {"a": add_incident(create_series(length=600), 300, 304)}
    with monkeypatch.context() as patch:
        patch.setattr("sweepengine.engine.execute.execution.finish_run", lambda *_: None)
        sweep(data)  # publishes the results, and not the end of the run
    plan_only(data | {"b": B}, [], store=tmp_path / "run.zarr")
    assert sweep(data | {"b": B}).events(new=True, series="a").first_row.size == 1


def test_a_silence_is_new_once_even_after_the_series_resumes(sweep):
    fleet = {name: create_series(seed, 600) for seed, name in enumerate("abcd")}
    fleet["d"] = fleet["d"].drop(fleet["d"].index[480:540])
    new_gaps = []
    for end in (480, 504, 528, 576):
        rows = {name: series[: fleet["a"].index[end - 1]] for name, series in fleet.items()}
        new_gaps.append(len(sweep(rows).events(new=True, kind="gap")))
    assert new_gaps == [0, 1, 0, 0]
    assert len(sweep(rows).events(kind="gap")) == 1


def test_an_incident_in_the_rows_that_fill_a_silence_is_new(sweep):
    fleet = {name: create_series(seed, 600) for seed, name in enumerate("abcd")}
    fleet["d"] = add_incident(fleet["d"], 499, 510)
    late = sweep(fleet | {"d": create_series(3, 600)[:500]}).events(new=True, series="d")
    assert late.kind.tolist() == ["gap"]
    incident = sweep(fleet).events(new=True, series="d")
    assert (incident.first_row <= 499).tolist() == [True]
