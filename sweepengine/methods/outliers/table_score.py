"""The outlier score of the rows of a table, whatever their order.

A row is an outlier if one of its values lies beyond its column's fence, or if it is unusually far
from its nearest rows: alone, in a small group or between clusters. The other rows are ranked below
1 by the radii of a small, a middling and a large neighbourhood together.

Tables are held as columns × rows here, since numpy is several times faster along the long axis.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Bools, Floats
from sweepengine.kernels.geometry.moments import compute_moments, compute_squared_distances
from sweepengine.kernels.geometry.nearest import find_nearest_keys
from sweepengine.kernels.outliers.column_fences import find_fences, measure_columns
from sweepengine.kernels.outliers.table_rows import fill_radii, standardise
from sweepengine.methods.outliers.band import Residuals

GREATEST_SCORE = 1e30  # scores are stored as float32
_FALSE_ALARMS = 0.01  # share of Gaussian tables with a flag, by values and by distances each
_FEWEST_ROWS = 8  # for distances to tell anything
_REFERENCE_ROWS, _FAR_REFERENCE_ROWS = 1024, 128
_NEAR = 5  # reference rows in the small neighbourhood
_GROUP_SHARE, _FAR_SHARE = 0.03, 0.1  # of the reference rows, in the other two
_MOST_IN_GROUPS = 0.06  # a greater share of rows in small groups is the table's structure
_VOID_CAUTION, _NARROWEST_VOID = 1.2, 0.4  # the second in standard deviations
_ELONGATED = 3.0  # one axis' variance over that of any other, from which rows lie along a line
_TAIL_SHARE = 0.6  # of the way to the centre, within which a tail's rows have their neighbours
_FARTHEST = 1e6  # in standard scores; keeps their squares precise
_DRAWN_IN = 0.7  # how much of a long tail's bend is undone
_RIDGE = 0.1  # variance added in every direction before whitening
_MOST_WHITENED = 256  # features
_TYPICAL_SCORE = 0.1
_VALUE_FADE = 8  # this power leaves the ranking to the distances, except close to a column's fence
_CLUSTER_SHARE, _CLUSTER_ROWS = 0.04, 5  # the least size of a cluster
_CLUSTER_WIDTH = 4.0  # the greatest, in interquartile ranges of the other rows
_MOST_OUTLIERS = 0.22  # a greater share beyond the fences makes any compact group a cluster
_MOST_BEYOND = 0.3
_ROWS_AT_ONCE = 2**12
_NORMAL = NormalDist()


class _Columns(NamedTuple):
    ascending: Floats
    median: Floats
    scale: Floats  # about the standard deviation inside the fences; infinite for a constant
    step: Floats  # the least difference between two values
    fences: Floats  # lower and upper × columns
    bends: Floats  # likewise: how much longer than a Gaussian's each tail is


def table_scores(values: Floats, new: Floats | None = None) -> Floats:
    """One score per row of a table in any units; above 1 is an outlier.

    A row with missing values is scored on the values it has, and one with none gets NaN. If `new`
    rows are given, the scores are theirs, against the table alone.
    """
    return fit_table(values, new)[0]


def fit_table(values: Floats, new: Floats | None = None) -> tuple[Floats, Residuals]:
    """Return the `table_scores`, and each value's residual from its column's median and fences."""
    given = np.array((values if new is None else np.concatenate([values, new])).T, float, order="C")
    n = len(values)
    columns = _describe(given[:, :n], given[:, :n])
    by_value, complete = standardise(
        given, columns.median, columns.scale, columns.fences, _FARTHEST
    )
    by_value /= (widening := _widening(by_value[:n]))
    scores: Floats = np.where(by_value > 1, by_value, np.minimum(by_value, 1) ** _VALUE_FADE)
    ordinary = by_value[:n][complete[:n]] <= 1
    if np.count_nonzero(ordinary) >= _FEWEST_ROWS:
        standard = (
            given if np.count_nonzero(complete) == len(complete) else given.compress(complete, 1)
        )
        by_distance = _distance_scores(standard, columns, ordinary)
        scores[complete] = np.maximum(scores[complete], by_distance)
    with np.errstate(over="ignore", invalid="ignore"):  # beyond float32, the band is infinite
        residual = ((values if new is None else new) - columns.median).astype(np.float32)
        margins = (widening * np.abs(columns.fences - columns.median)).astype(np.float32)
    residuals = Residuals(residual, *(np.broadcast_to(side, residual.shape) for side in margins))
    return np.minimum(scores if new is None else scores[n:], GREATEST_SCORE), residuals


def _describe(values: Floats, table: Floats) -> _Columns:
    """Fence and measure the columns of `values`, which has a row for each row of `table`."""
    ascending = values.copy()
    ascending.sort()
    reach = -_NORMAL.inv_cdf(_FALSE_ALARMS / 2 / values.size)
    fences, bends = find_fences(ascending, reach, 0.0)
    # A short column may hide its skew, which the table's other columns then give away.
    if usual_bend := sorted(map(max, *bends.tolist(), strict=True))[(len(ascending) - 1) // 2]:
        fences, bends = find_fences(ascending, reach, usual_bend)
    *measures, n_beyond = measure_columns(ascending, fences)
    if n_beyond >= (fewest := max(_CLUSTER_SHARE * values.shape[1], _CLUSTER_ROWS)):
        with np.errstate(over="ignore"):
            _admit_clusters(values, table, fences, reach, fewest)
        *measures, _ = measure_columns(ascending, fences)
    median, scale, step = measures
    return _Columns(ascending, median, scale, step, fences, bends)


def _admit_clusters(
    values: Floats, table: Floats, fences: Floats, reach: float, fewest: float
) -> None:
    """Move each fence past the rows beyond it, if those are a cluster in their own right."""
    n = values.shape[1]
    outside = np.array([values < fences[0, :, None], values > fences[1, :, None]])
    too_many = np.count_nonzero(outside.any(axis=(0, 1))) / n > _MOST_OUTLIERS
    for side, column in zip(*(outside.sum(axis=2) >= fewest).nonzero(), strict=True):
        members = outside[side, column]
        own = np.sort(values[column][members])
        width = own[-1 - len(own) // 4] - own[len(own) // 4]
        low, _, high = _quartiles(values[column, None], ~members)[:, 0]
        # Rows that share one value are a sentinel, and no cluster.
        if width > 0 and ((too_many and width < 2 * (high - low)) or _is_cluster(table, members)):
            fences[side, column] = find_fences(own[None], reach, 0.0)[0][side, 0]


def _is_cluster(table: Floats, members: Bools) -> bool:
    """Whether these rows are about as compact as the others, and differ in two features or more.

    Glitches are scattered, or leave all features but one as they were.
    """
    own, rest = _quartiles(table, members), _quartiles(table, ~members)
    width, usual = own[2] - own[0], rest[2] - rest[0]
    chance = math.sqrt(2 * math.log(100 * len(table)) / np.count_nonzero(members))
    differs = np.abs(own - rest).max(axis=0) > usual * (0.1 + chance)
    scattered = (width > _CLUSTER_WIDTH * usual) & (usual > 0)
    return bool(np.count_nonzero(differs) >= 2 and not scattered.any())


def _quartiles(table: Floats, rows: Bools) -> Floats:
    """3 × columns, from the values that are present in these rows; NaN for a column with none."""
    ascending = table.compress(rows, axis=1)
    ascending.sort()
    counts = ascending.shape[1] - np.isnan(ascending).sum(axis=1)
    return np.asarray(ascending[np.arange(len(table)), np.arange(1, 4)[:, None] * counts // 4])


def _widening(ratios: Floats) -> float:
    """The factor on every fence, where more rows lie beyond them than can be glitches."""
    if np.count_nonzero(ratios > 1) / len(ratios) <= _MOST_BEYOND:
        return 1.0
    known = np.minimum(ratios[None, ~np.isnan(ratios)], _FARTHEST)
    return max(float(_describe(known, known).fences[1, 0]), 1.0) if known.size > 3 else 1.0


def _distance_scores(standard: Floats, columns: _Columns, ordinary: Bools) -> Floats:
    """Above 1 for a row that is far from its nearest rows, and the others' ranking below 1.

    `ordinary` says which of the table's own rows, which come first, are inside the fences.
    """
    n, width, (rows,) = len(ordinary), len(standard), ordinary.nonzero()
    points, grain = _evened(standard, columns, ordinary)
    near, middling, group = _radii(points, n, _REFERENCE_ROWS, _GROUP_SHARE, grain)
    # Whitening draws a large odd group in, so the large neighbourhood is measured without it.
    plain, _, far = _radii(standard, n, _FAR_REFERENCE_ROWS, _FAR_SHARE, grain)
    # Neighbours share their distances, so the tail of these is less well known than it seems.
    multiple = 1 + (3 + 15 / math.sqrt(n)) / math.sqrt(width)
    sparse = 1 + max(
        columns.bends.ravel().tolist()
    )  # a radius that is natural in the columns' tails
    usual, excused = points.take(rows, axis=1), _tail_radii(points, ordinary)

    def over_fence(radii: Floats) -> Floats:
        fence = _radius_fence(radii[rows], usual, multiple, sparse)
        return np.where(radii < excused, 0.0, radii / fence)

    ratios = np.maximum(over_fence(near), _void_ratios(plain, standard, ordinary, multiple))
    if _GROUP_SHARE * n > _NEAR:
        in_group = over_fence(group)
        if np.count_nonzero(in_group[rows] > 1) / len(rows) <= _MOST_IN_GROUPS:
            np.maximum(ratios, in_group, out=ratios)
    radius = np.sqrt(np.sqrt(near * middling) * far)
    ascending = np.sort(radius[:n])
    typical = (ascending[(n - 1) // 2] + ascending[n // 2]) / 2 or 1.0
    # The power spreads the scores alike in any number of features, for the sake of `sensitivity`.
    power = max(math.log(1 / _TYPICAL_SCORE) / math.log(multiple), 1.0)
    rank = _TYPICAL_SCORE * np.minimum(radius / typical, _FARTHEST) ** power
    return np.asarray(np.where(ratios > 1, ratios, rank / np.hypot(1, rank)))


def _void_ratios(radii: Floats, standard: Floats, ordinary: Bools, multiple: float) -> Floats:
    """Above 1 for a row in the void between clusters, where no column's tail can excuse it."""
    centre, variances = compute_moments(standard, ordinary)
    sparsest = _sparsest(np.sort(radii[: len(ordinary)][ordinary]))
    fence = max(_VOID_CAUTION * multiple * sparsest, _NARROWEST_VOID)
    return np.where(
        compute_squared_distances(standard, centre) <= sum(variances.tolist()), radii / fence, 0.0
    )


