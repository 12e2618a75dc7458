"""Turning results into chunks.

Every chunk is *staged*: written under a name that no other file has or will have. It counts only
once the client has put it in a catalog. So a task that runs twice, or wakes late, harms nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array
from sweepengine.store.catalog import get_replica_key
from sweepengine.store.encoding import create_fill_array, encode, get_checksum, get_dtype
from sweepengine.store.fields import SLOTS, Field, Layer
from sweepengine.store.records import Records
from sweepengine.store.schema import Manifest
from sweepengine.store.writing.lock import Lease

_CHUNKS_AT_ONCE = 64


@dataclass
class Staged:
    """Files that wait to be moved into place, by their keys there."""

    moves: dict[str, str] = field(default_factory=dict)
    checksums: dict[str, int] = field(default_factory=dict)

    def update(self, other: Staged) -> None:
        self.moves |= other.moves
        self.checksums |= other.checksums


class SweptPart(NamedTuple):
    """A part's records. Once its ragged arrays are staged, only the columns are left in them."""

    number: int
    records: list[Records]
    staged: Staged | None = None


def stage(lease: Lease, chunks: Iterable[tuple[str, bytes]], spare: bool = False) -> Staged:
    """Stage chunks, and a `spare` copy of each if they could not be computed again."""
    staged, remaining = Staged(), iter(chunks)
    while batch := dict(islice(remaining, _CHUNKS_AT_ONCE)):
        staged.checksums |= {key: get_checksum(chunk) for key, chunk in batch.items()}
        staged.moves |= lease.stage(
            batch | {get_replica_key(key): batch[key] for key in batch if spare}
        )
    return staged


def stage_part(lease: Lease, manifest: Manifest, part: SweptPart) -> SweptPart:
    """Stage a part's ragged arrays, and note in its columns where each series starts in them."""
    if part.staged:
        return part
    staged = stage(lease, _encode_ragged_chunks(manifest, part.number, part.records))
    return SweptPart(
        part.number, [replace(layer_records, ragged={}) for layer_records in part.records], staged
    )


def encode_chunks(field: Field, flat: Array, *leading: int) -> Iterator[tuple[str, bytes]]:
    """The chunks of a plan array, or of the row of a ragged array whose number is `leading`."""
    size = SLOTS if leading else field.chunks[0]
    for number, start in enumerate(range(0, len(flat), size)):
        chunk = flat[start : start + size]
        if len(chunk) < size:
            chunk, short = create_fill_array(field, field.chunks[0]).ravel(), chunk
            chunk[: len(short)] = short
        yield field.key(*leading, number), encode(field, chunk)


def _get_ragged(records: Records, layer: Layer, key: str) -> Array:
    """Return the ragged array `key` of `records`, or fill values if they omit it."""
    if key in records.ragged:
        return records.ragged[key]
    array, slot_count = (
        layer.ragged[key],
        records.columns[f"{layer.slots[key]}_count"].clip(0).sum(),
    )
    return np.full(slot_count, array.fill, get_dtype(array))


def _encode_ragged_chunks(
    manifest: Manifest, part: int, records: Sequence[Records]
) -> Iterator[tuple[str, bytes]]:
    for name, layer in manifest.layers.items():
        if not (
            filling := [
                layer_records
                for layer_records in records
                if layer_records.layer == name and layer_records.ragged
            ]
        ):
            continue
        for slot in set(layer.slots.values()):
            used = 0
            for layer_records in filling:
                counts = np.maximum(layer_records.columns[f"{slot}_count"], 0)
                layer_records.columns[f"{slot}_start"] = used + np.cumsum(counts) - counts
                used += int(counts.sum())
        for key, array in layer.ragged.items():
            if not any(key in layer_records.ragged for layer_records in filling):
                continue  # no chunk is written, so it reads as its fill value
            pieces = [_get_ragged(layer_records, layer, key) for layer_records in filling]
            yield from encode_chunks(
                array, pieces[0] if len(pieces) == 1 else np.concatenate(pieces), part
            )
