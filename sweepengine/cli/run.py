"""The `run` command."""

import dataclasses
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import click
from click.core import ParameterSource

import sweepengine as se
from sweepengine.cli.grid_flags import GRID_FLAGS, make_grids, parse_criteria
from sweepengine.cli.read_flags import add_read_flags
lazy from sweepengine.cli.cluster_section import ClusterSection
lazy from sweepengine.cli.config import read_config
lazy from sweepengine.engine.cluster.launch import launch
lazy from sweepengine.readers import ReadOptions

_SWEEP_OPTIONS = (
    *("standardize", "detrend", "transform", "refine"),
    *("criteria", "keep_labels", "exact", "windows", "peers"),
)


def _parse_kinds(text: str) -> str | list[str]:
    """Several kinds are an axis; one is the store's only preparation."""
    return text.split(",") if "," in text else text


def _parse_windows(text: str) -> list[int]:
    try:
        return [] if text.strip().lower() in ("none", "") else [int(n) for n in text.split(",")]
    except ValueError:
        raise ValueError(f"cannot read {text!r}; give lengths such as 16,64, or none.") from None


@click.command(params=list(GRID_FLAGS))
@click.argument("input", nargs=-1)
@click.option("--store", metavar="PATH|URL", help="Where the results go, such as run.zarr.")
@add_read_flags
@click.option(
    "--detrend",
    type=_parse_kinds,
    metavar="KIND,KIND",
    help="Trend to remove first, such as auto or linear. A list such as none,auto sweeps each.",
)
@click.option(
    "--transform",
    type=_parse_kinds,
    metavar="KIND,KIND",
    help="log, rank or minmax, after detrending. A list such as none,log sweeps each.",
)
@click.option("--standardize/--no-standardize", default=True, help="Z-score last. [default: yes]")
@click.option("--sweep-standardize", is_flag=True, help="Sweep both with and without z-scores.")
@click.option("--refine/--no-refine", help="Also sweep a finer grid around each series' winner.")
@click.option(
    "--criteria",
    type=parse_criteria,
    metavar="NAME,NAME",
    help="More scores, such as dbcv or MODULE:FUNCTION.",
)
@click.option(
    "--keep-labels", type=click.Choice(["all", "best"]), help="Of which cells. [default: all]"
)
@click.option("--exact/--no-exact", help="Never estimate a large series' silhouette from a sample.")
@click.option(
    "--windows",
    type=_parse_windows,
    metavar="N,N|none",
    help="Window lengths for events, or none. [default: derived from each series]",
)
@click.option("--peers/--no-peers", help="Compare aligned series: each is one point of the sweep.")
@click.option("--scheduler", metavar="ADDRESS", help="A running Dask scheduler to use.")
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Local workers, or batch jobs."
)
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A sweep.toml with these settings and a [cluster]. Flags override it.",
)
@click.option(
    "--replace", is_flag=True, help="Make each series equal its input, and redo changed methods."
)
@click.option("--retention", metavar="DURATION", help="Drop rows older than this, such as 30d.")
@click.option("--dry-run", is_flag=True, help="Show how the input is read, and the likely cost.")
@click.option(
    "--progress/--quiet",
    default=None,
    help="Report progress and a summary, or only failures. [default: progress]",
)
@click.pass_context
def run(ctx: click.Context, /, **flags: Any) -> None:
    """Sweep files, folders or globs into a store.

    Run the same command again to resume, or with more input or methods to add them.

    VALUES is a number (0.3), a list (0.1,0.2,0.5) or START:STOP:COUNT (0.1:2:20). An axis that
    is left out is derived from each series.
    """
    explicit_flags = {
        name for name in flags if ctx.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    from_file = read_config(flags["config"], ctx) if flags["config"] else {}
    settings = flags | from_file | {name: flags[name] for name in explicit_flags}
    if not settings["input"]:
        ctx.fail("Missing INPUT: name the files, folders or globs to read.")
    if settings["store"] is None and not settings["dry_run"]:
        ctx.fail("Missing --store: say where the results go, such as --store run.zarr.")
    summary = _sweep(settings, make_grids(settings, explicit_flags))
    status = 2 if not summary.usable else int(summary.failed)
    if settings["dry_run"]:
        click.echo(summary)
    elif status or settings["progress"] is not False:
        click.echo(summary, err=True)
    ctx.exit(status)


def _sweep(settings: dict[str, Any], grids: list[Any]) -> Any:
    cluster = ClusterSection.from_table(
        settings.get("cluster", {}), scheduler=settings["scheduler"], workers=settings["workers"]
    )
    keys = [*_SWEEP_OPTIONS, *(field.name for field in dataclasses.fields(ReadOptions))]
    options = {key: settings[key] for key in keys if settings[key] not in (None, ())}
    if settings["sweep_standardize"]:
        options["standardize"] = [settings["standardize"], not settings["standardize"]]
    options["workers"] = cluster.local_workers
    data = list(settings["input"])
    if settings["dry_run"]:
        return se.dry_run(data, grids, **options)
    options |= {key: settings[key] for key in ("store", "replace", "retention", "progress")}
    with _handle_termination(), launch(cluster.kind, cluster.options) as client:
        return se.sweep(data, grids, client=client, **options).summary


@contextmanager
def _handle_termination() -> Iterator[None]:
    """Handle SIGTERM, which batch systems and Kubernetes send, like SIGINT."""
    cause = signal.SIGINT

    def raise_interrupt(signal_number: int, frame: FrameType | None) -> None:
        nonlocal cause
        cause = signal.SIGTERM
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGTERM, raise_interrupt)
    try:
        yield
    except KeyboardInterrupt:
        click.echo(
            "\nStopped. Finished series are kept; run the same command again to resume.", err=True
        )
        raise click.exceptions.Exit(128 + cause) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
