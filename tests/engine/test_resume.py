import errno
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from zarr.storage import MemoryStore

import sweepengine as se
from sweepengine.engine.display.progress import Progress
from sweepengine.store.files import LocalBackend
from tests.samples import (
    Halves,
    assert_same_results,
    assert_same_store,
    loaded,
    noisy_series,
    small_grids,
)


class SmallDisk(LocalBackend):
    """A real folder whose disk fills up after some writes and moves, wherever they come from."""

    def __init__(self, path, steps):
        super().__init__(path)
        self.steps, self.taken = steps, itertools.count(1)

    def step(self):
        if next(self.taken) > self.steps:
            with self.explained():
                raise OSError(errno.ENOSPC, "No space left on device")

    def write(self, key, data):
        self.step()
        super().write(key, data)

    def move(self, source, target):
        self.step()
        return super().move(source, target)


def sweep_until_full(store, steps, *arguments, **keywords):
    """Returns how many steps the run took, if the disk had room for them."""
    with pytest.MonkeyPatch.context() as patch:
        disk = SmallDisk(store, steps)
        patch.setattr("sweepengine.api.open_backend", lambda *_: disk)
        if steps == np.inf:
            se.sweep(*arguments, **keywords)
        else:
            with pytest.raises(se.StoreError, match="is full"):
                se.sweep(*arguments, **keywords)
    return next(disk.taken) - 1


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    store = tmp_path_factory.mktemp("clean")
    return store, sweep_until_full(store, np.inf, noisy_series(700), small_grids(), workers=1)


def test_a_second_run_keeps_every_file(tmp_path):
    se.sweep(noisy_series(5), small_grids(), store=tmp_path)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/c.*")}
    assert se.sweep(noisy_series(5), small_grids(), store=tmp_path).summary.n_swept == 0
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("*/c.*")}


@pytest.mark.parametrize("share", [0, 0.1, 0.25, 0.5, 0.75, 0.98])
def test_a_run_that_fills_the_disk_resumes_to_the_same_store(share, undisturbed, tmp_path):
    data, (clean, steps) = noisy_series(700), undisturbed
    sweep_until_full(tmp_path, share * steps, data, small_grids(), workers=1)
    se.sweep(data, small_grids(), store=tmp_path)
    assert_same_store(clean, tmp_path)


@pytest.mark.filterwarnings("ignore:.*pending")
def test_an_interrupted_run_keeps_what_is_finished_and_shows_the_rest_as_pending(tmp_path):
    def interrupt(_, series, seconds):
        if series and sum(swept) >= 256:
            raise KeyboardInterrupt
        swept.append(series)

    data, store, swept = noisy_series(700), tmp_path, []
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Progress, "advance", interrupt)
        se.sweep(data, small_grids(), store=store, workers=1)
    shown, whole = se.open(store).best(), se.sweep(data, small_grids()).best()
    done = shown.status == "ok"
    assert 0 < done.sum() < 700
    assert set(shown.status[~done]) == {"pending"}
    assert shown.silhouette[~done].isna().all()
    assert (shown.auto[done] == whole.auto[done]).all()


@pytest.mark.parametrize("in_memory", [False, True])
def test_new_series_and_a_new_method_are_added_without_redoing_the_rest(in_memory, tmp_path):
    store = MemoryStore() if in_memory else tmp_path
    dbscan, kmeans = small_grids()
    se.sweep(noisy_series(200), dbscan, store=store)
    assert se.sweep(noisy_series(100, first=200), dbscan, store=store).summary.n_swept == 100
    grown = se.sweep(noisy_series(1), kmeans, store=store)  # the rest come from the store
    assert_same_results(grown, se.sweep(noisy_series(300), small_grids()))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"grids": [small_grids()[0], se.KMeansGrid(k=[2, 3, 4])]}, r"kmeans k is \[2, 3, 4\]"),
        ({"detrend": "linear"}, 'detrend is "linear", and was not set'),
    ],
)
def test_a_change_is_refused_by_name_unless_it_may_replace(change, named, tmp_path):
    call = {"data": noisy_series(3), "grids": small_grids()}
    se.sweep(**call, store=tmp_path)
    before = loaded(tmp_path)
    with pytest.raises(se.StoreError, match=named):
        se.sweep(**call | change, store=tmp_path)
    assert loaded(tmp_path).identical(before)
    replaced = se.sweep(**call | change, store=tmp_path, replace=True)
    assert_same_results(replaced, se.sweep(**call | change))
    assert se.verify(tmp_path).series == []


