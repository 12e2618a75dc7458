"""Several files as one table, with each series in time order and each time from the newest file."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any
from urllib.parse import unquote
from zlib import crc32

import numpy as np
lazy import pyarrow as pa

from sweepengine.errors import InputError
from sweepengine.merging import Exports, has_times
from sweepengine.readers.files import FileSource
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.source import Reading, Source, translate_read_errors
from sweepengine.readers.vocabulary import deduplicate_names, find_ids, find_names, get_time_hint
from sweepengine.series import Series
lazy from sweepengine.readers.sniff import dates
lazy from sweepengine.readers.sniff.numerals import NumberReader
lazy from sweepengine.readers.table.columns import (
    Column,
    InputTable,
    as_text,
    from_arrow,
    sample_cells,
)
lazy from sweepengine.readers.table.long import FILE_COLUMN, encode_ids, group_rows
lazy from sweepengine.readers.table.roles import build_table_series
lazy from sweepengine.readers.table.time_axis import can_be_time_column

PARTITIONS = re.compile(r"(?:^|(?<=/))((?:[^/=]+=[^/]*/)+)[^/]+$")
_MAX_BOUNDARY_FRACTION = 0.1  # files that repeat fewer of their rows only share their boundaries


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinedSource(Source):
    """Files that are one table, or the series among them whose id falls in one bucket."""

    stem: str
    files: list[FileSource]
    is_certain: bool  # else they are joined only if they continue or repeat each other in time
    bucket: int = 0
    n_buckets: int = 1

    def qualify(self, name: str) -> str:
        """Prefix `name` with the table's stem."""
        return f"{self.stem}/{name}"

    def _read(self) -> Reading:
        return _read_files(self)


def parse_partition_keys(file: FileSource) -> dict[str, str]:
    """Parse the ``key=value`` directories in the relative path of `file`."""
    match = PARTITIONS.search(file.relative_path)
    pairs = re.findall("(.+?)=(.*?)/", match[1] if match else "")
    return {unquote(key): unquote(value) for key, value in pairs}


def _read_files(source: JoinedSource) -> Reading:
    """Read the series of the files. A file that cannot be read is reported and skipped."""
    options, tables, unread = source.options, [], []
    labels: list[str] = []
    spellings: dict[str, list[str]] = {}
    for file in source.files:
        try:
            with translate_read_errors(file.label):
                tables.append(_read_bucket(file, source, spellings))
            labels.append(file.label)
        except InputError as error:
            unread.append(str(error))
    if not tables:
        raise InputError(unread[0])
    _unify_time_columns(tables, labels, options)
    columns = _concatenate_columns(tables)
    if source.n_buckets > 1 and not len(columns[0].cells):
        return Reading([], [], unread)
    notes = [note for table in tables for note in table.notes]
    notes.append(f"read as: one table (--no-join reads each file alone)\t{source.label}")
    by_column = source.n_buckets > 1 and not options.id
    data_columns = [column for column in columns if column.name != FILE_COLUMN]
    table = replace(tables[0], columns=data_columns, notes=notes, lines=None)
    reading = build_table_series(table, options, source.stem, by_column)
    merged: list[Series] | None = reading.series
    if len(tables) > 1 and (
        options.join or not source.is_certain
    ):  # a dataset's rows stay as written
        row_counts = [len(file_table.columns[0].cells) for file_table in tables]
        merged = _merge_exports(reading, table, row_counts, source)
    if merged is None:
        table = replace(table, columns=columns, notes=[])
        options = replace(options, id=f"{FILE_COLUMN},{options.id}")
        reading = build_table_series(table, options, source.stem)
        reading.notes.append(
            "hint: dated files are kept apart, as they lack times or differ at the same times; "
            "see --join"
        )
        first = f"{source.files[0].stem}/"  # as when files are read alone, the first has bare ids
        merged = [replace(part, name=part.name.removeprefix(first)) for part in reading.series]
        return Reading(merged, reading.notes, unread)
    merged = [
        _sort_by_time(series)
        for series in merged
        if not by_column or _is_in_bucket(series.key, source)
    ]
    return Reading(merged, reading.notes, unread)


