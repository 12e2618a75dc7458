"""Reconstruction of grids from their stored settings."""

from collections.abc import Callable, Mapping
from typing import Any

from sweepengine.methods.grid import Grid
from sweepengine.methods.grids.dbscan import DBSCANGrid
from sweepengine.methods.grids.description import is_equivalent
from sweepengine.methods.grids.estimator import EstimatorGrid
from sweepengine.methods.grids.hdbscan import HDBSCANGrid
from sweepengine.methods.grids.kmeans import DEFAULT_K, KMeansGrid

_KINDS: dict[str, Callable[..., Grid]] = {
    "dbscan": DBSCANGrid,
    "kmeans": KMeansGrid,
    "hdbscan": HDBSCANGrid,
}


def rebuild_grid(name: str, settings: Mapping[str, Any]) -> Grid | None:
    """Rebuild the grid with these `settings`. Return None for an estimator, which is not stored."""
    arguments = dict(settings)
    kind = _KINDS.get(arguments.pop("kind"))
    if arguments.pop("as_needed", False):
        del arguments["k"]
    return kind(**arguments, name=name) if kind else None


def resolve_resumed_grid(grid: Grid, settings: Mapping[str, Any]) -> Grid:
    """Return the grid with which to resume a stored method that has these `settings`.

    Where a default has changed since the store was made, the store keeps the former one, so that
    all its series are treated alike.
    """
    if isinstance(grid, KMeansGrid) and grid.as_needed and settings.get("k") == list(DEFAULT_K):
        return KMeansGrid(DEFAULT_K, restarts=grid.restarts, seed=grid.seed, name=grid.name)
    if isinstance(grid, EstimatorGrid) and grid.asked_units is None:
        prepared = EstimatorGrid(grid.estimator, grid.param_grid, grid.name, input_units=False)
        if is_equivalent(settings, prepared.settings()):
            return prepared
    return grid
