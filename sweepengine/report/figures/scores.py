"""A method's scores over its grid: a heat map for two parameters, a curve for one."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import colormaps
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.patches import Patch, PathPatch
lazy from matplotlib.path import Path

from sweepengine.arrays import Array, Bools, Floats
from sweepengine.methods.scoring.names import AUTO, SILHOUETTES
from sweepengine.query.cells.alternatives import select_alternatives
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.cells.one_series import find_cell, select_finished_methods
from sweepengine.query.cells.tables import CellTables
from sweepengine.query.result import Result
from sweepengine.query.scope import require_methods
from sweepengine.query.stored import StoredSeries
from sweepengine.report.figures import style
from sweepengine.report.figures.titles import format_title, load_series
from sweepengine.report.labels import (
    append_unit,
    format_cell,
    format_count,
    format_parameter,
    get_distance_unit,
)
from sweepengine.store.methods import Method

_MAX_TICKS = 10
_RANK_COLORS = (style.VERMILION, style.BLACK, "#B8327F")  # the winner, and the two runners-up
_RANK_MARKERS = (("*", 15, "winner"), ("o", 8, "second"), ("D", 7, "third"))
_HATCH = {
    "hatch": "////",
    "facecolor": (1, 1, 1, 0.6),
    "edgecolor": (0, 0, 0, 0.45),
    "linewidth": 0,
}


@dataclass(frozen=True)
class _ParameterAxis:
    """A parameter along one axis of the figure, with its distinct values evenly spaced."""

    label: str
    ticks: list[str]
    tick_indices: Array  # of each cell


@dataclass(frozen=True)
class _Surface:
    """The cell shown at each position, with an array dimension per parameter axis."""

    score: Floats
    ruled_out: Bools  # scored, but against the constraints
    clustering: Array  # 0 for the winner's, 1 and 2 for the runners-up's, and otherwise −1


def draw_scores(
    result: Result, name: str | None = None, ax: Axes | None = None, **choice: Any
) -> Axes:
    """Draw the score of every cell of one method, and how stable the choice is.

    The winner and the two best different clusterings are marked, with the cells that give each.

    Two parameters that vary give a heat map, such as eps × min_samples, and one gives a curve,
    such as score against k. With more, each position shows the best over the others.

    Parameters
    ----------
    result, name, ax
        As for `series`.
    **choice
        As for `Result.scores`. `method` is the first swept by default. Of several preparations,
        that of its best cell is drawn, unless settings such as `transform="log"` select another.
        A parameter such as `min_samples=5` takes that slice of the grid.
    """
    series = load_series(result, name)
    require_methods(series.store)
    selection = SelectionSpec.of(series.store, **choice)
    method, criterion = _select_variant(series, selection), selection.criterion
    choice |= {"method": method.grid_name, **method.variant}
    table = result.scores(series.name, **choice)
    varying = [key for key in method.parameters if table[key].map(str).nunique() > 1]
    unit = get_distance_unit(method.preparation, method.settings.get("metric"), series.about.units)
    axes = [_build_parameter_axis(table[key], unit) for key in varying[:2] or method.parameters[:1]]
    surface = _build_surface(series, replace(selection, methods=(method,)), axes)
    score_label = _format_score_label(selection, bool(table["estimated"].any()))

    ax = style.get_or_create_axes(ax, style.SQUARE_SIZE)
    if len(axes) == 2:
        colormap_name = "viridis" if selection.sign > 0 else "viridis_r"  # brighter is better
        legend = _draw_map(ax, surface, score_label, colormap_name)
    else:
        legend = _draw_curve(ax, surface)
    for figure_axis, axis in zip((ax.xaxis, ax.yaxis), axes, strict=False):
        max_tick_count = min(_MAX_TICKS, 50 // (max(map(len, axis.ticks)) + 2))
        step = math.ceil(len(axis.ticks) / max_tick_count)
        figure_axis.set_ticks(range(0, len(axis.ticks), step), axis.ticks[::step])

    heading = f"{method.label}, no winner"
    top_clusterings = result.top(series.name, len(_RANK_COLORS), **choice).astype(object)
    cells = table[list(method.parameters)].map(str)
    markers = []
    for rank, (_, clustering_row) in enumerate(top_clusterings.iterrows()):
        parameters = clustering_row[list(method.parameters)]
        row = int((cells == parameters.map(str)).all(axis=1).argmax())
        position = [*(axis.tick_indices[row] for axis in axes), clustering_row[criterion]]
        markers.append(_mark_clustering(ax, rank, clustering_row, position[:2], surface))
        if rank == 0:
            heading = format_cell(method, parameters)
    y_label = axes[1].label if len(axes) == 2 else score_label
    title = format_title(series, heading)
    return style.decorate_axes(ax, title, axes[0].label, y_label, markers + legend)


def _select_variant(series: StoredSeries, choice: SelectionSpec) -> Method:
    """Return the variant of the first method that holds its best cell, or else its first."""
    grid_name = choice.methods[0].grid_name
    variants = tuple(method for method in choice.methods if method.grid_name == grid_name)
    choice = select_finished_methods(series, replace(choice, methods=variants))
    cell = find_cell(series, choice)
    return cell.method if cell else choice.methods[0]


def _format_score_label(choice: SelectionSpec, is_estimated: bool) -> str:
    label = "auto score" if choice.criterion == AUTO else style.escape_label(choice.criterion)
    if is_estimated and choice.criterion in SILHOUETTES:
        label += ", estimated"
    return f"{label} (lower is better)" if choice.sign < 0 else label


def _build_parameter_axis(values: pd.Series, distance_unit: str) -> _ParameterAxis:
    if values.dtype.kind in "iuf":
        distinct, tick_indices = np.unique(values, return_inverse=True)
    else:
        tick_indices, distinct = pd.factorize(values.map(str))
    label = append_unit(str(values.name), distance_unit if values.name == "eps" else "")
    for digits in range(3, 17):  # the fewest digits that keep the values distinct
        ticks = [format_parameter(value, digits) for value in distinct]
        if len(set(ticks)) == len(ticks):
            break
    return _ParameterAxis(label, [style.escape_label(tick, 20) for tick in ticks], tick_indices)


def _build_surface(
    series: StoredSeries, choice: SelectionSpec, parameter_axes: list[_ParameterAxis]
) -> _Surface:
    """Take the best cell at each position, preferring cells that meet the constraints."""
    tables = CellTables(series.store, choice.methods[0], np.array([series.position]), choice)
    is_listed = (tables.matching(choice) & tables.swept())[0]  # the rows of `Result.scores`
    score = tables[choice.criterion][0, is_listed]
    candidate = tables.compute_objectives(choice)[0, is_listed] > -np.inf
    clustering = select_alternatives([tables], choice, len(_RANK_COLORS)).clustering[0][
        0, is_listed
    ]
    # The first of tied cells wins, so it must sort last.
    objective = np.nan_to_num(choice.sign * score, nan=-np.inf)
    order = np.lexsort((-np.arange(len(score)), objective, candidate))
    best = np.zeros([len(parameter_axis.ticks) for parameter_axis in parameter_axes], np.int64)
    np.maximum.at(
        best,
        tuple(parameter_axis.tick_indices[order] for parameter_axis in parameter_axes),
        np.arange(len(order)),
    )
    cell_indices = order[best]
    return _Surface(
        score[cell_indices],
        ~candidate[cell_indices] & ~np.isnan(score[cell_indices]),
        clustering[cell_indices],
    )


def _mark_clustering(
    ax: Axes, rank: int, clustering_row: pd.Series, position: list[float], surface: _Surface
) -> Artist:
    """Mark a clustering's best cell, and outline or ring all the cells that give it."""
    color, is_same = _RANK_COLORS[rank], surface.clustering == rank
    foreground: dict[str, Any] = {"color": color, "clip_on": False, "zorder": 5 - rank / 10}
    cells = {"label": f"_cells of {rank + 1}", **foreground}
    if is_same.ndim == 2:
        ax.plot(*_compute_outline(is_same).T, linewidth=1.2 if rank else 1.8, **cells)
    elif is_same.sum() > 1:
        ax.plot(
            np.flatnonzero(is_same), surface.score[is_same], "o", fillstyle="none", ms=9, **cells
        )
    share = f"{clustering_row['share']:.0%}" if clustering_row["share"] >= 0.01 else "<1%"
    description = f"{format_count(clustering_row['n_clusters'], 'cluster')}, {share} of cells"
    marker, size, name = _RANK_MARKERS[rank]
    marker_style: dict[str, Any] = {"markersize": size, "markeredgecolor": "white", **foreground}
    return ax.plot(*position, marker, label=f"{name}: {description}", **marker_style)[0]


