"""The `sweepengine` command, and the mapping from exceptions to exit statuses."""

import atexit
import gc
import os
import sys
import traceback
from typing import Any

import click

from sweepengine.cli import pictures
from sweepengine.cli.compile import compile_command
from sweepengine.cli.maintenance import remove, unlock, verify
from sweepengine.cli.queries import cells, cleaning, outliers, overview
from sweepengine.cli.run import run
from sweepengine.errors import SweepError
from sweepengine.garbage_collection import COLLECTION_THRESHOLD
from sweepengine.version import __version__

# As shells report them: 128 plus the number of SIGINT or SIGPIPE.
_EXIT_INTERRUPTED, _EXIT_BROKEN_PIPE = 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet

    def invoke(self, ctx: click.Context) -> Any:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except SweepError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            ctx.exit(_EXIT_INTERRUPTED)
        except BrokenPipeError:
            # Python flushes once more as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(_EXIT_BROKEN_PIPE)
        except click.ClickException, click.Abort, click.exceptions.Exit:
            raise
        except Exception:
            # Python would exit with 1, which promises that the other series are stored.
            traceback.print_exc()
            ctx.exit(2)


@click.group(
    cls=_Commands,
    commands=[
        run,
        *overview.COMMANDS,
        *outliers.COMMANDS,
        *cleaning.COMMANDS,
        *cells.COMMANDS,
        *pictures.COMMANDS,
        remove,
        verify,
        unlock,
        compile_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="sweepengine", message="%(prog)s %(version)s")
def main() -> None:
    """Sweep clustering parameters over many series; find the best clusters and the outliers.

    \b
      sweepengine run data/ --store run.zarr
      sweepengine best run.zarr
      sweepengine outliers run.zarr

    Data goes to standard output, messages to standard error. Exit status: 0 done; 1 some series
    or files failed and the rest are stored; 2 wrong call or nothing usable.
    """
    # Searching the libraries' objects for garbage, as they load and at exit, is a third of a
    # short command's time.
    gc.set_threshold(COLLECTION_THRESHOLD)
    atexit.register(gc.freeze)
