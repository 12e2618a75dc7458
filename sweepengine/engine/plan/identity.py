"""Which stored series each series of the input is, and what a new one is to be called.

A series is known by its origin, the file that it came from, and its key within that file. One of an
unknown origin is sought by its rows: in the files whose names differ only in a date or compression
suffix, and then in those that have moved or gone. Its name is given once and then kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sweepengine.engine.plan.listing import Entry, sanitize_name
from sweepengine.engine.plan.references import digest_of
from sweepengine.engine.plan.scan import Scan
from sweepengine.engine.plan.similarity import (
    AnchorIndex,
    Similarity,
    compare_files,
    compare_series,
)
from sweepengine.readers import Source, get_file_pattern, undo_joins
from sweepengine.series import Series
from sweepengine.store.fields import POINTS
from sweepengine.store.files import StorageBackend
from sweepengine.store.reader import Store
from sweepengine.store.snapshot import CorruptStoreError

_SAMPLED_SERIES = 16  # of two files, to decide whether they are versions of each other
_MAX_COMPARED_FILES = 3  # with each new file


class Matching(NamedTuple):
    """The input's entries, grouped by series. Each group is ordered from oldest to newest."""

    stored: dict[int, list[Entry]]  # by position
    new: list[list[Entry]]


@dataclass(eq=False)
class _Identity:
    """One series: its position if it is stored, and the entries that were found to be it."""

    position: int | None
    entries: list[Entry] = field(default_factory=list)


@dataclass(eq=False)
class _File:
    """The series of one origin by key: the input's entries, or else stored positions."""

    origin: str
    members: dict[str, Entry | int] = field(default_factory=dict)
    first_time: float = np.inf
    last_time: float = -np.inf

    def add(self, key: str, member: Entry | int, first_time: float, last_time: float) -> None:
        self.members[key] = member
        self.first_time = min(self.first_time, first_time)  # NaN never wins in second place
        self.last_time = max(self.last_time, last_time)


class _FileIndex:
    """The files of one pattern, of which those with known identities can be searched by time."""

    def __init__(self, stored: list[_File], inputs: list[_File], unknown: list[_File]) -> None:
        self._files = [*stored, *inputs]
        self._indices = {file: index for index, file in enumerate(self._files)}
        self._first_times = np.array([file.first_time for file in self._files])
        self._last_times = np.array([file.last_time for file in self._files])
        self._is_stored = np.arange(len(self._files)) < len(stored)
        self._is_known = np.ones(len(self._files), bool)
        self._is_known[[self._indices[file] for file in unknown if file in self._indices]] = False
        self.last_known_time = self._last_times[self._is_known].max(initial=-np.inf)

    def mark_known(self, file: _File) -> None:
        if file in self._indices:
            self._is_known[self._indices[file]] = True

    def find_candidates(self, file: _File) -> Iterator[_File]:
        """Yield the files that share a key with `file`: overlapping, then stored, nearest first."""
        overlaps = (self._first_times <= file.last_time) & (self._last_times >= file.first_time)
        indices = np.flatnonzero(self._is_known & (overlaps | self._is_stored))
        with np.errstate(invalid="ignore"):  # files without times have infinite bounds
            distances = np.abs(self._last_times[indices] - file.last_time)
        for index in indices[np.lexsort((distances, ~overlaps[indices]))]:
            if not self._files[index].members.keys().isdisjoint(file.members):
                yield self._files[index]


def as_stored(sources: Sequence[Source], files: StorageBackend) -> Sequence[Source]:
    """Read files one by one if the store holds them so, lest each series be there twice."""

    @cache
    def stems() -> set[tuple[str, str]]:
        store = Store.find(files)
        stored = zip(store.plan("origin"), store.plan("series"), strict=True) if store else ()
        return {
            (origin, stem)
            for origin, name in stored
            for stem in accumulate(name.split("/"), "{}/{}".format)
        }

    return undo_joins(
        sources, lambda file: bool({("", file.stem), (file.origin, file.stem)} & stems())
    )


def match_series(scan: Scan, store: Store | None) -> Matching:
    origins = {entry.origin for entry in scan.found.entries}
    if not store and len(set(map(get_file_pattern, origins))) == len(origins):
        return Matching({}, [[entry] for entry in scan.found.entries])
    resolver = _Resolver(scan, store)
    resolver.match_origins()
    resolver.match_dated_files()
    if store:
        resolver.match_moved_series(store)
        resolver.match_names(store)
    return resolver.get_matching()


