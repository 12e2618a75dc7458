import importlib.util
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from sweepengine.processes.child import ChildDiedError
from sweepengine.processes.pool import PoolClosedError, ProcessPool


@pytest.fixture
def pool():
    with closing(ProcessPool()) as pool:
        yield pool


def test_a_child_is_reused_after_an_exception_and_replaced_after_a_crash(pool):
    first_pid = pool.call(os.getpid)
    with pytest.raises(ValueError, match="invalid literal"):
        pool.call(int, "text")
    assert pool.call(os.getpid) == first_pid != os.getpid()
    with pytest.raises(ChildDiedError, match="exited with status 3"):
        pool.call(os._exit, 3)
    assert pool.call(os.getpid) != first_pid


def test_what_a_child_prints_does_not_corrupt_its_replies(pool, capfd):
    assert pool.call(os.write, 1, b"printed") == 7
    assert capfd.readouterr() == ("", "printed")


def test_the_timeout_applies_to_each_item(pool):
    items = pool.stream(map, time.sleep, [0.4] * 4 + [600], timeout=1.5)
    assert [next(items) for _ in range(4)] == [None] * 4
    with pytest.raises(ChildDiedError, match=r"timeout=1\.5 s"):
        next(items)


def test_closing_ends_a_call_in_progress_and_its_process(pool):
    pid = pool.call(os.getpid)
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(pool.call, time.sleep, 600)
        time.sleep(0.1)
        pool.close()
        with pytest.raises(PoolClosedError):
            call.result()
    assert not psutil.pid_exists(pid)


@pytest.mark.skipif(sys.platform == "win32", reason="orphans keep their parent's id")
def test_a_hanging_child_exits_when_its_parent_is_killed():
    program = (
        "import os, time; from sweepengine.processes.pool import get_pool\n"
        "def hang(): yield 'started'; time.sleep(600)\n"
        "print(next(items := get_pool().stream(hang)), flush=True); os._exit(0)"
    )
    # The child inherits standard error, which therefore ends only when the child does.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.stdout == b"started\n"


def test_code_that_a_child_cannot_import_is_sent_by_value(pool, tmp_path, monkeypatch):
    (path := tmp_path / "off_path.py").write_text("def get_answer(): return 42\n")
    spec = importlib.util.spec_from_file_location("off_path", path)
    monkeypatch.setitem(sys.modules, "off_path", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert pool.call(module.get_answer) == 42


def test_a_module_that_uses_a_pool_while_it_is_imported_runs_once(tmp_path):
    (tmp_path / "job.py").write_text(
        "from sweepengine.processes.pool import ProcessPool\n"
        "open('runs', 'a').write('x')\n"
        "def get_answer(): return 42\n"
        "if len(open('runs').read()) == 1: print(ProcessPool().call(get_answer))\n"
    )
    assert subprocess.check_output([sys.executable, "-c", "import job"], cwd=tmp_path) == b"42\n"
    assert (tmp_path / "runs").read_text() == "x"
