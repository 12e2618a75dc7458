"""Reading a store. Nothing here writes, and rows without their done mark read as never written."""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, cast

import numpy as np

from sweepengine.arrays import Array, Int64s
from sweepengine.errors import StoreError
from sweepengine.series import About, Coordinate, Series
from sweepengine.store.catalog import (
    CATALOG,
    RECORD,
    WORK,
    Catalog,
    get_replica_key,
    load_checked_json,
    read_catalog,
)
from sweepengine.store.encoding import ATTRIBUTE, ROOT, create_fill_array, decode
from sweepengine.store.files import StorageBackend
from sweepengine.store.legacy.snapshot import UncataloguedSnapshot, read_journal
from sweepengine.store.schema import PENDING, POINTS, SLOTS, Field, Manifest, get_part_array_name
from sweepengine.store.snapshot import CorruptStoreError, Snapshot

_CACHE_BYTES = 2**26


class _PlanCache:
    """The arrays of the plan, each read when first needed."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.derived: dict[Any, Any] = {}

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.arrays["series"])}


class Store:
    """One consistent view of a store, for one thread. `fresh` shows what was finished since."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.files = snapshot, snapshot.files
        self.manifest = snapshot.catalog.manifest
        self._block, self._plan = self.manifest.block, _PlanCache()
        self._marks: dict[tuple[str, int], Array] = {}
        self._whole: dict[tuple[str, int], bool] = {}
        self._chunks: OrderedDict[tuple[str, tuple[int, ...]], Array] = OrderedDict()
        self._cached_bytes = 0
        self._last_extents: dict[tuple[str, str], tuple[int, Int64s]] = {}
        self._latest: dict[str, tuple[bytes, Array]] = {}

    @classmethod
    def find(cls, files: StorageBackend) -> Store | None:
        """The store in these files, or None where there is none yet."""
        snapshot = find_snapshot(files)
        return cls(snapshot) if snapshot else None

    @classmethod
    def open(cls, files: StorageBackend) -> Store:
        if store := cls.find(files):
            return store
        if files.keys(WORK):
            problem = "has no results yet; wait for its run, or start that again"
        elif files.is_empty():
            problem = "does not exist; check the path, or make it with `sweepengine run`"
        else:
            problem = "is not a sweepengine store; give the path that `run` had as --store"
        raise StoreError(f"{files.label} {problem}.")

    def fresh(self) -> Store:
        catalog, latest = self.snapshot.catalog, read_catalog(self.files)
        store = Store(Snapshot(self.files, latest)) if latest else Store.open(self.files)
        if latest == catalog:
            store.manifest, store._plan = self.manifest, self._plan
            store.snapshot.lists = self.snapshot.lists
        return store

    def derived[Answer](self, function: Callable[[Store], Answer]) -> Answer:
        """What a function makes of the whole store. It is called again once the store changes."""
        if function not in self._plan.derived:
            self._plan.derived[function] = function(self)
        return cast(Answer, self._plan.derived[function])

    def record(self) -> dict[str, Any]:
        """The `inputs` that were ever swept, those that are `unread` and why, and the `runs`."""
        stored = self.snapshot.read(RECORD)
        return (
            dict(load_checked_json(stored)) if stored else {"inputs": [], "unread": [], "runs": []}
        )

    def list_input_paths(self) -> list[str]:
        """The absolute paths of the local files and Zarr folders that were given to a run."""
        return [path for path in self.record()["inputs"] if "://" not in path]

    def provenance(self) -> dict[str, Any]:
        """Where the results come from, as JSON values."""
        stored, record = self.manifest.to_json(), self.record()
        return {
            "inputs": record["inputs"],
            "unread": record["unread"],
            "input_notes": record.get("input_notes", []),
            "settings": {
                **stored["preparation"],
                **stored["detection"],
                "methods": stored["methods"],
            },
            "versions": stored["libraries"],
            "runs": record["runs"],
        }

    def plan(self, name: str) -> Array:
        """A plan array over all series, such as `series`, `digest`, `length` or a part."""
        if name not in self._plan.arrays:
            self._plan.arrays[name] = self.whole(self.manifest.plan[name])
        return self._plan.arrays[name]

    def coordinate(self, name: str) -> Array:
        """A coordinate over all series, by the input's name for it."""
        field = self.manifest.series_coordinates[name]
        if field.name not in self._plan.arrays:
            self._plan.arrays[field.name] = self.whole(field)
        return self._plan.arrays[field.name]

    def whole(self, field: Field) -> Array:
        """An array of the plan, or a coordinate of the series."""
        count = self.manifest.n_series
        chunks = [
            self._read_chunk(field, field.key(n), None) for n in field.list_chunk_indices(count)
        ]
        return np.concatenate([create_fill_array(field, 0), *chunks])[:count]

    def position(self, name: str) -> int | None:
        self.plan("series")
        return self._plan.positions.get(name)

    def marks(self, layer: str, block: int) -> Array:
        """The statuses of one block. They are read once, and before any data they vouch for."""
        if (layer, block) not in self._marks:
            field = self.manifest.layers[layer].columns["status"]
            self._marks[layer, block] = self._read_chunk(field, field.key(block), block)
        return self._marks[layer, block]

    def column(self, layer: str, key: str, positions: Int64s | None = None) -> Array:
        """A column's rows for the series at these positions (all by default); fill if pending."""
        field = self.manifest.layers[layer].columns[key]
        if positions is None:
            positions = np.arange(self.manifest.n_series)
        size, pieces = field.chunks[0], []
        numbers, chunk_rows = np.divmod(positions, size)
        starts = np.flatnonzero(numbers[1:] != numbers[:-1]) + 1
        for start, stop in pairwise(
            [0, *starts.tolist(), len(chunk_rows)] if len(chunk_rows) else []
        ):
            selection, number = slice(start, stop), int(numbers[start])
            block = number * size // self._block
            if key == "status":
                rows = self.marks(layer, block).take(chunk_rows[selection])
            elif self._is_whole(layer, block):
                rows = self.chunk(field, number).take(chunk_rows[selection], axis=0)
            else:
                rows = create_fill_array(field, stop - start)
                done = self.marks(layer, block)[positions[selection] % self._block] != PENDING
                if done.any():
                    rows[done] = self.chunk(field, number)[chunk_rows[selection][done]]
            pieces.append(rows)
        return (
            pieces[0]
            if len(pieces) == 1
            else np.concatenate([create_fill_array(field, 0), *pieces])
        )

    def entry(self, layer: str, key: str, position: int) -> Array:
        """One series' row of a column; fill if pending."""
        field = self.manifest.layers[layer].columns[key]
        mark = self.marks(layer, position // self._block)[position % self._block]
        if key == "status":
            row = mark
        elif mark == PENDING:
            row = create_fill_array(field, 1)[0]
        else:
            row = self.chunk(field, position // field.chunks[0])[position % field.chunks[0]]
        return cast(Array, row)

    def ragged(
        self, layer: str, key: str, position: int, start: int = 0, stop: int | None = None
    ) -> Array:
        """One series' stretch of a ragged array, or `start:stop` of it; empty if pending."""
        arrays = self.manifest.layers[layer]
        field, (block, row) = arrays.ragged[key], divmod(position, self._block)
        part, first, count = self._get_extents(layer, arrays.slots[key], block)[row].tolist()
        count = count if stop is None else min(stop, count)
        if count <= start:
            return create_fill_array(field, 0).ravel()
        return self.stretch(field, block, part, first + start, first + count)

    def _get_extents(self, layer: str, slot: str, block: int) -> Int64s:
        """The part, first slot and count of each series of a block. Series are read in order."""
        if self._last_extents.get((layer, slot), (None,))[0] != block:
            block_positions = self.manifest.get_block_positions(block)
            bounds = [
                self.column(layer, f"{slot}_{end}", block_positions) for end in ("start", "count")
            ]
            table = np.column_stack(
                [self.plan(get_part_array_name(layer))[block_positions], *bounds]
            )
            self._last_extents[layer, slot] = block, table
        return self._last_extents[layer, slot][1]

    def stretches(self, layer: str, key: str, positions: Int64s) -> tuple[Array, Int64s]:
        """Many series' stretches of a ragged array, end to end, and the bounds between them."""
        arrays = self.manifest.layers[layer]
        field, slot = arrays.ragged[key], arrays.slots[key]
        start, count = (self.column(layer, f"{slot}_{e}", positions) for e in ("start", "count"))
        bounds = np.append(0, np.cumsum(np.maximum(count, 0)))
        positions, start, stop = (array[count > 0] for array in (positions, start, start + count))
        parts, pieces = (
            self.plan(get_part_array_name(layer))[positions],
            [create_fill_array(field, 0).ravel()],
        )
        # Series that follow each other in a part are read as one stretch.
        breaks = np.flatnonzero((parts[1:] != parts[:-1]) | (start[1:] != stop[:-1])) + 1
        for first, end in pairwise([0, *breaks.tolist(), len(parts)] if len(parts) else []):
            where = positions[first] // self._block, parts[first], start[first], stop[end - 1]
            pieces.append(self.stretch(field, *map(int, where)))
        return np.concatenate(pieces), bounds

    def stretch(self, field: Field, block: int, part: int, start: int, stop: int) -> Array:
        """Some slots of a ragged array, in one of a block's parts."""
        if (number := start // SLOTS) == (stop - 1) // SLOTS:
            chunk_start = number * SLOTS
            return self._get_cached_chunk(field, block, part, number)[
                0, start - chunk_start : stop - chunk_start
            ].copy()
        pieces = [
            self._get_cached_chunk(field, block, part, chunk_start // SLOTS)[
                0, max(start - chunk_start, 0) : stop - chunk_start
            ]
            for chunk_start in range(start - start % SLOTS, stop, SLOTS)
        ]
        stretch: Array = np.concatenate(pieces)
        return stretch

    def about(self, position: int) -> About:
        return parse_about(str(self.entry(POINTS, "about", position)) or "{}")

    def time(self, position: int) -> Array | None:
        kind = str(self.entry(POINTS, "time_type", position))
        if not kind:
            return None
        key = "time_float" if kind == "float64" else "time_int"
        return self.ragged(POINTS, key, position).view(kind)

    def table(self, key: str, position: int) -> Array:
        """`value` or `trend` of one series, as rows × features."""
        return self.ragged(POINTS, key, position).reshape(-1, self.plan("n_features")[position])

    def series(self, position: int) -> Series:
        """A series as it was given."""
        refused = str(self.entry(POINTS, "status", position)) == "not numeric"
        return Series(
            self.plan("series")[position],
            self.table("value", position),
            self.time(position),
            self.about(position),
            str(self.entry(POINTS, "reason", position)) if refused else "",
        )

    def chunk(self, field: Field, number: int) -> Array:
        """A chunk of a column."""
        return self._get_cached_chunk(field, number * field.chunks[0] // self._block, number)

    def _get_cached_chunk(self, field: Field, block: int, *position: int) -> Array:
        key = field.name, position
        if key not in self._chunks:
            while self._cached_bytes > _CACHE_BYTES:
                self._cached_bytes -= self._chunks.popitem(last=False)[1].nbytes
            self._chunks[key] = self._read_chunk(field, field.key(*position), block)
            self._cached_bytes += self._chunks[key].nbytes
        self._chunks.move_to_end(key)
        return self._chunks[key]

    def _is_whole(self, layer: str, block: int) -> bool:
        if (layer, block) not in self._whole:
            self._whole[layer, block] = PENDING not in self.marks(layer, block).tolist()
        return self._whole[layer, block]

    def _read_chunk(self, field: Field, key: str, block: int | None) -> Array:
        if (stored := self.snapshot.read(key, block)) is None:
            return create_fill_array(field, field.chunks[0])
        # Statuses, reasons and fixed axes are mostly the same from one chunk to the next.
        if not (latest := self._latest.get(field.name)) or latest[0] != stored:
            latest = self._latest[field.name] = stored, decode(field, stored)
        return latest[1]


def find_snapshot(files: StorageBackend, mending: bool = False) -> Snapshot | None:
    """The store as it is now. For `mending`, one that has lost its root or catalog opens too."""
    catalog = read_catalog(files)
    journal = "" if catalog else read_journal(files)
    root = _parse_root((journal and files.read(journal + ROOT)) or files.read(ROOT))
    if catalog and not root and ROOT not in catalog.moves and not mending:
        raise CorruptStoreError(files, ROOT)
    if (
        not catalog
        and not root
        and (root := _parse_root(files.read(get_replica_key(ROOT))))
        and not mending
    ):
        raise CorruptStoreError(files, ROOT)
    manifest = root and Manifest.from_json(root["attributes"][ATTRIBUTE], files.label)
    if catalog := catalog or read_catalog(files):  # which a first run may just have written
        return Snapshot(files, catalog)
    if not root or not manifest:
        return None
    snapshot = UncataloguedSnapshot(files, Catalog(manifest), root, journal)
    if snapshot.has_lost_catalog and not mending:
        raise CorruptStoreError(files, CATALOG)
    return snapshot


def _parse_root(stored: bytes | None) -> dict[str, Any] | None:
    """The root's metadata, if it is that of one of our stores."""
    try:
        root = json.loads(stored or b"")
        return dict(root) if ATTRIBUTE in root["attributes"] else None
    except ValueError, KeyError, TypeError:
        return None


@lru_cache(maxsize=16)  # neighbouring series often share one text
def parse_about(text: str) -> About:
    stored = json.loads(text)
    stored["coords"] = [tuple(pair) for pair in stored.get("coords", ())]
    return About(**{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()})  # type: ignore[arg-type]


def parse_coordinates(texts: Iterable[str]) -> list[dict[str, Coordinate]]:
    """Only the coordinates of many `About`s, parsed in one call."""
    located = ",".join([text if '"coords"' in text else "{}" for text in texts])
    return [dict(about.get("coords", ())) for about in json.loads(f"[{located}]")]
