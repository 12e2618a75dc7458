"""Every benchmark runs at a tiny size, and its checks refuse a wrong answer."""

import importlib

import numba
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from benchmarks import detection, detrending
from benchmarks.__main__ import CASES, main
from benchmarks.events import __main__ as events
from benchmarks.inputs import signals, synthetic
from benchmarks.speed import baselines
from benchmarks.speed.checks import DisagreementError


@pytest.fixture(scope="module", autouse=True)
def uncompiled_fast_hdbscan():
    """Compiling it takes a minute; on 80 points, plain Python will do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba.config, "DISABLE_JIT", True)
        importlib.import_module("fast_hdbscan")


@pytest.fixture
def data_folder(tmp_path):
    values = signals(2, 60)
    (tmp_path / "nab").mkdir()
    (tmp_path / "m4").mkdir()
    times = pd.date_range("2024-01-01", periods=60, name="timestamp")
    pd.DataFrame({"value": values[0]}, times).to_csv(tmp_path / "nab" / "cpu.csv")
    pd.DataFrame(values, ["H1", "H2"]).add_prefix("V").to_csv(tmp_path / "m4" / "hourly.csv")
    return tmp_path


@pytest.mark.parametrize("case", CASES)
def test_each_case_prints_whole_rows(case, data_folder):
    run = CliRunner().invoke(main, [case, "--tiny", "--data", str(data_folder)])
    assert run.exit_code == 0, run.output
    _titles, *rows = (line for line in run.stdout.splitlines() if line.startswith("| "))
    assert rows
    assert all(row.count("|") == 5 and "nan" not in row for row in rows)


def test_detection_benchmark_runs(capsys):
    detection.main(["--tiny"])
    assert "sweepengine" in capsys.readouterr().out


def test_detrending_benchmark_runs():
    run = CliRunner().invoke(detrending.main, ["--series", "1", "--longest", "5000"])
    assert run.exit_code == 0, run.output


@pytest.mark.parametrize("baseline", [baselines.loop, baselines.peer])
@pytest.mark.parametrize(
    ("grid", "n_features"),
    [(se.DBSCANGrid(), 1), (se.DBSCANGrid(), 2), (se.KMeansGrid(), 1), (se.HDBSCANGrid(), 2)],
)
def test_a_baseline_refuses_the_answers_for_other_points(baseline, grid, n_features):
    data = synthetic(1, 80, n_features)
    result = se.sweep(data, grid, progress=False)
    with pytest.raises(DisagreementError):
        baseline(result, {name: np.flipud(data[name]) for name in data}, grid.name, 1, 8)


def test_a_case_replaces_only_its_own_table_of_a_page(tmp_path):
    page, other = tmp_path / "page.md", "<!-- sizes -->\nkept\n<!-- end -->\n"
    page.write_text(f"<!-- rescoring -->\nstale\n<!-- end -->\n{other}")
    CliRunner().invoke(main, ["rescoring", "--tiny", "--update", str(page)])
    text = page.read_text()
    assert "stale" not in text and "stored series" in text and text.endswith(other)


def test_the_other_installation_runs_under_its_own_python(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$PYTHONPATH" > {tmp_path}/path; echo \'{{"cpu": 7}}\'\n')
    python.chmod(0o755)
    run = CliRunner().invoke(main, ["sizes", "--tiny", "--against", str(python)])
    assert "the other installation: 7 s" in run.stdout
    assert (tmp_path / "path").read_text() == "\n"  # our package is not on its path


def test_events_benchmark_runs(tmp_path):
    (tmp_path / "events" / "waves").mkdir(parents=True)
    for number, values in enumerate(signals(3, 400)):
        truth = np.arange(400) // 20 == 9
        np.savez(
            tmp_path / f"events/waves/{number}", value=values + 9 * truth, truth=truth, window=4
        )
    words = (
        f"healthy spikes incidents labelled alarms --count 1 --no-stumpy --data {tmp_path}".split()
    )
    run = CliRunner().invoke(events.main, words, catch_exceptions=False)
    assert "Mean VUS-PR on 3 labelled series" in run.stdout and "nan" not in run.stdout
    assert "events F1" in run.stdout and "| **sweepengine**, held out |" in run.stdout
