"""The outliers and events of several series with the same features: the stages, in order."""

from dataclasses import dataclass

import numpy as np

from sweepengine.arrays import Array, Bools, Floats
from sweepengine.kernels.events.kinds import NO_EVENT
from sweepengine.methods.outliers import constants
from sweepengine.methods.outliers.alarms import (
    Alarms,
    find_discords,
    find_shifts,
    find_spikes,
    resolve_candidates,
)
from sweepengine.methods.outliers.band import Residuals
from sweepengine.methods.outliers.candidates import Candidates
from sweepengine.methods.outliers.channel import build_channel
from sweepengine.methods.outliers.events import EventArrays
from sweepengine.methods.outliers.evidence import OF_LEVEL, OF_VARIANCE, Evidence
from sweepengine.methods.outliers.ragged import Ragged
from sweepengine.methods.outliers.relations import Relations, find_relations
from sweepengine.methods.outliers.settings import Detection
from sweepengine.methods.outliers.timeline import Timeline
from sweepengine.series import Series


@dataclass(frozen=True)
class Findings:
    """What is anomalous in each row, in time order. A score is NaN where nothing was judged."""

    score: Array
    residuals: Residuals
    events: EventArrays
    event_share: Array  # rows × features: each feature's part in the row's candidate, in percent
    gap_limit: Floats  # per series: the longest time between two readings that is no gap


def is_table(series: Series) -> bool:
    """Whether the order of the rows means nothing."""
    return bool(series.about.row_names) or (series.time is None and series.values.shape[1] > 1)


def find_in_time(
    values: Floats, timeline: Timeline, is_judged: Bools, detection: Detection
) -> Findings:
    """Score the series that are judged, whose rows × features lie end to end in `values`."""
    values, (row_count, feature_count) = timeline.in_time_order(values), values.shape
    widths = constants.WINDOW_WIDTHS if detection.windows is None else detection.windows
    evidence = Evidence(feature_count, row_count, len(is_judged))
    for feature in range(feature_count):
        if channel := build_channel(values[:, feature], timeline, is_judged):
            cleaned = evidence.add_points(feature, channel)
            if widths:
                evidence.add_level_changes(feature, channel, cleaned)
                evidence.add_variance_changes(feature, channel, cleaned)
                evidence.add_discords(feature, channel, widths)
                evidence.add_runs(feature, channel)
    layout, has_events = Ragged(timeline.bounds), bool(widths) and is_judged.any()
    shifts = [Candidates.concatenate([], feature_count)]
    if has_events:
        shifts = [find_shifts(evidence, layout, kind) for kind in (OF_LEVEL, OF_VARIANCE)]
    if feature_count > 1:
        relations = find_relations(values, timeline.bounds, is_judged)
        if relations.gains.any():
            between = _judge_relations(evidence, relations, timeline)
            shifts.append(between.select(~between.overlaps_events(shifts[OF_LEVEL])))
    if has_events:
        row_scores, discords = find_discords(evidence, layout)
        stretches = [discords, find_spikes(evidence, layout), *shifts, *evidence.flatlines]
        candidates = Candidates.concatenate(stretches, feature_count)
        alarms = resolve_candidates(evidence, layout, values, row_scores, candidates)
    else:
        alarms = _build_empty_alarms(row_count, feature_count)
    residuals = Residuals(*(array.T for array in evidence.residuals))
    score = np.fmax.reduce(evidence.point_scores, axis=0)
    return Findings(score, residuals, alarms.arrays, alarms.shares, evidence.gap_limits)


def _judge_relations(evidence: Evidence, relations: Relations, timeline: Timeline) -> Candidates:
    """Add the outliers between related features to `evidence`, and return their shifts."""
    layout, series_count = Ragged(timeline.bounds), len(relations.gains)
    between = Evidence(evidence.feature_count, evidence.row_count, series_count)
    for feature, (partners, gains) in enumerate(
        zip(relations.partners.T, relations.gains.T, strict=True)
    ):
        partner_steps = np.abs(gains) * evidence.resolutions[partners, np.arange(series_count)]
        steps = np.maximum(evidence.resolutions[feature], partner_steps)
        if channel := build_channel(relations.differences[:, feature], timeline, gains != 0, steps):
            between.add_level_changes(feature, channel, between.add_points(feature, channel))
    # A reading is judged by its partner only where no feature is an outlier by itself. That is a
    # second test of the same reading, so its margins are wider.
    scores = between.point_scores / np.float32(constants.RELATION_FACTORS[0])
    between.residuals[1:] *= constants.RELATION_FACTORS[0]
    is_broken = (scores > 1) & ~(evidence.point_scores > 1).any(axis=0)
    evidence.point_scores[is_broken] = scores[is_broken]
    evidence.residuals[:, is_broken] = between.residuals[:, is_broken]
    shifts = find_shifts(between, layout, OF_LEVEL)
    partners = relations.partners[layout.find_series(shifts.extents[0]), shifts.shares.argmax(0)]
    shifts.shares[partners, np.arange(len(partners))] = 0.99
    return shifts._replace(score=shifts.score / constants.RELATION_FACTORS[1])


def _build_empty_alarms(row_count: int, feature_count: int) -> Alarms:
    arrays = EventArrays(
        np.full(row_count, np.nan, np.float32),
        np.full(row_count, NO_EVENT, np.uint8),
        np.zeros(row_count, np.float32),
        np.full(row_count, np.nan),
    )
    return Alarms(arrays, np.zeros((row_count, feature_count), np.uint8))
