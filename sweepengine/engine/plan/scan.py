"""The first pass over the input: which series there are, their sizes, and what they hold."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from sweepengine.engine.cluster.session import Cluster
from sweepengine.engine.plan.listing import Entry, Listing, Problem, list_sources
from sweepengine.engine.plan.references import Failure, InSource
from sweepengine.errors import InputError
from sweepengine.readers import LoadedSource, Reading, ReadOptions, Source
from sweepengine.series import Series
lazy from sweepengine.methods.prepare.peers import convert_series_to_points

# A larger file serves many tasks, so the client reads it once and hands out its series.
_WORKER_FILE_BYTES = 2**26
_FILES_PER_TASK = 500


class Scan:
    """The input of one run."""

    def __init__(self, sources: Sequence[Source], cluster: Cluster | None = None) -> None:
        self.sources, self.run, self.cluster = sources, uuid.uuid4().hex, cluster
        self.options = sources[0].options if sources else ReadOptions()
        self.inputs = {one for source in sources for one in source.paths or [source.origin] if one}
        self.found = Listing()
        self.on_workers: set[int] = set()  # the numbers of the sources that workers read

    def list_input(self, peers: bool) -> None:
        """Read everything once: files on the workers that can see them, the rest here."""
        if peers:
            self.sources = _as_peers(self.sources, self.found)
        listings = {}  # by the number of their first source
        if self.cluster and len(self.sources) > 1:
            listed = self.cluster.map(
                list_files,
                _group_files(self, self.cluster),
                may_use_processes=not any(source.remote for source in self.sources),
            )
            for numbers, listing in filter(None, listed):
                self.on_workers.update(numbers)
                listings[numbers[0]] = listing
        for number, source in enumerate(self.sources):
            if number in listings:
                self.found.extend(listings.pop(number))
            elif number not in self.on_workers:
                self.found.extend(list_sources(self.run, {number: source}))

    def reference(self, entry: Entry) -> Series | InSource | Failure:
        """A series, or what a worker needs to read it."""
        return self.locate(entry) if entry.source in self.on_workers else self.read(entry)

    def read(self, entry: Entry) -> Series | Failure:
        return self.locate(entry).read()

    def locate(self, entry: Entry) -> InSource:
        """Return a reference to the series, without reading it."""
        source = self.sources[entry.source]
        return InSource(self.run, entry.source, source, entry.series_index, entry.digest)


@dataclass(frozen=True)
class _Files:
    """Consecutive sources that one task lists."""

    run: str
    sources: dict[int, Source]
    stamps: list[tuple[int, int]] | None  # None where workers share our files for sure


def build_empty_input_error(found: Listing) -> InputError:
    reasons = [reason for _, reason in found.problems]
    reasons += [note for note in dict.fromkeys(found.notes) if note.startswith("left out")]
    if not reasons:
        return InputError("The input holds no series; check that it has a column of numbers.")
    if len(reasons) == 1 and found.problems:
        return InputError(reasons[0])
    return InputError("\n  ".join(["No input is usable:", *reasons[:10]]))


def _as_peers(sources: Sequence[Source], found: Listing) -> list[Source]:
    series: list[Series] = []
    for source in sources:
        try:
            reading = source.read()
        except InputError as error:
            found.problems.append(Problem(source.origin, str(error)))
            continue
        series += reading.series
        found.notes += reading.notes
        found.problems += [Problem(source.origin, reason) for reason in reading.unread]
    if not series:
        return []
    table = convert_series_to_points(series)
    return [
        LoadedSource(label=table.name, nbytes=0, options=ReadOptions(), reading=Reading([table]))
    ]


def _group_files(scan: Scan, cluster: Cluster) -> Iterator[_Files]:
    def suits_workers(source: Source) -> bool:
        return (bool(source.paths) or source.remote) and source.nbytes <= _WORKER_FILE_BYTES

    sizes = [source.nbytes for source in scan.sources if suits_workers(source)]
    per_task = len(sizes) // (2 * cluster.threads())
    size = min(_FILES_PER_TASK, per_task, 2**28 // (max(sizes, default=0) + 1)) or 1
    for suited, run in groupby(enumerate(scan.sources), lambda pair: suits_workers(pair[1])):
        files = list(run) if suited else []
        for start in range(0, len(files), size):
            some = dict(files[start : start + size])
            yield _Files(scan.run, some, None if cluster.embedded else _get_file_stamps(some))


def list_files(files: _Files) -> tuple[list[int], Listing] | None:
    """A task: list sources, if their files are on this worker the ones that the client sees."""
    if files.stamps is not None and _get_file_stamps(files.sources) != files.stamps:
        return None
    return list(files.sources), list_sources(files.run, files.sources)


def _get_file_stamps(sources: dict[int, Source]) -> list[tuple[int, int]]:
    stamps = []
    for path in dict.fromkeys(path for source in sources.values() for path in source.paths):
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 - a Path per file costs several times as much
            stamps.append((status.st_size, int(status.st_mtime)))
    return stamps
