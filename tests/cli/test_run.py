import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli import main

SMALL = ("--eps", "0.2,0.5", "--min-samples", "3", "--k", "2,3")
STALLING = """
import pathlib, time
from sklearn.cluster import KMeans

class Stalling(KMeans):
    def fit_predict(self, points):
        pathlib.Path("fitting").touch()
        while pathlib.Path("stall").exists():
            time.sleep(0.05)
        return (points[:, 0] > 0).astype(int)
"""


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(size=(60, 2))
    pd.DataFrame(values, columns=["a", "b"]).to_csv("data.csv", index=False)
    return tmp_path


def call(*arguments):
    return CliRunner().invoke(main, arguments)


def run(*flags):
    return call("run", "data.csv", "--store", "run.zarr", *flags)


def read_axis_values(name, method):
    return se.open("run.zarr").scores("data/a", method=method)[name].unique().tolist()


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "sweepengine", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--store" in done.stdout and " click" in done.stderr
    assert not any(f" {name}" in done.stderr for name in ("numpy", "pandas", "dask", "pyarrow"))


def test_a_run_stores_what_python_would_and_keeps_standard_output_empty():
    done = run(*SMALL, "--no-standardize", "--detrend", "linear", "--value", "a", "--value", "b")
    assert (done.exit_code, done.stdout) == (0, "") and "2 series" in done.stderr
    grids = [se.DBSCANGrid([0.2, 0.5], 3), se.KMeansGrid([2, 3])]
    expected = se.sweep("data.csv", grids, standardize=False, detrend="linear")
    pd.testing.assert_frame_equal(se.open("run.zarr").best(), expected.best())


def test_ranges_are_even_and_those_of_counts_are_whole():
    done = run("--eps", "0.1:0.7:4", "--min-samples", "2:9:3", "--k", "2:3:9", "--quiet")
    assert (done.exit_code, done.output) == (0, "")
    assert read_axis_values("eps", "dbscan") == np.linspace(0.1, 0.7, 4).tolist()
    assert read_axis_values("min_samples", "dbscan") == [2, 5, 9]
    assert read_axis_values("k", "kmeans") == [2, 3]


def test_an_estimator_alone_is_swept_over_typed_values():
    estimator = ("--estimator", "sklearn.mixture:GaussianMixture", "--estimator-name", "mixture")
    done = run(*estimator, "--param", "n_components=2:3:2", "--param", "covariance_type=full,diag")
    assert done.exit_code == 0, done.stderr
    assert read_axis_values("covariance_type", "mixture") == ["full", "diag"]
    assert se.open("run.zarr").scores("data/a")["n_clusters"].tolist() == [2, 2, 3, 3]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--eps", "0"], "above 0"),
        (["--eps", "0.1:1"], "START:STOP:COUNT"),
        (["--eps", "0.1:1:0"], "COUNT"),
        (["--k", "2:inf:3"], "finite"),
        (["--k", "2.5"], "whole"),
        (["--method", "optics"], "optics"),
        (["--metric", "hamming"], "hamming"),
        (["--method", "dbscan", "--k", "3"], "Add kmeans"),
        (["--min-cluster-size", "5"], "Add hdbscan"),
        (["--param", "a=1"], "--estimator"),
        (["--estimator", "nowhere:Thing", "--param", "a=1"], "nowhere"),
        (["--estimator", "sklearn.cluster:Birch"], "--param"),
        (["--criteria", "dbvc"], "dbvc"),
        (["--scheduler", "tcp://127.0.0.1:1", "--workers", "2"], "--workers"),
        (["--scheduler", ""], "empty"),
        (["missing.csv"], "missing.csv"),
    ],
)
def test_a_wrong_call_names_its_cause_and_stores_nothing(flags, cause, directory):
    done = run(*flags)
    assert done.exit_code == 2 and cause in done.stderr and "Traceback" not in done.stderr
    assert not (directory / "run.zarr").exists()


def test_status_is_1_when_some_input_fails_and_2_when_none_is_usable(directory):
    (directory / "broken.parquet").write_text("not Parquet")
    done = run(*SMALL, "broken.parquet", "--quiet")
    assert done.exit_code == 1 and "broken.parquet" in done.stderr
    assert len(se.open("run.zarr").best()) == 2
    (directory / "flat.csv").write_text("value\n" + "1\n" * 9)
    assert call("run", "flat.csv", "--store", "flat.zarr").exit_code == 2


def test_a_dry_run_reports_on_standard_output_and_writes_nothing(directory):
    done = run("--dry-run")
    assert done.exit_code == 0 and "2 series" in done.stdout
    assert [path.name for path in directory.iterdir()] == ["data.csv"]
    assert call("run", "data.csv", "--dry-run").exit_code == 0
    assert "--store" in call("run", "data.csv").stderr


def test_changed_settings_need_replace():
    run("--method", "kmeans", "--k", "2")
    assert run("--method", "kmeans", "--k", "3").exit_code == 2
    assert run("--method", "kmeans", "--k", "3", "--replace").exit_code == 0
    assert read_axis_values("k", "kmeans") == [3]


def test_verify_names_damaged_series_and_the_next_run_repairs_them(directory):
    run(*SMALL)
    next((directory / "run.zarr/value").glob("c.*")).write_bytes(b"rot")
    done = call("verify", "run.zarr")
    assert (done.exit_code, done.stdout.split()) == (1, ["data/a", "data/b"])
    assert run(*SMALL).exit_code == call("verify", "run.zarr").exit_code == 0
    assert "not locked" in call("unlock", "run.zarr").stderr


def test_a_reader_that_leaves_early_causes_no_message():
    command = [sys.executable, "-m", "sweepengine", "run", "data.csv", "--dry-run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_busy_run_and_says_how_to_resume(number, directory):
    (directory / "stalling.py").write_text(STALLING)
    (directory / "stall").touch()
    command = [sys.executable, "-m", "sweepengine", "run", "data.csv", "--store", "run.zarr"]
    command += ["--estimator", "stalling:Stalling", "--param", "n_clusters=2"]
    # A shell's background jobs inherit an ignored SIGINT; a terminal's do not.
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while process.poll() is None and not (directory / "fitting").exists():
                time.sleep(0.05)
            process.send_signal(number)
            stderr = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + number
    assert "same command again" in stderr and "Traceback" not in stderr
    assert se.unlock("run.zarr") == 0
