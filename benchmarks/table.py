"""The rows that a benchmark prints, as Markdown."""

import platform
import re
from collections.abc import Callable
from dataclasses import astuple, dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from sweepengine.resources import get_cpu_count
from sweepengine.version import __version__

_LIBRARIES = (
    *("sweepengine", "numpy", "numba", "distributed", "zarr", "xarray", "pyarrow"),
    *("scikit-learn", "dbscan", "dbscan1d", "fast_hdbscan"),
)
_METHOD = (
    "Our times are wall-clock, with Dask and every cell's labels written to a Zarr store on disk; "
    "imports and start-up count where a row says *whole process*. A baseline marked † is CPU time "
    "on one thread, extrapolated from a seeded sample of series and cells and divided by the "
    "cores; its sampled answers were checked against ours. The exception is the `dbscan` "
    "package beyond two features, which misses core points: its time counts if it is the fastest, "
    "and the labels checked are scikit-learn's on a distance matrix."
)

_TABLE_HEADER = "| work | ours | baseline | ratio |\n|---|--:|--:|--:|"

Unit = Callable[[float], str]


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    baseline: str = ""
    ratio: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join(astuple(self))} |"


def number(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    return _in_unit(seconds, {"µs": 1e-6, "ms": 1e-3, "s": 1, "h": 3600})


def size(n_bytes: float) -> str:
    return _in_unit(n_bytes, {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9})


def beats(work: str, ours: float, name: str, baseline: float, unit: Unit = duration) -> Row:
    """A row that says how many times our figure goes into the baseline."""
    return Row(work, unit(ours), f"{name}: {unit(baseline)}", f"{number(baseline / ours)}×")


def within(work: str, ours: float, name: str, baseline: float, unit: Unit = duration) -> Row:
    """A row that gives our figure as a multiple of the baseline."""
    return Row(work, unit(ours), f"{name}: {unit(baseline)}", f"{number(ours / baseline)} of it")


def preamble() -> str:
    """The hardware, the versions and the method."""
    memory = size(psutil.virtual_memory().total)
    versions = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return (
        f"{_processor()}, {get_cpu_count()} cores, {memory}, {platform.system()}. "
        f"Python {platform.python_version()}, {versions}.\n\n{_METHOD}"
    )


def heading(case: str) -> str:
    return f"\n### {case}\n\n{_TABLE_HEADER}"


def update_page(page: Path, case: str, rows: list[Row]) -> None:
    """Replace the text between `<!-- case -->` and `<!-- end -->` by `rows` and a caption."""
    caption = (
        f"{_processor()}, {get_cpu_count()} cores; Python {platform.python_version()}, "
        f"sweepengine {__version__}."
    )
    text = "\n".join([f"<!-- {case} -->", "", _TABLE_HEADER, *map(str, rows), "", caption, ""])
    pattern = re.compile(rf"<!-- {case} -->.*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(pattern.sub(lambda _: text, page.read_text("utf-8")), "utf-8")


def _in_unit(value: float, units: dict[str, float]) -> str:
    name, *larger = units
    for candidate in larger:
        name = candidate if value >= units[candidate] else name
    return f"{number(value / units[name])} {name}"


def _processor() -> str:
    described = Path("/proc/cpuinfo")
    found = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    return found[1] if found else platform.machine()
