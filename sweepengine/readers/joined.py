"""Which files are read as one table: a partitioned Parquet dataset, or a file per day."""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from sweepengine.readers.files import FileSource
from sweepengine.readers.joined_source import PARTITIONS, JoinedSource, parse_partition_keys
from sweepengine.readers.patterns import DATE, matches_pattern
from sweepengine.readers.source import SOURCE_BYTES, Source, group_by_size
from sweepengine.readers.vocabulary import PART_NAMES, get_time_hint

_COMPRESSION = re.compile(r"(?i)\.(?:gz|bz2|xz|zst|zip)$")
_PART = re.compile(r"(?:^|(?<=/))part[-._]\d[^/]*$")  # as Spark, Dask and Arrow name their files
_DATE = re.compile(
    r"(?<!\d)(?:(?:19|20)\d\d[-_./]?[01]\d(?:[-_./]?[0-3]\d(?:[T_ -]?\d\d(?:[-:]?\d\d){0,2})?)?"
    r"|[0-3]\d[-_.][0-3]\d[-_.](?:19|20)\d\d"
    r"|(?:19|20)\d\d|(?:(?<=day)|(?<=week)|(?<=night)|(?<=month))[-_]?\d+)(?!\d)"
)
_SLICE_BYTES = 8 * SOURCE_BYTES  # larger than others, since each such slice reads all the files


def build_file_sources(files: list[FileSource], notes: list[str]) -> list[Source]:
    """Return the sources of `files`, with one `JoinedSource` per set of related files."""
    files_by_origin: dict[str, list[FileSource]] = {}
    for file in files:
        files_by_origin.setdefault(_get_set_origin(file), []).append(file)
    sources: list[Source] = []
    for origin, members in files_by_origin.items():
        first, options = members[0], members[0].options
        is_dataset = first.format == "parquet" and (
            parse_partition_keys(first) or _PART.search(first.relative_path)
        )
        is_certain = bool(options.join or is_dataset)
        if origin != first.origin and (is_certain or options.id):
            sources += _build_joined_sources(
                origin, sorted(members, key=_build_natural_sort_key), is_certain
            )
            continue
        if len(members) > 1:
            notes.append(f"hint: if files like {origin} continue each other in time, pass --join")
        sources += [source for file in members for source in file.split_into_slices()]
    return sources


def undo_joins(
    sources: Sequence[Source], was_read_alone: Callable[[FileSource], bool]
) -> list[Source]:
    """Replace each joined source by its files if `was_read_alone` holds for any of them."""
    joined = [source for source in sources if isinstance(source, JoinedSource)]
    separate_origins = {
        s.origin for s in joined if not s.options.join and any(map(was_read_alone, s.files))
    }
    files = [
        file for s in joined if s.origin in separate_origins and not s.bucket for file in s.files
    ]
    return [s for s in sources if s.origin not in separate_origins] + [
        s for f in files for s in f.split_into_slices()
    ]


def get_file_pattern(origin: str) -> str:
    """Return `origin` without a compression suffix, and with * for each date in it."""
    return _DATE.sub("*", _COMPRESSION.sub("", origin))


def _get_set_origin(file: FileSource) -> str:
    """Return a path that is the same for all files of a set, present and future."""
    below, options = _COMPRESSION.sub("", file.relative_path), file.options
    if options.join is False or options.layout == "rows" or file.format not in ("text", "parquet"):
        return file.origin
    shared = (
        PARTITIONS.sub("" if file.format == "parquet" else "*", below) if "=" in below else below
    )
    shared = _DATE.sub("*", _PART.sub("", shared) if file.format == "parquet" else shared)
    if shared == below and not (options.join and below):
        return file.origin
    root = (
        file.label[: -len(file.relative_path)]
        if file.remote
        else os.path.realpath(file.location[: -len(file.relative_path)])
    )
    shared = re.sub("[^/]*$", f"*.{file.format}", below, count=1) if shared == below else shared
    return f"{root.rstrip('/')}/{shared}".rstrip("/")


def _build_natural_sort_key(file: FileSource) -> list[str]:
    return [
        text.zfill(20) if text.isdigit() else text
        for text in re.split(r"(\d+)", file.relative_path)
    ]


def _build_joined_sources(origin: str, files: list[FileSource], is_certain: bool) -> list[Source]:
    """Partition `files` by id: by directory if the ids are partition keys, else by hash bucket."""
    options, keys = files[0].options, parse_partition_keys(files[0])
    ids = [
        key
        for key, value in keys.items()
        if not (
            get_time_hint(key)
            or matches_pattern(f"dt|{PART_NAMES}", key)
            or matches_pattern(DATE, value)
        )
    ]
    if ids and not (options.id or options.layout):
        options = replace(options, id=",".join(ids))
    by_id: dict[tuple[str, ...], list[FileSource]] = {}
    for file in files:
        id = tuple(
            v for k, v in parse_partition_keys(file).items() if k in (options.id or "").split(",")
        )
        by_id.setdefault(id, []).append(file)
    sizes = [
        sum(f.nbytes * (4 if f.format == "parquet" else 1) for f in group_files)
        for group_files in by_id.values()
    ]
    names = (
        re.sub(r"[-_. ]*\*[-_ ]*|\.\w+(?:\.\w{2,3})?$", "", origin).replace(os.sep, "/").split("/")
    )
    sources: list[Source] = []
    for group, nbytes in group_by_size(by_id.values(), sizes):
        group_files = [file for id_files in group for file in id_files]
        count = (
            math.ceil(max(1, nbytes) / _SLICE_BYTES) if options.id or not options.features else 1
        )
        template = JoinedSource(
            label=origin,
            nbytes=nbytes // count,
            options=options,
            paths=tuple(path for file in group_files for path in file.paths),
            origin=origin,
            remote=files[0].remote,
            stem=next(filter(None, reversed(names)), "table"),
            files=group_files,
            is_certain=is_certain,
        )
        sources += [replace(template, bucket=bucket, n_buckets=count) for bucket in range(count)]
    return sources
