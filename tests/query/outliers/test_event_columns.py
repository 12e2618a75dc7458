import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli import main

TIME = pd.date_range("2024-01-01", periods=900, freq="h", tz="Europe/Berlin", name="time")


def make_values(seed, *faults):
    values = np.random.default_rng(seed).normal(50, 1, len(TIME))
    for first_row, stop_row, offset in faults:
        values[first_row:stop_row] += offset
    return pd.Series(values, TIME)


def run_events(store, *flags):
    return CliRunner().invoke(main, ["events", str(store), *flags], catch_exceptions=False)


@pytest.fixture(scope="module")
def fleet_store(tmp_path_factory):
    metrics = {
        ("web", "cpu"): make_values(0, (300, 360, 15), (700, 740, 15)),
        ("web", "memory"): make_values(1, (340, 420, -30)),
        ("web", "disk"): make_values(2, (400, 450, 15)),
        ("db", "cpu"): make_values(3, (310, 350, 15)),
        ("db", "memory"): make_values(4, (860, 900, 15)),
    }
    table = pd.concat(metrics, names=["host", "metric"]).rename("value").reset_index()
    store = tmp_path_factory.mktemp("fleet") / "run.zarr"
    se.sweep(table, [], id="host,metric", store=store, progress=False)
    return store


def test_an_event_has_its_peak_and_the_usual_value(fleet_store):
    result = se.open(fleet_store)
    events = result.events()
    assert len(events) == 6
    for event in events.itertuples():
        values = result.points(event.series).set_index("time").value
        assert event.start <= event.peak_time <= event.end
        assert event.peak_value == values[event.peak_time] and abs(event.peak_value - 50) > 10
        assert event.expected == pytest.approx(50, abs=2)
    assert events.series[events.ongoing].tolist() == ["db/memory"]


def test_with_several_features_the_peak_and_the_band_are_of_the_named_feature():
    table = pd.DataFrame({"flow": make_values(0), "heat": 1000 + make_values(1, (300, 360, 15))})
    table.iloc[100, 0], table.iloc[700, 1] = 20, 1090
    result = se.sweep({"pump": table, "one": make_values(2, (50, 51, 20))}, [], progress=False)
    event = result.events("pump", start=TIME[330], end=TIME[330]).iloc[0]
    assert event.features == "heat" and event.peak_value == table.heat[event.peak_time]
    outliers = result.outliers().set_index(["series", "row"]).loc[[("pump", 100), ("pump", 700)]]
    assert outliers.feature.tolist() == ["flow", "heat"]
    assert outliers.expected.tolist() == pytest.approx([50, 1050], abs=3)
    assert 20 < outliers.lower.iloc[0] < 50 and 1050 < outliers.upper.iloc[1] < 1090


@pytest.mark.parametrize("sensitivity", [0.5, 1, 3])
def test_a_reading_is_an_outlier_if_it_lies_outside_its_band(result, sensitivity):
    points = result.points("spiky", sensitivity=sensitivity)
    is_outside = (points.value < points.lower) | (points.value > points.upper)
    assert is_outside.any() and is_outside.tolist() == points.outlier.tolist()
    columns = ["row", "expected", "lower", "upper"]
    outliers = result.outliers(series="spiky", sensitivity=sensitivity)
    np.testing.assert_array_equal(outliers[columns], points[columns][is_outside])
    assert result.outliers("distant", series="spiky").expected.isna().all()


def test_overlapping_events_of_a_host_are_one_row(fleet_store):
    result = se.open(fleet_store)
    merged, events = result.events(by="host"), result.events(where={"host": "web"})
    web = merged[merged.host == "web"]
    assert web.series_count.tolist() == [3, 1] and merged.host.tolist().count("db") == 2
    assert set(web.series.iloc[0].split(", ")) == {"web/cpu", "web/memory", "web/disk"}
    parts = events[events.first_row < 600]
    strongest = parts.loc[parts.score.idxmax()]
    expected = [parts.start.min(), parts.end.max(), strongest.score, strongest.peak_value]
    assert web.iloc[0][["start", "end", "score", "peak_value"]].tolist() == expected
    assert result.events(by="metric").series_count.tolist().count(2) == 1
    assert result.events(by="host", end="2024-01-02").dtypes.equals(merged.dtypes)
    output = run_events(fleet_store, "--by", "host", "--format", "csv").stdout
    assert pd.read_csv(io.StringIO(output)).series.tolist() == merged.series.tolist()
    with pytest.raises(se.InputError, match="no coordinate of the series; they have host, metric"):
        result.events(by="rack")


def test_a_lasting_event_does_not_hide_a_new_one_of_its_host(tmp_path):
    for metric, fault in [("disk", (650, 900, 15)), ("cpu", (800, 850, 15))]:
        table = (
            make_values(0, fault).rename("value").reset_index().assign(host="web", metric=metric)
        )
        result = se.sweep(table, [], id="host,metric", store=tmp_path / "run.zarr", progress=False)
    assert result.events(by="host").series_count.tolist() == [2]
    assert result.events(by="host", new=True).series.tolist() == ["web/cpu"]


def test_each_event_is_new_in_one_run_and_a_quiet_night_prints_nothing(tmp_path):
    store = tmp_path / "run.zarr"
    data = {"a": make_values(0, (100, 160, 15)), "b": make_values(1), "c": make_values(2)}
    first_run = se.sweep(data, [], store=store, progress=False).events(new=True)
    assert first_run.series.tolist() == ["a"]
    assert abs(pd.Timestamp.now("UTC") - first_run.first_seen[0]) < pd.Timedelta("10min")
    result = se.sweep({"d": make_values(3, (10, 70, 15))}, [], store=store, progress=False)
    assert result.events(new=True).series.tolist() == ["d"]
    assert result.events("a").first_seen[0] == first_run.first_seen[0]
    assert "d " in run_events(store, "--new").stdout
    se.sweep(data, [], store=store, progress=False)
    for flags in ([], ["--format", "csv"]):
        assert run_events(store, "--new", *flags).output == ""
    assert run_events(store, "--new", "--format", "json").output == "[]\n"
