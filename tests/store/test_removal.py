import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli.main import main
from tests.samples import assert_same_results, loaded, noisy_series, plan_only, small_grids


@pytest.mark.parametrize("patterns", [["s1?", "s270"], ["s2[5-9]?"], ["s299"]])
def test_a_store_after_removal_equals_one_that_never_had_the_series(tmp_path, patterns):
    data = noisy_series(300, 12) | {"flat": np.ones(9)}
    se.sweep(data, small_grids(), store=tmp_path)
    removed = se.remove_series(tmp_path, patterns)
    remaining = {name: values for name, values in data.items() if name not in removed}
    assert loaded(tmp_path).series.values.tolist() == list(remaining) != list(data)
    assert_same_results(se.open(tmp_path), se.sweep(remaining, small_grids()))
    damage = se.verify(tmp_path)
    assert (damage.series, damage.restored) == ([], [])
    assert se.sweep(data, small_grids(), store=tmp_path).summary.n_swept == len(removed)


def test_pending_series_stay_pending_and_all_series_can_be_removed(tmp_path):
    se.sweep(noisy_series(2), small_grids(), store=tmp_path)
    plan_only(noisy_series(3), small_grids(), store=tmp_path)
    se.remove_series(tmp_path, "s0")
    assert se.open(tmp_path).status().status.tolist() == ["ok", "pending"]
    se.remove_series(tmp_path, "*")
    assert se.open(tmp_path).series == []
    assert not list(tmp_path.glob("value/c.*"))
    assert se.sweep(noisy_series(2), small_grids(), store=tmp_path).series == ["s0", "s1"]


def test_an_unknown_name_removes_nothing(tmp_path):
    se.sweep(noisy_series(2), [], store=tmp_path)
    outcome = CliRunner().invoke(main, ["remove", str(tmp_path), "--series", "s0", "--series", "x"])
    assert (outcome.exit_code, "No series matches 'x'" in outcome.stderr) == (2, True)
    assert se.open(tmp_path).series == ["s0", "s1"]


def test_a_retired_host_raises_no_gap_and_returns_only_with_new_readings(tmp_path):
    times = pd.date_range("2024-01-01", periods=400, freq="h")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), times, list("abcd"))
    fleet = dict(frame[:300].items()) | {"d": frame.d[:200]}
    assert se.sweep(fleet, [], store=tmp_path).events(kind="gap").series.tolist() == ["d"]
    outcome = CliRunner().invoke(main, ["remove", str(tmp_path), "--series", "d"])
    assert (outcome.exit_code, outcome.stdout) == (0, "d\n")
    result = se.sweep(fleet, [], store=tmp_path)
    assert (result.events(kind="gap").empty, result.summary.retired) == (True, ["d"])
    assert se.sweep(dict(frame.items()), [], store=tmp_path).series == list("abcd")
