"""What a store remembers of its runs: their inputs, settings and versions, and what was unread."""

from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sweepengine.engine.display.summary import summarize_reader_notes
from sweepengine.engine.plan.scan import Scan
from sweepengine.engine.request import Request
from sweepengine.readers import ReadOptions
from sweepengine.store.credentials import redact
from sweepengine.store.history import LEGACY_RUN, get_numbered_runs
from sweepengine.store.reader import Store
from sweepengine.store.silence import update_silent_since
from sweepengine.store.snapshot import CorruptStoreError
from sweepengine.store.writing.transaction import Transaction
from sweepengine.version import library_versions


def append_run(store: Store | None, request: Request, scan: Scan) -> dict[str, Any]:
    """The store's record, with a run that starts now. A file is unread until read or gone."""
    record = store.record() if store else {"inputs": [], "unread": [], "runs": []}
    unread = [
        problem
        for problem in record["unread"]
        if problem["input"] not in scan.inputs
        and ("://" in problem["input"] or Path(problem["input"]).exists())
    ]
    unread += [
        {"input": origin, "reason": redact(reason)} for origin, reason in scan.found.problems
    ]
    variants = {name: method.variant for name, method in request.methods.items()}
    default_options = asdict(ReadOptions())
    run: dict[str, Any] = {"number": get_next_run(record)} if scan.sources else {}
    run |= {
        "started": format_current_time(),
        "finished": None,
        "n_inputs": len(scan.inputs),
        "reading": {
            key: value
            for key, value in asdict(scan.options).items()
            if value != default_options[key]
        },
        **asdict(request.preparation),
        **asdict(request.detection),
        "methods": {name: method.settings for name, method in request.methods.items()},
        **({"variants": variants} if any(variants.values()) else {}),
        "versions": library_versions(),
    }
    inputs = sorted({*record["inputs"], *scan.inputs})
    runs = [*record["runs"], run]
    notes = (
        list(map(redact, summarize_reader_notes(scan.found.notes)))
        if scan.sources
        else record.get("input_notes", [])
    )
    return record | {"inputs": inputs, "unread": unread, "input_notes": notes, "runs": runs}


def finish_run(ledger: Transaction, record: dict[str, Any], outcome: dict[str, Any]) -> None:
    """Stage `record` with the end of its last run, and with the series that are now silent."""
    record["runs"][-1] |= {"finished": format_current_time(), **outcome}
    ledger.set_record(record)
    if run_number := record["runs"][-1].get("number"):
        previous = record.get("silent_since", {})
        with suppress(CorruptStoreError):
            silent_since = update_silent_since(ledger.view(), previous, run_number)
            if silent_since != previous:
                ledger.set_record(record | {"silent_since": silent_since})


def get_next_run(record: dict[str, Any]) -> int:
    """Return the number of the run that starts now: the last one's, if that did not finish."""
    runs = get_numbered_runs(record)
    return int(runs[-1]["number"]) + bool(runs[-1]["finished"]) if runs else LEGACY_RUN + 1


def format_current_time() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
