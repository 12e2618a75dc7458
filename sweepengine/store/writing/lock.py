"""One run at a time per store, and the fence that keeps an ousted run out.

A run writes a lock file of its own and then looks for others, so of two runs at least one sees
the other. A catalog is first written in the run's folder, then the lock is checked, then the
catalog is moved into place. Taking over removes the old lock and then the old folder: an ousted
run either fails the check or finds nothing left to move.
"""

import json
import os
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sweepengine.errors import StoreError
from sweepengine.store.catalog import CATALOG, WORK, Catalog, get_replica_key, read_catalog
from sweepengine.store.encoding import ROOT, group
from sweepengine.store.files import StorageBackend
from sweepengine.store.legacy.snapshot import finish_journal
from sweepengine.store.reader import find_snapshot

EXPIRY_SECONDS = 300
_HEARTBEAT_INTERVAL_SECONDS = 30
_ATTEMPTS = 4
_LOCKS, _RUNS = f"{WORK}/locks", f"{WORK}/runs"
_FENCED = "fenced"
# The arrays' shapes, then the root that repeats them, then the done marks.
_LATE = tuple(map(re.compile, (r"/zarr\.json$", r"^zarr\.json$", r"^\w*status/c\.")))


@dataclass(frozen=True)
class Lease:
    """The right to write to a store. Workers get a copy."""

    files: StorageBackend
    token: str

    @property
    def folder(self) -> str:
        return f"{_RUNS}/{self.token}"

    @property
    def lock(self) -> str:
        return f"{_LOCKS}/{self.token}"

    def is_held(self) -> bool:
        return self.files.read(self.lock) is not None

    def check(self) -> None:
        if not self.is_held():
            raise self.lost()

    def lost(self) -> StoreError:
        return StoreError(
            f"This run no longer holds {self.files.label}: it was unlocked, or another run took "
            "it over. Run the same command again once the store is free."
        )

    def stage(self, contents: Mapping[str, bytes], directory: str = "staged") -> dict[str, str]:
        """Write files under names that nothing else has, and return those by the files' keys."""
        stem = f"{self.folder}/{directory}/{uuid.uuid4().hex}"
        staged = {key: f"{stem}-{number}" for number, key in enumerate(contents)}
        self.files.each(lambda key: self.files.write(staged[key], contents[key]), contents)
        self.files.prepare_flush(staged.values())
        return staged

    def put(self, contents: Mapping[str, bytes]) -> None:
        """Replace files, if the run still holds the store."""
        staged = self.stage(contents, _FENCED)
        self.files.flush(staged.values())
        self.check()
        for key, source in staged.items():
            if not self.files.move(source, key):
                raise self.lost()

    def put_catalog(self, catalog: Catalog) -> None:
        self.files.flush_many(catalog.moves.values())
        self.put(dict.fromkeys(keys := (CATALOG, get_replica_key(CATALOG)), catalog.to_bytes()))
        self.files.flush_names(keys)

    def finish(self, catalog: Catalog) -> None:
        """Put a catalog's files in place, and delete those it gives up. Safe to repeat."""
        files, moves = self.files, catalog.moves
        files.each(lambda key: files.move(moves[key], key), [k for k in moves if not is_late(k)])
        for late in _LATE:
            files.each(lambda key: files.move(moves[key], key), list(filter(late.search, moves)))
        files.flush_many(moves)
        self.check()
        files.each(files.remove, [key for key in catalog.removed if not key.endswith("/")])
        for directory in (key for key in catalog.removed if key.endswith("/")):
            files.remove_folder(directory.rstrip("/"))


def is_late(key: str) -> bool:
    """Whether a file is moved after the others, so that xarray is not told of what is not there."""
    return any(late.search(key) for late in _LATE)


def check_free(files: StorageBackend) -> None:
    """Raise what `lock_store` would raise, before a run spends time on reading its input."""
    _check_is_store(files)
    if live_owners := list(filter(None, list_lock_holders(files).values())):
        raise _create_in_use_error(files, live_owners[0])


def _check_is_store(files: StorageBackend) -> None:
    # Asked twice, since a run that starts at the same instant may come or go between the answers.
    if not any(
        files.keys(WORK) or find_snapshot(files, mending=True) or files.is_empty() for _ in range(2)
    ):
        raise StoreError(
            f"{files.label} exists and is not a sweepengine store, so it is left untouched; "
            "choose another path for the store."
        )


