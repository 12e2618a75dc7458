import json

import duckdb
import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli import main

TABLES = ["best", "events", "outliers", "points", "scores", "series"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[[50, 300], 2], values[200:250, 1] = 20, 12
    data = pd.DataFrame(values, pd.date_range("2024", periods=400, freq="h"), list("abc"))
    path = tmp_path_factory.mktemp("tables") / "run.zarr"
    se.sweep(data, se.KMeansGrid([2, 3]), store=path, progress=False)
    return path


def test_the_streamed_tables_equal_the_queries(store, tmp_path, monkeypatch):
    monkeypatch.setattr("sweepengine.query.streaming._VALUES_PER_FRAME", 400)
    (result := se.open(store)).export_tables(tmp_path / "new" / "tables")
    for name in TABLES[:-1]:
        table = pd.read_parquet(tmp_path / "new" / "tables" / f"{name}.parquet")
        pd.testing.assert_frame_equal(table, getattr(result, name)(), check_dtype=False)
    assert pq.ParquetFile(tmp_path / "new" / "tables" / "points.parquet").num_row_groups == 3
    sql = f"""
        SELECT series, n_outliers, count(*) FILTER (outlier), year(max(time))
        FROM '{tmp_path}/new/tables/series.parquet' JOIN '{tmp_path}/new/tables/points.parquet'
        USING (series) WHERE series = 'c' GROUP BY ALL
    """
    assert duckdb.sql(sql).fetchall() == [("c", 2, 2, 2024)]


def test_one_series_without_methods_gives_every_table_with_a_series_column():
    result = se.sweep(np.arange(50.0), [], progress=False)
    result.export_tables("memory://sql-tables", sensitivity=2)
    for name in TABLES:
        with fsspec.open(f"memory://sql-tables/{name}.parquet") as file:
            schema = pq.read_schema(file)
        assert "string" in str(schema.field("series").type)
        query = json.loads(schema.metadata[b"sweepengine_provenance"])["query"]
        assert query == {"name": "export_tables", "arguments": {"sensitivity": 2}}


def test_the_command_replaces_only_its_own_files(store, tmp_path):
    def run_export(directory):
        return CliRunner().invoke(main, ["export", str(store), "--tables", str(directory)])

    assert run_export(tmp_path).exit_code == run_export(tmp_path).exit_code == 0
    assert sorted(path.stem for path in tmp_path.iterdir()) == TABLES
    pd.DataFrame({"mine": [1]}).to_parquet(tmp_path / "events.parquet")
    assert "no earlier export" in run_export(tmp_path).stderr
    assert list(pd.read_parquet(tmp_path / "events.parquet")) == ["mine"]
    assert "inside the store" in run_export(store / "tables").stderr
    assert not (store / "tables").exists()
