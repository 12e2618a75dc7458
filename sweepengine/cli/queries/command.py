"""Making a command that hands its flags to the `Result` method of its name."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

import sweepengine
from sweepengine.cli.output import OUTPUT_FLAGS, show
from sweepengine.cli.query_flags import Flags, build_query_keywords
from sweepengine.errors import UnfinishedWarning
lazy from sweepengine.query.outliers.events import list_unsearched_series
lazy from sweepengine.query.result import Result


@contextmanager
def opened(store: str) -> Iterator[Result]:
    """A store's results. What their queries warn of is said once, in a plain line, at the end."""
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", UnfinishedWarning)
        yield sweepengine.open(store)
    for message in dict.fromkeys(str(warning.message) for warning in caught_warnings):
        click.echo(message, err=True)


def store_command(name: str, help: str, flags: Flags, run: Callable[..., None]) -> click.Command:
    params = [click.Argument(["store"]), *flags, *OUTPUT_FLAGS]
    return click.Command(name, callback=run, params=params, help=help)


def query_command(
    name: str, help: str, flags: Flags, streamed: bool = False, query: str = ""
) -> click.Command:
    """`streamed` is for queries whose table of many series may not fit in memory.

    `query` names the method of `Result`, where that differs from the command's `name`.
    """
    query = query or name.replace("-", "_")

    def run(store: str, format: str | None, output: str | None, **flags: Any) -> None:
        options = build_query_keywords(flags)
        with opened(store) as result:
            if streamed:
                show(result.stream(query, **options), format, output, result)
            else:
                show(getattr(result, query)(**options), format, output, result)

    return store_command(name, help, flags, run)


def build_findings_command(name: str, help: str, flags: Flags) -> click.Command:
    """For a query such as `outliers`, whose empty table must not pass for a clean bill."""

    def run(store: str, format: str | None, output: str | None, **flags: Any) -> None:
        options = build_query_keywords(flags)
        with opened(store) as result:
            # Asked first, so that a series which ends meanwhile is not passed off as clean.
            scope = {key: options[key] for key in ("series", "where", "status") if key in options}
            statuses = result.status(**scope)
            if name == "events":
                is_unsearched = statuses["series"].isin(list_unsearched_series(result.snapshot()))
                statuses.loc[is_unsearched, "status"] = "not searched for events"
            counts = Counter(statuses["status"])
            table = getattr(result, name)(**options)
            # cron mails any output, so a night without new events prints none.
            is_quiet = table.empty and options.get("new") and counts["ok"]
            if not is_quiet or output not in (None, "-") or format in ("json", "parquet"):
                show(table, format, output, result)
        if remark := _describe_coverage(name, counts, table.empty and not is_quiet):
            click.echo(remark, err=True)

    return store_command(name, help, flags, run)


def _describe_coverage(findings: str, statuses: Counter[str], is_empty: bool) -> str:
    n_judged, n_unread = statuses.pop("ok", 0), statuses.pop("unread", 0)
    unjudged = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    remarks = []
    if is_empty and not statuses["pending"] and not statuses["failed"]:  # of those `opened` warns
        if not n_judged:
            remarks.append(f"No series was judged ({unjudged or 'none has that status'}).")
        elif unjudged or n_unread:
            suffix = f" (not judged: {unjudged})" if unjudged else ""
            remarks.append(f"No {findings} in the {n_judged:,} series judged{suffix}.")
        else:
            remarks.append(f"No {findings}.")
    if n_unread:
        files = "1 file" if n_unread == 1 else f"{n_unread:,} files"
        remarks.append(f"{files} could not be read; see `sweepengine status`.")
    return " ".join(remarks)
