"""Resolve paths, URLs, globs and directories to data files."""

import glob
import json
import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fsspec import filesystem, url_to_fs

from sweepengine.errors import InputError
from sweepengine.exports import is_export, marker_of
from sweepengine.readers.files import FORMATS, FileSource, split_suffix
from sweepengine.readers.joined import build_file_sources
from sweepengine.readers.options import ReadOptions
from sweepengine.readers.patterns import matches_pattern
from sweepengine.readers.source import (
    LoadedSource,
    Reading,
    Source,
    redact_url,
    translate_read_errors,
)
lazy from sweepengine.readers.formats.table_formats import list_live_files

_DOCUMENT_STEM = r"(?:readme|licen[cs]e|copying|changelog|requirements|citation)(?:[-_. ].*)?"
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX", "__pycache__", "_temporary", "_delta_log")
_SYSTEM_DIRECTORIES = {"lost+found", "$recycle.bin", "system volume information"}
_ZARR_METADATA = {"zarr.json", ".zattrs", ".zgroup", ".zarray"}
_TABLE_METADATA = {"_delta_log", ".hoodie", "metadata"}  # of Delta Lake, Hudi and Iceberg
_SSH_PROTOCOLS = ("sftp", "ssh")  # they cache no listings, and reject the option for it
_TRAILING_PARTITIONS = re.compile(r"(?:[/\\][^/\\=]+=[^/\\]*)*[/\\]?$")


def find_path_sources(
    paths: Sequence[str | os.PathLike[str]], options: ReadOptions, storage: Mapping[str, Any]
) -> list[Source]:
    """Return the sources of every data file under `paths`, each file once."""
    report = Reading([])
    names = [os.fspath(path).removeprefix("file://") for path in paths]
    resolve_directory, list_table = cache(os.path.realpath), cache(_list_table)
    matches: list[_Match] = []
    for name in names:
        finder = _FileFinder(options, report, len(names) == 1, resolve_directory, list_table)
        matches += finder.find_files(name, storage)
    files = _deduplicate(matches)
    exports = {file.label for file in files if file.paths and is_export(file.location)}
    # Exports are read if they alone are named; beside other files, a shell's * may have named them.
    if exports != set(map(os.path.expanduser, names)):
        report.notes.extend(
            f"left out: sweepengine's own exports\t{label}" for label in sorted(exports)
        )
        files = [file for file in files if file.label not in exports]
    sources = build_file_sources(files, report.notes)
    if report.notes or report.unread:
        report.unread[:] = dict.fromkeys(report.unread)
        sources.append(LoadedSource(label="input", nbytes=0, options=options, reading=report))
    return sources


class _Match(NamedTuple):
    """A file that was found, and where its symlinks lead."""

    file: FileSource
    target: str
    is_linked: bool  # it, or a directory between the input path and it, is a symlink


class _Entry(NamedTuple):
    """An item of a directory listing."""

    is_directory: bool
    is_link: bool
    size: int | None = None


@dataclass(frozen=True, slots=True)
class _Directory:
    """A directory that is still to be searched."""

    label: str
    path: str
    real_path: str
    pattern: tuple[str, ...]  # the glob components that are still to be matched
    prefix: str = ""  # its path from the start of the search, with a trailing slash
    is_linked: bool = False


def _deduplicate(matches: list[_Match]) -> list[FileSource]:
    """Keep one match per target: the first that is no symlink, else the first."""
    by_target: dict[str, _Match] = {}
    for match in matches:
        if by_target.setdefault(match.target, match).is_linked and not match.is_linked:
            del by_target[match.target]
            by_target[match.target] = match
    return [match.file for match in by_target.values()]


def _list_table(fs: Any, root: str) -> set[str] | InputError | None:
    """Return the live files of the table at `root`, why they are unknown, or None if it is none."""
    fs = fs or filesystem("file")
    if not any(fs.isdir(f"{root}/{name}") for name in _TABLE_METADATA):
        return None
    try:
        with translate_read_errors(root):
            return list_live_files(fs, root)
    except InputError as error:
        return error


