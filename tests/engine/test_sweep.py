import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.metrics import silhouette_score

import sweepengine as se
from tests.samples import Halves, assert_same_store, loaded, noisy_series, small_grids


def test_the_reference_grid_has_its_known_winner():
    points, _ = make_blobs(n_samples=300, centers=4, cluster_std=0.60, random_state=0)
    grid = se.DBSCANGrid(np.linspace(0.05, 0.8, 20), np.linspace(2, 75, 50, dtype=int))
    result = se.sweep({"blobs": points}, grid, standardize=False)
    scores = result.scores("blobs")
    assert scores.silhouette[:2].tolist() == pytest.approx([-0.624168, -0.224822], abs=1e-6)
    assert np.flatnonzero(scores.silhouette > 0.67254).tolist() == [905, 906, 955, 956]
    best = result.best(criterion="silhouette").iloc[0]
    assert (best.min_samples, best.n_clusters, best.n_noise, best.ties) == (9, 4, 2, 4)
    assert best.silhouette == pytest.approx(0.672543, abs=1e-6)


@pytest.mark.parametrize("n_features", [1, 3])
def test_every_stored_cell_equals_scikit_learn_around_missing_rows(n_features):
    values = np.random.default_rng(1).normal(size=(90, n_features))
    values[[0, 17, 89], 0] = np.nan
    present = ~np.isnan(values).any(axis=1)
    points = (values[present] - values[present].mean(axis=0)) / values[present].std(axis=0)
    result = se.sweep({"other": values[::-1] ** 2, "x": values}, small_grids())
    for cell in result.scores("x", method="dbscan").itertuples():
        expected = DBSCAN(cell.eps, min_samples=cell.min_samples).fit_predict(points)
        labels = result.labels("x", method="dbscan", eps=cell.eps, min_samples=cell.min_samples)
        assert labels[present].tolist() == expected.tolist()
        assert (labels[~present] == -2).all()
        assert (cell.n_clusters, cell.n_noise) == (expected.max() + 1, (expected < 0).sum())
        score = silhouette_score(points, expected) if len(set(expected)) > 1 else np.nan
        assert cell.silhouette == pytest.approx(score, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    "data",
    [
        noisy_series(600),
        {"table": np.random.default_rng(0).normal(size=(1500, 2))},
        {"long": np.random.default_rng(0).normal(size=150_000)},
    ],
    ids=["many", "table", "long"],
)
def test_the_store_does_not_depend_on_the_number_of_workers(data, tmp_path):
    for workers in (1, 5):
        se.sweep(data, store=tmp_path / f"{workers}.zarr", workers=workers)
    assert_same_store(tmp_path / "1.zarr", tmp_path / "5.zarr")


def test_a_zarr_store_object_gets_what_a_path_gets(tmp_path):
    memory = zarr.storage.MemoryStore()
    for store in (memory, tmp_path / "run.zarr"):
        se.sweep(noisy_series(300), small_grids(), store=store)
    assert_same_store(memory, tmp_path / "run.zarr")


def test_unusable_series_get_a_status_and_the_rest_are_stored():
    data = {
        "good": np.arange(20.0) ** 2,
        "empty": np.array([]),
        "all missing": np.full(5, np.nan),
        "constant": np.ones(9),
        "short": np.array([1.0, 2.0]),
        "infinite": np.array([1.0, 2.0, np.inf, 3.0]),
        "text": np.array(["a", "b", "c"]),
    }
    result = se.sweep(data, small_grids())
    assert result.best().status.tolist() == [
        *("ok", "empty", "empty", "constant", "too short", "infinite", "not numeric")
    ]
    assert result.summary.failed
    assert "row 2 is infinite" in str(result.summary)


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1, 1e12), (1e200, 0), (1e-200, 0)])
def test_labels_do_not_depend_on_the_unit(unit, offset):
    values = np.random.default_rng(2).integers(0, 500, size=80).astype(float)
    result = se.sweep({"plain": values, "scaled": values * unit + offset}, small_grids())
    plain, scaled = (result.scores(name, method="dbscan") for name in ("plain", "scaled"))
    pd.testing.assert_frame_equal(plain, scaled, atol=1e-9)
    assert (result.labels("plain") == result.labels("scaled")).all()


def test_a_series_whose_fits_raise_fails_alone():
    data = noisy_series(5) | {"odd": np.arange(13.0)}
    grids = [se.KMeansGrid(k=2), se.EstimatorGrid(Halves("raise", 13), {"pause": [0.0]})]
    result = se.sweep(data, grids)
    assert result.best("halves").status.tolist() == ["ok"] * 5 + ["failed"]
    assert set(result.best("kmeans").status) == {"ok"}
    assert "cannot fit this one" in str(result.summary)


def test_a_run_is_usable_if_one_method_succeeds():
    failing = se.EstimatorGrid(Halves("raise", 13), {"pause": [0.0]})
    assert not se.sweep(np.arange(13.0), failing).summary.usable
    assert se.sweep(np.arange(13.0), [failing, se.KMeansGrid(k=2)]).summary.usable


def test_keeping_only_the_best_labels_stores_fewer_runs(tmp_path):
    data, runs, labels = noisy_series(3, 200), {}, {}
    for keep in ("all", "best"):
        result = se.sweep(data, se.DBSCANGrid(), store=tmp_path / keep, keep_labels=keep)
        runs[keep], labels[keep] = loaded(tmp_path / keep).sizes["dbscan_run"], result.labels("s1")
    assert (labels["all"] == labels["best"]).all()
    assert runs["best"] * 20 < runs["all"]


