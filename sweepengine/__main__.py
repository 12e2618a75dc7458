"""`python -m sweepengine`."""

from sweepengine.cli import main

if __name__ == "__main__":
    main(prog_name="sweepengine")
