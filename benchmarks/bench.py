"""What every case shares: its sizes, its scratch folder and the ways to time a sweep."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

import sweepengine as se
from benchmarks.inputs import Data, signals, synthetic

Shape = tuple[int, int, int]  # series, points and features

ROOT = Path(__file__).parent.parent
CHILD = ROOT / "benchmarks" / "speed" / "child.py"
_SAMPLING_SECONDS = 0.05
# Many images turn bytecode off; a process would then mostly time Python's own compiler.
# The copy is taken now because a LocalCluster leaves its workers' malloc settings in `os.environ`.
ENVIRONMENT = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(ROOT)}


class Process(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, sampled
    stdout: str
    stderr: str

    @property
    def figures(self) -> dict[str, Any]:
        """What a task of `speed/child.py` measured from inside."""
        return dict(json.loads(self.stdout))


@dataclass(frozen=True)
class Bench:
    scratch: Path
    data: Path | None
    tiny: bool
    against: Path | None = None  # the Python of another installation
    shapes: tuple[Shape, ...] = ()
    _numbers: Iterator[int] = field(default_factory=count)

    def sized[Value](self, full: Value, tiny: Value) -> Value:
        return tiny if self.tiny else full

    def new_store(self) -> Path:
        return self.scratch / f"{next(self._numbers)}.zarr"

    def sweep(self, data: Any, *grids: Any, **options: Any) -> tuple[float, se.Result]:
        """Time one sweep, in this process, into a new store."""
        return timed(se.sweep, data, *grids, store=self.new_store(), progress=False, **options)

    def warm_up(self, data: Data, *grids: Any, **options: Any) -> None:
        """Import and compile what a sweep of such data needs."""
        if not self.tiny:
            self.sweep({"first": next(iter(data.values()))[:500]}, *grids, **options)

    def warm_up_processes(self) -> None:
        """Leave bytecode and kernels on disk, as an install and its first run do."""
        if not self.tiny:
            command("run", self.small_csv(), "--store", self.new_store())

    def saved(self, n_series: int, n_points: int, n_features: int) -> Path:
        """A NumPy file of synthetic series."""
        path = self.scratch / f"{n_series}x{n_points}x{n_features}.npy"
        if not path.exists():
            np.save(path, list(synthetic(n_series, n_points, n_features).values()))
        return path

    def small_csv(self) -> Path:
        path = self.scratch / "small.csv"
        np.savetxt(path, signals(1, 500)[0], header="value", comments="")
        return path


def timed[Value](
    action: Callable[..., Value], *arguments: Any, **options: Any
) -> tuple[float, Value]:
    start = time.perf_counter()
    answer = action(*arguments, **options)
    return time.perf_counter() - start, answer


def run_python(
    *arguments: object, python: Path | None = None, variables: Mapping[str, str] | None = None
) -> Process:
    """Run our Python, or another installation's, in a new process, which must succeed."""
    variables = {**(variables or {}), "PYTHONPATH": "" if python else str(ROOT)}
    start = time.perf_counter()
    with (
        subprocess.Popen(
            [python or sys.executable, "-P", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env={**ENVIRONMENT, **variables},
        ) as child,
        ThreadPoolExecutor(1) as reader,
    ):
        # Sampled, because the peak that Linux reports for a child includes its parent's.
        watched, peak = psutil.Process(child.pid), 0
        output = reader.submit(child.communicate)
        while not wait([output], _SAMPLING_SECONDS).done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, watched.memory_info().rss)
    stdout, stderr = output.result()
    if child.returncode:
        raise RuntimeError(f"{arguments} ended with status {child.returncode}:\n{stderr}")
    return Process(time.perf_counter() - start, peak, stdout, stderr)


def command(*arguments: object, **options: Any) -> Process:
    return run_python("-m", "sweepengine", *arguments, **options)


def child(
    task: str,
    python: Path | None = None,
    variables: Mapping[str, str] | None = None,
    **arguments: object,
) -> Process:
    """Run a function of `speed/child.py` in a new process."""
    encoded_arguments = json.dumps(arguments, default=str)
    return run_python(CHILD, task, encoded_arguments, python=python, variables=variables)


def bytes_under(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
