"""Where a store's bytes are: a folder, an fsspec URL or a Zarr store object."""
# ruff: noqa: PTH103, PTH105, PTH120, PTH123 - a Path for each file costs as much as writing it

import errno
import os
import shutil
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn

lazy from fsspec import get_filesystem_class, url_to_fs
lazy from zarr.abc.store import Store
lazy from zarr.buffer import default_buffer_prototype
lazy from zarr.buffer.cpu import Buffer
lazy from zarr.storage import FsspecStore, LocalStore, MemoryStore

from sweepengine.errors import InputError, StoreError, SweepError
from sweepengine.store import disk
from sweepengine.store.compat import wait_for
from sweepengine.store.credentials import list_secrets, redact

_PARALLEL_REQUESTS = 16
_RETRY_DELAYS_SECONDS = tuple(0.01 * 2**n for n in range(12))  # between attempts, 40 s in all
_COPY_IS_DONE_ON_RETURN = {"s3", "gs"}
_ABSENT_KEY = "_sweepengine/absent"  # no store has it
_CONNECTION_LOCK = threading.RLock()  # an SFTP or FTP connection is not thread-safe


class StorageBackend(ABC):
    """Keys and bytes. `move` makes a key appear whole or not at all."""

    label: str  # safe to show
    shared = True  # whether another process can reach the same bytes

    def __repr__(self) -> str:
        return f"<store {self.label}>"

    @abstractmethod
    def read(self, key: str) -> bytes | None: ...

    @abstractmethod
    def write(self, key: str, data: bytes) -> None: ...

    @abstractmethod
    def move(self, source: str, target: str) -> bool:
        """Returns whether there was a source to move."""

    @abstractmethod
    def remove(self, key: str) -> None: ...

    @abstractmethod
    def keys(self, directory: str) -> list[str]:
        """Every key under the folder, relative to it."""

    @abstractmethod
    def is_empty(self) -> bool: ...

    @abstractmethod
    def get_xarray_arguments(self) -> dict[str, Any]:
        """The arguments with which `xarray.open_zarr` opens these files."""

    def check_overwriting_move(self, directory: str) -> None:  # noqa: B027
        """Raise StoreError unless `move` replaces its target. May write files in `directory`."""

    def flush(self, keys: Collection[str]) -> None:  # noqa: B027
        """Return once the content of these files would survive a power cut."""

    def flush_names(self, keys: Collection[str]) -> None:  # noqa: B027
        """Return once these files would be found under these keys after a power cut."""

    def prepare_flush(self, keys: Collection[str]) -> None:
        """What the process that wrote these files must do, for `flush_many` to serve elsewhere."""
        self.flush(keys)

    def flush_many(self, keys: Collection[str]) -> None:
        """Return once the names and content of these files would survive a power cut."""
        self.flush_names(keys)

    def each[Item, Answer](
        self, action: Callable[[Item], Answer], items: Iterable[Item]
    ) -> list[Answer]:
        return list(map(action, items))

    def remove_folder(self, directory: str) -> None:
        self.each(self.remove, [f"{directory}/{key}" for key in self.keys(directory)])

    def secrets(self) -> list[str]:
        return []

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure of the storage into a StoreError that holds no credentials."""
        try:
            yield
        except SweepError:
            raise
        except Exception as error:  # each filesystem library has its own exceptions
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise StoreError(
                    f"The disk under {self.label} is full. Free some space and run the same "
                    "command again; finished series are kept."
                ) from None
            cause = redact(f"{type(error).__name__}: {error}")
            for secret in self.secrets():
                cause = cause.replace(secret, "***")
            raise StoreError(
                f"Cannot use the store {self.label} ({cause}). Check the location and your "
                "access to it."
            ) from None


class LocalBackend(StorageBackend):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.label = os.fspath(path)
        with self.explained():
            self.root = Path(path).expanduser().resolve()

    def read(self, key: str) -> bytes | None:
        with (
            self.explained(),
            suppress(FileNotFoundError, NotADirectoryError),
            open(f"{self.root}/{key}", "rb", buffering=0) as file,
        ):
            return file.read()
        return None

    def write(self, key: str, data: bytes) -> None:
        def put(path: str) -> None:
            with open(path, "wb", buffering=0) as file:
                remaining_bytes = memoryview(data)
                while remaining_bytes:  # a disk that fills up takes a part, and only then raises
                    remaining_bytes = remaining_bytes[file.write(remaining_bytes) :]

        with self.explained():
            self._create(key, put)

    def move(self, source: str, target: str) -> bool:
        def rename(path: str) -> None:
            # Windows refuses for as long as a reader or a virus scanner has the target open.
            for delay_seconds in _RETRY_DELAYS_SECONDS if sys.platform == "win32" else ():
                with suppress(PermissionError):
                    return os.replace(staged, path)
                time.sleep(delay_seconds)
            return os.replace(staged, path)

        staged = f"{self.root}/{source}"
        with self.explained(), suppress(FileNotFoundError):
            self._create(target, rename)
            return True
        return False

    def flush(self, keys: Collection[str]) -> None:
        # A disk serves requests that wait together with one write to its journal.
        with self.explained():
            _map_in_parallel(disk.sync_file, [f"{self.root}/{key}" for key in keys])

    def flush_names(self, keys: Collection[str]) -> None:
        if sys.platform != "win32":  # which cannot open a folder, and journals names itself
            directories = {key.rpartition("/")[0] for key in keys}
            parents = {
                ancestor
                for directory in directories
                for ancestor in (Path(directory), *Path(directory).parents)
            }
            with self.explained():
                _map_in_parallel(
                    disk.sync_folder, [self.root.parent, *map(self.root.joinpath, parents)]
                )

    def prepare_flush(self, keys: Collection[str]) -> None:
        if not disk.can_sync_whole(self.root):
            self.flush(keys)

    def flush_many(self, keys: Collection[str]) -> None:
        if not disk.can_sync_whole(self.root):
            self.flush_names(keys)
        elif keys:
            with self.explained():
                disk.sync_whole(self.root)

    def remove(self, key: str) -> None:
        with self.explained():
            (self.root / key).unlink(missing_ok=True)

    def remove_folder(self, directory: str) -> None:
        shutil.rmtree(self.root / directory, ignore_errors=True)

    def keys(self, directory: str) -> list[str]:
        top = self.root / directory
        with self.explained():
            return [
                (Path(parent) / name).relative_to(top).as_posix()
                for parent, _, names in os.walk(top, onerror=_raise_unless_absent)
                for name in names
            ]

    def is_empty(self) -> bool:
        # Folders alone hold no data, and are all that a run killed at its first step leaves.
        with self.explained():
            walk = os.walk(self.root, onerror=_raise_unless_absent)
            return not self.root.is_file() and not any(names for _, _, names in walk)

    def get_xarray_arguments(self) -> dict[str, Any]:
        return {"store": LocalStore(self.root, read_only=True)}  # a path could read as a URL

    def _create(self, key: str, action: Callable[[str], object]) -> None:
        path = f"{self.root}/{key}"
        try:
            action(path)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            action(path)


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def _map_in_parallel[Item, Answer](
    action: Callable[[Item], Answer], items: Iterable[Item]
) -> list[Answer]:
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(action, items))


class FsspecBackend(StorageBackend):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        self.label, self._url, self._options = redact(url), url, dict(options)
        self.shared = not url.startswith("memory://")
        self._has_listed = False
        with self.explained():
            try:
                # Otherwise s3fs asks for a file's size before each read, to split large ones.
                arguments: dict[str, Any] = {"max_concurrency": 1} if url.startswith("s3") else {}
                arguments |= options
                # The lock needs fresh listings. Synchronous filesystems may reject this option.
                if get_filesystem_class(url.partition(":")[0]).async_impl:
                    arguments["use_listings_cache"] = False
                self._fs, root = url_to_fs(url, **arguments)
            except ImportError as error:
                remedy = "install sweepengine's s3 extra" if url.startswith("s3") else error
                raise StoreError(f"Cannot open {self.label}: {remedy}.") from None
        self._root = root.rstrip("/")

    def read(self, key: str) -> bytes | None:
        with self._request():
            try:
                return bytes(self._fs.cat_file(f"{self._root}/{key}"))
            except FileNotFoundError:
                return None
            except Exception as error:
                if _is_forbidden(error) and self._forbids_absent_keys():
                    return None
                raise

    def write(self, key: str, data: bytes) -> None:
        with self._request():
            self._fs.pipe_file(self._prepare_path(key), data)

    def check_overwriting_move(self, directory: str) -> None:
        if self._fs.async_impl:
            return
        source, target = f"{directory}/source", f"{directory}/target"
        self.write(source, b"source")
        self.write(target, b"target")
        with suppress(StoreError):
            self.move(source, target)
        if self.read(target) != b"source":
            raise StoreError(
                f"{self.label} cannot hold a store, because a move on its filesystem does not "
                "overwrite the target. Use a local or mounted directory, s3://, gs://, az:// or "
                "sftp://."
            )

    def move(self, source: str, target: str) -> bool:
        with self._request(), suppress(FileNotFoundError):
            paths = f"{self._root}/{source}", self._prepare_path(target)
            if self._fs.async_impl:  # an object store, which copies atomically and cannot rename
                self._fs.cp_file(*paths)
                self._wait_for_copy(*paths)
                self.remove(source)
            else:
                self._fs.mv(*paths)
            return True
        return False

    def remove(self, key: str) -> None:
        with self._request(), suppress(FileNotFoundError):
            self._fs.rm_file(f"{self._root}/{key}")

    def remove_folder(self, directory: str) -> None:
        super().remove_folder(directory)
        if not self._fs.async_impl:  # its empty directories remain, and would slow every listing
            with self._request(), suppress(OSError):
                self._fs.rm(f"{self._root}/{directory}", recursive=True)

    def keys(self, directory: str) -> list[str]:
        top = f"{self._root}/{directory}".rstrip("/")
        with self._request():
            self._fs.invalidate_cache()
            response = self._fs.find(top)
        self._has_listed |= bool(response)
        # S3 consoles make a folder as an empty object whose name ends in a slash.
        return [path[len(top) + 1 :] for path in response if not path.endswith("/")]

    def is_empty(self) -> bool:
        return not self.keys("")

    def get_xarray_arguments(self) -> dict[str, Any]:
        return {"store": self._url, "storage_options": self._options or None}

    def each[Item, Answer](
        self, action: Callable[[Item], Answer], items: Iterable[Item]
    ) -> list[Answer]:
        return _map_in_parallel(action, items)

    def secrets(self) -> list[str]:
        return list_secrets(self._url, self._options)

    @contextmanager
    def _request(self) -> Iterator[None]:
        """Translate errors, and serialize the requests to a synchronous filesystem."""
        with self.explained(), nullcontext() if self._fs.async_impl else _CONNECTION_LOCK:
            yield

    def _forbids_absent_keys(self) -> bool:
        """Whether status 403 means "absent", as in a bucket that may be read but not listed.

        Never for a writer, which has listed the locks. Raises if the root metadata is forbidden
        too, as it is with an expired token.
        """
        if self._has_listed:
            return False
        try:
            self._fs.cat_file(f"{self._root}/{_ABSENT_KEY}")
        except Exception as error:
            return _is_forbidden(error) and bool(self._fs.cat_file(f"{self._root}/zarr.json"))
        return False

    def _wait_for_copy(self, source: str, target: str) -> None:
        """Azure returns before it has copied, and gives up if the source is deleted meanwhile."""
        if _COPY_IS_DONE_ON_RETURN.isdisjoint(self._fs.protocol):
            content = self._fs.cat_file(source)
            for delay_seconds in _RETRY_DELAYS_SECONDS:
                with suppress(FileNotFoundError):
                    if self._fs.cat_file(target) == content:
                        return
                time.sleep(delay_seconds)
            raise TimeoutError(f"the copy to {target} did not finish")

    def _prepare_path(self, key: str) -> str:
        path = f"{self._root}/{key}"
        if not self._fs.async_impl:
            self._fs.makedirs(path.rpartition("/")[0], exist_ok=True)
        return path


def _is_forbidden(error: Exception) -> bool:
    return isinstance(error, PermissionError) or getattr(error, "status", None) == 403


class ZarrStoreBackend(StorageBackend):
    """Any other Zarr store, such as one in memory. Only this process writes to it."""

    shared = False

    def __init__(self, store: Any) -> None:
        self.label, self._store = f"a {type(store).__name__}", store

    def __reduce__(self) -> NoReturn:
        raise TypeError("what is written to a copy of this store would be lost")

    def read(self, key: str) -> bytes | None:
        response = self._wait(self._store.get(key, default_buffer_prototype()))
        return None if response is None else bytes(response.to_bytes())

    def write(self, key: str, data: bytes) -> None:
        self._wait(self._store.set(key, Buffer.from_bytes(data)))

    def move(self, source: str, target: str) -> bool:
        if (data := self.read(source)) is not None:
            self.write(target, data)
            self.remove(source)
        return data is not None

    def remove(self, key: str) -> None:
        self._wait(self._store.delete(key))

    def keys(self, directory: str) -> list[str]:
        prefix = directory and f"{directory}/"

        async def listed() -> list[str]:
            return [key[len(prefix) :] async for key in self._store.list_prefix(prefix)]

        return list(self._wait(listed()))

    def is_empty(self) -> bool:
        return not self.keys("")

    def get_xarray_arguments(self) -> dict[str, Any]:
        return {"store": self._store}

    def _wait(self, request: Any) -> Any:
        with self.explained():
            return wait_for(request)


def open_backend(store: Any, options: Mapping[str, Any] | None = None) -> StorageBackend:
    """The files at a path, a URL or a Zarr store; None makes new ones in memory."""
    if isinstance(store, str | os.PathLike):
        location = os.fspath(store).removeprefix("file://")
        if not location:
            raise InputError("The store's path is empty; give a path such as run.zarr.")
        return (
            FsspecBackend(location, options or {}) if "://" in location else LocalBackend(location)
        )
    if isinstance(store, LocalStore):
        return LocalBackend(store.root)
    if isinstance(store, FsspecStore) and not hasattr(store.fs, "sync_fs"):
        options = {**store.fs.storage_options, "asynchronous": False}
        return FsspecBackend(store.fs.unstrip_protocol(store.path), options)
    if store is None or isinstance(store, Store):
        return ZarrStoreBackend(MemoryStore() if store is None else store)
    raise InputError(f"store is a {type(store).__name__}; give a path, a URL or a Zarr store.")
