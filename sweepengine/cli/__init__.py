"""The command line. Commands import the engine when they run, so `--help` stays quick."""

from sweepengine.cli.main import main

__all__ = ["main"]