def test_namesakes_keep_their_names_when_another_comes_first(tmp_path):
    for number, folder in enumerate("abc"):
        (tmp_path / folder).mkdir()
        frame = pd.DataFrame({"v": np.random.default_rng(number).normal(size=30)})
        frame.to_csv(tmp_path / folder / "x.csv", index=False)
    paths = [tmp_path / folder / "x.csv" for folder in "abc"]
    first = se.sweep(paths[1:], small_grids(), store=tmp_path / "s").series
    assert list(first) == ["x", "c/x"]
    assert list(se.sweep(paths, small_grids(), store=tmp_path / "s").series) == [*first, "a/x"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not UTF-8")
def test_namesakes_are_told_apart_by_folders_whose_names_are_not_utf_8(tmp_path):
    paths = [tmp_path / os.fsdecode(folder) / "x.csv" for folder in (b"a", b"b\xfe")]
    for path in paths:
        path.parent.mkdir()
        path.write_text("v\n1\n2\n4\n")
    assert se.sweep(paths, small_grids()).series == ["x", "b\\udcfe/x"]


def test_an_unreadable_file_is_reported_and_the_rest_run(tmp_path):
    (tmp_path / "good.csv").write_text("t,v\n" + "".join(f"{i},{i * i}\n" for i in range(20)))
    (tmp_path / "bad.parquet").write_bytes(b"not parquet")
    result = se.sweep(tmp_path, small_grids())
    assert list(result.series) == ["good"]
    assert result.summary.failed
    assert "bad.parquet" in str(result.summary)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"grids": ["dbscan"]}, "a grid or a list of grids"),
        ({"grids": [se.KMeansGrid(), se.KMeansGrid()]}, "same name"),
        ({"grids": se.DBSCANGrid(np.arange(1, 400), np.arange(1, 400))}, "over the limit"),
        ({"criteria": "nicest"}, "unknown"),
        ({"keep_labels": "some"}, "'all' or 'best'"),
        ({"workers": 0}, "whole number"),
        ({"tme": "t"}, "not a keyword"),
        ({"data": np.zeros((3, 100_001))}, "over the limit"),
    ],
)
def test_a_bad_call_is_refused_before_anything_is_written(keywords, cause, tmp_path):
    with pytest.raises(se.InputError, match=cause):
        se.sweep(**{"data": noisy_series(1)} | keywords, store=tmp_path / "run.zarr")
    assert not os.listdir(tmp_path)  # noqa: PTH208


def test_a_dry_run_describes_the_input_and_forecasts_the_store(tmp_path):
    data = noisy_series(300, 400) | {"flat": np.ones(5)}
    forecast = se.dry_run(data)
    assert "301 series, of 5 to 406 rows" in str(forecast)
    se.sweep(data, store=tmp_path)
    size = sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())
    assert size / 2 < forecast.store_bytes < size * 2


def test_a_script_needs_no_main_guard_says_nothing_and_listens_only_on_loopback(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, pathlib, sys, numpy as np, psutil, sweepengine as se\n"
        "from sklearn.base import BaseEstimator\n"
        "SCRIPT_PID, OUTPUT = os.getpid(), pathlib.Path(sys.argv[1])\n"
        "class Spy(BaseEstimator):\n"
        "    def __init__(self, a=0): self.a = a\n"
        "    def fit_predict(self, points):\n"
        "        processes = psutil.Process(), psutil.Process(SCRIPT_PID)\n"
        "        sockets = [s for process in processes for s in process.net_connections()]\n"
        "        hosts = {s.laddr.ip for s in sockets if s.status == 'LISTEN'} - {'127.0.0.1'}\n"
        "        OUTPUT.write_text(str(hosts))\n"
        "        return np.arange(len(points)) % 2\n"
        "se.sweep(np.arange(9.0), se.EstimatorGrid(Spy(), {'a': [1]}), progress=False)\n"
    )
    output = tmp_path / "hosts.txt"
    command = [sys.executable, script, output]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (output.read_text(), done.stdout, done.stderr) == ("set()", "", "")


@pytest.mark.parametrize(("keep_labels", "criterion"), [("all", "auto"), ("best", "silhouette")])
def test_the_stored_winner_and_its_ties_are_those_of_a_search_of_every_cell(keep_labels, criterion):
    rng = np.random.default_rng(0)
    data = {
        f"s{seed}": np.where(rng.random(60) < 0.1, np.nan, rng.standard_t(3, 60).round(seed % 2))
        for seed in range(8)
    }
    data["mirrored"] = np.array([-9.0, -1, -1, 0, 0, 0, 1, 1, 9])
    result = se.sweep(data, keep_labels=keep_labels)
    for method in result.methods:
        for best in result.best(method, criterion).itertuples():
            cells = result.scores(best.series, method=method)
            n_points = np.isfinite(data[best.series]).sum()
            cells = cells[(2 * cells.n_noise <= n_points) & (cells.n_clusters > 0)]
            tied = cells[cells[criterion] >= cells[criterion].max() - 1e-12]
            assert best.ties == len(tied)
            names = list({"eps", "min_samples", "k", criterion, "n_noise"} & set(tied))
            # `auto` takes the most interior tied cell, and a named criterion the first.
            allowed = tied[names] if criterion == "auto" else tied[names].iloc[:1]
            assert [getattr(best, name) for name in names] in allowed.to_numpy().tolist()
