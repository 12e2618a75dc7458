"""From the evidence of all features to events: each stands out from its series' usual maxima."""

from typing import NamedTuple

import numpy as np

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.kernels.events.candidates import describe_candidates, merge_candidates
from sweepengine.kernels.events.change_points import find_shift_extents
from sweepengine.kernels.events.kinds import LEVEL, NO_EVENT, SHAPE, SPIKE, VARIANCE
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.candidates import Candidates, compute_usual_maxima, find_peaks
from sweepengine.methods.outliers.discords import compress_scores
from sweepengine.methods.outliers.events import EventArrays
from sweepengine.methods.outliers.evidence import OF_LEVEL, Evidence
from sweepengine.methods.outliers.ragged import Ragged

# By kind: of overlapping candidates, the longest gives the extent. Those whose edges are sharper
# count as longer, and one from windows comes last.
_LENGTH_WEIGHTS = np.array([0.0, 1.5, 2.0, 1.0, 1e-9, 1.0])
_CHANGE_BLOCK_COUNT, _SPIKE_BLOCK_LEVEL = 24, 0.9
_EDGE_OFFSETS = np.arange(-16, 17, 4)
_MIN_SHARE = 0.4  # of the highest feature's score, from which another is responsible too
_MIN_ROW_SCORE = 1e-3


class Alarms(NamedTuple):
    arrays: EventArrays
    shares: Array  # rows × features: in a candidate, each feature's part in it, in percent


def find_discords(evidence: Evidence, layout: Ragged) -> tuple[Floats, Candidates]:
    """Return the calibrated discord score of each row, and its excursions.

    The mean of the features' scores varies less the more there are, so a smaller excess suffices.
    """
    scores = _compute_power_mean(evidence.discord_scores, 0.5)
    median, usual = compute_usual_maxima(
        layout, scores, constants.BLOCK_COUNT, (0.5, constants.BLOCK_LEVEL)
    )
    shrinkage = evidence.feature_count**-constants.FEATURE_EXPONENT
    usual = np.minimum(usual, constants.MAX_BLOCK_RATIO * median)
    usual = np.fmax(usual, constants.MIN_USUAL_MAXIMUM * shrinkage)
    scores /= layout.repeat(usual * (1 + (constants.DISCORD_FACTOR - 1) * shrinkage))
    peaks, extents = find_peaks(layout, scores, constants.EXTENT_SHARE)
    shares = _compute_shares(evidence.discord_scores[:, peaks])
    return scores, Candidates.build(extents, scores[peaks], SHAPE, shares)


def find_spikes(evidence: Evidence, layout: Ragged) -> Candidates:
    """Return the outliers that are far beyond their fence, and beyond the series' other spikes."""
    scores = np.fmax.reduce(evidence.point_scores, axis=0).astype(np.float64)
    (usual,) = compute_usual_maxima(layout, scores, constants.BLOCK_COUNT, [_SPIKE_BLOCK_LEVEL])
    scores /= layout.repeat(constants.SPIKE_FACTOR * np.fmax(usual, evidence.feature_count**0.2))
    peaks, _ = find_peaks(layout, scores, 1.0)
    shares = _compute_shares(evidence.point_scores[:, peaks])
    return Candidates.build(np.stack([peaks, peaks]), compress_scores(scores[peaks]), SHAPE, shares)


