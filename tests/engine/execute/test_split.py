"""However work is divided into parts, tasks and stages, all of it is done once, and alike."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

import sweepengine as se
from sweepengine.engine.cluster.session import Memory
from sweepengine.engine.execute import split
from sweepengine.engine.execute.schedule import schedule
from sweepengine.engine.plan.parts import divide
from sweepengine.engine.request import Request
from sweepengine.methods.grids import dbscan
from sweepengine.methods.scoring.selection import CRITERIA
from sweepengine.store.fields import NO_PART, SMALLEST_BLOCK
from tests.samples import Halves, assert_same_store

REQUEST = Request.checked([se.DBSCANGrid(), se.KMeansGrid()], True, None, (), "all", False)
LAYERS = "points", "dbscan", "kmeans"


def planned(seed, count=700):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([0, 50, 2000, 300_000], count, p=[0.05, 0.6, 0.34, 0.01])
    arrays = {"length": lengths, "n_features": rng.choice([1, 2], count, p=[0.98, 0.02])}
    arrays |= {f"{name}_part": np.full(count, NO_PART) for name in LAYERS}
    return arrays, divide(
        REQUEST,
        arrays,
        dict.fromkeys(LAYERS, np.ones(count, bool)),
        itertools.count(),
        SMALLEST_BLOCK,
    )


@given(st.integers(0, 1000))
def test_a_resumed_run_does_what_is_left_and_keeps_whole_parts(seed):
    arrays, first = planned(seed)
    rng = np.random.default_rng(seed)
    whole = [part for part in first if rng.random() < 0.3]
    to_do = {name: rng.random(700) < 0.05 for name in LAYERS}
    for part in whole:
        for name in LAYERS:
            to_do[name][part.positions] = True
    parts = divide(REQUEST, arrays, to_do, itertools.count(len(first)), SMALLEST_BLOCK)
    listed = list(parts)
    assert all(part in listed for part in whole)
    assert len({part.number for part in listed}) == len(listed)
    for name in LAYERS:
        own = [part for part in listed if name in part.layers]
        assert sorted(p for part in own for p in part.positions) == list(to_do[name].nonzero()[0])
        for part in own:
            assert np.flatnonzero(arrays[f"{name}_part"] == part.number).tolist() == part.positions
    for part in listed:
        shapes = [(int(arrays["length"][p]), int(arrays["n_features"][p])) for p in part.positions]
        costs = [REQUEST.cost(name, *shape).seconds for name in part.layers for shape in shapes]
        assert part.seconds == pytest.approx(sum(costs), rel=1e-6)
        assert len(part.positions) == 1 or part.seconds < 0.2501
        assert {position // SMALLEST_BLOCK for position in part.positions} == {part.block}


@given(st.integers(0, 1000), st.sampled_from([1, 2, 50, 5000]), st.booleans())
def test_a_task_commits_only_blocks_that_are_all_its_own(seed, threads, shared):
    _, parts = planned(seed, 1500)
    cluster = SimpleNamespace(
        threads=lambda: threads, memory=lambda: Memory(1e9, 1e9), embedded=False
    )
    tasks = list(schedule(parts, cluster, shared))
    assert [part for task in tasks for part in task.parts] == parts
    for task in tasks:
        assert {part.block for part in task.parts} == {task.block}
        is_whole = task.parts == [part for part in parts if part.block == task.block]
        assert task.commits == (shared and is_whole)
        assert not task.slice_seconds or [len(part.positions) for part in task.parts] == [1]


@pytest.fixture
def stages(monkeypatch):
    """Split even a small series, and list the tasks that it gets."""
    names, submit = [], split.Cluster.submit

    def listing(cluster, task, *arguments, **options):
        names.append(task.__name__)
        return submit(cluster, task, *arguments, **options)

    monkeypatch.setattr(split.Cluster, "submit", listing)
    monkeypatch.setattr(Request, "cost", lambda *_: dbscan.Cost(1.0, 0.0))
    return names


@pytest.mark.parametrize("n_features", [1, 3])
def test_a_split_series_is_stored_as_one_task_stores_it(n_features, stages, tmp_path):
    values = np.random.default_rng(0).normal(size=(400, n_features)).round(1)
    values[::50] = np.nan
    values[1] = 1e9  # makes the silhouettes need further digits
    eps = np.r_[np.geomspace(1e-9, 1e-7, 70), 3e-9, 3e-9, 30]
    grids = [se.DBSCANGrid(eps, [2, 9, 5]), se.KMeansGrid(), se.HDBSCANGrid([5, 20], [2, 5, 9])]
    for workers in (1, 9):
        store = tmp_path / str(workers)
        se.sweep(values, grids, store=store, workers=workers, criteria=list(CRITERIA))
    assert {"label", "join", "score"} <= set(stages)
    assert ("precompute" in stages) == (n_features > 1)
    assert_same_store(tmp_path / "1", tmp_path / "9")


@pytest.mark.parametrize("n_features", [1, 3])
def test_the_variants_of_a_split_series_are_stored_as_one_task_stores_them(
    n_features, stages, tmp_path
):
    values = np.random.default_rng(0).lognormal(size=(200, n_features))
    grid = se.DBSCANGrid([0.1, 0.3, 1], [2, 9])
    variants = {"detrend": [None, "linear"], "transform": [None, "log"], "refine": True}
    for workers in (1, 30):
        se.sweep(values, grid, store=tmp_path / str(workers), workers=workers, **variants)
    assert stages.count("finish_layer") == 8
    assert_same_store(tmp_path / "1", tmp_path / "30")


@pytest.mark.parametrize(("n_eps", "shift"), [(20, 0), (130, 2)])
@pytest.mark.parametrize("metric", dbscan.METRICS)
def test_the_slices_of_a_series_give_sklearns_labels(
    metric, n_eps, shift, stages, monkeypatch, tmp_path
):
    monkeypatch.setattr(dbscan, "_compute_table_shift", lambda *_: shift)
    values = np.random.default_rng(0).normal(size=(700, 4)).round(1)
    values = np.vstack([np.full((3, 4), np.nan), values, values[:60]])
    grid = se.DBSCANGrid(np.r_[0.5, np.geomspace(3, 0.01, n_eps), 0.5], [2, 30, 5], metric=metric)
    for workers in (1, 5):
        result = se.sweep(values, grid, store=tmp_path / str(workers), workers=workers)
    assert stages.count("label") > 1
    for eps, least in zip(grid.eps[:: n_eps // 10], itertools.cycle(grid.min_samples)):
        expected = DBSCAN(eps, min_samples=least, metric=metric).fit_predict(result.prepared())
        np.testing.assert_array_equal(result.labels(eps=eps, min_samples=least)[3:], expected)
    assert_same_store(tmp_path / "1", tmp_path / "5")


@pytest.mark.parametrize(
    ("values", "statuses"),
    [(np.arange(13.0), ["ok", "failed"]), (np.ones(13), ["constant", "constant"])],
)
def test_a_split_series_fails_or_is_skipped_as_any_other(values, statuses, stages):
    grids = [se.KMeansGrid(2), se.EstimatorGrid(Halves("raise", 13), {"pause": [0.0, 0.001]})]
    result = se.sweep(values, grids, workers=4)
    assert "finish_layer" in stages
    assert [result.best(method).status[0] for method in result.methods] == statuses


def test_a_stage_that_raises_fails_its_layer_alone(stages, monkeypatch):
    monkeypatch.setattr(se.DBSCANGrid, "precompute", lambda *_: 1 / 0)
    result = se.sweep(np.random.default_rng(0).normal(size=(50, 2)), workers=9)
    assert [result.best(method).status[0] for method in result.methods] == ["failed", "ok"]
    assert "ZeroDivisionError" in str(result.summary)
