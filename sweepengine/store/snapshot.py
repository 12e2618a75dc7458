"""The bytes of a store's chunks as one catalog describes them, each checked as it is read."""

from sweepengine.errors import StoreError
from sweepengine.store.catalog import Catalog, get_block_index_key, load_checked_json, read_catalog
from sweepengine.store.encoding import get_checksum, is_intact
from sweepengine.store.files import StorageBackend

UNKNOWN_CHECKSUM = -1  # of a chunk that could not be read when its store was given a catalog


class CorruptStoreError(StoreError):
    """A file of the store is not what the catalog says."""

    def __init__(self, files: StorageBackend, key: str) -> None:
        super().__init__(
            f"{files.label} is damaged: {key} is missing, out of date or fails its checksum. "
            "`sweepengine verify` repairs it, or says what it needs."
        )

    def __reduce__(self) -> tuple[type[StoreError], tuple[str]]:
        return StoreError, (str(self),)


class StaleSnapshotError(StoreError):
    """A run has changed results since the snapshot was taken."""


class Snapshot:
    def __init__(self, files: StorageBackend, catalog: Catalog) -> None:
        self.files, self.catalog = files, catalog
        self.lists: dict[int, dict[str, int]] = {}  # the blocks' lists that have been read

    def read(self, key: str, block: int | None = None) -> bytes | None:
        """A chunk of a block, or a file that the catalog lists; None if never written."""
        if (checksum := self.checksums(block).get(key)) is None:
            return None
        return self.find(key, checksum) or self._open_later_snapshot(key).read(key, block)

    def checksums(self, block: int | None) -> dict[str, int]:
        if block is None:
            return self.catalog.checksums
        if block not in self.lists:
            stored = self.read(get_block_index_key(block))
            self.lists[block] = load_checked_json(stored) if stored else {}
        return self.lists[block]

    def find(self, key: str, checksum: int) -> bytes | None:
        """The file, if it has this checksum."""
        staged = self.catalog.moves.get(key)
        for location in (staged, key) if staged else (key,):  # in the order in which it moves
            stored = self.files.read(location) or b""
            if is_intact(stored) and checksum in (get_checksum(stored), UNKNOWN_CHECKSUM):
                return stored
        return None

    def _open_later_snapshot(self, key: str) -> Snapshot:
        """The snapshot of a run that has added to the store, whose chunks serve as well as ours."""
        latest = read_catalog(self.files)
        if not latest or latest.generation <= self.catalog.generation:
            raise CorruptStoreError(self.files, key)
        if latest.revisions != self.catalog.revisions:
            raise StaleSnapshotError(
                f"The results in {self.files.label} were replaced while they were being read; "
                "ask again."
            )
        return Snapshot(self.files, latest)
