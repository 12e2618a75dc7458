"""deploy/mpi under a real Open MPI."""

import re
import shlex

import pytest
from dask.utils import parse_bytes

from sweepengine.resources import get_memory_limit

pytestmark = pytest.mark.service


def run_script(lab, *flags, ranks=4, status=0, **env):
    """Open MPI listens on every interface, so it gets a network that has only loopback."""
    lab.need("mpirun", "unshare", "ip")
    pytest.importorskip("dask_mpi")
    script = shlex.join(["sh", str(lab.deploy / "mpi/sweep.sbatch"), *flags])
    return lab.run(
        *("unshare", "--map-root-user", "--net", "sh", "-c", f"ip link set lo up && exec {script}"),
        status=status,
        timeout=900,
        RANKS=str(ranks),
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
        **env,
    )


def test_ranks_sweep_over_tls_what_a_local_run_sweeps(lab):
    lab.write_series(200)
    locally = lab.copy_example("mpi")
    messages = run_script(lab, DASK_LOGGING__DISTRIBUTED="info").stderr
    assert messages.count("Swept 200 series") == 1
    assert "tls://" in messages and "tcp://" not in messages
    lab.assert_equals_local_run(lab.folder / "run.zarr", *locally)


def test_ranks_share_their_nodes_memory_and_compile_each_kernel_once(lab):
    lab.write_series(1500)  # enough tasks for both workers
    lab.copy_example("mpi")
    cache = {"NUMBA_CACHE_DIR": str(lab.folder / "cache"), "NUMBA_DEBUG_CACHE": "1"}
    done = run_script(lab, DASK_LOGGING__DISTRIBUTED="info", **cache)
    limits = list(map(parse_bytes, re.findall(r"Memory: +(.+B)", done.stderr)))
    assert limits == [pytest.approx(get_memory_limit() / 4, rel=0.01)] * 2
    saved_files = re.findall(r"data saved to '(.*?)'", done.stdout)
    assert saved_files and len(saved_files) == len(set(saved_files))
    assert "data loaded" in done.stdout


@pytest.mark.parametrize(("ranks", "cause"), [(3, "missing.csv"), (2, "at least 3")])
def test_a_wrong_call_ends_every_rank(lab, ranks, cause):
    lab.copy_example("mpi")
    messages = run_script(lab, "missing.csv", ranks=ranks, status=2).stderr
    assert cause in messages and "Traceback" not in messages