@dataclass
class _FileFinder:
    """Lists the data files of one path or URL."""

    options: ReadOptions
    report: Reading  # collects what is skipped
    is_only_input: bool
    resolve_directory: Callable[[str], str]
    list_table: Callable[[Any, str], set[str] | InputError | None]
    fs: Any = None  # the file system of a URL
    table_roots: set[str] = field(default_factory=set)  # directories that may be Delta tables

    def find_files(self, name: str, storage: Mapping[str, Any]) -> list[_Match]:
        if not name:
            raise InputError("The input path is empty. Name a file, directory or glob.")
        label = redact_url(name) if "://" in name else os.path.expanduser(name)  # noqa: PTH111
        path, entry = self._stat_url(name, storage) if "://" in name else _stat_path(label)
        if entry and not entry.is_directory:
            return self._find_named_file(label, path, entry)
        pattern: tuple[str, ...] = ()
        start_label = label
        if entry is None and (tail := re.search(r"[^/\\]*[*?[].*", path)):
            pattern = tuple(re.split(r"[/\\]+", tail[0].rstrip("/\\")))
            start_label, path = label[: -len(tail[0])], path[: -len(tail[0])]
        real_path = path if self.fs else os.path.realpath(path)
        matches = list(self._walk_directories(_Directory(start_label, path, real_path, pattern)))
        if not matches:
            raise InputError(f"No data files in {label}. Known extensions: {', '.join(FORMATS)}.")
        matches.sort(
            key=lambda match: [match.file.label] if pattern else match.file.label.split("/")
        )
        return self._drop_removed_files(matches, path)

    def _stat_url(self, url: str, storage: Mapping[str, Any]) -> tuple[str, _Entry | None]:
        """Open the file system of `url`. Return its path there and its entry, None for a glob."""
        protocol = url.partition("://")[0]
        defaults = {} if protocol in _SSH_PROTOCOLS else {"use_listings_cache": False}
        with translate_read_errors(redact_url(url)):
            self.fs, path = url_to_fs(
                url, **{**defaults, **storage.get(protocol, storage.get("*", {}))}
            )
            is_http = protocol.startswith("http")  # there ? starts a query, and any page has links
            if "*" in path.partition("?")[0] if is_http else glob.has_magic(path):
                return path, None
            if is_http and url.endswith("/"):
                return path, _Entry(is_directory=True, is_link=False)
            info = self.fs.info(path)
        return path, _Entry(info["type"] == "directory", False, info.get("size") or 0)

    def _find_named_file(self, label: str, path: str, entry: _Entry) -> list[_Match]:
        if self.is_only_input:
            return [self._build_match(label, path, entry)]
        # A shell's * may have listed the files of a partitioned dataset.
        partitions: Any = re.search(r"(?:[^/\\=]+=[^/\\]*[/\\])*[^/\\]*$", label)
        match = self._build_match(label, path, entry, relative_path=partitions[0])
        return self._drop_removed_files([match], os.path.dirname(path))  # noqa: PTH120

    def _walk_directories(self, start: _Directory) -> Iterator[_Match]:
        """Search each directory once. Symlinks come last, so that real paths name the files."""
        pending, visited = deque([start]), set()
        while pending:
            directory = pending.pop()
            if (directory.real_path, directory.pattern) in visited:
                continue
            visited.add((directory.real_path, directory.pattern))
            for item in self._search_directory(directory):
                if isinstance(item, _Match):
                    yield item
                elif item.is_linked:
                    pending.appendleft(item)
                else:
                    pending.append(item)

    def _search_directory(self, directory: _Directory) -> Iterator[_Match | _Directory]:
        """Yield the files that match `directory.pattern`, and the subdirectories to search."""
        with translate_read_errors(directory.label):
            entries = self._list_entries(directory.path)
        if entries.keys() & _ZARR_METADATA and (directory.prefix or not directory.pattern):
            yield from self._match_zarr(directory)
            return
        if entries.keys() & _TABLE_METADATA:
            self.table_roots.add(self._locate(directory.path))
        component, remainder = (directory.pattern or ("**",))[0], directory.pattern[1:]
        if component == "**" and remainder:
            yield replace(directory, pattern=remainder)
        names_extension = re.search(r"\.[^*?[]+$", component)
        for name, entry in sorted(entries.items()):
            if not fnmatch(name, component) or _is_hidden(name, component):
                continue
            label, path = self._join(directory.label, name), self._join(directory.path, name)
            stem, suffix = split_suffix(name)
            is_linked = directory.is_linked or entry.is_link
            if self.fs and marker_of(name) in entries and is_export(path, self.fs):
                self.report.notes.append(f"left out: sweepengine's own exports\t{label}")
            elif entry.is_directory:
                real_path = self._join(directory.real_path, name)
                real_path = os.path.realpath(real_path) if entry.is_link else real_path
                pattern = directory.pattern if component == "**" else remainder
                prefix = f"{directory.prefix}{name}/"
                yield _Directory(label, path, real_path, pattern, prefix, is_linked)
            elif not remainder and (
                names_extension or (suffix in FORMATS and not matches_pattern(_DOCUMENT_STEM, stem))
            ):
                prefix = directory.prefix
                match = self._build_match(label, path, entry, prefix, prefix + name)
                yield match._replace(is_linked=True) if is_linked else match

    def _match_zarr(self, directory: _Directory) -> Iterator[_Match]:
        if not self._is_store(directory.path):
            parent_prefix = re.sub("[^/]*/$", "", directory.prefix)
            entry = _Entry(is_directory=True, is_link=directory.is_linked, size=0)
            yield self._build_match(
                directory.label, directory.path.rstrip("/"), entry, parent_prefix
            )
        elif directory.prefix:
            self.report.notes.append(f"left out: sweepengine's own stores\t{directory.label}")
        else:
            raise InputError(
                f"{directory.label} is a sweepengine store, not input. Query it with "
                "`sweepengine best` or `sweepengine.open`."
            )

    def _drop_removed_files(self, matches: list[_Match], start_path: str) -> list[_Match]:
        """Drop the Parquet files that the transaction log of their table does not list."""
        if not any(match.file.format == "parquet" for match in matches):
            return matches
        enclosing_root = _TRAILING_PARTITIONS.sub("", self._locate(start_path), count=1)
        for root in sorted({enclosing_root, *self.table_roots}):
            if (live_files := self.list_table(self.fs, root)) is None:
                continue
            if isinstance(live_files, InputError):
                self.report.unread.append(str(live_files))
                live_files = set()
            live_matches = []
            for match in matches:
                file = match.file
                is_in_table = file.format == "parquet" and file.location.startswith(root + os.sep)
                if not is_in_table or file.location[len(root) + 1 :] in live_files:
                    live_matches.append(match)
                elif live_files:
                    note = f"left out: files that are not in the Delta Lake log\t{file.label}"
                    self.report.notes.append(note)
            matches = live_matches
        return matches

    def _list_entries(self, path: str) -> dict[str, _Entry]:
        if self.fs:
            return {
                info["name"].rstrip("/").rpartition("/")[2]: _Entry(
                    info["type"] == "directory",
                    is_link=False,
                    size=None if info["type"] == "link" else info.get("size"),
                )
                for info in self.fs.ls(path, detail=True)
                if info["name"].strip("/") != path.strip("/")
            }
        entries = {}
        with os.scandir(path or ".") as items:
            for item in items:
                if item.is_symlink():  # unlike `item.is_dir`, `isdir` does not raise on a loop
                    entries[item.name] = _Entry(os.path.isdir(item), is_link=True)  # noqa: PTH112
                elif item.is_file() or item.is_dir():
                    entries[item.name] = _Entry(item.is_dir(), is_link=False)
        return entries

    def _is_store(self, path: str) -> bool:
        with suppress(OSError, ValueError, KeyError, TypeError):
            metadata = (self.fs or filesystem("file")).cat_file(self._join(path, "zarr.json"))
            return "sweepengine" in json.loads(metadata)["attributes"]
        return False

    def _join(self, directory: str, name: str) -> str:
        if self.fs:
            return f"{directory.rstrip('/')}/{name}"
        return os.path.join(directory, name)  # noqa: PTH118 - a Path per file costs far more

    def _locate(self, path: str) -> str:
        """Return the absolute form of `path`, with its symlinks unresolved."""
        return path.rstrip("/") if self.fs else os.path.abspath(path)  # noqa: PTH100

    def _build_match(
        self, label: str, path: str, entry: _Entry, prefix: str = "", relative_path: str = ""
    ) -> _Match:
        location = path if self.fs else self._locate(path)
        if self.fs:
            name = label.partition("?")[0].rstrip("/").rpartition("/")[2]
            origin = target = label.rstrip("/")
        else:
            directory, name = os.path.split(location)
            # A symlink to a file is its own origin, since its target may differ in every run.
            origin = self._join(self.resolve_directory(directory), name)
            target = os.path.realpath(origin) if entry.is_link or entry.is_directory else origin
        stem, suffix = split_suffix(name)
        size = entry.size
        if size is None:
            with suppress(OSError):  # a file that cannot be opened fails when it is read
                size = (self.fs.size if self.fs else os.path.getsize)(location)
        is_compressed = not name.lower().endswith(suffix)
        file = FileSource(
            label=label,
            nbytes=(size or 0) * (4 if is_compressed else 1),
            options=self.options,
            paths=() if self.fs else (location,),
            origin=target if entry.is_directory else origin,
            remote=bool(self.fs),
            fs=self.fs,
            is_directory=entry.is_directory or suffix == ".zarr",
            location=location,
            suffix=suffix,
            stem=os.fsencode(prefix + stem).decode(errors="replace"),
            relative_path=relative_path.replace(os.sep, "/"),
            format="datasets" if entry.is_directory else FORMATS.get(suffix, "text"),
        )
        return _Match(file, target, entry.is_link)


def _stat_path(name: str) -> tuple[str, _Entry | None]:
    """Return a local path and its entry, which is None for a glob."""
    path = Path(name)
    if path.is_file() or path.is_dir():
        return name, _Entry(path.is_dir(), path.is_symlink())
    if glob.has_magic(name):
        return name, None
    if path.exists():
        raise InputError(f"{name} is a pipe or a device. Save the data to a file first.")
    raise InputError(f"No such file or directory: {name}")


def _is_hidden(name: str, glob_component: str) -> bool:
    """Whether a search skips `name`. A glob that spells out its first character includes it."""
    is_special = name.startswith(_HIDDEN_PREFIXES) or name.lower() in _SYSTEM_DIRECTORIES
    return is_special and name[0] != glob_component[0]
