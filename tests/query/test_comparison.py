import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import adjusted_rand_score

import sweepengine as se
from sweepengine.cli import main
from tests.samples import plan_only

TIME = pd.date_range("2024-01-01", periods=700, freq="h")
GRID = se.KMeansGrid(k=[2, 3])


def make_series(seed, *fault_starts):
    values = np.random.default_rng(seed).normal(50, 1, len(TIME))
    for start in fault_starts:
        values[start : start + 50] += 15
    return pd.Series(values, TIME)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparison")
    shared = {"same": make_series(0, 100), "flat": np.ones(9)}
    before = shared | {"retired": make_series(1, 100), "rolled": make_series(2, 200)}
    before |= {"faulty": make_series(3, 100, 300)}
    after = {"faulty": make_series(3, 300, 500), "rolled": make_series(2, 200).iloc[30:][::-1]}
    after |= shared | {"fresh": make_series(4)}
    for name, data in (("before", before), ("after", after)):
        se.sweep(data, GRID, store=directory / name, progress=False)
    return str(directory / "before"), str(directory / "after")


def test_each_series_that_differs_has_a_row(stores):
    before, after = map(se.open, stores)
    table = se.compare_results(before, after).set_index("series")
    assert table[["change", "new_event_count", "vanished_event_count"]].T.to_dict("list") == {
        "retired": ["removed", 0, 1],
        "rolled": ["changed", 0, 0],
        "faulty": ["changed", 1, 1],
        "fresh": ["added", 0, 0],
    }
    assert table.ari["rolled"] == 1 and table.ari[["retired", "fresh"]].isna().all()
    assert table.ari["faulty"] == adjusted_rand_score(
        before.labels("faulty"), after.labels("faulty")
    )
    assert table.k_before["retired"] == before.best(series="retired").k[0]
    assert table.n_clusters_after.isna().tolist() == [True, False, False, False]
    assert se.compare_results(before, stores[0]).empty


def test_stores_with_other_methods_or_none_are_compared(stores):
    data = {"same": make_series(0, 100)}
    other = se.sweep(data, se.DBSCANGrid(eps=0.5, min_samples=5), progress=False)
    row = se.compare_results(stores[0], other).set_index("series").loc["same"]
    assert (row.method_before, row.method_after, row.eps_after, row.ari) == (
        "kmeans",
        "dbscan",
        0.5,
        1,
    )
    detection_only = se.sweep(data, [], progress=False)
    assert se.compare_results(other, detection_only).change.tolist() == ["changed"]
    assert se.compare_results(detection_only, detection_only).empty


def test_a_pending_series_is_not_reported_as_changed(stores, tmp_path):
    plan_only({"same": make_series(0, 100)}, GRID, store=tmp_path / "run.zarr", progress=False)
    with pytest.warns(se.UnfinishedWarning, match="1 series pending"):
        assert "same" not in set(se.compare_results(stores[0], tmp_path / "run.zarr").series)


def test_the_command_prints_the_table_and_writes_into_neither_store(stores):
    output = CliRunner().invoke(main, ["compare", *stores, "--format", "csv"]).stdout
    assert pd.read_csv(io.StringIO(output)).series.equals(se.compare_results(*stores).series)
    for store in stores:
        done = CliRunner().invoke(main, ["compare", *stores, "-o", f"{store}/zarr.json"])
        assert done.exit_code == 2 and "inside the store" in done.stderr
