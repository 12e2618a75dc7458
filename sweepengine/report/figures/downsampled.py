"""Line and scatter plots that are downsampled to the figure's resolution.

They are downsampled again when the axis limits change, so zooming in shows each point.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import FillBetweenPolyCollection
lazy from matplotlib.lines import Line2D

from sweepengine.arrays import Floats, Int64s
from sweepengine.report.downsampling import Limits, select_extrema, select_one_per_pixel

_BIN_COUNT = 3000  # more than a figure's width in pixels
_RASTER_RESOLUTION = 400  # pixels per side; a pixel is smaller than a marker
_MAX_EXACT_POINTS = 2 * _BIN_COUNT


def draw_line(ax: Axes, x: Floats, y: Floats, **style: Any) -> None:
    """Join the points, whose `x` ascends. A missing `y` breaks the line."""

    def update_line(line: Line2D, x_limits: Limits, _: Limits) -> None:
        indices = _select_visible(x, y, x_limits)
        line.set_data(x[indices], y[indices])
        is_missing = np.pad(np.isnan(y[indices]), 1, constant_values=True)
        line.set_markevery(
            np.flatnonzero(is_missing[:-2] & is_missing[2:]).tolist()
        )  # isolated points

    _plot_with_updates(ax, x, y, update_line, {"marker": ".", "markersize": 3, **style})


def draw_band(ax: Axes, x: Floats, lower: Floats, upper: Floats, **style: Any) -> None:
    """Fill between `lower` and `upper` along an ascending `x`, without widening the axis limits."""

    def select_visible(x_limits: Limits) -> tuple[Floats, Floats, Floats]:
        indices = np.union1d(*(_select_visible(x, y, x_limits) for y in (lower, upper)))
        return x[indices], np.ma.masked_invalid(lower[indices]), upper[indices]

    band = FillBetweenPolyCollection("x", *select_visible((x[0], x[-1])), linewidth=0, **style)
    ax.add_collection(band, autolim=False)
    if len(x) > _MAX_EXACT_POINTS:
        ax.callbacks.connect(
            "xlim_changed", lambda _: band.set_data(*select_visible(ax.get_xlim()))
        )


def _select_visible(x: Floats, y: Floats, x_limits: Limits) -> Int64s:
    """Return the indices that draw the line within `x_limits`, downsampled if they are many."""
    if len(x) <= _MAX_EXACT_POINTS:
        return np.arange(len(x))
    first, last = x.searchsorted(sorted(x_limits))
    indices = np.arange(max(first - 1, 0), min(last + 1, len(x)))
    if len(indices) <= _MAX_EXACT_POINTS:
        return indices
    return indices[select_extrema(x[indices], y[indices], _BIN_COUNT)]


def draw_dots(ax: Axes, x: Floats, y: Floats, **style: Any) -> None:
    """Mark the points, which are all finite."""

    def update_line(line: Line2D, x_limits: Limits, y_limits: Limits) -> None:
        line.set_data(*downsample_dots(x, y, x_limits, y_limits))

    _plot_with_updates(
        ax, x, y, update_line, {"linestyle": "", "rasterized": len(x) > 1000, **style}
    )


def downsample_dots(
    x: Floats, y: Floats, x_limits: Limits, y_limits: Limits
) -> tuple[Floats, Floats]:
    """Return all points, or above `_MAX_EXACT_POINTS` one per pixel within the limits."""
    indices = (
        select_one_per_pixel(x, y, x_limits, y_limits, _RASTER_RESOLUTION)
        if len(x) > _MAX_EXACT_POINTS
        else slice(None)
    )
    return x[indices], y[indices]


def _plot_with_updates(
    ax: Axes,
    x: Floats,
    y: Floats,
    update_line: Callable[[Line2D, Limits, Limits], None],
    style: dict[str, Any],
) -> None:
    if np.isnan(y).all():
        return
    data_limits = (x.min(), x.max()), (np.nanmin(y), np.nanmax(y))
    (line,) = ax.plot(*data_limits, **style)
    current_limits = data_limits
    update_line(line, *current_limits)

    def handle_limit_change(_: Axes) -> None:
        nonlocal current_limits
        x_limits, y_limits = (
            (max(min(limits), low), min(max(limits), high))
            for limits, (low, high) in zip(ax.viewLim.get_points().T, data_limits, strict=True)
        )
        if (x_limits, y_limits) != current_limits:
            current_limits = x_limits, y_limits
            update_line(line, *current_limits)

    if len(x) > _MAX_EXACT_POINTS:
        ax.callbacks.connect("xlim_changed", handle_limit_change)
        ax.callbacks.connect("ylim_changed", handle_limit_change)
