"""What fills one chunk of a Dataset: the results of a few series, missing where there are none."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Floats, Int64s
from sweepengine.errors import StoreError
from sweepengine.methods.labelings import MISSING
from sweepengine.methods.outliers.verdict import threshold
from sweepengine.query.cells.best import build_best_table, iterate_best_labels
from sweepengine.query.fields.placement import NO_SERIES
from sweepengine.query.fields.rows import get_feature_labels
from sweepengine.query.outliers.events import read_event_scores
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.outliers.tables import build_ranking_table, were_judged
from sweepengine.query.scope import Period
from sweepengine.query.status import build_status_table
from sweepengine.query.stored import StoredSeries
from sweepengine.store.files import StorageBackend, open_backend
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, POINTS
from sweepengine.store.silence import get_silence


@dataclass(frozen=True, eq=False)
class Quantities:
    """Reads chunks in any thread or worker. Each takes an array of positions in the store."""

    store: Store
    rule: Rule
    digests: Array  # of the series when the Dataset was laid out

    def __reduce__(self) -> tuple[Any, ...]:
        files = self.store.files  # a store in memory is sent as a copy
        return _reopen_quantities, (
            files if files.shared else files.get_xarray_arguments()["store"],
            self.rule,
            self.digests,
        )

    def read_winners(self, series_indices: Int64s, dtype: np.dtype[Any]) -> Array:
        """Records of the columns of `best` that `dtype` names."""
        store, present_indices = self._open_snapshot(series_indices)
        if self.rule.choice.methods:
            table = build_best_table(store, present_indices, self.rule.choice, None)
        else:
            table = build_status_table(store, present_indices, ())
        return _convert_to_records(store, series_indices, table, dtype)

    def read_counts(self, series_indices: Int64s, dtype: np.dtype[Any]) -> Array:
        """Records of the columns of `ranking` that `dtype` names."""
        store, present_indices = self._open_snapshot(series_indices)
        # The sweep's own counts spare reading the points, where they are what `ranking` would find.
        is_stored = were_judged(store, present_indices) & were_judged(
            store, present_indices, for_events=True
        )
        is_stored &= np.isnan(get_silence(store).score[present_indices])
        is_stored &= (self.rule.name, self.rule.threshold) == ("score", threshold())
        table = pd.DataFrame(
            {key: store.column(POINTS, key, present_indices) for key in dtype.names or ()}
        )
        table = table.astype(float).set_axis(store.plan("series")[present_indices])
        if not is_stored.all():
            ranking = build_ranking_table(store, present_indices[~is_stored], self.rule, Period())
            table.loc[ranking["series"]] = ranking[table.columns].to_numpy(float, na_value=np.nan)
        return _convert_to_records(store, series_indices, table.reset_index(names="series"), dtype)

    def read_per_row(self, series_indices: Int64s, name: str, dtype: Any, length: int) -> Array:
        """One quantity of each row, on a further axis."""
        store, present_indices = self._open_snapshot(series_indices)
        if name == "time":
            return _pad_rows(
                series_indices, map(store.time, present_indices.tolist()), length, dtype
            )
        if name == "label":
            chunk = _pad_rows(
                series_indices,
                iterate_best_labels(store, present_indices, self.rule.choice),
                length,
                dtype,
            )
            return np.where(chunk == MISSING, np.nan, chunk)
        if name == "event_score":
            rows, silent = (
                _iter_series_arrays(store, name, present_indices),
                get_silence(store).score[present_indices] > 1,
            )
            rows = (
                read_event_scores(StoredSeries(store, series_index)) if is_silent else stored_scores
                for series_index, stored_scores, is_silent in zip(
                    present_indices.tolist(), rows, silent, strict=True
                )
            )
            return _pad_rows(series_indices, rows, length, dtype)
        scores, flags = self._read_verdicts(store, series_indices, length)
        chunk = scores if name == "score" else np.where(np.isnan(scores), scores, flags)
        return chunk.astype(dtype)

    def read_values(
        self,
        series_indices: Int64s,
        dtype: Any,
        length: int,
        features: tuple[str, ...],
        cleaned: bool,
    ) -> Array:
        """The rows on a further axis, and the `features` on one more if there are any."""
        store, present_indices = self._open_snapshot(series_indices)
        stored = _iter_series_arrays(store, "value", present_indices)
        if not features:
            chunk = _pad_rows(series_indices, stored, length, dtype)
        else:
            chunk = np.full((*series_indices.shape, length, len(features)), np.nan, dtype)
            tables = chunk.reshape(series_indices.size, length, len(features))
            for flat_index, series_index, values in zip(
                _find_flat_indices(series_indices), present_indices, stored, strict=True
            ):
                if len(values):
                    feature_names = store.about(series_index).features
                    feature_names = (
                        feature_names
                        if set(feature_names) <= set(features)
                        else get_feature_labels(feature_names)
                    )
                    table = values.reshape(-1, len(feature_names))
                    tables[flat_index][: len(table), list(map(features.index, feature_names))] = (
                        table
                    )
        if cleaned:
            chunk[self._read_verdicts(store, series_indices, length)[1]] = np.nan
        return chunk

    def _read_verdicts(
        self, store: Store, series_indices: Int64s, length: int
    ) -> tuple[Floats, Bools]:
        present_indices = series_indices.ravel()[_find_flat_indices(series_indices)]
        if self.rule.name == "score":
            scores = _pad_rows(
                series_indices, _iter_series_arrays(store, "score", present_indices), length
            )
            return scores, scores > self.rule.threshold
        series = (StoredSeries(store, series_index) for series_index in present_indices.tolist())
        verdicts = [self.rule.judge(item) if item.status() == OK else None for item in series]
        scores = _pad_rows(series_indices, (item and item.score for item in verdicts), length)
        return scores, _pad_rows(
            series_indices, (item and item.flagged for item in verdicts), length
        ) == 1

    def _open_snapshot(self, series_indices: Int64s) -> tuple[Store, Int64s]:
        """A view of the store for this thread, and the series that are there, in its order."""
        store, present_indices = (
            self.store.fresh(),
            series_indices.ravel()[_find_flat_indices(series_indices)],
        )
        if (store.plan("digest")[present_indices] != self.digests[present_indices]).any():
            raise StoreError(
                f"Series of {store.files.label} were swept again after to_xarray(); call it again."
            )
        return store, present_indices


def _reopen_quantities(files: Any, rule: Rule, digests: Array) -> Quantities:
    return Quantities(
        Store.open(files if isinstance(files, StorageBackend) else open_backend(files)),
        rule,
        digests,
    )


def _find_flat_indices(series_indices: Int64s) -> Int64s:
    """Where in the flattened chunk there are series, in the store's order."""
    return series_indices.argsort(axis=None)[np.count_nonzero(series_indices == NO_SERIES) :]


