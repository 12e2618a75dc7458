"""Directories of Parquet files whose transaction log says which files belong to the table.

Delta Lake logs are replayed. Hudi and Iceberg tables are refused, since reading all their files
would include deleted and superseded rows.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import pyarrow.parquet as pq

from sweepengine.errors import InputError

_REMEDY = "Export its current rows to plain Parquet, and pass those files."
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")


def list_live_files(fs: Any, root: str) -> set[str] | None:
    """Return the current files of the table at `root`, relative to it; None if it is no table."""
    if fs.isdir(f"{root}/_delta_log"):
        return _replay_delta_log(fs, f"{root}/_delta_log")
    if fs.isdir(f"{root}/.hoodie"):
        raise InputError(f"Apache Hudi tables are not supported. {_REMEDY}")
    if any(path.endswith(".metadata.json") for path in fs.ls(f"{root}/metadata", detail=False)):
        raise InputError(f"Apache Iceberg tables are not supported. {_REMEDY}")
    return None


def _replay_delta_log(fs: Any, log_directory: str) -> set[str]:
    live_files: dict[str, Any] = {}
    configuration: dict[str, str] = {}
    for actions in _read_versions(fs, log_directory):
        # A version may remove a file and add it again, in either order.
        for action in actions:
            if removed := action.get("remove"):
                live_files.pop(unquote(removed["path"]), None)
        for action in actions:
            if added := action.get("add"):
                live_files[unquote(added["path"])] = added
            if metadata := action.get("metaData"):
                configuration = dict(metadata.get("configuration") or {})
            if action.get("sidecar"):
                raise _build_feature_error("checkpoint sidecars")
    if configuration.get("delta.columnMapping.mode", "none") != "none":
        raise _build_feature_error("column mapping")
    if any(added.get("deletionVector") for added in live_files.values()):
        raise _build_feature_error("deletion vectors")
    if any(re.match(r"\w+:/|/", path) for path in live_files):
        raise _build_feature_error("files outside its directory")
    if not live_files:
        raise InputError("the Delta Lake table is empty.")
    return set(live_files)


def _read_versions(fs: Any, log_directory: str) -> Iterator[list[dict[str, Any]]]:
    """Yield the actions of the last complete checkpoint, and then those of each later commit."""
    commits, checkpoint_parts, checkpoint_version = {}, defaultdict(list), -1
    for path in sorted(fs.ls(log_directory, detail=False)):
        name = path.rpartition("/")[2]
        if match := _COMMIT.fullmatch(name):
            commits[int(match[1])] = path
        elif match := _CHECKPOINT.fullmatch(name):
            checkpoint_parts[int(match[1])].append(path)
            if len(checkpoint_parts[int(match[1])]) == int(match[2] or 1):
                checkpoint_version = int(match[1])
    for path in checkpoint_parts[checkpoint_version]:
        with fs.open(path) as stream:
            yield pq.ParquetFile(stream).read().to_pylist()
    for version in range(checkpoint_version + 1, max(commits, default=-1) + 1):
        if version not in commits:
            raise InputError(f"the Delta Lake log lacks version {version}. {_REMEDY}")
        yield [json.loads(line) for line in fs.cat_file(commits[version]).splitlines() if line]


def _build_feature_error(feature: str) -> InputError:
    return InputError(f"Delta Lake tables with {feature} are not supported. {_REMEDY}")
