import os
import subprocess
import sys

import numpy as np
import pytest

from sweepengine.kernels import jit
from sweepengine.kernels.cache_key import find_dependencies

SOURCES = {
    "__init__": "",
    "constants": "FACTOR = 2\n",
    "inner": """
from sweepengine.kernels.jit import kernel
from toy.constants import FACTOR

@kernel
def scale(value):
    return FACTOR * value
""",
    "top": """
from sweepengine.kernels.jit import kernel
from toy import inner

@kernel
def run(value):
    return inner.scale(value) + 0
""",
}
COMPILED, LOADED = False, True
# An index fits in 2,000 bytes, and machine code does not.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); "


@pytest.fixture
def project(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    return tmp_path


def start_toy(project, before="", **variables):
    defaults = {"NUMBA_CACHE_DIR": str(project / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    return subprocess.Popen(
        [sys.executable, "-Bc", before + "from toy.top import run; print(run(1))"],
        cwd=project,
        env=os.environ | defaults | variables | {"NUMBA_DISABLE_JIT": "0"},
        stdout=subprocess.PIPE,
        text=True,
    )


def read_outcome(process):
    """The toy kernel's result, and whether it came from the cache."""
    output, _ = process.communicate()
    return int(output.split()[-1]), "data loaded" in output


def run_toy(project, before="", **variables):
    return read_outcome(start_toy(project, before, **variables))


def test_a_kernel_is_cached_until_a_module_that_it_imports_indirectly_changes(project):
    assert run_toy(project) == (2, COMPILED)
    assert run_toy(project) == (2, LOADED)
    (project / "toy" / "constants.py").write_text("FACTOR = 3\n")
    assert run_toy(project) == (3, COMPILED)


def test_a_kernel_of_another_package_is_keyed_on_the_modules_of_ours_that_it_imports():
    assert jit.__name__ in find_dependencies(__name__)


@pytest.mark.parametrize("statement", ["from toy.unused import VALUE", "import toy.unused"])
def test_a_lazy_import_that_has_not_run_is_part_of_the_key(project, statement):
    (project / "toy" / "top.py").write_text(f"lazy {statement}\n{SOURCES['top']}")
    for value in (1, 2):
        (project / "toy" / "unused.py").write_text(f"VALUE = {value}\n")
        assert run_toy(project) == (2, COMPILED)


def test_processes_that_share_a_cache_compile_a_kernel_once_between_them(project):
    # Each waits until all have missed the cache.
    barrier = (
        "import os, time, sweepengine.kernels.cache as cache\n"
        "def wait(name):\n"
        "    open(f'barrier/{os.getpid()}', 'w').close()\n"
        "    while len(os.listdir('barrier')) < 3: time.sleep(0.01)\n"
        "    return __import__('contextlib').nullcontext()\n"
        "cache.cache_miss_context.set(wait)\n"
    )
    (project / "barrier").mkdir()
    processes = [start_toy(project, barrier) for _ in range(3)]
    assert sorted(map(read_outcome, processes)) == [(2, COMPILED), (2, LOADED), (2, LOADED)]


def test_the_cache_of_a_read_only_installation_is_used(project):
    variables = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(project / "home")}
    assert run_toy(project, **variables) == (2, COMPILED)
    # numba falls back to this locator where the installation is not writable.
    variables["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserWideCacheLocator"
    assert run_toy(project, **variables) == (2, LOADED)


def test_a_cache_for_a_named_cpu_does_not_depend_on_the_host(project):
    other_host = "import llvmlite.binding as llvm; llvm.get_host_cpu_name = lambda: 'other'; "
    assert run_toy(project, NUMBA_CPU_NAME="generic") == (2, COMPILED)
    assert run_toy(project, other_host, NUMBA_CPU_NAME="generic") == (2, LOADED)


@pytest.mark.parametrize(("suffix", "kept"), [("nbi", 0), ("nbc", 100)])
def test_a_cache_file_that_was_cut_short_is_compiled_again_and_replaced(project, suffix, kept):
    run_toy(project)
    (path,) = project.rglob(f"*.{suffix}")
    os.truncate(path, kept)
    assert [run_toy(project) for _ in range(3)] == [(2, COMPILED), (2, COMPILED), (2, LOADED)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_fails_no_kernel_and_leaves_no_stale_code_in_use(project):
    run_toy(project)
    (project / "toy" / "top.py").write_text(SOURCES["top"].replace("+ 0", "+ 10"))
    assert run_toy(project, FULL_DISK) == (12, COMPILED)
    assert run_toy(project) == (12, COMPILED)


def test_different_processors_share_no_cache_file(project):
    run_toy(project)
    own = {path: path.read_bytes() for path in project.rglob("*.nb?")}
    assert run_toy(project, NUMBA_CPU_NAME="generic") == (2, COMPILED)
    assert len(own) == 2
    assert all(path.read_bytes() == content for path, content in own.items())


@jit.kernel
def count_and_fail(calls):
    calls[0] += 1
    raise ValueError("from the kernel")


def test_a_kernel_that_raises_is_not_run_again():
    calls = np.zeros(1)
    with pytest.raises(ValueError, match="from the kernel"):
        count_and_fail(calls)
    assert calls[0] == 1
