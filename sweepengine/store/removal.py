"""Removing series from a store.

Series are addressed by their position, so every block from the first removed series on is copied
with the remaining series moved up. Nothing is computed again, and one catalog publishes it all.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from sweepengine.arrays import Array, Int64s
from sweepengine.merging import find_last_reading_time
from sweepengine.store.fields import NO_PART, PENDING, Field
from sweepengine.store.reader import Store
from sweepengine.store.records import Records
from sweepengine.store.schema import get_part_array_name
from sweepengine.store.snapshot import CorruptStoreError
from sweepengine.store.writing.blocks import stage_block
from sweepengine.store.writing.lock import Lease
from sweepengine.store.writing.transaction import Transaction
from sweepengine.store.writing.writer import SweptPart, stage_part


def remove_positions(lease: Lease, store: Store, positions: Collection[int]) -> None:
    """Remove the series at `positions` from `store`, which must have a catalog."""
    manifest = store.manifest
    fields = (*manifest.plan.values(), *manifest.series_coordinates.values())
    old_arrays = {field: store.whole(field) for field in fields}
    remaining = np.setdiff1d(np.arange(manifest.n_series), list(positions))
    first_block = min(positions) // manifest.block

    ledger = Transaction(lease, store.snapshot.catalog, manifest)
    for block in manifest.blocks[first_block:]:
        ledger.remove_block(block, store.snapshot.checksums(block))
    ledger.manifest = replace(ledger.manifest, sizes=manifest.sizes | {"series": len(remaining)})

    arrays = {field: array[remaining] for field, array in old_arrays.items()}
    part_arrays = {
        layer: arrays[manifest.plan[get_part_array_name(layer)]] for layer in manifest.layers
    }
    for parts in part_arrays.values():
        parts[first_block * manifest.block :] = NO_PART
    used = set(np.unique(list(part_arrays.values())).tolist())
    free_numbers = (number for number in count() if number not in used)
    for block in ledger.manifest.blocks[first_block:]:
        new_positions, staged_parts = ledger.manifest.get_block_positions(block), []
        for records in _copy_parts(store, remaining[new_positions], new_positions):
            part = SweptPart(next(free_numbers), records)
            staged_parts.append(stage_part(lease, manifest, part))
            for layer_records in records:
                part_arrays[layer_records.layer][layer_records.positions] = part.number
        ledger.add(stage_block(lease, ledger.block(block), staged_parts))
    ledger.set_plan(arrays, arrays, revises=True)
    ledger.set_record(_record_removal(store, sorted(positions), old_arrays))
    ledger.publish()


def _copy_parts(store: Store, positions: Int64s, new_positions: Int64s) -> Iterator[list[Records]]:
    """Yield the records of each group of finished series that share their parts."""
    layers = store.manifest.layers
    parts = np.column_stack(
        [
            np.where(
                store.column(layer, "status", positions) == PENDING,
                NO_PART,
                store.plan(get_part_array_name(layer))[positions],
            )
            for layer in layers
        ]
    )
    groups, group_indices = np.unique(parts, axis=0, return_inverse=True)
    for group_index, group in enumerate(groups):
        members = group_indices == group_index
        yield [
            Records(
                name,
                new_positions[members],
                {key: store.column(name, key, positions[members]) for key in layer.columns},
                {key: store.stretches(name, key, positions[members])[0] for key in layer.ragged},
            )
            for (name, layer), part in zip(layers.items(), group, strict=True)
            if part != NO_PART
        ]


def _record_removal(
    store: Store, positions: list[int], arrays: dict[Field, Array]
) -> dict[str, Any]:
    """Return the record, with what a later run needs to leave the removed series out."""
    record, plan = store.record(), store.manifest.plan
    for position in positions:
        name, origin, key = (arrays[plan[k]][position] for k in ("series", "origin", "origin_key"))
        record.get("silent_since", {}).pop(name, None)
        with suppress(CorruptStoreError):
            if not np.isnan(last_time := find_last_reading_time(store.series(position))):
                removed = {"name": name, "origin": origin, "key": key, "last_time": last_time}
                record.setdefault("removed", []).append(removed)
    return record