@pytest.mark.parametrize(
    "change",
    [
        {"grids": [small_grids()[0], se.KMeansGrid(k=[4, 5, 6])], "replace": True},
        {"data": noisy_series(4) | {"s0": noisy_series(1, 60)["s0"]}},
    ],
    ids=["other settings", "growth"],
)
def test_a_change_that_stops_at_any_point_leaves_the_old_or_the_new_results(change, tmp_path):
    old = {"data": noisy_series(4), "grids": small_grids()}
    results = se.sweep(**old, store=tmp_path / "old"), se.sweep(**old | change)
    steps = sweep_until_full(
        shutil.copytree(tmp_path / "old", tmp_path / "new"), np.inf, **old | change
    )
    seen = set()
    for share in (0.1, 0.4, 0.6, 0.8, 0.98):
        store = shutil.copytree(tmp_path / "old", tmp_path / str(share))
        sweep_until_full(store, share * steps, **old | change)
        is_new = not se.open(store).scores("s0").equals(results[0].scores("s0"))
        assert_same_results(se.open(store), results[is_new])
        assert_same_results(se.sweep(**old | change, store=store), results[1])
        assert se.verify(store).series == []
        seen.add(is_new)
    assert seen == {False, True}


def test_a_replacement_in_which_a_series_fails_replaces_nothing(tmp_path):
    def grid(fault):
        return se.EstimatorGrid(Halves(fault, 41), {"pause": [0.0]})

    se.sweep(noisy_series(3), grid("none"), store=tmp_path)
    before = loaded(tmp_path)
    with pytest.raises(se.StoreError, match="Nothing was replaced, because 's1' failed"):
        se.sweep(noisy_series(3), grid("raise"), store=tmp_path, replace=True)
    assert loaded(tmp_path).identical(before)


def test_another_criterion_is_added_to_a_stored_method(tmp_path):
    se.sweep(noisy_series(3), small_grids(), store=tmp_path)
    se.sweep(noisy_series(3), small_grids(), store=tmp_path, criteria="davies_bouldin")
    assert se.sweep(noisy_series(3), small_grids(), store=tmp_path).summary.n_swept == 0
    assert np.isfinite(loaded(tmp_path).kmeans_davies_bouldin).all()


@pytest.mark.parametrize("content", ["notes.txt", "zarr.json", "deep/data.bin", ""])
def test_a_path_that_is_not_our_store_is_left_untouched(content, tmp_path):
    file = Path(tmp_path, "theirs", content)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text('{"zarr_format": 3, "node_type": "group"}')
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(se.StoreError, match="not a sweepengine store"):
        se.sweep(noisy_series(1), small_grids(), store=tmp_path / "theirs")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_replacement_of_everything_leaves_the_files_of_a_fresh_store(tmp_path):
    se.sweep(noisy_series(3), small_grids(), store=tmp_path / "old", detrend="linear")
    for name in ("old", "new"):
        se.sweep(noisy_series(3), small_grids(), store=tmp_path / name, replace=True)
    old, new = (set(LocalBackend(tmp_path / name).keys("")) for name in ("old", "new"))
    event_history = {name for name in old if name.startswith("earlier_") and "/c." in name}
    assert old - event_history == new
    assert_same_store(tmp_path / "old", tmp_path / "new")


UNUSABLE = {
    "cut short": np.array([1.0, 2.0]),
    "infinite": np.r_[np.arange(50.0), np.inf],
    "text": np.array(["a", "b", "c"]),
}


@pytest.mark.parametrize("fault", UNUSABLE)
def test_unusable_data_replaces_no_result_and_stops_no_other_series(fault, tmp_path):
    data, good = noisy_series(3), {"s2": np.arange(30.0) ** 2}
    se.sweep(data, small_grids(), store=tmp_path)
    call = {
        "data": data | good | {"s1": UNUSABLE[fault]},
        "grids": small_grids(),
        "store": tmp_path,
    }
    result = se.sweep(**call, replace=True)
    assert result.summary.failed
    assert result.summary.kept == ["s1"]
    assert_same_results(result, expected := se.sweep(data | good, small_grids()))
    with pytest.raises(se.StoreError, match="Nothing was replaced, because 's1' is now"):
        se.sweep(**call, replace=True, detrend="linear")
    assert_same_results(result, expected)


def test_a_method_that_is_added_later_sees_the_stored_trend(tmp_path, monkeypatch):
    data, (dbscan, kmeans) = noisy_series(3), small_grids()
    expected = se.sweep(data, [dbscan, kmeans], detrend="linear")
    se.sweep(data, dbscan, store=tmp_path, detrend="linear")
    monkeypatch.setattr("sweepengine.methods.prepare.detrend.fit_trend", lambda *_: 1 / 0)
    assert_same_results(se.sweep(data, kmeans, store=tmp_path, detrend="linear"), expected)
