"""The commands about cells and their clusters."""

from typing import Any

import click
lazy import pandas as pd

from sweepengine.cli.output import show
from sweepengine.cli.queries.command import opened, query_command, store_command
from sweepengine.cli.query_flags import (
    ANY_SERIES_FLAGS,
    CELL,
    CHOICE,
    LIMIT_FLAG,
    METHOD,
    MULTI_SERIES_FLAGS,
    PREPARATION,
    RULE,
    SINGLE_SERIES_FLAGS,
    STATUS,
    build_query_keywords,
    make_option,
)


def _predict(store: str, format: str | None, output: str | None, **flags: Any) -> None:
    options = build_query_keywords(flags)
    given, series = options.pop("point"), options.pop("series", None)
    points = [text.split(",") for text in given]
    with opened(store) as result:
        labels = result.predict(series, points, **options)
        show(pd.DataFrame({"point": given, "label": labels}), format, output, result)


_DISTINCT = make_option(
    "--distinct/--no-distinct", None, "A row per clustering, or per cell.", default=True
)
_REFIT = make_option("--without-outliers", None, "Refit without them.", is_flag=True)
_SUMMARY = [*ANY_SERIES_FLAGS, _REFIT, *RULE]

COMMANDS: list[click.Command] = [
    query_command("best", "The best cell of each series.", [*MULTI_SERIES_FLAGS, STATUS, *CHOICE]),
    query_command(
        "scores",
        "Every cell of each series, in grid order.",
        [*ANY_SERIES_FLAGS, *CELL],
        streamed=True,
    ),
    query_command(
        "top",
        "The best different clusterings of a series.",
        [*SINGLE_SERIES_FLAGS, LIMIT_FLAG, _DISTINCT, *CELL],
    ),
    query_command(
        "common-best",
        "The one configuration that serves the series best.",
        [*MULTI_SERIES_FLAGS, LIMIT_FLAG, *CHOICE],
    ),
    query_command(
        "roles", "Core, border and noise points of a DBSCAN cell.", [*SINGLE_SERIES_FLAGS, *CELL]
    ),
    query_command(
        "core-points", "The core points of a DBSCAN cell.", [*SINGLE_SERIES_FLAGS, *CELL]
    ),
    query_command(
        "cluster-sizes", "The size of each cluster of a cell.", [*SINGLE_SERIES_FLAGS, *CELL]
    ),
    query_command("centroids", "The mean of each cluster of a cell.", _SUMMARY, streamed=True),
    query_command(
        "profiles", "Each feature's median and spread in each cluster.", _SUMMARY, streamed=True
    ),
    query_command(
        "k-distances",
        "The k-distance curve of a series, and its knee.",
        [
            *SINGLE_SERIES_FLAGS,
            make_option("--k", "K", "Twice the features by default.", type=int),
            METHOD,
            *PREPARATION,
        ],
    ),
    store_command(
        "predict",
        "The clusters of new points.",
        [
            *SINGLE_SERIES_FLAGS,
            make_option(
                "--point", "X,Y", "In the input's units; repeatable.", multiple=True, required=True
            ),
            make_option(
                "--time", "TIME", "Of each point, if the series was detrended.", multiple=True
            ),
            *CELL,
        ],
        _predict,
    ),
]
