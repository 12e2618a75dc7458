"""Each test fails once the library loses the private part, or the fault, that it is about."""

import inspect
import shlex

import pytest
from distributed import Scheduler, Security, SpecCluster, Status, utils

from sweepengine.engine import compat
from sweepengine.engine.cluster.embedded import start_embedded_client


def test_dask_still_offloads_to_the_pool_that_we_renew():
    with start_embedded_client(1) as client:
        compat.renew_offload_pool()
        assert not utils._offload_executor._threads
        client.sync(utils.offload, int)
        assert utils._offload_executor._threads


def test_jobs_still_close_without_saying_so():
    jobs = pytest.importorskip("dask_jobqueue.core")
    assert "Status.closing" in inspect.getsource(SpecCluster._close)
    assert "Status.closing" not in inspect.getsource(jobs.Job)


def test_a_refused_job_is_raised():
    class Refused:
        status = Status.closed

        def __init__(self, *_, **__):
            pass

        def __await__(self):
            raise RuntimeError("refused")

        async def close(self):
            pass

    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        SpecCluster(
            scheduler={"cls": Scheduler, "options": local}, worker={"cls": Refused, "options": {}}
        ) as cluster,
        pytest.raises(RuntimeError, match="refused"),
    ):
        cluster.sync(compat.submit_jobs, cluster, 1)


@pytest.mark.parametrize("kind", ["slurm", "pbs", "lsf"])
def test_jobs_still_need_their_paths_quoted(kind, tmp_path):
    plain = getattr(pytest.importorskip(f"dask_jobqueue.{kind}"), f"{kind.upper()}Job")
    key, logs = "/my files/it's $HOME.pem", str(tmp_path / "my logs")
    security = Security(tls_ca_file=key, tls_worker_cert=key, tls_worker_key=key)
    options = {"cores": 1, "memory": "1GB", "security": security, "log_directory": logs}
    options |= {"use_stdin": False, "lsf_units": "mb"} if kind == "lsf" else {}
    assert f" {key} " in plain("tls://host:1", "a", **options).job_script()

    words = shlex.split(compat.quote_job_paths(plain)("tls://host:1", "a", **options).job_script())
    assert words.count(key) == 3
    assert sum(word.startswith(logs) for word in words) == 2
