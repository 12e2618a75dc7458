import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sweepengine.readers import ReadOptions, find_sources

OLD, NEW, KEPT = (f"site=a b/part-0000{index}.parquet" for index in range(3))


def build_action(kind, path, **fields):
    return {kind: {"path": path.replace(" ", "%20"), **fields}}


@pytest.fixture
def commit(write, tmp_path):
    """Create the table's data files, and return a function that writes a version of its log."""
    (tmp_path / "table/site=a b").mkdir(parents=True)
    for path, time, value in ((OLD, 1, 1.5), (NEW, 1, 2.5), (KEPT, 2, 3.5)):
        pd.DataFrame({"time": [time], "v": [value]}).to_parquet(tmp_path / "table" / path)

    def write_commit(version, *actions):
        write("\n".join(map(json.dumps, actions)), f"table/_delta_log/{version:020}.json")

    write_commit(0, build_action("add", OLD), build_action("add", KEPT))
    write_commit(1, build_action("add", NEW), build_action("remove", OLD))
    return write_commit


@pytest.mark.parametrize("path", ["", "table", "table/site=a b", "table/*/*.parquet", None])
def test_removed_files_are_not_read(read, commit, tmp_path, path):
    (series,) = read(
        sorted(tmp_path.rglob("*.parquet")) if path is None else tmp_path / path
    ).values()
    assert series.values[:, 0].tolist() == [2.5, 3.5]


def test_the_log_is_replayed_from_its_last_checkpoint(read, commit, tmp_path):
    log = tmp_path / "table/_delta_log"
    for path in log.iterdir():
        path.unlink()
    checkpoint = pa.Table.from_pylist([build_action("add", OLD), build_action("add", KEPT)])
    pq.write_table(checkpoint, log / f"{10:020}.checkpoint.parquet")
    commit(11, build_action("remove", KEPT))
    assert read(tmp_path)["a b"].values[:, 0].tolist() == [1.5]


@pytest.mark.parametrize(
    ("version", "action", "message"),
    [
        (2, build_action("add", NEW, deletionVector={"cardinality": 1}), "deletion vectors"),
        (2, {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "mapping"),
        (3, {"commitInfo": {}}, "lacks version 2"),
    ],
)
def test_an_unsupported_table_fails_alone(commit, write, tmp_path, version, action, message):
    commit(version, action)
    write("t,v\n1,2\n", "other.csv")
    other, report = (source.read() for source in find_sources(tmp_path, ReadOptions()))
    assert [series.name for series in other.series] == ["other"]
    assert "Delta Lake" in report.unread[0] and message in report.unread[0]


@pytest.mark.parametrize(
    ("metadata", "name"), [(".hoodie/1.commit", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")]
)
def test_other_table_formats_are_refused_by_name(write, tmp_path, metadata, name):
    write("{}", metadata)
    write("", "data/a.parquet")
    (source,) = find_sources(tmp_path, ReadOptions())
    assert name in source.read().unread[0]
