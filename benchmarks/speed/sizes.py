"""Default sweeps of many sizes, each as a whole process, beside another installation's if given."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench, Process, Shape, child
from benchmarks.table import Row, beats, duration, size

_SHAPES = (
    (10_000, 500, 1),
    (200_000, 10, 1),
    (1000, 300, 4),
    (1, 2_000_000, 1),
    (1, 20_000, 16),
    (1, 50_000, 16),
    (1, 200_000, 2),
)


def sizes(bench: Bench) -> Iterator[Row]:
    """CPU time, wall time and memory from many short series to one large table; see --shape."""
    for shape in bench.shapes or bench.sized(_SHAPES, ((2, 60, 1),)):
        other = _run(bench, shape, bench.against) if bench.against else None
        work = "{:,} series × {:,} × {}".format(*shape)
        yield _row(work, _run(bench, shape, None), other)
        if shape == _SHAPES[0]:
            yield _row("the same with `windows=()`", _run(bench, shape, None, windows=()), other)


def _run(bench: Bench, shape: Shape, python: Path | None, **options: Any) -> Process:
    if not bench.tiny:  # leave bytecode and kernels on disk
        child("sweep", python, source=bench.saved(2, 300, shape[2]), store=bench.new_store())
    return child("sweep", python, source=bench.saved(*shape), store=bench.new_store(), **options)


def _row(work: str, ours: Process, other: Process | None) -> Row:
    work += f" ({duration(ours.seconds)} of wall time, {size(ours.peak_bytes)}): CPU time"
    if other is None:
        return Row(work, duration(ours.figures["cpu"]))
    return beats(work, ours.figures["cpu"], "the other installation", other.figures["cpu"])
