"""How far each series has come, and why it has no result where it has none."""

import numpy as np
import pandas as pd

from sweepengine.arrays import Array, Bools, Int64s
from sweepengine.errors import InputError
from sweepengine.query.columns import as_frame
from sweepengine.query.scope import Names, append_coordinates, normalize_names
from sweepengine.store.reader import Store, parse_about
from sweepengine.store.schema import FAILED, OK, PENDING, POINTS, SKIPPED, Method

UNSCORABLE, NO_CANDIDATE, UNREAD = "no scorable cell", "no candidate", "unread"
_UNUSABLE = ("not numeric", "infinite", "empty", "too short", "constant")
_STATUSES = (OK, PENDING, FAILED, SKIPPED, *_UNUSABLE, UNSCORABLE, NO_CANDIDATE, UNREAD)


def read_statuses(
    store: Store, positions: Int64s, methods: tuple[Method, ...]
) -> tuple[Array, Array]:
    """Each series' status and reason. It is ok once these methods are, or some skipped it."""
    status = store.column(POINTS, "status", positions)
    reason, usable = np.full(len(positions), "", object), status == OK
    reason[~usable] = store.column(POINTS, "reason", positions[~usable])
    is_skipped_by_all = usable & bool(methods)
    for method in methods:
        method_status, method_reason = (
            store.column(method.name, key, positions) for key in ("status", "reason")
        )
        method_reason[method_status == PENDING] = PENDING
        is_skipped = method_status == SKIPPED
        skip_label = f"{SKIPPED} {method.preparation_label}".rstrip()  # the same for every grid
        for row in np.flatnonzero(usable & (method_reason != "")).tolist():
            text = f"{skip_label if is_skipped[row] else method.label}: {method_reason[row]}"
            if text not in reason[row]:
                reason[row] = "; ".join(filter(None, [reason[row], text]))
        is_skipped_by_all &= is_skipped
        worse = usable & (method_status != OK) & ~is_skipped & (status != FAILED)
        status[worse] = method_status[worse]
    status[is_skipped_by_all] = SKIPPED
    return status, reason


def count_unfinished(
    store: Store, named: Int64s, located: Int64s, methods: tuple[Method, ...]
) -> int:
    """How many series are pending or failed.

    One that is `named` counts even if it is not `located`, while it has no coordinates to go by.
    """
    lacking = named[np.isin(store.column(POINTS, "status", named), (PENDING, FAILED))]
    usable = located[store.column(POINTS, "status", located) == OK]
    is_unfinished = [
        np.isin(store.column(m.name, "status", usable), (PENDING, FAILED)) for m in methods
    ]
    return len(lacking) + int(np.any(is_unfinished, axis=0).sum())


def has_status(status: Array, requested: Names) -> Bools:
    names = [name.replace("_", " ").replace("-", " ") for name in normalize_names(requested)]
    for name in names:
        if name not in _STATUSES:
            raise InputError(f"There is no status {name!r}; choose from {', '.join(_STATUSES)}.")
    return np.isin(status, names) if names else np.ones(len(status), np.bool_)


def build_status_table(
    store: Store, positions: Int64s, methods: tuple[Method, ...]
) -> pd.DataFrame:
    status, reason = read_statuses(store, positions, methods)
    unjudged = store.column(POINTS, "status", positions) != OK
    columns = {
        "series": store.plan("series")[positions],
        "status": status,
        "n_rows": np.maximum(store.plan("length")[positions], 0),
        "n_points": np.ma.MaskedArray(store.column(POINTS, "n_points", positions), unjudged),
        **{
            f"status_{method.name}": store.column(method.name, "status", positions)
            for method in methods
        },
        "reason": reason,
        "notes": _read_notes(store, positions),
    }
    return append_coordinates(as_frame(columns), store, positions)


def _read_notes(store: Store, positions: Int64s) -> Array:
    """Return the reader's notes on each series, and why the latest run did not merge its input."""
    notes = np.full(len(positions), "", object)
    for index, about in enumerate(store.column(POINTS, "about", positions).tolist()):
        if '"notes"' in about:
            notes[index] = "; ".join(parse_about(about).notes)
    if conflicts := store.record().get("conflicts"):
        for index, name in enumerate(store.plan("series")[positions].tolist()):
            if name in conflicts:
                notes[index] = f"input not merged: {conflicts[name]}; {notes[index]}".rstrip("; ")
    return notes


def append_unread_inputs(table: pd.DataFrame, store: Store) -> pd.DataFrame:
    """The status table, with a row for each file that could not be read."""
    if not (unread := store.record()["unread"]):
        return table
    rows = pd.DataFrame({"series": [problem["input"] for problem in unread], "status": UNREAD})
    rows["notes"] = ""
    rows["reason"] = [_strip_file_name(problem["reason"], problem["input"]) for problem in unread]
    counts = {name: "Int64" for name in table if table[name].dtype.kind == "i"}
    return pd.concat([table.astype(counts), rows], ignore_index=True)


def _strip_file_name(reason: str, path: str) -> str:
    name, _, message = reason.partition(": ")
    return message if message and path.endswith(name) else reason
