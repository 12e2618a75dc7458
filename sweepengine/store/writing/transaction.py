"""A run's changes to its store, which the client gathers and then publishes in one step."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sweepengine.arrays import Array
from sweepengine.store.catalog import (
    RECORD,
    Catalog,
    dump_checked_json,
    get_block_index_key,
    get_replica_key,
)
from sweepengine.store.encoding import build_metadata, get_checksum
from sweepengine.store.fields import NO_PART, Field
from sweepengine.store.reader import Store
from sweepengine.store.schema import FORMAT, Manifest, get_part_array_name
from sweepengine.store.snapshot import Snapshot
from sweepengine.store.writing.blocks import Block, Update
from sweepengine.store.writing.lock import Lease, is_late
from sweepengine.store.writing.writer import Staged, encode_chunks, stage

Mover = Callable[[dict[str, str]], list[str]]  # moves some of the files, and returns their keys


class Transaction:
    """Holds the catalog that is published, and all that the next one is to have besides.

    Attributes
    ----------
    manifest, damaged
        Those of the next catalog.
    """

    def __init__(self, lease: Lease, published: Catalog | None, manifest: Manifest) -> None:
        self.lease, self.manifest = lease, replace(manifest, format=FORMAT)
        self._published = published or Catalog(manifest)
        self.damaged = self._published.damaged
        # The metadata on disk. That of an earlier format is all rewritten, which migrates it.
        is_current = self._published.generation and self._published.manifest.format == FORMAT
        self._documents = build_metadata(self._published.manifest) if is_current else {}
        self._checksums = dict(self._published.checksums)
        self._moves: dict[int | None, dict[str, str]] = defaultdict(dict)  # by block
        self._removed: set[str] = set()
        self._revises = False
        self._plan: dict[Field, Array] = {}
        self._final: dict[Field, Array] = {}
        self._plan_changed = self._is_torn = False

    def set_plan(
        self, meanwhile: Mapping[Field, Array], final: Mapping[Field, Array], revises: bool
    ) -> None:
        """Set the plan's arrays and the coordinates.

        A series that has a result keeps its entries of `meanwhile` until that is replaced. The plan
        `revises` the store if it puts a series that has none into another part.
        """
        self._plan = {field: array.copy() for field, array in meanwhile.items()}
        self._final, self._plan_changed = dict(final), True
        self._revises |= revises
        parts = (
            final.get(self.manifest.plan[get_part_array_name(name)])
            for name in self.manifest.layers
        )
        n_parts = 1 + max(
            int(part_numbers.max(initial=NO_PART))
            for part_numbers in parts
            if part_numbers is not None
        )
        self._resize({"series": len(final[self.manifest.plan["series"]]), "part": n_parts})

    def set_record(self, record: Mapping[str, Any]) -> None:
        self.add_files(stage(self.lease, [(RECORD, dump_checked_json(record))], spare=True))

    def block(self, number: int) -> Block:
        """A block as it is with this run's changes, published or not."""
        size = self.manifest.block
        key, block_rows = get_block_index_key(number), slice(number * size, (number + 1) * size)
        checksums = {key: self._checksums[key]} if key in self._checksums else {}
        catalog = replace(
            self._published,
            manifest=self.manifest,
            checksums=checksums,
            moves=dict(self._moves.get(number, {})),
            damaged=[],
        )
        parts = {name: np.full(size, NO_PART) for name in self.manifest.layers}
        for name, column in parts.items():
            stored_parts = self._plan.get(
                self.manifest.plan[get_part_array_name(name)], column[:0]
            )[block_rows]
            column[: len(stored_parts)] = stored_parts
        return Block(number, catalog, parts)

    def view(self) -> Store:
        """The store with this run's changes, published or not."""
        if self._plan_changed:
            self._stage_plan()
        return Store(Snapshot(self.lease.files, self._build_catalog()))

    def add(self, update: Update) -> None:
        self._is_torn = True  # in case Ctrl-C comes before the end
        self._drop(update.block, update.removed)
        self._removed.update(update.removed)
        self.add_files(update.staged, update.block)
        self._resize(update.slots)
        gone = {*update.removed, *update.staged.moves}
        self.damaged = [key for key in self.damaged if key not in gone]
        if update.replaced:
            self._revises = self._plan_changed = True
            for field, array in self._plan.items():
                array[update.replaced] = self._final[field][update.replaced]
        self._is_torn = False

    def add_files(self, staged: Staged, block: int | None = None) -> None:
        self._drop(block, staged.moves)
        self._moves[block] |= staged.moves
        self._removed -= staged.moves.keys()
        listed_keys = staged.checksums.keys() if block is None else [get_block_index_key(block)]
        self._checksums |= {key: staged.checksums[key] for key in listed_keys}

    def remove(self, keys: Iterable[str]) -> None:
        self._removed.update(keys)

    def remove_block(self, number: int, keys: Collection[str]) -> None:
        """Give up a block's list and its chunks, whose keys are `keys`."""
        self._checksums.pop(get_block_index_key(number), None)
        for key in (*keys, get_block_index_key(number)):
            self.remove([key, get_replica_key(key)])
        self.damaged = [key for key in self.damaged if key not in keys]

    def publish(self, mover: Mover | None = None) -> None:
        """Make the changes part of the store. A `mover` moves files for us, as workers can."""
        if self._is_torn:
            return
        if self._plan_changed:
            self._stage_plan()
        documents = build_metadata(self.manifest)
        changed = {key: text for key, text in documents.items() if text != self._documents.get(key)}
        self._moves[None] |= self.lease.stage(changed)
        gone = self._documents.keys() - documents.keys()
        self.remove(key.partition("/")[0] + "/" for key in gone)
        catalog = self._build_catalog()
        catalog = replace(
            catalog,
            generation=catalog.generation + 1,
            revisions=catalog.revisions + self._revises,
        )
        self._published = catalog  # first, so that no two catalogs have one generation
        self.lease.put_catalog(catalog)
        if mover:
            moved = set(
                mover({k: staged_key for k, staged_key in catalog.moves.items() if not is_late(k)})
            )
            catalog = replace(
                catalog, moves={k: v for k, v in catalog.moves.items() if k not in moved}
            )
        self.lease.finish(catalog)
        self._published = catalog.finished()
        self.lease.put_catalog(self._published)
        self._documents, self._revises = documents, False
        self._moves.clear()
        self._removed.clear()

    def _build_catalog(self) -> Catalog:
        return replace(
            self._published,
            manifest=self.manifest,
            checksums=dict(self._checksums),
            moves={
                key: staged_key
                for block_moves in self._moves.values()
                for key, staged_key in block_moves.items()
            },
            removed=sorted(self._removed),
            damaged=self.damaged,
        )

    def _stage_plan(self) -> None:
        axes = {field: np.array(values) for field, values in self.manifest.shared_axes.items()}
        arrays = (self._plan | axes).items()
        chunks = {
            key: chunk for field, values in arrays for key, chunk in encode_chunks(field, values)
        }
        new = [
            (k, chunk)
            for k, chunk in chunks.items()
            if get_checksum(chunk) != self._checksums.get(k)
        ]
        self.add_files(stage(self.lease, new, spare=True))
        for key in [key for key in self._checksums if key not in chunks and "/c." in key]:
            del self._checksums[key]
            self.remove([key, get_replica_key(key)])
        self._plan_changed = False

    def _drop(self, block: int | None, keys: Iterable[str]) -> None:
        """Delete staged files that later ones have made needless before they were published."""
        moves, files = self._moves[block], self.lease.files
        staged_keys = [moves.pop(key) for key in keys if key in moves]
        files.each(files.remove, set(staged_keys) - set(self._published.moves.values()))

    def _resize(self, min_sizes: Mapping[str, int]) -> None:
        sizes = self.manifest.sizes
        if larger := {dim: size for dim, size in min_sizes.items() if size > sizes.get(dim, 0)}:
            self.manifest = replace(self.manifest, sizes=dict(sorted((sizes | larger).items())))