class _Resolver:
    """Assigns entries to identities. Each step considers only the entries that are left."""

    def __init__(self, scan: Scan, store: Store | None) -> None:
        self._scan, self._store = scan, store
        self._origins: list[str] = store.plan("origin").tolist() if store else []
        self._keys: list[str] = store.plan("origin_key").tolist() if store else []
        self._stored = [_Identity(position) for position in range(len(self._origins))]
        self._identities: dict[tuple[int, int], _Identity] = {}  # by the address of an entry
        self._time_ranges = np.full((len(self._origins), 2), np.nan)
        if store and not store.snapshot.catalog.damaged:
            columns = [store.column(POINTS, key) for key in ("first_time", "last_time")]
            self._time_ranges = np.column_stack(columns)

    def get_matching(self) -> Matching:
        matching = Matching({}, [])
        for identity in dict.fromkeys(map(self._get_identity, self._scan.found.entries)):
            entries = sorted(identity.entries, key=lambda entry: (entry.last_time, entry.address))
            if identity.position is None:
                matching.new.append(entries)
            else:
                matching.stored[identity.position] = entries
        return matching

    def match_origins(self) -> None:
        origins = zip(self._origins, self._keys, strict=True)
        positions = {origin: position for position, origin in enumerate(origins) if origin[0]}
        for entry in self._scan.found.entries:
            if (position := positions.pop((entry.origin, entry.key), None)) is not None:
                self._assign(entry, self._stored[position])

    def match_dated_files(self) -> None:
        """Match the series of files with one pattern, such as each night's rolling export."""
        unmatched_origins = {entry.origin for entry in self._get_unmatched() if entry.origin}
        for input_files, stored_files in self._group_files(unmatched_origins):
            may_join = self._scan.options.join is not False
            new_files = [file for file in input_files if self._has_unmatched(file)]
            stored_files = [file for file in stored_files if may_join or _is_gone(file.origin)]
            index = _FileIndex(stored_files, input_files if may_join else [], new_files)
            # Work outward from the known files, so that each file has a matched neighbour.
            new_files.sort(key=lambda file: (file.last_time, file.origin))
            older_count = sum(file.last_time < index.last_known_time for file in new_files)
            for file in (*reversed(new_files[:older_count]), *new_files[older_count:]):
                for candidate in islice(index.find_candidates(file), _MAX_COMPARED_FILES):
                    self._match_file(file, candidate, is_alone=len(input_files) == 1)
                index.mark_known(file)

    def match_moved_series(self, store: Store) -> None:
        """Match series whose file has moved or was renamed, or whose column or id was renamed."""
        copies = defaultdict(list)
        for position, digest in enumerate(store.plan("digest").tolist()):
            if not self._stored[position].entries:
                copies[
                    _get_file_name(self._origins[position]), self._keys[position], digest
                ].append(position)
        for entry in self._get_unmatched():
            if not entry.origin:
                continue
            candidates = self._find_namesakes(store, entry, entry.name.rpartition("/")[0])
            same_files = copies[_get_file_name(entry.origin), entry.key, entry.digest]
            self._match_by_rows(store, entry, [*candidates, *same_files[-1:]])
            del same_files[-1:]
        entries = [entry for entry in self._get_unmatched() if entry.origin]
        if entries and (index := AnchorIndex(self._read_orphans(entries))):
            for entry in entries:
                if series := self._read(entry):
                    self._match_by_rows(store, entry, index.find_candidates(series))
        self._match_siblings()

    def match_names(self, store: Store) -> None:
        """Match by name where either side has no origin: data in memory, or a format 1 store."""
        for entry in self._get_unmatched():
            for position in self._find_namesakes(store, entry):
                if not (entry.origin and self._origins[position]):
                    self._assign(entry, self._stored[position])
                    break

    def _group_files(self, origins: set[str]) -> Iterator[tuple[list[_File], list[_File]]]:
        """For the pattern of each of `origins`, yield the input's files and the other stored."""
        get_pattern = cache(get_file_pattern)
        groups: dict[str, tuple[dict[str, _File], dict[str, _File]]] = {
            get_pattern(origin): ({}, {}) for origin in origins
        }
        for entry in self._scan.found.entries if groups else ():
            if group := groups.get(get_pattern(entry.origin)):
                file = group[0].setdefault(entry.origin, _File(entry.origin))
                file.add(entry.key, entry, entry.first_time, entry.last_time)
        for position, origin in enumerate(self._origins if groups else ()):
            if (group := groups.get(get_pattern(origin))) and origin not in group[0]:
                file = group[1].setdefault(origin, _File(origin))
                file.add(self._keys[position], position, *self._time_ranges[position])
        for input_files, stored_files in groups.values():
            if len(input_files) + len(stored_files) > 1:
                yield list(input_files.values()), list(stored_files.values())

    def _match_file(self, file: _File, other: _File, is_alone: bool) -> None:
        """Give the unmatched series of `file` the identities in `other`, if that is its version."""
        pairs = [
            (other.members[key], entry)
            for key, entry in file.members.items()
            if key in other.members
            and isinstance(entry, Entry)
            and entry.address not in self._identities
        ]
        if not pairs:
            return
        sample = pairs[:: len(pairs) // _SAMPLED_SERIES + 1]
        similarity = compare_files((self._read(old), self._read(new)) for old, new in sample)
        options = self._scan.options
        if similarity == Similarity.DISJOINT:
            # The next day's file continues the last where files would be joined, or replaces it.
            is_joined = bool(options.id or options.join) and options.join is not False
            is_successor = file.first_time > other.last_time and _is_gone(other.origin)
            is_version = is_alone and (is_joined or is_successor)
        else:
            is_version = similarity != Similarity.DIFFERENT
        for member, entry in pairs if is_version else ():
            identity = (
                self._stored[member] if isinstance(member, int) else self._get_identity(member)
            )
            self._assign(entry, identity)

    def _match_by_rows(self, store: Store, entry: Entry, positions: Sequence[int]) -> None:
        for position in positions:
            if self._stored[position].entries:
                continue
            length, digest = store.plan("length")[position], store.plan("digest")[position]
            if entry.digest == digest or (
                (series := self._read(entry))
                and (
                    (length and digest_of(series, length) == digest)
                    or compare_series(self._read(position), series) == Similarity.SAME
                )
            ):
                self._assign(entry, self._stored[position])
                return

    def _match_siblings(self) -> None:
        """Let a moved file's other series follow, such as a constant one or one in another unit."""
        old_origins = {
            identity.entries[0].origin: origin
            for identity, origin in zip(self._stored, self._origins, strict=True)
            if identity.entries and origin and origin != identity.entries[0].origin
        }
        identities = {
            (origin, key): identity
            for identity, origin, key in zip(self._stored, self._origins, self._keys, strict=True)
            if not identity.entries
        }
        for entry in self._get_unmatched():
            if identity := identities.pop((old_origins.get(entry.origin, "/"), entry.key), None):
                self._assign(entry, identity)

    def _read_orphans(self, entries: Sequence[Entry]) -> Iterator[tuple[int, Series]]:
        """Yield the unmatched stored series that one of `entries` may be under another origin."""
        file_names = {_get_file_name(entry.origin) for entry in entries}
        first_time = np.min([entry.first_time for entry in entries])  # NaN if any has no times

        @cache
        def may_have_moved(origin: str) -> bool:
            return _get_file_name(origin) in file_names or _is_gone(origin)

        for position, origin in enumerate(self._origins):
            has_ended = self._time_ranges[position, 1] < first_time
            is_orphan = origin and not self._stored[position].entries and not has_ended
            if is_orphan and may_have_moved(origin) and (series := self._read(position)):
                yield position, series

    def _find_namesakes(self, store: Store, entry: Entry, *other_names: str) -> list[int]:
        """Return the positions of the unmatched stored series that may have the entry's name."""
        names = _qualify_name(self._scan, entry), entry.name, *other_names
        positions = [position for position in map(store.position, names) if position is not None]
        return [position for position in positions if not self._stored[position].entries]

    def _read(self, member: Entry | int) -> Series | None:
        if isinstance(member, Entry):
            return series if isinstance(series := self._scan.read(member), Series) else None
        assert self._store
        try:
            return self._store.series(member)
        except CorruptStoreError:
            return None

    def _get_unmatched(self) -> list[Entry]:
        """Return the entries without a stored position; of several exports, only the oldest."""
        return [
            entry
            for entry in self._scan.found.entries
            if (identity := self._identities.get(entry.address)) is None
            or (identity.position is None and identity.entries[0] is entry)
        ]

    def _has_unmatched(self, file: _File) -> bool:
        return any(
            isinstance(entry, Entry) and entry.address not in self._identities
            for entry in file.members.values()
        )

    def _get_identity(self, entry: Entry) -> _Identity:
        if entry.address not in self._identities:
            self._assign(entry, _Identity(None))
        return self._identities[entry.address]

    def _assign(self, entry: Entry, identity: _Identity) -> None:
        """Add `entry` to `identity`, with any other entries that were found to be its series."""
        previous = self._identities.get(entry.address)
        for member in previous.entries if previous else [entry]:
            identity.entries.append(member)
            self._identities[member.address] = identity


def _is_gone(origin: str) -> bool:
    """Whether a local file no longer exists. A URL that is not in the input counts as gone."""
    return "://" in origin or not Path(origin).exists()


def name_new_series(scan: Scan, entries: list[Entry], taken: set[str]) -> list[str]:
    """The first of namesakes keeps its name, and the others get their file or folder in front."""
    first: dict[str, int] = {}
    for number, entry in enumerate(entries):
        if entry.name not in taken:
            first.setdefault(entry.name, number)
    taken |= first.keys()
    names, repeats = [], Counter[str]()
    for number, entry in enumerate(entries):
        name = entry.name
        if first.get(name) != number:
            name = longer = _qualify_name(scan, entry)
            while name in taken:
                repeats[longer] += 1
                name = f"{longer} ({repeats[longer] + 1})"
            taken.add(name)
        names.append(name)
    return names


def _qualify_name(scan: Scan, entry: Entry) -> str:
    return sanitize_name(scan.sources[entry.source].qualify(entry.name))


def _get_file_name(origin: str) -> str:
    return origin.replace("\\", "/").rpartition("/")[2]
