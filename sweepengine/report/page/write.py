"""The report: one HTML file without external resources.

Users' text reaches the page only through the template's escaping, or inside a packed record.
"""

import base64
import math
import os
import shlex
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
lazy from jinja2 import Environment, FileSystemLoader
lazy from plotly.offline import get_plotlyjs

from sweepengine.errors import InputError
from sweepengine.methods.prepare.peers import PEERS
from sweepengine.query.cells.choice import SelectionSpec
from sweepengine.query.outliers.rules import Rule
from sweepengine.query.output.files import created, suffix_of
from sweepengine.query.result import Result
from sweepengine.query.scope import Names, Period, Where, normalize_names, resolve_series_indices
from sweepengine.query.stored import StoredSeries
from sweepengine.report.events import query_events
from sweepengine.report.page import series_table
from sweepengine.report.page.chart_data import ChartRecords
from sweepengine.report.page.findings import FindingRecords, mark_new_events
from sweepengine.report.page.grids import describe_methods
from sweepengine.report.page.help import build_help_texts
from sweepengine.report.page.packing import compress_sections, pack_records
from sweepengine.report.page.peers import PeerRecords
from sweepengine.report.page.times import PageTimesCache
from sweepengine.store.reader import Store
from sweepengine.store.schema import OK
from sweepengine.text import escape_control_characters

MAX_BYTES = 25_000_000
_MARKUP_BYTES = 200_000  # more than the template, the styles and the scripts take
_MAX_LISTED = 1_000  # unread files, and input notes
_WEB_DIRECTORY = Path(__file__).parent.parent / "web"


def write_report(
    result: Result,
    path: str | os.PathLike[str],
    *,
    figures: int | None = None,
    series: Names = None,
    where: Where = None,
    start: Any = None,
    end: Any = None,
    rule: str | None = None,
    sensitivity: float | None = None,
    threshold: float | None = None,
    n: int | None = None,
    **choice: Any,
) -> None:
    """Write one HTML file that lists the series and opens any of them at a click.

    Parameters
    ----------
    result, path
        What to report on, and where.
    figures
        How many series get their curve and grid, from the top of the ranking. By default as many
        as fit in 25 MB.
    series, where, start, end
        Report on these series, and this period, only.
    rule, sensitivity, threshold, n
        What makes an outlier, as for `Result.outliers`.
    **choice
        What makes a cell the best, as for `Result.best`: `method`, `criterion` and constraints.
    """
    if figures is not None and (not isinstance(figures, int) or figures < 0):
        raise InputError(f"`figures` must be an integer >= 0, got {figures!r}.")
    if suffix_of(path) not in (".html", ".htm", ""):
        raise InputError(f"The report is an HTML file, which {path} is not; end it in .html.")
    scope = _drop_unset(series=series, where=where)
    period_options = _drop_unset(start=start, end=end)
    rule_options = _drop_unset(
        rule=rule, sensitivity=sensitivity, threshold=threshold, n=n, **choice
    )
    store = result.snapshot()
    with created(path, store) as file:
        peer_series = _find_peer_series(store, scope)
        query_options = scope | rule_options
        if not peer_series:  # peers are judged on their whole curves
            query_options |= period_options
        ranking = result.ranking(**query_options)
        best = result.best(**scope, **choice) if store.manifest.methods else result.status(**scope)
        events = _query_page_events(result, Rule.of(store, **rule_options), query_options)

        store = result.snapshot()  # during a run, only a later snapshot covers all three tables
        selection = SelectionSpec.of(store, **choice)
        period = Period.of(store, start, end)
        outlier_rule = Rule.of(store, **rule_options)
        times_cache = PageTimesCache(period)
        peers = PeerRecords(peer_series, outlier_rule, period) if peer_series else None
        full_table = series_table.build_series_table(
            store, ranking, best, events, selection, period
        )
        if peers:
            full_table = peers.expand_table(full_table)
        table = series_table.truncate_table(full_table)
        findings = FindingRecords(store, table, outlier_rule, events, times_cache)
        index = {
            "table": series_table.serialize_columns(table) | {"findings": findings.column},
            "time_axes": findings.time_axes,
            "methods": describe_methods(selection),
            "criterion": escape_control_characters(selection.criterion),
            "sign": selection.sign,
            "peers": peers.build_shared_record(selection) if peers else None,
            "store": escape_control_characters(shlex.quote(store.files.label)),
            "flags": _format_flags(period_options | rule_options),
        }
        parts: dict[str, Any] = {
            "index": pack_records([index]),
            "plotly": _compress_plotly(),
            "input_notes": _list_input_notes(store),
            **_list_unread(store),
        }
        available_bytes = MAX_BYTES - _MARKUP_BYTES - sum(len(str(part)) for part in parts.values())
        chart_records = ChartRecords(
            store, table.iloc[:figures], selection, times_cache, findings, peers
        )
        packs, pack_sizes = chart_records.pack_within(
            available_bytes if figures is None else math.inf
        )
        page = _render_page(
            **parts,
            pack_sizes=pack_sizes,
            packs="\n".join(packs),
            title=escape_control_characters(store.files.label.rstrip("/").rpartition("/")[2]),
            summary=series_table.format_summary(full_table),
            notes=_build_notes(
                full_table, sum(pack_sizes), figures, scope | period_options | rule_options
            ),
            help=build_help_texts(outlier_rule, selection, is_peers=peers is not None),
            overview=repr(result),
            first_names=table["series"].head(25).map(escape_control_characters),
        )
        file.write(page.encode())


