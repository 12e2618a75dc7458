"""What differs between two stores, series by series."""

import numpy as np
import pandas as pd
lazy from sklearn.metrics import adjusted_rand_score

from sweepengine.arrays import Array, Int32s, Int64s
from sweepengine.methods.labelings import MISSING
from sweepengine.query.base import warn_of_unfinished
from sweepengine.query.cells.best import build_best_table, iterate_best_labels
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.columns import convert_to_floats
from sweepengine.query.outliers.events import build_events_table
from sweepengine.query.outliers.overlaps import find_unmatched
from sweepengine.query.status import read_statuses
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store
from sweepengine.store.schema import FAILED, PENDING

_SIDES = ("before", "after")


def build_comparison_table(before: Store, after: Store) -> pd.DataFrame:
    """See `compare_results`."""
    names = pd.Index([*before.plan("series"), *after.plan("series")], dtype=str).unique()
    is_unfinished = names.isin([*_list_unfinished(before), *_list_unfinished(after)])
    if is_unfinished.any():
        warn_of_unfinished(
            f"{is_unfinished.sum():,} series pending or failed, and are not compared; "
            "see `sweepengine status`."
        )
    names = names[~is_unfinished]
    before_indices, after_indices = (
        pd.Index(store.plan("series")).get_indexer(names) for store in (before, after)
    )
    is_shared = (before_indices >= 0) & (after_indices >= 0)
    winners, differs = _compare_winners(_read_winners(before, names), _read_winners(after, names))
    event_counts = _count_event_changes(before, after, names)
    differs |= ~is_shared | event_counts.any(axis=1).to_numpy()

    shared_indices = before_indices[is_shared], after_indices[is_shared]
    has_new_data = (
        before.plan("digest")[shared_indices[0]] != after.plan("digest")[shared_indices[1]]
    )
    differs[is_shared] |= has_new_data
    # The same data, settings and winner give the same labels, which then need not be read.
    is_read = is_shared & (differs | (_get_settings(before) != _get_settings(after)))
    ari = np.full(len(names), np.nan)
    ari[is_read] = _compare_labels(before, after, before_indices[is_read], after_indices[is_read])
    change = np.select([before_indices < 0, after_indices < 0], ["added", "removed"], "changed")
    table = pd.concat(
        [pd.DataFrame({"change": change}, names), winners.assign(ari=ari), event_counts], axis=1
    )
    return table[differs | (ari < 1)].reset_index(names="series")


def _list_unfinished(store: Store) -> Array:
    all_indices, methods = (
        np.arange(store.manifest.n_series),
        tuple(store.manifest.methods.values()),
    )
    status = read_statuses(store, all_indices, methods)[0]
    return np.asarray(store.plan("series")[np.isin(status, (PENDING, FAILED))])


def _get_settings(store: Store) -> tuple[object, ...]:
    return store.manifest.preparation, store.manifest.methods, store.manifest.libraries


def _read_winners(store: Store, names: pd.Index) -> pd.DataFrame:
    """Return `method`, the parameters and `n_clusters` of each named series."""
    if not store.manifest.methods:
        return pd.DataFrame(index=names)
    best = build_best_table(
        store, np.arange(store.manifest.n_series), SelectionSpec.of(store), None
    )
    parameters = best.columns[best.columns.get_loc("method") : best.columns.get_loc("silhouette")]
    winners = best.set_index("series")[[*parameters, "n_clusters"]]
    nullable_dtypes = {"i": "Int64", "b": "boolean"}
    dtypes = {
        name: nullable_dtypes.get(dtype.kind, dtype) for name, dtype in winners.dtypes.items()
    }
    return winners.astype(dtypes).reindex(names)


def _compare_winners(before: pd.DataFrame, after: pd.DataFrame) -> tuple[pd.DataFrame, Array]:
    """Return both tables' columns in pairs, and whether each row differs in any of them."""
    names = sorted(dict.fromkeys([*before, *after]), key=lambda name: name == "n_clusters")
    columns: dict[str, pd.Series] = {}
    differs = np.zeros(len(before), np.bool_)
    for name in names:
        pair = [table.reindex(columns=[name])[name] for table in (before, after)]
        columns |= {f"{name}_{side}": column for side, column in zip(_SIDES, pair, strict=True)}
        differs |= pair[0].to_numpy(object, na_value=None) != pair[1].to_numpy(
            object, na_value=None
        )
    return pd.DataFrame(columns, before.index), differs


def _count_event_changes(before: Store, after: Store, names: pd.Index) -> pd.DataFrame:
    before_events, after_events = (
        build_events_table(store, np.arange(store.manifest.n_series)) for store in (before, after)
    )
    unmatched_series = {
        "new_event_count": after_events["series"][find_unmatched(after_events, before_events)],
        "vanished_event_count": before_events["series"][
            find_unmatched(before_events, after_events)
        ],
    }
    return pd.DataFrame(
        {
            name: series.value_counts().reindex(names, fill_value=0)
            for name, series in unmatched_series.items()
        }
    )


def _compare_labels(
    before: Store, after: Store, before_indices: Int64s, after_indices: Int64s
) -> list[float]:
    """Return the adjusted Rand index of each pair of series, over the rows that both have."""
    before_labels = iterate_best_labels(before, before_indices, SelectionSpec.of(before))
    after_labels = iterate_best_labels(after, after_indices, SelectionSpec.of(after))
    return [
        _compute_ari(StoredSeries(before, before_index), StoredSeries(after, after_index), *labels)
        for before_index, after_index, *labels in zip(
            before_indices.tolist(),
            after_indices.tolist(),
            before_labels,
            after_labels,
            strict=True,
        )
    ]


def _compute_ari(
    before: StoredSeries,
    after: StoredSeries,
    before_labels: Int32s | None,
    after_labels: Int32s | None,
) -> float:
    if before_labels is None or after_labels is None:
        return np.nan
    before_rows, after_rows = _find_shared_rows(before, after)
    labels = np.stack([before_labels[before_rows], after_labels[after_rows]])
    labels = labels[:, (labels != MISSING).all(axis=0)]
    if not labels.size:
        return np.nan
    return 1.0 if np.array_equal(*labels) else float(adjusted_rand_score(*labels))


def _find_shared_rows(before: StoredSeries, after: StoredSeries) -> tuple[Int64s, Int64s]:
    """Pair rows by name, else by time, else by index. Rows of one time are paired in order."""
    before_keys, after_keys = (
        np.array(series.about.row_names)
        if series.about.row_names
        else convert_to_floats(series.time)
        for series in (before, after)
    )
    keys = np.unique(np.append(before_keys, after_keys), return_inverse=True)[1]
    before_ids, after_ids = (
        _count_earlier_repeats(own_keys) * len(keys) + own_keys
        for own_keys in np.split(keys, [len(before_keys)])
    )
    _, before_rows, after_rows = np.intersect1d(before_ids, after_ids, True, return_indices=True)
    return before_rows, after_rows


def _count_earlier_repeats(keys: Int64s) -> Int64s:
    order = np.argsort(keys, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return counts
