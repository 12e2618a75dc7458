"""A store that is kept up to date, night after night, from a fleet's rolling exports."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import sweepengine as se
from benchmarks.bench import Bench, bytes_under, timed
from benchmarks.inputs import synthetic
from benchmarks.speed.checks import DisagreementError
from benchmarks.table import Row, size, within

_TIMED_NIGHTS = 5  # the last ones, when the store is at its oldest
_NEW_ROWS, _EXPORTED_ROWS = 24, 72


def nightly(bench: Bench) -> Iterator[Row]:
    """1,000 hourly series of 500 points over 20 nights.

    Each night a random half of them export their last three days, with one value corrected.
    """
    series_count, initial_length, night_count = bench.sized((1000, 500, 20), (4, 80, 2))
    final_length = initial_length + _NEW_ROWS * night_count
    times = pd.date_range("2024-01-01", periods=final_length, freq="h")
    readings = synthetic(series_count, final_length)
    lengths = dict.fromkeys(readings, initial_length)

    def select_rows(name: str, row_count: int = final_length) -> pd.Series:
        rows = slice(max(0, lengths[name] - row_count), lengths[name])
        return pd.Series(readings[name][rows], times[rows])

    store, rng, costs = bench.new_store(), np.random.default_rng(0), []
    se.sweep({name: select_rows(name) for name in readings}, store=store, progress=False)
    for night in range(night_count):
        changed = rng.choice(list(readings), series_count // 2, replace=False).tolist()
        for name in changed:
            readings[name][lengths[name] - 5] += 0.1
            lengths[name] += _NEW_ROWS
        exports = {name: select_rows(name, _EXPORTED_ROWS) for name in readings}
        seconds, result = timed(se.sweep, exports, store=store, progress=False)
        if night >= night_count - _TIMED_NIGHTS:
            costs.append((seconds, bench.sweep({name: select_rows(name) for name in changed})[0]))

    fresh_store = bench.new_store()
    merged = {name: select_rows(name) for name in readings}
    fresh = se.sweep(merged, store=fresh_store, progress=False)
    events, fresh_events = (r.events().drop(columns="first_seen") for r in (result, fresh))
    if not (result.best().equals(fresh.best()) and events.equals(fresh_events)):
        raise DisagreementError("the merged store's answers differ from those of a fresh one")
    label = f"{series_count:,} series after {night_count} nights: the store"
    yield within(label, bytes_under(store), "a fresh one", bytes_under(fresh_store), size)
    night_seconds, fresh_seconds = np.median(costs, axis=0)
    yield within(
        "one of the last nights", night_seconds, "its changed series afresh", fresh_seconds
    )
