"""Seeded rounds of kill -9 in a fleet's random nights, each compared with undisturbed runs.

Three rounds run with the other tests. `pytest -m service -k killed` runs 100.
"""

import json
import os
import random
import signal
import subprocess
import sys
from contextlib import suppress

import dask
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import sweepengine as se
from tests.nights import LAYOUTS, Fleet
from tests.samples import assert_same_results

# The hosts that each night adds. The store is made, extended past its first block, and then merged.
NEW_HOST_COUNTS = 150, 150, 0
# Imports once, then forks a client for each line of input, so that a round costs no start-up.
CLIENTS = """
import json, os, sys, traceback
import sweepengine as se, sweepengine.api, sweepengine.engine.run
for line in sys.stdin:
    if not (pid := os.fork()):
        print(os.getpid(), flush=True)
        try:
            se.sweep(**json.loads(line), progress=False)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        # Or the cluster retires a worker that is down again when this time is up.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def clients():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", CLIENTS], **pipes) as process:
        yield process


def wait_for_files(store, count, pid):
    """Counting new paths, not seconds, spreads the kills over staging and moving on any machine."""

    def files():
        return {
            (entry.path, entry.inode())
            for folder, _, _ in os.walk(store)
            for entry in listing(folder)
        }

    before = files()
    seen = set()
    while psutil.pid_exists(pid) and len(seen) < count:
        seen |= files() - before


def listing(folder):
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        return list(entries)
    return []


def worker_pid(client, rng):
    nannies = client.cluster.workers.values()
    return rng.choice([pid for nanny in nannies if (pid := nanny.pid)])


def kill_run(arguments, rng, client, clients):
    """Start a sweep in a client process, and kill that process or a worker."""
    victim = rng.choice(["client", "client", "worker"])
    client.wait_for_workers(2, timeout=120)
    print(json.dumps(arguments | {"client": client.scheduler.address}), file=clients.stdin)
    pid = int(clients.stdout.readline())
    wait_for_files(arguments["store"], rng.randrange(1, 400), pid)
    with suppress(ProcessLookupError):
        os.kill(pid if victim == "client" else worker_pid(client, rng), signal.SIGKILL)
    status = int(clients.stdout.readline())
    assert status == 0 or (victim, status) == ("client", -signal.SIGKILL)
    print(f"killed a {victim}; the client's status was {status}")


def get_run_number(result):
    return result.provenance()["runs"][-1]["number"]


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.service) for seed in range(3, 103))]
)
def test_a_killed_run_resumes_to_the_same_answers(seed, client, clients, tmp_path):
    fleet = Fleet(tmp_path / "exports", LAYOUTS[seed % len(LAYOUTS)], seed, host_count=0)
    arguments = {"data": str(fleet.directory), "store": str(tmp_path / "run.zarr"), **fleet.options}
    for night, host_count in enumerate(NEW_HOST_COUNTS):
        fleet.add_hosts(host_count)
        fleet.advance()
        if night == seed % len(NEW_HOST_COUNTS):
            kill_run(arguments, random.Random(seed), client, clients)
        # At once, while the dead client's tasks may still be running.
        result = se.sweep(**arguments, workers=2)
        clean = se.sweep(**arguments | {"store": tmp_path / "clean.zarr"}, workers=1)
        if get_run_number(result) == get_run_number(clean):  # else the kill came after the end
            new_events = (r.events(new=True).drop(columns="first_seen") for r in (result, clean))
            pd.testing.assert_frame_equal(*new_events)

    assert se.verify(arguments["store"]).series == []
    for query in (se.Result.best, se.Result.cleaned, se.Result.ranking):
        assert query(result).equals(query(clean))
    assert_same_results(result, clean)
    row_counts = result.status().dropna(subset="n_rows").set_index("series").n_rows
    assert row_counts.to_dict() == {
        host: len(expected) for host, expected in fleet.expected.items()
    }
