"""Which series a damaged chunk affects."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Int64s
from sweepengine.store.fields import NO_PART, OK, PENDING, POINTS, SLOTS, Layer
from sweepengine.store.reader import Store
from sweepengine.store.schema import get_part_array_name
from sweepengine.store.snapshot import CorruptStoreError
from sweepengine.store.writing.blocks import SOURCE_COLUMNS


class CorruptChunk(NamedTuple):
    """What is lost with one chunk."""

    key: str
    layer: str
    positions: Int64s  # the series that have something in it
    is_column: bool
    unrecoverable: Int64s  # those of them that need the input, as their own points are in it


def locate_corrupt_chunks(store: Store, keys: Iterable[str]) -> list[CorruptChunk]:
    arrays = {
        array.name: (layer, name)
        for layer in store.manifest.layers.values()
        for name, array in (layer.columns | layer.ragged).items()
    }
    return [_describe_corrupt_chunk(store, key, *arrays[key.partition("/")[0]]) for key in keys]


def find_unrepaired_chunks(store: Store) -> list[CorruptChunk]:
    """Of the chunks that `verify` noted, those that have not come back since."""
    remaining = []
    for corrupt_chunk in locate_corrupt_chunks(store, store.snapshot.catalog.damaged):
        try:
            for block in set((corrupt_chunk.positions // store.manifest.block).tolist()):
                store.snapshot.read(corrupt_chunk.key, block)
        except CorruptStoreError:
            remaining.append(corrupt_chunk)
    return remaining


def read_statuses_despite_damage(store: Store, layer: str) -> Array:
    """Every series' status. Where that cannot be read, each that has a part counts as done."""
    status = np.where(store.plan(get_part_array_name(layer)) == NO_PART, PENDING, OK).astype(object)
    for block in store.manifest.blocks:
        block_positions = store.manifest.get_block_positions(block)
        with suppress(CorruptStoreError):
            status[block_positions] = store.marks(layer, block)[: len(block_positions)]
    return status


def _describe_corrupt_chunk(store: Store, key: str, layer: Layer, name: str) -> CorruptChunk:
    first, *slot_chunks = map(int, key.split(".")[1:])
    done = np.flatnonzero(read_statuses_despite_damage(store, layer.name) != PENDING)
    if is_column := name in layer.columns:
        positions = done[done // layer.columns[name].chunks[0] == first]
    else:
        positions = done[store.plan(get_part_array_name(layer.name))[done] == first]
        with suppress(CorruptStoreError):
            slot = layer.slots[name]
            start, count = (
                store.column(layer.name, f"{slot}_{e}", positions) for e in ("start", "count")
            )
            positions = positions[
                (start < (slot_chunks[0] + 1) * SLOTS) & (start + count > slot_chunks[0] * SLOTS)
            ]
    is_source = layer.name == POINTS and name in (
        "value",
        "time_float",
        "time_int",
        *SOURCE_COLUMNS,
    )
    unrecoverable = positions if is_source else positions[:0]
    if is_source and name in ("time_float", "time_int"):
        with suppress(CorruptStoreError):
            kinds = store.column(POINTS, "time_type", positions)
            unrecoverable = positions[
                (kinds != "") & ((kinds == "float64") == (name == "time_float"))
            ]
    return CorruptChunk(key, layer.name, positions, is_column, unrecoverable)
