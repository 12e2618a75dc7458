import io
import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli.queries.outliers import COMMANDS
from sweepengine.methods.batch import Batch
from sweepengine.methods.outliers.score import outlier_scores
from tests.samples import assert_same_store

TIME = pd.date_range("2024-01-01", periods=720, freq="h", tz="Europe/Berlin", name="time")
GRID = se.KMeansGrid(k=2)


def healthy(seed, n=720):
    return 50 + 8 * np.sin(np.arange(n) * np.pi / 12) + np.random.default_rng(seed).normal(size=n)


def sweep(data, **options):
    return se.sweep(data, GRID, progress=False, **options)


def run(command, *words):
    (command,) = (one for one in COMMANDS if one.name == command)
    return CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("events") / "run.zarr"


@pytest.fixture(scope="module")
def result(store):
    names = ["fine", "dead", "spiky", "holed", "stopped", "backwards"]
    data = {name: pd.Series(healthy(seed), TIME) for seed, name in enumerate(names)}
    data["dead"].iloc[300:380] = 0
    data["spiky"].iloc[[100, 719]] += 15
    data["holed"] = data["holed"].drop(TIME[200:240])
    data["stopped"] = data["stopped"].iloc[:600]
    data["backwards"].iloc[100:160] += 12
    data["backwards"] = data["backwards"].iloc[::-1]
    data["pump"] = pd.DataFrame({"flow": healthy(10), "heat": healthy(11)}, TIME)
    data["pump"].iloc[400:460, 1] += 12
    data["idle"] = pd.Series(1.0, TIME)
    return sweep(data, store=store)


def test_each_fault_is_one_event(result):
    events = result.events()
    assert list(zip(events.series, events.kind, strict=True)) == [
        ("dead", "flat"),
        ("spiky", "spike"),
        ("spiky", "spike"),
        ("holed", "gap"),
        ("stopped", "gap"),
        ("backwards", "level"),
        ("pump", "level"),
    ]
    assert events.first_row.tolist() == pytest.approx([300, 100, 719, 199, 599, 560, 400], abs=3)
    assert events.last_row.tolist() == pytest.approx([379, 100, 719, 200, 599, 619, 459], abs=3)
    assert events.start[3:5].tolist() == [TIME[199], TIME[599]]
    assert events.end[3:5].tolist() == [TIME[240], TIME[719]]
    assert (events.start <= events.end).all() and events.features.iloc[-1] == "heat"


def test_the_event_score_is_above_one_inside_each_event_and_not_in_a_healthy_series(result):
    for event in result.events().itertuples():
        scores = result.points(event.series).event_score.loc[event.first_row : event.last_row]
        assert scores.min() > 1 and scores.max() == pytest.approx(event.score)
    assert result.points("fine").event_score.max() < 1


def test_events_are_chosen_by_kind_period_and_sensitivity(result):
    assert result.events(kind="gap").series.tolist() == ["holed", "stopped"]
    assert result.events(start="-1d").series.tolist() == ["spiky", "stopped"]
    assert result.events(start=TIME[330], end=TIME[331]).series.tolist() == ["dead"]
    every = result.events()
    strong = every[every.score > 2.5].reset_index(drop=True)
    assert 0 < len(strong) < len(every)
    assert result.events(sensitivity=0.4).drop(columns="score").equals(strong.drop(columns="score"))
    assert result.events(sensitivity=2).query("score > 1").reset_index(drop=True).equals(every)
    assert len(result.events(sensitivity=2)) > len(every)
    assert result.events("fine").dtypes.equals(result.events("dead").dtypes)
    with pytest.raises(se.InputError, match="no kind 'dip'"):
        result.events(kind="dip")


def test_the_ranking_counts_events_and_has_no_counts_for_what_was_not_judged(result):
    ranking = result.ranking().set_index("series")
    assert ranking.n_events.drop(["fine", "idle"]).to_dict() == dict(
        result.events().series.value_counts()
    )
    assert ranking.top_event_score.iloc[:-2].is_monotonic_decreasing
    assert ranking.index[-2:].tolist() == ["fine", "idle"]
    assert ranking.loc["idle", ["n_outliers", "n_events"]].isna().all()


