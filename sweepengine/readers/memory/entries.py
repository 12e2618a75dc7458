"""Named objects in memory, each one series. Plain arrays are read without importing pandas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweepengine.errors import InputError
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.source import Reading, Source, build_array_series, group_by_size
from sweepengine.readers.vocabulary import deduplicate_names
from sweepengine.text import format_label
lazy from sweepengine.readers.memory.objects import EntryReader


@dataclass(frozen=True, eq=False, kw_only=True)
class _EntrySource(Source):
    entries: list[tuple[str, Any]]

    def _read(self) -> Reading:
        if all(is_plain_array(entry) for _, entry in self.entries):
            return Reading([build_array_series(name, entry) for name, entry in self.entries])
        reader = EntryReader(self.options)
        return Reading(
            [reader.read_series(name, entry) for name, entry in self.entries], reader.notes
        )


def is_plain_array(entry: Any) -> bool:
    """Whether an object is a bare array of numbers: points, or points × features."""
    is_numbers = type(entry) is np.ndarray and entry.dtype.kind in "fiub"
    return is_numbers and (entry.ndim == 1 or (entry.ndim == 2 and entry.shape[1] > 0))


def name_entries(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Turn a mapping's keys into names."""
    names = list(map(format_label, mapping))
    if not names:
        raise InputError("The mapping is empty: there is no series to sweep.")
    entries = dict(zip(names, mapping.values(), strict=True))
    if len(entries) < len(names):
        duplicate = next(
            old for old, new in zip(names, deduplicate_names(names), strict=True) if old != new
        )
        raise InputError(f"Two keys of the mapping both give the name {duplicate!r}. Rename one.")
    return entries


def build_entry_sources(
    entries: Sequence[tuple[str, Any]], options: ReadOptions, label: str
) -> list[Source]:
    """Group named entries into sources."""
    sizes = (8 * _count_values(entry) for _, entry in entries)
    return [
        _EntrySource(label=label, nbytes=nbytes, options=options, entries=group)
        for group, nbytes in group_by_size(entries, sizes)
    ]


def _count_values(entry: Any) -> int:
    if isinstance(size := getattr(entry, "size", None), int):
        return size
    values = getattr(entry, "value", entry)
    return len(values) if hasattr(values, "__len__") else 1
