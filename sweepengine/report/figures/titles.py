"""The series that a figure shows, and the figure's title."""

import textwrap

from sweepengine.query.result import Result
from sweepengine.query.scope import resolve_series_index
from sweepengine.query.stored import StoredSeries
from sweepengine.report.figures.style import escape_label

_MAX_LINE_LENGTH = 56  # characters that fit in the width of a small figure


def load_series(result: Result, name: str | None) -> StoredSeries:
    """Load the series `name`, or the store's only one. Raise InputError if it has no results."""
    store = result.snapshot()
    series = StoredSeries(store, resolve_series_index(store, name))
    series.require()
    return series


def format_title(series: StoredSeries, text: str) -> str:
    name, text = escape_label(series.name), escape_label(text, 2 * _MAX_LINE_LENGTH)
    if len(name) + len(text) <= _MAX_LINE_LENGTH:
        return f"{name}: {text}"
    return f"{name}\n{textwrap.fill(text, _MAX_LINE_LENGTH)}"
