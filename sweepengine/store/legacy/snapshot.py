"""The files of earlier formats: format 1's journal and chunks, and metadata without a schema."""

import json
from contextlib import suppress
from typing import Any

from sweepengine.store.catalog import WORK, Catalog, read_catalog
from sweepengine.store.encoding import ATTRIBUTE, ROOT, is_intact
from sweepengine.store.files import StorageBackend
from sweepengine.store.snapshot import CorruptStoreError, Snapshot

# Names the folder of a replacement that was complete, but not yet moved into place.
JOURNAL = f"{WORK}/journal"


def read_journal(files: StorageBackend) -> str:
    return (files.read(JOURNAL) or b"").decode()


def finish_journal(files: StorageBackend) -> None:
    if directory := read_journal(files):
        files.each(lambda key: files.move(directory + key, key), files.keys(directory.rstrip("/")))
        files.remove(JOURNAL)


def find_damaged_metadata(files: StorageBackend) -> list[str]:
    """Return the keys of the metadata documents that are unreadable or contradict the root.

    The schema cannot serve as the reference, since it describes only the latest format.
    """
    try:
        arrays = read_json(files, ROOT)["consolidated_metadata"]["metadata"]
    except KeyError, TypeError:
        return [ROOT]
    expected = {f"{name}/{ROOT}": document for name, document in arrays.items()}
    return [key for key, document in expected.items() if read_json(files, key) != document]


def read_json(files: StorageBackend, key: str) -> Any:
    """Return the parsed file, or None if it is absent or invalid."""
    with suppress(ValueError):
        return json.loads(files.read(key) or b"")
    return None


class UncataloguedSnapshot(Snapshot):
    """Takes every intact chunk for the right one."""

    def __init__(
        self, files: StorageBackend, catalog: Catalog, root: dict[str, Any], journal: str
    ) -> None:
        super().__init__(files, catalog)
        self.arrays: dict[str, Any] = root["consolidated_metadata"]["metadata"]
        self.has_lost_catalog: bool = root["attributes"][ATTRIBUTE]["format"] > 1
        self._journal = journal

    def read(self, key: str, block: int | None = None) -> bytes | None:
        array = key.partition("/")[0]
        if array not in self.arrays:
            return None
        stored = self.as_it_is(key)
        if read_catalog(self.files):  # a run has begun since, and may have replaced the chunk
            return self._open_later_snapshot(key).read(key, block)
        if stored is None and array.endswith("status"):
            return None  # no series of the block is done
        if not is_intact(stored or b""):
            raise CorruptStoreError(self.files, key)
        return stored

    def as_it_is(self, key: str) -> bytes | None:
        replacing = self._journal and self.files.read(self._journal + key)
        return replacing or self.files.read(key)
