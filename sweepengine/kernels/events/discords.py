"""The distance from each sliding window of a series to the most similar windows elsewhere.

The series is cut into segments, and each window keeps its least distance to every segment. The
nearest segment gives the matrix profile (Yeh et al., 2016). The fifth nearest of twelve tells
whether the window recurs in more than a third of the series, so a long or repeated fault is not
its own neighbour.
"""

import math

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.kernels.jit import jit_vectorized, kernel, unsigned

# The views: the values, their z-scores, five statistics, and the logarithms of three spreads.
VIEW_COUNT = 4
RAW, NORMALIZED, STATISTICS, TEXTURE = range(VIEW_COUNT)
SEGMENT_COUNT, FAR_RANK = 12, 5
PIECE_COUNT = 16  # of the piecewise aggregate approximation of a window

# A descriptor holds the centred piece means, and then these.
MEAN, DEVIATION, MINIMUM, MAXIMUM, SLOPE = range(PIECE_COUNT, PIECE_COUNT + 5)
LOG_DEVIATION, LOG_SLOPE, LOG_CURVATURE = range(SLOPE + 1, SLOPE + 4)
_SQUARES, _INVERSE_NORM, _START, _SIZE = range(LOG_CURVATURE + 1, LOG_CURVATURE + 5)

# A tile holds the descriptors of _TILE windows by column, their least distances to one segment,
# and their ranked distances. At fixed offsets in one array, the loops over them compile to SIMD.
_TILE = 32
_LEAST, _LANES = _SIZE * _TILE, VIEW_COUNT * _TILE
_RANKED = _LEAST + _LANES
_FAR = 1e30


@jit_vectorized
def _summarize_window(window: Floats, mean: float) -> tuple[float, float, float, float, float]:
    """Return the standard deviation, the extremes, and the mean absolute slope and curvature."""
    squares = slopes = curvatures = 0.0
    low = high = window[0]
    for index in range(len(window)):
        low, high = min(low, window[index]), max(high, window[index])
        squares += (window[index] - mean) ** 2
    for index in range(len(window) - 1):
        slopes += abs(window[index + 1] - window[index])
    for index in range(len(window) - 2):
        curvatures += abs(window[index + 2] - 2 * window[index + 1] + window[index])
    weight = 1 / len(window)
    return math.sqrt(squares * weight), low, high, slopes * weight, curvatures * weight


@kernel
def describe_windows(values: Floats, starts: Int64s, width: int, floors: Floats) -> Array:
    """Return a descriptor per window. Its spreads are increased by its entry in `floors`.

    The logarithms are left to the caller, since numpy takes them several times faster.
    """
    descriptors, sums = np.zeros((len(starts), _SIZE), np.float32), np.zeros(width + 1)
    piece_count = min(width, PIECE_COUNT)
    edges, weights = np.empty(piece_count + 1, np.int64), np.empty(piece_count)
    for piece in range(piece_count + 1):
        edges[piece] = piece * width // piece_count
    for piece in range(piece_count):
        weights[piece] = 1 / (edges[piece + 1] - edges[piece])
    for index in range(len(starts)):
        window, row = values[starts[index] : starts[index] + width], descriptors[index]
        total, squares, floor = 0.0, 0.0, floors[index]
        for offset in range(width):
            total += window[offset]
            sums[offset + 1] = total
        mean, scale = total / width, 1 / math.sqrt(piece_count)
        for piece in range(piece_count):
            total = sums[unsigned(edges[piece + 1])] - sums[unsigned(edges[piece])]
            row[piece] = centered = (total * weights[piece] - mean) * scale
            squares += centered * centered
        deviation, row[MINIMUM], row[MAXIMUM], slope, curvature = _summarize_window(window, mean)
        row[MEAN], row[DEVIATION], row[SLOPE] = mean, deviation, slope
        row[LOG_DEVIATION], row[LOG_SLOPE] = deviation + floor, slope + floor
        row[LOG_CURVATURE], row[_SQUARES] = curvature + floor, squares
        row[_INVERSE_NORM] = 1 / math.sqrt(squares + floor * floor)
    return descriptors


