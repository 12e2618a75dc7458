"""From scores to a verdict: the one threshold, and the kind of each outlier.

Queries import this module, so it stays clear of numba.
"""

import math
from numbers import Real

import numpy as np

from sweepengine.arrays import Array, Bools, Floats
from sweepengine.errors import InputError
from sweepengine.kernels.outliers.geometry_nd import kth_distances, sample_of

_GROUP_CLOSENESS = 4  # times closer to another outlier than to any ordinary point
_INFINITIES = np.array([-np.inf, np.inf])
_ORDINARY_POINTS = 4096  # enough to tell, in several features, how far the ordinary points are


def threshold(sensitivity: float = 1.0) -> float:
    """The score above which a point is an outlier, the same in every series.

    Parameters
    ----------
    sensitivity
        Above 0. At 2 the fence is half as far from the series' bulk, at 0.5 twice as far.
    """
    if not isinstance(sensitivity, Real) or not 0 < sensitivity < math.inf:
        raise InputError(
            f"sensitivity must be a finite number above 0, not {sensitivity!r}. "
            "The default is 1; 2 flags more points and 0.5 fewer."
        )
    return 1 / float(sensitivity)


def outlier_kinds(points: Floats, flagged: Bools) -> Array:
    """For each flagged point of one series, in row order: "run", "group" or "alone".

    A point is in a run if the row before or after it is flagged too, and otherwise in a group if
    it is much closer in value to another flagged point than to any ordinary one.

    Parameters
    ----------
    points
        The prepared points, rows × features. Rows with a missing value are passed over.
    flagged
        One verdict per row.
    """
    rows = np.flatnonzero(flagged)
    kinds = np.full(len(rows), "alone")
    if len(rows) < 2:
        return kinds
    adjacent = np.zeros(len(rows) + 1, np.bool_)
    adjacent[1:-1] = rows[1:] - rows[:-1] == 1
    in_run = adjacent[1:] | adjacent[:-1]
    if not in_run.all():
        points = points.reshape(len(points), -1)
        ordinary = points.compress(~(flagged | np.isnan(points).any(axis=1)), axis=0)
        complete = ~np.isnan(points[rows]).any(axis=1)
        if len(ordinary) and complete.sum() > 1:
            measure = _gaps_1d if points.shape[1] == 1 else _gaps_nd
            to_outlier, to_ordinary = measure(points[rows[complete]], ordinary)
            kinds[np.flatnonzero(complete)[to_outlier * _GROUP_CLOSENESS < to_ordinary]] = "group"
    kinds[in_run] = "run"
    return kinds


def _gaps_1d(outliers: Floats, ordinary: Floats) -> tuple[Floats, Floats]:
    """Each outlier's distance to the nearest other outlier, and to the nearest ordinary point."""
    values = outliers[:, 0]
    own, others = _sorted_between_infinities(values), _sorted_between_infinities(ordinary[:, 0])
    at, above = own.searchsorted(values), others.searchsorted(values)
    return (
        np.minimum(values - own[at - 1], own[at + 1] - values),
        np.minimum(values - others[above - 1], others[above] - values),
    )


def _sorted_between_infinities(values: Floats) -> Floats:
    ascending = np.concatenate([values, _INFINITIES])
    ascending.sort()
    return ascending


def _gaps_nd(outliers: Floats, ordinary: Floats) -> tuple[Floats, Floats]:
    to_ordinary = kth_distances(outliers, sample_of(ordinary, _ORDINARY_POINTS), [1])
    return kth_distances(outliers, outliers, [2])[0], to_ordinary[0]
