"""The flags that the commands which read a store have in common."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from sweepengine.methods.scoring.names import CRITERIA

Flags = list[click.Parameter]


def _parse_literal(text: str) -> Any:
    with suppress(ValueError):
        return json.loads({"None": "null", "True": "true", "False": "false"}.get(text, text))
    return text


def _make_pair_parser(parse_value: Callable[[str], Any]) -> Callable[..., dict[str, Any]]:
    def parse(_: click.Context, flag: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
        if not all("=" in text for text in texts):
            raise click.BadParameter(f"give {flag.metavar}")
        return {name: parse_value(value) for name, value in (text.split("=", 1) for text in texts)}

    return parse


def _parse_value_or_range(text: str) -> Any:
    return tuple(map(_parse_literal, text.split("..", 1))) if ".." in text else text


def _split_commas(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(token.strip() for text in texts for token in text.split(","))


def make_option(name: str, metavar: str | None, help: str, **settings: Any) -> click.Option:
    return click.Option([name], metavar=metavar, help=help, **settings)


_PATTERN = "A name, or a pattern such as 'host-*'; repeatable."
SINGLE_SERIES_FLAGS: Flags = [
    click.Argument(["series"], required=False),
    click.Option(["--series", "named"], metavar="NAME", help="The same as SERIES."),
]
MULTI_SERIES_FLAGS: Flags = [
    make_option("--series", "NAME", _PATTERN, multiple=True),
    make_option(
        "--where",
        "COORD=VALUE",
        "A coordinate's value, or a range such as lat=30..60; repeatable.",
        multiple=True,
        callback=_make_pair_parser(_parse_value_or_range),
    ),
]
ANY_SERIES_FLAGS: Flags = [
    SINGLE_SERIES_FLAGS[0],
    click.Option(["--series", "named"], metavar="NAME", multiple=True, help=_PATTERN),
    *MULTI_SERIES_FLAGS[1:],
]
STATUS = make_option(
    "--status", "A,B", "Only series of these statuses.", multiple=True, callback=_split_commas
)
METHOD = make_option(
    "--method", "A,B", "Only these methods.", multiple=True, callback=_split_commas
)
PREPARATION: Flags = [
    make_option("--detrend", "KIND", "Only cells of this detrend, or none."),
    make_option("--transform", "KIND", "Only cells of this transform, or none."),
    make_option("--standardize/--no-standardize", None, "Only cells scaled so.", default=None),
]
CHOICE: Flags = [
    METHOD,
    *PREPARATION,
    make_option(
        "--refined/--no-refined", None, "Only refined cells, or only others.", default=None
    ),
    make_option(
        "--criterion",
        "NAME",
        f"{', '.join(CRITERIA)} or your own; auto by default.",
    ),
    make_option("--min-clusters", "N", "Fewest clusters of a candidate.", type=int),
    make_option("--max-clusters", "N", "Most clusters of a candidate.", type=int),
    make_option("--max-noise", "SHARE", "Most noise of a candidate; 0.5 by default.", type=float),
    make_option("--min-size", "N", "Fewest points of any cluster of a candidate.", type=int),
]
CELL: Flags = [
    *CHOICE,
    make_option(
        "--param",
        "NAME=VALUE",
        "A parameter of the cell, such as eps=0.3; repeatable.",
        multiple=True,
        callback=_make_pair_parser(_parse_literal),
    ),
]
RULE: Flags = [
    make_option("--rule", "NAME", "score (default), values, noise, centroid, distant or lof."),
    make_option(
        "--sensitivity", "X", "For score and values: 2 flags more points, 0.5 fewer.", type=float
    ),
    make_option("--threshold", "X", "For centroid (3) and lof (1.5).", type=float),
    make_option(
        "-n", "N", "Points per series for distant (10); neighbours for lof (20).", type=int
    ),
    *CELL,
]
PERIOD: Flags = [
    make_option(
        "--start", "TIME", "From this date or number; -1d is a day before the store's present."
    ),
    make_option("--end", "TIME", "Up to and including this one."),
]
DETECTION_FLAGS: Flags = [*MULTI_SERIES_FLAGS, STATUS, *PERIOD, *RULE]
LIMIT_FLAG = make_option("-n", "N", "How many to list.", type=int)


def build_query_keywords(flags: dict[str, Any]) -> dict[str, Any]:
    """Convert the flags that were set to keyword arguments; the others keep their defaults."""
    params = {f"param_{k.removeprefix('param_')}": v for k, v in flags.pop("param", {}).items()}
    if (named := flags.pop("named", None)) not in (None, ()):
        if flags["series"] is not None:
            raise click.UsageError("Give the series once: as SERIES or with --series.")
        flags["series"] = named[0] if isinstance(named, tuple) and len(named) == 1 else named
    return {name: value for name, value in flags.items() if value not in (None, (), {})} | params