@jit_vectorized
def _update_least_distances(
    tile: Array, reference: Array, start: np.float32, width: np.float32
) -> None:
    """Lower the least squared distances of the windows that `reference` does not overlap."""
    zero, inverse = np.float32(0), reference[_INVERSE_NORM]
    for lane in range(_TILE):
        product = statistics = texture = zero
        for column in range(PIECE_COUNT):
            product += tile[column * _TILE + lane] * reference[column]
        for column in range(MEAN, SLOPE + 1):
            difference = tile[column * _TILE + lane] - reference[column]
            statistics += difference * difference
        for column in range(LOG_DEVIATION, LOG_CURVATURE + 1):
            difference = tile[column * _TILE + lane] - reference[column]
            texture += difference * difference
        penalty = np.float32(_FAR) if abs(tile[_START * _TILE + lane] - start) < width else zero
        squares, own_inverse = tile[_SQUARES * _TILE + lane], tile[_INVERSE_NORM * _TILE + lane]
        offset, product = tile[MEAN * _TILE + lane] - reference[MEAN], product + product
        raw = squares + reference[_SQUARES] - product + offset * offset
        normalized = (squares * own_inverse - product * inverse) * own_inverse
        normalized += reference[_SQUARES] * inverse * inverse
        least = _LEAST + lane
        tile[least] = min(tile[least], max(raw, penalty))
        tile[least + _TILE] = min(tile[least + _TILE], max(normalized, penalty))
        tile[least + 2 * _TILE] = min(tile[least + 2 * _TILE], max(statistics, penalty))
        tile[least + 3 * _TILE] = min(tile[least + 3 * _TILE], max(texture, penalty))


@kernel
def compute_neighbor_distances(
    windows: Array,
    starts: Int64s,
    bounds: Int64s,
    references: Array,
    reference_starts: Int64s,
    reference_bounds: Int64s,
    width: int,
) -> Array:
    """Return (nearest, FAR_RANK-th nearest segment) × views × windows of distances.

    The descriptors of series s are `windows[bounds[s]:bounds[s + 1]]`, and likewise its references.
    """
    distances = np.empty((2, VIEW_COUNT, len(windows)), np.float32)
    tile = np.zeros(_RANKED + FAR_RANK * _LANES, np.float32)
    for series in range(len(bounds) - 1):
        low = reference_bounds[series]
        count = reference_bounds[series + 1] - low
        for first in range(bounds[series], bounds[series + 1], _TILE):
            lane_count = min(_TILE, bounds[series + 1] - first)
            for lane in range(lane_count):
                for column in range(_START):
                    tile[column * _TILE + lane] = windows[unsigned(first + lane), column]
                tile[_START * _TILE + lane] = starts[first + lane] - starts[first]
            for index in range(_LEAST, len(tile)):
                tile[index] = _FAR
            for segment in range(SEGMENT_COUNT):
                segment_start = low + segment * count // SEGMENT_COUNT
                for index in range(segment_start, low + (segment + 1) * count // SEGMENT_COUNT):
                    start = np.float32(reference_starts[index] - starts[first])
                    _update_least_distances(tile, references[index], start, np.float32(width))
                _rank_least_distances(tile)
            for rank in range(2):
                for view in range(VIEW_COUNT):
                    ranked = tile[_RANKED + rank * (FAR_RANK - 1) * _LANES + view * _TILE :]
                    for lane in range(lane_count):
                        distances[rank, view, unsigned(first + lane)] = math.sqrt(ranked[lane])
    return distances


@jit_vectorized
def _rank_least_distances(tile: Array) -> None:
    """Insert the least distances into each window's ascending list, and reset them."""
    for lane in range(_LANES):
        carried, tile[_LEAST + lane] = tile[_LEAST + lane], _FAR
        for rank in range(FAR_RANK):
            held = tile[_RANKED + rank * _LANES + lane]
            tile[_RANKED + rank * _LANES + lane], carried = min(held, carried), max(held, carried)


@kernel
def add_squared_means(
    scores: Floats,
    starts: Int64s,
    window_bounds: Int64s,
    bounds: Int64s,
    width: int,
    padding: int,
    weight: float,
    totals: Floats,
) -> None:
    """Add to each row's total `weight` × the squared mean score of the windows that cover it.

    A window covers `padding` more rows on each side. Those with a NaN score are skipped.
    """
    for series in range(len(bounds) - 1):
        first = stop = window_bounds[series]
        total, count = 0.0, 0
        for row in range(bounds[series], bounds[series + 1]):
            while stop < window_bounds[series + 1] and starts[unsigned(stop)] - padding <= row:
                if not math.isnan(scores[unsigned(stop)]):
                    total, count = total + scores[unsigned(stop)], count + 1
                stop += 1
            while first < stop and starts[unsigned(first)] + width + padding <= row:
                if not math.isnan(scores[unsigned(first)]):
                    total, count = total - scores[unsigned(first)], count - 1
                first += 1
            totals[unsigned(row)] += weight * (total / max(count, 1)) ** 2
