import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from sweepengine.engine.compilation import choose_process_count
from sweepengine.engine.display.progress import Progress
from sweepengine.errors import InputError

# In a new process, a kernel that has no dispatcher has not been called.
LIST_UNCALLED_KERNELS = """
import importlib, inspect, pkgutil
from sweepengine import kernels
from sweepengine.compilation import _list_workloads

for workload in _list_workloads():
    workload()
for module in pkgutil.walk_packages(kernels.__path__, "sweepengine.kernels."):
    for name, value in vars(importlib.import_module(module.name)).items():
        if inspect.isfunction(value) and value.__module__ == module.name:
            variables = inspect.getclosurevars(value).nonlocals
            if "dispatcher" in variables:
                print(module.name, name, "called" if variables["dispatcher"] else "uncalled")
"""
COMPILE_IN_TWO_PROCESSES = """
from functools import partial
from sweepengine.engine.compilation import compile_in_processes
from sweepengine.kernels.simd import allocate_zero_rows
from sweepengine.processes.pool import ProcessPool

compile_in_processes(ProcessPool(), [partial(allocate_zero_rows, 1)], 2, print)
print("then")
allocate_zero_rows(1)
"""


def test_the_workloads_of_compile_call_every_kernel():
    lines = subprocess.check_output([sys.executable, "-c", LIST_UNCALLED_KERNELS], text=True)
    assert " called" in lines
    uncalled = "\n".join(line for line in lines.splitlines() if line.endswith("uncalled"))
    assert not uncalled, f"Add a workload to sweepengine/compilation.py for:\n{uncalled}"


def test_child_processes_compile_a_kernel_once_and_report_it(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", COMPILE_IN_TWO_PROCESSES],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"},
        capture_output=True,
        text=True,
    )
    reported, loaded = done.stdout.split("then")
    assert set(reported.split()) == {"sweepengine.kernels.simd.allocate_zero_rows"}
    assert done.stderr.count("data saved") == 1
    assert "data loaded" in loaded


def test_progress_says_that_kernels_are_compiled_and_then_counts_series(capsys, monkeypatch):
    monkeypatch.setattr("sweepengine.engine.display.progress._VERBOSE_LINE_INTERVAL_SECONDS", 0)
    with Progress(True) as progress:
        progress.start(4, 1.0)
        progress.record_kernel("first", is_pending=True)
        progress.record_kernel("of another process")
        progress.advance(0, 0.0)
        progress.record_kernel("first", is_pending=False)
        progress.advance(0, 0.0)
    notice, compiling, sweeping = capsys.readouterr().err.splitlines()
    assert notice.startswith("Compiling kernels") and "2 so far" in compiling
    assert sweeping == "0 of 4 series"


def test_the_number_of_compiling_processes_can_be_limited(monkeypatch):
    monkeypatch.setenv("SWEEPENGINE_COMPILE_PROCESSES", "1")
    assert choose_process_count(8) == 1
    monkeypatch.setenv("SWEEPENGINE_COMPILE_PROCESSES", "none")
    with pytest.raises(InputError, match="SWEEPENGINE_COMPILE_PROCESSES"):
        choose_process_count(8)


@pytest.mark.skipif(sys.platform != "linux", reason="the image is Linux")
def test_the_image_selects_its_baseline_only_on_a_cpu_that_has_it(monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "set by the user")
    module = runpy.run_path(str(Path(__file__).parents[1] / "deploy" / "sitecustomize.py"))
    assert os.environ["NUMBA_CPU_NAME"] == "set by the user"
    ivy_bridge = "flags : fpu pni ssse3 cx16 sse4_1 sse4_2 popcnt xsave avx f16c lahf_lm"
    assert module["select_baseline"]("x86_64", ivy_bridge) is None
    haswell = f"{ivy_bridge} fma movbe abm bmi1 avx2 bmi2"
    assert module["select_baseline"]("x86_64", haswell) == "x86-64-v3"
