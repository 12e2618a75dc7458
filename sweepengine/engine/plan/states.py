"""Classifying each series by what a run does to its rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Bools
from sweepengine.engine.plan.listing import Entry
from sweepengine.engine.plan.references import Failure, InBoth, digest_of
from sweepengine.engine.plan.revision import (
    ConflictError,
    Policy,
    RowCounts,
    count_changed_rows,
    revise_series,
)
from sweepengine.engine.plan.scan import Scan
from sweepengine.readers import get_file_pattern
from sweepengine.series import Series, describe_excess
from sweepengine.store.fields import POINTS
from sweepengine.store.files import StorageBackend
from sweepengine.store.reader import Store
from sweepengine.store.snapshot import CorruptStoreError

_DAMAGED = "its stored points are damaged, and the input does not have them all"


class State(IntEnum):
    NEW = auto()  # it is in the input, and has no stored points
    UNCHANGED = auto()  # its stored points stay, whether or not the input has it
    REVISED = auto()  # rows are added, corrected or dropped
    CONFLICTING = auto()  # the input contradicts its stored points, which stay
    UNAVAILABLE = auto()  # its points can be read neither from the store nor from the input


class Change(NamedTuple):
    """The shape and digest that a series gets, and how it gets them."""

    length: int
    n_features: int
    digest: int
    policy: Policy
    counts: RowCounts = RowCounts()
    has_expired_rows: bool = False


@dataclass
class Classification:
    """A state for each series, with details by position.

    Attributes
    ----------
    changes
        The series that are REVISED, or NEW and not simply their one entry.
    conflicts
        Why the input of a series cannot be used.
    """

    states: Array
    changes: dict[int, Change] = field(default_factory=dict)
    conflicts: dict[int, str] = field(default_factory=dict)

    def select(self, *states: State) -> Bools:
        return np.isin(self.states, states)

    @cached_property
    def expiring(self) -> list[int]:
        """The positions of the series that lose rows by retention."""
        return [position for position, change in self.changes.items() if change.has_expired_rows]

    def sum_counts(self, excluded: Collection[int]) -> RowCounts:
        """Return the row counts of all changes, except those of the `excluded` positions."""
        counts = [change.counts for key, change in self.changes.items() if key not in excluded]
        return RowCounts(*map(sum, zip(*counts, strict=True)))


def classify_series(
    scan: Scan,
    store: Store | None,
    entries: Mapping[int, Sequence[Entry]],
    has_points: Bools,
    damaged: Collection[int],
    policy: Policy,
) -> Classification:
    """Compare the input's `entries` with the store. `damaged` lists unreadable stored series."""
    result = Classification(np.where(has_points, State.UNCHANGED, State.UNAVAILABLE))
    result.states[list(damaged)] = State.UNAVAILABLE
    in_input = np.fromiter(entries, np.int64, len(entries))
    result.states[in_input] = np.where(has_points[in_input], State.UNCHANGED, State.NEW)

    digests = store.plan("digest").tolist() if store else []
    unread_patterns = {get_file_pattern(problem.input) for problem in scan.found.problems}
    references = {
        position: InBoth(position, (), policy)
        for position in _find_expiring(store, result.select(State.UNCHANGED), policy.cutoff)
    }
    for position, own_entries in entries.items():
        entry, is_stored = own_entries[0], has_points[position]
        is_final = not is_stored or entry.digest == digests[position]
        is_expiring = entry.is_dated and entry.first_time < policy.cutoff
        if len(own_entries) > 1 or is_expiring or not is_final:
            # The rows of a file that could not be read must not be dropped with the replaced ones.
            is_partial = unread_patterns and get_file_pattern(entry.origin) in unread_patterns
            references[position] = InBoth(
                position if is_stored else None,
                tuple(map(scan.locate, own_entries)),
                policy._replace(replace=False) if is_partial else policy,
            )

    for position, outcome in _compare_all(scan, store, references, entries).items():
        if isinstance(outcome, Change):
            result.changes[position] = outcome
            result.states[position] = State.REVISED if has_points[position] else State.NEW
        elif outcome:
            result.conflicts[position] = outcome
            is_readable = has_points[position] and position not in damaged
            result.states[position] = State.CONFLICTING if is_readable else State.UNAVAILABLE
        elif position in damaged:
            result.states[position] = State.UNAVAILABLE
    return result


def compare_batch(batch: tuple[StorageBackend, dict[int, InBoth]]) -> dict[int, Change | str]:
    """A task: compare series with the store in these files."""
    files, references = batch
    store = Store.open(files)
    return {position: _compare(store, reference) for position, reference in references.items()}


def _find_expiring(store: Store | None, is_stored: Bools, cutoff: float) -> list[int]:
    """Return the stored series that may have rows before `cutoff`."""
    if not store or cutoff == -np.inf:
        return []
    positions = np.flatnonzero(is_stored)
    positions = positions[store.plan("length")[positions] > 0]
    time_types = store.column(POINTS, "time_type", positions).astype(str)
    positions = positions[np.strings.startswith(time_types, "datetime")]
    return list(positions[~(store.column(POINTS, "first_time", positions) >= cutoff)].tolist())


def _compare_all(
    scan: Scan,
    store: Store | None,
    references: dict[int, InBoth],
    entries: Mapping[int, Sequence[Entry]],
) -> dict[int, Change | str]:
    """Compare on the workers where they can read both sides, and else here."""
    outcomes: dict[int, Change | str] = {}
    cluster, positions = scan.cluster, sorted(references)
    if store and cluster and not cluster.embedded and cluster.can_write_to(store.files):
        remote = [
            position
            for position in positions
            if all(entry.source in scan.on_workers for entry in entries.get(position, ()))
        ]
        batch_size = len(remote) // (2 * cluster.threads()) + 1
        batches = (
            (store.files, {position: references[position] for position in batch})
            for batch in batched(remote, batch_size, strict=False)
        )
        for batch_outcomes in cluster.map(compare_batch, batches):
            outcomes |= batch_outcomes or {}
    for position in positions:
        if position not in outcomes:
            outcomes[position] = _compare(store, references[position])
    return outcomes


def _compare(store: Store | None, reference: InBoth) -> Change | str:
    """Return the series' change, the reason of its conflict, or "" if it stays as it is."""
    if isinstance(inputs := reference.read_inputs(), Failure):
        return inputs.reason
    stored, policy = None, reference.policy
    try:
        if store and reference.position is not None:
            try:
                stored = store.series(reference.position)
            except CorruptStoreError:
                if not (inputs and (policy.replace or _is_prefix(store, reference, inputs[-1]))):
                    return _DAMAGED
                policy = policy._replace(replace=True)
        revision = revise_series(stored, inputs, policy)
    except (ConflictError, OverflowError) as error:  # dates that no common unit can hold overflow
        return str(error)
    length, n_features = revision.series.values.shape
    digest = digest_of(revision.series)
    counts = count_changed_rows(stored, revision) if stored else RowCounts()
    if stored and not any(counts) and (not policy.replace or digest == digest_of(stored)):
        return ""
    change = Change(length, n_features, digest, policy, counts, revision.has_expired_rows)
    return describe_excess(length, n_features) or change


def _is_prefix(store: Store, reference: InBoth, series: Series) -> bool:
    """Whether the stored rows, known by their digest alone, are the first rows of `series`."""
    length, digest = (store.plan(name)[reference.position] for name in ("length", "digest"))
    return bool(digest_of(series, int(length)) == digest)
