"""A store at a glance, as text and for notebooks."""

from collections import Counter
from html import escape

import numpy as np

from sweepengine.errors import StoreError
from sweepengine.methods.grids.kmeans import DEFAULT_K
from sweepengine.methods.outliers.verdict import threshold
from sweepengine.query.status import read_statuses
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK, PENDING, POINTS, Method
from sweepengine.store.silence import get_silence
from sweepengine.store.writing.lock import list_lock_holders
from sweepengine.text import escape_control_characters


def format_overview(store: Store) -> str:
    facts = _collect_facts(store)
    width = max(len(name) for name, _ in facts)
    return "\n".join(f"{name:<{width}}  {escape_control_characters(text)}" for name, text in facts)


def as_html(store: Store) -> str:
    left = 'style="text-align:left"'
    rows = [
        f"<tr><th {left}>{escape(k)}</th><td {left}>{escape(v)}</td></tr>"
        for k, v in _collect_facts(store)
    ]
    return f"<table>{''.join(rows)}</table>"


def _collect_facts(store: Store) -> list[tuple[str, str]]:
    manifest, all_indices = store.manifest, np.arange(store.manifest.n_series)
    methods = tuple(manifest.methods.values())
    counts = Counter(read_statuses(store, all_indices, methods)[0].tolist())
    by_status = ", ".join(f"{count:,} {status}" for status, count in counts.most_common())
    n_points = np.maximum(store.column(POINTS, "n_points"), 0).sum()
    steps = [f"detrended ({manifest.preparation.detrend})"] * bool(manifest.preparation.detrend)
    steps += [f"{manifest.preparation.transform} transform"] * bool(manifest.preparation.transform)
    steps.append("standardised" if manifest.preparation.standardize else "not standardised")
    if (preparation_count := len({method.preparation for method in methods})) > 1:
        steps = [f"under {preparation_count} preparations"]
    outlier_series_count = np.count_nonzero(store.column(POINTS, "top_score") > threshold())
    judged_count = np.count_nonzero(store.column(POINTS, "status") == OK)
    judged_label = (
        "series" if judged_count == manifest.n_series else f"of {judged_count:,} judged series"
    )
    event_series_count = np.count_nonzero(
        (store.column(POINTS, "n_events") > 0) | (silent := get_silence(store).score > 1)
    )
    stopped = f", of which {silent.sum():,} stopped early" if silent.any() else ""
    has_events = (store.column(POINTS, "top_event_score") >= 0).any()
    unread = [entry["input"] for entry in store.record()["unread"]]
    return [
        ("store", store.files.label),
        ("series", f"{manifest.n_series:,}: {by_status}"),
        ("points", f"{n_points:,}, {', '.join(steps)}"),
        *((method.label, _describe_grid(store, method)) for method in methods),
        ("outliers", f"in {outlier_series_count:,} {judged_label}"),
        *([("events", f"in {event_series_count:,} series{stopped}")] if has_events else []),
        *([("unread", _describe_unread(unread))] if unread else []),
        *([("run", _describe_run(store))] if counts[PENDING] else []),
    ]


def _describe_unread(inputs: list[str]) -> str:
    names = ", ".join([*inputs[:3], *["..."] * (len(inputs) > 3)])
    return f"{len(inputs):,} {'file' if len(inputs) == 1 else 'files'}: {names}"


def _describe_run(store: Store) -> str:
    try:
        owners = list(filter(None, list_lock_holders(store.files).values()))
    except StoreError:  # a reader need not have the right to list the locks
        return "going on, or stopped before its end"
    if owners:
        return f"going on ({owners[0]})"
    return "stopped before its end; start it again to resume"


def _describe_grid(store: Store, method: Method) -> str:
    text = " × ".join(f"{axis.size} {axis.name}" for axis in method.axes)
    if method.settings.get("as_needed"):
        text = f"k from {DEFAULT_K[0]} to {DEFAULT_K[-1]}, and more where a series has more groups"
    if method.keep_labels != "all":
        text += ", best labels only"
    if n_estimated := np.count_nonzero(store.column(method.name, "estimated") == 1):
        text += f", silhouette estimated from a sample in {n_estimated:,} series"
    return text