def _merge_exports(
    reading: Reading, table: InputTable, row_counts: list[int], source: JoinedSource
) -> list[Series] | None:
    """Take each time that several files have from the newest; None if the files are unrelated."""
    if not any(map(has_times, reading.series)):
        return reading.series if source.is_certain else None
    file_indices = np.arange(len(row_counts)).repeat(row_counts)
    indices_by_id = [file_indices]
    if ids := find_ids(source.options.id, [column.name for column in table.columns]):
        groups = group_rows(replace(table, notes=[]), ids)
        indices_by_id = np.split(file_indices[groups.order], groups.ends[:-1])
    # `build_table_series` gives the series column by column, and id by id within a column.
    exports = {
        index: Exports(series, indices)
        for index, (series, indices) in enumerate(zip(reading.series, cycle(indices_by_id)))
        if len(series.values) == len(indices) and _can_repeat_times(series)
    }
    repeated_count = sum(export.repeated_count for export in exports.values())
    row_count = sum(len(series.values) for series in reading.series)
    is_rolling = repeated_count > _MAX_BOUNDARY_FRACTION * row_count
    votes = sum(export.agrees - export.differs for export in exports.values())
    if is_rolling and votes < 0:
        return reading.series if source.is_certain else None
    merged = list(reading.series)
    for index, export in exports.items():
        merged[index] = export.merge(drop_contradicted=is_rolling)
        if is_rolling and export.has_conflict:
            reading.notes.append(
                "warning: where a later file contradicts earlier ones, those are left out\t"
                f"as for {merged[index].name!r}"
            )
    return merged


def _can_repeat_times(series: Series) -> bool:
    time = series.time
    return time is not None and has_times(series) and not (time[1:] > time[:-1]).all()


def _is_in_bucket(name: str, source: JoinedSource) -> bool:
    return crc32(name.encode()) % source.n_buckets == source.bucket


def _align_names(names: list[str], spellings: dict[str, list[str]]) -> list[str]:
    """Return `names` as earlier files spell them, ignoring case and surrounding whitespace.

    `spellings` maps each normalized name to its spellings, and is updated. Names that one file
    distinguishes, such as ``t`` and ``T``, are only matched exactly.
    """
    keys = [name.strip().casefold() for name in names]
    key_counts = Counter(keys)
    aligned_names = []
    for name, key in zip(names, keys, strict=True):
        known_names = spellings.setdefault(key, [])
        if len(known_names) == key_counts[key] == 1:
            aligned_names.append(known_names[0])
            continue
        if name not in known_names:
            known_names.append(name)
        aligned_names.append(name)
    return aligned_names


def _read_bucket(
    file: FileSource, source: JoinedSource, spellings: dict[str, list[str]]
) -> InputTable:
    """Read a file with its partition keys, and keep the ids or columns of this source's bucket."""
    table: InputTable = file.read_with(file.reader.read_table)
    names = _align_names(deduplicate_names([column.name for column in table.columns]), spellings)
    columns = [
        replace(column, name=name) for column, name in zip(table.columns, names, strict=True)
    ]
    keys = parse_partition_keys(file) | ({} if source.is_certain else {FILE_COLUMN: file.stem})
    for key in (key for key in keys if key not in names):
        columns.append(Column(key, pa.repeat(keys[key], len(columns[0].cells)), is_key=True))
    ids = [
        columns[index] for index in find_ids(source.options.id, [column.name for column in columns])
    ]
    if source.n_buckets > 1 and ids:
        distinct_ids, codes = encode_ids(ids)
        rows = np.flatnonzero(
            np.array([_is_in_bucket(id, source) for id in distinct_ids.to_pylist()])[codes]
        )
        columns = [replace(column, cells=column.cells.take(rows)) for column in columns]
    elif source.n_buckets > 1:
        shared = {
            c.name
            for index, c in enumerate(columns)
            if c.kind != "number" or can_be_time_column(index, c.name)
        }
        columns = [c for c in columns if c.name in shared or _is_in_bucket(c.name, source)]
    numbers = NumberReader(table, source.options)
    labels = {column.name for column in ids} | keys.keys()
    return replace(
        table, columns=[c if c.name in labels else numbers.to_numeric(c) for c in columns]
    )


def _classify_cells(column: Column) -> str:
    """Return "dates", "clock times", "numbers" or "text", or "" if all cells are missing."""
    if column.kind != "text":
        return "" if np.isnan(column.cells).all() else f"{column.kind}s"
    if dates.has_dates(column.cells):
        return "dates"
    if dates.has_clock_times(column.cells):
        return "clock times"
    return "text" if len(sample_cells(column.cells)) else ""


