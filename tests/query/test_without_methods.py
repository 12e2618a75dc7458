import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli import main


@pytest.fixture(scope="module")
def detection_result(data):
    return se.sweep(data, [], progress=False)


@pytest.mark.parametrize("query", ["outliers", "events", "ranking", "cleaned", "points"])
def test_findings_equal_those_of_a_sweep_with_grids(detection_result, result, query):
    table = getattr(detection_result, query)().drop(
        columns=["label", "first_seen"], errors="ignore"
    )
    pd.testing.assert_frame_equal(table, getattr(result, query)()[table.columns])


def test_the_store_has_no_methods_and_no_labels(detection_result):
    assert detection_result.methods == [] and not detection_result.summary.failed
    assert set(detection_result.points("spiky").label) == {-2}
    assert set(detection_result.status().status) == {"ok", "constant"}
    dataset = detection_result.to_xarray("spiky").compute()
    assert dataset.n_outliers.item() == 3 and "n_clusters" not in dataset


@pytest.mark.parametrize(
    "run_query",
    [
        lambda result: result.best(),
        lambda result: result.scores(),
        lambda result: result.common_best(),
        lambda result: result.labels("spiky"),
        lambda result: result.top("spiky"),
        lambda result: result.centroids(),
        lambda result: result.outliers("centroid"),
        lambda result: result.status(method="dbscan"),
    ],
)
def test_a_query_about_clusters_names_the_cause(detection_result, run_query):
    with pytest.raises(se.InputError, match="no clusterings"):
        run_query(detection_result)


def test_a_method_can_be_added_after_method_none(tmp_path):
    values = np.random.default_rng(0).normal(size=200)
    pd.DataFrame({"v": values}).to_csv(tmp_path / "in.csv", index=False)
    command = ["run", str(tmp_path / "in.csv"), "--store", str(tmp_path / "run.zarr"), "--method"]
    assert CliRunner().invoke(main, [*command, "none"]).exit_code == 0
    assert se.open(tmp_path / "run.zarr").methods == []
    assert CliRunner().invoke(main, [*command, "none,kmeans"]).exit_code == 2
    assert CliRunner().invoke(main, [*command, "kmeans"]).exit_code == 0
    assert se.open(tmp_path / "run.zarr").best().method.tolist() == ["kmeans"]
