"""The command for a cleaned copy of the data."""

import click

from sweepengine.cli.queries.command import query_command
from sweepengine.cli.query_flags import DETECTION_FLAGS, Flags, make_option

_FLAGS: Flags = [
    make_option("--how", "WAY", "blank (default), drop or interpolate."),
    make_option("--wide", None, "A time column and a column per series.", is_flag=True),
    make_option(
        "--outliers",
        "FILE",
        "Remove the series and times or rows listed here, in place of the rule's outliers.",
    ),
    *DETECTION_FLAGS,
]
COMMANDS: list[click.Command] = [
    query_command("cleaned", "A copy of the data without its outliers.", _FLAGS, streamed=True)
]