def find_shifts(evidence: Evidence, layout: Ragged, kind: int) -> Candidates:
    """Return the stretches that start or end with an unusual change of this `kind`."""
    scores = _compute_power_mean(evidence.changes[kind], constants.CHANGE_POWERS[kind])
    (usual,) = compute_usual_maxima(layout, scores, _CHANGE_BLOCK_COUNT, (0.5,))
    factor = constants.CHANGE_FACTORS[kind] * evidence.feature_count**-constants.CHANGE_EXPONENT
    excess = max(evidence.feature_count / constants.MAX_SHIFT_FEATURES, 1)
    factor *= excess**constants.EXCESS_FEATURE_EXPONENT
    scores /= layout.repeat(factor * np.fmax(usual, 1))
    peaks = _find_separate_peaks(layout, scores, max(constants.CHANGE_WIDTHS[kind]))
    shares = _compute_shares(evidence.changes[kind][:, peaks])
    features = shares.argmax(axis=0)
    offsets, ends = features * evidence.row_count, _get_ends(evidence, layout, features, peaks)
    extents = find_shift_extents(
        evidence.signals[kind].ravel(),
        peaks + offsets,
        evidence.change_widths[kind][features, peaks],
        ends,
        constants.MIN_BASELINE_LENGTH,
    )
    # A shift that ends inside its series must end with a change too.
    nearby = np.clip(extents[..., None] + _EDGE_OFFSETS, *ends[..., None]) - offsets[:, None]
    edge_scores = np.fmax.reduce(scores[nearby], axis=2, initial=0)
    edge_scores[np.abs(extents - ends) < constants.MIN_SHIFT_LENGTH] = np.inf
    peak_scores = np.minimum(scores[peaks], constants.END_CHANGE_RATIO * edge_scores.min(axis=0))
    event_kind = LEVEL if kind == OF_LEVEL else VARIANCE
    shifts = Candidates.build(extents - offsets, compress_scores(peak_scores), event_kind, shares)
    # A short shift needs a greater change, and its extent is fitted like that of a window.
    # If several recur they are normal.
    row_counts = layout.lengths[layout.find_series(peaks)]
    min_lengths = np.minimum(constants.MIN_SHIFT_FRACTION * row_counts, constants.MIN_SHIFT_LENGTH)
    fractions = np.minimum(shifts.lengths / min_lengths, 1)
    shifts.score[:] *= fractions
    shifts.kind[fractions < 1] = SHAPE
    first_rows = np.unique(shifts.extents[0, (fractions < 1) & (shifts.score > 1)])
    counts = np.bincount(layout.find_series(first_rows), minlength=len(layout))
    is_rare = counts[layout.find_series(peaks)] < constants.RECURRENT_COUNT
    return shifts.select((fractions == 1) | (is_rare & (kind == OF_LEVEL)))


def resolve_candidates(
    evidence: Evidence, layout: Ragged, values: Floats, row_scores: Floats, stretches: Candidates
) -> Alarms:
    """Describe and merge the `stretches`, and return them with the gaps as arrays per row."""
    stretches, _ = _merge_overlaps(stretches, evidence.row_count)
    stretches, peaks, expected = _describe_stretches(evidence, layout, values, stretches)
    stretches, kept = _merge_overlaps(stretches, evidence.row_count)  # fitted extents may meet
    peaks, expected = peaks[kept], expected[kept]
    gaps = Candidates.concatenate(evidence.gaps, evidence.feature_count)
    gaps, _ = _merge_overlaps(gaps, evidence.row_count)
    candidates = Candidates.concatenate([stretches, gaps], evidence.feature_count)
    # A gap and a stretch may overlap. The shorter is written last, and divides the other.
    candidates = candidates.select(np.lexsort((-candidates.lengths, candidates.score > 1)))
    spans = Ragged.from_lengths(candidates.lengths)
    rows = spans.positions + spans.repeat(candidates.extents[0])
    kinds = np.full(evidence.row_count, NO_EVENT, np.uint8)
    alarm_scores = np.zeros(evidence.row_count, np.float32)
    shares, usual_values = np.zeros(values.shape, np.uint8), np.full(len(values), np.nan)
    kinds[rows], alarm_scores[rows] = spans.repeat(candidates.kind), spans.repeat(candidates.score)
    shares[rows] = spans.repeat((100 * candidates.shares).astype(np.uint8)).T
    is_visible = alarm_scores[peaks] == stretches.score.astype(np.float32)
    usual_values[peaks[is_visible]] = expected[is_visible]
    # In an event, the rows' scores are scaled so that the highest is the event's.
    inside = np.nan_to_num(row_scores[rows]) + _MIN_ROW_SCORE
    inside *= spans.repeat(candidates.score / spans.reduce(np.maximum, inside))
    is_event = spans.repeat(candidates.score > 1)
    event_scores = _align_row_scores(layout, row_scores, rows[is_event], inside[is_event])
    return Alarms(EventArrays(event_scores, kinds, alarm_scores, usual_values), shares)


def _find_separate_peaks(layout: Ragged, scores: Floats, radius: int) -> Int64s:
    """Return the excursions' peaks, and others above 1 beyond `radius` rows of a higher one."""
    peaks, remaining = [find_peaks(layout, scores, 1.0)[0]], scores.copy()
    while len(rows := peaks[-1][scores[peaks[-1]] > 1]):
        series = layout.find_series(rows)[:, None]
        nearby = rows[:, None] + np.arange(-radius, radius + 1)
        remaining[nearby.clip(layout.starts[series], layout.last_rows[series])] = 0
        rows = find_peaks(layout, remaining, 1.0)[0]
        peaks.append(rows[scores[rows] > 1])
    return np.concatenate(peaks)


