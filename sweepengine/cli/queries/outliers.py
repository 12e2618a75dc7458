"""The commands about outliers and events."""

from typing import Any

import click

from sweepengine.cli.output import OUTPUT_FLAGS, show
from sweepengine.cli.queries.command import build_findings_command, opened, query_command
from sweepengine.cli.query_flags import (
    ANY_SERIES_FLAGS,
    DETECTION_FLAGS,
    MULTI_SERIES_FLAGS,
    PERIOD,
    RULE,
    STATUS,
    make_option,
)
from sweepengine.cli.read_flags import add_read_flags
from sweepengine.text import escape_control_characters
lazy from sweepengine.methods.outliers.verdict import threshold
lazy from sweepengine.query.outliers.judging import judge_sources
lazy from sweepengine.readers import ReadOptions, find_sources

_KIND = make_option(
    "--kind",
    "A,B",
    "Only these kinds: spike, level, flat, variance, shape or gap.",
    multiple=True,
    callback=STATUS.callback,
)
_SENSITIVITY = make_option(
    "--sensitivity", "X", "2 finds more, 0.5 fewer.", type=float, default=1.0
)
_NEW = make_option(
    "--new", None, "Only those that the latest run found first; silent if none.", is_flag=True
)
_BY = make_option(
    "--by",
    "COORD",
    "Merge the overlapping events of series that share this coordinate, such as host.",
    multiple=True,
    callback=STATUS.callback,
)
_SENSITIVITY_GRID = make_option(
    "--sensitivity",
    "X,Y",
    "The sensitivities to compare with 1. [default: 0.25 to 2]",
    type=lambda text: [float(number) for number in text.split(",")],
)
_MOST_REMARKS = 10


@click.command(params=[click.Argument(["store"]), _SENSITIVITY, *OUTPUT_FLAGS])
@click.argument("input", nargs=-1, required=True)
@add_read_flags
def judge(
    store: str,
    input: tuple[str, ...],
    sensitivity: float,
    format: str | None,
    output: str | None,
    **reading: Any,
) -> None:
    """The odd ones among new readings of stored series.

    Lists the events among the readings of INPUT and the outliers outside them, and stores nothing.
    """
    given = {name: value for name, value in reading.items() if value not in (None, ())}
    with opened(store) as result:
        sources = find_sources(list(input), ReadOptions(**given))
        found = judge_sources(result.snapshot(), sources, threshold(sensitivity))
        show(found.table, format, output, result)
    if found.table.empty:
        click.echo(f"No outliers or events among {found.n_readings:,} new readings.", err=True)
    for remark in found.unjudged[:_MOST_REMARKS]:
        click.echo(f"Not judged: {escape_control_characters(remark)}", err=True)
    if (more := len(found.unjudged) - _MOST_REMARKS) > 0:
        click.echo(f"Not judged: {more:,} more.", err=True)
    if found.unjudged:
        raise SystemExit(1)


COMMANDS: list[click.Command] = [
    build_findings_command(
        "outliers", "The anomalous readings, with their scores and kinds.", DETECTION_FLAGS
    ),
    build_findings_command(
        "events",
        "The anomalous stretches, with their start, end, kind and score.",
        [*MULTI_SERIES_FLAGS, STATUS, *PERIOD, _KIND, _SENSITIVITY, _NEW, _BY],
    ),
    query_command(
        "evaluate",
        "Recall and precision of the events against known incidents.\n\n"
        "INCIDENTS is a table with series, and start and end or first_row and last_row.",
        [click.Argument(["incidents"]), *MULTI_SERIES_FLAGS, _SENSITIVITY_GRID],
        query="evaluate_events",
    ),
    query_command("ranking", "The series, those most in need of a look first.", DETECTION_FLAGS),
    query_command(
        "points",
        "Every row of each series, with label and scores.",
        [*ANY_SERIES_FLAGS, *PERIOD, *RULE],
        streamed=True,
    ),
    judge,
]
