"""The labelings that a store keeps of some series, and scores computed from them anew."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Floats, Int32s, Int64s
from sweepengine.errors import StoreError
from sweepengine.methods.labelings import Labelings
from sweepengine.methods.prepare.preparation import Group
from sweepengine.methods.prepare.transform import MINMAX
from sweepengine.methods.scoring.criteria import compute_criteria
from sweepengine.methods.scoring.functions import Function, compute_function_scores
from sweepengine.methods.scoring.names import AUTO, SILHOUETTE
from sweepengine.resources import get_cpu_count
from sweepengine.series import Series
from sweepengine.store.methods import has_own_trend
from sweepengine.store.reader import Store
from sweepengine.store.schema import POINTS, Method
lazy from sweepengine.methods.scoring.auto import Candidates, compute_auto_scores

_VALUES_PER_TASK, _MAX_SERIES_PER_TASK = 2**15, 256
_NO_LABELS = -1


class StoredLabelings(NamedTuple):
    """A series that the method has not finished has no points here."""

    labelings: Labelings
    order: Int32s  # numbers of points, not of rows
    bounds: Int64s  # of each series in `order`
    of_cell: Int64s  # series × cells: the labeling, or −1 where none is kept

    def per_cell(self, per_labeling: Array, fill: object) -> Array:
        return np.append(per_labeling, np.array(fill, per_labeling.dtype)).take(self.of_cell)


class Rescored(NamedTuple):
    scores: Floats  # per cell
    structure: int  # only under `auto`


def read_stored_labelings(store: Store, method: Method, positions: Int64s) -> StoredLabelings:
    order, bounds = store.stretches(method.name, "order", positions)
    length, run_bounds = store.stretches(method.name, "run_length", positions)
    label, _ = store.stretches(method.name, "run_label", positions)
    first_run = _read_cell_table(store, method, "first_run", positions)
    starts = np.where(first_run < 0, len(length), first_run + run_bounds[:-1, None])
    is_start = np.zeros(len(length) + 1, np.bool_)
    is_start[starts] = is_start[-1] = True
    offset, number = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    number[-1] = _NO_LABELS
    labelings = Labelings(offset.searchsorted(run_bounds), offset, length, label)
    order = _convert_rows_to_points(order, bounds, store.plan("length")[positions].clip(0))
    return StoredLabelings(labelings, order, bounds, number.take(starts))


def rescore_labelings(
    store: Store, method: Method, positions: Int64s, criterion: str | Function
) -> Iterator[Rescored]:
    """Score the stored labelings of each series in turn. Every core works on those to come."""
    n_cores = get_cpu_count()
    with ThreadPoolExecutor(n_cores) as pool:
        pending: deque[Future[list[Rescored]]] = deque()
        for task_positions in _split_into_tasks(store, positions):
            pending.append(pool.submit(_read_task(store, method, task_positions, criterion)))
            if len(pending) > n_cores:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()


def get_input_scales(store: Store, method: Method, positions: Int64s) -> Floats:
    """Return the factor from each series' `eps` to the input's units, or NaN where none exists."""
    if method.settings["metric"] == "cosine" or method.preparation.transform not in (None, MINMAX):
        return np.full(len(positions), np.nan)
    scales = store.column(method.name, "input_scale", positions)
    # Formats 1 and 2 did not store it.
    is_missing = np.isnan(scales) & (store.plan("n_features")[positions] == 1)
    if batches := _split_into_tasks(store, positions[is_missing]):
        groups = (_read_group(store, method, batch)() for batch in batches)
        scales[is_missing] = np.concatenate([group.compute_input_scale() for group in groups])
    return scales


def _split_into_tasks(store: Store, positions: Int64s) -> list[Int64s]:
    """A few series each, all with the same number of features."""
    n_features = store.plan("n_features")[positions]
    min_work = _VALUES_PER_TASK // _MAX_SERIES_PER_TASK
    work = np.cumsum(np.maximum(store.plan("length")[positions] * n_features, min_work))
    changes = (np.diff(work // _VALUES_PER_TASK) != 0) | (np.diff(n_features) != 0)
    return np.split(positions, np.flatnonzero(changes) + 1) if len(positions) else []


def _read_task(
    store: Store, method: Method, positions: Int64s, criterion: str | Function
) -> Callable[[], list[Rescored]]:
    """Read all that a task needs, since a `Store` is for one thread."""
    stored = read_stored_labelings(store, method, positions)
    silhouettes = (
        _read_cell_table(store, method, SILHOUETTE, positions) if criterion == AUTO else None
    )
    prepare = _read_group(store, method, positions)
    return partial(_score_labelings, prepare, stored, silhouettes, criterion, method.exact)


def _read_group(store: Store, method: Method, positions: Int64s) -> Callable[[], Group]:
    """Read the series, and return a function that prepares them as the method did."""
    n_features = store.plan("n_features")[positions[0]]
    values, bounds = store.stretches(POINTS, "value", positions)
    names, rows = store.plan("series")[positions], values.reshape(-1, n_features)
    series = [
        Series(name, rows[start:stop])
        for name, (start, stop) in zip(names, pairwise(bounds // n_features), strict=True)
    ]
    trend = None
    if method.preparation.detrend:
        layer = method.name if has_own_trend(method, store.manifest.preparation) else POINTS
        trend = store.stretches(layer, "trend", positions)[0].reshape(rows.shape)
    return partial(Group, series, method.preparation, trend)


def _score_labelings(
    prepare: Callable[[], Group],
    stored: StoredLabelings,
    silhouettes: Floats | None,
    criterion: str | Function,
    exact: bool,
) -> list[Rescored]:
    group = prepare()
    for series_index, unusable in group.unusable.items():
        name = group.series[series_index].name
        raise StoreError(f"The stored points of {name!r} are unusable: {unusable.reason}.")
    subject = group.batch, stored.order, stored.labelings
    structure = np.zeros(len(group.batch), np.int64)
    if callable(criterion):
        scores, _ = compute_function_scores(criterion, *subject)
    elif silhouettes is None:
        scores = compute_criteria([criterion], *subject, exact=exact)[criterion]
    else:
        silhouette = np.empty(len(stored.labelings) + 1)
        silhouette[stored.of_cell] = silhouettes
        n_cells = np.bincount(stored.of_cell.ravel() + 1, minlength=len(silhouette))[1:]
        scores, structure = compute_auto_scores(Candidates(*subject, n_cells, silhouette[:-1]))
    return list(map(Rescored, stored.per_cell(scores, np.nan), structure.tolist(), strict=True))


def _read_cell_table(store: Store, method: Method, key: str, positions: Int64s) -> Array:
    return store.column(method.name, key, positions).reshape(len(positions), prod(method.shape))


def _convert_rows_to_points(rows: Int32s, bounds: Int64s, n_rows: Int64s) -> Int32s:
    """The store numbers rows, among which are those that were left out for a missing value."""
    n_points = np.diff(bounds)
    if (n_points == n_rows).all():
        return rows
    batch_rows = rows + np.repeat(np.cumsum(n_rows) - n_rows, n_points)
    points = np.cumsum(np.bincount(batch_rows))[batch_rows] - 1 - np.repeat(bounds[:-1], n_points)
    return np.asarray(points, np.int32)
