"""Checking every file of a store, and restoring those that have a second copy."""

import json
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace

from sweepengine.errors import StoreError
from sweepengine.store.catalog import CATALOG, SPARE, Catalog, get_replica_key
from sweepengine.store.checking.damage import locate_corrupt_chunks
from sweepengine.store.encoding import ROOT, build_metadata, is_intact
from sweepengine.store.files import StorageBackend
from sweepengine.store.legacy.snapshot import UncataloguedSnapshot, find_damaged_metadata, read_json
from sweepengine.store.reader import Store, find_snapshot
from sweepengine.store.schema import FORMAT
from sweepengine.store.snapshot import UNKNOWN_CHECKSUM, CorruptStoreError, Snapshot
from sweepengine.store.writing.blocks import list_replicated_keys
from sweepengine.store.writing.lock import Lease, lock_store
from sweepengine.store.writing.migration import iter_block_indexes, migrate
from sweepengine.store.writing.transaction import Transaction


@dataclass(frozen=True)
class Damage:
    """What `verify` found."""

    series: list[str]  # those that had a missing, stale or damaged chunk
    restored: list[str]  # the files that were rewritten from a second copy
    marked: bool  # whether the store was free and writable, so that repairs could be made
    repaired: list[str] = field(default_factory=list)  # those of `series` that are whole again


def verify_files(files: StorageBackend) -> Damage:
    """Check every file, restore those that have a copy, and note the others in the catalog.

    Nothing is given up, so a file that was only out of reach serves again once it is back.
    """
    if not find_snapshot(files, mending=True):
        Store.open(files)  # says why there is none
    with ExitStack() as stack:
        lease, restored = None, []
        with suppress(StoreError):  # read-only, or a run is going
            lease = stack.enter_context(lock_store(files))
        if isinstance(snapshot := _open_snapshot(files), UncataloguedSnapshot):
            restored = _restore_uncatalogued(lease, snapshot) if lease else []
            lists = dict(iter_block_indexes(Store(snapshot), snapshot)).values()
            damaged = [
                key
                for checksums in lists
                for key in checksums
                if checksums[key] == UNKNOWN_CHECKSUM
            ]
            if not lease or not (damaged or snapshot.has_lost_catalog):
                return Damage(
                    list_series_in_chunks(Store(snapshot), damaged), restored, bool(lease)
                )
            migrate(lease, snapshot)
            restored += [CATALOG] * snapshot.has_lost_catalog
            snapshot = _open_snapshot(files)
        if lease:
            restored += _restore(lease, snapshot)
            snapshot = _open_snapshot(files)
        store = Store(snapshot)
        damaged = _find_unreadable_chunks(store)
        if lease and damaged != snapshot.catalog.damaged:
            lease.put_catalog(replace(snapshot.catalog.finished(), damaged=damaged))
        of_series = {
            key for block in store.manifest.blocks for key in list_replicated_keys(store, block)
        }
        series = list_series_in_chunks(store, [*damaged, *of_series.intersection(restored)])
        return Damage(series, restored, bool(lease))


def list_series_in_chunks(store: Store, keys: Iterable[str]) -> list[str]:
    """The names of the series that have something in these chunks."""
    positions = {
        position
        for harm in locate_corrupt_chunks(store, keys)
        for position in harm.positions.tolist()
    }
    return list(store.plan("series")[sorted(positions)])


def _open_snapshot(files: StorageBackend) -> Snapshot:
    return find_snapshot(files, mending=True) or Store.open(files).snapshot


def _find_unreadable_chunks(store: Store) -> list[str]:
    """The chunks of blocks that cannot be read. Damage to any other file is raised."""
    snapshot, damaged = store.snapshot, []
    store.files.each(snapshot.read, snapshot.checksums(None))
    for block in store.manifest.blocks:

        def is_sound(key: str, block: int = block) -> bool:
            with suppress(CorruptStoreError):
                return bool(snapshot.read(key, block))
            return False

        intact_flags = store.files.each(is_sound, keys := list(snapshot.checksums(block)))
        damaged += [key for key, is_read in zip(keys, intact_flags, strict=True) if not is_read]
    return damaged


def _restore(lease: Lease, snapshot: Snapshot) -> list[str]:
    catalog, files = snapshot.catalog, lease.files
    restored = _restore_copies(lease, snapshot, catalog.checksums)
    for key in catalog.checksums:
        if not snapshot.find(key, catalog.checksums[key]):
            remedy = f"or delete {CATALOG} and {get_replica_key(CATALOG)} and verify again"
            raise StoreError(
                f"{files.label} has lost both {key} and its copy in {SPARE}; put one back from a "
                f"backup, {remedy if '/c.' not in key else 'or sweep into a new store'}."
            )
    store = Store(snapshot)
    for block in store.manifest.blocks:
        listed = snapshot.checksums(block)
        replicated = {
            key: listed[key] for key in sorted(list_replicated_keys(store, block) & listed.keys())
        }
        restored += _restore_copies(lease, snapshot, replicated)
    if catalog.manifest.format < FORMAT:
        return restored + _restore_legacy_metadata(lease, catalog)
    documents_by_key = dict.fromkeys((CATALOG, get_replica_key(CATALOG)), catalog.to_bytes())
    restored_files = {
        key: text for key, text in documents_by_key.items() if files.read(key) != text
    }
    for key, text in build_metadata(catalog.manifest).items():
        if read_json(files, key) != json.loads(text):
            restored_files[key] = text
    return restored + _put(lease, restored_files)


def _restore_legacy_metadata(lease: Lease, catalog: Catalog) -> list[str]:
    """Migrate a store of an earlier format if its metadata or a copy of its catalog is damaged."""
    copies = {key: lease.files.read(key) or b"" for key in (CATALOG, get_replica_key(CATALOG))}
    damaged = [key for key, copy in copies.items() if not is_intact(copy)]
    damaged += find_damaged_metadata(lease.files)
    if damaged:
        Transaction(lease, catalog, catalog.manifest).publish()
    return damaged


def _restore_copies(lease: Lease, snapshot: Snapshot, checksums: Mapping[str, int]) -> list[str]:
    restored_files: dict[str, bytes] = {}
    for key, checksum in checksums.items():
        copies = {
            copy_key: snapshot.find(copy_key, checksum) for copy_key in (key, get_replica_key(key))
        }
        if intact_content := next(filter(None, copies.values()), None):
            restored_files |= {
                copy_key: intact_content for copy_key, copy in copies.items() if not copy
            }
    return _put(lease, restored_files)


def _restore_uncatalogued(lease: Lease, snapshot: UncataloguedSnapshot) -> list[str]:
    """Restore the plan and the metadata, without which nothing else can be checked."""
    files, manifest = lease.files, snapshot.catalog.manifest
    plan = (field for field in manifest.plan.values() if field.name in snapshot.arrays)
    keys = [field.key(n) for field in plan for n in field.list_chunk_indices(manifest.n_series)]
    restored = _restore_copies(lease, snapshot, dict.fromkeys(keys, UNKNOWN_CHECKSUM))
    documents = {
        f"{name}/{ROOT}": json.dumps(document).encode()
        for name, document in snapshot.arrays.items()
    }
    documents[ROOT] = files.read(get_replica_key(ROOT)) or b""
    return restored + _put(lease, {k: v for k, v in documents.items() if not read_json(files, k)})


def _put(lease: Lease, contents: Mapping[str, bytes]) -> list[str]:
    if contents:
        lease.put(contents)
        lease.files.flush_names(contents)
    return list(contents)
