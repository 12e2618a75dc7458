"""The catalog: the one file that says what a store holds.

It has the checksums of the plan's chunks and of each block's list, and that list has the checksums
of the block's chunks. So a chunk that is missing, or is whole but of another version, is noticed.
Replacing the catalog is the only step that changes what a store holds.
"""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any

from sweepengine.store.encoding import append_checksum, is_intact, strip_checksum
from sweepengine.store.files import StorageBackend
from sweepengine.store.schema import Manifest

WORK = "_sweepengine"  # a subgroup, which xarray does not look into
SPARE = f"{WORK}/spare/"  # a second copy of each small file that nothing could compute again
CATALOG, RECORD = f"{WORK}/catalog", f"{WORK}/record"


@dataclass(frozen=True)
class Catalog:
    manifest: Manifest
    generation: int = 0  # how many catalogs came before this one
    revisions: int = 0  # how many of those changed results, and did not only add some
    checksums: dict[str, int] = field(default_factory=dict)
    moves: dict[str, str] = field(default_factory=dict)  # where files are until they are in place
    removed: list[str] = field(default_factory=list)  # files, and folders with a slash, to delete
    damaged: list[str] = field(default_factory=list)  # chunks that `verify` could not mend

    def finished(self) -> Catalog:
        """The next catalog, once this one's files are moved and deleted."""
        return replace(self, generation=self.generation + 1, moves={}, removed=[])

    def to_bytes(self) -> bytes:
        content = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return dump_checked_json(content | {"manifest": self.manifest.to_json()})


def read_catalog(files: StorageBackend) -> Catalog | None:
    """The later of the two copies, or None if neither is intact."""
    stored = {files.read(key) or b"" for key in (CATALOG, get_replica_key(CATALOG))}
    if not (copies := [load_checked_json(copy) for copy in stored if is_intact(copy)]):
        return None
    latest = max(copies, key=lambda copy: copy["generation"])
    return Catalog(**latest | {"manifest": Manifest.from_json(latest["manifest"], files.label)})


def get_block_index_key(block: int) -> str:
    """The key of the file that has the checksums of a block's chunks."""
    return f"{WORK}/blocks/{block}"


def get_replica_key(key: str) -> str:
    return SPARE + key.removeprefix(f"{WORK}/")


def dump_checked_json(content: Any) -> bytes:
    """JSON, followed by its checksum as a chunk is."""
    return append_checksum(json.dumps(content, default=str).encode())


def load_checked_json(stored: bytes) -> Any:
    return json.loads(strip_checksum(stored))
