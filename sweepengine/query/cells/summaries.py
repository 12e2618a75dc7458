"""What the clusters of one series or of many are like: their centroids and their profiles."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.methods.centroids import compute_centroids
from sweepengine.methods.scoring.selection import NO_CELL
from sweepengine.query.cells.best import find_best_cells
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import Cell, find_cell, select_cell
from sweepengine.query.columns import Columns, as_frame, concatenate_tables
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.rows import build_feature_columns
from sweepengine.query.scope import build_coordinate_columns
from sweepengine.query.stored import StoredSeries
from sweepengine.store.reader import Store

# From a series, and its points' values and labels, to some rows of the table.
type Summarise = Callable[[StoredSeries, Floats, Int32s], Columns]
_QUARTILES = np.array([0.25, 0.5, 0.75])[:, None]


def build_summary_table(
    summarise: Summarise, store: Store, positions: Int64s, rule: Rule, refit: bool, is_one: bool
) -> pd.DataFrame:
    """`refit` leaves the rule's outliers out. Of many series, one without a cell has no rows."""
    if is_one:
        cell = select_cell(StoredSeries(store, int(positions[0])), rule.choice)
        return as_frame(summarise(cell.series, *_get_labelled_values(cell, rule, refit)))
    by_columns: dict[tuple[str, ...], list[Columns]] = {}
    for cell in _iterate_best_cells(store, positions, rule.choice):
        rows = summarise(cell.series, *_get_labelled_values(cell, rule, refit))
        owner = np.full(len(rows["label"]), cell.series.position)
        by_columns.setdefault(tuple(rows), []).append({"series": owner} | rows)
    none = as_frame(dict.fromkeys(("series", "label", "size"), np.empty(0, np.int64)))
    table = pd.concat(
        [as_frame(concatenate_tables(same)) for same in by_columns.values()] or [none]
    )
    table = table.sort_values("series", kind="stable", ignore_index=True)
    owners = table["series"].to_numpy()
    table["series"] = pd.Series(store.plan("series")[owners], dtype=str)
    for name, column in build_coordinate_columns(store, positions, table.columns).items():
        table[name] = column[positions.searchsorted(owners)]
    return table


def build_centroid_columns(series: StoredSeries, values: Floats, labels: Int32s) -> Columns:
    label, size = np.unique(labels[labels >= 0], return_counts=True)
    means = build_feature_columns(
        series, compute_centroids(values, labels)[label], ("series", "label", "size")
    )
    return {"label": label, **means, "size": size}


def build_profile_columns(series: StoredSeries, values: Floats, labels: Int32s) -> Columns:
    label, size = np.unique(labels[labels >= 0], return_counts=True)
    means, overall = compute_centroids(values, labels), values.std(axis=0)
    squares = compute_centroids((values - means[labels]) ** 2, labels) if len(label) else means
    q25, median, q75 = _compute_quartiles(values[labels >= 0], labels[labels >= 0], size)
    statistics = {
        "median": median,
        "spread": q75 - q25,
        "q25": q25,
        "q75": q75,
        "mean": means[label],
        "std": np.sqrt(squares[label]),
        "difference": (means[label] - values.mean(axis=0))
        / np.where(np.ptp(values, axis=0) > 0, overall, np.inf),
    }
    features = np.array(series.about.features if values.shape[1] > 1 else ["value"], object)
    return {
        "label": label.repeat(len(features)),
        "feature": np.tile(features, len(label)),
        "size": size.repeat(len(features)),
    } | {name: table.ravel() for name, table in statistics.items()}


def _compute_quartiles(values: Floats, labels: Int32s, size: Int64s) -> Floats:
    """3 × clusters × features, as `numpy.quantile` gives them, without a call for each cluster."""
    ascending = np.column_stack([feature[np.lexsort((feature, labels))] for feature in values.T])
    fractional_indices = np.cumsum(size) - size + _QUARTILES * (size - 1)
    below, above = (
        ascending[fractional_indices.astype(np.int64)],
        ascending[np.ceil(fractional_indices).astype(np.int64)],
    )
    return np.asarray(below + (fractional_indices % 1)[..., None] * (above - below))


def _get_labelled_values(cell: Cell, rule: Rule, refit: bool) -> tuple[Floats, Int32s]:
    """The points in the input's units less any trend, and their labels."""
    series = cell.series
    values = (series.values if series.trend is None else series.values - series.trend)[series.rows]
    if not refit:
        return values, cell.labels()[series.rows]
    is_inlier = ~rule.judge(series).flagged[series.rows]
    return values[is_inlier], cell.clustering().refit_labels(is_inlier)


def _iterate_best_cells(store: Store, positions: Int64s, choice: SelectionSpec) -> Iterable[Cell]:
    series: Iterator[StoredSeries] = (
        StoredSeries(store, position) for position in positions.tolist()
    )
    if choice.params:
        return filter(None, (find_cell(stored_series, choice) for stored_series in series))
    return (
        Cell(stored_series.for_method(choice.methods[method]), choice.methods[method], int(cell))
        for stored_series, method, cell in zip(
            series, *find_best_cells(store, positions, choice), strict=True
        )
        if method != NO_CELL
    )
