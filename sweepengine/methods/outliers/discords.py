"""How unlike the rest of its series each stretch is: discords at several window widths."""

from collections.abc import Sequence

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.kernels.events import discords
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.channel import Channel
from sweepengine.methods.outliers.ragged import Ragged

_GOLDEN_RATIO = 0.6180339887498949  # its multiples scatter evenly, and are in phase with no cycle
_MIN_STRIDE = 4
_DURATION_MADS = 4.5
# Windows are compared with a sample of the others, so the time per row is bounded. A short series
# gets a small sample, since a fleet has thousands of them.
_MIN_REFERENCES, _MAX_REFERENCES, _MAX_REFERENCES_PER_WIDTH = 24, 8192, 64
_REFERENCE_DIVISOR = 10_000  # of the squared length
_USUAL_SHARE = 0.05  # of the usual distance, by which distances differ by chance


def compute_discord_scores(
    channel: Channel, point_scores: Floats, widths: Sequence[int], feature_count: int
) -> Floats:
    """Return the root mean square, over the widths, of each reading's windows' scores.

    The reading's own outlier score counts as a width of 1. One feature needs a longer stretch to
    give the evidence that many give in a few rows, so it weighs the wide windows more.
    """
    layout = channel.layout
    exponent = constants.WIDTH_EXPONENT * (2 / feature_count - 1)
    padding = constants.WINDOW_PADDING // feature_count
    floors = constants.SPREAD_FLOOR * channel.noise
    totals = (
        constants.POINT_WEIGHT
        * feature_count**constants.FEATURE_EXPONENT
        * compress_scores(point_scores)
    ) ** 2
    weights = np.ones(len(layout))
    for width in widths:
        has_width = layout.lengths >= constants.MIN_WINDOWS * width
        if not has_width.any():
            continue
        windows, starts = _place_windows(layout, np.flatnonzero(has_width), width)
        distances = _measure_distances(channel, has_width, windows, starts, width, floors)
        scores = _standardize_distances(windows, distances, channel.noise[has_width])
        if not channel.is_regular:
            scores[_find_irregular_windows(channel, windows, starts, width)] = np.nan
        window_bounds, weight = starts.searchsorted(layout.bounds), float(width**exponent)
        discords.add_squared_means(
            scores, starts, window_bounds, layout.bounds, width, padding, weight, totals
        )
        weights += weight * has_width
    return np.asarray(np.sqrt(totals / layout.repeat(weights)))


def _place_windows(layout: Ragged, series: Int64s, width: int) -> tuple[Ragged, Int64s]:
    """Return the layout and the first rows of windows that overlap by three quarters."""
    stride, last_starts = max(width // 4, min(width, _MIN_STRIDE)), layout.lengths[series] - width
    windows = Ragged.from_lengths(-(-last_starts // stride) + 1)
    offsets = np.minimum(windows.positions * stride, windows.repeat(last_starts))
    return windows, offsets + windows.repeat(layout.starts[series])


def _measure_distances(
    channel: Channel, has_width: Array, windows: Ragged, starts: Int64s, width: int, floors: Floats
) -> Array:
    """Return views × windows of distances to a sample of the same series' windows."""
    lengths, first_rows = channel.layout.lengths[has_width], channel.layout.starts[has_width]
    counts = np.minimum(lengths - width + 1, _MIN_REFERENCES + lengths**2 // _REFERENCE_DIVISOR)
    max_count = min(_MAX_REFERENCES_PER_WIDTH * width, _MAX_REFERENCES)
    references = Ragged.from_lengths(np.minimum(counts, max_count))
    jitter = references.positions * _GOLDEN_RATIO
    spacing = references.repeat((lengths - width + 1) / references.lengths)
    offsets = (references.positions + jitter - np.floor(jitter)) * spacing
    reference_starts = offsets.astype(np.int64) + references.repeat(first_rows)
    own, others = (
        _describe_windows(channel.values, rows, width, layout.repeat(floors[has_width]))
        for layout, rows in ((windows, starts), (references, reference_starts))
    )
    nearest, far = discords.compute_neighbor_distances(
        own, starts, windows.bounds, others, reference_starts, references.bounds, width
    )
    return np.asarray(nearest + constants.FAR_NEIGHBOR_WEIGHT * (far - nearest))


def _describe_windows(values: Floats, starts: Int64s, width: int, floors: Floats) -> Array:
    descriptors = discords.describe_windows(values, starts, width, floors)
    for column in (discords.LOG_DEVIATION, discords.LOG_SLOPE, discords.LOG_CURVATURE):
        descriptors[:, column] = np.log(descriptors[:, column].copy())
    return descriptors


def _standardize_distances(windows: Ragged, distances: Array, noise: Floats) -> Floats:
    """Return the root mean square, over the views, of each distance's excess over the usual."""
    ascending = windows.sort(distances)
    usual, high = (windows.get_quantile(ascending, level) for level in constants.DISTANCE_LEVELS)
    floors = np.full(usual.shape, constants.MIN_SHAPE_UNIT)
    floors[[discords.RAW, discords.STATISTICS]] = constants.MIN_DISTANCE_UNIT * noise
    limits = constants.MAX_DISTANCE_RATIO * (windows.get_quantile(ascending, 0.5) + floors)
    usual, high = np.minimum(usual, limits), np.minimum(high, 2 * limits)
    units = high - usual + _USUAL_SHARE * usual + floors
    excess = np.maximum(distances - windows.repeat(usual.astype(np.float32)), 0)
    excess /= windows.repeat(units.astype(np.float32))
    return compress_scores(np.sqrt((excess * excess).mean(axis=0), dtype=np.float64))


def compress_scores(scores: Floats) -> Floats:
    """Return `scores`, which grow only logarithmically beyond SATURATION."""
    return np.asarray(constants.SATURATION * np.arcsinh(scores / constants.SATURATION))


def _find_irregular_windows(channel: Channel, windows: Ragged, starts: Int64s, width: int) -> Array:
    """Return which windows span a gap or a change of sampling rate, and so match no other."""
    durations = channel.steps[starts + width - 1] - channel.steps[starts]
    deviations = np.abs(durations - windows.repeat(windows.compute_median(durations)))
    limits = _DURATION_MADS * windows.compute_median(deviations) + 0.5
    return np.asarray(deviations > windows.repeat(limits))
