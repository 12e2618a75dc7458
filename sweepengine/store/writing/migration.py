"""Giving a catalog to a store that has none: one of format 1, or one that has lost both copies.

No chunk is rewritten. Those that the finished series need are listed with the checksums that they
have, and the arrays that format 1 lacks read as never written.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sweepengine.store.catalog import (
    RECORD,
    WORK,
    dump_checked_json,
    get_block_index_key,
    get_replica_key,
)
from sweepengine.store.encoding import ROOT, get_checksum, is_intact
from sweepengine.store.fields import PENDING, Layer
from sweepengine.store.history import HISTORY_ARRAYS
from sweepengine.store.legacy.snapshot import UncataloguedSnapshot
from sweepengine.store.reader import Store
from sweepengine.store.schema import get_part_array_name
from sweepengine.store.snapshot import UNKNOWN_CHECKSUM, CorruptStoreError
from sweepengine.store.writing.blocks import iter_ragged_keys, list_replicated_keys
from sweepengine.store.writing.lock import Lease
from sweepengine.store.writing.transaction import Transaction
from sweepengine.store.writing.writer import stage


def migrate_store(lease: Lease, store: Store) -> Store:
    """The store, with a catalog."""
    if not isinstance(store.snapshot, UncataloguedSnapshot):
        return store
    migrate(lease, store.snapshot)
    return Store.open(lease.files)


def migrate(lease: Lease, snapshot: UncataloguedSnapshot) -> None:
    store = Store(snapshot)
    ledger = Transaction(lease, None, store.manifest)
    for number, listed in iter_block_indexes(store, snapshot):
        replicated = [
            (key, snapshot.as_it_is(key) or b"") for key in list_replicated_keys(store, number)
        ]
        intact_chunks = [
            (key, chunk) for key, chunk in replicated if key in listed and is_intact(chunk)
        ]
        ledger.add_files(
            stage(
                lease,
                [*intact_chunks, (get_block_index_key(number), dump_checked_json(listed))],
                True,
            ),
            number,
        )
    if is_intact(record := snapshot.as_it_is(RECORD) or b""):
        ledger.add_files(stage(lease, [(RECORD, record)], spare=True))
    plan = (*store.manifest.plan.values(), *store.manifest.series_coordinates.values())
    with suppress(CorruptStoreError):
        ledger.manifest = replace(
            store.manifest, sizes=store.manifest.sizes | count_used_slots(store)
        )
    arrays = {field: store.whole(field) for field in plan}
    ledger.set_plan(arrays, arrays, revises=False)
    ledger.remove([get_replica_key(ROOT), f"{WORK}/replaced"])
    ledger.publish()


def iter_block_indexes(
    store: Store, snapshot: UncataloguedSnapshot
) -> Iterator[tuple[int, dict[str, int]]]:
    """For each block, the chunks that its finished series need, with their checksums."""

    def checksum(key: str) -> int:
        stored = snapshot.as_it_is(key) or b""
        return get_checksum(stored) if is_intact(stored) else UNKNOWN_CHECKSUM

    for number in store.manifest.blocks:
        needed = (
            key
            for layer in store.manifest.layers.values()
            for key in _list_required_keys(store, layer, number)
        )
        keys = sorted({key for key in needed if key.partition("/")[0] in snapshot.arrays})
        yield number, dict(zip(keys, store.files.each(checksum, keys), strict=True))


def count_used_slots(store: Store) -> dict[str, int]:
    """How far each ragged dimension is filled by finished series."""
    used = {}
    for name, layer in store.manifest.layers.items():
        for key, slot in layer.slots.items():
            if (dim := layer.ragged[key].dims[1]) not in used:
                ends = store.column(name, f"{slot}_start") + store.column(name, f"{slot}_count")
                used[dim] = int(ends.max(initial=0))
    return used


def _list_required_keys(store: Store, layer: Layer, block: int) -> Iterator[str]:
    """Where damage hides which series are done or how far they reach, all that may be needed."""
    done = store.manifest.get_block_positions(block)
    with suppress(CorruptStoreError):
        done = done[store.column(layer.name, "status", done) != PENDING]
    for column in layer.columns.values():
        yield from map(column.key, set((done // column.chunks[0]).tolist()))
    parts = store.plan(get_part_array_name(layer.name))[done]
    for key, slot in layer.slots.items():
        if key in HISTORY_ARRAYS:
            continue  # a series that was swept once has none, so their absence is no damage
        try:
            start, count = (
                store.column(layer.name, f"{slot}_{e}", done) for e in ("start", "count")
            )
            yield from iter_ragged_keys(layer.ragged[key], parts, start + count)
        except CorruptStoreError:
            name, prefixes = (
                layer.ragged[key].name,
                tuple(f"c.{part}." for part in set(parts.tolist())),
            )
            yield from (
                f"{name}/{file}" for file in store.files.keys(name) if file.startswith(prefixes)
            )
