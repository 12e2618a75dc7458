"""What one cell says about its clusters: roles, sizes, and where new points belong."""

import warnings
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
lazy from sklearn.pipeline import Pipeline

from sweepengine.arrays import Array, Bools, Floats, Int32s
from sweepengine.errors import InputError
from sweepengine.methods.clustering import CLUSTERINGS, DBSCANClustering
from sweepengine.methods.grids import density
from sweepengine.methods.labelings import MISSING, NOISE
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import Cell, get_best_variant, select_cell
from sweepengine.query.rows import build_rows_table
from sweepengine.query.scope import normalize_timestamp
from sweepengine.query.stored import StoredSeries
lazy from sweepengine.methods.pipeline import build_pipeline


def build_roles_table(series: StoredSeries, choice: SelectionSpec) -> pd.DataFrame:
    cell = select_cell(series, choice.among(["dbscan"], "Telling core points from others"))
    labels = cell.labels()
    core = series.per_row(cast(DBSCANClustering, cell.clustering()).core(), False)
    cases = [labels == MISSING, labels == NOISE, core]
    role = np.select(cases, ["missing", "noise", "core"], "border")
    return build_rows_table(series, np.arange(len(labels)), {"label": labels, "role": role})


def build_sizes_table(cell: Cell) -> pd.DataFrame:
    labels = cell.labels()
    label, size = np.unique(labels[labels != MISSING], return_counts=True)
    return pd.DataFrame({"label": label, "size": size, "share": size / size.sum()})


def build_k_distance_table(
    series: StoredSeries, choice: SelectionSpec, k: int | None
) -> pd.DataFrame:
    points = get_best_variant(series, choice).prepared.points
    metrics = [method.settings.get("metric") for method in choice.methods]
    k = min(2 * points.shape[1], len(points)) if k is None else k
    curve = density.compute_k_distances(points, k, next(filter(None, metrics), "euclidean"))
    rank = np.arange(len(curve))
    return pd.DataFrame({"rank": rank, "distance": curve, "knee": rank == density.find_knee(curve)})


def predict_labels(series: StoredSeries, choice: SelectionSpec, new: Any, time: Any) -> Int32s:
    cell = select_cell(series, choice.among(CLUSTERINGS, "Predicting"))
    series, values = cell.series, validate_new_values(series, new)
    if series.trend is not None:
        values = values - _interpolate_in_time(
            series.time, series.trend, _parse_new_times(series, time, len(values))
        )
    points = series.prepared.prepare_new_values(values)
    labels, has_point = label_unprepared_rows(values, points)
    labels[has_point] = cell.clustering().predict(points[has_point])
    return labels


def label_unprepared_rows(values: Floats, points: Floats) -> tuple[Int32s, Bools]:
    """Label rows `MISSING` or else `NOISE`, and tell which have a point to predict from.

    A complete row has none if it lies outside the domain of the transform.
    """
    labels = np.where(np.isnan(values).any(axis=1), MISSING, NOISE).astype(np.int32)
    return labels, ~np.isnan(points).any(axis=1)


def build_cell_pipeline(cell: Cell, sample_count: int | None) -> Pipeline:
    if not (sample_count is None or (isinstance(sample_count, Integral) and sample_count > 0)):
        raise InputError(f"`sample_count` must be an integer >= 1, got {sample_count!r}.")
    preparation, detrended = cell.method.preparation, cell.series.prepared.detrended
    if preparation.detrend:
        warnings.warn(
            f"This cell was swept with detrend={preparation.detrend!r}, for which scikit-learn has "
            "no class. Fit the pipeline to values less their trend.",
            stacklevel=3,
        )
    return build_pipeline(
        cell.clustering(),
        cell.get_named_parameters(),
        preparation,
        detrended,
        int(sample_count or len(detrended)),
    )


def validate_new_values(series: StoredSeries, new: Any) -> Floats:
    features, n_features = list(series.about.features), series.values.shape[1]
    if isinstance(new, pd.DataFrame) and set(features) <= set(map(str, new.columns)):
        new = new.rename(columns=str)[features]
    try:
        values = np.asarray(new, np.float64)
    except TypeError, ValueError:
        raise InputError("The new points are not a table of numbers; give one.") from None
    if values.ndim < 2:
        values = values.reshape((-1, 1) if n_features == 1 else (1, -1))
    if values.shape[1:] != (n_features,):
        raise InputError(
            f"The new points have the shape {values.shape}; give points × {n_features}, the "
            f"features of {series.name!r}."
        )
    if np.isinf(values).any():
        raise InputError("A new point is infinite; correct it or mark it as missing.")
    return values


def _parse_new_times(series: StoredSeries, time: Any, n_points: int) -> Array:
    stored_times = series.time[series.rows]
    first, last = np.nanmin(stored_times), np.nanmax(stored_times)
    range_error = InputError(
        f"Series {series.name!r} was detrended, and its trend is known from {first} to {last}; "
        "give a time in that range for each new point."
    )
    new_times = [time] if np.ndim(time) == 0 else list(time)
    try:
        if stored_times.dtype.kind == "M":
            times = np.array(
                [normalize_timestamp(moment, series.about.time_zone) for moment in new_times]
            )
        else:
            times = np.array(new_times, np.float64)
    except TypeError, ValueError:
        raise range_error from None
    if len(times) not in (1, n_points) or not ((times >= first) & (times <= last)).all():
        raise range_error
    return times


def _interpolate_in_time(time: Array, values: Floats, new_times: Array) -> Floats:
    """The values, linear in time between their complete rows, at the wanted times."""
    complete_rows = np.flatnonzero(~np.isnan(values).any(axis=1) & ~np.isnan(time))
    if not len(complete_rows):
        return np.full((len(new_times), values.shape[1]), np.nan)
    complete_rows = complete_rows[np.argsort(time[complete_rows], kind="stable")]
    step = np.timedelta64(1, "s") if time.dtype.kind == "M" else 1
    known_offsets, new_offsets = (
        (times - time[complete_rows[0]]) / step for times in (time[complete_rows], new_times)
    )
    return np.stack(
        [np.interp(new_offsets, known_offsets, feature) for feature in values[complete_rows].T],
        axis=1,
    )
