"""What a store remembers of its runs."""

import json

import pandas as pd
import pytest

import sweepengine as se
from sweepengine.store.files import LocalBackend
from sweepengine.store.reader import Store
from tests.samples import noisy_series, small_grids


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name, values in noisy_series(2).items():
        pd.DataFrame({"value": values}).to_csv(folder / f"{name}.csv", index=False)
    return folder


def provenance_after(data, *grids):
    store = data.parent / "run.zarr"
    se.sweep(data, list(grids) or small_grids(), store=store)
    return json.loads(json.dumps(Store.open(LocalBackend(store)).provenance()))


def test_a_file_is_on_record_as_unread_until_it_is_read_or_gone(data):
    for name in ("mended", "deleted"):
        (data / f"{name}.parquet").write_bytes(b"cut short")
    unread = provenance_after(data)["unread"]
    assert [one["input"] for one in unread] == [
        str(data / f"{n}.parquet") for n in ("deleted", "mended")
    ]
    assert all(one["reason"] for one in unread)

    (data / "deleted.parquet").unlink()
    pd.DataFrame({"value": range(30)}).to_parquet(data / "mended.parquet")
    assert provenance_after(data)["unread"] == []


def test_every_run_is_on_record_with_its_inputs_settings_and_versions(data):
    provenance_after(data, se.KMeansGrid([2, 3]))
    provenance = provenance_after(data, se.DBSCANGrid(0.5, 3))
    assert provenance["inputs"] == [str(data / "s0.csv"), str(data / "s1.csv")]
    assert [one["name"] for one in provenance["settings"]["methods"]] == ["kmeans", "dbscan"]
    assert provenance["versions"]["sweepengine"] == se.__version__
    first, second = provenance["runs"]
    assert (first["methods"]["kmeans"]["k"], list(second["methods"])) == ([2, 3], ["dbscan"])
    assert first["started"] <= first["finished"] <= second["started"]
    assert first["n_swept"] == second["n_swept"] == 2