def _drop_unset(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _query_page_events(result: Result, rule: Rule, options: dict[str, Any]) -> pd.DataFrame | None:
    """Return the events. Those of the latest run are marked as new if it is not the only run."""
    events = query_events(result, rule, options)
    if events is None or len(result.snapshot().record()["runs"]) < 2:
        return events
    return mark_new_events(events, query_events(result, rule, options | {"new": True}))


def _find_peer_series(store: Store, scope: dict[str, Any]) -> StoredSeries | None:
    """Return the stored series of a sweep of peers, if the report covers one that is finished."""
    position = store.position(PEERS)
    if position is None or position not in resolve_series_indices(store, scope.get("series")):
        return None
    series = StoredSeries(store, position)
    return series if series.is_peers and series.status() == OK else None


def _format_flags(options: dict[str, Any]) -> str:
    """Format `options` as command-line flags."""
    flags = []
    for name, value in options.items():
        if name == "where":
            for key, bounds in value.items():
                ends = bounds if isinstance(bounds, tuple) else (bounds,)
                flags.append(f"--where={key}={'..'.join(map(str, ends))}")
        else:
            flag = "-n" if name == "n" else f"--{name.replace('_', '-')}="
            flags += [flag + text for text in normalize_names(getattr(value, "__name__", value))]
    return escape_control_characters(shlex.join(flags))


def _list_unread(store: Store) -> dict[str, Any]:
    unread = store.record()["unread"]
    shown = [
        (escape_control_characters(entry["input"]), escape_control_characters(entry["reason"]))
        for entry in unread[:_MAX_LISTED]
    ]
    return {"unread": shown, "unread_count": len(unread)}


def _list_input_notes(store: Store) -> list[str]:
    notes = store.record().get("input_notes", [])
    omitted = [f"and {len(notes) - _MAX_LISTED:,} more"] if len(notes) > _MAX_LISTED else []
    return [*map(escape_control_characters, notes[:_MAX_LISTED]), *omitted]


def _build_notes(
    table: pd.DataFrame, chart_count: int, figures: int | None, options: dict[str, Any]
) -> list[str]:
    notes = [f"Reported with {_format_flags(options)}"] if options else []
    if len(table) > series_table.MAX_ROWS:
        notes.append(
            f"The counts and the list hold {series_table.MAX_ROWS:,} of the {len(table):,} "
            "series: the failures, and those ranked first."
        )
    if chart_count < len(table):
        reason = f", to keep the file within {MAX_BYTES / 1e6:g} MB" if figures is None else ""
        notes.append(
            f"Only the {chart_count:,} series ranked first have their curves and grids{reason}. "
            "For the others, write a report with --series PATTERN, or a larger one with "
            "--figures N."
        )
    return notes


@cache
def _compress_plotly() -> str:
    return compress_sections(get_plotlyjs().encode())


def _render_page(**parts: Any) -> str:
    """Render the template. Its scripts are modules, which import each other by file name."""
    modules = {
        script.stem: f"data:text/javascript;base64,{base64.b64encode(script.read_bytes()).decode()}"
        for script in sorted(_WEB_DIRECTORY.rglob("*.js"))
    }
    templates = Environment(loader=FileSystemLoader(_WEB_DIRECTORY), autoescape=True)
    return templates.get_template("page.html").render(**parts, modules=modules)
