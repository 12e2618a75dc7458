"""The commands about a store as a whole."""

import json
from typing import Any

import click
lazy import pandas as pd

import sweepengine
from sweepengine.cli.output import OUTPUT_FLAGS, show, show_text
from sweepengine.cli.queries.command import opened, store_command
from sweepengine.cli.query_flags import (
    METHOD,
    MULTI_SERIES_FLAGS,
    RULE,
    STATUS,
    build_query_keywords,
    make_option,
)
from sweepengine.text import escape_control_characters
lazy from sweepengine.query.output.files import check_target

_MAX_ROWS_PER_REASON = 5  # series with one reason, such as the land cells of a field
_MAX_NOTES = 20


def _show_status(store: str, format: str | None, output: str | None, **flags: Any) -> None:
    result, filters = sweepengine.open(store), build_query_keywords(flags)
    table = result.status(**filters)
    if filters or output or format not in (None, "table"):
        show(table, format, output, result)
        return
    show_text(repr(result))
    problems = table.query("reason != '' and status != 'pending'")[["series", "status", "reason"]]
    if len(problems):
        groups = problems.groupby(["status", "reason"], sort=False)
        show_text("")
        show(groups.head(_MAX_ROWS_PER_REASON), format, output, result)
        for (status, reason), count in groups.size().items():
            if count > _MAX_ROWS_PER_REASON:
                escaped_reason = escape_control_characters(reason)
                more = f"{count - _MAX_ROWS_PER_REASON:,} more {status} ({escaped_reason})"
                show_text(f"... and {more}; --status '{status}' lists all.")
    _show_notes(table, result.provenance()["input_notes"])


def _show_notes(table: pd.DataFrame, input_notes: list[str]) -> None:
    """Show each distinct note of the series once, and how the latest run read its input."""
    noted = table[table["notes"] != ""].groupby("notes", sort=False)["series"]
    series_notes = [
        f"{names.iloc[0]}{f' and {len(names) - 1:,} more' if len(names) > 1 else ''}: {note}"
        for note, names in noted
    ]
    sections = {"Notes on series:": series_notes, "How the latest input was read:": input_notes}
    for heading, notes in sections.items():
        if notes:
            lines = [
                "",
                heading,
                *(f"  {escape_control_characters(note)}" for note in notes[:_MAX_NOTES]),
            ]
            if len(notes) > _MAX_NOTES:
                lines.append(f"  and {len(notes) - _MAX_NOTES:,} more")
            show_text("\n".join(lines))


def _export_store(store: str, output: str | None, tables: str | None, **flags: Any) -> None:
    options = build_query_keywords(flags)
    if (output is None) == (tables is None):
        raise click.UsageError("Give either -o FILE for maps and cubes, or --tables DIRECTORY.")
    if tables is not None and options.keys() & {"only", "variable"}:
        raise click.UsageError("--only and --variable apply to -o, not to --tables.")
    names = options.pop("only", ())
    with opened(store) as result:
        if output is None:
            result.export_tables(str(tables), **options)
            return
        dataset = result.to_xarray(**options)
        if unknown := [name for name in names if name not in dataset.data_vars]:
            choices = ", ".join(map(str, dataset.data_vars))
            raise click.UsageError(f"There is no result {unknown[0]!r}; choose from {choices}.")
        result.export(dataset[list(names)] if names else dataset, output)


def _compare_stores(before: str, after: str, format: str | None, output: str | None) -> None:
    with opened(after) as result:
        before_result = sweepengine.open(before)
        table = sweepengine.compare_results(before_result, result)
        if output not in (None, "-"):
            check_target(str(output), before_result.snapshot())
        show(table, format, output, result)
    if table.empty:
        click.echo("No series differs.", err=True)


def _show_provenance(store: str) -> None:
    show_text(json.dumps(sweepengine.open(store).provenance(), indent=2))


COMMANDS: list[click.Command] = [
    store_command(
        "status",
        "How many series are done, and why others are not.\n\n"
        "With a filter, a file or another format: a row per series.",
        [*MULTI_SERIES_FLAGS, STATUS, METHOD],
        _show_status,
    ),
    click.Command(
        "export",
        help="Maps and cubes on the input's grid, as NetCDF or Zarr; or tables as Parquet.",
        callback=_export_store,
        params=[
            click.Argument(["store"]),
            click.Option(
                ["-o", "--output"],
                metavar="FILE",
                help="A .nc or .zarr file or URL.",
            ),
            make_option(
                "--tables", "DIRECTORY", "Write the main tables there as Parquet, for SQL."
            ),
            make_option("--variable", "NAME", "One of several gridded variables."),
            make_option(
                "--only",
                "A,B",
                "Only these results, such as n_outliers,cleaned.",
                callback=lambda _, __, text: tuple(text.split(",")) if text else (),
            ),
            *MULTI_SERIES_FLAGS,
            *RULE,
        ],
    ),
    click.Command(
        "compare",
        help="The series that differ between two stores.",
        callback=_compare_stores,
        params=[click.Argument(["before"]), click.Argument(["after"]), *OUTPUT_FLAGS],
    ),
    click.Command(
        "provenance",
        help="A store's inputs, settings, versions and runs, as JSON.",
        callback=_show_provenance,
        params=[click.Argument(["store"])],
    ),
]
