"""Resolving references to series: from the input, from the store, or from both."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sweepengine.arrays import Array
from sweepengine.engine.plan.event_history import History, read_histories
from sweepengine.engine.plan.references import (
    Detrended,
    Failure,
    InBoth,
    InSource,
    InStore,
    Reference,
)
from sweepengine.engine.plan.revision import revise_series
from sweepengine.series import Series
from sweepengine.store.files import StorageBackend
from sweepengine.store.history import HISTORY_ARRAYS
from sweepengine.store.reader import Store
from sweepengine.store.snapshot import CorruptStoreError, StaleSnapshotError

_SERIES_FIELDS = [field.name for field in fields(Series)]


@dataclass(frozen=True, slots=True)
class Revised(Series):
    """A series with the events that earlier runs found in it."""

    history: History | None = None


class SeriesLoader:
    """Loads series, also from a store to which their own run goes on publishing."""

    def __init__(self, files: StorageBackend | None) -> None:
        self._files = files
        self._store: Store | None = None

    def load(self, references: Sequence[Reference]) -> list[Series | Failure]:
        try:
            stored = self._read_with_histories(references)
            return [self._resolve(reference, stored) for reference in references]
        except StaleSnapshotError:
            self._store = None
            return self.load(references)

    def _get_store(self) -> Store:
        assert self._files
        self._store = self._store or Store.open(self._files)
        return self._store

    def _read_with_histories(
        self, references: Sequence[Reference]
    ) -> dict[int | None, tuple[Series, History]]:
        """Return, by position, the stored version of each revised series that is not damaged."""
        stored, silent_since = {}, []
        for reference in references:
            if isinstance(reference, InBoth) and reference.position is not None:
                try:
                    stored[reference.position] = self._get_store().series(reference.position)
                except CorruptStoreError:
                    continue
                silent_since.append(reference.silent_since)
        if not stored:
            return {}
        series = list(stored.values())
        histories = read_histories(self._get_store(), np.array(list(stored)), series, silent_since)
        return dict(zip(stored, zip(series, histories, strict=True), strict=True))

    def _resolve(
        self, reference: Reference, stored: dict[int | None, tuple[Series, History]]
    ) -> Series | Failure:
        match reference:
            case InSource():
                return reference.read()
            case InStore():
                return self._read_stored(reference)
            case InBoth():
                return _revise(reference, *stored.get(reference.position, (None, None)))
        return reference

    def _read_stored(self, reference: InStore) -> Series | Failure:
        store = self._get_store()
        try:
            series = store.series(reference.position)
            if not reference.with_trend:
                return series
            return Detrended(**_get_fields(series), trend=store.table("trend", reference.position))
        except CorruptStoreError as error:
            return Failure(str(error))


def concatenate_histories(series: Sequence[Series]) -> dict[str, Array]:
    """Return the history arrays of the points layer, or none if no series was swept before."""
    histories = [getattr(one_series, "history", None) for one_series in series]
    if not any(histories):
        return {}
    histories = [
        history or History.create_empty(len(one_series.values))
        for one_series, history in zip(series, histories, strict=True)
    ]
    return dict(zip(HISTORY_ARRAYS, map(np.concatenate, zip(*histories, strict=True)), strict=True))


def _revise(reference: InBoth, stored: Series | None, history: History | None) -> Series | Failure:
    if isinstance(inputs := reference.read_inputs(), Failure):
        return inputs
    if reference.position is not None and not stored and not (inputs and reference.policy.replace):
        return Failure("its stored points are damaged; run `sweepengine verify`")
    series, destinations, _ = revise_series(stored, inputs, reference.policy)
    if history is None:
        return series
    return Revised(
        **_get_fields(series), history=history.move_rows(destinations, len(series.values))
    )


def _get_fields(series: Series) -> dict[str, Any]:
    return {name: getattr(series, name) for name in _SERIES_FIELDS}