@contextmanager
def lock_store(files: StorageBackend) -> Iterator[Lease]:
    """Hold the store in these files, which must be ours or empty."""
    _check_is_store(files)
    lease, stop = Lease(files, uuid.uuid4().hex), threading.Event()
    heartbeat = threading.Thread(target=_renew_lease, args=(lease, stop), daemon=True)
    try:
        _acquire(lease)
        heartbeat.start()
        files.check_overwriting_move(lease.folder)
        _take_over(lease)
        lease.put({f"{WORK}/{ROOT}": json.dumps(group({})).encode()})
        yield lease
    finally:
        stop.set()
        if heartbeat.is_alive():
            heartbeat.join()
        with suppress(StoreError):  # a lock left behind expires; the first error matters more
            files.remove(lease.lock)
            if not ((catalog := read_catalog(files)) and catalog.moves):
                files.remove_folder(lease.folder)


def _take_over(lease: Lease) -> None:
    """Finish what earlier runs had committed, and delete what they had not."""
    files = lease.files
    earlier = {f"{_RUNS}/{key.partition('/')[0]}" for key in files.keys(_RUNS)} - {lease.folder}
    for directory in earlier:
        files.remove_folder(f"{directory}/{_FENCED}")
    finish_journal(files)
    if (catalog := read_catalog(files)) and (catalog.moves or catalog.removed):
        lease.finish(catalog)
        lease.put_catalog(catalog.finished())
    for directory in earlier:
        files.remove_folder(directory)


def list_lock_holders(files: StorageBackend) -> dict[str, str | None]:
    """Each lock's token, with a description of its run, or None where that run is dead."""
    return {
        token: _describe_live_owner(files.read(f"{_LOCKS}/{token}")) for token in files.keys(_LOCKS)
    }


def unlock(files: StorageBackend) -> int:
    """Remove every lock, and return how many there were. Their runs stop at the next write."""
    tokens = files.keys(_LOCKS)
    files.each(files.remove, [f"{_LOCKS}/{token}" for token in tokens])
    return len(tokens)


def _acquire(lease: Lease) -> None:
    files = lease.files
    for _ in range(_ATTEMPTS):
        files.write(lease.lock, _encode_owner())
        other_holders = {
            token: owner
            for token, owner in list_lock_holders(files).items()
            if token != lease.token
        }
        live_owners = [owner for owner in other_holders.values() if owner]
        if not live_owners:
            files.each(files.remove, [f"{_LOCKS}/{token}" for token in other_holders])
            return
        files.remove(lease.lock)
        time.sleep(random.uniform(0, 0.1))  # two runs that start together both step back
    raise _create_in_use_error(files, live_owners[0])


def _create_in_use_error(files: StorageBackend, owner: str) -> StoreError:
    return StoreError(
        f"{files.label} is in use by another run ({owner}). Wait for it to end. If it is "
        f"dead, its lock expires in {EXPIRY_SECONDS // 60} minutes, or at once with "
        f"`sweepengine unlock {files.label}`."
    )


def _renew_lease(lease: Lease, stop: threading.Event) -> None:
    while not stop.wait(_HEARTBEAT_INTERVAL_SECONDS):
        with suppress(StoreError):  # the run's own writes report a lost lock or a full disk
            lease.put({lease.lock: _encode_owner()})


def _encode_owner() -> bytes:
    owner = {"host": socket.gethostname(), "pid": os.getpid(), "seen": time.time()}
    return json.dumps(
        owner | {"started": _get_start_time(os.getpid()), "namespace": _get_pid_namespace()}
    ).encode()


def _describe_live_owner(record: bytes | None) -> str | None:
    try:
        owner = json.loads(record or b"")
    except ValueError:
        return None  # killed while writing it; a run still writing it will see our lock next
    if owner["host"] == socket.gethostname() and owner.get("namespace") == _get_pid_namespace():
        started = _get_start_time(owner["pid"])
        alive = started is not None and abs(started - owner["started"]) < 1
    else:
        alive = time.time() - owner["seen"] < EXPIRY_SECONDS
    return f"process {owner['pid']} on {owner['host']}" if alive else None


def _get_pid_namespace() -> str:
    """Where our process numbers hold. Containers, and machines, may share a host name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return ""


def _get_start_time(pid: int) -> float | None:
    """When the process began, which tells it from a later one with the same number."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return float(process.create_time())
    return None