def _compute_power_mean(scores: Array, power: float) -> Floats:
    """Return the power mean of the features that have a score in each row."""
    if len(scores) == 1:
        return np.asarray(scores[0], np.float64)
    # The limit keeps one feature that is otherwise constant from deciding for all.
    powers = np.minimum(scores, 2 * constants.SATURATION) ** np.float32(power)
    with np.errstate(invalid="ignore"):
        means = np.nansum(powers, axis=0, dtype=np.float64) / (scores >= 0).sum(axis=0)
    return np.asarray(means ** (1 / power))


def _compute_shares(scores: Array) -> Floats:
    """Return features × candidates of `scores` relative to the highest, or 0 if far below it."""
    scores = np.nan_to_num(scores).astype(np.float64)
    shares = scores / scores.max(axis=0)
    return np.where(shares >= _MIN_SHARE, shares, 0.0)


def _get_ends(evidence: Evidence, layout: Ragged, features: Int64s, rows: Int64s) -> Int64s:
    """Return the ends of each feature in each row's series, as indices into raveled evidence."""
    ends = evidence.ends[:, features, layout.find_series(rows)]
    return np.ascontiguousarray(ends + features * evidence.row_count)


def _describe_stretches(
    evidence: Evidence, layout: Ragged, values: Floats, stretches: Candidates
) -> tuple[Candidates, Int64s, Floats]:
    """Return the stretches with fitted extents and kinds, their peak rows and the usual values."""
    features, kinds = stretches.shares.argmax(axis=0), stretches.kind.copy()
    offsets = features * evidence.row_count
    ends = _get_ends(evidence, layout, features, stretches.extents[0])
    extents = np.clip(stretches.extents + offsets, *ends)
    peaks, deviations = describe_candidates(evidence.adjusted.ravel(), ends, extents, kinds)
    peaks -= offsets
    # A spike within the tail of the series' readings is no event, however rare its window is.
    # One in several features at once need not be as far out.
    limits = np.fmax.reduce(evidence.point_scores[:, peaks], axis=0, initial=0)
    limits = limits * np.sqrt((stretches.shares > 0).sum(axis=0)) / constants.SPIKE_FACTOR
    scores = np.where(kinds == SPIKE, np.minimum(stretches.score, limits), stretches.score)
    # The first windows are unlike the rest in any series that starts with a transient.
    scores[(extents[0] == ends[0]) & (stretches.kind == SHAPE) & (kinds != SPIKE)] = 0
    described = Candidates(extents - offsets, scores, kinds, stretches.shares)
    deviations *= evidence.units[features, layout.find_series(peaks)]
    deviations = np.where(kinds == SPIKE, evidence.residuals[0, features, peaks], deviations)
    return described, peaks, values[peaks, features] - deviations


def _merge_overlaps(candidates: Candidates, row_count: int) -> tuple[Candidates, Int64s]:
    """Return disjoint candidates above MIN_SCORE, and the index that each had."""
    is_event, weights = candidates.score > 1, _LENGTH_WEIGHTS[candidates.kind]
    order = np.lexsort((-candidates.score, -candidates.lengths * weights * is_event, ~is_event))
    order = order[candidates.score[order] > constants.MIN_SCORE]
    merged = candidates.select(order)
    owners = merge_candidates(merged.extents, merged.score, row_count)
    absorbed = np.flatnonzero((owners >= 0) & (owners != np.arange(len(owners))))
    np.maximum.at(merged.score, owners[absorbed], merged.score[absorbed])
    # The owner's own feature stays the highest, since the peak refers to it.
    np.maximum.at(merged.shares.T, owners[absorbed], 0.99 * merged.shares.T[absorbed])
    is_kept = owners == np.arange(len(owners))
    return merged.select(is_kept), order[is_kept]


def _align_row_scores(layout: Ragged, row_scores: Floats, rows: Int64s, inside: Floats) -> Array:
    """Return scores that are above 1 in the events, and in as few other rows as their order allows.

    `rows` are those of the events, and `inside` their scores.
    """
    scores = row_scores.astype(np.float32)
    inside = np.maximum(inside, 1 + inside / 1000).astype(np.float32)
    series, highest = layout.find_series(rows), np.fmax(layout.reduce(np.fmax, scores), 1)
    top, lowest = np.zeros_like(highest), highest.copy()
    np.maximum.at(top, series, inside)
    np.minimum.at(lowest, series, inside)
    # No other row ranks above the series' strongest event.
    np.minimum(scores, layout.repeat(np.where(top > 0, top, highest)), out=scores)
    limits = layout.repeat(lowest)
    np.divide(scores, limits, out=scores, where=scores <= limits)
    scores[rows] = inside
    return scores
