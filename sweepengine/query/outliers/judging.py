"""Scores of new readings against a stored series, of which nothing is stored."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.kernels.events.kinds import KINDS
from sweepengine.methods.outliers.band import Band, Residuals
from sweepengine.methods.outliers.events import find_events
from sweepengine.methods.outliers.timeline import Timeline, Times
from sweepengine.query.cells.clusters import validate_new_values
from sweepengine.query.rows import build_feature_columns
from sweepengine.query.scope import normalize_timestamp
from sweepengine.query.stored import StoredSeries
from sweepengine.readers import Source
from sweepengine.series import Series
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK
lazy from sweepengine.methods.outliers.detection import find_in_time, is_table
lazy from sweepengine.methods.outliers.table_score import fit_table

_MAX_HISTORY = 2**20  # the latest stored rows, against which new readings are judged
_JUDGEABLE = (OK, "constant")
_FINDINGS = ("score", "outlier", "event_score", "event", "feature", *Band._fields)
_EVENT_COLUMNS = ("last_row", "end", "kind")


class Judgement(NamedTuple):
    table: pd.DataFrame  # a row per event among the new readings, and per outlier outside those
    n_readings: int
    unjudged: list[str]  # each series or file of the input that was not judged, and why


class _Verdict(NamedTuple):
    """Of new readings, in the order in which they were given."""

    score: Array
    residuals: Residuals
    event_score: Array
    events: pd.DataFrame  # `rows` in time order, `kind`, `score`, `peak`, `feature` and `expected`


def judged_table(one: StoredSeries, values: Any, time: Any, threshold: float) -> pd.DataFrame:
    return _judge_readings(one, values, time, threshold)[0]


def _judge_readings(
    one: StoredSeries, values: Any, time: Any, threshold: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row per new reading, and the `events` of their `_Verdict`."""
    if one.status() not in _JUDGEABLE:
        one.require()
    stored = one.store.series(one.position)
    if time is None and stored.time is not None and isinstance(values, pd.Series | pd.DataFrame):
        time = values.index if isinstance(values.index, pd.DatetimeIndex) else None
    new = validate_new_values(one, values)
    times = None if time is None or stored.time is None else _checked_times(one, time, len(new))
    if one.is_peers:
        raise InputError("The rows of the peers are whole series; sweep again with the new ones.")
    if is_table(stored):
        score, residuals = fit_table(stored.values, new)
        verdict = _Verdict(score, residuals, np.full(len(new), np.nan), pd.DataFrame({"rows": []}))
    else:
        verdict = _judge_in_time(one, stored, new, times, threshold)
    columns: dict[str, Any] = {}
    if times is not None:
        zone = one.about.time_zone if times.dtype.kind == "M" else ""
        columns["time"] = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone) if zone else times
    columns |= build_feature_columns(
        one, new, {"series", "row", "time", *_FINDINGS, *_EVENT_COLUMNS}
    )
    score, is_event = verdict.score.astype(np.float64), np.zeros(len(new), np.bool_)
    for rows in verdict.events["rows"]:
        is_event[rows] = True
    columns |= {"score": score, "outlier": score > threshold}
    columns |= {"event_score": verdict.event_score.astype(np.float64), "event": is_event}
    band = verdict.residuals.compute_band(new, threshold)
    features = band.find_extreme_features(new)
    if new.shape[1] > 1:
        columns["feature"] = np.array(one.about.features, object)[features]
    columns |= {
        name: array[np.arange(len(new)), features] for name, array in band._asdict().items()
    }
    return pd.DataFrame(columns), verdict.events


def _list_findings(
    one: StoredSeries, readings: pd.DataFrame, events: pd.DataFrame, rows: Int64s
) -> pd.DataFrame:
    """Return a row per event, with the values at its peak, and one per outlier outside events.

    `rows` are the readings' rows in their input.
    """
    readings = readings.assign(row=rows, last_row=rows, kind="outlier")
    if "time" in readings:
        readings["end"] = readings["time"]
    findings = [readings[readings["outlier"] & ~readings["event"]]]
    for event in events.to_dict("records"):
        members = readings.iloc[event["rows"]]
        finding = readings.iloc[[event["peak"]]].assign(
            row=members["row"].min(), last_row=members["row"].max(), lower=np.nan, upper=np.nan
        )
        finding = finding.assign(**{name: event[name] for name in ("kind", "score", "expected")})
        if "time" in readings:
            finding = finding.assign(time=members["time"].min(), end=members["time"].max())
        if "feature" in readings:
            finding["feature"] = one.about.features[event["feature"]]
        findings.append(finding)
    table = pd.concat(findings).sort_values("row").drop(columns=["outlier", "event", "event_score"])
    return table.assign(series=one.name)


def judge_sources(store: Store, sources: Iterable[Source], threshold: float) -> Judgement:
    """Judge the rows of the input that the stored series of the same name do not have."""
    tables, n_readings, unjudged, known = [], 0, [], _Namesakes(store)
    for source in sources:
        try:
            reading = source.read()
        except InputError as error:
            unjudged.append(str(error))
            continue
        unjudged += reading.unread
        for series in reading.series:
            try:
                one = StoredSeries(store, known.position(source, series))
                rows = _new_rows(one, series)
                time = None if series.time is None else series.time[rows]
                values = pd.DataFrame(series.values[rows], columns=list(series.about.features))
                time = _zoned(time, series.about.time_zone)
                readings, events = _judge_readings(one, values, time, threshold)
            except InputError as error:
                unjudged.append(f"{series.name}: {error}")
                continue
            tables.append(_list_findings(one, readings, events, rows))
            n_readings += len(rows)
    if not tables:
        raise InputError(f"Nothing could be judged. {' '.join(unjudged[:3])}")
    found = [table for table in tables if len(table)] or tables[:1]
    table = pd.concat(found, ignore_index=True)
    leading = table.filter(["series", "row", "last_row", "time", "end", "kind"]).columns
    trailing = table.filter(_FINDINGS).columns
    columns = [*leading, *table.columns.drop([*leading, *trailing]), *trailing]
    return Judgement(table[columns], n_readings, unjudged)


