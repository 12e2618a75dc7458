"""Groups of similar series in a fleet, such as hosts by role, and each group's median shape."""

import numpy as np
lazy from scipy.cluster.hierarchy import ward

from sweepengine.arrays import Floats, Int32s, Int64s
from sweepengine.methods.labelings import MISSING

_MAX_CLUSTERED_SERIES = 1000  # series; the others join the nearest group
_COMPONENTS = 10
_POWER_ITERATIONS = 2
_LEVEL_WEIGHT = 0.3  # of a factor e in level or noise, where unrelated shapes lie 1.4 apart
_MAX_CONSTANT_FRACTION = 0.25  # more constant series form a group; fewer are anomalies
_MIN_AXIAL_GAP, _MIN_RADIAL_GAP = 5.0, 1.2  # in axial deviations, and in radii
_MIN_SHAPE_GAP, _MIN_SIZE_GAP = 0.35, 0.08  # a correlation of 0.94, and a factor of 1.3


def assign_peer_groups(values: Floats) -> Int32s:
    """Return the group index of each row of series × steps: 0 is the largest, −2 a row of NaN.

    A series that resembles no group belongs to the nearest.
    """
    groups = np.full(len(values), MISSING, np.int32)
    rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    if not len(rows):
        return groups
    values = values[rows]
    varying = np.flatnonzero(np.ptp(values, axis=1) > 0)
    sample_rows = (
        varying
        if len(varying) >= (1 - _MAX_CONSTANT_FRACTION) * len(rows)
        else np.arange(len(rows))
    )
    if len(sample_rows) > _MAX_CLUSTERED_SERIES:
        # RandomState's stream is the same in every numpy; a stride could alias with the roles.
        sample_rows = np.random.RandomState(0).choice(
            sample_rows, _MAX_CLUSTERED_SERIES, replace=False
        )
    points = _embed_series(values, sample_rows)
    centres = [
        np.median(points[sample_rows[members]], axis=0)
        for members in _find_clusters(points[sample_rows])
    ]
    nearest = np.argmin([((points - centre) ** 2).sum(axis=1) for centre in centres], axis=0)
    groups[rows] = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest]
    return groups


def standardize_rows(values: Floats) -> Floats:
    """Standardize each row to mean 0 and standard deviation 1; a constant row becomes 0."""
    shapes: Floats = values - values.mean(axis=1, keepdims=True)
    extent = np.ptp(values, axis=1, keepdims=True)
    shapes /= np.where(extent > 0, extent, np.inf)  # first, so that squares stay in range
    deviation = np.sqrt(np.einsum("ij,ij->i", shapes, shapes) / shapes.shape[1])
    shapes /= np.where(deviation > 0, deviation, 1.0)[:, None]
    return shapes


def compute_median_shape(values: Floats) -> Floats:
    """Return the standardized median of the standardized rows."""
    sample = values[:: len(values) // _MAX_CLUSTERED_SERIES + 1]
    return np.asarray(standardize_rows(np.median(standardize_rows(sample), axis=0)[None])[0])


def _embed_series(values: Floats, sample_rows: Int64s) -> Floats:
    """Embed each series as the principal components of its shape, its level and its noise."""
    shapes = standardize_rows(values)
    shapes /= np.sqrt(shapes.shape[1])
    sample = shapes[sample_rows]
    axes = np.random.RandomState(0).normal(size=(shapes.shape[1], _COMPONENTS))
    for _ in range(_POWER_ITERATIONS + 1):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    noise = np.abs(np.diff(values, prepend=values[:, :1])).mean(axis=1)
    unit = np.median(noise[sample_rows]) or np.abs(values).max() or 1.0
    sizes = np.arcsinh(np.column_stack([values.mean(axis=1), 10 * noise]) / unit)
    return np.column_stack([shapes @ axes, _LEVEL_WEIGHT * sizes])


def _find_clusters(points: Floats) -> list[Int64s]:
    """Merge the points by Ward's method, except for groups that are separated by a gap."""
    min_size = 3 if len(points) < 30 else min(max(len(points) // 25, 4), 20)
    branches = [[np.array([point])] for point in range(len(points))]
    for left, right in ward(points)[:, :2].astype(int).tolist() if len(points) > 1 else ():
        smaller, larger = sorted((branches[left], branches[right]), key=_count_points)
        if _count_points(smaller) < min_size <= _count_points(larger) and len(larger) > 1:
            branches.append(larger)  # the small branch is later assigned to the nearest groups
        elif len(smaller) + len(larger) > 2 or (
            _count_points(smaller) >= min_size
            and _are_separated(points[smaller[0]], points[larger[0]])
        ):
            branches.append(smaller + larger)
        else:
            branches.append([np.concatenate(smaller + larger)])
    return branches[-1]


def _count_points(branch: list[Int64s]) -> int:
    return sum(map(len, branch))


def _are_separated(first: Floats, second: Floats) -> bool:
    has_shape_gap = _has_gap(first[:, :-2], second[:, :-2], _MIN_SHAPE_GAP)
    return has_shape_gap or _has_gap(first[:, -2:], second[:, -2:], _MIN_SIZE_GAP)


def _has_gap(first: Floats, second: Floats, min_distance: float) -> bool:
    centres = np.median(first, axis=0), np.median(second, axis=0)
    direction = centres[1] - centres[0]
    distance = float(np.linalg.norm(direction))
    if distance < min_distance:
        return False
    offsets = first - centres[0], second - centres[1]
    axial_spread = np.mean(
        [1.48 * np.median(np.abs(offset @ direction)) / distance for offset in offsets]
    )
    radius = np.mean([np.median(np.linalg.norm(offset, axis=1)) for offset in offsets])
    small_sample_factor = 1 + 3 / min(len(first), len(second))
    return bool(
        distance
        > small_sample_factor * max(_MIN_AXIAL_GAP * axial_spread, _MIN_RADIAL_GAP * radius)
    )
