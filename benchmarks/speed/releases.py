"""Cold and warm runs as whole processes, side by side with another installation's."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import ROOT, Bench, Process, child, command
from benchmarks.speed.checks import DisagreementError
from benchmarks.table import Row, beats, duration

_BASELINE = "the other installation"


def releases(bench: Bench) -> Iterator[Row]:
    """First runs with an empty kernel cache, and a warm run; see --against."""
    pythons = [None, bench.against] if bench.against else [None]
    # A tiny run keeps the filled cache.
    caches = [
        bench.sized({"NUMBA_CACHE_DIR": str(bench.scratch / f"cache-{index}")}, {})
        for index in range(len(pythons))
    ]
    installations = list(zip(pythons, caches, strict=True))

    def time_sweeps(source: Path) -> list[Process]:
        return [
            child("sweep", python, cache, source=source, store=bench.new_store())
            for python, cache in installations
        ]

    demo = ROOT / "examples" / "sensors.csv"
    first_runs = [
        command("run", demo, "--store", bench.new_store(), python=python, variables=cache)
        for python, cache in installations
    ]
    yield _compare("first default run of the demo, empty cache", first_runs)
    yield _compare("first table after it", time_sweeps(bench.saved(1, 300, 4)))

    series_count, point_count = bench.sized((10_000, 500), (4, 60))
    source = bench.saved(series_count, point_count, 1)
    rounds = [time_sweeps(source) for _ in range(bench.sized(2, 1))]
    fastest = [min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True)]
    yield _compare(f"{series_count:,} series × {point_count}, default settings", fastest)

    if not bench.tiny:
        yield from _check_compile(bench, caches[0])


def mixtures(bench: Bench) -> Iterator[Row]:
    """An estimator grid against a joblib loop of the same fits and silhouettes, on all cores."""
    series_count, point_count = bench.sized((120, 500), (1, 60))
    source = bench.saved(series_count, point_count, 1)
    grid = {
        "n_components": bench.sized(list(range(2, 9)), [2]),
        "covariance_type": ["full", "tied", "diag"],
    }
    if not bench.tiny:  # leave bytecode and kernels on disk
        child("sweep_mixtures", source=bench.saved(1, 60, 1), store=bench.new_store(), grid=grid)
    sweep = child("sweep_mixtures", source=source, store=bench.new_store(), grid=grid)
    loop = child("loop_over_mixtures", source=source, grid=grid, job_count=bench.sized(-1, 1))
    for ours, expected in zip(sweep.figures["best"], loop.figures["best"], strict=True):
        if abs(ours - expected) > 1e-6:
            raise DisagreementError(f"the best silhouette is {ours}, and the loop's {expected}")
    work = f"{series_count} series × {3 * len(grid['n_components'])} Gaussian mixture cells"
    yield beats(work, sweep.seconds, "joblib loop", loop.seconds)


def _check_compile(bench: Bench, variables: dict[str, str]) -> Iterator[Row]:
    def list_kernels() -> set[Path]:
        return set(Path(variables["NUMBA_CACHE_DIR"]).rglob("*.nbc"))

    yield Row("`compile` after these", duration(command("compile", variables=variables).seconds))
    cached = list_kernels()
    sources = [bench.saved(*shape) for shape in ((20, 700, 1), (3, 900, 2), (1, 400, 70))]
    child("sweep_on_new_worker", None, variables, sources=sources)
    yield Row("kernels that a new worker then compiles", str(len(list_kernels() - cached)))


def _compare(work: str, runs: list[Process]) -> Row:
    ours, *others = (run.seconds for run in runs)
    return beats(work, ours, _BASELINE, *others) if others else Row(work, duration(ours))
