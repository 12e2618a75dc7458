"""Writing an output whole or not at all, and never over an input or into the store."""

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

lazy import fsspec

from sweepengine.errors import InputError
from sweepengine.exports import PROVENANCE, compute_fingerprint, is_export, marker_of
from sweepengine.store.credentials import redact
from sweepengine.store.files import LocalBackend
from sweepengine.store.reader import Store

type Target = str | os.PathLike[str]
type StorageOptions = Mapping[str, Any] | None

_URL = re.compile(r"(?!file://)[a-zA-Z][\w+]+(://|::)")
_OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)")
_NEVER_DATA = (".html", ".png", ".svg", ".pdf", ".json")


def suffix_of(target: Target) -> str:
    """The suffix of a path or URL, in lower case."""
    text = os.fspath(target)
    return Path(text.partition("?")[0] if _URL.match(text) else text).suffix.lower()


@contextmanager
def created(
    target: Target, store: Store | None = None, storage_options: StorageOptions = None
) -> Iterator[BinaryIO]:
    """A binary file that replaces `target` once it is complete; see `stage_output`."""
    path = Path(target)
    if _OPEN_STREAM.fullmatch(os.fspath(target)) or path.is_fifo() or path.is_char_device():
        with translate_write_errors(target), path.open("ab") as file, mark_open_file(file, store):
            yield file
    else:
        with (
            stage_output(target, store, storage_options) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            yield file


@contextmanager
def mark_open_file(file: BinaryIO, store: Store | None) -> Iterator[None]:
    """Mark a file that the caller or a shell opened among the store's inputs as an export.

    A file that held anything but an export before stays unmarked. So does every file on a system
    where /dev/fd has no symbolic links.
    """
    path = None
    with suppress(OSError, AttributeError):  # a stream without a file descriptor
        path = Path(f"/dev/fd/{file.fileno()}").resolve()
    if not (store and path and path.is_file()):
        yield
        return
    file.flush()
    holds_no_data = not path.stat().st_size or is_export(path)
    yield
    if holds_no_data and _could_be_swept(path, _resolve_directories(store.list_input_paths())):
        file.flush()
        with translate_write_errors(path):
            Path(marker_of(str(path))).write_bytes(compute_fingerprint(path))


@contextmanager
def stage_output(
    target: Target, store: Store | None, storage_options: StorageOptions = None
) -> Iterator[Path]:
    """A free path at which to write a file or Zarr directory, which then becomes `target`.

    Raises
    ------
    InputError
        If `target` is or may be an input of the store, lies in the store, or cannot be written.
    """
    text = os.fspath(target)
    with translate_write_errors(text):
        if _URL.match(text):
            with _stage_upload(text, store, storage_options or {}) as temporary_path:
                yield temporary_path
            return
        path = _resolve_target(text)
        inputs = store.list_input_paths() if store else []
        if store:
            _check_path(path, text, store, inputs)
        names_directory = text.endswith(("/", os.sep)) and path.suffix.lower() != ".zarr"
        if names_directory or (path.is_dir() and not _is_zarr_export(path)):
            raise _build_write_error(text, "it is a directory, and no earlier export")
        if path.exists() and not os.access(path, os.W_OK):
            raise _build_write_error(text, "it is read-only")
        if is_among_inputs := _could_be_swept(path, _resolve_directories(inputs)):
            _protect_unread_input(text, str(path), None)
        with tempfile.TemporaryDirectory(prefix=".sweepengine-", dir=path.parent) as directory:
            yield (temporary_path := Path(directory, "output"))
            if is_among_inputs:
                Path(marker_of(str(path))).write_bytes(compute_fingerprint(temporary_path))
            _replace_target(temporary_path, path)


def check_target(target: Target, store: Store) -> None:
    """Refuse a path or URL that is, or lies in, the store or one of its inputs."""
    if _URL.match(text := os.fspath(target)):
        _check_url(text, store)
    else:
        _check_path(_resolve_target(text), text, store, store.list_input_paths())


def make_directory(target: Target, store: Store) -> None:
    """Create an output directory, if it is local and passes `check_target`."""
    check_target(target, store)
    if not _URL.match(text := os.fspath(target)):
        with translate_write_errors(text):
            _resolve_target(text).mkdir(parents=True, exist_ok=True)


def _resolve_target(target: str) -> Path:
    return Path(target.removeprefix("file://")).expanduser().resolve()


@contextmanager
def translate_write_errors(target: Target) -> Iterator[None]:
    """Turn a failure to write into a plain error. A reader that has left is no failure."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _build_write_error(os.fspath(target), error.strerror or str(error)) from None


def _build_write_error(target: str, cause: str) -> InputError:
    return InputError(f"Cannot write {redact(target)} ({redact(cause)}); choose another path.")


def _check_path(path: Path, text: str, store: Store, inputs: list[str]) -> None:
    """Refuse a path that is, or lies in, the store or one of its inputs."""
    target_identity = _get_file_identity(path)
    ancestor_identities = {target_identity, *map(_get_file_identity, path.parents)} - {None}
    if (
        isinstance(store.files, LocalBackend)
        and _get_file_identity(store.files.root) in ancestor_identities
    ):
        raise _build_write_error(text, "it lies inside the store")
    for identity in ancestor_identities & {
        _get_file_identity(Path(input_path)) for input_path in inputs
    }:
        raise _build_write_error(
            text,
            f"it {'is' if identity == target_identity else 'lies inside'} an input of the store",
        )


def _resolve_directories(inputs: Iterable[str]) -> set[Path]:
    return {directory.resolve() for directory in {Path(path).parent for path in inputs}}


def _could_be_swept(path: Path, input_directories: Iterable[Path]) -> bool:
    """Whether a path lies in the directory that holds all the inputs, and is named like data."""
    levels = zip(*(directory.parts for directory in input_directories), strict=False)
    common_parts = tuple(
        names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)
    )
    return (
        bool(common_parts)
        and path.is_relative_to(Path(*common_parts))
        and suffix_of(path) not in _NEVER_DATA
    )


def _protect_unread_input(target: str, path: str, fs: Any) -> None:
    """Refuse to replace a file among the inputs that may be data which no run has read yet."""
    size = fs.size if fs else os.path.getsize
    if (fs or os.path).isfile(path) and size(path) and not is_export(path, fs):
        raise InputError(
            f"Cannot write {redact(target)} (it lies among the store's inputs and is no earlier "
            "export, so it may be data); choose another path, or delete the file first."
        )


def _get_file_identity(path: Path) -> tuple[int, int] | None:
    """What two names of one file share, through links too. None if there is no such file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None


def _is_zarr_export(directory: Path) -> bool:
    root = directory / "zarr.json"
    return root.is_file() and f'"{PROVENANCE}"'.encode() in root.read_bytes()


def _replace_target(temporary_path: Path, path: Path) -> None:
    if temporary_path.is_file():
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, temporary_path)
    elif path.exists():  # a directory cannot replace anything in one step
        path.rename(temporary_path.with_name("earlier"))
    temporary_path.replace(path)


