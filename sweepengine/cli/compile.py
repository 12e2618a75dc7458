"""The `compile` command."""

import click

lazy from sweepengine.compilation import compile_kernels


@click.command("compile")
@click.option("--quiet", is_flag=True, help="Report only failures.")
def compile_command(quiet: bool) -> None:
    """Fill the kernel cache, so that no later run of this installation compiles.

    The cache is for this machine's type of CPU.
    """
    compile_kernels(progress=False if quiet else None)
    if not quiet:
        click.echo("The kernels of every built-in method are cached.", err=True)