def _iter_series_arrays(store: Store, key: str, present_indices: Int64s) -> Iterator[Array]:
    flat, bounds = store.stretches(POINTS, key, present_indices)
    return (flat[start:stop] for start, stop in pairwise(bounds.tolist()))


def _pad_rows(
    series_indices: Int64s, rows: Iterable[Array | None], length: int, dtype: Any = np.float64
) -> Array:
    """The `rows` of each series at its index, padded with NaN or NaT."""
    fill_value = np.array("NaT" if np.dtype(dtype).kind == "M" else np.nan, dtype)
    chunk = np.full((series_indices.size, length), fill_value)
    for flat_index, series_rows in zip(
        _find_flat_indices(series_indices).tolist(), rows, strict=True
    ):
        if series_rows is not None:
            chunk[flat_index, : len(series_rows)] = series_rows
    return chunk.reshape(*series_indices.shape, length)


def _convert_to_records(
    store: Store, series_indices: Int64s, table: pd.DataFrame, dtype: np.dtype[Any]
) -> Array:
    flat_indices, records = _find_flat_indices(series_indices), np.zeros(series_indices.size, dtype)
    table = table.set_index("series").reindex(
        store.plan("series")[series_indices.ravel()[flat_indices]]
    )
    for name in dtype.names or ():
        column = table[name] if name in table else pd.Series(np.nan, table.index)
        if dtype[name].kind == "U":
            records[name][flat_indices] = (
                column.astype(object).where(column.notna(), "").astype(str)
            )
        else:
            records[name] = np.nan
            records[name][flat_indices] = column.to_numpy(float, na_value=np.nan)
    return records.reshape(series_indices.shape)
