"""What a short command costs."""

from collections.abc import Callable, Iterator

from benchmarks.bench import Bench, Process, command
from benchmarks.table import Row, duration


def startup(bench: Bench) -> Iterator[Row]:
    """--help, `best`, and a run of one small series."""
    source, store = bench.small_csv(), bench.new_store()
    command("run", source, "--store", store)

    def fastest(start: Callable[[], Process]) -> float:
        return min(start().seconds for _ in range(bench.sized(3, 1)))

    warm = fastest(lambda: command("run", source, "--store", bench.new_store()))
    yield Row("`--help`", duration(fastest(lambda: command("--help"))))
    yield Row("`best` on a small store", duration(fastest(lambda: command("best", store))))
    yield Row("a `run` of 500 points", duration(warm))
