"""The curves and grids of as many series as the report can hold, in rank order."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Int64s
from sweepengine.errors import InputError
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.tables import get_series_per_chunk
from sweepengine.query.stored import StoredSeries
from sweepengine.report.events import find_band
from sweepengine.report.features import MAX_FEATURES
from sweepengine.report.page.curves import Resolution, build_curve_record
from sweepengine.report.page.findings import FindingRecords, Highlights
from sweepengine.report.page.grids import GridRecords
from sweepengine.report.page.packing import pack_records
from sweepengine.report.page.peers import PeerRecords
from sweepengine.report.page.series_table import NOT_A_MEMBER
from sweepengine.report.page.times import PageTimesCache
from sweepengine.store.reader import Store

# Ranks are scattered over the store, so series are read in large batches, each in the store's
# order. A batch is about what a report can hold. A series' grids count as this many values.
_VALUES_PER_BATCH, _GRID_VALUES = 12_000_000, 500
_MAX_BAND_VALUES = 1_000_000  # of the highest-ranked series, which alone get their expected band
_VALUES_PER_PACK = 50_000
_POINTS_PER_READ = 2**20  # of the series whose grids and labels are read together
_THREAD_COUNT = 2  # enough to keep pace with the work that holds the GIL

ChartRecord = dict[str, Any] | None


class ChartRecords:
    """Builds the chart data of each row of the report's table."""

    def __init__(
        self,
        store: Store,
        table: pd.DataFrame,
        choice: SelectionSpec,
        times: PageTimesCache,
        findings: FindingRecords,
        peers: PeerRecords | None,
    ) -> None:
        self._store, self._choice, self._times = store, choice, times
        self._findings, self._peers = findings, peers
        self._positions = table["position"].to_numpy(int)
        self._members = table["member"].to_numpy(int)
        feature_counts = np.minimum(store.plan("n_features")[self._positions], MAX_FEATURES)
        feature_counts = np.where(self._members == NOT_A_MEMBER, feature_counts, 1)
        point_counts = table["n_points"].to_numpy(np.int64, na_value=0)
        self._resolution = Resolution.from_sizes(point_counts, feature_counts)
        value_counts = np.minimum(point_counts, self._resolution.max_points) * feature_counts
        self._sizes = value_counts + _GRID_VALUES
        self._has_band = np.cumsum(value_counts) <= _MAX_BAND_VALUES

    def pack_within(self, max_bytes: float) -> tuple[list[str], list[int]]:
        """Return the packs that fit in `max_bytes`, in row order, and each one's row count."""
        packs, sizes = [], []
        for records, pack in _map_in_threads(pack_records, self._iterate_packs()):
            if (max_bytes := max_bytes - len(pack) - len(f"\n{len(records)}, ")) < 0:
                break
            packs.append(pack)
            sizes.append(len(records))
        return packs, sizes

    def _iterate_packs(self) -> Iterator[list[ChartRecord]]:
        for batch in _split_by_size(np.arange(len(self._sizes)), self._sizes, _VALUES_PER_BATCH):
            records = dict(self._build_records(batch))
            for rows in _split_by_size(batch, self._sizes[batch], _VALUES_PER_PACK):
                yield [records.pop(row, None) for row in rows.tolist()]

    def _build_records(self, rows: Int64s) -> Iterator[tuple[int, ChartRecord]]:
        is_stored_series = self._members[rows] == NOT_A_MEMBER
        if self._peers:
            for row in rows[~is_stored_series].tolist():
                yield row, self._peers.build_curve(self._members[row], self._resolution)
        rows = rows[is_stored_series][np.argsort(self._positions[rows[is_stored_series]])]
        store, choice, thread_local = self._store, self._choice, _ThreadLocalStore(self._store)
        chunk_length = min(
            (get_series_per_chunk(store, method) for method in choice.methods),
            default=store.manifest.block,
        )
        lengths = store.plan("length")[self._positions[rows]].clip(_POINTS_PER_READ // chunk_length)
        for batch_rows, grids in _map_in_threads(
            lambda batch_rows: GridRecords(thread_local.store, self._positions[batch_rows], choice),
            _split_by_size(rows, lengths, _POINTS_PER_READ),
        ):
            for batch_index, row in enumerate(batch_rows.tolist()):
                yield row, self._build_record(row, grids, batch_index)

    def _build_record(self, row: int, grids: GridRecords, batch_index: int) -> ChartRecord:
        series = StoredSeries(self._store, int(self._positions[row]))
        try:
            times = self._times.get_times(series) if series.has_rows else None
        except InputError:  # the period has another time type; the ranking ignores unjudged series
            return None
        if times is None or not len(times.x):
            return None
        highlights = self._findings.highlights.get(series.position, Highlights())
        band = find_band(series, self._findings.rule) if self._has_band[row] else None
        series, labels = grids.get_winner(batch_index, series)
        record = build_curve_record(series, times, highlights, band, labels, self._resolution)
        if not self._has_band[row] and self._findings.rule.name == "score":
            record["is_band_omitted"] = True
        return record | grids.get_record(batch_index)


class _ThreadLocalStore(threading.local):
    """A `Store` is for one thread. This gives each thread its own, of the same snapshot."""

    def __init__(self, store: Store) -> None:
        self.store = Store(store.snapshot)


def _split_by_size(rows: Int64s, sizes: Int64s, target_size: int) -> list[Int64s]:
    """Split `rows` into consecutive groups whose `sizes` sum to about `target_size`."""
    group_indices = (np.cumsum(sizes) - sizes) // target_size
    return np.split(rows, np.flatnonzero(np.diff(group_indices)) + 1) if len(rows) else []


def _map_in_threads[Task, Output](
    function: Callable[[Task], Output], tasks: Iterable[Task]
) -> Iterator[tuple[Task, Output]]:
    """Yield each task with its output, in order, while the next few are computed."""
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        yield from pool.map(lambda task: (task, function(task)), tasks, buffersize=_THREAD_COUNT)
