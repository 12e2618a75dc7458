"""Staging the next version of a block: its columns with new series in them, and its list."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools, Int64s
from sweepengine.store.catalog import (
    Catalog,
    dump_checked_json,
    get_block_index_key,
    get_replica_key,
)
from sweepengine.store.encoding import create_fill_array, encode, get_checksum
from sweepengine.store.fields import (
    FAILED,
    NO_PART,
    OK,
    PENDING,
    POINTS,
    SKIPPED,
    SLOTS,
    Field,
    Layer,
)
from sweepengine.store.reader import Store
from sweepengine.store.records import Records
from sweepengine.store.snapshot import CorruptStoreError, Snapshot
from sweepengine.store.writing.lock import Lease
from sweepengine.store.writing.writer import Staged, SweptPart, encode_chunks, stage, stage_part

# The points' columns without which the stored values could not be found or named.
SOURCE_COLUMNS = (
    *("status", "reason", "about", "time_type"),
    *("row_start", "row_count", "number_start", "number_count"),
)
_TOO_FEW_ROWS = ("empty", "too short", "constant")  # the statuses that dropping rows may cause


@dataclass(frozen=True, repr=False)
class Block:
    """What a task must know of a block's present version to make the next."""

    number: int
    catalog: Catalog  # with this block's entries only
    parts: dict[str, Int64s]  # for each layer, the part of each of the block's series
    expiring: Sequence[int] = ()  # the positions of the series that lose rows by retention

    @property
    def size(self) -> int:
        return self.catalog.manifest.block

    def positions(self, rows: Bools) -> list[int]:
        return list((self.number * self.size + np.flatnonzero(rows)).tolist())


@dataclass(repr=False)
class Update:
    """The next version of a block."""

    block: int
    staged: Staged = field(default_factory=Staged)
    removed: list[str] = field(default_factory=list)
    slots: dict[str, int] = field(default_factory=dict)  # how far each ragged dimension is filled
    replaced: list[int] = field(default_factory=list)  # the series that had another result
    kept: list[int] = field(default_factory=list)  # those whose earlier result was the better one
    # Layer, position, status and reason of each result that is not plain ok.
    remarks: list[tuple[str, int, str, str]] = field(default_factory=list)


def stage_block(
    lease: Lease,
    block: Block,
    parts: Sequence[SweptPart] = (),
    outdated: Mapping[str, Collection[int]] | None = None,
) -> Update:
    """Add swept parts to a block, or make the `outdated` series of some layers pending."""
    store, update = Store(Snapshot(lease.files, block.catalog)), Update(block.number)
    parts = [stage_part(lease, store.manifest, part) for part in parts]
    for part in parts:
        update.staged.update(part.staged or Staged())
    arriving = [(part.number, one) for part in parts for one in part.records]
    update.remarks = [remark for _, one in arriving for remark in one.remarks()]
    kept = _find_protected_series(store, block, [one for _, one in arriving])
    update.kept = block.positions(kept)

    before = store.snapshot.checksums(block.number)
    arrays = {one.name for one in store.manifest.fields()}
    listed = {key for key in before if key.partition("/")[0] in arrays}
    chunks: dict[str, bytes] = {}
    for name, layer in store.manifest.layers.items():
        layer_records = [(number, one) for number, one in arriving if one.layer == name]
        if layer_records or (outdated and name in outdated):
            change = _LayerChange(
                store, block, layer, layer_records, kept, (outdated or {}).get(name, ())
            )
            update.staged.update(stage(lease, change.iter_repacked_chunks()))
            chunks |= change.columns()
            arrays = {one.name for one in (*layer.columns.values(), *layer.ragged.values())}
            listed = {key for key in listed if key.partition("/")[0] not in arrays}
            listed |= change.needed()
            update.slots |= change.slots()
            update.replaced += block.positions(change.replaced)

    replicated = {
        key: chunks.pop(key) for key in list_replicated_keys(store, block.number) if key in chunks
    }
    update.staged.update(stage(lease, chunks.items()))
    checksums = (
        before | update.staged.checksums | {k: get_checksum(v) for k, v in replicated.items()}
    )
    after = {key: checksums[key] for key in sorted(listed) if key in checksums}
    replicated = {key: chunk for key, chunk in replicated.items() if key in after}
    moves = {key: staged_key for key, staged_key in update.staged.moves.items() if key in after}
    update.staged = stage(
        lease,
        [*replicated.items(), (get_block_index_key(block.number), dump_checked_json(after))],
        True,
    )
    update.staged.moves |= moves
    update.removed = [key for key in before if key not in after]
    update.removed += map(
        get_replica_key, list_replicated_keys(store, block.number) & {*update.removed}
    )
    return update


