"""Fitting an estimator for one cell. This runs in child processes, so its imports are few."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
lazy from sklearn.base import clone

from sweepengine.arrays import Array, Floats
from sweepengine.methods.labelings import NOISE

_SEED = 0


def fit_cells(
    estimator: Any, cells: Sequence[Mapping[str, Any]], points: Floats
) -> Iterator[Array | str]:
    """Yield each cell's labels, or the error that its fit raised."""
    for cell in cells:
        try:
            with warnings.catch_warnings(action="ignore"):
                labels = fit_labels(configure_estimator(estimator, cell), points)
        except (Exception, SystemExit) as error:
            yield f"{type(error).__name__}: {error}"
        else:
            yield labels


def configure_estimator(estimator: Any, cell: Mapping[str, Any]) -> Any:
    """Copy `estimator` with a cell's parameters, and with a seed for each unset `random_state`."""
    model = clone(estimator)
    model.set_params(**{name: clone(value, safe=False) for name, value in cell.items()})
    seeds = {
        name: _SEED
        for name, value in model.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    }
    model.set_params(**seeds)
    return model


def fit_labels(model: Any, points: Floats) -> Array:
    # Each call gets a copy, as an estimator may work in place.
    if hasattr(model, "fit_predict"):
        return _normalize_labels(model.fit_predict(points.copy()), len(points))
    model.fit(points.copy())
    last_step = model.steps[-1][1] if hasattr(model, "steps") else model
    labels = last_step.labels_ if hasattr(last_step, "labels_") else model.predict(points.copy())
    return _normalize_labels(labels, len(points))


def _normalize_labels(raw_labels: Any, n_points: int) -> Array:
    """Return the estimator's labels if they are valid cluster indices, else their ranks."""
    labels = np.asarray(raw_labels)
    if labels.shape != (n_points,):
        raise ValueError(f"it gave labels of shape {labels.shape} for {n_points} points")
    if labels.dtype.kind not in "iuf":
        return np.unique(labels, return_inverse=True)[1]
    if (labels != np.floor(labels)).any():
        raise ValueError("it gave labels that are not whole numbers")
    is_clustered = labels >= 0
    clustered = labels[is_clustered]
    if labels.max() >= n_points:
        clustered = np.unique(clustered, return_inverse=True)[1]
    normalized = np.full(n_points, NOISE)
    normalized[is_clustered] = clustered
    return normalized
