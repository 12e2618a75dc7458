"""The store maintenance commands: `remove`, `verify` and `unlock`."""

import click

import sweepengine as se
from sweepengine.text import escape_control_characters


@click.command()
@click.argument("store")
@click.option(
    "--series",
    metavar="PATTERN",
    multiple=True,
    required=True,
    help="A name, or a pattern such as 'web-*'. May be repeated.",
)
def remove(store: str, series: tuple[str, ...]) -> None:
    """Remove series and their results from a store, and print their names."""
    names = se.remove_series(store, series)
    click.echo("\n".join(map(escape_control_characters, names)))
    click.echo(f"Removed {len(names):,} series.", err=True)


@click.command()
@click.argument("store")
def verify(store: str) -> None:
    """Check every chunk of a store, repair what it can, and name the series that were damaged.

    Exit status 1 if there were any.
    """
    damage = se.verify(store)
    for key in damage.restored:
        click.echo(f"Restored {key}.", err=True)
    if not damage.series:
        click.echo("Every finished series is intact.", err=True)
        return
    click.echo("\n".join(map(escape_control_characters, damage.series)))
    remedy = "All are repaired."
    if not damage.marked:
        remedy = (
            "The store is read-only or in use, so nothing was changed; verify it again when it is "
            "free and writable."
        )
    elif unrepaired_count := len(damage.series) - len(damage.repaired):
        remedy = (
            f"{unrepaired_count:,} cannot be repaired from the store alone: put their files "
            "back, or run the sweep's command again."
        )
    click.echo(f"{len(damage.series):,} damaged series. {remedy}", err=True)
    raise click.exceptions.Exit(1)


@click.command()
@click.argument("store")
def unlock(store: str) -> None:
    """Free a store that a dead run on another host still holds.

    A run that is alive after all stops at its next write, and harms nothing.
    """
    click.echo("Unlocked." if se.unlock(store) else "The store was not locked.", err=True)
