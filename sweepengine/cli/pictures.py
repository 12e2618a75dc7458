"""The commands that draw: `plot` and `report`."""

from functools import partial
from typing import Any

import click

from sweepengine.cli.queries.command import opened
from sweepengine.cli.query_flags import (
    CELL,
    METHOD,
    MULTI_SERIES_FLAGS,
    PERIOD,
    PREPARATION,
    RULE,
    SINGLE_SERIES_FLAGS,
    build_query_keywords,
    make_option,
)
lazy from sweepengine import plot
lazy from sweepengine.report.figures.files import save_figure

_FEATURE = make_option("--feature", "NAME", "For series: draw this feature alone.")
_OVER_TIME = make_option(
    "--over-time", None, "For clusters: against time.", is_flag=True, default=None
)
_K = make_option("--k", "K", "For k-distances; twice the features by default.", type=int)
_QUANTITY = make_option(
    "--quantity", "NAME", "For map: n_outliers (default), n_events, n_clusters, ..."
)
_VARIABLE = make_option("--variable", "NAME", "For map: which of several swept variables.")
_WHERE = [flag for flag in MULTI_SERIES_FLAGS if flag.name == "where"]
_KINDS: dict[str, list[click.Parameter]] = {
    "series": [_FEATURE, *PERIOD, *RULE],
    "clusters": [_OVER_TIME, *RULE],
    "scores": CELL,
    "k-distances": [_K, METHOD, *PREPARATION],
    "map": [_QUANTITY, _VARIABLE, *_WHERE, *RULE],
}
_FIGURE_FLAGS = list(dict.fromkeys(flag for flags in _KINDS.values() for flag in flags))


def _run_plot(store: str, kind: str, output: str, **flags: Any) -> None:
    for flag in _FIGURE_FLAGS:
        if flag not in _KINDS[kind] and flags[str(flag.name)] not in (None, (), {}):
            supporting_kinds = " or ".join(
                other_kind for other_kind, kind_flags in _KINDS.items() if flag in kind_flags
            )
            raise click.UsageError(f"{flag.opts[0]} is for --kind {supporting_kinds}, not {kind}.")
    options = build_query_keywords(flags)
    if kind != "map":  # which is of many series
        options["name"] = options.pop("series", None)
    draw = getattr(plot, kind.replace("-", "_"))
    with opened(store) as result:
        save_figure(partial(draw, result, **options), output, result.snapshot())


def _run_report(store: str, output: str, **flags: Any) -> None:
    with opened(store) as result:
        plot.report(result, output, **build_query_keywords(flags))
    click.echo(f"Wrote {output}.", err=True)


COMMANDS: list[click.Command] = [
    click.Command(
        "plot",
        callback=_run_plot,
        help="Draw a series, its clusters, its scores or its k-distances, or a map of all series.",
        params=[
            click.Argument(["store"]),
            *SINGLE_SERIES_FLAGS,
            click.Option(
                ["-o", "--output"], metavar="FILE", required=True, help="A .png, .svg or .pdf file."
            ),
            click.Option(
                ["--kind"], type=click.Choice(_KINDS), default="series", show_default=True
            ),
            *_FIGURE_FLAGS,
        ],
    ),
    click.Command(
        "report",
        callback=_run_report,
        help="Write one HTML file in which any series opens at a click.",
        params=[
            click.Argument(["store"]),
            click.Option(["-o", "--output"], metavar="FILE", required=True, help="The HTML file."),
            make_option(
                "--figures",
                "N",
                "How many series get curves; by default all that fit in 25 MB.",
                type=int,
            ),
            *MULTI_SERIES_FLAGS,
            *PERIOD,
            *(flag for flag in RULE if flag.name != "param"),
        ],
    ),
]
