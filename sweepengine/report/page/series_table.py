"""The report's list: a row per series, in the order of the ranking."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sweepengine.arrays import Floats, Int64s
from sweepengine.errors import InputError
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.outliers.tables import were_judged, within
from sweepengine.query.scope import Period, read_coordinates
from sweepengine.query.stored import StoredSeries
from sweepengine.report.geography import LATITUDE_NAMES, LONGITUDE_NAMES, unwrap_longitudes
from sweepengine.report.labels import format_cell, format_count
from sweepengine.store.reader import Store, parse_about
from sweepengine.store.schema import FAILED, OK, POINTS
from sweepengine.text import escape_control_characters

MAX_ROWS = 100_000
NOT_A_MEMBER = -1  # the `member` of a row that stands for a whole series of the store
_RANKING_COLUMNS = ["series", "n_outliers", "top_score"]
_BEST_COLUMNS = ["n_clusters", "n_noise", "structure", "on_edge", "estimated", "eps_input"]


def build_series_table(
    store: Store,
    ranking: pd.DataFrame,
    best: pd.DataFrame,
    events: pd.DataFrame | None,
    choice: SelectionSpec,
    period: Period,
) -> pd.DataFrame:
    """Return the ranking's rows with their best cells, and their `position` in the store.

    If the store has no methods, `best` is the table of `Result.status`.
    """
    best = best.set_index("series").loc[ranking["series"]].reset_index()
    statuses = zip(best["status"].tolist(), best["reason"].tolist(), strict=True)
    positions = np.array([store.position(name) for name in ranking["series"].tolist()], np.int64)
    return ranking[_RANKING_COLUMNS].assign(
        **_get_locations(store, positions),
        **best.filter(_BEST_COLUMNS).to_dict("series"),
        n_events=_count_events(store, positions, events),
        n_points=_count_points(store, positions, ranking, period),
        position=positions,
        member=NOT_A_MEMBER,
        judged=ranking["n_outliers"].notna(),
        failed=best["status"] == FAILED,
        cell=_format_best_cells(best, choice),
        input_note=_get_input_notes(store, positions),
        note=[
            ": ".join(filter(None, [status * (status != OK), reason]))
            for status, reason in statuses
        ],
    )


def format_summary(table: pd.DataFrame) -> str:
    """Summarize the table in one or two sentences."""
    judged = table[table["judged"]]
    outlier_count, event_count = (int(judged[key].sum()) for key in ("n_outliers", "n_events"))
    flagged_count = int((judged[["n_outliers", "n_events"]].sum(axis=1) > 0).sum())
    if (table["member"] != NOT_A_MEMBER).any():
        verb = "is" if flagged_count == 1 else "are"
        text = f"{flagged_count:,} of {len(judged):,} series {verb} unlike "
        text += f"the others, which form {format_count(judged['group'].nunique(), 'group')}."
    elif len(judged):
        findings = format_count(outlier_count, "outlier")
        if judged["n_events"].notna().any():
            findings += f" and {format_count(event_count, 'event')}"
        text = f"{findings} in {flagged_count:,} of {len(judged):,} series."
    else:
        return "No series was judged; the list says why."
    if unjudged_count := len(table) - len(judged):
        text += f" {unjudged_count:,} more {'was' if unjudged_count == 1 else 'were'} not judged."
    return text


def truncate_table(table: pd.DataFrame) -> pd.DataFrame:
    """Add `rank`, and keep `MAX_ROWS` rows: the failures, then the highest ranks."""
    indices = np.sort(np.argsort(~table["failed"].to_numpy(bool), kind="stable")[:MAX_ROWS])
    return table.iloc[indices].assign(rank=indices + 1).reset_index(drop=True)


def serialize_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """Return the columns that the page shows, as JSON values."""
    texts = {
        key: table[key].map(escape_control_characters)
        for key in ("series", "cell", "note", "input_note")
    }
    page_table = table.drop(columns=["position", "failed"]).assign(
        **texts, top_score=table["top_score"].round(2)
    )
    return {
        str(key): column.astype(object).where(column.notna(), None).tolist()
        for key, column in page_table.items()
    }


def _count_points(store: Store, positions: Int64s, ranking: pd.DataFrame, period: Period) -> Int64s:
    """Return the ranking's point counts, completed for unjudged series such as constant ones."""
    counts: Int64s = ranking["n_points"].to_numpy(np.int64, copy=True)
    is_uncounted = ranking["n_outliers"].isna() & (ranking["status"] != "empty")
    for index in sorted(np.flatnonzero(is_uncounted).tolist(), key=positions.__getitem__):
        series = StoredSeries(store, int(positions[index]))
        if series.has_rows:
            rows = np.flatnonzero(~np.isnan(series.values).any(axis=1))
            with suppress(InputError):  # `period` has another time type than the series
                counts[index] = len(within(series, period, rows))
    return counts


def _count_events(store: Store, positions: Int64s, events: pd.DataFrame | None) -> pd.Series:
    """Return each series' event count; missing where event detection did not run."""
    if events is None:
        return pd.Series(pd.NA, range(len(positions)), "Int64")
    counts = events["series"].value_counts().reindex(store.plan("series")[positions], fill_value=0)
    sorted_positions = np.sort(positions)
    was_searched = np.isin(
        positions, sorted_positions[were_judged(store, sorted_positions, for_events=True)]
    )
    return pd.Series(counts.to_numpy(), dtype="Int64").where(was_searched | (counts.to_numpy() > 0))


def _get_input_notes(store: Store, positions: Int64s) -> list[str]:
    """Return what the reader masked or suspected in each series."""
    sorted_positions = np.sort(positions)  # the store is read in its own order
    abouts = store.column(POINTS, "about", sorted_positions)
    abouts = abouts[sorted_positions.searchsorted(positions)].tolist()
    notes = {text: parse_about(text).notes for text in set(abouts) if '"notes"' in text}
    return ["; ".join(notes.get(text, ())) for text in abouts]


def _get_locations(store: Store, positions: Int64s) -> dict[str, Floats]:
    """Return the series' `lon` and `lat`, if they have both."""
    order = np.argsort(positions)  # the store is read in its own order
    coordinate_table = read_coordinates(store, positions[order]).set_axis(order).sort_index()
    numeric = coordinate_table.select_dtypes("number")
    lon = next((name for name in numeric if name.lower() in LONGITUDE_NAMES), None)
    lat = next((name for name in numeric if name.lower() in LATITUDE_NAMES), None)
    if not (lon and lat):
        return {}
    longitudes, latitudes = numeric[[lon, lat]].to_numpy(np.float64, na_value=np.nan).T
    return {"lon": unwrap_longitudes(longitudes).round(5), "lat": latitudes.round(5)}


def _format_best_cells(best: pd.DataFrame, choice: SelectionSpec) -> list[str]:
    texts = np.full(len(best), "", object)
    for method in choice.methods:
        is_winner = best["method"] == method.grid_name
        for name, value in method.variant.items():
            is_winner &= best[name].isna() if value is None else best[name].isin([value])
        indices = np.flatnonzero(is_winner)
        values = zip(*(best[key].iloc[indices].tolist() for key in method.parameters), strict=True)
        texts[indices] = [format_cell(method, cell) for cell in values]
    return list(texts)
