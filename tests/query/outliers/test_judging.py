import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli.main import main

TIME = pd.date_range("2024-01-01", periods=900, freq="h", name="time")


@pytest.fixture
def readings():
    noise = np.random.default_rng(0).normal(size=(900, 2))
    frame = pd.DataFrame(noise + np.array([20, 50]), TIME, ["flow", "heat"])
    frame.iloc[720, 1] += 7
    frame.iloc[780:, 1] -= 15
    return frame


@pytest.mark.parametrize("columns", ["heat", ["flow", "heat"]])
def test_judge_gives_the_verdict_of_a_sweep(readings, columns):
    stored = se.sweep({"pump": readings[columns][:700]}, [], progress=False)
    verdict = stored.judge("pump", readings[columns][700:])
    swept = se.sweep({"pump": readings[columns]}, [], progress=False)
    names = ["score", "outlier", "event_score", "expected", "lower", "upper"]
    pd.testing.assert_frame_equal(
        verdict[names], swept.points()[names][700:].reset_index(drop=True)
    )
    (event,) = swept.events().itertuples()
    assert (700 + np.flatnonzero(verdict.event)).tolist() == list(range(event.first_row, 900))


def test_the_command_lists_an_event_as_one_row(readings, tmp_path):
    path, store = tmp_path / "pump.csv", tmp_path / "run.zarr"
    readings[:700].to_csv(path)
    se.sweep(path, [], store=store, progress=False)
    readings.to_csv(path)
    output = CliRunner().invoke(main, ["judge", str(store), str(path), "--format", "csv"]).stdout
    table = pd.read_csv(io.StringIO(output))
    expected = [[720, 720, "outlier"], [780, 899, "level"]]
    assert table[["row", "last_row", "kind"]].to_numpy().tolist() == expected
    assert table.expected.tolist() == pytest.approx([50, 50], abs=1)


def test_a_new_row_of_a_table_has_the_band_of_its_extreme_column(readings):
    result = se.sweep({"table": readings[:700].to_numpy()}, [], progress=False)
    (verdict,) = result.judge("table", [[20, 70]]).itertuples()
    assert verdict.outlier and verdict.lower < 47 and 53 < verdict.upper < 70
