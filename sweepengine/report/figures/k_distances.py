"""The k-distance curve, whose knee is the classic choice of eps."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import get_best_variant
from sweepengine.query.result import Result
from sweepengine.report.figures import style
from sweepengine.report.figures.downsampled import draw_line
from sweepengine.report.figures.titles import format_title, load_series
from sweepengine.report.labels import append_unit, format_parameter, get_distance_unit


def draw_k_distances(
    result: Result,
    name: str | None = None,
    ax: Axes | None = None,
    *,
    k: int | None = None,
    method: str | None = None,
    **variant: Any,
) -> Axes:
    """Draw each point's distance to its k-th nearest point, in ascending order, and the knee.

    Parameters
    ----------
    result, name, ax
        As for `series`.
    k, method, **variant
        As for `Result.k_distances`. The method decides the metric, and settings such as
        `transform="log"` the preparation.
    """
    series = load_series(result, name)
    k = min(2 * series.values.shape[1], len(series.rows)) if k is None else k
    curve = result.k_distances(name, k, method, **variant)
    ax = style.get_or_create_axes(ax, style.SQUARE_SIZE)
    rank, distance = (curve[key].to_numpy(np.float64) for key in ("rank", "distance"))
    draw_line(ax, rank, distance, color=style.BLUE)
    knee = curve["knee"].argmax()
    ax.axhline(distance[knee], color=style.GREY, linewidth=0.8, linestyle=":")
    label = f"knee at {format_parameter(distance[knee], 3)}"
    ax.plot(rank[knee], distance[knee], "D", color=style.VERMILION, label=label)
    choice = SelectionSpec.of(series.store, method, **variant)
    metric = next(filter(None, (swept.settings.get("metric") for swept in choice.methods)), None)
    preparation = get_best_variant(series, choice).preparation
    y_label = append_unit("k-distance", get_distance_unit(preparation, metric, series.about.units))
    title = format_title(series, f"k-distances, k={k}")
    return style.decorate_axes(ax, title, "points, by k-distance", y_label)
