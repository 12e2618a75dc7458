"""Where a command's table goes, and in which format."""

import io
import sys
from typing import Any, BinaryIO, cast

import click

from sweepengine.errors import InputError
lazy from sweepengine.query.output.tables import export
lazy from sweepengine.query.result import Result

OUTPUT_FLAGS = [
    click.Option(
        ["--format"],
        type=click.Choice(["table", "csv", "json", "parquet"], case_sensitive=False),
        help="By default a table, or what the suffix of FILE says.",
    ),
    click.Option(
        ["-o", "--output"], metavar="FILE", help="A file or URL, in place of standard output."
    ),
]


class _StandardOutput(io.RawIOBase):
    """Writes all that it is given or raises, whether or not Python buffers the real stream."""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return sys.stdout.fileno()

    def write(self, data: Any) -> int:
        if sys.stdout is None:
            raise InputError("Standard output is closed; give a file with -o.")
        # Bypass the buffer, which would retain unwritten bytes and fail again at exit.
        stream, remaining = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(data)
        try:
            sys.stdout.flush()
            while remaining:
                remaining = remaining[stream.write(remaining) or 0 :]
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(
                f"Cannot write to standard output ({error.strerror}), so the output is cut short. "
                "Free some space, or send it elsewhere."
            ) from None
        return len(data)


def show_text(text: str) -> None:
    """Write `text` and a newline to standard output."""
    _StandardOutput().write(f"{text}\n".encode())


def show(table: Any, format: str | None, output: str | None, result: Result) -> None:
    """Write a frame or a stream of frames, which a query of `result` gave."""
    to_file = output not in (None, "-")
    if not to_file and format == "parquet" and sys.stdout.isatty():
        raise click.UsageError("Parquet is not text; give a file with -o.")
    target = str(output) if to_file else cast(BinaryIO, _StandardOutput())
    export(table, target, format, result.snapshot())