def list_replicated_keys(store: Store, block: int) -> set[str]:
    """The keys of a block's chunks that have a spare copy."""
    return {store.manifest.layers[POINTS].columns[key].key(block) for key in SOURCE_COLUMNS}


def iter_ragged_keys(field: Field, parts: Int64s, ends: Int64s) -> Iterator[str]:
    """The chunks of a ragged array whose series lie in these parts, up to these slots."""
    for part in set(parts.tolist()):
        for number in range(-(-int(ends[parts == part].max()) // SLOTS)):
            yield field.key(part, number)


def _find_protected_series(store: Store, block: Block, records: Sequence[Records]) -> Bools:
    """The series whose new data has failed, or is unusable, where the stored data was not."""
    kept = np.zeros(block.size, bool)
    for layer_records in records:
        rows, new = layer_records.positions % block.size, layer_records.columns["status"]
        old = store.marks(layer_records.layer, block.number)[rows]
        was_answered = (old != PENDING) & (old != FAILED)
        is_unusable = (new != OK) & (new != SKIPPED)
        if block.expiring:
            is_unusable &= ~(
                np.isin(layer_records.positions, block.expiring) & np.isin(new, _TOO_FEW_ROWS)
            )
        kept[rows] |= ((old == OK) & is_unusable) | (was_answered & (new == FAILED))
    return kept


class _Piece(NamedTuple):
    """Rows that arrive in one chunk."""

    records: Records
    taken: Int64s  # of the records' series
    rows: Int64s  # of the chunk


class _Chunk(NamedTuple):
    """What happens to the rows of one chunk, in each column that has chunks of that size."""

    number: int  # in the whole column
    staying: Int64s
    pieces: list[_Piece]
    is_touched: bool


class _LayerChange:
    """One layer of a block, in which some series stay, some arrive and some become pending."""

    def __init__(
        self,
        store: Store,
        block: Block,
        layer: Layer,
        arriving: Sequence[tuple[int, Records]],
        kept: Bools,
        outdated: Collection[int],
    ) -> None:
        self._store, self._block, self._layer = store, block, layer
        self._parts, arrives = block.parts[layer.name].copy(), np.zeros(block.size, bool)
        pieces = []
        for number, layer_records in arriving:
            taken = np.flatnonzero(~kept[layer_records.positions % block.size])
            pieces.append(
                piece := _Piece(layer_records, taken, layer_records.positions[taken] % block.size)
            )
            self._parts[piece.rows], arrives[piece.rows] = number, True
        self.replaced = np.zeros(block.size, bool)
        self.replaced[np.fromiter(outdated, np.int64) % block.size] = True
        was_done = np.zeros(block.size, bool)
        if (self._parts[~self.replaced] != NO_PART).any():  # else the marks may be what is damaged
            was_done = store.marks(layer.name, block.number) != PENDING
        self.replaced |= was_done & arrives
        self._stays = was_done & ~self.replaced
        self._done = self._stays | arrives
        sizes = {column.chunks[0] for column in layer.columns.values()}
        self._chunks = {size: list(self._split_into_chunks(pieces, size)) for size in sizes}
        self._bounds = {
            f"{slot}_{end}": self._merge_chunk(f"{slot}_{end}", *self._chunks[block.size])
            for slot in set(layer.slots.values())
            for end in ("start", "count")
        }

    def iter_repacked_chunks(self) -> Iterator[tuple[str, bytes]]:
        """The parts that series have left, with the others moved up, so that no space is wasted."""
        for part in np.unique(self._block.parts[self._layer.name][self.replaced]).tolist():
            if (rows := self._stays & (self._parts == part)).any():
                with suppress(CorruptStoreError):  # it stays as it is until it can be repaired
                    yield from self._repack_part(part, rows)

    def columns(self) -> Iterator[tuple[str, bytes]]:
        """The chunks of the columns that change."""
        for key, column in self._layer.columns.items():
            follows_marks = key == "status" or key in self._bounds
            for chunk in self._chunks[column.chunks[0]]:
                if chunk.is_touched if follows_marks else chunk.pieces:
                    rows = (
                        self._bounds[key] if key in self._bounds else self._merge_chunk(key, chunk)
                    )
                    yield column.key(chunk.number), encode(column, rows)

    def needed(self) -> set[str]:
        """The keys of the chunks that hold something of a series that is done."""
        keys = {
            column.key(chunk.number)
            for column in self._layer.columns.values()
            for chunk in self._chunks[column.chunks[0]]
            if chunk.pieces or len(chunk.staying)
        }
        for key, array in self._layer.ragged.items():
            keys.update(
                iter_ragged_keys(
                    array, self._parts[self._done], self._get_slot_ends(key)[self._done]
                )
            )
        return keys

    def slots(self) -> dict[str, int]:
        ragged = self._layer.ragged
        return {ragged[key].dims[1]: int(self._get_slot_ends(key).max(initial=0)) for key in ragged}

    def _get_slot_ends(self, key: str) -> Int64s:
        slot = self._layer.slots[key]
        return np.asarray(self._bounds[f"{slot}_start"] + self._bounds[f"{slot}_count"])

    def _split_into_chunks(self, pieces: Sequence[_Piece], size: int) -> Iterator[_Chunk]:
        """The block's chunks of this many rows."""
        arriving: dict[int, list[_Piece]] = defaultdict(list)
        for records, taken, rows in pieces:
            numbers, chunk_rows = np.divmod(rows, size)
            for number in set(numbers.tolist()):
                inside = numbers == number
                arriving[number].append(_Piece(records, taken[inside], chunk_rows[inside]))
        first = self._block.number * self._block.size // size
        losing = set((np.flatnonzero(self.replaced) // size).tolist())
        for number, stays in enumerate(self._stays.reshape(-1, size)):
            chunk_pieces = arriving[number]
            yield _Chunk(
                first + number,
                stays.nonzero()[0],
                chunk_pieces,
                bool(chunk_pieces) or number in losing,
            )

    def _merge_chunk(self, key: str, chunk: _Chunk) -> Array:
        """A chunk of a column: staying rows, arriving rows, and else the fill."""
        column = self._layer.columns[key]
        new_values = [
            (rows, values[taken].reshape(-1, *column.chunks[1:]))
            for records, taken, rows in chunk.pieces
            if (values := records.column(key)) is not None
        ]
        if new_values and len(new_values[0][0]) == column.chunks[0]:
            return new_values[0][1]  # spares the largest tables a fill and a copy
        merged = create_fill_array(column, column.chunks[0])
        if len(chunk.staying):
            merged[chunk.staying] = self._store.chunk(column, chunk.number)[chunk.staying]
        for rows, values in new_values:
            merged[rows] = values
        return merged

    def _repack_part(self, part: int, rows: Bools) -> list[tuple[str, bytes]]:
        chunks: list[tuple[str, bytes]] = []
        starts = {}
        for key, array in self._layer.ragged.items():
            slot = self._layer.slots[key]
            if not (held := rows & (self._bounds[f"{slot}_count"] > 0)).any():
                continue
            start, count = (self._bounds[f"{slot}_{end}"][held] for end in ("start", "count"))
            old = self._store.stretch(array, self._block.number, part, 0, max(start + count))
            flat = np.concatenate([old[a:b] for a, b in zip(start, start + count, strict=True)])
            chunks += encode_chunks(array, flat, part)
            starts[f"{slot}_start"] = held, np.cumsum(count) - count
        for key, (held, start) in starts.items():  # only now that nothing can fail
            self._bounds[key][held] = start
        return chunks
