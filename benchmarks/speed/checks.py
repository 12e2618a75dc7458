"""Whether another library's answer is ours. Each check raises `DisagreementError` if it is not."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.rivals import Cell, loop_labels
from sweepengine.arrays import Array, Floats

_EPS_ROUNDING = 1e-9
_SILHOUETTE_ROUNDING = 1e-6  # scikit-learn's distances between near-equal points are off by 1e-8
_TIED_TREES = 0.99


class DisagreementError(Exception):
    """A baseline's answer differs from ours, so comparing their times would mean nothing."""


def check_silhouette(ours: float, theirs: float) -> None:
    if not np.isclose(ours, theirs, rtol=0, atol=_SILHOUETTE_ROUNDING, equal_nan=True):
        raise DisagreementError(f"our silhouette is {ours}, the baseline's {theirs}")


def check_loop(method: str, points: Floats, cell: Cell, ours: Array, theirs: Array) -> None:
    if method == "dbscan":
        _check_dbscan(np.array_equal, points, cell, ours, theirs)
    elif method == "hdbscan":
        check_hdbscan(cell, ours, theirs)
    elif points.shape[1] == 1 and inertia(points, ours) > inertia(points, theirs) * (1 + 1e-9):
        raise DisagreementError(f"scikit-learn beats our optimal k-means at {cell}")


def check_dbscan_peer(points: Floats, cell: Cell, ours: Array, theirs: Array) -> None:
    """The peers number clusters and settle contested border points in their own ways."""

    def alike(one: Array, other: Array) -> bool:
        return np.array_equal(one < 0, other < 0) and len(set(one)) == len(set(other))

    _check_dbscan(alike, points, cell, ours, theirs)


def check_hdbscan(cell: Cell, ours: Array, theirs: Array) -> None:
    """Core distances tie edges, so a few points may rightly fall either way."""
    if (agreement := adjusted_rand_score(ours, theirs)) < _TIED_TREES:
        raise DisagreementError(f"HDBSCAN's adjusted Rand index is {agreement:.3f} at {cell}")


def inertia(points: Floats, labels: Array) -> float:
    clusters = (points[labels == label] for label in np.unique(labels))
    return float(sum(len(cluster) * cluster.var(axis=0).sum() for cluster in clusters))


def _check_dbscan(
    same: Callable[[Array, Array], bool], points: Floats, cell: Cell, ours: Array, theirs: Array
) -> None:
    if same(ours, theirs):
        return
    # A pair within rounding of eps may fall either way; the default grid ends on such a pair.
    below, above = (
        loop_labels("dbscan", points, {**cell, "eps": cell["eps"] * (1 + nudge)})
        for nudge in (-_EPS_ROUNDING, _EPS_ROUNDING)
    )
    if not all(same(labels, below) or same(labels, above) for labels in (ours, theirs)):
        raise DisagreementError(f"DBSCAN's labels differ at {cell}")