def _unify_time_columns(tables: list[InputTable], labels: list[str], options: ReadOptions) -> None:
    """Convert numeric dates in place where the files' time encodings differ, or raise."""
    if len(tables) < 2 or options.has_no_time:
        return
    locations: dict[str, list[tuple[InputTable, int, str]]] = {}
    for table, label in zip(tables, labels, strict=True):
        for index, column in enumerate(table.columns):
            if not column.is_key:
                locations.setdefault(column.name, []).append((table, index, label))
    names = sorted(locations, key=lambda name: -get_time_hint(name))
    requested_name = ""
    if options.time:
        all_names = list(dict.fromkeys(c.name for table in tables for c in table.columns))
        requested_name = all_names[find_names([options.time], all_names, "--time")[0]]
        names.sort(key=lambda name: name != requested_name)
    pending_kinds = {"dates", "clock times"}  # an axis has at most one column of each
    for name in names:
        columns = [table.columns[index] for table, index, _ in locations[name]]
        is_named = name == requested_name or bool(get_time_hint(name))
        if not is_named and (
            "dates" not in pending_kinds or all(column.kind == "number" for column in columns)
        ):
            continue
        kinds = set(map(_classify_cells, columns)) - {""}
        if kinds == {"numbers"} and "dates" in pending_kinds:
            if not _convert_numeric_dates(locations[name], has_dates=False) and (
                name == requested_name
            ):
                return
        elif kinds & pending_kinds and (is_named or "dates" in kinds):
            pending_kinds -= kinds
            if {"dates", "numbers"} <= kinds:
                _convert_numeric_dates(locations[name], has_dates=True)
            _check_time_kinds(name, locations[name])


def _convert_numeric_dates(locations: list[tuple[InputTable, int, str]], has_dates: bool) -> bool:
    """Parse each file's numbers as dates in place, and return whether they encode dates.

    Unless `has_dates`, all files must have numeric dates, in encodings that differ.
    """
    parsed = [
        (table, index, dates.parse_numeric_dates(c.cells, c.name, replace(table, notes=[])))
        for table, index, _ in locations
        if _classify_cells(c := table.columns[index]) == "numbers"
    ]
    if not has_dates:
        if any(times is None for *_, times in parsed):
            return False
        digit_counts = {int(np.log10(np.nanmax(t.columns[index].cells))) for t, index, _ in parsed}
        if len(digit_counts) == 1:
            return True
    for table, index, times in parsed:
        if times is not None:
            table.columns[index] = replace(table.columns[index], cells=times)
    return True


def _check_time_kinds(name: str, locations: list[tuple[InputTable, int, str]]) -> None:
    """Raise `InputError` if the time column `name` holds different kinds of values by file."""
    label_by_kind: dict[str, str] = {}
    for table, index, label in locations:
        if kind := _classify_cells(table.columns[index]):
            label_by_kind.setdefault(kind, label)
    if len(label_by_kind) > 1:
        details = " but ".join(f"{kind} in {label}" for kind, label in label_by_kind.items())
        raise InputError(
            f"the time column {name!r} holds {details}. Write the times in one format in all "
            "files, or pass --no-join to read each file alone."
        )


def _concatenate_columns(tables: list[InputTable]) -> list[Column]:
    """Concatenate `tables` by column name, with missing values where a table lacks a column."""
    first_by_name = {column.name: column for table in reversed(tables) for column in table.columns}
    kinds = {(column.name, column.kind) for table in tables for column in table.columns}
    mixed_type_names = {name for name, kind in kinds if kind != first_by_name[name].kind}
    arrays = [
        {c.name: as_text(c.cells) if c.name in mixed_type_names else c.cells for c in t.columns}
        for t in tables
    ]
    combined = pa.concat_tables(map(pa.table, arrays), promote_options="permissive")
    return [
        replace(first_by_name[name], cells=_combine_chunks(cells), markers=(), parse_error="")
        for name, cells in zip(combined.column_names, combined.columns, strict=True)
    ]


def _combine_chunks(chunks: pa.ChunkedArray) -> Any:
    if chunks.type == pa.string():  # already trimmed
        return chunks.combine_chunks().fill_null("")
    return from_arrow(0, "", chunks).cells


def _sort_by_time(series: Series) -> Series:
    time = series.time
    if time is None or series.about.row_names or (time[1:] >= time[:-1]).all():
        return series
    order = np.argsort(time, kind="stable")
    return replace(series, values=series.values[order], time=time[order])
