"""Print the speed and memory figures as Markdown: `python -m benchmarks [CASE...]`."""

import re
import sys
import time
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from benchmarks.bench import Bench, Shape
from benchmarks.speed.features import features, rescoring
from benchmarks.speed.gil import gil
from benchmarks.speed.inertia import inertia
from benchmarks.speed.many_series import many, public
from benchmarks.speed.methods import hdbscan, kmeans, tables
from benchmarks.speed.nightly import nightly
from benchmarks.speed.projection import projection
from benchmarks.speed.releases import mixtures, releases
from benchmarks.speed.report import report
from benchmarks.speed.scale import scale
from benchmarks.speed.sizes import sizes
from benchmarks.speed.startup import startup
from benchmarks.speed.tenfold import tenfold
from benchmarks.table import Row, heading, preamble, update_page

_SWEEPS = many, public, tables, kmeans, inertia, hdbscan, sizes, releases, mixtures
CASES = {
    case.__name__: case
    for case in (
        *_SWEEPS,
        nightly,
        gil,
        scale,
        projection,
        startup,
        rescoring,
        report,
        features,
        tenfold,
    )
}
_LISTING = "\n".join(f"{name:10} {case.__doc__}" for name, case in CASES.items())


def _shapes(_context: object, _option: object, given: tuple[str, ...]) -> tuple[Shape, ...]:
    found = [re.fullmatch(r"(\d+)x(\d+)x(\d+)", text) for text in given]
    if not all(found):
        raise click.BadParameter("give series, points and features, such as 1000x300x4.")
    return tuple((int(one[1]), int(one[2]), int(one[3])) for one in found if one)


@click.command(epilog=f"\b\n{_LISTING}")
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)), metavar="[CASE]...")
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that holds nab/*.csv and m4/hourly.csv.",
)
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    callback=lambda _context, _option, path: path and path.absolute(),
    help="The Python of another installation, which `releases` and `sizes` run side by side.",
)
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    callback=_shapes,
    help="For `sizes`, in place of its own list: series, points and features, as in 1000x300x4.",
)
@click.option(
    "--tiny", is_flag=True, help="Only show that the cases run; the figures mean nothing."
)
@click.option(
    "--update",
    "page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A page, such as docs/performance.md, whose tables of these cases are to be replaced.",
)
def main(cases: tuple[str, ...], page: Path | None, **options: Any) -> None:
    """Time the named cases, or all, against their baselines.

    The exit status is 1 if a case fails or a baseline's answer differs from ours.
    """
    click.echo(preamble())
    completed = [_run(name, page, options) for name in cases or CASES]
    sys.exit(0 if all(completed) else 1)


def _run(name: str, page: Path | None, options: dict[str, Any]) -> bool:
    click.echo(heading(name))
    start, rows = time.perf_counter(), []
    with TemporaryDirectory(prefix="sweepengine-benchmark-") as scratch:
        try:
            for row in CASES[name](Bench(Path(scratch), **options)):
                click.echo(row)
                rows.append(row)
        except Exception as error:  # the other cases' figures are still worth having
            traceback.print_exc()
            click.echo(Row("the rest of this case", f"**failed**: {type(error).__name__}"))
            return False
    click.echo(f"{name} took {time.perf_counter() - start:.0f} s", err=True)
    if page:
        update_page(page, name, rows)
    return True


if __name__ == "__main__":
    main()
