"""Display of multivariate series: a subset of the features, or a projection to two dimensions."""

import numpy as np
lazy from sklearn.decomposition import PCA

from sweepengine.arrays import Floats, Int64s
from sweepengine.methods.outliers.band import Band
from sweepengine.query.stored import StoredSeries
from sweepengine.report.labels import get_distance_unit, get_feature_label

MAX_FEATURES = 6


def subtract_trend(series: StoredSeries) -> tuple[Floats, list[str]]:
    """Return the detrended values in the input's units, and each feature's label."""
    labels = [get_feature_label(series, index) for index in range(series.values.shape[1])]
    if series.trend is None:
        return series.values, labels
    return series.values - series.trend, [f"{label} less trend" for label in labels]


def find_outlier_features(series: StoredSeries, band: Band | None, rows: Int64s) -> Int64s:
    """Return, for each of `rows`, the index of the feature that deviates most."""
    if series.values.shape[1] == 1 or not len(rows):
        return np.zeros(len(rows), np.int64)
    if band:
        return Band(*(array[rows] for array in band)).find_extreme_features(series.values[rows])
    values = subtract_trend(series)[0]
    deviations = np.abs(values - np.median(values[series.rows], axis=0))
    scale = deviations[series.rows].mean(axis=0)
    relative_deviations = np.nan_to_num(deviations[rows] / np.where(scale > 0, scale, np.inf))
    return np.asarray(relative_deviations.argmax(axis=1))


def select_features(series: StoredSeries, preferred: Int64s) -> list[int]:
    """Return up to `MAX_FEATURES` feature indices: `preferred` first and constant last."""
    if series.values.shape[1] <= MAX_FEATURES:
        return list(range(series.values.shape[1]))
    is_constant = ~(np.fmax.reduce(series.values) > np.fmin.reduce(series.values))
    others = np.argsort(is_constant, kind="stable")
    candidates = dict.fromkeys([*preferred.tolist(), *others.tolist()])
    return sorted(list(candidates)[:MAX_FEATURES])


def project_to_plane(series: StoredSeries) -> tuple[Floats, list[str]]:
    """Return points × 2 and the axis labels: both features, or two principal components."""
    if series.values.shape[1] == 2:
        values, labels = subtract_trend(series)
        return values[series.rows], labels
    # Center and scale first, so that squares neither cancel nor overflow.
    points = series.prepared.points - series.prepared.points.mean(axis=0)
    scale = np.abs(points).max()
    pca = PCA(2, random_state=0)
    components = pca.fit_transform(points / scale) * scale
    unit = get_distance_unit(series.preparation, units=series.about.units)
    labels = [
        f"PC{number}, {ratio:.0%} of variance ({unit})"
        for number, ratio in enumerate(pca.explained_variance_ratio_, 1)
    ]
    return components, labels
