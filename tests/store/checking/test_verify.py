import shutil

import numpy as np
import pandas as pd
import pytest

import sweepengine as se
from sweepengine.store.checking.verify import Damage
from sweepengine.store.files import LocalBackend
from sweepengine.store.reader import Store
from sweepengine.store.writing.lock import lock_store
from tests.samples import assert_same_store, noisy_series, small_grids

DATA = noisy_series(300)
DATA["s299"] = pd.Series(DATA["s299"], pd.date_range("2024-01-01", periods=len(DATA["s299"])))
FIRST, SECOND = list(DATA)[:256], list(DATA)[256:]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    store = tmp_path_factory.mktemp("clean")
    se.sweep(DATA, small_grids(), store=store)
    return store


@pytest.fixture
def store(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "store")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def truncate(path):
    path.write_bytes(b"")


def remove(path):
    path.unlink()


@pytest.mark.parametrize(
    ("key", "harm", "damaged"),
    [
        ("score/c.1.0", flip_a_bit, SECOND),
        ("time_float/c.1.0", remove, SECOND),
        ("top_score/c.0", remove, FIRST),
        ("dbscan_run_label/c.0.0", remove, FIRST),
        ("dbscan_silhouette/c.1.0.0", truncate, SECOND),
        ("kmeans_status/c.0", flip_a_bit, FIRST),
        ("status/c.0", remove, FIRST),
        ("row_start/c.1", flip_a_bit, SECOND),
        ("series/c.0", flip_a_bit, []),
        ("zarr.json", truncate, []),
        ("score/zarr.json", remove, []),
        ("_sweepengine/catalog", remove, []),
        ("_sweepengine/blocks/1", flip_a_bit, []),
    ],
)
def test_verify_repairs_without_the_input_whatever_the_points_determine(
    key, harm, damaged, store, clean
):
    harm(store / key)
    damage = se.verify(store)
    assert damage.series == damage.repaired == damaged
    assert damaged or damage.restored == [key]
    assert_same_store(store, clean)
    assert se.verify(store) == Damage([], [], marked=True)


def test_damaged_points_wait_for_their_input_and_cost_no_other_answer(store, clean):
    flip_a_bit(store / "value/c.1.0")
    damage = se.verify(store)
    assert (damage.series, damage.repaired) == (SECOND, [])
    assert se.open(store).best().equals(se.open(clean).best())
    assert se.open(store).points("s0").equals(se.open(clean).points("s0"))
    with pytest.raises(se.StoreError, match="sweepengine verify"):
        se.open(store).points("s299")
    assert se.sweep({"s256": DATA["s256"]}, small_grids(), store=store).summary.n_swept == 1
    assert se.verify(store).series == SECOND[1:]
    assert se.sweep(DATA, small_grids(), store=store).summary.n_swept == len(SECOND) - 1
    assert se.open(store).cleaned().equals(se.open(clean).cleaned())
    assert se.verify(store).series == []


def test_a_file_that_was_absent_during_verify_serves_again_once_it_is_back(store, clean, tmp_path):
    (store / "value/c.0.0").rename(tmp_path / "away")
    assert se.verify(store).series == FIRST
    (tmp_path / "away").rename(store / "value/c.0.0")
    assert se.open(store).cleaned().equals(se.open(clean).cleaned())
    assert se.sweep(DATA, small_grids(), store=store).summary.n_swept == 0


def read_everything(store):
    opened = Store.open(LocalBackend(store))
    everyone = np.arange(opened.manifest.n_series)
    for field in (*opened.manifest.plan.values(), *opened.manifest.series_coordinates.values()):
        opened.whole(field)
    for name, layer in opened.manifest.layers.items():
        for key in layer.columns:
            opened.column(name, key)
        for key in layer.ragged:
            opened.stretches(name, key, everyone)


def test_every_missing_or_stale_chunk_is_an_error_and_is_found(tmp_path):
    store, data = tmp_path / "store", noisy_series(4)
    se.sweep({"s0": data["s0"][:20], "s1": data["s1"]}, small_grids(), store=store)
    earlier = {path: path.read_bytes() for path in store.glob("*/c.*")}
    se.sweep(data, small_grids(), store=store)
    n_stale = 0
    with lock_store(LocalBackend(store)):  # so that verify only reports
        for path in store.glob("*/c.*"):
            sound = path.read_bytes()
            for stale in {None, earlier.get(path)} - {sound}:
                path.unlink() if stale is None else path.write_bytes(stale)
                n_stale += stale is not None
                if not path.parent.name.endswith("_value"):  # which only xarray reads
                    with pytest.raises(se.StoreError, match=f"{path.parent.name}/{path.name} is"):
                        read_everything(store)
                try:
                    found = se.verify(store).series
                except se.StoreError as error:  # without the plan, no series can be named
                    found = f"{path.parent.name}/{path.name} is" in str(error)
                assert found, path
                path.write_bytes(sound)
    assert n_stale > 30
    assert se.verify(store) == Damage([], [], marked=True)


def test_a_stale_catalog_is_outvoted_by_its_copy(tmp_path):
    se.sweep(noisy_series(2), small_grids(), store=tmp_path)
    earlier = (tmp_path / "_sweepengine/catalog").read_bytes()
    se.sweep(noisy_series(3), small_grids(), store=tmp_path)
    (tmp_path / "_sweepengine/catalog").write_bytes(earlier)
    assert len(se.open(tmp_path).best()) == 3
    assert se.verify(tmp_path).restored == ["_sweepengine/catalog"]


def test_a_store_that_has_lost_its_subgroup_is_catalogued_anew(store, clean):
    shutil.rmtree(store / "_sweepengine")
    with pytest.raises(se.StoreError, match="sweepengine verify"):
        se.open(store)
    assert se.verify(store).series == []
    assert_same_store(store, clean)
    assert se.open(store).best().equals(se.open(clean).best())


def test_a_run_does_not_take_a_store_with_a_damaged_root_for_a_new_one(store, clean):
    truncate(store / "zarr.json")
    with pytest.raises(se.StoreError, match="sweepengine verify"):
        se.sweep(noisy_series(2, first=300), small_grids(), store=store)
    se.verify(store)
    assert_same_store(store, clean)


def test_a_query_goes_on_beside_an_append_and_never_mixes_old_and_new(tmp_path):
    se.sweep(noisy_series(3), small_grids(), store=tmp_path)
    beside, overtaken = (Store.open(LocalBackend(tmp_path)) for _ in range(2))
    for begun in (beside, overtaken):
        begun.series(0)
    se.sweep(noisy_series(4), small_grids(), store=tmp_path)
    assert len(beside.ragged("dbscan", "order", 0)) == 40
    se.sweep(noisy_series(3) | {"s0": np.arange(9.0)}, small_grids(), store=tmp_path, replace=True)
    with pytest.raises(se.StoreError, match="replaced while"):
        overtaken.ragged("dbscan", "order", 0)
    assert len(overtaken.fresh().ragged("dbscan", "order", 0)) == 9
