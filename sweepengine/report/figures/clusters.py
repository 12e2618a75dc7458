"""One cell's clusters: over time, or in a plane with hulls and centroids."""

from typing import Any

import numpy as np
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.lines import Line2D
lazy from scipy.spatial import ConvexHull, QhullError

from sweepengine.arrays import Bools, Floats, Int32s, Int64s
from sweepengine.methods.centroids import compute_centroids
from sweepengine.methods.labelings import NOISE
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import select_cell
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.result import Result
from sweepengine.query.scope import require_methods
from sweepengine.query.stored import StoredSeries
from sweepengine.report.features import project_to_plane, subtract_trend
from sweepengine.report.figures import style
from sweepengine.report.figures.downsampled import downsample_dots, draw_dots
from sweepengine.report.figures.time_ticks import configure_time_ticks, convert_to_matplotlib
from sweepengine.report.figures.titles import format_title, load_series
from sweepengine.report.labels import format_cell
from sweepengine.report.time_axis import build_series_axis

_MAX_HULLS = 100
_MAX_LEGEND_CLUSTERS = 6
_NOISE_STYLE = {"color": style.GREY, "marker": "x", "markersize": 4.5}
_OUTLIER_STYLE = style.OUTLIER_RING | {"markersize": 9}
_CENTROID_STYLE: dict[str, Any] = {
    "color": style.BLACK,
    "marker": "P",
    "markersize": 9,
    "markeredgecolor": "white",
}


def draw_clusters(
    result: Result,
    name: str | None = None,
    ax: Axes | None = None,
    *,
    over_time: bool = False,
    rule: str | None = None,
    sensitivity: float | None = None,
    threshold: float | None = None,
    n: int | None = None,
    **choice: Any,
) -> Axes:
    """Draw the clusters of a series' best cell, or of the cell that `choice` means.

    One feature is drawn over time. Two are drawn in their plane, with each cluster's convex hull
    and centroid, and more in the plane of their first two principal components. The outliers of
    the chosen rule are ringed.

    Parameters
    ----------
    result, name, ax
        As for `series`.
    over_time
        For several features: draw each point's cluster against time.
    rule, sensitivity, threshold, n
        What makes an outlier, as for `Result.outliers`.
    **choice
        As for `Result.labels`: `method`, `criterion`, constraints, preparation settings such as
        `transform="log"`, or parameters such as `k=3`.
    """
    series = load_series(result, name)
    require_methods(series.store)
    cell = select_cell(series, SelectionSpec.of(series.store, **choice))
    outlier_rule = Rule.of(
        series.store, rule, sensitivity=sensitivity, threshold=threshold, n=n, **choice
    )
    flagged = outlier_rule.judge(series).flagged & (cell.labels() >= NOISE)
    labels, in_plane = cell.labels(), series.values.shape[1] > 1 and not over_time
    ax = style.get_or_create_axes(ax, style.SQUARE_SIZE if in_plane else style.WIDE_SIZE)
    draw_points = _draw_plane if in_plane else _draw_over_time
    x_label, y_label = draw_points(ax, cell.series, labels, flagged)
    parameters = (
        axis.choices[int(value)] if axis.choices else int(value) if axis.integer else value
        for axis, value in zip(cell.method.axes, cell.parameters(), strict=True)
    )
    heading = format_title(series, format_cell(cell.method, parameters))
    return style.decorate_axes(
        ax, heading, x_label, y_label, _build_legend(labels, flagged, in_plane)
    )


def _draw_over_time(
    ax: Axes, series: StoredSeries, labels: Int32s, flagged: Bools
) -> tuple[str, str]:
    axis = build_series_axis(series, series.rows)
    if series.values.shape[1] == 1:
        values, (y_label,) = subtract_trend(series)
        y = values[axis.rows, 0]
    else:
        y, y_label = labels[axis.rows].astype(np.float64), "cluster"
        ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    _draw_points(
        ax, convert_to_matplotlib(axis.coordinates), y, labels[axis.rows], flagged[axis.rows]
    )
    configure_time_ticks(ax, axis)
    return axis.label, y_label


def _draw_plane(ax: Axes, series: StoredSeries, labels: Int32s, flagged: Bools) -> tuple[str, str]:
    labels, (points, (x_label, y_label)) = labels[series.rows], project_to_plane(series)
    _draw_points(ax, points[:, 0], points[:, 1], labels, flagged[series.rows])
    largest = _sort_labels_by_size(labels)[:_MAX_HULLS]
    for label in largest:
        color = style.get_cluster_style(label)["color"]
        hull = _compute_hull(points[labels == label])
        ax.fill(*hull.T, facecolor=(color, 0.12), edgecolor=(color, 0.7))
    ax.plot(*compute_centroids(points, labels)[largest].T, linestyle="", **_CENTROID_STYLE)
    return x_label, y_label


def _draw_points(ax: Axes, x: Floats, y: Floats, labels: Int32s, flagged: Bools) -> None:
    """Use one artist per style, so that the cost does not grow with the cluster count."""
    styles = np.where(labels == NOISE, NOISE, labels % style.CLUSTER_STYLE_COUNT)
    for style_index in _sort_labels_by_size(styles):
        has_style = styles == style_index
        draw_dots(ax, x[has_style], y[has_style], **style.get_cluster_style(style_index))
    draw_dots(ax, x[styles == NOISE], y[styles == NOISE], **_NOISE_STYLE)
    draw_dots(ax, x[flagged], y[flagged], label="outlier", **_OUTLIER_STYLE)


def _sort_labels_by_size(labels: Int32s) -> Int64s:
    """Return the cluster labels in descending order of cluster size."""
    sizes = np.bincount(labels[labels >= 0])
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def _compute_hull(points: Floats) -> Floats:
    low, high = points.min(axis=0), points.max(axis=0)
    points = np.column_stack(downsample_dots(*points.T, *zip(low, high, strict=True)))
    try:
        vertices: Int64s = ConvexHull((points - low) / np.where(high > low, high - low, 1)).vertices
    except QhullError:  # the points are collinear
        vertices = np.lexsort(points.T)[[0, -1]]
    return points[vertices]


def _build_legend(labels: Int32s, flagged: Bools, with_centroids: bool) -> list[Artist]:
    cluster_labels = np.sort(_sort_labels_by_size(labels)).tolist()
    if len(cluster_labels) > _MAX_LEGEND_CLUSTERS:
        entries = {f"{len(cluster_labels):,} clusters": style.get_cluster_style(0)}
    else:
        names = [f"cluster {label}" for label in cluster_labels[:1]] + [
            *map(str, cluster_labels[1:])
        ]
        entries = dict(zip(names, map(style.get_cluster_style, cluster_labels), strict=True))
    entries = {text: marker | {"markersize": 6} for text, marker in entries.items()}
    if noise_count := np.count_nonzero(labels == NOISE):
        entries[f"noise ({noise_count:,})"] = _NOISE_STYLE
    if outlier_count := np.count_nonzero(flagged):
        entries[f"outlier ({outlier_count:,})"] = _OUTLIER_STYLE
    if with_centroids and cluster_labels:
        entries["centroid"] = _CENTROID_STYLE
    return [Line2D([], [], linestyle="", label=text, **marker) for text, marker in entries.items()]