class _Namesakes:
    """Finds the stored series that a series of the input continues."""

    def __init__(self, store: Store) -> None:
        self._store, self._by_key = store, defaultdict(list)
        pairs = list(zip(store.plan("origin"), store.plan("origin_key"), strict=True))
        self._by_origin = {pair: position for position, pair in enumerate(pairs) if pair[0]}
        for position, (_, key) in enumerate(pairs):
            self._by_key[key].append(position)

    def position(self, source: Source, series: Series) -> int:
        """By its file, its name, or else the column or id that only one stored series has."""
        alike = self._by_key.get(series.key, [])
        candidates = [
            self._by_origin.get((source.origin, series.key)),
            self._store.position(source.qualify(series.name)),
            self._store.position(series.name),
            self._store.position(series.key) if series.key else None,
            alike[0] if len(alike) == 1 else None,
        ]
        for position in candidates:
            if position is not None:
                return position
        raise InputError("the store has no such series; name it as `sweepengine status` does.")


def _zoned(time: Array | None, zone: str) -> Any:
    return pd.DatetimeIndex(time, tz="UTC") if time is not None and zone else time


def _new_rows(one: StoredSeries, series: Series) -> Int64s:
    """All rows of a series of the input, but for the stored ones if it begins with them."""
    if series.not_numeric:
        raise InputError(f"{series.not_numeric}.")
    n, rows = len(one.values), np.arange(len(series.values))
    if np.array_equal(series.values[:n], one.values, equal_nan=True) and (
        series.time is None
        or (series.time.dtype.kind == one.time.dtype.kind and (series.time[:n] == one.time).all())
    ):
        return rows[n:]
    return rows


def _checked_times(one: StoredSeries, time: Any, n_readings: int) -> Array:
    given, dated = [time] if np.ndim(time) == 0 else time, one.time.dtype.kind == "M"
    kind, example = ("dates", "2024-01-31 12:00") if dated else ("numbers", "1500")
    try:
        if dated and (index := pd.Index(given)).dtype.kind == "M":
            stamps, zone = pd.DatetimeIndex(index), one.about.time_zone
            if zone and stamps.tz is None:
                summer = np.ones(len(stamps), np.bool_)
                stamps = stamps.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
            times = (stamps.tz_convert(None) if stamps.tz else stamps).to_numpy()
        elif dated:
            times = np.array(
                [normalize_timestamp(moment, one.about.time_zone) for moment in given], "M8[us]"
            )
        else:
            times = np.asarray(given).astype(np.float64)
            if np.asarray(given).dtype.kind in "Mm":
                raise TypeError
    except TypeError, ValueError:
        raise InputError(
            f"The times of {one.name!r} are {kind}; give the new ones such as {example}."
        ) from None
    if times.shape != (n_readings,):
        raise InputError(f"There are {n_readings} readings and {times.size} times; give one each.")
    return np.asarray(times)


def _judge_in_time(
    one: StoredSeries, stored: Series, new: Floats, times: Array | None, threshold: float
) -> _Verdict:
    """Sweep the stored rows and the `new` ones together, and return the verdict on the new."""
    stored_line = Timeline(Times.of([stored.time], np.array([0, len(stored.values)])))
    known_times = stored_line.times[-_MAX_HISTORY:]
    if times is None:
        deltas = np.diff(np.unique(known_times))
        interval = np.median(deltas) if len(deltas) else 1.0
        new_times = known_times[-1] + interval * np.arange(1, len(new) + 1)
    else:
        new_line = Timeline(Times.of([times], np.array([0, len(new)])))
        new_times = new_line.in_row_order(new_line.times)
    is_kept = ~np.isin(
        known_times, new_times
    )  # a reading for a stored time replaces the stored one
    known = stored_line.in_time_order(stored.values)[-_MAX_HISTORY:][is_kept]
    values = np.vstack([known, new])
    line = Timeline(
        Times.of([np.append(known_times[is_kept], new_times)], np.array([0, len(values)]))
    )
    line.days = stored_line.days
    findings = find_in_time(values, line, np.ones(1, np.bool_), one.store.manifest.detection)
    new_indices = line.in_time_order(np.arange(len(values)) - len(known))
    events, records = find_events(findings.events, line.bounds, threshold), []
    for index, rows in enumerate(np.split(events.rows, events.starts)[1:]):
        members, peak = new_indices[rows][new_indices[rows] >= 0], events.peak_row[index]
        if len(members):
            record = {"rows": members, "kind": KINDS[events.kind[index]]}
            record |= {"score": events.score[index], "expected": events.expected[index]}
            record |= {"peak": new_indices[peak] if new_indices[peak] >= 0 else members[0]}
            records.append(record | {"feature": findings.event_share[peak].argmax()})

    def select_new(per_time: Array) -> Array:
        return line.in_row_order(per_time)[len(known) :]

    return _Verdict(
        select_new(findings.score),
        Residuals(*map(select_new, findings.residuals)),
        select_new(findings.events.event_score),
        pd.DataFrame(records or {"rows": []}),
    )
