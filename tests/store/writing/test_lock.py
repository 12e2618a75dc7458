import json
import shutil
import subprocess
import sys
import time

import pytest

import sweepengine as se
from sweepengine.store.files import LocalBackend
from sweepengine.store.writing.lock import EXPIRY_SECONDS, lock_store
from tests.samples import noisy_series, small_grids


def sweep(store):
    return se.sweep(noisy_series(2), small_grids(), store=store)


def lock_from_elsewhere(store, age):
    owner = {"host": "elsewhere", "pid": 1, "started": 0, "seen": time.time() - age}
    LocalBackend(store).write("_sweepengine/locks/theirs", json.dumps(owner).encode())


def test_a_store_in_use_refuses_a_second_run_and_still_answers_queries(tmp_path):
    sweep(tmp_path)
    with lock_store(LocalBackend(tmp_path)):
        with pytest.raises(se.StoreError, match="in use by another run"):
            sweep(tmp_path)
        assert len(se.open(tmp_path).best()) == 2


def test_a_store_in_use_is_refused_before_the_input_is_read(tmp_path):
    (unreadable := tmp_path / "bad.parquet").write_bytes(b"not parquet")
    with (
        lock_store(LocalBackend(tmp_path / "run.zarr")),
        pytest.raises(se.StoreError, match="in use"),
    ):
        se.sweep(unreadable, store=tmp_path / "run.zarr")


def test_a_run_that_starts_at_the_same_instant_is_not_taken_for_foreign_files(tmp_path):
    class Contested(LocalBackend):
        def is_empty(self):
            lock_from_elsewhere(tmp_path, age=0)
            return super().is_empty()

    with pytest.raises(se.StoreError, match="in use"), lock_store(Contested(tmp_path)):
        pass


def test_the_lock_of_a_dead_process_on_this_host_is_taken_over(tmp_path):
    script = (
        "import os, sys\n"
        "from sweepengine.store import files\nfrom sweepengine.store.writing import lock\n"
        "with lock.lock_store(files.LocalBackend(sys.argv[1])): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert LocalBackend(tmp_path).keys("_sweepengine/locks")
    assert sweep(tmp_path).summary.n_swept == 2


def test_a_lock_from_another_host_holds_until_it_expires_or_is_cleared(tmp_path):
    lock_from_elsewhere(tmp_path, age=1)
    with pytest.raises(se.StoreError, match="sweepengine unlock"):
        sweep(tmp_path)
    assert se.unlock(tmp_path) == 1
    sweep(tmp_path)
    lock_from_elsewhere(tmp_path, age=EXPIRY_SECONDS + 1)
    assert sweep(tmp_path).summary.n_series == 2


def test_an_ousted_run_cannot_write(tmp_path):
    with lock_store(LocalBackend(tmp_path)) as ousted:
        se.unlock(tmp_path)
        sweep(tmp_path)
        with pytest.raises(se.StoreError, match="no longer holds"):
            ousted.put({"_sweepengine/catalog": b"late"})
    assert se.verify(tmp_path).series == []


@pytest.mark.skipif(not shutil.which("unshare"), reason="needs unshare")
def test_a_live_lock_holds_against_a_container_with_the_same_host_name(tmp_path):
    contained = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*contained, "true"], capture_output=True).returncode:
        pytest.skip("may not make a PID namespace")
    script = (
        "import sys\n"
        "from sweepengine.store import files\nfrom sweepengine.store.writing import lock\n"
        "with lock.lock_store(files.LocalBackend(sys.argv[1])): pass"
    )
    with lock_store(LocalBackend(tmp_path)) as lease:
        command = [*contained, sys.executable, "-c", script, tmp_path]
        assert "in use" in subprocess.run(command, capture_output=True, text=True).stderr
        assert lease.is_held()