def _sparsest(ascending: Floats) -> float:
    """The greatest radius that is too common to be an outlier's."""
    return float(ascending[int((1 - _MOST_IN_GROUPS) * len(ascending))])


def _radius_fence(radii: Floats, points: Floats, multiple: float, sparse: float) -> float:
    """The fence of these points' radii, which is at least `multiple` times the typical one."""
    usual = _describe(radii[None], points)
    # Radii in sparse places are so skewed that their extrapolated tail would excuse any distance.
    widest = multiple * max(_sparsest(usual.ascending[0]), sparse)
    return float(max(min(usual.fences[1, 0], widest), multiple * (usual.median[0] or 1.0)))


def _tail_radii(points: Floats, ordinary: Bools) -> Floats | float:
    """The radius below which each point is merely in the tail of the ordinary ones.

    Rows that lie along a line have tiny radii, but at its ends their neighbours thin out.
    """
    *others, greatest = sorted(
        compute_moments(points, ordinary)[1].tolist()
    )  # along the principal axes
    if greatest < _ELONGATED * max(others, default=0):
        return 0.0
    return np.asarray(
        _TAIL_SHARE * np.sqrt(compute_squared_distances(points, np.zeros(len(points))))
    )


def _evened(standard: Floats, columns: _Columns, ordinary: Bools) -> tuple[Floats, float]:
    """The table with long tails drawn in and correlations removed, and its coarsest step.

    A column's natural tail then lies near the other rows, and a broken correlation far from them.
    """
    lower, upper = np.maximum(columns.bends[..., None] * _DRAWN_IN, 1e-6)
    bend = np.where(standard < 0, -lower, upper)
    points = np.log1p(bend * standard)
    points /= bend
    steps, n, width = columns.step / columns.scale, np.count_nonzero(ordinary), len(points)
    if width > min(n / 2, _MOST_WHITENED):
        return points, float(steps.max())
    usual = points.compress(ordinary, axis=1)
    usual -= compute_moments(points, ordinary)[0][:, None]
    covariance = usual @ usual.T / (n - 1)
    covariance.flat[:: width + 1] += _RIDGE + 2 * width / n + steps**2
    variances, axes = np.linalg.eigh(covariance)
    whitening = (axes / np.sqrt(variances)).T
    return whitening @ points, math.sqrt(max((steps**2 * (axes**2 @ (1 / variances))).tolist()))


def _radii(points: Floats, n_own: int, most: int, share: float, grain: float) -> Floats:
    """3 × points: the mean distance to the few nearest, to a `share`, and the last of those.

    Neighbours are sought among at most `most` of the first `n_own` points, taken evenly from the
    centre outwards whatever the order of the rows. No radius is finer than the `grain`.
    """
    n, size, reference = points.shape[1], min(n_own, most), np.arange(n_own)
    if size < n_own:
        centre = 1e-9 * np.cos(np.arange(len(points)))  # where no two unequal rows tie
        outwards = compute_squared_distances(points, centre)[:n_own].argsort()
        reference = outwards[np.arange(1, 2 * size, 2) * n_own // (2 * size)]
    n_near = min(_NEAR, size // 4)
    count, radii = max(int(share * size), n_near), np.empty((3, n))
    for start in range(0, n, _ROWS_AT_ONCE):
        keys = find_nearest_keys(
            points, start, min(start + _ROWS_AT_ONCE, n), reference, count + 1, 0
        )
        fill_radii(keys, n_near, grain, radii, start)
    return radii