def _draw_curve(ax: Axes, surface: _Surface) -> list[Artist]:
    tick_indices, score = np.arange(len(surface.score)), surface.score
    ax.plot(tick_indices, score, color=style.BLUE, marker="o", markersize=4)
    ax.set_xlim(-0.5, len(tick_indices) - 0.5)
    if not (ruled_out := surface.ruled_out).any():
        return []
    x, y = tick_indices[ruled_out], score[ruled_out]
    return [*ax.plot(x, y, "x", color=style.GREY, ms=8, label="ruled out")]


def _draw_map(ax: Axes, surface: _Surface, score_label: str, colormap_name: str) -> list[Artist]:
    colors = colormaps[colormap_name].with_extremes(bad=style.MISSING_COLOR)
    image = ax.imshow(surface.score.T, colors, aspect="auto", interpolation="none", origin="lower")
    legend: list[Artist] = []
    if not np.isnan(surface.score).all():
        ax.figure.colorbar(image, ax=ax, label=score_label)
    if surface.ruled_out.any():
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
        squares = np.argwhere(surface.ruled_out)[:, None] + corners
        path = Path.make_compound_path_from_polys(squares)
        legend.append(ax.add_artist(PathPatch(path, label="ruled out", **_HATCH)))
    if np.isnan(surface.score).any():
        legend.append(Patch(color=style.MISSING_COLOR, label="no score"))
    return legend


def _compute_outline(inside: Bools) -> Floats:
    """Return the boundary of the mask `inside` as line segments separated by NaN."""
    padded = np.pad(inside, 1)
    segment = np.array([[0, 0], [0, 1], [0, np.nan]])
    vertical = np.argwhere(np.diff(padded, axis=0)[:, 1:-1])[:, None] + segment
    horizontal = np.argwhere(np.diff(padded, axis=1)[1:-1])[:, None] + segment[:, ::-1]
    return np.asarray(np.concatenate([vertical, horizontal]).reshape(-1, 2) - 0.5)