def _list_remote_inputs(store: Store) -> list[Path]:
    return [Path(_normalize_url(url)) for url in store.record()["inputs"] if "://" in url]


def _check_url(url: str, store: Store) -> None:
    location = Path(_normalize_url(url))
    if location.is_relative_to(_normalize_url(store.files.label)):
        raise _build_write_error(url, "it lies inside the store")
    if {location, *location.parents} & set(_list_remote_inputs(store)):
        raise _build_write_error(url, "it is an input of the store, or lies inside one")


@contextmanager
def _stage_upload(url: str, store: Store | None, options: Mapping[str, Any]) -> Iterator[Path]:
    if store:
        _check_url(url, store)
    input_directories = {path.parent for path in _list_remote_inputs(store)} if store else set()
    with translate_remote_errors(url):
        files, path = fsspec.url_to_fs(url, **options)
        if is_among_inputs := _could_be_swept(Path(_normalize_url(url)), input_directories):
            _protect_unread_input(url, path, files)
    with tempfile.TemporaryDirectory() as directory:
        yield (temporary_path := Path(directory, "output"))
        with translate_remote_errors(url):
            if is_among_inputs:
                files.pipe_file(marker_of(path), compute_fingerprint(temporary_path))
            if temporary_path.is_file():
                files.put_file(str(temporary_path), path)
                return
            root = f"{path}/zarr.json"
            if existing_keys := set(files.find(path)) - {
                path
            }:  # some servers list an empty directory
                if not files.isfile(root) or f'"{PROVENANCE}"'.encode() not in files.cat_file(root):
                    raise FileExistsError("it is a directory, and no earlier export")
                for key in sorted(existing_keys, key=lambda key: key != root):
                    files.rm_file(key)  # `rm` would take the name for a pattern
            # The root comes last, so that an upload which breaks off does not open as a result.
            (temporary_path / "zarr.json").rename(root_path := temporary_path.with_name("root"))
            files.put(f"{temporary_path}/", path, recursive=True)
            files.put_file(str(root_path), root)


@contextmanager
def translate_remote_errors(url: str) -> Iterator[None]:
    """Turn a failure of an fsspec file system into a plain error."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each filesystem library has its own exceptions
        raise _build_write_error(url, f"{type(error).__name__}: {error}") from None


def _normalize_url(url: str) -> str:
    """A URL without its protocol, credentials and query, for comparing."""
    return posixpath.normpath(re.sub(r"^.*://([^/]*@)?|\?.*", "", url)).strip("/")
