"""The flags that say how to read the input: one per field of `ReadOptions`."""

from collections.abc import Callable
from typing import Any

import click

_FLAGS = (
    click.option("--time", metavar="COL", help="Time column or dimension; 'none' for no time."),
    click.option(
        "--value", metavar="COL", multiple=True, help="Column or pattern to read; repeatable."
    ),
    click.option("--id", metavar="COL", help="Column (or COL,COL) that splits a long table."),
    click.option("--features", metavar="COL,COL", help="Columns of one multivariate series."),
    click.option(
        "--layout",
        type=click.Choice(["columns", "rows"], case_sensitive=False),
        help="'rows': a series per row, named in the first column. 'columns': each as it stands.",
    ),
    click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="Number or word that stands for a missing value; repeatable. 'none' keeps -999.",
    ),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        help="Order of day, month and year in dates such as 01/02/2024.",
    ),
    click.option("--decimal", metavar="point|comma", help="Decimal mark in numbers such as 1,234."),
    click.option("--separator", metavar="CHAR", help="Between fields: a character, tab or space."),
    click.option(
        "--header",
        type=click.IntRange(min=0),
        metavar="LINE",
        help="Line with the column names, from 1; 0 if there is none.",
    ),
    click.option("--columns", metavar="NAME,NAME", help="Names for all columns of a text file."),
    click.option("--sheet", metavar="NAME", help="The one sheet of a workbook to read."),
    click.option("--encoding", metavar="NAME", help="Encoding of text files, such as cp1252."),
    click.option(
        "--join/--no-join",
        default=None,
        help="Read files that continue each other in time as one table, or each alone.",
    ),
)


def add_read_flags[Command: Callable[..., Any]](command: Command) -> Command:
    """Add the input flags to a command."""
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command