def test_a_series_falls_silent_as_the_others_grow_and_recovers_with_them(tmp_path):
    def night(**lengths):
        data = {k: pd.Series(healthy(ord(k))[:n], TIME[:n]) for k, n in lengths.items()}
        return sweep(data, store=tmp_path / "run.zarr").events(kind="gap").series.tolist()

    assert night(a=300, b=300, c=300) == []
    assert night(a=400, b=400) == ["c"]
    assert night(a=500, b=500, c=500) == []


def test_records_of_different_ages_are_not_silent():
    years = {end: np.arange(end - 300.0, end) for end in (1850, 1930, 1985, 2000, 2010)}
    data = {str(end): pd.Series(healthy(end, 300), time) for end, time in years.items()}
    assert sweep(data).events(kind="gap").empty


def test_a_table_without_time_has_outliers_but_no_events(tmp_path):
    table = np.stack([healthy(0), healthy(1)], axis=1)
    table[300:380, 0], table[50, 0] = 0, 500
    result = sweep({"one": table}, store=tmp_path / "run.zarr")
    assert result.events().empty and result.points().event_score.isna().all()
    assert 50 in result.outliers().row.tolist()
    assert "1 not searched for events" in run("events", tmp_path / "run.zarr").stderr


def test_a_sweep_without_windows_has_outliers_and_says_that_it_sought_no_events():
    values = healthy(0)
    values[300:380], values[50] = 0, 500
    result = sweep({"one": values}, windows=())
    assert result.outliers().row.tolist() == [50]
    with pytest.warns(se.UnfinishedWarning, match="1 series were not searched"):
        assert result.events().empty


def test_the_rule_values_ignores_the_order():
    values = np.arange(500.0) + np.random.default_rng(0).normal(size=500)
    values[100] += 200
    result = sweep({"ramp": values})
    assert result.outliers().row.tolist() == [100] and result.outliers("values").empty
    expected = outlier_scores(Batch.of([values[:, None]]))
    np.testing.assert_allclose(result.points(rule="values").score, expected, rtol=1e-5)


def test_the_points_of_many_series_are_those_of_each(result, store):
    many = result.points(["dead", "stopped"])
    for name, own in many.groupby("series"):
        assert own.drop(columns="series").reset_index(drop=True).equals(result.points(name))
    exported = pd.read_csv(io.StringIO(run("points", store, "--format", "csv").stdout))
    assert len(exported) == result.status().n_rows.sum()


def test_judge_scores_new_readings_for_their_time_and_stores_nothing(result, store, tmp_path):
    before = shutil.copytree(store, tmp_path / "before")
    new = healthy(20, 744)[720:]
    new[6] -= 14  # the daily peak, at an ordinary value for the night
    for time in (None, TIME[-1] + pd.to_timedelta(np.arange(1, 25), "h")):
        judged = result.judge("fine", new, time)
        assert np.flatnonzero(judged.outlier).tolist() == [6]
        assert np.flatnonzero(judged.event_score > 1).tolist() == [6]
    assert_same_store(store, before)


def test_many_bad_new_readings_do_not_become_the_norm(result):
    assert (result.judge("fine", healthy(21, 2000) - 40).event_score > 1).mean() > 0.99


@pytest.mark.parametrize(
    ("values", "time", "message"),
    [([1, 2], [5, 6], "are dates"), ([1, 2], ["2024-02-01"], "one each"), (["x"], None, "numbers")],
)
def test_judge_refuses_what_does_not_fit(result, values, time, message):
    with pytest.raises(se.InputError, match=message):
        result.judge("fine", values, time)


def test_the_judge_command_lists_the_odd_new_readings_of_a_file(tmp_path):
    frame = pd.DataFrame({"a": healthy(0), "b": healthy(1)}, TIME.tz_localize(None))
    frame.iloc[[50, 710], 1] += 20
    frame[:700].to_csv(tmp_path / "hosts.csv")
    sweep(tmp_path / "hosts.csv", store=(store := tmp_path / "run.zarr"))
    frame.to_csv(tmp_path / "hosts.csv")
    frame[700:].assign(c=healthy(2, 20)).to_csv(tmp_path / "today.csv")
    for name, row, status in [("hosts.csv", 710, 0), ("today.csv", 10, 1)]:
        done = run("judge", store, tmp_path / name, "--format", "csv")
        table = pd.read_csv(io.StringIO(done.stdout))
        assert (table.series.tolist(), table.row.tolist()) == (["hosts/b"], [row])
        assert done.exit_code == status and ("today/c" in done.stderr) == bool(status)
